/* The access layer as part of a Linux process: its threads, its heap, and forks. */
#include "fixture.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The linker sends the library's calls here. */
void *__real_cl_malloc(size_t size);
void *__wrap_cl_malloc(size_t size);
void *__wrap_cl_zalloc(size_t size);
void __real_cl_free(void *memory);
void __wrap_cl_free(void *memory);
cl_status_t __real_cl_thread_init(cl_thread_t *thread, cl_pfn_thread_callback_t run,
				  const void *context, const char *name);
cl_status_t __wrap_cl_thread_init(cl_thread_t *thread, cl_pfn_thread_callback_t run,
				  const void *context, const char *name);

static atomic_int allocations, allocation_fails_in, threads_started;
static atomic_bool threads_fail;

void *__wrap_cl_malloc(size_t size)
{
	if (allocation_fails_in > 0 && --allocation_fails_in == 0)
		return NULL;
	allocations++;
	return __real_cl_malloc(size);
}

void *__wrap_cl_zalloc(size_t size)
{
	void *memory = __wrap_cl_malloc(size);

	return memory ? memset(memory, 0, size) : NULL;
}

void __wrap_cl_free(void *memory)
{
	allocations -= memory != NULL;
	__real_cl_free(memory);
}

cl_status_t __wrap_cl_thread_init(cl_thread_t *thread, cl_pfn_thread_callback_t run,
				  const void *context, const char *name)
{
	if (threads_fail)
		return CL_INSUFFICIENT_RESOURCES;
	threads_started++;
	return __real_cl_thread_init(thread, run, context, name);
}

/* The folder has a link for each thread, and two of its own. */
static int threads(void)
{
	struct stat folder;

	assert_int_equal(stat("/proc/self/task", &folder), 0);
	return (int)folder.st_nlink - 2;
}

static void AL_API count(ib_cq_handle_t cq, void *context)
{
	++*(atomic_int *)context;
}

static void AL_API rearm(ib_cq_handle_t cq, void *context)
{
	ib_rearm_cq(cq, FALSE);
}

static bool child_fails(void)
{
	ib_al_handle_t al;
	ib_ca_handle_t ca;

	alarm(20);
	return ib_close_al(f.al) != IB_INVALID_AL_HANDLE || ib_ci_open_al(mock_load, &al) ||
	       mock.loads != 2 || ib_dealloc_pd(f.pd, NULL) != IB_INVALID_PD_HANDLE ||
	       ib_open_ca(al, MOCK_GUID, NULL, NULL, &ca) || ib_close_ca(ca, NULL) ||
	       ib_close_al(al) || mock.ca.closes != 1 || mock.destroyed_count != 0;
}

static void assert_children_start_afresh(void)
{
	for (int i = 0; i < 20; i++) {
		pid_t child = fork();
		int status;

		if (child == 0)
			_exit(child_fails());
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
	}
}

static void forked_child_starts_afresh(void **state)
{
	assert_children_start_afresh();
}

static void child_forked_amid_callbacks_starts_afresh(void **state)
{
	ib_cq_handle_t cq = new_cq(rearm, NULL, NULL);

	skip_unless(!SANITIZED); /* their own run-time locks do not survive such a fork */
	mock.cq->always_due = true;
	assert_ok(ib_rearm_cq(cq, FALSE));
	assert_children_start_afresh();
}

static void threads_start_when_needed_and_end_with_the_last_close(void **state)
{
	atomic_int calls = 0;
	ib_cq_handle_t cq = new_cq(count, NULL, &calls);
	int before = threads_started;

	threads_fail = true;
	assert_ok(ib_destroy_qp(qp_in(IB_QPT_RELIABLE_CONN, IB_QPS_RTS), ib_sync_destroy));
	assert_status(ib_rearm_cq(cq, FALSE), IB_INSUFFICIENT_RESOURCES);
	assert_status(ib_destroy_cq(cq, NULL), IB_INSUFFICIENT_RESOURCES);
	threads_fail = false;

	mock.cq->always_due = true;
	assert_ok(ib_rearm_cq(cq, FALSE));
	assert_soon(atomic_load(&calls) == 1);
	assert_true(threads_started > before);
	close_al();
	/* A joined thread is listed for a moment longer, and ThreadSanitizer has one of its own. */
	assert_soon(threads() <= 1 + THREAD_SANITIZED);
}

