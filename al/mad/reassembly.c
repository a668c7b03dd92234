/* Incoming RMPP transfers. */
#include "reassembly.h"

#include "../hash.h"
#include "match.h"
#include "route.h"
#include "transmit.h"

#define KEY_BITS 10
#define STALLS_IN_ALL 4
/* A finished transfer answers repeats for this long, in case its last ACK was lost. */
#define LINGER_US 10000000
#define MAX_LINGERING 1024

/* It has no padding, so that it compares as bytes. */
struct key {
	ib_net64_t tid;
	ib_gid_t gid;
	ib_net32_t qp;
	ib_net16_t lid;
	uint8_t mgmt_class, is_response;
};

struct mad_transfer {
	struct key key;
	struct mad_transfer *next_by_key;
	struct _al_mad_svc *svc;
	cl_list_item_t in_svc, in_finished;
	struct rmpp_receiver receiver;
	struct mad_timer timer;
	uint64_t fingerprint; /* of the first segment */
	/* These are NULL once it is finished. */
	struct mad_recv *recv;
	struct mad_buf *in_order; /* the last segment before any gap */
	struct _al_mad_send *request;
};

static struct mad_transfer *by_key[1 << KEY_BITS];

void mad_reassembly_init(void)
{
	cl_memclr((void *)by_key, sizeof(by_key));
}

static void read_key(const struct mad_buf *buf, struct key *key)
{
	const ib_wc_t *wc = &buf->packet.wc;

	*key = (struct key){
		.tid = buf->link.mad->trans_id,
		.qp = wc->recv.ud.remote_qp,
		.lid = wc->recv.ud.remote_lid,
		.mgmt_class = buf->link.mad->mgmt_class,
		.is_response = (uint8_t)ib_mad_is_response(buf->link.mad),
	};
	if (wc->recv.ud.recv_opt & IB_RECV_OPT_GRH_VALID)
		key->gid = buf->packet.grh.src_gid;
}

/* Gives the link to the transfer, or the NULL at the end of its chain. */
static struct mad_transfer **find(const struct mad_port *port, const struct key *key)
{
	struct mad_transfer **link =
		&by_key[mad_hash(key->tid ^ key->gid.unicast.interface_id ^ key->lid, KEY_BITS)];

	while (*link && ((*link)->svc->port != port || cl_memcmp(&(*link)->key, key, sizeof(*key))))
		link = &(*link)->next_by_key;
	return link;
}

static uint32_t number_of(const struct mad_buf *buf)
{
	return cl_ntoh32(mad_buf_header(buf)->seg_num);
}

static uint64_t fingerprint_of(const struct mad_buf *buf)
{
	return hash_bytes(0, buf->packet.mad, MAD_BLOCK_SIZE);
}

/* The transfer is no longer unfinished. Gives its segments, which still count as held. */
static struct mad_recv *detach(struct mad_transfer *transfer)
{
	struct mad_recv *recv = transfer->recv;

	if (transfer->request)
		transfer->request->inbound = NULL;
	else
		transfer->svc->reassembling--;
	transfer->recv = NULL;
	transfer->in_order = NULL;
	transfer->request = NULL;
	return recv;
}

static void forget(struct mad_transfer *transfer)
{
	struct _al_mad_svc *svc = transfer->svc;

	if (transfer->recv) {
		svc->port->counters.rmpp_aborted++;
		svc->held -= transfer->recv->count;
		mad_recv_free(detach(transfer));
	} else {
		cl_qlist_remove_item(&svc->port->finished, &transfer->in_finished);
	}
	*find(svc->port, &transfer->key) = transfer->next_by_key;
	cl_qlist_remove_item(&svc->transfers, &transfer->in_svc);
	mad_clear_timer(&transfer->timer);
	cl_free(transfer);
}

static void tell_sender(const struct mad_transfer *transfer, const struct rmpp_control *control)
{
	mad_answer_control(transfer->svc->port, mad_buf_of(transfer->recv->result.recv_buf),
			   control);
}

static const struct rmpp_control stop = { .type = IB_RMPP_TYPE_STOP,
					  .status = IB_RMPP_STATUS_RESX };

void mad_transfer_stop(struct mad_transfer *transfer)
{
	if (transfer->recv)
		tell_sender(transfer, &stop);
	forget(transfer);
}

void mad_transfers_drop(struct _al_mad_svc *svc)
{
	while (!cl_is_qlist_empty(&svc->transfers))
		mad_transfer_stop(
			PARENT_STRUCT(cl_qlist_head(&svc->transfers), struct mad_transfer, in_svc));
}

