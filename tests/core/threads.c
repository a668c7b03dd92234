/* Threads, locks and atomic counters. */
#include "os.h"
#include "runner.h"

#include <complib/comp_lib.h>

#define THREADS 4
#define TURNS 20000

struct counters {
	cl_mutex_t mutex;
	cl_spinlock_t spinlock;
	int under_mutex, under_spinlock;
	atomic32_t atomic;
};

static void CL_API count(void *context)
{
	struct counters *counters = context;

	for (int turn = 0; turn < TURNS; turn++) {
		cl_mutex_acquire(&counters->mutex);
		cl_mutex_acquire(&counters->mutex);
		cl_mutex_release(&counters->mutex);
		counters->under_mutex++;
		cl_mutex_release(&counters->mutex);

		cl_spinlock_acquire(&counters->spinlock);
		cl_spinlock_acquire(&counters->spinlock);
		cl_spinlock_release(&counters->spinlock);
		counters->under_spinlock++;
		cl_spinlock_release(&counters->spinlock);

		cl_atomic_inc(&counters->atomic);
	}
}

BARE_TEST(recursive_locks_and_atomics_lose_no_count)
{
	struct counters counters = { 0 };
	cl_thread_t threads[THREADS];

	assert_int_equal(cl_mutex_init(&counters.mutex), CL_SUCCESS);
	assert_int_equal(cl_spinlock_init(&counters.spinlock), CL_SUCCESS);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(cl_thread_init(&threads[i], count, &counters, NULL), CL_SUCCESS);
	for (int i = 0; i < THREADS; i++)
		cl_thread_destroy(&threads[i]);
	assert_int_equal(counters.under_mutex, THREADS * TURNS);
	assert_int_equal(counters.under_spinlock, THREADS * TURNS);
	assert_int_equal(cl_atomic_inc(&counters.atomic), THREADS * TURNS + 1);
	assert_int_equal(cl_atomic_dec(&counters.atomic), THREADS * TURNS);
	cl_mutex_destroy(&counters.mutex);
	cl_spinlock_destroy(&counters.spinlock);
}

BARE_TEST(what_is_only_constructed_can_be_destroyed)
{
	struct {
		cl_mutex_t mutex;
		cl_spinlock_t spinlock;
		cl_event_t event;
		cl_thread_t thread;
	} objects;

	memset(&objects, 0xa5, sizeof(objects));
	cl_mutex_construct(&objects.mutex);
	cl_spinlock_construct(&objects.spinlock);
	cl_event_construct(&objects.event);
	cl_thread_construct(&objects.thread);
	assert_false(cl_is_current_thread(&objects.thread));
	for (int twice = 0; twice < 2; twice++) {
		cl_mutex_destroy(&objects.mutex);
		cl_spinlock_destroy(&objects.spinlock);
		cl_event_destroy(&objects.event);
		cl_thread_destroy(&objects.thread);
		assert_int_equal(cl_thread_init(&objects.thread, NULL, NULL, "none"),
				 CL_INVALID_PARAMETER);
	}
}

struct loner {
	cl_thread_t thread;
	cl_event_t may_go, gone;
	bool knew_itself;
	uintptr_t id;
};

static void CL_API destroy_own_thread(void *context)
{
	struct loner *loner = context;

	loner->knew_itself = cl_is_current_thread(&loner->thread);
	loner->id = cl_os_thread_id();
	cl_event_wait_on(&loner->may_go, EVENT_NO_TIMEOUT, FALSE);
	cl_thread_destroy(&loner->thread);
	cl_event_signal(&loner->gone);
}

BARE_TEST(a_thread_knows_itself_and_may_destroy_itself)
{
	struct loner loner;

	cl_event_init(&loner.may_go, FALSE);
	cl_event_init(&loner.gone, FALSE);
	assert_int_equal(cl_thread_init(&loner.thread, destroy_own_thread, &loner, "loner"),
			 CL_SUCCESS);
	assert_false(cl_is_current_thread(&loner.thread));
	cl_event_signal(&loner.may_go);
	assert_int_equal(cl_event_wait_on(&loner.gone, 10000000, FALSE), CL_SUCCESS);
	assert_true(loner.knew_itself);
	assert_true(loner.id && loner.id % 8 == 0 && loner.id != cl_os_thread_id());
	cl_event_destroy(&loner.may_go);
	cl_event_destroy(&loner.gone);
}
