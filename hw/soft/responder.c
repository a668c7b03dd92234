/* Posting receives, and carrying out the requests that arrive. */
#include "responder.h"

#include "ip_offload.h"
#include "lane.h"
#include "log.h"
#include "recv_queue.h"
#include "shm/credit.h"
#include "shm/tally.h"
#include "srq.h"
#include "window.h"

static void fail_receive(struct soft_qp *qp, ib_wc_status_t status)
{
	struct recv_queue *rq = &qp->rq;
	uint32_t index = rq->next++;
	ib_wc_t *wc = qp_start_completion(qp, rq->cq, &rq->queue, index);

	if (wc) {
		wc_write_failed(wc, &rq->queue, index, status);
		cq_commit(&rq->cq->portable, true);
	}
}

void responder_flush(struct soft_qp *qp)
{
	while (qp->rq.next != qp->rq.queue.head)
		fail_receive(qp, IB_WCS_WR_FLUSHED_ERR);
}

void responder_establish(struct soft_qp *qp)
{
	qp->rq.is_established = true;
	qp->rq.is_plain = qp_is_reliable(qp) && !qp->rq.srq && !qp->ca->is_capturing;
}

ib_api_status_t AL_API responder_post(ib_ci_qp_t *ci_qp, ib_recv_wr_t *wr, const ib_recv_wr_t *end,
				      ib_recv_wr_t **failed)
{
	struct soft_qp *qp = (struct soft_qp *)ci_qp;
	struct recv_queue *rq = &qp->rq;
	fast_lock_hold hold = fast_lock_take(&rq->lane->lock);
	ib_api_status_t status = IB_SUCCESS;
	const struct region *region = NULL;

	/* Unreliable messages that came while there was no receive are not for this one. */
	if (unlikely(!qp_is_reliable(qp)) && rq->next == rq->queue.head)
		shm_receive(rq->lane);

	for (; wr != end; wr = wr->p_next) {
		struct receive *receive;

		if (unlikely(work_queue_is_full(&rq->queue))) {
			*failed = wr;
			status = work_queue_refuse(&rq->queue, "receive");
			break;
		}
		receive = recv_queue_add(rq, wr->wr_id, wr->ds_array, wr->num_ds);
		region = shm_measure_receive(qp, receive, rq->queue.head - 1, region);
	}
	if (unlikely(rq->flushing))
		responder_flush(qp);
	else
		shm_publish_credit(qp);
	fast_lock_release(hold);
	return status;
}

static bool has_receive(struct soft_qp *qp)
{
	struct recv_queue *rq = &qp->rq;

	return likely(rq->next != rq->queue.head) || (rq->srq && srq_lend(rq->srq, rq));
}

/* Checks the next receive up to `end`. If that fails, so do the receive and the QP. */
static ib_wc_status_t find_receive(struct soft_qp *qp, uint64_t end, struct spans *spans)
{
	const struct receive *receive = receive_at(&qp->rq, qp->rq.next);
	ib_wc_status_t status = IB_WCS_LOCAL_LEN_ERR;

	if (likely(end <= SOFT_MAX_MESSAGE))
		status = region_find_spans(receiver_of(qp), receive->segments,
					   receive->segment_count, (uint32_t)end, IB_AC_LOCAL_WRITE,
					   spans);
	if (likely(status == IB_WCS_SUCCESS))
		return status;
	qp_fail(qp);
	fail_receive(qp, status);
	return status == IB_WCS_LOCAL_LEN_ERR ? IB_WCS_REM_INVALID_REQ_ERR : IB_WCS_REM_OP_ERR;
}

static uint32_t offset_of(struct recv_queue *rq, const struct piece *piece)
{
	uint32_t offset = piece->flags & PIECE_FIRST ? 0 : rq->offset;

	rq->offset = offset + piece->length;
	return offset;
}

ib_wc_status_t responder_refuse(struct soft_qp *qp, ib_wc_status_t status)
{
	if (qp_is_reliable(qp))
		qp_fail_with_event(qp, status == IB_WCS_REM_ACCESS_ERR ? IB_AE_WQ_ACCESS_ERROR
								       : IB_AE_WQ_REQ_ERROR);
	return status;
}

