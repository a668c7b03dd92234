/* Turns a frame into datagrams: whole, as TCP segments or as IPv4 fragments, with checksums. */
#include "arp.h"
#include "chain.h"
#include "connection.h"
#include "discovery.h"
#include "engine.h"

/* Below this, a copy costs less than another segment. */
#define COPY_LIMIT 192
#define FRAGMENT_UNIT 8
#define SEND_CSUMS (IPOIB_SEND_IP_CSUM | IPOIB_SEND_TRANSPORT_CSUM)

struct job {
	struct peer *peer;
	struct ipoib_send *frame;
	const struct ip_packet *packet;
	struct wire *wire;
	uint32_t mtu;
};

/* A datagram: `headers` bytes of IP that are in the slot, then a range of the frame's IP packet. */
struct cut {
	uint32_t headers, offset, length;
	uint32_t csums; /* IPOIB_SEND_*_CSUM */
};

static uint8_t *slot_ip(const struct job *job)
{
	return wire_slot(job->wire) + IPOIB_HEADER;
}

static ib_send_opt_t csum_options(const struct job *job, uint32_t csums)
{
	return (csums & IPOIB_SEND_IP_CSUM && !job->packet->is_ipv6 ? IB_SEND_OPT_TX_IP_CSUM : 0) |
	       (csums & IPOIB_SEND_TRANSPORT_CSUM ? IB_SEND_OPT_TX_TCP_UDP_CSUM : 0);
}

/* Adapters fill in checksums on datagram QPs alone, and are trusted with simple packets alone. */
static bool can_offload(const struct job *job)
{
	const struct ipoib *ipoib = job->peer->ipoib;

	return ipoib->has_csum_offload && !(ipoib->config.options & IPOIB_SOFTWARE_CSUM) &&
	       !job->wire->connection && job->packet->is_simple;
}

/* For a simple packet whose transport header, or at least its fixed part, is in the slot. */
static void fill_transport_csum(const struct job *job, const struct cut *cut)
{
	const struct ip_packet *packet = job->packet;
	uint8_t *ip = slot_ip(job), *header = ip + packet->transport;
	uint8_t *field = header + checksum_offset(packet->protocol);
	uint32_t in_slot = cut->headers - packet->transport;
	uint32_t sum = packet_pseudo_sum(ip, packet->protocol, in_slot + cut->length);
	uint16_t value;

	put16(field, 0);
	value = (uint16_t)~chain_sum(job->frame, IPOIB_ETHERNET_HEADER + cut->offset, cut->length,
				     ib_csum_add(header, in_slot, sum));
	put_sum(field, !value && packet->protocol == PROTOCOL_UDP ? UINT16_MAX : value);
}

static void commit(const struct job *job, ib_send_wr_t *request)
{
	struct peer *peer = job->peer;
	struct ipoib *ipoib = peer->ipoib;

	wire_commit_send(job->wire, job->frame);
	if (job->wire->connection) {
		ipoib->statistics.sent_connected++;
		connection_sending(job->wire->connection);
		return;
	}
	request->dgrm.ud.h_av = peer->h_av;
	request->dgrm.ud.remote_qp = address_qpn(&peer->address);
	request->dgrm.ud.remote_qkey = ipoib->broadcast_record.qkey;
	peer->last_send = job->wire->posted;
	ipoib->statistics.sent_datagrams++;
}

static void emit(const struct job *job, const struct cut *cut)
{
	ib_send_wr_t *request = wire_begin_send(job->wire, IPOIB_HEADER + cut->headers);
	ib_send_opt_t csums = csum_options(job, cut->csums);
	uint32_t offset = IPOIB_ETHERNET_HEADER + cut->offset, segments = 0;
	uint8_t *datagram = wire_slot(job->wire);

	put_ipoib_header(datagram, packet_type(job->packet));
	if (job->frame->flags & IPOIB_SEND_REGISTERED && cut->length > COPY_LIMIT &&
	    (job->packet->is_simple || !(csums & IB_SEND_OPT_TX_TCP_UDP_CSUM)))
		segments = chain_describe(job->frame, offset, cut->length, request->ds_array + 1,
					  job->peer->ipoib->max_segments - 1);
	request->num_ds += segments;
	if (!segments) {
		chain_copy(job->frame, offset, cut->length, slot_ip(job) + cut->headers);
		request->ds_array->length += cut->length;
	}

	if (csums & IB_SEND_OPT_TX_TCP_UDP_CSUM && can_offload(job)) {
		request->send_opt = csums;
	} else if (csums) {
		if (segments && csums & IB_SEND_OPT_TX_TCP_UDP_CSUM) {
			fill_transport_csum(job, cut);
			csums &= IB_SEND_OPT_TX_IP_CSUM;
		}
		ib_csum_fill(datagram, request->ds_array->length, csums);
	}
	commit(job, request);
}

