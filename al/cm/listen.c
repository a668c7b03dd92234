/* A listen is a child of its instance. On each port that it covers it has an ear. */
#include "listen.h"

#include "../ca_attr.h"
#include "../teardown.h"
#include "terms.h"

/* Goes with the listen, or with the CA. */
struct ear {
	struct object object;
	struct cm_filter *filter;
};

static void destroy_ear(struct object *object)
{
	struct ear *ear = (struct ear *)object;

	cm_lock();
	if (ear->filter)
		cm_filter_remove(ear->filter);
	cm_unlock();
}

static const struct object_type ear_type = {
	.kind = KIND_CM_EAR,
	.name = "listen",
	.size = sizeof(struct ear),
	.bad_handle = IB_INVALID_HANDLE,
	.destroy = destroy_ear,
};

static void destroy_listen(struct object *object)
{
	struct _al_listen *listen = (struct _al_listen *)object;

	cm_lock();
	while (!cl_is_qlist_empty(&listen->unanswered)) {
		struct connection *request = PARENT_STRUCT(cl_qlist_head(&listen->unanswered),
							   struct connection, in_listen);

		if (request->is_announced)
			cm_connection_stop_waiting(request);
		else
			cm_connection_abandon(request, IB_REJ_INVALID_SID);
	}
	cm_unlock();
}

static const struct object_type listen_type = {
	.kind = KIND_CM_LISTEN,
	.name = "listen",
	.size = sizeof(struct _al_listen),
	.bad_handle = IB_INVALID_HANDLE,
	.destroy = destroy_listen,
};

static ib_api_status_t add_ear(struct cm_agent *agent, struct _ib_al *al, struct cm_wish *wish)
{
	struct object_spec spec = { .type = &ear_type, .parents = { &wish->listen->object } };
	ib_api_status_t status = cm_owner_for_al(agent, al, &wish->owner);
	struct ear *ear;

	if (status != IB_SUCCESS)
		return status;
	spec.parents[1] = &wish->owner->object;
	ear = object_begin(&spec, &status);
	if (!ear)
		return status;
	status = cm_filter_add(agent, wish, &ear->filter);
	object_commit(&ear->object, IB_SUCCESS);
	return status;
}

static bool covers(const ib_cm_listen_t *request, const ib_port_attr_t *port)
{
	return (!request->port_guid || request->port_guid == port->port_guid) &&
	       (!request->lid || port_has_lid(port, cl_ntoh16(request->lid)));
}

/* Gives IB_NOT_FOUND if the CA has no port to listen on. */
static ib_api_status_t listen_on(struct device *device, struct _ib_al *al,
				 struct _al_listen *listen, const ib_cm_listen_t *request)
{
	struct cm_wish wish = {
		.service_id = request->svc_id,
		.is_sidr = request->qp_type == IB_QPT_UNRELIABLE_DGRM,
		.lid = request->lid,
		.pkey = request->pkey,
		.bytes = request->p_compare_buffer,
		.offset = request->compare_offset,
		.length = request->compare_length,
		.listen = listen,
	};
	ib_api_status_t status = IB_NOT_FOUND;
	struct cm_agent *agent;
	ib_ca_attr_t *attr;

	if ((request->ca_guid && request->ca_guid != device->guid) ||
	    ca_attr_new(device, false, &attr) != IB_SUCCESS)
		return IB_NOT_FOUND;
	for (uint8_t i = 0; i < attr->num_ports; i++) {
		if (!covers(request, &attr->p_port_attr[i]))
			continue;
		wish.port_num = (uint8_t)(i + 1);
		status = cm_agent_get(device, &agent);
		if (status == IB_SUCCESS) {
			cm_lock();
			status = add_ear(agent, al, &wish);
			cm_unlock();
		}
		if (status != IB_SUCCESS)
			break;
	}
	cl_free(attr);
	return status;
}

/* A CA that cannot serve is passed over, so long as another can. */
static ib_api_status_t listen_on_all(struct _ib_al *al, struct _al_listen *listen,
				     const ib_cm_listen_t *request)
{
	ib_api_status_t outcome = IB_NOT_FOUND;
	struct device *device;

	for (size_t i = 0; (device = device_get_nth(i)); i++) {
		ib_api_status_t status = listen_on(device, al, listen, request);

		object_put(&device->object);
		if (status == IB_SUCCESS || (status == IB_UNSUPPORTED && outcome != IB_SUCCESS))
			outcome = status;
		else if (status != IB_NOT_FOUND && status != IB_UNSUPPORTED)
			return status;
	}
	if (outcome == IB_NOT_FOUND)
		return REFUSE(IB_INVALID_GUID, "no port has the listen's GUIDs and LID");
	return outcome;
}

ib_api_status_t AL_API ib_cm_listen(ib_al_handle_t h_al, const ib_cm_listen_t *p_cm_listen,
				    const void *listen_context, ib_listen_handle_t *ph_cm_listen)
{
	struct object_spec spec = { .type = &listen_type, .context = listen_context };
	struct _al_listen *listen;
	ib_api_status_t status;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!p_cm_listen || !ph_cm_listen)
		return REFUSE_NULL();
	if (!p_cm_listen->pfn_cm_req_cb)
		return REFUSE(IB_INVALID_SETTING, "%s: pfn_cm_req_cb is NULL", __func__);
	spec.parents[0] = &h_al->object;
	listen = object_begin(&spec, &status);
	if (!listen)
		return status;
	stream_init(&listen->stream);
	cl_qlist_init(&listen->unanswered);
	listen->on_request = p_cm_listen->pfn_cm_req_cb;
	listen->sidr_context = p_cm_listen->sidr_context;
	/* No callback starts before the outcome is known, and the handle stored. */
	stream_pause(&listen->stream);
	status = listen_on_all(h_al, listen, p_cm_listen);
	if (status == IB_SUCCESS)
		*ph_cm_listen = listen;

	al_lock();
	/* Requests may have come even to one that failed, so `destroy` must run. */
	listen->object.created = true;
	if (status == IB_SUCCESS)
		stream_resume(&listen->stream);
	al_unlock();
	return object_commit(&listen->object, status);
}

ib_api_status_t AL_API ib_cm_cancel(ib_listen_handle_t h_cm_listen,
				    ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_cm_listen, &listen_type, pfn_destroy_cb, __func__);
}

struct cm_conn *cm_listen_find_rival(struct cm_machine *machine, const struct cm_event *request,
				     const struct cm_conn *sender)
{
	const struct cm_wish *wish = cm_filter_find_peer(agent_of(machine), request, sender);

	return wish ? &wish->peer->conn : NULL;
}

static struct cm_conn *refuse(struct cm_msg *rej, ib_rej_status_t reason)
{
	rej->status = cl_ntoh16(reason);
	return NULL;
}

struct cm_conn *cm_listen_admit(struct cm_machine *machine, const struct cm_event *request,
				struct cm_msg *rej)
{
	const struct cm_wish *wish = cm_filter_find_listen(agent_of(machine), request);
	struct connection *connection;

	if (!wish)
		return refuse(rej, IB_REJ_INVALID_SID);
	if (cl_qlist_count(&wish->listen->unanswered) >= IB_CM_BACKLOG ||
	    wish->listen->unannounced >= IB_CM_BACKLOG)
		return refuse(rej, IB_REJ_INSUF_RESOURCES);
	connection = cm_connection_new(wish->owner);
	if (!connection)
		return refuse(rej, IB_REJ_INSUF_RESOURCES);
	connection->listen = wish->listen;
	cl_qlist_insert_tail(&wish->listen->unanswered, &connection->in_listen);
	return &connection->conn;
}
