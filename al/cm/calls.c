/* The calls on a connection that exists: its answers, alternate paths and end. */
#include "calls.h"

#include "../qp.h"
#include "terms.h"

#include <complib/cl_math.h>

static ib_api_status_t send_checked(struct connection *connection, struct cm_msg *msg,
				    const void *request)
{
	ib_api_status_t status = cm_agent_check(connection->agent, msg);

	(void)request;
	if (status == IB_SUCCESS)
		cm_agent_send(connection->agent, &connection->conn, msg);
	return status;
}

static ib_api_status_t take_step(struct connection *connection, struct cm_msg *msg, cm_step_t *step,
				 const void *request)
{
	if (connection->conn.state == CM_SIDR_RCVD && (msg->type == CM_REP || msg->type == CM_REJ))
		msg->type = CM_SIDR_REP;
	if (!cm_may_send(&connection->conn, msg->type))
		return REFUSE(IB_INVALID_STATE, "the connection's state allows no %s",
			      cm_type_name(msg->type));
	return step(connection, msg, request);
}

/* The lock is held if a connection is returned. */
static struct connection *lock_handle(ib_cm_handle_t handle)
{
	struct connection *connection = NULL;

	if (cm_is_set_up()) {
		cm_lock();
		connection = cm_connection_of_handle(handle);
		if (!connection)
			cm_unlock();
	}
	if (!connection)
		log_debug("the CM handle names no connection; it may have ended");
	return connection;
}

ib_api_status_t cm_on_handle(ib_cm_handle_t handle, struct cm_msg *msg, cm_step_t *step,
			     const void *request)
{
	struct connection *connection = lock_handle(handle);
	ib_api_status_t status;

	if (!connection)
		return IB_INVALID_HANDLE;
	status = take_step(connection, msg, step, request);
	cm_unlock();
	return status;
}

/* Needs the lock. `connection` may be NULL. */
static ib_api_status_t on_own(struct connection *connection, struct cm_msg *msg, cm_step_t *step,
			      const void *request)
{
	if (!connection)
		return REFUSE(IB_INVALID_STATE, "no %s: the QP has no connection",
			      cm_type_name(msg->type));
	/* A program that has had data may be done before the RTU has come. */
	if (msg->type == CM_DREQ)
		cm_establish(&connection->agent->machine, &connection->conn);
	cm_terms_follow_qp(connection);
	return take_step(connection, msg, step, request);
}

static ib_api_status_t on_qp(ib_qp_handle_t qp, struct cm_msg *msg, cm_step_t *step,
			     const void *request)
{
	ib_api_status_t status;

	REQUIRE_HANDLE(qp, &qp_type);
	cm_lock();
	status = on_own(cm_connection_of_qp(qp), msg, step, request);
	cm_unlock();
	return status;
}

ib_api_status_t cm_reject_for(struct connection *connection, ib_api_status_t status)
{
	cm_terms_fail_qp(connection);
	cm_connection_abandon(connection, IB_REJ_INSUF_QP);
	return status;
}

