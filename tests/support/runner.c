/* Expands the registered tests into their settings and hands them to CMocka. */
#include "runner.h"

#include "host.h"

#include <complib/cl_thread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* No test takes this long, even in an emulator; one that does has hung. */
#define HANG_US 240000000U

#define BIT(kind) (1U << TEST_KIND_##kind)

static const struct setting {
	const char *name;
	unsigned kinds;
	bool partner, shared_here, shared_there;
} settings[] = {
	{ "", BIT(BARE) | BIT(LOCAL), false, false, false },
	{ "/local", BIT(PAIR) | BIT(MEMORY), false, false, false },
	{ "/local_shared_here", BIT(MEMORY), false, true, false },
	{ "/local_shared_there", BIT(MEMORY), false, false, true },
	{ "/local_shared", BIT(MEMORY), false, true, true },
	{ "/partner", BIT(PAIR) | BIT(MEMORY) | BIT(PARTNER), true, false, false },
	{ "/partner_shared_here", BIT(MEMORY) | BIT(PARTNER), true, true, false },
	{ "/partner_shared_there", BIT(MEMORY) | BIT(PARTNER), true, false, true },
	{ "/partner_shared", BIT(PAIR) | BIT(MEMORY) | BIT(PARTNER), true, true, true },
};

struct run {
	const struct test *test;
	const struct setting *setting;
	char name[160];
};

struct deferred {
	void (*release)(void *);
	void *object;
	struct deferred *next;
};

static bool is_partner;
static unsigned suite_options;
static struct test *tests;
static size_t test_count;
static struct deferred *deferred;

static struct {
	const char *file;
	int line;
	char name[128];
} place;

static struct {
	cl_thread_t thread;
	cl_event_t progress;
	const char *_Atomic running; /* NULL once all have run */
} watchdog;

void test_register(struct test *test)
{
	struct test **link = &tests;

	for (; *link; link = &(*link)->next) {
		int order = strcmp((*link)->file, test->file);

		if (order > 0 || (order == 0 && (*link)->line > test->line))
			break;
	}
	test->next = *link;
	*link = test;
	test_count++;
}

void test_case(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(place.name, sizeof(place.name), format, args);
	va_end(args);
}

void test_mark_line(const char *file, int line)
{
	place.file = file;
	place.line = line;
}

void test_fail(const char *format, ...)
{
	char message[1024];
	int used =
		snprintf(message, sizeof(message), "%s%s", place.name, place.name[0] ? ": " : "");
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message + used, sizeof(message) - used, format, args);
	va_end(args);
	/* A partner runs no CMocka test that could report this. */
	if (is_partner)
		print_error("partner: %s\n", message);
	_assert_true(false, message, place.file, place.line);
	abort();
}

void require_status(ib_api_status_t status, ib_api_status_t expected, const char *call)
{
	require(status == expected, "%s gave %s, not %s", call, ib_get_err_str(status),
		ib_get_err_str(expected));
}

void test_defer(void (*release)(void *), void *object)
{
	struct deferred *entry = malloc(sizeof(*entry));

	require(entry, "out of memory");
	*entry = (struct deferred){ release, object, deferred };
	deferred = entry;
}

void test_release_deferred(void)
{
	while (deferred) {
		struct deferred *entry = deferred;

		deferred = entry->next;
		entry->release(entry->object);
		free(entry);
	}
}

void *test_alloc(size_t size)
{
	void *memory = calloc(1, size);

	require(memory, "out of memory");
	test_defer(free, memory);
	return memory;
}

static void CL_API watch_for_hang(void *context)
{
	(void)context;
	while (watchdog.running) {
		if (cl_event_wait_on(&watchdog.progress, HANG_US, FALSE) == CL_TIMEOUT) {
			print_error("[  HUNG    ] %s\n", watchdog.running);
			_Exit(EXIT_FAILURE);
		}
	}
}

static void report_progress(const char *running)
{
	watchdog.running = running;
	cl_event_signal(&watchdog.progress);
}

