/* A handle on a CA. */
#pragma once

#include "device.h"

struct _ib_ca {
	struct object object;
	struct _ib_al *al;
	struct device *device;
	ib_ca_attr_t limits; /* bare: its pointers are NULL */
	struct memory_owner memory;
};

extern const struct object_type ca_type;

static inline bool ca_offers(const struct _ib_ca *ca, uint32_t feature)
{
	return ca->device->ci->info.features & feature;
}

#define REFUSE_FEATURE(ca, what)                                                                   \
	REFUSE(IB_UNSUPPORTED, "%s lacks %s", (ca)->device->ci->info.device, what)

/* IB_UNSUPPORTED if the CA carries only MADs, and so has no regions, CQs or QPs. */
ib_api_status_t ca_check_verbs(const struct _ib_ca *ca);

/* IB_INVALID_PORT if the CA lacks it. */
ib_api_status_t ca_check_port(const struct _ib_ca *ca, uint8_t port_num);

/* Reads a port's present attributes, without its tables. IB_INVALID_PORT if the CA lacks it. */
ib_api_status_t ca_read_port(const struct _ib_ca *ca, uint8_t port_num, ib_port_attr_t *attr);

/* IB_INVALID_GUID if the CA has no such port. */
ib_api_status_t ca_find_port(const struct _ib_ca *ca, ib_net64_t guid, uint8_t *port_num);
