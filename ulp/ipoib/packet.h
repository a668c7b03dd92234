/* The layouts of Ethernet, IPoIB and IP headers, and what the engine needs to know of a packet. */
#pragma once

#include "ipoib.h"

#include <complib/cl_math.h>
#include <complib/cl_memory.h>

#define ETHERNET_SOURCE_AT 6
#define ETHERNET_TYPE_AT 12
#define IPOIB_HEADER 4 /* the type, and two reserved bytes */

#define TYPE_IPV4 0x0800
#define TYPE_ARP 0x0806
#define TYPE_IPV6 0x86dd

#define HARDWARE_ETHERNET 1
#define HARDWARE_INFINIBAND 32

#define IPV4_HEADER 20
#define IPV4_LENGTH_AT 2
#define IPV4_ID_AT 4
#define IPV4_FRAGMENT_AT 6
#define IPV4_TTL_AT 8
#define IPV4_PROTOCOL_AT 9
#define IPV4_CHECKSUM_AT 10
#define IPV4_SOURCE_AT 12
#define IPV4_DESTINATION_AT 16
#define IPV4_ADDRESS 4
#define IPV4_DONT_FRAGMENT 0x4000
#define IPV4_MORE_FRAGMENTS 0x2000
#define IPV4_OFFSET_BITS 0x1fff

#define IPV6_HEADER 40
#define IPV6_LENGTH_AT 4
#define IPV6_NEXT_AT 6
#define IPV6_HOPS_AT 7
#define IPV6_SOURCE_AT 8
#define IPV6_DESTINATION_AT 24
#define IPV6_ADDRESS 16

#define TCP_HEADER 20
#define TCP_SEQUENCE_AT 4
#define TCP_ACK_AT 8
#define TCP_OFFSET_AT 12
#define TCP_FLAGS_AT 13
#define TCP_WINDOW_AT 14
#define TCP_CHECKSUM_AT 16
#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_ACK 0x10
#define TCP_CWR 0x80

#define UDP_HEADER 8
#define UDP_DESTINATION_AT 2
#define UDP_LENGTH_AT 4
#define UDP_CHECKSUM_AT 6

#define ICMP_HEADER 8
#define ICMP_CHECKSUM_AT 2

enum protocol {
	PROTOCOL_HOP_BY_HOP = 0,
	PROTOCOL_ICMP = 1,
	PROTOCOL_IGMP = 2,
	PROTOCOL_TCP = 6,
	PROTOCOL_UDP = 17,
	PROTOCOL_ROUTING = 43,
	PROTOCOL_FRAGMENT = 44,
	PROTOCOL_ICMPV6 = 58,
	PROTOCOL_NONE = 59,
	PROTOCOL_OPTIONS = 60,
};

/* What becomes of a received packet. */
enum verdict {
	VERDICT_PASS,
	VERDICT_MALFORMED,
	VERDICT_DISCARD,
};

struct ip_packet {
	const uint8_t *bytes;
	uint32_t length;    /* without any padding that follows */
	uint32_t transport; /* where that header starts */
	uint8_t protocol;   /* PROTOCOL_NONE for a fragment, or if it lies out of sight */
	bool is_ipv6;
	bool is_simple; /* whole TCP or UDP, straight after a header without options */
};

static inline uint16_t get16(const uint8_t *at)
{
	return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t get32(const uint8_t *at)
{
	return (uint32_t)get16(at) << 16 | get16(at + 2);
}

static inline void put16(uint8_t *at, uint32_t value)
{
	at[0] = (uint8_t)(value >> 8);
	at[1] = (uint8_t)value;
}

static inline void put32(uint8_t *at, uint32_t value)
{
	put16(at, value >> 16);
	put16(at + 2, value);
}

/* Sums are in the order of memory already. */
static inline void put_sum(uint8_t *at, uint16_t sum)
{
	cl_memcpy(at, &sum, sizeof(sum));
}

static inline bool same_bytes(const void *a, const void *b, size_t length)
{
	return cl_memcmp(a, b, length) == 0;
}

static inline void put_ipoib_header(uint8_t *datagram, uint16_t type)
{
	put32(datagram, (uint32_t)type << 16);
}

static inline void put_ethernet_header(uint8_t *frame, const struct ipoib_mac *to,
				       const struct ipoib_mac *from, uint16_t type)
{
	cl_memcpy(frame, to, IPOIB_MAC_SIZE);
	cl_memcpy(frame + ETHERNET_SOURCE_AT, from, IPOIB_MAC_SIZE);
	put16(frame + ETHERNET_TYPE_AT, type);
}

static inline uint16_t packet_type(const struct ip_packet *packet)
{
	return packet->is_ipv6 ? TYPE_IPV6 : TYPE_IPV4;
}

static inline uint32_t packet_transport_length(const struct ip_packet *packet)
{
	return packet->length - packet->transport;
}

static inline uint32_t tcp_header_length(const uint8_t *tcp)
{
	return (tcp[TCP_OFFSET_AT] >> 4) * 4U;
}

static inline uint32_t checksum_offset(uint8_t protocol)
{
	return protocol == PROTOCOL_TCP ? TCP_CHECKSUM_AT : UDP_CHECKSUM_AT;
}

/*
 * Reads a packet of at most `length` bytes, of which the first `visible` are at `bytes`. A large
 * send is all of `length`, whatever it says. False if it is not IP, is cut short or lies.
 */
bool packet_parse(struct ip_packet *packet, uint16_t type, const uint8_t *bytes, uint32_t visible,
		  uint32_t length, bool is_large);

struct ipoib_ip packet_source(const struct ip_packet *packet);
struct ipoib_ip packet_destination(const struct ip_packet *packet);

/* Writes the length field of the header at `ip`, but not IPv4's checksum. */
void packet_set_length(uint8_t *ip, uint32_t length);
void packet_fill_ipv4_checksum(uint8_t *ip);

uint32_t packet_pseudo_sum(const uint8_t *ip, uint8_t protocol, uint32_t transport_length);

/* Sums an ICMPv6 message with its pseudo-header: 0xffff if its checksum is right. */
uint16_t packet_icmpv6_sum(const uint8_t *ip, uint32_t transport, uint32_t length);
void packet_fill_icmpv6_checksum(uint8_t *ip, uint32_t transport, uint32_t length);

/* Writes the header of an ICMPv6 packet that stays on the link. */
void packet_put_icmpv6_header(uint8_t *ip, const struct ipoib_ip *to, const struct ipoib_ip *from,
			      uint32_t length);
