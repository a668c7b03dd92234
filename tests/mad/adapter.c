/* What the software HCA never does, from a mock: short packets, no room, and refusals. */
#include "mock_wire.h"
#include "station.h"

#define FULL_LID CL_HTON16(7)
#define OTHER_LID CL_HTON16(8)

static struct {
	_Atomic ib_api_status_t verdict; /* on sends to FULL_LID */
	_Atomic uint32_t sends, tids[64];
} wire;

static ib_api_status_t AL_API wire_send(ib_ci_mad_port_t *port, const ib_ci_mad_send_t *send)
{
	ib_api_status_t verdict = send->p_av->dlid == FULL_LID ? wire.verdict : IB_SUCCESS;

	if (verdict == IB_SUCCESS) {
		wire.tids[wire.sends % 64] =
			(uint32_t)cl_ntoh64(((const ib_mad_t *)send->p_header)->trans_id);
		wire.sends++;
	}
	return verdict;
}

static void close_al(void *h_al)
{
	ib_close_al(h_al);
}

static struct station *open_on_mock(void)
{
	struct station *station = test_alloc(sizeof(*station));
	struct opened_ca ca = { .ports[0].attr.port_guid = MOCK_PORT_GUID(MOCK_GUID, 1) };

	mock_reset();
	mock_wire_attach(wire_send);
	wire.verdict = IB_SUCCESS;
	wire.sends = 0;
	require_ok(ib_ci_open_al(mock_load, &ca.h_al));
	test_defer(close_al, ca.h_al);
	require_ok(ib_open_ca(ca.h_al, MOCK_GUID, NULL, NULL, &ca.h_ca));
	require_ok(ib_alloc_pd(ca.h_ca, IB_PDT_ALIAS, NULL, &ca.h_pd));
	require_ok(
		station_start(station, &ca, &(struct station_spec){ .mgmt_class = PLAIN_CLASS }));
	return station;
}

static void post_to(struct station *station, ib_net16_t lid, uint32_t tid)
{
	assert_ok(ib_post_send_mad(
		station->h_svc,
		new_mad(station, &(ib_mad_peer_t){ .av.dlid = lid }, PLAIN_CLASS, 3, tid, 0)));
}

BARE_TEST(sends_wait_for_room_in_order_and_hold_up_no_other_address)
{
	struct station *station = open_on_mock();

	wire.verdict = IB_INSUFFICIENT_RESOURCES;
	for (uint32_t tid = 1; tid < 20; tid++)
		post_to(station, FULL_LID, tid);
	post_to(station, OTHER_LID, 0);
	assert_int_equal(next_sent(station)->addr.av.dlid, OTHER_LID);
	assert_stays(station->sent.count == 1);
	wire.verdict = IB_SUCCESS;
	post_to(station, FULL_LID, 20);
	assert_soon(station->sent.count == 21);
	for (uint32_t i = 0; i <= 20; i++)
		assert_int_equal(wire.tids[i], i);
}

BARE_TEST(refused_packet_completes_with_an_error)
{
	struct station *station = open_on_mock();

	wire.verdict = IB_INVALID_PKEY;
	post_to(station, FULL_LID, 1);
	assert_int_equal(next_sent(station)->status, IB_WCS_LOCAL_OP_ERR);
}

BARE_TEST(short_or_foreign_request_is_dropped_and_counted)
{
	struct station *station = open_on_mock();
	union packet packet = { .bytes = { 0 } };

	ib_mad_init_new(&packet.mad, PLAIN_CLASS, 1, IB_MAD_METHOD_SEND, 0, 0, 0);
	for (uint32_t length = 1; length < MAD_BLOCK_SIZE; length += 23)
		mock_wire_arrive(&packet, length, 0);
	packet.mad.base_ver = 0x80;
	mock_wire_arrive(&packet, MAD_BLOCK_SIZE, 0);
	ib_mad_init_new(&packet.mad, IB_MCLASS_SUBN_LID, 1, IB_MAD_METHOD_GET, 0, 0, 0);
	mock_wire_arrive(&packet, MAD_BLOCK_SIZE, 0);
	assert_soon(counters_of(station).malformed == 14);
	assert_stays(station->received.count == 0 && wire.sends == 0);
}

BARE_TEST(simulators_short_reply_with_a_bare_active_flag_is_one_mad)
{
	struct station *station = open_on_mock();
	union packet packet = { .bytes = { 0 } };
	ib_mad_send_buf_t *send;
	ib_mad_recv_wc_t *recv;

	assert_ok(ib_create_send_mad(station->h_svc, FALSE, IB_SA_MAD_HDR_SIZE, 0, &send));
	ib_mad_init_new(send->mad, IB_MCLASS_SUBN_ADM, 2, IB_MAD_METHOD_GETTABLE, 0, 0, 0);
	send->resp_expected = TRUE;
	send->timeout_ms = LONG_MS;
	assert_ok(ib_post_send_mad(station->h_svc, send));
	ib_mad_init_response(send->mad, &packet.mad, 0);
	packet.mad.trans_id = cl_hton64((uint64_t)1 << 32);
	packet.rmpp.rmpp_flags = IB_RMPP_FLAG_ACTIVE;
	mock_wire_arrive(&packet, IB_SA_MAD_HDR_SIZE - 1, 0);
	mock_wire_arrive(&packet, 112, 0);
	recv = next_recv(station);
	assert_int_equal(recv->mad_len, 112);
	assert_int_equal(packet_of(recv).bytes[112], 0);
	assert_int_equal(counters_of(station).malformed, 1);
	assert_int_equal(wire.sends, 1);
}
