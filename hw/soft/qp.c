/* QP creation, state changes and destruction. */
#include "qp.h"

#include "lane.h"
#include "log.h"
#include "post.h"
#include "recv_queue.h"
#include "requester.h"
#include "responder.h"
#include "roce/link.h"
#include "shm/link.h"
#include "shm/tap.h"
#include "window.h"

/* A request has room for at least this much inline data, asked for or not. */
#define LEAST_INLINE 64

static void show_state(const struct soft_qp *qp, ib_qp_state_t state)
{
	store_relaxed(&qp->port.shared->type, qp->type);
	store_relaxed(&qp->port.shared->state, qp->intercept ? 0 : state);
}

static void set_state(struct soft_qp *qp, ib_qp_state_t state)
{
	store_release(&qp->state, state);
	show_state(qp, state);
}

struct both_lanes {
	fast_lock_hold first, second;
};

static struct both_lanes lock_both(const struct soft_qp *qp)
{
	bool send_first = qp->sq.lane->index < qp->rq.lane->index;
	struct lane *first = send_first ? qp->sq.lane : qp->rq.lane;
	struct lane *second = send_first ? qp->rq.lane : qp->sq.lane;
	struct both_lanes held = { .first = fast_lock_take(&first->lock) };

	if (second != first)
		held.second = fast_lock_take(&second->lock);
	return held;
}

static void unlock_both(struct both_lanes held)
{
	if (held.second)
		fast_lock_release(held.second);
	fast_lock_release(held.first);
}

static bool close_links(struct soft_qp *qp)
{
	if (qp->roce)
		roce_settle(qp);
	return shm_close(qp);
}

/* Locks both lanes once no peer can touch the QP's memory, and all it acknowledged has landed. */
static struct both_lanes lock_closed(struct soft_qp *qp)
{
	for (uint32_t tries = 0;; tries++) {
		struct both_lanes held = lock_both(qp);

		if (close_links(qp))
			return held;
		unlock_both(held);
		shm_wait_for_peer(tries);
	}
}

static void free_qp(struct soft_qp *qp)
{
	work_queue_destroy(&qp->sq.queue);
	cl_free(qp->sq.requests);
	cl_free(qp->roce);
	recv_queue_destroy(&qp->rq);
	table_give(&qp->ca->fabric, TABLE_QPS, qp->index);
	cl_os_free_lines(qp);
}

static ib_api_status_t create_queues(struct soft_qp *qp, struct soft_srq *srq)
{
	ib_ci_qp_caps_t *caps = &qp->ci.caps;
	size_t payload = caps->sq_sge * sizeof(ib_local_ds_t);

	if (caps->sq_max_inline < LEAST_INLINE)
		caps->sq_max_inline = LEAST_INLINE;
	if (payload < caps->sq_max_inline)
		payload = (caps->sq_max_inline + 7) & ~7U;
	qp->sq.stride = (uint32_t)(sizeof(struct request) + payload);
	qp->sq.requests = cl_malloc((size_t)ring_size_for(caps->sq_depth) * qp->sq.stride);
	if (!qp->sq.requests ||
	    work_queue_init(&qp->sq.queue, caps->sq_depth, qp->ci.num) != IB_SUCCESS)
		return IB_INSUFFICIENT_MEMORY;

	if (qp->ca->roce) {
		qp->roce = cl_zalloc(sizeof(*qp->roce));
		if (!qp->roce)
			return IB_INSUFFICIENT_MEMORY;
		qp->roce->qp = qp;
	}
	qp->rq.srq = srq;
	qp->rq.pd = srq ? srq->rq.pd : qp->pd;
	return recv_queue_init(&qp->rq, srq ? 1 : caps->rq_depth,
			       srq ? srq->ci.max_sge : caps->rq_sge, qp->ci.num);
}

