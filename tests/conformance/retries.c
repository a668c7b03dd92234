/* A receiver that is not ready, and one that does not answer. */
#include "work.h"

static void require_rnr_failure(uint8_t retries, size_t size)
{
	struct buffer source = buffer_filled(here, size, 1);
	struct pair p;

	test_case("%u retries, %zu bytes", retries, size);
	here->config.rnr_retries = retries;
	p = rc_pair();
	post_send(&p.a, .id = 1, .local = { source });
	post_send(&p.a, .id = 2, .local = { source });
	expect_failed(&p.a, 1, IB_WC_SEND, IB_WCS_RNR_RETRY_ERR);
	expect_flushed(&p.a, 2, IB_WC_SEND);
	assert_state(&p.a, IB_QPS_ERROR);

	/* The failed message is gone for good, and the receiver is none the worse. */
	post_recv(&p.b, .local = { buffer_new(there, size) });
	assert_no_completion(p.b.recv_cq);
	assert_state(&p.b, IB_QPS_RTS);
}

PAIR_TEST(rnr_with_no_retries_fails_the_sender)
{
	require_rnr_failure(0, 8);
	require_rnr_failure(0, 100 * KIB);
}

PAIR_TEST(rnr_retries_run_out)
{
	require_rnr_failure(1, 8);
	require_rnr_failure(6, 100 * KIB);
}

PAIR_TEST(only_the_send_past_the_last_receive_fails)
{
	struct pair p;

	here->config.rnr_retries = 0;
	p = rc_pair();
	for (uint64_t id = 0; id < 5; id++)
		post_recv(&p.b, .id = id);
	for (uint64_t id = 0; id < 6; id++)
		post_send(&p.a, .id = id);
	for (uint64_t id = 0; id < 5; id++)
		expect_done(&p.a, id, IB_WC_SEND, 0);
	expect_failed(&p.a, 5, IB_WC_SEND, IB_WCS_RNR_RETRY_ERR);
	expect_delivered(&p, 0, 5);
}

PAIR_TEST(rnr_retries_wait_for_the_receivers_timer)
{
	uint64_t start;
	struct pair p;

	here->config.rnr_retries = 3;
	there->config.rnr_timer = 20; /* 10.24 ms */
	p = rc_pair();
	start = cl_get_time_stamp();
	post_send(&p.a, .id = 1);
	expect_failed(&p.a, 1, IB_WC_SEND, IB_WCS_RNR_RETRY_ERR);
	/* Three waits, less what a coarse clock may round off. */
	assert_that(ms_since(start) >= 20);
}

MEMORY_TEST(endless_rnr_retry_succeeds_after_a_late_receive)
{
	struct pair p = rc_pair();

	for (size_t size = 8; size <= 128 * KIB; size *= 128) {
		struct buffer source = buffer_filled(here, size, size);
		struct buffer target = buffer_new(there, size);
		struct buffer written = buffer_new(there, size);

		test_case("%zu bytes", size);
		post_send(&p.a, .id = 1, .local = { source });
		post_send(&p.a, .id = 2, .type = WR_RDMA_WRITE, .local = { source },
			  .remote = written);
		assert_no_completion(p.a.send_cq);
		assert_blank(written);

		/* The sender calls nothing until the receiver has its message. */
		post_recv(&p.b, .id = 3, .local = { target });
		expect_done(&p.b, 3, IB_WC_RECV, size);
		assert_holds(target, size);
		expect_done(&p.a, 1, IB_WC_SEND, size);
		expect_done(&p.a, 2, IB_WC_RDMA_WRITE, size);
		assert_holds(written, size);
	}
}

/* False if we were too slow to post the receive before the last retry. */
static bool late_receive_is_used(void)
{
	const uint64_t five_waits_ms = 600;
	struct pair p = rc_pair();
	uint64_t start = cl_get_time_stamp();

	post_send(&p.a, .id = 1);
	cl_thread_suspend(QUIET_MS);
	post_recv(&p.b, .id = 2);
	if (ms_since(start) > five_waits_ms)
		return false;
	expect_done(&p.a, 1, IB_WC_SEND, 0);
	expect_done(&p.b, 2, IB_WC_RECV, 0);
	return true;
}

PAIR_TEST(finite_rnr_retry_succeeds_if_a_receive_comes_in_time)
{
	here->config.rnr_retries = 6;
	there->config.rnr_timer = 27; /* 123 ms */
	assert_soon(late_receive_is_used());
}

PAIR_TEST(write_with_immediate_needs_a_receive)
{
	struct pair p;

	here->config.rnr_retries = 0;
	p = rc_pair();
	post_send(&p.a, .id = 1, .type = WR_RDMA_WRITE, .immediate = 1,
		  .local = { buffer_new(here, 8) }, .remote = buffer_new(there, 8));
	expect_failed(&p.a, 1, IB_WC_RDMA_WRITE, IB_WCS_RNR_RETRY_ERR);
}

PAIR_TEST(qp_that_waits_for_a_receive_holds_up_no_other)
{
	struct pair stuck = rc_pair();
	struct pair other = pair_beside(&stuck);

	post_send(&stuck.a, .id = 1);
	assert_traffic_flows(&other);
	post_recv(&stuck.b, .id = 2);
	expect_done(&stuck.a, 1, IB_WC_SEND, 0);
}

/* Every operation must time out once the peer has left RTS for `state`; 0 destroys it. */
static void require_timeouts(ib_qp_state_t state)
{
	for (ib_wr_type_t type = WR_SEND; type <= WR_RDMA_READ; type++) {
		struct buffer local = buffer_filled(here, 64, 1);
		struct buffer remote = buffer_new(there, 64);
		struct pair p;

		test_case("%s", ib_get_wr_type_str(type));
		host_make_impatient(here);
		p = rc_pair();
		post_recv(&p.b, .local = { remote });
		if (state)
			endpoint_force(&p.b, state);
		else
			endpoint_destroy(&p.b);
		post_send(&p.a, .id = 1, .type = type, .local = { local }, .remote = remote);
		post_send(&p.a, .id = 2);
		expect_failed(&p.a, 1, completion_type(type), IB_WCS_TIMEOUT_RETRY_ERR);
		expect_flushed(&p.a, 2, IB_WC_SEND);
		assert_holds(local, 1);
		assert_blank(remote);
	}
}

PAIR_TEST(requests_to_a_destroyed_qp_time_out)
{
	require_timeouts(0);
}

PAIR_TEST(requests_to_a_reset_qp_time_out)
{
	require_timeouts(IB_QPS_RESET);
}

PAIR_TEST(requests_to_a_failed_qp_time_out)
{
	require_timeouts(IB_QPS_ERROR);
}
