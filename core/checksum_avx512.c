/* The checksum with AVX-512: two instructions for each cache line. */
#include "checksum_avx512.h"
#include "compiler.h"
#include "cpu.h"

#if CPU_MAY_USE_AVX

#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vnni,bmi2")))

#define LINE 64
/* The instruction that adds pairs of words takes them as signed, so each is made 32768 less. */
#define LINE_BIAS (LINE / 2 * 32768U)

struct constants {
	__m512i sign_bits, ones;
};

AVX512 ALWAYS_INLINE void load_constants(struct constants *k)
{
	static const uint32_t sign_bits = 0x80008000, ones = 0x00010001;

	/* Left to itself, GCC builds them again at each use, in the busy vector units. */
	__asm__("vpbroadcastd %1, %0" : "=v"(k->sign_bits) : "m"(sign_bits));
	__asm__("vpbroadcastd %1, %0" : "=v"(k->ones) : "m"(ones));
}

/* Bytes that the mask leaves out are not read. */
AVX512 ALWAYS_INLINE __m512i sum_part(const uint8_t *line, uint64_t mask, const struct constants *k)
{
	return _mm512_madd_epi16(_mm512_maskz_loadu_epi8(mask, line) ^ k->sign_bits, k->ones);
}

/* The count is at most 64. */
AVX512 ALWAYS_INLINE uint64_t first_bits(size_t count)
{
#ifdef __x86_64__
	return _bzhi_u64(UINT64_MAX, (uint32_t)count);
#else
	return count ? UINT64_MAX >> (64 - count) : 0;
#endif
}

/* These three return the line after the last that they add. */
AVX512 ALWAYS_INLINE const uint8_t *add_one(__m512i *sums, const uint8_t *line,
					    const struct constants *k)
{
	__m512i words = _mm512_loadu_si512(line) ^ k->sign_bits;
	__m512i lanes = *sums;

	/* GCC 12 puts two moves round the intrinsic. */
	__asm__("vpdpwssd %2, %1, %0" : "+v"(lanes) : "v"(words), "v"(k->ones));
	*sums = lanes;
	return line + LINE;
}

AVX512 ALWAYS_INLINE const uint8_t *add_two(__m512i *sums, const uint8_t *line,
					    const struct constants *k)
{
	return add_one(sums + 1, add_one(sums, line, k), k);
}

AVX512 ALWAYS_INLINE const uint8_t *add_four(__m512i *sums, const uint8_t *line,
					     const struct constants *k)
{
	return add_two(sums + 2, add_two(sums, line, k), k);
}

AVX512 ALWAYS_INLINE __m512i join_four(const __m512i *sums)
{
	return _mm512_add_epi32(_mm512_add_epi32(sums[0], sums[1]),
				_mm512_add_epi32(sums[2], sums[3]));
}

AVX512 ALWAYS_INLINE uint32_t total(__m512i sums, size_t lines)
{
	__m256i half =
		_mm256_add_epi32(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1));
	__m128i rest =
		_mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));

	rest = _mm_add_epi32(rest, _mm_shuffle_epi32(rest, _MM_PERM_BADC));
	rest = _mm_add_epi32(rest, _mm_shuffle_epi32(rest, _MM_PERM_CDAB));
	return (uint32_t)_mm_cvtsi128_si32(rest) + (uint32_t)lines * LINE_BIAS;
}

AVX512 __attribute__((aligned(CACHE_LINE))) uint64_t checksum_avx512(const uint8_t *data,
								     size_t length, uint64_t sum)
{
	/* Whole cache lines load twice as fast. An odd address stays odd, to keep words whole. */
	size_t skip = (uintptr_t)data & (LINE - 2);
	const uint8_t *line = (const uint8_t *)((uintptr_t)data - skip);
	size_t span = skip + length;
	uint64_t first_mask = UINT64_MAX << skip;
	uint64_t last_mask = UINT64_MAX >> (-span % LINE);
	/* Eight, because two additions start each cycle and each takes four. */
	__m512i sums[8] = { 0 };
	struct constants k;
	const uint8_t *last;
	size_t middle;

	load_constants(&k);
	/* One load takes a short packet, even across two lines. */
	if (unlikely(length <= LINE))
		return sum + total(sum_part(data, first_bits(length), &k), 1);

	middle = (span - LINE - 1) & -(size_t)LINE;
	last = line + LINE + middle;
	sums[7] = sum_part(line, first_mask, &k);
	sums[6] = sum_part(last, last_mask, &k);
	line += LINE;
	if (likely(middle & LINE))
		line = add_one(sums, line, &k);
	if (likely(middle & 2 * LINE))
		line = add_two(sums + 1, line, &k);
	if (likely(middle & 4 * LINE))
		line = add_four(sums + 3, line, &k);
	while (line != last)
		line = add_four(sums + 4, add_four(sums, line, &k), &k);
	return sum +
	       total(_mm512_add_epi32(join_four(sums), join_four(sums + 4)), middle / LINE + 2);
}

#endif
