/* What the Linux back end promises beyond complib's portable rules. */
#include "log.h"
#include "os.h"
#include "waiting.h"

#include <complib/comp_lib.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_readable(int fd)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };

	return poll(&readable, 1, 0) == 1;
}

static int status_of(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

BARE_TEST(the_descriptor_is_readable_while_signalled)
{
	cl_waitobj_handle_t waitobj;
	int fd;

	assert_int_equal(cl_waitobj_create(FALSE, &waitobj), CL_SUCCESS);
	fd = cl_waitobj_get_fd(waitobj);
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	assert_false(is_readable(fd));
	cl_waitobj_signal(waitobj);
	assert_true(is_readable(fd));
	assert_int_equal(cl_waitobj_wait_on(waitobj, 0, FALSE), CL_SUCCESS);
	assert_false(is_readable(fd));
	cl_waitobj_destroy(waitobj);
	assert_int_equal(fcntl(fd, F_GETFD), -1);
	assert_int_equal(cl_waitobj_get_fd(NULL), -1);
}

BARE_TEST(another_process_signals_through_the_descriptor)
{
	cl_waitobj_handle_t waitobj;
	pid_t child;

	assert_int_equal(cl_waitobj_create(FALSE, &waitobj), CL_SUCCESS);
	child = fork();
	if (!child)
		_exit(eventfd_write(cl_waitobj_get_fd(waitobj), 1));
	assert_int_equal(cl_waitobj_wait_on(waitobj, EVENT_NO_TIMEOUT, FALSE), CL_SUCCESS);
	assert_int_equal(status_of(child), 0);
	cl_waitobj_destroy(waitobj);
}

BARE_TEST(a_forked_child_has_its_own_id_and_can_fence)
{
	uint32_t parent = cl_os_process_id();
	pid_t child = fork();

	if (!child) {
		if (cl_os_can_fence_threads())
			cl_os_fence_threads();
		_exit(cl_os_process_id() == parent);
	}
	assert_int_equal(status_of(child), 0);
}

struct portrait {
	char name[16];
	sigset_t blocked;
};

static void CL_API describe_self(void *context)
{
	struct portrait *portrait = context;

	pthread_getname_np(pthread_self(), portrait->name, sizeof(portrait->name));
	pthread_sigmask(SIG_BLOCK, NULL, &portrait->blocked);
}

BARE_TEST(threads_are_named_and_take_no_signal_but_faults)
{
	struct portrait started = { 0 }, starter;
	cl_thread_t thread;

	cl_thread_init(&thread, describe_self, &started, "a name that is too long");
	cl_thread_destroy(&thread);
	describe_self(&starter);
	assert_string_equal(started.name, "a name that is ");
	assert_true(sigismember(&started.blocked, SIGUSR1));
	assert_true(sigismember(&started.blocked, SIGTERM));
	assert_false(sigismember(&started.blocked, SIGSEGV));
	assert_false(sigismember(&starter.blocked, SIGUSR1));
}

/* Looks inside the event, since nothing public tells that a thread has begun to wait. */
static void await_waiters(cl_event_t *event, uint32_t count)
{
	assert_soon((__atomic_load_n(&event->state, __ATOMIC_RELAXED) & 0xffff) / 2 == count);
}

static atomic32_t released;

static void CL_API wait_for_event(void *event)
{
	if (cl_event_wait_on(event, 10000000, FALSE) == CL_SUCCESS)
		cl_atomic_inc(&released);
}

BARE_TEST(a_signal_releases_its_waiter_before_the_next_call)
{
	for (int manual = 0; manual < 2; manual++) {
		cl_thread_t threads[2];
		cl_event_t event;

		released = 0;
		cl_event_init(&event, manual);
		cl_thread_init(&threads[0], wait_for_event, &event, NULL);
		cl_thread_init(&threads[1], wait_for_event, &event, NULL);
		await_waiters(&event, 2);
		cl_event_signal(&event);
		cl_event_signal(&event);
		cl_event_reset(&event);
		cl_thread_destroy(&threads[0]);
		cl_thread_destroy(&threads[1]);
		assert_int_equal(released, 2);
	}
}

/* Runs the action in a child. Returns how that ended, and leaves its stderr in `text`. */
static int capture_stderr(void (*action)(void), char *text, size_t size)
{
	int ends[2], status;
	ssize_t length;
	pid_t child;

	assert_int_equal(pipe(ends), 0);
	child = fork();
	if (!child) {
		dup2(ends[1], STDERR_FILENO);
		action();
		_exit(0);
	}
	close(ends[1]);
	status = status_of(child);
	length = read(ends[0], text, size - 1);
	text[MAX(length, 0)] = '\0';
	close(ends[0]);
	return status;
}

static void log_under_each_setting(void)
{
	unsetenv("IBAL_LOG");
	log_debug("unset");
	setenv("IBAL_LOG", "", 1);
	log_debug("empty");
	setenv("IBAL_LOG", "debug", 1);
	errno = EDOM;
	log_debug("key %#x", 0x2aU);
	_exit(errno != EDOM);
}

BARE_TEST(the_log_is_silent_unless_asked_for)
{
	char text[100];

	assert_int_equal(capture_stderr(log_under_each_setting, text, sizeof(text)), 0);
	assert_string_equal(text, "ibal: key 0x2a\n");
}

static void fail_an_assertion(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	cl_assert_failed("a == b", "file.c", 7);
}

BARE_TEST(a_failed_assertion_says_where_and_aborts)
{
	char text[100];
	int status = capture_stderr(fail_an_assertion, text, sizeof(text));

	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
	assert_string_equal(text, "file.c:7: assertion failed: a == b\n");
}
