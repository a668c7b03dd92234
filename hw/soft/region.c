/* Registration, and a deregistration after which nothing touches the memory. */
#include "region.h"

#include "log.h"
#include "shm/link.h"

#include <inttypes.h>

#define REMOTE_ACCESS (IB_AC_RDMA_READ | IB_AC_RDMA_WRITE | IB_AC_ATOMIC)
#define ANY_WRITE (IB_AC_LOCAL_WRITE | IB_AC_RDMA_WRITE | IB_AC_ATOMIC)
#define KEY_INDEX_MASK ((SOFT_MAX_KEYS - 1) << 8)

static uint32_t next_random(struct soft_ca *ca)
{
	/* A key on the wire is all that keeps a stranger out, so it must not follow from another.
	 */
	if (ca->roce)
		return (uint32_t)process_random();
	ca->random = ca->random * UINT64_C(6364136223846793005) + 1;
	return (uint32_t)(ca->random >> 32);
}

/* Entries that peers map are handed out in order, so as to take little memory; others at random. */
static ib_api_status_t take_index(struct soft_ca *ca, uint32_t *index)
{
	if (!ca->roce)
		return table_take(&ca->fabric, TABLE_KEYS, index);
	*index = next_random(ca);
	for (uint32_t tries = 0; tries < SOFT_MAX_KEYS; tries++) {
		*index = (*index + 1) % SOFT_MAX_KEYS;
		if (!ca->regions[*index].is_taken)
			return IB_SUCCESS;
	}
	log_debug("a process can have at most %u regions and windows", SOFT_MAX_KEYS);
	return IB_INSUFFICIENT_RESOURCES;
}

/* The bits round the index are random, and unlike the last key's even without the lowest byte. */
ib_api_status_t region_take_entry(struct soft_ca *ca, struct region **entry)
{
	ib_api_status_t status;
	uint32_t index;
	uint32_t key;

	cl_mutex_acquire(&ca->lock);
	status = take_index(ca, &index);
	if (status == IB_SUCCESS) {
		*entry = &ca->regions[index];
		do
			key = (next_random(ca) & ~KEY_INDEX_MASK) | index << 8;
		while (!(key >> 8) || key >> 8 == (*entry)->key >> 8);
		(*entry)->key = key;
		(*entry)->ca = ca;
		(*entry)->is_taken = true;
	}
	cl_mutex_release(&ca->lock);
	return status;
}

void region_give_entry(struct region *entry)
{
	struct soft_ca *ca = entry->ca;

	cl_mutex_acquire(&ca->lock);
	entry->is_taken = false;
	if (!ca->roce)
		table_give(&ca->fabric, TABLE_KEYS, key_index(entry->key));
	cl_mutex_release(&ca->lock);
}

ib_api_status_t AL_API region_register(ib_ci_pd_t *ci_pd, const ib_mr_create_t *create,
				       uint64_t iova, uint32_t *lkey, ib_net32_t *rkey,
				       ib_ci_mr_t **mr)
{
	const struct soft_pd *pd = (struct soft_pd *)ci_pd;
	struct soft_ca *ca = pd->ca;
	size_t length = (size_t)create->length;
	struct region *region;
	ib_api_status_t status;

	if (length != create->length ||
	    !process_owns_memory(create->vaddr, length, create->access_ctrl & ANY_WRITE)) {
		log_debug("cannot register %" PRIu64 " bytes at %p: they are not all mapped%s",
			  create->length, create->vaddr,
			  create->access_ctrl & ANY_WRITE ? " and writable" : "");
		return IB_INVALID_PARAMETER;
	}
	status = region_take_entry(ca, &region);
	if (status != IB_SUCCESS)
		return status;

	region->base = create->vaddr;
	region->pd = pd->number;
	region->access = (uint8_t)create->access_ctrl;
	region->start = iova;
	region->length = length;
	if (!ca->roce)
		shm_publish_key(region);
	store_release(&region->users, REGION_LIVE);

	*lkey = region->key;
	*rkey = cl_hton32(region->key);
	*mr = (ib_ci_mr_t *)region;
	return IB_SUCCESS;
}

