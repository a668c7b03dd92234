/* Requests and responses: matching, time-outs, Busy, cancelling and closing. */
#include "station.h"

static ib_mad_send_buf_t *new_get(const struct station *from, const struct station *to,
				  uint32_t tid)
{
	ib_mad_send_buf_t *send = new_mad(from, &to->addr, PLAIN_CLASS, IB_MAD_METHOD_GET, tid, 20);

	assert_non_null(send);
	send->resp_expected = TRUE;
	return send;
}

static union packet response_to(const ib_mad_recv_wc_t *request, ib_net16_t status)
{
	union packet packet = packet_of(request);

	ib_mad_init_response(&packet.mad, &packet.mad, status);
	return packet;
}

TEST(completion_carries_the_source_and_the_requests_wr_id)
{
	struct station *client = STATION(here, 0, 1);
	struct station *server = STATION(there, PLAIN_CLASS, 2, .react = answer);
	ib_mad_send_buf_t *send = new_get(client, server, 77);
	ib_mad_recv_wc_t *recv;
	ib_mad_svc_info_t info;

	send->wr_id = 0x1234567890;
	send->addr.av.sl = 5;
	assert_ok(ib_post_send_mad(client->h_svc, send));
	recv = next_recv(server);
	assert_ok(ib_query_mad_svc(client->h_svc, &info));
	assert_int_equal(cl_ntoh64(recv->recv_buf->mad->trans_id),
			 (uint64_t)info.tid_high << 32 | 77);
	assert_that(has_data(recv, 20) && !recv->recv_buf->p_next && !recv->wc->p_next);
	assert_int_equal(recv->wc->wr_id, 0);
	assert_int_equal(recv->wc->recv.ud.remote_qp, IB_QP1);
	assert_int_equal(recv->wc->recv.ud.remote_lid, client->addr.av.dlid);
	assert_int_equal(recv->wc->recv.ud.remote_sl, 5);
	assert_false(recv->wc->recv.ud.recv_opt & IB_RECV_OPT_GRH_VALID);

	assert_ptr_equal(next_sent(client), send);
	assert_int_equal(client->received.count, 1);
	recv = next_recv(client);
	assert_int_equal(send->status, IB_WCS_SUCCESS);
	assert_int_equal(recv->wc->wr_id, send->wr_id);
	assert_int_equal(recv->recv_buf->mad->trans_id, cl_hton64(77));
	assert_int_equal(send->mad->trans_id, cl_hton64(77));
}

TEST(grh_arrives_in_place_and_the_answer_finds_its_way_back)
{
	struct station *client = STATION(here, 0, 1);
	struct station *server = STATION(there, PLAIN_CLASS, 2, .react = answer);
	ib_mad_send_buf_t *send = new_get(client, server, 1);
	ib_mad_recv_wc_t *recv;

	send->addr.av.grh_valid = TRUE;
	send->addr.av.grh.src_gid = here->ca.ports[0].gid;
	assert_ok(ib_call_mad(client->h_svc, send, &recv));
	assert_true(recv->wc->recv.ud.recv_opt & IB_RECV_OPT_GRH_VALID);
	assert_memory_equal(&recv->recv_buf->grh->src_gid, &there->ca.ports[1].gid, 16);
}

TEST(response_needs_the_right_id_class_and_source)
{
	struct station *client = STATION(here, 0, 1);
	struct station *server = STATION(there, PLAIN_CLASS, 2, .raw = true);
	struct station *stranger = STATION(there, 0, 1, .own_qp = true, .raw = true);
	union packet good, bad;

	assert_ok(ib_post_send_mad(client->h_svc, new_get(client, server, 5)));
	good = bad = response_to(next_recv(server), 0);
	send_raw(stranger, &client->addr, &good);
	bad.mad.mgmt_class++;
	send_raw(server, &client->addr, &bad);
	bad = good;
	bad.mad.trans_id ^= cl_hton64(1);
	send_raw(server, &client->addr, &bad);
	assert_soon(counters_of(client).unmatched == 3);
	assert_int_equal(client->sent.count, 0);

	send_raw(server, &client->addr, &good);
	send_raw(server, &client->addr, &good);
	assert_int_equal(next_sent(client)->status, IB_WCS_SUCCESS);
	assert_soon(counters_of(client).unmatched == 4);
	assert_stays(client->received.count == 1 && client->sent.count == 1);
}

