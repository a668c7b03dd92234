/* A receiver on shared memory finds anything in what senders write: slots, tenancies, CQs. */
#include "cq.h"
#include "mad/port.h"
#include "shm/outbound.h"
#include "site.h"

#define MAX_STEPS 64
#define STRANGER (1U << 20) /* an ID that no member has */

static struct channel *forged; /* on the heap, where a sanitizer guards its ends */
static struct channel *real;
static struct inbound *inbound;
static struct lane *lane;

static void swap_in(struct channel *channel)
{
	fast_lock_hold hold = fast_lock_take(&lane->lock);

	real = inbound->channel;
	inbound->channel = channel;
	inbound->tenant ^= tenant_word(STRANGER, 0, 0, 0); /* as if of another process */
	inbound->bulk_limit = offsetof(struct channel, large_bulk);
	fast_lock_release(hold);
}

static void put_back(void)
{
	swap_in(real);
	free(forged);
}

/* Has the lane adopt a channel from itself, and takes the sender's place. */
static void take_over_channel(void)
{
	ib_qp_handle_t h_qp = site_qp(IB_QPT_RELIABLE_CONN);
	struct soft_qp *qp = site_inside(h_qp);
	fast_lock_hold hold;

	lane = qp->rq.lane;
	hold = fast_lock_take(&lane->lock);
	insist(route_bind(qp) == IB_WCS_SUCCESS);
	shm_deliver_all(lane);
	inbound = &lane->ca->inbounds[qp->path.out->index];
	fast_lock_release(hold);
	site_finish(&h_qp, 1);
	forged = aligned_alloc(_Alignof(struct channel), sizeof(*forged));
	insist(forged);
	swap_in(memset(forged, 0, sizeof(*forged)));
	insist(real && !atexit(put_back));

	/* With a CQ on every other lane, a new MAD port shares this one. */
	for (int i = 1; i < SOFT_LANES; i++)
		site_cq();
}

static void forge(struct input *in, const struct soft_qp *qp, struct channel *channel,
		  uint32_t number)
{
	static const uint32_t lengths[] = { 8, 0, 24, 40, 41, 300, 4136, REGION_SIZE };
	struct slot *slot = &channel->slots[number % CHANNEL_SLOTS];

	slot->op = (uint8_t)take_near(in, take_below(in, OP_FETCH_ADD + 1));
	slot->flags = take_byte(in) ^ PIECE_WHOLE;
	slot->marks = (uint8_t)take_near(in, qp->port.round);
	slot->gate = (uint32_t)take_near(in, qp->port.gate);
	slot->length = (uint32_t)take_near(in, TAKE_ONE_OF(in, lengths));
	slot->immediate = (uint32_t)take_near(in, site.open.rkey);
	slot->bulk = slot->length <= SLOT_SHORT_DATA ? 0 : offsetof(struct channel, small_bulk);
	if (take_rarely(in, 4))
		slot->bulk = sizeof(*forged) - slot->length;
	slot->bulk = (uint32_t)take_near(in, slot->bulk);
	if (qp_is_datagram(qp))
		slot->datagram = (struct datagram_header){ .source_qp = IB_QP1,
							   .qkey = qp->attr.qkey,
							   .pkey = IB_DEFAULT_PKEY };
	else
		slot->range = site_take_range(in, slot->op > OP_READ ? 8 : slot->length);
	take_damage(in, slot->data, sizeof(slot->data));
	store_release(&slot->sequence, number + 1);
}

/* Another sender comes, sends, or goes, in the tenancy after ours. Needs the lane's lock. */
static void forge_tenancy(struct input *in, const struct soft_qp *qp)
{
	struct segment *segment = lane->ca->fabric.self.segment;
	uint32_t index = (uint32_t)(inbound - lane->ca->inbounds) + 1;
	struct shared_tenancy *tenancy = &segment->tenancies[index];
	struct inbound *other = inbound + 1;
	uint64_t tenant = take_near(in, tenant_word(STRANGER, 1, 0, lane->index));

	/* A tenant that runs may hold up a QP's end for as long as it likes. */
	if (TENANT_ID(tenant) == lane->ca->fabric.self.id)
		tenant = 0;
	/* Each other lane is its helper's to serve. */
	tenant = (tenant & ~UINT64_C(0xf)) | lane->index;
	store_relaxed(&tenancy->tenant, tenant);
	store_relaxed(&tenancy->furnished, (uint32_t)take_near(in, 1));
	store_relaxed(&tenancy->hazard, take_near(in, (uint64_t)qp->port.gate << 32));
	store_relaxed(&segment->counts[TABLE_TENANCIES],
		      MAX((uint32_t)take_near(in, index + 1), index));
	store_relaxed(&segment->cqs[qp->rq.cq->index].armed, (uint32_t)take_near(in, CQ_DISARMED));
	for (uint32_t i = 0, count = take_below(in, 16); other->channel && i < count; i++)
		forge(in, qp, other->channel, other->tail + i);
	if (take_rarely(in, 4)) {
		shm_sweep(lane);
		cq_recover_notifications(lane);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = { data, size };
	struct mad_port *mad_port;
	ib_qp_handle_t qps[3];
	fast_lock_hold hold;

	if (site_open())
		take_over_channel();
	site_set_capturing(lane, take_rarely(&in, 2));
	insist_ok(port_create(lane->ca, 1, 1, NULL, &mad_port));
	insist(mad_port->qp->rq.lane == lane);
	qps[0] = site_qp(IB_QPT_RELIABLE_CONN);
	qps[1] = site_qp(IB_QPT_UNRELIABLE_CONN);
	qps[2] = site_qp(IB_QPT_UNRELIABLE_DGRM);
	for (int steps = 0; in.left && steps < MAX_STEPS; steps++) {
		ib_qp_handle_t h_qp = TAKE_ONE_OF(&in, qps);
		const struct soft_qp *qp = take_rarely(&in, 8) ? mad_port->qp : site_inside(h_qp);
		uint32_t count = 1 + take_below(&in, 4);

		for (uint32_t receives = take_below(&in, 4); receives; receives--)
			site_post_recv(&in, h_qp);
		hold = fast_lock_take(&lane->lock);
		for (uint32_t i = 0; i < count; i++)
			forge(&in, qp, forged, inbound->tail + i);
		if (take_rarely(&in, 8))
			forge_tenancy(&in, qp);
		store_relaxed(&forged->wants_wake, take_rarely(&in, 16));
		store_relaxed(&lane->shm.shared->doorbell, UINT64_MAX);
		fast_lock_release(hold);
		site_poll();
	}
	port_destroy(mad_port);
	site_finish(qps, LENGTH_OF(qps));
	return 0;
}
