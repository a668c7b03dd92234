/* MAD elements and their pools. */
#pragma once

#include "send.h"

struct mad_element {
	ib_mad_element_t visible;
	uint32_t mark; /* tells an element that is out from one that is put, or from other memory */
	struct _al_pool *pool;
	cl_list_item_t in_pool;
	struct _al_mad_send send;
	uint32_t room;
	void *large; /* the buffer, if `small` is too short */
	ib_grh_t grh;
	/* Where it was received, which tells sending it back from readdressing it. */
	bool has_arrival;
	ib_gid_t arrived_at;
	_Alignas(8) uint8_t small[sizeof(ib_gmp_t)];
};

/* These take the lock themselves. */

/* NULL unless the pointer is to an element that is out of its pool. */
struct mad_element *mad_element_of(const ib_mad_element_t *element);

/* Makes an element of a receive, and frees the receive. NULL without memory. */
struct mad_element *mad_element_for(struct mad_ledger *ledger, ib_mad_recv_wc_t *recv);

/* A key to the instance's own pool, which ends with its parent. */
ib_api_status_t mad_own_pool_key(struct _ib_al *al, struct object *parent, ib_pool_key_t *result);

/* Needs the lock. Frees an instance's pools, with the elements that are still out. */
void mad_pools_free(struct mad_ledger *ledger);