/* How much of a packet's start holds all that a checksum is written to. */
static uint32_t checksummed_headers(const struct ip_packet *packet)
{
	if (!packet->is_simple)
		return packet->is_ipv6 ? IPV6_HEADER : packet->transport;
	return packet->transport + (packet->protocol == PROTOCOL_TCP ? TCP_HEADER : UDP_HEADER);
}

static bool send_whole(const struct job *job)
{
	const struct ip_packet *packet = job->packet;
	uint32_t headers = checksummed_headers(packet);

	if (!wire_has_room(job->wire))
		return false;
	cl_memcpy(slot_ip(job), packet->bytes, headers);
	emit(job, &(struct cut){ headers, headers, packet->length - headers,
				 job->frame->flags & SEND_CSUMS });
	return true;
}

/* The length of a TCP packet's headers, or 0 if it cannot be cut up. */
static uint32_t segment_headers(const struct job *job)
{
	const struct ip_packet *packet = job->packet;
	uint32_t tcp;

	if (packet->protocol != PROTOCOL_TCP || packet_transport_length(packet) < TCP_HEADER)
		return 0;
	tcp = tcp_header_length(packet->bytes + packet->transport);
	if (tcp < TCP_HEADER || packet->transport + tcp > MIN(packet->length, HEADERS_IN_SIGHT))
		return 0;
	return packet->transport + tcp < job->mtu ? packet->transport + tcp : 0;
}

static bool send_segments(const struct job *job, uint32_t headers)
{
	const struct ip_packet *packet = job->packet;
	const uint8_t *original = packet->bytes + packet->transport;
	uint32_t *done = &job->frame->engine.progress, payload = packet->length - headers;
	uint32_t mss = MIN(job->frame->mss ? job->frame->mss : payload, job->mtu - headers);

	do {
		uint32_t length = MIN(mss, payload - *done);
		uint8_t *ip = slot_ip(job), *tcp = ip + packet->transport;

		if (!wire_has_room(job->wire))
			return false;
		cl_memcpy(ip, packet->bytes, headers);
		packet_set_length(ip, headers + length);
		put32(tcp + TCP_SEQUENCE_AT, get32(original + TCP_SEQUENCE_AT) + *done);
		if (*done && !packet->is_ipv6)
			put16(ip + IPV4_ID_AT, get16(ip + IPV4_ID_AT) + *done / mss);
		if (*done)
			tcp[TCP_FLAGS_AT] &= (uint8_t)~TCP_CWR;
		if (*done + length < payload)
			tcp[TCP_FLAGS_AT] &= (uint8_t) ~(TCP_FIN | TCP_PSH);
		emit(job, &(struct cut){ headers, headers + *done, length, SEND_CSUMS });
		*done += length;
	} while (*done < payload);
	return true;
}

/* No ICMP error may answer IPv4 multicast, so that is fragmented whatever its header says. */
static bool can_fragment(const struct job *job)
{
	const struct ip_packet *packet = job->packet;

	return !packet->is_ipv6 && packet->transport == IPV4_HEADER &&
	       (job->peer->is_group ||
		!(get16(packet->bytes + IPV4_FRAGMENT_AT) & IPV4_DONT_FRAGMENT));
}

