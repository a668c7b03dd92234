/* The completion promises, on each hardware adapter and each simulated card that it drives. */
#include "check.h"
#include "queues.h"

#include <complib/cl_thread.h>
#include <complib/cl_timer.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	DEPTH = 32,
	QPS = 3,
	ROOMY = 2 * DEPTH * QPS,
	SMALL = 15,
	QUIET_US = 10000,
	REMOTE_ACCESS = 0x13,
	POISON = 0xa5,
};

static const struct setting {
	const char *adapter;
	int model;
} settings[] = {
	{ "verbs", CARD_MLX5 }, { "verbs", CARD_MLX5_V0 }, { "verbs", CARD_MLX5_ROCE },
	{ "verbs", CARD_MLX4 }, { "verbs", CARD_MLX4_32 }, { "verbs", CARD_MTHCA },
	{ "mlx5", CARD_MLX5 },	{ "mlx5", CARD_MLX5_V0 },  { "mlx5", CARD_MLX5_ROCE },
	{ "mlx4", CARD_MLX4 },	{ "mlx4", CARD_MLX4_32 },
};

static const struct setting *setting;
static struct queues_shape shape;
static struct our_queues q;

static ib_cqe_format_t format(void)
{
	return card_models[setting->model].format;
}

static bool is_direct(void)
{
	return strcmp(setting->adapter, "verbs") != 0;
}

static void open_queues(uint32_t cq_size, bool datagram)
{
	shape = (struct queues_shape){ setting->model, cq_size,	      QPS,
				       DEPTH,	       .segments = 2, .datagram = datagram };
	our_queues_open(&q, setting->adapter, &shape);
}

static int close_queues(void **state)
{
	if (q.h_al)
		our_queues_close(&q);
	q.h_al = NULL;
	unsetenv("IBAL_CQE_VARIANT");
	return 0;
}

static ib_api_status_t try_send(int qp, uint64_t id, ib_wr_type_t type, uint32_t length)
{
	ib_local_ds_t segments[] = { { 0x1000, length - length / 3, 1 },
				     { 0x9000, length / 3, 1 } };
	ib_send_wr_t wr = { id,
			    .ds_array = segments,
			    .num_ds = 2,
			    .wr_type = type,
			    .send_opt = IB_SEND_OPT_SIGNALED,
			    .dgrm.ud.h_av = q.h_av };

	if (type >= WR_COMPARE_SWAP) {
		wr.num_ds = 1;
		segments[0].length = 8;
	}
	return ib_post_send(q.h_qps[qp], &wr, NULL);
}

static ib_api_status_t try_receive(int qp, uint64_t id)
{
	ib_local_ds_t segment = { 0x1000, 4096, 1 };

	return ib_post_recv(q.h_qps[qp],
			    &(ib_recv_wr_t){ .wr_id = id, .num_ds = 1, .ds_array = &segment },
			    NULL);
}

static void receive(int qp, uint64_t id)
{
	assert_ok(try_receive(qp, id));
	card_complete(q.cards[qp], &(struct card_entry){ CARD_RECEIVE, .length = 100 });
}

static void require_ids(uint64_t first, size_t count, ib_api_status_t status)
{
	ib_wc_t wcs[ROOMY];

	assert_int_equal(poll_into(q.h_cq, wcs, ROOMY, POISON, status), count);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(wcs[i].wr_id, first + i);
		assert_int_equal(wcs[i].status, IB_WCS_SUCCESS);
		assert_int_equal(wcs[i].length, 100);
	}
}

static void require_empty(void)
{
	require_ids(0, 0, IB_NOT_FOUND);
}

/* Keeps the card attending to its doorbell meanwhile. */
static bool is_notified(uint32_t within_us)
{
	for (uint64_t end = cl_get_time_stamp() + within_us; cl_get_time_stamp() < end;) {
		card_attend(q.cards[0]->recv_cq);
		if (cl_waitobj_wait_on(q.h_wait, 500, FALSE) == CL_SUCCESS)
			return true;
	}
	return false;
}

static void require_events(ib_async_event_t code, uint32_t count)
{
	for (uint64_t end = cl_get_time_stamp() + PATIENCE_US;
	     q.events[code] < count && cl_get_time_stamp() < end;)
		cl_thread_suspend(1);
	assert_int_equal(q.events[code], count);
}

