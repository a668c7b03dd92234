/* Hands work requests to the provider, a batch a call. */
#include "soft_roce.h"

#define POST_BATCH 16

/* Segment arrays are passed on as they are. */
_Static_assert(sizeof(ib_local_ds_t) == sizeof(struct ibv_sge) &&
		       offsetof(ib_local_ds_t, length) == offsetof(struct ibv_sge, length) &&
		       offsetof(ib_local_ds_t, lkey) == offsetof(struct ibv_sge, lkey),
	       "ib_local_ds_t must have the layout of struct ibv_sge");

ALWAYS_INLINE unsigned int send_flags(ib_send_opt_t options)
{
	_Static_assert(IB_SEND_OPT_FENCE >> 1 == IBV_SEND_FENCE &&
			       IB_SEND_OPT_SIGNALED >> 1 == IBV_SEND_SIGNALED &&
			       IB_SEND_OPT_SOLICITED >> 1 == IBV_SEND_SOLICITED &&
			       IB_SEND_OPT_INLINE >> 1 == IBV_SEND_INLINE,
		       "four options must differ from their flags by one shift");

	return (options >> 1 & 0xf) | (options & VERBS_CSUM_OPTIONS ? IBV_SEND_IP_CSUM : 0);
}

ALWAYS_INLINE void translate_send(struct ibv_send_wr *out, const ib_send_wr_t *wr, bool datagram)
{
	static const uint8_t opcodes[WR_UNKNOWN][2] = {
		[WR_SEND] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM },
		[WR_RDMA_WRITE] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM },
		[WR_RDMA_READ] = { IBV_WR_RDMA_READ, IBV_WR_RDMA_READ },
		[WR_LOCAL_INV] = { IBV_WR_LOCAL_INV, IBV_WR_LOCAL_INV },
		[WR_COMPARE_SWAP] = { IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_CMP_AND_SWP },
		[WR_FETCH_ADD] = { IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_FETCH_AND_ADD },
	};

	out->sg_list = (struct ibv_sge *)wr->ds_array;
	out->num_sge = (int)wr->num_ds;
	out->opcode = opcodes[wr->wr_type][wr->send_opt & IB_SEND_OPT_IMMEDIATE];
	out->send_flags = send_flags(wr->send_opt);
	out->imm_data = wr->immediate_data;
	if (datagram) {
		out->wr.ud.ah = (struct ibv_ah *)ib_ci_av(wr->dgrm.ud.h_av);
		out->wr.ud.remote_qpn = cl_ntoh32(wr->dgrm.ud.remote_qp);
		out->wr.ud.remote_qkey = cl_ntoh32(wr->dgrm.ud.remote_qkey);
	} else if (unlikely(wr->send_opt & IB_SEND_OPT_INVALIDATE)) {
		out->opcode = IBV_WR_SEND_WITH_INV;
		out->invalidate_rkey = cl_ntoh32(wr->invalidate_rkey);
	} else if (unlikely(wr->wr_type == WR_LOCAL_INV)) {
		out->invalidate_rkey = cl_ntoh32(wr->invalidate_rkey);
	} else {
		/* An RDMA's key lies where an atomic's first operand does. */
		uint64_t atomic = -(uint64_t)(wr->wr_type >= WR_COMPARE_SWAP);
		uint32_t rkey = cl_ntoh32(wr->remote_ops.rkey);

		out->wr.atomic.remote_addr = wr->remote_ops.vaddr;
		out->wr.atomic.compare_add =
			(cl_ntoh64(wr->remote_ops.atomic1) & atomic) | (rkey & ~atomic);
		out->wr.atomic.swap = cl_ntoh64(wr->remote_ops.atomic2);
		out->wr.atomic.rkey = rkey;
	}
}

/* Takes back the records of `count` requests that the provider refused. */
static COLD ib_api_status_t refused(struct verbs_queue *queue, size_t count, int error)
{
	work_queue_publish(&queue->work, queue->work.head - (uint32_t)count);
	return verbs_refusal(queue->qp->setup.ca->context, "post a request", error);
}

