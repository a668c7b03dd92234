/* From messages to a QP's settings. */
#include "terms.h"

#include "../hash.h"

#include <complib/cl_math.h>
#include <complib/cl_timer.h>

uint32_t cm_terms_new_psn(void)
{
	static uint64_t state;

	state = hash_word(state + cl_get_tick_count());
	return state & 0xffffff;
}

static void meet_peer(struct connection *connection, const struct cm_msg *msg)
{
	const ib_ci_cm_choice_t *choice = connection->agent->choice;
	struct cm_terms *terms = &connection->terms;

	terms->sq_psn = msg->psn;
	terms->av.conn.rnr_retry_cnt = (uint8_t)msg->rnr_retry_cnt;
	if (choice) {
		terms->rq_psn = cl_ntoh32(choice->rq_psn);
		terms->av.conn.path_mtu = choice->path_mtu;
	}
	connection->peer = (ib_cm_peer_t){
		.svc_id = connection->conn.service_id,
		.ca_guid = msg->ca_guid,
		.qpn = cl_hton32(msg->qpn),
		.resp_res = (uint8_t)msg->resp_res,
		.init_depth = (uint8_t)msg->init_depth,
		.retry_cnt = terms->av.conn.seq_err_retry_cnt,
		.rnr_retry_cnt = (uint8_t)msg->rnr_retry_cnt,
		.srq = msg->srq != 0,
	};
}

static ib_rej_status_t take_path(struct connection *connection, const struct cm_event *req,
				 bool is_alternate, ib_path_rec_t *path)
{
	const struct cm_path *wire = is_alternate ? &req->msg->alternate : &req->msg->primary;
	struct cm_terms *terms = &connection->terms;
	ib_av_attr_t *av = is_alternate ? &terms->alt_av : &terms->av;
	uint16_t alt_pkey_index;

	cm_path_from_wire(wire, req->from, terms->pkey, (uint8_t)req->msg->mtu, path);
	path->service_id = req->msg->service_id;
	switch (cm_path_resolve(connection->agent, path, av,
				is_alternate ? &alt_pkey_index : &terms->pkey_index)) {
	case IB_SUCCESS:
		av->conn.local_ack_timeout = (uint8_t)wire->ack_timeout;
		av->conn.seq_err_retry_cnt = (uint8_t)req->msg->retry_cnt;
		return 0;
	case IB_INVALID_GID:
		return is_alternate ? IB_REJ_INVALID_ALT_GID : IB_REJ_INVALID_GID;
	case IB_INVALID_LID:
		return is_alternate ? IB_REJ_INVALID_ALT_LID : IB_REJ_INVALID_LID;
	case IB_INVALID_SETTING:
		return IB_REJ_INVALID_MTU;
	default: /* the standard has no reason for a P_Key */
		return IB_REJ_UNSUPPORTED;
	}
}

ib_rej_status_t cm_terms_from_req(struct connection *connection, const struct cm_event *req,
				  ib_cm_req_rec_t *record)
{

	const struct cm_msg *msg = req->msg;
	struct cm_terms *terms = &connection->terms;
	ib_rej_status_t reason;

	cl_memclr(terms, sizeof(*terms));
	terms->type = msg->transport == CM_RC ? IB_QPT_RELIABLE_CONN : IB_QPT_UNRELIABLE_CONN;
	terms->pkey = cl_hton16((uint16_t)msg->pkey);
	reason = take_path(connection, req, false, &record->primary_path);
	if (!reason && (msg->alternate.sender_lid || !gid_is_zero(&msg->alternate.sender_gid)))
		reason = take_path(connection, req, true, &record->alt_path);
	if (reason)
		return reason;
	terms->rq_psn = cm_terms_new_psn();
	terms->resp_res =
		(uint8_t)MIN(msg->init_depth, cm_agent_attr(connection->agent)->max_qp_resp_res);
	terms->init_depth =
		(uint8_t)MIN(msg->resp_res, cm_agent_attr(connection->agent)->max_qp_init_depth);
	meet_peer(connection, msg);
	return 0;
}

void cm_terms_from_rep(struct connection *connection, const struct cm_msg *rep)
{
	struct cm_terms *terms = &connection->terms;

	meet_peer(connection, rep);
	terms->resp_res = (uint8_t)rep->init_depth;
	terms->init_depth = (uint8_t)MIN(terms->init_depth, rep->resp_res);
	terms->av.conn.local_ack_timeout =
		cm_path_ack_timeout(terms->av.conn.local_ack_timeout, rep->ack_delay);
	terms->alt_av.conn.local_ack_timeout =
		cm_path_ack_timeout(terms->alt_av.conn.local_ack_timeout, rep->ack_delay);
	if (rep->failover != IB_FAILOVER_ACCEPT_SUCCESS)
		terms->alt_av.port_num = 0;
}

