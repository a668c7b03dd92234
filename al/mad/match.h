/* Finding the send that an incoming packet answers or acknowledges. */
#pragma once

#include "send.h"

/* Forgets the sends that a process inherited. */
void mad_match_init(void);

/* Removing a send that was never added does nothing. */
void mad_match_add(struct _al_mad_send *send);
void mad_match_remove(struct _al_mad_send *send);

/* The oldest request that a packet may answer, or NULL. */
struct _al_mad_send *mad_find_request(const struct mad_port *port, const struct mad_buf *buf);
/* The RMPP send, unfinished or awaiting its response, that a packet may acknowledge, or NULL. */
struct _al_mad_send *mad_find_transfer(const struct mad_port *port, const struct mad_buf *buf);

/* Whether an RMPP transfer that its receiver could not tell from this one is on its way. */
bool mad_has_twin(const struct _al_mad_send *send);
