/* A fabric's folder on Linux. Record locks on the registry are its lock and its proofs of life. */
#include "folder_posix.h"
#include "log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REGISTRY_NAME "registry"
#define FILE_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW)
#define FILE_NAME_SIZE 48

struct folder {
	int directory, registry;
	bool in_default_place;
	char path[PATH_MAX];
};

/* The user's ID outside this user namespace, so that "unshare -rn" finds the same folder. */
static unsigned long outer_user(void)
{
	unsigned long user = geteuid();
	FILE *map = fopen("/proc/self/uid_map", "re");
	char line[64];

	while (map && fgets(line, sizeof(line), map)) {
		char *rest = line;
		unsigned long inner = strtoul(rest, &rest, 10);
		unsigned long outer = strtoul(rest, &rest, 10);

		if (user >= inner && user - inner < strtoul(rest, &rest, 10)) {
			user += outer - inner;
			break;
		}
	}
	if (map)
		(void)fclose(map);
	return user;
}

/* Opens a folder, making it if need be. Refuses a link, and one that others could write or read. */
static int open_private(const char *path)
{
	struct stat status;
	int directory;

	do {
		if (mkdir(path, 0700) && errno != EEXIST)
			return -1;
		directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	} while (directory < 0 && errno == ENOENT);

	if (directory >= 0 &&
	    (fstat(directory, &status) || status.st_uid != geteuid() || (status.st_mode & 077))) {
		log_debug("%s must belong to this user and have mode 0700", path);
		close(directory);
		errno = EACCES;
		return -1;
	}
	return directory;
}

