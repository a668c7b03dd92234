/* Holds completions and memory against the plan. */
#include "walk.h"

#include <string.h>

/* A datagram is dropped if its receiver stands still for longer than this. */
#define DATAGRAM_PATIENCE_US 250000

static const ib_wc_type_t completion_types[] = {
	[WR_SEND] = IB_WC_SEND,		  [WR_RDMA_WRITE] = IB_WC_RDMA_WRITE,
	[WR_RDMA_READ] = IB_WC_RDMA_READ, [WR_COMPARE_SWAP] = IB_WC_COMPARE_SWAP,
	[WR_FETCH_ADD] = IB_WC_FETCH_ADD, [WR_NOP] = IB_WC_NOP,
	[WR_LOCAL_INV] = IB_WC_LOCAL_INV, [WR_BIND] = IB_WC_MW_BIND,
};

static const ib_wc_status_t trap_statuses[] = {
	[TRAP_LKEY] = IB_WCS_LOCAL_PROTECTION_ERR,
	[TRAP_RKEY] = IB_WCS_REM_ACCESS_ERR,
	[TRAP_RANGE] = IB_WCS_REM_ACCESS_ERR,
	[TRAP_SHORT_RECEIVE] = IB_WCS_REM_INVALID_REQ_ERR,
	[TRAP_NO_RECEIVE] = IB_WCS_RNR_RETRY_ERR,
};

static uint64_t word_at(const struct link *link, struct extent extent)
{
	uint64_t word;

	memcpy(&word, link->area.base + extent.offset, sizeof(word));
	return word;
}

static void check_holds(const struct link *link, struct extent extent, uint32_t length,
			const struct request *request, const char *what)
{
	uint32_t flaws = extent_flaws(&link->area, extent, 0, length, request->noise);

	check(link, !flaws, "%s has %u wrong bytes of %u", what, flaws, extent.length);
}

/* Whether something other than its own trap may cut this side's script short. */
static bool may_be_cut(const struct link *link)
{
	const struct script *in = link->in;

	return link->at.is_upset || (link->plan.terms.by_cm && in->upset == UPSET_DESTROY) ||
	       (is_reliable(&link->plan) && (in->upset || in->trap));
}

static void note_success(struct link *link, uint32_t index)
{
	const struct request *request = &link->out->requests[index];

	check(link, !link->out->trap || index < link->out->trap_at, "request %u succeeded", index);
	if (request->type == WR_RDMA_READ)
		check_holds(link, request->local, request->local.length, request,
			    request->reads_back ? "a read after a write or send" : "a read");
	if (is_atomic(request))
		check(link, word_at(link, request->local) == request->old_value,
		      "atomic %u fetched the wrong value", index);
	link->at.succeeded = index + 1;
	link->walker->tally.bytes += request->local.length;
}

static void check_failure(struct link *link, uint32_t index, ib_wc_status_t status)
{
	const struct script *out = link->out;
	bool is_due;

	if (link->at.sends_failed)
		is_due = status == IB_WCS_WR_FLUSHED_ERR;
	else
		is_due = may_be_cut(link) ||
			 (out->trap && index == out->trap_at && status == trap_statuses[out->trap]);
	check(link, is_due, "request %u, a %s of %u bytes, failed with %s", index,
	      ib_get_wr_type_str((uint8_t)out->requests[index].type),
	      out->requests[index].local.length, ib_get_wc_status_str(status));
	link->at.sends_failed = true;
}

static void check_send(struct link *link, uint32_t index, const ib_wc_t *wc)
{
	const struct request *requests = link->out->requests;
	struct progress *at = &link->at;
	bool signal_all = link->plan.terms.signal_all;

	check(link, index >= at->sends_done && index < at->sends_posted,
	      "request %u completed out of turn", index);
	/* Only an unsignalled success goes unseen. */
	for (; at->sends_done < index; at->sends_done++) {
		check(link,
		      !at->sends_failed && !signal_all &&
			      !(requests[at->sends_done].options & IB_SEND_OPT_SIGNALED),
		      "request %u was passed over by %u", at->sends_done, index);
		note_success(link, at->sends_done);
	}
	at->sends_done++;
	check(link, wc->wc_type == completion_types[requests[index].type],
	      "request %u completed as type %u", index, wc->wc_type);
	if (wc->status != IB_WCS_SUCCESS) {
		check_failure(link, index, wc->status);
		return;
	}
	check(link, !at->sends_failed, "request %u succeeded after a failure", index);
	check(link, signal_all || (requests[index].options & IB_SEND_OPT_SIGNALED),
	      "request %u was not signalled", index);
	check(link, wc->length == requests[index].local.length,
	      "request %u completed with %u bytes", index, wc->length);
	note_success(link, index);
}

