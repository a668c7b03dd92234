/* ib_ci_call(): an adapter's own commands. */
#include "qp.h"

/* Needs the lock. */
static bool descends_from(const struct object *object, const struct object *ancestor)
{
	if (!object || object == ancestor)
		return object;
	for (size_t i = 0; i < MAX_PARENTS; i++)
		if (descends_from(object->parents[i].parent, ancestor))
			return true;
	return false;
}

static bool has_adapter_side(const void *handle)
{
	static const enum object_kind kinds[] = { KIND_CA, KIND_PD, KIND_MR, KIND_MW,
						  KIND_AV, KIND_CQ, KIND_SRQ };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (object_is(handle, kinds[i]))
			return true;
	return object_is(handle, KIND_QP) && !qp_is_for_mads(handle);
}

static ib_api_status_t translate(const struct _ib_ca *ca, const void *const *handles,
				 uint32_t count, void **objects)
{
	uint32_t i;

	al_lock();
	for (i = 0; i < count; i++) {
		const struct object *object = handles[i];

		if (!has_adapter_side(object) || !descends_from(object, &ca->object))
			break;
		objects[i] = object == &ca->object ? ca->device->ci : object->ci;
	}
	al_unlock();
	if (i < count)
		return REFUSE(IB_INVALID_HANDLE, "ib_ci_call: handle %u is not of this CA", i);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_ci_call(ib_ca_handle_t h_ca, const void **handle_array,
				  uint32_t num_handles, ib_ci_op_t *p_ci_op)
{
	const struct device *device;
	ib_api_status_t status;
	uint64_t size = (num_handles + UINT64_C(1)) * sizeof(void *);
	void **objects;

	REQUIRE_HANDLE(h_ca, &ca_type);
	if (!p_ci_op || (num_handles && !handle_array))
		return REFUSE_NULL();
	objects = size == (size_t)size ? (void **)cl_malloc((size_t)size) : NULL;
	if (!objects)
		return REFUSE_NO_MEMORY();
	device = h_ca->device;
	status = translate(h_ca, handle_array, num_handles, objects);
	if (status == IB_SUCCESS && device->ops->vendor_call)
		status = device->ops->vendor_call(device->ci, objects, num_handles, p_ci_op);
	else if (status == IB_SUCCESS)
		status = REFUSE(IB_INVALID_PARAMETER, "the %s adapter has no command %u",
				device->ci->info.adapter, p_ci_op->command);
	cl_free((void *)objects);
	return status;
}
