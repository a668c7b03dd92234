/* Finds the work queue that a device's completion names, in constant time. */
#pragma once

#include "work_queue.h"

struct queue_slot {
	uint32_t key; /* 0 in an empty slot */
	struct work_queue *queue;
};

/* Open addressing, never more than a quarter full. */
struct queue_table {
	struct queue_slot *slots;
	uint64_t multiplier;  /* turns a key into its home's offset, in the upper half */
	uint32_t offset_mask; /* of a slot's offset in bytes */
	uint32_t count;
};

/* A QP's key, given that of QP 0 for the same direction. */
ALWAYS_INLINE uint32_t queue_key_from(uint32_t first_key, uint32_t qp_num)
{
	return first_key + qp_num * 2;
}

/* Never 0. The top six bits are left to the caller. */
ALWAYS_INLINE uint32_t queue_key(uint32_t qp_num, bool receive)
{
	return queue_key_from(0x2000000U + receive, qp_num);
}

ALWAYS_INLINE bool queue_key_is_receive(uint32_t key)
{
	return key & 1;
}

ib_api_status_t queue_table_init(struct queue_table *table);
void queue_table_destroy(struct queue_table *table);

/* IB_RESOURCE_BUSY if the key is taken. */
ib_api_status_t queue_table_add(struct queue_table *table, uint32_t key, struct work_queue *queue);

/* False, and no change, unless `key` leads to `queue`. */
bool queue_table_remove(struct queue_table *table, uint32_t key, const struct work_queue *queue);

/* Where the search for a key starts, and nearly always ends. */
ALWAYS_INLINE struct queue_slot *queue_table_home(const struct queue_table *table, uint32_t key)
{
	uint32_t offset = (uint32_t)(key * table->multiplier >> 32) & table->offset_mask;

	return (struct queue_slot *)((char *)table->slots + offset);
}

ALWAYS_INLINE struct queue_slot *queue_table_after(const struct queue_table *table,
						   const struct queue_slot *slot)
{
	size_t offset = (size_t)((const char *)(slot + 1) - (const char *)table->slots);

	return (struct queue_slot *)((char *)table->slots + (offset & table->offset_mask));
}

/* NULL if there is none. */
ALWAYS_INLINE struct work_queue *queue_table_find(const struct queue_table *table, uint32_t key)
{
	const struct queue_slot *slot = queue_table_home(table, key);

	while (unlikely(slot->key != key) && slot->key)
		slot = queue_table_after(table, slot);
	return slot->queue;
}
