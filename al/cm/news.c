/* Each record is made under the lock, when its message comes, and is delivered without it. */
#include "news.h"

#include "listen.h"
#include "terms.h"

struct news {
	struct callback callback;
	enum cm_type type;
	struct cm_callbacks to;
	union {
		ib_cm_req_rec_t req;
		ib_cm_rep_rec_t rep;
		ib_cm_rtu_rec_t rtu;
		ib_cm_rej_rec_t rej;
		ib_cm_mra_rec_t mra;
		ib_cm_lap_rec_t lap;
		ib_cm_apr_rec_t apr;
		ib_cm_dreq_rec_t dreq;
		ib_cm_drep_rec_t drep;
	};
	/* These point into the packet, or are NULL after a time-out. */
	const uint8_t *data, *info;
	struct cm_packet packet;
};

/* False if the request has been withdrawn meanwhile. */
static bool announce(const ib_cm_req_rec_t *record)
{
	struct connection *connection;

	cm_lock();
	record->h_cm_listen->unannounced--;
	connection = cm_connection_of_handle(record->h_cm_req);
	if (connection)
		connection->is_announced = true;
	cm_unlock();
	return connection;
}

static void deliver(struct callback *callback)
{
	struct news *news = PARENT_STRUCT(callback, struct news, callback);

	if (news->type == CM_REQ && (!news->req.h_cm_listen || announce(&news->req)))
		news->to.req(&news->req);
	else if (news->type == CM_REP)
		news->to.rep(&news->rep);
	else if (news->type == CM_RTU && news->to.rtu)
		news->to.rtu(&news->rtu);
	else if (news->type == CM_REJ && news->to.rej)
		news->to.rej(&news->rej);
	else if (news->type == CM_MRA && news->to.mra)
		news->to.mra(&news->mra);
	else if (news->type == CM_LAP)
		news->to.lap(&news->lap);
	else if (news->type == CM_APR && news->to.apr)
		news->to.apr(&news->apr);
	else if (news->type == CM_DREQ)
		news->to.dreq(&news->dreq);
	else if (news->type == CM_DREP && news->to.drep)
		news->to.drep(&news->drep);
}

static void fill_req(struct connection *connection, const struct cm_event *event, struct news *news)
{
	ib_cm_req_rec_t *record = &news->req;
	struct _al_listen *listen = connection->listen;

	record->context = listen ? listen->object.context : connection->context;
	record->h_cm_req = cm_connection_handle(connection);
	record->h_cm_listen = listen;
	record->p_req_pdata = news->data;
	record->qp_type = connection->terms.type;
	record->resp_res = (uint8_t)event->msg->init_depth;
	record->flow_ctrl = event->msg->flow_ctrl != 0;
	record->rnr_retry_cnt = (uint8_t)event->msg->rnr_retry_cnt;
	record->pkey = cl_hton16((uint16_t)event->msg->pkey);
	news->type = CM_REQ;
	if (!listen)
		return;
	record->sidr_context = listen->sidr_context;
	news->to.req = listen->on_request;
	listen->unannounced++;
	callback_init(&news->callback, &listen->object, &listen->stream, deliver);
}

static ib_rej_status_t take_req(struct connection *connection, const struct cm_event *event,
				struct news *news)
{
	ib_rej_status_t reason;

	if (connection->conn.is_peer_to_peer)
		cm_connection_stop_waiting(connection);
	reason = cm_terms_from_req(connection, event, &news->req);
	if (!reason)
		fill_req(connection, event, news);
	return reason;
}

/* The request has no path, so the record gets what its packet shows of one. */
static void take_sidr_req(struct connection *connection, const struct cm_event *event,
			  struct news *news)
{
	const ib_av_attr_t *av = &event->from->av;
	const ib_port_attr_t *port =
		&cm_agent_attr(connection->agent)->p_port_attr[av->port_num - 1];
	const struct cm_path way = {
		.sender_gid = av->grh.dest_gid,
		.receiver_gid = av->grh_valid ? av->grh.src_gid : port->p_gid_table[0],
		.sender_lid = cl_ntoh16(av->dlid),
		.receiver_lid = cl_ntoh16(port->lid) | av->path_bits,
		.hop_limit = av->grh_valid ? av->grh.hop_limit : 0,
		.sl = av->sl,
	};

