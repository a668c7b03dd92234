/* Completion callbacks and event callbacks. */
#include "gated_cq.h"

static _Thread_local bool on_test_thread;

struct calls {
	atomic_uint count, on_test_thread;
	_Atomic ib_cq_handle_t h_cq;
};

static void AL_API count_call(ib_cq_handle_t h_cq, void *context)
{
	struct calls *calls = context;

	calls->h_cq = h_cq;
	calls->on_test_thread += on_test_thread;
	calls->count++;
}

PAIR_TEST(callback_runs_once_for_each_arming_on_a_library_thread)
{
	struct calls *calls = test_alloc(sizeof(*calls));
	struct cq cq = cq_with_callback(here, count_call, calls);
	struct pair p = pair_towards(cq);

	on_test_thread = true;
	for (unsigned round = 1; round <= 5; round++) {
		for (unsigned i = 0; i < round; i++)
			cq_arm(cq, false);
		deliver(&p, 0, 2);
		assert_soon(calls->count == round);
		expect_delivered(&p, 0, 2);
	}
	/* Even a notification that is due at once does not run inside the call. */
	deliver(&p, 0, 1);
	assert_soon(cq_count(cq) == 1);
	cq_arm(cq, false);
	assert_soon(calls->count == 6);
	assert_stays(calls->count == 6);
	assert_ptr_equal(calls->h_cq, cq.h_cq);
	assert_int_equal(calls->on_test_thread, 0);
}

struct echo {
	struct endpoint self;
	atomic_uint refusals;
};

/* Polls, rearms and does not poll again, as IPoIB does. */
static void AL_API echo_back(ib_cq_handle_t h_cq, void *context)
{
	struct echo *echo = context;
	ib_wc_t wc;

	if (poll_within(h_cq, &wc, 0) == IB_SUCCESS && ib_wc_is_recv(&wc)) {
		struct request reply = { .immediate = wc.recv.conn.immediate_data };

		echo->refusals += submit_recv(&echo->self, &reply) != IB_SUCCESS;
		echo->refusals += submit_send(&echo->self, &reply) != IB_SUCCESS;
	}
	ib_rearm_cq(h_cq, FALSE);
}

PAIR_TEST(callback_may_poll_post_and_rearm)
{
	struct echo *echo = test_alloc(sizeof(*echo));
	struct cq cq = cq_with_callback(here, echo_back, echo);
	struct pair p = pair_towards(cq);

	echo->self = p.b;
	post_recv(&p.b, .id = 0);
	cq_arm(cq, false);
	for (ib_net32_t round = 1; round <= 200; round++) {
		post_recv(&p.a, .id = round);
		post_send(&p.a, .id = round, .immediate = round);
		expect_done(&p.a, round, IB_WC_SEND, 0);
		assert_int_equal(expect_done(&p.a, round, IB_WC_RECV, 0).recv.conn.immediate_data,
				 round);
	}
	assert_int_equal(echo->refusals, 0);
}

TEST(callbacks_of_one_cq_never_overlap)
{
	struct gate *gate = test_alloc(sizeof(*gate));

	cq_in_callback(gate);
	assert_stays(gate->entered == 1);
	gate->open = true;
	assert_soon(gate->left == 2);
}

TEST(blocked_callbacks_hold_up_no_other_cq)
{
	struct gate *gate = test_alloc(sizeof(*gate));
	struct pair other = rc_pair();

	/* More than a pool of one thread a processor would have, on a small machine. */
	for (unsigned count = 1; count <= 12; count++) {
		struct pair p = pair_towards(cq_with_callback(here, wait_at_gate, gate));

		cq_arm(p.b.recv_cq, false);
		deliver(&p, 0, 1);
		assert_soon(gate->entered == count);
	}
	cq_arm(other.b.recv_cq, false);
	deliver(&other, 0, 1);
	assert_notified(other.b.recv_cq);
	assert_int_equal(gate->left, 0);
	gate->open = true;
}

static void AL_API event_at_gate(ib_async_event_rec_t *record)
{
	gate_pass(record->context);
}

static struct cq overrun_cq(struct gate *gate)
{
	ib_cq_create_t create = { .size = 1, .h_wait_obj = wait_object_new(false) };
	struct cq cq = { .host = here };
	struct endpoint self;
	uint32_t count;

	require_ok(ib_create_cq(here->ca.h_ca, &create, gate, event_at_gate, &cq.h_cq));
	self = pair_towards(cq).b;
	for (uint32_t i = 0; i <= create.size; i++)
		post_recv(&self, .id = i);
	endpoint_force(&self, IB_QPS_ERROR);
	assert_soon(ib_peek_cq(cq.h_cq, &count) != IB_SUCCESS || count == create.size);
	cq_arm(cq, false);
	return cq;
}

TEST(events_come_one_at_a_time_and_destroy_does_not_wait_for_queued_ones)
{
	struct gate *gate = test_alloc(sizeof(*gate));
	struct cq doomed;

	overrun_cq(gate);
	assert_soon(gate->entered == 1);
	doomed = overrun_cq(gate);
	overrun_cq(gate);
	assert_stays(gate->entered == 1);

	assert_ok(ib_destroy_cq(doomed.h_cq, ib_sync_destroy));
	assert_int_equal(gate->left, 0);
	gate->open = true;
	assert_soon(gate->left == 2);
	assert_stays(gate->entered == 2);
}
