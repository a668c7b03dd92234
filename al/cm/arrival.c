/* Finding a message's connection, and answering it. */
#include "arrival.h"

#include "compiler.h"
#include "log.h"

void cm_drop(const struct arrival *in, const char *why)
{
	log_debug("dropped a %s from connection %#x: %s", cm_type_name(in->msg->type),
		  in->msg->sender_id, why);
}

struct cm_conn *cm_find_own(struct cm_machine *machine, uint32_t id)
{
	struct table_entry *entry = table_find(&machine->by_id, (struct table_key){ 0, id });

	return entry ? PARENT_STRUCT(entry, struct cm_conn, by_id) : NULL;
}

struct cm_conn *cm_find_by_peer(struct cm_machine *machine, struct table_key key)
{
	struct table_entry *entry = table_find(&machine->by_peer_id, key);

	return entry ? PARENT_STRUCT(entry, struct cm_conn, by_peer_id) : NULL;
}

struct cm_conn *cm_find_addressee(const struct arrival *in)
{
	struct cm_conn *conn = cm_find_own(in->machine, in->msg->receiver_id);

	return conn && (conn->state == CM_REQ_SENT || conn->peer_id == in->msg->sender_id) ? conn
											   : NULL;
}

void cm_report(const struct arrival *in, struct cm_conn *conn)
{
	in->machine->spec.host->report(in->machine, conn, &in->event);
}

void cm_take_question(const struct arrival *in, struct cm_conn *conn)
{
	conn->asked = in->msg->type;
	conn->asked_tid = in->msg->tid;
	conn->has_answer = false;
}

bool cm_answer_again(const struct arrival *in, struct cm_conn *conn)
{
	if (conn->asked != in->msg->type || !conn->has_answer)
		return false;
	in->machine->spec.host->send(in->machine, in->event.from, &conn->answer);
	return true;
}

void cm_reply(const struct arrival *in, struct cm_msg *msg)
{
	msg->tid = in->msg->tid;
	msg->sender_id = in->msg->receiver_id;
	msg->receiver_id = in->msg->sender_id;
	msg->service_id = in->msg->service_id;
	cm_send_once(in->machine, in->event.from, msg);
}

NEVER_INLINE void cm_reply_with(const struct arrival *in, enum cm_type type, uint32_t status)
{
	cm_reply(in,
		 &(struct cm_msg){ .type = type,
				   .status = status,
				   .subject = in->msg->type == CM_REP ? CM_OF_REP : CM_OF_REQ });
}

void cm_reject(const struct arrival *in, ib_rej_status_t reason)
{
	log_debug("rejected a %s from connection %#x, for reason %u", cm_type_name(in->msg->type),
		  in->msg->sender_id, cl_ntoh16(reason));
	cm_reply_with(in, CM_REJ, cl_ntoh16(reason));
}

NEVER_INLINE void cm_end_as_if(const struct arrival *in, struct cm_conn *conn, enum cm_type type,
			       ib_rej_status_t reason)
{
	struct cm_implied implied;

	cm_end(in->machine, conn, cm_imply(&implied, type, reason), in->now);
}

void cm_begin_disconnect(struct cm_machine *machine, struct cm_conn *conn)
{
	cm_settle(machine, conn);
	table_remove(&machine->by_peer_qpn, &conn->by_peer_qpn);
	conn->state = CM_DREQ_RCVD;
}
