/* The life of a connection, and what this side starts: its messages and its time-outs. */
#include "../hash.h"
#include "compiler.h"
#include "log.h"
#include "steps.h"

#include <complib/cl_math.h>

/* No scheduler promises an answer sooner. */
#define MIN_TRY_US 10000
#define MAX_TIME_WAIT_US 60000000
/* An RTU is sent before any data, but takes a slower way up. */
#define RTU_GRACE_US 100000

static const struct {
	uint32_t from;
	enum cm_state to; /* CM_IDLE: no change */
	bool is_question;
} rules[CM_TYPES] = {
	[CM_REQ] = { CM_STATE(IDLE), CM_REQ_SENT, true },
	[CM_MRA] = { CM_STATE(REQ_RCVD) | CM_STATE(REP_RCVD) | CM_STATE(ESTABLISHED), CM_IDLE,
		     false },
	[CM_REJ] = { CM_STATE(REQ_SENT) | CM_STATE(REQ_RCVD) | CM_STATE(REP_SENT) |
			     CM_STATE(REP_RCVD),
		     CM_TIME_WAIT, false },
	[CM_REP] = { CM_STATE(REQ_RCVD), CM_REP_SENT, true },
	[CM_RTU] = { CM_STATE(REP_RCVD), CM_ESTABLISHED, false },
	[CM_DREQ] = { CM_STATE(ESTABLISHED), CM_DREQ_SENT, true },
	[CM_DREP] = { CM_STATE(DREQ_RCVD), CM_TIME_WAIT, false },
	[CM_SIDR_REQ] = { CM_STATE(IDLE), CM_SIDR_SENT, true },
	[CM_SIDR_REP] = { CM_STATE(SIDR_RCVD), CM_TIME_WAIT, false },
	[CM_LAP] = { CM_STATE(ESTABLISHED), CM_IDLE, true },
	[CM_APR] = { CM_STATE(ESTABLISHED), CM_IDLE, false },
};

void cm_machine_init(struct cm_machine *machine, const struct cm_machine_spec *spec)
{
	cl_memclr(machine, sizeof(*machine));
	machine->spec = *spec;
	/* A restarted program should not be taken for a repeat of its former self. */
	machine->next_id = (uint32_t)hash_word(spec->seed) % spec->id_count;
	machine->by_peer_id.seed = machine->by_peer_qpn.seed = spec->seed;
	cl_qlist_init(&machine->live);
	cl_qlist_init(&machine->time_wait);
}

static void release(struct cm_machine *machine, struct cm_conn *conn)
{
	mad_timer_clear(&machine->timers, &conn->timer);
	table_remove(&machine->by_id, &conn->by_id);
	table_remove(&machine->by_peer_id, &conn->by_peer_id);
	table_remove(&machine->by_peer_qpn, &conn->by_peer_qpn);
	cl_qlist_remove_item(conn->state == CM_TIME_WAIT ? &machine->time_wait : &machine->live,
			     &conn->in_machine);
	machine->spec.host->release(conn);
}

static void trim(struct cm_machine *machine, cl_qlist_t *list, size_t keep)
{
	while (cl_qlist_count(list) > keep)
		release(machine, PARENT_STRUCT(cl_qlist_head(list), struct cm_conn, in_machine));
}

void cm_machine_destroy(struct cm_machine *machine)
{
	trim(machine, &machine->live, 0);
	trim(machine, &machine->time_wait, 0);
}

void cm_adopt(struct cm_machine *machine, struct cm_conn *conn)
{
	struct table_key key = { 0 };

	do {
		machine->next_id = (machine->next_id + 1) % machine->spec.id_count;
		key.narrow = machine->spec.first_id + machine->next_id;
	} while (table_find(&machine->by_id, key));
	conn->id = key.narrow;
	table_add(&machine->by_id, &conn->by_id, key);
	cl_qlist_insert_tail(&machine->live, &conn->in_machine);
}

void cm_set_tries(struct cm_conn *conn, uint64_t try_us, uint32_t retries)
{
	conn->patience_us = try_us;
	conn->retries = retries;
}

void cm_take_timing(struct cm_conn *conn, const struct cm_msg *req, uint32_t peer_timeout)
{
	conn->travel_us = cm_timeout_us(req->primary.ack_timeout);
	cm_set_tries(conn, cm_timeout_us(peer_timeout), req->max_retries);
}

void cm_set_timer(struct cm_machine *machine, struct cm_conn *conn, uint64_t deadline)
{
	if (!machine->spec.is_relayed)
		mad_timer_set(&machine->timers, &conn->timer, deadline);
}

