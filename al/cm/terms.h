/* What two sides agree for a connection's QP, and setting the QP to it. It needs the lock. */
#pragma once

#include "connection.h"
#include "path.h"

/* A first PSN that an earlier connection's stray packets are unlikely to have. */
uint32_t cm_terms_new_psn(void);

/* Checks a REQ against the CA, and gives its paths as seen from here. Returns 0, or a reason. */
ib_rej_status_t cm_terms_from_req(struct connection *connection, const struct cm_event *req,
				  ib_cm_req_rec_t *record);
void cm_terms_from_rep(struct connection *connection, const struct cm_msg *rep);

/* Checks an alternate path that either side offers, and gives its address. */
ib_api_status_t cm_terms_offer(const struct connection *connection, const ib_path_rec_t *path,
			       ib_av_attr_t *av);

/* The step to INIT, RTR or RTS. */
void cm_terms_step(const struct connection *connection, ib_qp_state_t state, ib_access_t access,
		   ib_qp_mod_t *mod);

/* Takes the QP, if there is one, to INIT. One that is there keeps its receives. */
ib_api_status_t cm_terms_init_qp(const struct connection *connection, ib_access_t access);

/* Takes the QP, if there is one, from INIT to RTS. */
ib_api_status_t cm_terms_start_qp(const struct connection *connection, ib_access_t access);

/* Makes it the alternate path of the QP, if there is one. */
ib_api_status_t cm_terms_load_offer(const struct connection *connection, const ib_av_attr_t *av);

/* Aims messages along the path that the QP is now on. */
void cm_terms_follow_qp(struct connection *connection);

void cm_terms_fail_qp(const struct connection *connection);
