/* What ERROR, RESET and destruction do to outstanding requests and to completions. */
#include "work.h"

PAIR_TEST(error_state_flushes_every_request_in_order_with_its_type)
{
	struct buffer local = buffer_new(here, 8);
	struct buffer remote = buffer_new(there, 8);
	ib_wr_type_t last = here->ca.attr.atomicity == IB_ATOMIC_NONE ? WR_RDMA_READ : WR_FETCH_ADD;
	struct pair p = rc_pair();

	/* The first send finds no receive, and holds up the rest. */
	for (ib_wr_type_t type = WR_SEND; type <= last; type++) {
		post_send(&p.a, .id = type, .type = type, .unsignalled = type % 2,
			  .local = { local }, .remote = remote);
		post_recv(&p.a, .id = 100 + type, .local = { local });
	}
	endpoint_force(&p.a, IB_QPS_ERROR);
	for (ib_wr_type_t type = WR_SEND; type <= last; type++) {
		expect_flushed(&p.a, type, completion_type(type));
		expect_flushed(&p.a, 100 + type, IB_WC_RECV);
	}
	assert_no_completion(p.a.send_cq);
	assert_no_completion(p.a.recv_cq);
	assert_blank(local);
}

TEST(flushes_of_several_qps_on_one_cq_keep_their_identity)
{
	struct cq cq = cq_new(here);
	struct endpoint qps[3];
	/* An id holds the QP's index, the queue (1 for receives) and the position, a digit each. */
	uint64_t taken[COUNT_OF(qps)][2] = { { 0 } };

	for (uint64_t i = 0; i < COUNT_OF(qps); i++) {
		qps[i] = endpoints_connect(endpoint_on(cq, cq, IB_QPT_RELIABLE_CONN),
					   endpoint_new(there, IB_QPT_RELIABLE_CONN))
				 .a;
		for (uint64_t n = 0; n < 4; n++) {
			post_send(&qps[i], .id = 100 * i + n);
			post_recv(&qps[i], .id = 100 * i + 10 + n);
		}
	}
	for (size_t i = 0; i < COUNT_OF(qps); i++)
		endpoint_force(&qps[i], IB_QPS_ERROR);
	for (size_t n = 0; n < COUNT_OF(qps) * 8; n++) {
		ib_wc_t wc = MARKED(cq_next(cq));
		uint64_t qp = wc.wr_id / 100;
		uint64_t queue = wc.wr_id / 10 % 10;

		assert_that(qp < COUNT_OF(qps) && queue < 2);
		assert_int_equal(wc.status, IB_WCS_WR_FLUSHED_ERR);
		assert_int_equal(wc.wc_type, queue ? IB_WC_RECV : IB_WC_SEND);
		assert_int_equal(wc.local_qp, qps[qp].attr.num);
		assert_int_equal(wc.wr_id % 10, taken[qp][queue]++);
	}
	assert_no_completion(cq);
}

static void require_late_requests_flush(const struct endpoint *self)
{
	/* More than the queues hold, to show that flushes free their slots. */
	for (uint64_t id = 0; id < 2 * self->attr.sq_depth + 1; id++) {
		post_send(self, .id = id, .unsignalled = id % 2);
		post_recv(self, .id = id);
		expect_flushed(self, id, IB_WC_SEND);
		expect_flushed(self, id, IB_WC_RECV);
	}
}

TEST(requests_posted_in_the_error_state_are_flushed)
{
	struct pair pairs[2];

	here->config.depth = 4;
	pairs[0] = rc_pair();
	pairs[1] = ud_pair();
	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		test_case("%s", ib_get_qp_type_str(pairs[i].a.attr.qp_type));
		endpoint_force(&pairs[i].a, IB_QPS_ERROR);
		require_late_requests_flush(&pairs[i].a);
	}
}

TEST(qp_that_never_reached_rts_flushes_too)
{
	here->config.depth = 4;
	for (ib_qp_state_t state = IB_QPS_INIT; state <= IB_QPS_RTR; state *= 2) {
		struct endpoint self = endpoint_new(here, IB_QPT_RELIABLE_CONN);

		test_case("from state %u", (unsigned)state);
		endpoint_raise(&self, &self, state);
		post_recv(&self, .id = 1);
		endpoint_force(&self, IB_QPS_ERROR);
		expect_flushed(&self, 1, IB_WC_RECV);
		require_late_requests_flush(&self);
	}
}

PAIR_TEST(failure_comes_after_earlier_successes_and_before_the_flushes)
{
	struct buffer local = buffer_new(here, 8);
	struct buffer remote = buffer_new(there, 8);
	struct buffer outside = slice_from(remote, 1);
	struct pair p;

	here->config.depth = 10;
	p = rc_pair();
	post_recv(&p.a, .id = 50);
	for (uint64_t id = 0; id < 10; id++)
		post_send(&p.a, .id = id, .type = WR_RDMA_WRITE, .unsignalled = id % 2,
			  .local = { local }, .remote = id == 5 ? outside : remote);
	for (uint64_t id = 0; id < 5; id += 2)
		expect_done(&p.a, id, IB_WC_RDMA_WRITE, 8);
	expect_failed(&p.a, 5, IB_WC_RDMA_WRITE, IB_WCS_REM_ACCESS_ERR);
	for (uint64_t id = 6; id < 10; id++)
		expect_flushed(&p.a, id, IB_WC_RDMA_WRITE);
	expect_flushed(&p.a, 50, IB_WC_RECV);
	require_late_requests_flush(&p.a);
}

