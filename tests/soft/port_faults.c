/* Ports that go down or change, and an adapter that goes away. */
#include "alternate.h"
#include "inject.h"

#define NEW_LID CL_HTON16(0x4321)

/* How often each event has come for port 1, by the bit that is its own. */
struct port_events {
	atomic_uint counts[32];
};

static unsigned bit_of(ib_pnp_event_t event)
{
	return (unsigned)__builtin_ctz(event & ~(IB_PNP_CLASS_MASK | IB_PNP_EVENT_CHANGE));
}

static ib_api_status_t AL_API count_event(ib_pnp_rec_t *record)
{
	struct port_events *events = (struct port_events *)(uintptr_t)record->pnp_context;

	if (record->guid == host_port(here)->attr.port_guid)
		events->counts[bit_of(record->pnp_event)]++;
	return IB_SUCCESS;
}

static struct port_events *watch_port(void)
{
	struct port_events *events = test_alloc(sizeof(*events));
	const ib_pnp_req_t request = { IB_PNP_PORT | IB_PNP_FLAG_REG_SYNC, events, count_event };
	ib_pnp_handle_t h_pnp;

	require_ok(ib_reg_pnp(here->ca.h_al, &request, &h_pnp));
	for (size_t i = 0; i < COUNT_OF(events->counts); i++)
		events->counts[i] = 0;
	return events;
}

#define assert_heard(events, event, times) assert_soon((events)->counts[bit_of(event)] == (times))

PAIR_TEST(port_that_is_down_carries_nothing_until_it_is_up)
{
	struct port_events *events = watch_port();
	struct pair datagrams = ud_pair(), patient = rc_pair(), impatient;

	host_make_impatient(here);
	impatient = rc_pair();
	assert_traffic_flows(&impatient);
	inject(IB_SOFT_FAULT_PORT_DOWN, .port_num = 1);
	assert_heard(events, IB_PNP_PORT_DOWN, 1);
	assert_int_equal(port_now(1)->link_state, IB_LINK_DOWN);
	assert_int_equal(port_now(2)->link_state, IB_LINK_ACTIVE);

	post_recv(&datagrams.b, .id = 1, .local = { buffer_new(there, 100) });
	post_send(&datagrams.a, .id = 2);
	expect_done(&datagrams.a, 2, IB_WC_SEND, 0);
	post_recv(&impatient.b, .id = 3);
	post_send(&impatient.a, .id = 4);
	expect_failed(&impatient.a, 4, IB_WC_SEND, IB_WCS_TIMEOUT_RETRY_ERR);
	post_recv(&patient.b, .id = 5);
	post_send(&patient.a, .id = 6);
	assert_no_completion(patient.b.recv_cq);

	inject(IB_SOFT_FAULT_PORT_UP, .port_num = 1);
	assert_heard(events, IB_PNP_PORT_ACTIVE, 1);
	expect_done(&patient.a, 6, IB_WC_SEND, 0);
	expect_done(&patient.b, 5, IB_WC_RECV, 0);
	assert_no_completion(datagrams.b.recv_cq);
	post_send(&datagrams.a, .id = 7);
	expect_done(&datagrams.b, 1, IB_WC_RECV, GRH_SIZE);
}

PAIR_TEST(port_answers_to_its_new_lid_alone)
{
	struct port_events *events = watch_port();
	struct pair old;

	host_make_impatient(here);
	old = rc_pair();
	assert_traffic_flows(&old);
	inject(IB_SOFT_FAULT_LID, .port_num = 1, .lid = NEW_LID);
	assert_heard(events, IB_PNP_LID_CHANGE, 1);
	assert_int_equal(port_now(1)->lid, NEW_LID);
	post_recv(&old.b, .id = 1);
	post_send(&old.a, .id = 2);
	expect_failed(&old.a, 2, IB_WC_SEND, IB_WCS_TIMEOUT_RETRY_ERR);

	here->ca.ports[0].attr.lid = there->ca.ports[0].attr.lid = NEW_LID;
	assert_traffic_flows((struct pair[]){ rc_pair() });
	assert_traffic_flows((struct pair[]){ ud_pair() });
}

TEST(connection_ends_with_its_partition)
{
	struct port_events *events = watch_port();
	struct pair p;

	host_make_impatient(here);
	there->config.port_num = 2;
	p = rc_pair();
	assert_traffic_flows(&p);
	inject(IB_SOFT_FAULT_PKEY, .port_num = 1, .pkey_index = 1, .pkey = CL_HTON16(0x8007));
	assert_heard(events, IB_PNP_PKEY_CHANGE, 1);
	assert_int_equal(port_now(1)->p_pkey_table[1], CL_HTON16(0x8007));
	assert_traffic_flows(&p);

	inject(IB_SOFT_FAULT_PKEY, .port_num = 2, .pkey = CL_HTON16(0x8007));
	post_recv(&p.b, .id = 1);
	post_send(&p.a, .id = 2);
	expect_failed(&p.a, 2, IB_WC_SEND, IB_WCS_TIMEOUT_RETRY_ERR);
}

PAIR_TEST(armed_connection_migrates_when_its_port_goes_down)
{
	struct pair p = rc_pair();

	assert_traffic_flows(&p);
	arm_second_ports(&p);
	inject(IB_SOFT_FAULT_PORT_DOWN, .port_num = 1);
	assert_traffic_flows(&p);
	assert_soon(events_seen(here, p.a.events, IB_AE_QP_APM) == 1);
	assert_soon(events_seen(there, p.b.events, IB_AE_QP_APM) == 1);
	assert_int_equal(endpoint_query(&p.a).primary_port, 2);
	assert_int_equal(endpoint_query(&p.b).apm_state, IB_APM_MIGRATED);
	p = (struct pair){ p.b, p.a };
	assert_traffic_flows(&p);
}

TEST(removal_flushes_the_work_and_takes_the_ports_away)
{
	struct port_events *events = watch_port();
	struct pair p = rc_pair();

	post_recv(&p.b, .id = 1);
	inject(IB_SOFT_FAULT_REMOVE);
	expect_flushed(&p.b, 1, IB_WC_RECV);
	assert_heard(events, IB_PNP_PORT_REMOVE, 1);
}

TEST(faults_that_make_no_sense_are_refused)
{
	assert_status(try_inject(IB_SOFT_FAULT_PORT_DOWN, .port_num = 3), IB_INVALID_PORT);
	assert_status(try_inject(IB_SOFT_FAULT_PORT_DOWN, .node = "nobody"), IB_NOT_FOUND);
	assert_status(try_inject(IB_SOFT_FAULT_LID, .port_num = 1), IB_INVALID_LID);
	assert_status(try_inject(IB_SOFT_FAULT_LID, .port_num = 1, .lid = CL_HTON16(0xc000)),
		      IB_INVALID_LID);
	assert_status(try_inject(IB_SOFT_FAULT_LID, .port_num = 1, .lid = port_now(2)->lid),
		      IB_RESOURCE_BUSY);
	assert_status(try_inject(IB_SOFT_FAULT_PKEY, .port_num = 1, .pkey_index = 999),
		      IB_INVALID_PKEY);
	assert_status(try_inject(IB_SOFT_FAULT_PACKETS, .drop = IB_SOFT_RATE_ALL, .repeat = 1),
		      IB_INVALID_SETTING);
	assert_status(try_inject(IB_SOFT_FAULT_REQUEST, .nth = 1), IB_INVALID_SETTING);
	assert_status(try_inject((ib_soft_fault_type_t)99), IB_INVALID_PARAMETER);
	assert_traffic_flows((struct pair[]){ rc_pair() });
}
