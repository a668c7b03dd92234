/*
 * The data path's lock. A thread that keeps taking it alone comes to own it, and then pays two
 * plain stores: no atomic operation, which would wait for every earlier store to shared memory.
 * Any other thread may still take it, at the price of one system call that ends the ownership.
 *
 * In a kernel it is a plain spin lock, which raises the IRQL: a DPC could interrupt an owner.
 *
 * Not recursive. All zero is an unlocked lock.
 */
#pragma once

#include "compiler.h"
#include "os.h"

#include <stdbool.h>

#ifdef CL_KERNEL

#include <complib/cl_spinlock.h>

struct fast_lock {
	cl_spinlock_t spinlock;
};

typedef cl_spinlock_t *fast_lock_hold;

ALWAYS_INLINE void fast_lock_release(fast_lock_hold hold)
{
	cl_spinlock_release(hold);
}

ALWAYS_INLINE fast_lock_hold fast_lock_take(struct fast_lock *lock)
{
	cl_spinlock_acquire(&lock->spinlock);
	return &lock->spinlock;
}

#else

#define FAST_LOCK_SEATS 8

struct fast_lock {
	/* The owner's thread ID plus its seat, or 0. */
	atomic_uintptr_t owner;
	/* A flag for each seat: a former owner that is late to notice clears only its own. */
	atomic_uchar inside[FAST_LOCK_SEATS];
	atomic_uchar contested;
	/* The rest is guarded by `contested`. */
	uint32_t streak;
	uintptr_t last_thread;
	uintptr_t seated[FAST_LOCK_SEATS];
};

/* What taking the lock gives, and releasing it needs. */
typedef atomic_uchar *fast_lock_hold;

fast_lock_hold fast_lock_contest(struct fast_lock *lock);

ALWAYS_INLINE void fast_lock_release(fast_lock_hold hold)
{
	store_release(hold, 0);
}

/* Takes the lock only if this thread owns it. A caller that can go another way makes no call. */
ALWAYS_INLINE bool fast_lock_take_own(struct fast_lock *lock, fast_lock_hold *hold)
{
	uintptr_t owner = load_relaxed(&lock->owner);
	uintptr_t seat = owner ^ cl_os_thread_id();

	if (unlikely(seat >= FAST_LOCK_SEATS))
		return false;
	*hold = &lock->inside[seat];
	store_relaxed(*hold, 1);
	/* Pairs with cl_os_fence_threads() in evict_owner(). */
	light_fence();
	if (likely(load_acquire(&lock->owner) == owner))
		return true;
	fast_lock_release(*hold);
	return false;
}

ALWAYS_INLINE fast_lock_hold fast_lock_take(struct fast_lock *lock)
{
	fast_lock_hold hold;

	return likely(fast_lock_take_own(lock, &hold)) ? hold : fast_lock_contest(lock);
}

#endif