void cm_settle(struct cm_machine *machine, struct cm_conn *conn)
{
	mad_timer_clear(&machine->timers, &conn->timer);
	conn->awaits_apr = false;
}

NEVER_INLINE void cm_send_once(struct cm_machine *machine, const ib_mad_peer_t *to,
			       const struct cm_msg *msg)
{
	struct cm_packet packet;

	cm_encode(msg, &packet);
	machine->spec.host->send(machine, to, &packet);
}

const struct cm_event *cm_imply(struct cm_implied *implied, enum cm_type type,
				ib_rej_status_t reason)
{
	implied->msg = (struct cm_msg){ .type = type, .status = cl_ntoh16(reason) };
	cm_encode(&implied->msg, &implied->packet);
	cm_decode(&implied->packet, &implied->msg);
	implied->event = (struct cm_event){ .msg = &implied->msg, .packet = &implied->packet };
	return &implied->event;
}

/* Stays for as long as the peer may repeat itself, taking its timing to be like ours. */
static void enter_time_wait(struct cm_machine *machine, struct cm_conn *conn, uint64_t now)
{
	uint64_t try_us = MAX(conn->travel_us + conn->patience_us, MIN_TRY_US);

	table_remove(&machine->by_peer_qpn, &conn->by_peer_qpn);
	cl_qlist_remove_item(&machine->live, &conn->in_machine);
	cl_qlist_insert_tail(&machine->time_wait, &conn->in_machine);
	conn->state = CM_TIME_WAIT;
	conn->awaits_apr = conn->owes_apr = false;
	cm_set_timer(machine, conn, now + MIN(try_us * (conn->retries + 2), MAX_TIME_WAIT_US));
	trim(machine, &machine->time_wait, machine->spec.is_relayed ? 0 : CM_MAX_TIME_WAIT);
}

void cm_end(struct cm_machine *machine, struct cm_conn *conn, const struct cm_event *event,
	    uint64_t now)
{
	conn->has_answer = false;
	machine->spec.host->end(machine, conn, event);
	enter_time_wait(machine, conn, now);
}

bool cm_may_send(const struct cm_conn *conn, enum cm_type type)
{
	if (!cm_is_in(conn, rules[type].from))
		return false;
	if (conn->state != CM_ESTABLISHED || type == CM_DREQ)
		return true;
	return type == CM_LAP ? !conn->awaits_apr : conn->owes_apr;
}

static void identify(const struct cm_machine *machine, struct cm_conn *conn, struct cm_msg *msg)
{
	bool starts_exchange = rules[msg->type].is_question && msg->type != CM_REP;

	msg->sender_id = conn->id;
	msg->receiver_id = conn->peer_id;
	msg->ca_guid = machine->spec.ca_guid;
	msg->service_id = conn->service_id;
	if (starts_exchange || conn->state == CM_REQ_SENT)
		msg->tid = cl_hton64((uint64_t)conn->id << 32 | ++conn->questions);
	else
		msg->tid = conn->asked_tid;
	if (msg->type == CM_DREQ || msg->type == CM_LAP)
		msg->qpn = conn->peer_qpn;
	if (conn->state == CM_REQ_RCVD)
		msg->subject = CM_OF_REQ;
	else
		msg->subject = conn->state == CM_REP_RCVD ? CM_OF_REP : CM_OF_OTHER;
}

static void ask(struct cm_machine *machine, struct cm_conn *conn, const struct cm_msg *msg,
		uint64_t now)
{
	uint64_t patience_us =
		msg->type == CM_LAP ? cm_timeout_us(msg->receiver_timeout) : conn->patience_us;

	cm_encode(msg, &conn->question);
	conn->awaits_apr = msg->type == CM_LAP;
	conn->was_delayed = false;
	conn->tries_left = conn->retries;
	conn->try_us = MAX(conn->travel_us + patience_us, MIN_TRY_US);
	cm_set_timer(machine, conn, now + conn->try_us);
	machine->spec.host->send(machine, &conn->to, &conn->question);
}

/* The host hears of an end first: the peer may reuse its QP as soon as it has our message. */
static void answer(struct cm_machine *machine, struct cm_conn *conn, const struct cm_msg *msg,
		   const struct cm_event *ending, uint64_t now)
{
	bool ends = rules[msg->type].to == CM_TIME_WAIT;

	cm_encode(msg, &conn->answer);
	conn->has_answer = true;
	if (ends)
		machine->spec.host->end(machine, conn, ending);
	machine->spec.host->send(machine, &conn->to, &conn->answer);
	if (ends)
		enter_time_wait(machine, conn, now);
}

