/* Cuts pieces into packets for the capture. */
#include "trace.h"

#include "capture.h"
#include "link.h"
#include "packets.h"

#include <complib/cl_math.h>

/* One piece on a connection, as one end sees it. */
struct traced_piece {
	enum op op;
	struct piece piece;
	struct remote_range range;
	uint32_t psn;
	bool is_ours; /* we are its requester */
};

static void record(const struct soft_qp *qp, struct transport_packet *packet, bool is_outgoing)
{
	ib_net16_t own_lid = load_relaxed(&qp_port(qp)->lid);
	const struct capture_route route = {
		.source_lid = is_outgoing ? own_lid : qp->attr.av.dlid,
		.dest_lid = is_outgoing ? qp->attr.av.dlid : own_lid,
		.sl = qp->attr.av.sl,
	};

	if (!is_outgoing) {
		/* Between two QPs of this process, the other has recorded it. */
		if (shm_member_of(qp->attr.dest_qp) == shm_member_of(qp->ci.num))
			return;
		packet->dest_qp = qp_number(qp);
	}
	capture_packet(&route, packet);
}

static void cut(const struct soft_qp *qp, const struct traced_piece *traced, uint32_t number,
		struct transport_packet *packet)
{
	uint32_t offset = number * qp_mtu(qp);

	packet->psn = traced->psn + number;
	packet->payload = traced->piece.data + offset;
	packet->payload_length = MIN(traced->piece.length - offset, qp_mtu(qp));
}

/* Returns the PSN that follows the piece. */
static uint32_t trace_request(const struct soft_qp *qp, const struct traced_piece *traced)
{
	const struct piece *piece = &traced->piece;
	uint32_t count = packet_count(qp, piece->length);
	struct remote_range range = traced->range;
	uint64_t operands[2] = { 0 };

	if (traced->op == OP_READ)
		range.length = piece->length;
	if (traced->op > OP_READ)
		memcpy(operands, piece->data, sizeof(operands));
	for (uint32_t i = 0; i < (traced->op < OP_READ ? count : 1); i++) {
		uint32_t flags = piece->flags &
				 ~((i ? PIECE_FIRST : 0U) | (i + 1 < count ? PIECE_LAST : 0U));
		struct transport_packet packet =
			packet_request(qp, traced->op, flags, piece->immediate, range, operands);

		packet.psn = traced->psn;
		if (traced->op < OP_READ)
			cut(qp, traced, i, &packet);
		record(qp, &packet, traced->is_ours);
	}
	return traced->psn + count;
}

static void trace_answer(const struct soft_qp *qp, const struct traced_piece *traced,
			 ib_wc_status_t status)
{
	uint32_t count = packet_count(qp, traced->piece.length);
	struct transport_packet packet = packet_answer(qp, PACKET_ACK, traced->psn, 0);

	if (!qp_is_reliable(qp) || status == IB_WCS_TIMEOUT_RETRY_ERR)
		return;
	if (status != IB_WCS_SUCCESS) {
		packet.syndrome = packet_refusal(qp, status);
	} else if (traced->op == OP_READ) {
		packet.kind = PACKET_READ_RESPONSE;
		for (uint32_t i = 0; i < count; i++) {
			packet.form = (i ? 0 : PACKET_FIRST) | (i + 1 < count ? 0 : PACKET_LAST);
			cut(qp, traced, i, &packet);
			record(qp, &packet, !traced->is_ours);
		}
		return;
	} else if (traced->op > OP_READ) {
		packet.kind = PACKET_ATOMIC_ACK;
		memcpy(&packet.original, traced->piece.data, sizeof(packet.original));
	} else if (traced->piece.flags & PIECE_LAST) {
		packet.psn += count - 1;
	} else {
		return;
	}
	record(qp, &packet, !traced->is_ours);
}

uint32_t trace_sent(struct soft_qp *qp, const struct slot *slot, uint8_t *data)
{
	const struct traced_piece traced = {
		.op = slot->op,
		.piece = { slot->flags, slot->length, slot->immediate, data },
		.range = slot->range,
		.psn = qp->path.psn,
		.is_ours = true,
	};

	if (slot->flags & PIECE_FIRST)
		request_at(&qp->sq, qp->sq.sent)->psn = traced.psn;
	qp->path.psn = trace_request(qp, &traced);
	return traced.psn;
}

void trace_answered(struct soft_qp *qp, const struct note *note, uint8_t *data,
		    ib_wc_status_t status)
{
	const struct traced_piece traced = {
		.op = note->op,
		.piece = { note->last ? PIECE_LAST : 0, note->length, 0, data },
		.psn = note->psn,
		.is_ours = true,
	};

	trace_answer(qp, &traced, status);
	if (status == IB_WCS_RNR_RETRY_ERR)
		qp->path.psn = request_at(&qp->sq, qp->sq.done)->psn;
}

ib_wc_status_t trace_respond(struct soft_qp *qp, enum op op, const struct piece *piece,
			     struct remote_range range)
{
	const struct traced_piece traced = { op, *piece, range, qp->port.psn, false };
	ib_wc_status_t status;

	if (op == OP_DATAGRAM || op > OP_FETCH_ADD || !piece->data)
		return responder_refuse(qp, IB_WCS_REM_INVALID_REQ_ERR);
	if (piece->flags & PIECE_FIRST)
		qp->port.message_psn = traced.psn;
	qp->port.psn = trace_request(qp, &traced);
	status = respond(qp, op, piece, range);
	trace_answer(qp, &traced, status);
	if (status == IB_WCS_RNR_RETRY_ERR)
		qp->port.psn = qp->port.message_psn;
	return status;
}

void trace_received_datagram(const struct soft_qp *qp, struct datagram_header header,
			     const struct piece *piece)
{
	ib_net32_t dest_qp = qp->ci.num;

	if (ib_lid_is_multicast(header.dest_lid))
		dest_qp = IB_MCAST_QP;
	else if (qp->intercept)
		dest_qp = header.source_qp == IB_QP0 ? IB_QP0 : IB_QP1;
	trace_datagram(&header, header.dest_lid, dest_qp, piece);
}

void trace_datagram(const struct datagram_header *header, ib_net16_t dest_lid, ib_net32_t dest_qp,
		    const struct piece *piece)
{
	uint32_t grh_size = piece->flags & PIECE_GRH ? sizeof(ib_grh_t) : 0;
	const struct capture_route route = {
		.source_lid = header->source_lid,
		.dest_lid = dest_lid,
		.sl = header->sl,
		.grh = grh_size ? (const ib_grh_t *)(const void *)piece->data : NULL,
	};
	const struct transport_packet packet = {
		.service = SERVICE_UD,
		.kind = PACKET_SEND,
		.form = PACKET_ONLY | (piece->flags & PIECE_IMMEDIATE ? PACKET_IMMEDIATE : 0),
		.solicited = piece->flags & PIECE_SOLICITED,
		.pkey = header->pkey,
		.dest_qp = cl_ntoh32(dest_qp),
		.qkey = header->qkey,
		.source_qp = cl_ntoh32(header->source_qp),
		.immediate = piece->immediate,
		.payload = piece->data + grh_size,
		.payload_length = piece->length - grh_size,
	};

	if (packet.payload_length <= SOFT_MTU)
		capture_packet(&route, &packet);
}
