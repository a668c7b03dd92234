/* Completion queues: their life, polling and notification. */
#include "cq.h"

#include "teardown.h"

static void set_wait_obj(struct _ib_cq *cq, cl_waitobj_handle_t wait_obj)
{
	fast_lock_hold hold = fast_lock_take(&cq->wait_obj_lock);

	cq->wait_obj = wait_obj;
	fast_lock_release(hold);
}

/* Programs destroy the wait object straight after a destroy call that has not yet finished. */
static void stop_cq(struct object *object)
{
	set_wait_obj((struct _ib_cq *)object, NULL);
}

static void destroy_cq(struct object *object)
{
	struct _ib_cq *cq = (struct _ib_cq *)object;

	cq->ca->device->ops->destroy_cq(object->ci);
	cl_mutex_destroy(&cq->resizing);
}

const struct object_type cq_type = {
	.kind = KIND_CQ,
	.name = "CQ",
	.size = sizeof(struct _ib_cq),
	.bad_handle = IB_INVALID_CQ_HANDLE,
	.stop = stop_cq,
	.destroy = destroy_cq,
};

static void AL_API signal_wait_obj(void *context)
{
	struct _ib_cq *cq = context;
	fast_lock_hold hold = fast_lock_take(&cq->wait_obj_lock);

	if (cq->wait_obj)
		cl_waitobj_signal(cq->wait_obj);
	fast_lock_release(hold);
}

static void AL_API post_comp_cb(void *context)
{
	al_lock();
	notifier_post(context);
	al_unlock();
}

static ib_api_status_t check_size(const struct _ib_ca *ca, uint32_t size)
{
	if (ca_check_verbs(ca) != IB_SUCCESS)
		return IB_UNSUPPORTED;
	if (size == 0 || size > ca->limits.max_cqes)
		return REFUSE(IB_INVALID_CQ_SIZE, "a CQ holds 1 to %u entries, not %u",
			      ca->limits.max_cqes, size);
	return IB_SUCCESS;
}

