/* Mapping shared files on Linux, and putting memory behind them. */
#include "shared_file.h"

#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void file_close(struct shared_file file)
{
	if (file.handle >= 0)
		close((int)file.handle);
}

void file_park(struct shared_file *file)
{
	file_close(*file);
	file->handle = -1;
}

void *file_map(struct shared_file file, uint64_t offset, size_t size)
{
	struct stat status;
	void *view;

	/* The size may be a peer's word, and a page past the file's end would kill us. */
	if (fstat((int)file.handle, &status) || size > (uint64_t)status.st_size ||
	    offset > (uint64_t)status.st_size - size) {
		log_debug("cannot map %zu bytes of the fabric: their file is shorter", size);
		return NULL;
	}
	view = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, (int)file.handle,
		    (off_t)offset);
	if (view == MAP_FAILED) {
		log_debug("cannot map %zu bytes of the fabric: %s", size, strerror(errno));
		return NULL;
	}
	madvise(view, size, MADV_DONTFORK);
	/* Dumping a sparse file would fill it. */
	madvise(view, size, MADV_DONTDUMP);
	return view;
}

void file_unmap(void *view, size_t size)
{
	munmap(view, size);
}

bool file_commit(struct shared_file file, uint64_t offset, void *view, size_t size)
{
	int error;

	(void)view;
	do /* not posix_fallocate(), whose emulation would write over a peer's live data */
		error = fallocate((int)file.handle, 0, (off_t)offset, (off_t)size) ? errno : 0;
	while (error == EINTR);
	if (error && error != EOPNOTSUPP) {
		log_debug("no room for %zu more bytes in the fabric's folder: %s", size,
			  strerror(error));
		return false;
	}
	return true;
}

void file_adopt(void *view, size_t size)
{
	(void)view;
	(void)size;
}
