/* What checksum offload must do for any packet, tried on seeded random ones. */
#include "ip_offload.h"
#include "packet.h"
#include "runner.h"

#include <iba/ib_csum.h>

#define ROUNDS 4000
#define TRANSPORT_GOOD (IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_UDP_GOOD)

static uint8_t check(const struct packet *packet)
{
	const uint8_t *datagram = at_guard(packet);
	uint8_t verdict = ip_offload_check(datagram, packet->length);
	ib_wc_t wc = { .wc_type = IB_WC_RECV };

	ib_wc_settle_csum(&wc, datagram, packet->length);
	assert_int_equal(wc.csum_ok, verdict);
	return verdict;
}

static size_t flip_a_bit(struct packet *packet, size_t from, size_t to)
{
	size_t at = from + random_below(to - from);

	packet->bytes[at] ^= 1 << random_below(8);
	return at;
}

BARE_TEST(valid_packets_are_good_whatever_follows_them)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct packet *packet = random_packet();

		assert_int_equal(check(packet), good_verdict(packet));
		append(packet, 1 + random_below(40));
		assert_int_equal(check(packet), good_verdict(packet));
	}
}

BARE_TEST(a_flipped_bit_in_a_segment_is_bad)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct packet *packet = random_packet();
		size_t at =
			flip_a_bit(packet, packet->segment_at, packet->length) - packet->segment_at;
		uint8_t good = good_verdict(packet);
		uint8_t bad = packet->protocol == TCP ? IB_WC_CSUM_TCP_BAD : IB_WC_CSUM_UDP_BAD;

		/* A UDP length may have become impossible, and a UDP checksum zero. */
		if (packet->fragment || (packet->protocol == UDP && at >= 4 && at < 8))
			assert_int_equal(check(packet) & ~bad, good & ~TRANSPORT_GOOD);
		else
			assert_int_equal(check(packet), (good & ~TRANSPORT_GOOD) | bad);
	}
}

BARE_TEST(a_flipped_bit_in_an_ipv4_header_is_bad)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct packet *packet = random_packet();

		if (packet->ipv6)
			continue;
		flip_a_bit(packet, IP_AT + 1, packet->ipv4_end);
		assert_int_equal(check(packet) & (IB_WC_CSUM_IP_GOOD | IB_WC_CSUM_IP_BAD),
				 IB_WC_CSUM_IP_BAD);
	}
}

BARE_TEST(a_packet_cut_short_gets_only_the_verdict_on_a_whole_header)
{
	for (int round = 0; round < ROUNDS / 20; round++) {
		struct packet *packet = random_packet();

		while (packet->length--) {
			bool has_header = !packet->ipv6 && packet->length >= packet->ipv4_end;

			assert_int_equal(check(packet), has_header ? IB_WC_CSUM_IP_GOOD : 0);
		}
	}
}

static void spoil(uint8_t *field)
{
	uint32_t kind = random_below(4);

	put_be16(field, kind == 0 ? 0 : kind == 1 ? 0xffff : random_below(0x10000));
}

BARE_TEST(filling_writes_the_asked_checksums_and_no_other_byte)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct packet *packet = random_packet();
		bool header = round & 1, segment = round & 2;
		uint8_t *datagram;

		append(packet, random_below(4));
		datagram = at_guard(packet);
		spoil(datagram + packet->checksum_at);
		if (!segment || packet->fragment)
			memcpy(packet->bytes + packet->checksum_at, datagram + packet->checksum_at,
			       2);
		if (!packet->ipv6)
			spoil(datagram + IP_AT + 10);
		if (!header)
			memcpy(packet->bytes + IP_AT + 10, datagram + IP_AT + 10, 2);

		ib_csum_fill(datagram, packet->length,
			     (header ? IB_SEND_OPT_TX_IP_CSUM : 0) |
				     (segment ? IB_SEND_OPT_TX_TCP_UDP_CSUM : 0));
		assert_memory_equal(datagram, packet->bytes, packet->length);
	}
}

/* Ends the packet early, and has its IP header agree, so that the lie is further in. */
static void shorten(struct packet *packet)
{
	size_t fixed = IP_AT + (packet->ipv6 ? 40 : 20);

	packet->length = fixed + random_below(packet->segment_at + 8 - fixed);
	put_be16(packet->bytes + IP_AT + (packet->ipv6 ? 4 : 2),
		 random_below(8) ? packet->length - (packet->ipv6 ? fixed : IP_AT) : 0);
}

BARE_TEST(mangled_headers_stay_in_bounds_and_are_never_bad_once_filled)
{
	static const uint8_t telling[] = { 0,  1,  2,  3,  4,	6,    16,   17,
					   43, 44, 51, 60, 131, 0xc2, 0xc9, 0xff };

	for (int round = 0; round < 10 * ROUNDS; round++) {
		struct packet *packet = random_packet();
		uint8_t before, *datagram;

		if (round % 2)
			shorten(packet);
		for (uint32_t changes = random_below(6); changes; changes--) {
			size_t at = flip_a_bit(packet, IP_AT, packet->segment_at + 8);

			if (random_below(2))
				packet->bytes[at] = telling[random_below(COUNT_OF(telling))];
		}
		before = check(packet);
		datagram = at_guard(packet);
		ib_csum_fill(datagram, packet->length,
			     IB_SEND_OPT_TX_IP_CSUM | IB_SEND_OPT_TX_TCP_UDP_CSUM);
		/* Only an absent UDP checksum on IPv4 gains a verdict; each bad one turns good. */
		assert_int_equal(ip_offload_check(datagram, packet->length) |
					 (packet->ipv6 ? 0 : IB_WC_CSUM_UDP_GOOD),
				 ((before | before << 3) & 0x38) |
					 (packet->ipv6 ? 0 : IB_WC_CSUM_UDP_GOOD));
	}
}