static ib_api_status_t build_cq(struct _ib_cq *cq, ib_cq_create_t *request)
{
	const struct device *device = cq->ca->device;
	ib_ci_cq_create_t create = {
		.size = request->size,
		.sink = object_sink(&cq->object),
		.h_wait_obj = request->h_wait_obj,
	};
	ib_ci_cq_t *ci = NULL;
	ib_api_status_t status;

	cq->comp_cb = request->pfn_comp_cb;
	notifier_init(cq);
	set_wait_obj(cq, request->h_wait_obj);
	create.sink.notify = cq->comp_cb ? post_comp_cb : signal_wait_obj;

	if (cl_mutex_init(&cq->resizing) != CL_SUCCESS)
		return IB_INSUFFICIENT_RESOURCES;
	status = device->ops->create_cq(device->ci, &create, &ci);
	if (status != IB_SUCCESS) {
		cl_mutex_destroy(&cq->resizing);
		return status;
	}
	cq->object.ci = ci;
	store_relaxed(&cq->size, ci->size);
	request->size = ci->size;
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_create_cq(ib_ca_handle_t h_ca, ib_cq_create_t *p_cq_create,
				    const void *cq_context, ib_pfn_event_cb_t pfn_cq_event_cb,
				    ib_cq_handle_t *ph_cq)
{
	struct object_spec spec = { .type = &cq_type,
				    .context = cq_context,
				    .event_cb = pfn_cq_event_cb };
	ib_api_status_t status;
	struct _ib_cq *cq;

	REQUIRE_HANDLE(h_ca, &ca_type);
	if (!p_cq_create || !ph_cq)
		return REFUSE_NULL();
	if (!p_cq_create->pfn_comp_cb == !p_cq_create->h_wait_obj)
		return REFUSE(IB_INVALID_SETTING,
			      "a CQ needs exactly one of pfn_comp_cb and h_wait_obj");
	status = check_size(h_ca, p_cq_create->size);
	if (status != IB_SUCCESS)
		return status;
	spec.parents[0] = &h_ca->object;
	spec.census = &h_ca->device->census.cqs;
	spec.limit = h_ca->limits.max_cqs;
	cq = object_begin(&spec, &status);
	if (!cq)
		return status;

	cq->ca = h_ca;
	status = build_cq(cq, p_cq_create);
	if (status == IB_SUCCESS)
		*ph_cq = cq;
	return object_commit(&cq->object, status);
}

ib_api_status_t AL_API ib_modify_cq(ib_cq_handle_t h_cq, uint32_t *p_size)
{
	const struct device *device;
	ib_api_status_t status;
	ib_ci_cq_t *ci;

	REQUIRE_HANDLE(h_cq, &cq_type);
	if (!p_size)
		return REFUSE_NULL();
	status = check_size(h_cq->ca, *p_size);
	if (status != IB_SUCCESS)
		return status;
	device = h_cq->ca->device;
	if (!device->ops->resize_cq || !ca_offers(h_cq->ca, IB_CA_FEATURE_RESIZE_CQ))
		return REFUSE_FEATURE(h_cq->ca, "a way to resize a CQ");

	ci = h_cq->object.ci;
	cl_mutex_acquire(&h_cq->resizing);
	status = device->ops->resize_cq(ci, *p_size);
	if (status == IB_SUCCESS) {
		store_relaxed(&h_cq->size, ci->size);
		*p_size = ci->size;
	}
	cl_mutex_release(&h_cq->resizing);
	return adapter_said(status, "resize a CQ");
}

ib_api_status_t AL_API ib_query_cq(ib_cq_handle_t h_cq, uint32_t *p_size)
{
	REQUIRE_HANDLE(h_cq, &cq_type);
	if (!p_size)
		return REFUSE_NULL();
	*p_size = load_relaxed(&h_cq->size);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_destroy_cq(ib_cq_handle_t h_cq, ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_cq, &cq_type, pfn_destroy_cb, __func__);
}

static COLD ib_api_status_t refuse_poll(const struct _ib_cq *cq, ib_wc_t *const *free_list,
					ib_wc_t **done_list)
{
	if (!object_is(cq, KIND_CQ))
		return object_refuse(cq, &cq_type, "ib_poll_cq");
	if (!free_list || !done_list)
		return REFUSE(IB_INVALID_PARAMETER, "ib_poll_cq: the address of a list is NULL");
	*done_list = NULL;
	return REFUSE(IB_INVALID_PARAMETER, "ib_poll_cq: the free list is empty");
}

ib_api_status_t AL_API ib_poll_cq(ib_cq_handle_t h_cq, ib_wc_t **pp_free_wclist,
				  ib_wc_t **pp_done_wclist)
{
	ib_ci_cq_t *ci;

	if (unlikely(!object_is(h_cq, KIND_CQ) || !pp_free_wclist || !pp_done_wclist ||
		     !*pp_free_wclist))
		return refuse_poll(h_cq, pp_free_wclist, pp_done_wclist);
	ci = h_cq->object.ci;
	return ci->poll(ci, pp_free_wclist, pp_done_wclist);
}

ib_api_status_t AL_API ib_peek_cq(ib_cq_handle_t h_cq, uint32_t *p_n_cqes)
{
	ib_ci_cq_t *ci;

	if (!object_is(h_cq, KIND_CQ))
		return object_refuse(h_cq, &cq_type, __func__);
	if (!p_n_cqes)
		return REFUSE_NULL();
	ci = h_cq->object.ci;
	return ci->peek(ci, p_n_cqes);
}

/* A program that only spins must still name a callback, so threads wait for the first arming. */
static ib_api_status_t arm(const struct _ib_cq *cq, uint32_t count)
{
	ib_api_status_t status = cq->comp_cb ? pool_start() : IB_SUCCESS;
	ib_ci_cq_t *ci = cq->object.ci;

	return status == IB_SUCCESS ? ci->arm(ci, count) : status;
}

ib_api_status_t AL_API ib_rearm_cq(ib_cq_handle_t h_cq, boolean_t solicited)
{
	if (!object_is(h_cq, KIND_CQ))
		return object_refuse(h_cq, &cq_type, __func__);
	return arm(h_cq, solicited ? 0 : 1);
}

ib_api_status_t AL_API ib_rearm_n_cq(ib_cq_handle_t h_cq, uint32_t n_cqes)
{
	uint32_t size;

	if (!object_is(h_cq, KIND_CQ))
		return object_refuse(h_cq, &cq_type, __func__);
	size = load_relaxed(&h_cq->size);
	if (n_cqes == 0 || n_cqes > size)
		return REFUSE(IB_INVALID_PARAMETER, "%s: the count must be 1 to %u, not %u",
			      __func__, size, n_cqes);
	return arm(h_cq, n_cqes);
}
