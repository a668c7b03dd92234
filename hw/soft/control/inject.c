/* Writes faults into the registry, and tells the processes that they concern. */
#include "control.h"

#include "log.h"
#include "mad/agent.h"
#include "mad/management.h"
#include "node.h"
#include "shm/mishap.h"

#define EVERY_NODE UINT32_MAX

static bool find_node(const struct fabric *fabric, const ib_soft_fault_t *fault, uint32_t *node)
{
	if (!fault->node[0]) {
		*node = fault->type >= IB_SOFT_FAULT_PACKETS ? EVERY_NODE : fabric->self.node;
		return true;
	}
	for (*node = 0; *node < SOFT_MAX_NODES; ++*node)
		if (!strncmp(fabric->registry->nodes[*node].name, fault->node, SOFT_NAME_SIZE))
			return true;
	log_debug("the fabric has no node \"%.*s\"", SOFT_NAME_SIZE, fault->node);
	return false;
}

static ib_api_status_t set_lid(struct soft_ca *ca, struct shared_port *port, ib_net16_t lid)
{
	struct endport other;

	if (!lid || ib_lid_is_multicast(lid) || lid == IB_LID_PERMISSIVE)
		return IB_INVALID_LID;
	if (load_relaxed(&port->lid) == lid)
		return IB_SUCCESS;
	if (subnet_port_at(&ca->agent->subnet, lid, &other))
		return IB_RESOURCE_BUSY;
	/* Those below are kept for the nodes that have yet to come. */
	if (cl_ntoh16(lid) < FIRST_FREE_LID && lid != port->first_lid) {
		log_debug("a port's LID must be its first one, or at least %d", FIRST_FREE_LID);
		return IB_INVALID_LID;
	}
	atomic_store(&port->lid, lid);
	return IB_SUCCESS;
}

static ib_api_status_t change_port(struct soft_ca *ca, struct shared_node *node,
				   const ib_soft_fault_t *fault)
{
	struct shared_port *port;

	if (fault->port_num < 1 || fault->port_num > SOFT_PORTS)
		return IB_INVALID_PORT;
	port = &node->ports[fault->port_num - 1];
	if (fault->type == IB_SOFT_FAULT_LID)
		return set_lid(ca, port, fault->lid);
	if (fault->type == IB_SOFT_FAULT_PKEY) {
		if (fault->pkey_index >= SOFT_PKEYS)
			return IB_INVALID_PKEY;
		atomic_store(&port->pkeys[fault->pkey_index], fault->pkey);
	} else if (port_is_down(port) != (fault->type == IB_SOFT_FAULT_PORT_DOWN)) {
		atomic_fetch_add(&port->link_changes, 1);
	}
	return IB_SUCCESS;
}

static ib_api_status_t set_packet_fates(struct shared_faults *faults, uint32_t node,
					const ib_soft_fault_t *fault)
{
	const uint32_t rates[] = { fault->drop, fault->repeat, fault->delay, fault->corrupt };

	if ((uint64_t)rates[0] + rates[1] + rates[2] + rates[3] > IB_SOFT_RATE_ALL) {
		log_debug("the rates of packet faults add up to more than all");
		return IB_INVALID_SETTING;
	}
	store_relaxed(&faults->packet_node, node);
	store_relaxed(&faults->delay, fault->delay_us);
	store_relaxed(&faults->random, fault->seed);
	for (size_t i = 0; i < ARRAY_SIZE(rates); i++)
		store_release(&faults->rates[i], rates[i]);
	return IB_SUCCESS;
}

static ib_api_status_t doom_request(struct shared_faults *faults, uint32_t node,
				    const ib_soft_fault_t *fault)
{
	if (!fault->nth || fault->status == IB_WCS_SUCCESS || fault->status >= IB_WCS_UNKNOWN)
		return IB_INVALID_SETTING;
	store_relaxed(&faults->request_node, node);
	store_relaxed(&faults->status, fault->status);
	store_release(&faults->countdown, fault->nth);
	return IB_SUCCESS;
}

static void clear(struct registry *registry)
{
	static const ib_soft_fault_t none;

	for (size_t node = 0; node < SOFT_MAX_NODES; node++)
		for (size_t port = 0; port < SOFT_PORTS; port++)
			if (port_is_down(&registry->nodes[node].ports[port]))
				atomic_fetch_add(&registry->nodes[node].ports[port].link_changes,
						 1);
	set_packet_fates(&registry->faults, EVERY_NODE, &none);
	store_relaxed(&registry->faults.countdown, 0);
}

static void restart_sa(struct agent *agent)
{
	subnet_forget_records(&agent->subnet);
	atomic_fetch_add(&agent->ca->fabric.registry->sa_restarts, 1);
}

static ib_api_status_t apply(struct soft_ca *ca, uint32_t node, const ib_soft_fault_t *fault)
{
	struct registry *registry = ca->fabric.registry;

	switch (fault->type) {
	case IB_SOFT_FAULT_CLEAR:
		clear(registry);
		return IB_SUCCESS;
	case IB_SOFT_FAULT_PORT_DOWN:
	case IB_SOFT_FAULT_PORT_UP:
	case IB_SOFT_FAULT_LID:
	case IB_SOFT_FAULT_PKEY:
		return change_port(ca, &registry->nodes[node], fault);
	case IB_SOFT_FAULT_REMOVE:
		atomic_fetch_add(&registry->nodes[node].removals, 1);
		return IB_SUCCESS;
	case IB_SOFT_FAULT_RESTART_SA:
		restart_sa(ca->agent);
		return IB_SUCCESS;
	case IB_SOFT_FAULT_PACKETS:
		return set_packet_fates(&registry->faults, node, fault);
	case IB_SOFT_FAULT_REQUEST:
		return doom_request(&registry->faults, node, fault);
	default:
		return IB_INVALID_PARAMETER;
	}
}

static void tell_manager_of_links(struct soft_ca *ca, uint32_t node, const ib_soft_fault_t *fault)
{
	struct shared_node *nodes = ca->fabric.registry->nodes;

	if (fault->type == IB_SOFT_FAULT_PORT_DOWN || fault->type == IB_SOFT_FAULT_PORT_UP)
		management_note_link(ca, &nodes[node], fault->port_num);
	for (node = 0; node < SOFT_MAX_NODES && fault->type == IB_SOFT_FAULT_CLEAR; node++)
		for (uint8_t port = 0; port < SOFT_PORTS; port++)
			if (port_link_state(&nodes[node].ports[port]) == IB_LINK_INIT)
				management_note_link(ca, &nodes[node], port + 1);
}

ib_api_status_t control_inject(struct soft_ca *ca, const ib_soft_fault_t *fault)
{
	struct fabric *fabric = &ca->fabric;
	struct registry *registry = fabric->registry;
	ib_api_status_t status = IB_NOT_FOUND;
	uint32_t node;

	fabric_lock_folder(fabric);
	if (find_node(fabric, fault, &node))
		status = apply(ca, node, fault);
	/* A P_Key that a connection uses may have gone, and nothing tells us when that is over. */
	registry->faults.pkeys_changed |= status == IB_SUCCESS && fault->type == IB_SOFT_FAULT_PKEY;
	faults_review(registry);
	fabric_unlock_folder(fabric);

	if (status == IB_SUCCESS)
		tell_manager_of_links(ca, node, fault);
	fabric_tell(fabric, NULL, ERRAND_NODE);
	return status;
}
