/* The portable CQ away from its poll loop: storage, arming and failure. */
#include "portable_cq.h"

#include "log.h"

ib_api_status_t cq_init(struct portable_cq *cq, uint32_t size, struct fast_lock *lock,
			const ib_ci_sink_t *sink)
{
	*cq = (struct portable_cq){ .lock = lock, .armed = &cq->own_arm_word, .sink = *sink };
	return cq_resize(cq, size);
}

void cq_destroy(struct portable_cq *cq)
{
	cl_free(cq->backlog);
}

/* Arming again can only make the condition easier to meet. */
static uint32_t merge_arms(uint32_t armed, uint32_t count)
{
	uint32_t old = cq_is_armed(armed) ? armed : CQ_DISARMED;
	uint32_t old_count = old & CQ_ARMED_COUNT;
	uint32_t solicited = count ? old & CQ_ARMED_SOLICITED : CQ_ARMED_SOLICITED;

	if (!count || (old_count && old_count < count))
		count = old_count;
	return count == 1 ? CQ_ARMED_ANY : count | solicited;
}

/* A CQ that is too small for the count that it is armed for notifies when it is full. */
static void fit_arm_to_size(struct portable_cq *cq)
{
	uint32_t armed = load_relaxed(cq->armed);

	while (cq_is_armed(armed) && (armed & CQ_ARMED_COUNT) > cq->ci.size) {
		if (atomic_compare_exchange_weak(cq->armed, &armed,
						 merge_arms(armed, cq->ci.size))) {
			cq_notify_if_due(cq);
			return;
		}
	}
}

ib_api_status_t cq_resize(struct portable_cq *cq, uint32_t size)
{
	uint32_t mask = ring_size_for(size) - 1;
	struct cq_entry *backlog;

	if (cq_waiting(cq) > size) {
		log_debug("cannot resize a CQ to %u entries: %u wait in it", size, cq_waiting(cq));
		return IB_OVERFLOW;
	}
	backlog = cl_malloc(((size_t)mask + 1) * sizeof(*backlog));
	if (!backlog)
		return IB_INSUFFICIENT_MEMORY;
	for (uint32_t i = cq->tail; i != cq->head; i++)
		backlog[i & mask] = cq->backlog[i & cq->mask];
	cl_free(cq->backlog);
	cq->backlog = backlog;
	cq->mask = mask;
	cq->ci.size = size;
	fit_arm_to_size(cq);
	return IB_SUCCESS;
}

void cq_fail(struct portable_cq *cq, ib_api_status_t fault)
{
	if (cq->fault != IB_SUCCESS)
		return;
	log_debug("a CQ of %u entries %s", cq->ci.size,
		  fault == IB_OVERFLOW ? "overran" : "failed");
	cq->fault = fault;
	cq->sink.event(cq->sink.context, fault == IB_OVERFLOW ? IB_AE_CQ_OVERFLOW : IB_AE_CQ_ERROR,
		       0);
	cq_notify_if_due(cq);
}

void cq_forget_queue(struct portable_cq *cq, const struct work_queue *queue)
{
	if (queue->head == load_relaxed(&queue->tail))
		return;
	for (uint32_t i = cq->tail; i != cq->head; i++)
		if (cq->backlog[i & cq->mask].origin.queue == queue)
			cq->backlog[i & cq->mask].origin.queue = NULL;
}

static bool is_due(const struct portable_cq *cq, uint32_t armed)
{
	uint32_t count = armed & CQ_ARMED_COUNT;

	if (!cq_is_armed(armed))
		return false;
	if (cq->fault != IB_SUCCESS || (count && cq_waiting(cq) >= count))
		return true;
	return (armed & CQ_ARMED_SOLICITED) && cq->urgent_end != cq->tail;
}

void cq_notify_if_due(struct portable_cq *cq)
{
	uint32_t armed = load_relaxed(cq->armed);

	if (is_due(cq, armed) && atomic_compare_exchange_strong(cq->armed, &armed, CQ_DISARMED))
		cq->sink.notify(cq->sink.context);
}

void cq_collect(struct portable_cq *cq, const struct cq_source *source)
{
	struct cq_entry taken;
	enum cq_step step;

	if (source->refill)
		source->refill(cq);
	if (!source->next)
		return;
	while (cq->fault == IB_SUCCESS &&
	       (step = source->next(cq, &taken.wc, &taken.origin)) != CQ_EMPTY) {
		struct cq_entry *entry = step == CQ_ENTRY ? cq_reserve(cq) : NULL;

		cq->skipped_entry |= step == CQ_FAULT;
		if (!entry)
			continue;
		*entry = taken;
		/* A decoded entry does not tell whether it was solicited, so any receive may be. */
		cq_commit(cq, taken.wc.status != IB_WCS_SUCCESS || ib_wc_is_recv(&taken.wc));
	}
	if (source->consumed)
		source->consumed(cq);
}

void cq_service(struct portable_cq *cq, const struct cq_source *source)
{
	uint32_t armed = load_relaxed(cq->armed);

	/* Watch first, look second: an entry that comes between is seen one way or both. */
	if (source->watch && cq_is_armed(armed))
		source->watch(cq, armed == CQ_ARMED_SOLICITED);
	cq_collect(cq, source);
	cq_notify_if_due(cq);
}

ib_api_status_t cq_poll_collected(struct portable_cq *cq, ib_wc_t **free_list, ib_wc_t **done_list)
{
	static const struct cq_source backlog_only;
	ib_api_status_t status = cq_poll_locked(cq, free_list, done_list, &backlog_only);

	if (unlikely(cq->skipped_entry) && (status == IB_SUCCESS || status == IB_NOT_FOUND)) {
		cq->skipped_entry = false;
		return IB_ERROR;
	}
	return status;
}

void cq_overran(struct portable_cq *cq, const struct cq_source *source)
{
	fast_lock_hold hold = fast_lock_take(cq->lock);

	cq_collect(cq, source);
	cq_fail(cq, IB_OVERFLOW);
	fast_lock_release(hold);
}

ib_api_status_t cq_peek(struct portable_cq *cq, uint32_t *count, const struct cq_source *source)
{
	fast_lock_hold hold = fast_lock_take(cq->lock);
	ib_api_status_t status;

	cq_collect(cq, source);
	*count = cq_waiting(cq);
	status = *count ? IB_SUCCESS : cq->fault;
	fast_lock_release(hold);
	return status;
}

ib_api_status_t cq_arm(struct portable_cq *cq, uint32_t count, const struct cq_source *source)
{
	fast_lock_hold hold = fast_lock_take(cq->lock);
	uint32_t armed = load_relaxed(cq->armed);

	while (!atomic_compare_exchange_weak(cq->armed, &armed, merge_arms(armed, count)))
		;
	cq_service(cq, source);
	fast_lock_release(hold);
	return IB_SUCCESS;
}
