/* Finds hexadecimal dumps of completion entries among the lines of a log. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* A line that syslog has folded is unfolded this often at most: the rows of the widest slot. */
#define DUMP_MAX_REPEATS 8

/* Rows of bytes that belong together: one entry or several. */
struct dump {
	uint8_t *bytes;
	size_t size;
	unsigned long first_line, last_line;
	bool has_gap;	  /* rows are missing, by its offsets or because too many were folded */
	bool is_requests; /* its heading says that it is of a work queue */
};

/*
 * Calls `found` for each dump. Another line in its midst ends a dump only where an entry may end:
 * at a multiple of `entry_size`, or of 32 if that is 0 for unknown. Returns false on a read error.
 */
bool find_dumps(FILE *log, size_t entry_size, void (*found)(const struct dump *dump, void *context),
		void *context);
