/*
 * The requester's side of reliability: answers, resends and the window.
 *
 * A QP's own time-out is meant for a lossless fabric, and is far too long to find a lost packet by.
 * So we resend on a timer that follows the round trip, and use the QP's only to give up.
 */
#include "log.h"
#include "port.h"
#include "requester.h"

#include <complib/cl_math.h>
#include <complib/cl_timer.h>

#define LEAST_WINDOW 8U
#define MOST_WINDOW 1024U
#define KERNEL_OVERHEAD 1024U /* of a datagram in a socket's buffer */
#define MOST_BACKOFF 8

/* In microseconds. */
#define FIRST_RESEND_DELAY 10000U
#define LEAST_RESEND_DELAY 2000U
#define LEAST_PATIENCE 250000U /* the far end is a process, which may be kept off its processor */

static void set_timer(struct soft_qp *qp, uint64_t time)
{
	struct roce_sender *sender = &qp->roce->sender;
	struct roce_port *port = port_of(qp);

	if (!sender->is_timed)
		cl_qlist_insert_tail(&port->timed, &sender->timed_item);
	sender->is_timed = true;
	sender->resend_time = time;
	port->next_timer = MIN(port->next_timer, time);
}

static void restart_timer(struct soft_qp *qp)
{
	const struct roce_sender *sender = &qp->roce->sender;
	uint64_t delay = sender->round_trip ? MAX(4 * sender->round_trip, LEAST_RESEND_DELAY)
					    : FIRST_RESEND_DELAY;
	uint64_t patience = MAX(retry_patience(qp), LEAST_PATIENCE);

	set_timer(qp, port_of(qp)->now + MIN(delay << sender->backoff, patience / 8));
}

void roce_abandon(struct soft_qp *qp)
{
	struct roce_sender *sender = &qp->roce->sender;

	if (sender->is_timed)
		cl_qlist_remove_item(&port_of(qp)->timed, &sender->timed_item);
	sender->is_timed = false;
}

void roce_start_timer(struct soft_qp *qp)
{
	struct roce_sender *sender = &qp->roce->sender;
	bool is_fresh = psn_before(sender->fresh, sender->next);

	if (is_fresh)
		sender->fresh = sender->next;
	if (sender->is_timed && (sender->sample_time || !is_fresh))
		return;
	port_of(qp)->now = cl_get_time_stamp();
	if (is_fresh && !sender->sample_time) {
		sender->sample_time = port_of(qp)->now;
		sender->sample_psn = sender->next;
	}
	if (!sender->is_timed) {
		sender->progress_time = port_of(qp)->now;
		restart_timer(qp);
	}
}

/* The oldest unfinished request, if any of it has gone. */
static const struct request *oldest(const struct soft_qp *qp)
{
	const struct request *request = request_at(&qp->sq, qp->sq.done);

	return qp->sq.done != qp->sq.queue.head && request->is_begun ? request : NULL;
}

static uint32_t oldest_length(const struct soft_qp *qp)
{
	return work_queue_record(&qp->sq.queue, qp->sq.done)->length;
}

/* Sending goes on from the oldest PSN that has no answer. */
static void seek(struct soft_qp *qp)
{
	struct roce_sender *sender = &qp->roce->sender;
	const struct request *request = oldest(qp);

	sender->next = sender->unacked;
	sender->fetch_tail = sender->fetch_head;
	sender->sample_time = 0;
	requester_go_back(qp, request ? (sender->unacked - request->psn) * qp_mtu(qp) : 0);
}

static void go_back_after_loss(struct soft_qp *qp, bool is_timeout)
{
	struct roce_sender *sender = &qp->roce->sender;

	/* Silence is no sign of loss if no packet asked for an answer. */
	if (!is_timeout || psn_before(sender->unacked, sender->asked))
		sender->window = sender->threshold = MAX(sender->window / 2, LEAST_WINDOW);
	sender->has_gone_back = true;
	seek(qp);
	restart_timer(qp);
}

static void grow_window(struct soft_qp *qp, uint32_t packets)
{
	struct roce_sender *sender = &qp->roce->sender;
	/* The far end's buffer is most likely the size of ours. */
	uint32_t room = port_of(qp)->facts.receive_buffer / 2 / (qp_mtu(qp) + KERNEL_OVERHEAD);

	sender->growth += packets;
	if (sender->window < sender->threshold) {
		sender->window += sender->growth;
		sender->growth = 0;
	} else if (sender->growth >= sender->window) {
		sender->window++;
		sender->growth = 0;
	}
	sender->window = MAX(MIN(sender->window, MIN(room, MOST_WINDOW)), LEAST_WINDOW);
}

static void note_progress(struct soft_qp *qp, uint32_t packets)
{
	struct roce_sender *sender = &qp->roce->sender;
	uint64_t now = port_of(qp)->now;

	if (sender->sample_time && !psn_before(sender->unacked, sender->sample_psn)) {
		uint32_t sample = (uint32_t)MIN(now - sender->sample_time, INT32_MAX / 8) + 1;

		sender->round_trip =
			sender->round_trip ? (7 * sender->round_trip + sample) / 8 : sample;
		sender->sample_time = 0;
	}
	grow_window(qp, packets);
	sender->has_gone_back = false;
	sender->backoff = 0;
	sender->progress_time = now;
	sender->resume_time = 0;
	if (psn_before(sender->next, sender->unacked))
		seek(qp);
	if (sender->unacked == sender->fresh)
		roce_abandon(qp);
	else
		restart_timer(qp);
}

