/* Lost, repeated and late packets, and the wrap of the PSN. */
#include "stranger.h"

#define LONG ((size_t)2 * STRANGER_MTU + 100)
#define REQUESTS 8

enum mishap {
	DROP,
	REPEAT,
	REPEAT_LATER,
	DELAY,
	MISHAP_COUNT
};

/* Passes on the packets of two QPs that are both aimed at it. Returns how many there were. */
static uint32_t relay(const struct stranger *stranger, const struct endpoint *requester,
		      enum mishap mishap, uint32_t victim)
{
	struct datagram datagram;
	struct datagram held = { 0 };
	uint64_t start = cl_get_time_stamp();
	uint32_t count = 0;

	while (cq_count(requester->send_cq) < REQUESTS) {
		require(ms_since(start) < PATIENCE_MS, "the requests never completed");
		if (!stranger_receive(stranger, &datagram, 1))
			continue;
		if (count == victim && mishap != DROP)
			held = datagram;
		if (count != victim || mishap == REPEAT || mishap == REPEAT_LATER)
			stranger_send(stranger, datagram);
		if (held.size && count == victim + (mishap == REPEAT ? 0 : 2))
			stranger_send(stranger, held);
		count++;
	}
	return count;
}

/* A read stands just before a write, so that its repeat falls in the middle of that. */
static uint32_t run_sequence(const struct stranger *stranger, enum mishap mishap, uint32_t victim)
{
	struct endpoint a = endpoint_new(here, IB_QPT_RELIABLE_CONN);
	struct endpoint b = endpoint_new(here, IB_QPT_RELIABLE_CONN);
	struct buffer source = buffer_filled(here, LONG, 1);
	struct buffer counter = buffer_new(here, 8);
	struct buffer old[] = { buffer_new(here, 8), buffer_new(here, 8) };
	struct buffer targets[5];
	uint32_t count;

	for (size_t i = 0; i < COUNT_OF(targets); i++)
		targets[i] = buffer_new(here, LONG);
	buffer_write(counter, &(uint64_t){ 40 });
	const struct request requests[REQUESTS] = {
		{ 0, WR_RDMA_WRITE, .local = { source }, .remote = targets[0] },
		{ 1, WR_RDMA_READ, .local = { targets[1] }, .remote = targets[0] },
		{ 2, WR_RDMA_WRITE, .immediate = 5, .local = { source }, .remote = targets[2] },
		{ 3, WR_FETCH_ADD, .local = { old[0] }, .remote = counter, .operands = { 2 } },
		{ 4, WR_SEND, .local = { source } },
		{ 5, WR_COMPARE_SWAP, .local = { old[1] }, .remote = counter,
		  .operands = { 42, 7 } },
		{ 6, WR_RDMA_READ, .local = { targets[4] }, .remote = targets[3] },
		{ 7, .type = WR_SEND },
	};

	connect_to(&a, stranger, cl_ntoh32(b.attr.num));
	connect_to(&b, stranger, cl_ntoh32(a.attr.num));
	for (uint64_t id = 0; id < 4; id++)
		post_recv(&b, .id = id, .local = { targets[3] });
	for (size_t i = 0; i < REQUESTS; i++)
		assert_ok(endpoint_send(&a, &requests[i]));
	count = relay(stranger, &a, mishap, victim);
	stranger_catch_up(stranger);

	for (size_t i = 0; i < REQUESTS; i++)
		expect_done(&a, i, completion_type(requests[i].type), requests[i].local[0].size);
	assert_that(cq_count(b.recv_cq) == 3);
	expect_done(&b, 0, IB_WC_RECV_RDMA_WRITE, LONG);
	expect_done(&b, 1, IB_WC_RECV, LONG);
	expect_done(&b, 2, IB_WC_RECV, 0);
	for (size_t i = 0; i < COUNT_OF(targets); i++)
		assert_holds(targets[i], 1);
	assert_that(buffer_word(old[0]) == 40 && buffer_word(old[1]) == 42 &&
		    buffer_word(counter) == 7);
	endpoint_destroy(&a);
	endpoint_destroy(&b);
	stranger_catch_up(stranger);
	return count;
}

/* The sequence also crosses the wrap of the PSN. */
TEST(each_packet_of_a_mixed_sequence_may_be_lost_repeated_or_late)
{
	const uint32_t least_packets = 23;
	struct stranger *stranger = stranger_new(100);

	for (int mishap = 0; mishap < MISHAP_COUNT; mishap++) {
		for (uint32_t victim = 0; victim < least_packets + 3; victim++) {
			test_case("mishap %d, packet %u", mishap, victim);
			assert_that(run_sequence(stranger, mishap, victim) >= least_packets);
		}
	}
}

