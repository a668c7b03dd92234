/*
 * The adapter interface: all that the access layer asks of a device.
 *
 * The access layer checks handles, arguments, limits and state rules, and destroys children before
 * parents, so an adapter does none of that. An adapter embeds the ib_ci_* structure of each object
 * in its own, moves data, and decodes its own completions.
 */
#pragma once

#include <iba/ib_al.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Raised whenever a structure in this file changes. Another version is refused at registration. */
#define IB_CI_VERSION 1

typedef struct _ib_ci_ops ib_ci_ops_t;
typedef struct _ib_ci_mad_ops ib_ci_mad_ops_t; /* in ib_ci_mad.h */
typedef struct _ib_ci_cm_ops ib_ci_cm_ops_t;   /* in ib_ci_cm.h */
typedef struct _ib_ci_ca ib_ci_ca_t;
typedef struct _ib_ci_cq ib_ci_cq_t;
typedef struct _ib_ci_qp ib_ci_qp_t;
typedef struct _ib_ci_srq ib_ci_srq_t;

/* The access layer never looks inside these; cast them to and from the adapter's own types. */
typedef struct _ib_ci_pd ib_ci_pd_t;
typedef struct _ib_ci_mr ib_ci_mr_t;
typedef struct _ib_ci_mw ib_ci_mw_t;
typedef struct _ib_ci_av ib_ci_av_t;

/*
 * Where an object's news goes. Both calls only queue or signal, so they may be made on any thread
 * and under the adapter's locks, in a kernel at IRQL <= DISPATCH_LEVEL. The adapter makes none
 * after the object's destroy call returns.
 */
typedef struct _ib_ci_sink {
	void *context;
	/* port_num is 0 unless the event concerns a port. */
	void(AL_API *event)(void *context, ib_async_event_t code, uint8_t port_num);
	/* CQs only: the armed condition came true. */
	void(AL_API *notify)(void *context);
} ib_ci_sink_t;

struct _ib_ci_ca {
	uint32_t version; /* IB_CI_VERSION */
	const ib_ci_ops_t *ops;
	const ib_ci_mad_ops_t *mad; /* NULL if the CA has no MADs or multicast */
	const ib_ci_cm_ops_t *cm;   /* NULL unless the system keeps the CM class to itself */
	ib_net64_t guid;
	ib_ca_info_t info;
	ib_ci_sink_t sink; /* set by ib_ci_register_ca(), before it calls `open` */
};

/*
 * The data path sits in each object, so that it costs one indirect call and can be specialised. In
 * a kernel it is called at IRQL <= DISPATCH_LEVEL, as are bind_mw, create_av and destroy_av; all
 * else is called at PASSIVE_LEVEL.
 */
struct _ib_ci_cq {
	/* As ib_poll_cq(); the free list holds at least one entry. */
	ib_api_status_t(AL_API *poll)(ib_ci_cq_t *p_cq, ib_wc_t **pp_free, ib_wc_t **pp_done);
	ib_api_status_t(AL_API *peek)(ib_ci_cq_t *p_cq, uint32_t *p_count);
	/* Asks for one notification, once `count` completions wait; 0 means a solicited one. */
	ib_api_status_t(AL_API *arm)(ib_ci_cq_t *p_cq, uint32_t count);
	uint32_t size; /* the real capacity */
};

typedef struct _ib_ci_cq_create {
	uint32_t size;
	ib_ci_sink_t sink;
	/* If set, sink.notify only signals this, which the adapter may therefore do by other means.
	 */
	cl_waitobj_handle_t h_wait_obj;
} ib_ci_cq_create_t;

typedef struct _ib_ci_qp_caps {
	uint32_t sq_depth, rq_depth, sq_sge, rq_sge, sq_max_inline;
} ib_ci_qp_caps_t;

/*
 * Both calls post the checked requests from p_wr up to, not including, p_end. On a refusal (a full
 * queue is IB_INSUFFICIENT_RESOURCES) they stop there and set *pp_failed, which is never NULL.
 * Requests posted in the error state are accepted and flushed.
 */
struct _ib_ci_qp {
	ib_api_status_t(AL_API *post_send)(ib_ci_qp_t *p_qp, ib_send_wr_t *p_wr,
					   const ib_send_wr_t *p_end, ib_send_wr_t **pp_failed);
	ib_api_status_t(AL_API *post_recv)(ib_ci_qp_t *p_qp, ib_recv_wr_t *p_wr,
					   const ib_recv_wr_t *p_end, ib_recv_wr_t **pp_failed);
	ib_net32_t num;
	ib_ci_qp_caps_t caps; /* as granted: no less than was asked for */
};

/* Posts as a QP does. A slot is free again no later than when its completion is polled. */
struct _ib_ci_srq {
	ib_api_status_t(AL_API *post_recv)(ib_ci_srq_t *p_srq, ib_recv_wr_t *p_wr,
					   const ib_recv_wr_t *p_end, ib_recv_wr_t **pp_failed);
	uint32_t max_wr, max_sge; /* as granted */
};

