/*
 * A port has IsSM while its "issm" file is open. Here that is a nameless file of the process's own,
 * whose opens and closes a thread follows.
 */
#include "internal.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int notifier = -1;

static struct issm {
	char path[32]; /* empty until it is asked for */
	int watch;
	int opens;
} files[UMAD_CA_MAX_PORTS];

static void follow(const struct inotify_event *event)
{
	for (uint8_t number = 1; number < UMAD_CA_MAX_PORTS; number++) {
		struct issm *file = &files[number];
		const struct device *device;

		if (!file->path[0] || file->watch != event->wd)
			continue;
		file->opens += !!(event->mask & IN_OPEN);
		file->opens -= (event->mask & IN_CLOSE) && file->opens;
		device = device_named(NULL);
		if (device)
			ib_modify_ca(device->ca, number, IB_CA_MOD_IS_SM,
				     &(ib_port_attr_mod_t){ .cap.sm = file->opens > 0 });
	}
}

void issm_catch_up(void)
{
	struct inotify_event event; /* one about a file has no name behind it */
	int state;

	if (notifier < 0)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&lock);
	while (read(notifier, &event, sizeof(event)) == sizeof(event))
		follow(&event);
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(state, NULL);
}

static void *watch(void *unused)
{
	struct pollfd news = { .fd = notifier, .events = POLLIN };

	/* setuid() interrupts every thread, with a signal that cannot be blocked. */
	while (TEMP_FAILURE_RETRY(poll(&news, 1, -1)) >= 0 && !(news.revents & POLLNVAL))
		issm_catch_up();
	return unused;
}

/* These two return an errno. */
static int start_watching(void)
{
	sigset_t all;
	sigset_t before;
	pthread_t thread;
	int error;

	notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (notifier < 0)
		return errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, NULL, watch, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		close(atomic_exchange(&notifier, -1));
	else
		pthread_detach(thread);
	return error;
}

static int create(struct issm *file)
{
	int error = notifier < 0 ? start_watching() : 0;
	int fd = error ? -1 : memfd_create("issm", MFD_CLOEXEC);

	if (fd < 0)
		return error ? error : errno;
	(void)snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", fd);
	file->watch = inotify_add_watch(notifier, file->path, IN_OPEN | IN_CLOSE);
	if (file->watch >= 0)
		return 0;
	error = errno;
	file->path[0] = 0;
	close(fd);
	return error;
}

int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
	const struct device *device = device_named(ca_name);
	ib_port_attr_t port;
	int error = device ? device_choose_port(device, portnum, &port) : ENODEV;
	struct issm *file;

	if (error)
		return fail_negated(error);
	file = &files[port.port_num];
	pthread_mutex_lock(&lock);
	error = file->path[0] ? 0 : create(file);
	pthread_mutex_unlock(&lock);
	if (!error && (max < 0 || snprintf(path, (size_t)max, "%s", file->path) >= max))
		error = ENAMETOOLONG;
	return error ? fail_negated(error) : 0;
}
