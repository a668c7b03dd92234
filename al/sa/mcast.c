/* Multicast: joining a group at the SA, and attaching a QP to it. */
#include "../teardown.h"
#include "attachment.h"
#include "standing.h"

#include <iba/ib_cm_ip.h>
#include <iba/ib_mcast.h>

#define TO_JOIN (IB_MCR_COMPMASK_MGID | IB_MCR_COMPMASK_PORT_GID | IB_MCR_COMPMASK_JOIN_STATE)
#define TO_CREATE                                                                                  \
	(IB_MCR_COMPMASK_QKEY | IB_MCR_COMPMASK_PKEY | IB_MCR_COMPMASK_SL | IB_MCR_COMPMASK_FLOW | \
	 IB_MCR_COMPMASK_TCLASS)
#define RECEIVING_STATES (IB_MC_REC_STATE_FULL_MEMBER | IB_MC_REC_STATE_NON_MEMBER)

struct _ib_mcast {
	struct standing standing;
	ib_member_rec_t wanted, granted;
	struct _ib_qp *qp; /* NULL if there is nothing to attach */
	struct share *attachment;
	ib_pfn_mcast_cb_t joined;
	_Atomic ib_pfn_mcast_cb_t rejoined;
};

/* The old attachment goes last, so that there is no gap where the MLID has stayed. */
static ib_api_status_t attach(struct _ib_mcast *mcast)
{
	struct share *old = mcast->attachment;
	ib_api_status_t status = attachment_get(mcast->qp, &mcast->granted.mgid,
						mcast->granted.mlid, &mcast->attachment);

	if (old)
		attachment_put(mcast->qp, old);
	return status;
}

/* The SA keeps each bit of the join state by itself, so each is counted by itself. */
static ib_api_status_t enrol(struct standing *standing)
{
	const ib_member_rec_t *wanted = standing->record;
	ib_api_status_t status = IB_SUCCESS;

	if (gid_is_zero(&wanted->mgid))
		return IB_SUCCESS;
	for (uint8_t bit = 1; bit <= IB_MC_REC_STATE_SEND_ONLY_FULL_MEMBER; bit <<= 1) {
		ib_member_rec_t leave = { .mgid = wanted->mgid, .scope_state = bit };
		ib_ci_claim_attr_t claim = { .type = IB_CI_CLAIM_GROUP,
					     .u.group = { wanted->mgid, bit } };

		if (status == IB_SUCCESS && (wanted->scope_state & bit))
			status = standing_share(standing, &leave, &claim);
	}
	return status;
}

static bool name_port(const struct standing *standing, const struct sa_view *view, void *record)
{
	(void)standing;
	((ib_member_rec_t *)record)->port_gid = view->gid;
	return true;
}

/* Without an SA a group is what its members take it to be. */
static ib_api_status_t grant_locally(struct sa_port *port, ib_member_rec_t *record)
{
	struct sa_view view;
	ib_api_status_t status = sa_port_view(port, &view);

	if (status != IB_SUCCESS)
		return status;
	record->port_gid = view.gid;
	record->mlid = 0;
	record->pkey = IB_DEFAULT_PKEY;
	if (!(record->mtu & IB_PATH_REC_BASE_MASK))
		record->mtu = ib_sa_select(IB_PATH_SELECTOR_EXACTLY, view.mtu);
	return IB_SUCCESS;
}

static ib_api_status_t take_grant(struct standing *standing, const void *record)
{
	struct _ib_mcast *mcast = (struct _ib_mcast *)standing;
	ib_member_rec_t *granted = &mcast->granted;
	bool is_named = !gid_is_zero(&mcast->wanted.mgid);
	ib_api_status_t status = IB_SUCCESS;

	cl_memcpy(granted, record, sizeof(*granted));
	if (!standing->request.send) {
		status = grant_locally(standing->request.port, granted);
	} else if (!ib_lid_is_multicast(granted->mlid) || !ib_gid_is_multicast(&granted->mgid) ||
		   (is_named && !same_gid(&granted->mgid, &mcast->wanted.mgid))) {
		status = REFUSE(IB_ERROR, "the SA's answer to a join has a wrong MGID or MLID");
	} else if (!is_named) {
		mcast->wanted.mgid = granted->mgid;
		standing->mask |= IB_MCR_COMPMASK_MGID;
		status = enrol(standing);
	}
	return status == IB_SUCCESS && mcast->qp ? attach(mcast) : status;
}

static void tell(struct standing *standing, bool is_first)
{
	struct _ib_mcast *mcast = (struct _ib_mcast *)standing;
	ib_pfn_mcast_cb_t callback = is_first ? mcast->joined : load_acquire(&mcast->rejoined);
	bool failed = standing->request.status != IB_SUCCESS;
	ib_member_rec_t copy = failed ? mcast->wanted : mcast->granted;
	ib_mcast_rec_t result;

	cl_memclr(&result, sizeof(result));
	result.mcast_context = standing->request.object.context;
	result.status = standing->request.status;
	result.error_status = standing_refusal(standing);
	result.h_mcast = is_first && failed ? NULL : mcast;
	result.p_member_rec = &copy;
	if (callback)
		callback(&result);
}

static const struct standing_type membership = {
	.attr_id = IB_MAD_ATTR_MCMEMBER_RECORD,
	.size = sizeof(ib_member_rec_t),
	.answer_size = offsetof(ib_member_rec_t, pad),
	.undo_method = IB_MAD_METHOD_DELETE,
	.undo_mask = TO_JOIN,
	.enrol = enrol,
	.adjust = name_port,
	.accept = take_grant,
	.tell = tell,
};

