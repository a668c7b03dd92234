/* A view of what processes publish on a fabric, for what no call shows or could soon bring about.
 */
#pragma once

#include "shm/layout.h"

/* Puts the hosts that follow on a fabric in a scratch folder, and gives that. */
const char *fabric_in_new_folder(void);

/* Calls `visit` with the segment of each process that has one there, alive or not. */
void segments_visit(const char *folder, void (*visit)(struct segment *, void *), void *context);
