/* Send requests in the queue. All need the send lane's lock, and those that add one need room. */
#pragma once

#include "qp.h"
#include "region.h"

void request_add(struct soft_qp *qp, const ib_send_wr_t *wr);
void request_add_bind(struct soft_qp *qp, const ib_ci_bind_t *bind);

ALWAYS_INLINE uint8_t request_op(const ib_send_wr_t *wr)
{
	static const uint8_t ops[WR_UNKNOWN] = {
		[WR_SEND] = OP_SEND,
		[WR_RDMA_WRITE] = OP_WRITE,
		[WR_RDMA_READ] = OP_READ,
		[WR_COMPARE_SWAP] = OP_COMPARE_SWAP,
		[WR_FETCH_ADD] = OP_FETCH_ADD,
		[WR_NOP] = OP_NOTHING,
		[WR_LOCAL_INV] = OP_INVALIDATE,
	};

	return ops[wr->wr_type];
}

ALWAYS_INLINE void request_set_target(struct request *request, const ib_send_wr_t *wr)
{
	request->range.address = wr->remote_ops.vaddr;
	request->range.key = cl_ntoh32(wr->remote_ops.rkey);
	request->operands[0] = cl_ntoh64(wr->remote_ops.atomic1);
	request->operands[1] = cl_ntoh64(wr->remote_ops.atomic2);
}

ALWAYS_INLINE bool request_is_signalled(const struct send_queue *sq, ib_send_opt_t options)
{
	return sq->signal_all | !!(options & IB_SEND_OPT_SIGNALED);
}

/* Writes only what a completion needs, and leaves the queue's head where it is. */
ALWAYS_INLINE void request_record(struct send_queue *sq, uint32_t index, const ib_send_wr_t *wr,
				  uint32_t length)
{
	*work_queue_record(&sq->queue, index) = (struct work_record){
		.wr_id = wr->wr_id,
		.length = length,
		.wc_type = wc_type_of(wr->wr_type),
		.signalled = request_is_signalled(sq, wr->send_opt),
	};
}

ALWAYS_INLINE uint8_t piece_flags(ib_send_opt_t options)
{
	return (options & IB_SEND_OPT_IMMEDIATE ? PIECE_IMMEDIATE : 0) |
	       (options & IB_SEND_OPT_SOLICITED ? PIECE_SOLICITED : 0);
}

/* A send that a link may be able to take as it stands. */
ALWAYS_INLINE bool request_is_free_send(const ib_send_wr_t *wr)
{
	return wr->wr_type == WR_SEND &&
	       !(wr->send_opt & (IB_SEND_OPT_INVALIDATE | IB_SEND_OPT_FENCE));
}

ALWAYS_INLINE bool request_is_plain(const ib_send_wr_t *wr)
{
	return request_is_free_send(wr) && wr->num_ds == 1;
}

/* Where one of a request's segments lies, or NULL if its key is bad. */
ALWAYS_INLINE uint8_t *request_data(const struct soft_qp *qp, const ib_send_wr_t *wr,
				    const ib_local_ds_t *segment, ib_access_t access)
{
	if (wr->send_opt & IB_SEND_OPT_INLINE)
		return (uint8_t *)(uintptr_t)segment->vaddr;
	return region_find(sender_of(qp), segment->lkey, segment->vaddr, segment->length, access);
}

/* Copies the data of a request with `count` segments. False, perhaps halfway, if a key is bad. */
ALWAYS_INLINE bool request_gather(const struct soft_qp *qp, const ib_send_wr_t *wr, uint32_t count,
				  uint8_t *to)
{
	for (const ib_local_ds_t *segment = wr->ds_array; count--; segment++) {
		const uint8_t *data = request_data(qp, wr, segment, 0);

		if (unlikely(!data) && segment->length)
			return false;
		copy_bytes(to, data, segment->length);
		to += segment->length;
	}
	return true;
}

ALWAYS_INLINE void request_complete(struct soft_qp *qp, uint32_t index)
{
	struct send_queue *sq = &qp->sq;
	ib_wc_t *wc = qp_start_completion(qp, sq->cq, &sq->queue, index);

	if (likely(wc)) {
		wc_write_sent(wc, &sq->queue, index);
		cq_commit(&sq->cq->portable, false);
	}
}
