/* Copies MADs to taps. The sender does it, so a tap sees even those that never arrive. */
#include "tap.h"

#include "link.h"
#include "log.h"

#include <iba/ib_soft.h>

static uint64_t tap_word(const struct soft_qp *qp)
{
	return (uint64_t)qp->attr.qkey << 32 | qp->ci.num;
}

static bool is_alive(const struct registry *registry, uint64_t tap)
{
	uint32_t member = shm_member_of((ib_net32_t)tap);

	return member < SOFT_MAX_MEMBERS && load_relaxed(&registry->members[member].id);
}

/* Only a QP that is ready to receive is among a lane's targets. */
static struct soft_qp *find_ready_qp(struct soft_ca *ca, const void *object)
{
	struct soft_qp *found = NULL;

	for (uint32_t index = 0; index < SOFT_LANES && !found; index++) {
		struct lane *lane = load_acquire(&ca->lanes[index]);
		fast_lock_hold hold;

		if (!lane)
			continue;
		hold = fast_lock_take(&lane->lock);
		for (uint32_t i = 0; i < SOFT_MAX_QPS && !found; i++)
			if (lane->shm.targets[i] == object && qp_is_datagram(object))
				found = lane->shm.targets[i];
		if (found)
			found->is_tap = true;
		fast_lock_release(hold);
	}
	return found;
}

ib_api_status_t tap_add(struct soft_ca *ca, const void *object)
{
	struct registry *registry = ca->fabric.registry;
	const struct soft_qp *qp = find_ready_qp(ca, object);

	if (!qp) {
		log_debug("a tap must be a UD QP in RTR or RTS");
		return IB_INVALID_QP_STATE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(registry->taps); i++) {
		uint64_t old = load_relaxed(&registry->taps[i]);

		if (old == tap_word(qp) ||
		    (!is_alive(registry, old) &&
		     atomic_compare_exchange_strong(&registry->taps[i], &old, tap_word(qp)))) {
			atomic_store(&registry->has_had_taps, 1);
			return IB_SUCCESS;
		}
	}
	log_debug("a fabric has room for %zu taps", ARRAY_SIZE(registry->taps));
	return IB_INSUFFICIENT_RESOURCES;
}

void tap_remove(struct soft_qp *qp)
{
	struct registry *registry = qp->ca->fabric.registry;

	for (size_t i = 0; i < ARRAY_SIZE(registry->taps) && qp->is_tap; i++) {
		uint64_t tap = load_relaxed(&registry->taps[i]);

		if ((uint32_t)tap == qp->ci.num)
			atomic_compare_exchange_strong(&registry->taps[i], &tap, 0);
	}
	qp->is_tap = false;
}

void tap_copy(struct soft_qp *via, const struct datagram *datagram, ib_net32_t dest_qp)
{
	struct registry *registry = via->ca->fabric.registry;
	ib_soft_tapped_mad_t tapped = { .dest_qp = dest_qp, .dest_lid = datagram->dlid };
	struct spans spans = { 1, sizeof(tapped), { { (uint8_t *)&tapped, sizeof(tapped) } } };
	struct datagram copy = { .header = datagram->header, .spans = &spans };
	struct outbound *blocked_on = via->path.blocked_on;

	if (datagram->spans->length > sizeof(tapped.mad))
		return;
	spans_gather(datagram->spans, 0, tapped.mad, datagram->spans->length);
	tapped.serial = atomic_fetch_add(&registry->tapped_mads, 1);
	copy.header.pkey = IB_DEFAULT_PKEY;
	for (size_t i = 0; i < ARRAY_SIZE(registry->taps); i++) {
		uint64_t tap = load_relaxed(&registry->taps[i]);

		copy.header.qkey = (ib_net32_t)(tap >> 32);
		if (tap && datagram_put(via, &copy, ANY_LID, (ib_net32_t)tap) == DATAGRAM_BLOCKED &&
		    shm_make_way(via, false))
			datagram_put(via, &copy, ANY_LID, (ib_net32_t)tap);
	}
	via->path.blocked_on = blocked_on;
}
