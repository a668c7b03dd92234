/* A MAD port for the mock adapter, whose far end is the test. */
#pragma once

#include "mock.h"

#include <iba/ib_ci_mad.h>

extern struct mock_wire {
	atomic_uint waiting;	     /* packets that have arrived and not been polled */
	atomic_uint other_processes; /* that count as members of any group */
	atomic_uint attachments;
	_Atomic ib_net16_t attached_mlid;
} mock_wire;

typedef ib_api_status_t(AL_API *mock_wire_send)(ib_ci_mad_port_t *port,
						const ib_ci_mad_send_t *send);

/* Gives mock.ca the port, after mock_reset() and before mock_load(). */
void mock_wire_attach(mock_wire_send send);

/* Queues a packet from QP1 at that LID. Any thread may call it. */
void mock_wire_arrive(const void *mad, uint32_t length, ib_net16_t lid);
