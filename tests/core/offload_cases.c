/* Checksum offload on packets built for one rule each. */
#include "ip_offload.h"
#include "packet.h"
#include "runner.h"

#include <iba/ib_csum.h>

#define IP_GOOD IB_WC_CSUM_IP_GOOD
#define IP_BAD IB_WC_CSUM_IP_BAD
#define TCP_GOOD IB_WC_CSUM_TCP_GOOD
#define TCP_BAD IB_WC_CSUM_TCP_BAD
#define UDP_GOOD IB_WC_CSUM_UDP_GOOD
#define UDP_BAD IB_WC_CSUM_UDP_BAD
#define BOTH_OPTIONS (IB_SEND_OPT_TX_IP_CSUM | IB_SEND_OPT_TX_TCP_UDP_CSUM)

#define expect(packet, verdict)                                                                    \
	assert_int_equal(ip_offload_check(at_guard(packet), (packet)->length), verdict)

static struct packet *plain(bool ipv6, uint8_t protocol, size_t data)
{
	struct packet *packet = ipv6 ? start_ipv6() : start_ipv4();

	finish(packet, protocol, data);
	return packet;
}

static void expect_fill_changes_nothing(const struct packet *packet)
{
	uint8_t *copy = at_guard(packet);

	ib_csum_fill(copy, packet->length, BOTH_OPTIONS);
	assert_memory_equal(copy, packet->bytes, packet->length);
}

static void expect_fill_restores_the_segment(const struct packet *packet)
{
	uint8_t *copy = at_guard(packet);

	put_be16(copy + packet->checksum_at, 0x1234);
	ib_csum_fill(copy, packet->length, IB_SEND_OPT_TX_TCP_UDP_CSUM);
	assert_memory_equal(copy, packet->bytes, packet->length);
}

BARE_TEST(other_types_and_versions_are_left_alone)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct packet *packet = plain(ipv6, UDP, 50);

		packet->bytes[packet->length - 1]++;
		packet->bytes[IP_AT] ^= 0x20;
		expect(packet, 0);
		expect_fill_changes_nothing(packet);
		packet->bytes[IP_AT] ^= 0x20;
		put_be16(packet->bytes, 0x0806);
		expect(packet, 0);
		expect_fill_changes_nothing(packet);
	}
}

BARE_TEST(other_protocols_get_only_the_header_verdict)
{
	expect(plain(false, ICMP, 40), IP_GOOD);
	expect_fill_changes_nothing(plain(false, ICMP, 40));
}

BARE_TEST(a_bad_header_does_not_hide_the_transport_verdict)
{
	struct packet *packet = plain(false, TCP, 40);

	packet->bytes[IP_AT + 10] ^= 1;
	expect(packet, IP_BAD | TCP_GOOD);
	packet->bytes[packet->length - 1] ^= 1;
	expect(packet, IP_BAD | TCP_BAD);
}

BARE_TEST(a_header_length_under_20_is_not_judged)
{
	struct packet *packet = plain(false, TCP, 40);

	packet->bytes[IP_AT] = 0x44;
	expect(packet, 0);
	expect_fill_changes_nothing(packet);
}

BARE_TEST(a_zero_udp_checksum_is_absent_on_ipv4_and_bad_on_ipv6)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct packet *packet = plain(ipv6, UDP, 40);

		put_be16(packet->bytes + packet->checksum_at, 0);
		expect(packet, ipv6 ? UDP_BAD : IP_GOOD);
	}
}

/* Moves the checksum into the data, so that the rest sums to all ones. */
static struct packet *with_checksum_zero(bool ipv6, uint8_t protocol)
{
	struct packet *packet = plain(ipv6, protocol, 2);
	size_t length = packet->length - packet->segment_at;

	put_be16(packet->bytes + packet->length - 2, 0);
	seal_segment(packet, length);
	memcpy(packet->bytes + packet->length - 2, packet->bytes + packet->checksum_at, 2);
	seal_segment(packet, length);
	return packet;
}

