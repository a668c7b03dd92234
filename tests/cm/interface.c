/* The interface's helpers, and its answers to wrong calls. */
#include "steps.h"

BARE_TEST(ip_helpers_give_the_form_of_rdma_cm)
{
	static const uint8_t expected[36] = { 0, 0x40, 0x12,	  0x34, [16] = 10, 0,
					      0, 1,    [32] = 10, 0,	0,	   2 };
	ib_gid_t source, target, seen_source, seen_target;
	ib_cm_ip_hdr_t header;
	uint16_t port = 0;

	assert_that(cl_ntoh64(ib_cm_ip_service_id(IB_CM_IP_TCP, 7174)) == 0x1061c06);
	assert_that(ib_cm_is_ip_service(ib_cm_ip_service_id(IB_CM_IP_UDP, 1)));
	assert_that(!ib_cm_is_ip_service(SERVICE));
	ib_gid_set_ipv4(&source, CL_HTON32(0x0a000001));
	ib_gid_set_ipv4(&target, CL_HTON32(0x0a000002));
	ib_cm_ip_hdr_init(&header, &source, 0x1234, &target);
	assert_memory_equal(&header, expected, sizeof(expected));
	assert_that(ib_cm_ip_hdr_parse(expected, &seen_source, &port, &seen_target));
	assert_memory_equal(&seen_source, &source, sizeof(source));
	assert_memory_equal(&seen_target, &target, sizeof(target));
	assert_int_equal(port, 0x1234);
	header.src_addr[0] = 0x55; /* padding */
	assert_that(ib_cm_ip_hdr_parse((uint8_t *)&header, &seen_source, &port, &seen_target));
	assert_memory_equal(&seen_source, &source, sizeof(source));
	header.ip_version = 0x50;
	assert_that(!ib_cm_ip_hdr_parse((uint8_t *)&header, &source, &port, &target));
}

TEST(missing_arguments_and_dead_handles_are_refused)
{
	const ib_cm_handle_t none = { .h_al = here->ca.h_al, .cid = 12345 };
	ib_listen_handle_t listen;

	assert_status(ib_cm_listen(NULL, &(ib_cm_listen_t){ 0 }, NULL, &listen),
		      IB_INVALID_AL_HANDLE);
	assert_status(ib_cm_listen(none.h_al, NULL, NULL, &listen), IB_INVALID_PARAMETER);
	assert_status(ib_cm_listen(none.h_al, &(ib_cm_listen_t){ 0 }, NULL, &listen),
		      IB_INVALID_SETTING);
	assert_status(ib_cm_cancel(NULL, NULL), IB_INVALID_HANDLE);
	assert_status(ib_cm_req(NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_req(&(ib_cm_req_t){ 0 }), IB_INVALID_SETTING);
	assert_status(ib_cm_rep(none, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_rtu(none, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_rej(none, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_mra(none, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_lap(NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_apr(none, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_dreq(NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_drep(none, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_cm_handoff(none, SERVICE), IB_UNSUPPORTED);
	assert_status(ib_cm_query_peer(none, &(ib_cm_peer_t){ 0 }), IB_INVALID_HANDLE);
	for (enum message type = REP; type <= DREP; type++)
		assert_status(try_say(here, (struct say){ type, .handle = none }),
			      type == LAP || type == DREQ ? IB_INVALID_QP_HANDLE
							  : IB_INVALID_HANDLE);
}

TEST(listen_needs_a_port_and_bytes_within_the_request)
{
	struct listener listener = { here, .spec = { SERVICE, .port_guid = 1 } };

	assert_status(listener_try(&listener), IB_INVALID_GUID);
	listener = (struct listener){ here, .spec = { SERVICE, .ca_guid = 1 } };
	assert_status(listener_try(&listener), IB_INVALID_GUID);
	listener = (struct listener){ here, .spec = { SERVICE, .compare_offset = 91 },
				      .compare = "ab" };
	assert_status(listener_try(&listener), IB_INVALID_SETTING);
	listener.spec.compare_offset = 90;
	assert_ok(listener_try(&listener));
}

#define assert_req_gives(endpoint, change, status)                                                 \
	do {                                                                                       \
		struct say say = req_from(endpoint, there);                                        \
		say.change;                                                                        \
		assert_status(try_say(here, say), status);                                         \
	} while (0)

TEST(wrong_request_is_refused_and_leaves_the_qp_free)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC);

	assert_req_gives(&p.a, req.flags = IB_FLAGS_SYNC, IB_UNSUPPORTED);
	assert_req_gives(&p.a, req.h_qp = NULL, IB_INVALID_QP_HANDLE);
	assert_req_gives(&p.a, req.qp_type = IB_QPT_UNRELIABLE_CONN, IB_INVALID_SETTING);
	assert_req_gives(&p.a, length = IB_REQ_PDATA_SIZE + 1, IB_INVALID_SETTING);
	assert_req_gives(&p.a, path.sgid.raw[15] ^= 0x80, IB_INVALID_GID);
	assert_req_gives(&p.a, path.pkey = CL_HTON16(0x8123), IB_INVALID_PKEY);
	assert_req_gives(&p.a, path.mtu = 0, IB_INVALID_SETTING);
	if (is_relayed())
		assert_req_gives(&p.a, length = 49, IB_UNSUPPORTED);
	if (host_port(here)->attr.transport == RDMA_TRANSPORT_IB)
		assert_req_gives(&p.a, path.slid = CL_HTON16(0x7777), IB_INVALID_LID);
	assert_int_equal(endpoint_query(&p.a).state, IB_QPS_RESET);
	connect_pair(&p, &listener);
	assert_req_gives(&p.a, length = 0, IB_INVALID_STATE);
}

TEST(failed_reply_rejects_the_request)
{
	struct listener listener = listener_new(there);
	struct pair p = unconnected_pair(RC), busy = unconnected_pair(RC);
	const struct {
		struct endpoint qp;
		uint8_t length;
		ib_api_status_t status;
	} cases[] = {
		{ p.b, IB_REP_PDATA_SIZE + 1, IB_INVALID_SETTING },
		{ endpoint_new(there, IB_QPT_UNRELIABLE_DGRM), 0, IB_INVALID_SETTING },
		{ endpoint_new(here, RC), 0, IB_INVALID_QP_HANDLE },
		{ busy.b, 0, IB_INVALID_STATE },
	};

	connect_pair(&busy, &listener);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct heard heard;
		struct say say;

		test_case("case %zu", i);
		say_ok(here, req_from(&p.a, there));
		heard = expect_req(&listener);
		assert_status(try_say(there, answer_to(&heard, RTU)), IB_INVALID_STATE);
		say = rep_from(&cases[i].qp, &heard);
		say.length = cases[i].length;
		assert_status(try_say(there, say), cases[i].status);
		expect_rejection(&p.a, is_relayed() ? IB_REJ_USER_DEFINED : IB_REJ_INSUF_QP);
		assert_status(try_say(there, rep_from(&p.b, &heard)), IB_INVALID_HANDLE);
	}
	assert_traffic_flows(&busy);
}
