/*
 * The object tree: what every handle has in common.
 *
 * An object may have several parents, as a QP has its PD and its CQs, and dies with any of them.
 * To add a kind, embed struct object first in its record, and describe it in an object_type.
 */
#pragma once

#include "compiler.h"
#include "pool.h"
#include "refuse.h"

#include <iba/ib_ci.h>

#define MAX_PARENTS 4

#define list_for_each(item, list)                                                                  \
	for (cl_list_item_t * (item) = cl_qlist_head(list); (item) != cl_qlist_end(list);          \
	     (item) = cl_qlist_next(item))

/* Values that stray memory is unlikely to hold. */
enum object_kind {
	KIND_DOOMED,
	KIND_AL = 0x1ba10001,
	KIND_DEVICE,
	KIND_CA,
	KIND_PD,
	KIND_MR,
	KIND_AV,
	KIND_CQ,
	KIND_QP,
	KIND_CM_AGENT,
	KIND_CM_OWNER,
	KIND_CM_LISTEN,
	KIND_CM_EAR,
	KIND_SRQ,
	KIND_MW,
	KIND_PNP,
	KIND_MAD_SVC,
	KIND_POOL_KEY,
	KIND_SA_PORT,
	KIND_SA_QUERY,
	KIND_SA_MCAST,
	KIND_ATTACHMENT,
	KIND_SA_SERVICE,
	KIND_SA_SUBSCRIPTION,
};

struct object;
struct teardown;

struct object_type {
	enum object_kind kind;
	const char *name;
	size_t size;
	ib_api_status_t bad_handle;
	/* In a teardown. For a kind that has no children, and may pin its siblings. */
	bool goes_first;
	/* Optional. Runs under the lock, before the call that dooms the object returns. */
	void (*stop)(struct object *object);
	/*
	 * Optional. Runs under the lock, for each event of a parent that is a device or a QP, from
	 * object_begin() until the object is doomed.
	 */
	void (*hear_parent)(struct object *object, ib_async_event_t code, uint8_t port_num);
	/* Optional. Releases what creation took, once children and holds are gone. May block. */
	void (*destroy)(struct object *object);
};

struct link {
	struct object *parent; /* NULL if unused */
	struct object *child;
	cl_list_item_t in_parent;
};

struct object {
	void *ci; /* the adapter's side; first, for ib_ci_av() */
	_Atomic uint32_t kind;
	uint32_t process_id;
	const struct object_type *type;
	void *context;
	ib_pfn_event_cb_t event_cb;
	/* The rest is guarded by the lock. */
	struct link parents[MAX_PARENTS];
	cl_qlist_t children;  /* links, newest first */
	cl_qlist_t callbacks; /* those that are waiting to start */
	uint32_t holds;
	bool created;
	uint32_t *census;
	struct teardown *teardown; /* NULL until the object is doomed */
	cl_list_item_t in_teardown;
	struct object *next_blocked; /* NULL outside a search for deadlock */
};

struct object_spec {
	const struct object_type *type;
	struct object *parents[MAX_PARENTS];
	const void *context;
	ib_pfn_event_cb_t event_cb;
	/* Optional: a count of such objects, kept in an ancestor, and its limit; 0 is none. */
	uint32_t *census;
	uint64_t limit;
};

/* The data path's test of a handle. */
ALWAYS_INLINE bool object_is(const void *handle, enum object_kind kind)
{
	return handle && load_relaxed(&((const struct object *)handle)->kind) == (uint32_t)kind;
}

/* Says why object_is() or object_check() failed, and gives the status for that. */
COLD ib_api_status_t object_refuse(const void *handle, const struct object_type *type,
				   const char *call);

/* The control path's test, which also knows a handle that came through a fork. */
bool object_check(const void *handle, const struct object_type *type);

/* Leaves the calling function unless the handle is a live object of the type. */
#define REQUIRE_HANDLE(handle, type)                                                               \
	do {                                                                                       \
		if (!object_check(handle, type))                                                   \
			return object_refuse(handle, type, __func__);                              \
	} while (0)

/*
 * Creation has two steps. object_begin() puts a zeroed record in the tree, and holds it; NULL comes
 * with *status. The caller fills it, and passes its own outcome through object_commit(). After a
 * failure the record is gone, and its type's `destroy` has not run.
 */
void *object_begin(const struct object_spec *spec, ib_api_status_t *status);
ib_api_status_t object_commit(struct object *object, ib_api_status_t status);

/*
 * A hold puts off the destruction of an object, and of all that is doomed with or after it. Only an
 * object that is not doomed can be held. Both calls need the lock.
 */
bool object_hold(struct object *object);
void object_release(struct object *object);

/* As object_release(), for a caller that does not have the lock. */
void object_put(struct object *object);

/* These give an object one more parent, or one fewer. Neither may be doomed. They need the lock. */
void object_link(struct object *object, struct object *parent);
void object_unlink(struct object *object, struct object *parent);

/* A live child of the type, or NULL. For a parent that has few children. */
void *object_find_child(struct object *parent, const struct object_type *type);

/* Takes an object out of the tree and frees it. Needs the lock. */
void object_free(struct object *object);
