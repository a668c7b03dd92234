/* A request's segments once their keys are checked, and the copies to and from them. */
#pragma once

#include "capacity.h"
#include "compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct span {
	uint8_t *start;
	size_t length;
};

struct spans {
	uint32_t count;
	uint32_t length; /* of them all */
	struct span span[SOFT_MAX_SGES];
};

/* How much of a message that ends at `end` must land last, and can in a single store. */
ALWAYS_INLINE size_t tail_length(uint64_t end, size_t length)
{
	return length >= 8 && end % 8 == 0 ? 8 : 1;
}

/* Copies the first and the last `width` bytes. */
ALWAYS_INLINE void copy_ends(uint8_t *to, const uint8_t *from, size_t length, size_t width)
{
	memcpy(to, from, width);
	memcpy(to + length - width, from + length - width, width);
}

/* For at most 64 bytes, where a call to memcpy() would cost more than the copy. */
ALWAYS_INLINE void copy_short(uint8_t *to, const uint8_t *from, size_t length)
{
	if (length == 8) {
		memcpy(to, from, 8);
	} else if (length > 32) {
		copy_ends(to, from, length, 32);
	} else if (length > 16) {
		copy_ends(to, from, length, 16);
	} else if (length > 8) {
		copy_ends(to, from, length, 8);
	} else if (length >= 4) {
		copy_ends(to, from, length, 4);
	} else if (length) {
		to[0] = from[0];
		to[length / 2] = from[length / 2];
		to[length - 1] = from[length - 1];
	}
}

ALWAYS_INLINE void copy_bytes(uint8_t *to, const uint8_t *from, size_t length)
{
	if (length <= 64)
		copy_short(to, from, length);
	else /* for a send to oneself; and GCC makes a bounded memcpy() a slow `rep movs` */
		memmove(to, from, length);
}

/* Whoever sees the last byte of the copy sees all of it. */
ALWAYS_INLINE void copy_landing_last(uint8_t *to, const uint8_t *from, size_t length)
{
	size_t body;
	uint64_t word;

	if (!length)
		return;
	body = length - tail_length((uintptr_t)to + length, length);
	if (length - body == 1) {
		uint8_t byte = from[body];

		copy_bytes(to, from, body);
		__atomic_store_n(to + body, byte, __ATOMIC_RELEASE);
		return;
	}
	memcpy(&word, from + body, 8);
	if (body)
		copy_bytes(to, from, body);
	__atomic_store_n((uint64_t *)(void *)(to + body), word, __ATOMIC_RELEASE);
}

/* Both copy `length` bytes, starting `offset` bytes into the spans, and land the last one last. */
void spans_gather(const struct spans *spans, size_t offset, uint8_t *to, size_t length);
void spans_scatter(const struct spans *spans, size_t offset, const uint8_t *from, size_t length);

ALWAYS_INLINE void spans_gather_all(const struct spans *spans, uint8_t *to)
{
	if (spans->count == 1)
		copy_landing_last(to, spans->span[0].start, spans->length);
	else
		spans_gather(spans, 0, to, spans->length);
}

ALWAYS_INLINE void spans_scatter_all(const struct spans *spans, const uint8_t *from)
{
	if (spans->count == 1)
		copy_landing_last(spans->span[0].start, from, spans->length);
	else
		spans_scatter(spans, 0, from, spans->length);
}
