/* The list of registered CAs. */
#include "device.h"

#include "callback.h"
#include "os.h"

#include "address.h"
#include "teardown.h"

/* Under the lock. A device is listed, to keep its GUID, from before its `open` to its `close`. */
static cl_qlist_t devices;
static atomic_uintptr_t loading_thread;

static struct device *device_of(cl_list_item_t *item)
{
	return PARENT_STRUCT(item, struct device, in_devices);
}

static bool is_usable(const struct device *device)
{
	return device->object.created && !device->object.teardown;
}

static void unlist(struct device *device)
{
	al_lock();
	cl_qlist_remove_item(&devices, &device->in_devices);
	al_unlock();
}

static void destroy_device(struct object *object)
{
	struct device *device = (struct device *)object;

	memory_disown(&device->orphans, NULL);
	device->ops->close(device->ci);
	unlist(device);
}

static const struct object_type device_type = {
	.kind = KIND_DEVICE,
	.name = "device",
	.size = sizeof(struct device),
	.bad_handle = IB_INVALID_GUID,
	.destroy = destroy_device,
};

void devices_init(void)
{
	cl_qlist_init(&devices);
	store_relaxed(&loading_thread, 0);
}

static struct device *find(ib_net64_t guid)
{
	list_for_each(item, &devices)
		if (device_of(item)->guid == guid)
			return device_of(item);
	return NULL;
}

static void AL_API on_event(void *context, ib_async_event_t code, uint8_t port_num)
{
	struct device *device = context;

	al_lock();
	event_tell_children(&device->object, code, port_num);
	pnp_take_event(device, code, port_num);
	al_unlock();
}

static ib_api_status_t open_device(struct device *device)
{
	ib_api_status_t status = IB_SUCCESS;
	bool taken;

	al_lock();
	taken = find(device->guid) != NULL;
	if (!taken)
		cl_qlist_insert_tail(&devices, &device->in_devices);
	al_unlock();
	if (taken)
		return REFUSE(IB_INVALID_GUID, "another CA has the GUID of %s",
			      device->ci->info.device);

	device->ci->sink = (ib_ci_sink_t){ .context = device, .event = on_event };
	if (device->ops->open)
		status = device->ops->open(device->ci);
	if (status != IB_SUCCESS)
		unlist(device);
	return status;
}

static bool has_what_it_offers(const ib_ci_ops_t *ops, uint32_t features)
{
	bool has_windows = ops->create_mw && ops->bind_mw && ops->destroy_mw;
	bool has_srqs = ops->modify_srq && ops->query_srq_limit && ops->destroy_srq;

	return (has_windows || !(features & (IB_CA_FEATURE_MW | IB_CA_FEATURE_MW_TYPE2))) &&
	       (has_srqs || !ops->create_srq) &&
	       (ops->modify_port || !(features & IB_CA_FEATURE_MODIFY_CA));
}

static bool is_complete(const ib_ci_ca_t *ca)
{
	const ib_ci_ops_t *ops = ca->ops;

	if (!ops || !ops->close || !ops->query_ca || !ops->query_port || !ops->query_tables ||
	    !ops->alloc_mem != !ops->free_mem || !ops->alloc_pd || !ops->dealloc_pd ||
	    !ops->create_av || !ops->destroy_av)
		return false;
	if (ca->mad && !ops->reg_mr && !ops->create_cq)
		return true;
	return ops->reg_mr && ops->dereg_mr && ops->create_cq && ops->destroy_cq &&
	       ops->create_qp && ops->modify_qp && ops->query_qp_state && ops->destroy_qp;
}

static ib_api_status_t check_adapter(const ib_ci_ca_t *ca)
{
	if (ca->version != IB_CI_VERSION)
		return REFUSE(IB_UNSUPPORTED, "the adapter has interface version %u, not %d",
			      ca->version, IB_CI_VERSION);
	if (!is_complete(ca) || !has_what_it_offers(ca->ops, ca->info.features))
		return REFUSE(IB_INVALID_PARAMETER, "the adapter lacks a required call");
	return IB_SUCCESS;
}

ib_api_status_t device_add(ib_ci_ca_t *ci)
{
	ib_api_status_t status = check_adapter(ci);
	struct device *device = NULL;

	if (status == IB_SUCCESS)
		device = object_begin(&(struct object_spec){ .type = &device_type }, &status);
	if (!device)
		return status;
	device->ci = ci;
	device->ops = ci->ops;
	device->guid = ci->guid;
	device->loaded = load_relaxed(&loading_thread) == cl_os_thread_id();
	memory_owner_init(&device->orphans, ci);
	pnp_news_init(device);
	status = object_commit(&device->object, open_device(device));
	if (status == IB_SUCCESS && (device = device_get(ci->guid))) {
		pnp_tell_arrival(device);
		object_put(&device->object);
	}
	return status;
}

/* Programs hear first, so that they can close what they have open. Drops the lock meanwhile. */
static void withdraw(struct device *device)
{
	object_hold(&device->object);
	al_unlock();
	pnp_tell_removal(device);
	al_lock();
	object_release(&device->object);
	if (!device->object.teardown)
		teardown_now(&device->object);
}

void device_remove(const ib_ci_ca_t *ci)
{
	struct device *device;

	al_lock();
	device = find(ci->guid);
	if (!device || device->ci != ci || !is_usable(device))
		log_debug("cannot deregister a CA that is not registered");
	else if (pnp_is_telling() || teardown_would_deadlock(&device->object))
		log_debug("cannot deregister a CA from a callback that concerns it");
	else
		withdraw(device);
	al_unlock();
}

ib_api_status_t devices_load(ib_ci_pfn_load_t load)
{
	ib_api_status_t status;

	store_relaxed(&loading_thread, cl_os_thread_id());
	status = load();
	store_relaxed(&loading_thread, 0);
	return status;
}

static struct device *newest_loaded(void)
{
	struct device *newest = NULL;

	list_for_each(item, &devices)
		if (device_of(item)->loaded && is_usable(device_of(item)))
			newest = device_of(item);
	return newest;
}

void devices_unload(void)
{
	al_lock();
	for (struct device *device = newest_loaded(); device; device = newest_loaded())
		teardown_now(&device->object);
	al_unlock();
}

struct device *device_get(ib_net64_t guid)
{
	struct device *device;

	al_lock();
	device = find(guid);
	if (device && !(is_usable(device) && object_hold(&device->object)))
		device = NULL;
	al_unlock();
	if (!device)
		log_debug("no CA has the GUID " ID_FORMAT, ID_HALVES(guid));
	return device;
}

struct device *device_get_nth(size_t index)
{
	struct device *device = NULL;

	al_lock();
	list_for_each(item, &devices) {
		if (is_usable(device_of(item)) && index-- == 0) {
			device = device_of(item);
			object_hold(&device->object);
			break;
		}
	}
	al_unlock();
	return device;
}

size_t device_guids(ib_net64_t *guids, size_t room)
{
	size_t count = 0;

	al_lock();
	list_for_each(item, &devices)
		count += is_usable(device_of(item));
	if (count <= room)
		list_for_each(item, &devices)
			if (is_usable(device_of(item)))
				*guids++ = device_of(item)->guid;
	al_unlock();
	return count;
}
