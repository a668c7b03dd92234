/* Opens the mock CA, and makes objects on it. */
#include "fixture.h"

struct fixture f;

void fixture_open(void)
{
	mock_reset();
	assert_ok(ib_ci_open_al(mock_load, &f.al));
	f.ca = new_ca();
	f.pd = new_pd(f.ca);
	f.cq = new_cq(ignore_completion, NULL, NULL);
}

void close_al(void)
{
	assert_ok(ib_close_al(f.al));
	f.al = NULL;
}

void fixture_close(void)
{
	if (f.al)
		close_al();
	assert_int_equal(mock.objects, 0);
	assert_int_equal(mock.misuses, 0);
	assert_int_equal(mock.ca.closes, mock.loads);
}

static void close_after_failure(void *unused)
{
	ib_close_al(f.al);
	f.al = NULL;
}

void fixture_run(void (*test)(void))
{
	test_defer(close_after_failure, NULL);
	fixture_open();
	test();
	fixture_close();
}

void AL_API ignore_completion(ib_cq_handle_t cq, void *context)
{
}

ib_ca_handle_t new_ca(void)
{
	ib_ca_handle_t ca;

	assert_ok(ib_open_ca(f.al, MOCK_GUID, NULL, NULL, &ca));
	return ca;
}

ib_pd_handle_t new_pd(ib_ca_handle_t ca)
{
	ib_pd_handle_t pd;

	assert_ok(ib_alloc_pd(ca, IB_PDT_NORMAL, NULL, &pd));
	return pd;
}

ib_cq_handle_t new_cq(ib_pfn_comp_cb_t on_completion, ib_pfn_event_cb_t on_event, void *context)
{
	ib_cq_create_t create = { .size = 16, .pfn_comp_cb = on_completion };
	ib_cq_handle_t cq;

	assert_ok(ib_create_cq(f.ca, &create, context, on_event, &cq));
	return cq;
}

static ib_api_status_t reg_mem(ib_pd_handle_t pd, ib_mr_create_t create, ib_mr_handle_t *mr)
{
	ib_net32_t lkey, rkey;

	return ib_reg_mem(pd, &create, &lkey, &rkey, mr);
}

ib_api_status_t try_reg_mem(ib_pd_handle_t pd, void *address, uint64_t length, ib_access_t access)
{
	ib_mr_handle_t mr;

	return reg_mem(
		pd, (ib_mr_create_t){ .vaddr = address, .length = length, .access_ctrl = access },
		&mr);
}

ib_mr_handle_t new_mr(ib_pd_handle_t pd, void *address, size_t length)
{
	ib_mr_handle_t mr;

	assert_ok(reg_mem(pd, (ib_mr_create_t){ .vaddr = address, .length = length }, &mr));
	return mr;
}

ib_av_handle_t new_av(ib_pd_handle_t pd)
{
	ib_av_handle_t av;

	assert_ok(ib_create_av(pd, &(ib_av_attr_t){ .port_num = 1 }, &av));
	return av;
}

ib_qp_create_t qp_request(ib_qp_type_t type, ib_cq_handle_t send_cq, ib_cq_handle_t recv_cq)
{
	return (ib_qp_create_t){
		.qp_type = type,
		.sq_depth = 4,
		.rq_depth = 4,
		.sq_sge = 3,
		.rq_sge = 3,
		.h_sq_cq = send_cq,
		.h_rq_cq = recv_cq,
	};
}

ib_qp_handle_t new_qp(ib_qp_type_t type, ib_cq_handle_t send_cq, ib_cq_handle_t recv_cq)
{
	ib_qp_create_t create = qp_request(type, send_cq, recv_cq);
	ib_qp_handle_t qp;

	assert_ok(ib_create_qp(f.pd, &create, NULL, NULL, &qp));
	return qp;
}

/* Members that a step must not read are poisoned. */
ib_qp_mod_t step_to(ib_qp_state_t state)
{
	ib_qp_mod_t mod;

	memset(&mod, 0xee, sizeof(mod));
	mod.req_state = state;
	if (state == IB_QPS_INIT) {
		mod.state.init = (struct _qp_init){ 1, CL_HTON32(0x1111), 2, IB_AC_RDMA_READ };
	} else if (state == IB_QPS_RTR) {
		mod.state.rtr.rq_psn = CL_HTON32(0x222);
		mod.state.rtr.dest_qp = CL_HTON32(0x333);
		mod.state.rtr.primary_av = (ib_av_attr_t){ .port_num = 1,
							   .dlid = CL_HTON16(9),
							   .conn.path_mtu = IB_MTU_LEN_2048 };
		mod.state.rtr.resp_res = MOCK_MAX_READS;
		mod.state.rtr.rnr_nak_timeout = 31;
		mod.state.rtr.opts = 0;
	} else if (state == IB_QPS_RTS) {
		mod.state.rts.sq_psn = CL_HTON32(0x444);
		mod.state.rts.retry_cnt = 6;
		mod.state.rts.rnr_retry_cnt = 7;
		mod.state.rts.local_ack_timeout = 14;
		mod.state.rts.init_depth = 3;
		mod.state.rts.opts = 0;
	}
	return mod;
}

ib_api_status_t try_step(ib_qp_handle_t qp, ib_qp_state_t state)
{
	ib_qp_mod_t mod = step_to(state);

	return ib_modify_qp(qp, &mod);
}

ib_qp_handle_t qp_in(ib_qp_type_t type, ib_qp_state_t state)
{
	static const ib_qp_state_t route[] = { IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS, IB_QPS_ERROR };
	ib_qp_handle_t qp = new_qp(type, f.cq, f.cq);

	for (size_t i = 0; i < COUNT_OF(route) && route[i] <= state; i++)
		assert_ok(try_step(qp, route[i]));
	return qp;
}

ib_qp_attr_t query_qp(ib_qp_handle_t qp)
{
	ib_qp_attr_t attr;

	assert_ok(ib_query_qp(qp, &attr));
	return attr;
}
