/* The responder's side of the wire: order, duplicates and acknowledgements. */
#include "log.h"
#include "port.h"
#include "responder.h"

#include <complib/cl_math.h>

/* A send's ACK waits this many microseconds, to share a system call with the program's reply. */
#define ACK_DELAY 8
/* One that was not asked for waits this long, for a later one to stand for it. */
#define UNASKED_ACK_DELAY 500
#define PACKETS_TO_ACK_AT_ONCE 4

static void forgive_ack(struct soft_qp *qp)
{
	struct roce_receiver *receiver = &qp->roce->receiver;

	if (receiver->unreported)
		cl_qlist_remove_item(&port_of(qp)->owing, &receiver->owing_item);
	receiver->unreported = 0;
}

static void send_answer(struct soft_qp *qp, const struct transport_packet *packet)
{
	wire_open(port_of(qp), packet);
	wire_close(port_of(qp), &qp->attr.av.grh);
}

static void send_syndrome(struct soft_qp *qp, uint32_t psn, uint8_t syndrome)
{
	struct transport_packet packet = packet_answer(qp, PACKET_ACK, psn, qp->roce->receiver.msn);

	packet.syndrome = syndrome;
	send_answer(qp, &packet);
	/* A NAK, too, stands for the ACK of all that came before it. */
	if (psn == qp->roce->receiver.expected)
		forgive_ack(qp);
}

static void send_ack(struct soft_qp *qp)
{
	send_syndrome(qp, qp->roce->receiver.expected - 1, SYNDROME_ACK_WITHOUT_CREDIT);
	forgive_ack(qp);
}

static void owe_ack_within(struct soft_qp *qp, uint32_t delay)
{
	struct roce_receiver *receiver = &qp->roce->receiver;
	struct roce_port *port = port_of(qp);

	if (!receiver->unreported++)
		cl_qlist_insert_tail(&port->owing, &receiver->owing_item);
	port->ack_time = MIN(port->ack_time, port->now + delay);
}

static void owe_ack(struct soft_qp *qp, bool may_wait)
{
	may_wait = may_wait && qp->roce->receiver.unreported + 1 < PACKETS_TO_ACK_AT_ONCE &&
		   udp_can_segment(port_of(qp)->udp);
	owe_ack_within(qp, may_wait ? ACK_DELAY : 0);
	port_of(qp)->is_ack_wanted = true;
}

void roce_send_owed_acks(struct roce_port *port)
{
	while (!cl_is_qlist_empty(&port->owing))
		send_ack(PARENT_STRUCT(cl_qlist_head(&port->owing), struct roce_qp,
				       receiver.owing_item)
				 ->qp);
	port->ack_time = NEVER;
	port->is_ack_wanted = false;
}

void roce_settle(struct soft_qp *qp)
{
	if (qp->roce->receiver.unreported)
		send_ack(qp);
	wire_flush(port_of(qp));
}

static struct remote_range range_of(const struct transport_packet *packet)
{
	return (struct remote_range){ packet->address, packet->key, packet->length };
}

static ib_wc_status_t answer_read(struct soft_qp *qp, const struct transport_packet *request,
				  uint32_t psn)
{
	struct remote_range range = range_of(request);
	bool is_new = psn == qp->roce->receiver.expected;
	struct transport_packet packet =
		packet_answer(qp, PACKET_READ_RESPONSE, psn, qp->roce->receiver.msn + is_new);

	packet.form = PACKET_FIRST;
	do {
		struct piece piece = { .length = MIN(range.length, qp_mtu(qp)) };
		ib_wc_status_t status;

		packet.form |= piece.length == range.length ? PACKET_LAST : 0;
		packet.payload_length = piece.length;
		piece.data = wire_open(port_of(qp), &packet);
		status = is_new ? respond(qp, OP_READ, &piece, range)
				: respond_read_again(qp, &piece, range);
		if (status != IB_WCS_SUCCESS)
			return status;
		wire_close(port_of(qp), &qp->attr.av.grh);
		range.address += piece.length;
		range.length -= piece.length;
		packet.form = 0;
		packet.psn++;
	} while (range.length);
	return IB_WCS_SUCCESS;
}

