/* Checks and fills the IP, TCP and UDP checksums of an IPoIB datagram. */
#include "ip_offload.h"
#include "ip_headers.h"

#include <iba/ib_csum.h>

#define IPOIB_HEADER 4
#define TYPE_IPV4 0x0800
#define TYPE_IPV6 0x86dd

#define TCP_HEADER 20
#define TCP_CHECKSUM_AT 16
#define UDP_HEADER 8
#define UDP_LENGTH_AT 4
#define UDP_CHECKSUM_AT 6

#define IP_BITS (IB_WC_CSUM_IP_GOOD | IB_WC_CSUM_IP_BAD)
/* Turns a "good" bit into its "bad" one. */
#define GOOD_TO_BAD 3

ALWAYS_INLINE uint16_t datagram_type(const uint8_t *datagram, size_t length)
{
	return length >= IPOIB_HEADER + IPV4_HEADER ? load_be16(datagram) : 0;
}

ALWAYS_INLINE bool is_transport(uint8_t protocol)
{
	return protocol == IP_TCP || protocol == IP_UDP;
}

/* Cuts the payload down to what its checksum covers. False unless it is whole TCP or UDP. */
ALWAYS_INLINE bool trim_to_segment(struct ip_payload *payload, bool ipv6)
{
	size_t claimed;

	if (payload->protocol == IP_TCP)
		return payload->length >= TCP_HEADER;
	if (payload->protocol != IP_UDP || payload->length < UDP_HEADER)
		return false;
	claimed = load_be16(payload->start + UDP_LENGTH_AT);
	if (unlikely(claimed < UDP_HEADER || claimed > payload->length))
		return ipv6 && !claimed; /* RFC 2675: zero means all of the payload */
	payload->length = claimed;
	return true;
}

/* The sum of the pseudo-header and the segment. */
ALWAYS_INLINE uint64_t sum_segment(const struct ip_payload *segment)
{
	/* Modulo 65535, swapping a word's bytes is multiplying it by 256. */
	uint64_t pseudo_header =
		segment->addresses + ((uint64_t)segment->length + segment->protocol) * 256;

	return checksum_add(segment->start, segment->length, pseudo_header);
}

ALWAYS_INLINE uint32_t verdict(uint64_t sum, uint32_t good_bit)
{
	if (likely(checksum_holds(sum)))
		return good_bit;
	/* Keeps this a branch, so that what follows need not wait for the sum. */
	__asm__ volatile("");
	return good_bit >> GOOD_TO_BAD;
}

ALWAYS_INLINE uint32_t check_payload(struct ip_payload payload, bool ipv6)
{
	if (unlikely(!trim_to_segment(&payload, ipv6)))
		return 0;
	if (payload.protocol == IP_TCP)
		return verdict(sum_segment(&payload), IB_WC_CSUM_TCP_GOOD);
	/* Zero means "no checksum", which IPv6 forbids. */
	if (unlikely(!load_be16(payload.start + UDP_CHECKSUM_AT)))
		return ipv6 ? IB_WC_CSUM_UDP_BAD : 0;
	return verdict(sum_segment(&payload), IB_WC_CSUM_UDP_GOOD);
}

/*
 * A card may have one flag for TCP and UDP, and may find no fault with a UDP checksum of zero.
 * Its word is taken only for a checksum that the packet has.
 */
ALWAYS_INLINE uint32_t narrow_claim(struct ip_payload payload, bool ipv6, uint32_t claim)
{
	if (!trim_to_segment(&payload, ipv6))
		return 0;
	if (payload.protocol == IP_TCP)
		return claim & (IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_TCP_BAD);
	if (!load_be16(payload.start + UDP_CHECKSUM_AT))
		return 0;
	return claim & (IB_WC_CSUM_UDP_GOOD | IB_WC_CSUM_UDP_BAD);
}

/* Gives a verdict on each checksum that can be judged: that in `known`, or else our own. */
NEVER_INLINE static uint32_t check_any(const uint8_t *datagram, size_t length, uint32_t known)
{
	uint16_t type = datagram_type(datagram, length);
	bool ipv6 = type == TYPE_IPV6;
	struct ip_payload payload;
	const uint8_t *packet;
	uint32_t ip, transport;
	size_t header;

	if (type != TYPE_IPV4 && !ipv6)
		return 0;
	packet = datagram + IPOIB_HEADER;
	length -= IPOIB_HEADER;
	header = ipv6 ? 0 : ipv4_header_length(packet, length);
	ip = header ? known & IP_BITS : 0;
	if (header && !ip)
		ip = verdict(checksum_sum_dwords(packet, header), IB_WC_CSUM_IP_GOOD);
	if (!(ipv6 ? ipv6_find_payload : ipv4_find_payload)(packet, length, &payload))
		return ip;
	transport = narrow_claim(payload, ipv6, known);
	return ip | (transport ? transport : check_payload(payload, ipv6));
}

