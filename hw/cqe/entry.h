/* Finds a ring's entries and the requests that they answer. `format` is always a constant. */
#pragma once

#include "ring.h"
#include "write.h"

ALWAYS_INLINE uint64_t cqe_stride(const struct cqe_ring *ring, const struct cqe_format *format)
{
	return format->size == format->widest_stride ? format->size : ring->stride;
}

ALWAYS_INLINE uint8_t *cqe_entry_at(const struct cqe_ring *ring, uint64_t at)
{
	return ring->entries + ((uint32_t)at & (ring->size - 1));
}

/* What the owner bit of the entry at `at` is, once the card has written it. */
ALWAYS_INLINE uint8_t cqe_lap(const struct cqe_ring *ring, uint64_t at,
			      const struct cqe_format *format)
{
	return !format->returns_entries && ((uint32_t)at & ring->size) ? format->owner_bit : 0;
}

ALWAYS_INLINE bool cqe_is_ours(const uint8_t *entry, uint8_t lap, const struct cqe_format *format)
{
	return !((__atomic_load_n(entry + format->size - 1, __ATOMIC_ACQUIRE) ^ lap) &
		 format->owner_bit);
}

ALWAYS_INLINE bool cqe_is_ready(const struct cqe_ring *ring, uint64_t at,
				const struct cqe_format *format)
{
	return cqe_is_ours(cqe_entry_at(ring, at), cqe_lap(ring, at, format), format);
}

ALWAYS_INLINE void cqe_hand_back(uint8_t *entry, const struct cqe_format *format)
{
	if (format->returns_entries)
		__atomic_store_n(entry + format->size - 1, format->blank, __ATOMIC_RELEASE);
}

ALWAYS_INLINE uint32_t cqe_qp_num(const struct cqe_format *format, const uint8_t *entry)
{
	return big32(entry + format->qp_at) & 0xffffff;
}

/* Some mthca firmware names the last slot by the offset -1, which the callers' masks make right. */
ALWAYS_INLINE uint32_t cqe_slot(const struct cqe_format *format, const ib_cqe_queue_t *queue,
				const uint8_t *entry)
{
	uint32_t position = format->position(entry);

	return format->names_offsets ? (position - queue->first_offset) >> queue->wqe_shift
				     : position;
}

/* The request that an entry answers. Unsignalled ones may lie between the last and this. */
ALWAYS_INLINE uint32_t cqe_index(const struct cqe_format *format, const ib_cqe_queue_t *queue,
				 const uint8_t *entry)
{
	uint32_t slot = cqe_slot(format, queue, entry);

	if (format->counts_blocks)
		slot = queue->block_owners[slot & queue->block_mask];
	return queue->completed + ((slot - queue->completed) & queue->position_mask);
}

ALWAYS_INLINE bool cqe_is_posted(const ib_cqe_queue_t *queue, uint32_t index)
{
	/* Pairs with work_queue_publish(). */
	return (int32_t)(index - __atomic_load_n(&queue->work.head, __ATOMIC_ACQUIRE)) < 0;
}

ALWAYS_INLINE void cqe_write(ib_wc_t *wc, const struct cqe_ring *ring,
			     const struct cqe_format *format, struct cqe_parts parts,
			     cqe_writer write)
{
	parts.options = &ring->options[format->option_bits(parts.entry)];
	write(wc, parts);
}

ALWAYS_INLINE void cqe_report_consumed(struct cqe_ring *ring, const struct cqe_format *format)
{
	uint32_t consumed = (uint32_t)(ring->read >> ring->stride_shift) & format->consumer_mask;

	/* The card may overwrite the entries from here on. */
	dma_read_fence();
	if (format->returns_entries)
		dma_write_fence();
	__atomic_store_n(ring->consumer_record, __builtin_bswap32(consumed), __ATOMIC_RELEASE);
}