/* These post up to `size` from *list on, and leave it at the first request that was not posted. */
ALWAYS_INLINE ib_api_status_t post_sends(struct verbs_qp *qp, ib_send_wr_t **list,
					 const ib_send_wr_t *end, struct ibv_send_wr *batch,
					 uint32_t size)
{
	struct verbs_queue *queue = &qp->sends;
	struct ibv_send_wr *out = batch;
	struct ibv_send_wr *bad = batch;
	uint32_t room = work_queue_room(&queue->work);
	uint32_t index = queue->work.head;
	ib_send_wr_t *wr = *list;
	int error;

	if (unlikely(!room))
		return work_queue_refuse(&queue->work, "send");
	if (unlikely(!verbs_can_send(wr, qp->setup.datagram)))
		return verbs_qp_cannot_send(&qp->setup);
	do {
		work_record_set(work_queue_record(&queue->work, index), wr->wr_id,
				wc_type_of(wr->wr_type), send_length(wr), 0);
		translate_send(out, wr, qp->setup.datagram);
		if (unlikely(qp->soft_roce))
			soft_roce_vet_send(qp, out, work_queue_record(&queue->work, index));
		out->wr_id = verbs_wr_id(queue, index++);
		out->next = out + 1;
		out++;
		wr = wr->p_next;
	} while (--size && wr != end && --room && verbs_can_send(wr, qp->setup.datagram));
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

ALWAYS_INLINE ib_api_status_t post_receives(struct verbs_qp *qp, ib_recv_wr_t **list,
					    const ib_recv_wr_t *end, struct ibv_recv_wr *batch,
					    uint32_t size)
{
	struct verbs_queue *queue = &qp->receives;
	struct ibv_recv_wr *out = batch;
	struct ibv_recv_wr *bad = batch;
	uint32_t room = work_queue_room(&queue->work);
	uint32_t index = queue->work.head;
	ib_recv_wr_t *wr = *list;
	int error;

	if (unlikely(!room))
		return work_queue_refuse(&queue->work, "receive");
	do {
		work_record_set(work_queue_record(&queue->work, index), wr->wr_id, IB_WC_RECV, 0,
				0);
		if (unlikely(qp->soft_roce))
			soft_roce_keep_receive(qp, index, wr);
		*out = (struct ibv_recv_wr){ verbs_wr_id(queue, index++), out + 1,
					     (struct ibv_sge *)wr->ds_array, (int)wr->num_ds };
		out++;
		wr = wr->p_next;
	} while (--size && wr != end && --room);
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

static NEVER_INLINE ib_api_status_t post_send_list(struct verbs_qp *qp, ib_send_wr_t **list,
						   const ib_send_wr_t *end)
{
	struct ibv_send_wr batch[POST_BATCH];
	ib_api_status_t status = IB_SUCCESS;

	while (*list != end && status == IB_SUCCESS)
		status = post_sends(qp, list, end, batch, POST_BATCH);
	return status;
}

static NEVER_INLINE ib_api_status_t post_receive_list(struct verbs_qp *qp, ib_recv_wr_t **list,
						      const ib_recv_wr_t *end)
{
	struct ibv_recv_wr batch[POST_BATCH];
	ib_api_status_t status = IB_SUCCESS;

	while (*list != end && status == IB_SUCCESS)
		status = post_receives(qp, list, end, batch, POST_BATCH);
	return status;
}

ALWAYS_INLINE void end_posting(struct verbs_qp *qp, fast_lock_hold hold)
{
	if (unlikely(qp->soft_roce))
		soft_roce_posted(qp);
	fast_lock_release(hold);
}

/* A lone request, which most are, takes a copy of the code that has no loops. */

ib_api_status_t verbs_post_send(ib_ci_qp_t *ci, ib_send_wr_t *wr, const ib_send_wr_t *end,
				ib_send_wr_t **failed)
{
	struct verbs_qp *qp = (struct verbs_qp *)ci;
	fast_lock_hold hold = fast_lock_take(&qp->sends.lock);
	ib_send_wr_t *rest = wr;
	struct ibv_send_wr lone;
	ib_api_status_t status = likely(wr->p_next == end) ? post_sends(qp, &wr, NULL, &lone, 1)
							   : post_send_list(qp, &rest, end);

	end_posting(qp, hold);
	if (unlikely(status != IB_SUCCESS))
		*failed = rest;
	return status;
}

ib_api_status_t verbs_post_recv(ib_ci_qp_t *ci, ib_recv_wr_t *wr, const ib_recv_wr_t *end,
				ib_recv_wr_t **failed)
{
	struct verbs_qp *qp = (struct verbs_qp *)ci;
	fast_lock_hold hold = fast_lock_take(&qp->receives.lock);
	ib_recv_wr_t *rest = wr;
	struct ibv_recv_wr lone;
	ib_api_status_t status = likely(wr->p_next == end) ? post_receives(qp, &wr, NULL, &lone, 1)
							   : post_receive_list(qp, &rest, end);

	end_posting(qp, hold);
	if (unlikely(status != IB_SUCCESS))
		*failed = rest;
	return status;
}
