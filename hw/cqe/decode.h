/*
 * Makes a decoder of a format. Each family compiles this for itself, so that its offsets are
 * constants and its calls are inlined.
 */
#pragma once

#include "take_any.h"
#include "take_run.h"

ALWAYS_INLINE ib_api_status_t cqe_poll(struct cqe_ring *ring, ib_wc_t **free_list,
				       ib_wc_t **done_list, const struct cqe_format *format,
				       const struct cq_source *source)
{
	fast_lock_hold hold = fast_lock_take(&ring->lock);
	ib_api_status_t status;

	/* The ring is full if the slot that we read last has been written again. */
	if (unlikely(cqe_is_ready(ring, ring->read + ring->size - cqe_stride(ring, format),
				  format) ||
		     cq_has_collected(&ring->base)))
		return cqe_poll_counting(ring, free_list, done_list, hold);
	status = cq_poll_locked(&ring->base, free_list, done_list, source);
	fast_lock_release(hold);
	return status;
}

/* The calls of a format, which its file defines under these names. */
#define CQE_FORMAT_CALLS                                                                           \
	.position = position, .kind_bits = kind_bits, .kind = kind, .option_bits = option_bits,    \
	.options = options, .send_opcode = send_opcode

/* Defines the decoder `name` for the constant `format` of the file that it stands in. */
#define CQE_DEFINE_DECODER(name)                                                                   \
	static NEVER_INLINE enum cq_step take_any(struct portable_cq *cq, ib_wc_t *wc,             \
						  struct cq_origin *origin)                        \
	{                                                                                          \
		return cqe_next(cqe_ring(cq), wc, origin, &format);                                \
	}                                                                                          \
	ALWAYS_INLINE enum cq_step next(struct portable_cq *cq, ib_wc_t *wc,                       \
					struct cq_origin *origin)                                  \
	{                                                                                          \
		return cqe_is_ready(cqe_ring(cq), cqe_ring(cq)->read, &format)                     \
			       ? take_any(cq, wc, origin)                                          \
			       : CQ_EMPTY;                                                         \
	}                                                                                          \
	ALWAYS_INLINE void consumed(struct portable_cq *cq)                                        \
	{                                                                                          \
		cqe_report_consumed(cqe_ring(cq), &format);                                        \
	}                                                                                          \
	ALWAYS_INLINE ib_wc_t *take_run(struct portable_cq *cq, ib_wc_t *wc, ib_wc_t **last,       \
					cqe_writer write)                                          \
	{                                                                                          \
		return cqe_take_run(cqe_ring(cq), wc, last, &format, write);                       \
	}                                                                                          \
	ALWAYS_INLINE ib_api_status_t poll_with(const struct cq_source *source, ib_ci_cq_t *cq,    \
						ib_wc_t **free_list, ib_wc_t **done_list)          \
	{                                                                                          \
		return cqe_poll(cqe_ring(cq), free_list, done_list, &format, source);              \
	}                                                                                          \
	CQE_EACH_VARIANT(CQE_DEFINE_POLL)                                                          \
	static const struct cq_source any_entry = { .next = take_any,                              \
						    .consumed = consumed,                          \
						    .watch = cqe_watch };                          \
	const struct cqe_decoder name = { &format, &any_entry, CQE_POLLS }
