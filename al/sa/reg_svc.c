/* Service records that the program publishes. */
#include "../teardown.h"
#include "standing.h"

#include <complib/cl_timer.h>
#include <iba/ib_reg_svc.h>

#define IDENTITY                                                                                   \
	(IB_SR_COMPMASK_SID | IB_SR_COMPMASK_SGID | IB_SR_COMPMASK_SPKEY | IB_SR_COMPMASK_SKEY)
#define DATA_COMPONENTS CL_HTON64((CL_CONST64(1) << 37) - (1 << 7))

struct _al_reg_svc {
	struct standing standing;
	ib_service_record_t record;
	uint64_t since;
	ib_pfn_reg_svc_cb_t callback;
};

static ib_api_status_t enrol(struct standing *standing)
{
	ib_service_record_t undo = *(const ib_service_record_t *)standing->record;
	size_t identity = offsetof(ib_service_record_t, service_name);

	undo.service_lease = 0;
	cl_memclr((uint8_t *)&undo + identity, sizeof(undo) - identity);
	return standing_share(standing, &undo, NULL);
}

/* Times 2^40 / 10^6, over 2^40: a 32-bit kernel has no 64-bit division. */
static uint64_t in_seconds(uint64_t microseconds)
{
	return (microseconds >> 10) * 1099512 >> 30;
}

/* A renewal must not lengthen a lease, or bring back a record whose lease has ended. */
static bool shorten_lease(const struct standing *standing, const struct sa_view *view, void *copy)
{
	const struct _al_reg_svc *service = (const struct _al_reg_svc *)standing;
	uint64_t age = in_seconds(cl_get_time_stamp() - service->since);
	ib_service_record_t *record = copy;
	uint32_t lease = cl_ntoh32(record->service_lease);

	(void)view;
	if (!standing->established || !lease || lease == IB_SERVICE_LEASE_INFINITE)
		return true;
	record->service_lease = cl_hton32(lease - (uint32_t)age);
	return age < lease;
}

static void tell(struct standing *standing, bool is_first)
{
	struct _al_reg_svc *service = (struct _al_reg_svc *)standing;
	const struct sa_request *request = &standing->request;
	const ib_sa_mad_t *answer = sa_request_answer(request);
	ib_reg_svc_rec_t result = {
		.svc_context = request->object.context,
		.req_status = request->status,
		.resp_status = standing_refusal(standing),
		.svc_rec = service->record,
	};

	if (!is_first)
		return;
	if (answer && request->status == IB_SUCCESS) {
		result.h_reg_svc = service;
		cl_memcpy(&result.svc_rec, answer->data, sizeof(result.svc_rec));
	}
	service->callback(&result);
}

static const struct standing_type registration = {
	.attr_id = IB_MAD_ATTR_SERVICE_RECORD,
	.size = sizeof(ib_service_record_t),
	.answer_size = sizeof(ib_service_record_t),
	.undo_method = IB_MAD_METHOD_DELETE,
	.undo_mask = IDENTITY,
	.enrol = enrol,
	.adjust = shorten_lease,
	.tell = tell,
};

static const struct object_type service_type = {
	.kind = KIND_SA_SERVICE,
	.name = "service registration",
	.size = sizeof(struct _al_reg_svc),
	.bad_handle = IB_INVALID_HANDLE,
	.stop = sa_request_stop,
	.destroy = standing_destroy,
};

static void fill_record(ib_service_record_t *record, const ib_service_record_t *given,
			const struct sa_view *view)
{
	bool name_has_ended = false;

	*record = *given;
	record->resv = 0;
	if (gid_is_zero(&record->service_gid))
		record->service_gid = view->gid;
	if (!record->service_pkey)
		record->service_pkey = IB_DEFAULT_PKEY;
	if (!record->service_lease)
		record->service_lease = IB_SERVICE_LEASE_INFINITE;
	/* The SA compares all 64 bytes of a name. */
	for (size_t i = 0; i < sizeof(record->service_name); i++) {
		name_has_ended |= !record->service_name[i];
		if (name_has_ended)
			record->service_name[i] = 0;
	}
}

ib_api_status_t AL_API ib_reg_svc(ib_al_handle_t h_al, const ib_reg_svc_req_t *p_reg_svc_req,
				  ib_reg_svc_handle_t *ph_reg_svc)
{
	const ib_reg_svc_req_t *req = p_reg_svc_req;
	struct sa_request_spec spec = { .type = &service_type };
	struct _al_reg_svc *service = NULL;
	ib_api_status_t status;
	struct sa_port *port;
	struct sa_view view;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!req)
		return REFUSE_NULL();
	REQUIRE_REQUEST(req->flags, req->pfn_reg_svc_cb);
	status = sa_port_get(req->port_guid, &port);
	if (status != IB_SUCCESS)
		return status;
	spec.parent = &h_al->object;
	spec.context = req->svc_context;
	spec.timeout_ms = req->timeout_ms;
	spec.retry_cnt = req->retry_cnt;
	status = port->svc ? sa_port_view(port, &view) : REFUSE_NO_SA(port);
	if (status == IB_SUCCESS)
		service = standing_begin(port, &spec, &registration, &status);
	object_put(&port->object);
	if (!service)
		return status;

	fill_record(&service->record, &req->svc_rec, &view);
	service->since = cl_get_time_stamp();
	service->callback = req->pfn_reg_svc_cb;
	service->standing.record = &service->record;
	service->standing.mask = IDENTITY | IB_SR_COMPMASK_SLEASE | IB_SR_COMPMASK_SNAME |
				 (req->svc_data_mask & DATA_COMPONENTS);
	if (ph_reg_svc)
		*ph_reg_svc = service;
	standing_start(&service->standing, req->flags);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_dereg_svc(ib_reg_svc_handle_t h_reg_svc,
				    ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_reg_svc, &service_type, pfn_destroy_cb, __func__);
}
