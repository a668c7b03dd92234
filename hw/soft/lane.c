/* A lane's round of work, and the sharing out of CQs among lanes. */
#include "lane.h"

#include "qp.h"
#include "requester.h"
#include "roce/link.h"
#include "shm/link.h"

/* A poll tries this many held-up QPs, in turn, so that thousands of them do not slow it. */
#define RETRIES_A_POLL 16

static struct lane *lane_create(struct soft_ca *ca, uint32_t index)
{
	struct lane *lane = cl_os_alloc_lines(sizeof(*lane));

	if (!lane)
		return NULL;
	lane->ca = ca;
	lane->regions = ca->regions;
	lane->roce = ca->roce;
	lane->index = index;
	lane->receive_bits = REGION_LIVE | REGION_USED_BY(index) | REGION_RECEIVES_ON(index);
	cl_qlist_init(&lane->stalled);
	cl_qlist_init(&lane->failures);
	cl_qlist_init(&lane->cqs);
	if (!shm_lane_init(lane)) {
		cl_os_free_lines(lane);
		return NULL;
	}
	store_release(&ca->lanes[index], lane);
	return lane;
}

struct lane *lane_assign(struct soft_ca *ca)
{
	uint32_t count = ca->roce ? 1 : SOFT_LANES;
	struct lane *best = NULL;

	cl_mutex_acquire(&ca->lock);
	for (uint32_t index = 0; index < count && (!best || best->cq_count); index++) {
		struct lane *lane = load_relaxed(&ca->lanes[index]);

		if (!lane)
			lane = lane_create(ca, index);
		if (lane && (!best || lane->cq_count < best->cq_count))
			best = lane;
	}
	if (best)
		best->cq_count++;
	cl_mutex_release(&ca->lock);
	return best;
}

void lane_unassign(struct lane *lane)
{
	cl_mutex_acquire(&lane->ca->lock);
	lane->cq_count--;
	cl_mutex_release(&lane->ca->lock);
}

void lanes_destroy(struct soft_ca *ca)
{
	for (uint32_t index = 0; index < SOFT_LANES; index++) {
		struct lane *lane = load_relaxed(&ca->lanes[index]);

		if (lane) {
			shm_lane_destroy(lane);
			cl_os_free_lines(lane);
		}
	}
}

static void list_failure(struct lane *lane, struct failure *failure)
{
	cl_mutex_acquire(&lane->ca->lock);
	if (!failure->is_listed)
		cl_qlist_insert_tail(&lane->failures, &failure->item);
	failure->is_listed = true;
	store_release(&lane->has_failures, true);
	cl_mutex_release(&lane->ca->lock);
}

void lane_post_failure(struct lane *lane, struct failure *failure)
{
	list_failure(lane, failure);
	fabric_send_errand(&lane->ca->fabric, lane->ca->fabric.self.member, 1U << lane->index);
}

void lane_cancel_failure(struct lane *lane, struct failure *failure)
{
	cl_mutex_acquire(&lane->ca->lock);
	if (failure->is_listed)
		cl_qlist_remove_item(&lane->failures, &failure->item);
	failure->is_listed = false;
	store_relaxed(&lane->has_failures, !cl_is_qlist_empty(&lane->failures));
	cl_mutex_release(&lane->ca->lock);
}

static COLD void flush_failed_qps(struct lane *lane)
{
	cl_mutex_t *lock = &lane->ca->lock;
	size_t count;

	cl_mutex_acquire(lock);
	count = cl_qlist_count(&lane->failures);
	cl_mutex_release(lock);

	while (count--) {
		struct failure *failure;

		cl_mutex_acquire(lock);
		failure = PARENT_STRUCT(cl_qlist_head(&lane->failures), struct failure, item);
		cl_mutex_release(lock);
		lane_cancel_failure(lane, failure);

		if (failure == &failure->qp->send_failure) {
			requester_flush(failure->qp);
		} else if (!qp_flush_receives(failure->qp)) {
			list_failure(lane, failure);
			lane_mark_busy(lane);
		}
	}
}

static NEVER_INLINE void finish_sends(struct lane *lane)
{
	size_t count;

	shm_collect_answers(lane);
	count = cl_qlist_count(&lane->stalled);
	if (!lane_is_unattended(lane) && count > RETRIES_A_POLL)
		count = RETRIES_A_POLL;
	while (count-- && !cl_is_qlist_empty(&lane->stalled))
		requester_advance(PARENT_STRUCT(cl_qlist_head(&lane->stalled), struct soft_qp,
						sq.stalled_item),
				  false);
	if (lane_is_unattended(lane)) /* to be woken for what has just been sent */
		shm_collect_answers(lane);
}

void lane_progress(struct lane *lane)
{
	if (unlikely(lane->roce))
		roce_receive(lane->roce);
	else
		shm_receive(lane);
	if (lane_has_unfinished_sends(lane))
		finish_sends(lane);
	if (unlikely(load_acquire(&lane->has_failures)))
		flush_failed_qps(lane);
	if (unlikely(lane->roce))
		roce_flush(lane->roce);
}

void lane_become_busy(struct lane *lane)
{
	struct soft_ca *ca = lane->ca;

	lane->is_busy = true;
	atomic_fetch_or(&ca->busy_lanes, 1U << lane->index);
	fabric_nudge(&ca->fabric, ca->fabric.self.member);
}

/* A program that waits on one CQ would otherwise hold up the very send that it waits for. */
void lane_help_others(const struct lane *lane)
{
	uint32_t others = load_acquire(&lane->ca->busy_lanes) & ~(1U << lane->index);

	for (; others; others &= others - 1) {
		struct lane *other = load_relaxed(&lane->ca->lanes[__builtin_ctz(others)]);

		if (load_relaxed(&other->last_thread) == cl_os_thread_id()) {
			fast_lock_hold hold = fast_lock_take(&other->lock);

			lane_note_poll(other);
			lane_progress(other);
			fast_lock_release(hold);
		}
	}
}
