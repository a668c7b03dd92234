/* Reading and writing memory that a card shares: its byte order, and the barriers that it needs. */
#pragma once

#include "compiler.h"

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are put together low byte first");

/* These take any alignment, and keep the bytes in their order. */

ALWAYS_INLINE uint16_t raw16(const void *from)
{
	uint16_t value;

	__builtin_memcpy(&value, from, sizeof(value));
	return value;
}

ALWAYS_INLINE uint32_t raw32(const void *from)
{
	uint32_t value;

	__builtin_memcpy(&value, from, sizeof(value));
	return value;
}

ALWAYS_INLINE uint64_t raw64(const void *from)
{
	uint64_t value;

	__builtin_memcpy(&value, from, sizeof(value));
	return value;
}

ALWAYS_INLINE void put_raw32(void *to, uint32_t value)
{
	__builtin_memcpy(to, &value, sizeof(value));
}

ALWAYS_INLINE void put_raw64(void *to, uint64_t value)
{
	__builtin_memcpy(to, &value, sizeof(value));
}

/* Two 32-bit words as they lie in memory, the first at the lower address. */
ALWAYS_INLINE uint64_t word_pair(uint32_t first, uint32_t second)
{
	return first | (uint64_t)second << 32;
}

ALWAYS_INLINE uint16_t big16(const void *from)
{
	return __builtin_bswap16(raw16(from));
}

ALWAYS_INLINE uint32_t big32(const void *from)
{
	return __builtin_bswap32(raw32(from));
}

/*
 * The top bits of a word. This suits a 16-bit field too: x86 would load that into part of a
 * register, and wait for whatever the register last held.
 */
ALWAYS_INLINE uint32_t top_bits(const void *from, unsigned int count)
{
	return big32(from) >> (32 - count);
}

ALWAYS_INLINE uint64_t big64(const void *from)
{
	return __builtin_bswap64(raw64(from));
}

/* x86 keeps loads in order, and stores too, so there these hold back only the compiler. */
#if defined(__aarch64__)
#define DMA_FENCE(kind) __asm__ volatile("dmb " kind ::: "memory")
#else
#define DMA_FENCE(kind) __asm__ volatile("" ::: "memory")
#endif

/* Keeps earlier loads ahead of later loads and stores. */
#define dma_read_fence() DMA_FENCE("oshld")

/* Keeps earlier stores ahead of later ones. */
#define dma_write_fence() DMA_FENCE("oshst")

/* Orders stores to ordinary memory and to a card's write-combining pages, and flushes those. */
ALWAYS_INLINE void doorbell_fence(void)
{
#if defined(__aarch64__)
	__asm__ volatile("dsb st" ::: "memory");
#else
	__asm__ volatile("sfence" ::: "memory");
#endif
}
