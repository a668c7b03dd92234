/* Protection domains. */
#include "pd.h"

#include "teardown.h"

#define ALL_ACCESS                                                                                 \
	(IB_AC_RDMA_READ | IB_AC_RDMA_WRITE | IB_AC_ATOMIC | IB_AC_LOCAL_WRITE | IB_AC_MW_BIND |   \
	 IB_AC_NOT_CACHABLE)

ib_api_status_t check_access_bits(ib_access_t access)
{
	if (access & ~ALL_ACCESS)
		return REFUSE(IB_INVALID_PERMISSION, "access_ctrl %#x has an unknown bit", access);
	return IB_SUCCESS;
}

static void destroy_pd(struct object *object)
{
	((struct _ib_pd *)object)->ops->dealloc_pd(object->ci);
}

const struct object_type pd_type = {
	.kind = KIND_PD,
	.name = "PD",
	.size = sizeof(struct _ib_pd),
	.bad_handle = IB_INVALID_PD_HANDLE,
	.destroy = destroy_pd,
};

static ib_api_status_t create_pd(struct _ib_ca *ca, const void *context, ib_pd_handle_t *ph_pd)
{
	const struct object_spec spec = {
		.type = &pd_type,
		.parents = { &ca->object },
		.context = context,
		.census = &ca->device->census.pds,
		.limit = ca->limits.max_pds,
	};
	ib_api_status_t status;
	struct _ib_pd *pd = object_begin(&spec, &status);
	ib_ci_pd_t *ci = NULL;

	if (!pd)
		return status;
	pd->ca = ca;
	pd->ops = ca->device->ops;
	status = pd->ops->alloc_pd(ca->device->ci, &ci);
	pd->object.ci = ci;
	if (status == IB_SUCCESS)
		*ph_pd = pd;
	return object_commit(&pd->object, status);
}

ib_api_status_t AL_API ib_alloc_pd(ib_ca_handle_t h_ca, ib_pd_type_t type, const void *pd_context,
				   ib_pd_handle_t *ph_pd)
{
	REQUIRE_HANDLE(h_ca, &ca_type);
	if (!ph_pd)
		return REFUSE_NULL();
	if ((uint32_t)type > IB_PDT_UD)
		return REFUSE(IB_INVALID_PARAMETER, "%s: %u is no type of PD", __func__,
			      (uint32_t)type);
	return create_pd(h_ca, pd_context, ph_pd);
}

ib_api_status_t AL_API ib_dealloc_pd(ib_pd_handle_t h_pd, ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_pd, &pd_type, pfn_destroy_cb, __func__);
}
