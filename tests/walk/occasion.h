/* What all the threads of a walk go by. */
#pragma once

#include <stdint.h>

enum fabric {
	FABRIC_SOUND,
	FABRIC_FAULTY,	/* packets are dropped, repeated, delayed and corrupted */
	FABRIC_CHANGING /* ports go down, LIDs and P_Keys change, and the SA restarts */
};

struct occasion {
	uint64_t seed, duration_us;
	enum fabric fabric;
};

/* Each process has a copy. */
extern struct occasion occasion;
