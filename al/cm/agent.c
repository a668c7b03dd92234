/* Gives a CA's state machine its packets and its clock. */
#include "agent.h"

#include "../ca_attr.h"
#include "../teardown.h"
#include "cm.h"
#include "listen.h"
#include "news.h"
#include "os.h"

#include <complib/cl_mutex.h>
#include <complib/cl_timer.h>

static struct {
	cl_mutex_t lock;
	cl_mutex_t making; /* an agent; taken before the lock */
	uint32_t process_id;
} cm;

bool cm_init(void)
{
	cm_connections_init();
	cm.process_id = cl_os_process_id();
	return cl_mutex_init(&cm.lock) == CL_SUCCESS && cl_mutex_init(&cm.making) == CL_SUCCESS;
}

bool cm_is_set_up(void)
{
	return cm.process_id == cl_os_process_id();
}

void cm_lock(void)
{
	cl_mutex_acquire(&cm.lock);
}

void cm_unlock(void)
{
	cl_mutex_release(&cm.lock);
}

const ib_ca_attr_t *cm_agent_attr(struct cm_agent *agent)
{
	ib_ca_attr_t *fresh;

	if (!atomic_exchange(&agent->attr_is_old, false))
		return agent->attr;
	if (ca_attr_new(agent->device, true, &fresh) == IB_SUCCESS) {
		cl_free(agent->attr);
		agent->attr = fresh;
	} else {
		store_relaxed(&agent->attr_is_old, true);
	}
	return agent->attr;
}

static void hear_device(struct object *object, ib_async_event_t code, uint8_t port_num)
{
	(void)code, (void)port_num;
	store_relaxed(&((struct cm_agent *)object)->attr_is_old, true);
}

static void ring(struct mad_alarm *alarm)
{
	struct cm_agent *agent = PARENT_STRUCT(alarm, struct cm_agent, alarm);

	cm_lock();
	agent->alarm_at = MAD_NEVER;
	cm_tick(&agent->machine, cl_get_time_stamp());
	cm_agent_watch(agent);
	cm_unlock();
}

/* The alarm is never put back: ringing early now and then costs less than moving it each time. */
void cm_agent_watch(struct cm_agent *agent)
{
	uint64_t deadline = cm_next_deadline(&agent->machine), now;

	if (deadline >= agent->alarm_at)
		return;
	now = cl_get_time_stamp();
	agent->alarm_at = deadline;
	mad_alarm_set(agent->ports[0].svc, &agent->alarm, deadline > now ? deadline - now : 0,
		      ring);
}

static void transmit(struct cm_machine *machine, const ib_mad_peer_t *to,
		     const struct cm_packet *packet)
{
	struct cm_agent *agent = agent_of(machine);

	if (agent->relay)
		agent->device->ci->cm->send(agent->relay, to->av.port_num, packet);
	else
		mad_send_once(agent->ports[to->av.port_num - 1].svc, to, packet);
}

NEVER_INLINE ib_api_status_t cm_agent_check(struct cm_agent *agent, struct cm_msg *msg)
{
	struct cm_packet packet;

	if (!msg->data)
		msg->data_length = 0;
	if (!msg->info)
		msg->info_length = 0;
	if (msg->data_length > cm_data_size(msg->type))
		return REFUSE(IB_INVALID_SETTING, "a %s holds %u bytes of private data, not %u",
			      cm_type_name(msg->type), cm_data_size(msg->type), msg->data_length);
	if (msg->info_length > IB_ARI_SIZE)
		return REFUSE(IB_INVALID_SETTING, "a %s holds %d bytes of information, not %u",
			      cm_type_name(msg->type), IB_ARI_SIZE, msg->info_length);
	if (!agent->relay)
		return IB_SUCCESS;
	cm_encode(msg, &packet);
	return agent->device->ci->cm->check(agent->relay, &packet);
}

void cm_agent_send(struct cm_agent *agent, struct cm_conn *conn, struct cm_msg *msg)
{
	cm_send(&agent->machine, conn, msg, cl_get_time_stamp());
	cm_agent_watch(agent);
}

static void receive(struct cm_agent *agent, const void *mad, const ib_mad_peer_t *from,
		    const ib_ci_cm_choice_t *choice)
{
	cm_lock();
	agent->choice = choice;
	cm_receive(&agent->machine, mad, from, cl_get_time_stamp());
	agent->choice = NULL;
	cm_agent_watch(agent);
	cm_unlock();
}

static void AL_API on_mad(ib_mad_svc_handle_t svc, void *context, ib_mad_recv_wc_t *recv)
{
	const struct cm_port *port = context;
	ib_mad_peer_t from;

	(void)svc;
	ib_get_mad_reply_addr(recv, &from);
	from.av.port_num = port->number;
	/* Anything that comes before the agent is whole is for another of the node's processes. */
	if (load_acquire(&port->agent->is_ready))
		receive(port->agent, recv->recv_buf->mad, &from, NULL);
	ib_free_recv_mad(recv);
}

static void AL_API on_relayed(void *context, uint8_t port_num, const void *mad,
			      const ib_ci_cm_choice_t *choice)
{
	receive(context, mad, &(ib_mad_peer_t){ .av.port_num = port_num }, choice);
}

