/* Exclusive files on Linux. */
#include "exclusive_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

/* A reader that has gone must not end the program, whose handling of SIGPIPE is its own. */
static ssize_t write_to_pipe(void *cookie, const char *bytes, size_t size)
{
	sigset_t sigpipe, mask;
	ssize_t written = 0;
	size_t done = 0;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &mask);
	while (done < size && (written >= 0 || errno == EINTR)) {
		written = write((int)(intptr_t)cookie, bytes + done, size - done);
		done += written > 0 ? (size_t)written : 0;
	}
	if (done < size && errno == EPIPE) {
		sigtimedwait(&sigpipe, NULL, &(struct timespec){ 0 });
		errno = EPIPE;
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return (ssize_t)done;
}

FILE *cl_os_open_exclusive(const char *path, enum taken_path *taken)
{
	int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct stat status;
	FILE *stream = NULL;

	*taken = PATH_IS_FREE;
	if (file < 0)
		return NULL;
	if (fstat(file, &status)) {
		close(file);
		return NULL;
	}
	if ((S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)) && lockf(file, F_TLOCK, 0) &&
	    (errno == EAGAIN || errno == EACCES))
		*taken = S_ISREG(status.st_mode) ? PATH_HAS_TAKEN_FILE : PATH_HAS_TAKEN_PIPE;
	else if (S_ISFIFO(status.st_mode))
		stream = fopencookie((void *)(intptr_t)file, "w",
				     (cookie_io_functions_t){ .write = write_to_pipe });
	else if (!S_ISREG(status.st_mode) || !ftruncate(file, 0))
		stream = fdopen(file, "w");
	if (!stream)
		close(file);
	return stream;
}
