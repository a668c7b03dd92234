/* The one device, which is the process's software HCA, and what it says of itself. */
#include "internal.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define GBITS_AT_4X_SDR 10

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct device the_device;
static pid_t opener; /* a forked child cannot use its parent's handles */

static bool open_device(struct device *device)
{
	if (open_instance(&device->al, &device->guid))
		return false;
	if (ib_open_ca(device->al, device->guid, NULL, NULL, &device->ca) == IB_SUCCESS)
		return true;
	ib_close_al(device->al);
	return false;
}

const struct device *device_named(const char *name)
{
	bool is_open;

	if (name && strcmp(name, DEVICE_NAME) != 0)
		return NULL;
	pthread_mutex_lock(&lock);
	is_open = opener == getpid() || open_device(&the_device);
	if (is_open)
		opener = getpid();
	pthread_mutex_unlock(&lock);
	return is_open ? &the_device : NULL;
}

static const ib_port_attr_t *find_port(const ib_ca_attr_t *attr, int portnum)
{
	if (portnum < 0 || portnum > attr->num_ports)
		return NULL;
	for (uint8_t i = 0; !portnum && i < attr->num_ports; i++)
		if (attr->p_port_attr[i].link_state == IB_LINK_ACTIVE)
			return &attr->p_port_attr[i];
	return &attr->p_port_attr[portnum ? portnum - 1 : 0];
}

int device_choose_port(const struct device *device, int portnum, ib_port_attr_t *chosen)
{
	ib_ca_attr_t *attr = read_ca(device->al, device->guid);
	const ib_port_attr_t *port = attr ? find_port(attr, portnum) : NULL;
	int error = attr ? EINVAL : errno;

	if (port)
		*chosen = *port;
	free(attr);
	return port ? 0 : error;
}

int umad_init(void)
{
	return 0;
}

int umad_done(void)
{
	return 0;
}

int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
	if (max < 1 || !device_named(NULL))
		return 0;
	memcpy(cas[0], DEVICE_NAME, sizeof(DEVICE_NAME));
	return 1;
}

struct umad_device_node *umad_get_ca_device_list(void)
{
	struct umad_device_node *node = device_named(NULL) ? malloc(sizeof(*node)) : NULL;

	if (node)
		*node = (struct umad_device_node){ .ca_name = DEVICE_NAME };
	return node;
}

void umad_free_ca_device_list(struct umad_device_node *head)
{
	free(head);
}

int umad_sort_ca_device_list(struct umad_device_node **head, size_t size)
{
	size_t length = *head ? 1 : 0;

	return size > 1 && size != length ? EINVAL : 0;
}

int umad_get_ca_portguids(const char *ca_name, __be64 *portguids, int max)
{
	const struct device *device = device_named(ca_name);
	ib_ca_attr_t *attr = device ? read_ca(device->al, device->guid) : NULL;
	int count = attr ? attr->num_ports + 1 : 0; /* only a switch has a port 0 */

	if (!attr)
		return fail_negated(ENODEV);
	for (int i = 0; portguids && i < count && count <= max; i++)
		portguids[i] = i ? attr->p_port_attr[i - 1].port_guid : 0;
	free(attr);
	return portguids && count > max ? fail_negated(ENOMEM) : count;
}

static ib_net32_t capability_mask(const struct device *device, uint8_t port_num)
{
	ib_smp_t smp = { 0 };

	issm_catch_up();
	ib_mad_init_new((ib_mad_t *)&smp, IB_MCLASS_SUBN_LID, 1, IB_MAD_METHOD_GET, 0,
			IB_MAD_ATTR_PORT_INFO, 0);
	if (ib_local_mad(device->ca, port_num, &smp, &smp) != IB_SUCCESS)
		return 0;
	return ((ib_port_info_t *)smp.data)->capability_mask;
}

static bool describe_port(const struct device *device, const ib_port_attr_t *attr,
			  umad_port_t *port)
{
	*port = (umad_port_t){
		.ca_name = DEVICE_NAME,
		.portnum = attr->port_num,
		.base_lid = cl_ntoh16(attr->lid),
		.lmc = attr->lmc,
		.sm_lid = cl_ntoh16(attr->sm_lid),
		.sm_sl = attr->sm_sl,
		.state = attr->link_state,
		.phys_state = attr->phys_state,
		.rate = GBITS_AT_4X_SDR * attr->active_speed,
		.capmask = capability_mask(device, attr->port_num),
		.gid_prefix = attr->p_gid_table[0].unicast.prefix,
		.port_guid = attr->port_guid,
		.pkeys_size = attr->num_pkeys,
		.pkeys = calloc(attr->num_pkeys, sizeof(*port->pkeys)),
	};
	(void)snprintf(port->link_layer, sizeof(port->link_layer), "%s",
		       attr->transport == RDMA_TRANSPORT_IB ? "InfiniBand" : "Ethernet");
	for (uint16_t i = 0; port->pkeys && i < attr->num_pkeys; i++)
		port->pkeys[i] = cl_ntoh16(attr->p_pkey_table[i]);
	return port->pkeys;
}

int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
	const struct device *device = device_named(ca_name);
	ib_ca_attr_t *attr = device ? read_ca(device->al, device->guid) : NULL;
	const ib_port_attr_t *found = attr ? find_port(attr, portnum) : NULL;
	int error = ENODEV;

	if (found)
		error = describe_port(device, found, port) ? 0 : ENOMEM;
	free(attr);
	return error ? fail_negated(error) : 0;
}

int umad_release_port(umad_port_t *port)
{
	if (!port)
		return fail_negated(ENODEV);
	free(port->pkeys);
	port->pkeys = NULL;
	port->pkeys_size = 0;
	return 0;
}

int umad_release_ca(umad_ca_t *ca)
{
	if (!ca)
		return fail_negated(ENODEV);
	for (int i = 0; i <= ca->numports; i++) {
		if (ca->ports[i])
			umad_release_port(ca->ports[i]);
		free(ca->ports[i]);
		ca->ports[i] = NULL;
	}
	return 0;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
	const struct device *device = device_named(ca_name);
	ib_ca_attr_t *attr = device ? read_ca(device->al, device->guid) : NULL;
	bool is_whole = true;

	if (!attr)
		return fail_negated(ENODEV);
	*ca = (umad_ca_t){
		.ca_name = DEVICE_NAME,
		.node_type = IB_NODE_TYPE_CA,
		.numports = attr->num_ports,
		.ca_type = "IBAL software HCA",
		.fw_ver = "0.0.0",
		.hw_ver = "0",
		.node_guid = attr->ca_guid,
		.system_guid = attr->system_image_guid,
	};
	for (int i = 1; i <= ca->numports && is_whole; i++) {
		ca->ports[i] = malloc(sizeof(umad_port_t));
		is_whole = ca->ports[i] &&
			   describe_port(device, &attr->p_port_attr[i - 1], ca->ports[i]);
	}
	free(attr);
	if (is_whole)
		return 0;
	umad_release_ca(ca);
	return fail_negated(ENOMEM);
}
