/* Making and destroying queue pairs. */
#include "internal.h"

#include <complib/cl_math.h>

#define UD_OPERATIONS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPERATIONS                                                                              \
	(UD_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |          \
	 IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW)
#define RC_OPERATIONS                                                                              \
	(UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |            \
	 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV)
#define KNOWN_MEMBERS                                                                              \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static const struct {
	ib_qp_type_t type;
	uint64_t operations;
} transports[] = {
	[IBV_QPT_RC] = { IB_QPT_RELIABLE_CONN, RC_OPERATIONS },
	[IBV_QPT_UC] = { IB_QPT_UNRELIABLE_CONN, UC_OPERATIONS },
	[IBV_QPT_UD] = { IB_QPT_UNRELIABLE_DGRM, UD_OPERATIONS },
};

/* A wrong request is EINVAL even where a right one would be EOPNOTSUPP. */
static int refuse_transport(struct ibv_context *context, const struct ibv_qp_cap *cap)
{
	struct ibv_device_attr limits = { 0 };

	ibv_query_device(context, &limits);
	if (MAX(cap->max_send_wr, cap->max_recv_wr) > (uint32_t)limits.max_qp_wr ||
	    MAX(cap->max_send_sge, cap->max_recv_sge) > (uint32_t)limits.max_sge)
		return EINVAL;
	return EOPNOTSUPP;
}

static int check_request(struct ibv_context *context, const struct ibv_qp_init_attr_ex *attr)
{
	if (attr->qp_type < IBV_QPT_RC)
		return EINVAL;
	if (attr->qp_type > IBV_QPT_UD)
		return refuse_transport(context, &attr->cap);
	if ((attr->comp_mask & ~(uint32_t)KNOWN_MEMBERS) ||
	    ((attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && attr->create_flags) ||
	    ((attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	     (attr->send_ops_flags & ~transports[attr->qp_type].operations)))
		return EOPNOTSUPP;
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || !attr->send_cq ||
	    !attr->recv_cq)
		return EINVAL;
	return 0;
}

static void count_users(struct ibv_qp *qp, unsigned int change)
{
	pd_of(qp->pd)->users += change;
	cq_of(qp->send_cq)->users += change;
	cq_of(qp->recv_cq)->users += change;
	if (qp->srq)
		srq_of(qp->srq)->users += change;
}

static ib_api_status_t create_handle(struct qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	ib_qp_create_t create = {
		.qp_type = transports[attr->qp_type].type,
		.sq_max_inline = attr->cap.max_inline_data,
		.sq_depth = attr->cap.max_send_wr,
		.rq_depth = attr->cap.max_recv_wr,
		.sq_sge = MAX(attr->cap.max_send_sge, 1),
		.rq_sge = MAX(attr->cap.max_recv_sge, 1),
		.h_sq_cq = cq_of(attr->send_cq)->handle,
		.h_rq_cq = cq_of(attr->recv_cq)->handle,
		.h_srq = attr->srq ? srq_of(attr->srq)->handle : NULL,
		.sq_signaled = qp->signals_all,
	};
	ib_qp_attr_t made = { 0 };
	ib_api_status_t status = ib_create_qp(pd_of(attr->pd)->handle, &create, &qp->source,
					      async_report, &qp->handle);

	if (status != IB_SUCCESS)
		return status;
	ib_query_qp(qp->handle, &made);
	qp->ibv.qp_num = cl_ntoh32(made.num);
	qp->cap = (struct ibv_qp_cap){ made.sq_depth, made.rq_depth, made.sq_sge, made.rq_sge,
				       made.sq_max_inline };
	return IB_SUCCESS;
}

struct ibv_qp *qp_create_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	int error = check_request(context, attr);
	ib_api_status_t status;
	struct qp *qp;

	if (error)
		return fail_null(error);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;
	qp->ibv = (struct ibv_qp){ .context = context,
				   .qp_context = attr->qp_context,
				   .pd = attr->pd,
				   .send_cq = attr->send_cq,
				   .recv_cq = attr->recv_cq,
				   .srq = attr->srq,
				   .state = IBV_QPS_RESET,
				   .qp_type = attr->qp_type,
				   .mutex = PTHREAD_MUTEX_INITIALIZER };
	qp->source = (struct event_source){ .context = context_of(context), .element = qp };
	qp->signals_all = attr->sq_sig_all;
	cl_qlist_init(&qp->groups);
	status = create_handle(qp, attr);
	if (status != IB_SUCCESS)
		return abandon(qp, status);
	count_users(&qp->ibv, 1);
	if ((attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && !batch_open(qp)) {
		ibv_destroy_qp(&qp->ibv);
		return fail_null(ENOMEM);
	}
	attr->cap = qp->cap;
	return &qp->ibv;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex whole = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };
	struct ibv_qp *qp;

	memcpy(&whole, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp = qp_create_ex(pd->context, &whole);
	attr->cap = whole.cap;
	return qp;
}

int ibv_destroy_qp(struct ibv_qp *ibv)
{
	struct qp *qp = qp_of(ibv);

	if (!cl_is_qlist_empty(&qp->groups))
		return fail_errno(EBUSY);
	ib_destroy_qp(qp->handle, ib_sync_destroy);
	async_retire(&qp->source);
	count_users(ibv, -1U);
	free(qp->batch);
	free(qp);
	return 0;
}

/* Only a message's last byte is sure to land last. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	(void)qp;
	(void)op;
	(void)flags;
	return 0;
}
