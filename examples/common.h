/* What the examples that connect have in common: a port, and QPs on it. */
#pragma once

#include <iba/ib_al.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)

/* An IP-based service ID suits every adapter, and lets rdma_cm programs connect too. */
#define SERVICE_ID ib_cm_ip_service_id(IB_CM_IP_TCP, 7471)

struct port {
	ib_al_handle_t h_al;
	ib_ca_handle_t h_ca;
	ib_pd_handle_t h_pd;
	ib_net64_t guid;
	ib_gid_t gid;
};

/* The server's memory, and what its REP tells the client of it. */
struct board {
	char greeting[64], answer[64];
};

struct board_address {
	ib_net64_t vaddr;
	ib_net32_t rkey;
};

static inline void check(ib_api_status_t status, const char *call)
{
	if (status != IB_SUCCESS) {
		fprintf(stderr, "%s: %s\n", call, ib_get_err_str(status));
		exit(1);
	}
}

static inline void check_completion(const ib_wc_t *p_wc)
{
	if (p_wc->status != IB_WCS_SUCCESS) {
		fprintf(stderr, "a request failed: %s\n", ib_get_wc_status_str(p_wc->status));
		exit(1);
	}
}

/* Opens the first port that is active. */
static inline struct port open_port(void)
{
	struct port port;
	ib_net64_t ca_guid;
	uint32_t size = 0;

	CHECK(ib_open_al(&port.h_al));
	CHECK(ib_get_guid(port.h_al, IB_ANY_INDEX, IB_PNP_CA, IB_DEV_PORT_ACTIVE, &ca_guid));
	CHECK(ib_open_ca(port.h_al, ca_guid, NULL, NULL, &port.h_ca));
	CHECK(ib_alloc_pd(port.h_ca, IB_PDT_NORMAL, NULL, &port.h_pd));
	ib_query_ca(port.h_ca, NULL, &size);

	ib_ca_attr_t *p_attr = malloc(size);

	CHECK(ib_query_ca(port.h_ca, p_attr, &size));

	const ib_port_attr_t *p_port = p_attr->p_port_attr;

	while (p_port->link_state != IB_LINK_ACTIVE)
		p_port++;
	port.guid = p_port->port_guid;
	port.gid = p_port->p_gid_table[0];
	free(p_attr);
	return port;
}

static inline ib_cq_handle_t create_cq(const struct port *p_port, cl_waitobj_handle_t h_wait)
{
	ib_cq_create_t create = { .size = 8, .h_wait_obj = h_wait };
	ib_cq_handle_t h_cq;

	CHECK(ib_create_cq(p_port->h_ca, &create, NULL, NULL, &h_cq));
	return h_cq;
}

/* The connection manager's callbacks get `context` back as qp_context. */
static inline ib_qp_handle_t create_qp(const struct port *p_port, ib_cq_handle_t h_cq,
				       const void *context)
{
	ib_qp_create_t create = { .qp_type = IB_QPT_RELIABLE_CONN,
				  .sq_depth = 4,
				  .rq_depth = 4,
				  .sq_sge = 1,
				  .rq_sge = 1,
				  .h_sq_cq = h_cq,
				  .h_rq_cq = h_cq,
				  .sq_signaled = TRUE };
	ib_qp_handle_t h_qp;

	CHECK(ib_create_qp(p_port->h_pd, &create, context, NULL, &h_qp));
	return h_qp;
}

/* Sleeps until the CQ has a completion, which must be a success. */
static inline void complete(ib_cq_handle_t h_cq, cl_waitobj_handle_t h_wait)
{
	ib_wc_t wc = { .p_next = NULL }, *p_free = &wc, *p_done;
	ib_api_status_t status;

	while ((status = ib_poll_cq(h_cq, &p_free, &p_done)) == IB_NOT_FOUND) {
		CHECK(ib_rearm_cq(h_cq, FALSE));
		cl_waitobj_wait_on(h_wait, EVENT_NO_TIMEOUT, FALSE);
	}
	check(status, "ib_poll_cq");
	check_completion(&wc);
}

static inline void AL_API on_path(ib_query_rec_t *p_rec)
{
	CHECK(p_rec->status);
	CHECK(p_rec->result_cnt ? IB_SUCCESS : IB_NOT_FOUND);
	*(ib_path_rec_t *)p_rec->query_context = *ib_get_query_path_rec(p_rec->p_result_mad, 0);
	ib_put_mad(p_rec->p_result_mad);
}

static inline ib_path_rec_t find_path(const struct port *p_port, ib_gid_t target)
{
	ib_gid_pair_t ends = { p_port->gid, target };
	ib_path_rec_t path;
	ib_query_req_t query = { .query_type = IB_QUERY_PATH_REC_BY_GIDS,
				 .p_query_input = &ends,
				 .port_guid = p_port->guid,
				 .timeout_ms = 1000,
				 .retry_cnt = 3,
				 .flags = IB_FLAGS_SYNC,
				 .query_context = &path,
				 .pfn_query_cb = on_path };

	CHECK(ib_query(p_port->h_al, &query, NULL));
	return path;
}

static inline void AL_API on_rej(ib_cm_rej_rec_t *p_rec)
{
	if (p_rec->rej_status == IB_REJ_INVALID_SID)
		fprintf(stderr, "no server is listening there\n");
	else
		fprintf(stderr, "rejected, for reason %u\n", cl_ntoh16(p_rec->rej_status));
	exit(1);
}

/* Starts a connection. on_rep is to finish it. */
static inline void request(ib_qp_handle_t h_qp, ib_path_rec_t path, ib_pfn_cm_rep_cb_t on_rep)
{
	ib_cm_ip_hdr_t header;
	ib_cm_req_t req = { .svc_id = SERVICE_ID,
			    .p_primary_path = &path,
			    .p_req_pdata = (const uint8_t *)&header,
			    .req_length = sizeof(header),
			    .qp_type = IB_QPT_RELIABLE_CONN,
			    .h_qp = h_qp,
			    .init_depth = 1,
			    .retry_cnt = 7,
			    .rnr_retry_cnt = 7,
			    .max_cm_retries = 7,
			    .remote_resp_timeout = 19, /* 2 s */
			    .local_resp_timeout = 19,
			    .pfn_cm_rep_cb = on_rep,
			    .pfn_cm_rej_cb = on_rej };

	ib_cm_ip_hdr_init(&header, &path.sgid, 0, &path.dgid);
	CHECK(ib_cm_req(&req));
}
