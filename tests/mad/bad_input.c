/* Malformed, lying and excessive MADs from a peer that the test plays. */
#include "random.h"
#include "station.h"
#include "work.h"

static union packet data_packet(uint32_t tid, uint8_t flags, uint32_t segment, uint32_t length)
{
	union packet packet = { .bytes = { 0 } };

	ib_mad_init_new(&packet.mad, VENDOR_CLASS, 1, IB_MAD_METHOD_SET, cl_hton64(tid), 0, 0);
	set_rmpp(&packet, IB_RMPP_TYPE_DATA, flags, segment, length);
	return packet;
}

static void expect_control(struct station *peer, uint8_t type, uint8_t status)
{
	const ib_rmpp_mad_t *header = header_of(next_recv(peer));

	assert_int_equal(header->rmpp_type, type);
	assert_int_equal(header->rmpp_status, status);
}

TEST(bad_rmpp_headers_are_aborted_with_their_status)
{
	static const struct {
		uint8_t version, type, flags, status;
		uint32_t segment, length;
		uint8_t verdict;
	} cases[] = {
		{ 2, 1, 7, 0, 1, 9, IB_RMPP_STATUS_UNV },
		{ 1, 5, 1, 0, 1, 9, IB_RMPP_STATUS_BADT },
		{ 1, 0, 1, 0, 1, 9, IB_RMPP_STATUS_BADT },
		{ 1, 1, 7, 3, 1, 9, IB_RMPP_STATUS_BAD_STATUS },
		{ 1, 3, 1, 0, 0, 0, IB_RMPP_STATUS_BAD_STATUS },
		{ 1, 1, 1, 0, 1, 0, IB_RMPP_STATUS_BAD_SEG },
		{ 1, 1, 3, 0, 2, 0, IB_RMPP_STATUS_BAD_SEG },
		{ 1, 1, 1, 0, 0, 0, IB_RMPP_STATUS_BAD_SEG },
		{ 1, 2, 1, 0, 5, 4, IB_RMPP_STATUS_W2S },
		{ 1, 1, 7, 0, 1, 221, IB_RMPP_STATUS_BAD_LEN },
		{ 1, 1, 7, 0, 1, 3, IB_RMPP_STATUS_BAD_LEN },
	};
	struct station *peer = STATION(here, 0, 1, .raw = true);
	struct station *server = STATION(there, VENDOR_CLASS, 2);

	for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
		union packet packet =
			data_packet(i, cases[i].flags, cases[i].segment, cases[i].length);

		test_case("case %u", i);
		packet.rmpp.rmpp_version = cases[i].version;
		packet.rmpp.rmpp_type = cases[i].type;
		packet.rmpp.rmpp_status = cases[i].status;
		send_raw(peer, &server->addr, &packet);
		expect_control(peer, IB_RMPP_TYPE_ABORT, cases[i].verdict);
	}
	assert_int_equal(counters_of(server).malformed + counters_of(server).rmpp_aborted,
			 COUNT_OF(cases));
	assert_int_equal(server->received.count, 0);
}

TEST(sender_ends_on_stop_abort_or_an_impossible_ack)
{
	static const struct {
		uint8_t type, status;
		uint32_t segment, window;
		uint8_t verdict;
	} cases[] = {
		{ IB_RMPP_TYPE_STOP, IB_RMPP_STATUS_RESX, 0, 0, IB_RMPP_STATUS_RESX },
		{ IB_RMPP_TYPE_ABORT, IB_RMPP_STATUS_T2L, 0, 0, IB_RMPP_STATUS_T2L },
		{ IB_RMPP_TYPE_ACK, 0, 2, 65, IB_RMPP_STATUS_S2B },
		{ IB_RMPP_TYPE_ACK, 0, 1, 0, IB_RMPP_STATUS_W2S },
	};
	struct station *sender = STATION(here, 0, 1);
	struct station *peer = STATION(there, VENDOR_CLASS, 2, .raw = true);

	for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
		ib_mad_send_buf_t *send = new_mad(sender, &peer->addr, VENDOR_CLASS, 3, i, 1000);
		union packet packet;

		test_case("case %u", i);
		assert_ok(ib_post_send_mad(sender->h_svc, send));
		assert_status(ib_post_send_mad(sender->h_svc,
					       new_mad(sender, &peer->addr, VENDOR_CLASS, 3, i, 1)),
			      IB_RESOURCE_BUSY);
		packet = packet_of(next_recv(peer));
		packet.mad.method |= IB_MAD_METHOD_RESP_MASK;
		set_rmpp(&packet, cases[i].type, 1, cases[i].segment, cases[i].window);
		packet.rmpp.rmpp_status = cases[i].status;
		send_raw(peer, &sender->addr, &packet);
		assert_int_equal(next_sent(sender)->status, IB_WCS_REM_ABORT_ERR);
		assert_int_equal(send->rmpp_status, cases[i].verdict);
		if (cases[i].type == IB_RMPP_TYPE_ACK)
			expect_control(peer, IB_RMPP_TYPE_ABORT, cases[i].verdict);
	}
}

