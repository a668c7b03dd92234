/* Finding and describing CAs and ports without opening them. */
#include "address.h"
#include "ca_attr.h"
#include "instance.h"

ib_api_status_t AL_API ib_get_ca_guids(ib_al_handle_t h_al, ib_net64_t *p_guid_array,
				       size_t *p_guid_cnt)
{
	size_t room;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!p_guid_cnt)
		return REFUSE_NULL();
	room = p_guid_array ? *p_guid_cnt : 0;
	*p_guid_cnt = device_guids(p_guid_array, room);
	if (!p_guid_array)
		return IB_INSUFFICIENT_MEMORY;
	if (*p_guid_cnt > room)
		return REFUSE(IB_INSUFFICIENT_MEMORY, "%s: the array needs room for %u", __func__,
			      (unsigned int)*p_guid_cnt);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_query_ca_by_guid(ib_al_handle_t h_al, ib_net64_t ca_guid,
					   ib_ca_attr_t *p_ca_attr, uint32_t *p_size)
{
	struct device *device;
	ib_api_status_t status;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!p_size)
		return REFUSE_NULL();
	device = device_get(ca_guid);
	if (!device)
		return IB_INVALID_GUID;
	status = ca_attr_query(device, p_ca_attr, p_size);
	object_put(&device->object);
	return status;
}

ib_api_status_t AL_API ib_query_ca_info(ib_al_handle_t h_al, ib_net64_t ca_guid,
					ib_ca_info_t *p_info)
{
	struct device *device;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!p_info)
		return REFUSE_NULL();
	device = device_get(ca_guid);
	if (!device)
		return IB_INVALID_GUID;
	*p_info = device->ci->info;
	object_put(&device->object);
	return IB_SUCCESS;
}

/* One search through the CAs. `look` returns IB_NOT_DONE to be shown the next. */
struct search {
	ib_api_status_t (*look)(struct search *search, const ib_ca_attr_t *ca);
	bool for_port; /* the answer is a port's GUID, not its CA's */
	ib_net64_t *answer;
	const ib_gid_t *gid;
	uint32_t index;
	bool active_only;
};

static bool counts_places(const struct search *search)
{
	return !search->gid && search->index != (uint32_t)IB_ANY_INDEX;
}

static ib_api_status_t run_search(struct search *search)
{
	ib_api_status_t status = IB_NOT_DONE;

	for (size_t i = 0; status == IB_NOT_DONE; i++) {
		struct device *device = device_get_nth(i);
		ib_ca_attr_t *ca = NULL;

		if (!device)
			break;
		status = ca_attr_new(device, search->gid != NULL, &ca);
		object_put(&device->object);
		if (status == IB_SUCCESS)
			status = search->look(search, ca);
		else if (status != IB_INSUFFICIENT_MEMORY && !counts_places(search))
			status = IB_NOT_DONE; /* a CA that has failed must not hide the others */
		cl_free(ca);
	}
	return status;
}

static ib_api_status_t look_for_gid(struct search *search, const ib_ca_attr_t *ca)
{
	for (uint8_t i = 0; i < ca->num_ports; i++) {
		const ib_port_attr_t *port = &ca->p_port_attr[i];

		for (uint16_t j = 0; j < port->num_gids; j++) {
			if (same_gid(&port->p_gid_table[j], search->gid)) {
				*search->answer = search->for_port ? port->port_guid : ca->ca_guid;
				return IB_SUCCESS;
			}
		}
	}
	return IB_NOT_DONE;
}

static ib_api_status_t find_gid(ib_al_handle_t h_al, struct search *search)
{
	ib_api_status_t status = IB_NOT_DONE;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!search->gid || !search->answer)
		return REFUSE_NULL();
	search->look = look_for_gid;
	if (!gid_is_zero(search->gid))
		status = run_search(search);
	return status == IB_NOT_DONE ? REFUSE(IB_NOT_FOUND, "no local port has the GID") : status;
}

ib_api_status_t AL_API ib_get_ca_by_gid(ib_al_handle_t h_al, const ib_gid_t *p_gid,
					ib_net64_t *p_ca_guid)
{
	return find_gid(h_al, &(struct search){ .gid = p_gid, .answer = p_ca_guid });
}

ib_api_status_t AL_API ib_get_port_by_gid(ib_al_handle_t h_al, const ib_gid_t *p_gid,
					  ib_net64_t *p_port_guid)
{
	return find_gid(h_al,
			&(struct search){ .gid = p_gid, .answer = p_port_guid, .for_port = true });
}

static ib_api_status_t consider(struct search *search, ib_net64_t guid, bool active)
{
	bool any = !counts_places(search);

	if (!any && search->index > 0) {
		search->index--;
		return IB_NOT_DONE;
	}
	if (search->active_only && !active)
		return any ? IB_NOT_DONE
			   : REFUSE(IB_NO_MATCH, "the device at that index is not active");
	*search->answer = guid;
	return IB_SUCCESS;
}

static ib_api_status_t look_at_index(struct search *search, const ib_ca_attr_t *ca)
{
	ib_api_status_t status = IB_NOT_DONE;
	bool any_active = false;

	for (uint8_t i = 0; i < ca->num_ports && status == IB_NOT_DONE; i++) {
		bool active = ca->p_port_attr[i].link_state == IB_LINK_ACTIVE;

		if (search->for_port)
			status = consider(search, ca->p_port_attr[i].port_guid, active);
		any_active |= active;
	}
	return search->for_port ? status : consider(search, ca->ca_guid, any_active);
}

ib_api_status_t AL_API ib_get_guid(ib_al_handle_t h_al, uint32_t index, ib_pnp_class_t device_type,
				   uint64_t attr_mask, ib_net64_t *p_guid)
{
	ib_api_status_t status;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!p_guid)
		return REFUSE_NULL();
	if (device_type == IB_PNP_IOU || device_type == IB_PNP_IOC)
		return REFUSE(IB_UNSUPPORTED, "%s: I/O controllers are not supported", __func__);
	if (device_type != IB_PNP_CA && device_type != IB_PNP_PORT)
		return REFUSE(IB_INVALID_PARAMETER, "%s: %#x is no class of device", __func__,
			      device_type);
	if (attr_mask & ~(uint64_t)IB_DEV_PORT_ACTIVE)
		return REFUSE(IB_INVALID_PARAMETER, "%s: attr_mask has an unknown bit", __func__);

	status = run_search(&(struct search){
		.look = look_at_index,
		.for_port = device_type == IB_PNP_PORT,
		.answer = p_guid,
		.index = index,
		.active_only = attr_mask != 0,
	});
	if (status != IB_NOT_DONE)
		return status;
	if (index == (uint32_t)IB_ANY_INDEX)
		return REFUSE(IB_NO_MATCH, "%s: no device suits", __func__);
	return REFUSE(IB_INVALID_INDEX, "%s: there is no device %u", __func__, index);
}
