/* The QP state rules. */
#include "fixture.h"

MOCK_TEST(every_step_is_allowed_or_refused_as_documented)
{
	static const ib_qp_state_t states[] = { IB_QPS_RESET, IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS,
						IB_QPS_ERROR };
	/* A row for each state to start in, a column for each to ask for; '=' changes nothing. */
	static const char *const rules[] = { "yy--=", "yyy-y", "y--yy", "y--yy", "y---y" };

	for (size_t i = 0; i < 2 * 5 * 5; i++) {
		size_t from = i / 5 % 5, to = i % 5;
		ib_qp_handle_t qp = qp_in(i < 25 ? RC : UD, states[from]);
		char rule = rules[from][to];

		assert_int_equal(try_step(qp, states[to]),
				 rule == '-' ? IB_INVALID_QP_STATE : IB_SUCCESS);
		assert_int_equal(query_qp(qp).state, states[rule == 'y' ? to : from]);
		assert_status(try_step(qp, IB_QPS_INIT | IB_QPS_RTR), IB_INVALID_QP_STATE);
	}
}

MOCK_TEST(query_gives_back_every_setting_until_a_reset)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_RTS);
	ib_qp_attr_t attr = query_qp(qp);

	assert_ptr_equal(attr.h_pd, f.pd);
	assert_ptr_equal(attr.h_rq_cq, f.cq);
	assert_int_equal(attr.num, CL_HTON32(0x42));
	assert_int_equal(attr.sq_max_inline, MOCK_MAX_INLINE);
	assert_int_equal(attr.primary_port, 1);
	assert_int_equal(attr.pkey_index, 2);
	assert_int_equal(attr.access_ctrl, IB_AC_RDMA_READ);
	assert_int_equal(attr.qkey, 0);
	assert_int_equal(attr.rq_psn, CL_HTON32(0x222));
	assert_int_equal(attr.dest_num, CL_HTON32(0x333));
	assert_int_equal(attr.sq_psn, CL_HTON32(0x444));
	assert_int_equal(attr.resp_res, MOCK_MAX_READS);
	assert_int_equal(attr.init_depth, 3);
	assert_int_equal(attr.primary_av.dlid, CL_HTON16(9));
	assert_int_equal(attr.primary_av.conn.seq_err_retry_cnt, 6);
	assert_int_equal(attr.primary_av.conn.rnr_retry_cnt, 7);
	assert_int_equal(attr.primary_av.conn.local_ack_timeout, 14);
	assert_int_equal(mock.qp->attr.rnr_nak_timeout, 31);

	assert_ok(try_step(qp, IB_QPS_RESET));
	assert_int_equal(query_qp(qp).dest_num, 0);
	assert_int_equal(mock.qp->attr.port_num, 0);
}

MOCK_TEST(only_options_that_suit_the_step_and_type_count)
{
	ib_qp_mod_t mod = step_to(IB_QPS_RTS);

	mod.state.rts.opts =
		IB_MOD_QP_QKEY | IB_MOD_QP_ACCESS_CTRL | IB_MOD_QP_PKEY | IB_MOD_QP_PRIMARY_AV;
	mod.state.rts.qkey = 5;
	mod.state.rts.access_ctrl = IB_AC_RDMA_WRITE;
	assert_ok(ib_modify_qp(qp_in(RC, IB_QPS_RTS), &mod));
	assert_int_equal(mock.qp->changed, IB_CI_QP_ACCESS);
	assert_int_equal(mock.qp->attr.access, IB_AC_RDMA_WRITE);
	assert_ok(ib_modify_qp(qp_in(UD, IB_QPS_RTR), &mod));
	assert_int_equal(mock.qp->changed, IB_CI_QP_QKEY | IB_CI_QP_SQ_PSN);
	assert_int_equal(mock.qp->attr.qkey, 5);
}

static ib_api_status_t refusal(const ib_qp_mod_t *mod)
{
	ib_qp_state_t before = mod->req_state / 2;
	ib_qp_handle_t qp = qp_in(RC, before);
	ib_api_status_t status = ib_modify_qp(qp, mod);

	assert_int_equal(query_qp(qp).state, before);
	assert_ok(try_step(qp, mod->req_state));
	return status;
}

#define assert_step_refused(to, member, value, status)                                             \
	do {                                                                                       \
		ib_qp_mod_t mod = step_to(to);                                                     \
		mod.state.member = (value);                                                        \
		assert_status(refusal(&mod), status);                                              \
	} while (0)

