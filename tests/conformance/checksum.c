/* Checksum offload for IPoIB datagrams, on receive and on send. */
#include "ip_packet.h"
#include "work.h"

#define BOTH_TX_OPTIONS (IB_SEND_OPT_TX_IP_CSUM | IB_SEND_OPT_TX_TCP_UDP_CSUM)

struct link {
	struct pair pair;
	struct buffer source, target;
};

static struct link link_new(void)
{
	size_t room = sizeof(((struct packet *)0)->bytes);

	return (struct link){ ud_pair(), buffer_new(here, room),
			      buffer_new(there, GRH_SIZE + room) };
}

/* Replaces the packet with what arrives. Both ends split it at odd places within its headers. */
static ib_wc_t carry(const struct link *link, struct packet *packet, ib_send_opt_t options)
{
	struct buffer source = slice(link->source, 0, packet->size);
	struct buffer target = link->target;
	struct packet kept;
	ib_wc_t wc;

	buffer_write(source, packet->bytes);
	post_recv(&link->pair.b,
		  .local = { slice(target, 0, GRH_SIZE + 21), slice_from(target, GRH_SIZE + 21) });
	post_send(&link->pair.a, .options = options,
		  .local = { slice(source, 0, 15), slice_from(source, 15) });
	expect_done(&link->pair.a, 0, IB_WC_SEND, source.size);
	wc = expect_done(&link->pair.b, 0, IB_WC_RECV, GRH_SIZE + source.size);

	buffer_read(source, kept.bytes);
	assert_memory_equal(kept.bytes, packet->bytes, source.size);
	buffer_read(slice(target, GRH_SIZE, source.size), packet->bytes);
	return wc;
}

/* An adapter may leave anything unchecked, but never be wrong; settling gives the whole truth. */
static void require_verdict(const struct link *link, struct packet packet, uint8_t truth)
{
	ib_wc_t wc = carry(link, &packet, 0);

	assert_that((wc.csum_ok & ~truth) == 0);
	assert_that(there->ca.attr.ipoib_csum || wc.csum_ok == 0);
	/* A device that fills in checksums also checks the plainest packets. */
	if (there->ca.attr.ipoib_csum && packet.bytes[4] == 0x45 &&
	    truth == (IB_WC_CSUM_IP_GOOD | IB_WC_CSUM_TCP_GOOD))
		assert_that(wc.csum_ok == truth);

	ib_wc_settle_csum(&wc, packet.bytes, packet.size);
	require_well_formed(&wc);
	require(wc.csum_ok == truth, "settled as %#x, not %#x", wc.csum_ok, truth);
}

static uint8_t ip_bit(struct packet_shape shape, bool good)
{
	if (shape.version == 6)
		return 0;
	return good ? IB_WC_CSUM_IP_GOOD : IB_WC_CSUM_IP_BAD;
}

static uint8_t transport_bit(struct packet_shape shape, bool good)
{
	if (shape.protocol == PROTOCOL_TCP)
		return good ? IB_WC_CSUM_TCP_GOOD : IB_WC_CSUM_TCP_BAD;
	return good ? IB_WC_CSUM_UDP_GOOD : IB_WC_CSUM_UDP_BAD;
}

static void for_each_shape(void (*check)(const struct link *, struct packet_shape))
{
	static const size_t payloads[] = { 1, 64, 801 };
	struct link link = link_new();

	for (unsigned bits = 0; bits < 16 * COUNT_OF(payloads); bits++) {
		struct packet_shape shape = {
			.version = bits & 1 ? 6 : 4,
			.protocol = bits & 2 ? PROTOCOL_UDP : PROTOCOL_TCP,
			.options = bits & 4,
			.padding = bits & 8 ? 3 : 0,
			.payload = payloads[bits / 16],
		};

		test_case("IPv%u, protocol %u, options %d, %zu bytes, padding %zu", shape.version,
			  shape.protocol, shape.options, shape.payload, shape.padding);
		check(&link, shape);
	}
}

static void check_valid(const struct link *link, struct packet_shape shape)
{
	require_verdict(link, packet_build(shape),
			ip_bit(shape, true) | transport_bit(shape, true));
}

PAIR_TEST(valid_packets_are_never_called_bad)
{
	for_each_shape(check_valid);
}

static void check_corrupt(const struct link *link, struct packet_shape shape)
{
	struct packet packet = packet_build(shape);

	packet.bytes[packet.payload + shape.payload - 1] ^= 0x10;
	require_verdict(link, packet, ip_bit(shape, true) | transport_bit(shape, false));

	/* The last byte of the source address counts in both checksums. */
	packet = packet_build(shape);
	packet.bytes[shape.version == 4 ? 19 : 27] ^= 0x01;
	require_verdict(link, packet, ip_bit(shape, false) | transport_bit(shape, false));
}