ib_api_status_t AL_API qp_create(ib_ci_pd_t *ci_pd, const ib_ci_qp_create_t *create,
				 ib_ci_qp_t **created)
{
	const struct soft_pd *pd = (struct soft_pd *)ci_pd;
	struct soft_qp *qp = cl_os_alloc_lines(sizeof(*qp));
	ib_api_status_t status;

	if (!qp)
		return IB_INSUFFICIENT_MEMORY;
	qp->ca = pd->ca;
	status = table_take(&qp->ca->fabric, TABLE_QPS, &qp->index);
	if (status != IB_SUCCESS) {
		cl_os_free_lines(qp);
		return status;
	}
	qp->ci = (ib_ci_qp_t){
		.post_send = soft_post_send,
		.post_recv = responder_post,
		.num = cl_hton32(shm_qp_number(qp->ca->fabric.self.member, qp->index)),
		.caps = create->caps,
	};
	qp->pd = pd->number;
	status = create_queues(qp, (struct soft_srq *)create->p_srq);
	if (status != IB_SUCCESS) {
		free_qp(qp);
		return status;
	}

	qp->state = qp->attr.state = IB_QPS_RESET;
	qp->apm_state = IB_APM_MIGRATED;
	cl_qlist_init(&qp->windows);
	qp->type = create->type;
	qp->sink = create->sink;
	qp->sq.cq = (struct soft_cq *)create->p_send_cq;
	qp->sq.lane = qp->sq.cq->lane;
	qp->sq.signal_all = create->signal_all;
	qp->rq.cq = (struct soft_cq *)create->p_recv_cq;
	qp->rq.lane = qp->rq.cq->lane;
	qp->send_failure.qp = qp->recv_failure.qp = qp;
	shm_reset_port(qp);
	show_state(qp, IB_QPS_RESET);
	*created = &qp->ci;
	return IB_SUCCESS;
}

static void discard(struct soft_cq *cq, struct work_queue *queue)
{
	cq_forget_queue(&cq->portable, queue);
	queue->head = 0;
	store_relaxed(&queue->tail, 0);
}

static void reset(struct soft_qp *qp)
{
	struct both_lanes held = lock_closed(qp);

	lane_cancel_failure(qp->sq.lane, &qp->send_failure);
	lane_cancel_failure(qp->rq.lane, &qp->recv_failure);
	requester_abandon(qp);
	shm_unbind(qp);
	tap_remove(qp);
	shm_reset_port(qp);
	discard(qp->sq.cq, &qp->sq.queue);
	discard(qp->rq.cq, &qp->rq.queue);
	qp->sq.done = qp->sq.sent = 0;
	qp->rq.next = qp->rq.offset = 0;
	qp->rq.flushing = qp->rq.is_established = qp->rq.is_plain = false;
	qp->sq.owes_drained_event = qp->has_been_armed = false;
	store_relaxed(&qp->apm_state, IB_APM_MIGRATED);
	set_state(qp, IB_QPS_RESET);
	unlock_both(held);
}

static void fail_on_request(struct soft_qp *qp)
{
	struct both_lanes held = lock_closed(qp);

	set_state(qp, IB_QPS_ERROR);
	qp_flush_receives(qp);
	requester_flush(qp);
	unlock_both(held);
}

static void set_apm_state(struct soft_qp *qp, ib_apm_state_t state)
{
	/* Both paths are one channel, so the alternate is ready as soon as it is asked for. */
	if (state != IB_APM_MIGRATED) {
		store_relaxed(&qp->apm_state, IB_APM_ARMED);
		qp->has_been_armed = true;
	} else if (atomic_exchange(&qp->apm_state, IB_APM_MIGRATED) == IB_APM_ARMED) {
		shm_announce_migration(qp);
		qp_raise(qp, IB_AE_QP_APM);
	}
}

