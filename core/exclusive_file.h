/* A file that one process writes at a time. For user mode only. */
#pragma once

#include <stdio.h>

/* What another process is writing under a path. */
enum taken_path {
	PATH_IS_FREE,
	PATH_HAS_TAKEN_FILE,
	PATH_HAS_TAKEN_PIPE
};

/* Gives an emptied file, which is never to be closed, or NULL. Any number may write to a device. */
FILE *cl_os_open_exclusive(const char *path, enum taken_path *taken);
