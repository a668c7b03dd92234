/* The three destroy modes, and parents that take their children with them. */
#include "gated_cq.h"

enum level {
	QP,
	CQ,
	PD,
	CA,
	LEVELS
};

/* A CA handle of its own with one object of each kind, and a peer on `there`. */
struct family {
	ib_ca_handle_t h_ca;
	ib_pd_handle_t h_pd;
	struct pair pair; /* `b` is the family's */
	struct buffer region;
	atomic_uint destroyed[LEVELS]; /* the objects' contexts */
};

static void AL_API count_destruction(void *context)
{
	++*(atomic_uint *)context;
}

static struct family *family_new(void)
{
	struct family *family = test_alloc(sizeof(*family));
	struct cq cq = { .host = here, .h_wait = wait_object_new(false) };
	ib_cq_create_t cq_create = { .size = 16, .h_wait_obj = cq.h_wait };
	struct endpoint self = { .host = here };
	atomic_uint *contexts = family->destroyed;
	ib_qp_create_t qp_create;

	require_ok(ib_open_ca(here->ca.h_al, here->ca.attr.ca_guid, NULL, &contexts[CA],
			      &family->h_ca));
	require_ok(ib_alloc_pd(family->h_ca, IB_PDT_NORMAL, &contexts[PD], &family->h_pd));
	require_ok(ib_create_cq(family->h_ca, &cq_create, &contexts[CQ], NULL, &cq.h_cq));
	qp_create = qp_create_args(cq, cq, IB_QPT_RELIABLE_CONN);
	require_ok(ib_create_qp(family->h_pd, &qp_create, &contexts[QP], NULL, &self.h_qp));
	require_ok(ib_query_qp(self.h_qp, &self.attr));
	self.send_cq = self.recv_cq = cq;

	here->config.h_pd = family->h_pd;
	family->region = buffer_new(here, 8);
	host_make_impatient(there);
	family->pair = endpoints_connect(endpoint_new(there, IB_QPT_RELIABLE_CONN), self);
	endpoint_aim(&self, &family->pair.a);
	post_recv(&self, .local = { family->region });
	return family;
}

static ib_api_status_t destroy(const struct family *family, enum level level,
			       ib_pfn_destroy_cb_t mode)
{
	const struct endpoint *self = &family->pair.b;

	if (level == QP)
		return ib_destroy_qp(self->h_qp, mode);
	if (level == CQ)
		return ib_destroy_cq(self->recv_cq.h_cq, mode);
	return level == PD ? ib_dealloc_pd(family->h_pd, mode) : ib_close_ca(family->h_ca, mode);
}

static bool qp_answers(const struct family *family)
{
	post_send(&family->pair.a, .type = WR_RDMA_WRITE);
	return cq_next(family->pair.a.send_cq).status == IB_WCS_SUCCESS;
}

TEST(blocking_destroy_of_any_ancestor_takes_the_qp)
{
	for (enum level level = QP; level < LEVELS; level++) {
		struct family *family = family_new();

		test_case("level %d", (int)level);
		assert_ok(destroy(family, level, ib_sync_destroy));
		assert_false(qp_answers(family));
	}
}

TEST(destroy_callback_runs_once_with_the_context_and_not_for_children)
{
	for (enum level level = QP; level < LEVELS; level++) {
		struct family *family = family_new();
		atomic_uint *destroyed = family->destroyed;

		test_case("level %d", (int)level);
		assert_ok(destroy(family, level, count_destruction));
		assert_soon(destroyed[level] == 1);
		assert_false(qp_answers(family));
		assert_int_equal(destroyed[QP] + destroyed[CQ] + destroyed[PD] + destroyed[CA], 1);
	}
}

TEST(destroy_without_a_callback_finishes_in_the_background)
{
	for (enum level level = QP; level < LEVELS; level++) {
		struct family *family = family_new();

		test_case("level %d", (int)level);
		assert_ok(destroy(family, level, NULL));
		assert_soon(!qp_answers(family));
	}
}

TEST(close_al_waits_for_background_destroys_made_in_the_usual_order)
{
	struct family *family = family_new();

	for (enum level level = QP; level < LEVELS; level++)
		assert_ok(destroy(family, level, count_destruction));
	host_close(here);
	for (enum level level = QP; level < LEVELS; level++)
		assert_int_equal(family->destroyed[level], 1);
	assert_false(qp_answers(family));
}

TEST(close_al_is_all_the_cleanup_that_a_program_needs)
{
	struct family *family = family_new();
	void *memory;

	assert_ok(ib_alloc_mem(family->h_ca, 4096, &memory));
	buffer_register((struct buffer){ .host = here, .data = memory, .size = 4096 });
	cq_arm(family->pair.b.recv_cq, false);
	post_send(&family->pair.b, .local = { family->region });
	host_close(here);
	assert_false(qp_answers(family));
}

TEST(pd_takes_its_regions_and_leaves_the_cq)
{
	struct family *family = family_new();
	void *memory;

	assert_ok(ib_alloc_mem(family->h_ca, 4096, &memory));
	buffer_register((struct buffer){ .host = here, .data = memory, .size = 4096 });
	assert_ok(destroy(family, PD, ib_sync_destroy));
	assert_ok(ib_free_mem(family->h_ca, memory));
	assert_no_completion(family->pair.b.recv_cq);
}

