/* Opening a port for SA requests, and following its subnet manager. */
#include "port.h"

#include "../address.h"
#include "../ca_attr.h"
#include "../teardown.h"
#include "os.h"
#include "sa.h"

static cl_qlist_t ports; /* under the lock; a port leaves it when it is doomed */
static cl_mutex_t opening;
static _Atomic uint32_t set_up_for;

bool sa_ports_init(void)
{
	cl_qlist_init(&ports);
	store_release(&set_up_for, cl_os_process_id());
	return cl_mutex_init(&opening) == CL_SUCCESS;
}

static struct sa_port *port_of(cl_list_item_t *item)
{
	return PARENT_STRUCT(item, struct sa_port, in_ports);
}

/* Until it is, its creator is still filling it in. */
static bool is_listed(const struct sa_port *port)
{
	return port->in_ports.p_next;
}

static void stop_port(struct object *object)
{
	struct sa_port *port = (struct sa_port *)object;

	if (is_listed(port))
		cl_qlist_remove_item(&ports, &port->in_ports);
}

static void renew_all(struct sa_port *port)
{
	port->retries = 0;
	list_for_each(item, &port->watchers) {
		struct sa_watcher *watcher = PARENT_STRUCT(item, struct sa_watcher, in_port);

		watcher->renew(watcher);
	}
}

static bool sa_may_have_forgotten(ib_async_event_t code)
{
	return code == IB_AE_CLIENT_REREGISTER || code == IB_AE_SM_CHANGE ||
	       code == IB_AE_PORT_ACTIVE || code == IB_AE_LID_CHANGE || code == IB_AE_GID_CHANGE ||
	       code == IB_AE_PKEY_CHANGE;
}

static void hear_device(struct object *object, ib_async_event_t code, uint8_t port_num)
{
	struct sa_port *port = (struct sa_port *)object;

	if (!is_listed(port) || port->port_num != port_num)
		return;
	port->changes++;
	if (port->svc && sa_may_have_forgotten(code)) {
		port->view.sm_lid = 0; /* so that the next view does not renew once more */
		store_relaxed(&port->silent, false);
		renew_all(port);
	}
}

static void destroy_port(struct object *object)
{
	struct sa_port *port = (struct sa_port *)object;

	cl_free(port->listener);
	cl_mutex_destroy(&port->listening);
}

static const struct object_type port_type = {
	.kind = KIND_SA_PORT,
	.name = "SA port",
	.size = sizeof(struct sa_port),
	.bad_handle = IB_INVALID_GUID,
	.stop = stop_port,
	.hear_parent = hear_device,
	.destroy = destroy_port,
};

static struct sa_exchange *exchange_of(uint64_t wr_id)
{
	return (void *)(uintptr_t)wr_id; /* NOLINT(performance-no-int-to-ptr): it was one */
}

static void AL_API take_response(ib_mad_svc_handle_t svc, void *context, ib_mad_recv_wc_t *recv)
{
	(void)svc;
	(void)context;
	exchange_of(recv->wc->wr_id)->response = recv;
}

static void AL_API finish_send(ib_mad_svc_handle_t svc, void *context, ib_mad_send_buf_t *send)
{
	struct sa_exchange *exchange = exchange_of(send->wr_id);

	(void)svc;
	(void)context;
	exchange->finish(exchange);
}

static ib_api_status_t open_service(struct sa_port *port)
{
	const struct mad_svc_spec spec = {
		.parents = { &port->object },
		.device = port->device,
		.port_num = port->port_num,
		.qp = 1,
		.attr = { .pfn_sent_cb = finish_send, .pfn_received_cb = take_response },
	};

	return mad_svc_open(&spec, &port->svc);
}

static ib_api_status_t open_port(struct device *device, const ib_port_attr_t *attr)
{
	const struct object_spec spec = { .type = &port_type, .parents = { &device->object } };
	ib_api_status_t status = pool_start();
	struct sa_port *port = status == IB_SUCCESS ? object_begin(&spec, &status) : NULL;

	if (!port)
		return status;
	port->device = device;
	port->guid = attr->port_guid;
	port->port_num = attr->port_num;
	port->changes = 1;
	cl_qlist_init(&port->watchers);
	if (attr->transport == RDMA_TRANSPORT_IB)
		status = open_service(port);
	if (status == IB_SUCCESS && cl_mutex_init(&port->listening) != CL_SUCCESS)
		status = REFUSE(IB_INSUFFICIENT_RESOURCES, "cannot create a lock");
	al_lock();
	if (status == IB_SUCCESS && !port->object.teardown)
		cl_qlist_insert_tail(&ports, &port->in_ports);
	al_unlock();
	return object_commit(&port->object, status);
}