static int open_directory(struct folder *folder, const char *fabric)
{
	const char *parent = secure_getenv("IBAL_FABRIC_DIR");
	char default_parent[48];
	int length;

	folder->in_default_place = !parent || !*parent;
	if (folder->in_default_place) {
		(void)snprintf(default_parent, sizeof(default_parent), "/dev/shm/ibal-%lu",
			       outer_user());
		parent = default_parent;
	}
	length = snprintf(folder->path, sizeof(folder->path), "%s/%s", parent, fabric);
	if (length < 0 || (size_t)length >= sizeof(folder->path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	if (!folder->in_default_place) {
		(void)mkdir(parent, 0700);
		return open_private(folder->path);
	}

	for (;;) { /* the last one out of another fabric may remove the parent under us */
		int directory = open_private(parent);

		if (directory < 0)
			return -1;
		close(directory);
		directory = open_private(folder->path);
		if (directory >= 0 || errno != ENOENT)
			return directory;
	}
}

static int lock_byte(int file, int command, short type, off_t byte, struct flock *lock)
{
	int result;

	*lock = (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
	do
		result = fcntl(file, command, lock);
	while (result && errno == EINTR);
	return result;
}

/* 0, or an errno value: ENOENT if the last one out removed the folder while we came in. */
static int enter(struct folder *folder, size_t registry_size)
{
	struct flock lock;
	struct stat status;
	int error;

	folder->registry = openat(folder->directory, REGISTRY_NAME, FILE_FLAGS | O_CREAT, 0600);
	if (folder->registry < 0 || lock_byte(folder->registry, F_SETLKW, F_WRLCK, 0, &lock) ||
	    fstat(folder->registry, &status))
		return errno;
	if (!status.st_nlink)
		return ENOENT;
	error = posix_fallocate(folder->registry, 0, (off_t)registry_size);
	if (error && !status.st_size) /* nobody has ever joined */
		unlinkat(folder->directory, REGISTRY_NAME, 0);
	return error;
}

static void remove_if_empty(struct folder *folder)
{
	if (!rmdir(folder->path) && folder->in_default_place) {
		*strrchr(folder->path, '/') = '\0';
		rmdir(folder->path);
	}
}

static void close_descriptors(const struct folder *folder)
{
	if (folder->registry >= 0)
		close(folder->registry);
	close(folder->directory);
}

ib_api_status_t folder_open(const char *fabric, size_t registry_size, struct folder **opened,
			    struct shared_file *registry)
{
	struct folder *folder = cl_zalloc(sizeof(*folder));
	ib_api_status_t status = IB_INVALID_SETTING;
	int error = ENOENT;

	if (!folder)
		return IB_INSUFFICIENT_MEMORY;
	while (error == ENOENT) {
		folder->directory = open_directory(folder, fabric);
		if (folder->directory < 0) {
			error = errno;
			break;
		}
		error = enter(folder, registry_size);
		if (error)
			close_descriptors(folder);
	}
	if (!error) {
		*opened = folder;
		registry->handle = folder->registry;
		return IB_SUCCESS;
	}

	log_debug("cannot use the fabric folder %s: %s", folder->path, strerror(error));
	if (error == ENOSPC || error == EMFILE || error == ENFILE || error == ENOMEM) {
		remove_if_empty(folder);
		status = IB_INSUFFICIENT_RESOURCES;
	} else if (error == EACCES || error == EPERM) {
		status = IB_INVALID_PERMISSION;
	}
	cl_free(folder);
	return status;
}

void folder_close(struct folder *folder)
{
	close_descriptors(folder);
	cl_free(folder);
}

void folder_lock(struct folder *folder)
{
	struct flock lock;

	lock_byte(folder->registry, F_SETLKW, F_WRLCK, 0, &lock);
}

void folder_unlock(struct folder *folder)
{
	struct flock lock;

	lock_byte(folder->registry, F_SETLK, F_UNLCK, 0, &lock);
}

/* A record lock suits: a forked child does not inherit it, and exec and death both release it. */
bool folder_enlist(struct folder *folder, uint64_t id)
{
	struct flock lock;

	return !lock_byte(folder->registry, F_SETLK, F_WRLCK, (off_t)id, &lock);
}

pid_t folder_member_pid(struct folder *folder, uint64_t id)
{
	struct flock lock;

	if (lock_byte(folder->registry, F_GETLK, F_WRLCK, (off_t)id, &lock))
		return 0;
	return lock.l_type == F_UNLCK ? -1 : (lock.l_pid > 0 ? lock.l_pid : 0);
}

bool folder_member_runs(struct folder *folder, uint64_t id)
{
	return folder_member_pid(folder, id) >= 0;
}

static const char *file_name(char name[FILE_NAME_SIZE], uint64_t id, uint64_t number)
{
	(void)snprintf(name, FILE_NAME_SIZE, "%" PRIu64 ".%" PRIu64, id, number);
	return name;
}

bool folder_create_file(struct folder *folder, uint64_t id, uint64_t number, uint64_t size,
			struct shared_file *file)
{
	char name[FILE_NAME_SIZE];
	int created = openat(folder->directory, file_name(name, id, number),
			     FILE_FLAGS | O_CREAT | O_EXCL, 0600);

	if (created >= 0 && !ftruncate(created, (off_t)size)) {
		file->handle = created;
		return true;
	}
	log_debug("cannot create %s/%s: %s", folder->path, name, strerror(errno));
	if (created >= 0) {
		close(created);
		unlinkat(folder->directory, name, 0);
	}
	return false;
}

bool folder_open_file(struct folder *folder, uint64_t id, uint64_t number, struct shared_file *file)
{
	char name[FILE_NAME_SIZE];

	file->handle = openat(folder->directory, file_name(name, id, number), FILE_FLAGS);
	if (file->handle < 0)
		log_debug("cannot open %s/%s: %s", folder->path, name, strerror(errno));
	return file->handle >= 0;
}

void folder_remove_file(struct folder *folder, uint64_t id, uint64_t number)
{
	char name[FILE_NAME_SIZE];
	int emptied = openat(folder->directory, file_name(name, id, number), FILE_FLAGS);

	if (emptied >= 0) {
		/* Not cut short, so that a peer's view stays safe to touch. */
		fallocate(emptied, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  lseek(emptied, 0, SEEK_END) + getpagesize());
		close(emptied);
	}
	unlinkat(folder->directory, name, 0);
}

/* Not readdir(): this must work in a process that has no descriptor or heap to spare. */
void folder_remove_member_files(struct folder *folder, uint64_t id)
{
	char prefix[FILE_NAME_SIZE];
	size_t length = (size_t)snprintf(prefix, sizeof(prefix), "%" PRIu64 ".", id);
	struct dirent64 batch[16];
	ssize_t size;

	lseek(folder->directory, 0, SEEK_SET);
	while ((size = getdents64(folder->directory, batch, sizeof(batch))) > 0) {
		const struct dirent64 *entry;

		for (ssize_t at = 0; at < size; at += entry->d_reclen) {
			entry = (const struct dirent64 *)((const char *)batch + at);
			if (!strncmp(entry->d_name, prefix, length))
				unlinkat(folder->directory, entry->d_name, 0);
		}
	}
}

void folder_remove(struct folder *folder)
{
	unlinkat(folder->directory, REGISTRY_NAME, 0);
	remove_if_empty(folder);
}