static void callbacks_run_although_no_spare_thread_can_start(void **state)
{
	atomic_int calls = 0;
	ib_cq_handle_t cq = new_cq(count, NULL, &calls);

	assert_ok(ib_rearm_cq(cq, FALSE));
	threads_fail = true;
	mock.cq->always_due = true;
	assert_ok(ib_rearm_cq(cq, FALSE));
	assert_soon(atomic_load(&calls) == 1);
	threads_fail = false;
}

static void AL_API ignore_event(ib_async_event_rec_t *event)
{
}

#define TRY(call)                                                                                  \
	do {                                                                                       \
		ib_api_status_t status_ = (call);                                                  \
		if (status_ != IB_SUCCESS)                                                         \
			return status_;                                                            \
	} while (0)

static ib_api_status_t use_everything(void)
{
	ib_cq_create_t cq_create = { .size = 1, .pfn_comp_cb = ignore_completion };
	ib_dgrm_info_t info = { .port_guid = MOCK_PORT_GUID(MOCK_GUID, 2) };
	uint64_t attr[256];
	uint32_t size = sizeof(attr);
	ib_qp_create_t qp_create;
	ib_qp_handle_t qp;
	ib_av_handle_t av;
	ib_net64_t guid;
	ib_gid_t gid;
	void *memory;

	ib_gid_set_default(&gid, info.port_guid);
	TRY(ib_ci_open_al(mock_load, &f.al));
	TRY(ib_get_ca_by_gid(f.al, &gid, &guid));
	TRY(ib_open_ca(f.al, guid, ignore_event, NULL, &f.ca));
	TRY(ib_query_ca(f.ca, (ib_ca_attr_t *)attr, &size));
	TRY(ib_alloc_pd(f.ca, IB_PDT_NORMAL, NULL, &f.pd));
	TRY(ib_alloc_mem(f.ca, 1, &memory));
	TRY(try_reg_mem(f.pd, memory, 1, 0));
	TRY(ib_create_av(f.pd, &(ib_av_attr_t){ .port_num = 1 }, &av));
	TRY(ib_create_cq(f.ca, &cq_create, NULL, NULL, &f.cq));
	TRY(ib_modify_cq(f.cq, &cq_create.size));
	qp_create = qp_request(IB_QPT_UNRELIABLE_DGRM, f.cq, f.cq);
	TRY(ib_create_qp(f.pd, &qp_create, NULL, NULL, &qp));
	TRY(ib_init_dgrm_svc(qp, &info));
	return ib_destroy_cq(f.cq, NULL);
}

/* Fails each step of a kind in turn, until a run has none left to fail. Gives their number. */
static int fail_each(atomic_int *fail_in)
{
	for (int step = 1;; step++) {
		ib_api_status_t status;

		if (f.al)
			close_al();
		assert_int_equal(allocations, 0);
		assert_int_equal(mock.objects + mock.misuses, 0);
		*fail_in = step;
		status = use_everything();
		if (status == IB_SUCCESS) {
			*fail_in = 0;
			mock.loads = mock.ca.closes + 1; /* a failed load is never closed */
			return step - 1;
		}
		assert_int_equal(*fail_in, 0);
	}
}

static void failing_each_allocation_leaks_nothing(void **state)
{
	assert_true(fail_each(&allocation_fails_in) >= 15);
}

static void failing_each_adapter_call_leaks_nothing(void **state)
{
	assert_true(fail_each(&mock.fail_in) >= 25);
}

static int set_up(void **state)
{
	fixture_open();
	return 0;
}

static int tear_down(void **state)
{
	fixture_close();
	return 0;
}

#define fixture_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* Not tests_main(), whose watchdog is a thread: these tests count threads, and fork. */
int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(forked_child_starts_afresh),
		fixture_test(child_forked_amid_callbacks_starts_afresh),
		fixture_test(threads_start_when_needed_and_end_with_the_last_close),
		fixture_test(callbacks_run_although_no_spare_thread_can_start),
		fixture_test(failing_each_allocation_leaks_nothing),
		fixture_test(failing_each_adapter_call_leaks_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
