/* Writes mlx5 send requests, which take whole 64-byte blocks of a ring, and rings for them. */
#include "post.h"

#include "send.h"

#include <infiniband/mlx5dv.h>
#include <string.h>

#define BLOCK WQE_MLX5_BLOCK

/* A request's first block never wraps; the rest of it may. */
struct ring {
	uint8_t *start;
	uint32_t mask; /* of an offset in bytes */
};

static struct send_forms forms;

ALWAYS_INLINE struct ring ring_of(const struct direct_qp *qp)
{
	return (struct ring){ qp->sends.wqes, qp->sends.mask * BLOCK + BLOCK - 1 };
}

ALWAYS_INLINE size_t put_datagram_segment(uint8_t *control, struct send send)
{
	uint8_t *unit = control + WQE_UNIT;
	const uint64_t *words = send_address(send);
	const ib_send_wr_t *wr = send.wr;

	wqe_put_unit(
		unit, word_pair(wr->dgrm.ud.remote_qkey, words[0] >> 32),
		word_pair(wr->dgrm.ud.remote_qp | CL_HTON32(MLX5_EXTENDED_UD_AV), words[1] >> 32));
	memcpy(unit + WQE_UNIT, words + 2, 2 * WQE_UNIT);
	return WQE_UNIT + DIRECT_DATAGRAM_SIZE;
}

/* These two write from the offset `at`, and return the offset after what they wrote. */

ALWAYS_INLINE uint32_t put_data_segments(struct ring ring, uint32_t at, struct send send)
{
	const ib_local_ds_t *segment = send.wr->ds_array;

	for (uint32_t left = send.plain ? 1 : send.wr->num_ds; left; left--, segment++) {
		if (send.plain || likely(segment->length)) {
			wqe_put_segment(ring.start + (at & ring.mask), segment);
			at += WQE_UNIT;
		}
	}
	return at;
}

ALWAYS_INLINE uint32_t put_inline_data(struct ring ring, uint32_t at, const ib_send_wr_t *wr,
				       uint32_t length)
{
	ib_net32_t header = cl_hton32(length | MLX5_INLINE_SEG);

	if (!length)
		return at;
	memcpy(ring.start + (at & ring.mask), &header, sizeof(header));
	at += sizeof(header);
	for (uint32_t i = 0; i < wr->num_ds; i++) {
		const uint8_t *data = (const uint8_t *)(uintptr_t)wr->ds_array[i].vaddr;
		uint32_t size = wr->ds_array[i].length;
		uint32_t before_end = MIN(size, ring.mask + 1 - (at & ring.mask));

		if (likely(size))
			memcpy(ring.start + (at & ring.mask), data, before_end);
		if (unlikely(size > before_end))
			memcpy(ring.start, data + before_end, size - before_end);
		at += size;
	}
	return ROUNDUP(at, WQE_UNIT);
}

/* Returns how many blocks the request takes. */
ALWAYS_INLINE uint32_t put_request(struct direct_qp *qp, uint32_t index, uint32_t block,
				   struct send send)
{
	const struct ring ring = ring_of(qp);
	uint32_t length = send_size(send);
	uint32_t start = (block & qp->sends.mask) * BLOCK;
	uint8_t *control = ring.start + start;
	size_t data_at = send.datagram ? put_datagram_segment(control, send)
				       : put_remote_segments(control, send);
	ib_net32_t size = send.form->size;
	uint32_t blocks = 1;

	if (send.plain && !send.datagram) {
		wqe_put_segment(control + data_at, &send.segment);
	} else {
		uint32_t at = start + (uint32_t)data_at;

		at = !send.plain && (send.wr->send_opt & IB_SEND_OPT_INLINE)
			     ? put_inline_data(ring, at, send.wr, length)
			     : put_data_segments(ring, at, send);
		size = (at - start) / WQE_UNIT << 24;
		blocks = (at - start + BLOCK - 1) / BLOCK;
	}
	wqe_put_unit(control,
		     word_pair(cl_hton32((block & UINT16_MAX) << 8) | send.form->opcode,
			       qp->setup.ci.num >> 8 | size),
		     word_pair(send.form->flags, send_immediate(send)));
	cqe_note(&qp->sends.records, index, block, send.wr->wr_id, send.form->wc_type, length,
		 true);
	return blocks;
}

