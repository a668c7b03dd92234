/* A MAD that was captured or tapped, and where it went. */
#pragma once

#include "format.h"

#include <stdbool.h>

struct seen_mad {
	uint64_t number; /* in its capture, or in the trace */
	struct text source, dest;
	uint32_t source_qp, dest_qp;
	union {
		uint8_t bytes[MAD_BLOCK_SIZE];
		ib_mad_t header;
		ib_rmpp_mad_t rmpp;
	} mad;
};

void mad_print(const struct seen_mad *seen, bool json);
