/* Takes entries from the provider in batches, to wait in a CQ's `taken` until they are decoded. */
#pragma once

#include "data_path.h"
#include "log.h"

#include <string.h>

/* At a bad entry providers return an error, and not how many good ones they wrote before it. */
static COLD uint32_t count_survivors(struct verbs_cq *cq)
{
	uint32_t count = 0;

	log_debug("%s: the provider met a completion that it cannot decode",
		  cq->ca->ci.info.device);
	while (count < VERBS_POLL_BATCH && cq->end[count].wr_id)
		count++;
	if (count < VERBS_POLL_BATCH)
		cq->end[count] = (struct ibv_wc){ 0 };
	cq->faulty = true;
	return count;
}

/* Appends a batch to the entries that wait to be decoded. */
ALWAYS_INLINE void take_batch(struct verbs_cq *cq)
{
	int asked = cq->busy ? VERBS_POLL_BATCH : VERBS_FIRST_BATCH;
	int count;

	if (cq->drained || unlikely(cq->faulty))
		return;
	if (cq->next == cq->end)
		cq->next = cq->end = cq->taken;
	count = ibv_poll_cq(cq->ibv, asked, cq->end);
	cq->end += likely(count >= 0) ? (uint32_t)count : count_survivors(cq);
	cq->busy = count == asked;
	cq->drained = !cq->busy;
}

static COLD void move_to_front(struct verbs_cq *cq)
{
	size_t count = (size_t)(cq->end - cq->next);

	memmove(cq->taken, cq->next, count * sizeof(*cq->next));
	memset(cq->taken + count, 0, (size_t)(cq->next - cq->taken) * sizeof(*cq->next));
	cq->next = cq->taken;
	cq->end = cq->taken + count;
}

/* Takes all that the provider has. False if that is more than the CQ holds. */
ALWAYS_INLINE bool take_all(struct verbs_cq *cq)
{
	uint32_t size = cq->base.ci.size;

	while (cq->end - cq->next <= size) {
		if (cq->drained || unlikely(cq->faulty))
			return true;
		if (unlikely(cq->end + VERBS_POLL_BATCH > cq->taken + verbs_taken_room(size)))
			move_to_front(cq);
		take_batch(cq);
	}
	return false;
}

/* For count_survivors(), and for a provider that adds to the flags that it finds. */
ALWAYS_INLINE void wipe(struct ibv_wc *entry)
{
	entry->wr_id = 0;
	entry->wc_flags = 0;
}