void cm_send(struct cm_machine *machine, struct cm_conn *conn, struct cm_msg *msg, uint64_t now)
{
	enum cm_state next = rules[msg->type].to;

	if (conn->state == CM_IDLE) {
		cm_adopt(machine, conn);
		conn->service_id = msg->service_id;
	}
	if (msg->type == CM_REQ)
		cm_take_timing(conn, msg, msg->receiver_timeout);
	if (msg->type == CM_REQ || msg->type == CM_REP)
		conn->qpn = msg->qpn;
	if (msg->type == CM_DREQ)
		table_remove(&machine->by_peer_qpn, &conn->by_peer_qpn);
	if (msg->type == CM_APR)
		conn->owes_apr = false;
	identify(machine, conn, msg);
	if (next != CM_IDLE && next != CM_TIME_WAIT)
		conn->state = next;
	if (rules[msg->type].is_question)
		ask(machine, conn, msg, now);
	else
		answer(machine, conn, msg, NULL, now);
}

/* A peer that has not yet given its ID finds the connection by ours, and the GUID in the ARI. */
static void give_up(struct cm_machine *machine, struct cm_conn *conn, const struct cm_event *event,
		    uint64_t now)
{
	struct cm_msg rej = { .type = CM_REJ,
			      .status = cl_ntoh16(IB_REJ_TIMEOUT),
			      .info = (const uint8_t *)&machine->spec.ca_guid,
			      .info_length = sizeof(machine->spec.ca_guid) };

	identify(machine, conn, &rej);
	answer(machine, conn, &rej, event, now);
}

void cm_abandon(struct cm_machine *machine, struct cm_conn *conn, ib_rej_status_t reason,
		uint64_t now)
{
	struct cm_msg msg = { .type = CM_REJ, .status = cl_ntoh16(reason) };

	switch (conn->state) {
	case CM_REQ_SENT:
		give_up(machine, conn, NULL, now);
		return;
	case CM_SIDR_SENT:
		cm_end(machine, conn, NULL, now);
		return;
	case CM_ESTABLISHED:
		msg.type = CM_DREQ;
		break;
	case CM_DREQ_RCVD:
		msg.type = CM_DREP;
		break;
	case CM_SIDR_RCVD:
		msg.type = CM_SIDR_REP;
		msg.status = reason == IB_REJ_INVALID_SID ? IB_SIDR_UNSUPPORTED : IB_SIDR_REJECT;
		break;
	default:
		break;
	}
	if (cm_may_send(conn, msg.type))
		cm_send(machine, conn, &msg, now);
}

NEVER_INLINE void cm_establish(struct cm_machine *machine, struct cm_conn *conn)
{
	struct cm_implied rtu;

	if (conn->state != CM_REP_SENT)
		return;
	cm_settle(machine, conn);
	conn->state = CM_ESTABLISHED;
	machine->spec.host->report(machine, conn, cm_imply(&rtu, CM_RTU, 0));
}

void cm_data_came(struct cm_machine *machine, struct cm_conn *conn, uint64_t now)
{
	if (conn->state != CM_REP_SENT || conn->data_came)
		return;
	conn->data_came = true;
	cm_set_timer(machine, conn, now + RTU_GRACE_US);
}

static void time_out(struct cm_machine *machine, struct cm_conn *conn, uint64_t now)
{
	struct cm_msg missing = { .type = CM_REJ };
	const struct cm_event event = { .msg = &missing };

	log_debug("connection %#x: no answer to %u tries", conn->id, conn->retries + 1);
	if (conn->state == CM_ESTABLISHED) {
		missing.type = CM_APR;
		conn->awaits_apr = false;
		machine->spec.host->report(machine, conn, &event);
	} else if (cm_is_in(conn, CM_STATE(REQ_SENT) | CM_STATE(REP_SENT))) {
		give_up(machine, conn, &event, now);
	} else {
		missing.type = conn->state == CM_DREQ_SENT ? CM_DREP : CM_SIDR_REP;
		cm_end(machine, conn, &event, now);
	}
}

void cm_tick(struct cm_machine *machine, uint64_t now)
{
	while (cm_next_deadline(machine) <= now) {
		struct cm_conn *conn = PARENT_STRUCT(machine->timers.first, struct cm_conn, timer);

		mad_timer_clear(&machine->timers, &conn->timer);
		if (conn->state == CM_TIME_WAIT) {
			release(machine, conn);
		} else if (conn->state == CM_REP_SENT && conn->data_came) {
			cm_establish(machine, conn);
		} else if (conn->tries_left) {
			conn->tries_left--;
			cm_set_timer(machine, conn, now + conn->try_us);
			machine->spec.host->send(machine, &conn->to, &conn->question);
		} else {
			time_out(machine, conn, now);
		}
	}
}
