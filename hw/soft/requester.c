/* Handing queued requests to the link in order, and completing them in order. */
#include "requester.h"

#include "lane.h"
#include "log.h"
#include "qp.h"
#include "region.h"
#include "request.h"
#include "roce/link.h"
#include "shm/link.h"
#include "window.h"

#include <complib/cl_timer.h>

static uint64_t time_after(uint64_t now, uint64_t patience)
{
	return patience == UINT64_MAX ? patience : now + patience;
}

ALWAYS_INLINE void complete_next(struct soft_qp *qp)
{
	uint32_t index = qp->sq.done++;

	if (work_queue_record(&qp->sq.queue, index)->signalled)
		request_complete(qp, index);
}

static void fail_next(struct soft_qp *qp, ib_wc_status_t status)
{
	struct send_queue *sq = &qp->sq;
	uint32_t index = sq->done++;
	ib_wc_t *wc = qp_start_completion(qp, sq->cq, &sq->queue, index);

	if (wc) {
		wc_write_failed(wc, &sq->queue, index, status);
		cq_commit(&sq->cq->portable, true);
	}
}

static void set_stalled(struct soft_qp *qp, bool stalled)
{
	struct send_queue *sq = &qp->sq;

	if (sq->is_stalled)
		cl_qlist_remove_item(&sq->lane->stalled, &sq->stalled_item);
	sq->is_stalled = stalled;
	if (stalled) {
		cl_qlist_insert_tail(&sq->lane->stalled, &sq->stalled_item);
		lane_mark_busy(sq->lane);
	}
}

void requester_abandon(struct soft_qp *qp)
{
	if (qp->roce)
		roce_abandon(qp);
	else
		shm_abandon(qp);
	set_stalled(qp, false);
	qp->sq.sent = qp->sq.queue.head;
	qp->sq.offset = 0;
	qp->sq.give_up_time = qp->sq.rnr_give_up_time = 0;
}

static bool has_begun_next(const struct send_queue *sq)
{
	return sq->offset || (sq->sent != sq->queue.head && request_at(sq, sq->sent)->is_begun);
}

bool requester_is_drained(const struct soft_qp *qp)
{
	return qp->sq.done == qp->sq.sent && !has_begun_next(&qp->sq);
}

static void report_if_drained(struct soft_qp *qp)
{
	if (unlikely(qp->sq.owes_drained_event) && requester_is_drained(qp)) {
		qp->sq.owes_drained_event = false;
		if (load_relaxed(&qp->state) == IB_QPS_SQD)
			qp_raise(qp, IB_AE_SQ_DRAINED);
	}
}

void requester_go_back(struct soft_qp *qp, uint32_t offset)
{
	qp->sq.sent = qp->sq.done;
	qp->sq.offset = offset;
	set_stalled(qp, true);
}

bool requester_take_rnr(struct soft_qp *qp, uint32_t far_rnr_timer)
{
	struct send_queue *sq = &qp->sq;
	uint64_t now = cl_get_time_stamp();
	uint64_t give_up_time = sq->rnr_give_up_time;

	if (!give_up_time)
		give_up_time = time_after(now, rnr_patience(qp, far_rnr_timer));
	if (now >= give_up_time) {
		requester_answer(qp, IB_WCS_RNR_RETRY_ERR);
		return false;
	}
	requester_abandon(qp);
	sq->rnr_give_up_time = give_up_time;
	requester_go_back(qp, 0);
	return true;
}

void requester_flush(struct soft_qp *qp)
{
	requester_abandon(qp);
	while (qp->sq.done != qp->sq.sent)
		fail_next(qp, IB_WCS_WR_FLUSHED_ERR);
}

void requester_answer(struct soft_qp *qp, ib_wc_status_t status)
{
	struct send_queue *sq = &qp->sq;

	if (unlikely(status != IB_WCS_SUCCESS)) {
		log_debug("QP 0x%x: a request failed with %s", qp_number(qp),
			  ib_get_wc_status_str(status));
		qp_fail_sends(qp); /* first, so that whoever sees the completion sees the state */
		fail_next(qp, status);
		requester_flush(qp);
		return;
	}
	do
		complete_next(qp);
	while (sq->done != sq->sent && !request_at(sq, sq->done)->awaited);
	sq->rnr_give_up_time = 0;
	report_if_drained(qp);
}

static uint32_t port_mtu(const struct soft_ca *ca)
{
	return unlikely(ca->roce) ? 128U << roce_mtu(ca->roce) : SOFT_MTU;
}

