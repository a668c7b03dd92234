/* A CQ whose completion callback waits at a gate. */
#pragma once

#include "gate.h"
#include "work.h"

static inline void AL_API wait_at_gate(ib_cq_handle_t h_cq, void *gate)
{
	gate_pass(gate);
}

/* Starts a callback that waits at the gate, with another notification due behind it. */
static inline struct cq cq_in_callback(struct gate *gate)
{
	struct cq cq = cq_with_callback(here, wait_at_gate, gate);
	struct pair p = pair_towards(cq);

	deliver(&p, 0, 1);
	cq_arm(cq, false);
	assert_soon(gate->entered == 1);
	cq_arm(cq, false);
	return cq;
}
