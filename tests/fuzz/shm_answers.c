/* A sender on shared memory meets any answers, and any values in what a peer publishes. */
#include "far_tables.h"
#include "shm/outbound.h"

#define MAX_STEPS 64

static struct channel *forged, *real; /* the receiver never sees the first */
static struct outbound *outbound;
static struct lane *lane;

static void put_back(void)
{
	fast_lock_hold hold = fast_lock_take(&lane->lock);

	outbound->channel = real;
	fast_lock_release(hold);
	free(forged);
}

/* Returns the far QP's words. */
static struct shared_qp *bind_to_forged_channel(struct soft_qp *qp)
{
	fast_lock_hold hold = fast_lock_take(&qp->sq.lane->lock);

	insist(route_bind(qp) == IB_WCS_SUCCESS);
	if (!forged) {
		lane = qp->sq.lane;
		outbound = qp->path.out;
		real = outbound->channel;
		forged = aligned_alloc(_Alignof(struct channel), sizeof(*forged));
		insist(forged && !atexit(put_back));
		outbound->channel = memset(forged, 0, sizeof(*forged));
	}
	fast_lock_release(hold);
	return qp->path.far_qp;
}

static void publish(struct input *in, struct shared_qp *far)
{
	_Atomic uint32_t *const words[] = {
		&far->access,	    &far->gate,		&far->cq,	  &far->pd,
		&far->rnr_timer,    &far->lane,		&far->port,	  &far->type,
		&far->credit_epoch, &far->gives_credit, &forged->watched,
	};
	_Atomic uint32_t *word = TAKE_ONE_OF(in, words);
	uint32_t receive = take_below(in, 4);
	struct shared_offer *offer = &far->offers[receive];
	struct remote_range range = site_take_range(in, REGION_SIZE / 2);

	store_relaxed(word, (uint32_t)take_near(in, load_relaxed(word) ^ take_byte(in)));
	store_relaxed(&far->credit, take_near(in, (uint64_t)REGION_SIZE << 32 | MAX_STEPS));
	store_relaxed(&offer->key, range.key);
	store_relaxed(&offer->address, range.address);
	store_relaxed(&offer->length, range.length);
	store_release(&offer->number, receive + 1);
}

/* As each datagram does. Whatever lane the far QP claims, there is at most one channel to each. */
static void look_up(const struct soft_qp *qp)
{
	fast_lock_hold hold = fast_lock_take(&lane->lock);
	uint32_t gate, channels = 0;
	struct outbound *out;

	route_find(lane, site.port.lid, qp->ci.num, &out, &gate);
	for (out = lane->shm.routes[outbound->peer->member]; out; out = out->next_to_member)
		channels++;
	insist(channels <= SOFT_LANES);
	fast_lock_release(hold);
}

static void answer(struct input *in)
{
	fast_lock_hold hold = fast_lock_take(&lane->lock);
	uint32_t count = (outbound->head - outbound->consumed) >> take_below(in, 2);

	for (uint32_t i = 0; i < count; i++) {
		struct slot *slot = &forged->slots[(outbound->consumed + i) % CHANNEL_SLOTS];

		slot->answer =
			take_rarely(in, 8) ? IB_WCS_RNR_RETRY_ERR : (uint8_t)take_near(in, 0);
		take_damage(in, &slot->op, sizeof(*slot) - offsetof(struct slot, op));
	}
	store_release(&forged->consumed, (uint32_t)take_near(in, outbound->consumed + count));
	fast_lock_release(hold);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = { data, size };
	bool is_far = !take_rarely(&in, 4);
	struct shared_qp *far;
	ib_qp_handle_t h_qp;

	site_open();
	h_qp = site_qp(take_rarely(&in, 4) ? IB_QPT_UNRELIABLE_CONN : IB_QPT_RELIABLE_CONN);
	far = bind_to_forged_channel(site_inside(h_qp));
	site_set_capturing(lane, take_rarely(&in, 4));
	store_relaxed(&far->credit, (uint64_t)REGION_SIZE << 32 | MAX_STEPS);
	if (is_far) {
		far_tables_begin(&in, lane);
		store_relaxed(&far->access, IB_AC_RDMA_READ | IB_AC_RDMA_WRITE | IB_AC_ATOMIC);
	}
	for (int steps = 0; in.left && steps < MAX_STEPS; steps++) {
		uint32_t step = take_below(&in, is_far ? 12 : 8);

		if (step < 4)
			site_post_send(&in, h_qp);
		else if (step < 7)
			answer(&in);
		else if (step == 7)
			publish(&in, far);
		else
			far_tables_forge(&in, far);
		look_up(site_inside(h_qp));
		site_poll();
	}
	answer(&(struct input){ 0 });
	site_poll();
	if (is_far)
		far_tables_restore();
	site_finish(&h_qp, 1);
	return 0;
}
