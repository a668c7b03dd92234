/* Completion and event callbacks, and their races with destruction. */
#include "fixture.h"

/* A callback's context. The callback stops at the gate, then does `action`, if there is one. */
struct gate {
	atomic_int entered, left;
	atomic_bool open;
	ib_api_status_t (*action)(void *target);
	void *target;
	ib_api_status_t status;
};

static void AL_API pass_gate(void *context)
{
	struct gate *gate = context;

	gate->entered++;
	while (!gate->open)
		cl_thread_suspend(1);
	if (gate->action)
		gate->status = gate->action(gate->target);
	gate->left++;
}

static void AL_API gated_completion(ib_cq_handle_t cq, void *context)
{
	pass_gate(context);
}

static void AL_API gated_event(ib_async_event_rec_t *event)
{
	pass_gate(event->context);
}

/* Returns once the CQ's callback has reached the gate. */
static ib_cq_handle_t cq_at(struct gate *gate)
{
	ib_cq_handle_t cq = new_cq(gated_completion, NULL, gate);

	mock.cq->always_due = true;
	assert_ok(ib_rearm_cq(cq, FALSE));
	assert_soon(gate->entered == 1);
	return cq;
}

static ib_api_status_t outcome(struct gate *gate)
{
	gate->open = true;
	assert_soon(gate->left == 1);
	return gate->status;
}

static ib_api_status_t destroy_cq(void *cq)
{
	return ib_destroy_cq(cq, ib_sync_destroy);
}

static ib_api_status_t destroy_qp(void *qp)
{
	return ib_destroy_qp(qp, ib_sync_destroy);
}

static ib_api_status_t dealloc_pd(void *pd)
{
	return ib_dealloc_pd(pd, ib_sync_destroy);
}

static ib_api_status_t close_instance(void *al)
{
	return ib_close_al(al);
}

MOCK_TEST(slow_callbacks_stall_no_other_cq)
{
	struct gate gates[24] = { 0 };

	for (size_t i = 0; i < COUNT_OF(gates); i++)
		cq_at(&gates[i]);
	for (size_t i = 0; i < COUNT_OF(gates); i++)
		assert_ok(outcome(&gates[i]));
	close_al();
}

MOCK_TEST(notifications_during_a_callback_bring_one_more_after_it)
{
	struct gate gate = { 0 }, later = { .open = true };
	ib_cq_handle_t cq = cq_at(&gate);

	for (int i = 0; i < 5; i++)
		assert_ok(ib_rearm_cq(cq, FALSE));
	cq_at(&later);
	assert_int_equal(gate.entered, 1);
	gate.open = true;
	assert_soon(gate.left == 2);
	close_al();
	assert_int_equal(gate.entered, 2);
}

MOCK_TEST(destroy_waits_for_the_running_callback_and_cancels_the_next)
{
	struct gate gate = { 0 }, later = { .open = true };
	ib_cq_handle_t cq = cq_at(&gate);
	ib_qp_handle_t qp = new_qp(RC, cq, cq);

	assert_ok(ib_rearm_cq(cq, FALSE));
	assert_ok(ib_destroy_cq(cq, NULL));
	assert_status(ib_rearm_cq(cq, FALSE), IB_INVALID_CQ_HANDLE);
	assert_status(ib_destroy_cq(cq, NULL), IB_INVALID_CQ_HANDLE);
	assert_status(try_step(qp, IB_QPS_INIT), IB_INVALID_QP_HANDLE);
	cq_at(&later);
	assert_int_equal(mock.destroyed_count, 0);
	gate.open = true;
	close_al();
	assert_int_equal(gate.entered, 1);
	assert_int_equal(gate.left, 1);
}

MOCK_TEST(blocking_destroy_from_its_own_callback_is_refused)
{
	struct gate gate = { .action = destroy_cq };

	gate.target = cq_at(&gate);
	assert_status(outcome(&gate), IB_INVALID_STATE);
	assert_ok(destroy_cq(gate.target));
}

MOCK_TEST(closing_the_instance_from_a_callback_is_refused)
{
	struct gate gate = { .action = close_instance, .target = f.al };

	cq_at(&gate);
	assert_status(outcome(&gate), IB_INVALID_STATE);
	assert_int_equal(mock.destroyed_count, 0);
	close_al();
}

MOCK_TEST(blocking_destroy_from_a_destroy_callback_below_is_refused)
{
	struct gate gate = { .action = close_instance, .target = f.al };

	assert_ok(ib_destroy_cq(new_cq(ignore_completion, NULL, &gate), pass_gate));
	assert_status(outcome(&gate), IB_INVALID_STATE);
	close_al();
}

