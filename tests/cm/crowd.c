/* Many connections at once, run wholly from their callbacks as a real program's are. */
#include "random.h"
#include "talk.h"

#include <signal.h>
#include <stdatomic.h>

#define CROWD 1000

/* The software HCA holds this many datagrams for a peer, and waits this long with the rest. */
#define HELD_DATAGRAMS 512
#define DATAGRAM_WAIT_MS 250

struct crowd {
	ib_pd_handle_t h_pd;
	ib_cq_handle_t h_cq;
	ib_path_rec_t path;
	bool is_restless; /* disconnects at once, and connects again for ever */
	atomic_uint opened, closed, destroyed, failed, callbacks;
	ib_qp_handle_t qps[CROWD];
};

struct order {
	struct crowd *crowd;
	struct opened_ca ca;
	ib_cq_handle_t h_cq;
	ib_path_rec_t path;
	bool is_restless;
	uint32_t count, opened, closed, destroyed, failed;
};

static void check(struct crowd *crowd, ib_api_status_t status)
{
	crowd->callbacks++;
	crowd->failed += status != IB_SUCCESS;
}

static ib_api_status_t create_qp(struct crowd *crowd, ib_qp_handle_t *qp)
{
	ib_qp_create_t create = { .qp_type = IB_QPT_RELIABLE_CONN,
				  .sq_depth = 1,
				  .rq_depth = 1,
				  .h_sq_cq = crowd->h_cq,
				  .h_rq_cq = crowd->h_cq };

	return ib_create_qp(crowd->h_pd, &create, crowd, NULL, qp);
}

static void AL_API on_destroyed(void *context)
{
	((struct crowd *)context)->destroyed++;
}

static void AL_API on_rej(ib_cm_rej_rec_t *rec)
{
	check((struct crowd *)rec->qp_context, IB_REMOTE_ERROR);
}

static void AL_API on_dreq(ib_cm_dreq_rec_t *rec)
{
	struct crowd *crowd = (struct crowd *)rec->qp_context;

	check(crowd, ib_cm_drep(rec->h_cm_dreq, &(ib_cm_drep_t){ 0 }));
	crowd->closed++;
	check(crowd, ib_destroy_qp(rec->h_cm_dreq.h_qp, on_destroyed));
}

static void AL_API on_rtu(ib_cm_rtu_rec_t *rec)
{
	((struct crowd *)rec->qp_context)->opened++;
}

static void AL_API on_req(ib_cm_req_rec_t *rec)
{
	struct crowd *crowd = (struct crowd *)rec->context;
	ib_cm_rep_t rep = { .pfn_cm_rej_cb = on_rej,
			    .pfn_cm_rtu_cb = on_rtu,
			    .pfn_cm_dreq_cb = on_dreq };

	check(crowd, create_qp(crowd, &rep.h_qp));
	check(crowd, ib_cm_rep(rec->h_cm_req, &rep));
}

static ib_api_status_t connect_qp(struct crowd *crowd, ib_qp_handle_t qp);

static void AL_API on_drep(ib_cm_drep_rec_t *rec)
{
	struct crowd *crowd = (struct crowd *)rec->qp_context;

	check(crowd, rec->cm_status);
	crowd->closed++;
	check(crowd, crowd->is_restless ? connect_qp(crowd, rec->h_qp)
					: ib_destroy_qp(rec->h_qp, on_destroyed));
}

static ib_api_status_t disconnect_qp(ib_qp_handle_t qp)
{
	return ib_cm_dreq(&(ib_cm_dreq_t){ .h_qp = qp, .pfn_cm_drep_cb = on_drep });
}

static void AL_API on_rep(ib_cm_rep_rec_t *rec)
{
	struct crowd *crowd = (struct crowd *)rec->qp_context;

	check(crowd, ib_cm_rtu(rec->h_cm_rep, &(ib_cm_rtu_t){ .pfn_cm_dreq_cb = on_dreq }));
	crowd->opened++;
	if (crowd->is_restless)
		check(crowd, disconnect_qp(rec->h_cm_rep.h_qp));
}

static ib_api_status_t connect_qp(struct crowd *crowd, ib_qp_handle_t qp)
{
	return ib_cm_req(&(ib_cm_req_t){ .svc_id = SERVICE,
					 .max_cm_retries = 15,
					 .p_primary_path = &crowd->path,
					 .pfn_cm_rep_cb = on_rep,
					 .h_qp = qp,
					 .remote_resp_timeout = 20,
					 .local_resp_timeout = 20,
					 .pfn_cm_rej_cb = on_rej });
}

/* A crowd with no count is a server. */
static ib_api_status_t start_job(void *args)
{
	struct order *order = args;
	struct crowd *crowd = order->crowd = test_alloc(sizeof(*crowd));
	const ib_cm_listen_t spec = { .svc_id = SERVICE, .pfn_cm_req_cb = on_req };
	ib_api_status_t status = IB_SUCCESS;
	ib_listen_handle_t listen;

	crowd->h_pd = order->ca.h_pd;
	crowd->h_cq = order->h_cq;
	crowd->path = order->path;
	crowd->is_restless = order->is_restless;
	for (uint32_t i = 0; i < order->count && status == IB_SUCCESS; i++)
		status = create_qp(crowd, &crowd->qps[i]);
	for (uint32_t i = 0; i < order->count && status == IB_SUCCESS; i++)
		status = connect_qp(crowd, crowd->qps[i]);
	return order->count ? status : ib_cm_listen(order->ca.h_al, &spec, crowd, &listen);
}

