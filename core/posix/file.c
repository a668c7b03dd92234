/* Exclusive files on Linux. */
#include "exclusive_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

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
	else if (!S_ISREG(status.st_mode) || !ftruncate(file, 0))
		stream = fdopen(file, "w");
	if (!stream)
		close(file);
	return stream;
}