/* A request to bind a window. With a length of 0 there is no region, and it unbinds. */
typedef struct _ib_ci_bind {
	uint64_t wr_id;
	ib_send_opt_t send_opt;
	ib_ci_mw_t *p_mw;
	ib_ci_mr_t *p_mr;
	uint64_t address, length;
	ib_access_t access;
	/* The keys before and after differ in the lowest byte; on type 1 that goes up by one. */
	ib_net32_t current_rkey, rkey;
} ib_ci_bind_t;

typedef struct _ib_ci_qp_create {
	ib_qp_type_t type;
	ib_ci_qp_caps_t caps;
	ib_ci_cq_t *p_send_cq, *p_recv_cq;
	ib_ci_srq_t *p_srq; /* or NULL; with one, rq_depth and rq_sge are 0 */
	boolean_t signal_all;
	ib_ci_sink_t sink;
} ib_ci_qp_create_t;

/* Which members of ib_ci_qp_attr_t a step sets. The state is always set. */
enum {
	IB_CI_QP_PORT = 1 << 0,
	IB_CI_QP_PKEY_INDEX = 1 << 1,
	IB_CI_QP_QKEY = 1 << 2,
	IB_CI_QP_ACCESS = 1 << 3,
	IB_CI_QP_PATH = 1 << 4, /* av, with its conn.path_mtu, and dest_qp */
	IB_CI_QP_RQ_PSN = 1 << 5,
	IB_CI_QP_SQ_PSN = 1 << 6,
	IB_CI_QP_RESP_RES = 1 << 7,
	IB_CI_QP_RNR_NAK_TIMEOUT = 1 << 8,
	IB_CI_QP_RETRIES = 1 << 9, /* retry_cnt, rnr_retry_cnt and local_ack_timeout */
	IB_CI_QP_INIT_DEPTH = 1 << 10,
	IB_CI_QP_ALT_PATH = 1 << 11, /* alt_av, on its own port, with the same P_Key index */
	/* For IB_APM_MIGRATED, av and port_num already give what was the alternate path. */
	IB_CI_QP_APM_STATE = 1 << 12,
	IB_CI_QP_SQD_EVENT = 1 << 13,
};

/* A QP's settings. Every member is given at every step, changed or not; unset ones are zero. */
typedef struct _ib_ci_qp_attr {
	ib_qp_state_t state;
	ib_access_t access;
	ib_net32_t qkey, dest_qp, rq_psn, sq_psn;
	ib_av_attr_t av, alt_av;
	ib_apm_state_t apm_state;
	boolean_t sqd_event;
	uint16_t pkey_index;
	uint8_t port_num, resp_res, init_depth;
	uint8_t rnr_nak_timeout, retry_cnt, rnr_retry_cnt, local_ack_timeout;
} ib_ci_qp_attr_t;

/*
 * Any of these may block, and they may run at the same time for different objects. A call that
 * fails changes nothing. Those marked optional may be NULL. A CA that carries only MADs has no
 * calls for regions, CQs or QPs.
 */
struct _ib_ci_ops {
	/* Optional: events may flow from `open`, in registration, until `close` returns. */
	ib_api_status_t(AL_API *open)(ib_ci_ca_t *p_ca);
	/* The last call, once the CA is deregistered and has no objects. It may free the CA. */
	void(AL_API *close)(ib_ci_ca_t *p_ca);

	/* These fill a zeroed structure, all but its size and its pointers. */
	ib_api_status_t(AL_API *query_ca)(ib_ci_ca_t *p_ca, ib_ca_attr_t *p_attr);
	ib_api_status_t(AL_API *query_port)(ib_ci_ca_t *p_ca, uint8_t port_num,
					    ib_port_attr_t *p_attr);
	/* Fills the zeroed GID and P_Key tables of a port's attributes, to their stated lengths. */
	ib_api_status_t(AL_API *query_tables)(ib_ci_ca_t *p_ca, const ib_port_attr_t *p_attr);

	/* Optional: ib_modify_ca(), for a CA with IB_CA_FEATURE_MODIFY_CA. */
	ib_api_status_t(AL_API *modify_port)(ib_ci_ca_t *p_ca, uint8_t port_num, ib_ca_mod_t which,
					     const ib_port_attr_mod_t *p_mod);
	/* Optional: ib_ci_call(). Each handle has become the adapter's side of its object. */
	ib_api_status_t(AL_API *vendor_call)(ib_ci_ca_t *p_ca, void *const *p_objects,
					     uint32_t count, ib_ci_op_t *p_op);

	/* Optional, as a pair; otherwise the access layer hands out ordinary memory. */
	ib_api_status_t(AL_API *alloc_mem)(ib_ci_ca_t *p_ca, size_t size, void **pp_mem);
	void(AL_API *free_mem)(ib_ci_ca_t *p_ca, void *p_mem);

	ib_api_status_t(AL_API *alloc_pd)(ib_ci_ca_t *p_ca, ib_ci_pd_t **pp_pd);
	void(AL_API *dealloc_pd)(ib_ci_pd_t *p_pd);

