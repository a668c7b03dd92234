/* Processes coming to the subnet and going, with all that they held. Needs the agent's lock. */
#pragma once

#include "agent.h"

/* How long, in microseconds, a killed process may still count in an answer. */
#define STALENESS 50000
/* Nothing tells of a process that is killed, so whoever must know looks this often. */
#define WATCH_INTERVAL 250000

bool presence_enter(struct agent *agent);
void presence_leave(struct agent *agent);

/*
 * Clears away the processes that the fabric knows to have gone. Finding the others takes a system
 * call for each process, so that is done only if the last such search is `max_age` old.
 */
void presence_call_roll(struct agent *agent, uint64_t now, uint64_t max_age);