static void run_one(void **state)
{
	const struct run *run = *state;
	const struct setting *setting = run->setting;
	struct host *partner = NULL;

	report_progress(run->name);
	test_mark_line(run->test->file, run->test->line);
	place.name[0] = '\0';
	if (run->test->kind != TEST_KIND_BARE) {
		here = host_open();
		/* Without the feature, that memory is ordinary and another setting covers it. */
		if (setting->shared_here || setting->shared_there)
			skip_unless(host_offers(here, IB_CA_FEATURE_SHARED_MEM));
		if (setting->partner)
			partner = host_open_usual_partner();
		there = partner ? partner : host_open();
		here->config.shared_memory = setting->shared_here;
		there->config.shared_memory = setting->shared_there;
	}
	run->test->run();
	test_mark_line(run->test->file, run->test->line);
	place.name[0] = '\0';
	hosts_check_guards();
	if (partner && suite_options & SUITE_ONE_PARTNER)
		host_keep_as_spare(partner);
}

static int clean_up(void **state)
{
	bool clean = hosts_close_all();

	(void)state;
	test_release_deferred();
	return clean ? 0 : -1;
}

static void name_run(struct run *run)
{
	const char *slash = strrchr(run->test->file, '/');
	const char *topic = slash ? slash + 1 : run->test->file;

	(void)snprintf(run->name, sizeof(run->name), "%.*s/%s%s", (int)strcspn(topic, "."), topic,
		       run->test->name, run->setting->name);
}

static size_t expand(struct run *runs, struct CMUnitTest *units)
{
	size_t count = 0;

	for (const struct test *test = tests; test; test = test->next) {
		for (size_t i = 0; i < COUNT_OF(settings); i++) {
			struct run *run = &runs[count];

			if (!(settings[i].kinds & 1U << test->kind))
				continue;
			run->test = test;
			run->setting = &settings[i];
			name_run(run);
			units[count++] =
				(struct CMUnitTest){ run->name, run_one, NULL, clean_up, run };
		}
	}
	return count;
}

static int run_all(const char *suite, const struct CMUnitTest *units, size_t count)
{
	int failures;

	watchdog.running = suite;
	cl_event_construct(&watchdog.progress);
	cl_thread_construct(&watchdog.thread);
	if (cl_event_init(&watchdog.progress, FALSE) != CL_SUCCESS ||
	    cl_thread_init(&watchdog.thread, watch_for_hang, NULL, "watchdog") != CL_SUCCESS)
		abort();

	failures = _cmocka_run_group_tests(suite, units, count, NULL, NULL);
	if (watchdog.running == suite) {
		print_error("%s: no test has such a name; try --list\n", suite);
		failures++;
	}

	if (!host_end_spare()) {
		print_error("%s: the partner that the tests shared did not exit cleanly\n", suite);
		failures++;
	}
	report_progress(NULL);
	cl_thread_destroy(&watchdog.thread);
	cl_event_destroy(&watchdog.progress);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Partners inherit it. */
static void use_own_fabric(const char *suite)
{
	char fabric[64];

	(void)snprintf(fabric, sizeof(fabric), "%s-suite-%lu", suite, process_own_id());
	process_set_env("IBAL_FABRIC", fabric);
}

int tests_main(const char *suite, int argc, char **argv)
{
	return tests_main_with(0, suite, argc, argv);
}

int tests_main_with(unsigned options, const char *suite, int argc, char **argv)
{
	struct CMUnitTest *units;
	struct run *runs;
	bool list = false;
	size_t count;
	int result = EXIT_SUCCESS;

	is_partner = argc > 1 && strcmp(argv[1], PARTNER_FLAG) == 0;
	if (is_partner)
		return host_serve(argv + 2);
	suite_options = options;
	if (options & SUITE_OWN_FABRIC)
		use_own_fabric(suite);

	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--list") == 0) {
			list = true;
		} else if (strcmp(argv[i], "--skip") == 0 && i + 1 < argc) {
			cmocka_set_skip_filter(argv[++i]);
		} else if (argv[i][0] != '-' && i + 1 == argc) {
			cmocka_set_test_filter(argv[i]);
		} else {
			print_error("usage: %s [--list] [--skip PATTERN] [PATTERN]\n", argv[0]);
			return 2;
		}
	}

	runs = calloc(test_count * COUNT_OF(settings), sizeof(*runs));
	units = calloc(test_count * COUNT_OF(settings), sizeof(*units));
	if (!runs || !units)
		abort();
	count = expand(runs, units);
	for (size_t i = 0; list && i < count; i++)
		puts(runs[i].name);
	if (!list)
		result = run_all(suite, units, count);
	free(units);
	free(runs);
	return result;
}
