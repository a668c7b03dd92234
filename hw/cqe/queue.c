/* The queues that complete into a ring: their records, and the settings that decoding needs. */
#include "ring.h"

#include "log.h"
#include "wqe.h"

#define MAX_WQES 65536
#define MAX_WQE_STRIDE 4096
#define GSI_QP CL_HTON32(1)
#define PKEY_PARTITION 0x7fff

static bool is_power_of_two(uint32_t value, uint32_t least, uint32_t most)
{
	return value >= least && value <= most && !(value & (value - 1));
}

static ib_api_status_t check_wqes(const ib_cqe_wqes_t *wqes, uint32_t depth)
{
	if (is_power_of_two(wqes->count, 1, MAX_WQES) && depth <= wqes->count &&
	    is_power_of_two(wqes->stride, WQE_UNIT, MAX_WQE_STRIDE))
		return IB_SUCCESS;
	log_debug("no queue of depth %u has %u slots of %u bytes", depth, wqes->count,
		  wqes->stride);
	return IB_INVALID_SETTING;
}

ib_api_status_t AL_API ib_cqe_create_srq(const ib_cqe_srq_attr_t *p_attr, ib_cqe_srq_t **pp_srq)
{
	ib_cqe_srq_t *srq;

	if (!p_attr || !pp_srq || !p_attr->pfn_release)
		return IB_INVALID_PARAMETER;
	if (check_wqes(&p_attr->wqes, 0) != IB_SUCCESS)
		return IB_INVALID_SETTING;
	srq = cl_zalloc(sizeof(*srq) + p_attr->wqes.count * sizeof(*srq->requests));
	if (!srq)
		return IB_INSUFFICIENT_MEMORY;
	srq->attr = *p_attr;
	*pp_srq = srq;
	return IB_SUCCESS;
}

void AL_API ib_cqe_destroy_srq(ib_cqe_srq_t *p_srq)
{
	cl_free(p_srq);
}

static void release(ib_cqe_queue_t *queue)
{
	cl_free(queue->block_owners);
	work_queue_destroy(&queue->work);
	queue->ring = NULL;
}

static ib_api_status_t start_queue(ib_cqe_queue_t *queue, const ib_cqe_queue_attr_t *attr)
{
	const struct cqe_format *format = queue->ring->decoder->format;
	bool has_blocks = format->counts_blocks && !attr->receive;
	bool is_rare = attr->receive && (attr->p_srq || attr->qp_num == GSI_QP);
	uint32_t depth = attr->p_srq ? 0 : attr->depth;

	queue->srq = attr->p_srq;
	queue->wqes = attr->p_srq ? attr->p_srq->attr.wqes : attr->wqes;
	if (check_wqes(&queue->wqes, depth) != IB_SUCCESS ||
	    (has_blocks && queue->wqes.stride != WQE_MLX5_BLOCK) ||
	    (attr->p_srq && !attr->receive) || cl_ntoh32(attr->qp_num) > 0xffffff)
		return IB_INVALID_SETTING;
	queue->wqe_shift = (uint8_t)__builtin_ctz(queue->wqes.stride);
	queue->key = queue_key(cl_ntoh32(attr->qp_num), attr->receive);
	queue->key |= is_rare ? CQE_RARE_QUEUE : 0;
	queue->shapes = cqe_shapes[CQE_CONNECTED];
	queue->position_mask = attr->receive ? 0 : UINT16_MAX;
	if (format->names_offsets) {
		queue->position_mask = queue->wqes.count - 1;
		queue->first_offset = queue->wqes.offset;
	}
	if (format->counts_blocks) {
		/* A receive queue has one, which the poll loop reads and discards, to save a
		 * branch. */
		queue->block_mask = has_blocks ? queue->wqes.count - 1 : 0;
		queue->block_owners =
			cl_zalloc((queue->block_mask + 1) * sizeof(*queue->block_owners));
		if (!queue->block_owners)
			return IB_INSUFFICIENT_MEMORY;
	}
	return work_queue_init(&queue->work, depth, attr->qp_num);
}

