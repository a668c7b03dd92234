/* A QP joined to the partner's, with its CQ and registered memory, on any adapter. */
#pragma once

#include "device.h"
#include "partner.h"
#include "ticker.h"

enum {
	GRH_BYTES = sizeof(ib_grh_t),
	ENDPOINT_POLL_BATCH = 64
};

/* Both sides give the same values. */
struct endpoint_config {
	bool datagram;
	bool shared_memory;
	bool sleep;
	size_t memory_size;
	uint32_t send_depth, recv_depth;
	uint32_t inline_size; /* a wish */
	uint32_t idle_qps;
	uint32_t patience_ms;
};

struct endpoint {
	ib_qp_handle_t h_qp;
	ib_cq_handle_t h_cq;
	uint8_t *memory; /* zeroed and page-aligned */
	uint32_t lkey;
	uint32_t max_inline;

	/* The partner's side. */
	uint64_t remote_memory;
	ib_net32_t rkey, remote_qp;
	ib_av_handle_t h_av; /* datagrams only */

	struct endpoint_config config;
	const struct device *device;
	struct partner *partner;
	ib_pd_handle_t h_pd;
	cl_waitobj_handle_t h_wait;
	struct ticker ticker; /* runs only if config.sleep */
	void *allocation;
	ib_wc_t *cut; /* where the last poll ended the chain of entries */
	_Alignas(64) ib_wc_t entries[ENDPOINT_POLL_BATCH];
};

/* Both sides call these together. Receives may be posted once the first returns. */
void endpoint_open(struct endpoint *endpoint, const struct device *device, struct partner *partner,
		   const struct endpoint_config *config);
void endpoint_close(struct endpoint *endpoint);

/* Fills in the destination of a send. */
void endpoint_address(const struct endpoint *endpoint, ib_send_wr_t *wr);