static ib_wc_status_t find_spans(const struct soft_qp *qp, uint32_t index, struct spans *spans)
{
	struct request *request = request_at(&qp->sq, index);
	uint32_t length = work_queue_record(&qp->sq.queue, index)->length;
	uint32_t limit = qp_is_datagram(qp) ? port_mtu(qp->ca) : SOFT_MAX_MESSAGE;

	if (unlikely(length > limit)) {
		log_debug("QP 0x%x: a message is longer than the limit of %u bytes", qp_number(qp),
			  limit);
		return IB_WCS_LOCAL_LEN_ERR;
	}
	if (!(request->options & IB_SEND_OPT_INLINE))
		return region_find_spans(sender_of(qp), request->segments, request->segment_count,
					 length, request->op >= OP_READ ? IB_AC_LOCAL_WRITE : 0,
					 spans);
	spans->count = 1;
	spans->length = length;
	spans->span[0] = (struct span){ (uint8_t *)request->segments, length };
	return IB_WCS_SUCCESS;
}

ib_wc_status_t requester_take_data(struct soft_qp *qp, uint32_t offset, const uint8_t *data,
				   uint32_t length)
{
	struct spans spans;
	ib_wc_status_t status = find_spans(qp, qp->sq.done, &spans);

	if (status == IB_WCS_SUCCESS)
		spans_scatter(&spans, offset, data, length);
	return status;
}

static ib_wc_status_t carry_out_locally(struct soft_qp *qp, const struct request *request)
{
	if (request->op == OP_BIND)
		return window_bind(qp, &request->binding) ? IB_WCS_SUCCESS
							  : IB_WCS_MEM_WINDOW_BIND_ERR;
	if (request->op == OP_INVALIDATE && !window_invalidate(qp, cl_ntoh32(request->immediate)))
		return IB_WCS_MEM_WINDOW_BIND_ERR;
	return IB_WCS_SUCCESS;
}

/* Keys are checked anew at each try, since a region may go while its request waits. */
static int transmit_next(struct soft_qp *qp)
{
	struct send_queue *sq = &qp->sq;
	struct request *request = request_at(sq, sq->sent);
	struct spans spans;
	int outcome;

	if (unlikely(request->options & IB_SEND_OPT_FENCE) && sq->done != sq->sent) {
		sq->has_been_fenced = true;
		return LINK_BLOCKED;
	}
	if (unlikely(request->op >= OP_BIND)) {
		outcome = (int)carry_out_locally(qp, request);
	} else {
		outcome = (int)find_spans(qp, sq->sent, &spans);
		if (likely(outcome == IB_WCS_SUCCESS))
			outcome = unlikely(qp->roce) ? roce_transmit(qp, request, &spans)
						     : shm_transmit(qp, request, &spans);
	}
	if (likely(outcome == IB_WCS_SUCCESS || outcome == LINK_AWAITED)) {
		request->awaited = outcome == LINK_AWAITED;
		sq->offset = 0;
		sq->give_up_time = 0;
		if (sq->done == sq->sent++ && !request->awaited)
			complete_next(qp);
		return IB_WCS_SUCCESS;
	}
	/* A failure waits its turn behind the requests before it. */
	return sq->done != sq->sent ? LINK_BLOCKED : outcome;
}

void requester_advance(struct soft_qp *qp, bool in_post)
{
	struct send_queue *sq = &qp->sq;

	while (sq->sent != sq->queue.head) {
		ib_qp_state_t state = load_relaxed(&qp->state);
		int outcome;

		if (unlikely(state & (IB_QPS_ERROR | IB_QPS_SQERR))) {
			requester_flush(qp);
			return;
		}
		if (unlikely(state == IB_QPS_SQD) && !has_begun_next(sq))
			break;
		outcome = transmit_next(qp);
		if (likely(outcome == IB_WCS_SUCCESS))
			continue;
		if (outcome != LINK_BLOCKED) {
			requester_answer(qp, (ib_wc_status_t)outcome);
			/* A write must land even if its poster now spins on memory. */
		} else if (!shm_make_way(qp, in_post && request_at(sq, sq->sent)->op == OP_WRITE)) {
			set_stalled(qp, true);
			return;
		}
	}
	if (unlikely(sq->is_stalled))
		set_stalled(qp, false);
	report_if_drained(qp);
}

int requester_wait(struct soft_qp *qp, uint64_t patience, ib_wc_status_t status)
{
	struct send_queue *sq = &qp->sq;
	struct lane *lane = sq->lane;
	uint64_t now;

	/* Earlier requests may yet fail, and time spent behind them is not this one's. */
	if (sq->done != sq->sent)
		return LINK_BLOCKED;
	now = cl_get_time_stamp();
	if (!sq->give_up_time) {
		sq->give_up_time = time_after(now, patience);
		sq->helper_was_told = false;
	}
	if (now >= sq->give_up_time)
		return (int)status;
	/* Nobody tells us when the far end is ready, so the helper must start to look often. */
	if (lane->armed_cqs && !lane->helper_is_in && !sq->helper_was_told) {
		sq->helper_was_told = true;
		fabric_send_errand(&qp->ca->fabric, qp->ca->fabric.self.member, 1U << lane->index);
	}
	return LINK_BLOCKED;
}
