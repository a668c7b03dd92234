/* Judges each incoming packet, and finds its service, its request or its transfer. */
#include "route.h"

#include "match.h"
#include "reassembly.h"
#include "transmit.h"

static struct mad_recv *recv_of(struct mad_event *event)
{
	return PARENT_STRUCT(event, struct mad_recv, event);
}

static void leave_backlog(struct mad_event *event)
{
	event->svc->backlog--;
	if (recv_of(event)->result.hdr_len)
		event->svc->held -= recv_of(event)->count;
}

static void hand_over(struct mad_event *event)
{
	struct _al_mad_svc *svc = event->svc;

	svc->attr.pfn_received_cb(svc, svc->attr.context, &recv_of(event)->result);
}

static void discard(struct mad_event *event)
{
	ib_free_recv_mad(&recv_of(event)->result);
}

static const struct mad_event_type arrival = {
	.start = leave_backlog,
	.run = hand_over,
	.abandon = discard,
};

void mad_deliver(struct _al_mad_svc *svc, struct mad_recv *recv)
{
	svc->backlog++;
	mad_event_post(&recv->event, svc, &arrival);
}

static void drop(struct mad_buf *buf, uint64_t *counter, const char *reason)
{
	const ib_mad_t *mad = buf->link.mad;

	log_debug("dropped MAD %#x of class %#x and method %#x from LID %u: %s",
		  (uint32_t)cl_ntoh64(mad->trans_id), mad->mgmt_class, mad->method,
		  cl_ntoh16(buf->packet.wc.recv.ud.remote_lid), reason);
	++*counter;
	mad_buf_put(buf);
}

static void deliver_packet(struct _al_mad_svc *svc, struct mad_buf *buf)
{
	struct mad_recv *recv;

	if (svc->backlog >= MAD_MAX_BACKLOG) {
		drop(buf, &svc->port->counters.overflowed, "its service's callbacks are behind");
		return;
	}
	recv = mad_recv_new(svc->ledger, buf);
	if (recv)
		mad_deliver(svc, recv);
	else
		svc->port->counters.overflowed++;
}

static bool takes(const struct _al_mad_svc *svc, const ib_mad_t *mad)
{
	const ib_mad_svc_attr_t *attr = &svc->attr;

	if (ib_mad_is_response(mad))
		return svc->tid_high == cl_ntoh64(mad->trans_id) >> 32;
	return attr->mgmt_class == mad->mgmt_class &&
	       (attr->class_ver == mad->class_ver || svc->takes_any_version) &&
	       (attr->method_mask[mad->method / 64] >> mad->method % 64 & 1) &&
	       (!attr->oui || attr->oui == ib_vendor_mad_get_oui((const ib_vendor_mad_t *)mad));
}

static struct _al_mad_svc *find_service(const struct mad_port *port, const ib_mad_t *mad)
{
	struct _al_mad_svc *fallback = NULL;

	list_for_each(item, &port->services) {
		struct _al_mad_svc *svc = PARENT_STRUCT(item, struct _al_mad_svc, in_port);

		if (takes(svc, mad))
			return svc;
		/* On a program's own QP, a raw service gets all that no other takes. */
		if (!fallback && !port->ops && mad_svc_is_raw(svc))
			fallback = svc;
	}
	return fallback;
}

/* A subnet simulator marks a table Active, but leaves the rest of the RMPP header zero. */
static bool looks_like_rmpp(const ib_rmpp_mad_t *header)
{
	return ib_rmpp_is_flag_set(header, IB_RMPP_FLAG_ACTIVE) &&
	       (header->rmpp_version || header->rmpp_type);
}

static bool is_rmpp(const struct mad_port *port, const struct _al_mad_svc *svc,
		    const struct mad_buf *buf)
{
	if (port->is_qp0 || !looks_like_rmpp(mad_buf_header(buf)))
		return false;
	return ib_class_is_rmpp(buf->link.mad->mgmt_class) ||
	       (svc && svc->attr.svc_type == IB_MAD_SVC_RMPP) || mad_find_transfer(port, buf);
}

/* An ACK, STOP or ABORT may concern a send of ours, a receive, or in a two-sided transfer, both. */
static bool take_control(struct mad_port *port, const struct mad_buf *buf)
{
	struct _al_mad_send *send = mad_find_transfer(port, buf);

	if (send)
		mad_send_control(send, mad_buf_header(buf));
	return mad_reassembly_control(port, buf) || send;
}

