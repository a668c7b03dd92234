/* Copies of send requests, which outlive the call that posts them. */
#include "request.h"

static void store_target(struct request *request, const ib_send_wr_t *wr)
{
	if (request->op == OP_DATAGRAM) {
		request->av = *(const struct soft_av *)ib_ci_av(wr->dgrm.ud.h_av);
		request->remote_qp = wr->dgrm.ud.remote_qp;
		request->qkey = wr->dgrm.ud.remote_qkey;
	} else if (request->op != OP_SEND) {
		request_set_target(request, wr);
	}
}

static void store_segments(struct request *request, const ib_send_wr_t *wr)
{
	uint8_t *data = (uint8_t *)request->segments;

	request->segment_count = (uint8_t)wr->num_ds;
	for (uint32_t i = 0; i < wr->num_ds; i++) {
		const ib_local_ds_t *segment = &wr->ds_array[i];

		if (request->options & IB_SEND_OPT_INLINE) {
			copy_bytes(data, (const uint8_t *)(uintptr_t)segment->vaddr,
				   segment->length);
			data += segment->length;
		} else {
			request->segments[i] = *segment;
		}
	}
}

void request_add(struct soft_qp *qp, const ib_send_wr_t *wr)
{
	struct send_queue *sq = &qp->sq;
	struct request *request = request_at(sq, sq->queue.head);
	uint8_t op = request_op(wr);
	uint64_t length = op < OP_BIND ? segments_length(wr->ds_array, wr->num_ds) : 0;

	request_record(sq, sq->queue.head++, wr,
		       length < UINT32_MAX ? (uint32_t)length : UINT32_MAX);
	request->op = op == OP_SEND && qp_is_datagram(qp) ? OP_DATAGRAM : op;
	request->is_begun = false;
	request->immediate = wr->immediate_data;
	if (unlikely(op >= OP_BIND)) {
		/* What it does cannot be undone, so it waits until nothing before it can fail. */
		request->options = IB_SEND_OPT_FENCE;
		return;
	}
	request->options = wr->send_opt;
	request->flags = piece_flags(wr->send_opt) |
			 (wr->send_opt & IB_SEND_OPT_INVALIDATE ? PIECE_INVALIDATE : 0);
	store_target(request, wr);
	store_segments(request, wr);
}

void request_add_bind(struct soft_qp *qp, const ib_ci_bind_t *bind)
{
	const struct region *region = (const struct region *)bind->p_mr;
	struct send_queue *sq = &qp->sq;
	struct request *request = request_at(sq, sq->queue.head);

	*work_queue_record(&sq->queue, sq->queue.head++) = (struct work_record){
		.wr_id = bind->wr_id,
		.wc_type = IB_WC_MW_BIND,
		.signalled = request_is_signalled(sq, bind->send_opt),
	};
	request->op = OP_BIND;
	request->is_begun = false;
	request->options = IB_SEND_OPT_FENCE;
	request->binding = (struct binding){
		.window_key = cl_ntoh32(bind->rkey),
		.region_key = region ? region->key : 0,
		.start = bind->address,
		.length = bind->length,
		.access = bind->access,
	};
}