/* The same, or 0 for a request that is refused. */
static NEVER_INLINE uint32_t put_any_request(struct direct_qp *qp, uint32_t index, uint32_t block,
					     const ib_send_wr_t *wr)
{
	if (!verbs_can_send(wr, qp->setup.datagram))
		return 0;
	return put_request(qp, index, block, send_from(&forms, qp, wr, qp->setup.datagram, false));
}

/* Whether the request that starts in `block` is more than its control segment. */
ALWAYS_INLINE bool has_data(const struct direct_qp *qp, uint32_t block)
{
	return wqe_units(direct_slot(&qp->sends, block)) > 1;
}

/*
 * The last request takes the blocks from `last` up to `end`. It is `worth_copying` to the card if
 * it is the only one, and has data.
 */
ALWAYS_INLINE void ring_doorbell(struct direct_qp *qp, uint32_t last, uint32_t end,
				 bool worth_copying)
{
	uint32_t blocks = end - last;
	const struct ring ring = ring_of(qp);
	struct mlx5_register *doorbell = qp->sends.doorbell;
	const uint8_t *control = ring.start + (last * BLOCK & ring.mask);
	volatile uint64_t *to;
	fast_lock_hold hold;

	qp->sends.blocks_posted = end;
	/* The card may read the requests once it sees the record, which it must before the ring. */
	dma_write_fence();
	*qp->sends.doorbell_record = cl_hton32(end & UINT16_MAX);
	hold = fast_lock_take(&doorbell->lock);
	to = (volatile uint64_t *)(doorbell->halves + doorbell->next_half);
	doorbell->next_half ^= doorbell->size;
	doorbell_fence();
	if (worth_copying && blocks * BLOCK <= doorbell->size) {
		do {
			const uint8_t *from = ring.start + (last++ * BLOCK & ring.mask);

#pragma GCC unroll 8
			for (size_t i = 0; i < BLOCK; i += sizeof(*to))
				*to++ = raw64(from + i);
		} while (--blocks);
	} else {
		*to = raw64(control);
	}
	/* Or the next holder's write could overtake ours, from another processor. */
	doorbell_fence();
	fast_lock_release(hold);
}

ALWAYS_INLINE void post_lone(struct direct_qp *qp, struct send send)
{
	uint32_t index = qp->sends.records.work.head;
	uint32_t block = qp->sends.blocks_posted;
	uint32_t blocks = put_request(qp, index, block, send);

	work_queue_publish(&qp->sends.records.work, index + 1);
	ring_doorbell(qp, block, block + blocks, send.plain || has_data(qp, block));
}

ALWAYS_INLINE ib_api_status_t post_list(struct direct_qp *qp, ib_send_wr_t *wr,
					const ib_send_wr_t *end, ib_send_wr_t **failed,
					bool datagram)
{
	fast_lock_hold hold = fast_lock_take(&qp->sends.lock);
	struct work_queue *work = &qp->sends.records.work;
	uint32_t index = work->head;
	uint32_t limit = index + work_queue_room(work);
	uint32_t next = qp->sends.blocks_posted, last = next;

	while (likely(index != limit)) {
		uint32_t blocks = send_is_plain(wr, datagram)
					  ? put_request(qp, index, next,
							send_from(&forms, qp, wr, datagram, true))
					  : put_any_request(qp, index, next, wr);

		if (unlikely(!blocks))
			break;
		last = next;
		next += blocks;
		index++;
		wr = wr->p_next;
		if (wr == end)
			break;
	}
	if (likely(next != last)) {
		work_queue_publish(work, index);
		ring_doorbell(qp, last, next,
			      last == qp->sends.blocks_posted && has_data(qp, last));
	}
	fast_lock_release(hold);
	return likely(wr == end) ? IB_SUCCESS : send_refuse(qp, wr, failed);
}

SEND_DEFINE_POST(post_connected, false)
SEND_DEFINE_POST(post_datagrams, true)

static void fill_forms(void)
{
	send_forms_fill(&forms, (struct send_flags){ .signaled = MLX5_WQE_CTRL_CQ_UPDATE,
						     .solicited = MLX5_WQE_CTRL_SOLICITED,
						     .fence = MLX5_WQE_CTRL_FENCE });
}

void mlx5_choose_post_send(struct direct_qp *qp)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, fill_forms);
	qp->setup.ci.post_send = qp->setup.datagram ? post_datagrams : post_connected;
}