TEST(sender_that_gives_up_or_is_cancelled_says_so)
{
	struct station *sender = STATION(here, 0, 1);
	struct station *peer = STATION(there, VENDOR_CLASS, 2, .raw = true);
	ib_mad_send_buf_t *send = new_mad(sender, &peer->addr, VENDOR_CLASS, 3, 1, 1000);

	assert_ok(ib_post_send_mad(sender->h_svc, send));
	assert_ok(ib_cancel_send_mad(sender->h_svc, send));
	expect_control(peer, IB_RMPP_TYPE_DATA, 0);
	expect_control(peer, IB_RMPP_TYPE_ABORT, IB_RMPP_STATUS_UNSPEC);
	next_sent(sender);

	send->timeout_ms = 2;
	send->retry_cnt = 2;
	assert_status(ib_call_mad(sender->h_svc, send, NULL), IB_TIMEOUT);
	for (int i = 0; i < 3; i++)
		expect_control(peer, IB_RMPP_TYPE_DATA, 0);
	expect_control(peer, IB_RMPP_TYPE_ABORT, IB_RMPP_STATUS_TMR);
}

TEST(size_is_capped_to_the_byte_in_both_directions)
{
	struct station *client = STATION(here, 0, 1, .rmpp.max_data_len = 3000);
	struct station *server =
		STATION(there, VENDOR_CLASS, 2, .rmpp.max_data_len = 5000, .react = answer);
	static const struct {
		uint32_t there, back;
		ib_api_status_t status;
	} cases[] = { { 5001, 0, IB_REMOTE_ERROR },
		      { 900000, 0, IB_REMOTE_ERROR },
		      { 5000, 3000, IB_SUCCESS },
		      { 5000, 3001, IB_OVERFLOW } };

	for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
		ib_mad_send_buf_t *send =
			new_mad(client, &server->addr, VENDOR_CLASS, 1, i, cases[i].there);
		ib_mad_recv_wc_t *recv;

		send->mad->attr_mod = cl_hton32(cases[i].back);
		assert_status(ib_call_mad(client->h_svc, send, &recv), cases[i].status);
		assert_int_equal(send->rmpp_status, cases[i].status ? IB_RMPP_STATUS_RESX : 0);
	}
}

static void begin_transfer(const struct station *peer, const struct station *server, uint32_t tid)
{
	union packet packet = data_packet(tid, 3, 1, 0);

	send_raw(peer, &server->addr, &packet);
}

TEST(count_of_unfinished_transfers_is_capped)
{
	struct station *peer = STATION(here, 0, 1, .raw = true);
	struct station *server = STATION(there, VENDOR_CLASS, 2,
					 .rmpp = { .max_transfers = 3, .stall_ms = LONG_MS });

	for (uint32_t tid = 0; tid < 3; tid++) {
		begin_transfer(peer, server, tid);
		expect_control(peer, IB_RMPP_TYPE_ACK, 0);
	}
	begin_transfer(peer, server, 3);
	expect_control(peer, IB_RMPP_TYPE_STOP, IB_RMPP_STATUS_RESX);
}

TEST(stalled_transfer_is_aborted_and_makes_room)
{
	struct station *peer = STATION(here, 0, 1, .raw = true);
	struct station *server =
		STATION(there, VENDOR_CLASS, 2, .rmpp = { .max_transfers = 1, .stall_ms = 5 });

	for (uint32_t tid = 0; tid < 3; tid++) {
		begin_transfer(peer, server, tid);
		expect_control(peer, IB_RMPP_TYPE_ACK, 0);
		expect_control(peer, IB_RMPP_TYPE_ABORT, IB_RMPP_STATUS_T2L);
	}
}

