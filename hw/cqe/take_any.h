/* Takes one entry of any kind at all: failures, notices, SRQs and payloads too. */
#pragma once

#include "entry.h"

/* What became of an entry. CQ_EMPTY stands for one that completes nothing. */
struct cqe_outcome {
	struct work_queue *queue;
	uint32_t index;
	enum cq_step step;
};

ALWAYS_INLINE void cqe_write_any(ib_wc_t *wc, const struct cqe_ring *ring,
				 const ib_cqe_queue_t *queue, const struct cqe_format *format,
				 struct cqe_parts parts, unsigned int kind, uint32_t slot)
{
	bool has_syndrome = kind == CQE_SEND_FAILED || kind == CQE_RECEIVE_FAILED;
	ib_wc_status_t status = kind < CQE_SUCCESS_KINDS ? IB_WCS_SUCCESS : IB_WCS_GENERAL_ERR;

	parts.queue = &queue->work;
	if (has_syndrome)
		status = cqe_status(parts.entry[format->syndrome_at]);
	else if (kind & CQE_CARRIES_DATA)
		status = cqe_scatter(queue, parts.entry, parts.record, kind, slot);

	if (unlikely(status != IB_WCS_SUCCESS)) {
		wc_start(wc, &queue->work, parts.record->wr_id,
			 (ib_wc_type_t)parts.record->wc_type);
		wc->status = status;
		if (has_syndrome) {
			wc->vendor_specific = parts.entry[format->vendor_at];
			wc->valid = IB_WC_VALID_VENDOR;
		}
		cqe_log_failure(wc);
	} else if (kind & CQE_DATA_WITHIN) { /* the payload lies where the sender would */
		parts.shape = &cqe_shapes[CQE_CONNECTED][kind & ~CQE_CARRIES_DATA];
		cqe_write_scalar(wc, parts);
	} else {
		parts.may_be_datagram = true;
		parts.shape = &queue->shapes[kind & ~CQE_CARRIES_DATA];
		cqe_write(wc, ring, format, parts, cqe_write_scalar);
		if (queue->key & CQE_RARE_QUEUE)
			cqe_add_pkey_index(wc, queue, parts.entry);
	}
}

ALWAYS_INLINE struct cqe_outcome cqe_skip(const struct cqe_ring *ring, const uint8_t *entry,
					  const char *why)
{
	cqe_log_skipped(ring, entry, why);
	return (struct cqe_outcome){ .step = CQ_FAULT };
}

ALWAYS_INLINE struct cqe_outcome cqe_decode_shared(ib_wc_t *wc, struct cqe_ring *ring,
						   const ib_cqe_queue_t *queue,
						   const struct cqe_format *format,
						   struct cqe_parts parts, unsigned int kind)
{
	const ib_cqe_srq_attr_t *attr = &queue->srq->attr;
	uint32_t slot = cqe_slot(format, queue, parts.entry);
	struct work_record record;

	if (slot >= attr->wqes.count || !load_acquire(&queue->srq->requests[slot].posted))
		return cqe_skip(ring, parts.entry, "its SRQ has no such request");
	if (kind == CQE_RECEIVE_FAILED && format->is_page_fault &&
	    format->is_page_fault(parts.entry)) {
		attr->pfn_release(attr->context, slot, TRUE);
		return (struct cqe_outcome){ .step = CQ_EMPTY };
	}
	work_record_set(&record, queue->srq->requests[slot].wr_id, IB_WC_RECV, 0, 0);
	parts.record = &record;
	cqe_write_any(wc, ring, queue, format, parts, kind, slot);
	store_release(&queue->srq->requests[slot].posted, false);
	attr->pfn_release(attr->context, slot, FALSE);
	return (struct cqe_outcome){ &ring->no_queue.work, 0, CQ_ENTRY };
}

/* Decodes any entry at all. */
ALWAYS_INLINE struct cqe_outcome cqe_decode(ib_wc_t *wc, struct cqe_ring *ring,
					    const uint8_t *entry, unsigned int kind,
					    const struct cqe_format *format)
{
	struct cqe_parts parts = { .places = &format->places, .entry = entry };
	bool receive = cqe_is_receive(kind);
	uint32_t key = queue_key(cqe_qp_num(format, entry), receive);
	ib_cqe_queue_t *queue = (ib_cqe_queue_t *)queue_table_find(&ring->queues, key);
	uint32_t index;

	if (kind == CQE_NOTICE)
		return (struct cqe_outcome){ .step = CQ_EMPTY };
	if (kind == CQE_NONSENSE)
		return cqe_skip(ring, entry, "its opcode or format is unknown");
	if (!queue)
		queue = (ib_cqe_queue_t *)queue_table_find(&ring->queues, key | CQE_RARE_QUEUE);
	if (!queue)
		return cqe_skip(ring, entry, "no such queue uses this CQ");
	if (queue->srq)
		return cqe_decode_shared(wc, ring, queue, format, parts, kind);

	index = cqe_index(format, queue, entry);
	if (!cqe_is_posted(queue, index))
		return cqe_skip(ring, entry, "it answers no outstanding request");
	queue->completed = index + 1;
	parts.record = work_queue_record(&queue->work, index);
	cqe_write_any(wc, ring, queue, format, parts, kind, index);
	return (struct cqe_outcome){ &queue->work, index, CQ_ENTRY };
}

/* As cq_source.next. */
ALWAYS_INLINE enum cq_step cqe_next(struct cqe_ring *ring, ib_wc_t *wc, struct cq_origin *origin,
				    const struct cqe_format *format)
{
	while (cqe_is_ready(ring, ring->read, format)) {
		uint8_t *entry = cqe_entry_at(ring, ring->read);
		struct cqe_outcome outcome;
		unsigned int kind;

		/* The card writes the last byte last. */
		dma_read_fence();
		kind = ring->verdicts.kind[format->kind_bits(entry)];
		if (kind == CQE_UNWRITTEN)
			break;
		ring->read += ring->stride;
		outcome = cqe_decode(wc, ring, entry, kind, format);
		cqe_hand_back(entry, format);
		if (likely(outcome.step != CQ_EMPTY)) {
			*origin = (struct cq_origin){ outcome.queue, outcome.index };
			return outcome.step;
		}
		cqe_report_consumed(ring, format);
	}
	return CQ_EMPTY;
}
