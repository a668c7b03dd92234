/* The one device, which is the process's software HCA, and its contexts. */
#include "internal.h"

#include <fcntl.h>
#include <unistd.h>

const char *ibv_get_sysfs_path(void);
int ibv_read_sysfs_file(const char *folder, const char *file, char *text, size_t size);

static struct {
	struct ibv_device ibv;
	/* libmlx5 and libefa look here for their own tables, to tell if a device is theirs. */
	void *provider[32];
} device = { .ibv = {
		     .node_type = IBV_NODE_CA,
		     .transport_type = IBV_TRANSPORT_IB,
		     .name = DEVICE_NAME,
	     } };

static _Atomic ib_net64_t device_guid;

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	struct ibv_device **list;
	ib_al_handle_t al;
	ib_net64_t guid;

	if (num_devices)
		*num_devices = 0;
	if (!device_guid) {
		int error = open_instance(&al, &guid);

		if (error)
			return fail_null(error);
		ib_close_al(al);
		device_guid = guid;
	}
	list = calloc(2, sizeof(struct ibv_device *));
	if (!list)
		return NULL;
	list[0] = &device.ibv;
	if (num_devices)
		*num_devices = 1;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *ibv)
{
	return ibv->name;
}

__be64 ibv_get_device_guid(struct ibv_device *ibv)
{
	(void)ibv;
	return device_guid;
}

/* The index is the kernel's, which does not know this device. */
int ibv_get_device_index(struct ibv_device *ibv)
{
	(void)ibv;
	return -1;
}

/* verbs.h fails with EOPNOTSUPP for each call that is left out here. */
static const struct verbs_context blank_context = {
	.query_port = query_port,
	.query_device_ex = query_device_ex,
	.create_cq_ex = cq_create_ex,
	.create_qp_ex = qp_create_ex,
	.sz = sizeof(struct verbs_context),
	.context = {
		.device = &device.ibv,
		.ops = { ._compat_query_device = ibv_query_device,
			 ._compat_query_port = ibv_query_port,
			 .alloc_mw = mw_alloc,
			 .bind_mw = mw_bind,
			 .dealloc_mw = mw_dealloc,
			 .poll_cq = cq_poll,
			 .req_notify_cq = cq_arm,
			 .post_srq_recv = post_srq_recv,
			 .post_send = post_send,
			 .post_recv = post_recv },
		.num_comp_vectors = 1,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	},
};

/* Each context has an instance of its own, so a forked child starts afresh by opening one. */
static int open_context(struct context *context)
{
	int error = open_instance(&context->al, &context->guid);
	struct event_source *source = &context->source;

	if (error)
		return error;
	device_guid = context->guid;
	source->context = context;
	error = errno_of(
		ib_open_ca(context->al, context->guid, async_report, source, &context->ca));
	if (error)
		ib_close_al(context->al);
	return error;
}

struct ibv_context *ibv_open_device(struct ibv_device *ibv)
{
	struct context *context;
	int error;

	if (ibv != &device.ibv)
		return fail_null(ENODEV);
	context = calloc(1, sizeof(*context));
	if (!context || !event_queue_open(&context->async)) {
		free(context);
		return NULL;
	}
	context->verbs = blank_context;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): verbs.h's own marker */
	context->verbs.context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	context->verbs.context.async_fd = context->async.fd;
	/* There is no kernel to send commands to, but programs expect an open descriptor. */
	context->verbs.context.cmd_fd = context->async.fd;
	pthread_cond_init(&context->acknowledged, NULL);
	error = open_context(context);
	if (!error)
		return &context->verbs.context;
	event_queue_close(&context->async);
	free(context);
	return fail_null(error);
}

int ibv_close_device(struct ibv_context *ibv)
{
	struct context *context = context_of(ibv);
	cl_list_item_t *event;

	ib_close_al(context->al);
	while ((event = event_queue_take(&context->async)))
		free(event);
	event_queue_close(&context->async);
	free(context);
	return 0;
}

/* No memory is pinned, so a fork cannot take a page from under the device. */

int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size) __attribute__((alias("ibv_dontfork_range")));

int ibv_dontfork_range(void *base, size_t size)
{
	(void)base;
	(void)size;
	return 0;
}

const char *ibv_get_sysfs_path(void)
{
	return "/sys";
}

/* Gives the length of the text, without its last newline. The device's own folder is "". */
int ibv_read_sysfs_file(const char *folder, const char *file, char *text, size_t size)
{
	int parent = open(folder, O_PATH | O_CLOEXEC);
	int fd = parent < 0 ? -1 : openat(parent, file, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size);

	if (parent >= 0)
		close(parent);
	if (fd >= 0)
		close(fd);
	if (length > 0 && text[length - 1] == '\n')
		length--;
	if (length < 0 || (size_t)length == size)
		return -1;
	text[length] = '\0';
	return (int)length;
}
