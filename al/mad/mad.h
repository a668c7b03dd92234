/*
 * The MAD layer as the rest of the access layer uses it. A service from mad_svc_open() takes all
 * the calls of ib_mad.h; this adds what a program cannot do. None may be called with al_lock()
 * held.
 */
#pragma once

#include "../device.h"
#include "../instance.h"
#include "timer.h"

#include <iba/ib_ci_mad.h>

/* Sets up a process's MAD layer, and forgets any that was inherited. */
bool mad_init(void);

/* Frees an instance's pools, and the buffers that were never returned. Its services are gone. */
void mad_close_instance(struct _ib_al *al);

/* The body of ib_create_qp() for IB_QPT_MAD. */
ib_api_status_t mad_qp_create(ib_pd_handle_t pd, const ib_qp_create_t *request, const void *context,
			      ib_pfn_event_cb_t event_cb, ib_qp_handle_t *result);

struct mad_svc_spec {
	/* The service dies with any of these, of which one is the device or descends from it. */
	struct object *parents[MAX_PARENTS];
	/* An ancestor, whose closing frees the buffers that are left; or NULL. */
	struct _ib_al *al;
	struct device *device;
	uint8_t port_num, qp;
	ib_mad_svc_attr_t attr;
	/* Claim no methods of the node, but take those that come by way of mad_claim(). */
	bool routed_by_claims;
};

/* May block. *result is set before the first callback. End it with ib_close_mad_svc(). */
ib_api_status_t mad_svc_open(const struct mad_svc_spec *spec, ib_mad_svc_handle_t *result);

/* A node-wide claim on the service's port. These may block. It ends with the service. */
struct mad_claim;
ib_api_status_t mad_claim(ib_mad_svc_handle_t svc, ib_ci_claim_attr_t *attr,
			  struct mad_claim **result);
/* Returns how many equal claims the node still has. */
uint32_t mad_release(ib_mad_svc_handle_t svc, struct mad_claim *claim);

/*
 * Sends 256 bytes once, exactly as they are, with no buffer and no completion. It also works while
 * the service is doomed but not yet destroyed, as does the next.
 */
void mad_send_once(ib_mad_svc_handle_t svc, const ib_mad_peer_t *addr, const void *mad);

/* Takes a posted send back at once. True if no callback will come; false if one has begun. */
bool mad_withdraw(ib_mad_send_buf_t *buf);

/* Makes an element of a receive, for ib_put_mad(), and frees the receive. NULL without memory. */
ib_mad_element_t *mad_element_from(struct _ib_al *al, ib_mad_recv_wc_t *recv);

/* Gives a cleared element of 256 bytes, as ib_put_mad() takes. NULL without memory. */
ib_mad_element_t *mad_element_new(struct _ib_al *al);

/* What ib_call_mad() returns for a send with this status. */
ib_api_status_t mad_outcome(ib_wc_status_t status);

/* Something that waits its turn among the MAD callbacks. The members are the MAD layer's. */
struct mad_event {
	cl_list_item_t in_queue;
	cl_qlist_t *queue; /* NULL unless it is waiting */
	struct _al_mad_svc *svc;
	const struct mad_event_type *type;
};

/* A timer that rings as a callback of a service, and is dropped with it. All zero is unset. */
struct mad_alarm {
	struct mad_event event;
	struct mad_timer timer;
	cl_list_item_t in_svc;
	void (*ring)(struct mad_alarm *alarm);
};

/* Sets or moves it. */
void mad_alarm_set(ib_mad_svc_handle_t svc, struct mad_alarm *alarm, uint64_t delay_us,
		   void (*ring)(struct mad_alarm *alarm));
