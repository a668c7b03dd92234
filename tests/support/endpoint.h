/* Queue pairs on any host, and the steps that connect them. */
#pragma once

#include "cq.h"

#define TEST_QKEY CL_HTON32(0x11223344)
/* Near the end of the 24-bit range, so that every longer test crosses the wrap. */
#define TEST_PSN CL_HTON32(0xfffff0)
#define GRH_SIZE ((size_t)40)

struct endpoint {
	struct host *host;
	ib_qp_handle_t h_qp;
	ib_qp_attr_t attr; /* as created */
	struct cq send_cq, recv_cq;
	struct events *events;
	/* Where datagrams go. */
	ib_av_handle_t h_av;
	ib_net32_t remote_qp, remote_qkey;
};

/* The endpoints that most tests use: `a` is on `here` and `b` on `there`. */
struct pair {
	struct endpoint a, b;
};

struct pair rc_pair(void);
struct pair ud_pair(void);
struct pair pair_between(struct host *a, struct host *b, ib_qp_type_t type);

/* Another pair of the same type, on the same CQs. */
struct pair pair_beside(const struct pair *pair);

/* A connection whose `a` is on `there`, and whose `b` uses `cq` for both queues. */
struct pair pair_towards(struct cq cq);

ib_qp_create_t qp_create_args(struct cq send_cq, struct cq recv_cq, ib_qp_type_t type);

/* These leave the QP in RESET. */
struct endpoint endpoint_new(struct host *host, ib_qp_type_t type);
struct endpoint endpoint_on(struct cq send_cq, struct cq recv_cq, ib_qp_type_t type);

/* Takes both from RESET to RTS, aimed at each other. */
struct pair endpoints_connect(struct endpoint a, struct endpoint b);

/* Takes one from RESET to `state`, step by step. */
void endpoint_raise(struct endpoint *self, const struct endpoint *peer, ib_qp_state_t state);

/* The ib_modify_qp() argument that leads to `state`, for a test to alter. */
ib_qp_mod_t step_to(const struct endpoint *self, const struct endpoint *peer, ib_qp_state_t state);
ib_api_status_t endpoint_modify(const struct endpoint *self, ib_qp_mod_t mod);

/* For ERROR and RESET. */
void endpoint_force(const struct endpoint *self, ib_qp_state_t state);

ib_qp_attr_t endpoint_query(const struct endpoint *self);
void endpoint_destroy(const struct endpoint *self);

ib_av_attr_t path_between(const struct host *from, const struct host *to);

/* These say where later datagrams go. */
void endpoint_aim(struct endpoint *self, const struct endpoint *peer);
void endpoint_aim_along(struct endpoint *self, ib_av_attr_t path, ib_net32_t qp, ib_net32_t qkey);

#define assert_state(endpoint, expected) assert_soon(endpoint_query(endpoint).state == (expected))
