/* Declares tests, runs them through CMocka, and reports failures at the test's own line. */
#pragma once

#include "sanitizers.h"

#include <complib/cl_math.h>
#include <iba/ib_al.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#ifdef __MINGW_PRINTF_FORMAT
#define TEST_PRINTF __attribute__((format(__MINGW_PRINTF_FORMAT, 1, 2)))
#else
#define TEST_PRINTF __attribute__((format(printf, 1, 2)))
#endif

/* The settings that a test is repeated in. */
enum test_kind {
	TEST_KIND_BARE,
	TEST_KIND_LOCAL,
	TEST_KIND_PAIR,
	TEST_KIND_MEMORY,
	TEST_KIND_PARTNER,
};

struct test {
	const char *name, *file;
	int line;
	enum test_kind kind;
	void (*run)(void);
	struct test *next;
};

void test_register(struct test *test);

#define DEFINE_TEST(name, kind)                                                                    \
	static void name(void);                                                                    \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		static struct test test = { #name, __FILE__, __LINE__, kind, name, NULL };         \
		test_register(&test);                                                              \
	}                                                                                          \
	static void name(void)

/* Runs once, with nothing open. */
#define BARE_TEST(name) DEFINE_TEST(name, TEST_KIND_BARE)
/* Runs once, with the hosts `here` and `there` both in this process. */
#define TEST(name) DEFINE_TEST(name, TEST_KIND_LOCAL)
/* Runs with `there` in this process, in a partner process, and in one with ib_alloc_mem(). */
#define PAIR_TEST(name) DEFINE_TEST(name, TEST_KIND_PAIR)
/* Runs in one process and in two, with each kind of memory on each side. */
#define MEMORY_TEST(name) DEFINE_TEST(name, TEST_KIND_MEMORY)
/* Runs in two processes only, with each kind of memory on each side. */
#define PARTNER_TEST(name) DEFINE_TEST(name, TEST_KIND_PARTNER)

/*
 * The whole of main(). Tests are named FILE/TEST/SETTING; an argument such as 'rdma*' picks some,
 * --skip PATTERN leaves some out, and --list prints the names.
 */
int tests_main(const char *suite, int argc, char **argv);

enum suite_option {
	/* For tests that count, claim or set what a whole node or fabric shares. */
	SUITE_OWN_FABRIC = 1,
	/*
	 * The partner of a test that passes closes all that it has open, and serves the next. That
	 * is much faster under Wine, emulation and sanitizers, but its jobs must leave no other
	 * trace.
	 */
	SUITE_ONE_PARTNER = 2,
};

int tests_main_with(unsigned options, const char *suite, int argc, char **argv);

/* Names the case that a loop has reached, for the report of any failure that follows. */
TEST_PRINTF void test_case(const char *format, ...);

void test_mark_line(const char *file, int line);
TEST_PRINTF _Noreturn void test_fail(const char *format, ...);

/* Makes a failure inside `call` name the line that this stands on. */
#define MARKED(call) (test_mark_line(__FILE__, __LINE__), call)

/* These and CMocka's own assertions are for the test's thread alone. */
#define require(condition, ...) ((condition) ? (void)0 : test_fail(__VA_ARGS__))
#define assert_that(condition) MARKED(require(condition, "false: %s", #condition))
#define assert_status(call, expected) MARKED(require_status(call, expected, #call))
#define assert_ok(call) assert_status(call, IB_SUCCESS)
#define require_ok(call) require_status(call, IB_SUCCESS, #call)

void require_status(ib_api_status_t status, ib_api_status_t expected, const char *call);

#define skip_unless(condition)                                                                     \
	do {                                                                                       \
		if (!(condition))                                                                  \
			skip();                                                                    \
	} while (0)

/* Has `release` called after the test, however it ends, once every host is closed. */
void test_defer(void (*release)(void *), void *object);
void test_release_deferred(void);

/* Zeroed memory that outlives the test's callbacks, which its stack does not after a failure. */
void *test_alloc(size_t size);