TEST(cq_takes_the_qps_that_use_it_for_either_queue_and_no_others)
{
	struct cq doomed = cq_new(here);
	struct cq kept = cq_new(here);
	struct pair spared = pair_towards(kept);
	struct pair pairs[2];

	host_make_impatient(there);
	for (int i = 0; i < 2; i++)
		pairs[i] = endpoints_connect(
			endpoint_new(there, IB_QPT_RELIABLE_CONN),
			endpoint_on(i ? doomed : kept, i ? kept : doomed, IB_QPT_RELIABLE_CONN));
	assert_ok(ib_destroy_cq(doomed.h_cq, ib_sync_destroy));
	for (int i = 0; i < 2; i++) {
		post_send(&pairs[i].a, .type = WR_RDMA_WRITE);
		expect_failed(&pairs[i].a, 0, IB_WC_RDMA_WRITE, IB_WCS_TIMEOUT_RETRY_ERR);
	}
	assert_traffic_flows(&spared);
}

TEST(destroy_returns_although_a_notification_was_never_taken)
{
	struct pair p = rc_pair();

	cq_arm(p.b.recv_cq, false);
	deliver(&p, 0, 3);
	assert_ok(ib_destroy_cq(p.b.recv_cq.h_cq, ib_sync_destroy));
}

struct destroyer {
	struct gate *gate;
	ib_cq_handle_t h_cq; /* NULL for the thread that opens the gate */
	ib_api_status_t status;
	unsigned left_on_return;
};

static void CL_API destroy_or_open(void *context)
{
	struct destroyer *destroyer = context;

	if (destroyer->h_cq) {
		destroyer->status = ib_destroy_cq(destroyer->h_cq, ib_sync_destroy);
		destroyer->left_on_return = destroyer->gate->left;
		return;
	}
	/* Long enough for a destroy that does not wait to show itself. */
	cl_thread_suspend(QUIET_MS);
	destroyer->gate->open = true;
}

TEST(blocking_destroy_waits_for_a_running_callback_and_none_follows)
{
	struct gate *gate = test_alloc(sizeof(*gate));
	struct destroyer threads[] = { { .gate = gate, .h_cq = cq_in_callback(gate).h_cq },
				       { .gate = gate } };

	run_on_threads(destroy_or_open, threads, sizeof(threads[0]), COUNT_OF(threads));
	assert_ok(threads[0].status);
	assert_true(threads[0].left_on_return >= 1);
	assert_stays(gate->entered == threads[0].left_on_return);
}

static void AL_API note_destruction(void *context)
{
	struct gate *gate = context;

	/* Only a callback that has left makes this total right. */
	gate->entered += 100 * gate->left;
}

TEST(destroy_callback_comes_after_the_running_callback)
{
	struct gate *gate = test_alloc(sizeof(*gate));

	assert_ok(ib_destroy_cq(cq_in_callback(gate).h_cq, note_destruction));
	assert_stays(gate->entered == 1);
	gate->open = true;
	assert_soon(gate->entered == 101);
}

struct attempts {
	ib_qp_handle_t h_qp;
	ib_api_status_t cq, ca, al, qp, background;
	atomic_bool made, destroyed;
};

static void AL_API destroy_self_and_ancestors(ib_cq_handle_t h_cq, void *context)
{
	struct attempts *attempts = context;

	attempts->cq = ib_destroy_cq(h_cq, ib_sync_destroy);
	attempts->ca = ib_close_ca(here->ca.h_ca, ib_sync_destroy);
	attempts->al = ib_close_al(here->ca.h_al);
	attempts->made = true;
}

TEST(blocking_destroy_from_the_objects_own_callback_is_refused)
{
	struct attempts *attempts = test_alloc(sizeof(*attempts));
	struct pair p = pair_towards(cq_with_callback(here, destroy_self_and_ancestors, attempts));

	cq_arm(p.b.recv_cq, false);
	deliver(&p, 0, 1);
	assert_soon(attempts->made);
	assert_status(attempts->cq, IB_INVALID_STATE);
	assert_status(attempts->ca, IB_INVALID_STATE);
	assert_status(attempts->al, IB_INVALID_STATE);
	expect_delivered(&p, 0, 1);
	assert_traffic_flows(&p);
}

static void AL_API mark_destroyed(void *context)
{
	((struct attempts *)context)->destroyed = true;
}

static void AL_API destroy_qp_then_self(ib_cq_handle_t h_cq, void *context)
{
	struct attempts *attempts = context;

	attempts->qp = ib_destroy_qp(attempts->h_qp, ib_sync_destroy);
	attempts->background = ib_destroy_cq(h_cq, mark_destroyed);
}

TEST(callback_may_destroy_a_qp_and_then_its_own_cq_in_the_background)
{
	struct attempts *attempts = test_alloc(sizeof(*attempts));
	struct pair p = pair_towards(cq_with_callback(here, destroy_qp_then_self, attempts));

	attempts->h_qp = p.b.h_qp;
	deliver(&p, 0, 1);
	cq_arm(p.b.recv_cq, false);
	assert_soon(attempts->destroyed);
	assert_ok(attempts->qp);
	assert_ok(attempts->background);
}
