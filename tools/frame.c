/* Finds the IP packet, or the MAD, in a captured frame. */
#include "frame.h"

#include "message.h"
#include "seen_mad.h"

#include <complib/cl_math.h>
#include <pcap/dlt.h>
#include <string.h>

enum {
	TYPE_NONE = 0,
	TYPE_LINUX_LLC = 0x0004,
	TYPE_LONGEST_802_3 = 1500,
	TYPE_IPV4 = 0x0800,
	TYPE_VLAN = 0x8100,
	TYPE_IPV6 = 0x86dd,
	TYPE_SERVICE_VLAN = 0x88a8,
	TYPE_OLD_SERVICE_VLAN = 0x9100,
};

enum {
	IPV4_HEADER = 20,
	IPV6_HEADER = 40,
	IPV6_NO_NEXT_HEADER = 59,
};

/* The part of a frame that is still unread. */
struct cursor {
	const uint8_t *at;
	size_t left;
	bool ran_out;
};

/* Each reader passes the link's header and returns the EtherType of what follows. */
struct link_layer {
	int link_type;
	uint16_t (*read_header)(struct cursor *cursor);
};

static void skip(struct cursor *cursor, size_t bytes)
{
	if (bytes > cursor->left) {
		cursor->ran_out = true;
		bytes = cursor->left;
	}
	cursor->at += bytes;
	cursor->left -= bytes;
}

/* Reads up to four big-endian bytes; zero if they are not there. */
static uint32_t take(struct cursor *cursor, size_t bytes)
{
	uint32_t value = 0;

	for (size_t i = 0; bytes <= cursor->left && i < bytes; i++)
		value = value << 8 | cursor->at[i];
	skip(cursor, bytes);
	return value;
}

static uint32_t take_after(struct cursor *cursor, size_t gap, size_t bytes)
{
	skip(cursor, gap);
	return take(cursor, bytes);
}

static uint16_t pass_tags(struct cursor *cursor, uint32_t type)
{
	while (type == TYPE_VLAN || type == TYPE_SERVICE_VLAN || type == TYPE_OLD_SERVICE_VLAN)
		type = take_after(cursor, 2, 2);
	return (uint16_t)type;
}

/* RFC 1042: LLC addresses AA AA, control 3, organisation 0, then an EtherType. */
static uint16_t read_snap(struct cursor *cursor)
{
	if (take(cursor, 4) != 0xaaaa0300 || take(cursor, 2) != 0)
		return TYPE_NONE;
	return pass_tags(cursor, take(cursor, 2));
}

static uint16_t read_ethernet(struct cursor *cursor)
{
	uint16_t type = pass_tags(cursor, take_after(cursor, 12, 2));

	return type <= TYPE_LONGEST_802_3 ? read_snap(cursor) : type;
}

static uint16_t read_cooked_payload(struct cursor *cursor, uint32_t protocol)
{
	uint16_t type = pass_tags(cursor, protocol);

	return type == TYPE_LINUX_LLC ? read_snap(cursor) : type;
}

static uint16_t read_cooked(struct cursor *cursor)
{
	return read_cooked_payload(cursor, take_after(cursor, 14, 2));
}

static uint16_t read_cooked2(struct cursor *cursor)
{
	uint32_t protocol = take(cursor, 2);

	skip(cursor, 18);
	return read_cooked_payload(cursor, protocol);
}

static uint16_t read_raw(struct cursor *cursor)
{
	struct cursor ahead = *cursor;
	uint32_t version = take(&ahead, 1) >> 4;

	cursor->ran_out = ahead.ran_out;
	return version == 6 ? TYPE_IPV6 : TYPE_IPV4;
}

/* An address family, in the byte order and the numbering of whichever system wrote it. */
static uint16_t read_loopback(struct cursor *cursor)
{
	uint32_t word = take(cursor, 4);

	switch (word > UINT8_MAX ? word >> 24 : word) {
	case 2:
		return TYPE_IPV4;
	case 10: /* Linux */
	case 23: /* Windows */
	case 24: /* NetBSD, OpenBSD */
	case 28: /* FreeBSD */
	case 30: /* macOS */
		return TYPE_IPV6;
	default:
		return TYPE_NONE;
	}
}

/* RFC 4391: an EtherType and two reserved bytes. */
static uint16_t read_ipoib_header(struct cursor *cursor)
{
	return (uint16_t)(take(cursor, 4) >> 16);
}

