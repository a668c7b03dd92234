/*
 * The place where a fabric's processes meet, private to one user: a folder on Linux, named objects
 * on Windows. It holds shared files, a lock, and the proof that each member still runs.
 */
#pragma once

#include "shared_file.h"

#include <iba/ib_types.h>

struct folder;

/* Returns with the lock held and `*registry` open. A new registry reads as zeros. */
ib_api_status_t folder_open(const char *fabric, size_t registry_size, struct folder **opened,
			    struct shared_file *registry);
void folder_close(struct folder *folder);

/* Keeps other processes out, not other threads. A holder's death releases it. */
void folder_lock(struct folder *folder);
void folder_unlock(struct folder *folder);

/* From now until it closes the folder or dies, this process is seen to run as that member. */
bool folder_enlist(struct folder *folder, uint64_t id);
/* False only once no thread of that other process can run again. */
bool folder_member_runs(struct folder *folder, uint64_t id);

/* A member's files are numbered; 0 is its segment. A new file takes no memory until committed. */
bool folder_create_file(struct folder *folder, uint64_t id, uint64_t number, uint64_t size,
			struct shared_file *file);
bool folder_open_file(struct folder *folder, uint64_t id, uint64_t number,
		      struct shared_file *file);
/* Gives the file's memory back at once, where the system can, even if peers still map it. */
void folder_remove_file(struct folder *folder, uint64_t id, uint64_t number);
/* These two need the lock. */
void folder_remove_member_files(struct folder *folder, uint64_t id);
void folder_remove(struct folder *folder);
