/* The many ways to find a CA and its ports, which must all agree. */
#include "tour.h"

#include <stdlib.h>
#include <string.h>

static void look_up_ca(const struct port *port)
{
	uint32_t size = query_ca()->size;
	ib_ca_attr_t *attr = malloc(size), *copy = malloc(size);
	ib_net64_t guid;
	size_t count = 1;
	ib_ca_info_t info;

	ok(ib_get_ca_guids(tour.h_al, &guid, &count));
	ensure(count == 1 && guid == tour.ca_guid);
	ok(ib_get_ca_by_gid(tour.h_al, &port->gid, &guid));
	ensure(guid == tour.ca_guid);
	ok(ib_query_ca_info(tour.h_al, guid, &info));
	ensure(!strcmp(info.adapter, "soft"));

	ensure(attr && copy);
	ok(ib_query_ca_by_guid(tour.h_al, guid, attr, &size));
	ib_copy_ca_attr(copy, attr);
	free(attr);
	ensure(copy->p_port_attr[port->attr.port_num - 1].lid == port->attr.lid);
	free(copy);
}

static void look_up_port(const struct port *port)
{
	uint8_t port_num = port->attr.port_num;
	const ib_port_attr_mod_t mod = { .cap.snmp = draw(2) };
	ib_smp_t smp = { 0 };
	ib_net64_t guid;

	ok(ib_get_port_by_gid(tour.h_al, &port->gid, &guid));
	ensure(guid == port->attr.port_guid);
	ok(ib_get_guid(tour.h_al, port_num - 1U, IB_PNP_PORT, IB_DEV_PORT_ACTIVE, &guid));
	ensure(guid == port->attr.port_guid);

	ib_mad_init_new((ib_mad_t *)&smp, IB_MCLASS_SUBN_LID, 1, IB_MAD_METHOD_GET, 1,
			IB_MAD_ATTR_NODE_INFO, 0);
	ok(ib_local_mad(tour.h_ca, port_num, &smp, &smp));
	ensure(!smp.status && ((ib_node_info_t *)smp.data)->port_guid == guid);

	ok(ib_modify_ca(tour.h_ca, port_num, IB_CA_MOD_IS_SNMP_SUPPORTED, &mod));
	ensure(!query_ca()->p_port_attr[port_num - 1].cap.snmp == !mod.cap.snmp);
}

static void look_up_process(void)
{
	static ib_soft_entry_t entries[KIB];
	uint32_t count = COUNT_OF(entries), ours = 0;

	ok(ib_soft_list(tour.h_ca, entries, &count));
	for (uint32_t i = 0; i < count; i++)
		ours += entries[i].type == IB_SOFT_ENTRY_PROCESS &&
			entries[i].process_id == process_own_id();
	ensure(ours == 1);
}

void look_up_devices(void)
{
	look_up_ca(&tour.ports[draw(2)]);
	look_up_port(&tour.ports[draw(2)]);
	look_up_process();
}

/* The bit that is an event's own. */
static unsigned bit_of(ib_pnp_event_t event)
{
	return (unsigned)__builtin_ctz(event & ~(IB_PNP_CLASS_MASK | IB_PNP_EVENT_CHANGE));
}

static ib_api_status_t AL_API count_event(ib_pnp_rec_t *record)
{
	struct watch *watch = record->pnp_context;

	if (record->guid == watch->guid || record->pnp_event == IB_PNP_REG_COMPLETE)
		watch->counts[bit_of(record->pnp_event)]++;
	return IB_SUCCESS;
}

void watch_open(struct watch *watch, ib_pnp_class_t class_and_flags, ib_net64_t guid)
{
	const ib_pnp_req_t req = { class_and_flags | IB_PNP_FLAG_REG_COMPLETE, watch, count_event };

	*watch = (struct watch){ .guid = guid };
	ok(ib_reg_pnp(tour.h_al, &req, &watch->h_pnp));
	await(watch_count(watch, IB_PNP_REG_COMPLETE));
}

unsigned watch_count(const struct watch *watch, ib_pnp_event_t event)
{
	return watch->counts[bit_of(event)];
}

void replay_plug_and_play(void)
{
	ib_pnp_class_t flags = draw(2) ? IB_PNP_FLAG_REG_SYNC : 0;
	struct watch ca, port;

	watch_open(&ca, IB_PNP_CA | flags, tour.ca_guid);
	watch_open(&port, IB_PNP_PORT | flags, tour.ports[draw(2)].attr.port_guid);
	ok(ib_dereg_pnp(ca.h_pnp, ib_sync_destroy));
	ok(ib_dereg_pnp(port.h_pnp, ib_sync_destroy));
	ensure(watch_count(&ca, IB_PNP_CA_ADD) == 1 && watch_count(&port, IB_PNP_PORT_ADD) == 1);
	ensure(watch_count(&port, IB_PNP_PORT_ACTIVE) == 1);
	ensure(!watch_count(&port, IB_PNP_PORT_DOWN) && !watch_count(&port, IB_PNP_PORT_REMOVE));
}
