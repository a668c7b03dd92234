/* Regions that change, that share their memory, or that stand at a chosen address. */
#include "window.h"

#define FAR_ADDRESS ((uintptr_t)0x70000000)

struct registering {
	struct buffer buffer;
	ib_pd_handle_t h_pd;
	ib_mr_mod_t mask;
	ib_access_t access;
	uint64_t iova;
};

static ib_mr_create_t memory_of(const struct registering *call)
{
	return (ib_mr_create_t){ .vaddr = call->buffer.data,
				 .length = call->buffer.size,
				 .access_ctrl = call->access };
}

static ib_api_status_t rereg_job(void *args)
{
	struct registering *call = args;
	const ib_mr_create_t memory = memory_of(call);

	return ib_rereg_mem(call->buffer.h_mr, call->mask, &memory, &call->buffer.lkey,
			    &call->buffer.rkey, call->h_pd);
}

/* Takes the range from the buffer, and the rest from its host's config. */
static ib_api_status_t reregister(struct buffer *buffer, ib_mr_mod_t mask)
{
	struct registering call = { *buffer, buffer->host->config.h_pd, mask,
				    buffer->host->config.region_access, 0 };
	ib_api_status_t status = HOST_CALL(buffer->host, rereg_job, &call);

	*buffer = call.buffer;
	return status;
}

static ib_api_status_t iova_job(void *args)
{
	struct registering *call = args;
	const ib_mr_create_t memory = memory_of(call);

	return ib_reg_mem_iova(call->h_pd, &memory, call->iova, &call->buffer.lkey,
			       &call->buffer.rkey, &call->buffer.h_mr);
}

static uintptr_t far_address(struct buffer buffer)
{
	return FAR_ADDRESS + (uintptr_t)buffer.data % cl_get_pagesize();
}

/* For requests alone: its `data` cannot be read. */
static struct buffer at_far_address(struct buffer buffer)
{
	struct registering call = { buffer, buffer.host->config.h_pd, 0, FULL_ACCESS,
				    far_address(buffer) };

	skip_unless(host_offers(buffer.host, IB_CA_FEATURE_IOVA));
	require_ok(HOST_CALL(buffer.host, iova_job, &call));
	call.buffer.data = (uint8_t *)far_address(buffer);
	return call.buffer;
}

PAIR_TEST(new_rights_hold_and_the_old_key_is_dead)
{
	struct pair first = rc_pair(), second = rc_pair();
	struct buffer old = buffer_new(there, 100);
	struct buffer target = old;

	assert_writable(&first, old);
	there->config.region_access = IB_AC_RDMA_READ;
	assert_ok(reregister(&target, IB_MR_MOD_ACCESS));
	assert_write_refused(&first, old);
	assert_write_refused(&second, target);
}

PAIR_TEST(new_range_holds_and_the_rights_stay)
{
	struct pair p = rc_pair();
	struct buffer whole = buffer_new(there, 100);
	struct buffer half = slice_from(whole, 50);

	there->config.region_access = 0;
	assert_ok(reregister(&half, IB_MR_MOD_ADDR));
	assert_writable(&p, half);
	whole.rkey = half.rkey;
	assert_write_refused(&p, whole);
}

TEST(region_moves_to_its_new_pd_and_outlives_the_old)
{
	struct pair p = rc_pair();
	ib_pd_handle_t h_old = there->config.h_pd = host_new_pd(there);
	struct buffer target = buffer_new(there, 100);
	ib_mr_attr_t attr;

	there->config.h_pd = there->ca.h_pd;
	assert_ok(reregister(&target, IB_MR_MOD_PD));
	assert_ok(ib_dealloc_pd(h_old, ib_sync_destroy));
	assert_writable(&p, target);
	assert_ok(ib_query_mr(target.h_mr, &attr));
	assert_that(attr.h_pd == there->ca.h_pd && attr.rkey == target.rkey);
}

TEST(refused_reregistration_changes_nothing)
{
	struct pair p = rc_pair();
	struct buffer target = buffer_new(there, 100);
	struct buffer empty = slice(target, 0, 0);

	assert_status(reregister(&empty, IB_MR_MOD_ADDR), IB_INVALID_PARAMETER);
	assert_status(reregister(&target, 8), IB_INVALID_PARAMETER);
	assert_status(
		ib_rereg_mem(target.h_mr, IB_MR_MOD_ADDR, NULL, &empty.lkey, &empty.rkey, NULL),
		IB_INVALID_PARAMETER);
	there->config.region_access = IB_AC_RDMA_WRITE;
	there->config.h_pd = host_new_pd(there);
	assert_status(reregister(&target, IB_MR_MOD_ACCESS | IB_MR_MOD_PD), IB_INVALID_PERMISSION);
	assert_ok(ib_dealloc_pd(there->config.h_pd, ib_sync_destroy));
	there->config.h_pd = NULL;
	assert_status(reregister(&target, IB_MR_MOD_PD), IB_INVALID_PD_HANDLE);
	assert_writable(&p, target);
}

