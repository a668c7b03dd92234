/* A queue pair. */
#pragma once

#include "pd.h"

#include <complib/cl_mutex.h>

#define SEND_TYPES (WR_LOCAL_INV + 1)

/* The states in which a queue takes requests. */
#define RECV_STATES (~(ib_qp_state_t)IB_QPS_RESET)
#define SEND_STATES (IB_QPS_RTS | IB_QPS_SQD | IB_QPS_SQERR | IB_QPS_ERROR)

/* What one type of send request may have on one QP. */
struct send_rule {
	uint32_t segments_end; /* one more than the most; 0 if the QP lacks the operation */
	ib_send_opt_t refused_options;
};

struct _ib_qp {
	struct object object;
	/* The state that was last set. The device may since have moved on to an error state. */
	_Atomic ib_qp_state_t state;
	ib_qp_type_t type;
	struct _ib_pd *pd;
	ib_ci_qp_caps_t caps;
	uint32_t recv_segments_end; /* one more than the most; 0 without a receive queue */
	bool can_invalidate;
	struct send_rule send_rules[SEND_TYPES];
	/* The data path reads none of the rest. */
	ib_cq_handle_t send_cq, recv_cq;
	ib_srq_handle_t srq;
	const ib_ci_ops_t *ops; /* the PD's, unless the QP is for MADs */
	bool signal_all;
	cl_mutex_t mutex; /* guards `attr`, and the adapter's calls on the state */
	ib_ci_qp_attr_t attr;
};

extern const struct object_type qp_type;

static inline bool qp_is_connected(const struct _ib_qp *qp)
{
	return qp->type == IB_QPT_RELIABLE_CONN || qp->type == IB_QPT_UNRELIABLE_CONN;
}

const char *qp_state_name(ib_qp_state_t state);

bool qp_takes_sends(const struct _ib_qp *qp);

/* Brings `attr` up to date if the device has changed paths by itself. Needs the QP's mutex. */
ib_apm_state_t qp_follow_migration(struct _ib_qp *qp);

static inline bool qp_is_alias(const struct _ib_qp *qp)
{
	return qp->type == IB_QPT_QP0_ALIAS || qp->type == IB_QPT_QP1_ALIAS;
}

/* Then `object.ci` is the MAD layer's own record, and not an adapter's QP. */
static inline bool qp_is_for_mads(const struct _ib_qp *qp)
{
	return qp->type == IB_QPT_MAD || qp_is_alias(qp);
}

/* Fills send_rules from the QP's type and capacities, and from what its CA offers. */
void qp_set_send_rules(struct _ib_qp *qp);