static bool send_fragments(const struct job *job)
{
	const struct ip_packet *packet = job->packet;
	uint32_t *done = &job->frame->engine.progress, payload = packet->length - IPV4_HEADER;
	uint32_t most = (job->mtu - IPV4_HEADER) / FRAGMENT_UNIT * FRAGMENT_UNIT;
	uint32_t field = get16(packet->bytes + IPV4_FRAGMENT_AT) & ~(uint32_t)IPV4_DONT_FRAGMENT;

	while (*done < payload) {
		uint32_t length = MIN(most, payload - *done);
		uint32_t headers = *done ? IPV4_HEADER : checksummed_headers(packet);
		uint8_t *ip = slot_ip(job);

		if (!wire_has_room(job->wire))
			return false;
		cl_memcpy(ip, packet->bytes, headers);
		if (headers > IPV4_HEADER && job->frame->flags & IPOIB_SEND_TRANSPORT_CSUM)
			fill_transport_csum(job, &(struct cut){ headers, headers,
								packet->length - headers, 0 });
		packet_set_length(ip, IPV4_HEADER + length);
		put16(ip + IPV4_FRAGMENT_AT,
		      (field + *done / FRAGMENT_UNIT) |
			      (*done + length < payload ? IPV4_MORE_FRAGMENTS : 0));
		emit(job, &(struct cut){ headers, headers + *done, IPV4_HEADER + length - headers,
					 IPOIB_SEND_IP_CSUM });
		*done += length;
	}
	return true;
}

static enum ipoib_send_status translate_dhcp(const struct job *job, uint32_t *length)
{
	struct ip_packet copy = *job->packet;
	uint32_t csums = job->frame->flags;

	copy.bytes = slot_ip(job);
	chain_copy(job->frame, IPOIB_ETHERNET_HEADER, copy.length, slot_ip(job));
	if (!dhcp_is_sound(&copy))
		return IPOIB_SEND_MALFORMED;
	if (dhcp_to_wire(job->peer->ipoib, slot_ip(job), &copy))
		csums = SEND_CSUMS;
	ib_csum_fill(wire_slot(job->wire), IPOIB_HEADER + copy.length, csum_options(job, csums));
	*length = copy.length;
	return IPOIB_SENT;
}

/* These always go as datagrams: they are how a peer that has lost its connections is found. */
static bool send_translated(const struct job *job, const struct outgoing *out,
			    enum ipoib_send_status *status)
{
	uint32_t length = ARP_INFINIBAND_SIZE;

	if (!wire_has_room(job->wire))
		return false;
	put_ipoib_header(wire_slot(job->wire), get16(out->ethernet + ETHERNET_TYPE_AT));
	if (out->is_arp)
		arp_to_wire(job->peer->ipoib, out->ethernet + IPOIB_ETHERNET_HEADER, slot_ip(job));
	else if (job->packet->is_ipv6)
		*status = discovery_to_wire(job->peer, job->frame, job->packet, slot_ip(job),
					    job->mtu, &length);
	else
		*status = translate_dhcp(job, &length);
	if (*status == IPOIB_SENT)
		commit(job, wire_begin_send(job->wire, IPOIB_HEADER + length));
	return true;
}

static bool send_ip(struct job *job, enum ipoib_send_status *status)
{
	struct connection *connection = connection_for(job->peer);
	const struct ipoib_send *frame = job->frame;
	uint32_t headers;

	if (connection && connection->state == CONNECTION_READY) {
		job->wire = &connection->wire;
		job->mtu = connection->mtu;
	}
	if (!frame->mss && !frame->engine.progress && job->packet->length <= job->mtu)
		return send_whole(job);
	/* The connection will take it whole, or keep its segments in order. */
	if (connection && connection->state != CONNECTION_READY)
		return false;
	headers = segment_headers(job);
	/* TCP that leaves its checksum to us is the host's own, and may be cut anywhere. */
	if (headers && (frame->mss || frame->flags & IPOIB_SEND_TRANSPORT_CSUM))
		return send_segments(job, headers);
	if (frame->mss) {
		*status = IPOIB_SEND_MALFORMED;
		return true;
	}
	if (can_fragment(job))
		return send_fragments(job);
	notice_too_big(job->peer, job->packet, job->mtu);
	*status = IPOIB_SEND_TOO_LONG;
	return true;
}

bool transmit(struct peer *peer, struct ipoib_send *frame, enum ipoib_send_status *status)
{
	struct ipoib *ipoib = peer->ipoib;
	struct outgoing out;
	struct job job = { peer, frame, &out.packet, &ipoib->datagrams, ipoib->link.datagram_mtu };

	*status = send_parse(ipoib, frame, &out) ? IPOIB_SENT : IPOIB_SEND_MALFORMED;
	if (*status != IPOIB_SENT)
		return true;
	if (out.is_arp || discovery_is_message(&out.packet) ||
	    (dhcp_is_message(&out.packet) && out.packet.length + DHCP_GROWTH <= job.mtu))
		return send_translated(&job, &out, status);
	return send_ip(&job, status);
}