BARE_TEST(udp_writes_a_zero_checksum_as_all_ones)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct packet *packet = with_checksum_zero(ipv6, UDP);

		assert_memory_equal(packet->bytes + packet->checksum_at, "\xff\xff", 2);
		expect(packet, good_verdict(packet));
		expect_fill_restores_the_segment(packet);
		put_be16(packet->bytes + packet->checksum_at, 0);
		expect(packet, ipv6 ? UDP_BAD : IP_GOOD);
	}
}

BARE_TEST(tcp_writes_zero_and_accepts_both_zeros)
{
	struct packet *packet = with_checksum_zero(true, TCP);

	assert_memory_equal(packet->bytes + packet->checksum_at, "\0\0", 2);
	expect(packet, TCP_GOOD);
	expect_fill_restores_the_segment(packet);
	put_be16(packet->bytes + packet->checksum_at, 0xffff);
	expect(packet, TCP_GOOD);
}

BARE_TEST(udp_covers_only_the_length_that_it_states)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct packet *packet = plain(ipv6, UDP, 100);

		put_be16(packet->bytes + packet->segment_at + 4, 31);
		seal_segment(packet, 31);
		expect(packet, good_verdict(packet));
		expect_fill_restores_the_segment(packet);
	}
}

BARE_TEST(an_impossible_udp_length_is_not_judged)
{
	static const size_t lengths[] = { 0, 7, 109, 0xffff };

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		struct packet *packet = plain(false, UDP, 100);

		append(packet, 10);
		put_be16(packet->bytes + packet->segment_at + 4, lengths[i]);
		expect(packet, IP_GOOD);
		expect_fill_changes_nothing(packet);
	}
}

BARE_TEST(a_total_length_that_leaves_no_whole_segment_is_not_judged)
{
	static const size_t lengths[] = { 0, 19, 20, 39, 141 };

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		struct packet *packet = plain(false, TCP, 100);

		put_be16(packet->bytes + IP_AT + 2, lengths[i]);
		seal_header(packet);
		expect(packet, IP_GOOD);
		expect_fill_changes_nothing(packet);
	}
}

BARE_TEST(no_fragment_gets_a_transport_verdict)
{
	for (int kind = 0; kind < 6; kind++) {
		struct packet *packet = kind % 2 ? start_ipv6() : start_ipv4();

		add_fragment(packet, kind < 2 ? 0 : 8, kind < 4);
		finish(packet, UDP, 64);
		put_be16(packet->bytes + packet->checksum_at, 0);
		expect(packet, packet->ipv6 ? 0 : IP_GOOD);
		expect_fill_changes_nothing(packet);
	}
}

BARE_TEST(a_broken_or_ended_option_list_hides_no_verdict)
{
	static const uint8_t lists[][12] = {
		{ 68, 0, 0, 0, 131, 7, 4, 1, 2, 3, 4 },
		{ 131, 13, 4, 1, 2, 3, 4 },
		{ 131, 3, 4 },
		{ 131, 7, 0, 1, 2, 3, 4 },
		{ 0, 2, 131, 7, 4, 1, 2, 3, 4 },
	};

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		struct packet *packet = start_ipv4();

		add_option(packet, lists[i], sizeof(lists[i]));
		end_options(packet);
		finish(packet, TCP, 0);
		expect(packet, IP_GOOD | TCP_GOOD);
	}
}

BARE_TEST(an_unknown_route_is_judged_only_at_its_end)
{
	static const uint8_t types[] = { 1, 5, 6, 253 };

	for (size_t i = 0; i < 2 * COUNT_OF(types); i++) {
		struct packet *packet = start_ipv6();

		add_ipv6_route(packet, types[i / 2], 2, i % 2);
		finish(packet, TCP, 10);
		expect(packet, i % 2 ? 0 : TCP_GOOD);
	}
}

BARE_TEST(a_route_without_its_last_address_is_not_judged)
{
	for (uint8_t type = 0; type < 10; type++) {
		struct packet *packet = start_ipv6();

		put_be16(add_extension(packet, 43, type % 2 ? 8 : 16) + 2, type / 2 << 8 | 1);
		finish(packet, TCP, 10);
		expect(packet, 0);
	}
}

BARE_TEST(a_segment_list_may_be_followed_by_other_data)
{
	struct packet *packet = start_ipv6();

	add_ipv6_route(packet, 4, 3, 1)[4] = 1;
	finish(packet, UDP, 10);
	expect(packet, UDP_GOOD);
}

