/* A card's completion ring, and the queues that complete into it. */
#pragma once

#include "format.h"
#include "portable_cq.h"
#include "queue_table.h"
#include "variant.h"

/* One family's code. */
struct cqe_decoder {
	const struct cqe_format *format;
	const struct cq_source *source;
	struct cqe_polls polls;
};

extern const struct cqe_decoder cqe_mlx5_decoder, cqe_mlx4_decoder, cqe_mthca_decoder;

/* NULL unless the format is known and has slots of this size. */
const struct cqe_decoder *cqe_find_decoder(ib_cqe_format_t format, size_t stride);

/* Added to the key of a queue that the poll loop must leave to cqe_decode(). */
#define CQE_RARE_QUEUE 0x80000000U
/* The same for an entry. No queue has it. */
#define CQE_RARE_ENTRY 0x40000000U

/* The poll loop needs only the first cache line. */
struct _ib_cqe_queue {
	struct work_queue work;
	const struct cqe_shape *shapes;
	/* For each 64-byte block of an mlx5 send ring, the request that last started there. */
	uint16_t *block_owners;
	union {
		uint32_t block_mask;
		uint32_t first_offset; /* where positions are offsets, that of the first slot */
	};
	/* Of a request's position. It is 0 if requests complete one by one, and none is given. */
	uint32_t position_mask;
	/* The requests up to here have completed, though some may still wait in the backlog. */
	uint32_t completed;
	uint8_t wqe_shift;

	uint32_t key;
	ib_cqe_wqes_t wqes;
	struct cqe_ring *ring;
	ib_cqe_srq_t *srq;
	ib_cqe_datagram_attr_t datagram;
};

/* What the poll loop would have to work out from an entry's kind bits. */
struct cqe_verdicts {
	/* With `has_one_pair`, the queue that a plain success is for; else `no_queue`. */
	ib_cqe_queue_t *only_queue[1 << CQE_KIND_BITS];
	/* queue_key() for QP 0. Unless this is a plain success, it leads to no queue. */
	uint32_t first_key[1 << CQE_KIND_BITS];
	uint16_t shape_at[1 << CQE_KIND_BITS]; /* in bytes, among a queue's shapes */
	uint8_t kind[1 << CQE_KIND_BITS];
};

struct cqe_ring {
	struct portable_cq base;
	uint8_t *entries; /* the first entry, which may be the second half of a slot */
	uint8_t *end;
	/* In bytes: how much has ever been read, and the sizes of a slot and of the ring. */
	uint64_t read;
	uint32_t stride, size;
	struct queue_table queues;
	volatile ib_net32_t *consumer_record;
	uint8_t stride_shift;
	bool has_datagrams; /* otherwise no sender or checksum need be decoded */
	bool has_one_pair;  /* it has queues, but no two of one direction */
	struct fast_lock lock;

	struct cqe_verdicts verdicts;
	uint16_t options[(1 << CQE_OPTION_BITS) + 1]; /* vectors read two at a time */
	struct cqe_shuffle shuffle;
	/* For sends, then receives: how many queues, and the sum of their addresses. */
	struct {
		uint32_t count;
		uintptr_t sum;
	} members[2];

	const struct cqe_decoder *decoder;
	void(AL_API *arm_card)(void *context, uint32_t consumed, uint32_t events,
			       boolean_t solicited_only);
	void *context;
	uint32_t events;
	/* Has no requests. It also stands in for an SRQ, whose slots are freed at once. */
	ib_cqe_queue_t no_queue;
	uint16_t no_block_owner;
};

struct cqe_shared_request {
	uint64_t wr_id;
	atomic_bool posted;
};

struct _ib_cqe_srq {
	ib_cqe_srq_attr_t attr;
	struct cqe_shared_request requests[];
};

ALWAYS_INLINE struct cqe_ring *cqe_ring(void *cq)
{
	return cq;
}

/* As ib_cqe_create_queue() and ib_cqe_destroy_queue(), in the caller's zeroed memory. */
ib_api_status_t cqe_open_queue(ib_cqe_queue_t *queue, ib_ci_cq_t *cq,
			       const ib_cqe_queue_attr_t *attr);
void cqe_close_queue(ib_cqe_queue_t *queue); /* does nothing unless it was opened */

/* Records request `index`, which starts in `block`. work_queue_publish() follows. */
ALWAYS_INLINE void cqe_note(ib_cqe_queue_t *queue, uint32_t index, uint32_t block, uint64_t wr_id,
			    uint8_t wc_type, uint32_t length, bool counts_blocks)
{
	work_record_set(work_queue_record(&queue->work, index), wr_id, wc_type, length,
			(uint16_t)block);
	if (counts_blocks)
		queue->block_owners[block & queue->block_mask] = (uint16_t)index;
}

/* A poll, with the lock held, for when the ring is full or the backlog is in use. */
ib_api_status_t cqe_poll_counting(struct cqe_ring *ring, ib_wc_t **free_list, ib_wc_t **done_list,
				  fast_lock_hold hold);

/* The cq_source calls that are the same for every format. */
void cqe_watch(struct portable_cq *cq, bool solicited_only);

/* Delivers the payload of an entry that carries one. `slot` is that of a receive. */
ib_wc_status_t cqe_scatter(const ib_cqe_queue_t *queue, const uint8_t *entry,
			   const struct work_record *record, unsigned int kind, uint32_t slot);

/* Sets pkey_index for QP 1, from the entry. */
void cqe_add_pkey_index(ib_wc_t *wc, const ib_cqe_queue_t *queue, const uint8_t *entry);

/* Log why an entry was skipped, and why a request failed. */
void cqe_log_skipped(const struct cqe_ring *ring, const uint8_t *entry, const char *why);
void cqe_log_failure(const ib_wc_t *wc);