static ib_api_status_t open_port(struct cm_agent *agent, uint8_t number)
{
	struct cm_port *port = &agent->ports[number - 1];
	const struct mad_svc_spec spec = {
		.parents = { &agent->object },
		.device = agent->device,
		.port_num = number,
		.qp = 1,
		.attr = { .context = port,
			  .pfn_received_cb = on_mad,
			  .mgmt_class = IB_MCLASS_COMM_MGMT,
			  .class_ver = CM_CLASS_VERSION,
			  .method_mask = { 1U << IB_MAD_METHOD_SEND } },
		.routed_by_claims = true,
	};

	port->agent = agent;
	port->number = number;
	return mad_svc_open(&spec, &port->svc);
}

static ib_api_status_t open_ports(struct cm_agent *agent, struct cm_machine_spec *spec)
{
	ib_ci_claim_attr_t ids = { .type = IB_CI_CLAIM_COMM_IDS };
	ib_api_status_t status = IB_SUCCESS;
	struct mad_claim *claim;

	agent->ports = cl_zalloc(agent->attr->num_ports * sizeof(*agent->ports));
	if (!agent->ports)
		return REFUSE_NO_MEMORY();
	for (uint8_t i = 0; i < agent->attr->num_ports && status == IB_SUCCESS; i++)
		status = open_port(agent, (uint8_t)(i + 1));
	if (status == IB_SUCCESS)
		status = mad_claim(agent->ports[0].svc, &ids, &claim);
	spec->first_id = ids.u.comm_ids.first;
	spec->id_count = ids.u.comm_ids.count;
	return status;
}

static ib_api_status_t start_agent(struct cm_agent *agent)
{
	static const struct cm_host host = {
		.send = transmit,
		.find_rival = cm_listen_find_rival,
		.admit = cm_listen_admit,
		.report = cm_news_report,
		.end = cm_news_end,
		.release = cm_connection_free,
	};
	const ib_ci_cm_sink_t sink = { .context = agent, .receive = on_relayed };
	ib_ci_ca_t *ci = agent->device->ci;
	struct cm_machine_spec spec = {
		.host = &host,
		.ca_guid = ci->guid,
		.first_id = 1,
		.id_count = IB_CI_CM_FIRST_FREE_ID - 1,
		.seed = cl_get_tick_count() ^ (uintptr_t)agent,
		.is_relayed = ci->cm != NULL,
	};
	ib_api_status_t status = ca_attr_new(agent->device, true, &agent->attr);

	if (status == IB_SUCCESS)
		status = ci->cm ? ci->cm->open(ci, &sink, &agent->relay) : open_ports(agent, &spec);
	if (status != IB_SUCCESS)
		return status;
	cm_lock();
	agent->alarm_at = MAD_NEVER;
	cm_machine_init(&agent->machine, &spec);
	cm_unlock();
	store_release(&agent->is_ready, true);
	return IB_SUCCESS;
}

/* Its services were its oldest children, so they outlasted every connection's last message. */
static void destroy_agent(struct object *object)
{
	struct cm_agent *agent = (struct cm_agent *)object;

	if (agent->relay)
		agent->device->ci->cm->close(agent->relay);
	if (load_relaxed(&agent->is_ready)) {
		cm_lock();
		cm_machine_destroy(&agent->machine);
		cm_unlock();
	}
	cl_free(agent->ports);
	cl_free(agent->attr);
}

static const struct object_type agent_type = {
	.kind = KIND_CM_AGENT,
	.name = "connection manager",
	.size = sizeof(struct cm_agent),
	.bad_handle = IB_INVALID_GUID,
	.hear_parent = hear_device,
	.destroy = destroy_agent,
};

static ib_api_status_t make_agent(struct device *device, struct cm_agent **result)
{
	const struct object_spec spec = { .type = &agent_type, .parents = { &device->object } };
	ib_api_status_t status;
	struct cm_agent *agent;

	if (!device->ci->cm && !device->ci->mad)
		return REFUSE(IB_UNSUPPORTED, "%s has no connection manager",
			      device->ci->info.device);
	agent = object_begin(&spec, &status);
	if (!agent)
		return status;
	agent->device = device;
	status = start_agent(agent);
	*result = agent;
	/* Even a failed agent must outlast the services that it did open. */
	object_commit(&agent->object, IB_SUCCESS);
	if (status != IB_SUCCESS)
		object_destroy(agent, &agent_type, ib_sync_destroy, __func__);
	return status;
}

ib_api_status_t cm_agent_get(struct device *device, struct cm_agent **result)
{
	ib_api_status_t status = pool_start();

	cl_mutex_acquire(&cm.making);
	*result = object_find_child(&device->object, &agent_type);
	if (status == IB_SUCCESS && !*result)
		status = make_agent(device, result);
	cl_mutex_release(&cm.making);
	return status;
}

void cm_close_agents(void)
{
	struct device *device;

	for (size_t i = 0; (device = device_get_nth(i)); i++) {
		struct cm_agent *agent = object_find_child(&device->object, &agent_type);

		if (agent)
			object_destroy(agent, &agent_type, ib_sync_destroy, __func__);
		object_put(&device->object);
	}
}
