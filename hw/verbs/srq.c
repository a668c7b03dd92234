/* Shared receive queues. */
#include "log.h"
#include "soft_roce.h"

#define POST_BATCH 16
#define NO_SLOT UINT32_MAX
#define POSTED (UINT32_MAX - 1)

struct srq_slot {
	uint64_t wr_id;
	uint32_t next_free; /* or NO_SLOT, or POSTED */
	uint32_t segment_count;
};

struct srq_user {
	struct verbs_cq *cq;
	uint32_t qps;
	struct srq_user *next;
};

static void free_slot(struct verbs_srq *srq, uint32_t slot)
{
	srq->slots[slot].next_free = srq->first_free;
	srq->first_free = slot;
}

static ib_local_ds_t *segments_of(const struct verbs_srq *srq, uint32_t slot)
{
	return srq->segments + (size_t)slot * srq->setup.ci.max_sge;
}

static uint64_t fill_slot(struct verbs_srq *srq, const ib_recv_wr_t *wr)
{
	uint32_t slot = srq->first_free;

	srq->first_free = srq->slots[slot].next_free;
	srq->slots[slot] = (struct srq_slot){ wr->wr_id, POSTED, wr->num_ds };
	for (uint32_t i = 0; unlikely(srq->segments) && i < wr->num_ds; i++)
		segments_of(srq, slot)[i] = wr->ds_array[i];
	return (uint64_t)VERBS_SRQ_ID << 32 | slot;
}

/* Posts from *list on, and leaves it at the first request that was not posted. */
static ib_api_status_t post_batch(struct verbs_srq *srq, ib_recv_wr_t **list,
				  const ib_recv_wr_t *end)
{
	struct ibv_recv_wr batch[POST_BATCH];
	struct ibv_recv_wr *out = batch;
	struct ibv_recv_wr *bad = batch;
	ib_recv_wr_t *wr = *list;
	int error;

	if (unlikely(srq->first_free == NO_SLOT)) {
		log_debug("an SRQ is full at %u receives", srq->setup.ci.max_wr);
		return IB_INSUFFICIENT_RESOURCES;
	}
	do {
		*out = (struct ibv_recv_wr){ fill_slot(srq, wr), out + 1,
					     (struct ibv_sge *)wr->ds_array, (int)wr->num_ds };
		wr = wr->p_next;
	} while (++out != batch + POST_BATCH && wr != end && srq->first_free != NO_SLOT);
	out[-1].next = NULL;

	error = ibv_post_srq_recv(srq->setup.ibv, batch, &bad);
	if (likely(!error)) {
		*list = wr;
		return IB_SUCCESS;
	}
	for (const struct ibv_recv_wr *each = batch; each < out; each++) {
		if (each < bad)
			*list = (*list)->p_next;
		else
			free_slot(srq, (uint32_t)each->wr_id);
	}
	return verbs_refusal(srq->pd->ca->context, "post to an SRQ", error);
}

static ib_api_status_t post(ib_ci_srq_t *ci, ib_recv_wr_t *wr, const ib_recv_wr_t *end,
			    ib_recv_wr_t **failed)
{
	struct verbs_srq *srq = (struct verbs_srq *)ci;
	fast_lock_hold hold = fast_lock_take(&srq->lock);
	ib_api_status_t status = IB_SUCCESS;

	while (wr != end && status == IB_SUCCESS)
		status = post_batch(srq, &wr, end);
	fast_lock_release(hold);
	if (unlikely(status != IB_SUCCESS))
		*failed = wr;
	return status;
}

bool verbs_srq_take(struct verbs_qp *qp, uint32_t slot, bool failed)
{
	struct verbs_srq *srq = qp->srq;
	struct work_queue *queue = &qp->receives.work;
	fast_lock_hold hold = fast_lock_take(&srq->lock);
	bool posted = slot < srq->setup.ci.max_wr && srq->slots[slot].next_free == POSTED;

	if (likely(posted)) {
		work_record_set(work_queue_record(queue, queue->head), srq->slots[slot].wr_id,
				IB_WC_RECV, 0, 0);
		if (unlikely(failed) && qp->soft_roce)
			soft_roce_keep_receive(
				qp, queue->head,
				&(ib_recv_wr_t){ .num_ds = srq->slots[slot].segment_count,
						 .ds_array = segments_of(srq, slot) });
		work_queue_publish(queue, queue->head + 1);
		free_slot(srq, slot);
	}
	fast_lock_release(hold);
	return posted;
}

/* Where the CQ's record is linked in, or would be. */
static struct srq_user **find_user(struct verbs_srq *srq, const struct verbs_cq *cq)
{
	struct srq_user **link = &srq->users;

