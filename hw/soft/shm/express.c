/* The slower parts of the express way. */
#include "express.h"

#define FEWEST_STAGED 4

void shm_await_run(struct soft_qp *qp, const ib_send_wr_t *wr, uint32_t count)
{
	struct outbound *out = qp->path.out;

	/* Notes go in the order of their slots, so the last of these stands in for the run's own.
	 */
	if (out->note_head != out->note_tail &&
	    out->notes[(out->note_head - 1) % CHANNEL_SLOTS].slot == out->head - 1)
		out->note_head--;
	for (; count--; wr = wr->p_next) {
		struct note *note = outbound_note(out);

		request_add(qp, wr);
		request_at(&qp->sq, qp->sq.sent)->awaited = true;
		note->qp = qp;
		note->request = qp->sq.sent++;
		note->slot -= count;
		if (count)
			note->bulk_end = out->bulk_tail;
		note->bulk = 0;
		note->op = OP_SEND;
		note->last = true;
		outbound_await(qp->sq.lane, out, note);
	}
	/* The next send takes the long way, and so looks at the credit again. */
	qp->path.receives_posted = qp->path.receives_used;
}

uint32_t shm_stage(struct soft_qp *qp, const ib_send_wr_t *wr, const ib_send_wr_t *end,
		   uint32_t most)
{
	struct outbound *out = qp->path.out;
	uint8_t *stage = qp->sq.lane->shm.stage;
	uint32_t start = out->bulk_head & (out->bulk_size - 1);
	uint32_t room = out->bulk_size - MAX(start, out->bulk_head - out->bulk_tail);
	uint32_t count = 0;
	uint32_t used = 0;

	room = MIN(room, STAGE_SIZE);
	if (most < FEWEST_STAGED || room < FEWEST_STAGED * send_length(wr))
		return 0;
	for (; wr != end && count < most && request_is_free_send(wr); wr = wr->p_next, count++) {
		uint64_t length = segments_length(wr->ds_array, wr->num_ds);

		if (length <= SLOT_DATA || length >= LEAST_PLACED ||
		    used + bulk_size_for((uint32_t)length) > room ||
		    !request_gather(qp, wr, wr->num_ds, stage + used))
			break;
		used += bulk_size_for((uint32_t)length);
	}
	memcpy((uint8_t *)out->channel + out->bulk_base + start, stage, used);
	return count;
}
