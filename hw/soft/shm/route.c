/* Finding the far QP, and keeping a channel from each lane to the lanes that it sends to. */
#include "log.h"
#include "mishap.h"
#include "outbound.h"
#include "packets.h"
#include "requester.h"
#include "tally.h"

#define NO_QPS_GATE 1 /* an open gate has its top bit set, and a shut one is 0 */
#define TARGETS_SIZE (SOFT_MAX_QPS * sizeof(struct soft_qp *))

bool shm_lane_init(struct lane *lane)
{
	lane->shm.shared = &lane->ca->fabric.self.segment->lanes[lane->index];
	lane->shm.tallies = lane->ca->fabric.registry->members[lane->ca->fabric.self.member]
				    .tallies[lane->index];
	lane->shm.faults_are_active = &lane->ca->fabric.registry->faults.are_active;
	cl_qlist_init(&lane->shm.awaiting);
	cl_qlist_init(&lane->shm.bound);
	lane->shm.targets = cl_os_alloc_pages(TARGETS_SIZE);
	return lane->shm.targets;
}

/* Takes a free tenancy in the peer's segment. */
static bool rent(struct peer *peer, uint64_t tenant, uint32_t *index)
{
	for (*index = 0;; ++*index) {
		uint64_t vacant = 0;

		if (!table_has(peer, TABLE_TENANCIES, *index) &&
		    (!table_add_tenancy(peer, *index) || !table_has(peer, TABLE_TENANCIES, *index)))
			return false;
		if (!load_relaxed(&peer->segment->tenancies[*index].tenant) &&
		    atomic_compare_exchange_strong(&peer->segment->tenancies[*index].tenant,
						   &vacant, tenant))
			return true;
	}
}

static bool furnish(struct fabric *fabric, struct outbound *out)
{
	out->channel = peer_map_channel(fabric, out->peer, out->index);
	if (!out->channel)
		return false;
	if (file_commit(out->peer->file, channel_offset(out->index), out->channel,
			offsetof(struct channel, large_bulk)))
		return true;
	peer_unmap_channel(out->peer, out->channel);
	return false;
}

/* Takes over the reference to the peer if it succeeds. */
static struct outbound *open_outbound(struct lane *lane, struct peer *peer, uint32_t far_lane)
{
	struct fabric *fabric = &lane->ca->fabric;
	uint64_t tenant = tenant_word(fabric->self.id, fabric->self.member, lane->index, far_lane);
	struct outbound *out = cl_os_alloc_lines(sizeof(*out));

	if (!out)
		return NULL;
	out->peer = peer;
	if (!rent(peer, tenant, &out->index)) {
		fabric_send_errand(fabric, peer->member, ERRAND_REAP);
		cl_os_free_lines(out);
		return NULL;
	}
	out->tenancy = &peer->segment->tenancies[out->index];
	if (!furnish(fabric, out)) {
		store_release(&out->tenancy->tenant, 0);
		cl_os_free_lines(out);
		return NULL;
	}
	atomic_store(&out->tenancy->furnished, 1);

	out->far_lane = &peer->segment->lanes[far_lane];
	out->far_lane_index = far_lane;
	out->far_life = &peer->segment->life;
	out->fenced_from_afar = peer->fenced_from_afar;
	out->bulk_base = offsetof(struct channel, small_bulk);
	out->bulk_size = SMALL_BULK_SIZE;
	out->users = 1;
	out->next_to_member = lane->shm.routes[peer->member];
	lane->shm.routes[peer->member] = out;
	return out;
}

static void put_outbound(struct lane *lane, struct outbound *out)
{
	if (--out->users)
		return;
	if (out->signal_serial)
		signal_return(out->signal);
	peer_unmap_channel(out->peer, out->channel);
	peer_put(&lane->ca->fabric, out->peer);
	cl_os_free_lines(out);
}

static void drop_routes(struct lane *lane, uint32_t member)
{
	while (lane->shm.routes[member]) {
		struct outbound *out = lane->shm.routes[member];

		lane->shm.routes[member] = out->next_to_member;
		put_outbound(lane, out);
	}
}

static void drop_routes_if_dead(struct lane *lane, uint32_t member)
{
	const struct outbound *out = lane->shm.routes[member];

	if (out && unlikely(!peer_lives(out->peer))) {
		drop_routes(lane, member);
		fabric_send_errand(&lane->ca->fabric, lane->ca->fabric.self.member, ERRAND_REAP);
	}
}

