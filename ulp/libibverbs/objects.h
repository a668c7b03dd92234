/* Each object is the structure that verbs.h declares, followed by the IBAL handle behind it. */
#pragma once

#include "event_queue.h"
#include "soft_ca.h"
#include "translate.h"

#include <stdatomic.h>
#include <stdlib.h>

/* verbs.h hides these functions behind macros. */
#undef ibv_get_device_list
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* What an asynchronous event can be about. It is the IBAL object's context. */
struct event_source {
	struct context *context;
	void *element;
	uint32_t waiting, unacknowledged;
};

struct context {
	struct verbs_context verbs;
	ib_al_handle_t al;
	ib_ca_handle_t ca;
	ib_net64_t guid;
	struct event_source source;
	/* Under the mutex in `verbs`, as is every event_source. */
	struct event_queue async;
	pthread_cond_t acknowledged;
};

/* In these, `users` counts the objects that make a destroy fail with EBUSY. */

struct pd {
	struct ibv_pd ibv;
	ib_pd_handle_t handle;
	atomic_uint users;
};

struct mr {
	struct ibv_mr ibv;
	ib_mr_handle_t handle;
};

struct mw {
	struct ibv_mw ibv;
	ib_mw_handle_t handle;
};

struct ah {
	struct ibv_ah ibv;
	ib_av_handle_t handle;
};

struct cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	ib_cq_handle_t handle;
	atomic_uint users;
	struct event_source source;
	struct ibv_wc current; /* between ibv_start_poll() and ibv_end_poll() */

	/* The rest is for a CQ with a channel. */
	cl_waitobj_handle_t signal;
	uint32_t events_given;
	pthread_mutex_t early_lock;
	/* A ring of the completions that were there when it was armed. */
	struct ibv_wc *early;
	uint32_t early_size, early_first, early_count;
};

struct srq {
	struct ibv_srq ibv;
	ib_srq_handle_t handle;
	atomic_uint users;
	struct event_source source;
};

struct qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
	};
	ib_qp_handle_t handle;
	struct batch *batch; /* NULL unless it was made for the ibv_wr_*() calls */
	struct event_source source;
	struct ibv_qp_cap cap;
	bool signals_all;
	/* These two are under the mutex in `ibv`. */
	struct ibv_qp_attr attr;
	cl_qlist_t groups;
};

static inline struct context *context_of(struct ibv_context *context)
{
	return PARENT_STRUCT(context, struct context, verbs.context);
}

#define DEFINE_DOWNCAST(type)                                                                      \
	static inline struct type *type##_of(struct ibv_##type *object)                            \
	{                                                                                          \
		return (struct type *)object;                                                      \
	}

DEFINE_DOWNCAST(pd)
DEFINE_DOWNCAST(mr)
DEFINE_DOWNCAST(mw)
DEFINE_DOWNCAST(ah)
DEFINE_DOWNCAST(cq)
DEFINE_DOWNCAST(srq)
DEFINE_DOWNCAST(qp)

/* Frees an object that could not be made, and fails. */
static inline void *abandon(void *object, ib_api_status_t status)
{
	free(object);
	return fail_null(errno_of(status));
}