TEST(two_services_may_use_one_id_at_once)
{
	struct station *first = STATION(here, 0, 1), *second = STATION(here, 0, 1);
	struct station *server = STATION(there, PLAIN_CLASS, 2, .raw = true);
	union packet response;

	assert_ok(ib_post_send_mad(first->h_svc, new_get(first, server, 9)));
	assert_ok(ib_post_send_mad(second->h_svc, new_get(second, server, 9)));
	next_recv(server);
	response = response_to(next_recv(server), 0);
	send_raw(server, &second->addr, &response);
	next_sent(second);
	assert_stays(first->sent.count == 0);
}

TEST(unanswered_request_is_tried_retry_cnt_plus_one_times)
{
	struct station *client = STATION(here, 0, 1);
	struct station *server = STATION(there, PLAIN_CLASS, 2);
	ib_mad_send_buf_t *send = new_get(client, server, 1);
	uint64_t start = cl_get_time_stamp();
	ib_mad_recv_wc_t *recv = NULL;

	send->timeout_ms = 4;
	send->max_timeout_ms = 12;
	send->retry_cnt = 3;
	assert_status(ib_call_mad(client->h_svc, send, &recv), IB_TIMEOUT);
	assert_that(ms_since(start) >= 4 + 8 + 12 + 12 && !recv);
	assert_int_equal(send->status, IB_WCS_TIMEOUT_RETRY_ERR);
	assert_soon(server->received.count == 4);
	assert_int_equal(counters_of(client).retries, 3);
}

TEST(timeout_of_zero_still_waits_for_the_answer)
{
	struct station *client = STATION(here, 0, 1);
	ib_mad_send_buf_t *send = new_get(client, STATION(there, PLAIN_CLASS, 2), 1);
	uint64_t start = cl_get_time_stamp();

	send->timeout_ms = 0;
	assert_ok(ib_post_send_mad(client->h_svc, send));
	assert_int_equal(next_sent(client)->status, IB_WCS_TIMEOUT_RETRY_ERR);
	assert_that(ms_since(start) >= 100);
}

TEST(busy_backs_off_and_retries)
{
	struct station *client = STATION(here, 0, 1);
	struct station *server = STATION(there, PLAIN_CLASS, 2, .raw = true);
	uint64_t start = cl_get_time_stamp();

	assert_ok(ib_post_send_mad(client->h_svc, new_get(client, server, 1)));
	for (int i = 0; i < 4; i++) {
		union packet response =
			response_to(next_recv(server), i < 3 ? IB_MAD_STATUS_BUSY : 0);

		send_raw(server, &client->addr, &response);
	}
	assert_int_equal(next_sent(client)->status, IB_WCS_SUCCESS);
	assert_that(ms_since(start) >= 2 + 4 + 8);
	assert_int_equal(next_recv(client)->recv_buf->mad->status, 0);
	assert_int_equal(counters_of(client).busy, 3);
}

TEST(each_send_completes_once_whether_answered_cancelled_timed_out_or_closed)
{
	enum {
		COUNT = 2000
	};
	struct station *client = STATION(here, 0, 1);
	struct station *server =
		STATION(there, PLAIN_CLASS, 2, .react = answer, .frees_sends = true);
	uint8_t *completions = test_alloc(COUNT);
	uint32_t successes = 0;

	for (uint32_t i = 0; i < COUNT; i++) {
		ib_mad_send_buf_t *send = new_get(client, server, i);

		send->wr_id = i;
		send->timeout_ms = 1 + i % 3;
		send->addr.remote_qkey += i % 5 == 0;
		assert_ok(ib_post_send_mad(client->h_svc, send));
		if (i % 7 == 0)
			ib_cancel_send_mad(client->h_svc, send);
	}
	assert_ok(ib_close_mad_svc(client->h_svc, ib_sync_destroy));
	assert_int_equal(client->sent.count, COUNT);
	for (uint32_t i = 0; i < COUNT; i++) {
		const ib_mad_send_buf_t *send = next_sent(client);

		assert_int_equal(completions[send->wr_id]++, 0);
		successes += send->status == IB_WCS_SUCCESS;
	}
	assert_int_equal(client->received.count, successes);
}

TEST(posted_send_is_the_librarys_until_it_is_cancelled)
{
	struct station *client = STATION(here, 0, 1);
	ib_mad_send_buf_t *send = new_get(client, STATION(there, PLAIN_CLASS, 2), 1);

	assert_ok(ib_post_send_mad(client->h_svc, send));
	assert_status(ib_post_send_mad(client->h_svc, send), IB_RESOURCE_BUSY);
	assert_status(ib_free_send_mad(send), IB_RESOURCE_BUSY);
	assert_ok(ib_cancel_send_mad(client->h_svc, send));
	assert_status(ib_cancel_send_mad(client->h_svc, send), IB_NOT_FOUND);
	assert_int_equal(next_sent(client)->status, IB_WCS_CANCELED);
	assert_ok(ib_free_send_mad(send));
}

