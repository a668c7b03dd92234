/* ibal.sys as an export driver: loaded with its first user, and unloaded after its last. */
#include <ntddk.h>

#include "../pool.h"

#include <iba/ib_ci.h>

DRIVER_INITIALIZE DriverEntry;
AL_EXPORT NTSTATUS NTAPI DllInitialize(UNICODE_STRING *registry_path);
AL_EXPORT NTSTATUS NTAPI DllUnload(void);

/* An image needs an entry point, but an export driver's is never called. */
NTSTATUS NTAPI DriverEntry(DRIVER_OBJECT *driver, UNICODE_STRING *registry_path)
{
	(void)driver;
	return DllInitialize(registry_path);
}

/* The first call that needs them sets up the globals, as in user mode. */
NTSTATUS NTAPI DllInitialize(UNICODE_STRING *registry_path)
{
	(void)registry_path;
	return STATUS_SUCCESS;
}

/* A CQ's last DPC lets the CQ go a few instructions before it leaves our code. */
NTSTATUS NTAPI DllUnload(void)
{
	KeFlushQueuedDpcs();
	return STATUS_SUCCESS;
}

/* HCA drivers bring the adapters. The pool starts now, since DISPATCH_LEVEL could not start it. */
ib_api_status_t AL_API ib_open_al(ib_al_handle_t *ph_al)
{
	ib_api_status_t status = ib_ci_open_al(NULL, ph_al);

	if (status != IB_SUCCESS)
		return status;
	status = pool_start();
	if (status != IB_SUCCESS) {
		ib_close_al(*ph_al);
		*ph_al = NULL;
	}
	return status;
}

ib_api_status_t AL_API ib_open_al_trk(wchar_t *tag, ib_al_handle_t *ph_al)
{
	(void)tag;
	return ib_open_al(ph_al);
}
