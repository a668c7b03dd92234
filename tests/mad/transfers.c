/* RMPP between services: sizes, two sides, and a relay that spoils one packet at a time. */
#include "gate.h"
#include "station.h"

static void send_and_check(struct station *from, struct station *to, uint8_t mgmt_class,
			   uint32_t tid, uint32_t size)
{
	ib_mad_send_buf_t *send =
		new_mad(from, &to->addr, mgmt_class, IB_MAD_METHOD_SEND, tid, size);
	uint32_t room = MAD_BLOCK_SIZE - send->hdr_len, segments = 0;
	ib_mad_recv_wc_t *recv;

	test_case("class %#x, %u bytes", mgmt_class, size);
	assert_ok(ib_call_mad(from->h_svc, send, NULL));
	recv = next_recv(to);
	assert_that(has_data(recv, size));
	for (const ib_mad_recv_buf_t *buf = recv->recv_buf; buf; buf = buf->p_next)
		assert_int_equal(cl_ntoh32(((ib_rmpp_mad_t *)buf->mad)->seg_num), ++segments);
	assert_int_equal(segments, MAX((size + room - 1) / room, 1));
	assert_status(ib_coalesce_recv_mad(recv, send->mad, recv->mad_len - 1),
		      IB_INSUFFICIENT_MEMORY);
	ib_free_recv_mad(recv);
	assert_ok(ib_free_send_mad(send));
}

static void try_sizes(bool own_qp)
{
	static const uint8_t classes[] = { IB_MCLASS_SUBN_ADM, VENDOR_CLASS, IB_MCLASS_DEV_MGMT };
	static const uint32_t counts[] = { 0, 1, 2, 33, 65, 700 };
	struct station *client = STATION(here, 0, .own_qp = own_qp);

	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		struct station *server = STATION(there, classes[i], .own_qp = own_qp);
		uint32_t room = MAD_BLOCK_SIZE - ib_class_rmpp_hdr_size(classes[i]);

		for (size_t k = 0; k < COUNT_OF(counts); k++)
			for (uint32_t size = MAX(counts[k] * room, 1) - 1;
			     size <= counts[k] * room + 1; size++)
				send_and_check(client, server, classes[i], size, size);
	}
	assert_int_equal(counters_of(client).retries, 0);
}

TEST(sizes_round_the_boundaries_arrive_whole)
{
	try_sizes(false);
}

TEST(own_qps_carry_every_size)
{
	try_sizes(true);
}

TEST(own_qp_works_again_after_a_reset)
{
	struct station *client = STATION(here, 0, .own_qp = true);
	struct station *server = STATION(there, VENDOR_CLASS, .own_qp = true);
	ib_dgrm_info_t info = { host_port(here)->attr.port_guid, IB_QP1_WELL_KNOWN_Q_KEY, 0 };

	send_and_check(client, server, VENDOR_CLASS, 1, 5000);
	assert_ok(ib_modify_qp(client->h_qp, &(ib_qp_mod_t){ .req_state = IB_QPS_RESET }));
	assert_status(ib_call_mad(client->h_svc,
				  new_mad(client, &server->addr, PLAIN_CLASS, 3, 2, 0), NULL),
		      IB_ERROR);
	assert_ok(ib_init_dgrm_svc(client->h_qp, &info));
	assert_ok(ib_init_dgrm_svc(server->h_qp, &info));
	send_and_check(client, server, VENDOR_CLASS, 3, 50000);
}

TEST(rmpp_service_reassembles_any_class)
{
	send_and_check(STATION(here, 0, 1),
		       STATION(there, PLAIN_CLASS, 2, .rmpp_in_any_class = true), PLAIN_CLASS, 1,
		       999);
}

TEST(one_id_may_be_used_again_for_other_data)
{
	struct station *client = STATION(here, 0, 1);
	struct station *server = STATION(there, VENDOR_CLASS, 2);

	for (uint32_t size = 100; size < 1000; size += 100)
		send_and_check(client, server, VENDOR_CLASS, 1, size);
}

TEST(own_qps_repeat_a_two_sided_transfer_under_one_id)
{
	struct station *client = STATION(here, 0, .own_qp = true);
	struct station *server = STATION(there, VENDOR_CLASS, .own_qp = true, .react = answer);
	ib_mad_send_buf_t *send =
		new_mad(client, &server->addr, VENDOR_CLASS, IB_MAD_METHOD_GETMULTI, 1, 20000);

	send->mad->attr_mod = cl_hton32(30000);
	for (int i = 0; i < 3; i++) {
		ib_mad_recv_wc_t *recv;

		assert_ok(ib_call_mad(client->h_svc, send, &recv));
		assert_that(has_data(next_recv(server), 20000) && has_data(recv, 30000));
		assert_int_equal(next_sent(server)->status, IB_WCS_SUCCESS);
	}
}

TEST(many_transfers_at_once_keep_apart)
{
	struct station *client = STATION(here, 0, 1);
	struct station *server = STATION(there, VENDOR_CLASS, 2);

	for (uint32_t tid = 0; tid < 200; tid++)
		assert_ok(
			ib_post_send_mad(client->h_svc, new_mad(client, &server->addr, VENDOR_CLASS,
								3, tid, 20000 + tid)));
	for (uint32_t i = 0; i < 200; i++) {
		const ib_mad_recv_wc_t *recv = next_recv(server);

		assert_that(has_data(recv, 20000 + tid_of(recv)));
		assert_int_equal(next_sent(client)->status, IB_WCS_SUCCESS);
	}
	assert_int_equal(counters_of(client).retries, 0);
}

