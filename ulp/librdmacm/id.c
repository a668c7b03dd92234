/* IDs: their life and their options. */
#include "internal.h"

struct id *id_new(struct host *host, void *context, enum rdma_port_space space,
		  enum ibv_qp_type qp_type)
{
	struct id *id = calloc(1, sizeof(*id));

	if (!id)
		return NULL;
	id->rdma.context = context;
	id->rdma.ps = space;
	id->rdma.qp_type = qp_type;
	id->host = host;
	cl_qlist_init(&id->groups);
	cl_qlist_insert_tail(&host->ids, &id->in_host);
	return id;
}

void id_attach_device(struct id *id)
{
	struct rdma_ib_addr *address = &id->rdma.route.addr.addr.ibaddr;

	id->rdma.verbs = id->host->verbs;
	id->rdma.pd = id->host->pd;
	id->rdma.port_num = PORT_NUM;
	memcpy(&address->sgid, &id->host->gid, sizeof(address->sgid));
	address->pkey = IB_DEFAULT_PKEY;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **result, void *context,
		   enum rdma_port_space space)
{
	enum ibv_qp_type qp_type = usual_qp_type((int)space);
	struct rdma_event_channel *own = NULL;
	struct host *host;
	struct id *id;

	if (!result || (qp_type != IBV_QPT_UD && space != RDMA_PS_TCP && space != RDMA_PS_IB))
		return fail_minus(EINVAL);
	host = host_get();
	if (host && !channel)
		channel = own = rdma_create_event_channel();
	if (!host || !channel)
		return -1;
	lock();
	id = id_new(host, context, space, qp_type);
	if (id) {
		id->rdma.channel = channel;
		id->is_synchronous = own;
		*result = &id->rdma;
	}
	unlock();
	if (!id && own)
		channel_free(own);
	return result_of(id ? 0 : ENOMEM);
}

int rdma_destroy_id(struct rdma_cm_id *rdma)
{
	struct id *id = id_of(rdma);

	id_drop_event(id);
	lock();
	if (id->state == ASKED)
		id_hang_up(id);
	id->state = DESTROYED;
	cl_qlist_remove_item(&id->host->ids, &id->in_host);
	unlock();
	if (id->listen)
		ib_cm_cancel(id->listen, ib_sync_destroy);
	if (id->endpoint)
		ib_destroy_cep(id->endpoint, ib_sync_destroy);
	id_leave_groups(id);
	lock();
	events_retire(id);
	unlock();
	if (id->is_synchronous && rdma->channel)
		channel_free(rdma->channel);
	free(id->qp_template);
	free(id);
	return 0;
}

static int set_option(struct id *id, int name, const void *value, size_t size)
{
	bool is_flag = name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY;

	if (name < RDMA_OPTION_ID_TOS || name > RDMA_OPTION_ID_ACK_TIMEOUT)
		return ENOSYS;
	if (!value || size != (is_flag ? sizeof(int) : sizeof(uint8_t)))
		return EINVAL;
	if (name == RDMA_OPTION_ID_TOS) {
		id->tos = *(const uint8_t *)value;
	} else if (name == RDMA_OPTION_ID_ACK_TIMEOUT && !is_datagram(id)) {
		id->ack_timeout = *(const uint8_t *)value;
		id->has_ack_timeout = true;
	} else if (name == RDMA_OPTION_ID_REUSEADDR && id->state != LISTENING) {
		id->reuses_address = *(const int *)value;
	} else if (name == RDMA_OPTION_ID_AFONLY && id->state <= BOUND) {
		id->is_ipv6_only = *(const int *)value;
	} else {
		return EINVAL;
	}
	return 0;
}

int rdma_set_option(struct rdma_cm_id *rdma, int level, int name, void *value, size_t size)
{
	int error;

	if (level != RDMA_OPTION_ID)
		return fail_minus(level == RDMA_OPTION_IB ? EOPNOTSUPP : ENOSYS);
	lock();
	error = set_option(id_of(rdma), name, value, size);
	unlock();
	return result_of(error);
}
