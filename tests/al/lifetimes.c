/* The object tree: who dies with whom, in what order, and how adapters come and go. */
#include "fixture.h"

static void AL_API count(void *context)
{
	++*(atomic_int *)context;
}

MOCK_TEST(parent_destroys_children_newest_first)
{
	new_mr(f.pd, f.buffer, 1);
	new_qp(RC, f.cq, f.cq);
	new_av(f.pd);
	assert_ok(ib_dealloc_pd(f.pd, ib_sync_destroy));
	assert_string_equal(mock.destroyed, "AQMP");
}

MOCK_TEST(closing_a_ca_destroys_qps_before_their_cqs_and_pd)
{
	new_qp(RC, f.cq, new_cq(ignore_completion, NULL, NULL));
	assert_ok(ib_close_ca(f.ca, ib_sync_destroy));
	assert_string_equal(mock.destroyed, "QCCP");
}

MOCK_TEST(destroying_a_cq_destroys_only_the_qps_that_use_it)
{
	ib_cq_handle_t cq = new_cq(ignore_completion, NULL, NULL);
	ib_qp_handle_t bystander = new_qp(RC, f.cq, f.cq);

	new_qp(RC, cq, f.cq);
	new_qp(RC, f.cq, cq);
	new_qp(RC, cq, cq);
	assert_ok(ib_destroy_cq(cq, ib_sync_destroy));
	assert_string_equal(mock.destroyed, "QQQC");
	assert_int_equal(query_qp(bystander).state, IB_QPS_RESET);
}

MOCK_TEST(destroy_without_a_callback_finishes_in_the_background)
{
	new_av(f.pd);
	assert_ok(ib_dealloc_pd(f.pd, NULL));
	assert_soon(mock.objects == 1);
}

MOCK_TEST(destroy_callback_comes_once_with_the_context)
{
	atomic_int calls = 0;
	ib_cq_handle_t cq = new_cq(ignore_completion, NULL, &calls);

	new_qp(RC, cq, cq);
	assert_ok(ib_destroy_cq(cq, count));
	assert_soon(atomic_load(&calls) == 1);
	assert_string_equal(mock.destroyed, "QC");
	close_al();
	assert_int_equal(calls, 1);
}

MOCK_TEST(blocking_destroy_waits_for_earlier_destroys_of_children)
{
	atomic_int calls = 0;

	for (int i = 0; i < 32; i++)
		assert_ok(ib_destroy_cq(new_cq(ignore_completion, NULL, &calls), count));
	assert_ok(ib_close_ca(f.ca, ib_sync_destroy));
	assert_int_equal(calls, 32);
	assert_int_equal(mock.objects, 0);
}

MOCK_TEST(adapters_stay_until_the_last_instance_closes)
{
	ib_al_handle_t second;
	ib_ca_handle_t ca;

	assert_ok(ib_ci_open_al(mock_load, &second));
	assert_int_equal(mock.loads, 1);
	assert_ok(ib_open_ca(second, MOCK_GUID, NULL, NULL, &ca));
	new_pd(ca);
	close_al();
	assert_int_equal(mock.objects, 1);
	assert_int_equal(mock.ca.closes, 0);
	assert_ok(ib_close_al(second));
	assert_int_equal(mock.ca.closes, 1);
}

static ib_api_status_t AL_API load_then_fail(void)
{
	mock_load();
	return IB_NOT_FOUND;
}

MOCK_TEST(failed_load_deregisters_what_it_registered)
{
	close_al();
	assert_status(ib_ci_open_al(load_then_fail, &f.al), IB_NOT_FOUND);
	assert_null(f.al);
	assert_int_equal(mock.ca.closes, 2);
}

MOCK_TEST(ca_that_was_not_loaded_outlives_the_instances)
{
	struct mock_ca other;
	ib_ca_handle_t ca;

	mock_ca_init(&other, 7);
	assert_ok(ib_ci_register_ca(&other.ci));
	close_al();
	assert_ok(ib_ci_open_al(NULL, &f.al));
	assert_ok(ib_open_ca(f.al, 7, NULL, NULL, &ca));
	new_av(new_pd(ca));
	assert_int_equal(other.closes, 0);

	ib_ci_deregister_ca(&other.ci);
	assert_int_equal(other.closes, 1);
	assert_int_equal(mock.objects, 0);
	assert_status(ib_open_ca(f.al, 7, NULL, NULL, &ca), IB_INVALID_GUID);
}

MOCK_TEST(registration_refuses_a_bad_ca_and_does_not_close_it)
{
	ib_ci_ops_t ops = mock_ops;
	struct mock_ca other;

	mock_ca_init(&other, MOCK_GUID);
	assert_status(ib_ci_register_ca(&other.ci), IB_INVALID_GUID);
	ib_ci_deregister_ca(&other.ci);
	other.ci.guid = 7;
	other.ci.version++;
	assert_status(ib_ci_register_ca(&other.ci), IB_UNSUPPORTED);
	other.ci.version--;
	ops.destroy_qp = NULL;
	other.ci.ops = &ops;
	assert_status(ib_ci_register_ca(&other.ci), IB_INVALID_PARAMETER);
	assert_int_equal(other.closes + mock.ca.closes, 0);
}

MOCK_TEST(limit_counts_every_handle_and_comes_back)
{
	ib_ca_handle_t second = new_ca();
	ib_pd_handle_t pd = NULL;

	for (int i = 1; i < MOCK_MAX_OBJECTS; i++)
		new_pd(second);
	assert_status(ib_alloc_pd(f.ca, IB_PDT_NORMAL, NULL, &pd), IB_INSUFFICIENT_RESOURCES);
	assert_null(pd);
	assert_ok(ib_close_ca(second, ib_sync_destroy));
	for (int i = 1; i < MOCK_MAX_OBJECTS; i++)
		new_pd(f.ca);
}
