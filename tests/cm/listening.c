/* Which requests a listen gets, and what cancelling it does. */
#include "gate.h"
#include "steps.h"

static struct say req_with(const struct endpoint *self, const char *prefix)
{
	struct say say = req_from(self, there);

	(void)snprintf(say.prefix, sizeof(say.prefix), "%s", prefix);
	say.length = (uint8_t)strlen(prefix);
	return say;
}

PAIR_TEST(request_that_nobody_listens_for_is_rejected_once)
{
	struct endpoint a = endpoint_new(here, RC);

	say_ok(here, req_from(&a, there));
	expect_rejection(&a, IB_REJ_INVALID_SID);
	expect_silence(here, a.events);
}

PAIR_TEST(private_data_picks_the_listen)
{
	struct listener red = { there, .spec = { SERVICE, .compare_offset = 2 }, .compare = "red" };
	struct listener tan = { there, .spec = { SERVICE, .compare_offset = 2 }, .compare = "tan" };
	struct endpoint a = endpoint_new(here, RC), b = endpoint_new(here, RC);

	assert_ok(listener_try(&red));
	assert_ok(listener_try(&tan));
	say_ok(here, req_with(&a, "..rex"));
	/* The system's CM has one reason for all that programs reject. */
	expect_rejection(&a, is_relayed() ? IB_REJ_USER_DEFINED : IB_REJ_INVALID_SID);
	say_ok(here, req_with(&a, "..tan"));
	assert_int_equal(expect_req(&tan).peer.qpn, a.attr.num);
	say_ok(here, req_with(&b, "!!red!"));
	assert_int_equal(expect_req(&red).peer.qpn, b.attr.num);
	expect_silence(there, tan.context);
}

TEST(listens_that_could_take_one_request_collide)
{
	struct listener first = { there, .spec.svc_id = SERVICE, .compare = "ab" };
	struct listener second = { here, .spec = { SERVICE, .compare_offset = 1 },
				   .compare = "bc" };
	struct listener all = { here, .spec.svc_id = SERVICE };

	assert_ok(listener_try(&first));
	assert_status(listener_try(&second), IB_RESOURCE_BUSY);
	assert_status(listener_try(&all), IB_RESOURCE_BUSY);
	second.compare[0] = 'x';
	assert_ok(listener_try(&second));
}

TEST(service_id_is_one_process_s_until_that_dies)
{
	struct host *other = host_spawn(&(struct launch){ 0 });
	struct listener mine = { here, .spec.svc_id = SERVICE };

	skip_unless(host_port(other)->attr.port_guid == host_port(here)->attr.port_guid);
	listener_new(other);
	assert_status(listener_try(&mine), IB_RESOURCE_BUSY);
	host_kill(other);
	assert_soon(listener_try(&mine) == IB_SUCCESS);
}

PAIR_TEST(listen_on_one_port_hears_nothing_on_the_other)
{
	struct listener listener = { there, .spec.svc_id = SERVICE };
	struct pair p = unconnected_pair(RC);

	skip_unless(there->ca.attr.num_ports > 1 && !is_relayed());
	listener.spec.port_guid = there->ca.ports[1].attr.port_guid;
	assert_ok(listener_try(&listener));
	say_ok(here, req_from(&p.a, there));
	expect_rejection(&p.a, IB_REJ_INVALID_SID);
	there->config.port_num = 2;
	connect_pair(&p, &listener);
	assert_int_equal(endpoint_query(&p.b).primary_port, 2);
	assert_traffic_flows(&p);
}

PAIR_TEST(listen_on_another_partition_hears_nothing)
{
	struct listener listener = { there, .spec = { SERVICE, .pkey = CL_HTON16(0x8001) } };
	struct endpoint a = endpoint_new(here, RC);

	assert_ok(listener_try(&listener));
	say_ok(here, req_from(&a, there));
	expect(&a, REJ);
	expect_silence(there, listener.context);
}

PAIR_TEST(cancel_leaves_connections_and_handles_alone)
{
	struct listener listener = listener_new(there);
	struct pair old = unconnected_pair(RC), late = unconnected_pair(RC);
	struct endpoint refused = endpoint_new(here, RC);
	struct heard heard;

	connect_pair(&old, &listener);
	say_ok(here, req_from(&late.a, there));
	heard = expect_req(&listener);
	listener_cancel(&listener, ib_sync_destroy);
	say_ok(there, rep_from(&late.b, &heard));
	expect(&late.a, REP);
	say_ok(here, req_from(&refused, there));
	expect_rejection(&refused, IB_REJ_INVALID_SID);
	assert_traffic_flows(&old);
}

PAIR_TEST(service_id_is_free_as_soon_as_cancel_is_called)
{
	struct pair p = unconnected_pair(RC);
	struct listener listener = listener_new(there);

	for (int i = 0; i < 20; i++) {
		listener_cancel(&listener, NULL);
		listener = listener_new(there);
	}
	connect_pair(&p, &listener);
}

struct blocker {
	struct gate gate;
	ib_api_status_t own_cancel;
};

static void AL_API block(ib_cm_req_rec_t *rec)
{
	struct blocker *blocker = (struct blocker *)rec->context;

	blocker->own_cancel = ib_cm_cancel(rec->h_cm_listen, ib_sync_destroy);
	gate_pass(&blocker->gate);
}

TEST(cancel_rejects_the_requests_that_wait_behind_a_callback)
{
	const ib_cm_listen_t spec = { .svc_id = SERVICE, .pfn_cm_req_cb = block };
	struct blocker *blocker = test_alloc(sizeof(*blocker));
	struct pair p = unconnected_pair(RC);
	ib_listen_handle_t listen;

	assert_ok(ib_cm_listen(there->ca.h_al, &spec, blocker, &listen));
	say_ok(here, req_from(&p.a, there));
	assert_soon(blocker->gate.entered == 1);
	assert_status(blocker->own_cancel, IB_INVALID_STATE);
	say_ok(there, req_from(&p.b, there));
	assert_stays(blocker->gate.entered == 1);
	assert_ok(ib_cm_cancel(listen, NULL));
	blocker->gate.open = true;
	expect(&p.b, REJ);
	expect_silence(here, p.a.events);
	assert_int_equal(blocker->gate.entered, 1);
}
