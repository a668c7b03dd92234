/* A file that processes share as memory. folder.h makes and finds them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct shared_file {
	intptr_t handle;
};

void file_close(struct shared_file file);
/* Spares the handle where the file needs none to keep its name. Only file_close() may follow. */
void file_park(struct shared_file *file);

/* NULL on failure, as past the file's end. The view outlives the handle, and a forked child
 * does not inherit it. */
void *file_map(struct shared_file file, uint64_t offset, size_t size);
void file_unmap(void *view, size_t size);

/* Puts memory behind part of a file, mapped at `view`, so that touching it cannot fault. */
bool file_commit(struct shared_file file, uint64_t offset, void *view, size_t size);

/* Makes ready for use here a part of a view that another process has committed. */
void file_adopt(void *view, size_t size);
