/* Posts receives, which mlx5 and mlx4 take alike. */
#include "direct.h"
#include "lone.h"

ALWAYS_INLINE bool is_plain(const ib_recv_wr_t *wr)
{
	return likely(wr->num_ds == 1) && likely(wr->ds_array->length);
}

/* A segment of no bytes is left out. */
ALWAYS_INLINE void put_request(struct direct_queue *queue, uint32_t index, const ib_recv_wr_t *wr,
			       bool plain)
{
	const ib_local_ds_t *segment = wr->ds_array;
	uint8_t *wqe = direct_slot(queue, index);
	uint32_t stride = queue->stride, at = 0;

	for (uint32_t left = plain ? 1 : wr->num_ds; left; left--, segment++) {
		if (plain || likely(segment->length)) {
			wqe_put_segment(wqe + at, segment);
			at += WQE_UNIT;
		}
	}
	if (at != stride)
		wqe_put_unit(wqe + at, word_pair(0, CL_HTON32(WQE_END_KEY)), 0);
	work_record_set(work_queue_record(&queue->records.work, index), wr->wr_id, IB_WC_RECV, 0,
			0);
}

ALWAYS_INLINE void publish(struct direct_queue *queue, uint32_t head)
{
	work_queue_publish(&queue->records.work, head);
	/* The card may read the requests from here on. */
	dma_write_fence();
	*queue->doorbell_record = cl_hton32(head & UINT16_MAX);
}

static NEVER_INLINE ib_api_status_t post_list(ib_ci_qp_t *ci, ib_recv_wr_t *wr,
					      const ib_recv_wr_t *end, ib_recv_wr_t **failed)
{
	struct direct_queue *queue = &((struct direct_qp *)ci)->receives;
	struct work_queue *work = &queue->records.work;
	fast_lock_hold hold = fast_lock_take(&queue->lock);
	uint32_t index = work->head;
	uint32_t limit = index + work_queue_room(work);

	for (; wr != end && likely(index != limit); wr = wr->p_next)
		put_request(queue, index++, wr, false);
	publish(queue, index);
	fast_lock_release(hold);
	if (likely(wr == end))
		return IB_SUCCESS;
	*failed = wr;
	return work_queue_refuse(work, "receive");
}

ib_api_status_t direct_post_recv(ib_ci_qp_t *ci, ib_recv_wr_t *wr, const ib_recv_wr_t *end,
				 ib_recv_wr_t **failed)
{
	struct direct_queue *queue = &((struct direct_qp *)ci)->receives;
	fast_lock_hold hold;
	uint32_t index;

	if (unlikely(wr->p_next != end) || !is_plain(wr) ||
	    !lone_begin(&queue->lock, &queue->records.work, &hold))
		return post_list(ci, wr, end, failed);
	index = queue->records.work.head;
	put_request(queue, index, wr, true);
	publish(queue, index + 1);
	fast_lock_release(hold);
	return IB_SUCCESS;
}
