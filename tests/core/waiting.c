/* Events and wait objects. They follow the same rules, so each test runs on both. */
#include "runner.h"

#include <complib/comp_lib.h>
#include <stdatomic.h>

#ifndef _WIN32
#include <signal.h>
#include <unistd.h>
#endif

#define LONG_US 10000000
#define WAITERS 3

static bool use_waitobj;

#define FLAG_TEST(name)                                                                            \
	static void name##_body(void);                                                             \
	BARE_TEST(name)                                                                            \
	{                                                                                          \
		run_on_both(name##_body);                                                          \
	}                                                                                          \
	static void name##_body(void)

static void run_on_both(void (*test)(void))
{
	for (int kind = 0; kind < 2; kind++) {
		use_waitobj = kind;
		print_message("on %s\n", use_waitobj ? "wait objects" : "events");
		test();
	}
}

struct flag {
	cl_event_t event;
	cl_waitobj_handle_t waitobj;
};

static void open_flag(struct flag *flag, bool manual_reset)
{
	assert_int_equal(cl_event_init(&flag->event, manual_reset), CL_SUCCESS);
	assert_int_equal(cl_waitobj_create(manual_reset, &flag->waitobj), CL_SUCCESS);
}

static void close_flag(struct flag *flag)
{
	cl_event_destroy(&flag->event);
	assert_int_equal(cl_waitobj_destroy(flag->waitobj), CL_SUCCESS);
}

static cl_status_t raise_flag(struct flag *flag)
{
	return use_waitobj ? cl_waitobj_signal(flag->waitobj) : cl_event_signal(&flag->event);
}

static cl_status_t lower_flag(struct flag *flag)
{
	return use_waitobj ? cl_waitobj_reset(flag->waitobj) : cl_event_reset(&flag->event);
}

static cl_status_t await(struct flag *flag, uint32_t wait_us, bool interruptible)
{
	return use_waitobj ? cl_waitobj_wait_on(flag->waitobj, wait_us, interruptible)
			   : cl_event_wait_on(&flag->event, wait_us, interruptible);
}

FLAG_TEST(a_wait_takes_an_automatic_signal_and_leaves_a_manual_one)
{
	static const uint32_t waits[] = { 0, LONG_US, EVENT_NO_TIMEOUT };

	for (size_t i = 0; i < 2 * COUNT_OF(waits); i++) {
		bool manual = i % 2;
		struct flag flag;

		open_flag(&flag, manual);
		assert_int_equal(await(&flag, 0, false), CL_TIMEOUT);
		assert_int_equal(raise_flag(&flag), CL_SUCCESS);
		assert_int_equal(raise_flag(&flag), CL_SUCCESS);
		assert_int_equal(await(&flag, waits[i / 2], false), CL_SUCCESS);
		assert_int_equal(await(&flag, 0, false), manual ? CL_SUCCESS : CL_TIMEOUT);

		raise_flag(&flag);
		assert_int_equal(lower_flag(&flag), CL_SUCCESS);
		assert_int_equal(lower_flag(&flag), CL_SUCCESS);
		assert_int_equal(await(&flag, 0, false), CL_TIMEOUT);
		close_flag(&flag);
	}
}

FLAG_TEST(a_wait_that_timed_out_takes_no_later_signal)
{
	for (int manual = 0; manual < 2; manual++) {
		uint64_t start = cl_get_time_stamp();
		struct flag flag;

		open_flag(&flag, manual);
		assert_int_equal(await(&flag, 20000, true), CL_TIMEOUT);
		assert_in_range(cl_get_time_stamp() - start, 15000, LONG_US);
		raise_flag(&flag);
		assert_int_equal(await(&flag, 0, false), CL_SUCCESS);
		close_flag(&flag);
	}
}

struct crowd {
	struct flag gate, passed;
	atomic_int through;
};

static void CL_API pass_gate(void *context)
{
	struct crowd *crowd = context;

	if (await(&crowd->gate, LONG_US, false) == CL_SUCCESS)
		crowd->through++;
	raise_flag(&crowd->passed);
}

FLAG_TEST(a_signal_releases_one_waiter_or_all_if_manual)
{
	for (int manual = 0; manual < 2; manual++) {
		struct crowd crowd = { .through = 0 };
		cl_thread_t threads[WAITERS];

		open_flag(&crowd.gate, manual);
		open_flag(&crowd.passed, false);
		for (int i = 0; i < WAITERS; i++)
			cl_thread_init(&threads[i], pass_gate, &crowd, "waiter");
		for (int released = 0; released < (manual ? 1 : WAITERS); released++) {
			assert_int_equal(await(&crowd.passed, 10000, false), CL_TIMEOUT);
			assert_int_equal(crowd.through, released);
			raise_flag(&crowd.gate);
			assert_int_equal(await(&crowd.passed, LONG_US, false), CL_SUCCESS);
		}
		for (int i = 0; i < WAITERS; i++)
			cl_thread_destroy(&threads[i]);
		assert_int_equal(crowd.through, WAITERS);
		close_flag(&crowd.gate);
		close_flag(&crowd.passed);
	}
}

#define LAPS 200

struct relay {
	struct flag baton;
	int laps;
};

/* The signal is a lock here. Waits that time out as it comes must neither lose nor double it. */
static void CL_API run_laps(void *context)
{
	static const uint32_t waits[] = { 1, 0, 30, EVENT_NO_TIMEOUT };
	struct relay *relay = context;

	for (int lap = 0; lap < LAPS; lap++) {
		int laps;

		for (size_t i = lap % COUNT_OF(waits); await(&relay->baton, waits[i], false); i++)
			continue;
		laps = relay->laps;
		cl_thread_suspend(0);
		relay->laps = laps + 1;
		raise_flag(&relay->baton);
	}
}

FLAG_TEST(a_contested_signal_is_neither_lost_nor_doubled)
{
	struct relay relay = { .laps = 0 };
	cl_thread_t threads[WAITERS];

	open_flag(&relay.baton, false);
	for (int i = 0; i < WAITERS; i++)
		cl_thread_init(&threads[i], run_laps, &relay, "runner");
	raise_flag(&relay.baton);
	for (int i = 0; i < WAITERS; i++)
		cl_thread_destroy(&threads[i]);
	assert_int_equal(relay.laps, WAITERS * LAPS);
	assert_int_equal(await(&relay.baton, 0, false), CL_SUCCESS);
	assert_int_equal(await(&relay.baton, 0, false), CL_TIMEOUT);
	close_flag(&relay.baton);
}

#ifdef _WIN32
static void CALLBACK do_nothing(ULONG_PTR unused)
{
}

static void set_interruptions(bool on)
{
	if (on)
		QueueUserAPC(do_nothing, GetCurrentThread(), 0);
	else
		SleepEx(0, TRUE);
}
#else
static void do_nothing(int unused)
{
}

static void set_interruptions(bool on)
{
	struct sigaction action = { .sa_handler = do_nothing };

	sigaction(SIGALRM, &action, NULL);
	ualarm(on ? 1000 : 0, on ? 1000 : 0);
}
#endif

FLAG_TEST(only_an_interruptible_wait_is_interrupted)
{
	for (int kind = 0; kind < 4; kind++) {
		struct flag flag;

		open_flag(&flag, kind % 2);
		set_interruptions(true);
		assert_int_equal(await(&flag, 10000, false), CL_TIMEOUT);
		assert_int_equal(await(&flag, kind < 2 ? LONG_US : EVENT_NO_TIMEOUT, true),
				 CL_NOT_DONE);
		set_interruptions(false);
		close_flag(&flag);
	}
}

BARE_TEST(a_null_wait_object_is_refused)
{
	assert_int_equal(cl_waitobj_create(FALSE, NULL), CL_INVALID_PARAMETER);
	assert_int_equal(cl_waitobj_signal(NULL), CL_INVALID_PARAMETER);
	assert_int_equal(cl_waitobj_reset(NULL), CL_INVALID_PARAMETER);
	assert_int_equal(cl_waitobj_wait_on(NULL, 0, FALSE), CL_INVALID_PARAMETER);
	assert_int_equal(cl_waitobj_destroy(NULL), CL_INVALID_PARAMETER);
}