static struct packet *jumbogram(uint8_t protocol, size_t data)
{
	struct packet *packet = start_ipv6();

	add_jumbo_length(packet);
	finish(packet, protocol, data);
	return packet;
}

BARE_TEST(jumbograms_are_judged_and_filled)
{
	for (int i = 0; i < 4; i++) {
		struct packet *packet = jumbogram(i % 2 ? TCP : UDP, i < 2 ? 65600 : 300001);

		expect(packet, good_verdict(packet));
		expect_fill_restores_the_segment(packet);
		packet->bytes[packet->length - 1] ^= 1;
		expect(packet, i % 2 ? TCP_BAD : UDP_BAD);
		packet->length--;
		expect(packet, 0);
	}
	expect(jumbogram(TCP, 100), 0);
}

static uint8_t settle(ib_wc_t *wc, const struct packet *packet)
{
	ib_wc_settle_csum(wc, at_guard(packet), packet->length);
	return wc->csum_ok;
}

BARE_TEST(settling_writes_the_verdict_in_both_places_and_nothing_else)
{
	ib_wc_t wc = { .wc_type = IB_WC_RECV,
		       .valid = IB_WC_VALID_RECV_OPT,
		       .recv.ud.recv_opt = IB_RECV_OPT_GRH_VALID };
	ib_wc_t expected;

	memcpy(&expected, &wc, sizeof(wc));
	expected.csum_ok = IP_GOOD | UDP_GOOD;
	expected.recv.ud.recv_opt |= (IP_GOOD | UDP_GOOD) << 8;
	expected.valid |= IB_WC_VALID_CSUM;
	settle(&wc, plain(false, UDP, 30));
	assert_memory_equal(&wc, &expected, sizeof(wc));
}

BARE_TEST(settling_keeps_what_the_adapter_found)
{
	struct packet *packet = plain(false, TCP, 30);
	ib_wc_t header_known = { .wc_type = IB_WC_RECV, .csum_ok = IP_GOOD };
	ib_wc_t segment_known = { .wc_type = IB_WC_RECV, .csum_ok = TCP_GOOD | UDP_GOOD };

	packet->bytes[IP_AT + 12] ^= 1;
	assert_int_equal(settle(&header_known, packet), IP_GOOD | TCP_BAD);
	assert_int_equal(settle(&segment_known, packet), IP_BAD | TCP_GOOD);
}

BARE_TEST(settling_ignores_all_but_successful_receives)
{
	struct packet *packet = plain(false, TCP, 30);
	ib_wc_t failed = { .wc_type = IB_WC_RECV, .status = IB_WCS_LOCAL_LEN_ERR };
	ib_wc_t sent = { .wc_type = IB_WC_LSO };
	ib_wc_t received = { .wc_type = IB_WC_RECV };

	assert_int_equal(settle(&failed, packet), 0);
	assert_int_equal(settle(&sent, packet), 0);
	ib_wc_settle_csum(NULL, packet->bytes, packet->length);
	ib_wc_settle_csum(&received, NULL, packet->length);
	assert_int_equal(failed.valid | sent.valid | received.valid, 0);
}

static uint8_t settle_all_called_good(const struct packet *packet)
{
	return settle(&(ib_wc_t){ .wc_type = IB_WC_RECV, .csum_ok = IP_GOOD | TCP_GOOD | UDP_GOOD },
		      packet);
}

BARE_TEST(settling_keeps_no_answer_for_a_checksum_that_the_packet_lacks)
{
	struct packet *packet = start_ipv4();

	add_fragment(packet, 8, true);
	finish(packet, UDP, 64);
	assert_int_equal(settle_all_called_good(packet), IP_GOOD);
	packet = plain(false, TCP, 30);
	packet->length--;
	assert_int_equal(settle_all_called_good(packet), IP_GOOD);
	packet = plain(true, TCP, 30);
	assert_int_equal(settle_all_called_good(packet), TCP_GOOD);
	put_be16(packet->bytes, 0x0806);
	assert_int_equal(settle_all_called_good(packet), 0);
}
