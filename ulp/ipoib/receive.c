/* Turns a received datagram, in place, into the Ethernet frame that the host expects. */
#include "arp.h"
#include "connection.h"
#include "discovery.h"
#include "engine.h"

#define CSUM_BAD (IB_WC_CSUM_IP_BAD | IB_WC_CSUM_TCP_BAD | IB_WC_CSUM_UDP_BAD)
#define CSUM_TRANSPORT_GOOD (IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_UDP_GOOD)

struct arrival {
	struct ipoib *ipoib;
	ib_wc_t *wc;
	uint8_t *payload; /* after the IPoIB header */
	uint32_t length;
	ib_net16_t lid; /* the sender's; 0 on a connection */
	struct ipoib_mac to, from;
	enum ipoib_cast cast;
	bool is_listed;
	uint16_t transport_offset;
};

static void settle(const struct arrival *in)
{
	bool is_ipv4 = get16(in->payload - IPOIB_HEADER) == TYPE_IPV4;

	if (!(in->wc->csum_ok & CSUM_TRANSPORT_GOOD) ||
	    (is_ipv4 && !(in->wc->csum_ok & IB_WC_CSUM_IP_GOOD)))
		ib_wc_settle_csum(in->wc, in->payload - IPOIB_HEADER, IPOIB_HEADER + in->length);
}

static enum verdict read_dhcp(struct arrival *in, const struct ip_packet *packet)
{
	/* The new checksum must not make a corrupt message good. */
	settle(in);
	if (in->wc->csum_ok & CSUM_BAD)
		return VERDICT_PASS;
	if (!dhcp_is_sound(packet))
		return VERDICT_MALFORMED;
	if (dhcp_from_wire(in->ipoib, in->payload, packet))
		ib_csum_fill(in->payload - IPOIB_HEADER, IPOIB_HEADER + packet->length,
			     IB_SEND_OPT_TX_TCP_UDP_CSUM);
	return VERDICT_PASS;
}

static enum verdict read_ip(struct arrival *in, uint16_t type)
{
	uint32_t options = in->ipoib->config.options;
	enum verdict verdict = VERDICT_PASS;
	struct ip_packet packet;

	if (!packet_parse(&packet, type, in->payload, in->length, in->length, false))
		return VERDICT_MALFORMED;
	if (in->cast != IPOIB_UNICAST) {
		struct ipoib_ip group = packet_destination(&packet);

		if (ip_is_multicast(&group)) {
			in->cast = IPOIB_MULTICAST;
			in->to = mac_of_group(&group);
			in->is_listed = in->ipoib->filter & IPOIB_FILTER_ALL_MULTICAST ||
					membership_is_listed(in->ipoib, &group);
		}
	}
	if (options & IPOIB_VERIFY || (options & IPOIB_COALESCE && packet.protocol == PROTOCOL_TCP))
		settle(in);
	if (discovery_is_message(&packet))
		verdict = discovery_from_wire(in->ipoib, in->payload, &packet, in->lid, &in->from);
	else if (dhcp_is_message(&packet))
		verdict = read_dhcp(in, &packet);
	in->length = packet.length;
	if (packet.is_simple)
		in->transport_offset = (uint16_t)(IPOIB_ETHERNET_HEADER + packet.transport);
	return verdict;
}

static bool passes_filter(const struct arrival *in)
{
	uint32_t filter = in->ipoib->filter;

	if (in->cast == IPOIB_MULTICAST)
		return in->is_listed &&
		       filter & (IPOIB_FILTER_MULTICAST | IPOIB_FILTER_ALL_MULTICAST);
	return filter & (in->cast == IPOIB_UNICAST ? IPOIB_FILTER_UNICAST : IPOIB_FILTER_BROADCAST);
}

static enum verdict read_payload(struct arrival *in, uint16_t type)
{
	enum verdict verdict = VERDICT_DISCARD;

	if (type == TYPE_ARP) {
		verdict = arp_from_wire(in->ipoib, in->payload, in->length, in->lid, &in->from);
		in->length = ARP_ETHERNET_SIZE;
	} else if (type == TYPE_IPV4 || type == TYPE_IPV6) {
		verdict = read_ip(in, type);
	}
	return verdict == VERDICT_PASS && !passes_filter(in) ? VERDICT_DISCARD : verdict;
}

