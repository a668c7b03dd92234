/* Faults that a tourist brings on its own node, under the walkers' traffic, and then mends. */
#include "tour.h"

#define SPARE_LIDS 0x4000
#define OTHER_PKEY CL_HTON16(0x8007)

/* Each must give one event to the CA and one to plug and play, and show in the attributes. */
static void change(const struct watch *watch, ib_soft_fault_t fault, ib_async_event_t code,
		   ib_pnp_event_t event)
{
	unsigned earlier = watch_count(watch, event);
	const ib_port_attr_t *port;

	ensure(!tour.ca_events.counts[code]);
	ok(ib_soft_inject(tour.h_ca, &fault));
	await(tour.ca_events.counts[code] && watch_count(watch, event) != earlier);
	cl_thread_suspend(draw(3));
	ensure(atomic_exchange(&tour.ca_events.counts[code], 0) == 1);
	ensure(watch_count(watch, event) == earlier + 1);

	port = &query_ca()->p_port_attr[fault.port_num - 1];
	ensure(port->link_state ==
	       (fault.type == IB_SOFT_FAULT_PORT_DOWN ? IB_LINK_DOWN : IB_LINK_ACTIVE));
	ensure(port->lid == fault.lid && port->p_pkey_table[0] == fault.pkey);
}

void change_a_port(void)
{
	const ib_port_attr_t *port = &tour.ports[draw(2)].attr;
	const ib_net16_t lids[] = { cl_hton16(SPARE_LIDS + tour.itinerary.tourist), port->lid };
	const ib_net16_t pkeys[] = { OTHER_PKEY, IB_DEFAULT_PKEY };
	ib_soft_fault_t fault = { .port_num = port->port_num, .lid = lids[1], .pkey = pkeys[1] };
	struct watch watch;

	watch_open(&watch, IB_PNP_PORT, port->port_guid);
	fault.type = IB_SOFT_FAULT_PORT_DOWN;
	change(&watch, fault, IB_AE_PORT_DOWN, IB_PNP_PORT_DOWN);
	fault.type = IB_SOFT_FAULT_PORT_UP;
	change(&watch, fault, IB_AE_PORT_ACTIVE, IB_PNP_PORT_ACTIVE);
	fault.type = IB_SOFT_FAULT_LID;
	for (size_t i = 0; i < COUNT_OF(lids); i++) {
		fault.lid = lids[i];
		change(&watch, fault, IB_AE_LID_CHANGE, IB_PNP_LID_CHANGE);
	}
	fault.type = IB_SOFT_FAULT_PKEY;
	for (size_t i = 0; i < COUNT_OF(pkeys); i++) {
		fault.pkey = pkeys[i];
		change(&watch, fault, IB_AE_PKEY_CHANGE, IB_PNP_PKEY_CHANGE);
	}
	ok(ib_dereg_pnp(watch.h_pnp, ib_sync_destroy));
}

static atomic_uint rejoins;

static void AL_API on_rejoined(ib_mcast_rec_t *rec)
{
	ok(rec->status);
	rejoins++;
}

/* Other tourists may restart it again at any moment, so nothing here can be counted exactly. */
void restart_the_sa(void)
{
	uint32_t name = draw_name();
	ib_net16_t mlid;
	ib_reg_svc_handle_t h_service = publish_service(name);
	ib_mcast_handle_t h_mcast = join_group(name, &mlid);

	ok(ib_watch_mcast(h_mcast, on_rejoined));
	rejoins = 0;
	tour.ca_events.counts[IB_AE_CLIENT_REREGISTER] = 0;
	ok(ib_soft_inject(tour.h_ca, &(ib_soft_fault_t){ .type = IB_SOFT_FAULT_RESTART_SA }));
	await(tour.ca_events.counts[IB_AE_CLIENT_REREGISTER] && rejoins);
	await(count_services(name) == 1);
	ok(ib_leave_mcast(h_mcast, ib_sync_destroy));
	ok(ib_dereg_svc(h_service, ib_sync_destroy));
	ensure(count_services(name) == 0);
}

void remove_the_ca(void)
{
	struct watch watch;

	watch_open(&watch, IB_PNP_CA, tour.ca_guid);
	ok(ib_soft_inject(tour.h_ca, &(ib_soft_fault_t){ .type = IB_SOFT_FAULT_REMOVE }));
	await(tour.ca_events.counts[IB_AE_LOCAL_FATAL] && watch_count(&watch, IB_PNP_CA_REMOVE));
	ok(ib_dereg_pnp(watch.h_pnp, ib_sync_destroy));
	tour.has_lost_ca = true;
}
