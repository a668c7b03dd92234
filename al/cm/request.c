/* The calls that start a connection, or a SIDR exchange. */
#include "../qp.h"
#include "filter.h"
#include "terms.h"

#include <complib/cl_math.h>

#define DEFAULT_SIDR_MS 1000

static void aim(struct connection *connection)
{
	connection->conn.to = (ib_mad_peer_t){ .av = connection->terms.av,
					       .remote_qp = IB_QP1,
					       .remote_qkey = IB_QP1_WELL_KNOWN_Q_KEY,
					       .pkey_index = connection->terms.pkey_index };
}

static ib_api_status_t take_paths(struct connection *connection, const ib_cm_req_t *request,
				  struct cm_msg *msg)
{
	struct cm_terms *terms = &connection->terms;
	uint8_t ack_delay = cm_agent_attr(connection->agent)->local_ack_delay;
	ib_api_status_t status = cm_path_resolve(connection->agent, request->p_primary_path,
						 &terms->av, &terms->pkey_index);

	if (status != IB_SUCCESS)
		return status;
	aim(connection);
	terms->pkey = request->p_primary_path->pkey;
	terms->av.conn.seq_err_retry_cnt = MIN(request->retry_cnt, CM_MAX_RETRIES);
	cm_path_to_wire(request->p_primary_path, &terms->av, ack_delay, &msg->primary);
	if (!request->p_alt_path)
		return IB_SUCCESS;
	status = cm_terms_offer(connection, request->p_alt_path, &terms->alt_av);
	cm_path_to_wire(request->p_alt_path, &terms->alt_av, ack_delay, &msg->alternate);
	return status;
}

static void describe(struct connection *connection, const ib_cm_req_t *request, struct cm_msg *msg)
{
	const ib_ca_attr_t *limits = cm_agent_attr(connection->agent);
	struct cm_terms *terms = &connection->terms;
	bool is_reliable = request->qp_type == IB_QPT_RELIABLE_CONN;

	terms->type = request->qp_type;
	terms->rq_psn = cm_terms_new_psn();
	terms->rnr_nak_timeout = MIN(request->rnr_nak_timeout, CM_MAX_EXPONENT);
	msg->qpn = cl_ntoh32(connection->owner->told.qpn);
	msg->psn = terms->rq_psn;
	msg->pkey = cl_ntoh16(terms->pkey);
	msg->mtu = terms->av.conn.path_mtu;
	msg->transport = is_reliable ? CM_RC : CM_UC;
	msg->flow_ctrl = request->flow_ctrl != FALSE;
	msg->receiver_timeout = MIN(request->remote_resp_timeout, CM_MAX_EXPONENT);
	msg->sender_timeout = MIN(request->local_resp_timeout, CM_MAX_EXPONENT);
	msg->max_retries = MIN(request->max_cm_retries, CM_MAX_RESENDS);
	if (!is_reliable)
		return;
	terms->init_depth = MIN(request->init_depth, limits->max_qp_init_depth);
	msg->init_depth = terms->init_depth;
	msg->resp_res = MIN(request->resp_res, limits->max_qp_resp_res);
	msg->retry_cnt = terms->av.conn.seq_err_retry_cnt;
	msg->rnr_retry_cnt = MIN(request->rnr_retry_cnt, CM_MAX_RETRIES);
	msg->srq = connection->owner->told.srq != FALSE;
}

static ib_api_status_t await_peer(struct connection *connection, const ib_cm_req_t *request)
{
	const struct cm_wish wish = {
		.service_id = request->svc_id,
		.port_num = connection->terms.av.port_num,
		.bytes = request->p_compare_buffer,
		.offset = request->compare_offset,
		.length = request->compare_length,
		.peer = connection,
	};

	connection->conn.is_peer_to_peer = true;
	return cm_filter_add(connection->agent, &wish, &connection->filter);
}

static ib_api_status_t prepare_req(struct connection *connection, const ib_cm_req_t *request,
				   struct cm_msg *msg)
{
	ib_api_status_t status = take_paths(connection, request, msg);

	if (status != IB_SUCCESS)
		return status;
	connection->context = cm_owner_context(connection->owner);
	describe(connection, request, msg);
	status = cm_agent_check(connection->agent, msg);
	if (status == IB_SUCCESS && request->pfn_cm_req_cb)
		status = await_peer(connection, request);
	return status == IB_SUCCESS ? cm_terms_init_qp(connection, IB_AC_LOCAL_WRITE) : status;
}

static ib_api_status_t prepare_sidr(struct connection *connection, const ib_cm_req_t *request,
				    struct cm_msg *msg)
{
	ib_path_rec_t path = *request->p_primary_path;
	uint64_t try_ms = request->timeout_ms ? request->timeout_ms : DEFAULT_SIDR_MS;
	ib_api_status_t status;