void shm_lane_destroy(struct lane *lane)
{
	for (uint32_t member = 0; member < SOFT_MAX_MEMBERS; member++)
		drop_routes(lane, member);
	cl_os_free_pages((void *)lane->shm.targets, TARGETS_SIZE);
}

void shm_sweep(struct lane *lane)
{
	shm_evict_dead_tenants(lane);
	for (uint32_t member = 0; member < SOFT_MAX_MEMBERS; member++)
		if (lane->shm.routes[member] && !peer_lives(lane->shm.routes[member]->peer))
			drop_routes(lane, member);
}

static struct shared_port *port_of(const struct fabric *fabric, const struct peer *peer,
				   const struct shared_qp *far_qp)
{
	return &fabric_node(fabric, peer)->ports[load_relaxed(&far_qp->port) % SOFT_PORTS];
}

struct shared_port *route_far_port(const struct lane *lane, const struct outbound *out,
				   const struct shared_qp *far_qp)
{
	return port_of(&lane->ca->fabric, out->peer, far_qp);
}

/* A QP with an alternate path may have moved to either port. */
static bool has_lid(const struct shared_node *node, uint32_t port, ib_net16_t lid, bool any_port)
{
	for (uint32_t i = 0; i < SOFT_PORTS; i++)
		if ((i == port || any_port) &&
		    (lid == ANY_LID || load_relaxed(&node->ports[i].lid) == lid))
			return true;
	return false;
}

static struct shared_qp *find_open_qp(const struct fabric *fabric, struct peer *peer,
				      ib_net16_t lid, uint32_t index, uint32_t *gate)
{
	struct shared_qp *far_qp = &peer->segment->qps[index];

	if (!table_has(peer, TABLE_QPS, index))
		return NULL;
	*gate = load_acquire(&far_qp->gate);
	if (!*gate || !has_lid(fabric_node(fabric, peer), load_relaxed(&far_qp->port), lid,
			       load_relaxed(&far_qp->may_migrate)))
		return NULL;
	return far_qp;
}

static uint32_t lane_of(const struct shared_qp *far_qp)
{
	return load_relaxed(&far_qp->lane) % SOFT_LANES;
}

struct shared_qp *route_find(struct lane *lane, ib_net16_t lid, ib_net32_t qp_num,
			     struct outbound **found, uint32_t *gate)
{
	struct fabric *fabric = &lane->ca->fabric;
	uint32_t member = shm_member_of(qp_num);
	uint32_t index = cl_ntoh32(qp_num) % SOFT_MAX_QPS;
	struct shared_qp *far_qp;
	struct outbound *out;
	struct peer *peer;

	if (member >= SOFT_MAX_MEMBERS)
		return NULL;
	drop_routes_if_dead(lane, member);
	out = lane->shm.routes[member];
	if (likely(out)) {
		far_qp = find_open_qp(fabric, out->peer, lid, index, gate);
		if (!far_qp)
			return NULL;
		for (*found = out; *found; *found = (*found)->next_to_member)
			if ((*found)->far_lane_index == lane_of(far_qp))
				return far_qp;
	}

	peer = peer_get(fabric, member);
	if (!peer)
		return NULL;
	if (out && out->peer != peer)
		drop_routes(lane, member);
	far_qp = find_open_qp(fabric, peer, lid, index, gate);
	*found = far_qp ? open_outbound(lane, peer, lane_of(far_qp)) : NULL;
	if (*found)
		return far_qp;
	peer_put(fabric, peer);
	return NULL;
}

/* Why a card at the far end would ignore us, or why we would never hear its answer; or NULL. */
static const char *wrong_address(const struct soft_qp *qp, const struct outbound *out,
				 const struct shared_qp *far_qp)
{
	const struct fabric *fabric = &qp->ca->fabric;
	const struct shared_port *port = route_far_port(qp->sq.lane, out, far_qp);
	uint32_t pkey_index = load_relaxed(&far_qp->pkey_index) % SOFT_PKEYS;

	if (load_relaxed(&far_qp->type) != qp->type)
		return "is of another type";
	if (load_relaxed(&far_qp->dest_qp) != qp->ci.num ||
	    !has_lid(fabric_node(fabric, &fabric->self), qp->attr.port_num - 1U,
		     (ib_net16_t)load_relaxed(&far_qp->dest_lid), qp->attr.alt_av.port_num))
		return "is connected to another QP or LID";
	if (!pkeys_match(qp_pkey(qp), load_relaxed(&port->pkeys[pkey_index])))
		return "is in another partition";
	return NULL;
}

