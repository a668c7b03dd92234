/* The parts of complib that involve no second thread. */
#define DBG 1
#include "os.h"
#include "runner.h"

#include <complib/comp_lib.h>

#include <complib/cl_packon.h>
struct packed {
	uint8_t first;
	uint64_t second;
} PACK_SUFFIX;
#include <complib/cl_packoff.h>

struct record {
	uint8_t value;
	cl_list_item_t item;
	TO_LONG_PTR(void *, pointer);
};

_Static_assert(sizeof(struct packed) == 9, "packing is on");
_Static_assert(offsetof(struct record, item) == sizeof(void *), "packing is off again");
_Static_assert(sizeof(struct record) - offsetof(struct record, pointer) == 8, "a long pointer");
_Static_assert(CL_HTON16(0x0102) == 0x0201 && CL_NTOH32(0x01020384) == 0x84030201, "constant");
_Static_assert(CL_HTON64(CL_CONST64(0x8102030405060788)) == 0x8807060504030281, "constant");
_Static_assert(ROUNDUP(0, 3) == 0 && ROUNDUP(7, 3) == 9 && ROUNDUP(4 + 5, 1 + 2) == 9, "rounding");
_Static_assert(MIN(-1, 2) == -1 && MAX(-1, 2) == 2, "order");
_Static_assert(CL_TIMEOUT == 12 && CL_STATUS_COUNT == 22, "the values that programs store");

BARE_TEST(network_order_puts_the_high_byte_first)
{
	net16_t two = cl_hton16(0x0102);
	net32_t four = cl_hton32(0x01020304);
	net64_t eight = cl_hton64(0x0102030405060708);

	assert_memory_equal(&two, "\1\2", 2);
	assert_memory_equal(&four, "\1\2\3\4", 4);
	assert_memory_equal(&eight, "\1\2\3\4\5\6\7\10", 8);
	assert_int_equal(cl_ntoh16(two), 0x0102);
	assert_int_equal(cl_ntoh32(four), 0x01020304);
	assert_int_equal(cl_ntoh64(eight), 0x0102030405060708);
}

BARE_TEST(every_status_has_a_name)
{
	for (int status = 0; status < CL_STATUS_COUNT; status++)
		assert_memory_equal(CL_STATUS_MSG(status), "CL_", 3);
	assert_string_equal(CL_STATUS_MSG(CL_NOT_DONE), "CL_NOT_DONE");
	assert_string_equal(CL_STATUS_MSG(CL_STATUS_COUNT), "unknown status");
	assert_string_equal(CL_STATUS_MSG(-1), "unknown status");
}

BARE_TEST(memory_is_zeroed_filled_copied_and_compared)
{
	char *block = cl_zalloc(6);

	assert_memory_equal(block, "\0\0\0\0\0", 6);
	cl_memset(block, 'x', 5);
	assert_ptr_equal(cl_memcpy(block, "ab", 2), block);
	cl_memclr(block + 4, 1);
	assert_string_equal(block, "abxx");
	assert_true(cl_memcmp(block, "ac", 2) < 0);
	cl_free(block);
	cl_free(NULL);
}

BARE_TEST(pages_and_lines_are_aligned_and_zeroed)
{
	static const uint8_t zeros[5000];

	for (size_t size = 1; size <= sizeof(zeros); size += 499) {
		void *pages = cl_os_alloc_pages(size);
		void *lines = cl_os_alloc_lines(size);

		assert_int_equal((uintptr_t)pages % cl_get_pagesize(), 0);
		assert_int_equal((uintptr_t)lines % 64, 0);
		assert_memory_equal(pages, zeros, size);
		assert_memory_equal(lines, zeros, size);
		cl_memset(lines, 0xff, size);
		cl_os_free_pages(pages, size);
		cl_os_free_lines(lines);
	}
	assert_null(cl_os_alloc_pages(SIZE_MAX));
}

static uint8_t value_of(const cl_list_item_t *item)
{
	return PARENT_STRUCT(item, const struct record, item)->value;
}

BARE_TEST(a_list_keeps_its_order)
{
	struct record records[] = {
		{ .value = 0 }, { .value = 1 }, { .value = 2 }, { .value = 3 }
	};
	cl_qlist_t list;

	cl_qlist_init(&list);
	cl_qlist_insert_tail(&list, &records[1].item);
	cl_qlist_insert_head(&list, &records[0].item);
	cl_qlist_insert_tail(&list, &records[3].item);
	cl_qlist_insert_next(&list, &records[1].item, &records[2].item);
	assert_int_equal(cl_qlist_count(&list), 4);
	assert_int_equal(value_of(cl_qlist_next(cl_qlist_head(&list))), 1);
	assert_int_equal(value_of(cl_qlist_prev(cl_qlist_tail(&list))), 2);

	cl_qlist_remove_item(&list, &records[1].item);
	assert_int_equal(value_of(cl_qlist_remove_tail(&list)), 3);
	assert_int_equal(value_of(cl_qlist_remove_head(&list)), 0);
	assert_int_equal(value_of(cl_qlist_remove_head(&list)), 2);
	assert_true(cl_is_qlist_empty(&list));
}

BARE_TEST(an_empty_list_gives_its_end_marker)
{
	cl_qlist_t list;

	cl_qlist_init(&list);
	assert_ptr_equal(cl_qlist_head(&list), cl_qlist_end(&list));
	assert_ptr_equal(cl_qlist_remove_head(&list), cl_qlist_end(&list));
	assert_ptr_equal(cl_qlist_remove_tail(&list), cl_qlist_end(&list));
	assert_int_equal(cl_qlist_count(&list), 0);
}

BARE_TEST(both_clocks_count_a_pause)
{
	uint64_t stamp = cl_get_time_stamp();
	uint64_t ticks = cl_get_tick_count();
	uint64_t ticked_us;

	cl_thread_suspend(20);
	ticked_us = (cl_get_tick_count() - ticks) * 1000000 / cl_get_tick_freq();
	assert_in_range(ticked_us, 15000, cl_get_time_stamp() - stamp + 1);
	assert_in_range(cl_get_time_stamp() - stamp, 15000, 10000000);
}

BARE_TEST(a_trace_needs_all_its_bits_or_the_error_bit)
{
	int printed = 0;

	CL_PRINT(3, 1, ("%.0s", (printed |= 1, "")));
	CL_PRINT(3, 7, ("%.0s", (printed |= 2, "")));
	CL_PRINT(CL_DBG_ERROR | 2, CL_DBG_ERROR, ("%.0s", (printed |= 4, "")));
	CL_TRACE_EXIT(CL_DBG_ERROR, CL_DBG_DISABLE, ("%.0s", (printed |= 8, "")));
	assert_int_equal(printed, 2 | 4);
}
