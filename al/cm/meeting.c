/* The messages by which two sides meet: REQ and REP, and their SIDR forms. */
#include "../address.h"
#include "../hash.h"
#include "arrival.h"
#include "compiler.h"
#include "log.h"

#include <iba/ib_port.h>

/* A SIDR request says nothing of how long it will be repeated. */
#define SIDR_MEMORY_US 5000000

/* The peer has forgotten the connection, so it ends here as if the peer had asked for that. */
static NEVER_INLINE void disconnect_stale(const struct arrival *in, struct cm_conn *conn)
{
	struct cm_implied dreq;

	dreq.msg = (struct cm_msg){ .type = CM_DREQ,
				    .tid = in->msg->tid,
				    .sender_id = conn->id,
				    .receiver_id = conn->peer_id,
				    .qpn = conn->peer_qpn };
	cm_send_once(in->machine, &conn->to, &dreq.msg);
	cm_begin_disconnect(in->machine, conn);
	in->machine->spec.host->report(in->machine, conn, cm_imply(&dreq, CM_DREQ, 0));
}

/* True if the QP that a REQ or REP names had a connection here, which this ends. */
static bool end_stale(const struct arrival *in)
{
	struct table_key key = { in->msg->ca_guid, in->msg->qpn };
	struct table_entry *entry = table_find(&in->machine->by_peer_qpn, key);
	struct cm_conn *stale;

	if (!entry)
		return false;
	stale = PARENT_STRUCT(entry, struct cm_conn, by_peer_qpn);
	if (stale->state == CM_ESTABLISHED)
		disconnect_stale(in, stale);
	else
		cm_end_as_if(in, stale, CM_REJ, IB_REJ_STALE_CONN);
	return true;
}

static void meet_peer(const struct arrival *in, struct cm_conn *conn)
{
	const struct cm_msg *msg = in->msg;

	cm_settle(in->machine, conn);
	cm_take_question(in, conn);
	conn->peer_id = msg->sender_id;
	conn->peer_qpn = msg->qpn;
	if (!in->machine->spec.is_relayed)
		table_add(&in->machine->by_peer_qpn, &conn->by_peer_qpn,
			  (struct table_key){ msg->ca_guid, msg->qpn });
}

static void become_passive(const struct arrival *in, struct cm_conn *conn, struct table_key key)
{
	table_add(&in->machine->by_peer_id, &conn->by_peer_id, key);
	conn->to = *in->event.from;
	conn->service_id = in->msg->service_id;
	cm_report(in, conn);
}

static NEVER_INLINE struct cm_conn *admit(const struct arrival *in)
{
	struct cm_msg refusal = { .type = CM_REJ, .subject = CM_OF_REQ };
	struct cm_conn *conn = in->machine->spec.host->admit(in->machine, &in->event, &refusal);

	if (conn) {
		cm_adopt(in->machine, conn);
		return conn;
	}
	log_debug("refused a %s for service " ID_FORMAT ", for reason %u",
		  cm_type_name(in->msg->type), ID_HALVES(in->msg->service_id), refusal.status);
	if (in->msg->type == CM_SIDR_REQ) {
		bool is_unknown = refusal.status == cl_ntoh16(IB_REJ_INVALID_SID);

		refusal.type = CM_SIDR_REP;
		refusal.status = is_unknown ? IB_SIDR_UNSUPPORTED : IB_SIDR_NO_QP;
	}
	cm_reply(in, &refusal);
	return NULL;
}

static ib_rej_status_t fault_in_req(const struct cm_msg *req)
{
	if (!req->sender_id)
		return IB_REJ_INVALID_COMM_ID;
	if (req->transport > CM_UC || req->extended_transport)
		return IB_REJ_INVALID_XPORT;
	if (req->mtu < IB_MTU_LEN_256 || req->mtu > IB_MTU_LEN_4096)
		return IB_REJ_INVALID_MTU;
	return 0;
}

/*
 * The higher CA GUID stays active, and then the higher QP number. But on one port only one of two
 * processes hears the other, so there the one that hears gives way.
 */
static bool stays_active(const struct arrival *in, const struct cm_conn *rival)
{
	const struct cm_path *path = &in->msg->primary;
	uint64_t ours = cl_ntoh64(in->machine->spec.ca_guid), theirs = cl_ntoh64(in->msg->ca_guid);

	if (same_gid(&path->sender_gid, &path->receiver_gid))
		return false;
	return ours != theirs ? ours > theirs : rival->qpn > in->msg->qpn;
}

