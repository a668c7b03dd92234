/* Finds the software HCA, and reads its attributes. */
#include "soft_ca.h"

#include "translate.h"

#include <stdlib.h>

int open_instance(ib_al_handle_t *al, ib_net64_t *guid)
{
	const char *adapters = getenv("IBAL_ADAPTERS");

	/* Otherwise the `verbs` adapter would load these libraries, and so itself. */
	if (!adapters || strcmp(adapters, "soft") != 0)
		return ENOSYS;
	if (ib_open_al(al) != IB_SUCCESS)
		return ENODEV;
	if (ib_get_guid(*al, 0, IB_PNP_CA, 0, guid) == IB_SUCCESS)
		return 0;
	ib_close_al(*al);
	return ENODEV;
}

ib_ca_attr_t *read_ca(ib_al_handle_t al, ib_net64_t guid)
{
	uint32_t size = 0;
	ib_ca_attr_t *attr;

	if (ib_query_ca_by_guid(al, guid, NULL, &size) != IB_INSUFFICIENT_MEMORY)
		return fail_null(ENODEV);
	attr = malloc(size);
	if (!attr || ib_query_ca_by_guid(al, guid, attr, &size) == IB_SUCCESS)
		return attr;
	free(attr);
	return fail_null(EIO);
}
