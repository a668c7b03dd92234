/* Chained hashing that grows with its load. */
#include "table.h"

#include "hash.h"

#define MAX_LOAD 2
#define GROWTH 8

static struct table_entry **buckets_of(struct table *table)
{
	return table->buckets ? table->buckets : &table->only_bucket;
}

static struct table_entry **bucket_for(struct table *table, struct table_key key)
{
	uint64_t hash = hash_word(hash_word(key.wide ^ table->seed) + key.narrow);

	return buckets_of(table) + (hash & table->mask);
}

static void link_entry(struct table *table, struct table_entry *entry)
{
	entry->link = bucket_for(table, entry->key);
	entry->next = *entry->link;
	if (entry->next)
		entry->next->link = &entry->next;
	*entry->link = entry;
}

/* Without memory, the chains just get longer. */
static void grow(struct table *table)
{
	uint32_t old_size = table->mask + 1;
	struct table_entry **old = buckets_of(table);
	struct table_entry **buckets = cl_zalloc((size_t)old_size * GROWTH * sizeof(*buckets));

	if (!buckets)
		return;
	table->buckets = buckets;
	table->mask = old_size * GROWTH - 1;
	for (uint32_t i = 0; i < old_size; i++) {
		while (old[i]) {
			struct table_entry *entry = old[i];

			old[i] = entry->next;
			link_entry(table, entry);
		}
	}
	if (old != &table->only_bucket)
		cl_free(old);
}

struct table_entry *table_find(struct table *table, struct table_key key)
{
	struct table_entry *entry = *bucket_for(table, key);

	while (entry && (entry->key.wide != key.wide || entry->key.narrow != key.narrow))
		entry = entry->next;
	return entry;
}

void table_add(struct table *table, struct table_entry *entry, struct table_key key)
{
	if (++table->count > MAX_LOAD * (table->mask + 1))
		grow(table);
	entry->key = key;
	link_entry(table, entry);
}

void table_remove(struct table *table, struct table_entry *entry)
{
	if (!entry->link)
		return;
	*entry->link = entry->next;
	if (entry->next)
		entry->next->link = entry->link;
	entry->link = NULL;
	if (--table->count)
		return;
	cl_free(table->buckets);
	table->buckets = NULL;
	table->mask = 0;
}