/*
 * Completes what lies before the PSN `end`. That stops at a read or atomic, which only its own
 * answer can move on, unless `has_data` says that this is one.
 */
static void acknowledge(struct soft_qp *qp, uint32_t end, bool has_data)
{
	struct roce_sender *sender = &qp->roce->sender;
	uint32_t before = sender->unacked;
	const struct request *request;

	while (psn_before(sender->unacked, end) && (request = oldest(qp)) &&
	       (request->op < OP_READ || has_data)) {
		uint32_t request_end = request->psn + packet_count(qp, oldest_length(qp));

		if (psn_before(end, request_end)) {
			sender->unacked = end;
			break;
		}
		sender->unacked = request_end;
		if (qp->sq.sent == qp->sq.done) { /* we had gone back to it, needlessly */
			qp->sq.sent++;
			qp->sq.offset = 0;
		}
		requester_answer(qp, IB_WCS_SUCCESS);
	}
	if (sender->unacked != before)
		note_progress(qp, sender->unacked - before);
}

static void take_data(struct soft_qp *qp, const struct transport_packet *packet, uint32_t psn)
{
	const struct request *request = oldest(qp);
	bool is_atomic = packet->kind == PACKET_ATOMIC_ACK;
	uint32_t offset = (psn - request->psn) * qp_mtu(qp);
	uint32_t length = is_atomic ? sizeof(packet->original) : packet->payload_length;
	ib_wc_status_t status = IB_WCS_BAD_RESP_ERR;

	if (request->op >= OP_READ && is_atomic == (request->op > OP_READ) &&
	    length == MIN(oldest_length(qp) - offset, qp_mtu(qp)))
		status = requester_take_data(
			qp, offset,
			is_atomic ? (const uint8_t *)&packet->original : packet->payload, length);
	if (status == IB_WCS_SUCCESS)
		acknowledge(qp, psn + 1, true);
	else
		requester_answer(qp, status);
}

static void wait_for_receive(struct soft_qp *qp, uint8_t timer)
{
	struct roce_sender *sender = &qp->roce->sender;

	if (sender->resume_time || !requester_take_rnr(qp, timer))
		return;
	seek(qp);
	sender->backoff = 0;
	sender->resume_time = port_of(qp)->now + rnr_delay(timer);
	set_timer(qp, sender->resume_time);
}

void roce_take_answer(struct soft_qp *qp, const struct transport_packet *packet)
{
	struct roce_sender *sender = &qp->roce->sender;
	uint32_t psn = psn_widen(packet->psn, sender->unacked);
	uint8_t type = packet->syndrome & SYNDROME_TYPE;
	bool is_plain_ack = packet->kind == PACKET_ACK && type == SYNDROME_ACK;
	uint32_t end = is_plain_ack ? psn + 1 : psn;

	if (psn_before(psn, sender->unacked) || !oldest(qp))
		return;
	if (!psn_before(psn, sender->fresh)) {
		/* After a needless resend, the far end may be asking for what is yet to be posted.
		 */
		if (psn == sender->fresh && packet->syndrome == SYNDROME_BAD_PSN)
			acknowledge(qp, psn, false);
		else
			wire_drop(port_of(qp), "it answers a PSN that was never sent");
		return;
	}

	/* Any answer stands for all the sends and writes before it. */
	acknowledge(qp, end, false);
	if (is_plain_ack && sender->unacked == end)
		return;
	if (!oldest(qp))
		return;
	if (sender->unacked != end || packet->syndrome == SYNDROME_BAD_PSN) {
		if (!sender->has_gone_back && !sender->resume_time)
			go_back_after_loss(qp, false);
	} else if (packet->kind != PACKET_ACK) {
		take_data(qp, packet, psn);
	} else if (type == SYNDROME_RNR) {
		wait_for_receive(qp, packet->syndrome & SYNDROME_DETAIL);
	} else {
		requester_answer(qp, transport_status_of(packet->syndrome));
	}
}

static void time_out(struct soft_qp *qp)
{
	struct roce_sender *sender = &qp->roce->sender;
	uint64_t now = port_of(qp)->now;

	if (sender->resume_time) {
		sender->resume_time = 0;
		sender->progress_time = now;
		restart_timer(qp);
	} else if (sender->backoff >= qp->attr.retry_cnt &&
		   now - sender->progress_time > MAX(retry_patience(qp), LEAST_PATIENCE)) {
		log_debug("QP 0x%x: no answer from QP 0x%x; do addresses, PSNs and MTUs agree?",
			  qp_number(qp), cl_ntoh32(qp->attr.dest_qp));
		requester_answer(qp, IB_WCS_TIMEOUT_RETRY_ERR);
	} else {
		sender->backoff = MIN(sender->backoff + 1, MOST_BACKOFF);
		go_back_after_loss(qp, true);
	}
}

void roce_run_timers(struct roce_port *port)
{
	port->next_timer = NEVER;
	for (cl_list_item_t *item = cl_qlist_head(&port->timed);
	     item != cl_qlist_end(&port->timed);) {
		struct roce_qp *state = PARENT_STRUCT(item, struct roce_qp, sender.timed_item);

		item = cl_qlist_next(item);
		if (port->now >= state->sender.resend_time)
			time_out(state->qp);
		else
			port->next_timer = MIN(port->next_timer, state->sender.resend_time);
	}
}