/* Whether a receive into `buffer` is what the peer's request would give. */
static bool is_arrival_of(const struct link *link, const struct request *request, const ib_wc_t *wc,
			  const struct area *area, struct extent buffer)
{
	uint32_t skip = is_datagram(&link->plan) ? GRH_SIZE : 0;
	uint32_t corrupt_bytes = is_datagram(&link->plan) && occasion.fabric == FABRIC_FAULTY;
	bool has_immediate = request->options & IB_SEND_OPT_IMMEDIATE;
	bool invalidates = request->options & IB_SEND_OPT_INVALIDATE;
	uint32_t word = invalidates ? link->own->rkey : request->noise;
	uint32_t length = request->local.length;

	if (!takes_receive(request) || wc->length != skip + length ||
	    !!(wc->recv.conn.recv_opt & IB_RECV_OPT_IMMEDIATE) != has_immediate ||
	    wc->recv.conn.immediate_data != (has_immediate || invalidates ? word : 0))
		return false;
	if (request->type == WR_SEND)
		return wc->wc_type == IB_WC_RECV &&
		       extent_flaws(area, buffer, skip, length, request->noise) <= corrupt_bytes;
	return wc->wc_type == IB_WC_RECV_RDMA_WRITE && !extent_flaws(area, buffer, 0, 0, 0) &&
	       !extent_flaws(&link->area, request->remote, 0, length, request->noise);
}

static void check_arrival(struct link *link, const ib_wc_t *wc, const struct area *area,
			  struct extent buffer)
{
	const struct plan *plan = &link->plan;
	struct progress *at = &link->at;
	uint32_t index = at->next_arrival;

	if (wc->status != IB_WCS_SUCCESS) {
		check(link,
		      wc->status == IB_WCS_WR_FLUSHED_ERR
			      ? plan->is_last
			      : !at->receives_failed &&
					(at->is_upset || (link->in->trap == TRAP_SHORT_RECEIVE &&
							  wc->status == IB_WCS_LOCAL_LEN_ERR)),
		      "a receive failed with %s", ib_get_wc_status_str(wc->status));
		at->receives_failed = true;
		return;
	}
	check(link, !at->receives_failed, "a receive succeeded after a failure");
	for (;; index++) {
		const struct request *request = &link->in->requests[index];

		check(link, index < link->in->count, "a receive of %u bytes matches no request",
		      wc->length);
		if (is_arrival_of(link, request, wc, area, buffer))
			break;
		if (plan->is_lossy)
			continue;
		check(link, !takes_receive(request), "request %u of %u bytes arrived wrong, as %u",
		      index, request->local.length, wc->length);
		if (request->type == WR_RDMA_WRITE)
			check_holds(link, request->remote, request->remote.length, request,
				    "a write before a receive");
	}
	check(link, !link->in->trap || index < link->in->trap_at, "request %u arrived", index);
	if (is_datagram(plan))
		check(link, wc->recv.ud.remote_qp == link->peer->qp_num, "a stranger's datagram");
	/* A fault may repeat a datagram. */
	at->next_arrival = index + !(is_datagram(plan) && occasion.fabric == FABRIC_FAULTY);
	at->arrivals++;
}

static void check_shared_receive(struct walker *walker, uint32_t index, const ib_wc_t *wc)
{
	struct link *link = walker->links;

	while (link < walker->links + LINKS && link->own->qp_num != wc->local_qp)
		link++;
	insist(walker, NULL, link < walker->links + LINKS && uses_srq(link),
	       "QP 0x%x took a receive from the SRQ", cl_ntoh32(wc->local_qp));
	check(link, index < SRQ_DEPTH && (walker->srq_posted >> index & 1),
	      "a shared receive completed twice");
	walker->srq_posted &= ~(1U << index);
	walker->srq_lowest =
		MIN(walker->srq_lowest, (uint32_t)__builtin_popcount(walker->srq_posted));
	check_arrival(link, wc, &walker->srq_area, srq_buffer(index));
}