static void send_atomic_answer(struct soft_qp *qp, uint32_t psn, uint64_t original)
{
	const struct roce_receiver *receiver = &qp->roce->receiver;
	struct transport_packet packet = packet_answer(qp, PACKET_ATOMIC_ACK, psn,
						       receiver->msn + (psn == receiver->expected));

	packet.original = original;
	send_answer(qp, &packet);
}

static ib_wc_status_t answer_atomic(struct soft_qp *qp, const struct transport_packet *packet,
				    uint32_t psn)
{
	struct roce_receiver *receiver = &qp->roce->receiver;
	bool is_swap = packet->kind == PACKET_COMPARE_SWAP;
	uint64_t operands[2] = { is_swap ? packet->compare : packet->swap_or_add,
				 packet->swap_or_add };
	const struct piece piece = { PIECE_WHOLE, sizeof(*operands), 0, (uint8_t *)operands };
	struct remote_range range = { packet->address, packet->key, sizeof(*operands) };
	ib_wc_status_t status = respond(qp, packet_op(packet), &piece, range);

	if (status == IB_WCS_SUCCESS) {
		uint32_t place = receiver->atomic_count++ % SOFT_MAX_READS;

		receiver->atomics[place].psn = psn;
		receiver->atomics[place].original = operands[0];
		send_atomic_answer(qp, psn, operands[0]);
	}
	return status;
}

static void answer_again(struct soft_qp *qp, const struct transport_packet *packet, uint32_t psn)
{
	const struct roce_receiver *receiver = &qp->roce->receiver;

	if (packet->kind < PACKET_READ) {
		owe_ack(qp, false);
	} else if (packet->kind == PACKET_READ) {
		ib_wc_status_t status;

		if (packet->length > SOFT_MAX_MESSAGE ||
		    psn_before(receiver->expected, psn + packet_count(qp, packet->length))) {
			wire_drop(port_of(qp), "it repeats a read that was never made");
			return;
		}
		/* Its key may have gone since. If it has its answer, the far end ignores the NAK.
		 */
		status = answer_read(qp, packet, psn);
		if (status != IB_WCS_SUCCESS)
			send_syndrome(qp, psn, packet_refusal(qp, status));
	} else {
		for (uint32_t i = 0; i < MIN(receiver->atomic_count, SOFT_MAX_READS); i++)
			if (receiver->atomics[i].psn == psn)
				send_atomic_answer(qp, psn, receiver->atomics[i].original);
	}
}

/* Whether a request may follow what came before it, and has a length that its place allows. */
static bool is_well_formed(const struct soft_qp *qp, const struct transport_packet *packet)
{
	const struct roce_receiver *receiver = &qp->roce->receiver;
	bool is_first = packet->form & PACKET_FIRST;
	uint32_t left = is_first ? packet->length : receiver->range.length;
	uint32_t length = packet->payload_length;

	if (receiver->kind != (is_first ? PACKET_UNKNOWN : packet->kind) ||
	    (is_first && left > SOFT_MAX_MESSAGE))
		return false;
	if (!(packet->form & PACKET_LAST))
		return length == qp_mtu(qp) && (packet->kind != PACKET_WRITE || length < left);
	return length <= qp_mtu(qp) && (packet->kind != PACKET_WRITE || length == left);
}

static ib_wc_status_t take_payload(struct soft_qp *qp, const struct transport_packet *packet)
{
	struct roce_receiver *receiver = &qp->roce->receiver;
	const struct piece piece = { packet_piece_flags(packet), packet->payload_length,
				     packet->immediate, packet->payload };
	struct remote_range range =
		packet->form & PACKET_FIRST ? range_of(packet) : receiver->range;
	ib_wc_status_t status = respond(qp, packet_op(packet), &piece, range);

	if (status == IB_WCS_SUCCESS) {
		receiver->kind = packet->form & PACKET_LAST ? PACKET_UNKNOWN : packet->kind;
		range.address += piece.length;
		range.length -= piece.length;
		receiver->range = range;
	}
	return status;
}

