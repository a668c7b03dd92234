/* A peer that is stopped, as by a debugger, at any moment. */
#include "alternate.h"
#include "flood.h"
#include "srq.h"

#include <signal.h>
#include <sys/wait.h>

static const size_t sizes[] = { 8, 3000, 256 * KIB };

static void stop(const struct host *host)
{
	pid_t pid = (pid_t)host->process.id;
	int status = 0;

	require(kill(pid, SIGSTOP) == 0 && waitpid(pid, &status, WUNTRACED) == pid &&
			WIFSTOPPED(status),
		"the partner did not stop");
}

static void resume(const struct host *host)
{
	require(kill((pid_t)host->process.id, SIGCONT) == 0, "the partner did not resume");
}

static void stop_now_and_then(const struct host *host, uint64_t *random)
{
	for (int i = 0; i < 10; i++) {
		dawdle(random);
		stop(host);
		dawdle(random);
		resume(host);
	}
}

PARTNER_TEST(stream_survives_either_end_being_stopped_again_and_again)
{
	uint64_t random = 1;

	for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
		struct pair p = rc_pair();
		const struct endpoint *sender = i % 2 ? &p.a : &p.b;
		const struct endpoint *receiver = i % 2 ? &p.b : &p.a;
		size_t size = sizes[i / 2];
		struct buffer slots = buffer_new(receiver->host, 32 * size);
		struct flood flood = flood_new(sender, WR_SEND, size, slots);

		test_case("%zu bytes, the %s stopped", size, i % 2 ? "receiver" : "sender");
		flood.limit = MIN(32 * MIB / size, 5000);
		sink_begin(receiver, slots, size, flood.limit);
		flood_begin(&flood);
		stop_now_and_then(there, &random);
		MARKED(flood_finish(&flood));
		MARKED(sink_finish(receiver));
		assert_int_equal(flood.successes, flood.limit);
	}
}

/* Posts more than a stopped process can take. */
static void overfill(const struct pair *p)
{
	struct buffer source = buffer_filled(here, 4 * MIB, 1);
	struct buffer target = buffer_new(there, source.size);

	post_recv(&p->b, .local = { target });
	stop(there);
	post_send(&p->a, .unsignalled = true, .local = { source });
	/* This one has no receive, so it needs the peer's answer. */
	post_send(&p->a, .id = 1);
	assert_no_completion(p->a.send_cq);
}

PARTNER_TEST(requests_to_a_stopped_peer_hold_up_no_other_peer_and_no_destroy)
{
	struct pair stuck = rc_pair();
	struct endpoint shares_cqs =
		endpoint_on(stuck.a.send_cq, stuck.a.recv_cq, IB_QPT_RELIABLE_CONN);
	struct host *third = host_spawn(&(struct launch){ 0 });
	struct pair other =
		endpoints_connect(shares_cqs, endpoint_new(third, IB_QPT_RELIABLE_CONN));

	overfill(&stuck);
	assert_traffic_flows(&other);
	host_close(here);
	resume(there);
}

PARTNER_TEST(requests_to_a_stopped_peer_fail_when_it_is_killed)
{
	struct pair p;
	ib_wc_t wc;

	host_make_impatient(here);
	p = rc_pair();
	overfill(&p);
	cq_arm(p.a.send_cq, false);
	host_kill(there);
	assert_notified(p.a.send_cq);
	wc = MARKED(cq_next(p.a.send_cq));
	assert_int_equal(wc.status, IB_WCS_TIMEOUT_RETRY_ERR);
}

PARTNER_TEST(migration_in_mid_message_gives_no_credit)
{
	struct pair p = rc_pair();

	arm_second_ports(&p);
	overfill(&p);
	assert_ok(endpoint_migrate(&p.a));
	resume(there);
	expect_done(&p.b, 0, IB_WC_RECV, 4 * MIB);
	assert_no_completion(p.a.send_cq);
	post_recv(&p.b, .id = 2);
	expect_done(&p.a, 1, IB_WC_SEND, 0);
	expect_done(&p.b, 2, IB_WC_RECV, 0);
}