static void expect_sender(ib_wc_t *wc, const struct card_entry *e)
{
	wc->recv.ud.recv_opt |= e->grh ? IB_RECV_OPT_GRH_VALID : 0;
	wc->recv.ud.remote_qp = cl_hton32(e->remote_qp);
	wc->recv.ud.pkey_index = QUEUES_PKEY_INDEX;
	wc->valid |= IB_WC_VALID_REMOTE_QP | IB_WC_VALID_PKEY_INDEX;
	if (card_models[setting->model].roce)
		return;
	wc->recv.ud.remote_lid = cl_hton16(e->lid);
	wc->recv.ud.remote_sl = e->sl;
	wc->recv.ud.path_bits = e->path_bits;
	wc->valid |= IB_WC_VALID_REMOTE_LID | IB_WC_VALID_REMOTE_SL | IB_WC_VALID_PATH_BITS;
	if (format() != IB_CQE_MLX4)
		return;
	if (!is_direct() && e->checks.ipv4 && e->checks.ip_ok && e->checks.l4_ok)
		wc->csum_ok = IB_WC_CSUM_IP_GOOD | IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_UDP_GOOD;
	if (is_direct() && e->checks.ipv4 && e->checks.ip_ok)
		wc->csum_ok = IB_WC_CSUM_IP_GOOD;
	if (is_direct() && e->checks.l4_ok && (e->checks.ipv6 || e->checks.ip_ok))
		wc->csum_ok |= e->checks.tcp ? IB_WC_CSUM_TCP_GOOD : IB_WC_CSUM_UDP_GOOD;
	wc->recv.ud.recv_opt |= (ib_recv_opt_t)wc->csum_ok << 8;
	wc->valid |= IB_WC_VALID_CSUM;
}

static void expect_receive(ib_wc_t *wc, const struct card_entry *e)
{
	bool invalidates = e->op == CARD_RECEIVE_INVALIDATE;

	wc->wc_type = e->op == CARD_RECEIVE_WRITE ? IB_WC_RECV_RDMA_WRITE : IB_WC_RECV;
	wc->length = e->length;
	wc->valid = IB_WC_VALID_LENGTH | IB_WC_VALID_RECV_OPT;
	if (e->op != CARD_RECEIVE) {
		wc->recv.conn.recv_opt =
			invalidates ? IB_RECV_OPT_INVALIDATE : IB_RECV_OPT_IMMEDIATE;
		wc->recv.conn.immediate_data = cl_hton32(e->immediate);
		wc->valid |= invalidates ? IB_WC_VALID_INVALIDATE : IB_WC_VALID_IMMEDIATE;
	}
	if (shape.datagram)
		expect_sender(wc, e);
}

/* Posts and completes a random request, and works out every byte of its completion. */
static void make_completion(uint64_t *random, uint64_t id, ib_wc_t *wc)
{
	static const enum card_op sends[] = { CARD_SEND, CARD_WRITE, CARD_READ, CARD_COMPARE_SWAP,
					      CARD_FETCH_ADD };
	int qp = (int)card_random_below(random, QPS);
	bool is_send = card_random_below(random, 2) && (q.h_av || !shape.datagram);
	uint32_t receives = shape.datagram ? 2 : format() == IB_CQE_MTHCA ? 3 : 4;
	uint32_t choice = card_random_below(random, !is_send ? receives : shape.datagram ? 1 : 5);
	struct card_entry e =
		card_random_entry(random, is_send ? sends[choice] : CARD_RECEIVE + choice);
	uint32_t length = choice >= WR_COMPARE_SWAP ? 8 : 3 + card_random_below(random, 4000);

	memset(wc, 0, sizeof(*wc));
	wc->wr_id = id;
	wc->local_qp = cl_hton32(q.cards[qp]->number);
	wc->wc_type = is_send ? (ib_wc_type_t)choice : IB_WC_RECV;
	assert_ok(is_send ? try_send(qp, id, choice, length) : try_receive(qp, id));
	if (!card_random_below(random, 8)) {
		e.syndrome = card_random_below(random, 2) ? CARD_FLUSHED : REMOTE_ACCESS;
		wc->status =
			e.syndrome == CARD_FLUSHED ? IB_WCS_WR_FLUSHED_ERR : IB_WCS_REM_ACCESS_ERR;
		wc->vendor_specific = e.vendor;
		wc->valid = IB_WC_VALID_VENDOR;
	} else if (is_send) {
		wc->length = length;
		wc->valid = IB_WC_VALID_LENGTH;
	} else {
		expect_receive(wc, &e);
	}
	assert_true(card_complete(q.cards[qp], &e));
}

