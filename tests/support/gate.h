/* Holds a callback in place, so that a test can act while it runs. */
#pragma once

#include "waiting.h"

#include <stdatomic.h>

struct gate {
	atomic_uint entered, left;
	atomic_bool open;
};

/* Gives up in the end, so that a failed test can still close its hosts. */
static inline void gate_pass(struct gate *gate)
{
	struct deadline deadline = deadline_in(6 * PATIENCE_MS);

	gate->entered++;
	while (!gate->open && deadline_pause(&deadline))
		continue;
	gate->left++;
}