static ib_api_status_t step_rtu(struct connection *connection, struct cm_msg *msg,
				const void *request)
{
	const ib_cm_rtu_t *ready = request;
	ib_api_status_t status = cm_agent_check(connection->agent, msg);

	if (status == IB_SUCCESS)
		status = cm_terms_start_qp(connection, ready->access_ctrl);
	if (status != IB_SUCCESS)
		return cm_reject_for(connection, status);
	connection->default_apr = ready->pfn_cm_apr_cb;
	connection->callbacks.dreq = ready->pfn_cm_dreq_cb;
	cm_agent_send(connection->agent, &connection->conn, msg);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_cm_rtu(ib_cm_handle_t h_cm_rep, const ib_cm_rtu_t *p_cm_rtu)
{
	struct cm_msg msg = { .type = CM_RTU };

	if (!p_cm_rtu)
		return REFUSE_NULL();
	msg.data = p_cm_rtu->p_rtu_pdata;
	msg.data_length = p_cm_rtu->rtu_length;
	return cm_on_handle(h_cm_rep, &msg, step_rtu, p_cm_rtu);
}

static ib_api_status_t step_rej(struct connection *connection, struct cm_msg *msg,
				const void *request)
{
	if (msg->type == CM_SIDR_REP) {
		msg->status = IB_SIDR_REJECT;
		msg->info = NULL;
	}
	return send_checked(connection, msg, request);
}

ib_api_status_t AL_API ib_cm_rej(ib_cm_handle_t h_cm, const ib_cm_rej_t *p_cm_rej)
{
	struct cm_msg msg = { .type = CM_REJ };

	if (!p_cm_rej)
		return REFUSE_NULL();
	msg.status = cl_ntoh16(p_cm_rej->rej_status);
	msg.info = (const uint8_t *)p_cm_rej->p_ari;
	msg.info_length = p_cm_rej->ari_length;
	msg.data = p_cm_rej->p_rej_pdata;
	msg.data_length = p_cm_rej->rej_length;
	return cm_on_handle(h_cm, &msg, step_rej, NULL);
}

ib_api_status_t AL_API ib_cm_mra(ib_cm_handle_t h_cm, const ib_cm_mra_t *p_cm_mra)
{
	struct cm_msg msg = { .type = CM_MRA };

	if (!p_cm_mra)
		return REFUSE_NULL();
	msg.sender_timeout = MIN(p_cm_mra->svc_timeout, CM_MAX_EXPONENT);
	msg.data = p_cm_mra->p_mra_pdata;
	msg.data_length = p_cm_mra->mra_length;
	return cm_on_handle(h_cm, &msg, send_checked, NULL);
}

static ib_api_status_t step_lap(struct connection *connection, struct cm_msg *msg,
				const void *request)
{
	const ib_cm_lap_t *offer = request;
	ib_av_attr_t *av = &connection->own_offer;
	ib_api_status_t status = cm_agent_check(connection->agent, msg);

	if (status == IB_SUCCESS)
		status = cm_terms_offer(connection, offer->p_alt_path, av);
	if (status != IB_SUCCESS)
		return status;
	cm_path_to_wire(offer->p_alt_path, av, cm_agent_attr(connection->agent)->local_ack_delay,
			&msg->alternate);
	av->conn.local_ack_timeout = (uint8_t)msg->alternate.ack_timeout;
	connection->callbacks.apr =
		offer->pfn_cm_apr_cb ? offer->pfn_cm_apr_cb : connection->default_apr;
	cm_agent_send(connection->agent, &connection->conn, msg);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_cm_lap(const ib_cm_lap_t *p_cm_lap)
{
	struct cm_msg msg = { .type = CM_LAP };

	if (!p_cm_lap)
		return REFUSE_NULL();
	if (!p_cm_lap->p_alt_path)
		return REFUSE(IB_INVALID_SETTING, "%s needs a path", __func__);
	msg.receiver_timeout = MIN(p_cm_lap->remote_resp_timeout, CM_MAX_EXPONENT);
	msg.data = p_cm_lap->p_lap_pdata;
	msg.data_length = p_cm_lap->lap_length;
	return on_qp(p_cm_lap->h_qp, &msg, step_lap, p_cm_lap);
}

static ib_api_status_t step_apr(struct connection *connection, struct cm_msg *msg,
				const void *request)
{
	ib_api_status_t status = cm_agent_check(connection->agent, msg);

	(void)request;
	if (status != IB_SUCCESS)
		return status;
	if (msg->status == IB_AP_SUCCESS)
		status = cm_terms_load_offer(connection, &connection->peer_offer);
	if (status != IB_SUCCESS)
		msg->status = IB_AP_REJECT;
	cm_agent_send(connection->agent, &connection->conn, msg);
	return status;
}

ib_api_status_t AL_API ib_cm_apr(ib_cm_handle_t h_cm_lap, const ib_cm_apr_t *p_cm_apr)
{
	struct cm_msg msg = { .type = CM_APR };

	if (!p_cm_apr)
		return REFUSE_NULL();
	msg.status = p_cm_apr->apr_status;
	msg.info = (const uint8_t *)p_cm_apr->p_info;
	msg.info_length = p_cm_apr->info_length;
	msg.data = p_cm_apr->p_apr_pdata;
	msg.data_length = p_cm_apr->apr_length;
	return cm_on_handle(h_cm_lap, &msg, step_apr, NULL);
}

static ib_api_status_t step_dreq(struct connection *connection, struct cm_msg *msg,
				 const void *request)
{
	connection->callbacks.drep = ((const ib_cm_dreq_t *)request)->pfn_cm_drep_cb;
	return send_checked(connection, msg, request);
}

ib_api_status_t AL_API ib_cm_dreq(const ib_cm_dreq_t *p_cm_dreq)
{
	struct cm_msg msg = { .type = CM_DREQ };

	if (!p_cm_dreq)
		return REFUSE_NULL();
	msg.data = p_cm_dreq->p_dreq_pdata;
	msg.data_length = p_cm_dreq->dreq_length;
	return on_qp(p_cm_dreq->h_qp, &msg, step_dreq, p_cm_dreq);
}

ib_api_status_t AL_API ib_cep_dreq(ib_cep_handle_t h_cep, const ib_cm_dreq_t *p_cm_dreq)
{
	struct cm_owner *endpoint = (struct cm_owner *)h_cep;
	struct cm_msg msg = { .type = CM_DREQ };
	ib_api_status_t status;

	REQUIRE_HANDLE(endpoint, &cep_type);
	if (!p_cm_dreq)
		return REFUSE_NULL();
	msg.data = p_cm_dreq->p_dreq_pdata;
	msg.data_length = p_cm_dreq->dreq_length;
	cm_lock();
	status = on_own(cm_first_connection(endpoint), &msg, step_dreq, p_cm_dreq);
	cm_unlock();
	return status;
}

ib_api_status_t AL_API ib_cm_drep(ib_cm_handle_t h_cm_dreq, const ib_cm_drep_t *p_cm_drep)
{
	struct cm_msg msg = { .type = CM_DREP };

	if (!p_cm_drep)
		return REFUSE_NULL();
	msg.data = p_cm_drep->p_drep_pdata;
	msg.data_length = p_cm_drep->drep_length;
	return cm_on_handle(h_cm_dreq, &msg, send_checked, NULL);
}

ib_api_status_t AL_API ib_cm_query_peer(ib_cm_handle_t h_cm, ib_cm_peer_t *p_peer)
{
	const struct connection *connection;

	if (!p_peer)
		return REFUSE_NULL();
	connection = lock_handle(h_cm);
	if (!connection)
		return IB_INVALID_HANDLE;
	*p_peer = connection->peer;
	cm_unlock();
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_cm_get_qp_mod(ib_cm_handle_t h_cm, ib_qp_state_t state,
					ib_qp_mod_t *p_qp_mod)
{
	const struct connection *connection;

	if (!p_qp_mod)
		return REFUSE_NULL();
	if (state != IB_QPS_INIT && state != IB_QPS_RTR && state != IB_QPS_RTS)
		return REFUSE(IB_INVALID_PARAMETER, "%s: the state must be INIT, RTR or RTS",
			      __func__);
	connection = lock_handle(h_cm);
	if (!connection)
		return IB_INVALID_HANDLE;
	cm_terms_step(connection, state, 0, p_qp_mod);
	cm_unlock();
	return IB_SUCCESS;
}
