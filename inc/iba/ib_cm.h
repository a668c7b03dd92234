/*
 * The connection manager: it connects RC and UC QPs, and finds the UD QP behind a service (SIDR).
 *
 * These calls never wait for the peer, and may be made from callbacks. They copy what they are
 * given; private data that is too long for its message is IB_INVALID_SETTING. A time-out n stands
 * for 4.096 microseconds times 2 to the n. A callback that is not marked as required may be NULL.
 * Destroying a QP ends its connection, and tells the peer.
 */
#pragma once

#include <iba/ib_cm_event.h>
#include <iba/ib_wr.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IB_ALL_CAS 0
#define IB_ALL_PORTS 0
#define IB_ALL_LIDS 0
#define IB_ALL_PKEYS 0

/* The unanswered requests that a listen holds. Further ones get IB_REJ_INSUF_RESOURCES. */
#define IB_CM_BACKLOG 4096

typedef struct _ib_cm_listen {
	ib_net64_t svc_id;
	ib_net64_t ca_guid, port_guid; /* or IB_ALL_CAS, IB_ALL_PORTS */
	ib_net16_t lid, pkey;	       /* or IB_ALL_LIDS, IB_ALL_PKEYS */
	/* Unless NULL, only requests with these bytes at this offset of their private data. */
	uint8_t *p_compare_buffer;
	uint8_t compare_offset, compare_length;
	ib_pfn_cm_req_cb_t pfn_cm_req_cb; /* required */
	/* IB_QPT_UNRELIABLE_DGRM takes SIDR requests; either connected type takes both. */
	ib_qp_type_t qp_type;
	const void *sidr_context;
} ib_cm_listen_t;

/* What ib_cm_listen_t says, in the form that drivers keep it in. */
typedef struct _ib_cep_listen {
	ib_net64_t svc_id, port_guid;
	TO_LONG_PTR(uint8_t *, p_cmp_buf);
	uint8_t cmp_len, cmp_offset;
} ib_cep_listen_t;

typedef struct _ib_cm_req {
	ib_net64_t svc_id;
	ib_al_flags_t flags;	/* IB_FLAGS_SYNC is IB_UNSUPPORTED */
	uint8_t max_cm_retries; /* how often each message is sent again; at most 15 count */
	TO_LONG_PTR(ib_path_rec_t *, p_primary_path);
	TO_LONG_PTR(ib_pfn_cm_rep_cb_t, pfn_cm_rep_cb); /* required */
	TO_LONG_PTR(const uint8_t *, p_req_pdata);
	uint8_t req_length;
	ib_qp_type_t qp_type; /* the QP's; IB_QPT_UNRELIABLE_DGRM for SIDR, which needs no QP */
	TO_LONG_PTR(ib_qp_handle_t, h_qp);
	/* Peer to peer: what the peer's request must hold, as for a listen. */
	TO_LONG_PTR(uint8_t *, p_compare_buffer);
	uint8_t compare_offset, compare_length;
	uint8_t resp_res, init_depth; /* lowered to the CA's limits */
	uint8_t remote_resp_timeout;  /* how long the peer may take to answer */
	boolean_t flow_ctrl;
	uint8_t local_resp_timeout; /* how long this side may */
	uint8_t rnr_nak_timeout;
	uint8_t rnr_retry_cnt; /* for the peer's sends to this QP */
	uint8_t retry_cnt;
	TO_LONG_PTR(ib_path_rec_t *, p_alt_path);
	/*
	 * Set it to connect peer to peer: both sides call ib_cm_req() with one service ID. One then
	 * gets this callback, and answers with the same QP; the other gets the reply.
	 */
	TO_LONG_PTR(ib_pfn_cm_req_cb_t, pfn_cm_req_cb);
	TO_LONG_PTR(ib_pfn_cm_mra_cb_t, pfn_cm_mra_cb);
	TO_LONG_PTR(ib_pfn_cm_rej_cb_t, pfn_cm_rej_cb);
	/* The rest is for SIDR. Without pfn_cm_rej_cb, silence gives the status IB_SIDR_REJECT. */
	TO_LONG_PTR(ib_al_handle_t, h_al);
	TO_LONG_PTR(const void *, sidr_context);
	uint32_t timeout_ms; /* of each try; 0 is 1 s */
	ib_net16_t pkey;     /* 0 is the path's */
} ib_cm_req_t;

