/*
 * A verbs CQ's life and size.
 *
 * Devices differ on what an overrun does to their ring and their QPs. So the ring is grown to hold
 * all that its queues can complete, and the CQ's own size is enforced by counting.
 */
#include "data_path.h"

#define FIRST_QUEUES 8

static struct verbs_cq *cq_of(struct verbs_cq_listener *listener)
{
	return PARENT_STRUCT(listener, struct verbs_cq, listener);
}

static void completed(struct verbs_cq_listener *listener)
{
	struct verbs_cq *cq = cq_of(listener);
	fast_lock_hold hold = fast_lock_take(&cq->lock);

	cq_service(&cq->base, &verbs_cq_source);
	fast_lock_release(hold);
}

static void overran(struct verbs_cq_listener *listener)
{
	cq_overran(&cq_of(listener)->base, &verbs_cq_source);
}

static ib_api_status_t peek(ib_ci_cq_t *ci, uint32_t *count)
{
	return cq_peek((struct portable_cq *)ci, count, &verbs_cq_source);
}

static ib_api_status_t arm(ib_ci_cq_t *ci, uint32_t count)
{
	return cq_arm((struct portable_cq *)ci, count, &verbs_cq_source);
}

/* None may be waiting to be decoded. */
static void replace_taken(struct verbs_cq *cq, struct ibv_wc *taken)
{
	cl_free(cq->taken);
	cq->taken = cq->next = cq->end = taken;
}

static struct ibv_wc *alloc_taken(uint32_t size)
{
	return cl_zalloc(verbs_taken_room(size) * sizeof(struct ibv_wc));
}

static struct verbs_queue **place_of(const struct verbs_cq *cq, const struct verbs_queue *queue)
{
	return &cq->queues[verbs_id_in(queue->tag) & cq->queue_mask];
}

/* IDs that differ modulo one size still do modulo its double. */
static ib_api_status_t grow_queues(struct verbs_cq *cq)
{
	struct verbs_queue **old = cq->queues;
	size_t old_size = old ? (size_t)cq->queue_mask + 1 : 0;
	size_t size = old ? 2 * old_size : FIRST_QUEUES;
	struct verbs_queue **queues = cl_zalloc(size * sizeof(struct verbs_queue *));

	if (!queues)
		return IB_INSUFFICIENT_MEMORY;
	cq->queues = queues;
	cq->queue_mask = (uint32_t)size - 1;
	for (size_t i = 0; i < old_size; i++)
		if (old[i])
			*place_of(cq, old[i]) = old[i];
	cl_free(old);
	return IB_SUCCESS;
}

/* IDs run on, so that a late completion of a queue that is gone finds no other. */
static ib_api_status_t add_queue(struct verbs_cq *cq, struct verbs_queue *queue)
{
	if (cq->queue_count > cq->queue_mask / 2 && grow_queues(cq) != IB_SUCCESS)
		return IB_INSUFFICIENT_MEMORY;
	do {
		cq->last_id = cq->last_id % (VERBS_SRQ_ID - 1) + 1;
		queue->tag = (uint64_t)cq->last_id << 32;
	} while (*place_of(cq, queue));
	*place_of(cq, queue) = queue;
	cq->queue_count++;
	return IB_SUCCESS;
}

void verbs_destroy_cq(ib_ci_cq_t *ci)
{
	struct verbs_cq *cq = (struct verbs_cq *)ci;

	if (cq->ibv)
		ibverbs.destroy_cq(cq->ibv);
	cl_free(cq->taken);
	cl_free(cq->queues);
	queue_table_destroy(&cq->receivers);
	cq_destroy(&cq->base);
	pthread_mutex_destroy(&cq->resizing);
	cl_os_free_lines(cq);
}