MOCK_TEST(cq_callback_may_destroy_its_qp)
{
	struct gate gate = { .action = destroy_qp };
	ib_cq_handle_t cq = cq_at(&gate);

	gate.target = new_qp(RC, cq, cq);
	assert_ok(outcome(&gate));
	assert_string_equal(mock.destroyed, "Q");
	close_al();
}

MOCK_TEST(cq_destroy_callback_may_destroy_the_pd_of_its_qps)
{
	struct gate gate = { .action = dealloc_pd, .target = f.pd };
	ib_cq_handle_t cq = new_cq(ignore_completion, NULL, &gate);

	new_qp(RC, cq, cq);
	assert_ok(ib_destroy_cq(cq, pass_gate));
	assert_ok(outcome(&gate));
	close_al();
}

MOCK_TEST(waiting_for_a_qp_that_waits_for_this_callback_is_refused)
{
	struct gate gate = { .action = dealloc_pd, .target = f.pd };
	ib_cq_handle_t cq = cq_at(&gate);

	new_qp(RC, cq, cq);
	assert_ok(ib_destroy_cq(cq, NULL));
	assert_status(outcome(&gate), IB_INVALID_STATE);
	close_al();
}

MOCK_TEST(of_two_callbacks_that_destroy_each_other_one_is_refused)
{
	struct gate first = { .action = destroy_cq }, second = { .action = destroy_cq };
	uint32_t size;

	second.target = cq_at(&first);
	first.target = cq_at(&second);
	first.open = true;
	assert_soon(ib_query_cq(first.target, &size) == IB_INVALID_CQ_HANDLE);
	assert_status(outcome(&second), IB_INVALID_STATE);
	assert_ok(outcome(&first));
	close_al();
}

static struct {
	ib_async_event_rec_t records[300];
	atomic_int count;
} events;

static void AL_API record_event(ib_async_event_rec_t *event)
{
	events.records[events.count] = *event;
	events.count++;
}

MOCK_TEST(events_of_all_objects_come_in_one_order)
{
	ib_qp_create_t request = qp_request(RC, f.cq, f.cq);
	ib_ci_sink_t sinks[3];
	ib_ca_handle_t ca;
	ib_qp_handle_t qp;
	ib_cq_handle_t cq = new_cq(ignore_completion, record_event, &sinks[1]);

	assert_ok(ib_open_ca(f.al, MOCK_GUID, record_event, &sinks[0], &ca));
	assert_ok(ib_create_qp(f.pd, &request, &sinks[2], record_event, &qp));
	sinks[0] = mock.ca.ci.sink;
	sinks[1] = mock.cq->sink;
	sinks[2] = mock.qp->sink;
	events.count = 0;
	for (int i = 0; i < 300; i++)
		sinks[i % 3].event(sinks[i % 3].context, 1 + i % 31, (uint8_t)i);
	assert_soon(events.count == 300);
	for (int i = 0; i < 300; i++) {
		assert_int_equal(events.records[i].code, 1 + i % 31);
		assert_int_equal(events.records[i].port_number, (uint8_t)i);
		assert_ptr_equal(events.records[i].context, &sinks[i % 3]);
	}
	assert_ptr_equal(events.records[0].handle.h_ca, ca);
	assert_ptr_equal(events.records[1].handle.h_cq, cq);
	assert_ptr_equal(events.records[2].handle.h_qp, qp);
}

static void raise_event(const struct mock_cq *cq)
{
	cq->sink.event(cq->sink.context, IB_AE_CQ_OVERFLOW, 0);
}

MOCK_TEST(destroy_drops_undelivered_events_and_the_stream_goes_on)
{
	struct gate gate = { 0 };
	ib_cq_handle_t survivor;
	ib_cq_handle_t cq;

	events.count = 0;
	new_cq(ignore_completion, gated_event, &gate);
	raise_event(mock.cq);
	assert_soon(gate.entered == 1);
	cq = new_cq(ignore_completion, record_event, NULL);
	raise_event(mock.cq);
	raise_event(mock.cq);
	survivor = new_cq(ignore_completion, record_event, NULL);
	raise_event(mock.cq);
	assert_ok(destroy_cq(cq));
	gate.open = true;
	assert_soon(events.count == 1);
	assert_ptr_equal(events.records[0].handle.h_cq, survivor);
	close_al();
}

