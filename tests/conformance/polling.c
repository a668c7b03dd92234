/* The list contract of ib_poll_cq(), and peeking. */
#include "work.h"

#include <string.h>

/* Leaves `count` completions, with ids from 0, in the receiver's CQ. */
static struct pair pair_with_waiting(uint32_t count)
{
	struct pair p = rc_pair();

	deliver(&p, 0, count);
	assert_soon(cq_count(p.b.recv_cq) == count);
	return p;
}

TEST(empty_poll_leaves_entries_untouched)
{
	struct pair p = pair_with_waiting(1);
	ib_wc_t entries[3];
	ib_wc_t before[3];
	ib_wc_t *free_list = wc_list(entries, 3, 0x5a);
	ib_wc_t *done = entries;

	expect_delivered(&p, 0, 1);
	memcpy(before, entries, sizeof(before));
	assert_status(ib_poll_cq(p.b.recv_cq.h_cq, &free_list, &done), IB_NOT_FOUND);
	assert_null(done);
	assert_ptr_equal(free_list, entries);
	assert_memory_equal(entries, before, sizeof(before));
}

TEST(partial_batch_splits_the_list_and_leaves_the_rest_untouched)
{
	struct pair p = pair_with_waiting(2);
	ib_wc_t entries[5];
	ib_wc_t before[5];
	ib_wc_t *free_list = wc_list(entries, 5, 0x5a);
	ib_wc_t *done = &entries[4];

	memcpy(before, entries, sizeof(before));
	assert_ok(ib_poll_cq(p.b.recv_cq.h_cq, &free_list, &done));
	assert_ptr_equal(done, &entries[0]);
	assert_ptr_equal(entries[0].p_next, &entries[1]);
	assert_null(entries[1].p_next);
	assert_ptr_equal(free_list, &entries[2]);
	assert_memory_equal(&entries[2], &before[2], 3 * sizeof(ib_wc_t));
}

TEST(scattered_entries_are_filled_in_list_order)
{
	struct pair p = pair_with_waiting(4);
	ib_wc_t entries[6];
	ib_wc_t *free_list = &entries[4];
	ib_wc_t *done;

	wc_list(entries, 6, 0x5a);
	entries[4].p_next = &entries[0];
	entries[0].p_next = &entries[2];
	entries[2].p_next = NULL;
	assert_ok(ib_poll_cq(p.b.recv_cq.h_cq, &free_list, &done));
	assert_ptr_equal(done, &entries[4]);
	assert_null(free_list);
	assert_int_equal(entries[4].wr_id, 0);
	assert_int_equal(entries[0].wr_id, 1);
	assert_int_equal(entries[2].wr_id, 2);
	assert_int_equal(entries[1].wr_id, 0x5a5a5a5a5a5a5a5aU);
	expect_delivered(&p, 3, 1);
}

TEST(empty_free_list_is_refused_and_loses_nothing)
{
	struct pair p = pair_with_waiting(1);
	ib_wc_t *free_list = NULL;
	ib_wc_t *done;

	assert_status(ib_poll_cq(p.b.recv_cq.h_cq, &free_list, &done), IB_INVALID_PARAMETER);
	expect_delivered(&p, 0, 1);
}

TEST(batches_of_any_length_lose_repeat_and_reorder_nothing)
{
	ib_wc_t entries[70];
	struct pair p;

	there->config.depth = 100;
	p = rc_pair();
	for (size_t batch = 1; batch <= COUNT_OF(entries); batch += 1 + batch / 2) {
		uint64_t next = 0;

		test_case("batches of %zu", batch);
		deliver(&p, 0, 100);
		while (next < 100) {
			ib_wc_t *free_list = wc_list(entries, batch, 0x5a);
			ib_wc_t *done;

			assert_soon(ib_poll_cq(p.b.recv_cq.h_cq, &free_list, &done) == IB_SUCCESS);
			for (; done; done = done->p_next)
				assert_int_equal(done->wr_id, next++);
		}
		assert_int_equal(cq_count(p.b.recv_cq), 0);
	}
}

TEST(failure_in_mid_batch_is_still_a_successful_poll)
{
	struct pair p = pair_with_waiting(2);
	ib_wc_t entries[5];
	ib_wc_t *free_list = wc_list(entries, 5, 0x5a);
	ib_wc_t *done;

	post_recv(&p.b, .id = 2);
	post_recv(&p.b, .id = 3);
	post_send(&p.a, .local = { buffer_new(here, 1) });
	assert_soon(cq_count(p.b.recv_cq) == 4);
	assert_ok(ib_poll_cq(p.b.recv_cq.h_cq, &free_list, &done));
	assert_ptr_equal(free_list, &entries[4]);
	for (uint64_t id = 0; id < 4; id++) {
		assert_int_equal(entries[id].wr_id, id);
		assert_int_equal(entries[id].status == IB_WCS_SUCCESS, id < 2);
		require_well_formed(&entries[id]);
	}
}

/* Takes two completions of like requests, into different poisons. */
static void require_twins(struct cq cq)
{
	ib_wc_t twins[2];

	for (int i = 0; i < 2; i++) {
		ib_wc_t *free_list = wc_list(&twins[i], 1, i ? 0xff : 0x00);
		ib_wc_t *done;

		assert_soon(ib_poll_cq(cq.h_cq, &free_list, &done) == IB_SUCCESS);
	}
	assert_memory_equal(&twins[0], &twins[1], sizeof(twins[0]));
}

TEST(two_poisons_give_identical_bytes)
{
	ib_wr_type_t last = here->ca.attr.atomicity == IB_ATOMIC_NONE ? WR_RDMA_READ : WR_FETCH_ADD;
	struct buffer local = buffer_new(here, 8);
	struct buffer remote = buffer_new(there, 100);
	struct pair pairs[] = { rc_pair(), ud_pair() };

	for (ib_wr_type_t type = WR_RDMA_WRITE; type <= last; type++) {
		for (int i = 0; i < 2; i++)
			post_send(&pairs[0].a, .type = type, .local = { local }, .remote = remote);
		require_twins(pairs[0].a.send_cq);
	}
	for (struct pair *p = pairs; p < pairs + COUNT_OF(pairs); p++) {
		for (int i = 0; i < 6; i++)
			post_recv(&p->b, .local = { remote });
		for (ib_net32_t i = 0; i < 4; i++)
			post_send(&p->a, .immediate = i / 2, .local = { local });
		for (int i = 0; i < 2; i++) {
			require_twins(p->a.send_cq);
			require_twins(p->b.recv_cq);
		}
		endpoint_force(&p->b, IB_QPS_ERROR);
		require_twins(p->b.recv_cq);
	}
}

PAIR_TEST(peek_counts_without_taking)
{
	struct pair p = pair_with_waiting(5);

	assert_int_equal(cq_count(p.b.recv_cq), 5);
	expect_delivered(&p, 0, 2);
	assert_int_equal(cq_count(p.b.recv_cq), 3);
	deliver(&p, 5, 2);
	expect_delivered(&p, 2, 4);
	assert_soon(cq_count(p.b.recv_cq) == 1);
	expect_delivered(&p, 6, 1);
	assert_int_equal(cq_count(p.b.recv_cq), 0);
}

TEST(peek_does_not_count_unsignalled_sends)
{
	struct pair p = rc_pair();

	for (uint64_t id = 0; id < 4; id++) {
		post_recv(&p.b, .id = id);
		post_send(&p.a, .id = id, .unsignalled = id < 3);
	}
	assert_soon(cq_count(p.a.send_cq) > 0);
	assert_stays(cq_count(p.a.send_cq) == 1);
}