static void require_exact_in_one_variant(uint32_t cq_size, bool datagram)
{
	ib_wc_t expected[DEPTH], wcs[DEPTH];
	uint64_t random = 1, id = 0xfeed000000000000;

	open_queues(cq_size, datagram);
	for (int round = 0; round < 300; round++) {
		uint32_t count = 1 + card_random_below(&random, DEPTH - 1), waiting;

		for (uint32_t i = 0; i < count; i++)
			make_completion(&random, id++, &expected[i]);
		if (round % 5 == 0) {
			assert_ok(ib_peek_cq(q.h_cq, &waiting));
			assert_int_equal(waiting, count);
		}
		for (size_t done = 0; done < count;)
			done += poll_into(q.h_cq, wcs + done,
					  1 + card_random_below(&random, DEPTH - (uint32_t)done),
					  round % 2 ? 0xff : POISON, IB_SUCCESS);
		assert_memory_equal(wcs, expected, count * sizeof(*wcs));
		require_empty();
	}
}

static bool has_variant(ib_cqe_variant_t variant)
{
	static uint8_t entries[2][32];
	ib_net32_t record;
	ib_ci_cq_t *ring;

	if (ib_cqe_create_ring(&(ib_cqe_ring_attr_t){ .format = IB_CQE_MLX4,
						      .variant = variant,
						      .p_entries = entries,
						      .count = 2,
						      .stride = 32,
						      .p_consumer_record = &record },
			       &ring) != IB_SUCCESS)
		return false;
	ib_cqe_destroy_ring(ring);
	return true;
}

static void require_exact_completions(uint32_t cq_size, bool datagram)
{
	static const char *const names[] = { [IB_CQE_SCALAR] = "scalar",
					     [IB_CQE_AVX2] = "avx2",
					     [IB_CQE_AVX512] = "avx512",
					     [IB_CQE_NEON] = "neon" };

	for (ib_cqe_variant_t variant = IB_CQE_SCALAR; variant < COUNT_OF(names); variant++) {
		if (!has_variant(variant))
			continue;
		setenv("IBAL_CQE_VARIANT", names[variant], 1);
		require_exact_in_one_variant(cq_size, datagram);
		close_queues(NULL);
	}
}

static void every_byte_of_a_connected_completion_is_right(void **state)
{
	require_exact_completions(ROOMY, false);
}

static void every_byte_of_a_datagram_completion_is_right(void **state)
{
	require_exact_completions(ROOMY, true);
}

static void cq_smaller_than_its_queues_gives_the_same(void **state)
{
	require_exact_completions(DEPTH, false);
}

static void slots_come_free_when_a_later_completion_is_polled(void **state)
{
	uint32_t waiting;

	open_queues(ROOMY, false);
	for (int i = 0; i < DEPTH; i++) {
		assert_ok(try_send(0, i, WR_SEND, 100));
		assert_ok(try_receive(0, i));
	}
	assert_int_equal(try_receive(0, 0), IB_INSUFFICIENT_RESOURCES);
	for (int i = 0; i < 4; i++)
		card_skip_send(q.cards[0]);
	card_complete(q.cards[0], &(struct card_entry){ .op = CARD_SEND });
	assert_ok(ib_peek_cq(q.h_cq, &waiting));
	assert_int_equal(try_send(0, 0, WR_SEND, 100), IB_INSUFFICIENT_RESOURCES);
	require_ids(4, 1, IB_SUCCESS);
	for (int i = 0; i < 5; i++)
		assert_ok(try_send(0, 0, WR_SEND, 100));
	assert_int_equal(try_send(0, 0, WR_SEND, 100), IB_INSUFFICIENT_RESOURCES);
}