MOCK_TEST(repeats_merge_and_the_latest_state_is_heard_last)
{
	const ib_ci_sink_t sink = mock.ca.ci.sink;
	struct gate gate = { 0 };
	ib_ca_handle_t ca;

	events.count = 0;
	new_cq(ignore_completion, gated_event, &gate);
	raise_event(mock.cq);
	assert_soon(gate.entered == 1);
	assert_ok(ib_open_ca(f.al, MOCK_GUID, record_event, NULL, &ca));
	sink.event(sink.context, IB_AE_PORT_DOWN, 2);
	for (int i = 0; i <= 100000; i++)
		sink.event(sink.context, i % 2 ? IB_AE_PORT_ACTIVE : IB_AE_PORT_DOWN, 1);
	sink.event(sink.context, IB_AE_LID_CHANGE, 1);
	gate.open = true;
	assert_soon(events.count >= 4);
	close_al();
	assert_int_equal(events.count, 4);
	assert_int_equal(events.records[0].port_number, 2);
	assert_int_equal(events.records[1].code, IB_AE_PORT_ACTIVE);
	assert_int_equal(events.records[2].code, IB_AE_PORT_DOWN);
	assert_int_equal(events.records[3].code, IB_AE_LID_CHANGE);
}

MOCK_TEST(wait_object_is_signalled_until_destroy_is_called)
{
	struct gate gate = { 0 };
	ib_cq_create_t create = { .size = 1 };
	ib_cq_handle_t cq;

	assert_int_equal(cl_waitobj_create(FALSE, &create.h_wait_obj), CL_SUCCESS);
	assert_ok(ib_create_cq(f.ca, &create, &gate, gated_event, &cq));
	mock.cq->always_due = true;
	assert_ok(ib_rearm_cq(cq, FALSE));
	assert_int_equal(cl_waitobj_wait_on(create.h_wait_obj, 0, FALSE), CL_SUCCESS);

	raise_event(mock.cq);
	assert_soon(gate.entered == 1);
	assert_ok(ib_destroy_cq(cq, NULL));
	gate.open = true;
	close_al();
	assert_int_equal(cl_waitobj_wait_on(create.h_wait_obj, 0, FALSE), CL_TIMEOUT);
	cl_waitobj_destroy(create.h_wait_obj);
}

/* One of several CQs whose callback keeps itself going, and uses its siblings as it does. */
struct storm {
	atomic_int calls, inside, overlaps;
	ib_qp_handle_t qp;
};

static void AL_API rage(ib_cq_handle_t cq, void *context)
{
	struct storm *storm = context;
	ib_pd_handle_t pd;

	storm->overlaps += storm->inside++;
	ib_rearm_cq(cq, FALSE);
	ib_post_send(storm->qp, &(ib_send_wr_t){ .wr_type = WR_SEND }, NULL);
	if (ib_alloc_pd(f.ca, IB_PDT_NORMAL, NULL, &pd) == IB_SUCCESS) {
		try_reg_mem(pd, f.buffer, 1, 0);
		ib_dealloc_pd(pd, storm->calls % 2 ? NULL : ib_sync_destroy);
	}
	storm->calls++;
	storm->inside--;
}

MOCK_TEST(closing_amid_callbacks_leaves_nothing_and_calls_nothing_after)
{
	for (int round = 0; round < 28; round++) {
		struct storm storms[4] = { 0 };

		for (size_t i = 0; i < COUNT_OF(storms); i++) {
			ib_cq_handle_t cq = new_cq(rage, NULL, &storms[i]);

			storms[i].qp = qp_in(RC, IB_QPS_RTS);
			mock.cq->always_due = true;
			assert_ok(ib_rearm_cq(cq, FALSE));
		}
		assert_soon(storms[round % 4].calls >= round % 7);
		if (round % 3 == 0)
			assert_ok(ib_close_ca(f.ca, NULL));
		fixture_close();
		for (size_t i = 0; i < COUNT_OF(storms); i++)
			assert_int_equal(storms[i].inside + storms[i].overlaps, 0);
		fixture_open();
	}
}

static void CL_API open_and_close(void *failures)
{
	for (int i = 0; i < 200; i++) {
		ib_al_handle_t al = NULL;
		ib_ca_handle_t ca = NULL;

		*(atomic_int *)failures += ib_ci_open_al(mock_load, &al) != IB_SUCCESS;
		*(atomic_int *)failures += ib_open_ca(al, MOCK_GUID, NULL, NULL, &ca) != IB_SUCCESS;
		*(atomic_int *)failures += ib_close_ca(ca, NULL) != IB_SUCCESS;
		*(atomic_int *)failures += ib_close_al(al) != IB_SUCCESS;
	}
}

MOCK_TEST(threads_open_and_close_instances_side_by_side)
{
	atomic_int failures = 0;

	close_al();
	run_on_threads(open_and_close, &failures, 0, 3);
	assert_int_equal(failures, 0);
}
