/* The library's threads, and the one lock that guards their work and the object tree. */
#pragma once

#include <complib/cl_qlist.h>
#include <iba/ib_status.h>
#include <stdbool.h>

/* The jobs of a stream run one at a time, in order. */
struct stream {
	cl_qlist_t waiting;
	bool busy; /* one of its jobs is ready or running */
};

struct job {
	/* Has the lock at its start and end, and drops it to do its work. May free the job. */
	void (*run)(struct job *job);
	struct stream *stream; /* NULL if the job need wait for no other */
	cl_qlist_t *queue;     /* NULL unless the job is waiting to start */
	cl_list_item_t in_queue;
};

/* Not recursive. Adapters take it under their own locks, so never call an adapter with it. */
void al_lock(void);
void al_unlock(void);

/* Sets up a process's pool, with no threads, and forgets any that was inherited. */
bool pool_init(void);

/* Must succeed before a job is posted, since posting starts no thread. Cheap the second time. */
ib_api_status_t pool_start(void);

/* Ends and joins every thread. No job may be left. */
void pool_stop(void);

void stream_init(struct stream *stream);

/* Holds back the jobs of a stream that has had none yet. Resuming needs the lock. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* These need the lock. Only a job that is waiting to start can be cancelled. */
void job_post(struct job *job);
void job_cancel(struct job *job);
