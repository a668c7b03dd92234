/* Asks the processor for its features. The compiler's own call needs its run-time library. */
#include "cpu.h"

#if CPU_MAY_USE_AVX

#include <cpuid.h>
#include <stdbool.h>

/* Bits of XCR0: the registers that the system saves. */
#define SAVES_YMM 0x06U
#define SAVES_ZMM 0xe6U

static bool has_all(uint32_t word, uint32_t bits)
{
	return (word & bits) == bits;
}

uint32_t cpu_features(void)
{
	unsigned int eax, ebx, ecx, edx, saved;
	uint32_t features;

	if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx))
		return 0;
	features = edx & bit_SSE2 ? CPU_SSE2 : 0;
	if (!has_all(ecx, bit_OSXSAVE | bit_AVX) ||
	    !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx))
		return features;

	__asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
	if (has_all(saved, SAVES_YMM) && ebx & bit_AVX2)
		features |= CPU_AVX2;
	if (has_all(saved, SAVES_ZMM) && has_all(ebx, bit_AVX512F | bit_AVX512BW | bit_BMI2) &&
	    ecx & bit_AVX512VNNI)
		features |= CPU_AVX512;
	return features;
}

#else

uint32_t cpu_features(void)
{
	return 0;
}

#endif