/* IB_NOT_FOUND if the device has no such port. */
static ib_api_status_t open_on(struct device *device, ib_net64_t guid)
{
	ib_ca_attr_t *ca;
	ib_api_status_t status = ca_attr_new(device, false, &ca);

	/* A device that has failed must not hide the others' ports. */
	if (status != IB_SUCCESS)
		return status == IB_INSUFFICIENT_MEMORY ? status : IB_NOT_FOUND;
	status = IB_NOT_FOUND;
	for (uint8_t i = 0; i < ca->num_ports && status == IB_NOT_FOUND; i++)
		if (ca->p_port_attr[i].port_guid == guid)
			status = open_port(device, &ca->p_port_attr[i]);
	cl_free(ca);
	return status;
}

static struct sa_port *find_and_hold(ib_net64_t guid)
{
	struct sa_port *found = NULL;

	al_lock();
	list_for_each(item, &ports)
		if (port_of(item)->guid == guid)
			found = port_of(item);
	if (found)
		object_hold(&found->object);
	al_unlock();
	return found;
}

static COLD ib_api_status_t open_and_hold(ib_net64_t guid, struct sa_port **result)
{
	ib_api_status_t status = IB_NOT_FOUND;

	cl_mutex_acquire(&opening);
	*result = find_and_hold(guid);
	for (size_t i = 0; !*result && status == IB_NOT_FOUND; i++) {
		struct device *device = device_get_nth(i);

		if (!device)
			break;
		status = open_on(device, guid);
		object_put(&device->object);
		*result = find_and_hold(guid);
	}
	cl_mutex_release(&opening);
	if (*result)
		return IB_SUCCESS;
	if (status != IB_SUCCESS && status != IB_NOT_FOUND)
		return status;
	return REFUSE(IB_INVALID_GUID, "no local port has the GUID " ID_FORMAT, ID_HALVES(guid));
}

ib_api_status_t sa_port_get(ib_net64_t guid, struct sa_port **result)
{
	if (load_acquire(&set_up_for) != cl_os_process_id())
		return REFUSE(IB_INVALID_GUID, "there are no ports before ib_open_al");
	*result = find_and_hold(guid);
	return *result ? IB_SUCCESS : open_and_hold(guid, result);
}

static ib_api_status_t read_view(const struct sa_port *port, struct sa_view *view)
{
	const ib_port_attr_t *attr;
	ib_ca_attr_t *ca;
	ib_api_status_t status = ca_attr_new(port->device, true, &ca);

	if (status != IB_SUCCESS)
		return status;
	attr = &ca->p_port_attr[port->port_num - 1];
	*view = (struct sa_view){ .sm_lid = attr->sm_lid, .sm_sl = attr->sm_sl, .mtu = attr->mtu };
	if (attr->num_gids)
		view->gid = attr->p_gid_table[0];
	else
		ib_gid_set_default(&view->gid, port->guid);
	/* The SA is a full member, so either kind of key reaches it. */
	for (uint16_t i = attr->num_pkeys; i--;)
		if (same_partition(attr->p_pkey_table[i], IB_DEFAULT_PKEY))
			view->pkey_index = i;
	if (port->svc && (!attr->sm_lid || attr->link_state < IB_LINK_ARMED))
		status = REFUSE(IB_INVALID_PORT_STATE, "port %u is %s, and has no subnet manager",
				port->port_num, ib_get_port_state_str(attr->link_state));
	cl_free(ca);
	return status;
}

ib_api_status_t sa_port_view(struct sa_port *port, struct sa_view *view)
{
	ib_api_status_t status;
	uint32_t changes;
	bool is_current;

	al_lock();
	changes = port->changes;
	is_current = port->changes_in_view == changes;
	*view = port->view;
	al_unlock();
	if (likely(is_current))
		return IB_SUCCESS;

	status = read_view(port, view);
	al_lock();
	if (status == IB_SUCCESS && port->changes == changes) {
		if (port->view.sm_lid && port->view.sm_lid != view->sm_lid)
			renew_all(port);
		port->view = *view;
		port->changes_in_view = changes;
	}
	al_unlock();
	return status;
}

void sa_port_note(struct sa_port *port, ib_api_status_t outcome)
{
	if (outcome == IB_SUCCESS)
		store_relaxed(&port->silent, false);
	if (outcome != IB_TIMEOUT)
		return;
	store_relaxed(&port->silent, true);
	al_lock();
	port->changes++;
	al_unlock();
}

static struct object *newest_request(const struct sa_port *port)
{
	list_for_each(item, &port->object.children) {
		struct object *child = PARENT_STRUCT(item, struct link, in_parent)->child;

		if (!child->teardown && child->type->kind != KIND_MAD_SVC)
			return child;
	}
	return NULL;
}

void sa_close_ports(void)
{
	al_lock();
	while (!cl_is_qlist_empty(&ports)) {
		struct sa_port *port = port_of(cl_qlist_head(&ports));
		struct object *request = newest_request(port);

		/* Members go first, while the port can still wait for the SA to let them. */
		teardown_now(request ? request : &port->object);
	}
	al_unlock();
}
