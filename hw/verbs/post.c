/* Hands work requests to the provider, a batch a call. */
#include "lone.h"
#include "request.h"
#include "soft_roce.h"

#define POST_BATCH 16

ALWAYS_INLINE void record_send(struct verbs_queue *queue, uint32_t index, const ib_send_wr_t *wr,
			       bool plain)
{
	work_record_set(work_queue_record(&queue->work, index), wr->wr_id, wc_type_of(wr->wr_type),
			plain ? wr->ds_array->length : send_length(wr), 0);
}

ALWAYS_INLINE void record_receive(struct verbs_queue *queue, uint32_t index, const ib_recv_wr_t *wr)
{
	work_record_set(work_queue_record(&queue->work, index), wr->wr_id, IB_WC_RECV, 0, 0);
}

/* Takes back the records of `count` requests that the provider refused. */
static COLD ib_api_status_t refused(struct verbs_queue *queue, size_t count, int error)
{
	work_queue_publish(&queue->work, queue->work.head - (uint32_t)count);
	return verbs_refusal(queue->qp->setup.ca->context, "post a request", error);
}

static uint32_t batch_room(const struct verbs_queue *queue)
{
	uint32_t room = work_queue_room(&queue->work);

	return MIN(room, POST_BATCH);
}

/* These post a batch from *list on, and leave it at the first request that was not posted. */

static ib_api_status_t post_send_batch(struct verbs_qp *qp, ib_send_wr_t **list,
				       const ib_send_wr_t *end)
{
	struct verbs_queue *queue = &qp->sends;
	struct ibv_send_wr batch[POST_BATCH], *out = batch, *bad = batch;
	uint32_t room = batch_room(queue);
	uint32_t index = queue->work.head;
	ib_send_wr_t *wr = *list;
	int error;

	if (unlikely(!room))
		return work_queue_refuse(&queue->work, "send");
	if (unlikely(!verbs_can_send(wr, qp->setup.datagram)))
		return verbs_qp_cannot_send(&qp->setup);
	do {
		record_send(queue, index, wr, false);
		translate_send(out, wr, verbs_wr_id(queue, index), qp->setup.datagram, false);
		if (unlikely(qp->soft_roce))
			soft_roce_vet_send(qp, out, work_queue_record(&queue->work, index));
		out->next = out + 1;
		out++;
		index++;
		wr = wr->p_next;
	} while (wr != end && --room && verbs_can_send(wr, qp->setup.datagram));
	out[-1].next = NULL;
	work_queue_publish(&queue->work, index);

	error = ibv_post_send(qp->setup.ibv, batch, &bad);
	if (unlikely(error)) {
		for (const struct ibv_send_wr *posted = batch; posted < bad; posted++)
			*list = (*list)->p_next;
		return refused(queue, (size_t)(out - bad), error);
	}
	*list = wr;
	return IB_SUCCESS;
}

static ib_api_status_t post_receive_batch(struct verbs_qp *qp, ib_recv_wr_t **list,
					  const ib_recv_wr_t *end)
{
	struct verbs_queue *queue = &qp->receives;
	struct ibv_recv_wr batch[POST_BATCH], *out = batch, *bad = batch;
	uint32_t room = batch_room(queue);
	uint32_t index = queue->work.head;
	ib_recv_wr_t *wr = *list;
	int error;

	if (unlikely(!room))
		return work_queue_refuse(&queue->work, "receive");
	do {
		record_receive(queue, index, wr);
		translate_receive(out, wr, verbs_wr_id(queue, index));
		if (unlikely(qp->soft_roce))
			soft_roce_keep_receive(qp, index, wr);
		out->next = out + 1;
		out++;
		index++;
		wr = wr->p_next;
	} while (wr != end && --room);
	out[-1].next = NULL;
	work_queue_publish(&queue->work, index);

	error = ibv_post_recv(qp->setup.ibv, batch, &bad);
	if (unlikely(error)) {
		for (const struct ibv_recv_wr *posted = batch; posted < bad; posted++)
			*list = (*list)->p_next;
		return refused(queue, (size_t)(out - bad), error);
	}
	*list = wr;
	return IB_SUCCESS;
}

/* These two post anything, on any device. */

static NEVER_INLINE ib_api_status_t post_sends(ib_ci_qp_t *ci, ib_send_wr_t *wr,
					       const ib_send_wr_t *end, ib_send_wr_t **failed)
{
	struct verbs_qp *qp = (struct verbs_qp *)ci;
	fast_lock_hold hold = fast_lock_take(&qp->sends.lock);
	ib_api_status_t status = IB_SUCCESS;

	while (wr != end && status == IB_SUCCESS)
		status = post_send_batch(qp, &wr, end);
	if (qp->soft_roce)
		soft_roce_posted(qp);
	fast_lock_release(hold);
	if (status != IB_SUCCESS)
		*failed = wr;
	return status;
}

