/* From the REQ to the RTU. */
#include "steps.h"

#define RELAYED_REQ_DATA 48

static struct say with_data(struct say say, size_t length, uint64_t from)
{
	say.length = (uint8_t)length;
	say.from = from;
	return say;
}

PAIR_TEST(each_message_carries_its_private_data)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	size_t req_length = is_relayed() ? RELAYED_REQ_DATA : IB_REQ_PDATA_SIZE;
	size_t late_length = is_relayed() ? 0 : IB_DREQ_PDATA_SIZE;
	struct heard heard;

	say_ok(here, with_data(req_from(&p.a, there), req_length, 1));
	assert_state(&p.a, IB_QPS_INIT);
	heard = expect_req(&listener);
	assert_data(&heard, req_length, IB_REQ_PDATA_SIZE, 1);
	say_ok(there, with_data(rep_from(&p.b, &heard), IB_REP_PDATA_SIZE, 2));
	assert_state(&p.b, IB_QPS_RTS);
	heard = expect(&p.a, REP);
	assert_data(&heard, IB_REP_PDATA_SIZE, IB_REP_PDATA_SIZE, 2);
	say_ok(here, with_data(answer_to(&heard, RTU), late_length, 3));
	heard = expect(&p.b, RTU);
	assert_data(&heard, late_length, IB_RTU_PDATA_SIZE, 3);
	assert_ptr_equal(heard.rtu.h_qp, p.b.h_qp);

	say_ok(there, with_data(dreq_from(&p.b), late_length, 4));
	heard = expect(&p.a, DREQ);
	assert_data(&heard, late_length, IB_DREQ_PDATA_SIZE, 4);
	say_ok(here, with_data(answer_to(&heard, DREP), late_length, 5));
	heard = expect(&p.b, DREP);
	assert_data(&heard, late_length, IB_DREP_PDATA_SIZE, 5);
}

PAIR_TEST(connected_qps_send_write_and_read_both_ways)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC), back = { p.b, p.a };
	struct buffer ours = buffer_filled(here, 5000, 7), theirs = buffer_new(there, 5000);

	connect_pair(&p, &listener);
	assert_traffic_flows(&p);
	assert_traffic_flows(&back);
	post_send(&p.a, .type = WR_RDMA_WRITE, .local = { ours }, .remote = theirs);
	expect_done(&p.a, 0, IB_WC_RDMA_WRITE, 5000);
	buffer_fill(ours, 99);
	post_send(&p.b, .type = WR_RDMA_READ, .local = { theirs }, .remote = ours);
	expect_done(&p.b, 0, IB_WC_RDMA_READ, 5000);
	assert_holds(theirs, 99);
}

PAIR_TEST(both_qps_get_the_terms_that_were_agreed)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct say say = req_from(&p.a, there);
	ib_qp_attr_t a, b;
	struct heard heard;

	say.req.resp_res = 2;
	say.req.init_depth = 3;
	say.req.retry_cnt = 5;
	say.req.rnr_retry_cnt = 6;
	say_ok(here, say);
	heard = expect_req(&listener);
	assert_int_equal(heard.req.resp_res, 3);
	assert_int_equal(heard.req.rnr_retry_cnt, 6);
	assert_int_equal(heard.req.qp_type, RC);
	assert_ptr_equal(heard.req.h_cm_listen, listener.handle);
	assert_memory_equal(&heard.req.primary_path.sgid, &say.path.dgid, sizeof(ib_gid_t));
	assert_int_equal(heard.req.primary_path.dlid, say.path.slid);
	assert_int_equal(heard.req.alt_path.pkey, 0);
	assert_that(heard.peer.qpn == p.a.attr.num && heard.peer.svc_id == SERVICE);
	assert_that(heard.peer.resp_res == 2 && heard.peer.retry_cnt == 5);
	say = rep_from(&p.b, &heard);
	say.rep.rnr_retry_cnt = 4;
	say_ok(there, say);
	heard = expect(&p.a, REP);
	assert_int_equal(heard.rep.resp_res, 2);
	say_ok(here, answer_to(&heard, RTU));

	a = endpoint_query(&p.a);
	b = endpoint_query(&p.b);
	assert_that(a.dest_num == b.num && b.dest_num == a.num);
	assert_that(a.sq_psn == b.rq_psn && b.sq_psn == a.rq_psn);
	assert_that(a.init_depth == 3 && b.resp_res == 3 && b.init_depth == 2 && a.resp_res == 2);
	assert_that(a.primary_av.conn.rnr_retry_cnt == 4 && b.primary_av.conn.rnr_retry_cnt == 6);
	assert_that(a.primary_av.conn.seq_err_retry_cnt == 5);
	assert_that(b.primary_av.conn.seq_err_retry_cnt == 5);
	assert_int_equal(a.primary_av.conn.path_mtu, b.primary_av.conn.path_mtu);
}

