/* Binding memory windows of both types, and what a bound one lets through. */
#include "window.h"

MEMORY_TEST(window_serves_writes_reads_and_atomics)
{
	for (int type = 1; type <= 2; type++) {
		struct pair p = rc_pair();
		struct window window = window_new(there, type);
		struct buffer region = bindable_buffer(there, 200 * KIB);
		struct buffer view =
			window_bind(&window, &p.b, slice(region, 64, 100 * KIB), REMOTE_RIGHTS);
		struct buffer copy = buffer_new(here, view.size);

		assert_writable(&p, view);
		post_send(&p.a, .type = WR_RDMA_READ, .local = { copy }, .remote = view);
		expect_done(&p.a, 0, IB_WC_RDMA_READ, view.size);
		assert_holds(copy, 7);
		buffer_write(slice(view, 0, 8), &(uint64_t){ 40 });
		post_send(&p.a, .type = WR_FETCH_ADD, .local = { slice(copy, 0, 8) },
			  .remote = view, .operands = { 2 });
		expect_done(&p.a, 0, IB_WC_FETCH_ADD, 8);
		assert_int_equal(buffer_word(view), 42);
		assert_blank(slice(region, 0, 64));
		assert_blank(slice_from(region, 64 + view.size));
	}
}

PAIR_TEST(one_byte_outside_the_window_is_refused)
{
	for (int type = 1; type <= 2; type++) {
		for (int shift = -1; shift <= 1; shift += 2) {
			struct pair p = rc_pair();
			struct window window = window_new(there, type);
			struct buffer view = window_bind(
				&window, &p.b, slice(bindable_buffer(there, 300), 100, 100),
				REMOTE_RIGHTS);

			view.data += shift;
			assert_write_refused(&p, view);
		}
	}
}

PAIR_TEST(window_grants_only_its_own_rights)
{
	for (int type = 1; type <= 2; type++) {
		struct pair p = rc_pair();
		struct window window = window_new(there, type);

		there->config.region_access = FULL_ACCESS | IB_AC_MW_BIND;
		assert_write_refused(
			&p, window_bind(&window, &p.b, buffer_new(there, 8), IB_AC_RDMA_READ));
	}
}

PAIR_TEST(unbound_or_destroyed_window_opens_nothing)
{
	for (int type = 1; type <= 2; type++) {
		struct pair first = rc_pair(), second = rc_pair();
		struct window window = window_new(there, type);
		struct buffer view = bindable_buffer(there, 8);

		view.rkey = window.rkey;
		assert_write_refused(&first, view);
		view = window_bind(&window, &second.b, view, REMOTE_RIGHTS);
		assert_writable(&second, view);
		window_destroy(window);
		assert_write_refused(&second, view);
	}
}

PAIR_TEST(binding_again_revokes_the_old_key)
{
	struct pair p = rc_pair();
	struct window window = window_new(there, 1);
	struct buffer region = bindable_buffer(there, 8);
	struct buffer old = window_bind(&window, &p.b, region, REMOTE_RIGHTS);

	assert_writable(&p, window_bind(&window, &p.b, region, REMOTE_RIGHTS));
	assert_write_refused(&p, old);
}

PAIR_TEST(window_follows_a_long_run_of_queued_binds)
{
	struct pair p = rc_pair();
	struct window steady = window_new(there, 1), moving = window_new(there, 1);
	struct buffer region = bindable_buffer(there, 400);
	struct buffer kept = window_bind(&steady, &p.b, slice(region, 0, 8), REMOTE_RIGHTS);
	struct buffer view = region;

	/* Far enough for the key's lowest byte to wrap. */
	for (size_t start = 8; start < 308; start += 50) {
		for (size_t i = 0; i < 50; i++) {
			view = slice(region, start + i, 8);
			assert_ok(window_post_bind(&moving, &p.b, view, REMOTE_RIGHTS));
		}
		for (size_t i = 0; i < 50; i++)
			expect_done(&p.b, BIND_ID, IB_WC_MW_BIND, 0);
		view.rkey = moving.rkey;
		assert_writable(&p, view);
	}
	assert_writable(&p, kept);
}

