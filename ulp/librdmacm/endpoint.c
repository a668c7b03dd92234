/* The synchronous conveniences: rdma_getaddrinfo(), rdma_create_ep() and rdma_get_request(). */
#include "internal.h"

#include <netdb.h>

#define RESOLVE_MS 2000

/* One block, so that one free() undoes it. */
struct address_info {
	struct rdma_addrinfo rdma;
	struct sockaddr_storage source, destination;
};

/* The address that was looked up, or else the hint. */
static void set_end(struct sockaddr_storage *room, const struct sockaddr *named,
		    struct sockaddr **end, socklen_t *size)
{
	const struct sockaddr *hint = *size ? *end : NULL;
	const struct sockaddr *address = named ? named : hint;

	*size = address ? address_size(address) : 0;
	*end = *size ? memcpy(room, address, *size) : NULL;
}

static void take_hints(struct rdma_addrinfo *info, const struct rdma_addrinfo *hints)
{
	info->ai_flags = hints->ai_flags;
	info->ai_src_addr = hints->ai_src_addr;
	info->ai_src_len = hints->ai_src_len;
	info->ai_dst_addr = hints->ai_dst_addr;
	info->ai_dst_len = hints->ai_dst_len;
	info->ai_qp_type = hints->ai_qp_type;
	info->ai_port_space = hints->ai_port_space;
	if (!info->ai_qp_type)
		info->ai_qp_type = usual_qp_type(hints->ai_port_space);
	if (!info->ai_port_space)
		info->ai_port_space = info->ai_qp_type == IBV_QPT_UD ? RDMA_PS_UDP : RDMA_PS_TCP;
}

/* Returns what getaddrinfo() does. */
static int look_up(const char *node, const char *service, const struct rdma_addrinfo *hints,
		   struct addrinfo **found)
{
	const struct addrinfo wish = {
		.ai_flags = (hints->ai_flags & RAI_PASSIVE ? AI_PASSIVE : 0) |
			    (hints->ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
		.ai_family = hints->ai_family == AF_INET || hints->ai_family == AF_INET6
				     ? hints->ai_family
				     : AF_UNSPEC,
		.ai_socktype = SOCK_STREAM,
	};

	return node || service ? getaddrinfo(node, service, &wish, found) : 0;
}

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **result)
{
	static const struct rdma_addrinfo no_hints;
	struct addrinfo *found = NULL;
	struct address_info *block;
	struct rdma_addrinfo *info;
	int error;

	if (!node && !service && !hints)
		return fail_minus(EINVAL);
	if (!hints)
		hints = &no_hints;
	error = look_up(node, service, hints, &found);
	if (error)
		return error;
	block = calloc(1, sizeof(*block));
	if (block) {
		const struct sockaddr *named = found ? found->ai_addr : NULL;
		bool is_passive = hints->ai_flags & RAI_PASSIVE;

		*result = info = &block->rdma;
		take_hints(info, hints);
		info->ai_family = named ? named->sa_family : hints->ai_family;
		set_end(&block->source, is_passive ? named : NULL, &info->ai_src_addr,
			&info->ai_src_len);
		set_end(&block->destination, is_passive ? NULL : named, &info->ai_dst_addr,
			&info->ai_dst_len);
	}
	if (found)
		freeaddrinfo(found);
	return result_of(block ? 0 : ENOMEM);
}

void rdma_freeaddrinfo(struct rdma_addrinfo *info)
{
	while (info) {
		struct rdma_addrinfo *next = info->ai_next;

		free(info);
		info = next;
	}
}

static int make_passive(struct rdma_cm_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
			const struct ibv_qp_init_attr *attr)
{
	if (rdma_bind_addr(id, info->ai_src_addr))
		return -1;
	if (pd)
		id->pd = pd;
	if (!attr)
		return 0;
	id_of(id)->qp_template = malloc(sizeof(*attr));
	if (!id_of(id)->qp_template)
		return -1;
	*id_of(id)->qp_template = *attr;
	return 0;
}

static int make_active(struct rdma_cm_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
		       struct ibv_qp_init_attr *attr)
{
	if (rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, RESOLVE_MS) ||
	    rdma_resolve_route(id, RESOLVE_MS))
		return -1;
	return attr ? rdma_create_qp(id, pd, attr) : 0;
}

static int give_up(struct rdma_cm_id *id)
{
	int error = errno;

	rdma_destroy_ep(id);
	return fail_minus(error);
}

int rdma_create_ep(struct rdma_cm_id **result, struct rdma_addrinfo *info, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *attr)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(NULL, &id, NULL, (enum rdma_port_space)info->ai_port_space))
		return -1;
	if (info->ai_qp_type)
		id->qp_type = (enum ibv_qp_type)info->ai_qp_type;
	if (attr)
		attr->qp_type = id->qp_type;
	if (info->ai_flags & RAI_PASSIVE ? make_passive(id, info, pd, attr)
					 : make_active(id, info, pd, attr))
		return give_up(id);
	*result = id;
	return 0;
}

void rdma_destroy_ep(struct rdma_cm_id *id)
{
	rdma_destroy_qp(id);
	rdma_destroy_srq(id);
	rdma_destroy_id(id);
}

int rdma_get_request(struct rdma_cm_id *listener, struct rdma_cm_id **result)
{
	const struct ibv_qp_init_attr *template = id_of(listener)->qp_template;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	if (!id_of(listener)->is_synchronous || id_of(listener)->state != LISTENING)
		return fail_minus(EINVAL);
	if (rdma_get_cm_event(listener->channel, &event))
		return -1;
	id = event->id;
	id->event = event;
	if (!id->channel)
		return give_up(id);
	if (template) {
		struct ibv_qp_init_attr attr = *template;

		if (rdma_create_qp(id, listener->pd, &attr))
			return give_up(id);
	}
	*result = id;
	return 0;
}
