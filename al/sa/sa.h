/* The SA client as the rest of the access layer sees it. */
#pragma once

#include <stdbool.h>

/* Sets up a process's SA client, and forgets any that was inherited. */
bool sa_init(void);

/* Ends what belongs to no instance, once the last is closed. */
void sa_close_ports(void);
