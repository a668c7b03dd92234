/* A hash table of entries that are embedded in their owners. Adding never fails. */
#pragma once

#include <complib/cl_types.h>

struct table_key {
	uint64_t wide;
	uint32_t narrow;
};

/* All zero is an entry that is in no table. */
struct table_entry {
	struct table_key key;
	struct table_entry *next, **link;
};

/* All zero is an empty table. It holds memory only while it holds entries. */
struct table {
	struct table_entry **buckets;
	struct table_entry *only_bucket; /* serves until there are others */
	uint32_t mask, count;
	uint64_t seed; /* peers choose some keys, but must not be able to choose their buckets */
};

struct table_entry *table_find(struct table *table, struct table_key key);
void table_add(struct table *table, struct table_entry *entry, struct table_key key);

/* Does nothing if the entry is in no table. */
void table_remove(struct table *table, struct table_entry *entry);
