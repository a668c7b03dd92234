/* Runs the program's callbacks on the pool, and keeps the stream of asynchronous events. */
#include "callback.h"

#include "os.h"

struct event {
	struct callback callback;
	ib_async_event_t code;
	uint8_t port_num;
};

static cl_qlist_t open_frames;
static struct stream event_stream;

void callbacks_init(void)
{
	cl_qlist_init(&open_frames);
	stream_init(&event_stream);
}

void frame_enter(struct frame *frame, struct object *object)
{
	frame->object = object;
	frame->thread = cl_os_thread_id();
	cl_qlist_insert_head(&open_frames, &frame->in_frames);
	al_unlock();
}

void frame_leave(struct frame *frame)
{
	al_lock();
	cl_qlist_remove_item(&open_frames, &frame->in_frames);
}

const cl_qlist_t *frames(void)
{
	return &open_frames;
}

static void discard(struct callback *callback)
{
	if (callback->allocated)
		cl_free(callback);
}

static void run_callback(struct job *job)
{
	struct callback *callback = PARENT_STRUCT(job, struct callback, job);
	struct object *object = callback->object;
	struct frame frame;

	cl_qlist_remove_item(&object->callbacks, &callback->in_object);
	object_hold(object); /* cannot fail: dooming would have cancelled the job */
	frame_enter(&frame, object);
	callback->call(callback);
	frame_leave(&frame);
	discard(callback);
	object_release(object);
}

void callback_init(struct callback *callback, struct object *object, struct stream *stream,
		   void (*call)(struct callback *callback))
{
	*callback = (struct callback){
		.job = { .run = run_callback, .stream = stream },
		.object = object,
		.call = call,
	};
}

void callback_post(struct callback *callback)
{
	if (callback->object->teardown) {
		discard(callback);
	} else if (!callback->job.queue) {
		cl_qlist_insert_tail(&callback->object->callbacks, &callback->in_object);
		job_post(&callback->job);
	}
}

void callbacks_cancel(struct object *object)
{
	while (!cl_is_qlist_empty(&object->callbacks)) {
		cl_list_item_t *item = cl_qlist_remove_tail(&object->callbacks);
		struct callback *callback = PARENT_STRUCT(item, struct callback, in_object);

		job_cancel(&callback->job);
		discard(callback);
	}
}

static void deliver_event(struct callback *callback)
{
	const struct event *event = PARENT_STRUCT(callback, struct event, callback);
	struct object *object = callback->object;
	ib_async_event_rec_t record;

	cl_memclr(&record, sizeof(record));
	record.code = event->code;
	record.context = object->context;
	record.handle.h_ca = (ib_ca_handle_t)object; /* and so every member of the union */
	record.port_number = event->port_num;
	object->event_cb(&record);
}

/*
 * A repeat takes the place of the event that still waits, which bounds the queue. It goes behind
 * the object's other events, so that the last to be heard, say of a port's state, is the latest.
 */
static bool merge_repeat(struct object *object, ib_async_event_t code, uint8_t port_num)
{
	list_for_each(item, &object->callbacks) {
		struct callback *callback = PARENT_STRUCT(item, struct callback, in_object);
		const struct event *event = PARENT_STRUCT(callback, struct event, callback);

		if (callback->call != deliver_event || event->code != code ||
		    event->port_num != port_num)
			continue;
		if (item != cl_qlist_tail(&object->callbacks)) {
			cl_qlist_remove_item(&object->callbacks, item);
			job_cancel(&callback->job);
			callback_post(callback);
		}
		return true;
	}
	return false;
}

void event_post(struct object *object, ib_async_event_t code, uint8_t port_num)
{
	struct event *event;

	if (!object->event_cb || merge_repeat(object, code, port_num))
		return;
	event = cl_malloc(sizeof(*event));
	if (!event) {
		log_debug("%s is lost: out of memory", ib_get_async_event_str(code));
		return;
	}
	callback_init(&event->callback, object, &event_stream, deliver_event);
	event->callback.allocated = true;
	event->code = code;
	event->port_num = port_num;
	callback_post(&event->callback);
}

void event_tell_children(struct object *parent, ib_async_event_t code, uint8_t port_num)
{
	list_for_each(item, &parent->children) {
		struct object *child = PARENT_STRUCT(item, struct link, in_parent)->child;

		if (child->type->hear_parent && !child->teardown)
			child->type->hear_parent(child, code, port_num);
	}
}

static void AL_API on_event(void *context, ib_async_event_t code, uint8_t port_num)
{
	struct object *object = context;

	al_lock();
	event_post(object, code, port_num);
	/* The children of a CQ or an SRQ are QPs: there may be thousands, and none listens. */
	if (object->type->kind == KIND_QP)
		event_tell_children(object, code, port_num);
	al_unlock();
}

ib_ci_sink_t object_sink(struct object *object)
{
	return (ib_ci_sink_t){ .context = object, .event = on_event };
}