PAIR_TEST(bind_of_no_length_unbinds)
{
	struct pair p = rc_pair();
	struct window window = window_new(there, 1);
	struct buffer view = window_bind(&window, &p.b, bindable_buffer(there, 8), REMOTE_RIGHTS);

	window_bind(&window, &p.b, (struct buffer){ 0 }, 0);
	assert_write_refused(&p, view);
	buffer_deregister(view);
}

PAIR_TEST(type_1_serves_every_qp_of_its_pd_and_type_2_its_own)
{
	for (int type = 1; type <= 2; type++) {
		struct pair binder = rc_pair(), sibling = rc_pair(), stranger;
		struct window window = window_new(there, type);
		struct buffer view =
			window_bind(&window, &binder.b, bindable_buffer(there, 8), REMOTE_RIGHTS);

		if (type == 1)
			assert_writable(&sibling, view);
		else
			assert_write_refused(&sibling, view);
		there->config.h_pd = host_new_pd(there);
		stranger = rc_pair();
		assert_write_refused(&stranger, view);
	}
}

PAIR_TEST(key_works_once_a_later_send_arrives)
{
	for (int type = 1; type <= 2; type++) {
		struct pair p = rc_pair();
		struct window window = window_new(there, type);
		struct buffer view = bindable_buffer(there, 8);

		post_recv(&p.a, .id = 1);
		assert_ok(window_post_bind(&window, &p.b, view, REMOTE_RIGHTS));
		post_send(&p.b, .immediate = window.rkey);
		view.rkey = expect_done(&p.a, 1, IB_WC_RECV, 0).recv.conn.immediate_data;
		assert_writable(&p, view);
	}
}

PAIR_TEST(bad_bind_completes_in_error_and_fails_the_qp)
{
	static const struct {
		ib_access_t rights;
		size_t excess;
	} faults[] = { { FULL_ACCESS, 0 },
		       { IB_AC_MW_BIND, 0 },
		       { IB_AC_MW_BIND | FULL_ACCESS, 1 } };

	for (int type = 1; type <= 2; type++) {
		for (size_t i = 0; i < COUNT_OF(faults); i++) {
			struct pair p = rc_pair();
			struct window window = window_new(there, type);
			struct buffer range;

			test_case("type %d, fault %u", type, (unsigned)i);
			there->config.region_access = faults[i].rights;
			range = slice(buffer_new(there, 8), faults[i].excess, 8);
			assert_ok(window_post_bind(&window, &p.b, range, IB_AC_RDMA_WRITE));
			post_send(&p.b, .id = 1);
			expect_failed(&p.b, BIND_ID, IB_WC_MW_BIND, IB_WCS_MEM_WINDOW_BIND_ERR);
			expect_flushed(&p.b, 1, IB_WC_SEND);
			buffer_deregister(range);
		}
	}
}

TEST(region_is_busy_while_a_window_is_bound)
{
	for (int type = 1; type <= 2; type++) {
		struct pair p = rc_pair();
		struct window window = window_new(there, type);
		struct buffer region = bindable_buffer(there, 8);
		struct buffer view = window_bind(&window, &p.b, region, REMOTE_RIGHTS);
		ib_net32_t lkey, rkey;

		assert_status(ib_dereg_mr(region.h_mr), IB_RESOURCE_BUSY);
		assert_status(ib_rereg_mem(region.h_mr, IB_MR_MOD_PD, NULL, &lkey, &rkey,
					   host_new_pd(there)),
			      IB_RESOURCE_BUSY);
		assert_writable(&p, view);
		window_destroy(window);
		assert_ok(ib_dereg_mr(region.h_mr));
	}
}

