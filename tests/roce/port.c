/* The life of a port: its address, its keys, and the process's exit. */
#include "work.h"

#include <stdlib.h>

static ib_api_status_t open_with(const char *address)
{
	char setting[96];

	(void)snprintf(setting, sizeof(setting), "IBAL_ROCE=%s", address);
	return host_try_open(host_start(&(struct launch){ .env = { setting } }));
}

TEST(address_that_is_taken_or_is_none_is_refused)
{
	static const char *const wrong[] = { "localhost", "0.0.0.0", "::", "224.0.0.1",
					     "127.0.0.1:5" };

	assert_status(open_with(here->ca.info.device), IB_RESOURCE_BUSY);
	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		test_case("%s", wrong[i]);
		assert_status(open_with(wrong[i]), IB_INVALID_SETTING);
	}
}

BARE_TEST(remote_keys_differ_between_runs_in_every_bit)
{
	uint32_t differences = 0;
	struct host *one = host_spawn(&(struct launch){ 0 });
	struct host *other = host_spawn(&(struct launch){ 0 });

	for (int i = 0; i < 64; i++)
		differences |= buffer_new(one, 8).rkey ^ buffer_new(other, 8).rkey;
	assert_int_equal(differences, UINT32_MAX);
}

/* Polls without a pause, so that the library's thread leaves the socket to this one. */
static void spin_for_completion(struct cq cq)
{
	ib_wc_t wc = { 0 };
	ib_wc_t *free_list = &wc;
	ib_wc_t *done;

	for (uint64_t start = cl_get_time_stamp();
	     ib_poll_cq(cq.h_cq, &free_list, &done) == IB_NOT_FOUND;)
		if (ms_since(start) > PATIENCE_MS)
			abort();
}

#define LAST_WORDS 8

static ib_api_status_t receive_and_exit_job(void *args)
{
	for (int i = 0; i < LAST_WORDS; i++)
		spin_for_completion(((struct endpoint *)args)->recv_cq);
	exit(EXIT_SUCCESS);
}

BARE_TEST(receiver_that_exits_at_once_still_acknowledges)
{
	here = host_open();
	for (int round = 0; round < 5; round++) {
		struct host *receiver = host_spawn(&(struct launch){ 0 });
		struct pair p = pair_between(here, receiver, IB_QPT_RELIABLE_CONN);

		for (uint64_t id = 0; id < LAST_WORDS; id++)
			post_recv(&p.b, .id = id);
		host_begin(receiver, receive_and_exit_job, &p.b, sizeof(p.b));
		for (uint64_t id = 0; id < LAST_WORDS; id++) {
			/* Time for the receiver to take the socket over, which it keeps as it
			 * spins. */
			if (id < 2)
				cl_thread_suspend(QUIET_MS);
			post_send(&p.a, .id = id);
			expect_done(&p.a, id, IB_WC_SEND, 0);
		}
	}
}

static ib_api_status_t send_and_exit_job(void *args)
{
	struct endpoint *self = args;

	spin_for_completion(self->recv_cq);
	spin_for_completion(self->recv_cq);
	for (int i = 0; i < LAST_WORDS; i++)
		submit_send(self, &(struct request){ 0 });
	exit(EXIT_SUCCESS);
}

BARE_TEST(datagrams_posted_just_before_an_exit_still_go)
{
	struct pair p;
	struct buffer grh;

	here = host_open();
	there = host_spawn(&(struct launch){ 0 });
	p = ud_pair();
	grh = buffer_new(here, GRH_SIZE);
	for (uint64_t id = 0; id < LAST_WORDS; id++) {
		post_recv(&p.a, .id = id, .local = { grh });
		post_recv(&p.b, .local = { buffer_new(there, GRH_SIZE) });
	}
	there->buffers = NULL; /* it will not be there to have their guards checked */
	host_begin(there, send_and_exit_job, &p.b, sizeof(p.b));
	for (int i = 0; i < 2; i++) {
		assert_no_completion(p.a.recv_cq);
		post_send(&p.a, .id = 0);
	}
	for (uint64_t id = 0; id < LAST_WORDS; id++)
		expect_done(&p.a, id, IB_WC_RECV, GRH_SIZE);
}