static void long_list_stops_at_the_first_request_that_does_not_fit(void **state)
{
	ib_send_wr_t sends[DEPTH + 2], *failed_send = NULL;
	ib_recv_wr_t receives[DEPTH + 2], *failed_receive = NULL;
	ib_wc_t wcs[2 * DEPTH];

	open_queues(ROOMY, false);
	for (uint64_t i = 0; i < COUNT_OF(sends); i++) {
		bool last = i + 1 == COUNT_OF(sends);

		sends[i] = (ib_send_wr_t){ i, .p_next = last ? NULL : &sends[i + 1] };
		receives[i] =
			(ib_recv_wr_t){ .p_next = last ? NULL : &receives[i + 1], .wr_id = i };
	}
	assert_int_equal(ib_post_send(q.h_qps[0], sends, &failed_send), IB_INSUFFICIENT_RESOURCES);
	assert_ptr_equal(failed_send, &sends[DEPTH]);
	assert_int_equal(ib_post_recv(q.h_qps[0], receives, &failed_receive),
			 IB_INSUFFICIENT_RESOURCES);
	assert_ptr_equal(failed_receive, &receives[DEPTH]);
	for (int i = 0; i < 2 * DEPTH; i++)
		card_complete(q.cards[0], &(struct card_entry){ i % 2 ? CARD_SEND : CARD_RECEIVE,
								.syndrome = CARD_FLUSHED });
	assert_int_equal(poll_into(q.h_cq, wcs, COUNT_OF(wcs), 0, IB_SUCCESS), COUNT_OF(wcs));
	for (size_t i = 0; i < COUNT_OF(wcs); i++)
		assert_int_equal(wcs[i].wr_id, i / 2);
}

static void checksum_request_that_would_be_ignored_is_refused(void **state)
{
	ib_send_wr_t second = { .send_opt = IB_SEND_OPT_TX_IP_CSUM };
	ib_send_wr_t first = { .p_next = &second }, *failed = NULL;

	open_queues(ROOMY, false);
	assert_int_equal(ib_post_send(q.h_qps[0], &first, &failed), IB_UNSUPPORTED);
	assert_ptr_equal(failed, &second);
}

static void completions_outlive_the_reset_and_the_end_of_their_qp(void **state)
{
	ib_av_attr_t path;

	open_queues(ROOMY, false);
	path = our_queues_path(&shape);
	for (int id = 0; id < 6; id++)
		receive(id % QPS, id);
	assert_ok(try_receive(0, 99));
	assert_ok(ib_modify_qp(q.h_qps[0], &(ib_qp_mod_t){ .req_state = IB_QPS_RESET }));
	assert_ok(our_queues_connect(q.h_qps[0], &path));
	receive(0, 6);
	receive(1, 7);
	assert_ok(ib_destroy_qp(q.h_qps[1], ib_sync_destroy));
	receive(2, 8);
	require_ids(0, 9, IB_SUCCESS);

	/* The old completions freed no slot of the queue's new life. */
	for (int i = 0; i < DEPTH; i++)
		assert_ok(try_receive(0, i));
	assert_int_equal(try_receive(0, 0), IB_INSUFFICIENT_RESOURCES);
}

static void entry_of_an_unknown_qp_is_an_error_and_loses_no_neighbour(void **state)
{
	struct card_qp stranger;

	open_queues(ROOMY, false);
	stranger = *q.cards[0];
	stranger.number = stranger.user_index = 0x2f00d;
	if (!card_models[setting->model].entry_version)
		stranger.user_index = 0;
	receive(0, 0);
	receive(1, 1);
	card_complete(&stranger, &(struct card_entry){ .op = CARD_RECEIVE });
	receive(0, 2);
	require_ids(0, 2, IB_ERROR);
	require_ids(2, 1, IB_SUCCESS);
	require_empty();
}

static void overrun_is_reported_and_overwrites_nothing(void **state)
{
	for (uint32_t extra = 1; extra <= 2 * DEPTH; extra *= 8) {
		close_queues(state);
		open_queues(SMALL, false);
		assert_int_equal(q.cq_size, SMALL);
		for (uint32_t id = 0; id < SMALL + extra; id++)
			receive((int)id % QPS, id);
		require_ids(0, SMALL, IB_SUCCESS);
		require_ids(0, 0, IB_OVERFLOW);
		require_events(IB_AE_CQ_OVERFLOW, 1);
	}
}

