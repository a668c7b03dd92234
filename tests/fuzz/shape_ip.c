/* ARP, and IP with each kind of payload that IPoIB or a checksum looks into. */
#include "packet.h"
#include "shape.h"

#include <iba/ib_csum.h>

#define DHCP_CLIENT_AT 28
#define DHCP_OPTIONS_AT 240

struct draft {
	struct input *in;
	uint8_t *at; /* the next byte, which is zero until it is written */
	const uint8_t *mac;
};

static uint8_t *add(struct draft *draft, const void *bytes, size_t size)
{
	draft->at += size;
	return memcpy(draft->at - size, bytes, size);
}

#define ADD(draft, ...)                                                                            \
	add(draft, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static uint8_t add_choice(struct draft *draft, uint32_t bound)
{
	return *draft->at++ = (uint8_t)take_below(draft->in, bound);
}

static void add_link_address(struct draft *draft)
{
	if (draft->mac)
		ADD(draft, 2, 0, 0, 0, 0);
	else
		ADD(draft, 0, 0, 0x80, 9, 0xfe, 0x80, [18] = 0);
	add_choice(draft, 4);
}

static void add_address(struct draft *draft, bool is_ipv6, bool is_group)
{
	if (is_ipv6)
		ADD(draft, is_group ? 0xff : 0xfe, is_group ? 2 : 0x80, [14] = 0);
	else
		ADD(draft, is_group ? 224 : 10, 0, 0);
	add_choice(draft, 4);
}

static void add_arp(struct draft *draft)
{
	ADD(draft, 0, draft->mac ? HARDWARE_ETHERNET : HARDWARE_INFINIBAND, 8, 0,
	    draft->mac ? 6 : 20, 4, 0, 1 + take_below(draft->in, 2));
	for (int side = 0; side < 2; side++) {
		add_link_address(draft);
		add_address(draft, false, false);
	}
}

static void add_discovery(struct draft *draft)
{
	static const uint8_t body_sizes[] = { 8, 16, 24, 24, 40 };
	uint32_t kind = take_below(draft->in, sizeof(body_sizes));

	draft->at[0] = (uint8_t)(133 + kind);
	draft->at += body_sizes[kind];
	for (uint32_t options = take_below(draft->in, 4); options; options--) {
		uint8_t type = (uint8_t)(1 + take_below(draft->in, 5));

		if (type > 2) {
			ADD(draft, type, 1, [7] = 0);
			continue;
		}
		ADD(draft, type, draft->mac ? 1 : 3);
		draft->at += draft->mac ? 0 : 2;
		add_link_address(draft);
	}
}

/* IGMP or MLD, of either generation. */
static void add_report(struct draft *draft, bool is_ipv6)
{
	uint32_t records = take_below(draft->in, 4);

	if (!records) {
		draft->at[0] = (uint8_t)((is_ipv6 ? 131 : 0x16) + take_below(draft->in, 2));
		draft->at += is_ipv6 ? 8 : 4;
		add_address(draft, is_ipv6, true);
		return;
	}
	ADD(draft, is_ipv6 ? 143 : 0x22, [7] = records);
	while (records--) {
		ADD(draft, 1 + take_below(draft->in, 6), 0, 0, 0);
		add_address(draft, is_ipv6, true);
	}
}

static void add_dhcp(struct draft *draft)
{
	bool is_request = draft->mac;
	uint8_t *udp = ADD(draft, 0, is_request ? 68 : 67, 0, is_request ? 67 : 68, [7] = 0);

	ADD(draft, is_request ? 1 : 2, is_request ? HARDWARE_ETHERNET : HARDWARE_INFINIBAND,
	    is_request ? 6 : 0, [7] = take_below(draft->in, 2));
	if (is_request)
		memcpy(udp + UDP_HEADER + DHCP_CLIENT_AT, draft->mac, IPOIB_MAC_SIZE);
	draft->at = udp + UDP_HEADER + DHCP_OPTIONS_AT - 4;
	ADD(draft, 99, 130, 83, 99, 53, 1, 1);
	while (take_rarely(draft->in, 2) && draft->at - udp < 512) {
		static const uint8_t codes[] = { 61, 52, 0, 12 };

		ADD(draft, TAKE_ONE_OF(draft->in, codes));
		draft->at += add_choice(draft, 24);
	}
	ADD(draft, 255);
	put16(udp + UDP_LENGTH_AT, (uint32_t)(draft->at - udp));
}

static uint8_t add_payload(struct draft *draft, bool is_ipv6)
{
	uint8_t *start = draft->at;
	uint32_t size;

	switch (take_below(draft->in, 5)) {
	case 0: /* segments of one size, which may follow each other */
		size = 8 * take_below(draft->in, 4) * take_below(draft->in, 100);
		ADD(draft, 0, 1, 0, 2, [TCP_OFFSET_AT] = 0x50, TCP_ACK, [TCP_HEADER - 1] = 0);
		put32(start + TCP_SEQUENCE_AT, size * take_below(draft->in, 4));
		draft->at += size;
		return PROTOCOL_TCP;
	case 1:
		draft->at += UDP_HEADER + take_below(draft->in, 2048);
		put16(start + UDP_LENGTH_AT, (uint32_t)(draft->at - start));
		return PROTOCOL_UDP;
	case 2:
		add_report(draft, is_ipv6);
		return is_ipv6 ? PROTOCOL_ICMPV6 : PROTOCOL_IGMP;
	default:
		(is_ipv6 ? add_discovery : add_dhcp)(draft);
		return is_ipv6 ? PROTOCOL_ICMPV6 : PROTOCOL_UDP;
	}
}

static void add_ip(struct draft *draft, bool is_ipv6)
{
	static const uint8_t extensions[] = { PROTOCOL_HOP_BY_HOP, PROTOCOL_ROUTING,
					      PROTOCOL_FRAGMENT, PROTOCOL_OPTIONS, 51 };
	uint8_t *ip = is_ipv6 ? ADD(draft, 0x60, [IPV6_HOPS_AT] = 255)
			      : ADD(draft, 0x45, [IPV4_TTL_AT] = 1, [IPV4_SOURCE_AT - 1] = 0);
	uint8_t *next = ip + (is_ipv6 ? IPV6_NEXT_AT : IPV4_PROTOCOL_AT), *transport;

	add_address(draft, is_ipv6, false);
	add_address(draft, is_ipv6, take_rarely(draft->in, 2));
	for (int i = 0; i < 4 && take_rarely(draft->in, 8); i++) {
		take_bytes(draft->in, draft->at, 8);
		if (is_ipv6) {
			*next = TAKE_ONE_OF(draft->in, extensions);
			next = draft->at;
			next[1] = next[1] & 2;
			draft->at += 8 * next[1];
		} else {
			ip[0] += 2;
		}
		draft->at += 8;
	}
	transport = draft->at;
	*next = add_payload(draft, is_ipv6);
	packet_set_length(ip, (uint32_t)(draft->at - ip));
	take_damage(draft->in, transport, (size_t)MIN(draft->at - transport, 320));
	if (*next == PROTOCOL_ICMPV6)
		packet_fill_icmpv6_checksum(ip, (uint32_t)(transport - ip),
					    (uint32_t)(draft->at - ip));
}

uint32_t shape_datagram(struct input *in, uint8_t datagram[LONGEST_DATAGRAM], const uint8_t *mac)
{
	static const uint16_t types[] = { TYPE_IPV4, TYPE_IPV6, TYPE_IPV4, TYPE_IPV6, TYPE_ARP };
	struct draft draft = { in, datagram + IPOIB_HEADER, mac };
	uint16_t type = TAKE_ONE_OF(in, types);
	uint32_t length;

	memset(datagram, 0, LONGEST_DATAGRAM);
	put_ipoib_header(datagram, type);
	if (type == TYPE_ARP)
		add_arp(&draft);
	else
		add_ip(&draft, type == TYPE_IPV6);
	length = (uint32_t)(draft.at - datagram);
	take_damage(in, datagram, MIN(length, 96));
	if (!take_rarely(in, 8))
		ib_csum_fill(datagram, length,
			     IB_SEND_OPT_TX_IP_CSUM | IB_SEND_OPT_TX_TCP_UDP_CSUM);
	return (uint32_t)(take_near(in, length) % LONGEST_DATAGRAM);
}

uint32_t stretch_datagram(struct input *in, uint8_t *datagram, uint32_t room)
{
	uint32_t length = (IPOIB_HEADER + IPOIB_CONNECTED_MTU) >> take_below(in, 4);

	length = (uint32_t)(take_near(in, length) % room);
	memset(datagram + LONGEST_DATAGRAM, 0, MAX(length, LONGEST_DATAGRAM) - LONGEST_DATAGRAM);
	packet_set_length(datagram + IPOIB_HEADER, length - IPOIB_HEADER);
	if (!take_rarely(in, 8))
		ib_csum_fill(datagram, length,
			     IB_SEND_OPT_TX_IP_CSUM | IB_SEND_OPT_TX_TCP_UDP_CSUM);
	return length;
}