TEST(memory_of_all_unfinished_transfers_is_capped)
{
	struct station *peer = STATION(here, 0, 1, .raw = true);
	struct station *server = STATION(there, VENDOR_CLASS, 2,
					 .rmpp = { .max_data_len = 5000, .max_transfers = 4 });

	/* Each is within its limit of 24 segments, but three exceed twice that. */
	for (uint32_t tid = 0; tid < 3; tid++) {
		for (uint32_t segment = 1; segment <= 23; segment++) {
			union packet packet = data_packet(tid, segment == 1 ? 3 : 1, segment, 0);

			send_raw(peer, &server->addr, &packet);
		}
		expect_control(peer, IB_RMPP_TYPE_ACK, 0);
	}
	expect_control(peer, IB_RMPP_TYPE_STOP, IB_RMPP_STATUS_RESX);
}

TEST(random_packets_deliver_nothing_out_of_bounds_and_leave_the_service_working)
{
	struct station *peer = STATION(here, 0, .own_qp = true, .raw = true);
	struct station *server =
		STATION(there, VENDOR_CLASS, .own_qp = true, .rmpp.max_data_len = 999);
	struct station *client = STATION(here, 0, .own_qp = true);
	ib_mad_send_buf_t *sound;
	uint64_t seed = 4;

	for (uint32_t i = 1; i <= 6000; i++) {
		uint32_t tid = random_below(&seed, 4), segment = 1 + random_below(&seed, 4);
		uint8_t flags =
			(uint8_t)((segment == 1 ? 3 : 1) | (random_below(&seed, 3) ? 0 : 4));
		uint32_t length = flags & IB_RMPP_FLAG_LAST ? random_size(&seed, 8) : 0;
		union packet packet = data_packet(tid, flags, segment, length);
		uint32_t spoilt = random_below(&seed, 100);

		packet.bytes[spoilt] = (uint8_t)random_size(&seed, 8);
		send_raw(peer, &server->addr, &packet);
		if (i % 100 == 0)
			assert_soon(counters_of(server).received == i);
	}
	assert_soon(server->received.count > 100);
	while (server->received.taken < server->received.count) {
		const ib_mad_recv_wc_t *recv = next_recv(server);
		uint8_t whole[IB_VENDOR_MAD_HDR_SIZE + 999];

		assert_ok(ib_coalesce_recv_mad(recv, whole, sizeof(whole)));
	}
	/* What still awaits its callback counts towards the service's memory. */
	sound = new_mad(client, &server->addr, VENDOR_CLASS, 3, 9, 999);
	assert_soon(ib_call_mad(client->h_svc, sound, NULL) == IB_SUCCESS);
}

TEST(own_qp_outlives_datagrams_of_any_wrong_length)
{
	const size_t sizes[] = { 1, MAD_HDR_SIZE, MAD_BLOCK_SIZE + 1, host_mtu(here) };
	struct station *server = STATION(there, PLAIN_CLASS, .own_qp = true);
	struct buffer buffer = buffer_new(here, host_mtu(here));
	struct endpoint sender = ud_pair().a;
	union packet packet = { .bytes = { 0 } };

	ib_mad_init_new(&packet.mad, PLAIN_CLASS, 1, IB_MAD_METHOD_SEND, 0, 0, 0);
	buffer_write(slice(buffer, 0, MAD_BLOCK_SIZE), &packet);
	sender.remote_qp = server->addr.remote_qp;
	sender.remote_qkey = TEST_QKEY;
	assert_ok(ib_init_dgrm_svc(
		server->h_qp, &(ib_dgrm_info_t){ host_port(there)->attr.port_guid, TEST_QKEY, 0 }));
	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		post_send(&sender, .local = { slice(buffer, 0, sizes[i]) });
	post_send(&sender, .local = { slice(buffer, 0, MAD_BLOCK_SIZE) });
	assert_int_equal(next_recv(server)->mad_len, MAD_BLOCK_SIZE);
	assert_int_equal(counters_of(server).malformed, COUNT_OF(sizes));
}
