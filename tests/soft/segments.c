/* Finds and maps a fabric's segments. */
#include "segments.h"

#include "folder.h"
#include "process.h"
#include "runner.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <unistd.h>

static void forget_folder(void *unused)
{
	process_set_env("IBAL_FABRIC_DIR", NULL);
}

const char *fabric_in_new_folder(void)
{
	const char *folder = folder_new();

	process_set_env("IBAL_FABRIC_DIR", folder);
	test_defer(forget_folder, NULL);
	return folder;
}

void segments_visit(const char *folder, void (*visit)(struct segment *, void *), void *context)
{
	glob_t found;

	/* A process's files are named by its ID, from 1, and a number that is 0 for its segment. */
	require(!glob(joined(folder, "/*/[1-9]*.0"), 0, NULL, &found), "the fabric has no segment");
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int file = open(found.gl_pathv[i], O_RDWR | O_CLOEXEC);
		struct segment *segment;

		if (file < 0) /* it has just been cleared away */
			continue;
		segment = mmap(NULL, sizeof(*segment), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
		close(file);
		require(segment != MAP_FAILED, "cannot map a segment");
		visit(segment, context);
		munmap(segment, sizeof(*segment));
	}
	globfree(&found);
}
