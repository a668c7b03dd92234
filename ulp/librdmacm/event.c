/* Event channels. */
#include "internal.h"

struct channel {
	struct rdma_event_channel rdma;
	struct event_queue queue;
};

static struct event_queue *queue_of(struct rdma_event_channel *channel)
{
	return &((struct channel *)channel)->queue;
}

static struct event *event_of(cl_list_item_t *item)
{
	return item ? PARENT_STRUCT(item, struct event, item) : NULL;
}

struct rdma_event_channel *channel_new(void)
{
	struct channel *channel = malloc(sizeof(*channel));

	if (!channel || !event_queue_open(&channel->queue)) {
		free(channel);
		return NULL;
	}
	channel->rdma.fd = channel->queue.fd;
	return &channel->rdma;
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
	return host_get() ? channel_new() : NULL;
}

/* Programs do leave IDs behind. As on Linux, their peers are told; they report to nobody. */
static void orphan_ids(struct rdma_event_channel *channel, struct host *host)
{
	struct event *event;

	while ((event = event_of(event_queue_take(queue_of(channel))))) {
		if (event->rdma.listen_id)
			id_hang_up(id_of(event->rdma.id));
		event->owner->waiting--;
		free(event);
	}
	for (cl_list_item_t *item = cl_qlist_head(&host->ids); item != cl_qlist_end(&host->ids);
	     item = cl_qlist_next(item)) {
		struct id *id = PARENT_STRUCT(item, struct id, in_host);

		if (id->rdma.channel != channel)
			continue;
		id_hang_up(id);
		id->rdma.channel = NULL;
	}
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	struct host *host = host_get();

	lock();
	if (host)
		orphan_ids(channel, host);
	unlock();
	channel_free(channel);
}

void channel_free(struct rdma_event_channel *channel)
{
	event_queue_close(queue_of(channel));
	free(channel);
}

struct event *event_new(struct id *id, enum rdma_cm_event_type type, int status)
{
	struct event *event = calloc(1, sizeof(*event));

	if (event) {
		event->rdma.id = &id->rdma;
		event->rdma.event = type;
		event->rdma.status = status;
		event->owner = id;
	}
	return event;
}

/* Both kinds of parameters start with these two members. */
void event_set_data(struct event *event, const uint8_t *data, uint8_t size)
{
	if (!event || !data)
		return;
	event->rdma.param.conn.private_data = memcpy(event->data, data, size);
	event->rdma.param.conn.private_data_len = size;
}

int event_post(struct event *event)
{
	if (!event)
		return ENOMEM;
	if (!event->owner->rdma.channel) {
		free(event);
		return EBADF;
	}
	event->owner->waiting++;
	event_queue_add(queue_of(event->owner->rdma.channel), &event->item);
	return 0;
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **result)
{
	struct event *event = NULL;

	if (!channel || !result)
		return fail_minus(EINVAL);
	while (!event) {
		if (!event_queue_await(queue_of(channel)))
			return -1;
		lock();
		event = event_of(event_queue_take(queue_of(channel)));
		if (event) {
			event->owner->waiting--;
			event->owner->unacknowledged++;
			if (event->on_taken)
				event->on_taken(event);
		}
		unlock();
	}
	*result = &event->rdma;
	return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *rdma)
{
	struct event *event = (struct event *)rdma;

	if (!event)
		return fail_minus(EINVAL);
	lock();
	event->owner->unacknowledged--;
	announce_change();
	unlock();
	free(event);
	return 0;
}

/* Takes the oldest of an ID's events out of its channel. */
static struct event *withdraw(struct id *id)
{
	struct event_queue *queue = id->waiting ? queue_of(id->rdma.channel) : NULL;
	cl_list_item_t *item;

	if (!queue)
		return NULL;
	for (item = cl_qlist_head(&queue->events); event_of(item)->owner != id;)
		item = cl_qlist_next(item);
	event_queue_withdraw(queue, item);
	id->waiting--;
	return event_of(item);
}

void events_retire(struct id *id)
{
	for (struct event *event; (event = withdraw(id)); free(event)) {
		if (!event->rdma.listen_id)
			continue;
		unlock();
		rdma_destroy_id(event->rdma.id);
		lock();
	}
	while (id->unacknowledged)
		await_change();
}

void id_drop_event(struct id *id)
{
	if (id->rdma.event)
		rdma_ack_cm_event(id->rdma.event);
	id->rdma.event = NULL;
}

int conclude(struct id *id, int error)
{
	struct rdma_cm_event *event;

	unlock();
	if (error || !id->is_synchronous)
		return result_of(error);
	id_drop_event(id);
	if (rdma_get_cm_event(id->rdma.channel, &event))
		return -1;
	id->rdma.event = event;
	if (event->event == RDMA_CM_EVENT_REJECTED || event->status > 0)
		return fail_minus(ECONNREFUSED);
	return result_of(-event->status);
}

int rdma_migrate_id(struct rdma_cm_id *rdma, struct rdma_event_channel *channel)
{
	struct id *id = id_of(rdma);
	struct rdma_event_channel *old = rdma->channel;
	bool was_synchronous = id->is_synchronous, is_synchronous = !channel;
	uint32_t waiting;

	if (is_synchronous && was_synchronous)
		return fail_minus(EINVAL);
	if (is_synchronous)
		channel = rdma_create_event_channel();
	if (!channel)
		return -1;
	id_drop_event(id);
	lock();
	waiting = id->waiting;
	for (uint32_t i = 0; i < waiting; i++)
		event_queue_add(queue_of(channel), &withdraw(id)->item);
	id->waiting = waiting;
	rdma->channel = channel;
	id->is_synchronous = is_synchronous;
	while (id->unacknowledged)
		await_change();
	unlock();
	if (was_synchronous)
		channel_free(old);
	return 0;
}

const char *rdma_event_str(enum rdma_cm_event_type event)
{
#define NAME(type) [RDMA_CM_EVENT_##type] = "RDMA_CM_EVENT_" #type
	static const char *const names[] = {
		NAME(ADDR_RESOLVED),  NAME(ADDR_ERROR),	     NAME(ROUTE_RESOLVED),
		NAME(ROUTE_ERROR),    NAME(CONNECT_REQUEST), NAME(CONNECT_RESPONSE),
		NAME(CONNECT_ERROR),  NAME(UNREACHABLE),     NAME(REJECTED),
		NAME(ESTABLISHED),    NAME(DISCONNECTED),    NAME(DEVICE_REMOVAL),
		NAME(MULTICAST_JOIN), NAME(MULTICAST_ERROR), NAME(ADDR_CHANGE),
		NAME(TIMEWAIT_EXIT),
	};

	return (size_t)event < COUNT_OF(names) ? names[event] : "UNKNOWN EVENT";
}
