/*
 * MAD services, and their zero-copy calls: a program reads a MAD where it was received, and builds
 * one where it is sent from. ib_mad_element.h has the calls that are built on these.
 */
#pragma once

#include <iba/ib_mad_wire.h>
#include <iba/ib_qp.h>
#include <iba/ib_wc.h>
#include <iba/ib_wr.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _al_mad_svc *ib_mad_svc_handle_t;
typedef struct _al_mad_send *ib_mad_send_handle_t;
typedef struct _al_pool_key *ib_pool_key_t;

/* The most data in one MAD, not counting its header. */
#define IB_MAD_MAX_DATA_LEN (1U << 30)

typedef struct _ib_mad_peer {
	ib_av_attr_t av; /* port_num and `conn` are not read */
	ib_net32_t remote_qp, remote_qkey;
	uint16_t pkey_index;
} ib_mad_peer_t;

typedef struct _ib_mad_send_buf {
	/* Set by ib_create_send_mad(). Only data_len may change, and not to more than it was. */
	ib_mad_t *mad; /* the header, once, with all the data behind it */
	void *data;
	uint32_t hdr_len, data_len;

	uint64_t wr_id; /* comes back in the response's completion */
	ib_mad_peer_t addr;
	ib_send_opt_t send_opt; /* only IB_SEND_OPT_LOCAL counts */
	boolean_t resp_expected;
	/*
	 * There are retry_cnt + 1 tries of timeout_ms, which doubles at each while it is below
	 * max_timeout_ms. A timeout_ms of 0 is 1 s. RMPP waits as long, up to 2 s, for an ACK; with
	 * a retry_cnt of 0 it still resends five times.
	 */
	uint32_t timeout_ms, max_timeout_ms, retry_cnt;

	/*
	 * Set at completion: IB_WCS_SUCCESS, IB_WCS_TIMEOUT_RETRY_ERR, IB_WCS_CANCELED,
	 * IB_WCS_LOCAL_OP_ERR if the adapter refused the packet, IB_WCS_LOCAL_LEN_ERR if the
	 * response is past the service's limits, or IB_WCS_REM_ABORT_ERR if either end broke RMPP
	 * off.
	 */
	ib_wc_status_t status;
	uint8_t rmpp_status; /* why RMPP ended the send, or 0 */
} ib_mad_send_buf_t;

/* One packet, where it was received. */
typedef struct _ib_mad_recv_buf {
	struct _ib_mad_recv_buf *p_next;
	ib_grh_t *grh; /* means something only with IB_RECV_OPT_GRH_VALID */
	ib_mad_t *mad; /* 256 bytes */
} ib_mad_recv_buf_t;

typedef struct _ib_mad_recv_wc {
	/* The first packet's. In a response wr_id is the request's; otherwise it is 0. */
	ib_wc_t *wc;
	ib_mad_recv_buf_t *recv_buf; /* one a segment, in order */
	uint32_t mad_len;	     /* the header, once, and all the data */
	uint32_t hdr_len;	     /* what each segment repeats; 0 without RMPP */
} ib_mad_recv_wc_t;

/*
 * A process's MAD callbacks run one at a time, in order, on a library thread. A slow one delays the
 * others, but no ACK, resend or ib_call_mad(). The buffer is the program's, to free at any time.
 */
typedef void(AL_API *ib_pfn_mad_sent_cb_t)(ib_mad_svc_handle_t h_mad_svc, void *context,
					   ib_mad_send_buf_t *p_send);
typedef void(AL_API *ib_pfn_mad_received_cb_t)(ib_mad_svc_handle_t h_mad_svc, void *context,
					       ib_mad_recv_wc_t *p_recv);

typedef enum _ib_mad_svc_type {
	IB_MAD_SVC_DEFAULT, /* RMPP in the classes for which the standard has it */
	IB_MAD_SVC_RMPP,    /* RMPP in any class */
	IB_MAD_SVC_RAW	    /* single packets as they come: no matching, retries or RMPP */
} ib_mad_svc_type_t;

