/* The life of a send. */
#include "send.h"

#include "match.h"
#include "reassembly.h"
#include "transmit.h"

#include <complib/cl_math.h>

#define DEFAULT_TIMEOUT_MS 1000
#define MAX_ACK_WAIT_US 2000000
#define DEFAULT_RMPP_RETRIES 5
#define FIRST_BUSY_PAUSE_US 2000

static void run_completion(struct mad_event *event)
{
	struct _al_mad_send *send = PARENT_STRUCT(event, struct _al_mad_send, event);

	send->complete(event->svc, send, send->response);
}

static const struct mad_event_type completion = {
	.run = run_completion,
	.abandon = run_completion,
};

static void report(struct _al_mad_send *send, ib_wc_status_t status)
{
	send->buf.status = status;
	if (send->response) {
		ib_mad_t *mad = send->response->result.recv_buf->mad;

		send->response->result.wc->wr_id = send->buf.wr_id;
		mad->trans_id = cl_hton64((uint32_t)cl_ntoh64(mad->trans_id));
	}
	store_relaxed(&send->state, SEND_FINISHED);
	if (send->waiter)
		mad_wake(send->waiter);
	else
		mad_event_post(&send->event, send->svc, &completion);
}

void mad_send_stop(struct _al_mad_send *send)
{
	const struct rmpp_control abort = { .type = IB_RMPP_TYPE_ABORT,
					    .status = IB_RMPP_STATUS_UNSPEC };

	mad_leave_lane(send);
	if (send->transferring && send->sender.highest_sent && !send->response) {
		send->port->counters.rmpp_aborted++;
		if (!send->sender.status)
			mad_send_own_control(send, &abort);
	}
	if (send->inbound)
		mad_transfer_stop(send->inbound);
	mad_clear_timer(&send->timer);
	mad_match_remove(send);
	cl_qlist_remove_item(&send->svc->sends, &send->in_owner);
}

void mad_send_finish(struct _al_mad_send *send, ib_wc_status_t status)
{
	if (status != IB_WCS_SUCCESS && status != IB_WCS_CANCELED)
		log_debug("MAD %#x of class %#x to LID %u: %s, RMPP status %u",
			  (uint32_t)cl_ntoh64(send->tid), send->buf.mad->mgmt_class,
			  cl_ntoh16(send->buf.addr.av.dlid), ib_get_wc_status_str(status),
			  send->buf.rmpp_status);
	mad_send_stop(send);
	report(send, status);
}

void mad_sends_cancel(struct _al_mad_svc *svc)
{
	while (!cl_is_qlist_empty(&svc->sends))
		mad_send_finish(
			PARENT_STRUCT(cl_qlist_head(&svc->sends), struct _al_mad_send, in_owner),
			IB_WCS_CANCELED);
}

static void begin_try(struct _al_mad_send *send)
{
	send->end_of_try = mad_now() + send->try_us;
	send->inbound_moved = false;
	mad_set_timer(&send->timer, send->end_of_try);
}

static void begin_transfer(struct _al_mad_send *send)
{
	const struct rmpp_send_options options = {
		.header_len = send->buf.hdr_len,
		.data_len = send->buf.data_len,
		.timeout_us = (uint32_t)MIN(send->try_us, MAX_ACK_WAIT_US),
		.retries = send->buf.retry_cnt ? send->buf.retry_cnt : DEFAULT_RMPP_RETRIES,
		.whole_segments = send->svc->attr.rmpp.paylen == IB_RMPP_PAYLEN_WHOLE_SEGMENTS,
		.two_sided = send->awaits_response,
	};
	uint32_t highest_sent = send->sender.highest_sent;

	rmpp_sender_start(&send->sender, &options, mad_now());
	/* A receiver that has all of an earlier try answers the first segment with the last ACK. */
	send->sender.highest_sent = highest_sent;
	send->transferring = true;
	mad_set_timer(&send->timer, send->sender.deadline);
}

/* Sends the whole MAD, for the first time or again. */
static void launch(struct _al_mad_send *send)
{
	if (send->rmpp)
		begin_transfer(send);
	else
		send->due = true;
	mad_pump(send);
}

void mad_send_emitted(struct _al_mad_send *send, ib_api_status_t status)
{
	if (status != IB_SUCCESS) {
		(void)adapter_said(status, "send a MAD");
		mad_send_finish(send, IB_WCS_LOCAL_OP_ERR);
	} else if (!send->rmpp && !send->awaits_response) {
		mad_send_finish(send, IB_WCS_SUCCESS);
	}
}

static void follow_sender(struct _al_mad_send *send, enum rmpp_event event,
			  const struct rmpp_control *reply)
{
	if (reply->type)
		mad_send_own_control(send, reply);
	if (event == RMPP_PROGRESS) {
		mad_pump(send);
	} else if (event == RMPP_FAILED) {
		bool gave_up = reply->status == IB_RMPP_STATUS_TMR;

		send->buf.rmpp_status = send->sender.status;
		mad_send_finish(send, gave_up ? IB_WCS_TIMEOUT_RETRY_ERR : IB_WCS_REM_ABORT_ERR);
	} else if (event == RMPP_DONE) {
		send->transferring = false;
		mad_leave_lane(send);
		if (!send->awaits_response)
			mad_send_finish(send, IB_WCS_SUCCESS);
		else if (send->end_of_try > mad_now()) /* it went again because of Busy */
			mad_set_timer(&send->timer, send->end_of_try);
		else
			begin_try(send);
	}
}

