/* PnP registrations, and the order in which they hear. */
#include "view.h"

#include "../ca_attr.h"
#include "../instance.h"
#include "../teardown.h"
#include "os.h"

#include <complib/cl_mutex.h>

#define KNOWN_FLAGS (IB_PNP_FLAG_REG_SYNC | IB_PNP_FLAG_REG_COMPLETE)

/* Under the lock, oldest first. */
static cl_qlist_t registrations;

/* The turn to tell. A callback may register, and so take it again. */
static cl_mutex_t turn;
static atomic_uintptr_t teller;
static struct stream stream;
static struct job replaying;

static void replay_waiting(struct job *job);

bool pnp_init(void)
{
	cl_qlist_init(&registrations);
	stream_init(&stream);
	replaying = (struct job){ .run = replay_waiting, .stream = &stream };
	store_relaxed(&teller, 0);
	return cl_mutex_init(&turn) == CL_SUCCESS;
}

/* Returns what end_turn() needs. */
static uintptr_t take_turn(void)
{
	cl_mutex_acquire(&turn);
	return atomic_exchange(&teller, cl_os_thread_id());
}

static void end_turn(uintptr_t outer_teller)
{
	store_relaxed(&teller, outer_teller);
	cl_mutex_release(&turn);
}

bool pnp_is_telling(void)
{
	return load_relaxed(&teller) == cl_os_thread_id();
}

static struct _al_pnp *registration_of(cl_list_item_t *item)
{
	return PARENT_STRUCT(item, struct _al_pnp, in_registrations);
}

/* The list may change during a callback, but a registration that is held keeps its place. */
static void tell_class(ib_pnp_class_t class, const struct news *news, bool falls)
{
	cl_list_item_t *item;

	al_lock();
	for (item = falls ? cl_qlist_tail(&registrations) : cl_qlist_head(&registrations);
	     item != cl_qlist_end(&registrations); item = falls ? item->p_prev : item->p_next) {
		struct _al_pnp *pnp = registration_of(item);

		if (!pnp->has_replayed || (pnp->class_and_flags & IB_PNP_CLASS_MASK) != class ||
		    !object_hold(&pnp->object))
			continue;
		al_unlock();
		(falls ? view_tell_falls : view_tell_rises)(pnp, news);
		al_lock();
		object_release(&pnp->object);
	}
	al_unlock();
}

static bool is_dead(const struct device *device)
{
	bool dead;

	al_lock();
	dead = device->news.is_dead;
	al_unlock();
	return dead;
}

/* Tells one registration how a device stands, or with NULL, all of them. Needs the turn. */
static void tell_state(struct device *device, struct _al_pnp *only, const uint32_t *went_down)
{
	ib_ca_attr_t *attr;
	struct news news = { .device = device, .went_down = went_down };

	if (device->news.is_leaving || is_dead(device) ||
	    ca_attr_new(device, true, &attr) != IB_SUCCESS)
		return;
	news.attr = attr;
	if (only) {
		view_tell_rises(only, &news);
	} else {
		tell_class(IB_PNP_PORT, &news, true);
		tell_class(IB_PNP_CA, &news, false);
		tell_class(IB_PNP_PORT, &news, false);
	}
	cl_free(attr);
}

static bool has_listeners(void)
{
	bool has;

	al_lock();
	has = !cl_is_qlist_empty(&registrations);
	al_unlock();
	return has;
}

void pnp_tell_arrival(struct device *device)
{
	uintptr_t outer = take_turn();

	if (has_listeners())
		tell_state(device, NULL, NULL);
	end_turn(outer);
}

void pnp_tell_removal(struct device *device)
{
	const struct news news = { .device = device };
	uintptr_t outer = take_turn();

	device->news.is_leaving = true;
	tell_class(IB_PNP_PORT, &news, true);
	tell_class(IB_PNP_CA, &news, true);
	end_turn(outer);
}

static void tell_change(struct callback *callback)
{
	struct device *device = PARENT_STRUCT(callback, struct device, news.callback);
	uint32_t went_down[ARRAY_SIZE(device->news.went_down)];
	uintptr_t outer = take_turn();

	al_lock();
	cl_memcpy(went_down, device->news.went_down, sizeof(went_down));
	cl_memclr(device->news.went_down, sizeof(went_down));
	al_unlock();
	if (is_dead(device))
		pnp_tell_removal(device);
	else
		tell_state(device, NULL, went_down);
	end_turn(outer);
}

void pnp_news_init(struct device *device)
{
	callback_init(&device->news.callback, &device->object, &stream, tell_change);
}