/* The connection that a REQ is for, or NULL if the REQ has been dealt with. */
static struct cm_conn *place_req(const struct arrival *in)
{
	struct cm_machine *machine = in->machine;
	bool is_local = in->msg->ca_guid == machine->spec.ca_guid;
	const struct cm_conn *sender = is_local ? cm_find_own(machine, in->msg->sender_id) : NULL;
	struct cm_conn *rival = machine->spec.host->find_rival(machine, &in->event, sender);

	if (sender && sender->is_peer_to_peer && sender->state != CM_REQ_SENT)
		return NULL;
	if (!rival)
		return admit(in);
	if (!stays_active(in, rival))
		return rival;
	/* Ours may have come before the peer was ready for it. */
	machine->spec.host->send(machine, &rival->to, &rival->question);
	return NULL;
}

static void repeated_req(const struct arrival *in, struct cm_conn *conn)
{
	if (conn->state == CM_REP_SENT)
		in->machine->spec.host->send(in->machine, in->event.from, &conn->question);
	else if (cm_is_in(conn, CM_STATE(REQ_RCVD) | CM_STATE(TIME_WAIT)) &&
		 !cm_answer_again(in, conn) && conn->state == CM_TIME_WAIT)
		cm_reject(in, IB_REJ_STALE_CONN);
}

void cm_on_req(const struct arrival *in)
{
	struct table_key key = { in->msg->ca_guid, in->msg->sender_id };
	struct cm_conn *conn = cm_find_by_peer(in->machine, key);
	ib_rej_status_t fault = fault_in_req(in->msg);

	if (conn) {
		if (conn->peer_qpn == in->msg->qpn)
			repeated_req(in, conn);
		else
			cm_reject(in, IB_REJ_DUPLICATE_LOCAL_COMM_ID);
		return;
	}
	if (fault || end_stale(in)) {
		cm_reject(in, fault ? fault : IB_REJ_STALE_CONN);
		return;
	}
	conn = place_req(in);
	if (!conn)
		return;
	meet_peer(in, conn);
	cm_take_timing(conn, in->msg, in->msg->sender_timeout);
	conn->state = CM_REQ_RCVD;
	become_passive(in, conn, key);
}

void cm_on_rep(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_addressee(in);

	if (!conn || !in->msg->sender_id) {
		cm_reject(in, IB_REJ_INVALID_COMM_ID);
	} else if (conn->state != CM_REQ_SENT) {
		if (!cm_answer_again(in, conn) && conn->state == CM_TIME_WAIT)
			cm_reject(in, IB_REJ_STALE_CONN);
	} else if (end_stale(in)) {
		cm_reject(in, IB_REJ_STALE_CONN);
		cm_end_as_if(in, conn, CM_REJ, IB_REJ_STALE_CONN);
	} else {
		meet_peer(in, conn);
		conn->state = CM_REP_RCVD;
		cm_report(in, conn);
	}
}

/* A SIDR request has no GUID, so its sender is known by its address. */
static struct table_key sidr_key(const struct arrival *in)
{
	const ib_av_attr_t *av = &in->event.from->av;
	uint64_t sender = hash_word((uint64_t)av->dlid << 8 | av->port_num);

	if (av->grh_valid)
		sender = hash_word(sender + av->grh.dest_gid.unicast.prefix) +
			 av->grh.dest_gid.unicast.interface_id;
	return (struct table_key){ sender, in->msg->sender_id };
}

void cm_on_sidr_req(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_by_peer(in->machine, sidr_key(in));

	if (conn) {
		cm_answer_again(in, conn);
		return;
	}
	conn = admit(in);
	if (!conn)
		return;
	cm_take_question(in, conn);
	cm_set_tries(conn, SIDR_MEMORY_US, 0);
	conn->peer_id = in->msg->sender_id;
	conn->state = CM_SIDR_RCVD;
	become_passive(in, conn, sidr_key(in));
}

void cm_on_sidr_rep(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_own(in->machine, in->msg->receiver_id);

	if (conn && conn->state == CM_SIDR_SENT)
		cm_end(in->machine, conn, &in->event, in->now);
	else
		cm_drop(in, "no request awaits it");
}