	while (*link && (*link)->cq != cq)
		link = &(*link)->next;
	return link;
}

ib_api_status_t verbs_srq_join(struct verbs_qp *qp, struct verbs_srq *srq)
{
	struct srq_user *spare = cl_malloc(sizeof(*spare));
	struct srq_user **link;
	fast_lock_hold hold;
	bool is_first;

	if (!spare)
		return IB_INSUFFICIENT_MEMORY;
	*spare = (struct srq_user){ .cq = qp->receives.cq };
	hold = fast_lock_take(&srq->lock);
	link = find_user(srq, qp->receives.cq);
	is_first = !*link;
	if (is_first)
		*link = spare;
	(*link)->qps++;
	fast_lock_release(hold);
	if (is_first)
		verbs_cq_expect(qp->receives.cq, srq->setup.ci.max_wr);
	else
		cl_free(spare);
	qp->srq = srq;
	return IB_SUCCESS;
}

void verbs_srq_leave(struct verbs_qp *qp)
{
	struct verbs_srq *srq = qp->srq;
	struct srq_user *gone = NULL;
	struct srq_user **link;
	fast_lock_hold hold;

	if (!srq)
		return;
	hold = fast_lock_take(&srq->lock);
	link = find_user(srq, qp->receives.cq);
	if (*link && --(*link)->qps == 0) {
		gone = *link;
		*link = gone->next;
	}
	fast_lock_release(hold);
	if (gone)
		verbs_cq_expect(qp->receives.cq, -(int64_t)srq->setup.ci.max_wr);
	cl_free(gone);
}

void verbs_destroy_srq(ib_ci_srq_t *ci)
{
	struct verbs_srq *srq = (struct verbs_srq *)ci;

	if (srq->setup.ibv)
		ibverbs.destroy_srq(srq->setup.ibv);
	cl_free(srq->segments);
	cl_free(srq->slots);
	cl_os_free_lines(srq);
}

static ib_api_status_t build(struct verbs_srq *srq)
{
	const ib_ci_srq_t *ci = &srq->setup.ci;
	struct ibv_srq_init_attr init = { &srq->setup, { ci->max_wr, MAX(ci->max_sge, 1), 0 } };
	bool keeps_segments = srq->pd->ca->family == VERBS_SOFT_ROCE;

	srq->slots = cl_malloc(ci->max_wr * sizeof(*srq->slots));
	if (keeps_segments)
		srq->segments =
			cl_malloc((size_t)ci->max_wr * init.attr.max_sge * sizeof(ib_local_ds_t));
	if (!srq->slots || (keeps_segments && !srq->segments))
		return IB_INSUFFICIENT_MEMORY;
	srq->first_free = NO_SLOT;
	for (uint32_t slot = ci->max_wr; slot--;)
		free_slot(srq, slot);
	srq->setup.ibv = ibverbs.create_srq(srq->pd->ibv, &init);
	return srq->setup.ibv ? IB_SUCCESS
			      : verbs_refusal(srq->pd->ca->context, "create an SRQ", errno);
}

ib_api_status_t verbs_create_srq(ib_ci_pd_t *pd, uint32_t max_wr, uint32_t max_sge,
				 const ib_ci_sink_t *sink, ib_ci_srq_t **out)
{
	struct verbs_srq *srq = cl_os_alloc_lines(sizeof(*srq));
	ib_api_status_t status;

	if (!srq)
		return IB_INSUFFICIENT_MEMORY;
	srq->setup.ci = (ib_ci_srq_t){ .post_recv = post, .max_wr = max_wr, .max_sge = max_sge };
	srq->setup.sink = *sink;
	srq->pd = verbs_pd(pd);
	status = build(srq);
	if (status == IB_SUCCESS)
		*out = &srq->setup.ci;
	else
		verbs_destroy_srq(&srq->setup.ci);
	return status;
}

/* Only ever the limit: the CA's attributes do not offer resizing. */
ib_api_status_t verbs_modify_srq(ib_ci_srq_t *ci, ib_srq_attr_mask_t which, uint32_t value)
{
	struct verbs_srq *srq = (struct verbs_srq *)ci;
	int error = ibverbs.modify_srq(srq->setup.ibv, &(struct ibv_srq_attr){ .srq_limit = value },
				       IBV_SRQ_LIMIT);

	UNUSED_PARAM(which);
	return error ? verbs_refusal(srq->pd->ca->context, "arm an SRQ", error) : IB_SUCCESS;
}

uint32_t verbs_query_srq_limit(ib_ci_srq_t *ci)
{
	struct ibv_srq_attr attr = { 0 };

	ibverbs.query_srq(((struct verbs_srq *)ci)->setup.ibv, &attr);
	return attr.srq_limit;
}