static ib_wc_status_t respond_send(struct soft_qp *qp, const struct piece *piece)
{
	uint32_t offset = offset_of(&qp->rq, piece);
	struct spans spans;
	ib_wc_status_t status;

	if (unlikely(!has_receive(qp)))
		return IB_WCS_RNR_RETRY_ERR;
	status = find_receive(qp, (uint64_t)offset + piece->length, &spans);
	if (unlikely(status != IB_WCS_SUCCESS))
		return status;
	if (!(piece->flags & PIECE_PLACED))
		spans_scatter(&spans, offset, piece->data, piece->length);
	if (!(piece->flags & PIECE_LAST))
		return IB_WCS_SUCCESS;
	if (unlikely(piece->flags & PIECE_INVALIDATE) &&
	    !window_invalidate(qp, cl_ntoh32(piece->immediate)))
		return responder_refuse(qp, IB_WCS_REM_ACCESS_ERR);
	return responder_complete(qp, IB_WC_RECV, qp->rq.offset, piece);
}

static void touch(enum op op, const struct piece *piece, uint8_t *target)
{
	uint64_t operands[2];

	if (op == OP_WRITE) {
		copy_landing_last(target, piece->data, piece->length);
	} else if (op == OP_READ) {
		copy_bytes(piece->data, target, piece->length);
	} else {
		memcpy(operands, piece->data, sizeof(operands));
		operands[0] = apply_atomic(target, op == OP_COMPARE_SWAP, operands);
		memcpy(piece->data, operands, sizeof(*operands));
	}
}

static ib_wc_status_t touch_if_aligned(struct soft_qp *qp, enum op op, const struct piece *piece,
				       struct remote_range range, uint8_t *target)
{
	if (op > OP_READ && (range.length != sizeof(uint64_t) ||
			     (range.address | (uintptr_t)target) % sizeof(uint64_t))) {
		log_debug("QP 0x%x: an atomic's address is not a multiple of 8", qp_number(qp));
		return IB_WCS_REM_INVALID_REQ_ERR;
	}
	touch(op, piece, target);
	return IB_WCS_SUCCESS;
}

static ib_wc_status_t access_memory(struct soft_qp *qp, enum op op, const struct piece *piece,
				    struct remote_range range)
{
	ib_access_t access = access_needed(op);
	ib_wc_status_t status = IB_WCS_REM_ACCESS_ERR;
	uint8_t *target;

	if (unlikely(!(qp->attr.access & access))) {
		log_debug("QP 0x%x: its access rights 0x%x lack 0x%x", qp_number(qp),
			  qp->attr.access, access);
		return status;
	}
	if (unlikely(piece->length > range.length))
		return IB_WCS_REM_INVALID_REQ_ERR;
	if (!range.length && op <= OP_READ) /* which needs no key */
		return IB_WCS_SUCCESS;
	target = region_find(responder_of(qp), range.key, range.address, range.length, access);
	if (likely(target))
		return touch_if_aligned(qp, op, piece, range, target);

	cl_mutex_acquire(&qp->ca->window_lock);
	target = window_find(qp, range, access);
	if (target)
		status = touch_if_aligned(qp, op, piece, range, target);
	cl_mutex_release(&qp->ca->window_lock);
	return status;
}

static ib_wc_status_t respond_rdma(struct soft_qp *qp, enum op op, const struct piece *piece,
				   struct remote_range range)
{
	bool completes =
		op == OP_WRITE && (piece->flags & PIECE_LAST) && (piece->flags & PIECE_IMMEDIATE);

	if (completes && unlikely(!has_receive(qp)))
		return IB_WCS_RNR_RETRY_ERR;
	if (op != OP_WRITE || !(piece->flags & PIECE_PLACED)) {
		ib_wc_status_t status = access_memory(qp, op, piece, range);

		if (unlikely(status != IB_WCS_SUCCESS))
			return responder_refuse(qp, status);
	}
	if (op == OP_WRITE)
		offset_of(&qp->rq, piece);
	if (!completes)
		return IB_WCS_SUCCESS;
	return responder_complete(qp, IB_WC_RECV_RDMA_WRITE, qp->rq.offset, piece);
}

static ib_wc_status_t respond_any(struct soft_qp *qp, enum op op, const struct piece *piece,
				  struct remote_range range)
{
	if (op == OP_SEND)
		return respond_send(qp, piece);
	if (op >= OP_WRITE && op <= (qp_is_reliable(qp) ? OP_FETCH_ADD : OP_WRITE))
		return respond_rdma(qp, op, piece, range);
	return responder_refuse(qp, IB_WCS_REM_INVALID_REQ_ERR);
}

ib_wc_status_t respond(struct soft_qp *qp, enum op op, const struct piece *piece,
		       struct remote_range range)
{
	struct recv_queue *rq = &qp->rq;
	ib_wc_status_t status;

