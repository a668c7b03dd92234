/* A MAD port's life, and its receiving side. */
#include "port.h"

#include "connections.h"
#include "cq.h"
#include "log.h"
#include "qp.h"
#include "responder.h"
#include "shm/tally.h"
#include "shm/tap.h"

static struct mad_port *mad_port(void *port)
{
	return port;
}

int port_admit(struct shared_port *port, uint8_t number, const struct datagram_header *header)
{
	int index;

	if ((number == 0) != (header->source_qp == IB_QP0)) {
		log_debug("dropped a MAD: QP0 talks only to QP0");
		atomic_fetch_add(&port->receive_errors, 1);
		return -1;
	}
	if (number == 0)
		return 0;
	index = port_find_pkey(port, header->pkey);
	if (index < 0) {
		log_debug("QP1 dropped a MAD with P_Key 0x%x", cl_ntoh16(header->pkey));
		atomic_fetch_add(&port->bad_pkeys, 1);
	} else if (header->qkey != IB_QP1_WELL_KNOWN_Q_KEY) {
		log_debug("QP1 dropped a MAD with Q_Key 0x%x", cl_ntoh32(header->qkey));
		atomic_fetch_add(&port->bad_qkeys, 1);
		return -1;
	}
	return index;
}

static bool withdraw_arm(const struct mad_port *port)
{
	_Atomic uint32_t *armed = port->cq->portable.armed;
	uint32_t expected = CQ_ARMED_ANY;

	return load_relaxed(armed) == expected &&
	       atomic_compare_exchange_strong(armed, &expected, CQ_DISARMED);
}

static void AL_API notify(void *context)
{
	if (mad_port(context)->wait_object)
		cl_waitobj_signal(mad_port(context)->wait_object);
}

static void accept_packet(struct mad_port *port, const struct datagram_header *header,
			  const ib_grh_t *grh, const uint8_t *data, uint32_t length)
{
	int pkey_index = port_admit(qp_port(port->qp), port->at.number, header);
	ib_ci_mad_buf_t *buffer;

	if (pkey_index < 0)
		return;
	buffer = length <= MAD_BLOCK_SIZE ? fifo_push(&port->inbox) : NULL;
	if (!buffer) {
		log_debug("dropped a MAD of %u bytes: it is too long, or too many wait", length);
		atomic_fetch_add(&qp_port(port->qp)->receive_errors, 1);
		return;
	}
	memset(&buffer->wc, 0, sizeof(buffer->wc));
	buffer->wc.wc_type = IB_WC_RECV;
	buffer->wc.length = GRH_SIZE + length;
	buffer->wc.recv.ud.recv_opt = grh ? IB_RECV_OPT_GRH_VALID : 0;
	buffer->wc.recv.ud.remote_qp = header->source_qp;
	buffer->wc.recv.ud.remote_lid = header->source_lid;
	buffer->wc.recv.ud.remote_sl = header->sl;
	buffer->wc.recv.ud.pkey_index = (uint16_t)pkey_index;
	buffer->wc.local_qp = cl_hton32(port->at.number);
	buffer->wc.valid = IB_WC_VALID_LENGTH | IB_WC_VALID_RECV_OPT | qp_address_members(port->qp);
	if (grh)
		buffer->grh = *grh;
	memcpy(buffer->mad, data, length);
	if (length == MAD_BLOCK_SIZE)
		connections_note_received(port, (const union mad *)buffer->mad);
	if (withdraw_arm(port))
		notify(port);
}

static void intercept(struct soft_qp *qp, const struct piece *piece,
		      const struct datagram_header *header)
{
	uint32_t skipped = piece->flags & PIECE_GRH ? GRH_SIZE : 0;
	ib_grh_t grh;

	memcpy(&grh, piece->data, skipped);
	accept_packet(qp->sink.context, header, skipped ? &grh : NULL, piece->data + skipped,
		      piece->length - skipped);
}

void port_receive(struct mad_port *port, const struct datagram *datagram)
{
	const struct span *span = datagram->spans->span;
	fast_lock_hold hold = fast_lock_take(&port->cq->lane->lock);
	ib_grh_t grh;

	if (datagram->grh)
		grh = datagram_grh(datagram, (uint32_t)span->length);
	shm_tally(port->cq->lane, port->at.port_num, TALLY_RECEIVED, datagram_length(datagram));
	datagram_trace(port->qp->ca, datagram, cl_hton32(port->at.number));
	tap_offer(port->qp, datagram, cl_hton32(port->at.number));
	accept_packet(port, &datagram->header, datagram->grh ? &grh : NULL, span->start,
		      (uint32_t)span->length);
	fast_lock_release(hold);
}

