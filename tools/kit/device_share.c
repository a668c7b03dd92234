/* Has a partner process open the device, port and GID that its parent chose. */
#include "device_share.h"

#include <stdlib.h>
#include <string.h>

struct shared_device {
	ib_ca_info_t info;
	struct device_choice choice;
};

void device_share(const struct device *device, struct partner *partner)
{
	struct shared_device shared;

	memset(&shared, 0, sizeof(shared));
	shared.info = device->ca->info;
	shared.choice.port_num = device->port->port_num;
	shared.choice.has_gid_index = device->global;
	shared.choice.gid_index = device->gid_index;
	partner_send(partner, &shared, sizeof(shared));
}

/* A RoCE address has one owner, so a partner takes a free loopback one. Returns it, held open. */
static ib_al_handle_t take_loopback_address(const char *parents)
{
	static char setting[sizeof("IBAL_ROCE=127.255.0.255")];
	bool is_ipv6 = !strchr(parents, '.');
	ib_api_status_t status = IB_RESOURCE_BUSY;
	ib_al_handle_t h_al = NULL;

	for (uint8_t host = 1; host <= (is_ipv6 ? 1 : 254) && status == IB_RESOURCE_BUSY; host++) {
		snprintf(setting, sizeof(setting),
			 is_ipv6 ? "IBAL_ROCE=::%u" : "IBAL_ROCE=127.255.0.%u", host);
		putenv(setting);
		status = ib_open_al(&h_al);
	}
	if (status != IB_SUCCESS)
		die_of_opening(status);
	return h_al;
}

void device_open_shared(struct device *device, struct partner *partner)
{
	struct shared_device shared;

	partner_receive(partner, &shared, sizeof(shared));
	if (device_roce_address() && !strcmp(shared.info.adapter, "soft")) {
		ib_al_handle_t h_holder = take_loopback_address(shared.info.device);

		shared.choice.name = device_roce_address();
		device_open(device, &shared.choice);
		ib_close_al(h_holder);
	} else {
		shared.choice.name = shared.info.device;
		device_open(device, &shared.choice);
	}
}
