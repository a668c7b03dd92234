/* The poll loop: takes a run of plain successes, and stops at any other entry. */
#pragma once

#include "entry.h"

/* The queue that an entry is for, if it is a plain success with these kind bits; or NULL. */
ALWAYS_INLINE ib_cqe_queue_t *cqe_plain_queue(const struct cqe_ring *ring,
					      const struct cqe_format *format,
					      struct cqe_parts parts, size_t bits, bool one_pair)
{
	ib_cqe_queue_t *queue;

	if (!one_pair)
		return (ib_cqe_queue_t *)queue_table_find(
			&ring->queues, queue_key_from(ring->verdicts.first_key[bits],
						      cqe_qp_num(format, parts.entry)));
	/* All that follows waits for the queue, and the table takes twice as long to give it. */
	queue = ring->verdicts.only_queue[bits];
	return (raw32(parts.entry + format->qp_at) & CL_HTON32(0xffffff)) == queue->work.qp_num
		       ? queue
		       : NULL;
}

/* Completes a plain success, whatever its operation, with no branch that depends on it. */
ALWAYS_INLINE bool cqe_take_plain(ib_wc_t *wc, const struct cqe_ring *ring,
				  const struct cqe_format *format, struct cqe_parts parts,
				  cqe_writer write, bool one_pair)
{
	size_t bits = format->kind_bits(parts.entry);
	ib_cqe_queue_t *queue = cqe_plain_queue(ring, format, parts, bits, one_pair);
	uint32_t index;

	if (unlikely(!queue))
		return false;
	index = cqe_index(format, queue, parts.entry);
	if (unlikely(!cqe_is_posted(queue, index)))
		return false;
	parts.queue = &queue->work;
	parts.record = work_queue_record(&queue->work, index);
	parts.shape = (const void *)((const char *)queue->shapes + ring->verdicts.shape_at[bits]);
	cqe_write(wc, ring, format, parts, write);
	queue->completed = index + 1;
	work_queue_retire(&queue->work, index);
	return true;
}

ALWAYS_INLINE ib_wc_t *cqe_run(struct cqe_ring *ring, ib_wc_t *wc, ib_wc_t **last,
			       const struct cqe_format *format, cqe_writer write,
			       bool may_be_datagram, bool one_pair)
{
	uint8_t lap = cqe_lap(ring, ring->read, format);
	uint8_t *entry = cqe_entry_at(ring, ring->read);

	/* Until the end, `entry` does the counting. */
	ring->read -= (uintptr_t)entry;
	while (cqe_is_ours(entry, lap, format)) {
		ib_wc_t *next = wc->p_next; /* now: after a vector store, it would wait for that */

		dma_read_fence();
		if (!cqe_take_plain(wc, ring, format,
				    (struct cqe_parts){ &format->places, entry,
							.shuffle = &ring->shuffle,
							.may_be_datagram = may_be_datagram },
				    write, one_pair))
			break;
		cqe_hand_back(entry, format);
		entry += cqe_stride(ring, format);
		if (unlikely(entry == ring->end)) {
			entry = ring->entries;
			ring->read += ring->size;
			lap ^= format->returns_entries ? 0 : format->owner_bit;
		}
		*last = wc;
		wc = next;
		if (!wc)
			break;
	}
	ring->read += (uintptr_t)entry;
	return wc;
}

/* As cq_source.take_run. The branches depend on the ring alone, so they are always predicted. */
ALWAYS_INLINE ib_wc_t *cqe_take_run(struct cqe_ring *ring, ib_wc_t *wc, ib_wc_t **last,
				    const struct cqe_format *format, cqe_writer write)
{
	if (ring->has_one_pair)
		return ring->has_datagrams ? cqe_run(ring, wc, last, format, write, true, true)
					   : cqe_run(ring, wc, last, format, write, false, true);
	return ring->has_datagrams ? cqe_run(ring, wc, last, format, write, true, false)
				   : cqe_run(ring, wc, last, format, write, false, false);
}
