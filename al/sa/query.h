/* The queries that are on their way. */
#pragma once

/* Sets up a process's table, and forgets any that was inherited. */
void queries_init(void);
