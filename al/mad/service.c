/* Opening and closing MAD services, and their claims. */
#include "service.h"

#include "../teardown.h"
#include "engine.h"
#include "reassembly.h"
#include "rmpp.h"
#include "send.h"
#include "special_qp.h"
#include "transmit.h"

#include <complib/cl_thread.h>

#define MAX_OUI 0xffffff
#define MAX_STALL_MS 1000000

struct mad_claim {
	ib_ci_claim_t *ci;
	cl_list_item_t in_svc;
};

ib_api_status_t mad_claim(ib_mad_svc_handle_t svc, ib_ci_claim_attr_t *attr,
			  struct mad_claim **result)
{
	struct mad_claim *claim = cl_malloc(sizeof(*claim));
	ib_api_status_t status;

	if (!claim)
		return REFUSE_NO_MEMORY();
	status = svc->port->ops->claim(svc->port->ci, attr, &claim->ci);
	if (status != IB_SUCCESS) {
		cl_free(claim);
		return adapter_said(status, "make a node-wide claim");
	}
	mad_lock();
	cl_qlist_insert_head(&svc->claims, &claim->in_svc);
	mad_unlock();
	*result = claim;
	return IB_SUCCESS;
}

uint32_t mad_release(ib_mad_svc_handle_t svc, struct mad_claim *claim)
{
	ib_ci_claim_t *ci = claim->ci;

	mad_lock();
	cl_qlist_remove_item(&svc->claims, &claim->in_svc);
	mad_unlock();
	cl_free(claim);
	return svc->port->ops->release(svc->port->ci, ci);
}

static void close_svc(struct object *object)
{
	struct _al_mad_svc *svc = (struct _al_mad_svc *)object;

	mad_enter();
	svc->closed = true;
	cl_qlist_remove_item(&svc->port->services, &svc->in_port);
	mad_sends_cancel(svc);
	mad_transfers_drop(svc);
	mad_alarms_drop(svc);
	mad_events_flush(svc);
	while (svc->callers) {
		mad_unlock();
		cl_thread_suspend(1);
		mad_lock();
	}
	if (cl_is_qlist_empty(&svc->port->services))
		mad_await_strays(svc->port);
	mad_leave();
	while (!cl_is_qlist_empty(&svc->claims))
		mad_release(svc,
			    PARENT_STRUCT(cl_qlist_head(&svc->claims), struct mad_claim, in_svc));
	mad_port_put(svc->port, NULL);
}

const struct object_type mad_svc_type = {
	.kind = KIND_MAD_SVC,
	.name = "MAD service",
	.size = sizeof(struct _al_mad_svc),
	.bad_handle = IB_INVALID_HANDLE,
	.destroy = close_svc,
};

static ib_api_status_t settle_rmpp(ib_rmpp_opts_t *opts)
{
	if ((uint32_t)opts->paylen > IB_RMPP_PAYLEN_WHOLE_SEGMENTS ||
	    opts->window > RMPP_MAX_WINDOW || opts->max_data_len > IB_MAD_MAX_DATA_LEN ||
	    opts->stall_ms > MAX_STALL_MS)
		return REFUSE(IB_INVALID_SETTING,
			      "RMPP takes a paylen of 0 or 1, a window up to %d, a max_data_len up "
			      "to %u and a stall_ms up to %d",
			      RMPP_MAX_WINDOW, IB_MAD_MAX_DATA_LEN, MAX_STALL_MS);
	if (!opts->window)
		opts->window = RMPP_DEFAULT_WINDOW;
	if (!opts->max_data_len)
		opts->max_data_len = 16 << 20;
	if (!opts->max_transfers)
		opts->max_transfers = 256;
	if (!opts->stall_ms)
		opts->stall_ms = 10000;
	return IB_SUCCESS;
}

static bool has_methods(const ib_mad_svc_attr_t *attr)
{
	return attr->method_mask[0] || attr->method_mask[1];
}

