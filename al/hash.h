/* Hashing for tables, and for telling a repeated packet from a new one. */
#pragma once

#include <complib/cl_memory.h>

/* Every bit of the result depends on every bit of the value. */
static inline uint64_t hash_word(uint64_t value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15U;
	value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9U;
	return value ^ value >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const uint8_t *bytes, size_t size)
{
	uint64_t word;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		cl_memcpy(&word, bytes, sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
		hash ^= hash >> 32;
	}
	for (word = 0; size; size--)
		word = word << 8 | bytes[size - 1];
	return hash_word(hash ^ word);
}
