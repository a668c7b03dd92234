/* Turns a provider's ibv_wc into an ib_wc_t, keeping only the members that are defined. */
#include "log.h"
#include "soft_roce.h"
#include "taken.h"
#include "write.h"

#include <inttypes.h>

static const uint8_t statuses[] = {
	[IBV_WC_LOC_LEN_ERR] = IB_WCS_LOCAL_LEN_ERR,
	[IBV_WC_LOC_QP_OP_ERR] = IB_WCS_LOCAL_OP_ERR,
	[IBV_WC_LOC_PROT_ERR] = IB_WCS_LOCAL_PROTECTION_ERR,
	[IBV_WC_WR_FLUSH_ERR] = IB_WCS_WR_FLUSHED_ERR,
	[IBV_WC_MW_BIND_ERR] = IB_WCS_MEM_WINDOW_BIND_ERR,
	[IBV_WC_BAD_RESP_ERR] = IB_WCS_BAD_RESP_ERR,
	[IBV_WC_LOC_ACCESS_ERR] = IB_WCS_LOCAL_ACCESS_ERR,
	[IBV_WC_REM_INV_REQ_ERR] = IB_WCS_REM_INVALID_REQ_ERR,
	[IBV_WC_REM_ACCESS_ERR] = IB_WCS_REM_ACCESS_ERR,
	[IBV_WC_REM_OP_ERR] = IB_WCS_REM_OP_ERR,
	[IBV_WC_RETRY_EXC_ERR] = IB_WCS_TIMEOUT_RETRY_ERR,
	[IBV_WC_RNR_RETRY_EXC_ERR] = IB_WCS_RNR_RETRY_ERR,
	[IBV_WC_REM_ABORT_ERR] = IB_WCS_REM_ABORT_ERR,
};

static COLD void write_failure(ib_wc_t *wc, struct verbs_queue *queue, uint32_t index,
			       const struct ibv_wc *entry)
{
	struct verbs_qp *qp = queue->qp;
	size_t code = entry->status;
	ib_wc_status_t status =
		code < ARRAY_SIZE(statuses) && statuses[code] ? statuses[code] : IB_WCS_GENERAL_ERR;

	if (qp->soft_roce) {
		status = soft_roce_status(queue, index, status);
		soft_roce_failed(qp);
	}
	wc_write_failed(wc, &queue->work, index, status);
	wc->vendor_specific = (uint8_t)entry->vendor_err;
	wc->vendor_specific3 = entry->vendor_err >> 8;
	wc->valid = IB_WC_VALID_VENDOR;
	if (entry->status != IBV_WC_WR_FLUSH_ERR)
		log_debug("QP %#x: %s %#" PRIx64 " failed: %s (vendor code %#x)",
			  cl_ntoh32(wc->local_qp), queue == &qp->sends ? "send" : "receive",
			  wc->wr_id, ib_get_wc_status_str(status), entry->vendor_err);
}

/* Providers define pkey_index only for QP 1. Any other takes packets of its own P_Key alone. */
static const struct cqe_places places = {
	.length_at = offsetof(struct ibv_wc, byte_len),
	.immediate_at = offsetof(struct ibv_wc, imm_data),
	.remote_qp_at = offsetof(struct ibv_wc, src_qp),
	.lid_at = offsetof(struct ibv_wc, slid),
	.path_at = offsetof(struct ibv_wc, dlid_path_bits),
	.sl_at = offsetof(struct ibv_wc, sl),
	.window_at = sizeof(struct ibv_wc) - 32,
	.host_order = true,
};

/* One flag stands for IPv4 and whichever of TCP and UDP it carries. */
#define ALL_GOOD ((IB_WC_CSUM_IP_GOOD | IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_UDP_GOOD) << 8)
#define OPTION_FLAGS (IBV_WC_GRH | IBV_WC_IP_CSUM_OK)

/* As cqe_options(). */
static const uint16_t options[OPTION_FLAGS + 2] = {
	[IBV_WC_GRH] = IB_RECV_OPT_GRH_VALID,
	[IBV_WC_IP_CSUM_OK] = ALL_GOOD,
	[IBV_WC_IP_CSUM_OK | IBV_WC_GRH] = ALL_GOOD | IB_RECV_OPT_GRH_VALID,
};

