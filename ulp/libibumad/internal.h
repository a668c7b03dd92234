/* What the files of libibumad share. */
#pragma once

#include "event_queue.h"
#include "soft_ca.h"
#include "translate.h"

#include <errno.h>
#include <infiniband/umad.h>
#include <pthread.h>

struct port;

/* One registration. It is a MAD service, which does the matching, retries and RMPP. */
struct agent {
	struct port *port;
	ib_mad_svc_handle_t service; /* NULL while the place is free */
	uint32_t id;
	bool does_rmpp;
};

/* What umad_open_port() gives. Its ID is the queue's descriptor. */
struct port {
	struct port *next;
	ib_ca_handle_t ca;
	ib_pd_handle_t pd;
	ib_qp_handle_t qps[2]; /* QP0 and QP1, each once it is needed */
	ib_net64_t guid;
	uint8_t number;

	/* Held to read while sending, and to write while agents come and go. */
	pthread_rwlock_t agents_lock;
	struct agent agents[UMAD_CA_MAX_AGENTS];

	pthread_mutex_t queue_lock;
	struct event_queue queue;
};

/* Sets errno, and gives what most of the library's calls then return. */
static inline int fail_negated(int error)
{
	errno = error;
	return -error;
}

/* ---- device.c ---- */

struct device {
	ib_al_handle_t al;
	ib_net64_t guid;
	ib_ca_handle_t ca;
};

/* The one device, if the name is NULL or its own. It stays open, and so its node in service. */
const struct device *device_named(const char *name);

/* Gives the port with that number or, for 0, the best one. Returns an errno. */
int device_choose_port(const struct device *device, int portnum, ib_port_attr_t *chosen);

/* ---- port.c ---- */

/* NULL if the ID is no open port's. */
struct port *port_with_id(int portid);

/* ---- agent.c ---- */

void agents_close(struct port *port);

/* ---- transfer.c ---- */

/* A service's callbacks, with an agent as their context. */
void AL_API transfer_sent(ib_mad_svc_handle_t service, void *context, ib_mad_send_buf_t *send);
void AL_API transfer_received(ib_mad_svc_handle_t service, void *context, ib_mad_recv_wc_t *mad);

/* Frees what was never read. The port's agents are closed. */
void transfers_discard(struct port *port);

/* ---- issm.c ---- */

/* Has IsSM follow every open and close so far, which the watching thread may not yet have seen. */
void issm_catch_up(void);
