/* The UD QPs that are attached to each multicast group. Thread-safe. */
#pragma once

#include "shm/upcalls.h"

ib_api_status_t AL_API multicast_attach(ib_ci_qp_t *qp, const ib_gid_t *mgid, ib_net16_t mlid);
void AL_API multicast_detach(ib_ci_qp_t *qp, const ib_gid_t *mgid, ib_net16_t mlid);
