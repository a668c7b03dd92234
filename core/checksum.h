/*
 * The Internet checksum (RFC 1071).
 *
 * A "sum" here adds up 16-bit words as they lie in memory, and matters only modulo 65535. Sums of
 * parts that start at even offsets may be added. Wider words may be added too, since 65536 is 1.
 */
#pragma once

#include "compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that a variant takes at once: the words of this many bytes add up within 32 bits. */
#define CHECKSUM_CHUNK 0x20000

typedef uint64_t checksum_fn(const uint8_t *data, size_t length, uint64_t sum);

struct checksum_variant {
	const char *name;
	checksum_fn *add;
	/* The CPU_* features that it needs. */
	uint32_t needs;
};

/* The variants in this build, fastest first. The last one needs nothing. */
extern const struct checksum_variant checksum_variants[];
extern const size_t checksum_variant_count;

/* The first variant that this processor runs. */
extern HIDDEN checksum_fn *_Atomic checksum_best;

uint64_t checksum_add_chunks(const uint8_t *data, size_t length, uint64_t sum);

/* Adds any bytes, at any address, to `sum`. An odd last byte is padded with zero. */
ALWAYS_INLINE uint64_t checksum_add(const uint8_t *data, size_t length, uint64_t sum)
{
	if (unlikely(length > CHECKSUM_CHUNK))
		return checksum_add_chunks(data, length, sum);
	return load_relaxed(&checksum_best)(data, length, sum);
}

/* The sum of the few bytes of a header or an address. The length is a multiple of 4. */
ALWAYS_INLINE uint64_t checksum_sum_dwords(const uint8_t *data, size_t length)
{
	uint64_t sum = 0;

#pragma GCC unroll 8
	for (size_t at = 0; at < length; at += 4) {
		uint32_t dword;

		__builtin_memcpy(&dword, data + at, sizeof(dword));
		sum += dword;
	}
	return sum;
}

/* Whether a sum that includes its checksum field is right, which is to say a multiple of 65535. */
ALWAYS_INLINE bool checksum_holds(uint64_t sum)
{
	/* Times 65535 this is -1, so multiplying by it divides the multiples, and only them. */
	const uint64_t largest_quotient = UINT64_MAX / 65535;

	return sum * -largest_quotient <= largest_quotient;
}

/* The checksum field, as it lies in memory, for a sum that leaves the field out. */
ALWAYS_INLINE uint16_t checksum_field(uint64_t sum)
{
	sum = (sum & UINT32_MAX) + (sum >> 32);
	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t) ~(sum + (sum >> 16));
}
