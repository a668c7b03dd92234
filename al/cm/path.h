/* Paths in their three forms: a program's record, a message's fields, and an address vector. */
#pragma once

#include "../address.h"
#include "agent.h"

/* `lid` is in host order. */
static inline bool port_has_lid(const ib_port_attr_t *port, uint32_t lid)
{
	return lid >> port->lmc == (uint32_t)cl_ntoh16(port->lid) >> port->lmc;
}

/* The exponent of a time-out that covers the way there and back, and a CA's delay. */
uint8_t cm_path_ack_timeout(uint32_t round_trip, uint32_t ack_delay);

/*
 * Finds where a path leaves the CA. conn.local_ack_timeout covers the way alone. On failure:
 * IB_INVALID_GID, IB_INVALID_LID, IB_INVALID_PKEY, or for the MTU, IB_INVALID_SETTING. Needs the
 * lock.
 */
ib_api_status_t cm_path_resolve(struct cm_agent *agent, const ib_path_rec_t *path, ib_av_attr_t *av,
				uint16_t *pkey_index);

/* What a message is to say of a path that has been resolved. */
void cm_path_to_wire(const ib_path_rec_t *path, const ib_av_attr_t *av, uint8_t ack_delay,
		     struct cm_path *wire);

/* Turns a received path round. `from` gives what the message leaves open. */
void cm_path_from_wire(const struct cm_path *wire, const ib_mad_peer_t *from, ib_net16_t pkey,
		       uint8_t mtu, ib_path_rec_t *path);
