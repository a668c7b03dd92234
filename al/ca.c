/* CA handles, and the memory that belongs to one. */
#include "ca.h"

#include "ca_attr.h"
#include "callback.h"
#include "instance.h"
#include "teardown.h"

static void destroy_ca(struct object *object)
{
	struct _ib_ca *ca = (struct _ib_ca *)object;

	memory_disown(&ca->memory, &ca->device->orphans);
}

const struct object_type ca_type = {
	.kind = KIND_CA,
	.name = "CA",
	.size = sizeof(struct _ib_ca),
	.bad_handle = IB_INVALID_CA_HANDLE,
	.hear_parent = event_post,
	.destroy = destroy_ca,
};

ib_api_status_t AL_API ib_open_ca(ib_al_handle_t h_al, ib_net64_t ca_guid,
				  ib_pfn_event_cb_t pfn_ca_event_cb, const void *ca_context,
				  ib_ca_handle_t *ph_ca)
{
	struct object_spec spec = { .type = &ca_type,
				    .context = ca_context,
				    .event_cb = pfn_ca_event_cb };
	ib_api_status_t status;
	struct device *device;
	struct _ib_ca *ca;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!ph_ca)
		return REFUSE_NULL();
	device = device_get(ca_guid);
	if (!device)
		return IB_INVALID_GUID;
	spec.parents[0] = &h_al->object;
	spec.parents[1] = &device->object;
	ca = object_begin(&spec, &status);
	object_put(&device->object);
	if (!ca)
		return status;

	ca->al = h_al;
	ca->device = device;
	memory_owner_init(&ca->memory, device->ci);
	status = read_ca(device, &ca->limits);
	if (status == IB_SUCCESS)
		*ph_ca = ca;
	return object_commit(&ca->object, status);
}

ib_api_status_t AL_API ib_close_ca(ib_ca_handle_t h_ca, ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_ca, &ca_type, pfn_destroy_cb, __func__);
}

ib_api_status_t AL_API ib_query_ca(ib_ca_handle_t h_ca, ib_ca_attr_t *p_ca_attr, uint32_t *p_size)
{
	REQUIRE_HANDLE(h_ca, &ca_type);
	if (!p_size)
		return REFUSE_NULL();
	return ca_attr_query(h_ca->device, p_ca_attr, p_size);
}

ib_api_status_t ca_check_verbs(const struct _ib_ca *ca)
{
	if (!ca->device->ops->create_cq)
		return REFUSE(IB_UNSUPPORTED, "%s carries only MADs", ca->device->ci->info.device);
	return IB_SUCCESS;
}

ib_api_status_t ca_check_port(const struct _ib_ca *ca, uint8_t port_num)
{
	if (port_num == 0 || port_num > ca->limits.num_ports)
		return REFUSE(IB_INVALID_PORT, "there is no port %u: the CA has 1 to %u", port_num,
			      ca->limits.num_ports);
	return IB_SUCCESS;
}

ib_api_status_t ca_read_port(const struct _ib_ca *ca, uint8_t port_num, ib_port_attr_t *attr)
{
	ib_api_status_t status = ca_check_port(ca, port_num);

	return status == IB_SUCCESS ? read_port(ca->device, port_num, attr) : status;
}

static ib_ca_mod_t settings_lacked(const ib_ca_attr_t *limits)
{
	return (limits->bad_qkey_ctr_support ? 0 : IB_CA_MOD_QKEY_CTR) |
	       (limits->bad_pkey_ctr_support ? 0 : IB_CA_MOD_PKEY_CTR) |
	       (limits->shutdown_port_capability ? 0 : IB_CA_MOD_SHUTDOWN_PORT) |
	       (limits->init_type_support ? 0 : IB_CA_MOD_INIT_TYPE_VALUE) |
	       (limits->system_image_guid_support ? 0 : IB_CA_MOD_SYSTEM_IMAGE_GUID);
}

ib_api_status_t AL_API ib_modify_ca(ib_ca_handle_t h_ca, uint8_t port_num, ib_ca_mod_t ca_mod,
				    const ib_port_attr_mod_t *p_port_attr_mod)
{
	ib_api_status_t status;

	REQUIRE_HANDLE(h_ca, &ca_type);
	if (!p_port_attr_mod)
		return REFUSE_NULL();
	status = ca_check_port(h_ca, port_num);
	if (status != IB_SUCCESS)
		return status;
	if (ca_mod & IB_CA_MOD_RESERVED_MASK)
		return REFUSE(IB_INVALID_PARAMETER, "ca_mod %#x has a reserved bit", ca_mod);
	if (!ca_offers(h_ca, IB_CA_FEATURE_MODIFY_CA) || (ca_mod & settings_lacked(&h_ca->limits)))
		return REFUSE_FEATURE(h_ca, "a way to change those settings");
	status =
		h_ca->device->ops->modify_port(h_ca->device->ci, port_num, ca_mod, p_port_attr_mod);
	return adapter_said(status, "modify a port");
}

ib_api_status_t ca_find_port(const struct _ib_ca *ca, ib_net64_t guid, uint8_t *port_num)
{
	for (uint8_t i = 0; i < ca->limits.num_ports; i++) {
		ib_port_attr_t port;
		ib_api_status_t status;

		*port_num = (uint8_t)(i + 1);
		status = ca_read_port(ca, *port_num, &port);
		if (status != IB_SUCCESS || port.port_guid == guid)
			return status;
	}
	return REFUSE(IB_INVALID_GUID, "no port of the CA has that GUID");
}

ib_api_status_t AL_API ib_alloc_mem(ib_ca_handle_t h_ca, size_t size, void **pp_mem)
{
	REQUIRE_HANDLE(h_ca, &ca_type);
	if (!pp_mem)
		return REFUSE_NULL();
	if (size == 0)
		return REFUSE(IB_INVALID_PARAMETER, "%s: the size is 0", __func__);
	return memory_alloc(&h_ca->memory, size, pp_mem);
}

ib_api_status_t AL_API ib_free_mem(ib_ca_handle_t h_ca, void *p_mem)
{
	REQUIRE_HANDLE(h_ca, &ca_type);
	return memory_free(&h_ca->memory, p_mem);
}
