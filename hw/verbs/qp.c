/* A verbs QP's life: its work records, and what becomes of its completions at reset and destroy. */
#include "soft_roce.h"

static void collect(struct verbs_qp *qp, bool end_requests)
{
	verbs_cq_collect(&qp->sends, end_requests);
	verbs_cq_collect(&qp->receives, end_requests);
}

/*
 * Some providers erase a QP's entries when it is reset and others leave them, so they are collected
 * both before and after. Posting waits meanwhile.
 */
static ib_api_status_t reset(struct verbs_qp *qp)
{
	static const ib_ci_qp_attr_t attr = { .state = IB_QPS_RESET };
	fast_lock_hold sends = fast_lock_take(&qp->sends.lock);
	fast_lock_hold receives = fast_lock_take(&qp->receives.lock);
	bool had_failed = soft_roce_set_failed(qp, true);
	ib_api_status_t status;

	collect(qp, false);
	status = verbs_qp_step(&qp->setup, &attr, 0);
	collect(qp, status == IB_SUCCESS);
	soft_roce_set_failed(qp, had_failed && status != IB_SUCCESS);
	fast_lock_release(receives);
	fast_lock_release(sends);
	return status;
}

ib_api_status_t verbs_modify_qp(ib_ci_qp_t *ci, const ib_ci_qp_attr_t *attr, uint32_t changed)
{
	struct verbs_qp *qp = (struct verbs_qp *)ci;
	const ib_cqe_datagram_attr_t datagram = verbs_datagram_attr(&qp->setup, attr);
	ib_api_status_t status;

	if (attr->state == IB_QPS_RESET)
		return reset(qp);
	status = verbs_qp_step(&qp->setup, attr, changed);
	if (status != IB_SUCCESS)
		return status;
	if (qp->setup.datagram)
		verbs_shape_queue(&qp->receives, &datagram);
	if (qp->soft_roce)
		soft_roce_qp_modified(qp, attr);
	return IB_SUCCESS;
}

/* The device may give the QP's number to another as soon as it is destroyed, so that comes last. */
void verbs_destroy_qp(ib_ci_qp_t *ci)
{
	struct verbs_qp *qp = (struct verbs_qp *)ci;

	reset(qp);
	soft_roce_set_failed(qp, true);
	collect(qp, true);
	verbs_cq_detach(&qp->sends);
	verbs_cq_detach(&qp->receives);
	verbs_srq_leave(qp);
	if (qp->soft_roce)
		soft_roce_forget_binds(qp);
	verbs_qp_close(&qp->setup);
	work_queue_destroy(&qp->sends.work);
	work_queue_destroy(&qp->receives.work);
	soft_roce_free_qp(qp);
	cl_os_free_lines(qp);
}

static ib_api_status_t start_queue(struct verbs_qp *qp, struct verbs_queue *queue, uint32_t depth)
{
	ib_api_status_t status = work_queue_init(&queue->work, depth, qp->setup.ci.num);

	queue->qp = qp;
	verbs_shape_queue(queue, NULL);
	return status == IB_SUCCESS ? verbs_cq_attach(queue) : status;
}

ib_api_status_t verbs_create_qp(ib_ci_pd_t *pd, const ib_ci_qp_create_t *create, ib_ci_qp_t **out)
{
	struct verbs_qp *qp = cl_os_alloc_lines(sizeof(*qp));
	ib_api_status_t status;

	if (!qp)
		return IB_INSUFFICIENT_MEMORY;
	qp->sends.cq = (struct verbs_cq *)create->p_send_cq;
	qp->receives.cq = (struct verbs_cq *)create->p_recv_cq;
	status = verbs_qp_open(&qp->setup, verbs_pd(pd), create, qp->sends.cq->ibv,
			       qp->receives.cq->ibv);
	if (status != IB_SUCCESS) {
		cl_os_free_lines(qp);
		return status;
	}
	status = start_queue(qp, &qp->sends, create->caps.sq_depth);
	if (status == IB_SUCCESS)
		status = start_queue(qp, &qp->receives, create->caps.rq_depth);
	if (status == IB_SUCCESS && create->p_srq)
		status = verbs_srq_join(qp, (struct verbs_srq *)create->p_srq);
	if (status == IB_SUCCESS && qp->setup.ca->family == VERBS_SOFT_ROCE)
		status = soft_roce_start_qp(qp);
	if (status != IB_SUCCESS) {
		verbs_destroy_qp(&qp->setup.ci);
		return status;
	}
	verbs_choose_posts(qp);
	*out = &qp->setup.ci;
	return IB_SUCCESS;
}
