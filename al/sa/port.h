/* A local port's way to its SA. All of a process's instances share it. */
#pragma once

#include "../mad/mad.h"

#include <complib/cl_mutex.h>

/* What a request needs to know of the port, as it last was. */
struct sa_view {
	ib_gid_t gid;
	ib_net16_t sm_lid;
	uint16_t pkey_index; /* of the default partition */
	uint8_t sm_sl, mtu;
};

/* The wr_id of a posted send points to one. `finish` is a MAD callback, and must not block. */
struct sa_exchange {
	ib_mad_recv_wc_t *response;
	void (*finish)(struct sa_exchange *exchange);
};

/* Something that the SA may forget. `renew` is called with the lock held. */
struct sa_watcher {
	cl_list_item_t in_port;
	void (*renew)(struct sa_watcher *watcher);
};

struct sa_port {
	struct object object;
	struct device *device;
	ib_net64_t guid;
	uint8_t port_num;
	ib_mad_svc_handle_t svc; /* NULL where there is no SA */
	_Atomic uint32_t last_tid;
	atomic_bool silent; /* the last request had no answer */

	/* Guarded by the lock. */
	cl_list_item_t in_ports;
	struct sa_view view;
	uint32_t changes, changes_in_view;
	cl_qlist_t watchers;
	bool retry_is_due; /* of the renewals that failed */
	uint32_t retries;  /* since the SA last changed */
	struct mad_alarm retry;

	cl_mutex_t listening; /* guards the next, and is held while it opens or closes */
	struct sa_listener *listener;
};

bool sa_ports_init(void);

/* Gives a held port. May block. */
ib_api_status_t sa_port_get(ib_net64_t guid, struct sa_port **result);

/* May block. IB_INVALID_PORT_STATE if the port should have an SA, and knows none. */
ib_api_status_t sa_port_view(struct sa_port *port, struct sa_view *view);

/* Says how a request ended. Silence may mean a new subnet manager, of which no event told. */
void sa_port_note(struct sa_port *port, ib_api_status_t outcome);

#define REFUSE_NO_SA(port)                                                                         \
	REFUSE(IB_UNSUPPORTED, "%s: port %u has no SA", __func__, (port)->port_num)