void mad_send_control(struct _al_mad_send *send, const ib_rmpp_mad_t *packet)
{
	struct rmpp_control reply;
	enum rmpp_event event = rmpp_sender_take(&send->sender, packet, mad_now(), &reply);

	follow_sender(send, event, &reply);
}

static void expire_transfer(struct _al_mad_send *send)
{
	struct rmpp_control reply;
	enum rmpp_event event = rmpp_sender_expire(&send->sender, mad_now(), &reply);

	send->port->counters.retries += event == RMPP_PROGRESS;
	/* ACKs move the deadline, but not the timer, which catches up here. */
	mad_set_timer(&send->timer, send->sender.deadline);
	follow_sender(send, event, &reply);
}

static void retry(struct _al_mad_send *send)
{
	uint64_t longest_us = (uint64_t)send->buf.max_timeout_ms * 1000;

	send->retries_left--;
	send->port->counters.retries++;
	if (send->try_us < longest_us)
		send->try_us = MIN(2 * send->try_us, longest_us);
	if (!send->rmpp)
		begin_try(send);
	launch(send);
}

static void expire(struct mad_timer *timer)
{
	struct _al_mad_send *send = PARENT_STRUCT(timer, struct _al_mad_send, timer);

	if (send->transferring) {
		expire_transfer(send);
	} else if (mad_now() < send->end_of_try) { /* the pause after Busy is over */
		mad_set_timer(timer, send->end_of_try);
		launch(send);
	} else if (send->inbound_moved) { /* a long response is not a late one */
		begin_try(send);
	} else if (send->retries_left) {
		retry(send);
	} else {
		mad_send_finish(send, IB_WCS_TIMEOUT_RETRY_ERR);
	}
}

/* Pauses double, and are spread by the clock so that clients do not come back together. */
static void back_off(struct _al_mad_send *send)
{
	uint32_t pause = send->busy_pause_us;

	send->port->counters.busy++;
	send->inbound_moved = false;
	if (send->transferring)
		return;
	send->busy_pause_us = MIN(2 * pause, MAX_ACK_WAIT_US);
	pause += mad_hash(mad_now(), 32) % (pause / 2);
	mad_set_timer(&send->timer, MIN(mad_now() + pause, send->timer.deadline));
}

void mad_send_answered(struct _al_mad_send *send, struct mad_recv *response)
{
	if (response->result.recv_buf->mad->status & IB_MAD_STATUS_BUSY) {
		mad_recv_free(response);
		back_off(send);
		return;
	}
	send->response = response;
	mad_send_finish(send, IB_WCS_SUCCESS);
}

static ib_net64_t wire_tid(const struct _al_mad_svc *svc, const ib_mad_t *mad)
{
	if (ib_mad_is_response(mad) || mad->mgmt_class == IB_MCLASS_COMM_MGMT ||
	    (mad_svc_is_raw(svc) && !svc->port->ops))
		return mad->trans_id;
	return cl_hton64((uint64_t)svc->tid_high << 32 | (uint32_t)cl_ntoh64(mad->trans_id));
}

static ib_api_status_t take_in(struct _al_mad_svc *svc, struct _al_mad_send *send,
			       struct mad_waiter *waiter)
{
	if (svc->closed)
		return REFUSE(IB_INVALID_HANDLE, "the MAD service is being closed");
	cl_memclr(&send->svc, sizeof(*send) - offsetof(struct _al_mad_send, svc));
	send->svc = svc;
	send->port = svc->port;
	send->waiter = waiter;
	send->tid = wire_tid(svc, send->buf.mad);
	send->buf.rmpp_status = 0;
	return IB_SUCCESS;
}

ib_api_status_t mad_send_start(struct _al_mad_svc *svc, struct _al_mad_send *send,
			       bool awaits_response, struct mad_waiter *waiter)
{
	ib_api_status_t status = take_in(svc, send, waiter);

	if (status != IB_SUCCESS)
		return status;
	if (send->rmpp && mad_has_twin(send))
		return REFUSE(IB_RESOURCE_BUSY, "RMPP transfer %#x is already on its way there",
			      (uint32_t)cl_ntoh64(send->tid));
	store_relaxed(&send->state, SEND_POSTED);
	send->awaits_response = awaits_response;
	send->timer.expire = expire;
	send->try_us =
		(uint64_t)(send->buf.timeout_ms ? send->buf.timeout_ms : DEFAULT_TIMEOUT_MS) * 1000;
	send->busy_pause_us = FIRST_BUSY_PAUSE_US;
	cl_qlist_insert_tail(&svc->sends, &send->in_owner);
	if (awaits_response || send->rmpp)
		mad_match_add(send);
	if (awaits_response)
		send->retries_left = send->buf.retry_cnt;
	if (awaits_response && !send->rmpp)
		begin_try(send);
	launch(send);
	return IB_SUCCESS;
}

ib_api_status_t mad_send_skip(struct _al_mad_svc *svc, struct _al_mad_send *send,
			      struct mad_recv *response, struct mad_waiter *waiter)
{
	ib_api_status_t status = take_in(svc, send, waiter);

	if (status != IB_SUCCESS) {
		mad_recv_free(response);
		return status;
	}
	send->response = response;
	report(send, IB_WCS_SUCCESS);
	return IB_SUCCESS;
}
