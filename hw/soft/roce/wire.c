/* Packets out, gathered into as few system calls as may be; and packets in, checked and sorted. */
#include "capture.h"
#include "log.h"
#include "port.h"

#include <complib/cl_math.h>

#define LARGEST_PACKET (MAX_TRANSPORT_HEADERS + SOFT_MTU + ICRC_SIZE)

static void record(const struct ip_envelope *envelope, const uint8_t *packet, size_t size)
{
	uint8_t headers[MAX_ENVELOPE];

	capture_ip(headers, ip_envelope_write(envelope, size, headers), packet, size);
}

void wire_flush(struct roce_port *port)
{
	if (port->message_count)
		udp_send(port->udp, port->outgoing, port->message_count);
	port->message_count = 0;
	port->arena_used = 0;
}

uint8_t *wire_open(struct roce_port *port, const struct transport_packet *packet)
{
	uint32_t padding = transport_padding(packet->payload_length);
	uint8_t *payload;

	if (port->message_count == UDP_MAX_MESSAGES ||
	    port->arena_used + LARGEST_PACKET > SEND_ARENA_SIZE)
		wire_flush(port);
	payload = port->send_arena + port->arena_used;
	port->open_size = (uint32_t)transport_write(packet, payload);
	payload += port->open_size;
	port->open_size += packet->payload_length + padding + ICRC_SIZE;
	memset(payload + packet->payload_length, 0, ICRC_SIZE);
	return payload;
}

static bool can_join(const struct roce_port *port, const struct udp_message *message,
		     const struct ip_envelope *envelope, uint32_t size)
{
	return size <= message->segment && message->length % message->segment == 0 &&
	       message->length + size <= MIN(UDP_MAX_SIZE, UDP_MAX_SEGMENTS * message->segment) &&
	       !memcmp(&message->peer, envelope->dest, sizeof(ib_gid_t)) &&
	       message->hop_limit == envelope->hop_limit &&
	       message->traffic_class == envelope->traffic_class && udp_can_segment(port->udp);
}

void wire_close(struct roce_port *port, const ib_grh_t *route)
{
	uint8_t *packet = port->send_arena + port->arena_used;
	const ib_gid_t *to = &route->dest_gid;
	struct ip_envelope envelope = {
		.source = &port->facts.gid,
		.dest = to,
		.source_port = CL_HTON16(ROCE_UDP_PORT),
		.hop_limit = route->hop_limit,
		.traffic_class = (uint8_t)(cl_ntoh32(route->ver_class_flow) >> 20),
	};
	struct udp_message *message = &port->outgoing[port->message_count];
	uint32_t size = port->open_size;

	if (unlikely(gid_is_ipv4(to) != gid_is_ipv4(&port->facts.gid))) {
		log_debug("dropped a packet for an address of the other IP version");
		return;
	}
	if (port->message_count && can_join(port, message - 1, &envelope, size)) {
		message--;
		envelope.id = (uint16_t)(message->length / message->segment);
	} else {
		*message = (struct udp_message){
			.peer = *to,
			.hop_limit = envelope.hop_limit,
			.traffic_class = envelope.traffic_class,
			.data = packet,
			.segment = size,
		};
		port->message_count++;
	}
	icrc_write(port->udp, &envelope, packet, size);
	message->length += size;
	port->arena_used += size;
	if (unlikely(port->lane->ca->is_capturing))
		record(&envelope, packet, size);
	/* It can take no more, so let it go while it is in the cache and the far end has time. */
	if (message->length + message->segment > UDP_MAX_SIZE)
		wire_flush(port);
}

void wire_drop(const struct roce_port *port, const char *reason)
{
	atomic_fetch_add(&own_node(port->lane->ca)->ports[0].receive_errors, 1);
	log_debug("dropped a RoCE packet: %s", reason);
}

struct soft_qp *wire_find_qp(const struct roce_port *port, uint32_t number)
{
	struct soft_qp *qp = port->lane->shm.targets[number % SOFT_MAX_QPS];

	if (!qp || qp_number(qp) != number || load_relaxed(&qp->state) == IB_QPS_ERROR)
		return NULL;
	return qp;
}

static void hand_over(struct roce_port *port, const struct transport_packet *packet,
		      const struct ip_envelope *envelope)
{
	struct soft_qp *qp = wire_find_qp(port, packet->dest_qp);

	if (unlikely(packet->dest_qp == 1)) {
		roce_take_mad(port, packet, envelope);
	} else if (unlikely(!qp || packet->service != packet_service(qp))) {
		wire_drop(port, "no QP of its number and type is ready to receive");
	} else if (qp_is_datagram(qp)) {
		roce_take_datagram(qp, packet, envelope);
	} else if (unlikely(
			   memcmp(envelope->source, &qp->attr.av.grh.dest_gid, sizeof(ib_gid_t)))) {
		wire_drop(port, "its QP is connected to another address");
	} else if (unlikely(!pkeys_match(packet->pkey, qp_pkey(qp)))) {
		atomic_fetch_add(&qp_port(qp)->bad_pkeys, 1);
		wire_drop(port, "its P_Key is wrong");
	} else if (packet->kind >= PACKET_READ_RESPONSE) {
		roce_take_answer(qp, packet);
	} else {
		roce_take_request(qp, packet);
	}
}

void wire_receive(struct roce_port *port, const struct udp_message *message)
{
	struct ip_envelope envelope = { &message->peer,	    &port->facts.gid,
					message->peer_port, 0,
					message->hop_limit, message->traffic_class };
	uint32_t offset = 0;

	do {
		uint8_t *bytes = message->data + offset;
		uint32_t size = MIN(message->segment, message->length - offset);
		struct transport_packet packet;
		bool is_good;

		if (unlikely(size < BTH_SIZE + ICRC_SIZE || size > LARGEST_PACKET)) {
			wire_drop(port, "no packet has its length");
			return;
		}
		is_good = icrc_check(port->udp, &port->icrc_memo, &envelope, bytes, size);
		if (unlikely(port->lane->ca->is_capturing) &&
		    memcmp(envelope.source, envelope.dest, sizeof(ib_gid_t)) != 0)
			record(&envelope, bytes, size);
		if (unlikely(!is_good))
			wire_drop(port, "its ICRC is wrong");
		else if (unlikely(!transport_read(bytes, size - ICRC_SIZE, &packet)))
			wire_drop(port, "its opcode is unknown, or does not fit its length");
		else
			hand_over(port, &packet, &envelope);
		envelope.id++;
		offset += size;
	} while (offset < message->length);
}
