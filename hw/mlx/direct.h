/*
 * What the mlx5 and mlx4 adapters share. libibverbs creates and connects their queues; from then on
 * the rings are ours, and the vendor's library never posts, polls or arms on them.
 */
#pragma once

#include "device.h"
#include "ring.h"
#include "wqe.h"

#define DIRECT_DATAGRAM_SIZE (3 * WQE_UNIT)

struct direct_cq {
	struct verbs_cq_listener listener;
	struct ibv_cq *ibv;
	ib_ci_cq_t *ring;
	/* For arming. */
	volatile ib_net32_t *arm_record;
	volatile uint64_t *doorbell;
	uint32_t number, first_sequence;
};

/* Posting needs only its first cache line, and that of `records`. */
struct direct_queue {
	_Alignas(CACHE_LINE) uint8_t *wqes;
	uint32_t mask;			      /* of a slot's number */
	uint32_t stride;		      /* in bytes */
	volatile ib_net32_t *doorbell_record; /* mlx4's sends have none */
	/* For sends. */
	void *doorbell;		  /* the family's own */
	ib_send_opt_t every_send; /* options that each request has, asked for or not */
	uint32_t blocks_posted;	  /* mlx5 */
	uint32_t lap_scale;	  /* mlx4: an index times this has its lap in the top bit */

	struct fast_lock lock;
	_Alignas(CACHE_LINE) ib_cqe_queue_t records;
};

ALWAYS_INLINE uint8_t *direct_slot(const struct direct_queue *queue, uint32_t index)
{
	return queue->wqes + (index & queue->mask) * queue->stride;
}

struct direct_qp {
	struct verbs_qp_setup setup;
	struct direct_queue sends, receives;
};

/* The segment that leads a datagram to its port, lacking only the QP number and the Q_Key. */
struct direct_av {
	uint64_t segment[DIRECT_DATAGRAM_SIZE / sizeof(uint64_t)];
	ib_ci_av_t *verbs;
};

/* Each export asks the vendor's library where an object's memory is. */
struct direct_family {
	struct verbs_adapter adapter;
	ib_api_status_t (*export_cq)(struct direct_cq *cq, ib_cqe_ring_attr_t *attr);
	/* Sets all but the queues' records and locks. */
	ib_api_status_t (*export_qp)(struct direct_qp *qp);
	void (*release_qp)(struct direct_qp *qp); /* optional */
	ib_api_status_t (*export_av)(struct direct_av *av, const ib_av_attr_t *attr);
};

ib_api_status_t direct_create_cq(ib_ci_ca_t *ca, const ib_ci_cq_create_t *create, ib_ci_cq_t **out);
void direct_destroy_cq(ib_ci_cq_t *ci);
ib_api_status_t direct_create_av(ib_ci_pd_t *pd, const ib_av_attr_t *attr, ib_ci_av_t **out);
void direct_destroy_av(ib_ci_av_t *ci);
ib_api_status_t direct_create_qp(ib_ci_pd_t *pd, const ib_ci_qp_create_t *create, ib_ci_qp_t **out);
ib_api_status_t direct_modify_qp(ib_ci_qp_t *ci, const ib_ci_qp_attr_t *attr, uint32_t changed);
void direct_destroy_qp(ib_ci_qp_t *ci);
ib_api_status_t direct_post_recv(ib_ci_qp_t *ci, ib_recv_wr_t *wr, const ib_recv_wr_t *end,
				 ib_recv_wr_t **failed);

/* There is no resize_cq: the library would move the entries by a consumer count that is stale. */
#define DIRECT_OPS                                                                                 \
	VERBS_SETUP_OPS, .create_av = direct_create_av, .destroy_av = direct_destroy_av,           \
			 .create_cq = direct_create_cq, .destroy_cq = direct_destroy_cq,           \
			 .create_qp = direct_create_qp, .modify_qp = direct_modify_qp,             \
			 .destroy_qp = direct_destroy_qp
