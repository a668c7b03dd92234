/* Runs an interface: polls while there is traffic, and otherwise sleeps. */
#include "interface.h"

#include "message.h"
#include "pump.h"
#include "report.h"

#include <complib/cl_timer.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>

/* An answer seldom takes longer, and a sleep would add as much again. */
#define LINGER_US 50
/* A yield that takes this long met a busy processor, where only a sleeper is woken promptly. */
#define CROWDED_US 500
/* We then sleep at once for this many times as long, which bounds what yields can cost. */
#define CROWDED_PAUSE 10
/* Under load, signals and questions are looked for this often. */
#define LOOK_UP_US 20000

struct interface {
	struct pump pump; /* first: the callbacks share one context */
	const char *name;
	struct cleanup cleanup;
};

static void wake(void *context)
{
	cl_waitobj_signal(((struct pump *)context)->h_wake);
}

static void link_changed(void *context, const struct ipoib_link *link)
{
	struct interface *interface = context;

	tap_follow_link(&interface->pump.tap, link);
	note("%s: %s", interface->name, report_link_state(link->state));
	if (link->state == IPOIB_LINK_REMOVED) {
		interface->pump.is_removed = true;
		wake(context);
	}
}

/* Returns true when the traffic has paused, and false when it is time to look up. */
static bool work(struct pump *pump)
{
	static uint64_t crowded_until;
	uint64_t start = cl_get_time_stamp(), busy_at = start;

	for (;;) {
		bool is_busy = pump_turn(pump);
		uint64_t now = cl_get_time_stamp(), lost;

		if (is_busy) {
			if (now - start > LOOK_UP_US)
				return false;
			busy_at = now;
			continue;
		}
		if (now - busy_at > LINGER_US || now < crowded_until)
			return true;
		sched_yield();
		lost = cl_get_time_stamp() - now;
		if (lost > CROWDED_US)
			crowded_until = now + CROWDED_PAUSE * lost;
	}
}

static void run(struct pump *pump, int signals, int listener)
{
	enum {
		SIGNALS,
		LISTENER,
		CHANGES,
		WAKE,
		TAP
	};
	struct pollfd fds[] = {
		[SIGNALS] = { signals, POLLIN, 0 },
		[LISTENER] = { listener, POLLIN, 0 },
		[CHANGES] = { pump->tap.changes, POLLIN, 0 },
		[WAKE] = { cl_waitobj_get_fd(pump->h_wake), POLLIN, 0 },
		[TAP] = { pump->tap.fd, POLLIN, 0 },
	};

	while (!fds[SIGNALS].revents) {
		bool may_sleep = work(pump);

		if (fds[WAKE].revents)
			cl_waitobj_reset(pump->h_wake);
		if (pump->is_removed)
			return;
		fds[TAP].fd = pump->spare ? pump->tap.fd : -1;
		poll(fds, COUNT_OF(fds), may_sleep && ipoib_arm(pump->ipoib) ? -1 : 0);
		if (fds[LISTENER].revents)
			report_serve(listener, pump->ipoib);
		if (fds[CHANGES].revents) {
			tap_take_changes(&pump->tap);
			tap_tell_groups(&pump->tap, pump->ipoib);
		}
	}
}

static void close_engine(void *object)
{
	struct pump *pump = object;

	ipoib_close(pump->ipoib);
	cl_waitobj_destroy(pump->h_wake);
	free(pump->memory);
}

void interface_run(const struct interface_config *settings)
{
	static struct interface interface;
	struct pump *pump = &interface.pump;
	struct ipoib_config config = {
		.h_al = settings->h_al,
		.port_guid = settings->port_guid,
		.pkey = settings->pkey,
		.options = IPOIB_COALESCE | (settings->is_connected ? IPOIB_CONNECTED : 0),
		.max_waiting = PUMP_MAX_WAITING,
		.callbacks = { pump_sent, pump_received, NULL, link_changed, wake },
		.context = &interface,
	};
	struct ipoib_link link;
	int listener;

	interface.name = settings->name;
	tap_create(&pump->tap, settings->name);
	listener = report_listen(settings->name);
	if (cl_waitobj_create(FALSE, &pump->h_wake) != CL_SUCCESS)
		die("cannot create a wait object");
	config.h_wait_obj = pump->h_wake;
	must(ipoib_open(&config, &pump->ipoib), "open the IPoIB interface");
	cleanup_add(&interface.cleanup, close_engine, pump);

	pump_prepare(pump);
	ipoib_get_link(pump->ipoib, &link);
	tap_bring_up(&pump->tap, &link.mac, config.port_guid);
	tap_tell_groups(&pump->tap, pump->ipoib);
	ipoib_resume(pump->ipoib);
	run(pump, settings->signals, listener);
	if (pump->is_removed)
		die("the device has been removed");

	cleanup_remove(&interface.cleanup);
	close_engine(pump);
}
