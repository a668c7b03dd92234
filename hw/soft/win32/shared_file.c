/* Mapping sections on Windows, and putting memory behind them. */
#include "shared_file.h"

#include "log.h"

#include <windows.h>

void file_close(struct shared_file file)
{
	CloseHandle((HANDLE)file.handle);
}

void file_park(struct shared_file *file)
{
	(void)file;
}

void *file_map(struct shared_file file, uint64_t offset, size_t size)
{
	void *view = MapViewOfFile((HANDLE)file.handle, FILE_MAP_READ | FILE_MAP_WRITE,
				   (DWORD)(offset >> 32), (DWORD)offset, size);

	if (!view)
		log_debug("cannot map part of the fabric: Windows error %lu", GetLastError());
	return view;
}

void file_unmap(void *view, size_t size)
{
	(void)size;
	UnmapViewOfFile(view);
}

bool file_commit(struct shared_file file, uint64_t offset, void *view, size_t size)
{
	(void)file;
	(void)offset;
	if (VirtualAlloc(view, size, MEM_COMMIT, PAGE_READWRITE))
		return true;
	log_debug("cannot commit memory for the fabric: Windows error %lu", GetLastError());
	return false;
}

/* Windows shows committed pages in every view, but Wine only in the one that committed them. */
void file_adopt(void *view, size_t size)
{
	VirtualAlloc(view, size, MEM_COMMIT, PAGE_READWRITE);
}
