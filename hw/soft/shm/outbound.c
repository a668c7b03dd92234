/* Bulk space, notes and the doorbell. */
#include "outbound.h"

#include "lane.h"

void bulk_grow(struct outbound *out)
{
	const size_t base = offsetof(struct channel, large_bulk);

	if (out->bulk_size == LARGE_BULK_SIZE ||
	    !file_commit(out->peer->file, channel_offset(out->index) + base,
			 out->channel->large_bulk, LARGE_BULK_SIZE))
		return;
	/* Pieces still in the small area keep it to themselves. */
	out->bulk_base = (uint32_t)base;
	out->bulk_size = LARGE_BULK_SIZE;
	out->bulk_tail = out->bulk_head;
}

uint32_t bulk_find(struct outbound *out, uint32_t length)
{
	uint32_t bulk = bulk_take(out, length);

	if (!bulk && out->bulk_size == SMALL_BULK_SIZE) {
		bulk_grow(out);
		bulk = bulk_take(out, length);
	}
	return bulk;
}

void outbound_start_awaiting(struct lane *lane, struct outbound *out)
{
	cl_qlist_insert_tail(&lane->shm.awaiting, &out->awaiting_item);
	lane_mark_busy(lane);
}

static bool borrow_signal(struct outbound *out, uint32_t index, struct shared_cq *cq)
{
	uint32_t serial = load_acquire(&cq->serial);
	uint64_t lent = load_relaxed(&cq->signal);

	if (serial && out->signal_serial == serial && out->signal_cq == index)
		return true;
	if (!serial || !lent || !out->peer->process)
		return false;
	if (out->signal_serial)
		signal_return(out->signal);
	out->signal_serial = 0;
	if (!process_borrow(out->peer->process, lent, &out->signal))
		return false;
	/* If the CQ has gone meanwhile, the handle could be anything. */
	if (atomic_load(&cq->serial) != serial) {
		signal_return(out->signal);
		return false;
	}
	out->signal_serial = serial;
	out->signal_cq = index;
	return true;
}

/*
 * Signals the far CQ's wait object from here, which spares a hop through the far helper thread. The
 * claim names us, so that the helper can make up for it if we die before the signal.
 */
static bool notify_directly(struct lane *lane, struct outbound *out, uint32_t index)
{
	struct shared_cq *cq = &out->peer->segment->cqs[index];
	uint32_t claim = CQ_CLAIMED | lane->ca->fabric.self.member;
	uint32_t armed = CQ_ARMED_ANY;

	if (!borrow_signal(out, index, cq))
		return false;
	/* If the receiver has been quicker than we are, this arming is for a later message. */
	if (load_acquire(&out->channel->consumed) == out->head)
		return true;
	if (!atomic_compare_exchange_strong(&cq->armed, &armed, claim))
		return armed == CQ_DISARMED;
	signal_raise(out->signal);
	atomic_compare_exchange_strong(&cq->armed, &claim, CQ_DISARMED);
	return true;
}

void outbound_ring(struct lane *lane, struct outbound *out, const struct shared_qp *far_qp,
		   uint32_t flags, bool takes_receive)
{
	struct fabric *fabric = &lane->ca->fabric;
	uint32_t member = out->peer->member;
	uint32_t errand = 1U << out->far_lane_index;
	uint32_t cq = load_relaxed(&far_qp->cq);
	uint32_t armed = CQ_DISARMED;

	/* These lines are in the receiver's cache, and a sleeper's wake-up waits for each. */
	if (takes_receive && cq < SOFT_MAX_CQS)
		__builtin_prefetch(&out->peer->segment->cqs[cq]);
	__builtin_prefetch(&out->channel->consumed);
	/* Also a fence, and pairs with the one in cq_arm(): the arming sees us, or we see it. */
	atomic_fetch_or(&out->far_lane->doorbell, UINT64_C(1) << out->index % 64);
	if (flags & PIECE_AWAITED) {
		/* We wait for the answer, and ask again if an earlier caller died halfway. */
		if (!(atomic_load(&fabric->registry->members[member].errands) & errand))
			fabric_send_errand(fabric, member, errand);
		return;
	}

	if (takes_receive && table_has(out->peer, TABLE_CQS, cq))
		armed = atomic_load(&out->peer->segment->cqs[cq].armed);
	if (armed == CQ_ARMED_ANY && notify_directly(lane, out, cq))
		return;
	if ((armed & CQ_CLAIMED) && armed != (CQ_CLAIMED | fabric->self.member))
		fabric_send_errand(fabric, member, errand | ERRAND_REAP);
	else if (cq_is_armed(armed) && (armed != CQ_ARMED_SOLICITED || (flags & PIECE_SOLICITED)))
		fabric_send_errand(fabric, member, errand);
	else
		fabric_nudge(fabric, member);
}
