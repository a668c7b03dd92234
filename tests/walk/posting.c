/* Turns the next part of a script into a list of work requests, and posts it. */
#include "walk.h"

#define WRONG_KEY CL_HTON32(0x80000080)

static uint32_t depth_of(const struct link *link)
{
	return link->plan.terms.depth[link->walker->role.side];
}

static uint32_t sends_allowed(const struct link *link)
{
	return owes_migration(link) ? link->out->migrates_before : link->out->count;
}

bool link_can_post(const struct link *link)
{
	const struct progress *at = &link->at;

	return !at->is_gone &&
	       (at->sends_posted < MIN(sends_allowed(link), at->sends_done + depth_of(link)) ||
		at->receives_posted <
			MIN(link->in->receive_count, at->receives_done + depth_of(link)));
}

/* A list may be too long for its queue, and is then taken up to the request that is refused. */
static void check_refusal(const struct link *link, ib_api_status_t status, uint32_t outstanding)
{
	check(link,
	      status == IB_SUCCESS ||
		      (status == IB_INSUFFICIENT_RESOURCES && outstanding >= depth_of(link)),
	      "a post gave %s with %u outstanding", ib_get_err_str(status), outstanding);
}

static ib_net32_t spare_key(const struct link *link, const struct request *request)
{
	return link->spare_rkey ^ cl_hton32(request->window_key);
}

static void post_bind(struct link *link)
{
	struct progress *at = &link->at;
	const struct request *request = &link->out->requests[at->sends_posted];
	const ib_bind_wr_t bind = {
		.wr_id = tag_for(link->walker, QUEUE_SEND, link->index, at->sends_posted),
		.send_opt = request->options,
		.h_mr = link->area.h_mr,
		.access_ctrl = IB_AC_RDMA_READ,
		.local_ds = { link->own->address, 1, link->area.lkey },
	};
	ib_api_status_t status =
		ib_bind_mw_rkey(link->h_spare_mw, link->h_qp, &bind, spare_key(link, request));

	check_refusal(link, status, at->sends_posted - at->sends_done);
	at->sends_posted += status == IB_SUCCESS;
	link->walker->tally.requests += status == IB_SUCCESS;
}

static void compose(const struct link *link, uint32_t index, ib_send_wr_t *wr,
		    ib_local_ds_t *segments)
{
	const struct request *request = &link->out->requests[index];
	enum trap trap = link->out->trap_at == index ? link->out->trap : TRAP_NONE;
	struct area area = link->area;

	area.lkey ^= trap == TRAP_LKEY ? WRONG_KEY : 0;
	extent_cut(&area, request->local, segments);
	*wr = (ib_send_wr_t){ .wr_id = tag_for(link->walker, QUEUE_SEND, link->index, index),
			      .ds_array = segments,
			      .num_ds = request->local.segments,
			      .wr_type = request->type,
			      .send_opt = request->options,
			      .immediate_data = request->noise };
	if (request->type == WR_LOCAL_INV)
		wr->invalidate_rkey = spare_key(link, request);
	if (request->options & IB_SEND_OPT_INVALIDATE)
		wr->invalidate_rkey = link->peer->rkey;
	if (is_datagram(&link->plan)) {
		wr->dgrm.ud.h_av = link->h_av;
		wr->dgrm.ud.remote_qp =
			link->plan.terms.multicast ? IB_MCAST_QP : link->peer->qp_num;
		wr->dgrm.ud.remote_qkey = WALK_QKEY;
		return;
	}
	wr->remote_ops.vaddr = link->peer->address + request->remote.offset;
	wr->remote_ops.rkey = link->peer->rkey ^ (trap == TRAP_RKEY ? WRONG_KEY : 0);
	wr->remote_ops.atomic1 = cl_hton64(request->operands[0]);
	wr->remote_ops.atomic2 = cl_hton64(request->operands[1]);
	if (trap == TRAP_RANGE)
		wr->remote_ops.vaddr += (link->plan.area_size[!link->walker->role.side] + 7) & ~7U;
}

void link_post_sends(struct link *link, uint32_t count)
{
	static _Thread_local ib_local_ds_t segments[MAX_LIST][MAX_SEGMENTS];
	ib_send_wr_t list[MAX_LIST];
	struct progress *at = &link->at;
	ib_send_wr_t *refused = NULL;
	ib_api_status_t status;

	count = MIN(count, sends_allowed(link) - at->sends_posted);
	if (!count || at->is_gone)
		return;
	if (link->out->requests[at->sends_posted].type == WR_BIND) {
		post_bind(link);
		return;
	}
	for (uint32_t i = 1; i < count; i++)
		if (link->out->requests[at->sends_posted + i].type == WR_BIND)
			count = i;
	for (uint32_t i = 0; i < count; i++) {
		compose(link, at->sends_posted + i, &list[i], segments[i]);
		list[i].p_next = i + 1 < count ? &list[i + 1] : NULL;
	}
	status = ib_post_send(link->h_qp, list, &refused);
	if (status != IB_SUCCESS)
		count = (uint32_t)(refused - list);
	link->walker->tally.requests += count;
	while (count--) {
		const struct request *request = &link->out->requests[at->sends_posted++];

		if ((request->options & IB_SEND_OPT_INLINE) && !at->is_upset)
			extent_clear(&link->area, request->local);
	}
	check_refusal(link, status, at->sends_posted - at->sends_done);
}

void link_post_receives(struct link *link, uint32_t count)
{
	static _Thread_local ib_local_ds_t segments[MAX_LIST][MAX_SEGMENTS];
	ib_recv_wr_t list[MAX_LIST];
	struct progress *at = &link->at;
	ib_recv_wr_t *refused = NULL;
	ib_api_status_t status;

	count = MIN(count, link->in->receive_count - at->receives_posted);
	if (!count || at->is_gone)
		return;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t index = at->receives_posted + i;

		extent_cut(&link->area, link->in->receives[index], segments[i]);
		list[i] = (ib_recv_wr_t){
			.p_next = i + 1 < count ? &list[i + 1] : NULL,
			.wr_id = tag_for(link->walker, QUEUE_RECV, link->index, index),
			.num_ds = link->in->receives[index].segments,
			.ds_array = segments[i],
		};
	}
	status = ib_post_recv(link->h_qp, list, &refused);
	at->receives_posted += status == IB_SUCCESS ? count : (uint32_t)(refused - list);
	check_refusal(link, status, at->receives_posted - at->receives_done);
}

void srq_refill(struct walker *walker, uint32_t count)
{
	const ib_srq_attr_t attr = { .max_wr = SRQ_DEPTH + random_below(&walker->whims, 50) };

	if (whim(walker, 100))
		must(walker, ib_modify_srq(walker->h_srq, &attr, IB_SRQ_MAX_WR));
	for (uint32_t i = 0; i < SRQ_DEPTH && count; i++) {
		ib_local_ds_t segments[MAX_SEGMENTS];
		ib_recv_wr_t wr = { .wr_id = tag_for(walker, QUEUE_SRQ, 0, i),
				    .num_ds = srq_buffer(i).segments,
				    .ds_array = segments };

		if (walker->srq_posted >> i & 1)
			continue;
		extent_clear(&walker->srq_area, srq_buffer(i));
		extent_cut(&walker->srq_area, srq_buffer(i), segments);
		must(walker, ib_post_srq_recv(walker->h_srq, &wr, NULL));
		walker->srq_posted |= 1U << i;
		count--;
	}
}