PAIR_TEST(uc_qps_connect)
{
	struct listener listener = listener_new(there);
	struct pair p;

	skip_unless(host_offers(here, IB_CA_FEATURE_UC));
	p = unconnected_pair(IB_QPT_UNRELIABLE_CONN);
	if (is_relayed()) {
		assert_status(try_say(here, req_from(&p.a, there)), IB_UNSUPPORTED);
		return;
	}
	connect_pair(&p, &listener);
	assert_traffic_flows(&p);
}

PAIR_TEST(receives_posted_early_take_data_sent_before_the_rtu)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct buffer ours = buffer_new(here, 64), theirs = buffer_new(there, 64);
	struct heard heard;
	struct say say;

	endpoint_raise(&p.a, &p.b, IB_QPS_INIT);
	post_recv(&p.a, .id = 1, .local = { ours });
	say_ok(here, req_from(&p.a, there));
	heard = expect_req(&listener);
	say = rep_from(&p.b, &heard);
	say.recv = (ib_recv_wr_t){ .wr_id = 2, .num_ds = 1 };
	say.segment = segment_of(theirs);
	say_ok(there, say);
	post_send(&p.b, .id = 3, .local = { buffer_filled(there, 64, 5) });
	heard = expect(&p.a, REP);
	say_ok(here, answer_to(&heard, RTU));
	post_send(&p.a, .id = 4, .local = { buffer_filled(here, 64, 6) });
	expect_done(&p.a, 1, IB_WC_RECV, 64);
	expect_done(&p.b, 2, IB_WC_RECV, 64);
	assert_holds(ours, 5);
	assert_holds(theirs, 6);
}

/* A device tells of the first data only in RTR, so the test puts the QP back there. */
PAIR_TEST(first_data_stands_in_for_an_rtu_that_never_comes)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct heard heard;

	skip_unless(!is_relayed());
	say_ok(here, req_from(&p.a, there));
	heard = expect_req(&listener);
	say_ok(there, rep_from(&p.b, &heard));
	endpoint_force(&p.a, IB_QPS_RESET);
	endpoint_force(&p.b, IB_QPS_RESET);
	endpoint_raise(&p.b, &p.a, IB_QPS_RTR);
	endpoint_raise(&p.a, &p.b, IB_QPS_RTS);
	expect_silence(there, p.b.events);
	assert_traffic_flows(&p);
	heard = expect(&p.b, RTU);
	assert_data(&heard, 0, IB_RTU_PDATA_SIZE, 0);
}

PAIR_TEST(rejected_request_flushes_the_qp_which_can_try_again)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct heard heard;
	struct say say;

	say_ok(here, req_from(&p.a, there));
	post_recv(&p.a, .id = 1);
	heard = expect_req(&listener);
	say = with_data(answer_to(&heard, REJ), IB_REJ_PDATA_SIZE, 8);
	if (!is_relayed()) {
		say.rej.rej_status = IB_REJ_PORT_REDIRECT;
		say.rej.ari_length = IB_ARI_SIZE;
		pattern_fill(say.info.data, IB_ARI_SIZE, 9);
	}
	say_ok(there, say);
	assert_status(try_say(there, rep_from(&p.b, &heard)), IB_INVALID_HANDLE);
	heard = expect(&p.a, REJ);
	assert_int_equal(endpoint_query(&p.a).state, IB_QPS_ERROR);
	assert_that(heard.rej.rej_status == say.rej.rej_status && heard.rej.h_qp == p.a.h_qp);
	assert_int_equal(heard.rej.ari_length, say.rej.ari_length);
	assert_memory_equal(heard.info, say.info.data, IB_ARI_SIZE);
	assert_data(&heard, IB_REJ_PDATA_SIZE, IB_REJ_PDATA_SIZE, 8);
	expect_flushed(&p.a, 1, IB_WC_RECV);
	connect_pair(&p, &listener);
	assert_traffic_flows(&p);
}

PAIR_TEST(rejected_reply_fails_both_qps)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct heard heard;

	heard = request_and_reply(&p, &listener, req_from(&p.a, there));
	say_ok(here, answer_to(&heard, REJ));
	expect_rejection(&p.b, IB_REJ_USER_DEFINED);
	assert_int_equal(endpoint_query(&p.a).state, IB_QPS_ERROR);
	assert_int_equal(endpoint_query(&p.b).state, IB_QPS_ERROR);
}

PAIR_TEST(unanswered_request_times_out_and_is_withdrawn)
{
	struct listener listener = listener_new(there);
	struct endpoint withdrawn = endpoint_new(here, RC), next = endpoint_new(here, RC);
	struct heard heard;

	skip_unless(!is_relayed());
	say_ok(here, hasty(req_from(&withdrawn, there)));
	heard = expect(&withdrawn, REJ);
	assert_that(heard.rej.rej_status == IB_REJ_TIMEOUT && !heard.has_data);

	/* A starved listener may never be told of it, but it hears of the next request after it. */
	say_ok(here, req_from(&next, there));
	heard = expect_req(&listener);
	if (heard.peer.qpn != next.attr.num) {
		assert_int_equal(expect_req(&listener).peer.qpn, next.attr.num);
		assert_status(try_say(there, answer_to(&heard, MRA)), IB_INVALID_HANDLE);
	}
	expect_silence(there, listener.context);
}

