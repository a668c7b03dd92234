/* Compare-and-swap and fetch-and-add. Operands are in network order, memory in the host's. */
#include "work.h"

#define START 0x0102030405060708U

static struct pair atomic_pair(void)
{
	skip_unless(here->ca.attr.atomicity != IB_ATOMIC_NONE);
	return rc_pair();
}

static struct buffer word_new(struct host *host, uint64_t value)
{
	struct buffer word = buffer_new(host, sizeof(value));

	buffer_write(word, &value);
	return word;
}

MEMORY_TEST(fetch_add_returns_the_old_value_and_wraps)
{
	struct pair p = atomic_pair();
	struct buffer target = word_new(there, START);
	struct buffer old = buffer_new(here, 8);

	post_send(&p.a, .id = 1, .type = WR_FETCH_ADD, .local = { old }, .remote = target,
		  .operands = { 0xff });
	expect_done(&p.a, 1, IB_WC_FETCH_ADD, 8);
	assert_int_equal(buffer_word(old), START);
	assert_int_equal(buffer_word(target), START + 0xff);

	post_send(&p.a, .id = 2, .type = WR_FETCH_ADD, .local = { old }, .remote = target,
		  .operands = { UINT64_MAX });
	expect_done(&p.a, 2, IB_WC_FETCH_ADD, 8);
	assert_int_equal(buffer_word(target), START + 0xfe);
}

MEMORY_TEST(compare_swap_stores_only_on_a_match)
{
	struct pair p = atomic_pair();
	struct buffer target = word_new(there, START);
	struct buffer old = buffer_new(here, 8);

	post_send(&p.a, .id = 1, .type = WR_COMPARE_SWAP, .local = { old }, .remote = target,
		  .operands = { START ^ (uint64_t)1 << 63, 5 });
	expect_done(&p.a, 1, IB_WC_COMPARE_SWAP, 8);
	assert_int_equal(buffer_word(old), START);
	assert_int_equal(buffer_word(target), START);

	buffer_clear(old);
	post_send(&p.a, .id = 2, .type = WR_COMPARE_SWAP, .local = { old }, .remote = target,
		  .operands = { START, 5 });
	expect_done(&p.a, 2, IB_WC_COMPARE_SWAP, 8);
	assert_int_equal(buffer_word(old), START);
	assert_int_equal(buffer_word(target), 5);
}

PAIR_TEST(unaligned_atomic_is_an_invalid_request_and_changes_nothing)
{
	for (ib_wr_type_t type = WR_COMPARE_SWAP; type <= WR_FETCH_ADD; type++) {
		struct pair p = atomic_pair();
		struct buffer target = buffer_filled(there, 16, 1);
		struct buffer old = buffer_new(here, 8);

		test_case("%s", ib_get_wr_type_str(type));
		post_send(&p.a, .id = 1, .type = type, .local = { old },
			  .remote = slice_from(target, 4),
			  .operands = { buffer_word(slice_from(target, 4)), 1 });
		expect_failed(&p.a, 1, completion_type(type), IB_WCS_REM_INVALID_REQ_ERR);
		assert_holds(target, 1);
		assert_blank(old);
	}
}

MEMORY_TEST(atomic_observes_the_write_before_it)
{
	struct pair p = atomic_pair();
	struct buffer target = word_new(there, 0);
	struct buffer old = buffer_new(here, 8);

	post_send(&p.a, .unsignalled = true, .type = WR_RDMA_WRITE,
		  .local = { word_new(here, START) }, .remote = target);
	post_send(&p.a, .id = 1, .type = WR_FETCH_ADD, .local = { old }, .remote = target,
		  .operands = { 1 });
	expect_done(&p.a, 1, IB_WC_FETCH_ADD, 8);
	assert_int_equal(buffer_word(old), START);
	assert_int_equal(buffer_word(target), START + 1);
}

struct adder {
	struct endpoint endpoint;
	struct buffer old, target;
	uint64_t sum_of_old;
	uint32_t count;
};

static void CL_API add_ones(void *context)
{
	struct adder *adder = context;
	struct request add = {
		.type = WR_FETCH_ADD,
		.local = { adder->old },
		.remote = adder->target,
		.operands = { 1 },
	};
	ib_wc_t wc;

	for (uint32_t i = 0; i < adder->count; i++) {
		if (submit_send(&adder->endpoint, &add) != IB_SUCCESS ||
		    poll_within(adder->endpoint.send_cq.h_cq, &wc, PATIENCE_MS) != IB_SUCCESS ||
		    wc.status != IB_WCS_SUCCESS)
			return;
		adder->sum_of_old += *(const uint64_t *)adder->old.data;
	}
}

PAIR_TEST(adds_from_several_qps_each_see_a_different_value)
{
	const uint64_t total = 3 * 300;
	struct buffer target = word_new(there, 0);
	struct adder adders[3];

	for (size_t i = 0; i < COUNT_OF(adders); i++)
		adders[i] = (struct adder){ atomic_pair().a, buffer_new(here, 8), target, 0, 300 };
	run_on_threads(add_ones, adders, sizeof(adders[0]), COUNT_OF(adders));
	assert_int_equal(buffer_word(target), total);
	assert_int_equal(adders[0].sum_of_old + adders[1].sum_of_old + adders[2].sum_of_old,
			 total * (total - 1) / 2);
}