	connection->terms.type = IB_QPT_UNRELIABLE_DGRM;
	connection->peer.svc_id = event->msg->service_id;
	fill_req(connection, event, news);
	cm_path_from_wire(&way, event->from, news->req.pkey, port->mtu, &news->req.primary_path);
	news->req.primary_path.service_id = event->msg->service_id;
}

static void take_rep(struct connection *connection, const struct cm_msg *msg, struct news *news)
{
	static const ib_apr_status_t failovers[] = { IB_AP_SUCCESS, IB_AP_UNSUPPORTED, IB_AP_REJECT,
						     IB_AP_REJECT };

	cm_connection_stop_waiting(connection);
	cm_terms_from_rep(connection, msg);
	news->rep = (ib_cm_rep_rec_t){
		.p_rep_pdata = news->data,
		.qp_type = connection->terms.type,
		.h_cm_rep = cm_connection_handle(connection),
		.qp_context = connection->context,
		.resp_res = (uint8_t)msg->init_depth,
		.flow_ctrl = msg->flow_ctrl != 0,
		.apr_status = failovers[msg->failover],
	};
}

static void take_sidr_rep(const struct connection *connection, const struct cm_msg *msg,
			  struct news *news)
{
	news->type = CM_REP;
	news->rep = (ib_cm_rep_rec_t){
		.p_rep_pdata = news->data,
		.qp_type = IB_QPT_UNRELIABLE_DGRM,
		.sidr_context = connection->context,
		.status = news->data ? (ib_sidr_status_t)msg->status : IB_SIDR_REJECT,
		.remote_qp = cl_hton32(msg->qpn),
		.remote_qkey = cl_hton32(msg->qkey),
	};
	if (news->info)
		cl_memcpy(&news->rep.class_info, news->info, sizeof(news->rep.class_info));
}

static void take_rej(const struct connection *connection, const struct cm_msg *msg,
		     struct news *news)
{
	news->type = CM_REJ;
	news->rej = (ib_cm_rej_rec_t){
		.rej_status = news->data ? cl_hton16((uint16_t)msg->status) : IB_REJ_TIMEOUT,
		.p_ari = news->info,
		.ari_length = (uint8_t)msg->info_length,
		.p_rej_pdata = news->data,
		.h_qp = connection->owner->qp,
		.qp_context = connection->context,
	};
}

static ib_apr_status_t take_lap(struct connection *connection, const struct cm_event *event,
				struct news *news)
{
	ib_api_status_t status = IB_UNSUPPORTED;

	news->lap = (ib_cm_lap_rec_t){ .h_cm_lap = cm_connection_handle(connection),
				       .p_lap_pdata = news->data,
				       .qp_context = connection->context };
	cm_path_from_wire(&event->msg->alternate, event->from, connection->terms.pkey,
			  connection->terms.av.conn.path_mtu, &news->lap.alt_path);
	if (connection->callbacks.lap)
		status = cm_terms_offer(connection, &news->lap.alt_path, &connection->peer_offer);
	connection->peer_offer.conn.local_ack_timeout = (uint8_t)event->msg->alternate.ack_timeout;
	switch (status) {
	case IB_SUCCESS:
		return IB_AP_SUCCESS;
	case IB_UNSUPPORTED:
		return IB_AP_UNSUPPORTED;
	case IB_INVALID_GID:
		return IB_AP_INVALID_GID;
	default:
		return status == IB_INVALID_LID ? IB_AP_INVALID_LID : IB_AP_REJECT;
	}
}

static void take_apr(const struct connection *connection, const struct cm_msg *msg,
		     struct news *news)
{
	news->apr = (ib_cm_apr_rec_t){
		.cm_status = news->data ? IB_SUCCESS : IB_TIMEOUT,
		.apr_status = news->data ? (ib_apr_status_t)msg->status : IB_AP_REJECT,
		.p_info = news->info,
		.info_length = (uint8_t)msg->info_length,
		.p_apr_pdata = news->data,
		.h_qp = connection->owner->qp,
		.qp_context = connection->context,
	};
	if (news->apr.apr_status == IB_AP_SUCCESS)
		news->apr.cm_status = cm_terms_load_offer(connection, &connection->own_offer);
}

static void post(struct news *news)
{
	news->callback.allocated = true;
	al_lock();
	callback_post(&news->callback);
	al_unlock();
}

static struct news *begin_news(struct connection *connection, const struct cm_event *event)
{
	struct news *news = cl_zalloc(sizeof(*news));

