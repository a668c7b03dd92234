/* QPs of type IB_QPT_MAD: a program's own UD QP, with MAD services on it. */
#include "../ca_attr.h"
#include "../callback.h"
#include "engine.h"
#include "rmpp.h"
#include "special_qp.h"
#include "ud_port.h"

#include <complib/cl_math.h>

/* UD drops what finds no buffer, so there is room for several windows whatever is asked. */
#define MIN_RECV_DEPTH (8 * RMPP_DEFAULT_WINDOW)
#define MIN_SEND_DEPTH RMPP_DEFAULT_WINDOW

struct own_qp {
	struct special_qp special;
	struct ud_port ud;
	struct device *device;
	bool is_reset;
};

static ib_qp_state_t AL_API query_state(ib_ci_qp_t *ci)
{
	const struct ud_port *ud = &((struct own_qp *)ci)->ud;

	return ud->ca->ops->query_qp_state(ud->qp);
}

static ib_api_status_t AL_API modify(ib_ci_qp_t *ci, const ib_ci_qp_attr_t *attr, uint32_t changed)
{
	struct own_qp *own = (struct own_qp *)ci;
	struct mad_port *port = own->special.port;
	struct ud_port *ud = &own->ud;
	ib_api_status_t status = IB_SUCCESS;
	ib_port_attr_t port_attr = { 0 };

	if (changed & IB_CI_QP_PORT)
		status = read_port(own->device, attr->port_num, &port_attr);
	if (status != IB_SUCCESS)
		return status;
	/* A QP in RESET takes no posts, so the engine must have let go of it first. */
	if (attr->state == IB_QPS_RESET) {
		mad_lock();
		ud_port_pause(ud);
		mad_unlock();
	}
	status = ud->ca->ops->modify_qp(ud->qp, attr, changed);
	if (status != IB_SUCCESS)
		return status;

	mad_lock();
	if (changed & IB_CI_QP_PORT) {
		port->port_num = attr->port_num;
		port->needs_grh = ud->is_roce = port_attr.transport == RDMA_TRANSPORT_RDMAOE;
	}
	if (own->is_reset && attr->state == IB_QPS_INIT)
		ud_port_start(ud);
	ud->sending = attr->state == IB_QPS_RTS;
	own->is_reset = attr->state == IB_QPS_RESET;
	mad_unlock();
	return IB_SUCCESS;
}

static void AL_API destroy(ib_ci_qp_t *ci)
{
	mad_port_put(((struct own_qp *)ci)->special.port, ud_port_close);
	cl_free(ci);
}

static const ib_ci_ops_t own_ops = {
	.modify_qp = modify,
	.query_qp_state = query_state,
	.destroy_qp = destroy,
};

static ib_api_status_t build(struct _ib_qp *qp, const ib_qp_create_t *request)
{
	const struct _ib_ca *ca = qp->pd->ca;
	uint32_t most = MIN(ca->limits.max_wrs, ca->limits.max_cqes);
	struct own_qp *own = qp->object.ci;
	ib_api_status_t status;

	if (request->sq_depth > most || request->rq_depth > most)
		return REFUSE(IB_INVALID_MAX_WRS, "sq_depth is %u and rq_depth %u; the limit is %u",
			      request->sq_depth, request->rq_depth, most);
	own->device = ca->device;
	own->is_reset = true;
	own->ud.ca = ca->device->ci;
	own->ud.pd = qp->pd->object.ci;
	own->ud.sink = object_sink(&qp->object);
	own->ud.send_depth = MIN(MAX(request->sq_depth, MIN_SEND_DEPTH), most);
	own->ud.recv_depth = MIN(MAX(request->rq_depth, MIN_RECV_DEPTH), most);
	status = mad_port_adopt(ca->device, ud_port_open, &own->ud.port, &own->special.port);
	if (status != IB_SUCCESS)
		return status;
	own->special.ci.num = own->ud.qp->num;
	qp->caps = own->special.ci.caps = own->ud.qp->caps;
	return IB_SUCCESS;
}

ib_api_status_t mad_qp_create(ib_pd_handle_t pd, const ib_qp_create_t *request, const void *context,
			      ib_pfn_event_cb_t event_cb, ib_qp_handle_t *result)
{
	const struct object_spec spec = {
		.type = &qp_type,
		.parents = { &pd->object },
		.context = context,
		.event_cb = event_cb,
		.census = &pd->ca->device->census.qps,
		.limit = pd->ca->limits.max_qps,
	};
	ib_api_status_t status = ca_check_verbs(pd->ca);
	struct _ib_qp *qp;

	if (status == IB_SUCCESS)
		status = special_qp_check(request);
	if (status != IB_SUCCESS)
		return status;
	qp = special_qp_begin(&spec, IB_QPT_MAD, &own_ops, sizeof(struct own_qp), &status);
	return qp ? special_qp_commit(qp, build(qp, request), result) : status;
}