/* False for our own multicast, which the fabric sends back to us. */
static bool identify(struct arrival *in, struct buffer *buffer)
{
	const ib_grh_t *grh = (const ib_grh_t *)(buffer->bytes + DATAGRAM_AT) - 1;
	struct connection *connection = buffer->wire->connection;
	const struct _wc_ud *ud = &in->wc->recv.ud;
	struct ipoib *ipoib = in->ipoib;
	struct peer *sender;

	if (connection) {
		connection->heard_at = ipoib->now;
		sender = peer_by_address(ipoib, &connection->remote);
	} else if (ud->recv_opt & IB_RECV_OPT_GRH_VALID) {
		struct ipoib_address address = address_make(0, ud->remote_qp, &grh->src_gid);

		if (ib_gid_is_multicast(&grh->dest_gid)) {
			if (address_equals(&address, &ipoib->link.address))
				return false;
			in->cast = IPOIB_BROADCAST;
			in->to = mac_broadcast;
		}
		sender = peer_by_address(ipoib, &address);
	} else {
		sender = peer_by_source(ipoib, ud->remote_lid, ud->remote_qp);
	}
	if (!connection)
		in->lid = ud->remote_lid;
	if (sender && !sender->is_group) {
		in->from = sender->mac;
		/* What comes from another LID says nothing for the one that we send to. */
		if (connection || in->lid == sender->neighbour.source_lid)
			sender->neighbour.unanswered_since = 0;
	}
	return true;
}

static void count(const struct arrival *in)
{
	struct ipoib_statistics *statistics = &in->ipoib->statistics;

	statistics->received_frames[in->cast]++;
	statistics->received_bytes[in->cast] += IPOIB_ETHERNET_HEADER + in->length;
	if (in->wc->csum_ok & CSUM_BAD)
		statistics->csum_bad++;
	else if (in->wc->csum_ok & CSUM_TRANSPORT_GOOD)
		statistics->csum_good++;
	else
		statistics->csum_unchecked++;
}

struct ipoib_receive *receive_frame(struct buffer *buffer, ib_wc_t *wc)
{
	struct ipoib *ipoib = buffer->wire->ipoib;
	uint32_t headers = IPOIB_HEADER + (buffer->wire->connection ? 0 : sizeof(ib_grh_t));
	uint16_t type = get16(buffer->bytes + DATAGRAM_AT);
	enum verdict verdict = VERDICT_MALFORMED;
	struct arrival in = {
		.ipoib = ipoib,
		.wc = wc,
		.payload = buffer->bytes + DATAGRAM_AT + IPOIB_HEADER,
		.length = wc->length - headers,
		.to = ipoib->link.mac,
		.from = mac_stranger,
	};

	if (!identify(&in, buffer))
		return NULL;
	if (wc->length >= headers)
		verdict = ipoib->is_paused ? VERDICT_DISCARD : read_payload(&in, type);
	if (verdict != VERDICT_PASS) {
		ipoib->statistics.receive_malformed += verdict == VERDICT_MALFORMED;
		ipoib->statistics.receive_discarded += verdict == VERDICT_DISCARD;
		return NULL;
	}
	count(&in);
	buffer->frame = (struct ipoib_receive){
		.data = in.payload - IPOIB_ETHERNET_HEADER,
		.length = IPOIB_ETHERNET_HEADER + in.length,
		.frame_length = IPOIB_ETHERNET_HEADER + in.length,
		.transport_offset = in.transport_offset,
		.csum_ok = wc->csum_ok,
		.cast = in.cast,
	};
	put_ethernet_header(buffer->frame.data, &in.to, &in.from, type);
	return &buffer->frame;
}

bool ipoib_make_csum_partial(struct ipoib_receive *frame)
{
	uint8_t protocol = frame->csum_ok & IB_WC_CSUM_TCP_GOOD ? PROTOCOL_TCP : PROTOCOL_UDP;

	if (!frame->transport_offset || !(frame->csum_ok & CSUM_TRANSPORT_GOOD) ||
	    frame->csum_ok & CSUM_BAD)
		return false;
	put_sum(frame->data + frame->transport_offset + checksum_offset(protocol),
		(uint16_t)packet_pseudo_sum(frame->data + IPOIB_ETHERNET_HEADER, protocol,
					    frame->frame_length - frame->transport_offset));
	return true;
}
