/* The bookkeeping of ib_alloc_mem(). */
#include "fixture.h"

#define PAGES 64

/* The adapter's memory: pages side by side, so that one region can span several blocks. */
static struct {
	char *base;
	bool taken[PAGES];
	size_t next; /* the page to hand out */
	ib_ci_ops_t ops;
} arena;

static ib_api_status_t AL_API take_page(ib_ci_ca_t *ca, size_t size, void **address)
{
	arena.taken[arena.next] = true;
	*address = arena.base + arena.next * cl_get_pagesize();
	return IB_SUCCESS;
}

static void AL_API return_page(ib_ci_ca_t *ca, void *address)
{
	arena.taken[(size_t)((char *)address - arena.base) / cl_get_pagesize()] = false;
}

static void use_arena(void)
{
	close_al();
	arena.base = (char *)(uintptr_t)0x10000000; /* never touched */
	arena.ops = mock_ops;
	arena.ops.alloc_mem = take_page;
	arena.ops.free_mem = return_page;
	mock.ca.ci.ops = &arena.ops;
	assert_ok(ib_ci_open_al(mock_load, &f.al));
	f.ca = new_ca();
	f.pd = new_pd(f.ca);
}

static char *page(ib_ca_handle_t ca, size_t index)
{
	void *address;

	arena.next = index;
	assert_ok(ib_alloc_mem(ca, 1, &address));
	return address;
}

MOCK_TEST(plain_memory_is_zeroed_and_aligned)
{
	static const char zeros[10000];
	void *memory;

	assert_status(ib_alloc_mem(f.ca, 0, &memory), IB_INVALID_PARAMETER);
	assert_status(ib_alloc_mem(f.ca, SIZE_MAX, &memory), IB_INSUFFICIENT_MEMORY);
	assert_ok(ib_alloc_mem(f.ca, sizeof(zeros), &memory));
	assert_int_equal((uintptr_t)memory % cl_get_pagesize(), 0);
	assert_memory_equal(memory, zeros, sizeof(zeros));
	assert_status(ib_free_mem(f.ca, (char *)memory + 1), IB_INVALID_PARAMETER);
	assert_status(ib_free_mem(new_ca(), memory), IB_INVALID_PARAMETER);
	assert_ok(ib_free_mem(f.ca, memory));
	assert_status(ib_free_mem(f.ca, memory), IB_INVALID_PARAMETER);
}

MOCK_TEST(region_keeps_exactly_the_blocks_that_it_touches)
{
	size_t size = cl_get_pagesize();
	ib_mr_handle_t mr;

	use_arena();
	for (size_t i = 0; i < PAGES; i++)
		page(f.ca, i * 27 % PAGES);
	mr = new_mr(f.pd, arena.base + 11 * size - 1, size + 2);
	new_mr(f.pd, arena.base + 20 * size, size);
	for (size_t i = 0; i < PAGES; i++) {
		bool busy = (i >= 10 && i <= 12) || i == 20;

		assert_int_equal(ib_free_mem(f.ca, arena.base + i * size),
				 busy ? IB_RESOURCE_BUSY : IB_SUCCESS);
		assert_int_equal(arena.taken[i], busy);
	}
	assert_ok(ib_dereg_mr(mr));
	assert_ok(ib_free_mem(f.ca, arena.base + 11 * size));
	close_al();
	assert_null(memchr(arena.taken, true, PAGES));
}

MOCK_TEST(region_older_than_a_block_does_not_count_for_it)
{
	ib_mr_handle_t stale;
	char *memory;

	use_arena();
	stale = new_mr(f.pd, arena.base, 1);
	memory = page(f.ca, 0);
	new_mr(f.pd, memory, 1);
	assert_ok(ib_dereg_mr(stale));
	assert_status(ib_free_mem(f.ca, memory), IB_RESOURCE_BUSY);
}

MOCK_TEST(failed_registration_keeps_nothing)
{
	char *memory;

	use_arena();
	memory = page(f.ca, 0);
	mock.fail_in = 1;
	assert_status(try_reg_mem(f.pd, memory, 1, 0), IB_ERROR);
	assert_ok(ib_free_mem(f.ca, memory));
}

MOCK_TEST(memory_outlives_its_handle_while_another_has_it_registered)
{
	ib_ca_handle_t owner;
	ib_mr_handle_t mr;

	use_arena();
	owner = new_ca();
	page(owner, 0);
	mr = new_mr(f.pd, page(owner, 1), 1);
	assert_ok(ib_close_ca(owner, ib_sync_destroy));
	assert_false(arena.taken[0]);
	assert_true(arena.taken[1]);
	assert_ok(ib_dereg_mr(mr));
	assert_false(arena.taken[1]);
}
