/* Scratch folders, on the file system where fabrics normally live. */
#include "folder.h"

#include "runner.h"

#include <ftw.h>
#include <stdlib.h>

static int entries;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int count_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	entries += place->level > 0;
	return 0;
}

static void remove_folder(void *folder)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

char *joined(const char *first, const char *second)
{
	char *text;

	require(asprintf(&text, "%s%s", first, second) >= 0, "out of memory");
	test_defer(free, text);
	return text;
}

const char *folder_new(void)
{
	char *folder = joined("/dev/shm/", "ibal-suite.XXXXXX");

	require(mkdtemp(folder), "cannot make a scratch folder");
	test_defer(remove_folder, folder);
	return folder;
}

int folder_count(const char *folder)
{
	entries = 0;
	nftw(folder, count_entry, 8, FTW_PHYS);
	return entries;
}
