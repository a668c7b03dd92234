/* Posts receives, which mlx5 and mlx4 take alike. */
#include "direct.h"

/* A segment of no bytes is left out. */
ALWAYS_INLINE void put_receive(uint8_t *wqe, uint32_t stride, const ib_recv_wr_t *wr)
{
	const ib_local_ds_t *segment = wr->ds_array;
	uint32_t at = 0;

	if (likely(wr->num_ds == 1 && segment->length)) {
		wqe_put_segment(wqe, segment);
		at = WQE_UNIT;
	} else {
		for (uint32_t left = wr->num_ds; left; left--, segment++) {
			if (segment->length) {
				wqe_put_segment(wqe + at, segment);
				at += WQE_UNIT;
			}
		}
	}
	if (at != stride)
		wqe_put_unit(wqe + at, word_pair(0, CL_HTON32(WQE_END_KEY)), 0);
}

ib_api_status_t direct_post_recv(ib_ci_qp_t *ci, ib_recv_wr_t *wr, const ib_recv_wr_t *end,
				 ib_recv_wr_t **failed)
{
	struct direct_qp *qp = (struct direct_qp *)ci;
	struct direct_queue *queue = &qp->receives;
	fast_lock_hold hold = fast_lock_take(&queue->lock);
	struct work_queue *work = &queue->records->work;
	uint32_t index = work->head;
	uint32_t limit = index + work_queue_room(work);

	for (; wr != end && likely(index != limit); wr = wr->p_next, index++) {
		work_record_set(work_queue_record(work, index), wr->wr_id, IB_WC_RECV, 0, 0);
		put_receive(direct_slot(queue, index), queue->stride, wr);
	}
	work_queue_publish(work, index);
	/* The card may read the requests from here on. */
	dma_write_fence();
	*queue->doorbell_record = cl_hton32(index & UINT16_MAX);
	fast_lock_release(hold);
	if (likely(wr == end))
		return IB_SUCCESS;
	*failed = wr;
	return work_queue_refuse(work, "receive");
}
