/* One side of a local pair tells the other which device, port and GID to open. */
#pragma once

#include "device.h"
#include "partner.h"

void device_share(const struct device *device, struct partner *partner);
void device_open_shared(struct device *device, struct partner *partner);
