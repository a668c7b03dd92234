/* ibal perf: the latency and bandwidth of each operation over a range of sizes. */
#include "commands.h"
#include "format.h"
#include "json.h"
#include "measuring.h"

enum {
	OPTION_OP = OPTION_AFTER_MEASURING,
	OPTION_TEST,
	OPTION_BATCH,
	OPTION_CPUS,
	OPTION_LISTEN,
	OPTION_TCP_PORT,
};

enum {
	DEFAULT_TCP_PORT = 18520,
	MOST_SIZES = 128,
	LAST_CPU = 1023,
};

static const char help[] =
	"Usage: ibal perf [OPTION...] [HOST]\n"
	"       ibal perf --listen ADDRESS [--tcp-port N] [--device NAME] [--port N] [--gid "
	"INDEX]\n"
	"\n"
	"Checks and then times each operation, against a second process or against HOST. Latency "
	"is\n"
	"half a round trip for sends and writes, and a whole one for reads and atomics.\n"
	"\n"
	"  --op LIST          of send, write, read, fetch-add and compare-swap (default: all)\n"
	"  --test LIST        of latency and bandwidth (default: both)\n"
	"  --size LIST        of sizes, and of ranges MIN:MAX that double (default "
	"8,256,4K,64K,1M)\n"
	"  --duration MS      time each figure for about this long (default 100)\n" MEASURING_HELP
	"  --batch N          for bandwidth, requests in one ib_post_send() (default 64)\n"
	"  --cpus A,B         run on CPU A, and the second process on CPU B\n"
	"  --listen ADDRESS   serve one client on this local address; both need verbs or "
	"IBAL_ROCE\n"
	"  --tcp-port N       where the two machines meet (default 18520)\n"
	"  --json             one object a measurement\n"
	"\n"
	"Examples:\n"
	"  ibal perf --op send,write --size 8:1M --memory shared\n"
	"  ibal perf --listen 192.0.2.1      and, on another machine:      ibal perf 192.0.2.1\n";

static const uint32_t default_sizes[] = { 8, 256, 4 << 10, 64 << 10, 1 << 20 };

struct plan {
	struct measuring run;
	unsigned operations, metrics; /* a bit each; 0: all that are possible */
	uint32_t sizes[MOST_SIZES];
	size_t size_count; /* 0: the default sizes that are possible */
	bool pins;
	unsigned cpus[2];
	const char *host, *listen_address;
	uint16_t tcp_port;
	bool has_tcp_port, has_client_options;
};

static unsigned read_set(char *list, const char *const *names)
{
	unsigned set = 0;

	for (const char *item; (item = option_split(&list, ','));)
		set |= 1U << option_choice(item, names);
	return set;
}

static void read_sizes(struct plan *plan, char *list)
{
	for (char *item; (item = option_split(&list, ','));) {
		uint64_t first = option_number(option_split(&item, ':'), 1, MEASURE_MAX_SIZE);
		uint64_t last = item ? option_number(item, first, MEASURE_MAX_SIZE) : first;

		for (uint64_t size = first; size <= last; size *= 2) {
			if (plan->size_count == MOST_SIZES)
				die_usage("--size takes at most %d sizes", MOST_SIZES);
			plan->sizes[plan->size_count++] = (uint32_t)size;
		}
	}
}

static void read_cpus(struct plan *plan, char *pair)
{
	plan->pins = true;
	plan->cpus[0] = (unsigned)option_number(option_split(&pair, ','), 0, LAST_CPU);
	if (!pair)
		die_usage("--cpus takes two numbers, such as 0,1");
	plan->cpus[1] = (unsigned)option_number(pair, 0, LAST_CPU);
}

static void read_option(struct plan *plan, int option, char *value)
{
	switch (option) {
	case OPTION_LISTEN:
		plan->listen_address = value;
		return;
	case OPTION_TCP_PORT:
		plan->has_tcp_port = true;
		plan->tcp_port = (uint16_t)option_number(value, 0, UINT16_MAX);
		return;
	case OPTION_DEVICE:
	case OPTION_PORT:
	case OPTION_GID:
		device_option(&plan->run.device, option, value);
		return;
	case OPTION_OP:
		plan->operations |= read_set(value, operation_names);
		break;
	case OPTION_TEST:
		plan->metrics |= read_set(value, metric_names);
		break;
	case OPTION_SIZE:
		read_sizes(plan, value);
		break;
	case OPTION_BATCH:
		plan->run.what.batch = (uint32_t)option_number(value, 1, MEASURE_MAX_BATCH);
		break;
	case OPTION_CPUS:
		read_cpus(plan, value);
		break;
	default:
		measuring_option(&plan->run, option, value);
	}
	plan->has_client_options = true;
}

static bool wants(unsigned set, unsigned member)
{
	return !set || set & 1U << member;
}

/* The tests that the plan wants of an operation and that can be made, a bit each. */
static unsigned possible_metrics(const struct plan *plan, enum operation operation,
				 const char **fault)
{
	struct measurement what = plan->run.what;
	unsigned possible = 0;

	what.operation = operation;
	what.size = MEASURE_ATOMIC_SIZE;
	for (what.metric = 0; what.metric < METRIC_COUNT; what.metric++) {
		if (!wants(plan->metrics, what.metric))
			continue;
		*fault = measurement_fault(&what);
		if (!*fault)
			possible |= 1U << what.metric;
	}
	return possible;
}

