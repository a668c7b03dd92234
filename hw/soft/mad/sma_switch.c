/*
 * A switch's attributes. Its forwarding tables are what a subnet manager has set; for the embedded
 * one they are worked out when asked for.
 */
#include "groups.h"
#include "inquiry.h"
#include "takeover.h"
#include "topology.h"

#define MULTICAST_BLOCK 32U
#define MULTICAST_BLOCK_MASK 0x1ffU
#define POSITION_SHIFT 28
#define LIFETIME_MASK 0xf8
#define MAPS_ALL_PORTS_AT_ONCE 0x01 /* so that one Set of SL mappings does for 17,000 */

static struct shared_switch *own_switch(const struct inquiry *inquiry)
{
	return switch_of(inquiry->port->node);
}

static ib_net16_t highest_lid(struct subnet *subnet)
{
	struct port_walk walk = { 0 };
	struct endport port;
	uint16_t highest = 0;

	while (subnet_next_port(subnet, &walk, &port))
		if (cl_ntoh16(port.lid) > highest && cl_ntoh16(port.lid) < SWITCH_LIDS)
			highest = cl_ntoh16(port.lid);
	return cl_hton16(highest);
}

ib_net16_t tell_switch_info(const struct inquiry *inquiry)
{
	struct shared_switch *self = own_switch(inquiry);
	ib_switch_info_t *info = inquiry->data;

	*info = self->settings;
	info->life_state |= MAPS_ALL_PORTS_AT_ONCE;
	info->lin_cap = CL_HTON16(SWITCH_LIDS);
	info->mcast_cap = CL_HTON16(SWITCH_MLIDS);
	if (!subnet_is_taken_over(inquiry->subnet))
		info->lin_top = highest_lid(inquiry->subnet);
	if (load_relaxed(&self->has_port_change))
		info->life_state |= IB_SWITCH_PSC;
	return 0;
}

ib_net16_t set_switch_info(const struct inquiry *inquiry)
{
	struct shared_switch *self = own_switch(inquiry);
	const ib_switch_info_t *given = inquiry->given;

	if (cl_ntoh16(given->lin_top) >= SWITCH_LIDS)
		return IB_MAD_STATUS_INVALID_FIELD;
	if (given->life_state & IB_SWITCH_PSC)
		atomic_store(&self->has_port_change, 0);
	self->settings = (ib_switch_info_t){
		.lin_top = given->lin_top,
		.def_port = given->def_port,
		.def_mcast_pri_port = given->def_mcast_pri_port,
		.def_mcast_not_port = given->def_mcast_not_port,
		.life_state = given->life_state & LIFETIME_MASK,
	};
	return 0;
}

/* There is one data lane, so every SL maps to VL 0. */
ib_net16_t tell_lanes(const struct inquiry *inquiry)
{
	uint8_t in_port = (uint8_t)(inquiry->modifier >> 8);
	uint8_t out_port = (uint8_t)inquiry->modifier;

	return in_port > SWITCH_PORTS || out_port > SWITCH_PORTS ? IB_MAD_STATUS_INVALID_FIELD : 0;
}

ib_net16_t tell_unicast_routes(const struct inquiry *inquiry)
{
	uint32_t first = inquiry->modifier * UNICAST_BLOCK;
	uint8_t *ports = inquiry->data;
	struct port_walk walk = { 0 };
	struct endport port;

	if (inquiry->modifier >= SWITCH_LIDS / UNICAST_BLOCK)
		return IB_MAD_STATUS_INVALID_FIELD;
	for (uint32_t i = 0; i < UNICAST_BLOCK; i++)
		ports[i] = own_switch(inquiry)->unicast[first + i] - 1;
	while (!subnet_is_taken_over(inquiry->subnet) &&
	       subnet_next_port(inquiry->subnet, &walk, &port))
		if (cl_ntoh16(port.lid) - first < UNICAST_BLOCK)
			ports[cl_ntoh16(port.lid) - first] =
				topology_toward(inquiry->subnet, inquiry->port->node, &port);
	return 0;
}

ib_net16_t set_unicast_routes(const struct inquiry *inquiry)
{
	const uint8_t *ports = inquiry->given;

	if (inquiry->modifier >= SWITCH_LIDS / UNICAST_BLOCK)
		return IB_MAD_STATUS_INVALID_FIELD;
	if (!takeover_begin(inquiry->agent))
		return IB_MAD_STATUS_UNSUP_METHOD_ATTR;
	for (uint32_t i = 0; i < UNICAST_BLOCK; i++)
		own_switch(inquiry)->unicast[inquiry->modifier * UNICAST_BLOCK + i] = ports[i] + 1;
	return 0;
}

/* A block has 32 MLIDs, and of each the mask of 16 ports at one position. */
static bool named_masks(const struct inquiry *inquiry, uint32_t *first, uint32_t *position)
{
	*first = (inquiry->modifier & MULTICAST_BLOCK_MASK) * MULTICAST_BLOCK;
	*position = inquiry->modifier >> POSITION_SHIFT;
	return *first < SWITCH_MLIDS && *position < SWITCH_MASKS;
}

static uint16_t mask_of_members(const struct inquiry *inquiry, const struct group *group,
				uint32_t position)
{
	struct ledger_cursor cursor = { 0 };
	struct membership member;
	struct endport port;
	uint16_t mask = 0;

	while (groups_next_member(inquiry->subnet, group, &cursor, &member)) {
		uint8_t number =
			subnet_port_by_gid(inquiry->subnet, &member.port_gid, &port)
				? topology_toward(inquiry->subnet, inquiry->port->node, &port)
				: NO_PORT;

		if (number / 16 == position)
			mask |= 1U << number % 16;
	}
	return mask;
}

ib_net16_t tell_multicast_routes(const struct inquiry *inquiry)
{
	ib_net16_t masks[MULTICAST_BLOCK];
	struct group_walk walk = { 0 };
	struct group group;
	uint32_t position;
	uint32_t first;

	if (!named_masks(inquiry, &first, &position))
		return IB_MAD_STATUS_INVALID_FIELD;
	for (uint32_t i = 0; i < MULTICAST_BLOCK; i++)
		masks[i] = cl_hton16(
			load_relaxed(&own_switch(inquiry)->multicast[first + i][position]));
	while (groups_next(inquiry->subnet, &walk, &group)) {
		uint32_t i = cl_ntoh16(group.record.mlid) - IB_LID_MCAST_START_HO - first;

		if (i < MULTICAST_BLOCK)
			masks[i] |= cl_hton16(mask_of_members(inquiry, &group, position));
	}
	memcpy(inquiry->data, masks, sizeof(masks));
	return 0;
}

ib_net16_t set_multicast_routes(const struct inquiry *inquiry)
{
	ib_net16_t masks[MULTICAST_BLOCK];
	uint32_t position;
	uint32_t first;

	if (!named_masks(inquiry, &first, &position))
		return IB_MAD_STATUS_INVALID_FIELD;
	if (!takeover_begin(inquiry->agent))
		return IB_MAD_STATUS_UNSUP_METHOD_ATTR;
	memcpy(masks, inquiry->given, sizeof(masks));
	for (uint32_t i = 0; i < MULTICAST_BLOCK; i++)
		store_relaxed(&own_switch(inquiry)->multicast[first + i][position],
			      cl_ntoh16(masks[i]));
	return 0;
}
