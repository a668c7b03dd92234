/* How objects enter and leave the tree. */
#include "object.h"

#include "os.h"
#include "teardown.h"

bool object_check(const void *handle, const struct object_type *type)
{
	const struct object *object = handle;

	return object_is(handle, type->kind) && object->process_id == cl_os_process_id();
}

ib_api_status_t object_refuse(const void *handle, const struct object_type *type, const char *call)
{
	const char *fault = "is being destroyed, or is of another kind";

	if (!handle)
		fault = "is NULL";
	else if (object_is(handle, type->kind))
		fault = "belongs to the process that this one was forked from";
	return REFUSE(type->bad_handle, "%s: the %s handle %s", call, type->name, fault);
}

static struct link *link_to(struct object *object, const struct object *parent)
{
	struct link *link = object->parents;

	while (link->parent != parent)
		link++;
	return link;
}

void object_link(struct object *object, struct object *parent)
{
	struct link *link = link_to(object, NULL);

	link->parent = parent;
	link->child = object;
	cl_qlist_insert_head(&parent->children, &link->in_parent);
}

void object_unlink(struct object *object, struct object *parent)
{
	struct link *link = link_to(object, parent);

	cl_qlist_remove_item(&parent->children, &link->in_parent);
	link->parent = NULL;
}

static ib_api_status_t attach(struct object *object, const struct object_spec *spec)
{
	for (size_t i = 0; i < MAX_PARENTS; i++) {
		const struct object *parent = spec->parents[i];

		if (parent && parent->teardown)
			return REFUSE(parent->type->bad_handle,
				      "no new %s: its %s is being destroyed", spec->type->name,
				      parent->type->name);
	}
	if (spec->census) {
		if (spec->limit && *spec->census >= spec->limit)
			return REFUSE(IB_INSUFFICIENT_RESOURCES, "no new %s: the CA's limit is %u",
				      spec->type->name, *spec->census);
		object->census = spec->census;
		++*object->census;
	}
	for (size_t i = 0; i < MAX_PARENTS; i++)
		if (spec->parents[i])
			object_link(object, spec->parents[i]);
	return IB_SUCCESS;
}

void *object_begin(const struct object_spec *spec, ib_api_status_t *status)
{
	struct object *object;

	*status = spec->event_cb ? pool_start() : IB_SUCCESS;
	if (*status != IB_SUCCESS)
		return NULL;
	object = cl_zalloc(spec->type->size);
	if (!object) {
		*status = REFUSE(IB_INSUFFICIENT_MEMORY, "no new %s: out of memory",
				 spec->type->name);
		return NULL;
	}
	store_relaxed(&object->kind, (uint32_t)spec->type->kind);
	object->process_id = cl_os_process_id();
	object->type = spec->type;
	object->context = (void *)spec->context;
	object->event_cb = spec->event_cb;
	object->holds = 1;
	cl_qlist_init(&object->children);
	cl_qlist_init(&object->callbacks);

	al_lock();
	*status = attach(object, spec);
	al_unlock();
	if (*status == IB_SUCCESS)
		return object;
	cl_free(object);
	return NULL;
}

ib_api_status_t object_commit(struct object *object, ib_api_status_t status)
{
	al_lock();
	if (status == IB_SUCCESS) {
		object->created = true;
		object_release(object);
	} else {
		log_debug("no new %s: %s", object->type->name, ib_get_err_str(status));
		object_release(object);
		if (!object->teardown)
			teardown_now(object);
	}
	al_unlock();
	return status;
}

bool object_hold(struct object *object)
{
	if (object->teardown)
		return false;
	object->holds++;
	return true;
}

void object_release(struct object *object)
{
	if (--object->holds == 0 && object->teardown)
		teardown_unblock(object->teardown);
}

void object_put(struct object *object)
{
	al_lock();
	object_release(object);
	al_unlock();
}

void *object_find_child(struct object *parent, const struct object_type *type)
{
	struct object *found = NULL;

	al_lock();
	list_for_each(item, &parent->children) {
		struct object *child = PARENT_STRUCT(item, struct link, in_parent)->child;

		if (child->type == type && child->created && !child->teardown) {
			found = child;
			break;
		}
	}
	al_unlock();
	return found;
}

void object_free(struct object *object)
{
	for (size_t i = 0; i < MAX_PARENTS; i++) {
		struct link *link = &object->parents[i];

		if (!link->parent)
			continue;
		cl_qlist_remove_item(&link->parent->children, &link->in_parent);
		if (link->parent->teardown && link->parent->teardown != object->teardown)
			teardown_unblock(link->parent->teardown);
	}
	cl_free(object);
}