	if (request->pkey)
		path.pkey = request->pkey;
	path.mtu = IB_MTU_LEN_256;
	status = cm_path_resolve(connection->agent, &path, &connection->terms.av,
				 &connection->terms.pkey_index);
	if (status != IB_SUCCESS)
		return status;
	aim(connection);
	connection->context = request->sidr_context;
	cm_set_tries(&connection->conn, try_ms * 1000, request->max_cm_retries);
	msg->type = CM_SIDR_REQ;
	msg->pkey = cl_ntoh16(path.pkey);
	return cm_agent_check(connection->agent, msg);
}

static ib_api_status_t start(struct cm_owner *owner, const ib_cm_req_t *request)
{
	struct cm_msg msg = { .type = CM_REQ,
			      .service_id = request->svc_id,
			      .data = request->p_req_pdata,
			      .data_length = request->req_length };
	bool is_sidr = request->qp_type == IB_QPT_UNRELIABLE_DGRM;
	struct connection *connection;
	ib_api_status_t status;

	if (!is_sidr && cm_first_connection(owner))
		return REFUSE(IB_INVALID_STATE, "ib_cm_req: the QP already has a connection");
	connection = cm_connection_new(owner);
	if (!connection)
		return REFUSE_NO_MEMORY();
	connection->callbacks = (struct cm_callbacks){ .req = request->pfn_cm_req_cb,
						       .rep = request->pfn_cm_rep_cb,
						       .rej = request->pfn_cm_rej_cb,
						       .mra = request->pfn_cm_mra_cb };
	status = (is_sidr ? prepare_sidr : prepare_req)(connection, request, &msg);
	if (status == IB_SUCCESS)
		cm_agent_send(owner->agent, &connection->conn, &msg);
	else
		cm_connection_free(&connection->conn);
	return status;
}

static ib_api_status_t start_on(struct device *device, const ib_cm_req_t *request)
{
	struct cm_agent *agent;
	struct cm_owner *owner;
	ib_api_status_t status = cm_agent_get(device, &agent);

	if (status != IB_SUCCESS)
		return status;
	cm_lock();
	if (request->qp_type == IB_QPT_UNRELIABLE_DGRM)
		status = cm_owner_for_al(agent, request->h_al, &owner);
	else
		status = cm_owner_for_qp(agent, request->h_qp, &owner);
	if (status == IB_SUCCESS)
		status = start(owner, request);
	cm_unlock();
	return status;
}

static ib_api_status_t start_sidr(const ib_cm_req_t *request)
{
	ib_net64_t guid;
	ib_api_status_t status =
		ib_get_ca_by_gid(request->h_al, &request->p_primary_path->sgid, &guid);
	struct device *device = status == IB_SUCCESS ? device_get(guid) : NULL;

	if (!device)
		return status == IB_INVALID_AL_HANDLE ? status : IB_INVALID_GID;
	status = start_on(device, request);
	object_put(&device->object);
	return status;
}

static ib_api_status_t check_request(const ib_cm_req_t *request)
{
	if (!request)
		return REFUSE_NULL();
	if (request->flags & IB_FLAGS_SYNC)
		return REFUSE(IB_UNSUPPORTED, "a connection request cannot wait for the reply");
	if (!request->p_primary_path || !request->pfn_cm_rep_cb)
		return REFUSE(IB_INVALID_SETTING,
			      "a connection request needs a path and pfn_cm_rep_cb");
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_cep_req(ib_cep_handle_t h_cep, const ib_cep_qp_t *p_qp,
				  const ib_cm_req_t *p_cm_req)
{
	struct cm_owner *owner = (struct cm_owner *)h_cep;
	ib_api_status_t status;

	REQUIRE_HANDLE(owner, &cep_type);
	status = p_qp ? check_request(p_cm_req) : REFUSE_NULL();
	if (status != IB_SUCCESS)
		return status;
	if (p_cm_req->qp_type > IB_QPT_UNRELIABLE_CONN &&
	    p_cm_req->qp_type != IB_QPT_UNRELIABLE_DGRM)
		return REFUSE(IB_INVALID_SETTING, "%s: qp_type must be RC, UC or UD", __func__);
	cm_lock();
	if (!cm_first_connection(owner))
		owner->told = *p_qp;
	status = start(owner, p_cm_req);
	cm_unlock();
	return status;
}

ib_api_status_t AL_API ib_cm_req(const ib_cm_req_t *p_cm_req)
{
	ib_api_status_t status = check_request(p_cm_req);

	if (status != IB_SUCCESS)
		return status;
	if (p_cm_req->qp_type == IB_QPT_UNRELIABLE_DGRM)
		return start_sidr(p_cm_req);
	REQUIRE_HANDLE(p_cm_req->h_qp, &qp_type);
	if (!qp_is_connected(p_cm_req->h_qp) || p_cm_req->h_qp->type != p_cm_req->qp_type)
		return REFUSE(IB_INVALID_SETTING, "%s: the QP must be RC or UC, as qp_type says",
			      __func__);
	return start_on(p_cm_req->h_qp->pd->ca->device, p_cm_req);
}
