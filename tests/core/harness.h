/* What the tests of checksums share: CMocka, seeded randomness and guarded memory. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* The same sequence on every run and system. */
uint32_t random_below(uint32_t limit);
void random_bytes(uint8_t *bytes, size_t count);

/* GUARDED_SIZE bytes, between two pages that fault when touched. Always the same ones. */
#define GUARDED_SIZE 0x60000
uint8_t *guarded_memory(void);

/* The one's complement sum of big-endian words, a byte at a time, added to `sum`. */
uint16_t naive_sum(const uint8_t *bytes, size_t count, uint16_t sum);
