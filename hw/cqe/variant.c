/* Chooses the instructions to poll with. */
#include "variant.h"

#include "compiler.h"
#include "log.h"

cqe_poll_fn cqe_choose_poll(const struct cqe_polls *polls, ib_cqe_variant_t wanted)
{
	static const struct {
		ib_cqe_variant_t variant;
		uint32_t needs;
	} fastest_first[] = {
		{ IB_CQE_AVX512, CPU_AVX512 },
		{ IB_CQE_AVX2, CPU_AVX2 },
		{ IB_CQE_NEON, 0 },
		{ IB_CQE_SCALAR, 0 },
	};
	uint32_t features = cpu_features();

	for (size_t i = 0; i < ARRAY_SIZE(fastest_first); i++) {
		ib_cqe_variant_t variant = fastest_first[i].variant;

		if ((wanted == variant || wanted == IB_CQE_FASTEST) && polls->of[variant] &&
		    !(fastest_first[i].needs & ~features))
			return polls->of[variant];
	}
	log_debug("this processor or build lacks the instructions that were asked for");
	return NULL;
}
