/* Calls into the program on an object's behalf. None starts once the object is doomed. */
#pragma once

#include "object.h"

struct callback {
	struct job job;
	struct object *object;
	cl_list_item_t in_object;
	/* Runs on a library thread, without the lock, while the object is held. */
	void (*call)(struct callback *callback);
	bool allocated; /* cl_free() it once it has run or been cancelled */
};

/* Records that a thread is inside the program's code for an object. */
struct frame {
	cl_list_item_t in_frames;
	struct object *object;
	uintptr_t thread;
};

/* Sets up a process's callbacks, and forgets any that were inherited. */
void callbacks_init(void);

void callback_init(struct callback *callback, struct object *object, struct stream *stream,
		   void (*call)(struct callback *callback));

/* The rest, but for object_sink(), needs the lock. */

/* Does nothing if the callback is already waiting to start. */
void callback_post(struct callback *callback);
void callbacks_cancel(struct object *object);

/* These drop the lock on the way in, and take it again on the way out. */
void frame_enter(struct frame *frame, struct object *object);
void frame_leave(struct frame *frame);
const cl_qlist_t *frames(void);

/* Queues an event for the object's event callback, if it has one, on the process's one stream. */
void event_post(struct object *object, ib_async_event_t code, uint8_t port_num);

/* Passes an event to the `hear_parent` of each child that has one. */
void event_tell_children(struct object *parent, ib_async_event_t code, uint8_t port_num);

/* A sink that passes an adapter's events to event_post(). */
ib_ci_sink_t object_sink(struct object *object);