TEST(window_outlives_the_qp_that_bound_it)
{
	for (int type = 1; type <= 2; type++) {
		struct pair binder = rc_pair(), other = rc_pair();
		struct window window = window_new(there, type);
		struct buffer view =
			window_bind(&window, &binder.b, bindable_buffer(there, 8), REMOTE_RIGHTS);

		endpoint_destroy(&binder.b);
		if (type == 1)
			assert_writable(&other, view);
		else
			assert_write_refused(&other, view);
		window_destroy(window);
		buffer_deregister(view);
	}
}

TEST(pd_takes_a_bound_window_and_its_newer_region_with_it)
{
	for (int type = 1; type <= 2; type++) {
		struct window window;
		struct buffer region;
		struct pair p;
		void *memory;

		there->config.h_pd = host_new_pd(there);
		there->config.region_access = IB_AC_MW_BIND;
		window = window_new(there, type);
		p = rc_pair();
		assert_ok(ib_alloc_mem(there->ca.h_ca, 8, &memory));
		region = buffer_register(
			(struct buffer){ .host = there, .data = memory, .size = 8 });
		window_bind(&window, &p.b, region, IB_AC_RDMA_READ);
		assert_ok(ib_dealloc_pd(there->config.h_pd, ib_sync_destroy));
		assert_ok(ib_free_mem(there->ca.h_ca, memory));
	}
}

TEST(bind_is_refused_at_once_for_wrong_objects)
{
	struct window window = window_new(here, 1);
	struct window misnamed = window;
	struct endpoint unready = endpoint_new(here, IB_QPT_RELIABLE_CONN);
	struct buffer region = bindable_buffer(here, 8);
	struct pair p = rc_pair(), ud = ud_pair();
	ib_pd_handle_t h_pd;
	ib_net32_t rkey;

	assert_status(window_post_bind(&window, &unready, region, 0), IB_INVALID_QP_STATE);
	assert_status(window_post_bind(&window, &ud.a, region, 0), IB_INVALID_WR_TYPE);
	assert_status(window_post_bind(&window, &p.b, region, 0), IB_INVALID_MW_HANDLE);
	assert_status(window_post_bind(&window, &p.a, bindable_buffer(there, 8), 0),
		      IB_INVALID_MR_HANDLE);
	assert_status(window_post_bind(&window, &p.a, region, 0x100), IB_INVALID_PERMISSION);
	misnamed.rkey ^= CL_HTON32(0x100);
	assert_status(window_post_bind(&misnamed, &p.a, region, 0), IB_INVALID_RKEY);
	assert_status(ib_bind_mw(window.h_mw, p.a.h_qp, NULL, &rkey), IB_INVALID_PARAMETER);
	assert_status(ib_destroy_mw((ib_mw_handle_t)region.h_mr), IB_INVALID_MW_HANDLE);

	window_bind(&window, &p.a, region, IB_AC_RDMA_READ);
	assert_ok(ib_query_mw(window.h_mw, &h_pd, &rkey));
	assert_that(h_pd == here->ca.h_pd && rkey == window.rkey);
}

TEST(binds_take_slots_and_are_flushed_like_sends)
{
	struct window window = window_new(here, 1);
	struct buffer region = bindable_buffer(here, 8);
	struct pair p = rc_pair();

	endpoint_force(&p.a, IB_QPS_ERROR);
	for (uint32_t i = 0; i < p.a.attr.sq_depth; i++)
		assert_ok(window_post_bind(&window, &p.a, region, IB_AC_RDMA_READ));
	assert_status(window_post_bind(&window, &p.a, region, 0), IB_INSUFFICIENT_RESOURCES);
	for (uint32_t i = 0; i < p.a.attr.sq_depth; i++)
		expect_flushed(&p.a, BIND_ID, IB_WC_MW_BIND);
	assert_ok(ib_dereg_mr(region.h_mr));
}
