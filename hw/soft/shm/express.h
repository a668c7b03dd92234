/*
 * The shortest ways for a request, which keep no copy of it. shm_transmit() covers their cases too.
 * All need a QP in RTS whose earlier requests have completed.
 */
#pragma once

#include "credit.h"
#include "mishap.h"
#include "outbound.h"
#include "request.h"
#include "tally.h"

#include <complib/cl_math.h>

/* Shorter sends gain nothing from shm_stage(). */
#define LEAST_STAGED 512U
#define LONGEST_RUN 64U

/* Sends at the head of a list that have gone on credit, in one piece each. */
struct run {
	ib_send_wr_t *end;
	uint32_t count;
	uint64_t signalled; /* bit n for the nth, which has its record past the queue's head */
};

/* Queues a run whose credit was withdrawn meanwhile, as requests that await their answers. */
COLD void shm_await_run(struct soft_qp *qp, const ib_send_wr_t *first, uint32_t count);

/*
 * Writes the data of up to `most` sends of a list to where shm_send_run() will put it, in one copy,
 * and returns how many. A processor streams a long copy past another's cache three times as fast as
 * it does short ones.
 */
uint32_t shm_stage(struct soft_qp *qp, const ib_send_wr_t *wr, const ib_send_wr_t *end,
		   uint32_t most);

/* Carries out a read, write or atomic on memory that is mapped here. False if it is anything else. */
bool shm_touch_mapped(struct soft_qp *qp, const ib_send_wr_t *wr);

/* How many sends, up to `most`, may go in a run. An unbound QP has no credit. */
ALWAYS_INLINE uint32_t shm_run_room(const struct soft_qp *qp, uint32_t most)
{
	const struct shm_path *path = &qp->path;
	uint32_t credit = path->receives_posted - path->receives_used;
	uint32_t slots, entries;

	if (!credit || fabric_has_faults(qp->sq.lane))
		return 0;
	slots = CHANNEL_SLOTS - (path->out->head - path->out->consumed);
	entries = work_queue_room(&qp->sq.queue);
	if (most == 1)
		return slots && entries;
	return MIN(MIN(credit, most), MIN(slots, entries));
}

/* Where in the channel a send's data now is, or 0 if there is no room. */
ALWAYS_INLINE uint32_t put_bulk(struct soft_qp *qp, const ib_send_wr_t *wr, const ib_send_wr_t *end,
				const uint8_t *data, uint32_t most, uint32_t *staged)
{
	struct outbound *out = qp->path.out;
	uint32_t length = wr->ds_array->length;
	uint32_t bulk;

	if (length >= LEAST_STAGED && !*staged && wr->p_next != end)
		*staged = shm_stage(qp, wr, end, most);
	bulk = bulk_take(out, length);
	if (*staged)
		--*staged;
	else if (likely(bulk))
		copy_bytes((uint8_t *)out->channel + bulk, data, length);
	return bulk;
}

/*
 * Publishes up to `room` sends of up to `longest` bytes. A store to a slot waits for the receiver's cache, and each later
 * store waits behind it, so all else that changes is kept in registers until the end.
 */
ALWAYS_INLINE struct run shm_send_run(struct soft_qp *qp, ib_send_wr_t *wr, const ib_send_wr_t *end,
				      uint32_t room, uint32_t longest)
{
	struct shm_path *path = &qp->path;
	struct outbound *out = path->out;
	struct lane *lane = qp->sq.lane;
	struct channel *channel = out->channel;
	uint32_t head = out->head, staged = 0, all_flags = 0, bytes = 0, more_packets = 0;
	bool has_bulk = false;
	struct run run = { 0 };

	for (; wr != end && run.count < room && request_is_plain(wr); wr = wr->p_next, run.count++) {
		uint32_t length = wr->ds_array->length;
		uint32_t flags = piece_flags(wr->send_opt) | PIECE_WHOLE;
		uint32_t bulk = 0;
		const uint8_t *data;
		struct slot *slot;

		if (unlikely(length > longest || length > path->receive_floor || !(data = request_plain_data(qp, wr, 0))))
			break;
		if (length > SLOT_DATA) {
			bulk = put_bulk(qp, wr, end, data, room - run.count, &staged);
			if (unlikely(!bulk))
				break;
		}
		slot = slot_at(channel, head, lane->shm.burst + run.count);
		slot_fill(slot, path->gate, OP_SEND, flags, length, wr->immediate_data, bulk);
		if (!bulk)
			copy_short(slot->data, data, length);
		store_release(&slot->sequence, ++head);

		if (bulk) {
			has_bulk = true;
			more_packets += tally_packets(path, length) - 1;
		}
		all_flags |= flags;
		bytes += length;
		if (request_is_signalled(&qp->sq, wr->send_opt)) {
			request_record(&qp->sq, qp->sq.queue.head + run.count, wr, length);
			run.signalled |= UINT64_C(1) << run.count;
		}
	}
	run.end = wr;
	if (unlikely(!run.count))
		return run;
	out->head = path->data_end = head;
	outbound_announce(lane, out, path->far_qp, all_flags, true);
	lane->shm.burst += run.count;
	path->receives_used += run.count;
	tally_count(&path->tally->counts[TALLY_SENT], run.count + more_packets, bytes);
	if (has_bulk)
		outbound_note_bulk(out);
	return run;
}
