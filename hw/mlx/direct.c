/* The life of CQs, QPs and address vectors on mlx5 and mlx4. */
#include "direct.h"

static const struct direct_family *family_of(const struct verbs_ca *ca)
{
	return PARENT_STRUCT(ca->ci.ops, struct direct_family, adapter.ops);
}

static void completed(struct verbs_cq_listener *listener)
{
	ib_cqe_ring_event(PARENT_STRUCT(listener, struct direct_cq, listener)->ring);
}

static void overran(struct verbs_cq_listener *listener)
{
	ib_cqe_ring_overran(PARENT_STRUCT(listener, struct direct_cq, listener)->ring);
}

ib_api_status_t direct_create_cq(ib_ci_ca_t *ca, const ib_ci_cq_create_t *create, ib_ci_cq_t **out)
{
	struct ibv_context *context = verbs_ca(ca)->context;
	struct direct_cq *cq = cl_zalloc(sizeof(*cq));
	ib_cqe_ring_attr_t attr = { .context = cq, .sink = create->sink };
	ib_api_status_t status;

	if (!cq)
		return IB_INSUFFICIENT_MEMORY;
	cq->listener = (struct verbs_cq_listener){ completed, overran };
	cq->ibv = ibverbs.create_cq(context, (int)create->size, &cq->listener,
				    verbs_ca(ca)->channel, 0);
	status = cq->ibv ? family_of(verbs_ca(ca))->export_cq(cq, &attr)
			 : verbs_refusal(context, "create a CQ", errno);
	if (status == IB_SUCCESS)
		status = verbs_choose_variant(&attr.variant);
	if (status == IB_SUCCESS)
		status = ib_cqe_create_ring(&attr, &cq->ring);
	if (status == IB_SUCCESS) {
		*out = cq->ring;
		return IB_SUCCESS;
	}
	if (cq->ibv)
		ibverbs.destroy_cq(cq->ibv);
	cl_free(cq);
	return status;
}

static struct direct_cq *cq_of(ib_ci_cq_t *ci)
{
	return cqe_ring(ci)->context;
}

void direct_destroy_cq(ib_ci_cq_t *ci)
{
	struct direct_cq *cq = cq_of(ci);

	ibverbs.destroy_cq(cq->ibv);
	ib_cqe_destroy_ring(ci);
	cl_free(cq);
}

ib_api_status_t direct_create_av(ib_ci_pd_t *pd, const ib_av_attr_t *attr, ib_ci_av_t **out)
{
	struct direct_av *av = cl_zalloc(sizeof(*av));
	ib_api_status_t status =
		av ? verbs_create_av(pd, attr, &av->verbs) : IB_INSUFFICIENT_MEMORY;

	if (status == IB_SUCCESS)
		status = family_of(verbs_pd(pd)->ca)->export_av(av, attr);
	if (status == IB_SUCCESS)
		*out = (ib_ci_av_t *)av;
	else if (av)
		direct_destroy_av((ib_ci_av_t *)av);
	return status;
}

void direct_destroy_av(ib_ci_av_t *ci)
{
	struct direct_av *av = (struct direct_av *)ci;

	if (av->verbs)
		verbs_destroy_av(av->verbs);
	cl_free(av);
}

static ib_api_status_t attach(struct direct_qp *qp, struct direct_queue *queue, ib_ci_cq_t *cq,
			      uint32_t depth)
{
	const ib_cqe_queue_attr_t attr = {
		.qp_num = qp->setup.ci.num,
		.receive = queue == &qp->receives,
		.depth = depth,
		.wqes = { .count = queue->mask + 1,
			  .stride = queue->stride,
			  .p_start = queue->wqes },
	};

	return cqe_open_queue(&queue->records, cq, &attr);
}

ib_api_status_t direct_create_qp(ib_ci_pd_t *pd, const ib_ci_qp_create_t *create, ib_ci_qp_t **out)
{
	struct direct_qp *qp = cl_os_alloc_lines(sizeof(*qp));
	ib_api_status_t status;

	if (!qp)
		return IB_INSUFFICIENT_MEMORY;
	status = verbs_qp_open(&qp->setup, verbs_pd(pd), create, cq_of(create->p_send_cq)->ibv,
			       cq_of(create->p_recv_cq)->ibv);
	if (status != IB_SUCCESS) {
		cl_os_free_lines(qp);
		return status;
	}
	qp->sends.every_send = create->signal_all ? IB_SEND_OPT_SIGNALED : 0;
	qp->setup.ci.post_recv = direct_post_recv;
	status = family_of(qp->setup.ca)->export_qp(qp);
	if (status == IB_SUCCESS)
		status = attach(qp, &qp->sends, create->p_send_cq, create->caps.sq_depth);
	if (status == IB_SUCCESS)
		status = attach(qp, &qp->receives, create->p_recv_cq, create->caps.rq_depth);
	if (status != IB_SUCCESS) {
		direct_destroy_qp(&qp->setup.ci);
		return status;
	}
	*out = &qp->setup.ci;
	return IB_SUCCESS;
}

static const ib_ci_qp_attr_t reset_state = { .state = IB_QPS_RESET };

/* The vendor's library clears the doorbell records, and leaves the entries of our CQs alone. */
static ib_api_status_t reset(struct direct_qp *qp)
{
	fast_lock_hold sends = fast_lock_take(&qp->sends.lock);
	fast_lock_hold receives = fast_lock_take(&qp->receives.lock);
	ib_api_status_t status = verbs_qp_step(&qp->setup, &reset_state, 0);

	if (status == IB_SUCCESS) {
		ib_cqe_reset_queue(&qp->sends.records);
		ib_cqe_reset_queue(&qp->receives.records);
		qp->sends.blocks_posted = 0;
	}
	fast_lock_release(receives);
	fast_lock_release(sends);
	return status;
}

ib_api_status_t direct_modify_qp(ib_ci_qp_t *ci, const ib_ci_qp_attr_t *attr, uint32_t changed)
{
	struct direct_qp *qp = (struct direct_qp *)ci;
	const ib_cqe_datagram_attr_t datagram = verbs_datagram_attr(&qp->setup, attr);
	ib_api_status_t status;

	if (attr->state == IB_QPS_RESET)
		return reset(qp);
	status = verbs_qp_step(&qp->setup, attr, changed);
	if (status == IB_SUCCESS && qp->setup.datagram)
		ib_cqe_set_datagram(&qp->receives.records, &datagram);
	return status;
}

/* The reset stops the card while the rings are still there, which its last entries may need. */
void direct_destroy_qp(ib_ci_qp_t *ci)
{
	struct direct_qp *qp = (struct direct_qp *)ci;

	verbs_qp_step(&qp->setup, &reset_state, 0);
	cqe_close_queue(&qp->sends.records);
	cqe_close_queue(&qp->receives.records);
	if (family_of(qp->setup.ca)->release_qp)
		family_of(qp->setup.ca)->release_qp(qp);
	verbs_qp_close(&qp->setup);
	cl_os_free_lines(qp);
}