/* The bit of a receive's opcode that tells an RDMA write. */
#define WRITTEN (IBV_WC_RECV ^ IBV_WC_RECV_RDMA_WITH_IMM)

void verbs_shape_queue(struct verbs_queue *queue, const ib_cqe_datagram_attr_t *datagram)
{
	static const uint8_t kinds[ARRAY_SIZE(queue->shapes)] = {
		[0] = CQE_RECEIVED,
		[IBV_WC_WITH_IMM] = CQE_RECEIVED_IMMEDIATE,
		[WRITTEN] = CQE_WRITTEN_IMMEDIATE,
		[WRITTEN | IBV_WC_WITH_IMM] = CQE_WRITTEN_IMMEDIATE,
	};
	const struct cqe_shape *shapes = cqe_shapes[CQE_CONNECTED];
	struct verbs_cq *cq = queue->cq;
	bool receive = verbs_receives(queue);
	fast_lock_hold hold = fast_lock_take(&cq->lock);

	if (datagram) {
		shapes = cqe_datagram_shapes(datagram->ethernet, datagram->checksums);
		queue->work.pkey_index = datagram->pkey_index;
		cq->has_datagrams = true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		queue->shapes[i] = &shapes[receive ? kinds[i] : CQE_SENT];
	if (receive)
		queue->invalidation_flags =
			IBV_WC_WITH_INV |
			(cq->ca->family == VERBS_SOFT_ROCE ? SOFT_ROCE_WC_WITH_INV : 0);
	fast_lock_release(hold);
}

/* No branch depends on the operation. The shape drops what a provider does not define for it. */
ALWAYS_INLINE void write_success(ib_wc_t *wc, const struct verbs_cq *cq,
				 const struct verbs_queue *queue, uint32_t index,
				 const struct ibv_wc *entry, cqe_writer write, bool may_be_datagram)
{
	uint32_t flags = entry->wc_flags;

	write(wc,
	      (struct cqe_parts){
		      .places = &places,
		      .entry = (const uint8_t *)entry,
		      .record = work_queue_record(&queue->work, index),
		      .shape = queue->shapes[(flags & IBV_WC_WITH_IMM) | (entry->opcode & WRITTEN)],
		      .queue = &queue->work,
		      .shuffle = &cq->shuffle,
		      .may_be_datagram = may_be_datagram,
		      .options = &options[flags & OPTION_FLAGS],
	      });
	if (unlikely(flags & queue->invalidation_flags))
		wc_add_invalidated(wc, cl_hton32(entry->invalidated_rkey));
}

ALWAYS_INLINE struct verbs_queue *queue_of(const struct verbs_cq *cq, const struct ibv_wc *entry)
{
	uint32_t id = verbs_id_in(entry->wr_id);
	struct verbs_queue *queue = cq->queues[id & cq->queue_mask];

	return likely(queue) && likely(verbs_id_in(queue->tag) == id) ? queue : NULL;
}

/* The queue that now holds the record of a shared receive, as request *index; or NULL. */
static struct verbs_queue *find_shared(struct verbs_cq *cq, const struct ibv_wc *entry,
				       uint32_t *index)
{
	struct verbs_queue *queue = (struct verbs_queue *)queue_table_find(
		&cq->receivers, queue_key(entry->qp_num, true));

	if (!queue || !queue->qp->srq ||
	    !verbs_srq_take(queue->qp, *index, entry->status != IBV_WC_SUCCESS))
		return NULL;
	*index = queue->work.head - 1;
	return queue;
}

static NEVER_INLINE enum cq_step decode_next(struct verbs_cq *cq, ib_wc_t *wc,
					     struct cq_origin *origin)
{
	struct ibv_wc *entry = cq->next++;
	enum cq_step step = CQ_ENTRY;
	struct verbs_queue *queue = queue_of(cq, entry);
	uint32_t index = (uint32_t)entry->wr_id;

	if (!queue && verbs_id_in(entry->wr_id) == VERBS_SRQ_ID)
		queue = find_shared(cq, entry, &index);
	if (unlikely(!queue || !work_queue_holds(&queue->work, index))) {
		log_debug("QP %#x: a completion answers no outstanding request", entry->qp_num);
		step = CQ_FAULT;
	} else if (unlikely(entry->status != IBV_WC_SUCCESS)) {
		write_failure(wc, queue, index, entry);
	} else {
		write_success(wc, cq, queue, index, entry, cqe_write_scalar, true);
	}
	*origin = (struct cq_origin){ (struct work_queue *)queue, index };
	wipe(entry);
	return step;
}

ALWAYS_INLINE enum cq_step next(struct portable_cq *base, ib_wc_t *wc, struct cq_origin *origin)
{
	struct verbs_cq *cq = (struct verbs_cq *)base;

	if (cq->next == cq->end)
		take_batch(cq);
	if (cq->next != cq->end)
		return decode_next(cq, wc, origin);
	if (likely(!cq->faulty))
		return CQ_EMPTY;
	cq->faulty = false;
	return CQ_FAULT;
}

/* Completes the successes of queues that are not shared, up to the first entry that is none. */
ALWAYS_INLINE ib_wc_t *take_successes(struct verbs_cq *cq, ib_wc_t *wc, ib_wc_t **last,
				      cqe_writer write, bool may_be_datagram)
{
	struct ibv_wc *entry;

	for (entry = cq->next; wc; wipe(entry++)) {
		ib_wc_t *after = wc->p_next;
		struct verbs_queue *queue;
		uint32_t index;

		if (unlikely(entry == cq->end)) {
			cq->next = entry;
			take_batch(cq);
			entry = cq->next;
			if (entry == cq->end)
				break;
		}
		queue = queue_of(cq, entry);
		index = (uint32_t)entry->wr_id;
		if (unlikely(!queue) || unlikely(entry->status != IBV_WC_SUCCESS) ||
		    unlikely(!work_queue_holds(&queue->work, index)))
			break;
		write_success(wc, cq, queue, index, entry, write, may_be_datagram);
		work_queue_retire(&queue->work, index);
		*last = wc;
		wc = after;
	}
	cq->next = entry;
	return wc;
}

ALWAYS_INLINE ib_wc_t *take_run(struct portable_cq *base, ib_wc_t *wc, ib_wc_t **last,
				cqe_writer write)
{
	struct verbs_cq *cq = (struct verbs_cq *)base;

	return cq->has_datagrams ? take_successes(cq, wc, last, write, true)
				 : take_successes(cq, wc, last, write, false);
}

ALWAYS_INLINE void consumed(struct portable_cq *base)
{
	((struct verbs_cq *)base)->drained = false;
}

static void watch(struct portable_cq *base, bool solicited_only)
{
	struct verbs_cq *cq = (struct verbs_cq *)base;
	/* Soft-RoCE does not count a failed send as solicited. */
	int error = ibv_req_notify_cq(cq->ibv, solicited_only && cq->ca->family != VERBS_SOFT_ROCE);

	if (error) {
		verbs_refusal(cq->ca->context, "arm a CQ", error);
		cq_fail(base, IB_ERROR);
	}
}

const struct cq_source verbs_cq_source = { .next = next, .consumed = consumed, .watch = watch };

ALWAYS_INLINE ib_api_status_t poll_with(const struct cq_source *source, ib_ci_cq_t *ci,
					ib_wc_t **free_list, ib_wc_t **done_list)
{
	struct verbs_cq *cq = (struct verbs_cq *)ci;
	fast_lock_hold hold = fast_lock_take(&cq->lock);
	ib_api_status_t status;

	/* Counting is needed only if the queues can overrun the CQ. */
	if (unlikely(cq_has_collected(&cq->base) || (cq->demand > ci->size && !take_all(cq)))) {
		cq_collect(&cq->base, &verbs_cq_source);
		status = cq_poll_collected(&cq->base, free_list, done_list);
	} else {
		status = cq_poll_locked(&cq->base, free_list, done_list, source);
	}
	cq->drained = false;
	fast_lock_release(hold);
	return status;
}

CQE_EACH_VARIANT(CQE_DEFINE_POLL)

ib_api_status_t verbs_choose_poll(struct verbs_cq *cq)
{
	static const struct cqe_polls polls = CQE_POLLS;
	ib_cqe_variant_t variant;
	ib_api_status_t status = verbs_choose_variant(&variant);

	if (status != IB_SUCCESS)
		return status;
	cqe_plan_shuffle(&places, &cq->shuffle);
	cq->base.ci.poll = cqe_choose_poll(&polls, variant);
	return cq->base.ci.poll ? IB_SUCCESS : IB_UNSUPPORTED;
}
