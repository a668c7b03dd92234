/* The calls of the interface that IBAL does not offer. docs/porting.md lists them. */
#include "pd.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): the signatures are given */

#define UNSUPPORTED() REFUSE(IB_UNSUPPORTED, "%s is not supported", __func__)

ib_api_status_t AL_API ib_create_ioc(ib_ca_handle_t h_ca, const ib_ioc_profile_t *p_ioc_profile,
				     ib_ioc_handle_t *ph_ioc)
{
	return UNSUPPORTED();
}

ib_api_status_t AL_API ib_destroy_ioc(ib_ioc_handle_t h_ioc)
{
	return UNSUPPORTED();
}

ib_api_status_t AL_API ib_reg_ioc(ib_ioc_handle_t h_ioc)
{
	return UNSUPPORTED();
}

ib_api_status_t AL_API ib_add_svc_entry(ib_ioc_handle_t h_ioc, const ib_svc_entry_t *p_svc_entry,
					ib_svc_handle_t *ph_svc)
{
	return UNSUPPORTED();
}

ib_api_status_t AL_API ib_remove_svc_entry(ib_svc_handle_t h_svc)
{
	return UNSUPPORTED();
}

ib_api_status_t AL_API ib_reject_ioc(ib_al_handle_t h_al, ib_pnp_handle_t h_ioc_event)
{
	return UNSUPPORTED();
}

ib_api_status_t AL_API ib_cm_handoff(ib_cm_handle_t h_cm_req, ib_net64_t svc_id)
{
	return UNSUPPORTED();
}

ib_api_status_t AL_API ib_reg_shmid(ib_pd_handle_t h_pd, const ib_shmid_t shmid,
				    const ib_mr_create_t *p_mr_create, uint64_t *p_vaddr,
				    ib_net32_t *p_lkey, ib_net32_t *p_rkey, ib_mr_handle_t *ph_mr)
{
	REQUIRE_HANDLE(h_pd, &pd_type);
	return UNSUPPORTED();
}

/* NOLINTEND(misc-unused-parameters) */