/* A join that leaves the MGID to the SA is not cut short: we could not leave that group. */
static void stop_mcast(struct object *object)
{
	if (!load_relaxed(&((struct standing *)object)->sees_it_through))
		sa_request_stop(object);
}

static void destroy_mcast(struct object *object)
{
	struct _ib_mcast *mcast = (struct _ib_mcast *)object;

	if (mcast->attachment)
		attachment_put(mcast->qp, mcast->attachment);
	standing_destroy(object);
}

static const struct object_type mcast_type = {
	.kind = KIND_SA_MCAST,
	.name = "multicast",
	.size = sizeof(struct _ib_mcast),
	.bad_handle = IB_INVALID_MCAST_HANDLE,
	.stop = stop_mcast,
	.destroy = destroy_mcast,
};

static ib_net64_t components_of(const ib_mcast_req_t *req)
{
	const ib_member_rec_t *rec = &req->member_rec;
	uint8_t hop_limit;

	if (!req->create)
		return TO_JOIN;
	ib_member_get_sl_flow_hop(rec->sl_flow_hop, NULL, NULL, &hop_limit);
	return TO_JOIN | TO_CREATE |
	       (rec->mtu ? IB_MCR_COMPMASK_MTU | IB_MCR_COMPMASK_MTU_SEL : 0) |
	       (rec->rate ? IB_MCR_COMPMASK_RATE | IB_MCR_COMPMASK_RATE_SEL : 0) |
	       (rec->pkt_life ? IB_MCR_COMPMASK_LIFE | IB_MCR_COMPMASK_LIFE_SEL : 0) |
	       (hop_limit ? IB_MCR_COMPMASK_HOP : 0) |
	       (ib_member_get_scope(rec->scope_state) ? IB_MCR_COMPMASK_SCOPE : 0);
}

static ib_api_status_t check_join(struct sa_port *port, const struct _ib_qp *qp,
				  const ib_mcast_req_t *req)
{
	const ib_gid_t *mgid = &req->member_rec.mgid;
	const struct _ib_ci_mad_ops *ops = port->device->ci->mad;
	struct sa_view view;

	if (qp && qp->pd->ca->device != port->device)
		return REFUSE(IB_INVALID_GUID, "the port is not of the QP's CA");
	if (qp && !(ops && ops->attach_mcast))
		return REFUSE_FEATURE(qp->pd->ca, "multicast");
	if (!ib_member_get_state(req->member_rec.scope_state))
		return REFUSE(IB_INVALID_SETTING, "the join state is 0");
	if (!ib_gid_is_multicast(mgid) && !(gid_is_zero(mgid) && req->create && port->svc) &&
	    !(ib_gid_is_ipv4(mgid) && mgid->raw[12] >> 4 == 0xe && !port->svc))
		return REFUSE(IB_INVALID_GID, "the MGID is not a multicast address");
	return sa_port_view(port, &view);
}

static ib_api_status_t join(struct _ib_qp *qp, const ib_mcast_req_t *req, ib_mcast_handle_t *result)
{
	const struct sa_request_spec spec = {
		.type = &mcast_type,
		.parent = qp ? &qp->object : NULL,
		.context = req->mcast_context,
		.timeout_ms = req->timeout_ms,
		.retry_cnt = req->retry_cnt,
	};
	struct _ib_mcast *mcast = NULL;
	ib_api_status_t status;
	struct sa_port *port;

	REQUIRE_REQUEST(req->flags, req->pfn_mcast_cb);
	status = sa_port_get(req->port_guid, &port);
	if (status != IB_SUCCESS)
		return status;
	status = check_join(port, qp, req);
	if (status == IB_SUCCESS)
		mcast = standing_begin(port, &spec, &membership, &status);
	object_put(&port->object);
	if (!mcast)
		return status;

	mcast->wanted = req->member_rec;
	mcast->wanted.proxy_join = 0;
	mcast->qp = req->member_rec.scope_state & RECEIVING_STATES ? qp : NULL;
	mcast->joined = req->pfn_mcast_cb;
	mcast->standing.record = &mcast->wanted;
	mcast->standing.mask = components_of(req);
	mcast->standing.pkey_index = req->pkey_index;
	store_relaxed(&mcast->standing.sees_it_through, gid_is_zero(&mcast->wanted.mgid));
	if (result)
		*result = mcast;
	standing_start(&mcast->standing, req->flags);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_join_mcast(ib_qp_handle_t h_qp, const ib_mcast_req_t *p_mcast_req,
				     ib_mcast_handle_t *p_h_mcast)
{
	REQUIRE_HANDLE(h_qp, &qp_type);
	if (!p_mcast_req)
		return REFUSE_NULL();
	if (h_qp->type != IB_QPT_UNRELIABLE_DGRM)
		return REFUSE(IB_INVALID_PARAMETER, "%s: only a UD QP can join a group", __func__);
	return join(h_qp, p_mcast_req, p_h_mcast);
}

ib_api_status_t AL_API ib_join_mcast_no_qp(const ib_mcast_req_t *p_mcast_req,
					   ib_mcast_handle_t *p_h_mcast)
{
	return p_mcast_req ? join(NULL, p_mcast_req, p_h_mcast) : REFUSE_NULL();
}

ib_api_status_t AL_API ib_leave_mcast(ib_mcast_handle_t h_mcast, ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_mcast, &mcast_type, pfn_destroy_cb, __func__);
}

ib_api_status_t AL_API ib_watch_mcast(ib_mcast_handle_t h_mcast, ib_pfn_mcast_cb_t pfn_rejoin_cb)
{
	REQUIRE_HANDLE(h_mcast, &mcast_type);
	store_release(&h_mcast->rejoined, pfn_rejoin_cb);
	return IB_SUCCESS;
}
