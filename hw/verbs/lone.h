/*
 * The short way to post a lone request, which most are. It has no loop, and leaves every difficulty
 * to the call that posts lists, so it needs few instructions and hardly any stack.
 */
#pragma once

#include "fast_lock.h"
#include "work_queue.h"

/* Takes the queue's lock. False, with nothing held, if that is contested or the queue is full. */
ALWAYS_INLINE bool lone_begin(struct fast_lock *lock, const struct work_queue *queue,
			      fast_lock_hold *hold)
{
	if (!fast_lock_take_own(lock, hold))
		return false;
	if (likely(!work_queue_is_full(queue)))
		return true;
	fast_lock_release(*hold);
	return false;
}