/* A request whose response is broken off fails, unless only time ran out: then it may try again. */
static void fail(struct mad_transfer *transfer, uint8_t status, bool at_our_limit)
{
	struct _al_mad_send *request = transfer->request;

	log_debug("RMPP transfer %#x from LID %u ends with status %u",
		  (uint32_t)cl_ntoh64(transfer->key.tid), cl_ntoh16(transfer->key.lid), status);
	transfer->svc->port->counters.overflowed += at_our_limit;
	forget(transfer);
	if (!request || status == IB_RMPP_STATUS_T2L || status == IB_RMPP_STATUS_TMR)
		return;
	request->buf.rmpp_status = status;
	mad_send_finish(request, at_our_limit ? IB_WCS_LOCAL_LEN_ERR : IB_WCS_REM_ABORT_ERR);
}

static void expire(struct mad_timer *timer)
{
	struct mad_transfer *transfer = PARENT_STRUCT(timer, struct mad_transfer, timer);
	struct rmpp_control reply;

	if (!transfer->recv) {
		forget(transfer);
	} else if (rmpp_receiver_expire(&transfer->receiver, mad_now(), &reply) == RMPP_FAILED) {
		tell_sender(transfer, &reply);
		fail(transfer, reply.status, false);
	} else { /* segments move the deadline, but not the timer, which catches up here */
		mad_set_timer(timer, transfer->receiver.deadline);
	}
}

static void finish(struct mad_transfer *transfer)
{
	struct _al_mad_svc *svc = transfer->svc;
	struct _al_mad_send *request = transfer->request;
	struct mad_recv *recv = detach(transfer);
	cl_qlist_t *finished = &svc->port->finished;

	recv->result.hdr_len = transfer->receiver.options.header_len;
	recv->result.mad_len = recv->result.hdr_len + transfer->receiver.data_len;
	if (cl_qlist_count(finished) == MAX_LINGERING)
		forget(PARENT_STRUCT(cl_qlist_head(finished), struct mad_transfer, in_finished));
	cl_qlist_insert_tail(finished, &transfer->in_finished);
	mad_set_timer(&transfer->timer, mad_now() + LINGER_US);
	if (request) {
		svc->held -= recv->count;
		mad_send_answered(request, recv);
	} else {
		mad_deliver(svc, recv);
	}
}

static void insert(struct mad_transfer *transfer, struct mad_buf *buf)
{
	struct mad_recv *recv = transfer->recv;
	ib_mad_recv_buf_t *before = &recv->last->link;

	if (likely(number_of(buf) > number_of(recv->last))) {
		recv->last = buf;
	} else {
		before = &transfer->in_order->link;
		while (number_of(mad_buf_of(before->p_next)) < number_of(buf))
			before = before->p_next;
	}
	buf->link.p_next = before->p_next;
	before->p_next = &buf->link;
	recv->count++;
	transfer->svc->held++;
	while (number_of(transfer->in_order) < transfer->receiver.in_order)
		transfer->in_order = mad_buf_of(transfer->in_order->link.p_next);
}

static bool has_room(const struct _al_mad_svc *svc)
{
	uint32_t most_segments =
		svc->attr.rmpp.max_data_len / (MAD_BLOCK_SIZE - IB_GMP_HDR_SIZE) + 1;

	/* However small the limit on one, each transfer that is allowed can begin. */
	return svc->held < (uint64_t)2 * most_segments + svc->attr.rmpp.max_transfers;
}

/* Runs a segment through the receiver. The caller has dealt with the buffer when it follows up. */
static enum rmpp_event judge(struct mad_transfer *transfer, const struct mad_buf *buf)
{
	struct rmpp_control reply;
	enum rmpp_event event =
		rmpp_receiver_take(&transfer->receiver, mad_buf_header(buf), mad_now(), &reply);

	if (reply.type)
		mad_answer_control(transfer->svc->port, buf, &reply);
	return event;
}

static void follow_up(struct mad_transfer *transfer, enum rmpp_event event)
{
	uint8_t status = transfer->receiver.status;

	if (event == RMPP_FAILED)
		fail(transfer, status, status == IB_RMPP_STATUS_RESX);
	else if (event == RMPP_DONE)
		finish(transfer);
	else if (event == RMPP_IGNORED)
		transfer->svc->port->counters.repeated++;
	else if (transfer->request)
		transfer->request->inbound_moved = true;
}

