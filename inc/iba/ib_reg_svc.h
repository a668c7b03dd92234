/* Publishing a service record. ib_query.h says how requests are sent and answered. */
#pragma once

#include <iba/ib_service_rec.h>
#include <iba/ib_status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _al_reg_svc *ib_reg_svc_handle_t;

typedef struct _ib_reg_svc_rec {
	const void *svc_context;
	ib_reg_svc_handle_t h_reg_svc; /* NULL after a failure */
	ib_api_status_t req_status;    /* IB_REMOTE_ERROR comes with resp_status, the SA's */
	ib_net16_t resp_status;
	ib_service_record_t svc_rec; /* the SA's; after a failure, the request's */
} ib_reg_svc_rec_t;

typedef void(AL_API *ib_pfn_reg_svc_cb_t)(ib_reg_svc_rec_t *p_reg_svc_rec);

typedef struct _ib_reg_svc_req {
	/* A zero GID is the port's, a zero P_Key the default, and a zero lease has no end. */
	ib_service_record_t svc_rec;
	ib_net64_t port_guid;
	uint32_t timeout_ms, retry_cnt;
	ib_al_flags_t flags;
	const void *svc_context;
	ib_net64_t svc_data_mask; /* IB_SR_COMPMASK_SDATA*: the data that counts */
	ib_pfn_reg_svc_cb_t pfn_reg_svc_cb;
} ib_reg_svc_req_t;

/*
 * The record is set again, with what is left of its lease, when the subnet manager changes or asks
 * for it. ph_reg_svc may be NULL; it is set before the callback. When the callback of a failure
 * returns, the library discards the handle. IB_UNSUPPORTED on RoCE.
 */
AL_EXPORT ib_api_status_t AL_API ib_reg_svc(ib_al_handle_t h_al,
					    const ib_reg_svc_req_t *p_reg_svc_req,
					    ib_reg_svc_handle_t *ph_reg_svc);

/*
 * Removes the record, as ib_close_al() does. A registration whose callback has not begun is called
 * off, and has none. See ib_pfn_destroy_cb_t.
 */
AL_EXPORT ib_api_status_t AL_API ib_dereg_svc(ib_reg_svc_handle_t h_reg_svc,
					      ib_pfn_destroy_cb_t pfn_destroy_cb);

#ifdef __cplusplus
}
#endif