PAIR_TEST(corrupt_packets_are_never_called_good)
{
	for_each_shape(check_corrupt);
}

static void check_fragments(const struct link *link, struct packet_shape shape)
{
	for (shape.part = FIRST_FRAGMENT; shape.part <= LAST_FRAGMENT; shape.part++)
		require_verdict(link, packet_build(shape), ip_bit(shape, true));
}

PAIR_TEST(fragments_transport_checksum_stays_unchecked)
{
	for_each_shape(check_fragments);
}

/* A UDP packet whose sum comes out as zero, which is sent as 0xffff. */
static struct packet udp_summing_to_zero(struct packet_shape shape)
{
	struct packet packet = packet_build(shape);
	uint32_t word =
		packet_get16(&packet, packet.payload) + packet_get16(&packet, packet.transport_sum);

	packet_put16(&packet, packet.payload, word + (word >> 16));
	packet_put16(&packet, packet.transport_sum, 0xffff);
	return packet;
}

PAIR_TEST(udp_checksums_0_and_0xffff_come_out_right)
{
	struct link link = link_new();

	for (uint8_t version = 4; version <= 6; version += 2) {
		struct packet_shape shape = { version, PROTOCOL_UDP, .payload = 10 };
		struct packet packet = udp_summing_to_zero(shape);

		test_case("IPv%u", version);
		require_verdict(&link, packet, ip_bit(shape, true) | IB_WC_CSUM_UDP_GOOD);
		packet_put16(&packet, packet.transport_sum, 0);
		require_verdict(&link, packet,
				version == 4 ? IB_WC_CSUM_IP_GOOD : IB_WC_CSUM_UDP_BAD);
	}
}

PAIR_TEST(what_is_not_tcp_udp_or_ip_stays_unchecked)
{
	struct packet packet =
		packet_build((struct packet_shape){ 4, PROTOCOL_ICMP, .payload = 10 });
	struct link link = link_new();

	require_verdict(&link, packet, IB_WC_CSUM_IP_GOOD);
	packet_put16(&packet, 0, 0x0806);
	require_verdict(&link, packet, 0);
}

PAIR_TEST(packet_cut_short_is_not_judged_by_what_follows_it)
{
	struct packet packet =
		packet_build((struct packet_shape){ 4, PROTOCOL_TCP, .payload = 99 });
	struct link link = link_new();

	/* This leaves the missing byte in both buffers. */
	carry(&link, &packet, 0);
	packet.size--;
	assert_int_not_equal(ib_wc_tcp_csum((ib_wc_t[]){ carry(&link, &packet, 0) }), IB_CSUM_GOOD);
}

static void require_filled_in(const struct link *link, struct packet right, ib_send_opt_t options)
{
	struct packet packet = right;

	/* What is not asked for must arrive as wrong as it was sent. */
	packet_put16(&packet, right.transport_sum, 0x1234);
	if (!(options & IB_SEND_OPT_TX_TCP_UDP_CSUM))
		packet_put16(&right, right.transport_sum, 0x1234);
	if (right.ip_sum) {
		packet_put16(&packet, right.ip_sum, 0x5678);
		if (!(options & IB_SEND_OPT_TX_IP_CSUM))
			packet_put16(&right, right.ip_sum, 0x5678);
	}
	carry(link, &packet, options);
	assert_that(cl_memcmp(packet.bytes, right.bytes, right.size) == 0);
}

static void check_filling(const struct link *link, struct packet_shape shape)
{
	struct packet packet = packet_build(shape);

	require_filled_in(link, packet, IB_SEND_OPT_TX_IP_CSUM);
	require_filled_in(link, packet, IB_SEND_OPT_TX_TCP_UDP_CSUM);
	require_filled_in(link, packet, BOTH_TX_OPTIONS);
	if (packet.size <= link->pair.a.attr.sq_max_inline)
		require_filled_in(link, packet, BOTH_TX_OPTIONS | IB_SEND_OPT_INLINE);
	if (shape.protocol == PROTOCOL_UDP && shape.payload > 1)
		require_filled_in(link, udp_summing_to_zero(shape), BOTH_TX_OPTIONS);
}

PAIR_TEST(send_fills_in_the_checksums_asked_for_and_leaves_its_source)
{
	skip_unless(host_offers(here, IB_CA_FEATURE_TX_CSUM));
	for_each_shape(check_filling);
}

TEST(send_offload_is_refused_just_where_the_features_lack_it)
{
	bool offered = host_offers(here, IB_CA_FEATURE_TX_CSUM);
	struct pair p = ud_pair();

	assert_status(try_send(&p.a, .options = BOTH_TX_OPTIONS),
		      offered ? IB_SUCCESS : IB_UNSUPPORTED);
}
