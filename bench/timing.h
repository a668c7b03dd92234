/* The two cores that every contender runs on, and the clock for a loop. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum core {
	CORE_INITIATOR,
	CORE_TARGET,
	CORE_COUNT
};

/* Takes the first two processors that this process may use. */
void cores_choose(void);
int core_number(enum core core);

/* These bind the calling thread, and what it starts, to one of the two cores or to both. */
void core_pin(enum core core);
void core_unpin(void);

/* As fork(), but the child does not outlive its parent, and a failure ends the process. */
pid_t fork_child(void);

/* Waits for a child. Returns its status, as waitpid() gives it. */
int reap_child(pid_t child);
void kill_child(pid_t child);

struct server {
	pid_t pid;
	int lifeline;
};

/* Returns once a child has run `start`. It runs `stop`, and ends, in server_stop(). */
struct server server_start(void (*start)(void), void (*stop)(void));
void server_stop(struct server server);

double seconds_now(void);

/* Warms up, then calls loop() for about duration_ms. Returns its iterations a second. */
double time_loop(void (*loop)(void *context, uint64_t iterations), void *context,
		 uint32_t duration_ms);
