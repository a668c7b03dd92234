/* The CAs that adapters have registered. Each is the second parent of the handles open on it. */
#pragma once

#include "memory_table.h"
#include "object.h"
#include "pnp/pnp.h"

struct device {
	struct object object;
	ib_ci_ca_t *ci;
	const ib_ci_ops_t *ops;
	ib_net64_t guid;
	bool loaded; /* by devices_load(), so it goes with the last instance */
	cl_list_item_t in_devices;
	struct pnp_news news;
	struct {
		uint32_t pds, mrs, mws, avs, cqs, qps, srqs;
	} census;
	struct memory_owner orphans; /* what closed handles left while regions covered it */
};

/* Sets up a process's list, and forgets any devices that were inherited. */
void devices_init(void);

/* Runs a build's loader, and destroys what that registered. One thread at a time. */
ib_api_status_t devices_load(ib_ci_pfn_load_t load);
void devices_unload(void);

ib_api_status_t device_add(ib_ci_ca_t *ci);
void device_remove(const ib_ci_ca_t *ci);

/* These give a held device, or NULL. Devices are counted in the order of their registration. */
struct device *device_get(ib_net64_t guid);
struct device *device_get_nth(size_t index);

/* Gives the number of devices, and their GUIDs too if there is room for all. */
size_t device_guids(ib_net64_t *guids, size_t room);