static NEVER_INLINE ib_api_status_t post_receives(ib_ci_qp_t *ci, ib_recv_wr_t *wr,
						  const ib_recv_wr_t *end, ib_recv_wr_t **failed)
{
	struct verbs_qp *qp = (struct verbs_qp *)ci;
	fast_lock_hold hold = fast_lock_take(&qp->receives.lock);
	ib_api_status_t status = IB_SUCCESS;

	while (wr != end && status == IB_SUCCESS)
		status = post_receive_batch(qp, &wr, end);
	if (qp->soft_roce)
		soft_roce_posted(qp);
	fast_lock_release(hold);
	if (status != IB_SUCCESS)
		*failed = wr;
	return status;
}

/* The short way, for cards. Every store counts: the provider's lock waits for them all. */

ALWAYS_INLINE ib_api_status_t post_lone_send(ib_ci_qp_t *ci, ib_send_wr_t *wr,
					     const ib_send_wr_t *end, ib_send_wr_t **failed,
					     bool datagram)
{
	struct verbs_qp *qp = (struct verbs_qp *)ci;
	/* What only a refusal needs waits here too: saving a register for it would cost more. */
	_Alignas(CACHE_LINE) struct {
		struct verbs_qp *qp;
		ib_send_wr_t *wr, **failed;
		struct ibv_send_wr *bad, out;
	} call;
	ib_api_status_t status = IB_SUCCESS;
	fast_lock_hold hold;
	uint32_t index;
	int error;

	if (unlikely(wr->p_next != end) || !is_plain(wr) ||
	    !lone_begin(&qp->sends.lock, &qp->sends.work, &hold))
		return post_sends(ci, wr, end, failed);
	index = qp->sends.work.head;
	record_send(&qp->sends, index, wr, true);
	work_queue_publish(&qp->sends.work, index + 1);
	call.qp = qp;
	call.wr = wr;
	call.failed = failed;
	call.out.next = NULL;
	translate_send(&call.out, wr, verbs_wr_id(&qp->sends, index), datagram, true);
	error = ibv_post_send(qp->setup.ibv, &call.out, &call.bad);
	if (unlikely(error)) {
		*call.failed = call.wr;
		status = refused(&call.qp->sends, 1, error);
	}
	fast_lock_release(hold);
	return status;
}

static ib_api_status_t post_connected(ib_ci_qp_t *ci, ib_send_wr_t *wr, const ib_send_wr_t *end,
				      ib_send_wr_t **failed)
{
	return post_lone_send(ci, wr, end, failed, false);
}

static ib_api_status_t post_datagram(ib_ci_qp_t *ci, ib_send_wr_t *wr, const ib_send_wr_t *end,
				     ib_send_wr_t **failed)
{
	return post_lone_send(ci, wr, end, failed, true);
}

static ib_api_status_t post_receive(ib_ci_qp_t *ci, ib_recv_wr_t *wr, const ib_recv_wr_t *end,
				    ib_recv_wr_t **failed)
{
	struct verbs_qp *qp = (struct verbs_qp *)ci;
	struct {
		struct verbs_qp *qp;
		ib_recv_wr_t *wr, **failed;
		struct ibv_recv_wr *bad, out;
	} call;
	ib_api_status_t status = IB_SUCCESS;
	fast_lock_hold hold;
	uint32_t index;
	int error;

	if (unlikely(wr->p_next != end) ||
	    !lone_begin(&qp->receives.lock, &qp->receives.work, &hold))
		return post_receives(ci, wr, end, failed);
	index = qp->receives.work.head;
	record_receive(&qp->receives, index, wr);
	work_queue_publish(&qp->receives.work, index + 1);
	call.qp = qp;
	call.wr = wr;
	call.failed = failed;
	call.out.next = NULL;
	translate_receive(&call.out, wr, verbs_wr_id(&qp->receives, index));
	error = ibv_post_recv(qp->setup.ibv, &call.out, &call.bad);
	if (unlikely(error)) {
		*call.failed = call.wr;
		status = refused(&call.qp->receives, 1, error);
	}
	fast_lock_release(hold);
	return status;
}

void verbs_choose_posts(struct verbs_qp *qp)
{
	ib_ci_qp_t *ci = &qp->setup.ci;

	if (qp->soft_roce) {
		ci->post_send = post_sends;
		ci->post_recv = post_receives;
	} else {
		ci->post_send = qp->setup.datagram ? post_datagram : post_connected;
		ci->post_recv = post_receive;
	}
}