void pnp_take_event(struct device *device, ib_async_event_t code, uint8_t port_num)
{
	device->news.is_dead |= code == IB_AE_LOCAL_FATAL;
	if (cl_is_qlist_empty(&registrations) || !device->object.created)
		return;
	if (code == IB_AE_PORT_DOWN)
		device->news.went_down[port_num / 32] |= 1U << port_num % 32;
	callback_post(&device->news.callback);
}

static void replay(struct _al_pnp *pnp)
{
	uintptr_t outer = take_turn();
	struct device *device;
	ib_pnp_rec_t record;

	for (size_t index = 0; (device = device_get_nth(index)); index++) {
		tell_state(device, pnp, NULL);
		object_put(&device->object);
	}
	pnp->has_replayed = true;
	if (pnp->class_and_flags & IB_PNP_FLAG_REG_COMPLETE) {
		cl_memclr(&record, sizeof(record));
		record.pnp_event = IB_PNP_REG_COMPLETE;
		pnp_call(pnp, &record);
	}
	end_turn(outer);
}

/*
 * The turn comes before any hold. The callback that has the turn may deregister one of these, and
 * would wait for ever for a hold whose owner waits for the turn.
 */
static void replay_waiting(struct job *job)
{
	uintptr_t outer;

	(void)job;
	al_unlock();
	outer = take_turn();
	al_lock();
	list_for_each(item, &registrations) {
		struct _al_pnp *pnp = registration_of(item);

		if (!pnp->awaits_replay || !object_hold(&pnp->object))
			continue;
		pnp->awaits_replay = false;
		al_unlock();
		replay(pnp);
		al_lock();
		object_release(&pnp->object);
	}
	al_unlock();
	end_turn(outer);
	al_lock();
}

static void destroy_pnp(struct object *object)
{
	struct _al_pnp *pnp = (struct _al_pnp *)object;

	al_lock();
	cl_qlist_remove_item(&registrations, &pnp->in_registrations);
	if (cl_is_qlist_empty(&registrations) && replaying.queue)
		job_cancel(&replaying);
	al_unlock();
	views_destroy(pnp);
}

static const struct object_type pnp_type = {
	.kind = KIND_PNP,
	.name = "PnP registration",
	.size = sizeof(struct _al_pnp),
	.bad_handle = IB_INVALID_HANDLE,
	.destroy = destroy_pnp,
};

static ib_api_status_t check_request(const ib_pnp_req_t *request)
{
	ib_pnp_class_t class = request->pnp_class & ~KNOWN_FLAGS;

	if (class == IB_PNP_IOU || class == IB_PNP_IOC)
		return REFUSE(IB_UNSUPPORTED, "ib_reg_pnp: I/O controllers are not supported");
	if (class != IB_PNP_CA && class != IB_PNP_PORT)
		return REFUSE(IB_INVALID_SETTING,
			      "ib_reg_pnp: pnp_class %#x is not one class and flags",
			      request->pnp_class);
	if (!request->pfn_pnp_cb)
		return REFUSE(IB_INVALID_CALLBACK, "ib_reg_pnp: pfn_pnp_cb is NULL");
	return pool_start();
}

ib_api_status_t AL_API ib_reg_pnp(ib_al_handle_t h_al, const ib_pnp_req_t *p_pnp_req,
				  ib_pnp_handle_t *ph_pnp)
{
	struct object_spec spec = { .type = &pnp_type };
	ib_api_status_t status;
	struct _al_pnp *pnp;
	bool is_sync;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!p_pnp_req || !ph_pnp)
		return REFUSE_NULL();
	status = check_request(p_pnp_req);
	if (status != IB_SUCCESS)
		return status;
	spec.parents[0] = &h_al->object;
	spec.context = p_pnp_req->pnp_context;
	pnp = object_begin(&spec, &status);
	if (!pnp)
		return status;

	pnp->callback = p_pnp_req->pfn_pnp_cb;
	pnp->class_and_flags = p_pnp_req->pnp_class;
	cl_qlist_init(&pnp->views);
	*ph_pnp = pnp;
	is_sync = pnp->class_and_flags & IB_PNP_FLAG_REG_SYNC;

	al_lock();
	cl_qlist_insert_tail(&registrations, &pnp->in_registrations);
	pnp->awaits_replay = !is_sync;
	if (!is_sync && !replaying.queue)
		job_post(&replaying);
	al_unlock();
	if (is_sync)
		replay(pnp);
	return object_commit(&pnp->object, IB_SUCCESS);
}

ib_api_status_t AL_API ib_dereg_pnp(ib_pnp_handle_t h_pnp, ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_pnp, &pnp_type, pfn_destroy_cb, __func__);
}
