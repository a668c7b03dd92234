/* Copies a payload that an mlx5 card has put in an entry to the buffers of its request. */
#include "ring.h"
#include "wqe.h"

#include <complib/cl_math.h>

#define WITHIN_LIMIT 32
#define BEFORE_LIMIT 64

/* The segments are the units from `first` up to `end` of the request in `slot`. */
static ib_wc_status_t fill_segments(const ib_cqe_wqes_t *wqes, uint32_t slot, uint32_t first,
				    uint32_t end, const uint8_t *data, uint32_t length)
{
	for (uint32_t unit = first; unit < end && length; unit++) {
		/* A send may run off the end of its ring and go on at the start. */
		uint32_t at =
			(slot * wqes->stride + unit * WQE_UNIT) & (wqes->count * wqes->stride - 1);
		ib_local_ds_t segment = wqe_segment((const uint8_t *)wqes->p_start + at);
		uint32_t part = MIN(segment.length, length);

		if (!part && segment.lkey == WQE_END_KEY)
			break;
		if (part)
			__builtin_memcpy((void *)(uintptr_t)segment.vaddr, data, part);
		data += part;
		length -= part;
	}
	return length ? IB_WCS_LOCAL_LEN_ERR : IB_WCS_SUCCESS;
}

ib_wc_status_t cqe_scatter(const ib_cqe_queue_t *queue, const uint8_t *entry,
			   const struct work_record *record, unsigned int kind, uint32_t slot)
{
	const struct cqe_format *format = queue->ring->decoder->format;
	const ib_cqe_wqes_t *wqes = &queue->wqes;
	bool before = kind & CQE_DATA_BEFORE;
	uint32_t length = big32(entry + format->places.length_at);
	uint32_t first = queue->srq ? 1 : 0; /* after an SRQ's link to the next request */
	uint32_t end = wqes->stride / WQE_UNIT;

	if (!wqes->p_start || (before && queue->ring->stride == format->size))
		return IB_WCS_GENERAL_ERR;
	if (!cqe_is_receive(kind)) {
		uint8_t type = record->wc_type;

		if (type != IB_WC_RDMA_READ && type != IB_WC_COMPARE_SWAP &&
		    type != IB_WC_FETCH_ADD)
			return IB_WCS_GENERAL_ERR;
		/* After the control segment, the remote address and an atomic's operands. */
		first = type == IB_WC_RDMA_READ ? 2 : 3;
		length = record->length;
		slot = record->note & (wqes->count - 1);
		end = wqe_units((const uint8_t *)wqes->p_start + (size_t)slot * wqes->stride);
	}
	if (length > (before ? BEFORE_LIMIT : WITHIN_LIMIT))
		return IB_WCS_LOCAL_LEN_ERR;
	return fill_segments(wqes, slot, first, end, entry - (before ? BEFORE_LIMIT : 0), length);
}