static void read_plan(struct plan *plan, int argc, char **argv)
{
	static const struct option options[] = {
		MEASURING_OPTIONS,
		{ "op", required_argument, NULL, OPTION_OP },
		{ "test", required_argument, NULL, OPTION_TEST },
		{ "batch", required_argument, NULL, OPTION_BATCH },
		{ "cpus", required_argument, NULL, OPTION_CPUS },
		{ "listen", required_argument, NULL, OPTION_LISTEN },
		{ "tcp-port", required_argument, NULL, OPTION_TCP_PORT },
		{ 0 },
	};

	for (int option; (option = option_next(argc, argv, options, help)) != -1;)
		read_option(plan, option, optarg);
	plan->host = option_operand(argc, argv);
	if (plan->listen_address && (plan->host || plan->has_client_options))
		die_usage("--listen takes no HOST, and the client chooses what to measure");
	if (plan->has_tcp_port && !plan->host && !plan->listen_address)
		die_usage("--tcp-port goes with HOST or --listen");
	if (plan->host && plan->pins)
		die_usage("--cpus is for two processes on one machine; use taskset on each side");
	for (enum operation operation = 0; operation < OP_COUNT; operation++) {
		const char *fault = NULL;

		if (plan->operations & 1U << operation &&
		    !possible_metrics(plan, operation, &fault))
			die_usage("cannot measure %s: %s", operation_names[operation], fault);
	}
}

#define ROW_START "%-13s%9s"
#define ROW_PAIR "%14s%12s"

static void print_heading(const struct plan *plan, const struct session *session)
{
	print_setting("", session, &plan->run.what);
	printf("\n" ROW_START, "operation", "size");
	if (wants(plan->metrics, METRIC_LATENCY))
		printf(ROW_PAIR, "latency", "99%");
	if (wants(plan->metrics, METRIC_BANDWIDTH))
		printf(ROW_PAIR, "bandwidth", "rate");
	putchar('\n');
}

static void print_row(const struct plan *plan, const struct measurement *what, unsigned metrics,
		      const struct result results[METRIC_COUNT])
{
	const struct result *latency = &results[METRIC_LATENCY];
	const struct result *bandwidth = &results[METRIC_BANDWIDTH];

	printf(ROW_START, operation_names[what->operation], format_size(what->size).text);
	if (metrics & 1U << METRIC_LATENCY)
		printf(ROW_PAIR, format_time(latency->median_ns).text,
		       format_time(latency->p99_ns).text);
	else if (wants(plan->metrics, METRIC_LATENCY))
		printf(ROW_PAIR, "-", "-");
	if (metrics & 1U << METRIC_BANDWIDTH)
		printf(ROW_PAIR, format_rate(bandwidth->bytes_per_second, "B/s").text,
		       format_rate(bandwidth->per_second, "/s").text);
	putchar('\n');
}

static void run_row(const struct plan *plan, struct session *session, enum operation operation,
		    uint32_t size, unsigned metrics)
{
	struct measurement what = plan->run.what;
	struct result results[METRIC_COUNT] = { 0 };

	what.operation = operation;
	what.size = size;
	for (what.metric = 0; what.metric < METRIC_COUNT; what.metric++) {
		if (!(metrics & 1U << what.metric))
			continue;
		results[what.metric] = measure(session, &what);
		if (plan->run.json) {
			json_begin();
			result_json(session, &what, &results[what.metric]);
			json_end();
		}
	}
	if (!plan->run.json)
		print_row(plan, &what, metrics, results);
	flush_results();
}

static void run_operation(const struct plan *plan, struct session *session,
			  enum operation operation)
{
	const char *fault;
	unsigned metrics = possible_metrics(plan, operation, &fault);

	if (!metrics)
		return;
	if (is_atomic(operation)) {
		if (plan->operations || session->device.ca->attr->atomicity != IB_ATOMIC_NONE)
			run_row(plan, session, operation, MEASURE_ATOMIC_SIZE, metrics);
		return;
	}
	for (size_t i = 0; i < plan->size_count; i++)
		run_row(plan, session, operation, plan->sizes[i], metrics);
}

/* Datagrams stop at the MTU. */
static void use_default_sizes(struct plan *plan, const struct session *session)
{
	uint32_t limit = plan->run.what.datagram ? session->mtu : MEASURE_MAX_SIZE, size = 0;

	for (size_t i = 0; i < COUNT_OF(default_sizes) && size < limit; i++) {
		size = default_sizes[i] < limit ? default_sizes[i] : limit;
		plan->sizes[plan->size_count++] = size;
	}
}

static void run_plan(struct plan *plan, const char *command)
{
	struct session session;

	if (plan->host)
		session_connect(&session, &plan->run.device, plan->host, plan->tcp_port);
	else
		session_start(&session, &plan->run.device, command);
	if (plan->pins)
		partner_pin(session.partner, plan->cpus[0], plan->cpus[1]);
	else if (!plan->host && !plan->run.what.sleep)
		partner_keep_apart(session.partner);
	if (!plan->size_count)
		use_default_sizes(plan, &session);
	if (!plan->run.json)
		print_heading(plan, &session);
	for (enum operation operation = 0; operation < OP_COUNT; operation++)
		if (wants(plan->operations, operation))
			run_operation(plan, &session, operation);
	session_end(&session);
}

void perf_main(int argc, char **argv)
{
	struct plan plan = { .run.what.percentiles = true, .tcp_port = DEFAULT_TCP_PORT };

	read_plan(&plan, argc, argv);
	if (plan.run.is_partner)
		session_serve_parent();
	else if (plan.listen_address)
		session_serve_client(&plan.run.device, plan.listen_address, plan.tcp_port);
	else
		run_plan(&plan, argv[0]);
}
