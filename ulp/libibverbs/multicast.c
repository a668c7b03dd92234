/* The multicast groups that a QP is attached to. */
#include "internal.h"

struct group {
	cl_list_item_t item;
	union ibv_gid gid;
	uint16_t lid;
	ib_attachment_handle_t handle;
};

static struct group *find_group(struct qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	for (cl_list_item_t *item = cl_qlist_head(&qp->groups); item != cl_qlist_end(&qp->groups);
	     item = cl_qlist_next(item)) {
		struct group *group = (struct group *)item;

		if (group->lid == lid && !memcmp(&group->gid, gid, sizeof(*gid)))
			return group;
	}
	return NULL;
}

static ib_api_status_t add_group(struct qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	struct group *group = malloc(sizeof(*group));
	ib_api_status_t status;

	if (!group)
		return IB_INSUFFICIENT_MEMORY;
	group->gid = *gid;
	group->lid = lid;
	status = ib_attach_mcast(qp->handle, (const ib_gid_t *)gid, cl_hton16(lid), &group->handle);
	if (status == IB_SUCCESS)
		cl_qlist_insert_tail(&qp->groups, &group->item);
	else
		free(group);
	return status;
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	ib_api_status_t status = IB_SUCCESS;

	pthread_mutex_lock(&qp->mutex);
	if (!find_group(qp_of(qp), gid, lid))
		status = add_group(qp_of(qp), gid, lid);
	pthread_mutex_unlock(&qp->mutex);
	return outcome(status);
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	struct group *group;

	pthread_mutex_lock(&qp->mutex);
	group = find_group(qp_of(qp), gid, lid);
	if (group)
		cl_qlist_remove_item(&qp_of(qp)->groups, &group->item);
	pthread_mutex_unlock(&qp->mutex);
	if (!group)
		return fail_errno(EINVAL);
	ib_detach_mcast(group->handle);
	free(group);
	return 0;
}
