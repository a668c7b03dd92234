/* Translates between the engine's offloads and the virtio header of a TAP device. */
#include "pump.h"
#include "message.h"

#include <errno.h>
#include <linux/virtio_net.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Where a frame lies in its buffer, so that its IP header starts a cache line. */
#define FRAME_AT 50
#define BUFFER_SIZE (65 * 1024 + 64)
/* A batch ends at either, so that it stays in the cache and receiving gets its turn. */
#define BATCH_FRAMES 32
#define BATCH_BYTES 60000

#define IPV4_PROTOCOL_AT (ETH_HLEN + offsetof(struct iphdr, protocol))
#define IPV6_NEXT_AT (ETH_HLEN + offsetof(struct ip6_hdr, ip6_nxt))

void pump_prepare(struct pump *pump)
{
	ib_mr_create_t region = { .length = (uint64_t)PUMP_BUFFERS * BUFFER_SIZE };
	ib_net32_t lkey, rkey;
	ib_mr_handle_t h_mr;

	pump->memory = must_calloc(PUMP_BUFFERS, BUFFER_SIZE);
	region.vaddr = pump->memory;
	must(ib_reg_mem(ipoib_pd(pump->ipoib), &region, &lkey, &rkey, &h_mr),
	     "register the send buffers");
	for (size_t i = 0; i < PUMP_BUFFERS; i++) {
		struct pump_buffer *buffer = &pump->buffers[i];
		uint8_t *frame = pump->memory + i * BUFFER_SIZE + FRAME_AT;

		buffer->segment = (struct ipoib_segment){ frame, (uintptr_t)frame, lkey, 0 };
		buffer->frame = (struct ipoib_send){ .next = pump->spare,
						     .segments = &buffer->segment,
						     .segment_count = 1 };
		pump->spare = &buffer->frame;
	}
}

void pump_sent(void *context, struct ipoib_send *list)
{
	struct pump *pump = context;

	for (struct ipoib_send *next; list; list = next) {
		next = list->next;
		list->next = pump->spare;
		pump->spare = list;
	}
}

static bool is_ipv6(const uint8_t *frame)
{
	return (frame[ETH_HLEN - 2] << 8 | frame[ETH_HLEN - 1]) == ETH_P_IPV6;
}

static uint8_t protocol_of(const uint8_t *frame)
{
	return frame[is_ipv6(frame) ? IPV6_NEXT_AT : IPV4_PROTOCOL_AT];
}

static uint16_t checksum_offset(uint8_t protocol)
{
	return protocol == IPPROTO_TCP ? offsetof(struct tcphdr, check)
				       : offsetof(struct udphdr, check);
}

/* The kernel takes a packet on trust only in the form of one that it has yet to checksum. */
static struct virtio_net_hdr describe(struct ipoib_receive *frame)
{
	struct virtio_net_hdr header = { 0 };

	if (!ipoib_make_csum_partial(frame))
		return header;
	header.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
	header.csum_start = frame->transport_offset;
	header.csum_offset = checksum_offset(protocol_of(frame->data));
	if (frame->mss) {
		header.gso_type =
			is_ipv6(frame->data) ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4;
		header.gso_size = frame->mss;
		header.hdr_len = (uint16_t)(frame->length - frame->mss);
	}
	return header;
}

void pump_received(void *context, struct ipoib_receive *list)
{
	struct pump *pump = context;

	for (struct ipoib_receive *frame = list; frame; frame = frame->next) {
		struct virtio_net_hdr header = describe(frame);
		struct iovec pieces[1 + IPOIB_MAX_PIECES];
		int count = 1;

		pieces[0] = (struct iovec){ &header, sizeof(header) };
		for (const struct ipoib_receive *piece = frame; piece; piece = piece->more)
			pieces[count++] = (struct iovec){ piece->data, piece->length };
		/* The kernel itself counts what it refuses, as while the device is down. */
		if (writev(pump->tap.fd, pieces, count) < 0)
			continue;
	}
	ipoib_return(pump->ipoib, list);
}

/* The kernel may ask for a checksum anywhere, as in a tunnel. The engine does the usual ones. */
static uint32_t take_checksum(uint8_t *frame, size_t length, const struct virtio_net_hdr *header)
{
	size_t ip_header = is_ipv6(frame) ? sizeof(struct ip6_hdr) : sizeof(struct iphdr);
	uint8_t protocol = protocol_of(frame);
	uint16_t sum;

	if (!(header->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) || header->gso_size)
		return 0;
	if (header->csum_start == ETH_HLEN + ip_header &&
	    (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) &&
	    header->csum_offset == checksum_offset(protocol))
		return IPOIB_SEND_TRANSPORT_CSUM;
	if (header->csum_start + header->csum_offset + sizeof(sum) <= length) {
		sum = (uint16_t)~ib_csum_add(frame + header->csum_start,
					     length - header->csum_start, 0);
		sum = sum ? sum : UINT16_MAX;
		memcpy(frame + header->csum_start + header->csum_offset, &sum, sizeof(sum));
	}
	return 0;
}

static bool may_be_report(const uint8_t *frame)
{
	return frame[0] & 1 &&
	       protocol_of(frame) == (is_ipv6(frame) ? IPPROTO_HOPOPTS : IPPROTO_IGMP);
}

static bool read_frame(struct pump *pump, struct pump_buffer *buffer)
{
	uint8_t *frame = (uint8_t *)(uintptr_t)buffer->segment.address;
	struct virtio_net_hdr header;
	ssize_t size =
		read(pump->tap.fd, frame - sizeof(header), sizeof(header) + IPOIB_MAX_FRAME + 1);

	if (size < 0 && errno == EBADFD)
		die("the interface has been deleted");
	if (size < (ssize_t)sizeof(header))
		return false;
	memcpy(&header, frame - sizeof(header), sizeof(header));
	buffer->segment.length = (uint32_t)((size_t)size - sizeof(header));
	buffer->frame.mss = header.gso_size;
	buffer->frame.flags =
		IPOIB_SEND_REGISTERED | take_checksum(frame, buffer->segment.length, &header);
	pump->has_reported |= may_be_report(frame);
	return true;
}

static bool send_batch(struct pump *pump)
{
	struct ipoib_send *list = pump->spare, *last = NULL;
	size_t bytes = 0;

	for (int count = 0; pump->spare && count < BATCH_FRAMES && bytes < BATCH_BYTES; count++) {
		struct pump_buffer *buffer = PARENT_STRUCT(pump->spare, struct pump_buffer, frame);

		if (!read_frame(pump, buffer))
			break;
		bytes += buffer->segment.length;
		last = pump->spare;
		pump->spare = last->next;
	}
	if (!last)
		return false;
	last->next = NULL;
	ipoib_send(pump->ipoib, list);
	return true;
}

bool pump_turn(struct pump *pump)
{
	bool has_sent = send_batch(pump);

	if (pump->has_reported)
		tap_tell_groups(&pump->tap, pump->ipoib);
	pump->has_reported = false;
	return ipoib_poll(pump->ipoib) || has_sent;
}
