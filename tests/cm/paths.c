/* Alternate paths, given at the start or loaded later. */
#include "steps.h"

static ib_path_rec_t second_path(void)
{
	ib_path_rec_t path;

	skip_unless(!is_relayed() && here->ca.attr.apm_support && here->ca.attr.num_ports > 1);
	here->config.port_num = there->config.port_num = 2;
	path = path_rec(here, there);
	here->config.port_num = there->config.port_num = 1;
	return path;
}

static struct say lap_from(const struct endpoint *self, ib_path_rec_t path)
{
	return (struct say){
		LAP, .alt_path = path,
		.lap = { .qp_type = RC, .h_qp = self->h_qp, .remote_resp_timeout = 18 }
	};
}

static void migrate(const struct pair *p)
{
	assert_traffic_flows(p);
	assert_soon(endpoint_query(&p->a).apm_state == IB_APM_ARMED);
	assert_ok(ib_force_apm(p->a.h_qp));
	assert_traffic_flows(p);
	assert_int_equal(endpoint_query(&p->a).primary_port, 2);
	assert_soon(endpoint_query(&p->b).primary_port == 2);
}

static struct pair connect_with_alternate(ib_cm_failover_t answer, ib_apr_status_t expected)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct say say = req_from(&p.a, there);
	struct heard heard;

	say.alt_path = second_path();
	say_ok(here, say);
	heard = expect_req(&listener);
	assert_int_equal(heard.req.alt_path.slid, there->ca.ports[1].attr.lid);
	say = rep_from(&p.b, &heard);
	say.rep.failover_accepted = answer;
	say_ok(there, say);
	heard = expect(&p.a, REP);
	assert_int_equal(heard.rep.apr_status, expected);
	say_ok(here, answer_to(&heard, RTU));
	expect(&p.b, RTU);
	return p;
}

PAIR_TEST(alternate_path_of_the_request_is_armed)
{
	struct pair p = connect_with_alternate(IB_FAILOVER_ACCEPT_SUCCESS, IB_AP_SUCCESS);

	migrate(&p);
	disconnect_pair(&p.b, &p.a);
}

PAIR_TEST(declined_alternate_path_is_loaded_by_neither)
{
	struct pair p = connect_with_alternate(IB_FAILOVER_ACCEPT_ERROR, IB_AP_REJECT);

	assert_int_equal(endpoint_query(&p.a).alternate_port, 0);
	assert_int_equal(endpoint_query(&p.b).alternate_port, 0);
}

PAIR_TEST(lap_is_refused_and_then_taken)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct say lap = lap_from(&p.a, second_path()), apr;
	struct heard heard;

	connect_pair(&p, &listener);
	lap.length = IB_LAP_PDATA_SIZE;
	say_ok(here, lap);
	assert_status(try_say(here, lap), IB_INVALID_STATE);
	heard = expect(&p.b, LAP);
	assert_data(&heard, IB_LAP_PDATA_SIZE, IB_LAP_PDATA_SIZE, 0);
	assert_memory_equal(&heard.lap.alt_path.dgid, &lap.alt_path.sgid, sizeof(ib_gid_t));
	say_ok(there, answer_to(&heard, MRA));
	expect(&p.a, MRA);
	apr = answer_to(&heard, APR);
	apr.length = IB_APR_PDATA_SIZE;
	apr.apr = (ib_cm_apr_t){ .apr_status = IB_AP_REDIRECT, .info_length = IB_APR_INFO_SIZE };
	pattern_fill(apr.info.data, IB_APR_INFO_SIZE, 3);
	say_ok(there, apr);
	heard = expect(&p.a, APR);
	assert_that(heard.apr.cm_status == IB_SUCCESS && heard.apr.apr_status == IB_AP_REDIRECT);
	assert_data(&heard, IB_APR_PDATA_SIZE, IB_APR_PDATA_SIZE, 0);
	assert_memory_equal(heard.info, apr.info.data, IB_APR_INFO_SIZE);
	assert_int_equal(endpoint_query(&p.a).alternate_port, 0);

	say_ok(here, lap);
	heard = expect(&p.b, LAP);
	say_ok(there, answer_to(&heard, APR));
	heard = expect(&p.a, APR);
	assert_that(heard.apr.cm_status == IB_SUCCESS && heard.apr.apr_status == IB_AP_SUCCESS);
	migrate(&p);
}

PAIR_TEST(lap_to_a_port_that_the_peer_lacks_is_refused_for_it)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct say lap = lap_from(&p.a, second_path());

	connect_pair(&p, &listener);
	lap.alt_path.dlid = CL_HTON16(0x7777);
	say_ok(here, lap);
	assert_int_equal(expect(&p.a, APR).apr.apr_status, IB_AP_INVALID_LID);
	lap.alt_path.dgid.raw[15] ^= 0x80;
	say_ok(here, lap);
	assert_int_equal(expect(&p.a, APR).apr.apr_status, IB_AP_INVALID_GID);
	expect_silence(there, p.b.events);
}

PAIR_TEST(path_with_a_grh_connects)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct say say = req_from(&p.a, there);
	struct heard heard;

	ib_path_rec_set_hop_flow_raw(&say.path, 9, 0x12345, FALSE);
	heard = request_and_reply(&p, &listener, say);
	say_ok(here, answer_to(&heard, RTU));
	assert_that(endpoint_query(&p.b).primary_av.grh_valid);
	p = (struct pair){ p.b, p.a };
	assert_traffic_flows(&p);
}

PAIR_TEST(crossing_lap_does_not_replace_the_path_that_is_taken)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct say lap = lap_from(&p.a, second_path());
	struct heard heard;

	connect_pair(&p, &listener);
	say_ok(here, lap);
	heard = expect(&p.b, LAP);
	say_ok(there, lap_from(&p.b, path_rec(there, here)));
	say_ok(there, answer_to(&heard, APR));
	assert_int_equal(expect(&p.a, APR).apr.apr_status, IB_AP_SUCCESS);
	assert_int_equal(endpoint_query(&p.b).alternate_port, 2);
}

static void AL_API take_any_path(ib_cm_lap_rec_t *record)
{
	ib_cm_apr(record->h_cm_lap, &(ib_cm_apr_t){ .apr_status = IB_AP_SUCCESS });
}

TEST(endpoint_without_a_qp_can_take_an_alternate_path)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct say lap = lap_from(&p.a, second_path());
	const ib_cep_qp_t told = { .qpn = endpoint_query(&p.b).num };
	ib_cep_handle_t h_cep;
	struct heard heard;

	assert_ok(ib_create_cep(there->ca.h_al, there->ca.attr.ca_guid, NULL, &h_cep));
	say_ok(here, req_from(&p.a, there));
	assert_ok(ib_cep_rep(h_cep, &told, expect_req(&listener).handle,
			     &(ib_cm_rep_t){ .qp_type = RC, .pfn_cm_lap_cb = take_any_path }));
	heard = expect(&p.a, REP);
	say_ok(here, answer_to(&heard, RTU));
	say_ok(here, lap);
	assert_int_equal(expect(&p.a, APR).apr.apr_status, IB_AP_SUCCESS);
}
