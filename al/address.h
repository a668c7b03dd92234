/* Comparing and checking the parts of an address. */
#pragma once

#include "refuse.h"

#include <iba/ib_av.h>
#include <stdbool.h>

#define MAX_SL 15
#define PKEY_FULL_MEMBER CL_HTON16(0x8000)

/* Puts a GUID or a service ID in a log message. */
#define ID_FORMAT "%08x%08x"
#define ID_HALVES(id) (uint32_t)(cl_ntoh64(id) >> 32), (uint32_t)cl_ntoh64(id)

static inline bool same_gid(const ib_gid_t *one, const ib_gid_t *other)
{
	return !cl_memcmp(one, other, sizeof(*one));
}

/* As are the unused entries of a port's table. */
static inline bool gid_is_zero(const ib_gid_t *gid)
{
	return !gid->unicast.prefix && !gid->unicast.interface_id;
}

static inline bool same_partition(ib_net16_t one, ib_net16_t other)
{
	return (one | PKEY_FULL_MEMBER) == (other | PKEY_FULL_MEMBER);
}

static inline ib_api_status_t check_address(const ib_av_attr_t *av, bool is_roce)
{
	if (av->sl > MAX_SL)
		return REFUSE(IB_INVALID_SETTING, "sl is %u; the limit is %d", av->sl, MAX_SL);
	if (is_roce && !av->grh_valid)
		return REFUSE(IB_INVALID_SETTING, "the port is RoCE, so an address needs a GRH");
	return IB_SUCCESS;
}
