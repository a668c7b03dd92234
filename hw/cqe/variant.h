/* The instruction sets that a poll is compiled for, and the choice among them. */
#pragma once

#include "cpu.h"

#include <iba/ib_cqe.h>

#if defined(__aarch64__) && !defined(CL_KERNEL)
#define CQE_HAS_NEON 1
#else
#define CQE_HAS_NEON 0
#endif

/* Calls X(name, enumerator, function attributes) for each variant that this build has. */
#if CPU_MAY_USE_AVX
#define CQE_AVX2 __attribute__((target("avx2")))
#define CQE_AVX512 __attribute__((target("avx512f,avx512bw,bmi2,movbe")))
#define CQE_EACH_VARIANT(X)                                                                        \
	X(scalar, IB_CQE_SCALAR, )                                                                 \
	X(avx2, IB_CQE_AVX2, CQE_AVX2) X(avx512, IB_CQE_AVX512, CQE_AVX512)
#elif CQE_HAS_NEON
#define CQE_EACH_VARIANT(X) X(scalar, IB_CQE_SCALAR, ) X(neon, IB_CQE_NEON, )
#else
#define CQE_EACH_VARIANT(X) X(scalar, IB_CQE_SCALAR, )
#endif

typedef ib_api_status_t(AL_API *cqe_poll_fn)(ib_ci_cq_t *cq, ib_wc_t **free_list,
					     ib_wc_t **done_list);

struct cqe_polls {
	cqe_poll_fn of[IB_CQE_NEON + 1];
};

/*
 * Defines poll_NAME() from the file's poll_with() and its calls for a cq_source: next(),
 * consumed(), and a take_run() that is also given the variant's writer.
 */
#define CQE_DEFINE_POLL(name, variant, target)                                                     \
	target ALWAYS_INLINE ib_wc_t *run_##name(struct portable_cq *cq, ib_wc_t *wc,              \
						 ib_wc_t **last)                                   \
	{                                                                                          \
		return take_run(cq, wc, last, cqe_write_##name);                                   \
	}                                                                                          \
	static target ib_api_status_t AL_API poll_##name(ib_ci_cq_t *cq, ib_wc_t **free_list,      \
							 ib_wc_t **done_list)                      \
	{                                                                                          \
		static const struct cq_source source = { .take_run = run_##name,                   \
							 .next = next,                             \
							 .consumed = consumed };                   \
                                                                                                   \
		return poll_with(&source, cq, free_list, done_list);                               \
	}

/* Initialises a struct cqe_polls with those. */
#define CQE_NAME_POLL(name, variant, target) [variant] = poll_##name,
#define CQE_POLLS                                                                                  \
	{                                                                                          \
		.of = { CQE_EACH_VARIANT(CQE_NAME_POLL) }                                          \
	}

/* NULL, with a line in the log, if the processor or the build lacks the variant. */
cqe_poll_fn cqe_choose_poll(const struct cqe_polls *polls, ib_cqe_variant_t wanted);
