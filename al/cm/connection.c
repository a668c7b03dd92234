/* Who owns each connection, and how handles and QPs lead to it. */
#include "connection.h"

#include "../qp.h"
#include "../teardown.h"
#include "listen.h"

#include <complib/cl_timer.h>

static struct table handles;
static uint32_t last_handle;

void cm_connections_init(void)
{
	cl_memclr(&handles, sizeof(handles));
}

struct connection *cm_first_connection(struct cm_owner *owner)
{
	if (!owner || cl_is_qlist_empty(&owner->connections))
		return NULL;
	return PARENT_STRUCT(cl_qlist_head(&owner->connections), struct connection, in_owner);
}

static void destroy_owner(struct object *object)
{
	struct cm_owner *owner = (struct cm_owner *)object;

	cm_lock();
	for (struct connection *left = cm_first_connection(owner); left;
	     left = cm_first_connection(owner))
		cm_connection_abandon(left, IB_REJ_USER_DEFINED);
	table_remove(&owner->agent->instances, &owner->by_instance);
	cm_unlock();
}

static void take_data(struct cm_owner *owner)
{
	cm_lock();
	if (load_relaxed(&owner->data_came) && cm_first_connection(owner)) {
		cm_data_came(&owner->agent->machine, &cm_first_connection(owner)->conn,
			     cl_get_time_stamp());
		cm_agent_watch(owner->agent);
	}
	cm_unlock();
}

static void note_data(struct callback *callback)
{
	take_data(PARENT_STRUCT(callback, struct cm_owner, on_data));
}

static void hear_qp(struct object *object, ib_async_event_t code, uint8_t port_num)
{
	struct cm_owner *owner = (struct cm_owner *)object;

	(void)port_num;
	if (code == IB_AE_QP_COMM && object->created) {
		store_relaxed(&owner->data_came, true);
		callback_post(&owner->on_data);
	}
}

static const struct object_type owner_type = {
	.kind = KIND_CM_OWNER,
	.name = "connection",
	.size = sizeof(struct cm_owner),
	.bad_handle = IB_INVALID_HANDLE,
	.hear_parent = hear_qp,
	.destroy = destroy_owner,
};

const struct object_type cep_type = {
	.kind = KIND_CM_OWNER,
	.name = "connection endpoint",
	.size = sizeof(struct cm_owner),
	.bad_handle = IB_INVALID_HANDLE,
	.destroy = destroy_owner,
};

static ib_api_status_t new_owner(const struct object_spec *spec, struct _ib_al *al,
				 struct _ib_qp *qp, struct cm_owner **result)
{
	ib_api_status_t status;
	struct cm_owner *owner = object_begin(spec, &status);

	if (!owner)
		return status;
	owner->agent = (struct cm_agent *)spec->parents[1];
	owner->al = al;
	owner->qp = qp;
	if (qp)
		owner->told = (ib_cep_qp_t){ .qpn = ((const ib_ci_qp_t *)qp->object.ci)->num,
					     .srq = qp->srq != NULL };
	stream_init(&owner->stream);
	cl_qlist_init(&owner->connections);
	callback_init(&owner->on_data, &owner->object, &owner->stream, note_data);
	*result = owner;
	return object_commit(&owner->object, IB_SUCCESS);
}

ib_api_status_t AL_API ib_create_cep(ib_al_handle_t h_al, ib_net64_t ca_guid,
				     const void *cep_context, ib_cep_handle_t *ph_cep)
{
	struct object_spec spec = { .type = &cep_type, .context = cep_context };
	struct cm_owner *owner = NULL;
	struct cm_agent *agent;
	struct device *device;
	ib_api_status_t status;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!ph_cep)
		return REFUSE_NULL();
	device = device_get(ca_guid);
	if (!device)
		return IB_INVALID_GUID;
	status = cm_agent_get(device, &agent);
	if (status == IB_SUCCESS) {
		spec.parents[0] = &h_al->object;
		spec.parents[1] = &agent->object;
		status = new_owner(&spec, h_al, NULL, &owner);
	}
	object_put(&device->object);
	if (status == IB_SUCCESS)
		*ph_cep = (ib_cep_handle_t)owner;
	return status;
}

