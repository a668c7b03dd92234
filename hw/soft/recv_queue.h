/* Storage for posted receives, in a QP or an SRQ. */
#pragma once

#include "engine.h"

/* After a failure too, the queue needs recv_queue_destroy(). */
ib_api_status_t recv_queue_init(struct recv_queue *rq, uint32_t depth, uint32_t segments,
				ib_net32_t qp_num);
void recv_queue_destroy(struct recv_queue *rq);

/* Moves the oldest waiting receive to the end of a queue that has room for it. */
void recv_queue_move(struct recv_queue *from, struct recv_queue *to);

ALWAYS_INLINE struct receive *recv_queue_add(struct recv_queue *rq, uint64_t wr_id,
					     const ib_local_ds_t *segments, uint32_t count)
{
	uint32_t index = rq->queue.head++;
	struct receive *receive = receive_at(rq, index);

	work_record_set(work_queue_record(&rq->queue, index), wr_id, IB_WC_RECV, 0, 0);
	receive->segment_count = count;
	if (likely(count == 1))
		receive->segments[0] = segments[0];
	else if (count)
		memcpy(receive->segments, segments, count * sizeof(*segments));
	return receive;
}
