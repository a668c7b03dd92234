/* The life of the access layer in a process: instances, and the adapters that come and go. */
#include "instance.h"

#include "callback.h"
#include "cm/cm.h"
#include "device.h"
#include "mad/mad.h"
#include "os.h"
#include "sa/sa.h"
#include "teardown.h"

#include <complib/cl_mutex.h>
#include <complib/cl_thread.h>

static void destroy_al(struct object *object)
{
	mad_close_instance((struct _ib_al *)object);
}

const struct object_type al_type = {
	.kind = KIND_AL,
	.name = "AL",
	.size = sizeof(struct _ib_al),
	.bad_handle = IB_INVALID_AL_HANDLE,
	.destroy = destroy_al,
};

/* Twice the ID of the process that the globals belong to, plus one once they are set up. */
static _Atomic uint32_t set_up_for;

/* Held while the first instance loads adapters, and while the last unloads them. */
static cl_mutex_t instances_mutex;
static size_t instances;

static bool init_globals(void)
{
	instances = 0;
	callbacks_init();
	devices_init();
	return cl_mutex_init(&instances_mutex) == CL_SUCCESS && pool_init() && memory_init() &&
	       pnp_init() && mad_init() && sa_init() && cm_init();
}

/* A forked child abandons what it inherited: the threads are gone, and any lock may be taken. */
static ib_api_status_t set_up_process(void)
{
	uint32_t begun = cl_os_process_id() * 2;
	uint32_t seen;

	while ((seen = load_acquire(&set_up_for)) != begun + 1) {
		if (seen == begun) {
			cl_thread_suspend(1);
		} else if (atomic_compare_exchange_strong(&set_up_for, &seen, begun)) {
			bool done = init_globals();

			store_release(&set_up_for, done ? begun + 1 : 0);
			if (!done)
				return REFUSE(IB_INSUFFICIENT_RESOURCES, "cannot create a lock");
		}
	}
	return IB_SUCCESS;
}

static void count_out(void)
{
	if (--instances)
		return;
	cm_close_agents();
	sa_close_ports();
	devices_unload();
	pool_stop();
}

static ib_api_status_t create_instance(ib_al_handle_t *ph_al)
{
	ib_api_status_t status;
	struct _ib_al *al = object_begin(&(struct object_spec){ .type = &al_type }, &status);

	if (!al)
		return status;
	*ph_al = al;
	return object_commit(&al->object, IB_SUCCESS);
}

ib_api_status_t AL_API ib_ci_open_al(ib_ci_pfn_load_t pfn_load, ib_al_handle_t *ph_al)
{
	ib_api_status_t status;

	if (!ph_al)
		return REFUSE_NULL();
	status = set_up_process();
	if (status != IB_SUCCESS)
		return status;

	cl_mutex_acquire(&instances_mutex);
	if (instances++ == 0 && pfn_load)
		status = devices_load(pfn_load);
	if (status == IB_SUCCESS)
		status = create_instance(ph_al);
	if (status != IB_SUCCESS)
		count_out();
	cl_mutex_release(&instances_mutex);
	return status;
}

ib_api_status_t AL_API ib_close_al(ib_al_handle_t h_al)
{
	ib_api_status_t status = object_destroy(h_al, &al_type, ib_sync_destroy, __func__);

	if (status != IB_SUCCESS)
		return status;
	cl_mutex_acquire(&instances_mutex);
	count_out();
	cl_mutex_release(&instances_mutex);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_ci_register_ca(ib_ci_ca_t *p_ca)
{
	ib_api_status_t status;

	if (!p_ca)
		return REFUSE_NULL();
	status = set_up_process();
	return status == IB_SUCCESS ? device_add(p_ca) : status;
}

void AL_API ib_ci_deregister_ca(ib_ci_ca_t *p_ca)
{
	if (p_ca && set_up_process() == IB_SUCCESS)
		device_remove(p_ca);
}
