/* A connection as the program knows it, and the object that it belongs to. */
#pragma once

#include "../callback.h"
#include "agent.h"

#include <iba/ib_cep.h>

/*
 * Stands for a QP, or for an instance on one CA: the instance has the connections that have no QP.
 * It is a child of that and of the agent, runs its connections' callbacks, and ends them with it.
 * An ib_cep_handle_t is one too: a child of its instance, with no QP.
 */
struct cm_owner {
	struct object object;
	struct cm_agent *agent;
	struct _ib_al *al;
	struct _ib_qp *qp;
	ib_cep_qp_t told; /* what messages say of the QP */
	struct stream stream;
	cl_qlist_t connections;
	struct table_entry by_instance;
	struct callback on_data;
	atomic_bool data_came;
};

struct cm_callbacks {
	ib_pfn_cm_req_cb_t req;
	ib_pfn_cm_rep_cb_t rep;
	ib_pfn_cm_rtu_cb_t rtu;
	ib_pfn_cm_rej_cb_t rej;
	ib_pfn_cm_mra_cb_t mra;
	ib_pfn_cm_lap_cb_t lap;
	ib_pfn_cm_apr_cb_t apr;
	ib_pfn_cm_dreq_cb_t dreq;
	ib_pfn_cm_drep_cb_t drep;
};

/* What the two sides have so far agreed for the QP. */
struct cm_terms {
	ib_qp_type_t type;
	ib_av_attr_t av, alt_av; /* alt_av.port_num is 0 if there is none */
	uint16_t pkey_index;
	ib_net16_t pkey;
	uint32_t sq_psn, rq_psn;
	uint8_t resp_res, init_depth, rnr_nak_timeout;
};

struct connection {
	struct cm_conn conn;
	struct cm_agent *agent;
	struct cm_owner *owner; /* NULL once the program is to hear no more */
	cl_list_item_t in_owner;
	struct table_entry by_handle;
	const void *context;
	struct cm_callbacks callbacks;
	ib_pfn_cm_apr_cb_t default_apr;
	struct cm_terms terms;
	ib_av_attr_t own_offer, peer_offer; /* the path in the last LAP of each side */
	ib_cm_peer_t peer;

	/* While a request is unanswered: the listen that it came to, if that is still there. */
	struct _al_listen *listen;
	cl_list_item_t in_listen;
	bool is_announced;
	/* While it waits for its peer's REQ. */
	struct cm_filter *filter;
};

void cm_connections_init(void);

/* The rest needs the lock. These two find the owner, or make it. */
ib_api_status_t cm_owner_for_qp(struct cm_agent *agent, struct _ib_qp *qp,
				struct cm_owner **result);
ib_api_status_t cm_owner_for_al(struct cm_agent *agent, struct _ib_al *al,
				struct cm_owner **result);

extern const struct object_type cep_type;

/* NULL if the owner has none. */
struct connection *cm_first_connection(struct cm_owner *owner);

/* That of a QP, or NULL. */
struct connection *cm_connection_of_qp(struct _ib_qp *qp);
struct connection *cm_connection_of_handle(ib_cm_handle_t handle);
ib_cm_handle_t cm_connection_handle(const struct connection *connection);

/* NULL without memory. Until the machine has adopted it, cm_connection_free() undoes this. */
struct connection *cm_connection_new(struct cm_owner *owner);
void cm_connection_free(struct cm_conn *conn);

void cm_connection_move(struct connection *connection, struct cm_owner *owner);

/* Takes it out of its listen's backlog, and stops it waiting for a peer's REQ. */
void cm_connection_stop_waiting(struct connection *connection);

/* Its handles stop working, and its QP is free for another. */
void cm_connection_disown(struct connection *connection);

/* Disowns it, and says to the peer what it takes to end it. */
void cm_connection_abandon(struct connection *connection, ib_rej_status_t reason);

static inline struct connection *connection_of(const struct cm_conn *conn)
{
	return (struct connection *)conn;
}

/* The QP's, or the endpoint's. */
static inline const void *cm_owner_context(const struct cm_owner *owner)
{
	return owner->qp ? ((const struct object *)owner->qp)->context : owner->object.context;
}