ib_api_status_t AL_API ib_cep_established(ib_cep_handle_t h_cep)
{
	struct cm_owner *endpoint = (struct cm_owner *)h_cep;

	REQUIRE_HANDLE(endpoint, &cep_type);
	store_relaxed(&endpoint->data_came, true);
	take_data(endpoint);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_destroy_cep(ib_cep_handle_t h_cep, ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_cep, &cep_type, pfn_destroy_cb, __func__);
}

ib_api_status_t cm_owner_for_qp(struct cm_agent *agent, struct _ib_qp *qp, struct cm_owner **result)
{
	const struct object_spec spec = { .type = &owner_type,
					  .parents = { &qp->object, &agent->object } };

	*result = object_find_child(&qp->object, &owner_type);
	if (!*result)
		return new_owner(&spec, qp->pd->ca->al, qp, result);
	/* What the QP's last connection received says nothing of the next. */
	if (!cm_first_connection(*result))
		store_relaxed(&(*result)->data_came, false);
	return IB_SUCCESS;
}

/* Not by way of the instance's children, of which there may be one for each listen and endpoint. */
ib_api_status_t cm_owner_for_al(struct cm_agent *agent, struct _ib_al *al, struct cm_owner **result)
{
	const struct object_spec spec = { .type = &owner_type,
					  .parents = { &al->object, &agent->object } };
	const struct table_key key = { .wide = (uintptr_t)al };
	struct table_entry *entry = table_find(&agent->instances, key);
	ib_api_status_t status;

	*result = entry ? PARENT_STRUCT(entry, struct cm_owner, by_instance) : NULL;
	if (object_is(*result, KIND_CM_OWNER))
		return IB_SUCCESS;
	/* One that is doomed has a doomed parent, so this then refuses. */
	status = new_owner(&spec, al, NULL, result);
	if (status == IB_SUCCESS)
		table_add(&agent->instances, &(*result)->by_instance, key);
	return status;
}

struct connection *cm_connection_of_qp(struct _ib_qp *qp)
{
	return cm_first_connection(object_find_child(&qp->object, &owner_type));
}

struct connection *cm_connection_of_handle(ib_cm_handle_t handle)
{
	struct table_entry *entry = table_find(&handles, (struct table_key){ 0, handle.cid });
	struct connection *found;

	if (!entry)
		return NULL;
	found = PARENT_STRUCT(entry, struct connection, by_handle);
	return found->owner->al == handle.h_al && object_is(found->owner, KIND_CM_OWNER) ? found
											 : NULL;
}

ib_cm_handle_t cm_connection_handle(const struct connection *connection)
{
	return (ib_cm_handle_t){ .h_al = connection->owner->al,
				 .h_qp = connection->owner->qp,
				 .cid = connection->by_handle.key.narrow };
}

struct connection *cm_connection_new(struct cm_owner *owner)
{
	struct connection *connection = cl_zalloc(sizeof(*connection));
	struct table_key key = { 0 };

	if (!connection)
		return NULL;
	do
		key.narrow = ++last_handle;
	while (!key.narrow || table_find(&handles, key));
	table_add(&handles, &connection->by_handle, key);
	connection->agent = owner->agent;
	cm_connection_move(connection, owner);
	return connection;
}

void cm_connection_move(struct connection *connection, struct cm_owner *owner)
{
	if (connection->owner)
		cl_qlist_remove_item(&connection->owner->connections, &connection->in_owner);
	if (owner)
		cl_qlist_insert_tail(&owner->connections, &connection->in_owner);
	connection->owner = owner;
}

void cm_connection_stop_waiting(struct connection *connection)
{
	if (connection->listen)
		cl_qlist_remove_item(&connection->listen->unanswered, &connection->in_listen);
	connection->listen = NULL;
	if (connection->filter)
		cm_filter_remove(connection->filter);
	connection->filter = NULL;
}

void cm_connection_disown(struct connection *connection)
{
	cm_connection_stop_waiting(connection);
	table_remove(&handles, &connection->by_handle);
	cm_connection_move(connection, NULL);
}

void cm_connection_abandon(struct connection *connection, ib_rej_status_t reason)
{
	struct cm_agent *agent = connection->agent;

	cm_connection_disown(connection);
	cm_abandon(&agent->machine, &connection->conn, reason, cl_get_time_stamp());
	cm_agent_watch(agent);
}

void cm_connection_free(struct cm_conn *conn)
{
	cm_connection_disown(connection_of(conn));
	cl_free(conn);
}
