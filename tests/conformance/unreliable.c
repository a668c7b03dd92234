/* UC: connected, but with no acknowledgements. */
#include "window.h"

static struct pair uc_pair(void)
{
	skip_unless(host_offers(here, IB_CA_FEATURE_UC));
	return pair_between(here, there, IB_QPT_UNRELIABLE_CONN);
}

MEMORY_TEST(sends_and_writes_arrive_at_any_size)
{
	struct pair p = uc_pair();
	const size_t sizes[] = { 1, 41, host_mtu(here) + 1, 100 * KIB };

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct buffer source = buffer_filled(here, sizes[i], i);
		struct buffer sent = buffer_new(there, sizes[i]),
			      written = buffer_new(there, sizes[i]);

		post_recv(&p.b, .id = 1, .local = { sent });
		post_recv(&p.b, .id = 2);
		post_send(&p.a, .id = 1, .local = { source });
		post_send(&p.a, .id = 2, .type = WR_RDMA_WRITE, .immediate = 9, .local = { source },
			  .remote = written);
		expect_done(&p.a, 1, IB_WC_SEND, sizes[i]);
		expect_done(&p.a, 2, IB_WC_RDMA_WRITE, sizes[i]);
		expect_done(&p.b, 1, IB_WC_RECV, sizes[i]);
		expect_done(&p.b, 2, IB_WC_RECV_RDMA_WRITE, sizes[i]);
		assert_holds(sent, i);
		assert_holds(written, i);
	}
}

PAIR_TEST(write_lands_while_the_target_calls_nothing)
{
	struct pair p = uc_pair();
	struct window window = window_new(there, 1);
	struct buffer targets[] = { buffer_new(there, 100),
				    window_bind(&window, &p.b, bindable_buffer(there, 100),
						IB_AC_RDMA_WRITE) };

	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		post_send(&p.a, .type = WR_RDMA_WRITE, .local = { buffer_filled(here, 100, i) },
			  .remote = targets[i]);
		assert_soon(buffer_holds(targets[i], i));
	}
}

TEST(reads_and_atomics_are_refused)
{
	struct pair p = uc_pair();

	for (ib_wr_type_t type = WR_RDMA_READ; type <= WR_FETCH_ADD; type++)
		assert_status(try_send(&p.a, .type = type, .local = { buffer_new(here, 8) }),
			      IB_INVALID_WR_TYPE);
}

PAIR_TEST(message_without_a_receive_is_dropped_and_the_next_arrives)
{
	struct pair p = uc_pair();

	post_send(&p.a, .id = 1, .local = { buffer_new(here, 20 * KIB) });
	expect_done(&p.a, 1, IB_WC_SEND, 20 * KIB);
	assert_nothing_arrives(&p);
	assert_traffic_flows(&p);
}

PAIR_TEST(write_with_a_bad_key_is_dropped_and_fails_neither_side)
{
	struct pair p = uc_pair();
	struct buffer target = buffer_new(there, 20 * KIB);

	buffer_deregister(target);
	post_send(&p.a, .id = 1, .type = WR_RDMA_WRITE, .remote = target,
		  .local = { buffer_filled(here, target.size, 0) });
	expect_done(&p.a, 1, IB_WC_RDMA_WRITE, target.size);
	assert_traffic_flows(&p);
	assert_blank(target);
}

PAIR_TEST(short_receive_fails_at_the_receiver_alone)
{
	struct pair p = uc_pair();

	post_recv(&p.b, .id = 1, .local = { buffer_new(there, 9) });
	post_send(&p.a, .id = 2, .local = { buffer_new(here, 10) });
	expect_done(&p.a, 2, IB_WC_SEND, 10);
	expect_failed(&p.b, 1, IB_WC_RECV, IB_WCS_LOCAL_LEN_ERR);
	assert_state(&p.a, IB_QPS_RTS);
}

PAIR_TEST(sends_to_a_destroyed_qp_succeed)
{
	struct pair p = uc_pair();

	assert_traffic_flows(&p);
	endpoint_destroy(&p.b);
	post_send(&p.a, .id = 1);
	expect_done(&p.a, 1, IB_WC_SEND, 0);
}
