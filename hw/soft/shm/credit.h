/* What a receiver tells senders about its posted receives. All need the receive lane's lock. */
#pragma once

#include "link.h"
#include "region.h"

/* From this length on, placing a send directly beats copying it twice. */
#define LEAST_PLACED 4096U

/* Tells senders where a waiting receive is, if they could fill it by themselves. */
void shm_offer_receive(struct soft_qp *qp, uint32_t index);

/* Works the floor out afresh, if it is stale or lower than it need be. */
void shm_renew_credit(struct soft_qp *qp);

/* What a receive's segments are sure to take, from the second up to the first bad key. */
uint32_t shm_further_capacity(const struct soft_qp *qp, const struct receive *receive);

ALWAYS_INLINE const struct region *receive_region(const struct soft_qp *qp,
						  const ib_local_ds_t *segment)
{
	return region_check(qp->rq.lane, qp->rq.lane->receive_bits, qp->pd, segment->lkey,
			    segment->vaddr, segment->length, IB_AC_LOCAL_WRITE);
}

/*
 * Checks a waiting receive's keys, and lowers the floor to what it is sure to take. Returns its
 * first segment's region, or NULL; under the same lock, that can be the next call's `region`.
 */
ALWAYS_INLINE const struct region *shm_measure_receive(struct soft_qp *qp, struct receive *receive,
						       uint32_t index, const struct region *region)
{
	const ib_local_ds_t *first = &receive->segments[0];
	uint32_t capacity;

	if (unlikely(!receive->segment_count))
		region = NULL;
	else if (!region || region->key != first->lkey ||
		 !range_is_within(first->vaddr, first->length, region->start, region->length))
		region = receive_region(qp, first);
	capacity = likely(region) ? first->length : 0;

	receive->ready = likely(region) ? region->base + (first->vaddr - region->start) : NULL;
	receive->ready_length = capacity;
	if (unlikely(capacity >= LEAST_PLACED) && region->in_block)
		shm_offer_receive(qp, index);
	if (unlikely(receive->segment_count > 1) && capacity == first->length &&
	    capacity < SOFT_MAX_MESSAGE)
		capacity += shm_further_capacity(qp, receive);
	if (capacity <= qp->port.floor || index == qp->rq.next) {
		qp->port.floor = capacity;
		qp->port.floor_index = index;
	}
	return region;
}

/* Whether plain sends can go straight to the `ready` members of the QP's receives. */
ALWAYS_INLINE bool shm_receives_are_ready(const struct soft_qp *qp)
{
	return qp->rq.is_plain &&
	       qp->port.epoch == load_relaxed(&qp->rq.lane->shm.shared->key_epoch);
}

ALWAYS_INLINE void shm_publish_credit(struct soft_qp *qp)
{
	store_release(&qp->port.shared->credit, (uint64_t)qp->port.floor << 32 | qp->rq.queue.head);
}

/* Offers reach only so far ahead, so each receive that is taken brings one more within reach. */
ALWAYS_INLINE void shm_slide_offers(struct soft_qp *qp, uint32_t taken)
{
	uint32_t waiting = qp->rq.queue.head - qp->rq.next;

	if (likely(!qp->port.has_offers))
		return;
	/* A spent offer's number comes round again after 2^32 receives. */
	for (uint32_t i = 0; i < taken && i < OFFERS; i++) {
		uint32_t number = qp->rq.next - i;
		struct shared_offer *spent = &qp->port.shared->offers[(number - 1) % OFFERS];

		if (load_relaxed(&spent->number) == number)
			store_relaxed(&spent->length, 0);
	}
	for (uint32_t i = taken < OFFERS ? OFFERS - taken : 0; i < OFFERS && i < waiting; i++)
		shm_offer_receive(qp, qp->rq.next + i);
}