	if (!news) {
		log_debug("the callback for a %s is lost: out of memory",
			  cm_type_name(event->msg->type));
		return NULL;
	}
	callback_init(&news->callback, &connection->owner->object, &connection->owner->stream,
		      deliver);
	news->type = event->msg->type;
	news->to = connection->callbacks;
	if (event->packet) {
		news->packet = *event->packet;
		news->data = news->packet.body + (event->msg->data - event->packet->body);
		news->info = news->packet.body + (event->msg->info - event->packet->body);
	}
	return news;
}

void cm_news_end(struct cm_machine *machine, struct cm_conn *conn, const struct cm_event *event)
{
	struct connection *connection = connection_of(conn);
	struct news *news;

	(void)machine;
	if (!connection->owner)
		return;
	cm_terms_fail_qp(connection);
	/* A flood of withdrawn requests must queue nothing. */
	if (event && event->msg->type == CM_REJ && !connection->callbacks.rej)
		event = NULL;
	news = event ? begin_news(connection, event) : NULL;
	if (news && news->type == CM_DREP)
		news->drep = (ib_cm_drep_rec_t){ .cm_status = news->data ? IB_SUCCESS : IB_TIMEOUT,
						 .p_drep_pdata = news->data,
						 .h_qp = connection->owner->qp,
						 .qp_context = connection->context };
	else if (news && news->type == CM_SIDR_REP && (news->data || !news->to.rej))
		take_sidr_rep(connection, event->msg, news);
	else if (news)
		take_rej(connection, event->msg, news);
	if (news)
		post(news);
	cm_connection_disown(connection);
}

/* Answers in the program's stead. */
static NEVER_INLINE void answer(struct connection *connection, enum cm_type type, uint32_t status)
{
	/* The standard's information for a wrong MTU is the right one. */
	const uint8_t mtu = (uint8_t)(connection->terms.av.conn.path_mtu << 4);
	struct cm_msg msg = { .type = type, .status = status, .info = &mtu };

	msg.info_length = type == CM_REJ && status == cl_ntoh16(IB_REJ_INVALID_MTU);
	cm_agent_send(connection->agent, &connection->conn, &msg);
}

/* A peer-to-peer request has a program waiting on it, which must hear of the refusal too. */
static void refuse_req(struct connection *connection, const struct cm_msg *req,
		       ib_rej_status_t reason, struct news *news)
{
	if (connection->conn.is_peer_to_peer) {
		cm_terms_fail_qp(connection);
		take_rej(connection, req, news);
		news->rej.rej_status = reason;
		news->rej.p_rej_pdata = news->rej.p_ari = NULL;
		post(news);
	} else {
		cl_free(news);
	}
	answer(connection, CM_REJ, cl_ntoh16(reason));
}

void cm_news_report(struct cm_machine *machine, struct cm_conn *conn, const struct cm_event *event)
{
	struct connection *connection = connection_of(conn);
	const struct cm_msg *msg = event->msg;
	ib_qp_handle_t qp = connection->owner->qp;
	uint32_t refusal = 0;
	struct news *news;

	(void)machine;
	if (msg->type == CM_DREQ && !connection->callbacks.dreq) {
		answer(connection, CM_DREP, 0);
		return;
	}
	news = begin_news(connection, event);
	if (!news) {
		/* Nobody else will end a request that the program has not heard of. */
		if (connection->listen)
			cm_connection_abandon(connection, IB_REJ_INSUF_RESOURCES);
		return;
	}
	if (msg->type == CM_REQ)
		refusal = take_req(connection, event, news);
	else if (msg->type == CM_SIDR_REQ)
		take_sidr_req(connection, event, news);
	else if (msg->type == CM_REP)
		take_rep(connection, msg, news);
	else if (msg->type == CM_RTU)
		news->rtu = (ib_cm_rtu_rec_t){ news->data, qp, connection->context };
	else if (msg->type == CM_MRA)
		news->mra = (ib_cm_mra_rec_t){ news->data, qp, connection->context };
	else if (msg->type == CM_LAP)
		refusal = take_lap(connection, event, news);
	else if (msg->type == CM_APR)
		take_apr(connection, msg, news);
	else
		news->dreq = (ib_cm_dreq_rec_t){ cm_connection_handle(connection), news->data,
						 connection->context };

	if (!refusal) {
		post(news);
	} else if (msg->type == CM_REQ) {
		refuse_req(connection, msg, (ib_rej_status_t)refusal, news);
	} else {
		cl_free(news);
		answer(connection, CM_APR, refusal);
	}
}