	/* Requests address the region's first byte as `iova`, under either key. */
	ib_api_status_t(AL_API *reg_mr)(ib_ci_pd_t *p_pd, const ib_mr_create_t *p_create,
					uint64_t iova, uint32_t *p_lkey, ib_net32_t *p_rkey,
					ib_ci_mr_t **pp_mr);
	/* Optional, for kernels. The ranges are whole pages that hold the length. */
	ib_api_status_t(AL_API *reg_phys)(ib_ci_pd_t *p_pd, const ib_phys_create_t *p_create,
					  uint64_t iova, uint32_t *p_lkey, ib_net32_t *p_rkey,
					  ib_ci_mr_t **pp_mr);
	/* Fails only with IB_RESOURCE_BUSY, while a window is bound to the region. */
	ib_api_status_t(AL_API *dereg_mr)(ib_ci_mr_t *p_mr);

	/* Optional, as a set. A type 2 window is bound to one QP, and freed by invalidation. */
	ib_api_status_t(AL_API *create_mw)(ib_ci_pd_t *p_pd, boolean_t is_type_2,
					   ib_net32_t *p_rkey, ib_ci_mw_t **pp_mw);
	/* Takes a place in the send queue, as post_send does, and never blocks. */
	ib_api_status_t(AL_API *bind_mw)(ib_ci_qp_t *p_qp, const ib_ci_bind_t *p_bind);
	void(AL_API *destroy_mw)(ib_ci_mw_t *p_mw);

	/* Optional, as a set. A limit is armed by modify_srq alone, and reads 0 once it has fired.
	 */
	ib_api_status_t(AL_API *create_srq)(ib_ci_pd_t *p_pd, uint32_t max_wr, uint32_t max_sge,
					    const ib_ci_sink_t *p_sink, ib_ci_srq_t **pp_srq);
	/* Either sets the limit, or, if the CA's attributes offer it, the size. */
	ib_api_status_t(AL_API *modify_srq)(ib_ci_srq_t *p_srq, ib_srq_attr_mask_t which,
					    uint32_t value);
	uint32_t(AL_API *query_srq_limit)(ib_ci_srq_t *p_srq);
	void(AL_API *destroy_srq)(ib_ci_srq_t *p_srq);

	/* There is no modify: the access layer creates another and destroys the first. */
	ib_api_status_t(AL_API *create_av)(ib_ci_pd_t *p_pd, const ib_av_attr_t *p_attr,
					   ib_ci_av_t **pp_av);
	void(AL_API *destroy_av)(ib_ci_av_t *p_av);

	ib_api_status_t(AL_API *create_cq)(ib_ci_ca_t *p_ca, const ib_ci_cq_create_t *p_create,
					   ib_ci_cq_t **pp_cq);
	/* Optional. IB_OVERFLOW if more completions wait than `size`. */
	ib_api_status_t(AL_API *resize_cq)(ib_ci_cq_t *p_cq, uint32_t size);
	void(AL_API *destroy_cq)(ib_ci_cq_t *p_cq);

	ib_api_status_t(AL_API *create_qp)(ib_ci_pd_t *p_pd, const ib_ci_qp_create_t *p_create,
					   ib_ci_qp_t **pp_qp);
	ib_api_status_t(AL_API *modify_qp)(ib_ci_qp_t *p_qp, const ib_ci_qp_attr_t *p_attr,
					   uint32_t changed);
	/* The device's own view, since it fails, drains and migrates a QP by itself. */
	ib_qp_state_t(AL_API *query_qp_state)(ib_ci_qp_t *p_qp);
	ib_apm_state_t(AL_API *query_apm_state)(ib_ci_qp_t *p_qp); /* optional */
	void(AL_API *destroy_qp)(ib_ci_qp_t *p_qp);
};

/* The adapter's side of an address vector in a checked request: the handle's first member. */
static inline ib_ci_av_t *ib_ci_av(ib_av_handle_t h_av)
{
	return *(ib_ci_av_t *const *)(const void *)h_av;
}

/*
 * Offers a CA to every AL instance, present and future. IB_UNSUPPORTED for another version of this
 * interface, IB_INVALID_GUID if the GUID is taken. After a failure the CA is still the caller's.
 */
AL_EXPORT ib_api_status_t AL_API ib_ci_register_ca(ib_ci_ca_t *p_ca);

/* Destroys every object on the CA, then calls its `close`. Blocks. */
AL_EXPORT void AL_API ib_ci_deregister_ca(ib_ci_ca_t *p_ca);

/* Finds a build's own devices and passes each to ib_ci_register_ca(). */
typedef ib_api_status_t(AL_API *ib_ci_pfn_load_t)(void);

/*
 * ib_open_al() is this call with the build's adapters. pfn_load, which may be NULL, runs when no
 * other instance is open. What it registers is deregistered if it fails, or when the last instance
 * closes.
 */
AL_EXPORT ib_api_status_t AL_API ib_ci_open_al(ib_ci_pfn_load_t pfn_load, ib_al_handle_t *ph_al);

#ifdef __cplusplus
}
#endif
