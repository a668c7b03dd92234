/* A ring's life, its events, and all of its CQ but the poll loop. */
#include "ring.h"

#include "log.h"

#define MAX_ENTRIES (1U << 24)

const struct cqe_decoder *cqe_find_decoder(ib_cqe_format_t format, size_t stride)
{
	static const struct cqe_decoder *const decoders[] = {
		[IB_CQE_MLX5] = &cqe_mlx5_decoder,
		[IB_CQE_MLX4] = &cqe_mlx4_decoder,
		[IB_CQE_MTHCA] = &cqe_mthca_decoder,
	};
	const struct cqe_decoder *decoder;

	if ((size_t)format >= ARRAY_SIZE(decoders))
		return NULL;
	decoder = decoders[format];
	if (stride != decoder->format->size && stride != decoder->format->widest_stride)
		return NULL;
	return decoder;
}

NEVER_INLINE ib_api_status_t cqe_poll_counting(struct cqe_ring *ring, ib_wc_t **free_list,
					       ib_wc_t **done_list, fast_lock_hold hold)
{
	ib_api_status_t status;

	cq_collect(&ring->base, ring->decoder->source);
	status = cq_poll_collected(&ring->base, free_list, done_list);
	fast_lock_release(hold);
	return status;
}

static ib_api_status_t AL_API peek(ib_ci_cq_t *cq, uint32_t *count)
{
	return cq_peek(&cqe_ring(cq)->base, count, cqe_ring(cq)->decoder->source);
}

static ib_api_status_t AL_API arm(ib_ci_cq_t *cq, uint32_t count)
{
	if (!cqe_ring(cq)->arm_card)
		return IB_UNSUPPORTED;
	return cq_arm(&cqe_ring(cq)->base, count, cqe_ring(cq)->decoder->source);
}

void cqe_watch(struct portable_cq *cq, bool solicited_only)
{
	struct cqe_ring *ring = cqe_ring(cq);

	ring->arm_card(ring->context, (uint32_t)(ring->read >> ring->stride_shift), ring->events,
		       solicited_only);
}

void AL_API ib_cqe_ring_event(ib_ci_cq_t *p_cq)
{
	struct cqe_ring *ring = cqe_ring(p_cq);
	fast_lock_hold hold = fast_lock_take(&ring->lock);

	ring->events++;
	cq_service(&ring->base, ring->decoder->source);
	fast_lock_release(hold);
}

void AL_API ib_cqe_ring_overran(ib_ci_cq_t *p_cq)
{
	cq_overran(&cqe_ring(p_cq)->base, cqe_ring(p_cq)->decoder->source);
}

static void AL_API ignore_event(void *context, ib_async_event_t code, uint8_t port_num)
{
	(void)context, (void)code, (void)port_num;
}

static void AL_API ignore_notification(void *context)
{
	(void)context;
}

static void judge(struct cqe_verdicts *verdicts, unsigned int bits, unsigned int kind)
{
	verdicts->kind[bits] = (uint8_t)kind;
	verdicts->shape_at[bits] = (uint16_t)(kind * sizeof(struct cqe_shape));
	verdicts->first_key[bits] = queue_key(0, cqe_is_receive(kind)) |
				    (kind < CQE_SUCCESS_KINDS ? 0 : CQE_RARE_ENTRY);
}

static void adopt_entries(struct cqe_ring *ring, const ib_cqe_ring_attr_t *attr)
{
	const struct cqe_format *format = ring->decoder->format;

	ring->entries = (uint8_t *)attr->p_entries + attr->stride - format->size;
	ring->stride = attr->stride;
	ring->stride_shift = (uint8_t)__builtin_ctz(attr->stride);
	ring->size = attr->count * attr->stride;
	ring->end = ring->entries + ring->size;
	ring->consumer_record = attr->p_consumer_record;
	for (uint32_t at = 0; at < ring->size; at += ring->stride)
		ring->entries[at + format->size - 1] = format->blank;
	*ring->consumer_record = 0;

	for (unsigned int bits = 0; bits < 1U << CQE_KIND_BITS; bits++)
		judge(&ring->verdicts, bits, format->kind(bits));
	for (unsigned int bits = 0; bits < 1U << CQE_OPTION_BITS; bits++)
		ring->options[bits] = format->options(bits);
	cqe_plan_shuffle(&format->places, &ring->shuffle);
}

ib_api_status_t AL_API ib_cqe_create_ring(const ib_cqe_ring_attr_t *p_attr, ib_ci_cq_t **pp_cq)
{
	const struct cqe_decoder *decoder;
	struct cqe_ring *ring;
	ib_ci_sink_t sink;
	cqe_poll_fn poll;

	if (!p_attr || !pp_cq || !p_attr->p_entries || !p_attr->p_consumer_record)
		return IB_INVALID_PARAMETER;
	decoder = cqe_find_decoder(p_attr->format, p_attr->stride);
	if (!decoder || p_attr->count < 2 || p_attr->count > MAX_ENTRIES ||
	    ring_size_for(p_attr->count) != p_attr->count) {
		log_debug("this format has no ring of %u entries, %u bytes apart", p_attr->count,
			  p_attr->stride);
		return IB_INVALID_SETTING;
	}
	poll = cqe_choose_poll(&decoder->polls, p_attr->variant);
	if (!poll)
		return IB_UNSUPPORTED;
	ring = cl_os_alloc_lines(sizeof(*ring));
	if (!ring)
		return IB_INSUFFICIENT_MEMORY;

	sink = p_attr->sink;
	sink.event = sink.event ? sink.event : ignore_event;
	sink.notify = sink.notify ? sink.notify : ignore_notification;
	if (cq_init(&ring->base, p_attr->count - 1, &ring->lock, &sink) != IB_SUCCESS ||
	    queue_table_init(&ring->queues) != IB_SUCCESS) {
		ib_cqe_destroy_ring(&ring->base.ci);
		return IB_INSUFFICIENT_MEMORY;
	}
	ring->base.ci.poll = poll;
	ring->base.ci.peek = peek;
	ring->base.ci.arm = arm;
	ring->no_queue.block_owners = &ring->no_block_owner;
	ring->decoder = decoder;
	ring->arm_card = p_attr->pfn_arm;
	ring->context = p_attr->context;
	adopt_entries(ring, p_attr);
	*pp_cq = &ring->base.ci;
	return IB_SUCCESS;
}

void AL_API ib_cqe_destroy_ring(ib_ci_cq_t *p_cq)
{
	struct cqe_ring *ring = cqe_ring(p_cq);

	queue_table_destroy(&ring->queues);
	cq_destroy(&ring->base);
	cl_os_free_lines(ring);
}

COLD void cqe_log_skipped(const struct cqe_ring *ring, const uint8_t *entry, const char *why)
{
	log_debug("a completion entry for QP %#x is skipped: %s",
		  big32(entry + ring->decoder->format->qp_at) & 0xffffff, why);
}

COLD void cqe_log_failure(const ib_wc_t *wc)
{
	if (wc->status != IB_WCS_WR_FLUSHED_ERR)
		log_debug("QP %#x: %s %#llx failed with status %d (vendor syndrome %#x)",
			  cl_ntoh32(wc->local_qp), ib_wc_is_recv(wc) ? "receive" : "send",
			  (unsigned long long)wc->wr_id, (int)wc->status, wc->vendor_specific);
}
