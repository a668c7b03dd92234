/* The life of the process's agent, and what the helper thread does for it. */
#include "management.h"

#include "connections.h"
#include "presence.h"
#include "sa.h"
#include "takeover.h"

#include <complib/cl_math.h>

/* How long a process waits for a subnet manager to bring its node's ports up. */
#define ADMISSION_PATIENCE 3000000

static bool take_request(struct agent *agent, struct letter *request)
{
	const struct letter *first;

	cl_mutex_acquire(&agent->request_lock);
	first = fifo_first(&agent->requests);
	if (first) {
		*request = *first;
		fifo_pop(&agent->requests);
	}
	cl_mutex_release(&agent->request_lock);
	return first;
}

uint64_t management_attend(struct soft_ca *ca, uint64_t now)
{
	struct agent *agent = ca->agent;
	struct letter request;
	bool is_watching;
	uint64_t next_review;
	uint64_t alarm;

	while (take_request(agent, &request))
		agent_answer(agent, &request);

	cl_mutex_acquire(&agent->lock);
	agent->has_subscribed = agent->has_subscribed && sa_notices_are_wanted(agent);
	is_watching = agent->has_subscribed || takeover_is_own(agent);
	presence_call_roll(agent, now, is_watching ? WATCH_INTERVAL : NEVER);
	takeover_review(agent, 0);
	next_review = connections_attend(agent, now);
	alarm = sa_transfers_expire(agent, now);
	alarm = MIN(alarm, next_review);
	if (is_watching)
		alarm = MIN(alarm, agent->last_roll_call + WATCH_INTERVAL);
	if (subnet_is_taken_over(&agent->subnet))
		alarm = MIN(alarm, now + WATCH_INTERVAL);
	if (agent_flush(agent))
		alarm = MIN(alarm, now + OUTBOX_RETRY);
	agent->alarm = alarm;
	cl_mutex_release(&agent->lock);
	return alarm;
}

static void destroy(struct agent *agent)
{
	fifo_destroy(&agent->requests);
	fifo_destroy(&agent->outbox);
	cl_mutex_destroy(&agent->request_lock);
	cl_mutex_destroy(&agent->lock);
	cl_free(agent);
}

static bool awaits_manager(const struct soft_ca *ca)
{
	const struct shared_node *node = own_node(ca);

	for (size_t port = 0; port < SOFT_PORTS; port++) {
		uint8_t state = port_link_state(&node->ports[port]);

		if (state == IB_LINK_INIT || state == IB_LINK_ARMED)
			return true;
	}
	return false;
}

/* On a real host the ports are up long before a program starts, so few programs wait for them. */
static void await_admission(struct agent *agent)
{
	uint64_t end = cl_get_time_stamp() + ADMISSION_PATIENCE;

	while (awaits_manager(agent->ca) && cl_get_time_stamp() < end) {
		agent_flush(agent);
		takeover_review(agent, 0);
		cl_thread_suspend(1);
	}
	if (subnet_is_taken_over(&agent->subnet))
		agent_set_alarm(agent, 0);
}

ib_api_status_t management_start(struct soft_ca *ca)
{
	struct agent *agent = cl_malloc(sizeof(*agent));
	bool is_present;

	if (!agent)
		return IB_INSUFFICIENT_MEMORY;
	*agent = (struct agent){
		.ca = ca,
		.requests.item_size = sizeof(struct letter),
		.outbox.item_size = sizeof(struct letter),
		.alarm = NEVER,
	};
	cl_qlist_init(&agent->transfers);
	cl_mutex_construct(&agent->request_lock);
	cl_mutex_construct(&agent->lock);
	if (cl_mutex_init(&agent->request_lock) != CL_SUCCESS ||
	    cl_mutex_init(&agent->lock) != CL_SUCCESS ||
	    !subnet_open(&agent->subnet, &ca->fabric)) {
		destroy(agent);
		return IB_INSUFFICIENT_RESOURCES;
	}
	ca->agent = agent;
	cl_mutex_acquire(&agent->lock);
	is_present = presence_enter(agent);
	if (is_present)
		await_admission(agent);
	cl_mutex_release(&agent->lock);
	return is_present ? IB_SUCCESS : IB_INSUFFICIENT_RESOURCES;
}

void management_stop(struct soft_ca *ca)
{
	struct agent *agent = ca->agent;

	if (!agent)
		return;
	cl_mutex_acquire(&agent->lock);
	sa_transfers_cancel(agent, NULL);
	presence_leave(agent);
	/* The wait has an end, since a process that takes nothing soon counts as stopped. */
	while (agent_flush(agent))
		cl_thread_suspend(1);
	cl_mutex_release(&agent->lock);
	if (agent->courier)
		port_destroy(agent->courier);
	subnet_close(&agent->subnet);
	destroy(agent);
}
