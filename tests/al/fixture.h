/* What the access layer's tests share: an open mock CA, and short ways to make objects on it. */
#pragma once

#include "mock.h"
#include "waiting.h"

#include <string.h>

#define RC IB_QPT_RELIABLE_CONN
#define UD IB_QPT_UNRELIABLE_DGRM

/* A test that starts with `f` open, and fails if closing it leaves anything in the adapter. */
#define MOCK_TEST(name)                                                                            \
	static void name##_body(void);                                                             \
	BARE_TEST(name)                                                                            \
	{                                                                                          \
		fixture_run(name##_body);                                                          \
	}                                                                                          \
	static void name##_body(void)

extern struct fixture {
	ib_al_handle_t al;
	ib_ca_handle_t ca;
	ib_pd_handle_t pd;
	ib_cq_handle_t cq;
	char buffer[256];
} f;

void fixture_open(void);
void fixture_close(void);
void fixture_run(void (*test)(void));

/* Closes f.al ahead of fixture_close(). */
void close_al(void);

void AL_API ignore_completion(ib_cq_handle_t cq, void *context);

ib_ca_handle_t new_ca(void);
ib_pd_handle_t new_pd(ib_ca_handle_t ca);
ib_cq_handle_t new_cq(ib_pfn_comp_cb_t on_completion, ib_pfn_event_cb_t on_event, void *context);
ib_mr_handle_t new_mr(ib_pd_handle_t pd, void *address, size_t length);
ib_av_handle_t new_av(ib_pd_handle_t pd);
ib_qp_handle_t new_qp(ib_qp_type_t type, ib_cq_handle_t send_cq, ib_cq_handle_t recv_cq);

ib_api_status_t try_reg_mem(ib_pd_handle_t pd, void *address, uint64_t length, ib_access_t access);

/* Valid requests, for a test to use or spoil. Queues are 4 deep, with 3 segments. */
ib_qp_create_t qp_request(ib_qp_type_t type, ib_cq_handle_t send_cq, ib_cq_handle_t recv_cq);
ib_qp_mod_t step_to(ib_qp_state_t state);

ib_api_status_t try_step(ib_qp_handle_t qp, ib_qp_state_t state);

/* A QP on f.cq, taken by valid steps to a state. */
ib_qp_handle_t qp_in(ib_qp_type_t type, ib_qp_state_t state);
ib_qp_attr_t query_qp(ib_qp_handle_t qp);