static void resize_keeps_what_waits(void **state)
{
	uint32_t size = 1000;

	open_queues(SMALL, false);
	for (int id = 0; id < SMALL; id++)
		receive(0, id);
	if (is_direct() || format() == IB_CQE_MTHCA) {
		assert_int_equal(ib_modify_cq(q.h_cq, &size), IB_UNSUPPORTED);
		require_ids(0, SMALL, IB_SUCCESS);
		return;
	}
	assert_ok(ib_modify_cq(q.h_cq, &size));
	for (int id = SMALL; id < 2 * DEPTH; id++)
		receive(1 + id % 2, id);
	require_ids(0, 2 * DEPTH, IB_SUCCESS);
}

static void arming_notifies_once_whenever_the_completion_comes(void **state)
{
	if (format() == IB_CQE_MTHCA) /* the simulated card does not read its arm requests */
		skip();
	open_queues(SMALL, false);
	for (int id = 0; id < 600; id++) {
		if (id % 2)
			receive(0, id);
		for (int i = 0; i <= id % 5 * !(id % 2); i++)
			assert_ok(ib_rearm_cq(q.h_cq, FALSE));
		if (id % 100 == 0)
			assert_false(is_notified(QUIET_US));
		if (id % 2 == 0)
			receive(0, id);
		assert_true(is_notified(PATIENCE_US));
		require_ids(id, 1, IB_SUCCESS);
	}
	receive(0, 0);
	assert_false(is_notified(QUIET_US));
}

static void counted_arm_waits_for_that_many(void **state)
{
	if (format() == IB_CQE_MTHCA)
		skip();
	open_queues(SMALL, false);
	assert_ok(ib_rearm_n_cq(q.h_cq, 3));
	for (int id = 0; id < 3; id++) {
		assert_false(is_notified(QUIET_US));
		receive(0, id);
	}
	assert_true(is_notified(PATIENCE_US));
	require_ids(0, 3, IB_SUCCESS);
}

static void cq_that_shrinks_below_its_counted_arm_notifies_when_full(void **state)
{
	uint32_t size = 2;

	if (is_direct() || format() == IB_CQE_MTHCA)
		skip();
	open_queues(SMALL, false);
	assert_ok(ib_rearm_n_cq(q.h_cq, SMALL));
	assert_ok(ib_modify_cq(q.h_cq, &size));
	for (uint32_t id = 0; id < size; id++) {
		assert_false(is_notified(QUIET_US));
		receive(0, id);
	}
	assert_true(is_notified(PATIENCE_US));
	require_ids(0, size, IB_SUCCESS);
}

/* A thread comes to own a queue's lock, and then posts the short way. */
static void lone_request_to_a_full_queue_is_refused_and_named(void **state)
{
	ib_local_ds_t segment = { 0x1000, 100, 1 };
	ib_send_wr_t send = { .ds_array = &segment, .num_ds = 1 }, *failed_send;
	ib_recv_wr_t recv = { .ds_array = &segment, .num_ds = 1 }, *failed_recv;

	open_queues(ROOMY, false);
	for (int i = 0; i < 1000; i++) {
		ib_api_status_t status = i < DEPTH ? IB_SUCCESS : IB_INSUFFICIENT_RESOURCES;

		failed_send = NULL;
		failed_recv = NULL;
		assert_int_equal(ib_post_send(q.h_qps[0], &send, &failed_send), status);
		assert_int_equal(ib_post_recv(q.h_qps[0], &recv, &failed_recv), status);
		assert_ptr_equal(failed_send, i < DEPTH ? NULL : &send);
		assert_ptr_equal(failed_recv, i < DEPTH ? NULL : &recv);
	}
}

static void completions_find_their_qps_while_others_come_and_go(void **state)
{
	ib_qp_create_t create = { .qp_type = IB_QPT_RELIABLE_CONN,
				  .sq_depth = 1,
				  .rq_depth = 1,
				  .sq_sge = 1,
				  .rq_sge = 1 };
	ib_qp_handle_t h_others[20];

	open_queues(ROOMY, false);
	create.h_sq_cq = create.h_rq_cq = q.h_cq;
	assert_ok(ib_destroy_qp(q.h_qps[0], ib_sync_destroy));
	assert_ok(ib_destroy_qp(q.h_qps[2], ib_sync_destroy));
	for (size_t i = 0; i < 4 * COUNT_OF(h_others); i++) {
		ib_qp_handle_t *ph_qp = &h_others[i % COUNT_OF(h_others)];

		receive(1, i);
		require_ids(i, 1, IB_SUCCESS);
		if (i / COUNT_OF(h_others) % 2)
			assert_ok(ib_destroy_qp(*ph_qp, ib_sync_destroy));
		else
			assert_ok(ib_create_qp(q.h_pd, &create, NULL, NULL, ph_qp));
	}
}

