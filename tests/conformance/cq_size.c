/* Creating a CQ, its capacity, overruns and resizing. */
#include "work.h"

static void AL_API ignore(ib_cq_handle_t h_cq, void *context)
{
}

static ib_api_status_t try_create(ib_cq_create_t create)
{
	ib_cq_handle_t h_cq = NULL;
	uint32_t asked = create.size;
	ib_api_status_t status = ib_create_cq(here->ca.h_ca, &create, NULL, NULL, &h_cq);
	uint32_t size = asked;

	if (status == IB_SUCCESS)
		require_ok(ib_query_cq(h_cq, &size));
	require(create.size == size && size >= asked, "asked for %u, told %u, then %u",
		(unsigned)asked, (unsigned)create.size, (unsigned)size);
	return status;
}

TEST(cq_needs_exactly_one_means_of_notification)
{
	cl_waitobj_handle_t h_wait = wait_object_new(false);

	assert_status(try_create((ib_cq_create_t){ 8, NULL, NULL }), IB_INVALID_SETTING);
	assert_status(try_create((ib_cq_create_t){ 8, ignore, h_wait }), IB_INVALID_SETTING);
	assert_ok(try_create((ib_cq_create_t){ 8, ignore, NULL }));
	assert_ok(try_create((ib_cq_create_t){ 8, NULL, h_wait }));
}

TEST(size_runs_from_one_to_the_limit)
{
	uint32_t limit = here->ca.attr.max_cqes;

	assert_status(try_create((ib_cq_create_t){ 0, ignore, NULL }), IB_INVALID_CQ_SIZE);
	assert_status(try_create((ib_cq_create_t){ limit + 1, ignore, NULL }), IB_INVALID_CQ_SIZE);
	assert_ok(try_create((ib_cq_create_t){ 1, ignore, NULL }));
	assert_ok(try_create((ib_cq_create_t){ 100, ignore, NULL }));
	assert_ok(try_create((ib_cq_create_t){ limit, ignore, NULL }));
}

/* The receiver's CQ is small, and its queue far from full when the CQ is. */
static struct pair pair_with_small_cq(void)
{
	there->config.cq_size = 5;
	there->config.depth = 200;
	return rc_pair();
}

PAIR_TEST(cq_holds_its_whole_capacity_wherever_the_ring_stands)
{
	struct pair p = pair_with_small_cq();
	struct cq cq = p.b.recv_cq;

	for (int round = 0; round < 10; round++) {
		deliver(&p, 0, cq.size);
		assert_soon(cq_count(cq) == cq.size);
		expect_delivered(&p, 0, cq.size);
		assert_traffic_flows(&p);
	}
	assert_int_equal(events_seen(there, cq.events, IB_AE_CQ_OVERFLOW), 0);
}

static bool overrun_reported(struct cq cq)
{
	return events_seen(cq.host, cq.events, IB_AE_CQ_OVERFLOW) > 0;
}

static void require_overflow_for_good(struct cq cq)
{
	ib_wc_t wc;

	for (int i = 0; i < 2; i++)
		assert_status(cq_take(cq, &wc, PATIENCE_MS), IB_OVERFLOW);
	assert_int_equal(events_seen(cq.host, cq.events, IB_AE_CQ_OVERFLOW), 1);
}

PAIR_TEST(overrun_by_receives_is_reported_and_overwrites_nothing)
{
	struct pair p = pair_with_small_cq();
	struct cq cq = p.b.recv_cq;

	deliver(&p, 0, cq.size);
	cq_arm(cq, true);
	post_recv(&p.b, .id = 999);
	post_send(&p.a, .options = IB_SEND_OPT_SOLICITED);
	assert_notified(cq);
	assert_soon(overrun_reported(cq));
	expect_delivered(&p, 0, cq.size);
	require_overflow_for_good(cq);
}

