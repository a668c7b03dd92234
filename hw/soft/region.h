/* Registered memory, and the key checks that guard it. */
#pragma once

#include "engine.h"

ib_api_status_t AL_API region_register(ib_ci_pd_t *pd, const ib_mr_create_t *create, uint64_t iova,
				       uint32_t *lkey, ib_net32_t *rkey, ib_ci_mr_t **mr);
ib_api_status_t AL_API region_deregister(ib_ci_mr_t *mr);

/* An unused entry of the key table, with a new key. */
ib_api_status_t region_take_entry(struct soft_ca *ca, struct region **entry);
void region_give_entry(struct region *entry);

/*
 * Who presents a key. An SRQ's receives are checked against its PD, not their QP's. It fits in two
 * registers: reading it back from the stack would wait for every store to another core's lines.
 */
struct key_user {
	const struct lane *lane;
	uint32_t pd;
	ib_net32_t qp_num; /* for messages */
};

ALWAYS_INLINE struct key_user sender_of(const struct soft_qp *qp)
{
	return (struct key_user){ qp->sq.lane, qp->pd, qp->ci.num };
}

ALWAYS_INLINE struct key_user receiver_of(const struct soft_qp *qp)
{
	return (struct key_user){ qp->rq.lane, qp->rq.pd, qp->ci.num };
}

ALWAYS_INLINE struct key_user responder_of(const struct soft_qp *qp)
{
	return (struct key_user){ qp->rq.lane, qp->pd, qp->ci.num };
}

/* Sets the lane's bits in `users`, unless the region is gone or going. */
bool region_join(struct region *region, uint64_t users);

/* Logs why region_find() refused. */
void region_explain(struct key_user user, uint32_t key, uint64_t address, uint64_t length,
		    ib_access_t access);

ALWAYS_INLINE bool range_is_within(uint64_t address, uint64_t length, uint64_t start, uint64_t size)
{
	return address - start <= size && length <= size - (address - start);
}

/* The region, if the key opens all of the range. It stays valid until the lane is unlocked. */
ALWAYS_INLINE struct region *region_check(const struct lane *lane, uint64_t users, uint32_t pd,
					  uint32_t key, uint64_t address, uint64_t length,
					  ib_access_t access)
{
	struct region *region = &lane->regions[key_index(key)];

	if (unlikely((load_acquire(&region->users) & users) != users) &&
	    !region_join(region, users))
		return NULL;
	if (unlikely(region->key != key || region->pd != pd || (access & ~region->access) ||
		     !range_is_within(address, length, region->start, region->length)))
		return NULL;
	return region;
}

/* Where a range that is not empty lies, or NULL. */
ALWAYS_INLINE uint8_t *region_find(struct key_user user, uint32_t key, uint64_t address,
				   uint64_t length, ib_access_t access)
{
	const struct region *region = region_check(user.lane, REGION_USED_BY(user.lane->index),
						   user.pd, key, address, length, access);

	return likely(region) ? region->base + (address - region->start) : NULL;
}

/* Checks the segments that hold the first `length` bytes, and logs any fault. */
ib_wc_status_t region_find_spans(struct key_user user, const ib_local_ds_t *segments,
				 uint32_t count, uint32_t length, ib_access_t access,
				 struct spans *spans);