static void events_reach_their_objects(void **state)
{
	open_queues(SMALL, false);
	card_raise_qp_event(q.cards[1], IBV_EVENT_QP_ACCESS_ERR);
	card_raise_qp_event(q.cards[1], IBV_EVENT_COMM_EST);
	card_raise_port_event(q.cards[0]->context, IBV_EVENT_PORT_ERR);
	card_raise_port_event(q.cards[0]->context, IBV_EVENT_DEVICE_FATAL);
	require_events(IB_AE_WQ_ACCESS_ERROR, 1);
	require_events(IB_AE_QP_COMM, 1);
	require_events(IB_AE_PORT_DOWN, 1);
	require_events(IB_AE_LOCAL_FATAL, 1);
}

static void destroy_returns_while_events_are_on_their_way(void **state)
{
	open_queues(SMALL, false);
	assert_ok(ib_rearm_cq(q.h_cq, FALSE));
	receive(0, 0);
	if (format() != IB_CQE_MTHCA)
		card_attend(q.cards[0]->recv_cq);
	for (int i = 0; i < 300; i++)
		card_raise_qp_event(q.cards[i % QPS], IBV_EVENT_QP_FATAL);
	assert_ok(ib_destroy_cq(q.h_cq, ib_sync_destroy));
}

static void payload_scattered_to_an_entry_reaches_the_buffers_even_after_destroy(void **state)
{
	static const char payload[] = "twenty-five bytes of data";
	char buffer[40] = { 0 };
	ib_local_ds_t segments[] = { { (uintptr_t)buffer, 7, 1 },
				     { (uintptr_t)buffer + 8, 30, 1 } };
	ib_wc_t wc;

	if (format() != IB_CQE_MLX5)
		skip();
	open_queues(SMALL, false);
	assert_ok(ib_post_recv(q.h_qps[0], &(ib_recv_wr_t){ .num_ds = 2, .ds_array = segments },
			       NULL));
	card_complete(q.cards[0], &(struct card_entry){ CARD_RECEIVE, 25, .data = payload });
	assert_ok(ib_destroy_qp(q.h_qps[0], ib_sync_destroy));
	assert_int_equal(poll_into(q.h_cq, &wc, 1, POISON, IB_SUCCESS), 1);
	assert_int_equal(wc.length, 25);
	assert_string_equal(buffer, "twenty-");
	assert_string_equal(buffer + 8, "five bytes of data");
}

#define TEST(name) cmocka_unit_test_teardown(name, close_queues)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_byte_of_a_connected_completion_is_right),
		TEST(every_byte_of_a_datagram_completion_is_right),
		TEST(cq_smaller_than_its_queues_gives_the_same),
		TEST(slots_come_free_when_a_later_completion_is_polled),
		TEST(long_list_stops_at_the_first_request_that_does_not_fit),
		TEST(checksum_request_that_would_be_ignored_is_refused),
		TEST(completions_outlive_the_reset_and_the_end_of_their_qp),
		TEST(entry_of_an_unknown_qp_is_an_error_and_loses_no_neighbour),
		TEST(overrun_is_reported_and_overwrites_nothing),
		TEST(resize_keeps_what_waits),
		TEST(arming_notifies_once_whenever_the_completion_comes),
		TEST(counted_arm_waits_for_that_many),
		TEST(cq_that_shrinks_below_its_counted_arm_notifies_when_full),
		TEST(lone_request_to_a_full_queue_is_refused_and_named),
		TEST(completions_find_their_qps_while_others_come_and_go),
		TEST(events_reach_their_objects),
		TEST(destroy_returns_while_events_are_on_their_way),
		TEST(payload_scattered_to_an_entry_reaches_the_buffers_even_after_destroy),
	};
	int failures = 0;

	setenv("MLX5_DEBUG_FILE", "/dev/null", 1); /* libmlx5 dumps each error there */
	for (setting = settings; setting < settings + COUNT_OF(settings); setting++) {
		printf("%s on %s\n", setting->adapter, card_models[setting->model].name);
		failures += cmocka_run_group_tests(tests, NULL, NULL);
	}
	return failures != 0;
}
