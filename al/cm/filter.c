/* The service IDs that this process has claimed, and the filters that share each. */
#include "filter.h"

#include "path.h"

#include <complib/cl_math.h>

struct cm_service {
	struct table_entry in_agent;
	struct cm_agent *agent;
	uint8_t port_num;
	cl_qlist_t filters;
	/* Peers may go without: if another process has it, that one is to hear our REQ. */
	struct mad_claim *claim;
	ib_ci_cm_listen_t *relayed;
};

static struct cm_service *find_service(struct cm_agent *agent, ib_net64_t id, uint8_t port_num)
{
	struct table_entry *entry =
		table_find(&agent->services, (struct table_key){ id, port_num });

	return entry ? PARENT_STRUCT(entry, struct cm_service, in_agent) : NULL;
}

static ib_api_status_t claim_service(struct cm_service *service, ib_net64_t id)
{
	ib_ci_claim_attr_t attr = { .type = IB_CI_CLAIM_SERVICE_ID, .u.service_id = id };
	struct cm_agent *agent = service->agent;

	if (service->claim || service->relayed)
		return IB_SUCCESS;
	if (agent->relay)
		return agent->device->ci->cm->listen(agent->relay, service->port_num, id,
						     &service->relayed);
	return mad_claim(agent->ports[service->port_num - 1].svc, &attr, &service->claim);
}

static void drop_if_unused(struct cm_service *service)
{
	struct cm_agent *agent = service->agent;

	if (!cl_is_qlist_empty(&service->filters))
		return;
	if (service->relayed)
		agent->device->ci->cm->cancel(agent->relay, service->relayed);
	if (service->claim)
		mad_release(agent->ports[service->port_num - 1].svc, service->claim);
	table_remove(&agent->services, &service->in_agent);
	cl_free(service);
}

static struct cm_service *get_service(struct cm_agent *agent, const struct cm_wish *wish)
{
	struct cm_service *service = find_service(agent, wish->service_id, wish->port_num);

	if (service)
		return service;
	service = cl_zalloc(sizeof(*service));
	if (!service)
		return NULL;
	service->agent = agent;
	service->port_num = wish->port_num;
	cl_qlist_init(&service->filters);
	table_add(&agent->services, &service->in_agent,
		  (struct table_key){ wish->service_id, wish->port_num });
	return service;
}

static const struct cm_wish *wish_of(cl_list_item_t *item)
{
	return &PARENT_STRUCT(item, struct cm_filter, in_service)->wish;
}

/* A cancelled listen is out of the way at once, though its filters go later. */
static bool is_listening(const struct cm_wish *wish)
{
	return object_is(wish->listen, KIND_CM_LISTEN);
}

/* A request is a wish too, with all of its bytes given. */
static bool overlap(const struct cm_wish *one, const struct cm_wish *other)
{
	int start = MAX(one->offset, other->offset);
	int end = MIN(one->offset + one->length, other->offset + other->length);

	if (one->is_sidr != other->is_sidr || (one->lid && other->lid && one->lid != other->lid) ||
	    (one->pkey && other->pkey && !same_partition(one->pkey, other->pkey)))
		return false;
	return start >= end ||
	       !cl_memcmp(one->bytes + (start - one->offset),
			  other->bytes + (start - other->offset), (size_t)(end - start));
}

static const struct cm_wish *find_listen(struct cm_service *service, const struct cm_wish *wish)
{
	list_for_each(item, &service->filters)
		if (is_listening(wish_of(item)) && overlap(wish_of(item), wish))
			return wish_of(item);
	return NULL;
}

static ib_api_status_t make_room(struct cm_service *service, const struct cm_wish *wish)
{
	ib_api_status_t status;

	if (wish->listen && find_listen(service, wish))
		return REFUSE(IB_RESOURCE_BUSY, "another listen could take the same requests");
	status = claim_service(service, wish->service_id);
	if (status != IB_RESOURCE_BUSY)
		return status;
	return wish->peer ? IB_SUCCESS : REFUSE(status, "another process has that service ID");
}

ib_api_status_t cm_filter_add(struct cm_agent *agent, const struct cm_wish *wish,
			      struct cm_filter **result)
{
	uint8_t length = wish->bytes ? wish->length : 0;
	uint32_t data_size = cm_data_size(wish->is_sidr ? CM_SIDR_REQ : CM_REQ);
	struct cm_service *service;
	struct cm_filter *filter;
	ib_api_status_t status;

	if (length && (uint32_t)wish->offset + length > data_size)
		return REFUSE(IB_INVALID_SETTING, "the bytes to compare end past the request's %u",
			      data_size);
	if (agent->relay && (wish->is_sidr || wish->peer))
		return REFUSE(IB_UNSUPPORTED, "the system's CM carries no SIDR or peer to peer");
	filter = cl_malloc(sizeof(*filter) + length);
	service = filter ? get_service(agent, wish) : NULL;
	if (!service) {
		cl_free(filter);
		return REFUSE_NO_MEMORY();
	}
	filter->service = service;
	filter->wish = *wish;
	filter->wish.bytes = filter->bytes;
	filter->wish.length = length;
	if (length)
		cl_memcpy(filter->bytes, wish->bytes, length);
	status = make_room(service, &filter->wish);
	if (status != IB_SUCCESS) {
		cl_free(filter);
		drop_if_unused(service);
		return status;
	}
	cl_qlist_insert_tail(&service->filters, &filter->in_service);
	*result = filter;
	return IB_SUCCESS;
}

void cm_filter_remove(struct cm_filter *filter)
{
	cl_qlist_remove_item(&filter->service->filters, &filter->in_service);
	drop_if_unused(filter->service);
	cl_free(filter);
}

static struct cm_service *service_asked(struct cm_agent *agent, const struct cm_event *request,
					struct cm_wish *asked)
{
	const struct cm_msg *msg = request->msg;
	uint16_t lid = (uint16_t)msg->primary.receiver_lid;

	*asked = (struct cm_wish){
		.is_sidr = msg->type == CM_SIDR_REQ,
		.lid = lid == IB_LID_PERMISSIVE ? 0 : cl_hton16(lid),
		.pkey = cl_hton16((uint16_t)msg->pkey),
		.bytes = msg->data,
		.length = (uint8_t)msg->data_length,
	};
	return find_service(agent, msg->service_id, request->from->av.port_num);
}

const struct cm_wish *cm_filter_find_listen(struct cm_agent *agent, const struct cm_event *request)
{
	struct cm_wish asked;
	struct cm_service *service = service_asked(agent, request, &asked);

	return service ? find_listen(service, &asked) : NULL;
}

const struct cm_wish *cm_filter_find_peer(struct cm_agent *agent, const struct cm_event *request,
					  const struct cm_conn *sender)
{
	struct cm_wish asked;
	struct cm_service *service = service_asked(agent, request, &asked);

	if (!service)
		return NULL;
	list_for_each(item, &service->filters) {
		const struct connection *peer = wish_of(item)->peer;

		if (peer && &peer->conn != sender && overlap(wish_of(item), &asked) &&
		    same_gid(&peer->terms.av.grh.dest_gid, &request->msg->primary.sender_gid))
			return wish_of(item);
	}
	return NULL;
}