/* The same, but short for TCP or UDP straight after a fixed header, which nearly all traffic is. */
ALWAYS_INLINE uint32_t check(const uint8_t *datagram, size_t length, uint32_t known)
{
	uint16_t type = datagram_type(datagram, length);
	struct ip_payload payload;

	if (unlikely(known))
		return check_any(datagram, length, known);
	if (likely(type == TYPE_IPV4)) {
		const uint8_t *packet = datagram + IPOIB_HEADER;

		if (likely(packet[0] == (4 << 4 | IPV4_HEADER / 4) &&
			   ipv4_first_payload(packet, length - IPOIB_HEADER, IPV4_HEADER,
					      &payload) &&
			   is_transport(payload.protocol) &&
			   checksum_holds(checksum_sum_dwords(packet, IPV4_SOURCE_AT) +
					  payload.addresses)))
			return IB_WC_CSUM_IP_GOOD | check_payload(payload, false);
	} else if (type == TYPE_IPV6) {
		if (likely(ipv6_first_payload(datagram + IPOIB_HEADER, length - IPOIB_HEADER,
					      &payload) &&
			   is_transport(payload.protocol)))
			return check_payload(payload, true);
	}
	return check_any(datagram, length, 0);
}

uint8_t ip_offload_check(const void *datagram, size_t length)
{
	return (uint8_t)check(datagram, length, 0);
}

__attribute__((aligned(CACHE_LINE))) void AL_API ib_wc_settle_csum(ib_wc_t *p_wc,
								   const void *p_datagram,
								   size_t length)
{
	uint32_t csum_ok;

	if (unlikely(!p_wc || !p_datagram || p_wc->status != IB_WCS_SUCCESS ||
		     !ib_wc_is_recv(p_wc)))
		return;
	csum_ok = check(p_datagram, length, p_wc->csum_ok);
	p_wc->csum_ok = (uint8_t)csum_ok;
	p_wc->recv.conn.recv_opt =
		(p_wc->recv.conn.recv_opt & ~(uint32_t)IB_RECV_OPT_CSUM_MASK) | csum_ok << 8;
	p_wc->valid |= IB_WC_VALID_CSUM;
}

static void store_field(uint8_t *field, uint16_t value)
{
	__builtin_memcpy(field, &value, sizeof(value));
}

/* Subtracts a field instead of clearing it: a wide load would stall on the narrow store. */
static uint16_t field_for(uint64_t sum, const uint8_t *field)
{
	uint16_t old;

	__builtin_memcpy(&old, field, sizeof(old));
	return checksum_field(sum + (uint16_t)~old);
}

static void fill_transport(uint8_t *packet, size_t length, bool ipv6)
{
	struct ip_payload segment;
	uint8_t *field;
	uint16_t value;

	if (!(ipv6 ? ipv6_find_payload : ipv4_find_payload)(packet, length, &segment) ||
	    !trim_to_segment(&segment, ipv6))
		return;
	field = packet + (segment.start - packet) +
		(segment.protocol == IP_TCP ? TCP_CHECKSUM_AT : UDP_CHECKSUM_AT);
	value = field_for(sum_segment(&segment), field);
	store_field(field, !value && segment.protocol == IP_UDP ? 0xffff : value);
}

static void fill_ipv4_header(uint8_t *packet, size_t length)
{
	size_t header = ipv4_header_length(packet, length);
	uint8_t *field = packet + IPV4_CHECKSUM_AT;

	if (header)
		store_field(field, field_for(checksum_sum_dwords(packet, header), field));
}

void AL_API ib_csum_fill(void *p_datagram, size_t length, ib_send_opt_t options)
{
	uint16_t type = datagram_type(p_datagram, length);
	uint8_t *packet;

	if (type != TYPE_IPV4 && type != TYPE_IPV6)
		return;
	packet = (uint8_t *)p_datagram + IPOIB_HEADER;
	if (options & IB_SEND_OPT_TX_TCP_UDP_CSUM)
		fill_transport(packet, length - IPOIB_HEADER, type == TYPE_IPV6);
	if (options & IB_SEND_OPT_TX_IP_CSUM && type == TYPE_IPV4)
		fill_ipv4_header(packet, length - IPOIB_HEADER);
}

uint16_t AL_API ib_csum_add(const void *p_data, size_t length, uint32_t sum)
{
	return (uint16_t)~checksum_field(checksum_add(p_data, length, sum));
}
