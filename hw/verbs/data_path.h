/*
 * The CQs and QPs of the verbs adapter, whose data path is the provider's.
 *
 * The device is given the queue's ID and the request's number as its wr_id. All that a completion
 * says of its request then comes from the work record, whatever the provider writes.
 */
#pragma once

#include "device.h"
#include "portable_cq.h"
#include "queue_table.h"
#include "shapes.h"

/* Entries to ask the provider for: few for a quick first answer, more while it has more. */
#define VERBS_FIRST_BATCH 16
#define VERBS_POLL_BATCH 64

/* Room in `taken`: enough to count past the size, and as much again so that little is moved. */
static inline size_t verbs_taken_room(uint32_t size)
{
	return 2 * ((size_t)size + VERBS_POLL_BATCH);
}

struct verbs_cq {
	struct portable_cq base;
	struct fast_lock lock;
	struct ibv_cq *ibv;
	/* Its queues, each at its ID modulo the size; at most half full. */
	struct verbs_queue **queues;
	uint32_t queue_mask, queue_count, last_id;
	struct queue_table receivers; /* by QP number, for an SRQ's completions */
	/* The most completions that its queues can have waiting: the sum of their depths. */
	uint64_t demand;
	/*
	 * Entries taken from the provider, of which those from `next` to `end` are not yet decoded.
	 * The others have no wr_id or flags.
	 */
	struct ibv_wc *taken, *next, *end;
	bool busy;	    /* the last batch was full */
	bool drained;	    /* the provider had no more, during this very poll */
	bool faulty;	    /* it reported a bad entry after these */
	bool has_datagrams; /* otherwise no sender or checksum need be decoded */
	struct cqe_shuffle shuffle;

	struct verbs_cq_listener listener;
	struct verbs_ca *ca;
	pthread_mutex_t resizing;
};

struct verbs_queue {
	struct work_queue work;
	uint64_t tag; /* its ID, in the upper half */
	/* Those of wc_flags that tell of an invalidated key. */
	uint32_t invalidation_flags;
	/* By the kind of success. The CQ's lock guards these and work.pkey_index. */
	const struct cqe_shape *shapes[4];
	struct verbs_qp *qp;
	struct verbs_cq *cq;
	struct fast_lock lock; /* for posting */
};

/* Stands for a queue's ID in the wr_id of a shared receive. The low half is then its slot. */
#define VERBS_SRQ_ID 0x80000000U

/* Shared receives complete in any order, on any CQ, so their records are slots on a free list. */
struct verbs_srq {
	struct verbs_srq_setup setup;
	struct verbs_pd *pd;
	struct fast_lock lock; /* may be taken under a CQ's */
	struct srq_slot *slots;
	uint32_t first_free;
	ib_local_ds_t *segments; /* Soft-RoCE only: max_sge for each slot */
	struct srq_user *users;
};

struct verbs_qp {
	struct verbs_qp_setup setup;
	struct soft_roce_qp *soft_roce; /* NULL on any other device */
	/* With one, `receives` holds only the record that is being completed. */
	struct verbs_srq *srq;
	struct verbs_queue sends, receives;
};

static inline uint64_t verbs_wr_id(const struct verbs_queue *queue, uint32_t index)
{
	return queue->tag | index;
}

static inline uint32_t verbs_id_in(uint64_t wr_id)
{
	return (uint32_t)(wr_id >> 32);
}

static inline bool verbs_receives(const struct verbs_queue *queue)
{
	return queue == &queue->qp->receives;
}

/* cq.c */
ib_api_status_t verbs_create_cq(ib_ci_ca_t *ca, const ib_ci_cq_create_t *create, ib_ci_cq_t **out);
ib_api_status_t verbs_resize_cq(ib_ci_cq_t *ci, uint32_t size);
void verbs_destroy_cq(ib_ci_cq_t *ci);

/* Detaching follows, whether attaching succeeds or not. */
ib_api_status_t verbs_cq_attach(struct verbs_queue *queue);
void verbs_cq_detach(struct verbs_queue *queue);

/* Changes the CQ's demand. */
void verbs_cq_expect(struct verbs_cq *cq, int64_t more);

/* Moves the CQ's entries to its backlog and, if asked, ends all requests of the queue. */
void verbs_cq_collect(struct verbs_queue *queue, bool end_requests);

/* completion.c */
extern const struct cq_source verbs_cq_source;
ib_api_status_t verbs_choose_poll(struct verbs_cq *cq);

/* Sets what a queue's successes say. `datagram` is NULL unless it receives those. */
void verbs_shape_queue(struct verbs_queue *queue, const ib_cqe_datagram_attr_t *datagram);

/* qp.c */
ib_api_status_t verbs_create_qp(ib_ci_pd_t *pd, const ib_ci_qp_create_t *create, ib_ci_qp_t **out);
ib_api_status_t verbs_modify_qp(ib_ci_qp_t *ci, const ib_ci_qp_attr_t *attr, uint32_t changed);
void verbs_destroy_qp(ib_ci_qp_t *ci);

/* srq.c */
ib_api_status_t verbs_create_srq(ib_ci_pd_t *pd, uint32_t max_wr, uint32_t max_sge,
				 const ib_ci_sink_t *sink, ib_ci_srq_t **out);
ib_api_status_t verbs_modify_srq(ib_ci_srq_t *ci, ib_srq_attr_mask_t which, uint32_t value);
uint32_t verbs_query_srq_limit(ib_ci_srq_t *ci);
void verbs_destroy_srq(ib_ci_srq_t *ci);

/* These set and clear qp->srq. An SRQ adds to a CQ's demand once, however many QPs link them. */
ib_api_status_t verbs_srq_join(struct verbs_qp *qp, struct verbs_srq *srq);
void verbs_srq_leave(struct verbs_qp *qp);

/* Moves a slot's receive to its QP's own queue, as the newest. False if the slot is free. */
bool verbs_srq_take(struct verbs_qp *qp, uint32_t slot, bool failed);

/* window.c */
ib_api_status_t verbs_create_mw(ib_ci_pd_t *pd, boolean_t is_type_2, ib_net32_t *rkey,
				ib_ci_mw_t **out);
ib_api_status_t verbs_bind_mw(ib_ci_qp_t *ci, const ib_ci_bind_t *bind);
void verbs_destroy_mw(ib_ci_mw_t *mw);

/* post.c */
void verbs_choose_posts(struct verbs_qp *qp);
