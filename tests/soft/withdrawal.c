/* Deregistration, reset, destruction and exit lose nothing that was acknowledged. */
#include "flood.h"

enum withdrawal {
	DEREGISTER,
	RESET,
	FAIL,
	DESTROY,
	WITHDRAWALS
};

static const char *const names[] = { "deregister", "reset", "error state", "destroy" };
static const size_t sizes[] = { 8, 2 * KIB, 128 * KIB };

static void withdraw(enum withdrawal how, const struct endpoint *self, struct buffer region)
{
	if (how == DEREGISTER)
		buffer_deregister(region);
	else if (how == DESTROY)
		endpoint_destroy(self);
	else
		endpoint_force(self, how == RESET ? IB_QPS_RESET : IB_QPS_ERROR);
}

PARTNER_TEST(what_was_acknowledged_is_delivered_first)
{
	for (enum withdrawal how = DEREGISTER; how < WITHDRAWALS; how++) {
		for (size_t i = 0; i < COUNT_OF(sizes); i++) {
			struct pair p = rc_pair();
			struct buffer source = buffer_filled(here, 3 * sizes[i], 1);
			struct buffer target = buffer_new(there, source.size);

			test_case("%s, %zu bytes", names[how], sizes[i]);
			for (size_t n = 0; n < 3; n++) {
				post_recv(&p.b, .id = n,
					  .local = { slice(target, n * sizes[i], sizes[i]) });
				post_send(&p.a, .id = n,
					  .local = { slice(source, n * sizes[i], sizes[i]) });
				expect_done(&p.a, n, IB_WC_SEND, sizes[i]);
			}
			withdraw(how, &p.b, target);
			assert_holds(target, 1);
			for (size_t n = 0; n < 3; n++)
				expect_done(&p.b, n, IB_WC_RECV, sizes[i]);
		}
	}
}

#define LIST 6

/* The sender holds credit for every receive when the region of receive `lost` goes. */
static void send_list_on_withdrawn_credit(size_t size, uint32_t lost)
{
	struct pair p = rc_pair();
	struct buffer source = buffer_filled(here, size, 1);
	struct buffer targets[LIST];
	ib_local_ds_t segment = segment_of(source);
	ib_send_wr_t sends[LIST], *failed;

	for (uint32_t n = 0; n < LIST; n++) {
		targets[n] = buffer_new(there, size);
		post_recv(&p.b, .id = n, .local = { targets[n] });
		sends[n] = (ib_send_wr_t){ .wr_id = n,
					   .p_next = n + 1 < LIST ? &sends[n + 1] : NULL,
					   .ds_array = &segment,
					   .num_ds = 1,
					   .wr_type = WR_SEND,
					   .send_opt = IB_SEND_OPT_SIGNALED };
	}
	post_send(&p.a, .local = { source });
	expect_done(&p.a, 0, IB_WC_SEND, size);
	expect_done(&p.b, 0, IB_WC_RECV, size);
	buffer_deregister(targets[lost]);
	assert_ok(ib_post_send(p.a.h_qp, &sends[1], &failed));

	for (uint32_t n = 1; n < (lost ? lost : LIST); n++) {
		expect_done(&p.a, n, IB_WC_SEND, size);
		expect_done(&p.b, n, IB_WC_RECV, size);
		assert_holds(targets[n], 1);
	}
	for (uint32_t n = lost; lost && n < LIST; n++) {
		ib_wc_t wc = MARKED(cq_next(p.a.send_cq));

		assert_int_equal(wc.wr_id, n);
		assert_int_equal(wc.status, n == lost ? IB_WCS_REM_OP_ERR : IB_WCS_WR_FLUSHED_ERR);
	}
}

PARTNER_TEST(list_on_withdrawn_credit_succeeds_only_as_far_as_it_lands)
{
	for (uint32_t lost = 0; lost < LIST; lost++) {
		for (size_t i = 0; i < 2; i++) {
			test_case("receive %u, %zu bytes", lost, sizes[i]);
			send_list_on_withdrawn_credit(sizes[i], lost);
		}
	}
}

/* Each failure takes bulk space for its data before it finds the key bad. */
PARTNER_TEST(sends_with_bad_keys_use_up_no_room_in_the_channel)
{
	struct buffer source = buffer_filled(here, 4000, 1), gone = buffer_new(here, source.size);
	struct buffer target = buffer_new(there, source.size);
	struct pair p = rc_pair();

	buffer_deregister(gone);
	for (int round = 0; round < 150; round++) {
		endpoint_force(&p.a, IB_QPS_RESET);
		endpoint_force(&p.b, IB_QPS_RESET);
		p = endpoints_connect(p.a, p.b);
		post_recv(&p.b, .local = { target });
		post_recv(&p.b, .local = { target });
		post_send(&p.a, .local = { slice(source, 0, 8) });
		expect_done(&p.a, 0, IB_WC_SEND, 8);
		expect_done(&p.b, 0, IB_WC_RECV, 8);
		post_send(&p.a, .local = { round < 149 ? gone : source });
		assert_int_equal(MARKED(cq_next(p.a.send_cq)).status,
				 round < 149 ? IB_WCS_LOCAL_PROTECTION_ERR : IB_WCS_SUCCESS);
	}
}

static uint32_t count_landed(struct buffer slots, size_t size)
{
	uint32_t count = 0;

	while (count < slots.size / size &&
	       buffer_holds(slice(slots, count * size, size), flood_origin(count)))
		count++;
	return count;
}

