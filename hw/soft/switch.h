/* The fabric's switches, as its registry has them. mad/topology.h says how they are cabled. */
#pragma once

#include "shm/layout.h"

#include <iba/ib_types.h>
#include <stdbool.h>

#define UNICAST_BLOCK 64U /* LIDs of a forwarding table, in one SMP */
#define PORT_TO_PREVIOUS (SWITCH_PORTS - 1)
#define PORT_TO_NEXT SWITCH_PORTS

static inline bool switch_exists(const struct registry *registry, uint32_t index)
{
	return index < SWITCHES && registry->nodes[index * NODES_PER_SWITCH].name[0];
}

static inline struct shared_switch *switch_of(const struct shared_node *node)
{
	return (struct shared_switch *)(uintptr_t)node;
}

static inline uint32_t switch_index_of_node(uint32_t node)
{
	return node / NODES_PER_SWITCH;
}

static inline uint8_t switch_port_of_node(uint32_t node, uint8_t port_num)
{
	return (uint8_t)(node % NODES_PER_SWITCH * SOFT_PORTS + port_num);
}

/* Whether the subnet manager has the group's datagrams go to a node's port. */
static inline bool switch_forwards(const struct registry *registry, ib_net16_t mlid, uint32_t node,
				   uint8_t port_num)
{
	const struct shared_switch *last = &registry->switches[switch_index_of_node(node)];
	uint32_t entry = cl_ntoh16(mlid) - IB_LID_MCAST_START_HO;
	uint8_t port = switch_port_of_node(node, port_num);

	return entry < SWITCH_MLIDS &&
	       (load_relaxed(&last->multicast[entry][port / 16]) >> port % 16 & 1);
}

/* For a new registry. */
void switches_set_up(struct registry *registry);

/* Forgets all that a subnet manager has set. */
void switches_take_defaults(struct registry *registry);
