/* The slower half of credit: offers, and recovery from a deregistration. */
#include "credit.h"

void shm_offer_receive(struct soft_qp *qp, uint32_t index)
{
	const struct receive *receive = receive_at(&qp->rq, index);
	const ib_local_ds_t *first = &receive->segments[0];
	struct shared_offer *offer = &qp->port.shared->offers[index % OFFERS];
	const struct region *region;

	if (!qp_is_reliable(qp) || qp->rq.srq || !receive->segment_count ||
	    first->length < LEAST_PLACED || load_relaxed(&offer->number) == index + 1)
		return;
	region = receive_region(qp, first);
	if (!region || !region->in_block)
		return;
	qp->port.has_offers = true;
	if (index - qp->rq.next >= OFFERS)
		return;
	store_relaxed(&offer->key, first->lkey);
	store_relaxed(&offer->address, first->vaddr);
	store_relaxed(&offer->length, first->length);
	store_release(&offer->number, index + 1);
}

uint32_t shm_further_capacity(const struct soft_qp *qp, const struct receive *receive)
{
	uint64_t capacity = 0;

	for (uint32_t i = 1; i < receive->segment_count; i++) {
		if (receive->segments[i].length && !receive_region(qp, &receive->segments[i]))
			break;
		capacity += receive->segments[i].length;
	}
	return capacity < SOFT_MAX_MESSAGE ? (uint32_t)capacity : SOFT_MAX_MESSAGE;
}

void shm_renew_credit(struct soft_qp *qp)
{
	struct recv_queue *rq = &qp->rq;
	/* Read before the keys, so that a region going meanwhile leaves the result stale. */
	uint32_t epoch = load_acquire(&rq->lane->shm.shared->key_epoch);

	if (rq->srq)
		return;
	if (epoch == load_relaxed(&qp->port.shared->credit_epoch) &&
	    (int32_t)(qp->port.floor_index - rq->next) >= 0)
		return;
	for (uint32_t index = rq->next; index != rq->queue.head; index++)
		shm_measure_receive(qp, receive_at(rq, index), index, NULL);
	qp->port.epoch = epoch;
	shm_publish_credit(qp);
	store_release(&qp->port.shared->credit_epoch, epoch);
}
