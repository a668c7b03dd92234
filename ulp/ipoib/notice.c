/* Tells the host, by ICMP, that a packet is too long for its destination. */
#include "engine.h"

#define ICMP_UNREACHABLE 3
#define ICMP_NEEDS_FRAGMENTING 4
#define ICMPV6_TOO_BIG 2
#define ICMP_MTU_AT 4
#define QUOTED (NOTICE_SIZE - IPOIB_ETHERNET_HEADER - IPV6_HEADER - ICMP_HEADER)

static uint32_t put_message(uint8_t *icmp, uint8_t type, uint8_t code,
			    const struct ip_packet *packet, uint32_t mtu)
{
	put32(icmp, (uint32_t)type << 24 | (uint32_t)code << 16);
	put32(icmp + ICMP_MTU_AT, mtu);
	cl_memcpy(icmp + ICMP_HEADER, packet->bytes, QUOTED);
	return ICMP_HEADER + QUOTED;
}

static uint32_t put_ipv4(uint8_t *ip, const struct ip_packet *packet, uint32_t mtu)
{
	uint8_t *icmp = ip + IPV4_HEADER;
	uint32_t length = put_message(icmp, ICMP_UNREACHABLE, ICMP_NEEDS_FRAGMENTING, packet, mtu);

	put_sum(icmp + ICMP_CHECKSUM_AT, (uint16_t)~ib_csum_add(icmp, length, 0));
	cl_memclr(ip, IPV4_HEADER);
	ip[0] = 4 << 4 | IPV4_HEADER / 4;
	ip[IPV4_TTL_AT] = 64;
	ip[IPV4_PROTOCOL_AT] = PROTOCOL_ICMP;
	cl_memcpy(ip + IPV4_SOURCE_AT, packet->bytes + IPV4_DESTINATION_AT, IPV4_ADDRESS);
	cl_memcpy(ip + IPV4_DESTINATION_AT, packet->bytes + IPV4_SOURCE_AT, IPV4_ADDRESS);
	packet_set_length(ip, IPV4_HEADER + length);
	packet_fill_ipv4_checksum(ip);
	return IPV4_HEADER + length;
}

static uint32_t put_ipv6(uint8_t *ip, const struct ip_packet *packet, uint32_t mtu)
{
	struct ipoib_ip to = packet_source(packet), from = packet_destination(packet);
	uint32_t length =
		IPV6_HEADER + put_message(ip + IPV6_HEADER, ICMPV6_TOO_BIG, 0, packet, mtu);

	packet_put_icmpv6_header(ip, &to, ip_is_multicast(&from) ? &to : &from, length);
	packet_fill_icmpv6_checksum(ip, IPV6_HEADER, length);
	return length;
}

void notice_too_big(struct peer *peer, const struct ip_packet *packet, uint32_t mtu)
{
	struct ipoib *ipoib = peer->ipoib;

	if (peer->is_group && !packet->is_ipv6)
		return;
	for (size_t i = 0; i < NOTICES; i++) {
		struct buffer *notice = &ipoib->notices[i];
		uint8_t *frame = ipoib->notice_bytes[i];
		uint32_t length = IPOIB_ETHERNET_HEADER;

		if (notice->is_lent)
			continue;
		put_ethernet_header(frame, &ipoib->link.mac,
				    peer->is_group ? &mac_stranger : &peer->mac,
				    packet_type(packet));
		length += (packet->is_ipv6 ? put_ipv6 : put_ipv4)(frame + length, packet, mtu);
		notice->frame = (struct ipoib_receive){ .next = ipoib->new_notices,
							.data = frame,
							.length = length,
							.frame_length = length };
		notice->is_lent = true;
		ipoib->buffers_lent++;
		ipoib->new_notices = &notice->frame;
		return;
	}
}
