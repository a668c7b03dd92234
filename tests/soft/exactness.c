/* Where the conformance suite allows devices some latitude and the software HCA takes none. */
#include "alternate.h"
#include "ip_packet.h"

PAIR_TEST(solicited_arm_is_never_met_by_an_ordinary_completion)
{
	struct buffer source = buffer_new(here, 100 * KIB);
	struct buffer target = buffer_new(there, source.size);
	struct pair p = rc_pair();

	/* One waits unread, after a solicited one that was read. */
	post_recv(&p.b, .id = 0);
	post_send(&p.a, .options = IB_SEND_OPT_SOLICITED, .unsignalled = true);
	expect_delivered(&p, 0, 1);
	deliver(&p, 1, 1);
	cq_arm(p.b.recv_cq, true);
	cq_arm(p.a.send_cq, true);
	for (size_t size = 1; size <= source.size; size *= 10) {
		post_recv(&p.b, .local = { target });
		post_send(&p.a, .local = { slice(source, 0, size) });
		expect_done(&p.a, 0, IB_WC_SEND, size);
	}
	/* The flag means nothing on a write that takes no receive. */
	post_send(&p.a, .type = WR_RDMA_WRITE, .options = IB_SEND_OPT_SOLICITED,
		  .local = { source }, .remote = target);
	assert_not_notified(p.b.recv_cq);

	post_recv(&p.b, .id = 0);
	post_send(&p.a, .options = IB_SEND_OPT_SOLICITED);
	assert_notified(p.b.recv_cq);
	assert_not_notified(p.a.send_cq);
}

PAIR_TEST(solicited_datagram_that_is_dropped_meets_no_arm)
{
	struct pair p = ud_pair();

	cq_arm(p.b.recv_cq, true);
	post_send(&p.a, .options = IB_SEND_OPT_SOLICITED);
	assert_not_notified(p.b.recv_cq);
}

PAIR_TEST(message_too_long_is_an_invalid_request)
{
	struct pair p = rc_pair();

	post_recv(&p.b, .local = { buffer_new(there, 7) });
	post_send(&p.a, .local = { buffer_new(here, 8) });
	expect_failed(&p.a, 0, IB_WC_SEND, IB_WCS_REM_INVALID_REQ_ERR);
}

PAIR_TEST(responder_hears_of_an_access_error_by_an_event)
{
	struct pair p = rc_pair();
	struct buffer target = buffer_new(there, 8);

	post_send(&p.a, .type = WR_RDMA_WRITE, .local = { buffer_new(here, 9) }, .remote = target);
	expect_failed(&p.a, 0, IB_WC_RDMA_WRITE, IB_WCS_REM_ACCESS_ERR);
	assert_soon(events_seen(there, p.b.events, IB_AE_WQ_ACCESS_ERROR) == 1);
	assert_int_equal(events_seen(here, p.a.events, IB_AE_WQ_ACCESS_ERROR), 0);
}

PAIR_TEST(fenced_send_is_retried_although_a_later_read_waits)
{
	struct buffer target = buffer_new(here, 8);
	struct pair p = rc_pair();

	post_send(&p.a, .id = 1, .options = IB_SEND_OPT_FENCE);
	post_send(&p.a, .id = 2, .type = WR_RDMA_READ, .local = { target },
		  .remote = buffer_filled(there, 8, 1));
	assert_no_completion(p.a.send_cq);
	post_recv(&p.b, .id = 3);
	expect_done(&p.a, 1, IB_WC_SEND, 0);
	expect_done(&p.a, 2, IB_WC_RDMA_READ, 8);
	assert_holds(target, 1);
}

PAIR_TEST(both_ends_may_migrate_at_once)
{
	struct pair p = rc_pair();

	arm_second_ports(&p);
	assert_ok(endpoint_migrate(&p.a));
	assert_ok(endpoint_migrate(&p.b));
	assert_traffic_flows(&p);
	assert_soon(events_seen(there, p.b.events, IB_AE_QP_APM) == 1);
	assert_stays(!events_seen(there, p.b.events, IB_AE_QP_APM_ERROR));
}

PAIR_TEST(failed_datagram_stops_only_the_send_queue)
{
	struct pair p = ud_pair();

	post_send(&p.a, .id = 1, .local = { buffer_new(here, host_mtu(here) + 1) });
	post_send(&p.a, .id = 2);
	expect_failed(&p.a, 1, IB_WC_SEND, IB_WCS_LOCAL_LEN_ERR);
	expect_flushed(&p.a, 2, IB_WC_SEND);
	assert_state(&p.a, IB_QPS_SQERR);
	assert_traffic_flows((&(struct pair){ p.b, p.a }));
	assert_ok(endpoint_modify(&p.a, step_to(&p.a, &p.b, IB_QPS_RTS)));
	assert_traffic_flows(&p);
}

PAIR_TEST(receive_gives_the_whole_checksum_verdict_unaided)
{
	struct buffer source = buffer_new(here, KIB);
	struct buffer target = buffer_new(there, 2 * KIB);
	struct pair p = ud_pair();

	for (unsigned bits = 0; bits < 32; bits++) {
		struct packet packet = packet_build((struct packet_shape){
			.version = bits & 1 ? 6 : 4,
			.protocol = bits & 2 ? PROTOCOL_UDP : PROTOCOL_TCP,
			.options = bits & 4,
			.payload = bits & 8 ? 1 : 801,
		});
		ib_csum_t verdict = bits & 16 ? IB_CSUM_BAD : IB_CSUM_GOOD;
		ib_wc_t wc;

		test_case("shape %#x", bits);
		packet.bytes[packet.payload] ^= verdict == IB_CSUM_BAD;
		buffer_write(source, packet.bytes);
		post_recv(&p.b, .local = { slice(target, 0, GRH_SIZE + 9),
					   slice_from(target, GRH_SIZE + 10) });
		post_send(&p.a, .unsignalled = true, .local = { slice(source, 0, packet.size) });
		wc = expect_done(&p.b, 0, IB_WC_RECV, GRH_SIZE + packet.size);
		assert_that(ib_wc_ip_csum(&wc) == (bits & 1 ? IB_CSUM_UNCHECKED : IB_CSUM_GOOD));
		assert_that(ib_wc_tcp_csum(&wc) == (bits & 2 ? IB_CSUM_UNCHECKED : verdict));
		assert_that(ib_wc_udp_csum(&wc) == (bits & 2 ? verdict : IB_CSUM_UNCHECKED));
	}
}