	if (unlikely(!rq->is_established)) {
		responder_establish(qp);
		shm_publish_access(qp);
		qp_raise(qp, IB_AE_QP_COMM);
	}
	if (likely(qp_is_reliable(qp)))
		return respond_any(qp, op, piece, range);

	if (rq->discarding && !(piece->flags & PIECE_FIRST))
		return IB_WCS_SUCCESS;
	status = respond_any(qp, op, piece, range);
	rq->discarding = status != IB_WCS_SUCCESS;
	if (status == IB_WCS_RNR_RETRY_ERR)
		log_debug("QP 0x%x: dropped a message, as no receive is posted", qp_number(qp));
	return load_relaxed(&qp->state) == IB_QPS_ERROR && rq->discarding ? IB_WCS_REM_OP_ERR
									  : IB_WCS_SUCCESS;
}

ib_wc_status_t respond_read_again(struct soft_qp *qp, const struct piece *piece,
				  struct remote_range range)
{
	return access_memory(qp, OP_READ, piece, range);
}

void respond_migration(struct soft_qp *qp)
{
	if (atomic_exchange(&qp->apm_state, IB_APM_MIGRATED) == IB_APM_ARMED) {
		store_relaxed(&qp->is_on_alternate, true);
		qp_raise(qp, IB_AE_QP_APM);
	} else if (!qp->has_been_armed) { /* otherwise both ends have moved at once */
		qp_raise(qp, IB_AE_QP_APM_ERROR);
	}
}

static bool admits(struct soft_qp *qp, const struct datagram_header *header)
{
	if (unlikely(!pkeys_match(header->pkey, qp_pkey(qp)))) {
		log_debug("QP 0x%x: dropped a datagram with P_Key 0x%x", qp_number(qp),
			  cl_ntoh16(header->pkey));
		atomic_fetch_add(&qp_port(qp)->bad_pkeys, 1);
		return false;
	}
	if (unlikely(header->qkey != qp->attr.qkey)) {
		log_debug("QP 0x%x: dropped a datagram with Q_Key 0x%x, not 0x%x", qp_number(qp),
			  cl_ntoh32(header->qkey), cl_ntoh32(qp->attr.qkey));
		atomic_fetch_add(&qp_port(qp)->bad_qkeys, 1);
		return false;
	}
	if (unlikely(!has_receive(qp))) {
		log_debug("QP 0x%x: dropped a datagram, as no receive is posted", qp_number(qp));
		return false;
	}
	return true;
}

ib_wc_status_t respond_datagram(struct soft_qp *qp, const struct piece *piece,
				struct datagram_header header)
{
	uint32_t grh_sent = piece->flags & PIECE_GRH ? GRH_SIZE : 0;
	uint32_t length = piece->length - grh_sent;
	struct spans spans;
	ib_wc_status_t status;
	ib_wc_t *wc;

	shm_tally(qp->rq.lane, qp->attr.port_num, TALLY_RECEIVED, piece->length);
	if (unlikely(length > SOFT_MTU)) /* or it is shorter than the GRH that it claims */
		return IB_WCS_SUCCESS;
	if (unlikely(qp->intercept)) {
		qp->intercept(qp, piece, &header);
		return IB_WCS_SUCCESS;
	}
	if (!admits(qp, &header))
		return IB_WCS_SUCCESS;
	status = find_receive(qp, GRH_SIZE + length, &spans);
	if (unlikely(status != IB_WCS_SUCCESS))
		return status;
	spans_scatter(&spans, GRH_SIZE - grh_sent, piece->data, piece->length);

	wc = responder_start_completion(qp, IB_WC_RECV, GRH_SIZE + length, piece);
	if (unlikely(!wc))
		return IB_WCS_REM_OP_ERR;
	wc_add_csum(wc, ip_offload_check(piece->data + grh_sent, length));
	wc->recv.ud.recv_opt |= grh_sent ? IB_RECV_OPT_GRH_VALID : 0;
	wc->recv.ud.remote_qp = header.source_qp;
	wc->recv.ud.remote_lid = header.source_lid;
	wc->recv.ud.remote_sl = header.sl;
	wc->recv.ud.pkey_index = qp->attr.pkey_index;
	wc->valid |= qp_address_members(qp);
	cq_commit(&qp->rq.cq->portable, piece->flags & PIECE_SOLICITED);
	return IB_WCS_SUCCESS;
}