MOCK_TEST(setting_out_of_range_is_refused_and_changes_nothing)
{
	assert_step_refused(IB_QPS_INIT, init.primary_port, 0, IB_INVALID_PORT);
	assert_step_refused(IB_QPS_INIT, init.primary_port, MOCK_PORTS + 1, IB_INVALID_PORT);
	assert_step_refused(IB_QPS_INIT, init.pkey_index, MOCK_PKEYS, IB_INVALID_PKEY);
	assert_step_refused(IB_QPS_INIT, init.access_ctrl, 0x20, IB_INVALID_PERMISSION);
	assert_step_refused(IB_QPS_RTR, rtr.dest_qp, CL_HTON32(0x1000000), IB_INVALID_SETTING);
	assert_step_refused(IB_QPS_RTR, rtr.primary_av.port_num, 0, IB_INVALID_PORT);
	assert_step_refused(IB_QPS_RTR, rtr.primary_av.conn.path_mtu, 0, IB_INVALID_SETTING);
	assert_step_refused(IB_QPS_RTR, rtr.primary_av.conn.path_mtu, IB_MTU_LEN_4096,
			    IB_INVALID_SETTING);
	assert_step_refused(IB_QPS_RTR, rtr.resp_res, MOCK_MAX_READS + 1, IB_INVALID_SETTING);
	assert_step_refused(IB_QPS_RTR, rtr.rnr_nak_timeout, 32, IB_INVALID_SETTING);
	assert_step_refused(IB_QPS_RTR, rtr.opts, IB_MOD_QP_PKEY, IB_INVALID_PKEY);
	assert_step_refused(IB_QPS_RTR, rtr.opts, IB_MOD_QP_RQ_DEPTH, IB_UNSUPPORTED);
	assert_step_refused(IB_QPS_RTS, rts.opts, IB_MOD_QP_SQ_DEPTH, IB_UNSUPPORTED);
	assert_step_refused(IB_QPS_RTS, rts.retry_cnt, 8, IB_INVALID_SETTING);
	assert_step_refused(IB_QPS_RTS, rts.rnr_retry_cnt, 8, IB_INVALID_SETTING);
	assert_step_refused(IB_QPS_RTS, rts.local_ack_timeout, 32, IB_INVALID_SETTING);
	assert_step_refused(IB_QPS_RTS, rts.init_depth, MOCK_MAX_READS + 1, IB_INVALID_SETTING);
}

MOCK_TEST(psn_keeps_its_low_24_bits)
{
	ib_qp_mod_t mod = step_to(IB_QPS_RTS);

	mod.state.rts.sq_psn = CL_HTON32(0x12345678);
	assert_ok(ib_modify_qp(qp_in(RC, IB_QPS_RTR), &mod));
	assert_int_equal(mock.qp->attr.sq_psn, CL_HTON32(0x345678));
}

MOCK_TEST(step_that_the_adapter_fails_changes_nothing)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_RTR);

	mock.fail_in = 1;
	assert_status(try_step(qp, IB_QPS_RTS), IB_ERROR);
	assert_int_equal(query_qp(qp).sq_psn, 0);
	assert_status(ib_post_send(qp, &(ib_send_wr_t){ 0 }, NULL), IB_INVALID_QP_STATE);
}

MOCK_TEST(rules_follow_the_state_that_the_device_is_in)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_RTR);

	mock.qp->attr.state = IB_QPS_ERROR;
	assert_int_equal(query_qp(qp).state, IB_QPS_ERROR);
	assert_status(try_step(qp, IB_QPS_RTS), IB_INVALID_QP_STATE);
	assert_ok(ib_post_send(qp, &(ib_send_wr_t){ 0 }, NULL));

	qp = qp_in(UD, IB_QPS_RTS);
	mock.qp->attr.state = IB_QPS_SQERR;
	assert_ok(try_step(qp, IB_QPS_RTS));
}

MOCK_TEST(datagram_service_goes_to_rts_or_changes_nothing)
{
	ib_dgrm_info_t info = { .port_guid = MOCK_GUID, .qkey = 5, .pkey_index = MOCK_PKEYS };
	ib_qp_handle_t qp = qp_in(UD, IB_QPS_ERROR);
	ib_qp_attr_t attr;

	assert_status(ib_init_dgrm_svc(qp, &info), IB_INVALID_GUID);
	info.port_guid = MOCK_PORT_GUID(MOCK_GUID, 2);
	assert_status(ib_init_dgrm_svc(qp, &info), IB_INVALID_PKEY);
	assert_int_equal(query_qp(qp).state, IB_QPS_ERROR);
	info.pkey_index = 1;
	assert_status(ib_init_dgrm_svc(qp_in(RC, IB_QPS_RESET), &info), IB_INVALID_PARAMETER);
	assert_ok(ib_init_dgrm_svc(qp, &info));
	attr = query_qp(qp);
	assert_int_equal(attr.state, IB_QPS_RTS);
	assert_int_equal(attr.primary_port, 2);
	assert_int_equal(attr.qkey, 5);
	assert_int_equal(attr.pkey_index, 1);
}
