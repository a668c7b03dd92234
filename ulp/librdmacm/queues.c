/* An ID's QP, and the CQs and SRQ that it may be given. */
#include "internal.h"

#include <complib/cl_math.h>

#define RELIABILITY_RTR (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RELIABILITY_RTS                                                                            \
	(IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
/* 655 ms, as on Linux. Programs with few RNR retries count on it to outlast a late receive. */
#define RNR_TIMER 0

static int datagram_mask(enum ibv_qp_state state)
{
	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	return state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0;
}

static int connection_mask(enum ibv_qp_state state, bool is_reliable)
{
	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	if (state == IBV_QPS_RTS)
		return IBV_QP_SQ_PSN | (is_reliable ? RELIABILITY_RTS : 0);
	return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
	       (is_reliable ? RELIABILITY_RTR : 0);
}

static int describe_step(const struct id *id, enum ibv_qp_state state, struct ibv_qp_attr *attr,
			 int *mask)
{
	if (!id->rdma.verbs || state < IBV_QPS_INIT || state > IBV_QPS_RTS ||
	    (state != IBV_QPS_INIT && !id->has_terms && !is_datagram(id)))
		return EINVAL;
	memcpy(attr, &id->terms, offsetof(struct ibv_qp_attr, rate_limit));
	attr->qp_state = state;
	attr->port_num = PORT_NUM;
	attr->qkey = is_datagram(id) ? RDMA_UDP_QKEY : 0;
	attr->min_rnr_timer = RNR_TIMER;
	if (id->has_terms)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (attr->max_dest_rd_atomic)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	if (id->has_ack_timeout)
		attr->timeout = id->ack_timeout;
	*mask = IBV_QP_STATE |
		(is_datagram(id) ? datagram_mask(state)
				 : connection_mask(state, id->rdma.qp_type == IBV_QPT_RC));
	return 0;
}

int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
	int error;

	lock();
	error = describe_step(id_of(id), attr->qp_state, attr, mask);
	unlock();
	return result_of(error);
}

int id_move_qp(struct id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask = IBV_QP_STATE, error;

	if (!id->rdma.qp)
		return 0;
	error = state == IBV_QPS_ERR ? 0 : describe_step(id, state, &attr, &mask);
	return error ? error : ibv_modify_qp(id->rdma.qp, &attr, mask);
}

static bool make_cq(struct rdma_cm_id *id, uint32_t size, struct ibv_comp_channel **channel,
		    struct ibv_cq **cq)
{
	if (!*channel)
		*channel = ibv_create_comp_channel(id->verbs);
	if (*channel && !*cq)
		*cq = ibv_create_cq(id->verbs, (int)MAX(size, 1), id, *channel, 0);
	return *cq;
}

/* A CQ that the program gave has no channel here, and is the program's to destroy. */
static void drop_cq(struct ibv_comp_channel **channel, struct ibv_cq **cq)
{
	if (*channel && *cq)
		ibv_destroy_cq(*cq);
	if (*channel)
		ibv_destroy_comp_channel(*channel);
	*channel = NULL;
	*cq = NULL;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
	struct ibv_qp *qp = id->qp;

	lock();
	id_detach_groups(id_of(id));
	id->qp = NULL;
	unlock();
	if (qp)
		ibv_destroy_qp(qp);
	drop_cq(&id->send_cq_channel, &id->send_cq);
	drop_cq(&id->recv_cq_channel, &id->recv_cq);
}

static int start_new_qp(struct id *id, struct ibv_qp *qp)
{
	int error;

	lock();
	id->rdma.qp = qp;
	id->rdma.qp_type = qp->qp_type;
	error = id_move_qp(id, IBV_QPS_INIT);
	if (!error && is_datagram(id))
		error = id_move_qp(id, IBV_QPS_RTR);
	if (!error && is_datagram(id))
		error = id_move_qp(id, IBV_QPS_RTS);
	unlock();
	return error;
}

static struct ibv_qp *make_qp(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_srq_attr shared = { .max_wr = attr->cap.max_recv_wr };

	if (!attr->srq)
		attr->srq = id->srq;
	if (attr->srq)
		ibv_query_srq(attr->srq, &shared);
	if ((!attr->send_cq &&
	     !make_cq(id, attr->cap.max_send_wr, &id->send_cq_channel, &id->send_cq)) ||
	    (!attr->recv_cq && !make_cq(id, shared.max_wr, &id->recv_cq_channel, &id->recv_cq)))
		return NULL;
	if (!attr->send_cq)
		attr->send_cq = id->send_cq;
	if (!attr->recv_cq)
		attr->recv_cq = id->recv_cq;
	return ibv_create_qp_ex(id->verbs, attr);
}

int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp;
	int error;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd)
		attr->pd = id->pd;
	attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
	if (id->qp || !id->verbs || attr->pd->context != id->verbs)
		return fail_minus(EINVAL);
	qp = make_qp(id, attr);
	error = qp ? start_new_qp(id_of(id), qp) : errno;
	if (error)
		rdma_destroy_qp(id);
	else
		id->pd = attr->pd;
	return result_of(error);
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex whole = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };
	const size_t shared = offsetof(struct ibv_qp_init_attr_ex, comp_mask);

	memcpy(&whole, attr, shared);
	if (rdma_create_qp_ex(id, &whole))
		return -1;
	memcpy(attr, &whole, shared);
	return 0;
}

int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd)
		attr->pd = id->pd;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
	if (id->srq || !id->verbs || attr->pd->context != id->verbs)
		return fail_minus(EINVAL);
	id->srq = ibv_create_srq_ex(id->verbs, attr);
	if (!id->srq)
		return -1;
	id->pd = attr->pd;
	return 0;
}

int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex whole = { .srq_context = attr->srq_context,
					      .attr = attr->attr,
					      .comp_mask = IBV_SRQ_INIT_ATTR_PD,
					      .pd = pd };

	if (rdma_create_srq_ex(id, &whole))
		return -1;
	attr->attr = whole.attr;
	return 0;
}

void rdma_destroy_srq(struct rdma_cm_id *id)
{
	if (id->srq && !ibv_destroy_srq(id->srq))
		id->srq = NULL;
}