static ib_api_status_t AL_API poll(ib_ci_mad_port_t *ci_port, ib_wc_t **free_list,
				   ib_wc_t **done_list)
{
	struct mad_port *port = mad_port(ci_port);
	ib_ci_cq_t *cq = &port->cq->portable.ci;
	ib_wc_t **end = done_list;
	const ib_ci_mad_buf_t *first;
	fast_lock_hold hold;
	uint32_t none;

	cq->peek(cq, &none); /* has the lane deliver what has arrived */
	hold = fast_lock_take(&port->cq->lane->lock);
	while (*free_list && (first = fifo_first(&port->inbox))) {
		ib_wc_t *wc = *free_list;

		*free_list = wc->p_next;
		*PARENT_STRUCT(wc, ib_ci_mad_buf_t, wc) = *first;
		fifo_pop(&port->inbox);
		*end = wc;
		end = &wc->p_next;
	}
	fast_lock_release(hold);
	*end = NULL;
	return *done_list ? IB_SUCCESS : IB_NOT_FOUND;
}

static void AL_API arm(ib_ci_mad_port_t *ci_port)
{
	struct mad_port *port = mad_port(ci_port);
	ib_ci_cq_t *cq = &port->cq->portable.ci;
	fast_lock_hold hold;

	cq->arm(cq, CQ_ARMED_ANY);
	hold = fast_lock_take(&port->cq->lane->lock);
	if (fifo_first(&port->inbox) && withdraw_arm(port))
		notify(port);
	fast_lock_release(hold);
}

static void AL_API disarm(ib_ci_mad_port_t *port)
{
	withdraw_arm(mad_port(port));
}

/* A queue that never holds a request has nothing to report. */
static void AL_API ignore_event(void *context, ib_async_event_t code, uint8_t port_num)
{
	(void)context;
	(void)code;
	(void)port_num;
}

static ib_api_status_t create_queues(struct soft_ca *ca, struct mad_port *port)
{
	struct soft_pd pd = { .ca = ca };
	ib_ci_sink_t sink = { port, ignore_event, notify };
	ib_ci_cq_create_t cq = { .size = 1, .sink = sink, .h_wait_obj = port->wait_object };
	ib_ci_qp_create_t qp = { .type = IB_QPT_UNRELIABLE_DGRM, .sink = sink };
	ib_ci_qp_attr_t attr = {
		.state = IB_QPS_RTS,
		.qkey = port->at.number ? IB_QP1_WELL_KNOWN_Q_KEY : 0,
		.port_num = port->at.port_num,
	};
	ib_api_status_t status = soft_cq_create(&ca->ci, &cq, &qp.p_send_cq);
	ib_ci_qp_t *created;

	if (status != IB_SUCCESS)
		return status;
	port->cq = (struct soft_cq *)qp.p_send_cq;
	port->cq->is_management = true;
	qp.p_recv_cq = qp.p_send_cq;
	qp.caps = (ib_ci_qp_caps_t){ .sq_depth = 1, .rq_depth = 1 };
	status = qp_create((ib_ci_pd_t *)&pd, &qp, &created);
	if (status != IB_SUCCESS)
		return status;
	port->qp = (struct soft_qp *)created;
	port->qp->intercept = intercept;
	return qp_modify(created, &attr, 0);
}

ib_api_status_t port_create(struct soft_ca *ca, uint8_t port_num, uint8_t number,
			    cl_waitobj_handle_t wait_object, struct mad_port **created)
{
	struct mad_port *port = cl_malloc(sizeof(*port));
	ib_api_status_t status;

	if (!port)
		return IB_INSUFFICIENT_MEMORY;
	*port = (struct mad_port){
		.ci = { .poll = poll, .arm = arm, .disarm = disarm },
		.wait_object = wait_object,
		.at = special_qp_of(own_node(ca), port_num, number),
		.inbox.item_size = sizeof(ib_ci_mad_buf_t),
	};
	status = create_queues(ca, port);
	if (status == IB_SUCCESS)
		*created = port;
	else
		port_destroy(port);
	return status;
}

void port_destroy(struct mad_port *port)
{
	if (port->qp)
		qp_destroy(&port->qp->ci);
	if (port->cq)
		soft_cq_destroy(&port->cq->portable.ci);
	connections_destroy(port->connections);
	fifo_destroy(&port->inbox);
	cl_free(port);
}
