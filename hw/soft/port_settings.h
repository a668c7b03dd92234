/* What ib_modify_ca() sets on a node: it holds for all its processes, while the fabric lasts. */
#pragma once

#include "shm/layout.h"

#include <iba/ib_ci.h>

#define PORT_IS_SM (1U << 1) /* in a capability mask */

/* `process` is the caller's ID on the fabric. */
void port_modify(struct shared_node *node, uint8_t port_num, uint32_t process, ib_ca_mod_t which,
		 const ib_port_attr_mod_t *mod);

/* As PortInfo has them, but in host order; and as IBAL does. */
uint32_t port_capability_mask(const struct shared_port *port);
ib_port_cap_t port_capabilities(const struct shared_port *port);