static ib_api_status_t configure(struct soft_qp *qp, const ib_ci_qp_attr_t *attr, uint32_t changed)
{
	const struct shared_node *node = fabric_node(&qp->ca->fabric, &qp->ca->fabric.self);
	ib_net16_t pkey = load_relaxed(&node->ports[attr->port_num - 1].pkeys[attr->pkey_index]);

	if (load_relaxed(&qp->state) == IB_QPS_ERROR) {
		log_debug("QP 0x%x has just entered the ERROR state", qp_number(qp));
		return IB_INVALID_QP_STATE;
	}
	if (load_relaxed(&qp->ca->is_removed)) {
		log_debug("QP 0x%x: its CA has been removed", qp_number(qp));
		return IB_INVALID_PORT_STATE;
	}
	if (!(pkey & CL_HTON16(0x7fff))) {
		log_debug("QP 0x%x: there is no P_Key at index %u", qp_number(qp),
			  attr->pkey_index);
		return IB_INVALID_PKEY;
	}
	qp->attr = *attr;
	store_relaxed(&qp->is_on_alternate, false);
	set_state(qp, attr->state);
	if (qp->roce)
		roce_configure(qp, changed);
	if (changed & IB_CI_QP_APM_STATE)
		set_apm_state(qp, attr->apm_state);
	if (changed & IB_CI_QP_SQD_EVENT)
		qp->sq.owes_drained_event = attr->sqd_event;
	if (attr->state == IB_QPS_INIT)
		return IB_SUCCESS;
	if (attr->state != IB_QPS_RTR || qp_is_datagram(qp))
		responder_establish(qp);
	shm_open_gate(qp);
	requester_advance(qp, false);
	if (qp->roce)
		roce_flush(qp->ca->roce);
	return IB_SUCCESS;
}

ib_api_status_t AL_API qp_modify(ib_ci_qp_t *ci_qp, const ib_ci_qp_attr_t *attr, uint32_t changed)
{
	struct soft_qp *qp = (struct soft_qp *)ci_qp;
	ib_api_status_t status = IB_SUCCESS;

	if (attr->state == IB_QPS_RESET) {
		reset(qp);
	} else if (attr->state == IB_QPS_ERROR) {
		fail_on_request(qp);
	} else {
		struct both_lanes held = lock_both(qp);

		status = configure(qp, attr, changed);
		unlock_both(held);
	}
	return status;
}

ib_qp_state_t AL_API qp_query_state(ib_ci_qp_t *ci_qp)
{
	struct soft_qp *qp = (struct soft_qp *)ci_qp;
	ib_qp_state_t state = load_acquire(&qp->state);

	if (state == IB_QPS_SQD) {
		fast_lock_hold hold = fast_lock_take(&qp->sq.lane->lock);

		state = requester_is_drained(qp) ? IB_QPS_SQD_DRAINED : IB_QPS_SQD_DRAINING;
		fast_lock_release(hold);
	}
	return state;
}

ib_apm_state_t AL_API qp_query_apm_state(ib_ci_qp_t *qp)
{
	return load_relaxed(&((struct soft_qp *)qp)->apm_state);
}

void AL_API qp_destroy(ib_ci_qp_t *qp)
{
	reset((struct soft_qp *)qp);
	window_unbind_all((struct soft_qp *)qp);
	show_state((struct soft_qp *)qp, 0);
	free_qp((struct soft_qp *)qp);
}

static bool enter_error_state(struct soft_qp *qp)
{
	if (atomic_exchange(&qp->state, IB_QPS_ERROR) == IB_QPS_ERROR)
		return false;
	shm_shut_gate(qp);
	show_state(qp, IB_QPS_ERROR);
	lane_post_failure(qp->sq.lane, &qp->send_failure);
	lane_post_failure(qp->rq.lane, &qp->recv_failure);
	return true;
}

void qp_fail(struct soft_qp *qp)
{
	enter_error_state(qp);
}

void qp_fail_sends(struct soft_qp *qp)
{
	ib_qp_state_t state = load_relaxed(&qp->state);

	if (qp_is_reliable(qp))
		enter_error_state(qp);
	else if (state != IB_QPS_ERROR &&
		 atomic_compare_exchange_strong(&qp->state, &state, IB_QPS_SQERR))
		show_state(qp, IB_QPS_SQERR);
}

void qp_fail_with_event(struct soft_qp *qp, ib_async_event_t event)
{
	if (enter_error_state(qp))
		qp_raise(qp, event);
}

bool qp_flush_receives(struct soft_qp *qp)
{
	if (!close_links(qp))
		return false;
	responder_flush(qp);
	if (qp->rq.srq && !qp->rq.flushing)
		qp_raise(qp, IB_AE_SRQ_QP_LAST_WQE_REACHED);
	qp->rq.flushing = true;
	return true;
}