static void take_segment(struct mad_transfer *transfer, struct mad_buf *buf)
{
	enum rmpp_event event;

	if (transfer->recv && !has_room(transfer->svc)) {
		mad_buf_put(buf);
		tell_sender(transfer, &stop);
		fail(transfer, stop.status, true);
		return;
	}
	event = judge(transfer, buf);
	if (event == RMPP_PROGRESS || event == RMPP_DONE)
		insert(transfer, buf);
	else
		mad_buf_put(buf);
	follow_up(transfer, event);
}

static void start_receiver(struct mad_transfer *transfer)
{
	const ib_rmpp_opts_t *opts = &transfer->svc->attr.rmpp;
	const struct rmpp_receive_options options = {
		.header_len = ib_class_rmpp_hdr_size(transfer->key.mgmt_class),
		.max_data_len = opts->max_data_len,
		.window = opts->window,
		.stall_us = opts->stall_ms * 1000,
		.total_us = opts->stall_ms * 1000 * STALLS_IN_ALL,
	};

	rmpp_receiver_start(&transfer->receiver, &options, mad_now());
	transfer->timer.expire = expire;
	mad_set_timer(&transfer->timer, transfer->receiver.deadline);
}

static bool may_begin(const struct _al_mad_svc *svc, const struct _al_mad_send *request)
{
	/* The program bounds the number of its own requests. */
	if (request)
		return !request->inbound;
	return has_room(svc) && svc->reassembling < svc->attr.rmpp.max_transfers &&
	       svc->backlog < MAD_MAX_BACKLOG;
}

static void begin(struct _al_mad_svc *svc, const struct key *key, struct mad_buf *buf,
		  struct _al_mad_send *request)
{
	struct mad_transfer *transfer =
		may_begin(svc, request) ? cl_zalloc(sizeof(*transfer)) : NULL;

	if (!transfer) {
		mad_answer_control(svc->port, buf, &stop);
		mad_buf_put(buf);
	} else {
		transfer->recv = mad_recv_new(svc->ledger, buf);
	}
	if (!transfer || !transfer->recv) {
		svc->port->counters.overflowed++;
		cl_free(transfer);
		return;
	}
	transfer->key = *key;
	transfer->svc = svc;
	transfer->in_order = buf;
	transfer->fingerprint = fingerprint_of(buf);
	transfer->request = request;
	if (request)
		request->inbound = transfer;
	else
		svc->reassembling++;
	svc->held++;
	*find(svc->port, key) = transfer;
	cl_qlist_insert_tail(&svc->transfers, &transfer->in_svc);
	start_receiver(transfer);
	follow_up(transfer, judge(transfer, buf));
}

/* Whether a first segment begins a new transfer under an old ID, or only repeats. */
static bool supersedes(const struct mad_transfer *old, const struct mad_buf *buf,
		       const struct _al_mad_send *request)
{
	if (fingerprint_of(buf) != old->fingerprint)
		return true;
	/* Either we have asked again, or the sender has seen our last ACK and is asking again. */
	return !old->recv && (request || old->receiver.response_window);
}

void mad_reassemble(struct _al_mad_svc *svc, struct mad_buf *buf)
{
	struct _al_mad_send *request = NULL;
	struct mad_transfer *transfer;
	bool begins = number_of(buf) == 1;
	struct key key;

	read_key(buf, &key);
	transfer = *find(svc->port, &key);
	if (begins && key.is_response) {
		request = mad_find_request(svc->port, buf);
		begins = request != NULL;
	}
	if (transfer && !(begins && supersedes(transfer, buf, request))) {
		take_segment(transfer, buf);
	} else if (begins) {
		if (transfer)
			forget(transfer);
		begin(svc, &key, buf, request);
	} else {
		svc->port->counters.unmatched++;
		mad_buf_put(buf);
	}
}

bool mad_reassembly_control(struct mad_port *port, const struct mad_buf *buf)
{
	struct mad_transfer *transfer;
	struct key key;

	read_key(buf, &key);
	transfer = *find(port, &key);
	if (!transfer)
		return false;
	if (judge(transfer, buf) == RMPP_FAILED)
		fail(transfer, transfer->receiver.status, false);
	else if (!transfer->recv && mad_buf_header(buf)->rmpp_type == IB_RMPP_TYPE_ABORT)
		forget(transfer); /* what its sender sends next is no repeat */
	return true;
}