/* A UC message with a packet missing is dropped whole, and any first packet starts afresh. */
static void take_unreliable(struct soft_qp *qp, const struct transport_packet *packet, uint32_t psn)
{
	struct roce_receiver *receiver = &qp->roce->receiver;

	if (psn != receiver->expected || (packet->form & PACKET_FIRST))
		receiver->kind = PACKET_UNKNOWN;
	receiver->expected = psn + 1;
	if (is_well_formed(qp, packet)) {
		take_payload(qp, packet);
	} else {
		receiver->kind = PACKET_UNKNOWN;
		wire_drop(port_of(qp), "it is part of a UC message that is not whole");
	}
}

static void take_expected(struct soft_qp *qp, const struct transport_packet *packet, uint32_t psn)
{
	struct roce_receiver *receiver = &qp->roce->receiver;
	ib_wc_status_t status;

	if (unlikely(!is_well_formed(qp, packet))) {
		log_debug("QP 0x%x: a packet is out of place, or its length does not suit the MTU",
			  qp_number(qp));
		status = responder_refuse(qp, IB_WCS_REM_INVALID_REQ_ERR);
	} else if (packet->kind < PACKET_READ) {
		status = take_payload(qp, packet);
	} else {
		status = packet->kind == PACKET_READ ? answer_read(qp, packet, psn)
						     : answer_atomic(qp, packet, psn);
	}
	receiver->has_refused = status != IB_WCS_SUCCESS;
	if (unlikely(receiver->has_refused)) {
		send_syndrome(qp, psn, packet_refusal(qp, status));
		return;
	}

	receiver->expected += packet->kind == PACKET_READ ? packet_count(qp, packet->length) : 1;
	receiver->msn += !!(packet->form & PACKET_LAST);
	if (packet->kind >= PACKET_READ)
		forgive_ack(qp);
	else if (packet->wants_ack)
		owe_ack(qp, packet->kind == PACKET_SEND && packet->form & PACKET_FIRST);
	else if ((packet->form & PACKET_LAST) && !receiver->unreported)
		owe_ack_within(qp, udp_can_segment(port_of(qp)->udp) ? UNASKED_ACK_DELAY : 0);
}

void roce_take_request(struct soft_qp *qp, const struct transport_packet *packet)
{
	struct roce_receiver *receiver = &qp->roce->receiver;
	uint32_t psn = psn_widen(packet->psn, receiver->expected);

	if (packet->kind != PACKET_SEND)
		roce_expect_rdma(port_of(qp));
	if (unlikely(!qp_is_reliable(qp))) {
		take_unreliable(qp, packet, psn);
	} else if (likely(psn == receiver->expected)) {
		take_expected(qp, packet, psn);
	} else if (psn_before(psn, receiver->expected)) {
		answer_again(qp, packet, psn);
	} else if (!receiver->has_refused) {
		receiver->has_refused = true;
		send_syndrome(qp, receiver->expected, SYNDROME_BAD_PSN);
	}
}

void roce_take_datagram(struct soft_qp *qp, const struct transport_packet *packet,
			const struct ip_envelope *envelope)
{
	size_t size =
		transport_datagram_size(packet->payload_length, packet->form & PACKET_IMMEDIATE);
	uint8_t bytes[sizeof(ib_grh_t) + SOFT_MTU];
	ib_grh_t grh = { .hop_limit = envelope->hop_limit,
			 .src_gid = *envelope->source,
			 .dest_gid = *envelope->dest };
	const struct piece piece = { packet_piece_flags(packet) | PIECE_GRH,
				     sizeof(grh) + packet->payload_length, packet->immediate,
				     bytes };
	const struct datagram_header header = {
		.source_qp = cl_hton32(packet->source_qp),
		.qkey = packet->qkey,
		.pkey = packet->pkey,
	};

	if (packet->payload_length > 128U << roce_mtu(port_of(qp))) {
		wire_drop(port_of(qp), "it is longer than the MTU");
		return;
	}
	if (qp->intercept) /* a MAD is answered by its GIDs, whatever the IP version */
		transport_finish_grh(&grh, size);
	else
		ip_envelope_write_grh(envelope, size, &grh);
	memcpy(bytes, &grh, sizeof(grh));
	memcpy(bytes + sizeof(grh), packet->payload, packet->payload_length);
	respond_datagram(qp, &piece, header);
}