/* Notes that a queue has joined its ring (1) or left it (-1). Needs the lock. */
static void count_member(ib_cqe_queue_t *queue, int change)
{
	struct cqe_ring *ring = queue->ring;
	bool receive = queue_key_is_receive(queue->key);

	ring->members[receive].count += (uint32_t)change;
	ring->members[receive].sum += (uintptr_t)change * (uintptr_t)queue;
	ring->has_one_pair = (ring->members[0].count | ring->members[1].count) == 1;
	if (!ring->has_one_pair)
		return;
	for (unsigned int bits = 0; bits < 1U << CQE_KIND_BITS; bits++) {
		unsigned int kind = ring->verdicts.kind[bits];
		ib_cqe_queue_t *only = (ib_cqe_queue_t *)ring->members[cqe_is_receive(kind)].sum;
		bool is_plain = kind < CQE_SUCCESS_KINDS && only && !(only->key & CQE_RARE_QUEUE);

		ring->verdicts.only_queue[bits] = is_plain ? only : &ring->no_queue;
	}
}

static ib_api_status_t attach(ib_cqe_queue_t *queue)
{
	struct cqe_ring *ring = queue->ring;
	fast_lock_hold hold = fast_lock_take(&ring->lock);
	ib_api_status_t status = queue_table_find(&ring->queues, queue->key ^ CQE_RARE_QUEUE)
					 ? IB_RESOURCE_BUSY
					 : queue_table_add(&ring->queues, queue->key, &queue->work);

	if (status == IB_SUCCESS)
		count_member(queue, 1);
	fast_lock_release(hold);
	return status;
}

ib_api_status_t cqe_open_queue(ib_cqe_queue_t *queue, ib_ci_cq_t *cq,
			       const ib_cqe_queue_attr_t *attr)
{
	ib_api_status_t status;

	queue->ring = cqe_ring(cq);
	status = start_queue(queue, attr);
	if (status == IB_SUCCESS)
		status = attach(queue);
	if (status != IB_SUCCESS)
		release(queue);
	return status;
}

ib_api_status_t AL_API ib_cqe_create_queue(ib_ci_cq_t *p_cq, const ib_cqe_queue_attr_t *p_attr,
					   ib_cqe_queue_t **pp_queue)
{
	ib_cqe_queue_t *queue;
	ib_api_status_t status;

	if (!p_cq || !p_attr || !pp_queue)
		return IB_INVALID_PARAMETER;
	queue = cl_os_alloc_lines(sizeof(*queue));
	if (!queue)
		return IB_INSUFFICIENT_MEMORY;
	status = cqe_open_queue(queue, p_cq, p_attr);
	if (status != IB_SUCCESS) {
		cl_os_free_lines(queue);
		return status;
	}
	*pp_queue = queue;
	return IB_SUCCESS;
}

/* Its entries leave the ring for the backlog, where nothing ties them to the queue's next life. */
static void end_requests(ib_cqe_queue_t *queue, bool detach)
{
	struct cqe_ring *ring = queue->ring;
	fast_lock_hold hold = fast_lock_take(&ring->lock);

	cq_collect(&ring->base, ring->decoder->source);
	cq_forget_queue(&ring->base, &queue->work);
	queue->completed = 0;
	work_queue_publish(&queue->work, 0);
	store_release(&queue->work.tail, 0);
	if (detach && queue_table_remove(&ring->queues, queue->key, &queue->work))
		count_member(queue, -1);
	fast_lock_release(hold);
}

void AL_API ib_cqe_reset_queue(ib_cqe_queue_t *p_queue)
{
	end_requests(p_queue, false);
}

void cqe_close_queue(ib_cqe_queue_t *queue)
{
	if (!queue->ring)
		return;
	end_requests(queue, true);
	release(queue);
}