/* Forty bytes of addresses come first. */
static uint16_t read_ipoib(struct cursor *cursor)
{
	skip(cursor, 40);
	return read_ipoib_header(cursor);
}

enum {
	RC_SEND_ONLY = 0x04,
	UC_SEND_ONLY = 0x24,
	UD_SEND_ONLY = 0x64,
	LAST_MANAGEMENT_QP = 1,
};

enum {
	ERF_INFINIBAND = 21,
	ERF_IPV4,
	ERF_IPV6
};

struct transport {
	uint32_t opcode, dest_qp, source_qp;
};

/* Reads a BTH, and a datagram's DETH. */
static struct transport read_transport(struct cursor *cursor)
{
	struct transport transport = { .opcode = take(cursor, 1) };

	transport.dest_qp = take_after(cursor, 4, 3);
	skip(cursor, 4);
	if (transport.opcode == UD_SEND_ONLY)
		transport.source_qp = take_after(cursor, 5, 3);
	return transport;
}

static struct text take_gid(struct cursor *cursor, size_t bytes)
{
	ib_gid_t gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	for (size_t i = sizeof(gid) - bytes; i < sizeof(gid); i++)
		gid.raw[i] = (uint8_t)take(cursor, 1);
	return format_gid(&gid);
}

/* Reads an LRH and any GRH. False for a raw packet, which has no BTH. */
static bool read_route(struct cursor *cursor, struct seen_mad *seen)
{
	enum {
		NEXT_BTH = 2,
		NEXT_GRH = 3
	};
	uint32_t next = take(cursor, 2) & 3;
	uint16_t dlid = (uint16_t)take(cursor, 2);
	uint16_t slid = (uint16_t)take_after(cursor, 2, 2);

	if (seen && next == NEXT_GRH && !dlid) {
		skip(cursor, 8);
		seen->source = take_gid(cursor, sizeof(ib_gid_t));
		seen->dest = take_gid(cursor, sizeof(ib_gid_t));
		return true;
	}
	if (seen) {
		seen->source = format_lid(cl_hton16(slid));
		seen->dest = format_lid(cl_hton16(dlid));
	}
	skip(cursor, next == NEXT_GRH ? sizeof(ib_grh_t) : 0);
	return next >= NEXT_BTH;
}

/* A native packet holds a whole IPoIB datagram only if it is a send of one packet. */
static uint16_t read_infiniband(struct cursor *cursor)
{
	struct transport transport;

	if (!read_route(cursor, NULL))
		return TYPE_NONE;
	transport = read_transport(cursor);
	if (transport.dest_qp <= LAST_MANAGEMENT_QP ||
	    (transport.opcode != RC_SEND_ONLY && transport.opcode != UC_SEND_ONLY &&
	     transport.opcode != UD_SEND_ONLY))
		return TYPE_NONE;
	return read_ipoib_header(cursor);
}

static uint32_t read_erf_type(struct cursor *cursor)
{
	const uint32_t another_extension = 0x80;
	uint32_t type = take_after(cursor, 8, 1);

	skip(cursor, 7);
	for (uint32_t more = type; more & another_extension; skip(cursor, 7))
		more = take(cursor, 1);
	return type & ~another_extension;
}

/* The records in which ibdump and Wireshark keep native InfiniBand. */
static uint16_t read_erf(struct cursor *cursor)
{
	uint32_t type = read_erf_type(cursor);

	if (type == ERF_IPV4 || type == ERF_IPV6)
		return read_raw(cursor);
	return type == ERF_INFINIBAND ? read_infiniband(cursor) : TYPE_NONE;
}

static const struct link_layer link_layers[] = {
	{ DLT_EN10MB, read_ethernet },	{ DLT_RAW, read_raw },
	{ DLT_IPV4, read_raw },		{ DLT_IPV6, read_raw },
	{ DLT_LINUX_SLL, read_cooked }, { DLT_LINUX_SLL2, read_cooked2 },
	{ DLT_NULL, read_loopback },	{ DLT_LOOP, read_loopback },
	{ DLT_IPOIB, read_ipoib },	{ DLT_ERF, read_erf },
};