ib_api_status_t cm_terms_offer(const struct connection *connection, const ib_path_rec_t *path,
			       ib_av_attr_t *av)
{
	ib_path_rec_t kept = *path;
	uint16_t pkey_index;

	if (!cm_agent_attr(connection->agent)->apm_support)
		return REFUSE(IB_UNSUPPORTED, "the CA has no alternate paths");
	/* A QP has one of each for both paths. */
	kept.pkey = connection->terms.pkey;
	kept.mtu = connection->terms.av.conn.path_mtu;
	return cm_path_resolve(connection->agent, &kept, av, &pkey_index);
}

static ib_api_status_t move_qp(const struct connection *connection, ib_qp_state_t state)
{
	return ib_modify_qp(connection->owner->qp, &(ib_qp_mod_t){ .req_state = state });
}

static NEVER_INLINE ib_qp_state_t state_of(ib_qp_handle_t qp)
{
	ib_qp_attr_t attr;

	return ib_query_qp(qp, &attr) == IB_SUCCESS ? attr.state : IB_QPS_RESET;
}

void cm_terms_step(const struct connection *connection, ib_qp_state_t state, ib_access_t access,
		   ib_qp_mod_t *mod)
{
	const struct cm_terms *terms = &connection->terms;
	bool has_alternate = terms->alt_av.port_num;

	mod->req_state = state;
	if (state == IB_QPS_INIT)
		mod->state.init = (struct _qp_init){ .primary_port = terms->av.port_num,
						     .pkey_index = terms->pkey_index,
						     .access_ctrl = access };
	else if (state == IB_QPS_RTR)
		mod->state.rtr = (struct _qp_rtr){
			.rq_psn = cl_hton32(terms->rq_psn),
			.dest_qp = connection->peer.qpn,
			.primary_av = terms->av,
			.resp_res = terms->resp_res,
			.rnr_nak_timeout = terms->rnr_nak_timeout,
			.opts = IB_MOD_QP_ACCESS_CTRL |
				(has_alternate ? IB_MOD_QP_ALTERNATE_AV : 0),
			.alternate_av = terms->alt_av,
			.access_ctrl = access,
		};
	else
		mod->state.rts = (struct _qp_rts){
			.sq_psn = cl_hton32(terms->sq_psn),
			.retry_cnt = terms->av.conn.seq_err_retry_cnt,
			.rnr_retry_cnt = terms->av.conn.rnr_retry_cnt,
			.local_ack_timeout = terms->av.conn.local_ack_timeout,
			.init_depth = terms->init_depth,
			.opts = has_alternate ? IB_MOD_QP_APM_STATE : 0,
			.apm_state = IB_APM_REARM,
		};
}

static NEVER_INLINE ib_api_status_t step_qp(const struct connection *connection,
					    ib_qp_state_t state, ib_access_t access)
{
	ib_qp_mod_t mod;

	if (!connection->owner->qp)
		return IB_SUCCESS;
	cm_terms_step(connection, state, access, &mod);
	return ib_modify_qp(connection->owner->qp, &mod);
}

ib_api_status_t cm_terms_init_qp(const struct connection *connection, ib_access_t access)
{
	ib_qp_handle_t qp = connection->owner->qp;
	ib_api_status_t status = IB_SUCCESS;

	if (qp && !(state_of(qp) & (IB_QPS_RESET | IB_QPS_INIT)))
		status = move_qp(connection, IB_QPS_RESET);
	return status == IB_SUCCESS ? step_qp(connection, IB_QPS_INIT, access) : status;
}

ib_api_status_t cm_terms_start_qp(const struct connection *connection, ib_access_t access)
{
	ib_api_status_t status = step_qp(connection, IB_QPS_RTR, access);

	return status == IB_SUCCESS ? step_qp(connection, IB_QPS_RTS, access) : status;
}

ib_api_status_t cm_terms_load_offer(const struct connection *connection, const ib_av_attr_t *av)
{
	const ib_qp_mod_t mod = {
		.req_state = IB_QPS_RTS,
		.state.rts = { .opts = IB_MOD_QP_ALTERNATE_AV | IB_MOD_QP_APM_STATE,
			       .alternate_av = *av,
			       .apm_state = IB_APM_REARM },
	};

	return connection->owner->qp ? ib_modify_qp(connection->owner->qp, &mod) : IB_SUCCESS;
}

void cm_terms_follow_qp(struct connection *connection)
{
	bool may_have_moved = connection->terms.alt_av.port_num || connection->own_offer.port_num ||
			      connection->peer_offer.port_num;
	ib_qp_attr_t attr;

	if (may_have_moved && connection->owner->qp &&
	    ib_query_qp(connection->owner->qp, &attr) == IB_SUCCESS && attr.primary_av.port_num)
		connection->conn.to.av = attr.primary_av;
}

void cm_terms_fail_qp(const struct connection *connection)
{
	if (object_is(connection->owner->qp, KIND_QP))
		move_qp(connection, IB_QPS_ERROR);
}