void check_completion(struct walker *walker, const ib_wc_t *wc)
{
	union tag tag = { wc->wr_id };
	struct link *link = &walker->links[tag.link % LINKS];

	if (tag.queue == QUEUE_SAID || tag.queue == QUEUE_HEARD) {
		insist(walker, NULL, wc->status == IB_WCS_SUCCESS, "a note failed with %s",
		       ib_get_wc_status_str(wc->status));
		++*(tag.queue == QUEUE_SAID ? &walker->sure : &walker->heard);
		return;
	}
	if (tag.queue == QUEUE_SRQ) {
		check_shared_receive(walker, tag.index, wc);
		return;
	}
	check(link, tag.round == walker->round && wc->local_qp == link->own->qp_num,
	      "a completion from round %u, of QP 0x%x", tag.round, cl_ntoh32(wc->local_qp));
	if (tag.queue == QUEUE_SEND) {
		check_send(link, tag.index, wc);
	} else if (tag.queue == QUEUE_BIND) {
		check(link, link->at.is_binding && wc->status == IB_WCS_SUCCESS, "a bind gave %s",
		      ib_get_wc_status_str(wc->status));
		link->at.is_binding = false;
	} else {
		check(link,
		      tag.index == link->at.receives_done && tag.index < link->at.receives_posted,
		      "receive %u completed out of turn", tag.index);
		link->at.receives_done++;
		check_arrival(link, wc, &link->area, link->in->receives[tag.index]);
	}
}

/* Whether all that the peer saw succeed must have arrived. */
static bool is_whole(const struct link *link)
{
	const struct plan *plan = &link->plan;

	return !plan->is_lossy ||
	       (plan->terms.is_eager && occasion.fabric == FABRIC_SOUND && !plan->is_doomed &&
		cl_get_time_stamp() - link->walker->round_start < DATAGRAM_PATIENCE_US);
}

void check_outcome(const struct link *link)
{
	const struct progress *at = &link->at;
	const struct script *in = link->in;
	uint32_t owed = is_whole(link) ? link->peer->succeeded : 0;

	check(link, at->is_gone || at->receives_done == at->receives_posted,
	      "a receive never completed");
	check(link, !at->is_upset || at->digest == area_digest(&link->area),
	      "memory changed after its region or QP had gone");
	for (uint32_t i = 0; i < in->count; i++) {
		const struct request *request = &in->requests[i];

		check(link, i >= owed || i < at->next_arrival || !takes_receive(request),
		      "request %u succeeded, but never arrived", i);
		if (request->type == WR_RDMA_WRITE && i < owed)
			check_holds(link, request->remote, request->remote.length, request,
				    "a write");
		if (request->type == WR_RDMA_WRITE && in->trap && i > in->trap_at)
			check_holds(link, request->remote, 0, request, "a flushed write's target");
	}
	check(link, owed < in->count || word_at(link, in->counter) == in->final_count,
	      "atomics left the wrong value");
}

void check_qp(const struct link *link)
{
	ib_av_attr_t route = route_to_peer(link->walker, link->port);
	ib_qp_attr_t attr;

	if (link->at.is_gone)
		return;
	must(link->walker, ib_query_qp(link->h_qp, &attr));
	check(link, attr.state == (link->plan.is_last ? IB_QPS_ERROR : IB_QPS_RTS),
	      "the QP ended the round in state 0x%x", attr.state);
	check(link, attr.primary_port == route.port_num && attr.apm_state == IB_APM_MIGRATED,
	      "the QP is on port %u, in migration state %u", attr.primary_port, attr.apm_state);
	check(link,
	      is_datagram(&link->plan) ||
		      (attr.dest_num == link->peer->qp_num && attr.primary_av.dlid == route.dlid),
	      "the QP is aimed elsewhere");
}