PAIR_TEST(local_failure_waits_for_the_requests_before_it)
{
	struct pair p = rc_pair();
	struct buffer source = buffer_new(here, 8);

	post_send(&p.a, .id = 1, .local = { source });
	post_send(&p.a, .id = 2, .local = { slice(source, 1, 8) });
	post_recv(&p.b, .id = 3, .local = { buffer_new(there, 8) });
	expect_done(&p.a, 1, IB_WC_SEND, 8);
	expect_failed(&p.a, 2, IB_WC_SEND, IB_WCS_LOCAL_PROTECTION_ERR);
	expect_done(&p.b, 3, IB_WC_RECV, 8);
}

PAIR_TEST(received_messages_come_before_the_flushes)
{
	struct pair p = rc_pair();

	deliver(&p, 0, 3);
	post_recv(&p.b, .id = 3);
	endpoint_force(&p.b, IB_QPS_ERROR);
	expect_delivered(&p, 0, 3);
	expect_flushed(&p.b, 3, IB_WC_RECV);
}

PAIR_TEST(reset_discards_requests_and_the_qp_works_again)
{
	struct buffer stale = buffer_new(there, 200);
	struct pair p = rc_pair();

	for (int round = 0; round < 3; round++) {
		post_send(&p.a, .id = 1);
		endpoint_force(&p.a, IB_QPS_RESET);
		endpoint_force(&p.b, IB_QPS_RESET);
		endpoint_raise(&p.b, &p.a, IB_QPS_INIT);
		post_recv(&p.b, .id = 2, .local = { stale });
		endpoint_force(&p.b, IB_QPS_RESET);
		/* The new connection has the same PSNs, so no old packet may still be on its way.
		 */
		assert_nothing_arrives(&p);
		assert_int_equal(cq_count(p.a.send_cq), 0);

		p = endpoints_connect(p.a, p.b);
		assert_traffic_flows(&p);
	}
	assert_blank(stale);
}

PAIR_TEST(failed_qp_works_again_with_another_peer)
{
	struct pair p = rc_pair();

	post_send(&p.a, .type = WR_RDMA_READ, .local = { buffer_new(here, 8) });
	expect_failed(&p.a, 0, IB_WC_RDMA_READ, IB_WCS_REM_ACCESS_ERR);
	endpoint_force(&p.a, IB_QPS_RESET);
	p = endpoints_connect(p.a, endpoint_new(there, IB_QPT_RELIABLE_CONN));
	assert_traffic_flows(&p);
	assert_traffic_flows((&(struct pair){ p.b, p.a }));
}

/* Leaves three completions on each side. */
static struct pair pair_with_unread_completions(void)
{
	struct pair p = rc_pair();
	struct buffer source = buffer_new(here, 8);
	struct buffer target = buffer_new(there, 8);

	for (uint64_t id = 1; id <= 3; id++) {
		post_recv(&p.b, .id = id, .local = { target });
		post_send(&p.a, .id = id, .local = { slice(source, 0, id) });
	}
	assert_soon(cq_count(p.a.send_cq) == 3);
	return p;
}

static void require_unread_completions(const struct pair *p)
{
	for (uint64_t id = 1; id <= 3; id++) {
		expect_done(&p->a, id, IB_WC_SEND, id);
		expect_done(&p->b, id, IB_WC_RECV, id);
	}
}

PAIR_TEST(completions_outlive_their_qp)
{
	struct pair p = pair_with_unread_completions();
	struct pair heirs;

	endpoint_destroy(&p.a);
	endpoint_destroy(&p.b);
	/* These may get the same numbers and memory. */
	heirs = pair_beside(&p);
	post_recv(&heirs.b, .id = 9);
	post_send(&heirs.a, .id = 9);
	require_unread_completions(&p);
	expect_done(&heirs.a, 9, IB_WC_SEND, 0);
	expect_delivered(&heirs, 9, 1);
}

PAIR_TEST(completions_outlive_a_reset)
{
	struct pair p = pair_with_unread_completions();

	endpoint_force(&p.a, IB_QPS_RESET);
	endpoint_force(&p.b, IB_QPS_RESET);
	p = endpoints_connect(p.a, p.b);
	post_recv(&p.b, .id = 9);
	post_send(&p.a, .id = 9);
	require_unread_completions(&p);
	expect_done(&p.a, 9, IB_WC_SEND, 0);
	expect_delivered(&p, 9, 1);
	assert_traffic_flows(&p);
}
