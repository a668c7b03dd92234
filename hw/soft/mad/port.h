/*
 * A MAD port: this process's share of QP0 or QP1. It is a UD QP of the engine that keeps what
 * arrives in an inbox, so it needs no posted receives.
 */
#pragma once

#include "claims.h"
#include "fifo.h"
#include "shm/datagram.h"

struct mad_port {
	ib_ci_mad_port_t ci;
	struct soft_qp *qp;
	/* Stays empty: it gives the port a lane, and senders a way to wake us. */
	struct soft_cq *cq;
	cl_waitobj_handle_t wait_object;
	struct special_qp at;
	bool was_blocked;		 /* so the next send is the last one again */
	struct ledger_cursor entry;	 /* among the claims */
	struct fifo inbox;		 /* of ib_ci_mad_buf_t; guarded by the lane's lock */
	struct connections *connections; /* likewise; NULL until the first */
};

/* Sets all but ci.send and `entry`. A port that only sends needs no wait object. */
ib_api_status_t port_create(struct soft_ca *ca, uint8_t port_num, uint8_t number,
			    cl_waitobj_handle_t wait_object, struct mad_port **created);
void port_destroy(struct mad_port *port);

/* The index of the P_Key under which QP0 or QP1 takes a packet; or -1, and it is counted. */
int port_admit(struct shared_port *port, uint8_t number, const struct datagram_header *header);

/* Puts a packet from within this process straight into the inbox. Takes the lane's lock. */
void port_receive(struct mad_port *port, const struct datagram *datagram);

/* Sets only what is read, since the structure is large. */
static inline void mad_as_spans(const union mad *mad, struct spans *spans)
{
	spans->count = 1;
	spans->length = sizeof(*mad);
	spans->span[0] = (struct span){ (uint8_t *)(uintptr_t)mad, sizeof(*mad) };
}

static inline void mad_assemble(const ib_ci_mad_send_t *send, union mad *mad)
{
	uint32_t length = send->header_len + send->data_len;

	memcpy(mad->bytes, send->p_header, send->header_len);
	if (send->data_len)
		memcpy(mad->bytes + send->header_len, send->p_data, send->data_len);
	memset(mad->bytes + length, 0, MAD_BLOCK_SIZE - length);
}
