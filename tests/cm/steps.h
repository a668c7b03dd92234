/* Whole steps of a connection's life, for tests that are about something else. */
#pragma once

#include "talk.h"

#define RC IB_QPT_RELIABLE_CONN

struct pair unconnected_pair(ib_qp_type_t type);

/* Has `a` say `req`, and `b` accept it. Gives the REP as `a` heard it. */
struct heard request_and_reply(const struct pair *pair, const struct listener *listener,
			       struct say req);

/* The same REQ, with time-outs of a few milliseconds and one retry. */
struct say hasty(struct say req);

/* Takes a pair through REQ, REP and RTU, from `a` to the listener. */
void connect_pair(const struct pair *pair, const struct listener *listener);
void disconnect_pair(const struct endpoint *first, const struct endpoint *second);
