/* Growing and shrinking the table of work queues. */
#include "queue_table.h"

#define FIRST_SIZE 8
/* Fibonacci hashing: evenly spaced QP numbers, which is how devices deal them, seldom collide. */
#define GOLDEN_RATIO 0x9e3779b9U

static uint32_t size_of(const struct queue_table *table)
{
	return table->slots ? table->offset_mask / sizeof(*table->slots) + 1 : 0;
}

/* The key's slot, or the empty one where it would go. */
static struct queue_slot *slot_for(const struct queue_table *table, uint32_t key)
{
	struct queue_slot *slot = queue_table_home(table, key);

	while (slot->key && slot->key != key)
		slot = queue_table_after(table, slot);
	return slot;
}

static ib_api_status_t rebuild(struct queue_table *table, uint32_t size)
{
	struct queue_table old = *table;
	struct queue_slot *slots = cl_zalloc((size_t)size * sizeof(*slots));

	if (!slots)
		return IB_INSUFFICIENT_MEMORY;
	table->slots = slots;
	table->offset_mask = (size - 1) * sizeof(*slots);
	table->multiplier = (uint64_t)GOLDEN_RATIO * size * sizeof(*slots);
	for (uint32_t i = 0; i < size_of(&old); i++)
		if (old.slots[i].key)
			*slot_for(table, old.slots[i].key) = old.slots[i];
	cl_free(old.slots);
	return IB_SUCCESS;
}

ib_api_status_t queue_table_init(struct queue_table *table)
{
	*table = (struct queue_table){ 0 };
	return rebuild(table, FIRST_SIZE);
}

void queue_table_destroy(struct queue_table *table)
{
	cl_free(table->slots);
}

ib_api_status_t queue_table_add(struct queue_table *table, uint32_t key, struct work_queue *queue)
{
	if (queue_table_find(table, key))
		return IB_RESOURCE_BUSY;
	if (table->count >= size_of(table) / 4 && rebuild(table, size_of(table) * 2) != IB_SUCCESS)
		return IB_INSUFFICIENT_MEMORY;
	*slot_for(table, key) = (struct queue_slot){ key, queue };
	table->count++;
	return IB_SUCCESS;
}

bool queue_table_remove(struct queue_table *table, uint32_t key, const struct work_queue *queue)
{
	struct queue_slot *slot = slot_for(table, key);

	if (slot->queue != queue)
		return false;
	*slot = (struct queue_slot){ 0 };
	table->count--;
	/* A search stops at the gap, so whatever follows it is put in again. */
	while ((slot = queue_table_after(table, slot))->key) {
		struct queue_slot moved = *slot;

		*slot = (struct queue_slot){ 0 };
		*slot_for(table, moved.key) = moved;
	}
	return true;
}