typedef struct _ib_cm_rep {
	ib_al_flags_t flags;
	TO_LONG_PTR(const uint8_t *, p_rep_pdata);
	uint8_t rep_length;
	TO_LONG_PTR(ib_qp_handle_t, h_qp); /* of the listener's instance; for SIDR, a UD QP */
	ib_qp_type_t qp_type;
	ib_access_t access_ctrl;
	uint32_t sq_depth, rq_depth; /* not read: a QP's depths cannot change */
	uint8_t init_depth;	     /* lowered to what the peer and the CA allow */
	uint8_t target_ack_delay;
	ib_cm_failover_t failover_accepted;
	boolean_t flow_ctrl;
	uint8_t rnr_nak_timeout;
	uint8_t rnr_retry_cnt; /* for the peer's sends to this QP */
	TO_LONG_PTR(ib_pfn_cm_rej_cb_t, pfn_cm_rej_cb);
	TO_LONG_PTR(ib_pfn_cm_mra_cb_t, pfn_cm_mra_cb);
	TO_LONG_PTR(ib_pfn_cm_rtu_cb_t, pfn_cm_rtu_cb);
	TO_LONG_PTR(ib_pfn_cm_lap_cb_t, pfn_cm_lap_cb);	  /* if NULL, a LAP is refused */
	TO_LONG_PTR(ib_pfn_cm_dreq_cb_t, pfn_cm_dreq_cb); /* if NULL, a DREQ is answered at once */
	/* Unless NULL, posted before the peer can send. */
	TO_LONG_PTR(ib_recv_wr_t *, p_recv_wr);
	TO_LONG_PTR(ib_recv_wr_t **, pp_recv_failure);
	/* The rest is for SIDR. */
	ib_sidr_status_t status;
	ib_class_port_info_t class_info;
} ib_cm_rep_t;

typedef struct _ib_cm_rtu {
	ib_access_t access_ctrl;
	uint32_t sq_depth, rq_depth; /* not read */
	const uint8_t *p_rtu_pdata;
	uint8_t rtu_length;
	ib_pfn_cm_apr_cb_t pfn_cm_apr_cb;   /* serves where ib_cm_lap() names none */
	ib_pfn_cm_dreq_cb_t pfn_cm_dreq_cb; /* if NULL, a DREQ is answered at once */
} ib_cm_rtu_t;

typedef struct _ib_cm_rej {
	ib_rej_status_t rej_status;
	ib_ari_t *p_ari;
	uint8_t ari_length;
	const uint8_t *p_rej_pdata;
	uint8_t rej_length;
} ib_cm_rej_t;

typedef struct _ib_cm_mra {
	uint8_t svc_timeout; /* how much longer the answer may take */
	TO_LONG_PTR(const uint8_t *, p_mra_pdata);
	uint8_t mra_length;
} ib_cm_mra_t;

typedef struct _ib_cm_lap {
	ib_al_flags_t flags;
	TO_LONG_PTR(const uint8_t *, p_lap_pdata);
	uint8_t lap_length;
	ib_qp_type_t qp_type;
	TO_LONG_PTR(ib_qp_handle_t, h_qp);
	uint8_t remote_resp_timeout;
	TO_LONG_PTR(ib_path_rec_t *, p_alt_path);
	ib_pfn_cm_apr_cb_t pfn_cm_apr_cb;
} ib_cm_lap_t;

typedef struct _ib_cm_apr {
	TO_LONG_PTR(const uint8_t *, p_apr_pdata);
	uint8_t apr_length;
	ib_qp_type_t qp_type;
	TO_LONG_PTR(ib_qp_handle_t, h_qp);
	ib_apr_status_t apr_status;
	uint8_t info_length;
	TO_LONG_PTR(const ib_apr_info_t *, p_info);
} ib_cm_apr_t;

typedef struct _ib_cm_dreq {
	ib_al_flags_t flags;
	uint8_t *p_dreq_pdata;
	uint8_t dreq_length;
	ib_qp_type_t qp_type;
	ib_qp_handle_t h_qp;
	ib_pfn_cm_drep_cb_t pfn_cm_drep_cb;
} ib_cm_dreq_t;

typedef struct _ib_cm_drep {
	uint8_t *p_drep_pdata;
	uint8_t drep_length;
} ib_cm_drep_t;