static const char *mismatch(const struct soft_qp *qp, const struct outbound *out,
			    const struct shared_qp *far_qp, uint32_t gate)
{
	const char *reason = wrong_address(qp, out, far_qp);

	if (reason || !qp_is_reliable(qp))
		return reason;
	if (load_relaxed(&far_qp->rq_psn) != qp->attr.sq_psn)
		return "expects another PSN";
	return load_relaxed(&far_qp->bound_gate) == gate ? "has already had this PSN" : NULL;
}

static bool may_yet_answer(const struct soft_qp *qp)
{
	const struct registry *registry = qp->ca->fabric.registry;
	uint32_t member = shm_member_of(qp->attr.dest_qp);

	return member < SOFT_MAX_MEMBERS && load_relaxed(&registry->members[member].id);
}

int route_bind(struct soft_qp *qp)
{
	const char *reason = "is not ready to receive at that LID";
	struct outbound *out;
	uint32_t gate;
	struct shared_qp *far_qp =
		route_find(qp->sq.lane, qp->attr.av.dlid, qp->attr.dest_qp, &out, &gate);
	int outcome = IB_WCS_TIMEOUT_RETRY_ERR;

	if (far_qp && qp->attr.av.dlid != ANY_LID)
		reason = mismatch(qp, out, far_qp, gate);
	if (!reason) {
		store_relaxed(&far_qp->bound_gate, gate);
		out->users++;
		qp->path = (struct shm_path){
			.out = out,
			.far_qp = far_qp,
			.tally = tally_find_flow(qp->sq.lane, qp->attr.port_num, out->peer->node,
						 load_relaxed(&far_qp->port) % SOFT_PORTS + 1),
			.mtu_shift = (uint8_t)__builtin_ctz(qp_mtu(qp)),
			.gate = gate,
			.data_end = out->head,
			.marks = qp->path.marks,
			.has_credit = qp_is_reliable(qp) && load_relaxed(&far_qp->gives_credit) &&
				      !qp->ca->is_capturing,
			.psn = cl_ntoh32(qp->attr.sq_psn),
		};
		cl_qlist_insert_tail(&qp->sq.lane->shm.bound, &qp->path.bound_item);
		qp->sq.give_up_time = 0;
		return IB_WCS_SUCCESS;
	}
	if (!may_yet_answer(qp))
		reason = "belongs to no running process";
	else if (qp_is_reliable(qp))
		outcome = requester_wait(qp, retry_patience(qp), IB_WCS_TIMEOUT_RETRY_ERR);
	if (outcome != LINK_BLOCKED)
		log_debug("QP 0x%x: QP 0x%x at LID %u %s", qp_number(qp),
			  cl_ntoh32(qp->attr.dest_qp), cl_ntoh16(qp->attr.av.dlid), reason);
	return outcome;
}

void shm_review_paths(struct lane *lane)
{
	cl_qlist_t *bound = &lane->shm.bound;

	/* Among faults each message checks its own way. */
	for (cl_list_item_t *item = cl_qlist_head(bound);
	     item != cl_qlist_end(bound) && !fabric_has_faults(lane); item = cl_qlist_next(item)) {
		struct soft_qp *qp = PARENT_STRUCT(item, struct soft_qp, path.bound_item);
		struct shm_path *path = &qp->path;
		const char *reason = wrong_address(qp, path->out, path->far_qp);

		if (!has_lid(fabric_node(&lane->ca->fabric, path->out->peer),
			     load_relaxed(&path->far_qp->port), qp->attr.av.dlid,
			     load_relaxed(&path->far_qp->may_migrate)))
			reason = "has another LID";
		if (!reason || !path_is_open(path))
			continue;
		log_debug("QP 0x%x: QP 0x%x now %s", qp_number(qp), cl_ntoh32(qp->attr.dest_qp),
			  reason);
		path->gate = NO_QPS_GATE;
		path->receives_posted = path->receives_used; /* which rules out the express way */
	}
}

void shm_unbind(struct soft_qp *qp)
{
	if (qp->path.out) {
		cl_qlist_remove_item(&qp->sq.lane->shm.bound, &qp->path.bound_item);
		put_outbound(qp->sq.lane, qp->path.out);
	}
	qp->path = (struct shm_path){ 0 };
}
