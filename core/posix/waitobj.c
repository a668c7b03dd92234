/*
 * Wait objects on Linux: a blocking eventfd. Whether it is signalled lives in the descriptor
 * alone, so another process can signal it by writing to a duplicate.
 */
#include "clock.h"
#include "log.h"

#include <complib/cl_timer.h>
#include <complib/cl_waitobj.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct waitobj {
	int fd;
	bool manual_reset;
	/* Carries the order of a signal and its wait, which race detectors cannot see in ppoll. */
	atomic_uint order;
};

cl_status_t CL_API cl_waitobj_create(boolean_t manual_reset, cl_waitobj_handle_t *ph_wait_obj)
{
	struct waitobj *object;

	if (!ph_wait_obj)
		return CL_INVALID_PARAMETER;
	object = calloc(1, sizeof(*object));
	if (!object)
		return CL_INSUFFICIENT_RESOURCES;
	object->manual_reset = manual_reset;
	object->fd = eventfd(0, EFD_CLOEXEC);
	if (object->fd < 0) {
		log_debug("cl_waitobj_create: eventfd: %s", strerror(errno));
		free(object);
		return CL_INSUFFICIENT_RESOURCES;
	}
	*ph_wait_obj = object;
	return CL_SUCCESS;
}

cl_status_t CL_API cl_waitobj_destroy(cl_waitobj_handle_t h_wait_obj)
{
	struct waitobj *object = h_wait_obj;

	if (!object)
		return CL_INVALID_PARAMETER;
	close(object->fd);
	free(object);
	return CL_SUCCESS;
}

int CL_API cl_waitobj_get_fd(cl_waitobj_handle_t h_wait_obj)
{
	const struct waitobj *object = h_wait_obj;

	return object ? object->fd : -1;
}

cl_status_t CL_API cl_waitobj_signal(cl_waitobj_handle_t h_wait_obj)
{
	struct waitobj *object = h_wait_obj;
	int fd = cl_waitobj_get_fd(h_wait_obj);
	eventfd_t one = 1;

	if (!object)
		return CL_INVALID_PARAMETER;
	/* Pairs with the acquire in cl_waitobj_wait_on(). */
	atomic_fetch_add_explicit(&object->order, 1, memory_order_release);
	/* write() is a cancellation point, and callers hold locks. */
	return syscall(SYS_write, fd, &one, sizeof(one)) < 0 ? CL_ERROR : CL_SUCCESS;
}

/* Clears the signal without blocking. CL_TIMEOUT says that there was none. */
static cl_status_t take_signal(const struct waitobj *object)
{
	eventfd_t count;
	struct iovec buffer = { &count, sizeof(count) };

	if (preadv2(object->fd, &buffer, 1, -1, RWF_NOWAIT) > 0)
		return CL_SUCCESS;
	if (errno == EAGAIN)
		return CL_TIMEOUT;
	log_debug("cannot read a wait object (needs Linux 5.8): %s", strerror(errno));
	return CL_ERROR;
}

cl_status_t CL_API cl_waitobj_reset(cl_waitobj_handle_t h_wait_obj)
{
	if (!h_wait_obj)
		return CL_INVALID_PARAMETER;
	return take_signal(h_wait_obj) == CL_ERROR ? CL_ERROR : CL_SUCCESS;
}

/* The usual way to sleep on a CQ, so it is one system call. */
static cl_status_t wait_by_reading(const struct waitobj *object, bool interruptible)
{
	eventfd_t count;

	while (read(object->fd, &count, sizeof(count)) < 0) {
		if (errno != EINTR)
			return CL_ERROR;
		if (interruptible)
			return CL_NOT_DONE;
	}
	return CL_SUCCESS;
}

static cl_status_t wait_by_polling(const struct waitobj *object, uint32_t wait_us,
				   bool interruptible)
{
	struct pollfd readable = { .fd = object->fd, .events = POLLIN };
	uint64_t now = cl_get_time_stamp();
	uint64_t deadline = now + wait_us;

	for (;; now = cl_get_time_stamp()) {
		struct timespec left = timespec_from_us(now < deadline ? deadline - now : 0);
		int ready = ppoll(&readable, 1, wait_us == EVENT_NO_TIMEOUT ? NULL : &left, NULL);

		if (ready > 0) {
			cl_status_t status =
				object->manual_reset ? CL_SUCCESS : take_signal(object);

			/* If another waiter was quicker, wait on. */
			if (status != CL_TIMEOUT)
				return status;
		} else if (!ready) {
			return CL_TIMEOUT;
		} else if (errno != EINTR) {
			return CL_ERROR;
		} else if (interruptible) {
			return CL_NOT_DONE;
		}
	}
}

cl_status_t CL_API cl_waitobj_wait_on(cl_waitobj_handle_t h_wait_obj, uint32_t wait_us,
				      boolean_t interruptible)
{
	struct waitobj *object = h_wait_obj;
	cl_status_t status;

	if (!object)
		return CL_INVALID_PARAMETER;
	if (!object->manual_reset && wait_us == EVENT_NO_TIMEOUT)
		status = wait_by_reading(object, interruptible);
	else if (!object->manual_reset && !wait_us)
		status = take_signal(object);
	else
		status = wait_by_polling(object, wait_us, interruptible);
	(void)atomic_load_explicit(&object->order, memory_order_acquire);
	return status;
}
