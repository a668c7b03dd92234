/*
 * Makes up for where Soft-RoCE, as of Linux 6.1, departs from the standard. None of this runs for
 * other devices.
 */
#pragma once

#include "data_path.h"

/* Its errors do not say whether a key or a length was wrong, so its regions are kept in a tree. */
bool soft_roce_add_region(struct verbs_mr *mr);
void soft_roce_remove_region(struct verbs_mr *mr);

/* It passes on the kernel's flag for an invalidation, which means something else in user space. */
#define SOFT_ROCE_WC_WITH_INV (1U << 2)

/*
 * It checks an access against the bounds of the window's region, not of the window. So a window is
 * bound to a part: a hidden region with just its range. This puts one in info->mr, or, to unbind or
 * to have a bad bind fail, *no_region. It returns 0 or an errno value. The bind is the QP's newest.
 */
int soft_roce_choose_region(struct verbs_qp *qp, const struct verbs_mr *mr,
			    struct ibv_mw_bind_info *info, struct ibv_mr *no_region);

/* False while a window is bound to one of the region's parts. */
bool soft_roce_drop_parts(const struct verbs_mr *mr);
void soft_roce_forget_binds(const struct verbs_qp *qp);

ib_api_status_t soft_roce_start_qp(struct verbs_qp *qp);
void soft_roce_free_qp(struct verbs_qp *qp);
void soft_roce_qp_modified(struct verbs_qp *qp, const ib_ci_qp_attr_t *attr);

/*
 * The provider refuses some bad sends at once, drops others, and hangs if one fails while an
 * earlier one is retried. This swaps such a request for one that fails in its turn, and notes the
 * real cause.
 */
void soft_roce_vet_send(const struct verbs_qp *qp, struct ibv_send_wr *wr,
			struct work_record *record);

void soft_roce_keep_receive(const struct verbs_qp *qp, uint32_t index, const ib_recv_wr_t *wr);

/* The status that a card would have given in place of this one. */
ib_wc_status_t soft_roce_status(const struct verbs_queue *queue, uint32_t index,
				ib_wc_status_t status);

/*
 * It flushes a queue when its QP enters the error state, but not what is posted later. Moving the
 * QP there again does. So that is done when the failure becomes known, under one of the QP's CQ
 * locks, and then after every post.
 */
void soft_roce_failed(struct verbs_qp *qp);
void soft_roce_posted(struct verbs_qp *qp);

/* While true, a failure is not acted on, which would undo a reset. Returns the old value. */
bool soft_roce_set_failed(struct verbs_qp *qp, bool failed);