/* What the first segment's PayloadLength counts. Either is accepted from a peer, and so is 0. */
typedef enum _ib_rmpp_paylen {
	IB_RMPP_PAYLEN_VALID_BYTES,
	IB_RMPP_PAYLEN_WHOLE_SEGMENTS
} ib_rmpp_paylen_t;

/* Zero picks the default. */
typedef struct _ib_rmpp_opts {
	ib_rmpp_paylen_t paylen;
	uint32_t window; /* segments that a peer may send ahead: 64; at most 256 */
	/* Of one receive: 16 MiB. All unfinished ones may hold twice this. */
	uint32_t max_data_len;
	uint32_t max_transfers; /* unfinished receives, not counting responses: 256 */
	/* The wait for a segment: 10 s; at most 1,000 s. A transfer gets four. */
	uint32_t stall_ms;
} ib_rmpp_opts_t;

typedef struct _ib_mad_svc_attr {
	void *context;
	ib_pfn_mad_sent_cb_t pfn_sent_cb;	  /* if NULL, the library frees a finished send */
	ib_pfn_mad_received_cb_t pfn_received_cb; /* may be NULL if only ib_call_mad() receives */
	ib_mad_svc_type_t svc_type;
	/* The requests to receive; none if no method is set. Any class may be sent. */
	uint8_t mgmt_class, class_ver;
	uint32_t oui;		 /* classes 0x30 to 0x4f only; 0 is every OUI */
	uint64_t method_mask[2]; /* method m is bit m % 64 of word m / 64 */
	ib_rmpp_opts_t rmpp;
} ib_mad_svc_attr_t;

/* Counts of packets, on the service's QP and port, for all of this process's services there. */
typedef struct _ib_mad_counters {
	uint64_t sent, received;
	uint64_t retries;      /* time-outs that led to a resend */
	uint64_t busy;	       /* responses with the Busy status */
	uint64_t malformed;    /* short, of another base version or QP, or with a bad RMPP header */
	uint64_t unmatched;    /* responses and RMPP packets for which nothing was waiting */
	uint64_t unclaimed;    /* requests that no service takes */
	uint64_t repeated;     /* RMPP segments that were already there, or outside the window */
	uint64_t overflowed;   /* dropped or stopped at a limit */
	uint64_t rmpp_aborted; /* transfers, either way, that ended before their last ACK */
} ib_mad_counters_t;

typedef struct _ib_mad_svc_info {
	uint32_t tid_high; /* the upper half of the service's transaction IDs, in host order */
	ib_rmpp_opts_t rmpp;
	ib_mad_counters_t counters;
} ib_mad_svc_info_t;

/*
 * Gives a share of a port's QP0 or QP1, ready for services. Only qp_type is read, which is
 * IB_QPT_QP0_ALIAS or IB_QPT_QP1_ALIAS, and the CQs, which must be NULL. p_pool_key, unless NULL,
 * gets a key for ib_get_mad() that ends with the QP. IB_INVALID_GUID if the CA lacks the port.
 */
AL_EXPORT ib_api_status_t AL_API ib_get_spl_qp(ib_pd_handle_t h_pd, ib_net64_t port_guid,
					       ib_qp_create_t *p_qp_create, const void *qp_context,
					       ib_pfn_event_cb_t pfn_qp_event_cb,
					       ib_pool_key_t *p_pool_key, ib_qp_handle_t *ph_qp);

/*
 * Opens a service on an alias QP or one of type IB_QPT_MAD. IB_RESOURCE_BUSY if another service of
 * the node, in any process, has one of the methods.
 */
AL_EXPORT ib_api_status_t AL_API ib_open_mad_svc(ib_qp_handle_t h_qp,
						 const ib_mad_svc_attr_t *p_attr,
						 ib_mad_svc_handle_t *ph_mad_svc);

/*
 * Destroying the QP does this too. Sends that are left complete, the unfinished ones with
 * IB_WCS_CANCELED, on the thread that does the destroying. See ib_pfn_destroy_cb_t.
 */