static ib_api_status_t settle_attr(ib_mad_svc_attr_t *attr, const struct mad_port *port)
{
	if ((uint32_t)attr->svc_type > IB_MAD_SVC_RAW)
		return REFUSE(IB_INVALID_SETTING, "%u is no type of MAD service",
			      (uint32_t)attr->svc_type);
	if (!attr->pfn_received_cb && (has_methods(attr) || attr->svc_type == IB_MAD_SVC_RAW))
		return REFUSE(IB_INVALID_CALLBACK, "the service needs a receive callback");
	if (has_methods(attr) && ib_class_is_smp(attr->mgmt_class) != port->is_qp0)
		return REFUSE(IB_INVALID_SETTING, "class %#x does not travel on this QP",
			      attr->mgmt_class);
	if (attr->oui > (ib_class_is_vendor_specific_high(attr->mgmt_class) ? MAX_OUI : 0))
		return REFUSE(IB_INVALID_SETTING, "class %#x cannot have the OUI %#x",
			      attr->mgmt_class, attr->oui);
	return settle_rmpp(&attr->rmpp);
}

static bool overlap(const ib_mad_svc_attr_t *a, const ib_mad_svc_attr_t *b)
{
	return a->mgmt_class == b->mgmt_class && a->class_ver == b->class_ver &&
	       (a->oui == b->oui || !a->oui || !b->oui) &&
	       ((a->method_mask[0] & b->method_mask[0]) || (a->method_mask[1] & b->method_mask[1]));
}

static ib_api_status_t join_port(struct _al_mad_svc *svc)
{
	struct mad_port *port = svc->port;
	bool taken = false;

	mad_lock();
	list_for_each(item, &port->services)
		taken |= overlap(&svc->attr,
				 &PARENT_STRUCT(item, struct _al_mad_svc, in_port)->attr);
	if (!taken)
		cl_qlist_insert_tail(&port->services, &svc->in_port);
	if (!port->ops)
		svc->tid_high = ++port->last_tid_high;
	mad_unlock();
	if (taken)
		return REFUSE(IB_RESOURCE_BUSY, "another service has a method of class %#x",
			      svc->attr.mgmt_class);
	return IB_SUCCESS;
}

static ib_api_status_t claim_share(struct _al_mad_svc *svc, bool with_methods)
{
	ib_ci_claim_attr_t attr = { .type = IB_CI_CLAIM_TIDS };
	struct mad_claim *claim;
	ib_api_status_t status = mad_claim(svc, &attr, &claim);

	if (status != IB_SUCCESS)
		return status;
	mad_lock();
	svc->tid_high = attr.u.tid_high;
	mad_unlock();
	if (!with_methods)
		return IB_SUCCESS;
	attr = (ib_ci_claim_attr_t){
		.type = IB_CI_CLAIM_METHODS,
		.u.methods = {
			.mgmt_class = svc->attr.mgmt_class,
			.class_ver = svc->attr.class_ver,
			.oui = svc->attr.oui,
			.mask = { svc->attr.method_mask[0], svc->attr.method_mask[1] },
		},
	};
	return mad_claim(svc, &attr, &claim);
}

/* The service has a use of its port, which a failure gives up. */
static ib_api_status_t start_svc(struct _al_mad_svc *svc, const struct mad_svc_spec *spec,
				 ib_mad_svc_handle_t *result)
{
	ib_mad_svc_handle_t before = *result;
	ib_api_status_t status;

	svc->attr = spec->attr;
	cl_qlist_init(&svc->claims);
	cl_qlist_init(&svc->sends);
	cl_qlist_init(&svc->transfers);
	cl_qlist_init(&svc->alarms);
	cl_qlist_init(&svc->leftovers);
	mad_lock();
	svc->ledger = mad_ledger_of(spec->al);
	mad_unlock();
	status = svc->ledger ? settle_attr(&svc->attr, svc->port) : REFUSE_NO_MEMORY();

	/* The handle is out, and the service listed, before a claim lets packets come. */
	*result = svc;
	if (status == IB_SUCCESS)
		status = join_port(svc);
	if (status != IB_SUCCESS) {
		mad_port_put(svc->port, NULL);
	} else if (svc->port->ops) {
		status = claim_share(svc, has_methods(&svc->attr) && !spec->routed_by_claims);
		if (status != IB_SUCCESS)
			close_svc(&svc->object);
	}
	if (status != IB_SUCCESS)
		*result = before;
	return status;
}