/* The users that it had; or 0, and no change, while a window is bound to it. */
static uint64_t stop_new_users(struct region *region)
{
	uint64_t users = 0;

	cl_mutex_acquire(&region->ca->window_lock);
	if (!region->windows)
		users = atomic_fetch_and(&region->users, ~REGION_LIVE);
	cl_mutex_release(&region->ca->window_lock);
	return users;
}

ib_api_status_t AL_API region_deregister(ib_ci_mr_t *mr)
{
	struct region *region = (struct region *)mr;
	struct soft_ca *ca = region->ca;
	uint64_t users = stop_new_users(region);
	uint32_t receiving_lanes = (users >> SOFT_LANES) & ((1U << SOFT_LANES) - 1);

	if (!users) {
		log_debug("cannot deregister key 0x%x: a window is bound to it", region->key);
		return IB_RESOURCE_BUSY;
	}
	if (!ca->roce)
		shm_withdraw_key(ca, region->key, receiving_lanes, region->access & REMOTE_ACCESS);
	for (uint32_t index = 0; index < SOFT_LANES; index++) {
		struct lane *lane = load_acquire(&ca->lanes[index]);
		fast_lock_hold hold;

		if (!(users & REGION_USED_BY(index)))
			continue;
		hold = fast_lock_take(&lane->lock);
		if (users & REGION_RECEIVES_ON(index))
			shm_deliver_all(lane);
		atomic_fetch_and(&region->users,
				 ~(REGION_USED_BY(index) | REGION_RECEIVES_ON(index)));
		fast_lock_release(hold);
	}
	region_give_entry(region);
	return IB_SUCCESS;
}

bool region_join(struct region *region, uint64_t users)
{
	uint64_t old = load_relaxed(&region->users);

	while (old & REGION_LIVE)
		if (atomic_compare_exchange_weak(&region->users, &old, old | users))
			return true;
	return false;
}

void region_explain(struct key_user user, uint32_t key, uint64_t address, uint64_t length,
		    ib_access_t access)
{
	const struct region *region = &user.lane->regions[key_index(key)];
	uint32_t number = cl_ntoh32(user.qp_num);

	if (!(load_acquire(&region->users) & REGION_USED_BY(user.lane->index)) ||
	    region->key != key)
		log_debug("QP 0x%x: key 0x%x names no region", number, key);
	else if (region->pd != user.pd)
		log_debug("QP 0x%x: key 0x%x belongs to another PD", number, key);
	else if (access & ~region->access)
		log_debug("QP 0x%x: key 0x%x lacks the access right %s", number, key,
			  access == IB_AC_LOCAL_WRITE  ? "IB_AC_LOCAL_WRITE"
			  : access == IB_AC_RDMA_WRITE ? "IB_AC_RDMA_WRITE"
			  : access == IB_AC_RDMA_READ  ? "IB_AC_RDMA_READ"
						       : "IB_AC_ATOMIC");
	else
		log_debug("QP 0x%x: the range of %" PRIu64 " bytes at 0x%" PRIx64
			  " is outside key 0x%x, which has %" PRIu64 " bytes at 0x%" PRIx64,
			  number, length, address, key, region->length, region->start);
}

ib_wc_status_t region_find_spans(struct key_user user, const ib_local_ds_t *segments,
				 uint32_t count, uint32_t length, ib_access_t access,
				 struct spans *spans)
{
	uint32_t left = length;

	spans->count = 0;
	spans->length = length;
	for (const ib_local_ds_t *segment = segments; left && count--; segment++) {
		uint32_t part = segment->length < left ? segment->length : left;
		uint8_t *start;

		if (!part)
			continue;
		start = region_find(user, segment->lkey, segment->vaddr, part, access);
		if (unlikely(!start)) {
			region_explain(user, segment->lkey, segment->vaddr, part, access);
			return IB_WCS_LOCAL_PROTECTION_ERR;
		}
		spans->span[spans->count++] = (struct span){ start, part };
		left -= part;
	}
	if (likely(!left))
		return IB_WCS_SUCCESS;
	log_debug("QP 0x%x: %u bytes do not fit in a request of length %u", cl_ntoh32(user.qp_num),
		  length, length - left);
	return IB_WCS_LOCAL_LEN_ERR;
}