/* The second send carries the news, and is dropped when the first finds the SRQ empty. */
PARTNER_TEST(peer_follows_a_migration_that_comes_behind_an_rnr_answer)
{
	struct pair p;

	srq_new(there, 2);
	p = rc_pair();
	arm_second_ports(&p);
	stop(there);
	post_send(&p.a, .id = 1);
	assert_ok(endpoint_migrate(&p.a));
	post_send(&p.a, .id = 2);
	resume(there);
	assert_soon(events_seen(there, p.b.events, IB_AE_QP_APM) == 1);
}

static ib_api_status_t deregister_and_clear_job(void *args)
{
	struct buffer *region = args;
	ib_api_status_t status = ib_dereg_mr(region->h_mr);

	pattern_fill(region->data, region->size, 999);
	return status;
}

/* The writer spends nearly all its time in mid-copy, so that is where it stops. */
static void deregister_under_a_stopped_writer(void (*then)(const struct host *), uint64_t *random)
{
	struct pair p = rc_pair();
	struct buffer region = buffer_new(here, MIB);
	struct flood flood = flood_new(&p.b, WR_RDMA_WRITE, region.size, region);

	flood_begin(&flood);
	assert_soon(!buffer_is_blank(slice(region, 0, 8)));
	dawdle(random);
	stop(there);
	host_begin(here, deregister_and_clear_job, &region, sizeof(region));
	/* A deregistration that wrongly does not wait gets the time to finish. */
	cl_thread_suspend(5);
	then(there);
	assert_ok(host_finish(here, &region, sizeof(region)));
	if (then == resume) {
		MARKED(flood_finish(&flood));
		assert_int_equal(flood.failure, IB_WCS_REM_ACCESS_ERR);
	}
	assert_holds(region, 999);
}

static void end(const struct host *host)
{
	process_kill(&host->process);
}

PARTNER_TEST(deregistration_waits_for_a_stopped_writer_but_not_for_a_dead_one)
{
	uint64_t random = 1;

	for (int round = 0; round < 5; round++)
		deregister_under_a_stopped_writer(resume, &random);
	deregister_under_a_stopped_writer(end, &random);
	host_kill(there);
}

TEST(stopped_process_does_not_hold_up_datagrams_to_others_for_long)
{
	const uint32_t count = 3000;
	struct host *sleeper = host_spawn(&(struct launch){ 0 });
	struct buffer source = buffer_new(here, 4 * KIB);
	struct buffer target = buffer_new(sleeper, GRH_SIZE + source.size);
	struct pair to_live = ud_pair();
	struct pair to_stopped = { .a = to_live.a };
	uint64_t start;

	sleeper->config.depth = sleeper->config.cq_size = count;
	to_stopped.b = endpoint_new(sleeper, IB_QPT_UNRELIABLE_DGRM);
	endpoint_raise(&to_stopped.b, &to_stopped.a, IB_QPS_RTS);
	endpoint_aim(&to_stopped.a, &to_stopped.b);
	for (uint32_t i = 0; i < count; i++)
		post_recv(&to_stopped.b, .local = { target });
	stop(sleeper);

	/* One wait is allowed; one for each datagram would take minutes. */
	start = cl_get_time_stamp();
	for (uint32_t i = 0; i < count; i++) {
		post_send(&to_stopped.a, .id = i, .local = { source });
		expect_done(&to_stopped.a, i, IB_WC_SEND, source.size);
		assert_that(ms_since(start) < PATIENCE_MS);
		if (i % 100 == 0)
			assert_traffic_flows(&to_live);
	}
	resume(sleeper);
	expect_done(&to_stopped.b, 0, IB_WC_RECV, target.size);
}

TEST(stopped_process_keeps_nobody_from_joining_or_leaving)
{
	struct host *sleeper = host_spawn(&(struct launch){ 0 });
	struct host *visitor;

	stop(sleeper);
	visitor = host_spawn(&(struct launch){ 0 });
	assert_traffic_flows((struct pair[]){ pair_between(here, visitor, IB_QPT_RELIABLE_CONN) });
	host_close(visitor);
	resume(sleeper);
}
