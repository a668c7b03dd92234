/* Handing the subnet to a subnet manager, and taking it back. */
#include "takeover.h"

#include "log.h"
#include "port_settings.h"
#include "shm/mishap.h"
#include "topology.h"
#include "traps.h"

/* The next port, from place *next on, that has IsSM. */
static bool next_candidate(struct subnet *subnet, uint32_t *next, struct endport *port)
{
	struct shared_node *nodes = subnet->fabric->registry->nodes;

	while (*next < SOFT_MAX_NODES * SOFT_PORTS && nodes[*next / SOFT_PORTS].name[0]) {
		uint32_t place = (*next)++;

		if (load_acquire(&nodes[place / SOFT_PORTS].ports[place % SOFT_PORTS].manager)) {
			*port = endport_of(&nodes[place / SOFT_PORTS], place % SOFT_PORTS + 1);
			return true;
		}
	}
	return false;
}

bool takeover_has_candidate(struct subnet *subnet)
{
	struct endport port;

	return next_candidate(subnet, &(uint32_t){ 0 }, &port);
}

bool takeover_is_own(const struct agent *agent)
{
	const struct fabric *fabric = &agent->ca->fabric;
	const struct shared_node *node = fabric_node(fabric, &fabric->self);

	for (size_t port = 0; port < SOFT_PORTS; port++)
		if (load_relaxed(&node->ports[port].manager) == (uint32_t)fabric->self.id)
			return true;
	return false;
}

static void forget_addresses(struct shared_port *port)
{
	store_relaxed(&port->lid, 0);
	store_relaxed(&port->sm_lid, 0);
}

/* What is up stays up, with its LID, so that traffic goes on while the manager finds its way. */
static void hand_over(struct subnet *subnet)
{
	struct registry *registry = subnet->fabric->registry;

	for (uint32_t index = 1; index < SWITCHES; index++) {
		struct shared_switch *later = &registry->switches[index];

		if (switch_exists(registry, index))
			continue;
		forget_addresses(&later->node.ports[0]);
		store_relaxed(&later->ends[PORT_TO_PREVIOUS - 1].state, IB_LINK_INIT);
		store_relaxed(&later[-1].ends[PORT_TO_NEXT - 1].state, IB_LINK_INIT);
	}
	atomic_store(&registry->is_taken_over, 1);
	subnet_forget_records(subnet);
	log_debug("a subnet manager has taken over from the embedded one");
}

/* The flag goes last, so that whoever finds this half done does it again. */
static void take_back(struct subnet *subnet)
{
	struct registry *registry = subnet->fabric->registry;

	subnet_forget_records(subnet);
	for (uint32_t index = 0; index < SOFT_MAX_NODES && registry->nodes[index].name[0]; index++)
		for (size_t port = 0; port < SOFT_PORTS; port++)
			port_take_defaults(&registry->nodes[index].ports[port]);
	switches_take_defaults(registry);
	atomic_store(&registry->is_taken_over, 0);
	atomic_fetch_add(&registry->sa_restarts, 1);
	faults_review(registry);
	log_debug("no subnet manager is left, so the embedded one is back");
}

/* Brings the state in line with whether there is a candidate. */
static void settle(struct agent *agent)
{
	struct fabric *fabric = &agent->ca->fabric;
	struct subnet *subnet = &agent->subnet;
	bool is_wanted;

	fabric_lock_folder(fabric);
	is_wanted = takeover_has_candidate(subnet);
	if (is_wanted != subnet_is_taken_over(subnet))
		(is_wanted ? hand_over : take_back)(subnet);
	fabric_unlock_folder(fabric);
	fabric_tell(fabric, NULL, ERRAND_NODE | ERRAND_MANAGE);
}

bool takeover_begin(struct agent *agent)
{
	if (!subnet_is_taken_over(&agent->subnet) && takeover_has_candidate(&agent->subnet))
		settle(agent);
	return subnet_is_taken_over(&agent->subnet);
}

void takeover_review(struct agent *agent, uint32_t leaving)
{
	struct fabric *fabric = &agent->ca->fabric;
	struct subnet *subnet = &agent->subnet;
	struct endport port;

	for (uint32_t next = 0; next_candidate(subnet, &next, &port);) {
		_Atomic uint32_t *manager = &endport_shared(&port)->manager;
		uint32_t id = load_relaxed(manager);
		bool is_gone = id == leaving || (id != (uint32_t)fabric->self.id &&
						 !folder_member_runs(fabric->folder, id));

		if (is_gone && atomic_compare_exchange_strong(manager, &id, 0))
			trap_capability_change(agent, &port);
	}
	if (subnet_is_taken_over(subnet) && !takeover_has_candidate(subnet))
		settle(agent);
}

static void untrain(struct subnet *subnet, const struct endport *port)
{
	struct endport far_end;

	store_relaxed(&endport_link_end(port)->state, IB_LINK_INIT);
	if (topology_far_end(subnet, port, &far_end))
		store_relaxed(&endport_link_end(&far_end)->state, IB_LINK_INIT);
}

void takeover_admit(struct agent *agent, struct shared_node *node)
{
	struct fabric *fabric = &agent->ca->fabric;

	fabric_lock_folder(fabric);
	for (uint8_t number = 1; number <= SOFT_PORTS && subnet_is_taken_over(&agent->subnet);
	     number++) {
		struct endport port = endport_of(node, number);

		forget_addresses(endport_shared(&port));
		untrain(&agent->subnet, &port);
	}
	fabric_unlock_folder(fabric);
}

void takeover_retrain(struct agent *agent, const struct endport *port)
{
	if (subnet_is_taken_over(&agent->subnet))
		untrain(&agent->subnet, port);
}