void AL_API ib_cqe_destroy_queue(ib_cqe_queue_t *p_queue)
{
	cqe_close_queue(p_queue);
	cl_os_free_lines(p_queue);
}

void AL_API ib_cqe_set_datagram(ib_cqe_queue_t *p_queue, const ib_cqe_datagram_attr_t *p_attr)
{
	fast_lock_hold hold;

	if (!queue_key_is_receive(p_queue->key))
		return;
	hold = fast_lock_take(&p_queue->ring->lock);
	p_queue->ring->has_datagrams = true;
	p_queue->datagram = *p_attr;
	p_queue->shapes = cqe_datagram_shapes(p_attr->ethernet, p_attr->checksums);
	p_queue->work.pkey_index = p_attr->pkey_index;
	fast_lock_release(hold);
}

static ib_api_status_t note(ib_cqe_queue_t *queue, uint32_t block, uint64_t wr_id, uint8_t wc_type,
			    uint32_t length)
{
	if (work_queue_is_full(&queue->work))
		return IB_INSUFFICIENT_RESOURCES;
	cqe_note(queue, queue->work.head, block, wr_id, wc_type, length, queue->block_owners);
	work_queue_publish(&queue->work, queue->work.head + 1);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_cqe_note_send(ib_cqe_queue_t *p_queue, uint32_t slot, uint64_t wr_id,
					ib_wc_type_t wc_type, uint32_t length)
{
	if (queue_key_is_receive(p_queue->key))
		return IB_INVALID_PARAMETER;
	return note(p_queue, slot, wr_id, (uint8_t)wc_type, length);
}

ib_api_status_t AL_API ib_cqe_note_recv(ib_cqe_queue_t *p_queue, uint64_t wr_id)
{
	if (!queue_key_is_receive(p_queue->key) || p_queue->srq)
		return IB_INVALID_PARAMETER;
	return note(p_queue, 0, wr_id, IB_WC_RECV, 0);
}

ib_api_status_t AL_API ib_cqe_note_srq_recv(ib_cqe_srq_t *p_srq, uint32_t slot, uint64_t wr_id)
{
	if (slot >= p_srq->attr.wqes.count)
		return IB_INVALID_INDEX;
	if (load_acquire(&p_srq->requests[slot].posted))
		return IB_RESOURCE_BUSY;
	p_srq->requests[slot].wr_id = wr_id;
	store_release(&p_srq->requests[slot].posted, true);
	return IB_SUCCESS;
}

static int find_pkey(const ib_cqe_datagram_attr_t *attr, uint16_t pkey)
{
	int found = -1;

	/* Two limited members cannot talk, so prefer the entry that is a full one. */
	for (int i = attr->p_pkey_table ? attr->num_pkeys : 0; i--;) {
		uint16_t candidate = cl_ntoh16(attr->p_pkey_table[i]);

		if (!((candidate ^ pkey) & PKEY_PARTITION) &&
		    (found < 0 || candidate > PKEY_PARTITION))
			found = i;
	}
	return found;
}

void cqe_add_pkey_index(ib_wc_t *wc, const ib_cqe_queue_t *queue, const uint8_t *entry)
{
	const struct cqe_format *format = queue->ring->decoder->format;
	uint16_t field = big16(entry + format->pkey_at);
	int index;

	if (queue->work.qp_num != GSI_QP || !(wc->valid & IB_WC_VALID_PKEY_INDEX))
		return;
	index = format->pkey_index_mask ? field & format->pkey_index_mask
					: find_pkey(&queue->datagram, field);
	if (index < 0 || (wc->valid & (IB_WC_VALID_IMMEDIATE | IB_WC_VALID_INVALIDATE))) {
		wc->valid &= ~(uint32_t)IB_WC_VALID_PKEY_INDEX;
		index = 0;
	}
	wc->recv.ud.pkey_index = (uint16_t)index;
}
