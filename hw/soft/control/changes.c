/* Turns changes to this process's node into events. */
#include "control.h"

#include "node.h"
#include "qp.h"
#include "shm/link.h"

static struct node_state read_state(const struct soft_ca *ca)
{
	const struct shared_node *node = own_node(ca);
	struct node_state state = {
		.removals = load_acquire(&node->removals),
		.sa_restarts = load_acquire(&ca->fabric.registry->sa_restarts),
	};

	for (size_t port = 0; port < SOFT_PORTS; port++) {
		state.ports[port].link_changes = load_acquire(&node->ports[port].link_changes);
		state.ports[port].activations = load_acquire(&node->ports[port].activations);
		state.ports[port].reregistrations =
			load_acquire(&node->ports[port].reregistrations);
		state.ports[port].prefix = load_relaxed(&node->ports[port].prefix);
		state.ports[port].sm_lid = load_relaxed(&node->ports[port].sm_lid);
		state.ports[port].lid = load_relaxed(&node->ports[port].lid);
		for (size_t i = 0; i < SOFT_PKEYS; i++)
			state.ports[port].pkeys[i] = load_relaxed(&node->ports[port].pkeys[i]);
	}
	return state;
}

ib_api_status_t AL_API control_open(ib_ci_ca_t *ci_ca)
{
	struct soft_ca *ca = (struct soft_ca *)ci_ca;

	ca->known = read_state(ca);
	store_release(&ca->takes_events, true);
	return IB_SUCCESS;
}

static void raise_event(const struct soft_ca *ca, ib_async_event_t code, uint8_t port_num)
{
	ca->ci.sink.event(ca->ci.sink.context, code, port_num);
}

static void with_each_lane(struct soft_ca *ca, void (*act)(struct lane *))
{
	for (uint32_t index = 0; index < SOFT_LANES; index++) {
		struct lane *lane = load_acquire(&ca->lanes[index]);
		fast_lock_hold hold;

		if (!lane)
			continue;
		hold = fast_lock_take(&lane->lock);
		act(lane);
		fast_lock_release(hold);
	}
}

static void fail_targets(struct lane *lane)
{
	for (uint32_t i = 0; i < SOFT_MAX_QPS; i++)
		if (lane->shm.targets[i])
			qp_fail(lane->shm.targets[i]);
}

static void fail_everything(struct soft_ca *ca)
{
	atomic_store(&ca->is_removed, true);
	with_each_lane(ca, fail_targets);
	raise_event(ca, IB_AE_LOCAL_FATAL, 0);
}

static void report_port(const struct soft_ca *ca, uint8_t port_num, const struct port_state *was,
			const struct port_state *is)
{
	uint32_t changes = is->link_changes - was->link_changes;

	/* A port that has gone down and up again, or the reverse, gives both events. */
	for (uint32_t left = changes > 2 ? 2 + changes % 2 : changes; left; left--)
		raise_event(ca,
			    (is->link_changes - left + 1) % 2 ? IB_AE_PORT_DOWN : IB_AE_PORT_ACTIVE,
			    port_num);
	if (is->activations != was->activations)
		raise_event(ca, IB_AE_PORT_ACTIVE, port_num);
	if (is->sm_lid != was->sm_lid)
		raise_event(ca, IB_AE_SM_CHANGE, port_num);
	if (is->prefix != was->prefix)
		raise_event(ca, IB_AE_GID_CHANGE, port_num);
	if (is->lid != was->lid)
		raise_event(ca, IB_AE_LID_CHANGE, port_num);
	if (memcmp(is->pkeys, was->pkeys, sizeof(is->pkeys)) != 0)
		raise_event(ca, IB_AE_PKEY_CHANGE, port_num);
}

void control_notice_changes(struct soft_ca *ca)
{
	struct node_state state;

	if (!load_acquire(&ca->takes_events) || load_relaxed(&ca->is_removed))
		return;
	state = read_state(ca);
	if (state.removals != ca->known.removals) {
		fail_everything(ca);
		return;
	}
	with_each_lane(ca, shm_review_paths);
	for (uint8_t port = 0; port < SOFT_PORTS; port++) {
		report_port(ca, port + 1, &ca->known.ports[port], &state.ports[port]);
		if (state.sa_restarts != ca->known.sa_restarts ||
		    state.ports[port].reregistrations != ca->known.ports[port].reregistrations)
			raise_event(ca, IB_AE_CLIENT_REREGISTER, port + 1);
	}
	ca->known = state;
}
