/* What the parts of "ibal mad" share. */
#pragma once

#include "device.h"
#include "seen_mad.h"

/* Receives a copy of each MAD on the software HCA's fabric. */
struct mad_tap;

struct mad_tap *mad_tap_open(const struct device *device);
void mad_tap_close(struct mad_tap *tap);

/* The next MAD in the order sent, valid until the next call; NULL if none comes in time. */
const struct seen_mad *mad_tap_next(struct mad_tap *tap, uint32_t wait_us);

void mad_trace_main(int argc, char **argv);
void mad_rmpp_main(int argc, char **argv);