TEST(psns_on_the_wire_wrap_to_zero_and_one_ack_covers_them_all)
{
	const uint32_t count = 20;
	struct stranger *stranger = stranger_new(100);
	struct endpoint qp = endpoint_facing(stranger, IB_QPT_RELIABLE_CONN);
	struct buffer source = buffer_filled(here, 8, 0);

	assert_that(FIRST_PSN + count > PSN_MASK);
	for (uint32_t i = 0; i < count; i++)
		post_send(&qp, .id = i, .local = { source });
	for (uint32_t i = 0; i < count; i++) {
		stranger_await(stranger, PACKET_SEND, FIRST_PSN + i);
		/* A late test has seen the window shrink. */
		if (i % 8 == 7 || i == count - 1)
			stranger_send(stranger, datagram_of(request_for(&qp, PACKET_ACK,
									FIRST_PSN + i, source),
							    0));
	}
	for (uint32_t i = 0; i < count; i++)
		expect_done(&qp, i, IB_WC_SEND, 8);
}

TEST(unsignalled_inline_send_asks_for_an_ack_only_when_it_goes_again)
{
	struct stranger *stranger = stranger_new(100);
	struct endpoint qp = endpoint_facing(stranger, IB_QPT_RELIABLE_CONN);

	post_send(&qp, .unsignalled = true, .options = IB_SEND_OPT_INLINE,
		  .local = { buffer_filled(here, 8, 0) });
	assert_false(stranger_await(stranger, PACKET_SEND, FIRST_PSN).wants_ack);
	assert_true(stranger_await(stranger, PACKET_SEND, FIRST_PSN).wants_ack);
}

TEST(send_that_asks_for_no_ack_gets_one_in_the_end)
{
	struct stranger *stranger = stranger_new(100);
	struct endpoint qp = endpoint_facing(stranger, IB_QPT_RELIABLE_CONN);
	struct buffer target = buffer_new(here, 8);
	struct transport_packet send = request_for(&qp, PACKET_SEND, FIRST_PSN, target);

	post_recv(&qp, .local = { target });
	send.wants_ack = false;
	stranger_send(stranger, datagram_of(send, 0));
	expect_done(&qp, 0, IB_WC_RECV, 8);
	expect_syndrome(stranger, FIRST_PSN, SYNDROME_ACK_WITHOUT_CREDIT);
}

TEST(late_copy_of_a_read_whose_key_has_gone_does_not_fail_the_qp)
{
	struct stranger *stranger = stranger_new(100);
	struct endpoint qp = endpoint_facing(stranger, IB_QPT_RELIABLE_CONN);
	struct buffer source = buffer_filled(here, 8, 0);
	struct datagram read = datagram_of(request_for(&qp, PACKET_READ, FIRST_PSN, source), 0);

	stranger_send(stranger, read);
	assert_int_equal(stranger_await(stranger, PACKET_READ_RESPONSE, FIRST_PSN).msn, 1);
	stranger_send(stranger, read);
	assert_int_equal(stranger_await(stranger, PACKET_READ_RESPONSE, FIRST_PSN).msn, 1);
	buffer_deregister(source);
	stranger_send(stranger, read);
	expect_syndrome(stranger, FIRST_PSN, SYNDROME_ACCESS_ERROR);
	assert_int_equal(endpoint_query(&qp).state, IB_QPS_RTS);
}

TEST(uc_message_with_a_packet_missing_is_dropped_whole)
{
	struct stranger *stranger = stranger_new(100);
	struct endpoint qp = endpoint_facing(stranger, IB_QPT_UNRELIABLE_CONN);
	struct buffer target = buffer_new(here, LONG);
	struct transport_packet send =
		request_for(&qp, PACKET_SEND, FIRST_PSN, slice(target, 0, STRANGER_MTU));

	post_recv(&qp, .id = 1, .local = { target });
	send.form = PACKET_FIRST;
	stranger_send(stranger, datagram_of(send, 1));
	send.form = PACKET_LAST;
	send.psn += 2;
	stranger_send(stranger, datagram_of(send, 2));
	send.form = PACKET_ONLY;
	send.psn++;
	stranger_send(stranger, datagram_of(send, 3));
	expect_done(&qp, 1, IB_WC_RECV, STRANGER_MTU);
	assert_holds(slice(target, 0, STRANGER_MTU), 3);
}
