/*
 * Who manages the subnet. A program is a candidate while it has a port's IsSM capability set. The
 * first Set that reaches a port then takes the subnet from the embedded manager, which has it back
 * once no candidate is left. Everything here needs the agent's lock.
 */
#pragma once

#include "agent.h"

bool takeover_has_candidate(struct subnet *subnet);

/* Whether a program manages the subnet, as it does from now on if there is a candidate. */
bool takeover_begin(struct agent *agent);

/* Strikes off dead candidates, and the process `leaving`, if that is not 0. */
void takeover_review(struct agent *agent, uint32_t leaving);

bool takeover_is_own(const struct agent *agent);

/* Leaves the ports of a node that is about to come into service to the subnet manager. */
void takeover_admit(struct agent *agent, struct shared_node *node);

/* Has a link wait for the subnet manager to bring it up again. */
void takeover_retrain(struct agent *agent, const struct endport *port);
