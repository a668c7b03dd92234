/* Every checksum variant that this processor runs, against the naive sum. */
#include "checksum.h"
#include "cpu.h"
#include "harness.h"
#include "runner.h"

#include <complib/cl_byteswap.h>

static bool runs_here(const struct checksum_variant *variant)
{
	return !(variant->needs & ~cpu_features());
}

static void expect_sum(checksum_fn *add, const uint8_t *data, size_t length, uint16_t naive)
{
	const uint64_t initial = 0x123456789;

	if (add(data, length, initial) % 65535 != (initial + cl_ntoh16(naive)) % 65535)
		fail_msg("wrong sum of %u bytes at %p", (unsigned)length, (const void *)data);
}

static void check_every_length_and_alignment(checksum_fn *add)
{
	uint8_t *memory = guarded_memory();

	random_bytes(memory, 2400);
	for (const uint8_t *data = memory; data < memory + 128; data++) {
		uint16_t even = 0;

		for (size_t length = 0; length < 2200; length += 2) {
			expect_sum(add, data, length, even);
			expect_sum(add, data, length + 1, naive_sum(data + length, 1, even));
			even = naive_sum(data + length, 2, even);
		}
	}
}

static void check_next_to_a_guard_page(checksum_fn *add)
{
	uint8_t *end = guarded_memory() + GUARDED_SIZE;

	random_bytes(end - 1200, 1200);
	for (size_t length = 0; length <= 1200; length++)
		expect_sum(add, end - length, length, naive_sum(end - length, length, 0));
}

static void check_that_no_carry_is_lost(checksum_fn *add)
{
	static const uint8_t fills[] = { 0x00, 0x7f, 0x80, 0xfe, 0xff };
	uint8_t *memory = guarded_memory();

	for (size_t i = 0; i < COUNT_OF(fills); i++) {
		uint16_t naive;

		memset(memory, fills[i], CHECKSUM_CHUNK + 64);
		naive = naive_sum(memory, CHECKSUM_CHUNK, 0);
		for (size_t offset = 0; offset < 64; offset += 21)
			expect_sum(add, memory + offset, CHECKSUM_CHUNK, naive);
	}
}

BARE_TEST(each_variant_agrees_with_the_naive_sum)
{
	for (size_t i = 0; i < checksum_variant_count; i++) {
		const struct checksum_variant *variant = &checksum_variants[i];

		print_message("%s%s\n", variant->name,
			      runs_here(variant) ? "" : " cannot run here");
		if (!runs_here(variant))
			continue;
		check_every_length_and_alignment(variant->add);
		check_next_to_a_guard_page(variant->add);
		check_that_no_carry_is_lost(variant->add);
	}
}

static uint64_t add_any_length(const uint8_t *data, size_t length, uint64_t sum)
{
	return checksum_add(data, length, sum);
}

BARE_TEST(data_longer_than_a_chunk_is_summed_whole)
{
	static const size_t lengths[] = { CHECKSUM_CHUNK + 1, 2 * CHECKSUM_CHUNK,
					  GUARDED_SIZE - 1 };
	uint8_t *memory = guarded_memory();

	random_bytes(memory, GUARDED_SIZE);
	for (size_t i = 0; i < COUNT_OF(lengths); i++)
		expect_sum(add_any_length, memory + 1, lengths[i],
			   naive_sum(memory + 1, lengths[i], 0));
}

BARE_TEST(the_fastest_variant_that_runs_is_chosen)
{
	const struct checksum_variant *fastest = checksum_variants;

	while (!runs_here(fastest))
		fastest++;
	assert_int_equal(checksum_add(guarded_memory(), 0, 7), 7);
	assert_true(checksum_best == fastest->add);
}

BARE_TEST(features_are_those_that_the_compiler_finds)
{
#if CPU_MAY_USE_AVX
	bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni");

	assert_int_equal(cpu_features(), (__builtin_cpu_supports("sse2") ? CPU_SSE2 : 0) |
						 (__builtin_cpu_supports("avx2") ? CPU_AVX2 : 0) |
						 (avx512 ? CPU_AVX512 : 0));
#else
	assert_int_equal(cpu_features(), 0);
#endif
}

static void expect_folding(uint64_t sum)
{
	assert_int_equal(checksum_holds(sum), sum % 65535 == 0);
	assert_int_equal(checksum_field(sum), (65535 - sum % 65535) % 65535);
}

BARE_TEST(sums_fold_modulo_65535)
{
	for (uint64_t step = 1; step < 140000; step++) {
		expect_folding(step);
		expect_folding(UINT32_MAX - 70000ULL + step);
		expect_folding(0 - step);
		expect_folding((uint64_t)random_below(UINT32_MAX) << 32 | step);
	}
}
