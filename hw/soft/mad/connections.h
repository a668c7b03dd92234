/*
 * When a process dies, a real host's kernel ends its CM connections. Here each survivor does that
 * for itself: its QP1 follows the CM's messages, and is handed a DREQ once the far process has
 * gone.
 */
#pragma once

#include "agent.h"

/* ---- These need the port's lane's lock, and take any MAD ---- */

/* `back` is the envelope that an answer would come in. */
void connections_note_sent(struct mad_port *port, const union mad *mad,
			   const struct envelope *back);
void connections_note_received(struct mad_port *port, const union mad *mad);

/* ---- This needs the agent's lock ---- */

/* Ends the connections of processes that have gone. Returns when to look again, or NEVER. */
uint64_t connections_attend(struct agent *agent, uint64_t now);

/* ---- For a port that no longer receives ---- */

void connections_destroy(struct connections *table);
