/*
 * A fabric's "folder" on Windows: objects whose names carry the user's SID and which only that
 * user may open. The system removes each with its last handle, so there is nothing to clean up.
 */
#include "capacity.h"
#include "compiler.h"
#include "folder_win32.h"
#include "log.h"

#include <aclapi.h>
#include <inttypes.h>
#include <sddl.h>
#include <stdio.h>

#define PREFIX_SIZE 288
#define NAME_SIZE (PREFIX_SIZE + 64)

struct folder {
	char prefix[PREFIX_SIZE];
	union {
		TOKEN_USER token;
		char bytes[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
	} user;
	SECURITY_ATTRIBUTES security;
	HANDLE lock, registry, proof_of_life;
	_Atomic(HANDLE) bells[SOFT_MAX_MEMBERS];
};

static const char *object_name(char name[NAME_SIZE], const struct folder *folder, const char *kind,
			       uint64_t first, uint64_t second)
{
	(void)snprintf(name, NAME_SIZE, "%s:%s.%" PRIu64 ".%" PRIu64, folder->prefix, kind, first,
		       second);
	return name;
}

/* Passes a handle on unless another user has planted an object of that name. */
static HANDLE if_ours(const struct folder *folder, HANDLE handle)
{
	PSECURITY_DESCRIPTOR descriptor = NULL;
	PSID owner = NULL;
	bool ours;

	if (!handle)
		return NULL;
	ours = GetSecurityInfo(handle, SE_KERNEL_OBJECT, OWNER_SECURITY_INFORMATION, &owner, NULL,
			       NULL, NULL, &descriptor) == ERROR_SUCCESS &&
	       owner && EqualSid(owner, folder->user.token.User.Sid);
	LocalFree(descriptor);
	if (ours)
		return handle;
	CloseHandle(handle);
	SetLastError(ERROR_ACCESS_DENIED);
	return NULL;
}

static bool learn_user(struct folder *folder, const char *fabric)
{
	char rights[2 * PREFIX_SIZE];
	char *sid = NULL;
	HANDLE token;
	DWORD size;
	bool known;

	if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
		return false;
	known = GetTokenInformation(token, TokenUser, &folder->user, sizeof(folder->user), &size) &&
		ConvertSidToStringSidA(folder->user.token.User.Sid, &sid);
	CloseHandle(token);
	if (!known)
		return false;
	(void)snprintf(folder->prefix, sizeof(folder->prefix), "Local\\ibal:%s:%s", sid, fabric);
	(void)snprintf(rights, sizeof(rights), "O:%sD:P(A;;GA;;;%s)", sid, sid);
	LocalFree(sid);
	folder->security.nLength = sizeof(folder->security);
	return ConvertStringSecurityDescriptorToSecurityDescriptorA(
		rights, SDDL_REVISION_1, &folder->security.lpSecurityDescriptor, NULL);
}

static HANDLE create_section(struct folder *folder, const char *name, uint64_t size, DWORD flags)
{
	return if_ours(folder, CreateFileMappingA(INVALID_HANDLE_VALUE, &folder->security,
						  PAGE_READWRITE | flags, (DWORD)(size >> 32),
						  (DWORD)size, name));
}

ib_api_status_t folder_open(const char *fabric, size_t registry_size, struct folder **opened,
			    struct shared_file *registry)
{
	struct folder *folder = cl_zalloc(sizeof(*folder));
	char name[NAME_SIZE];
	DWORD error;

	if (!folder)
		return IB_INSUFFICIENT_MEMORY;
	if (learn_user(folder, fabric))
		folder->lock =
			if_ours(folder, CreateMutexA(&folder->security, FALSE,
						     object_name(name, folder, "lock", 0, 0)));
	if (folder->lock)
		folder->registry = create_section(
			folder, object_name(name, folder, "registry", 0, 0), registry_size, 0);
	if (folder->registry) {
		folder_lock(folder);
		*opened = folder;
		registry->handle = (intptr_t)folder->registry;
		return IB_SUCCESS;
	}

	error = GetLastError();
	log_debug("cannot open the fabric \"%s\": Windows error %lu", fabric, error);
	folder_close(folder);
	return error == ERROR_ACCESS_DENIED ? IB_INVALID_PERMISSION : IB_INSUFFICIENT_RESOURCES;
}

static void close_if_open(HANDLE handle)
{
	if (handle)
		CloseHandle(handle);
}

void folder_close(struct folder *folder)
{
	for (size_t i = 0; i < SOFT_MAX_MEMBERS; i++)
		close_if_open(folder->bells[i]);
	close_if_open(folder->proof_of_life);
	close_if_open(folder->registry);
	close_if_open(folder->lock);
	LocalFree(folder->security.lpSecurityDescriptor);
	cl_free(folder);
}

void folder_lock(struct folder *folder)
{
	WaitForSingleObject(folder->lock, INFINITE);
}

void folder_unlock(struct folder *folder)
{
	ReleaseMutex(folder->lock);
}

/* The proof is an event that only its member keeps open. */
bool folder_enlist(struct folder *folder, uint64_t id)
{
	char name[NAME_SIZE];

	folder->proof_of_life = CreateEventA(&folder->security, TRUE, FALSE,
					     object_name(name, folder, "life", id, 0));
	return folder->proof_of_life != NULL;
}

bool folder_member_runs(struct folder *folder, uint64_t id)
{
	char name[NAME_SIZE];
	HANDLE proof = OpenEventA(SYNCHRONIZE, FALSE, object_name(name, folder, "life", id, 0));

	if (!proof)
		return GetLastError() != ERROR_FILE_NOT_FOUND;
	CloseHandle(proof);
	return true;
}

HANDLE folder_bell(struct folder *folder, uint32_t member)
{
	HANDLE bell = load_acquire(&folder->bells[member]);
	HANDLE first = NULL;
	char name[NAME_SIZE];

	if (bell)
		return bell;
	bell = if_ours(folder, CreateEventA(&folder->security, FALSE, FALSE,
					    object_name(name, folder, "bell", member, 0)));
	if (atomic_compare_exchange_strong(&folder->bells[member], &first, bell))
		return bell;
	close_if_open(bell);
	return first;
}

bool folder_create_file(struct folder *folder, uint64_t id, uint64_t number, uint64_t size,
			struct shared_file *file)
{
	char name[NAME_SIZE];

	file->handle = (intptr_t)create_section(
		folder, object_name(name, folder, "file", id, number), size, SEC_RESERVE);
	if (!file->handle)
		log_debug("cannot create %s: Windows error %lu", name, GetLastError());
	return file->handle != 0;
}

bool folder_open_file(struct folder *folder, uint64_t id, uint64_t number, struct shared_file *file)
{
	char name[NAME_SIZE];

	file->handle = (intptr_t)if_ours(
		folder, OpenFileMappingA(FILE_MAP_READ | FILE_MAP_WRITE | READ_CONTROL, FALSE,
					 object_name(name, folder, "file", id, number)));
	if (!file->handle)
		log_debug("cannot open %s: Windows error %lu", name, GetLastError());
	return file->handle != 0;
}

void folder_remove_file(struct folder *folder, uint64_t id, uint64_t number)
{
	(void)folder;
	(void)id;
	(void)number;
}

void folder_remove_member_files(struct folder *folder, uint64_t id)
{
	(void)folder;
	(void)id;
}

void folder_remove(struct folder *folder)
{
	(void)folder;
}
