/* Packets that must be dropped and counted, or refused, and must touch no memory. */
#include "random.h"
#include "stranger.h"

#include <string.h>

struct scene {
	struct stranger *stranger;
	struct endpoint qp;
	struct buffer target;
	struct transport_packet write; /* a good one, of the whole target */
};

static struct scene scene_new(ib_qp_type_t type, size_t size)
{
	struct scene s = { stranger_new(100), .target = buffer_new(here, size) };

	s.qp = endpoint_facing(s.stranger, type);
	s.write = request_for(&s.qp, PACKET_WRITE, FIRST_PSN, s.target);
	return s;
}

static void require_dropped(const struct scene *s, const struct stranger *from,
			    const struct datagram *datagram)
{
	uint32_t before = dropped_packets();

	stranger_send_as_is(from, datagram);
	require(stranger_catch_up(from) == 0, "it was answered");
	require(dropped_packets() == before + 1, "it was not counted");
	require_blank(s->target);
}

static void require_dropped_sealed(const struct scene *s, struct datagram datagram)
{
	stranger_seal(s->stranger, &datagram);
	require_dropped(s, s->stranger, &datagram);
}

static void require_still_works(const struct scene *s)
{
	test_case("afterwards");
	stranger_send(s->stranger, datagram_of(s->write, 7));
	expect_syndrome(s->stranger, FIRST_PSN, SYNDROME_ACK_WITHOUT_CREDIT);
	require_holds(s->target, 7);
}

TEST(any_flipped_bit_fails_the_icrc)
{
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, 20);
	struct datagram good = datagram_of(s.write, 1);

	stranger_seal(s.stranger, &good);
	for (size_t bit = 0; bit < 8 * good.size; bit++) {
		struct datagram bad = good;

		test_case("bit %zu", bit);
		bad.bytes[bit / 8] ^= 1U << bit % 8;
		if (bit / 8 != 4) /* routers mark congestion there */
			require_dropped(&s, s.stranger, &bad);
	}
	require_still_works(&s);
}

TEST(icrc_may_stand_on_any_ip_id)
{
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, STRANGER_MTU);
	uint64_t random = 1;

	for (uint32_t i = 0; i < 100; i++) {
		struct buffer part = slice(s.target, 0, random_size(&random, 10));

		s.stranger->ip_id = (uint16_t)random_below(&random, 1U << 16);
		stranger_send(
			s.stranger,
			datagram_of(request_for(&s.qp, PACKET_WRITE, FIRST_PSN + i, part), i));
		expect_syndrome(s.stranger, FIRST_PSN + i, SYNDROME_ACK_WITHOUT_CREDIT);
		assert_holds(part, i);
	}
}

TEST(impossible_lengths_are_dropped)
{
	static const size_t long_sizes[] = { 53, 54, 55, 4144, 8972 };
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, 20);
	struct datagram bad = datagram_of(s.write, 1);

	for (bad.size = 0; bad.size < BTH_SIZE + 16 + ICRC_SIZE; bad.size++) {
		test_case("%zu bytes", bad.size);
		if (bad.size < BTH_SIZE)
			require_dropped(&s, s.stranger, &bad);
		else
			require_dropped_sealed(&s, bad);
	}
	for (size_t i = 0; i < COUNT_OF(long_sizes); i++) {
		test_case("%zu bytes", bad.size = long_sizes[i]);
		require_dropped_sealed(&s, bad);
	}
	test_case("a read with a payload");
	s.write.kind = PACKET_READ;
	require_dropped_sealed(&s, datagram_of(s.write, 1));
	s.write.kind = PACKET_WRITE;
	require_still_works(&s);
}

TEST(opcodes_that_are_unknown_or_of_another_service_are_dropped)
{
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, 20);

	for (unsigned opcode = 0x15; opcode <= 0xff; opcode += opcode == 0x15 ? 3 : 1) {
		struct datagram bad = datagram_of(s.write, 1);

		test_case("opcode 0x%x", opcode);
		bad.bytes[0] = (uint8_t)opcode;
		require_dropped_sealed(&s, bad);
	}
	require_still_works(&s);
}

TEST(wrong_version_qp_pkey_or_source_is_dropped)
{
	/* Bytes of the BTH. */
	static const uint8_t places[] = { 1, 2, 3, 5, 6, 7 };
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, 20);
	struct stranger *other = stranger_new(101);
	struct datagram bad;

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		test_case("byte %u", places[i]);
		bad = datagram_of(s.write, 1);
		bad.bytes[places[i]] ^= 4;
		require_dropped_sealed(&s, bad);
	}
	test_case("source");
	bad = datagram_of(s.write, 1);
	stranger_seal(other, &bad);
	require_dropped(&s, other, &bad);
	require_still_works(&s);
}

