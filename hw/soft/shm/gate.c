/* Letting senders in to a QP or a region, and getting them all out again. */
#include "block.h"
#include "credit.h"

#define SPINS_BEFORE_SLEEP 2000

void shm_reset_port(struct soft_qp *qp)
{
	struct shared_qp *shared = &qp->ca->fabric.self.segment->qps[qp->index];

	for (uint32_t i = 0; i < OFFERS && qp->port.has_offers; i++) {
		store_relaxed(&shared->offers[i].number, 0);
		store_relaxed(&shared->offers[i].length, 0); /* as 0 too comes round */
	}
	qp->port = (struct shm_port){ .shared = shared };
	store_relaxed(&shared->credit, 0);
}

void shm_publish_access(struct soft_qp *qp)
{
	store_relaxed(&qp->port.shared->access,
		      qp->rq.is_established && !qp->ca->is_capturing ? qp->attr.access : 0);
}

void shm_open_gate(struct soft_qp *qp)
{
	const ib_ci_qp_attr_t *attr = &qp->attr;
	struct shared_qp *shared = qp->port.shared;

	store_relaxed(&shared->type, qp->type);
	store_relaxed(&shared->lane, qp->rq.lane->index);
	store_relaxed(&shared->cq, qp->rq.cq->index);
	store_relaxed(&shared->pd, qp->pd);
	store_relaxed(&shared->gives_credit, !qp->rq.srq && !qp->ca->is_capturing);
	store_relaxed(&shared->may_migrate, attr->alt_av.port_num != 0);
	shm_publish_access(qp);
	store_relaxed(&shared->qkey, attr->qkey);
	store_relaxed(&shared->rq_psn, attr->rq_psn);
	store_relaxed(&shared->dest_qp, attr->dest_qp);
	store_relaxed(&shared->dest_lid, attr->av.dlid);
	store_relaxed(&shared->port, attr->port_num - 1U);
	store_relaxed(&shared->pkey_index, attr->pkey_index);
	store_relaxed(&shared->rnr_timer, attr->rnr_nak_timeout);
	if (qp->port.gate)
		return;

	/* The entry's last owner may have left the present epoch here. */
	store_relaxed(&shared->credit_epoch, load_relaxed(&qp->rq.lane->shm.shared->key_epoch) - 1);
	shm_renew_credit(qp);
	qp->port.psn = cl_ntoh32(attr->rq_psn);
	qp->port.gate = 1U << 31 | shared->openings++ << SOFT_QP_INDEX_BITS | qp->index;
	store_relaxed(&shared->bound_gate, 0);
	qp->rq.lane->shm.targets[qp->index] = qp;
	store_release(&shared->gate, qp->port.gate);
}

void shm_shut_gate(struct soft_qp *qp)
{
	atomic_store(&qp->port.shared->gate, 0);
}

/* Whether a live peer has a hazard that, under `mask`, is `value`. Follows fabric_fence(). */
static bool is_in_mid_copy(struct fabric *fabric, uint64_t mask, uint64_t value)
{
	uint32_t count = table_count(&fabric->self, TABLE_TENANCIES);

	for (uint32_t index = 0; index < count; index++) {
		struct shared_tenancy *tenancy = &fabric->self.segment->tenancies[index];
		uint64_t id;

		/* Pairs with the release in leave(): the peer's copy is over. */
		if ((load_acquire(&tenancy->hazard) & mask) != value)
			continue;
		id = TENANT_ID(load_relaxed(&tenancy->tenant));
		if (id == fabric->self.id || (id && folder_member_runs(fabric->folder, id)))
			return true;
	}
	return false;
}

void shm_wait_for_peer(uint32_t tries)
{
	if (tries < SPINS_BEFORE_SLEEP)
		cl_os_yield();
	else
		cl_thread_suspend(1);
}

bool shm_close(struct soft_qp *qp)
{
	struct fabric *fabric = &qp->ca->fabric;
	struct shm_port *port = &qp->port;

	if (!port->gate)
		return true;
	if (!port->fenced) {
		shm_shut_gate(qp);
		/* Each sender now either sees the gate shut, or has its slot and hazard seen. */
		fabric_fence(fabric);
		port->fenced = true;
	}
	if (is_in_mid_copy(fabric, (uint64_t)UINT32_MAX << 32, (uint64_t)port->gate << 32))
		return false;
	shm_deliver_all(qp->rq.lane);
	qp->rq.lane->shm.targets[qp->index] = NULL;
	port->gate = 0;
	return true;
}

void shm_publish_key(struct region *region)
{
	struct shared_key *shared = &region->ca->fabric.self.segment->keys[key_index(region->key)];

	shared->pd = region->pd;
	shared->access = region->access;
	shared->start = region->start;
	shared->length = region->length;
	shared->host_address = (uintptr_t)region->base;
	shared->block = block_holding(region->ca, region->base, (size_t)region->length,
				      &shared->block_offset);
	region->in_block = shared->block;
	store_release(&shared->key, region->key);
}

void shm_withdraw_key(struct soft_ca *ca, uint32_t key, uint32_t receiving_lanes, bool is_remote)
{
	struct segment *segment = ca->fabric.self.segment;

	atomic_store(&segment->keys[key_index(key)].key, 0);
	for (uint32_t lane = 0; lane < SOFT_LANES; lane++)
		if (receiving_lanes >> lane & 1)
			atomic_fetch_add(&segment->lanes[lane].key_epoch, 1);
	/* With no channel there is no peer, and one that comes later sees the stores above. */
	if ((!receiving_lanes && !is_remote) || !atomic_load(&segment->counts[TABLE_TENANCIES]))
		return;
	fabric_fence(&ca->fabric);
	for (uint32_t tries = 0; is_in_mid_copy(&ca->fabric, UINT32_MAX, key); tries++)
		shm_wait_for_peer(tries);
}
