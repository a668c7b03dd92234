/* Address vectors. */
#include "av.h"

#include "address.h"
#include "teardown.h"

static void destroy_av(struct object *object)
{
	((struct _ib_av *)object)->pd->ops->destroy_av(object->ci);
}

static const struct object_type av_type = {
	.kind = KIND_AV,
	.name = "AV",
	.size = sizeof(struct _ib_av),
	.bad_handle = IB_INVALID_AV_HANDLE,
	.destroy = destroy_av,
};

ib_api_status_t av_check(const struct _ib_ca *ca, const ib_av_attr_t *attr, ib_port_attr_t *port)
{
	ib_api_status_t status = ca_read_port(ca, attr->port_num, port);

	if (status != IB_SUCCESS)
		return status;
	return check_address(attr, port->transport == RDMA_TRANSPORT_RDMAOE);
}

/* Gives the address vector a new adapter's side, and destroys any that it had. */
static ib_api_status_t set_address(struct _ib_av *av, const ib_av_attr_t *attr)
{
	ib_port_attr_t port;
	ib_api_status_t status = av_check(av->pd->ca, attr, &port);
	ib_ci_av_t *ci = NULL;

	if (status != IB_SUCCESS)
		return status;
	status = av->pd->ops->create_av(av->pd->object.ci, attr, &ci);
	if (status != IB_SUCCESS)
		return adapter_said(status, "create an address vector");
	if (av->object.created)
		destroy_av(&av->object);
	av->object.ci = ci;
	av->attr = *attr;
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_create_av(ib_pd_handle_t h_pd, const ib_av_attr_t *p_av_attr,
				    ib_av_handle_t *ph_av)
{
	struct object_spec spec = { .type = &av_type };
	ib_api_status_t status;
	struct _ib_av *av;

	REQUIRE_HANDLE(h_pd, &pd_type);
	if (!p_av_attr || !ph_av)
		return REFUSE_NULL();
	spec.parents[0] = &h_pd->object;
	spec.census = &h_pd->ca->device->census.avs;
	spec.limit = h_pd->ca->limits.max_addr_handles;
	av = object_begin(&spec, &status);
	if (!av)
		return status;

	av->pd = h_pd;
	status = set_address(av, p_av_attr);
	if (status == IB_SUCCESS)
		*ph_av = av;
	return object_commit(&av->object, status);
}

ib_api_status_t AL_API ib_query_av(ib_av_handle_t h_av, ib_av_attr_t *p_av_attr,
				   ib_pd_handle_t *ph_pd)
{
	REQUIRE_HANDLE(h_av, &av_type);
	if (!p_av_attr || !ph_pd)
		return REFUSE_NULL();
	*p_av_attr = h_av->attr;
	*ph_pd = h_av->pd;
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_modify_av(ib_av_handle_t h_av, const ib_av_attr_t *p_av_attr)
{
	REQUIRE_HANDLE(h_av, &av_type);
	if (!p_av_attr)
		return REFUSE_NULL();
	return set_address(h_av, p_av_attr);
}

ib_api_status_t AL_API ib_destroy_av(ib_av_handle_t h_av)
{
	return object_destroy(h_av, &av_type, ib_sync_destroy, __func__);
}

static ib_api_status_t name_caller(ib_api_status_t status, uint16_t ctx)
{
	if (status != IB_SUCCESS)
		log_debug("that call had ctx %u", ctx);
	return status;
}

ib_api_status_t AL_API ib_create_av_ctx(ib_pd_handle_t h_pd, const ib_av_attr_t *p_av_attr,
					uint16_t ctx, ib_av_handle_t *ph_av)
{
	return name_caller(ib_create_av(h_pd, p_av_attr, ph_av), ctx);
}

ib_api_status_t AL_API ib_destroy_av_ctx(ib_av_handle_t h_av, uint16_t ctx)
{
	return name_caller(ib_destroy_av(h_av), ctx);
}