TEST(datagram_with_a_wrong_key_is_dropped_and_counted)
{
	struct scene s = scene_new(IB_QPT_UNRELIABLE_DGRM, GRH_SIZE + 20);
	struct transport_packet send = request_for(&s.qp, PACKET_SEND, 0, slice(s.target, 0, 20));
	struct host *before = host_open();
	struct host *after;

	post_recv(&s.qp, .id = 1, .local = { s.target });
	send.service = SERVICE_UD;
	send.qkey = ~TEST_QKEY;
	stranger_send(s.stranger, datagram_of(send, 1));
	send.qkey = TEST_QKEY;
	send.pkey = CL_HTON16(0x8123);
	stranger_send(s.stranger, datagram_of(send, 2));
	send.pkey = IB_DEFAULT_PKEY;
	stranger_send(s.stranger, datagram_of(send, 3));
	expect_done(&s.qp, 1, IB_WC_RECV, s.target.size);
	assert_holds(slice_from(s.target, GRH_SIZE), 3);
	after = host_open();
	assert_int_equal(host_port(after)->attr.qkey_ctr, host_port(before)->attr.qkey_ctr + 1);
	assert_int_equal(host_port(after)->attr.pkey_ctr, host_port(before)->attr.pkey_ctr + 1);

	send.dest_qp = 1; /* whose Q_Key is not the test's */
	buffer_clear(s.target);
	require_dropped_sealed(&s, datagram_of(send, 4));
}

TEST(bad_requests_get_the_standard_nak_and_fail_the_qp)
{
	static const struct {
		const char *name;
		uint8_t kind, form;
		int64_t offset;
		uint32_t key_change, length, payload_length;
		uint8_t syndrome;
	} cases[] = {
		{ "write, wrong key", PACKET_WRITE, PACKET_ONLY, 0, 1, 8, 8,
		  SYNDROME_ACCESS_ERROR },
		{ "write, byte before", PACKET_WRITE, PACKET_ONLY, -1, 0, 8, 8,
		  SYNDROME_ACCESS_ERROR },
		{ "write, byte after", PACKET_WRITE, PACKET_ONLY, 2041, 0, 8, 8,
		  SYNDROME_ACCESS_ERROR },
		{ "write, ends outside", PACKET_WRITE, PACKET_FIRST, 0, 0, 2049, 1024,
		  SYNDROME_ACCESS_ERROR },
		{ "write, over its length", PACKET_WRITE, PACKET_ONLY, 2040, 0, 8, 16,
		  SYNDROME_INVALID_REQUEST },
		{ "write, under its length", PACKET_WRITE, PACKET_ONLY, 0, 0, 16, 8,
		  SYNDROME_INVALID_REQUEST },
		{ "write, over the MTU", PACKET_WRITE, PACKET_ONLY, 0, 0, 1028, 1028,
		  SYNDROME_INVALID_REQUEST },
		{ "write, short first", PACKET_WRITE, PACKET_FIRST, 0, 0, 2048, 8,
		  SYNDROME_INVALID_REQUEST },
		{ "write, no first", PACKET_WRITE, 0, 0, 0, 2048, 1024, SYNDROME_INVALID_REQUEST },
		{ "send, no first", PACKET_SEND, PACKET_LAST, 0, 0, 0, 8,
		  SYNDROME_INVALID_REQUEST },
		{ "read, wrong key", PACKET_READ, PACKET_ONLY, 0, 1U << 31, 8, 0,
		  SYNDROME_ACCESS_ERROR },
		{ "read, ends outside", PACKET_READ, PACKET_ONLY, 0, 0, 2049, 0,
		  SYNDROME_ACCESS_ERROR },
		{ "read, endless", PACKET_READ, PACKET_ONLY, 0, 0, UINT32_MAX, 0,
		  SYNDROME_INVALID_REQUEST },
		{ "atomic, unaligned", PACKET_FETCH_ADD, PACKET_ONLY, 4, 0, 0, 0,
		  SYNDROME_INVALID_REQUEST },
		{ "atomic, outside", PACKET_FETCH_ADD, PACKET_ONLY, 2048, 0, 0, 0,
		  SYNDROME_ACCESS_ERROR },
	};
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, 2048);

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct endpoint qp = endpoint_facing(s.stranger, IB_QPT_RELIABLE_CONN);
		struct transport_packet bad = request_for(&qp, cases[i].kind, FIRST_PSN, s.target);

		test_case("%s", cases[i].name);
		bad.form = cases[i].form;
		bad.address += cases[i].offset;
		bad.key ^= cases[i].key_change;
		bad.length = cases[i].length;
		bad.payload_length = cases[i].payload_length;
		bad.swap_or_add = 1;
		stranger_send(s.stranger, datagram_of(bad, 1));
		expect_syndrome(s.stranger, FIRST_PSN, cases[i].syndrome);
		assert_state(&qp, IB_QPS_ERROR);
		assert_blank(s.target);
	}
}

