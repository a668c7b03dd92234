/* Takes each packet in, and deals with the messages between sides that have met. */
#include "../hash.h"
#include "arrival.h"
#include "log.h"

static void on_rtu(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_addressee(in);

	if (!conn || conn->state != CM_REP_SENT) {
		cm_drop(in, "no REP awaits it");
		return;
	}
	cm_settle(in->machine, conn);
	conn->state = CM_ESTABLISHED;
	cm_report(in, conn);
}

static void on_rej(const struct arrival *in)
{
	const struct cm_msg *msg = in->msg;
	struct table_key key = { .narrow = msg->sender_id };
	struct cm_conn *conn;

	cl_memcpy(&key.wide, msg->info, sizeof(key.wide));
	conn = msg->receiver_id ? cm_find_addressee(in) : cm_find_by_peer(in->machine, key);
	if (!conn || !(cm_may_send(conn, CM_REJ) || conn->state == CM_ESTABLISHED)) {
		cm_drop(in, "there is nothing to reject");
		return;
	}
	/* The other peer has yet to make its call. */
	if (conn->is_peer_to_peer && conn->state == CM_REQ_SENT &&
	    msg->status == cl_ntoh16(IB_REJ_INVALID_SID))
		return;
	cm_end(in->machine, conn, &in->event, in->now);
}

static bool awaits_answer_to(const struct cm_conn *conn, uint32_t subject)
{
	if (subject == CM_OF_REQ)
		return conn->state == CM_REQ_SENT;
	if (subject == CM_OF_REP)
		return conn->state == CM_REP_SENT;
	return subject == CM_OF_OTHER && conn->awaits_apr;
}

static void on_mra(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_addressee(in);

	if (!conn || !awaits_answer_to(conn, in->msg->subject)) {
		cm_drop(in, "nothing awaits that answer");
		return;
	}
	cm_set_timer(in->machine, conn,
		     in->now + conn->try_us + cm_timeout_us(in->msg->sender_timeout));
	if (conn->was_delayed)
		return;
	conn->was_delayed = true;
	cm_report(in, conn);
}

static void on_dreq(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_addressee(in);

	if (!conn || cm_is_in(conn, CM_STATE(REQ_SENT) | CM_STATE(TIME_WAIT))) {
		if (!conn || !cm_answer_again(in, conn))
			cm_reply_with(in, CM_DREP, 0);
		return;
	}
	if (in->msg->qpn != conn->qpn) {
		cm_drop(in, "it names another QP");
		return;
	}
	/* Only a peer that had our REP can disconnect. */
	cm_establish(in->machine, conn);
	if (conn->state == CM_ESTABLISHED) {
		cm_begin_disconnect(in->machine, conn);
		cm_take_question(in, conn);
		conn->to = *in->event.from;
		cm_report(in, conn);
	} else if (conn->state == CM_DREQ_SENT) {
		cm_end_as_if(in, conn, CM_DREP, 0);
		cm_reply_with(in, CM_DREP, 0);
	} else if (conn->state == CM_REP_RCVD) {
		cm_end_as_if(in, conn, CM_REJ, IB_REJ_STALE_CONN);
		cm_reply_with(in, CM_DREP, 0);
	}
}

static void on_drep(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_addressee(in);

	if (conn && conn->state == CM_DREQ_SENT)
		cm_end(in->machine, conn, &in->event, in->now);
	else
		cm_drop(in, "no DREQ awaits it");
}

/* Linux gives all the LAPs of a connection one transaction ID; we count upwards. */
static bool is_outdated(const struct cm_conn *conn, const struct cm_msg *lap)
{
	uint64_t last = cl_ntoh64(conn->asked_tid), tid = cl_ntoh64(lap->tid);

	return conn->asked == CM_LAP && tid >> 32 == lap->sender_id && last >> 32 == tid >> 32 &&
	       tid < last;
}

static void on_lap(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_addressee(in);
	uint64_t digest =
		hash_bytes(in->msg->tid, in->event.packet->body, sizeof(in->event.packet->body));

	if (!conn || !cm_is_in(conn, CM_STATE(REP_SENT) | CM_STATE(ESTABLISHED))) {
		cm_reply_with(in, CM_APR, IB_AP_INVALID_COMM_ID);
	} else if (in->msg->qpn != conn->qpn) {
		cm_reply_with(in, CM_APR, IB_AP_INVALID_QPN);
	} else if (conn->asked == CM_LAP && conn->asked_digest == digest) {
		cm_answer_again(in, conn);
	} else if (conn->owes_apr || is_outdated(conn, in->msg)) {
		cm_drop(in, "another LAP has its place");
	} else {
		cm_establish(in->machine, conn);
		cm_take_question(in, conn);
		conn->asked_digest = digest;
		conn->owes_apr = true;
		conn->to = *in->event.from;
		cm_report(in, conn);
	}
}

static void on_apr(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_addressee(in);

	if (!conn || !conn->awaits_apr || in->msg->tid != conn->question.header.trans_id) {
		cm_drop(in, "no LAP awaits it");
		return;
	}
	cm_settle(in->machine, conn);
	cm_report(in, conn);
}

void cm_receive(struct cm_machine *machine, const struct cm_packet *packet,
		const ib_mad_peer_t *from, uint64_t now)
{
	static void (*const handlers[CM_TYPES])(const struct arrival *in) = {
		[CM_REQ] = cm_on_req,
		[CM_MRA] = on_mra,
		[CM_REJ] = on_rej,
		[CM_REP] = cm_on_rep,
		[CM_RTU] = on_rtu,
		[CM_DREQ] = on_dreq,
		[CM_DREP] = on_drep,
		[CM_LAP] = on_lap,
		[CM_APR] = on_apr,
		[CM_SIDR_REQ] = cm_on_sidr_req,
		[CM_SIDR_REP] = cm_on_sidr_rep,
	};
	struct cm_msg msg;
	const struct arrival in = { machine, { &msg, packet, from }, &msg, now };

	if (!cm_decode(packet, &msg))
		log_debug("dropped a MAD that is no CM message");
	else if (packet->header.class_ver == CM_CLASS_VERSION)
		handlers[msg.type](&in);
	else if (msg.type == CM_REQ)
		cm_reject(&in, IB_REJ_INVALID_CLASS_VER);
	else if (msg.type == CM_SIDR_REQ)
		cm_reply_with(&in, CM_SIDR_REP, IB_SIDR_UNSUPPORTED_VER);
	else
		cm_drop(&in, "its class version is not 2");
}