/* What the peer's REQ or REP said, beyond its record. */
typedef struct _ib_cm_peer {
	ib_net64_t svc_id, ca_guid; /* ca_guid is 0 where the system does not tell */
	ib_net32_t qpn;
	uint8_t resp_res, init_depth; /* the peer's own */
	uint8_t retry_cnt, rnr_retry_cnt;
	boolean_t srq;
} ib_cm_peer_t;

/*
 * Takes requests on the ports that are there now. IB_RESOURCE_BUSY if another process of the node
 * has the service ID on one of them, or if a listen of this process could match the same request.
 * IB_INVALID_GUID if no port fits. A request that meets no listen gets IB_REJ_INVALID_SID.
 */
AL_EXPORT ib_api_status_t AL_API ib_cm_listen(ib_al_handle_t h_al,
					      const ib_cm_listen_t *p_cm_listen,
					      const void *listen_context,
					      ib_listen_handle_t *ph_cm_listen);

/*
 * Rejects the requests that have not yet had their callback. Connections go on, and handles that
 * were given out can still be answered. See ib_pfn_destroy_cb_t.
 */
AL_EXPORT ib_api_status_t AL_API ib_cm_cancel(ib_listen_handle_t h_cm_listen,
					      ib_pfn_destroy_cb_t pfn_destroy_cb);

/*
 * Takes the QP to INIT, where receives may be posted, and sends a REQ. A QP that is in INIT keeps
 * its receives; any other is reset first. On success, either the REP or the REJ callback follows.
 * IB_INVALID_STATE if the QP has a connection; IB_INVALID_GID, IB_INVALID_LID or IB_INVALID_PKEY
 * if a path does not start at a port of its CA.
 */
AL_EXPORT ib_api_status_t AL_API ib_cm_req(const ib_cm_req_t *p_cm_req);

/*
 * Takes the QP to RTS, and sends a REP. On success, either the RTU or the REJ callback follows;
 * data may come sooner. A failure that lies in *p_cm_rep or its QP rejects the request, with
 * IB_REJ_INSUF_QP, and uses up the handle.
 */
AL_EXPORT ib_api_status_t AL_API ib_cm_rep(ib_cm_handle_t h_cm_req, const ib_cm_rep_t *p_cm_rep);

/* Takes the QP to RTS, and sends an RTU. A failure rejects the reply, as in ib_cm_rep(). */
AL_EXPORT ib_api_status_t AL_API ib_cm_rtu(ib_cm_handle_t h_cm_rep, const ib_cm_rtu_t *p_cm_rtu);

/* Refuses a REQ, a REP or a SIDR request. A QP that the connection has enters the error state. */
AL_EXPORT ib_api_status_t AL_API ib_cm_rej(ib_cm_handle_t h_cm, const ib_cm_rej_t *p_cm_rej);

/* Asks for more time to answer a REQ, a REP or a LAP. */
AL_EXPORT ib_api_status_t AL_API ib_cm_mra(ib_cm_handle_t h_cm, const ib_cm_mra_t *p_cm_mra);

/* Offers an alternate path. If the peer takes it, it is loaded before the APR callback. */
AL_EXPORT ib_api_status_t AL_API ib_cm_lap(const ib_cm_lap_t *p_cm_lap);

/* With IB_AP_SUCCESS, loads the offered path first. If that fails, the offer is refused. */
AL_EXPORT ib_api_status_t AL_API ib_cm_apr(ib_cm_handle_t h_cm_lap, const ib_cm_apr_t *p_cm_apr);

/*
 * Either side may disconnect. On success the DREP callback follows, once, also when both do so at
 * the same time. IB_INVALID_STATE unless the QP is connected, as when the peer's DREQ came first.
 */
AL_EXPORT ib_api_status_t AL_API ib_cm_dreq(const ib_cm_dreq_t *p_cm_dreq);

/* Takes the QP to the error state, which flushes it, and sends a DREP. It may then be reused. */
AL_EXPORT ib_api_status_t AL_API ib_cm_drep(ib_cm_handle_t h_cm_dreq,
					    const ib_cm_drep_t *p_cm_drep);

AL_EXPORT ib_api_status_t AL_API ib_cm_query_peer(ib_cm_handle_t h_cm, ib_cm_peer_t *p_peer);

/* Always IB_UNSUPPORTED. The request still needs its answer. */
AL_EXPORT ib_api_status_t AL_API ib_cm_handoff(ib_cm_handle_t h_cm_req, ib_net64_t svc_id);

#ifdef __cplusplus
}
#endif
