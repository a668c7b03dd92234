/* Disconnecting, and destroying things in mid-connection. */
#include "steps.h"

PAIR_TEST(disconnect_flushes_both_qps_which_connect_again)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);

	for (int round = 0; round < 4; round++) {
		connect_pair(&p, &listener);
		assert_traffic_flows(&p);
		post_recv(&p.a, .id = 1);
		post_recv(&p.b, .id = 2);
		disconnect_pair(round % 2 ? &p.a : &p.b, round % 2 ? &p.b : &p.a);
		assert_int_equal(endpoint_query(&p.a).state, IB_QPS_ERROR);
		assert_int_equal(endpoint_query(&p.b).state, IB_QPS_ERROR);
		expect_flushed(&p.a, 1, IB_WC_RECV);
		expect_flushed(&p.b, 2, IB_WC_RECV);
		assert_status(try_say(here, dreq_from(&p.a)), IB_INVALID_STATE);
	}
}

PAIR_TEST(qp_works_until_the_dreq_is_answered)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);

	connect_pair(&p, &listener);
	say_ok(here, dreq_from(&p.a));
	expect(&p.b, DREQ);
	assert_traffic_flows(&p);
	assert_status(try_say(there, dreq_from(&p.b)), IB_INVALID_STATE);
}

PAIR_TEST(passive_side_may_disconnect_before_the_rtu_has_reached_it)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct heard heard;

	heard = request_and_reply(&p, &listener, req_from(&p.a, there));
	say_ok(there, dreq_from(&p.b));
	expect(&p.b, RTU);
	if (is_relayed()) {
		say_ok(here, answer_to(&heard, RTU));
		heard = expect(&p.a, DREQ);
		say_ok(here, answer_to(&heard, DREP));
	} else {
		expect_rejection(&p.a, IB_REJ_STALE_CONN);
	}
	assert_ok(expect(&p.b, DREP).drep.cm_status);
}

PAIR_TEST(dreq_to_a_side_with_no_callback_is_answered_for_it)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct heard heard;
	struct say say;

	say_ok(here, req_from(&p.a, there));
	heard = expect_req(&listener);
	say = rep_from(&p.b, &heard);
	say.is_deaf = true;
	say_ok(there, say);
	heard = expect(&p.a, REP);
	say_ok(here, answer_to(&heard, RTU));
	say_ok(here, dreq_from(&p.a));
	assert_ok(expect(&p.a, DREP).drep.cm_status);
	assert_int_equal(endpoint_query(&p.b).state, IB_QPS_ERROR);
}

/* The time that `b` will wait for a DREP is also all that `a` has for its RTU, so this may fail. */
static bool connects_hastily(struct pair *p, const struct listener *listener)
{
	struct heard heard;
	struct say req;

	*p = unconnected_pair(RC);
	req = hasty(req_from(&p->a, there));
	req.req.remote_resp_timeout = 22;
	heard = request_and_reply(p, listener, req);
	try_say(here, answer_to(&heard, RTU));
	return listen_for(there, p->b.events, PATIENCE_MS, &heard) && heard.type == RTU;
}

PAIR_TEST(unanswered_dreq_times_out)
{
	struct listener listener = listener_new(there);
	struct heard heard;
	struct pair p;

	skip_unless(!is_relayed());
	assert_soon(connects_hastily(&p, &listener));
	say_ok(there, dreq_from(&p.b));
	heard = expect(&p.b, DREP);
	assert_that(heard.drep.cm_status == IB_TIMEOUT && !heard.has_data);
	assert_int_equal(endpoint_query(&p.b).state, IB_QPS_ERROR);
}

PAIR_TEST(destroying_a_connected_qp_disconnects_it)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct heard heard;

	connect_pair(&p, &listener);
	endpoint_destroy(&p.a);
	heard = expect(&p.b, DREQ);
	say_ok(there, answer_to(&heard, DREP));
	expect_silence(here, p.a.events);
}

PARTNER_TEST(killed_process_s_peers_get_a_dreq_whichever_side_called)
{
	struct host *bystander = host_spawn(&(struct launch){ 0 });
	struct listener mine = listener_new(here);
	struct listener theirs;
	struct pair called = unconnected_pair(RC);
	struct pair accepted = { endpoint_new(there, RC), endpoint_new(here, RC) };
	struct pair lasting = { endpoint_new(bystander, RC), endpoint_new(here, RC) };
	struct heard heard;

	skip_unless(!is_relayed());
	connect_pair(&accepted, &mine);
	connect_pair(&lasting, &mine);
	listener_cancel(&mine, ib_sync_destroy);
	theirs = listener_new(there);
	connect_pair(&called, &theirs);
	post_recv(&called.a, .id = 1);
	host_kill(there);

	heard = expect(&called.a, DREQ);
	say_ok(here, answer_to(&heard, DREP));
	expect_flushed(&called.a, 1, IB_WC_RECV);
	expect(&accepted.b, DREQ);
	expect_silence(here, lasting.b.events);
	assert_traffic_flows(&lasting);
}

PAIR_TEST(destroying_a_qp_that_has_replied_rejects_the_peer)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);

	request_and_reply(&p, &listener, req_from(&p.a, there));
	endpoint_destroy(&p.b);
	expect_rejection(&p.a, IB_REJ_USER_DEFINED);
}

PAIR_TEST(destroying_a_qp_withdraws_its_request)
{
	struct listener listener = listener_new(there);
	struct endpoint a = endpoint_new(here, RC);
	struct heard heard;

	say_ok(here, req_from(&a, there));
	heard = expect_req(&listener);
	endpoint_destroy(&a);
	if (!is_relayed()) {
		assert_soon(try_say(there, answer_to(&heard, MRA)) == IB_INVALID_HANDLE);
		return;
	}
	/* The kernel says nothing of a request until it has been accepted. */
	a = endpoint_new(there, RC);
	say_ok(there, rep_from(&a, &heard));
	expect(&a, REJ);
}

PAIR_TEST(closing_an_instance_ends_its_connections_and_requests)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct endpoint waiting = endpoint_new(here, RC);

	connect_pair(&p, &listener);
	say_ok(here, req_from(&waiting, there));
	expect_req(&listener);
	host_close(there);
	expect(&p.a, DREQ);
	expect_rejection(&waiting, IB_REJ_USER_DEFINED);
}
