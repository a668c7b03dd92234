/* A neighbour in connected mode, which calls an interface, answers its calls, and hangs up. */
#pragma once

#include "address.h"
#include "site.h"

void caller_open(struct ipoib *callee, const struct ipoib_link *link);

/* Its address, under which it listens from now on. Each input has another. */
struct ipoib_address caller_address(void);

/* Connects, sends, chooses how to answer, or ends a connection. */
void caller_step(struct input *in);

/* Has the interface and the caller take what has come. */
void caller_poll(void);

void caller_finish(void);