/* The partner fills the slots, one message each, and we withdraw at some point of that. */
static void race(ib_wr_type_t type, enum withdrawal how, size_t size, uint64_t *random)
{
	const uint32_t count = MIN(2 * MIB / size, 4000);
	struct buffer slots = buffer_new(here, count * size);
	struct flood flood;
	struct pair p;
	uint32_t landed;

	test_case("%s, %zu bytes", names[how], size);
	here->config.depth = here->config.cq_size = count;
	host_make_impatient(there);
	p = rc_pair();
	for (uint32_t n = 0; n < count && type == WR_SEND; n++)
		post_recv(&p.a, .id = n, .local = { slice(slots, n * size, size) });
	flood = flood_new(&p.b, type, size, slots);
	flood.limit = count;

	flood_begin(&flood);
	/* Peeking makes us notice the first message without delay. */
	for (uint64_t start = cl_get_time_stamp();
	     !cq_count(p.a.recv_cq) && !buffer_holds(slice(slots, 0, 1), 0);)
		assert_that(ms_since(start) < PATIENCE_MS);
	dawdle(random);
	withdraw(how, &p.a, slots);
	landed = count_landed(slots, size);
	buffer_clear(slots);
	MARKED(flood_finish(&flood));

	assert_blank(slots);
	assert_in_range(flood.successes, 0, landed);
	for (uint32_t n = 0; n < flood.successes && type == WR_SEND; n++)
		expect_done(&p.a, n, IB_WC_RECV, size);
}

static void race_each_way(ib_wr_type_t type)
{
	uint64_t random = 1 + here->config.shared_memory + 2 * there->config.shared_memory;

	for (int round = 0; round < 2; round++)
		for (enum withdrawal how = DEREGISTER; how < WITHDRAWALS; how++)
			for (size_t i = 0; i < COUNT_OF(sizes); i++)
				race(type, how, sizes[i], &random);
}

PARTNER_TEST(racing_send_either_is_delivered_or_fails_and_touches_nothing)
{
	race_each_way(WR_SEND);
}

PARTNER_TEST(racing_write_either_lands_first_or_fails_and_touches_nothing)
{
	race_each_way(WR_RDMA_WRITE);
}

PARTNER_TEST(racing_read_never_sees_memory_after_deregistration)
{
	uint64_t random = 1;

	for (int round = 0; round < 10; round++) {
		struct pair p = rc_pair();
		struct buffer source = buffer_filled(here, 2 * MIB, 1);
		struct buffer target = buffer_new(there, source.size);
		struct request read = { .type = WR_RDMA_READ,
					.local = { target },
					.remote = source };
		uint64_t completed = 0;

		/* A send with no receive holds the reads back until we are ready. */
		post_send(&p.b, .unsignalled = true);
		for (int i = 0; i < 8; i++)
			assert_ok(endpoint_send(&p.b, &read));
		post_recv(&p.a, .id = 0);
		expect_done(&p.a, 0, IB_WC_RECV, 0);
		dawdle(&random);
		buffer_deregister(source);
		buffer_fill(source, 2);

		while (completed < 8 && MARKED(cq_next(p.b.send_cq)).status == IB_WCS_SUCCESS)
			completed++;
		if (completed)
			assert_holds(target, 1);
	}
}

static void require_last_words_arrive(void (*leave)(struct host *))
{
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct host *sender = host_spawn(&(struct launch){ 0 });
		struct buffer target = buffer_new(here, sizes[i]);
		struct pair p;

		test_case("%zu bytes", sizes[i]);
		sender->config.shared_memory = there->config.shared_memory;
		p = pair_between(sender, here, IB_QPT_RELIABLE_CONN);
		post_recv(&p.b, .local = { target });
		post_send(&p.a, .local = { buffer_filled(sender, sizes[i], i) });
		expect_done(&p.a, 0, IB_WC_SEND, sizes[i]);
		leave(sender);
		expect_done(&p.b, 0, IB_WC_RECV, sizes[i]);
		assert_holds(target, i);
	}
}

PARTNER_TEST(sender_that_leaves_straight_after_its_completion_loses_nothing)
{
	require_last_words_arrive(host_close);
	require_last_words_arrive(host_exit);
	require_last_words_arrive(host_kill);
}

static uint32_t count_successes(struct cq cq, uint32_t total)
{
	uint32_t count = 0;

	while (total--)
		count += cq_next(cq).status == IB_WCS_SUCCESS;
	return count;
}

/* A new channel holds the most: it fills its small bulk area, then its large one, and its slots. */
TEST(failing_a_qp_delivers_all_of_a_full_channel)
{
	const uint32_t short_ones = 200;
	const uint32_t total = short_ones + 264;
	struct buffer source = buffer_filled(here, 2 * KIB, 1);
	struct buffer target = buffer_new(there, source.size);
	struct pair p;

	here->config.depth = there->config.depth = total;
	here->config.cq_size = there->config.cq_size = total;
	p = rc_pair();
	for (uint32_t i = 0; i < total; i++)
		post_recv(&p.b, .local = { target });
	for (uint32_t i = 0; i < total; i++)
		post_send(&p.a, .local = { i < short_ones ? slice(source, 0, 40) : source });
	endpoint_force(&p.b, IB_QPS_ERROR);
	assert_int_equal(count_successes(p.a.send_cq, total), count_successes(p.b.recv_cq, total));
}