/* Tells the peer, and ends our side of the transfer as if the peer had said the same. */
static void abort_for(struct mad_port *port, struct mad_buf *buf, uint8_t status)
{
	const struct rmpp_control abort = { .type = IB_RMPP_TYPE_ABORT, .status = status };

	mad_answer_control(port, buf, &abort);
	rmpp_write_control((ib_rmpp_mad_t *)buf->packet.mad, &abort, true);
	take_control(port, buf);
	drop(buf, &port->counters.malformed, "its RMPP header is bad");
}

static void route_rmpp(struct mad_port *port, struct _al_mad_svc *svc, struct mad_buf *buf)
{
	const ib_rmpp_mad_t *header = mad_buf_header(buf);
	uint8_t fault = rmpp_check(header);

	if (fault) {
		abort_for(port, buf, fault);
	} else if (header->rmpp_type == IB_RMPP_TYPE_DATA && svc) {
		mad_reassemble(svc, buf);
	} else if (header->rmpp_type != IB_RMPP_TYPE_DATA && take_control(port, buf)) {
		mad_buf_put(buf);
	} else {
		drop(buf, &port->counters.unmatched, "it belongs to no RMPP transfer");
	}
}

static void route_response(struct mad_port *port, struct mad_buf *buf)
{
	struct _al_mad_send *request = mad_find_request(port, buf);
	struct mad_recv *recv;

	if (!request) {
		drop(buf, &port->counters.unmatched, "no request waits for it");
		return;
	}
	recv = mad_recv_new(request->svc->ledger, buf);
	if (recv)
		mad_send_answered(request, recv);
	else
		port->counters.overflowed++;
}

static void turn_down(struct mad_port *port, struct mad_buf *buf)
{
	ib_mad_t *mad = buf->link.mad;
	ib_mad_peer_t addr;

	if (!port->is_qp0 &&
	    (mad->method == IB_MAD_METHOD_GET || mad->method == IB_MAD_METHOD_SET)) {
		ib_mad_init_response(mad, mad, IB_MAD_STATUS_UNSUP_METHOD_ATTR);
		mad_reply_addr(&buf->packet.wc, &buf->packet.grh, &addr);
		mad_send_stray(port, &addr, mad, MAD_BLOCK_SIZE);
	}
	drop(buf, &port->counters.unclaimed, "no service takes it");
}

/* Some subnet managers leave out the unused end of a response, but none cuts into its header. */
static bool is_long_enough(const struct mad_buf *buf, uint32_t length)
{
	const ib_mad_t *mad = buf->link.mad;

	if (length == MAD_BLOCK_SIZE)
		return true;
	if (!ib_mad_is_response(mad))
		return false;
	return !ib_class_is_rmpp(mad->mgmt_class) ||
	       length >= ib_class_rmpp_hdr_size(mad->mgmt_class);
}

/* Gives the number of bytes that came, and clears the rest. 0 if they are not even a header. */
static uint32_t measure(struct mad_buf *buf)
{
	uint32_t length = buf->packet.wc.length - (uint32_t)sizeof(ib_grh_t);

	if (likely(length == MAD_BLOCK_SIZE))
		return length;
	if (length < MAD_HDR_SIZE || length > MAD_BLOCK_SIZE)
		length = 0;
	cl_memclr(buf->packet.mad + length, MAD_BLOCK_SIZE - length);
	return length;
}

void mad_route(struct mad_port *port, struct mad_buf *buf)
{
	const ib_mad_t *mad = buf->link.mad;
	uint32_t length = measure(buf);
	struct _al_mad_svc *svc = length ? find_service(port, mad) : NULL;
	bool rmpp = is_rmpp(port, svc, buf);

	if (svc && mad_svc_is_raw(svc)) {
		deliver_packet(svc, buf);
		return;
	}
	if (!is_long_enough(buf, length) || (rmpp && length != MAD_BLOCK_SIZE))
		drop(buf, &port->counters.malformed, "its length is wrong");
	else if (mad->base_ver != IB_MAD_BASE_VERSION ||
		 ib_class_is_smp(mad->mgmt_class) != port->is_qp0)
		drop(buf, &port->counters.malformed, "its base version or its QP is wrong");
	else if (rmpp)
		route_rmpp(port, svc, buf);
	else if (ib_mad_is_response(mad))
		route_response(port, buf);
	else if (svc)
		deliver_packet(svc, buf);
	else
		turn_down(port, buf);
}