ib_api_status_t verbs_create_cq(ib_ci_ca_t *ca, const ib_ci_cq_create_t *create, ib_ci_cq_t **out)
{
	struct verbs_cq *cq = cl_os_alloc_lines(sizeof(*cq));
	ib_api_status_t status;

	if (!cq)
		return IB_INSUFFICIENT_MEMORY;
	cq->ca = verbs_ca(ca);
	cq->listener = (struct verbs_cq_listener){ completed, overran };
	pthread_mutex_init(&cq->resizing, NULL);
	replace_taken(cq, alloc_taken(create->size));
	status = cq->taken ? cq_init(&cq->base, create->size, &cq->lock, &create->sink)
			   : IB_INSUFFICIENT_MEMORY;
	if (status == IB_SUCCESS)
		status = grow_queues(cq);
	if (status == IB_SUCCESS)
		status = queue_table_init(&cq->receivers);
	if (status == IB_SUCCESS)
		status = verbs_choose_poll(cq);
	if (status == IB_SUCCESS) {
		cq->ibv = ibverbs.create_cq(cq->ca->context, (int)create->size + 1, &cq->listener,
					    cq->ca->channel, 0);
		if (!cq->ibv)
			status = verbs_refusal(cq->ca->context, "create a CQ", errno);
	}
	if (status != IB_SUCCESS) {
		verbs_destroy_cq(&cq->base.ci);
		return status;
	}
	cq->base.ci.peek = peek;
	cq->base.ci.arm = arm;
	*out = &cq->base.ci;
	return IB_SUCCESS;
}

/* At least doubles the ring, so that attaching many QPs copies it few times. */
static ib_api_status_t grow_ring(struct verbs_cq *cq, uint64_t entries)
{
	uint64_t limit = (uint64_t)cq->ca->limits.max_cqe;
	uint64_t now;
	int error = 0;

	pthread_mutex_lock(&cq->resizing);
	now = (uint64_t)cq->ibv->cqe;
	if (now < MIN(entries, limit))
		error = ibverbs.resize_cq(cq->ibv, (int)MIN(MAX(entries, now * 2), limit));
	pthread_mutex_unlock(&cq->resizing);
	return error ? verbs_refusal(cq->ca->context, "grow a CQ", error) : IB_SUCCESS;
}

ib_api_status_t verbs_resize_cq(ib_ci_cq_t *ci, uint32_t size)
{
	struct verbs_cq *cq = (struct verbs_cq *)ci;
	ib_api_status_t status = grow_ring(cq, (uint64_t)size + 1);
	struct ibv_wc *taken = status == IB_SUCCESS ? alloc_taken(size) : NULL;
	fast_lock_hold hold;

	if (!taken)
		return status == IB_SUCCESS ? IB_INSUFFICIENT_MEMORY : status;
	hold = fast_lock_take(&cq->lock);
	cq_collect(&cq->base, &verbs_cq_source);
	status = cq_resize(&cq->base, size);
	if (status == IB_SUCCESS)
		replace_taken(cq, taken);
	else
		cl_free(taken);
	fast_lock_release(hold);
	return status;
}

void verbs_cq_expect(struct verbs_cq *cq, int64_t more)
{
	fast_lock_hold hold = fast_lock_take(&cq->lock);
	uint64_t demand = cq->demand += (uint64_t)more;

	fast_lock_release(hold);
	/* A ring that cannot grow still holds the CQ's size, and its device reports an overrun. */
	if (more > 0)
		grow_ring(cq, demand);
}

static uint32_t receiver_key(const struct verbs_queue *queue)
{
	return queue_key(cl_ntoh32(queue->work.qp_num), true);
}

ib_api_status_t verbs_cq_attach(struct verbs_queue *queue)
{
	struct verbs_cq *cq = queue->cq;
	fast_lock_hold hold = fast_lock_take(&cq->lock);
	ib_api_status_t status = add_queue(cq, queue);
	bool is_placed = status == IB_SUCCESS;

	if (is_placed && verbs_receives(queue))
		status = queue_table_add(&cq->receivers, receiver_key(queue), &queue->work);
	fast_lock_release(hold);
	if (is_placed)
		verbs_cq_expect(cq, queue->work.depth);
	return status;
}

void verbs_cq_detach(struct verbs_queue *queue)
{
	struct verbs_cq *cq = queue->cq;
	fast_lock_hold hold = fast_lock_take(&cq->lock);

	if (*place_of(cq, queue) == queue) {
		*place_of(cq, queue) = NULL;
		cq->queue_count--;
		queue_table_remove(&cq->receivers, receiver_key(queue), &queue->work);
		cq->demand -= queue->work.depth;
	}
	fast_lock_release(hold);
}

void verbs_cq_collect(struct verbs_queue *queue, bool end_requests)
{
	struct verbs_cq *cq = queue->cq;
	fast_lock_hold hold = fast_lock_take(&cq->lock);

	cq_collect(&cq->base, &verbs_cq_source);
	if (end_requests) {
		cq_forget_queue(&cq->base, &queue->work);
		store_release(&queue->work.tail, queue->work.head);
	}
	fast_lock_release(hold);
}
