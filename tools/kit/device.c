/* Finds and opens an adapter, one active port on it, and a GID that can carry traffic. */
#include "device.h"

#include <stdlib.h>
#include <string.h>

void device_option(struct device_choice *choice, int option, const char *value)
{
	if (option == OPTION_DEVICE) {
		choice->name = value;
	} else if (option == OPTION_PORT) {
		choice->port_num = (uint8_t)option_number(value, 1, UINT8_MAX);
	} else if (option == OPTION_GID) {
		choice->has_gid_index = true;
		choice->gid_index = (uint16_t)option_number(value, 0, UINT16_MAX);
	}
}

static void query(ib_al_handle_t h_al, ib_net64_t guid, struct ca *ca)
{
	uint32_t size = 0;
	ib_api_status_t status;

	must(ib_query_ca_info(h_al, guid, &ca->info), "query a device");
	while ((status = ib_query_ca_by_guid(h_al, guid, ca->attr, &size)) ==
	       IB_INSUFFICIENT_MEMORY) {
		free(ca->attr);
		ca->attr = must_calloc(1, size);
	}
	must(status, "query a device");
}

static void close_al(void *h_al)
{
	ib_close_al(h_al);
}

const char *device_roce_address(void)
{
	const char *address = getenv("IBAL_ROCE");

	return address && *address ? address : NULL;
}

/* "check IBAL_NODE, or ", with each of the library's variables that is set; "" if none is. */
static const char *settings_to_check(void)
{
	static const char *const names[] = { "IBAL_ADAPTERS", "IBAL_FABRIC", "IBAL_FABRIC_DIR",
					     "IBAL_NODE", "IBAL_CAPTURE" };
	static char text[128];
	size_t used = 0;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (getenv(names[i]))
			used += (size_t)snprintf(text + used, sizeof(text) - used, "%s%s, ",
						 used ? "" : "check ", names[i]);
	snprintf(text + used, sizeof(text) - used, "%s", used ? "or " : "");
	return text;
}

void die_of_opening(ib_api_status_t status)
{
	const char *roce = device_roce_address();

	if (roce && status == IB_RESOURCE_BUSY)
		die("UDP port 4791 of %s is taken, by another process or by the kernel's "
		    "Soft-RoCE; give each process an IBAL_ROCE address of its own",
		    roce);
	if (roce && status == IB_UNSUPPORTED)
		die("RoCE needs the library ISA-L; install Debian's libisal2 or its equivalent");
	if (roce && status == IB_INVALID_SETTING)
		die("cannot open the access layer; IBAL_ROCE, now \"%s\", must be one of this "
		    "machine's numeric addresses, and IBAL_LOG=debug shows any other cause",
		    roce);
	die("cannot open the access layer: %s; %sset IBAL_LOG=debug to see why",
	    ib_get_err_str(status), settings_to_check());
}

void device_list_open(struct device_list *list)
{
	*list = (struct device_list){ 0 };
	ib_api_status_t status = ib_open_al(&list->h_al);

	if (status != IB_SUCCESS)
		die_of_opening(status);
	cleanup_add(&list->cleanup, close_al, list->h_al);

	ib_get_ca_guids(list->h_al, NULL, &list->count);
	if (!list->count)
		die("no device found; IBAL_ADAPTERS=soft needs no hardware, and IBAL_LOG=debug "
		    "shows the search");
	ib_net64_t *guids = must_calloc(list->count, sizeof(*guids));

	must(ib_get_ca_guids(list->h_al, guids, &list->count), "list the devices");
	list->cas = must_calloc(list->count, sizeof(*list->cas));
	for (size_t i = 0; i < list->count; i++)
		query(list->h_al, guids[i], &list->cas[i]);
	free(guids);
}

void device_list_close(struct device_list *list)
{
	cleanup_remove(&list->cleanup);
	must(ib_close_al(list->h_al), "close the access layer");
	for (size_t i = 0; i < list->count; i++)
		free(list->cas[i].attr);
	free(list->cas);
}

