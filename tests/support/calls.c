/* Runs jobs on a host: at once, on a thread, or through the pipes of a partner process. */
#include "host.h"

#include <complib/cl_thread.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
/* The linker sorts these parts of the section by their names. */
__attribute__((used, section(".data$jobs_a"))) struct listed_job first_job[1];
__attribute__((used, section(".data$jobs_z"))) struct listed_job end_of_jobs[1];
#else
extern struct listed_job first_job[] __asm__("__start_host_jobs");
extern struct listed_job end_of_jobs[] __asm__("__stop_host_jobs");
#endif

struct call {
	char job[96];
	size_t size;
};

struct local_call {
	cl_thread_t thread;
	host_job job;
	void *args;
	ib_api_status_t status;
};

static bool put(FILE *pipe, const void *head, size_t head_size, const void *body, size_t size)
{
	return fwrite(head, head_size, 1, pipe) == 1 && fwrite(body, size, 1, pipe) == 1 &&
	       fflush(pipe) == 0;
}

static void CL_API run_local_call(void *context)
{
	struct local_call *call = context;

	call->status = call->job(call->args);
}

static void begin_local_call(struct host *host, host_job job, const void *args, size_t size)
{
	struct local_call *call = test_alloc(sizeof(*call));

	call->job = job;
	call->args = memcpy(test_alloc(size), args, size);
	cl_thread_construct(&call->thread);
	require(cl_thread_init(&call->thread, run_local_call, call, "job") == CL_SUCCESS,
		"a thread did not start");
	host->local_call = call;
}

static ib_api_status_t finish_local_call(struct host *host, void *args, size_t size)
{
	struct local_call *call = host->local_call;

	host->local_call = NULL;
	cl_thread_destroy(&call->thread);
	memcpy(args, call->args, size);
	return call->status;
}

void host_begin_listed(struct host *host, const struct listed_job *job, const void *args,
		       size_t size)
{
	struct call call = { .size = size };

	(void)snprintf(call.job, sizeof(call.job), "%s", job->name);
	require(host->place != HOST_GONE, "the host is gone");
	if (host->place == HOST_LOCAL)
		begin_local_call(host, job->run, args, size);
	else
		require(put(host->process.to, &call, sizeof(call), args, size),
			"the partner has died");
}

ib_api_status_t host_finish(struct host *host, void *args, size_t size)
{
	ib_api_status_t status;

	if (host->place == HOST_LOCAL)
		return finish_local_call(host, args, size);
	require(fread(&status, sizeof(status), 1, host->process.from) == 1 &&
			fread(args, size, 1, host->process.from) == 1,
		"the partner has died");
	return status;
}

ib_api_status_t host_call(struct host *host, const struct listed_job *job, void *args, size_t size)
{
	if (host->place == HOST_LOCAL)
		return job->run(args);
	host_begin_listed(host, job, args, size);
	return host_finish(host, args, size);
}

static host_job find_job(const char *name)
{
	/* As integers, since the compiler takes the two ends for separate objects. */
	for (volatile uintptr_t at = (uintptr_t)first_job; at < (uintptr_t)end_of_jobs;
	     at += sizeof(*first_job)) {
		const struct listed_job *job = (const struct listed_job *)at;

		if (job->name && strcmp(job->name, name) == 0)
			return job->run;
	}
	return NULL;
}

bool host_serve_calls(void)
{
	struct call call;
	bool well = true;

	while (well && fread(&call, sizeof(call), 1, stdin) == 1) {
		host_job job = find_job(call.job);
		void *args = malloc(call.size);
		ib_api_status_t status;

		if (!job || !args || fread(args, call.size, 1, stdin) != 1)
			abort();
		status = job(args);
		well = put(stdout, &status, sizeof(status), args, call.size);
		free(args);
	}
	return well;
}