TEST(overrun_by_sends_is_reported_and_overwrites_nothing)
{
	struct pair p = pair_with_small_cq();
	struct cq cq = p.b.send_cq;
	ib_wc_t entry;
	ib_wc_t *free_list = wc_list(&entry, 1, 0x5a);
	ib_wc_t *done = &entry;
	uint32_t count;

	for (uint64_t id = 0; id <= cq.size; id++)
		post_send(&p.b, .id = id, .type = WR_RDMA_WRITE);
	/* An adapter may notice an overrun only when the CQ is looked at. */
	assert_soon((ib_peek_cq(cq.h_cq, &count), overrun_reported(cq)));
	assert_ptr_equal(cq.events->last_handle, cq.h_cq);
	for (uint64_t id = 0; id < cq.size; id++)
		expect_done(&p.b, id, IB_WC_RDMA_WRITE, 0);
	require_overflow_for_good(cq);

	assert_status(ib_poll_cq(cq.h_cq, &free_list, &done), IB_OVERFLOW);
	assert_null(done);
	assert_ptr_equal(free_list, &entry);
	assert_int_equal(entry.wr_id, 0x5a5a5a5a5a5a5a5aU);
}

TEST(flood_into_a_small_cq_is_reported_and_spares_other_cqs)
{
	struct pair p = pair_with_small_cq();
	struct pair other = rc_pair();
	uint64_t next = 0;
	ib_wc_t wc;

	for (uint64_t id = 0; id < 200; id++)
		post_recv(&p.b, .id = id);
	endpoint_force(&p.b, IB_QPS_ERROR);
	assert_soon((ib_peek_cq(p.b.recv_cq.h_cq, &wc.length), overrun_reported(p.b.recv_cq)));
	while (cq_take(p.b.recv_cq, &wc, PATIENCE_MS) == IB_SUCCESS)
		assert_int_equal(wc.wr_id, next++);
	assert_int_equal(next, p.b.recv_cq.size);
	require_overflow_for_good(p.b.recv_cq);
	assert_traffic_flows(&other);
}

static uint32_t resize(struct cq cq, uint32_t wanted)
{
	uint32_t size = wanted;
	uint32_t queried;

	require_ok(ib_modify_cq(cq.h_cq, &size));
	require_ok(ib_query_cq(cq.h_cq, &queried));
	require(size >= wanted && size == queried, "the new size is wrong");
	return size;
}

static struct pair resizable_pair(void)
{
	skip_unless(host_offers(there, IB_CA_FEATURE_RESIZE_CQ));
	return pair_with_small_cq();
}

TEST(growing_keeps_completions_and_gives_the_room)
{
	struct pair p = resizable_pair();
	uint32_t size;

	/* The waiting entries straddle the end of a small ring. */
	for (int i = 0; i < 6; i++)
		assert_traffic_flows(&p);
	deliver(&p, 0, 4);
	size = resize(p.b.recv_cq, 100);
	deliver(&p, 4, size - 4);
	assert_soon(cq_count(p.b.recv_cq) == size);
	expect_delivered(&p, 0, size);
}

TEST(shrinking_keeps_completions_or_is_refused)
{
	struct pair p = resizable_pair();
	uint32_t large = resize(p.b.recv_cq, 100);
	uint32_t size = 19;

	deliver(&p, 0, 20);
	assert_soon(cq_count(p.b.recv_cq) == 20);
	assert_status(ib_modify_cq(p.b.recv_cq.h_cq, &size), IB_OVERFLOW);
	assert_ok(ib_query_cq(p.b.recv_cq.h_cq, &size));
	assert_int_equal(size, large);

	resize(p.b.recv_cq, 20);
	expect_delivered(&p, 0, 20);
	assert_traffic_flows(&p);
}

TEST(resizing_keeps_the_cq_armed)
{
	struct pair p = resizable_pair();

	cq_arm(p.b.recv_cq, false);
	resize(p.b.recv_cq, 100);
	deliver(&p, 0, 1);
	assert_notified(p.b.recv_cq);
}

TEST(resizing_past_the_limits_is_refused)
{
	struct pair p = resizable_pair();
	uint32_t sizes[] = { 0, there->ca.attr.max_cqes + 1 };

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		assert_status(ib_modify_cq(p.b.recv_cq.h_cq, &sizes[i]), IB_INVALID_CQ_SIZE);
		assert_ok(ib_query_cq(p.b.recv_cq.h_cq, &sizes[i]));
		assert_int_equal(sizes[i], p.b.recv_cq.size);
	}
}

TEST(resizing_works_just_where_the_features_say)
{
	bool offered = host_offers(here, IB_CA_FEATURE_RESIZE_CQ);
	uint32_t size = 1000;

	assert_status(ib_modify_cq(cq_new(here).h_cq, &size),
		      offered ? IB_SUCCESS : IB_UNSUPPORTED);
}