bool gid_is_set(const ib_gid_t *gid)
{
	return gid->unicast.interface_id ||
	       (gid->unicast.prefix && gid->unicast.prefix != IB_DEFAULT_SUBNET_PREFIX);
}

/* Every RoCE port has a link-local GID, but often no route or neighbour to go with it. */
static int roce_gid_merit(const ib_gid_t *gid)
{
	static const uint8_t ipv4_mapped[12] = { [10] = 0xff, [11] = 0xff };

	if (!gid_is_set(gid))
		return 0;
	if (gid->unicast.prefix == IB_DEFAULT_SUBNET_PREFIX)
		return 1;
	return memcmp(gid->raw, ipv4_mapped, sizeof(ipv4_mapped)) ? 2 : 3;
}

static void choose_gid(struct device *device, const struct device_choice *choice)
{
	const ib_port_attr_t *port = device->port;
	bool roce = port->transport == RDMA_TRANSPORT_RDMAOE;
	uint16_t best = choice->gid_index;

	for (uint16_t i = 1; roce && !choice->has_gid_index && i < port->num_gids; i++)
		if (roce_gid_merit(&port->p_gid_table[i]) >
		    roce_gid_merit(&port->p_gid_table[best]))
			best = i;
	if (best >= port->num_gids || !gid_is_set(&port->p_gid_table[best]))
		die("port %u of %s has no GID at index %u; see \"ibal devices\"", port->port_num,
		    device->ca->info.device, best);
	device->gid_index = best;
	device->global = roce || choice->has_gid_index;
}

static const ib_port_attr_t *active_port(const ib_ca_attr_t *attr, uint8_t wanted)
{
	for (unsigned i = 0; i < attr->num_ports; i++) {
		const ib_port_attr_t *port = &attr->p_port_attr[i];

		if ((!wanted || port->port_num == wanted) && port->link_state == IB_LINK_ACTIVE)
			return port;
	}
	return NULL;
}

static void choose_port(struct device *device, const struct device_choice *choice)
{
	bool found_name = false;

	for (size_t i = 0; i < device->list.count; i++) {
		device->ca = &device->list.cas[i];
		if (choice->name && strcmp(choice->name, device->ca->info.device) != 0)
			continue;
		found_name = true;
		device->port = active_port(device->ca->attr, choice->port_num);
		if (device->port)
			return;
	}
	if (!found_name)
		die("no device is called \"%s\"; see \"ibal devices\"", choice->name);
	if (choice->port_num)
		die("port %u is missing or not active; see \"ibal devices\"", choice->port_num);
	die("no port is active; see \"ibal devices\", or set IBAL_ADAPTERS=soft");
}

void device_open(struct device *device, const struct device_choice *choice)
{
	*device = (struct device){ 0 };
	device_list_open(&device->list);
	choose_port(device, choice);
	choose_gid(device, choice);
	must(ib_open_ca(device->list.h_al, device->ca->attr->ca_guid, NULL, NULL, &device->h_ca),
	     "open the device");
}

void device_close(struct device *device)
{
	device_list_close(&device->list);
}

bool ca_is_on_soft_fabric(const struct ca *ca)
{
	return !strcmp(ca->info.adapter, "soft") &&
	       ca->attr->p_port_attr->transport == RDMA_TRANSPORT_IB;
}

ib_soft_entry_t *device_list_fabric(ib_ca_handle_t h_ca, uint32_t *count)
{
	ib_soft_entry_t *entries = NULL;
	ib_api_status_t status;

	*count = 0;
	do { /* it may grow between two calls */
		free(entries);
		*count += 64;
		entries = must_calloc(*count, sizeof(*entries));
		status = ib_soft_list(h_ca, entries, count);
	} while (status == IB_INSUFFICIENT_MEMORY);
	must(status, "list the fabric");
	return entries;
}
