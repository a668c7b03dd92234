/* Sending MADs. The sender decides which process, or which agent, is to have each. */
#pragma once

#include "shm/upcalls.h"

#include <iba/ib_ci_mad.h>

/* A MAD port's `send`. */
ib_api_status_t AL_API dispatch_from_port(ib_ci_mad_port_t *port, const ib_ci_mad_send_t *send);
