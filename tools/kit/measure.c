/* Agrees a measurement with the partner, sizes its run and works out the figures. */
#include "measure.h"

#include "device_share.h"
#include "traffic.h"

#include <complib/cl_math.h>
#include <complib/cl_timer.h>
#include <stdlib.h>
#include <string.h>

/* "IBALprf" and the version of what follows it on the control channel. */
#define GREETING UINT64_C(0x4942414c70726601)

enum {
	DEFAULT_CHECKS = 4,
	DEFAULT_DURATION_MS = 100,
	MOST_STAMPS = 1 << 20,
	WARM_UP_SHARE = 8, /* the last warm-up round lasts this part of the run */
};

/* A request is these words, then the iteration count of each round, then zero. */
enum {
	ASK_MORE,
	ASK_OPERATION,
	ASK_METRIC,
	ASK_SIZE,
	ASK_DATAGRAM,
	ASK_SHARED_MEMORY,
	ASK_SLEEP,
	ASK_IDLE_QPS,
	ASK_CHECKS,
	ASK_WORDS
};

const char *const operation_names[] = {
	"send", "write", "read", "fetch-add", "compare-swap", NULL
};
const char *const metric_names[] = { "latency", "bandwidth", NULL };

const char *measurement_fault(const struct measurement *what)
{
	if (what->operation >= OP_COUNT || what->metric >= METRIC_COUNT)
		return "there is no such operation or test";
	if (!what->size || what->size > MEASURE_MAX_SIZE)
		return "a message is from 1 byte to 1 GiB";
	if (what->batch > MEASURE_MAX_BATCH || what->idle_qps > MEASURE_MAX_IDLE_QPS)
		return "the batch or the number of idle QPs is too large";
	if (what->datagram && what->operation != OP_SEND)
		return "UD has only sends";
	if (is_atomic(what->operation) && what->size != MEASURE_ATOMIC_SIZE)
		return "an atomic is 8 bytes";
	if (what->sleep && what->operation == OP_WRITE && what->metric == METRIC_LATENCY)
		return "a write makes no completion at its target, so its latency needs spinning";
	return NULL;
}

static void must_be_possible(const struct session *session, const struct measurement *what)
{
	const struct device *device = &session->device;
	const char *fault = measurement_fault(what);

	if (fault)
		die("cannot measure that: %s", fault);
	if (what->datagram && what->size > session->mtu)
		die("cannot send %u bytes over UD: the MTU is %u; use RC or a smaller size",
		    what->size, session->mtu);
	if (what->size > device->port->max_msg_size)
		die("cannot move %u bytes at once on %s; see \"ibal devices\"", what->size,
		    device->ca->info.device);
	if (is_atomic(what->operation) && device->ca->attr->atomicity == IB_ATOMIC_NONE)
		die("%s has no atomic operations", device->ca->info.device);
}

static void greet(struct session *session)
{
	const ib_port_attr_t *port = session->device.port;
	uint64_t greeting = GREETING, link[] = { port->mtu, port->transport };

	partner_swap_words(session->partner, &greeting, 1);
	if (greeting != GREETING)
		die("the other side is not this version of \"%s\"", message_name());
	partner_swap_words(session->partner, link, COUNT_OF(link));
	if (link[1] != (uint64_t)port->transport)
		die("one side's port is InfiniBand and the other's is not; see --device and "
		    "--port");
	session->mtu = mtu_bytes((uint8_t)MIN(link[0], port->mtu));
}

static bool is_local_only(const struct device *device)
{
	return !strcmp(device->ca->info.adapter, "soft") && !device_roce_address();
}

void session_start(struct session *session, const struct device_choice *choice, const char *command)
{
	device_open(&session->device, choice);
	session->partner = partner_start(command);
	device_share(&session->device, session->partner);
	greet(session);
}

void session_connect(struct session *session, const struct device_choice *choice, const char *host,
		     uint16_t tcp_port)
{
	device_open(&session->device, choice);
	session->partner = partner_connect(host, tcp_port, is_local_only(&session->device));
	greet(session);
}

static void session_close(struct session *session)
{
	partner_end(session->partner);
	device_close(&session->device);
}

void session_end(struct session *session)
{
	const uint64_t nothing_more[ASK_WORDS] = { 0 };

	partner_send_words(session->partner, nothing_more, ASK_WORDS);
	session_close(session);
}

static void ask(struct partner *partner, const struct measurement *what)
{
	const uint64_t words[ASK_WORDS] = {
		[ASK_MORE] = true,
		[ASK_OPERATION] = what->operation,
		[ASK_METRIC] = what->metric,
		[ASK_SIZE] = what->size,
		[ASK_DATAGRAM] = what->datagram,
		[ASK_SHARED_MEMORY] = what->shared_memory,
		[ASK_SLEEP] = what->sleep,
		[ASK_IDLE_QPS] = what->idle_qps,
		[ASK_CHECKS] = what->checks,
	};

	partner_send_words(partner, words, ASK_WORDS);
}

