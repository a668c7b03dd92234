/* Exclusive files on Windows. */
#include "exclusive_file.h"

#include <share.h>
#include <windows.h>

FILE *cl_os_open_exclusive(const char *path, enum taken_path *taken)
{
	FILE *stream = _fsopen(path, "wbN", _SH_DENYWR);
	DWORD error = stream ? NO_ERROR : GetLastError();

	*taken = PATH_IS_FREE;
	if (error == ERROR_SHARING_VIOLATION)
		*taken = PATH_HAS_TAKEN_FILE;
	else if (error == ERROR_PIPE_BUSY)
		*taken = PATH_HAS_TAKEN_PIPE;
	return stream;
}