static struct _al_mad_svc *begin_svc(const struct mad_svc_spec *spec, ib_api_status_t *status)
{
	struct object_spec object = { .type = &mad_svc_type, .context = spec->attr.context };

	cl_memcpy((void *)object.parents, (const void *)spec->parents, sizeof(object.parents));
	return object_begin(&object, status);
}

ib_api_status_t mad_svc_open(const struct mad_svc_spec *spec, ib_mad_svc_handle_t *result)
{
	ib_api_status_t status;
	struct _al_mad_svc *svc = begin_svc(spec, &status);

	if (!svc)
		return status;
	svc->takes_any_version = spec->routed_by_claims;
	status = mad_port_get(spec->device, spec->port_num, spec->qp, &svc->port);
	if (status == IB_SUCCESS)
		status = start_svc(svc, spec, result);
	return object_commit(&svc->object, status);
}

ib_api_status_t mad_svc_open_on(ib_qp_handle_t qp, const ib_mad_svc_attr_t *attr,
				const ib_mad_svc_t *for_elements, ib_mad_svc_handle_t *result)
{
	const struct mad_svc_spec spec = {
		.parents = { &qp->object },
		.al = qp->pd->ca->al,
		.attr = *attr,
	};
	struct mad_port *port = mad_port_of(qp);
	struct _al_mad_svc *svc;
	ib_api_status_t status;

	if (!port)
		return REFUSE(IB_INVALID_PARAMETER,
			      "a MAD service needs an alias QP, or one of type IB_QPT_MAD");
	svc = begin_svc(&spec, &status);
	if (!svc)
		return status;
	mad_port_hold(port);
	svc->port = port;
	if (for_elements) {
		svc->element_sent = for_elements->pfn_mad_send_cb;
		svc->element_received = for_elements->pfn_mad_recv_cb;
	}
	return object_commit(&svc->object, start_svc(svc, &spec, result));
}

ib_api_status_t AL_API ib_open_mad_svc(ib_qp_handle_t h_qp, const ib_mad_svc_attr_t *p_attr,
				       ib_mad_svc_handle_t *ph_mad_svc)
{
	REQUIRE_HANDLE(h_qp, &qp_type);
	if (!p_attr || !ph_mad_svc)
		return REFUSE_NULL();
	return mad_svc_open_on(h_qp, p_attr, NULL, ph_mad_svc);
}

ib_api_status_t AL_API ib_close_mad_svc(ib_mad_svc_handle_t h_mad_svc,
					ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_mad_svc, &mad_svc_type, pfn_destroy_cb, __func__);
}

ib_api_status_t AL_API ib_set_mad_svc_rmpp(ib_mad_svc_handle_t h_mad_svc,
					   const ib_rmpp_opts_t *p_opts)
{
	ib_api_status_t status;
	ib_rmpp_opts_t opts;

	REQUIRE_HANDLE(h_mad_svc, &mad_svc_type);
	if (!p_opts)
		return REFUSE_NULL();
	opts = *p_opts;
	status = settle_rmpp(&opts);
	if (status != IB_SUCCESS)
		return status;
	mad_lock();
	h_mad_svc->attr.rmpp = opts;
	mad_unlock();
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_query_mad_svc(ib_mad_svc_handle_t h_mad_svc, ib_mad_svc_info_t *p_info)
{
	REQUIRE_HANDLE(h_mad_svc, &mad_svc_type);
	if (!p_info)
		return REFUSE_NULL();
	mad_lock();
	p_info->tid_high = h_mad_svc->tid_high;
	p_info->rmpp = h_mad_svc->attr.rmpp;
	p_info->counters = h_mad_svc->port->counters;
	mad_unlock();
	return IB_SUCCESS;
}