const struct link_layer *link_layer_find(int link_type)
{
	for (size_t i = 0; i < COUNT_OF(link_layers); i++)
		if (link_layers[i].link_type == link_type)
			return &link_layers[i];
	return NULL;
}

/*
 * The length that the packet claims, or 0 if its header makes no sense. A packet captured before
 * segmentation offload may claim none, and then runs to the end of the frame.
 */
static size_t claimed_length(struct cursor *header, uint16_t type, size_t rest_of_frame)
{
	uint32_t first = take(header, 1);

	if (type == TYPE_IPV4) {
		size_t length = take_after(header, 1, 2), header_length = (first & 0xf) * 4;

		skip(header, IPV4_HEADER - 4);
		if (!length)
			length = rest_of_frame;
		return first >> 4 == 4 && header_length >= IPV4_HEADER && length >= header_length
			       ? length
			       : 0;
	}
	size_t payload = take_after(header, 3, 2);
	bool empty = take(header, 1) == IPV6_NO_NEXT_HEADER;

	skip(header, IPV6_HEADER - 7);
	if (first >> 4 != 6)
		return 0;
	return payload || empty ? IPV6_HEADER + payload : rest_of_frame;
}

enum frame_verdict frame_find_ip(const struct link_layer *link, const struct frame *frame,
				 struct ip_packet *packet)
{
	struct cursor cursor = { .at = frame->bytes, .left = frame->captured };
	uint16_t type = link->read_header(&cursor);

	if (type != TYPE_IPV4 && type != TYPE_IPV6)
		return cursor.ran_out ? FRAME_CUT_SHORT : FRAME_OTHER;

	struct cursor header = cursor;
	size_t lost = frame->on_wire > frame->captured ? frame->on_wire - frame->captured : 0;

	*packet = (struct ip_packet){
		.bytes = cursor.at,
		.length = claimed_length(&header, type, cursor.left + lost),
		.ether_type = type,
	};
	if (header.ran_out || packet->length > cursor.left)
		return FRAME_CUT_SHORT;
	return packet->length ? FRAME_FOUND : FRAME_OTHER;
}

/* Reads IP and UDP headers. False unless they are RoCEv2's, which has no options or fragments. */
static bool read_roce(struct cursor *cursor, uint16_t type, struct seen_mad *seen)
{
	enum {
		PROTOCOL_UDP = 17,
		ROCE_PORT = 4791
	};
	size_t address_size = type == TYPE_IPV4 ? 4 : sizeof(ib_gid_t);
	bool is_udp;

	if (type == TYPE_IPV4) {
		is_udp = take(cursor, 1) == 0x45 && !(take_after(cursor, 5, 2) & 0x3fff) &&
			 take_after(cursor, 1, 1) == PROTOCOL_UDP;
		skip(cursor, 2);
	} else {
		is_udp = type == TYPE_IPV6 && take_after(cursor, 6, 1) == PROTOCOL_UDP;
		skip(cursor, 1);
	}
	seen->source = take_gid(cursor, address_size);
	seen->dest = take_gid(cursor, address_size);
	is_udp = is_udp && take_after(cursor, 2, 2) == ROCE_PORT;
	skip(cursor, 4);
	return is_udp;
}

enum frame_verdict frame_find_mad(const struct link_layer *link, const struct frame *frame,
				  struct seen_mad *seen)
{
	struct cursor cursor = { .at = frame->bytes, .left = frame->captured };
	struct cursor native = cursor;
	struct transport transport;

	if (link->link_type == DLT_ERF && read_erf_type(&native) == ERF_INFINIBAND) {
		cursor = native;
		if (!read_route(&cursor, seen))
			return FRAME_OTHER;
	} else if (!read_roce(&cursor, link->read_header(&cursor), seen)) {
		return FRAME_OTHER;
	}
	transport = read_transport(&cursor);
	if (cursor.ran_out || transport.opcode != UD_SEND_ONLY ||
	    MIN(transport.dest_qp, transport.source_qp) > LAST_MANAGEMENT_QP)
		return FRAME_OTHER;
	if (cursor.left < sizeof(ib_rmpp_mad_t))
		return FRAME_CUT_SHORT;
	seen->source_qp = transport.source_qp;
	seen->dest_qp = transport.dest_qp;
	memcpy(seen->mad.bytes, cursor.at, MIN(cursor.left, sizeof(seen->mad)));
	return FRAME_FOUND;
}