AL_EXPORT ib_api_status_t AL_API ib_close_mad_svc(ib_mad_svc_handle_t h_mad_svc,
						  ib_pfn_destroy_cb_t pfn_destroy_cb);

/* Applies to transfers that start from now on. IB_INVALID_SETTING for a value out of range. */
AL_EXPORT ib_api_status_t AL_API ib_set_mad_svc_rmpp(ib_mad_svc_handle_t h_mad_svc,
						     const ib_rmpp_opts_t *p_opts);

AL_EXPORT ib_api_status_t AL_API ib_query_mad_svc(ib_mad_svc_handle_t h_mad_svc,
						  ib_mad_svc_info_t *p_info);

/*
 * Gives a zeroed buffer, addressed to the QP and Q_Key of the service's own kind, that any service
 * of the instance may send, any number of times. Without RMPP the lengths add up to at most 256.
 * With it, hdr_len is ib_class_rmpp_hdr_size() of the class, and the RMPP header is filled in.
 */
AL_EXPORT ib_api_status_t AL_API ib_create_send_mad(ib_mad_svc_handle_t h_mad_svc,
						    boolean_t rmpp_active, uint32_t hdr_len,
						    uint32_t data_len, ib_mad_send_buf_t **pp_send);

/* IB_RESOURCE_BUSY while it is posted. ib_close_al() frees those that are left. */
AL_EXPORT ib_api_status_t AL_API ib_free_send_mad(ib_mad_send_buf_t *p_send);

/*
 * Never blocks, unless with IB_SEND_OPT_LOCAL. On success the buffer is the library's, which does
 * not write to the MAD, until its one completion; a response is delivered just before that.
 *
 * On the wire a request has the service's tid_high, and in its response that half is zero. It is
 * matched by ID, class and source. A Busy response is not delivered: the request goes again after a
 * pause. IB_RESOURCE_BUSY if an RMPP transfer with this ID, class and method is on its way there.
 */
AL_EXPORT ib_api_status_t AL_API ib_post_send_mad(ib_mad_svc_handle_t h_mad_svc,
						  ib_mad_send_buf_t *p_send);

/*
 * Sends, and waits for the end of it, on any thread and with no callback. If pp_response is not
 * NULL a response is expected, whatever resp_expected says. The call returns IB_TIMEOUT,
 * IB_CANCELED, IB_REMOTE_ERROR, IB_OVERFLOW or IB_ERROR as the buffer's status has it.
 */
AL_EXPORT ib_api_status_t AL_API ib_call_mad(ib_mad_svc_handle_t h_mad_svc,
					     ib_mad_send_buf_t *p_send,
					     ib_mad_recv_wc_t **pp_response);

/* The send completes with IB_WCS_CANCELED. IB_NOT_FOUND if it is already over. */
AL_EXPORT ib_api_status_t AL_API ib_cancel_send_mad(ib_mad_svc_handle_t h_mad_svc,
						    ib_mad_send_buf_t *p_send);

/* Gives the way back to a MAD's sender. */
AL_EXPORT void AL_API ib_get_mad_reply_addr(const ib_mad_recv_wc_t *p_recv, ib_mad_peer_t *p_addr);

/* Copies the header and all the data, mad_len bytes. IB_INSUFFICIENT_MEMORY if `size` is less. */
AL_EXPORT ib_api_status_t AL_API ib_coalesce_recv_mad(const ib_mad_recv_wc_t *p_recv, void *p_buf,
						      size_t size);

/* NULL is allowed. A receive outlives its service; ib_close_al() frees those that are left. */
AL_EXPORT void AL_API ib_free_recv_mad(ib_mad_recv_wc_t *p_recv);

/*
 * Puts a request to the port's own agent, and waits for the answer, whose status may be an error.
 * Both buffers have 256 bytes, and they may be the same.
 */
AL_EXPORT ib_api_status_t AL_API ib_local_mad(ib_ca_handle_t h_ca, uint8_t port_num,
					      const void *p_mad_in, void *p_mad_out);

#ifdef __cplusplus
}
#endif