PAIR_TEST(unanswered_reply_times_out_on_both_sides)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct say say = hasty(req_from(&p.a, there));
	struct heard rep, heard;

	skip_unless(!is_relayed());
	say.req.remote_resp_timeout = 22;
	rep = request_and_reply(&p, &listener, say);
	heard = expect(&p.b, REJ);
	assert_that(heard.rej.rej_status == IB_REJ_TIMEOUT && !heard.has_data);
	expect_rejection(&p.a, IB_REJ_TIMEOUT);
	assert_status(try_say(here, answer_to(&rep, RTU)), IB_INVALID_HANDLE);
}

PAIR_TEST(mra_reaches_either_side)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);
	struct heard req, rep, mra;

	skip_unless(!is_relayed());
	say_ok(here, req_from(&p.a, there));
	req = expect_req(&listener);
	say_ok(there, with_data(answer_to(&req, MRA), IB_MRA_PDATA_SIZE, 1));
	mra = expect(&p.a, MRA);
	assert_data(&mra, IB_MRA_PDATA_SIZE, IB_MRA_PDATA_SIZE, 1);
	say_ok(there, rep_from(&p.b, &req));
	rep = expect(&p.a, REP);
	say_ok(here, answer_to(&rep, MRA));
	expect(&p.b, MRA);
	say_ok(here, answer_to(&rep, RTU));
	expect(&p.b, RTU);
	assert_status(try_say(here, answer_to(&rep, MRA)), IB_INVALID_STATE);
}

static struct say peer_req(const struct endpoint *self, const struct host *to)
{
	struct say say = req_from(self, to);

	say.is_peer = true;
	return say;
}

static void connect_as_peers(const struct pair *p)
{
	const struct endpoint *passive = &p->a, *active = &p->b;
	struct deadline until = deadline_in(PATIENCE_MS);
	struct heard heard;

	say_ok(p->a.host, peer_req(&p->a, p->b.host));
	expect_silence(p->a.host, p->a.events);
	say_ok(p->b.host, peer_req(&p->b, p->a.host));
	while (!listen_for(passive->host, passive->events, 1, &heard)) {
		const struct endpoint *other = active;

		require(deadline_pause(&until), "neither peer heard the other");
		active = passive;
		passive = other;
	}
	assert_that(heard.type == REQ && !heard.req.h_cm_listen);
	assert_ptr_equal(heard.handle.h_qp, passive->h_qp);
	say_ok(passive->host, rep_from(passive, &heard));
	heard = expect(active, REP);
	say_ok(active->host, answer_to(&heard, RTU));
	expect(passive, RTU);
	assert_traffic_flows(p);
	disconnect_pair(&p->a, &p->b);
}

PAIR_TEST(peers_on_one_port_connect)
{
	struct pair p = unconnected_pair(RC);

	if (is_relayed())
		assert_status(try_say(here, peer_req(&p.a, there)), IB_UNSUPPORTED);
	else
		connect_as_peers(&p);
}

TEST(peers_on_two_nodes_connect_whichever_starts)
{
	struct host *theirs;
	struct endpoint a, b;

	skip_unless(!is_relayed());
	theirs = host_spawn(&(struct launch){ .env = { "IBAL_NODE=far" } });
	a = endpoint_new(here, RC);
	b = endpoint_new(theirs, RC);
	connect_as_peers(&(struct pair){ a, b });
	connect_as_peers(&(struct pair){ b, a });
}

PAIR_TEST(ip_service_sees_the_addresses_of_its_client)
{
	struct listener listener = { there,
				     .spec.svc_id = ib_cm_ip_service_id(IB_CM_IP_TCP, 7471) };
	struct pair p = unconnected_pair(RC);
	struct say say = req_from(&p.a, there);
	ib_gid_t source, target;
	struct heard heard;
	uint16_t port;

	assert_ok(listener_try(&listener));
	say.req.svc_id = listener.spec.svc_id;
	say.has_ip_header = true;
	say_ok(here, with_data(say, IB_REQ_PDATA_SIZE, 0));
	heard = expect_req(&listener);
	assert_that(ib_cm_ip_hdr_parse(heard.data, &source, &port, &target));
	assert_memory_equal(&source, &say.path.sgid, sizeof(source));
	assert_memory_equal(&target, &say.path.dgid, sizeof(target));
	assert_int_equal(pattern_match(heard.data + sizeof(ib_cm_ip_hdr_t), 56, 36), 56);
}