static struct order start(struct host *host, const struct host *server, uint32_t count,
			  bool is_restless)
{
	struct order order = { .ca = host->ca,
			       .h_cq = cq_new(host).h_cq,
			       .path = path_rec(host, server),
			       .is_restless = is_restless,
			       .count = count };

	require_ok(HOST_CALL(host, start_job, &order));
	return order;
}

static ib_api_status_t tally_job(void *args)
{
	struct order *order = args;

	order->opened = order->crowd->opened;
	order->closed = order->crowd->closed;
	order->destroyed = order->crowd->destroyed;
	order->failed = order->crowd->failed;
	return IB_SUCCESS;
}

static struct order tally(struct host *host, struct order order)
{
	require_ok(HOST_CALL(host, tally_job, &order));
	return order;
}

/* A slow machine gets as long as it needs, so long as it gets on. */
#define assert_reaches(host, order, counter, goal)                                                 \
	for (uint32_t seen = 0; seen < (goal); seen = tally(host, order).counter)                  \
	assert_soon(tally(host, order).counter > seen)

PAIR_TEST(thousand_connections_open_and_close_at_once)
{
	struct order server = start(there, there, 0, false);
	struct order client = start(here, there, CROWD, false);

	assert_reaches(here, client, opened, CROWD);
	assert_reaches(there, server, opened, CROWD);
	for (uint32_t i = 0; i < CROWD; i++)
		assert_ok(disconnect_qp(client.crowd->qps[i]));
	assert_reaches(here, client, destroyed, CROWD);
	assert_reaches(there, server, destroyed, CROWD);
	client = tally(here, client);
	server = tally(there, server);
	assert_that(client.opened == CROWD && client.closed == CROWD && !client.failed);
	assert_that(server.opened == CROWD && server.closed == CROWD && !server.failed);
}

/* Gives how many of the DREQs must arrive: all, unless the peer may have been kept waiting too
 * long. */
static uint32_t close_with_crowd(struct host *host)
{
	uint64_t start = cl_get_time_stamp();

	host_close(host);
	return is_relayed() || ms_since(start) < DATAGRAM_WAIT_MS ? CROWD : HELD_DATAGRAMS;
}

PAIR_TEST(closing_an_instance_disconnects_a_thousand_peers)
{
	struct order server = start(there, there, 0, false);
	struct order client = start(here, there, CROWD, false);
	uint32_t due;

	assert_reaches(here, client, opened, CROWD);
	assert_reaches(there, server, opened, CROWD);
	due = close_with_crowd(there);
	assert_reaches(here, client, destroyed, due);
	assert_int_equal(tally(here, client).failed, 0);
}

#ifndef _WIN32
static void CL_API wake_soon(void *host)
{
	cl_thread_suspend(50);
	kill((pid_t)((struct host *)host)->process.id, SIGCONT);
}

/* More DREQs than its channel holds wait for a peer that takes none for a while. */
TEST(closing_an_instance_waits_for_a_slow_peer)
{
	struct order server, client;
	cl_thread_t waker;
	uint32_t due;

	skip_unless(host_offers(here, IB_CA_FEATURE_SHARED_MEM) && !here->config.grh);
	host_close(there);
	there = host_spawn(&(struct launch){ 0 });
	server = start(here, here, 0, false);
	client = start(there, here, CROWD, false);
	assert_reaches(there, client, opened, CROWD);
	assert_reaches(here, server, opened, CROWD);
	assert_int_equal(kill((pid_t)there->process.id, SIGSTOP), 0);
	cl_thread_construct(&waker);
	assert_int_equal(cl_thread_init(&waker, wake_soon, there, "waker"), CL_SUCCESS);
	due = close_with_crowd(here);
	cl_thread_destroy(&waker);
	assert_reaches(there, client, destroyed, due);
}
#endif

static uint32_t activity_of(const struct crowd *crowd)
{
	return crowd->callbacks + crowd->opened + crowd->destroyed;
}

TEST(instance_closed_at_any_moment_calls_nothing_more)
{
	struct {
		const struct crowd *crowd;
		uint32_t activity;
	} closed[80];
	uint64_t random = 5;

	for (size_t round = 0; round < COUNT_OF(closed) / 2; round++) {
		struct host *hosts[] = { host_open(), host_open() };
		uint32_t progress = random_below(&random, 40);
		const struct crowd *crowds[2];

		crowds[0] = start(hosts[0], hosts[0], 0, false).crowd;
		crowds[1] = start(hosts[1], hosts[0], 8, true).crowd;
		assert_soon(crowds[0]->callbacks >= progress || crowds[1]->failed);
		for (size_t i = 0; i < 2; i++) {
			size_t side = (round + i) % 2;

			host_close(hosts[side]);
			closed[2 * round + i].crowd = crowds[side];
			closed[2 * round + i].activity = activity_of(crowds[side]);
		}
	}
	cl_thread_suspend(QUIET_MS);
	for (size_t i = 0; i < COUNT_OF(closed); i++)
		assert_int_equal(activity_of(closed[i].crowd), closed[i].activity);
}