TEST(reregistration_moves_the_claim_on_allocated_memory)
{
	struct buffer buffer = { .host = here, .size = 8 };
	void *first, *second;

	assert_ok(ib_alloc_mem(here->ca.h_ca, 8, &first));
	assert_ok(ib_alloc_mem(here->ca.h_ca, 8, &second));
	buffer.data = first;
	buffer = buffer_register(buffer);
	buffer.data = second;
	assert_ok(reregister(&buffer, IB_MR_MOD_ADDR));
	assert_ok(ib_free_mem(here->ca.h_ca, first));
	assert_status(ib_free_mem(here->ca.h_ca, second), IB_RESOURCE_BUSY);
}

TEST(shared_region_has_its_own_pd_rights_and_life)
{
	struct buffer original = bindable_buffer(there, 100);
	struct buffer shared = original;
	/* At another offset in its page, so it cannot be granted. */
	uint64_t address = far_address(original) + 1;
	struct pair p;

	there->config.h_pd = host_new_pd(there);
	p = rc_pair();
	assert_ok(ib_reg_shared(original.h_mr, there->config.h_pd, FULL_ACCESS, &address,
				&shared.lkey, &shared.rkey, &shared.h_mr));
	assert_int_equal(address, (uintptr_t)original.data);
	buffer_deregister(original);
	assert_writable(&p, shared);

	address = far_address(original);
	assert_ok(ib_reg_shared(shared.h_mr, there->config.h_pd, 0, &address, &shared.lkey,
				&shared.rkey, &shared.h_mr));
	assert_int_equal(address, host_offers(there, IB_CA_FEATURE_IOVA)
					  ? far_address(original)
					  : (uintptr_t)original.data);
}

MEMORY_TEST(chosen_address_serves_every_operation_at_both_ends)
{
	static const size_t sizes[] = { 8, 3 * KIB, 100 * KIB };
	struct pair p = rc_pair();

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct buffer ours = buffer_filled(here, sizes[i], i),
			      theirs = buffer_new(there, sizes[i]);
		struct buffer local = at_far_address(ours), remote = at_far_address(theirs);

		post_recv(&p.b, .local = { remote });
		post_send(&p.a, .local = { local });
		expect_done(&p.a, 0, IB_WC_SEND, sizes[i]);
		expect_done(&p.b, 0, IB_WC_RECV, sizes[i]);
		assert_holds(theirs, i);
		buffer_fill(ours, 50);
		post_send(&p.a, .type = WR_RDMA_WRITE, .local = { local }, .remote = remote);
		expect_done(&p.a, 0, IB_WC_RDMA_WRITE, sizes[i]);
		buffer_clear(ours);
		post_send(&p.a, .type = WR_RDMA_READ, .local = { local }, .remote = remote);
		expect_done(&p.a, 0, IB_WC_RDMA_READ, sizes[i]);
		assert_holds(ours, 50);
		post_send(&p.a, .type = WR_COMPARE_SWAP, .local = { slice(local, 0, 8) },
			  .remote = remote, .operands = { buffer_word(theirs), 42 });
		expect_done(&p.a, 0, IB_WC_COMPARE_SWAP, 8);
		assert_int_equal(buffer_word(theirs), 42);
	}
}

PAIR_TEST(real_address_is_outside_a_region_with_a_chosen_one)
{
	struct pair p = rc_pair();
	struct buffer target = buffer_new(there, 100);

	target.rkey = at_far_address(target).rkey;
	assert_write_refused(&p, target);
}

TEST(chosen_address_keeps_the_page_offset_and_does_not_wrap)
{
	struct buffer buffer = buffer_new(here, cl_get_pagesize());
	struct registering call = { buffer, here->ca.h_pd, 0, 0, far_address(buffer) + 1 };
	ib_mr_attr_t attr;

	assert_ok(ib_query_mr(at_far_address(buffer).h_mr, &attr));
	assert_that(attr.local_lb == far_address(buffer) &&
		    attr.remote_ub == far_address(buffer) + buffer.size);
	assert_status(iova_job(&call), IB_INVALID_PARAMETER);
	call.iova = far_address(buffer) | ~(uint64_t)(buffer.size - 1);
	assert_status(iova_job(&call), IB_INVALID_PARAMETER);
}