static bool wait_at_gate(struct station *station, ib_mad_recv_wc_t *recv)
{
	mailbox_put(&station->received, recv);
	gate_pass(station->context);
	return true;
}

TEST(slow_callback_stalls_no_transfer_and_its_backlog_is_bounded)
{
	struct gate *gate = test_alloc(sizeof(*gate));
	struct station *client = STATION(here, 0, 1);
	struct station *slow =
		STATION(there, PLAIN_CLASS, 2, .react = wait_at_gate, .context = gate);
	struct station *server = STATION(there, VENDOR_CLASS, 2);
	ib_mad_send_buf_t *poke = new_mad(client, &slow->addr, PLAIN_CLASS, 3, 1, 0);
	ib_mad_send_buf_t *large = new_mad(client, &server->addr, VENDOR_CLASS, 3, 2, 100000);

	assert_ok(ib_call_mad(client->h_svc, poke, NULL));
	next_recv(slow);
	assert_ok(ib_call_mad(client->h_svc, large, NULL));
	for (int i = 0; i < 4100; i++)
		assert_ok(ib_call_mad(client->h_svc, poke, NULL));
	assert_soon(counters_of(slow).overflowed == 4);
	assert_int_equal(server->received.count, 0);
	gate->open = true;
	assert_that(has_data(next_recv(server), 100000));
	assert_soon(slow->received.count == 1 + 4096);
}

enum fault {
	DROP,
	REPEAT,
	SWAP,
	FAULTS
};

struct relay {
	ib_mad_peer_t ends[2];
	_Atomic uint32_t tid, victim, fault, seen;
	ib_mad_recv_wc_t *held;
};

static void forward(struct station *station, const ib_mad_recv_wc_t *recv)
{
	const struct relay *relay = station->context;
	ib_mad_send_buf_t *send;

	if (ib_create_send_mad(station->h_svc, FALSE, MAD_BLOCK_SIZE, 0, &send) != IB_SUCCESS)
		return;
	cl_memcpy(send->mad, recv->recv_buf->mad, MAD_BLOCK_SIZE);
	send->addr = relay->ends[recv->wc->recv.ud.remote_qp == relay->ends[0].remote_qp];
	ib_post_send_mad(station->h_svc, send);
}

static bool spoil_one(struct station *station, ib_mad_recv_wc_t *recv)
{
	struct relay *relay = station->context;
	bool is_victim = tid_of(recv) == relay->tid && relay->seen++ == relay->victim;
	ib_mad_recv_wc_t *held = relay->held;

	relay->held = is_victim && relay->fault == SWAP ? recv : NULL;
	if (!is_victim || relay->fault == REPEAT)
		forward(station, recv);
	if (is_victim && relay->fault == REPEAT)
		forward(station, recv);
	if (held)
		forward(station, held);
	return true;
}

static bool answer_impatiently(struct station *station, ib_mad_recv_wc_t *recv)
{
	ib_mad_send_buf_t *send;
	ib_mad_peer_t addr;

	ib_get_mad_reply_addr(recv, &addr);
	send = new_mad(station, &addr, VENDOR_CLASS, 0, tid_of(recv), 1100);
	if (!send)
		return false;
	ib_mad_init_response(recv->recv_buf->mad, send->mad, 0);
	send->timeout_ms = 5;
	send->retry_cnt = 2000;
	if (ib_post_send_mad(station->h_svc, send) != IB_SUCCESS)
		ib_free_send_mad(send);
	return false;
}

/* A client that is kept waiting asks again, and the server's second response then finds no taker.
 */
static void require_served(struct station *server, uint32_t tid)
{
	const ib_mad_recv_wc_t *request;
	const ib_mad_send_buf_t *response;

	do
		request = next_recv(server);
	while (tid_of(request) != tid);
	assert_that(has_data(request, 1200));
	do
		response = next_sent(server);
	while ((uint32_t)cl_ntoh64(response->mad->trans_id) != tid ||
	       response->status != IB_WCS_SUCCESS);
}

TEST(own_qps_survive_each_packet_being_dropped_repeated_or_reordered)
{
	/* Each side has 6 segments and 3 ACKs, and one ACK turns the transfer round. */
	const uint32_t packets = 19;
	struct relay *relay = test_alloc(sizeof(*relay));
	struct station *client = STATION(here, 0, .own_qp = true, .rmpp.window = 4);
	struct station *server = STATION(there, VENDOR_CLASS, .own_qp = true, .rmpp.window = 4,
					 .react = answer_impatiently);
	struct station *middle;

	relay->ends[0] = client->addr;
	relay->ends[1] = server->addr;
	middle = STATION(here, 0, .own_qp = true, .raw = true, .frees_sends = true,
			 .react = spoil_one, .context = relay);
	for (uint32_t i = 0; i < packets * FAULTS; i++) {
		ib_mad_send_buf_t *send = new_mad(client, &middle->addr, VENDOR_CLASS,
						  IB_MAD_METHOD_GETMULTI, i, 1200);
		ib_mad_recv_wc_t *recv;

		test_case("fault %u at packet %u", i % FAULTS, i / FAULTS);
		relay->tid = i;
		relay->seen = 0;
		relay->fault = i % FAULTS;
		relay->victim = i / FAULTS;
		send->timeout_ms = 20;
		send->retry_cnt = 500;
		assert_ok(ib_call_mad(client->h_svc, send, &recv));
		assert_that(tid_of(recv) == i && has_data(recv, 1100));
		require_served(server, i);
		assert_that(relay->seen >= packets - 2);
	}
}
