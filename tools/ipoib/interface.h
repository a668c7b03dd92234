/* A network interface that is backed by the IPoIB engine. */
#pragma once

#include <iba/ib_al.h>
#include <stdbool.h>

struct interface_config {
	const char *name;
	ib_al_handle_t h_al;
	ib_net64_t port_guid;
	ib_net16_t pkey; /* 0 is the port's first */
	bool is_connected;
	int signals; /* a descriptor that becomes readable when it is time to stop */
};

/* Makes the interface and runs it until told to stop. Any failure ends the program. */
void interface_run(const struct interface_config *settings);