TEST(packets_after_a_gap_get_one_nak_and_old_ones_an_ack)
{
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, 20);
	struct transport_packet bad = s.write;

	for (uint32_t gap = 1; gap < 1U << 23; gap *= 16) {
		bad.psn = FIRST_PSN + gap;
		stranger_send(s.stranger, datagram_of(bad, 1));
	}
	expect_syndrome(s.stranger, FIRST_PSN, SYNDROME_BAD_PSN);
	assert_int_equal(stranger_catch_up(s.stranger), 0);
	bad.psn = FIRST_PSN - 5;
	stranger_send(s.stranger, datagram_of(bad, 1));
	expect_syndrome(s.stranger, FIRST_PSN - 1, SYNDROME_ACK_WITHOUT_CREDIT);
	assert_blank(s.target);
	require_still_works(&s);
}

TEST(answer_to_a_psn_that_was_never_sent_completes_nothing)
{
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, 20);
	struct transport_packet ack = request_for(&s.qp, PACKET_ACK, FIRST_PSN + 1, s.target);
	uint32_t before = dropped_packets();

	post_send(&s.qp, .id = 1);
	stranger_send(s.stranger, datagram_of(ack, 0));
	assert_soon(dropped_packets() == before + 1);
	assert_no_completion(s.qp.send_cq);
	ack.psn = FIRST_PSN;
	stranger_send(s.stranger, datagram_of(ack, 0));
	expect_done(&s.qp, 1, IB_WC_SEND, 0);
}

TEST(response_that_does_not_fit_its_request_fails_it)
{
	static const struct {
		ib_wr_type_t type;
		uint8_t kind;
		uint32_t payload_length;
	} cases[] = {
		{ WR_RDMA_READ, PACKET_READ_RESPONSE, 12 },
		{ WR_RDMA_READ, PACKET_READ_RESPONSE, 4 },
		{ WR_RDMA_READ, PACKET_ATOMIC_ACK, 0 },
		{ WR_FETCH_ADD, PACKET_READ_RESPONSE, 8 },
		{ WR_SEND, PACKET_READ_RESPONSE, 8 },
	};
	struct scene s = scene_new(IB_QPT_RELIABLE_CONN, 8);

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct endpoint qp = endpoint_facing(s.stranger, IB_QPT_RELIABLE_CONN);
		struct transport_packet bad = request_for(&qp, cases[i].kind, FIRST_PSN, s.target);

		test_case("case %zu", i);
		post_send(&qp, .id = i, .type = cases[i].type, .local = { s.target },
			  .remote = s.target);
		bad.payload_length = cases[i].payload_length;
		stranger_send(s.stranger, datagram_of(bad, 1));
		expect_failed(&qp, i, completion_type(cases[i].type), IB_WCS_BAD_RESP_ERR);
		assert_blank(s.target);
	}
}

/* The guard bytes round `open` are checked when the test ends. */
TEST(mutated_packets_touch_only_the_memory_that_is_open_to_them)
{
	static const uint8_t forms[] = { PACKET_ONLY, PACKET_FIRST, 0, PACKET_LAST };
	struct stranger *stranger = stranger_new(100);
	struct buffer open = buffer_new(here, 2 * STRANGER_MTU + 8);
	struct buffer closed;
	uint64_t random = 8;

	here->config.region_access = IB_AC_LOCAL_WRITE;
	closed = buffer_new(here, open.size);
	for (int round = 0; round < 300; round++) {
		struct endpoint qp = endpoint_facing(stranger, round % 3 ? IB_QPT_RELIABLE_CONN
									 : IB_QPT_UNRELIABLE_CONN);

		post_recv(&qp, .local = { open });
		if (round % 3)
			post_send(&qp, .type = WR_RDMA_READ, .local = { open }, .remote = open);
		for (uint32_t i = 0; i < 6; i++) {
			uint8_t kind =
				(uint8_t)(PACKET_SEND + random_below(&random, PACKET_ATOMIC_ACK));
			struct transport_packet packet =
				request_for(&qp, kind, FIRST_PSN + random_below(&random, i + 1),
					    random_below(&random, 8) ? open : closed);
			struct datagram datagram;

			if (kind <= PACKET_WRITE || kind == PACKET_READ_RESPONSE) {
				packet.form = forms[i ? random_below(&random, 4) : 1];
				packet.payload_length = packet.form & PACKET_LAST
								? random_size(&random, 11)
								: STRANGER_MTU;
			}
			datagram = datagram_of(packet, i);
			if (random_below(&random, 2))
				datagram.bytes[random_below(&random, MAX_TRANSPORT_HEADERS)] ^=
					1U << random_below(&random, 8);
			stranger_send(stranger, datagram);
		}
		stranger_catch_up(stranger);
		endpoint_destroy(&qp);
	}
	assert_blank(closed);
	assert_that(!buffer_is_blank(open));
}
