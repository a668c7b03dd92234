/* A stream of sends on the software HCA, in shapes that `ibal perf` does not make. */
#pragma once

#include "bench.h"

/* All zero is one RC sender and one polling receiver, with one aligned segment. */
struct crowd {
	uint32_t odd_bytes; /* added to the case's size */
	uint32_t skew;	    /* of the receiver's buffer from a page; the sender's is twice this */
	uint32_t more_segments, more_senders, more_pollers;
	bool datagram, srq, callback;
};

/* Its setting is a struct crowd. */
extern const struct driver crowd_driver;
