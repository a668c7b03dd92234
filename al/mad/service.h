/* A MAD service: one user of a port, with its transaction IDs, its methods and its limits. */
#pragma once

#include "ledger.h"
#include "port.h"

struct _al_mad_svc {
	struct object object;
	struct mad_port *port;
	struct mad_ledger *ledger;
	ib_mad_svc_attr_t attr; /* with the defaults filled in; the lock guards `rmpp` */
	bool takes_any_version; /* so that it can refuse one in its own way */
	/* Only in a service that receives elements. */
	ib_pfn_mad_comp_cb_t element_sent, element_received;

	/* The rest is guarded by the lock. */
	cl_list_item_t in_port;
	uint32_t tid_high;
	bool closed;
	uint32_t callers; /* threads inside ib_call_mad() */
	cl_qlist_t claims, sends, transfers, alarms;
	cl_qlist_t leftovers;  /* events that came too late to run */
	uint32_t backlog;      /* requests that wait for their callback */
	uint32_t held;	       /* packets in unfinished and waiting RMPP receives */
	uint32_t reassembling; /* unfinished RMPP requests */
};

extern const struct object_type mad_svc_type;

/* Leaves the calling function unless the handle is a live service. For the data path. */
#define REQUIRE_SERVICE(handle)                                                                    \
	do {                                                                                       \
		if (unlikely(!object_is(handle, KIND_MAD_SVC)))                                    \
			return object_refuse(handle, &mad_svc_type, __func__);                     \
	} while (0)

static inline bool mad_svc_is_raw(const struct _al_mad_svc *svc)
{
	return svc->attr.svc_type == IB_MAD_SVC_RAW;
}

/* The body of the calls that open a service on a QP. Without the lock. */
ib_api_status_t mad_svc_open_on(ib_qp_handle_t qp, const ib_mad_svc_attr_t *attr,
				const ib_mad_svc_t *for_elements, ib_mad_svc_handle_t *result);

/* Its alarms will not ring. */
void mad_alarms_drop(struct _al_mad_svc *svc);