static bool await_request(struct partner *partner, struct measurement *what)
{
	uint64_t words[ASK_WORDS];

	partner_receive_words(partner, words, ASK_WORDS);
	*what = (struct measurement){
		.operation = (enum operation)MIN(words[ASK_OPERATION], OP_COUNT),
		.metric = (enum metric)MIN(words[ASK_METRIC], METRIC_COUNT),
		.size = (uint32_t)words[ASK_SIZE],
		.datagram = words[ASK_DATAGRAM],
		.shared_memory = words[ASK_SHARED_MEMORY],
		.sleep = words[ASK_SLEEP],
		.idle_qps = (uint32_t)words[ASK_IDLE_QPS],
		.checks = (uint32_t)words[ASK_CHECKS],
	};
	return words[ASK_MORE];
}

static void serve(struct session *session)
{
	struct measurement what;

	greet(session);
	/* The leader decides how long a round lasts, and when to ask again. */
	partner_set_patience(session->partner, PARTNER_FOREVER);
	while (await_request(session->partner, &what)) {
		struct traffic traffic;
		ib_wc_t last_receive = { 0 };
		uint64_t count;

		must_be_possible(session, &what);
		traffic_open(&traffic, session, &what);
		traffic_check(&traffic, what.checks, &last_receive);
		while ((count = partner_receive_word(session->partner)))
			traffic_follow(&traffic, count);
		traffic_close(&traffic);
	}
	session_close(session);
}

void session_serve_parent(void)
{
	struct session session = { .partner = partner_adopt_parent() };

	device_open_shared(&session.device, session.partner);
	serve(&session);
}

void session_serve_client(const struct device_choice *choice, const char *address,
			  uint16_t tcp_port)
{
	struct session session;

	device_open(&session.device, choice);
	session.partner = partner_accept(address, tcp_port, is_local_only(&session.device));
	serve(&session);
}

/* Returns seconds. */
static double run_round(struct traffic *traffic, uint64_t count, uint64_t *stamps)
{
	partner_send_word(traffic->endpoint.partner, count);
	uint64_t ticks = traffic_lead(traffic, count, stamps, MOST_STAMPS - 1);

	return (double)MAX(ticks, 1) / (double)cl_get_tick_freq();
}

/* Warms up with ever longer rounds, and returns how many iterations to time. */
static uint64_t warm_up(struct traffic *traffic)
{
	const struct measurement *what = &traffic->what;
	double duration = (what->duration_ms ? what->duration_ms : DEFAULT_DURATION_MS) / 1e3;
	double best_rate = 0;
	unsigned long_rounds = 0;

	/* One long round may only be a page fault or a lost time slice, so it takes two. */
	for (uint64_t count = 1; long_rounds < 2;) {
		double seconds = run_round(traffic, count, NULL);

		best_rate = MAX(best_rate, (double)count / seconds);
		if (what->iterations && count >= what->iterations / WARM_UP_SHARE)
			break;
		if (seconds >= duration / WARM_UP_SHARE)
			long_rounds++;
		else
			count *= 2;
	}
	return what->iterations ? what->iterations : (uint64_t)(best_rate * duration) + 1;
}

static int by_value(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* Covers the last iterations, as many as the ring of stamps holds. */
static void find_percentiles(const uint64_t *stamps, double legs, struct result *result)
{
	size_t count = (size_t)MIN(result->iterations, MOST_STAMPS - 1);
	uint64_t *ticks = must_calloc(count, sizeof(*ticks));
	double ns = 1e9 / (double)cl_get_tick_freq() / legs;
	size_t median = count / 2, p99 = count * 99 / 100;

	for (size_t i = 0; i < count; i++) {
		uint64_t end = result->iterations - i;

		ticks[i] = stamps[end % MOST_STAMPS] - stamps[(end - 1) % MOST_STAMPS];
	}
	qsort(ticks, count, sizeof(*ticks), by_value);
	result->min_ns = (double)ticks[0] * ns;
	result->median_ns = (double)ticks[median] * ns;
	result->p99_ns = (double)ticks[p99] * ns;
	result->max_ns = (double)ticks[count - 1] * ns;
	free(ticks);
}

static void time_run(struct traffic *traffic, struct result *result)
{
	const struct measurement *what = &traffic->what;
	bool latency = what->metric == METRIC_LATENCY;
	double legs = latency && !is_round_trip(what->operation) ? 2 : 1;
	uint64_t *stamps = NULL;

	result->iterations = warm_up(traffic);
	if (latency && what->percentiles) {
		stamps = must_calloc(MOST_STAMPS, sizeof(*stamps));
		/* Takes the page faults now. */
		memset(stamps, 1,
		       (size_t)MIN(result->iterations + 1, MOST_STAMPS) * sizeof(*stamps));
	}
	result->seconds = run_round(traffic, result->iterations, stamps);
	result->per_second = (double)result->iterations / result->seconds;
	result->bytes_per_second = result->per_second * what->size;
	result->mean_ns = 1e9 / result->per_second / legs;
	if (stamps)
		find_percentiles(stamps, legs, result);
	free(stamps);
}

struct result measure(struct session *session, const struct measurement *measurement)
{
	struct measurement what = *measurement;
	struct traffic traffic;

	if (!what.checks)
		what.checks = DEFAULT_CHECKS;
	struct result result = { .checks = what.checks };

	must_be_possible(session, &what);
	partner_set_patience(session->partner, traffic_patience_ms(&what));
	ask(session->partner, &what);
	traffic_open(&traffic, session, &what);
	traffic_check(&traffic, what.checks, &result.last_receive);
	time_run(&traffic, &result);
	partner_send_word(session->partner, 0);
	traffic_close(&traffic);
	return result;
}
