/* A QP on which MADs travel: the process's share of QP0 or QP1, or a program's own MAD QP. */
#pragma once

#include "mad.h"

#define MAD_LANES 32

struct mad_port {
	ib_ci_mad_port_t *ci;
	const ib_ci_mad_ops_t *ops; /* NULL for a program's own QP, which nobody shares */
	struct device *device;
	uint8_t port_num;
	bool is_qp0, needs_grh;
	cl_list_item_t in_ports;
	size_t users;

	cl_qlist_t services;
	uint32_t last_tid_high; /* where no adapter chooses them */
	ib_mad_counters_t counters;

	ib_wc_t *lent;	  /* empty buffers, for the adapter's poll */
	uint32_t to_lend; /* how many that list lacks */

	/* Sends that the adapter had no room for. Those to one place keep their order. */
	cl_qlist_t lanes[MAD_LANES];
	size_t blocked;
	struct mad_timer unblock;
	cl_qlist_t strays;   /* the blocked ones that belong to no service */
	cl_qlist_t finished; /* RMPP receives that are kept to answer repeats, oldest first */
};

bool mad_ports_init(void);

/* These may block, and take the lock themselves. */

ib_api_status_t mad_port_get(struct device *device, uint8_t port_num, uint8_t qp,
			     struct mad_port **result);
/* Opens a port of a program's own: `open` builds the adapter's side, which the caller ends. */
ib_api_status_t mad_port_adopt(struct device *device,
			       ib_api_status_t (*open)(ib_ci_mad_port_t *ci,
						       cl_waitobj_handle_t wait_obj),
			       ib_ci_mad_port_t *ci, struct mad_port **result);
void mad_port_hold(struct mad_port *port);
/* For the last user of an adopted port, `close` runs when no more calls on it are to come. */
void mad_port_put(struct mad_port *port, void (*close)(ib_ci_mad_port_t *ci));

/* These take in a batch of packets and offer blocked sends again. True if anything moved. */
bool mad_port_poll(struct mad_port *port);
bool mad_ports_poll(void);
void mad_ports_arm(void);