struct nested {
	struct station *client;
	ib_mad_send_buf_t *send;
	ib_api_status_t call, close;
};

static bool call_from_callback(struct station *station, ib_mad_recv_wc_t *recv)
{
	struct nested *nested = station->context;
	ib_mad_recv_wc_t *response;

	nested->call = ib_call_mad(nested->client->h_svc, nested->send, &response);
	nested->close = ib_close_mad_svc(station->h_svc, ib_sync_destroy);
	return false;
}

TEST(callback_may_wait_for_a_mad_but_not_for_its_own_service)
{
	struct nested *nested = test_alloc(sizeof(*nested));
	struct station *server =
		STATION(there, PLAIN_CLASS, 2, .react = call_from_callback, .context = nested);

	nested->client = STATION(here, 0, 1);
	nested->send = new_get(nested->client, STATION(there, PLAIN_CLASS, 1), 1);
	nested->send->timeout_ms = 5;
	assert_ok(ib_post_send_mad(nested->client->h_svc, new_get(nested->client, server, 2)));
	next_recv(server);
	assert_status(nested->call, IB_TIMEOUT);
	assert_status(nested->close, IB_INVALID_STATE);
}

static ib_api_status_t call_job(void *args)
{
	const struct nested *nested = args;
	ib_mad_recv_wc_t *response;

	return ib_call_mad(nested->client->h_svc, nested->send, &response);
}

TEST(closing_a_service_ends_a_call_that_waits_in_it)
{
	struct station *server = STATION(there, PLAIN_CLASS, 2);
	struct nested nested = { .client = STATION(here, 0, 1) };

	nested.send = new_get(nested.client, server, 1);
	host_begin(here, call_job, &nested, sizeof(nested));
	next_recv(server);
	assert_ok(ib_destroy_qp(nested.client->h_qp, ib_sync_destroy));
	assert_status(host_finish(here, &nested, sizeof(nested)), IB_CANCELED);
}

TEST(unclaimed_get_is_answered_as_unsupported)
{
	for (int own_qp = 0; own_qp < 2; own_qp++) {
		struct station *client = STATION(here, 0, 1);
		struct station *server = STATION(there, 0, 2, .own_qp = own_qp);
		ib_mad_recv_wc_t *recv;

		assert_ok(ib_call_mad(client->h_svc, new_get(client, server, 1), &recv));
		assert_int_equal(recv->recv_buf->mad->status, IB_MAD_STATUS_UNSUP_METHOD_ATTR);
	}
}

TEST(bad_sends_and_settings_are_refused)
{
	struct station *station = STATION(here, 0, 1);
	ib_mad_svc_handle_t h_svc = station->h_svc;
	ib_mad_send_buf_t *send;

	assert_status(ib_create_send_mad(h_svc, FALSE, 23, 0, &send), IB_INVALID_SETTING);
	assert_status(ib_create_send_mad(h_svc, FALSE, 24, 233, &send), IB_INVALID_SETTING);
	assert_status(ib_create_send_mad(h_svc, FALSE, 24, UINT32_MAX, &send), IB_INVALID_SETTING);
	assert_status(ib_create_send_mad(h_svc, TRUE, 56, IB_MAD_MAX_DATA_LEN + 1, &send),
		      IB_INVALID_SETTING);
	assert_status(ib_create_send_mad(NULL, FALSE, 24, 0, &send), IB_INVALID_HANDLE);
	assert_status(ib_set_mad_svc_rmpp(h_svc, &(ib_rmpp_opts_t){ .window = 257 }),
		      IB_INVALID_SETTING);

	send = new_mad(station, &station->addr, VENDOR_CLASS, IB_MAD_METHOD_SET, 1, 500);
	assert_status(ib_post_send_mad(STATION(there, 0, 1)->h_svc, send), IB_INVALID_PARAMETER);
	send->data_len++;
	assert_status(ib_post_send_mad(h_svc, send), IB_INVALID_SETTING);
	send->data_len--;
	send->mad->mgmt_class = IB_MCLASS_SUBN_ADM;
	assert_status(ib_post_send_mad(h_svc, send), IB_INVALID_SETTING);
	send = new_mad(station, &station->addr, IB_MCLASS_SUBN_LID, IB_MAD_METHOD_GET, 1, 0);
	assert_status(ib_post_send_mad(h_svc, send), IB_INVALID_SETTING);
	assert_ok(ib_free_send_mad(send));
	assert_stays(station->sent.count == 0);
}
