/* What creation refuses, and what the objects say of themselves. */
#include "fixture.h"

#include <iba/ib_ci_mad.h>

static void assert_refused_as_al_ca_and_pd(void *bad)
{
	uint32_t size = 0;

	assert_status(ib_close_al(bad), IB_INVALID_AL_HANDLE);
	assert_status(ib_open_ca(bad, MOCK_GUID, NULL, NULL, &f.ca), IB_INVALID_AL_HANDLE);
	assert_status(ib_get_ca_guids(bad, NULL, NULL), IB_INVALID_AL_HANDLE);
	assert_status(ib_get_ca_by_gid(bad, NULL, NULL), IB_INVALID_AL_HANDLE);
	assert_status(ib_get_guid(bad, 0, IB_PNP_CA, 0, NULL), IB_INVALID_AL_HANDLE);
	assert_status(ib_query_ca_by_guid(bad, MOCK_GUID, NULL, &size), IB_INVALID_AL_HANDLE);
	assert_status(ib_query_ca_info(bad, MOCK_GUID, NULL), IB_INVALID_AL_HANDLE);
	assert_status(ib_close_ca(bad, NULL), IB_INVALID_CA_HANDLE);
	assert_status(ib_query_ca(bad, NULL, &size), IB_INVALID_CA_HANDLE);
	assert_status(ib_alloc_pd(bad, IB_PDT_NORMAL, NULL, &f.pd), IB_INVALID_CA_HANDLE);
	assert_status(ib_create_cq(bad, NULL, NULL, NULL, NULL), IB_INVALID_CA_HANDLE);
	assert_status(ib_alloc_mem(bad, 1, NULL), IB_INVALID_CA_HANDLE);
	assert_status(ib_free_mem(bad, NULL), IB_INVALID_CA_HANDLE);
	assert_status(ib_dealloc_pd(bad, NULL), IB_INVALID_PD_HANDLE);
	assert_status(try_reg_mem(bad, f.buffer, 1, 0), IB_INVALID_PD_HANDLE);
	assert_status(ib_create_av_ctx(bad, NULL, 1, NULL), IB_INVALID_PD_HANDLE);
	assert_status(ib_create_qp(bad, NULL, NULL, NULL, NULL), IB_INVALID_PD_HANDLE);
}

static void assert_refused_as_mr_av_cq_and_qp(void *bad)
{
	assert_status(ib_query_mr(bad, NULL), IB_INVALID_MR_HANDLE);
	assert_status(ib_dereg_mr(bad), IB_INVALID_MR_HANDLE);
	assert_status(ib_query_av(bad, NULL, NULL), IB_INVALID_AV_HANDLE);
	assert_status(ib_modify_av(bad, NULL), IB_INVALID_AV_HANDLE);
	assert_status(ib_destroy_av_ctx(bad, 1), IB_INVALID_AV_HANDLE);
	assert_status(ib_modify_cq(bad, NULL), IB_INVALID_CQ_HANDLE);
	assert_status(ib_query_cq(bad, NULL), IB_INVALID_CQ_HANDLE);
	assert_status(ib_poll_cq(bad, NULL, NULL), IB_INVALID_CQ_HANDLE);
	assert_status(ib_peek_cq(bad, NULL), IB_INVALID_CQ_HANDLE);
	assert_status(ib_rearm_cq(bad, FALSE), IB_INVALID_CQ_HANDLE);
	assert_status(ib_rearm_n_cq(bad, 1), IB_INVALID_CQ_HANDLE);
	assert_status(ib_destroy_cq(bad, NULL), IB_INVALID_CQ_HANDLE);
	assert_status(ib_query_qp(bad, NULL), IB_INVALID_QP_HANDLE);
	assert_status(ib_modify_qp(bad, NULL), IB_INVALID_QP_HANDLE);
	assert_status(ib_init_dgrm_svc(bad, NULL), IB_INVALID_QP_HANDLE);
	assert_status(ib_post_send(bad, NULL, NULL), IB_INVALID_QP_HANDLE);
	assert_status(ib_post_recv(bad, NULL, NULL), IB_INVALID_QP_HANDLE);
	assert_status(ib_destroy_qp(bad, NULL), IB_INVALID_QP_HANDLE);
}

MOCK_TEST(null_or_wrong_kind_handle_gets_its_own_status)
{
	assert_refused_as_al_ca_and_pd(NULL);
	assert_refused_as_al_ca_and_pd(f.cq);
	assert_refused_as_mr_av_cq_and_qp(NULL);
	assert_refused_as_mr_av_cq_and_qp(f.pd);
}

MOCK_TEST(missing_pointer_is_an_invalid_parameter)
{
	ib_qp_handle_t qp = qp_in(IB_QPT_UNRELIABLE_DGRM, IB_QPS_RTS);
	ib_av_handle_t av = new_av(f.pd);
	const ib_api_status_t statuses[] = {
		ib_ci_open_al(NULL, NULL),
		ib_ci_register_ca(NULL),
		ib_get_ca_guids(f.al, NULL, NULL),
		ib_get_port_by_gid(f.al, NULL, NULL),
		ib_get_guid(f.al, 0, IB_PNP_CA, 0, NULL),
		ib_query_ca_by_guid(f.al, MOCK_GUID, NULL, NULL),
		ib_query_ca_info(f.al, MOCK_GUID, NULL),
		ib_open_ca(f.al, MOCK_GUID, NULL, NULL, NULL),
		ib_query_ca(f.ca, NULL, NULL),
		ib_alloc_mem(f.ca, 1, NULL),
		ib_free_mem(f.ca, NULL),
		ib_alloc_pd(f.ca, IB_PDT_NORMAL, NULL, NULL),
		ib_reg_mem(f.pd, NULL, NULL, NULL, NULL),
		ib_query_mr(new_mr(f.pd, f.buffer, 1), NULL),
		ib_create_av(f.pd, NULL, NULL),
		ib_query_av(av, NULL, NULL),
		ib_modify_av(av, NULL),
		ib_create_cq(f.ca, NULL, NULL, NULL, NULL),
		ib_modify_cq(f.cq, NULL),
		ib_query_cq(f.cq, NULL),
		ib_peek_cq(f.cq, NULL),
		ib_poll_cq(f.cq, NULL, NULL),
		ib_create_qp(f.pd, NULL, NULL, NULL, NULL),
		ib_query_qp(qp, NULL),
		ib_modify_qp(qp, NULL),
		ib_init_dgrm_svc(qp, NULL),
		ib_post_send(qp, NULL, NULL),
		ib_post_recv(qp, NULL, NULL),
	};

	for (size_t i = 0; i < COUNT_OF(statuses); i++)
		assert_status(statuses[i], IB_INVALID_PARAMETER);
}

MOCK_TEST(region_needs_a_range_and_consistent_rights)
{
	assert_status(try_reg_mem(f.pd, NULL, 1, 0), IB_INVALID_PARAMETER);
	assert_status(try_reg_mem(f.pd, f.buffer, 0, 0), IB_INVALID_PARAMETER);
	assert_status(try_reg_mem(f.pd, f.buffer, UINT64_MAX, 0), IB_INVALID_PARAMETER);
	assert_status(try_reg_mem(f.pd, f.buffer, MOCK_MAX_REGION + 1, 0), IB_INVALID_SETTING);
	assert_status(try_reg_mem(f.pd, f.buffer, 1, IB_AC_RDMA_WRITE), IB_INVALID_PERMISSION);
	assert_status(try_reg_mem(f.pd, f.buffer, 1, IB_AC_ATOMIC), IB_INVALID_PERMISSION);
	assert_status(try_reg_mem(f.pd, f.buffer, 1, 0x20), IB_INVALID_PERMISSION);
	assert_ok(try_reg_mem(f.pd, f.buffer, MOCK_MAX_REGION, IB_AC_RDMA_READ));
}

MOCK_TEST(region_reports_its_bounds_and_keys)
{
	ib_mr_attr_t attr;

	assert_ok(ib_query_mr(new_mr(f.pd, f.buffer + 3, 10), &attr));
	assert_ptr_equal(attr.h_pd, f.pd);
	assert_int_equal(attr.local_lb, (uintptr_t)(f.buffer + 3));
	assert_int_equal(attr.local_ub, (uintptr_t)(f.buffer + 13));
	assert_int_equal(attr.remote_ub, 0);
	assert_int_equal(attr.lkey, 0x1234);
	assert_int_equal(attr.rkey, CL_HTON32(0x5678));
}

MOCK_TEST(refused_address_leaves_the_vector_as_it_was)
{
	ib_av_handle_t av = new_av(f.pd);
	ib_ci_av_t *first = ib_ci_av(av);
	ib_av_attr_t attr;
	ib_pd_handle_t pd;

	assert_status(ib_modify_av(av, &(ib_av_attr_t){ .port_num = 0 }), IB_INVALID_PORT);
	assert_status(ib_modify_av(av, &(ib_av_attr_t){ .port_num = 3 }), IB_INVALID_PORT);
	assert_status(ib_modify_av(av, &(ib_av_attr_t){ .port_num = 2 }), IB_INVALID_SETTING);
	attr = (ib_av_attr_t){ .port_num = 2, .grh_valid = TRUE, .sl = 16 };
	assert_status(ib_modify_av(av, &attr), IB_INVALID_SETTING);
	attr.sl = 15;
	mock.fail_in = 2;
	assert_status(ib_modify_av(av, &attr), IB_ERROR);
	assert_ptr_equal(ib_ci_av(av), first);

	assert_ok(ib_modify_av(av, &attr));
	assert_ptr_not_equal(ib_ci_av(av), first);
	attr.sl = 0;
	assert_ok(ib_query_av(av, &attr, &pd));
	assert_int_equal(attr.sl, 15);
	assert_ptr_equal(pd, f.pd);
}

MOCK_TEST(cq_needs_a_size_and_one_means_of_notification)
{
	ib_cq_create_t create = { .size = 1 };
	ib_cq_handle_t cq;

	assert_status(ib_create_cq(f.ca, &create, NULL, NULL, &cq), IB_INVALID_SETTING);
	create = (ib_cq_create_t){ 1, ignore_completion, &create };
	assert_status(ib_create_cq(f.ca, &create, NULL, NULL, &cq), IB_INVALID_SETTING);
	create = (ib_cq_create_t){ 0, ignore_completion, NULL };
	assert_status(ib_create_cq(f.ca, &create, NULL, NULL, &cq), IB_INVALID_CQ_SIZE);
	create.size = MOCK_MAX_CQES + 1;
	assert_status(ib_create_cq(f.ca, &create, NULL, NULL, &cq), IB_INVALID_CQ_SIZE);
	create.size = MOCK_MAX_CQES - 1;
	assert_ok(ib_create_cq(f.ca, &create, NULL, NULL, &cq));
	assert_int_equal(create.size, MOCK_MAX_CQES);
}

MOCK_TEST(arming_follows_the_present_capacity)
{
	uint32_t size = 31;

	assert_status(ib_rearm_n_cq(f.cq, 0), IB_INVALID_PARAMETER);
	assert_status(ib_rearm_n_cq(f.cq, 17), IB_INVALID_PARAMETER);
	assert_ok(ib_modify_cq(f.cq, &size));
	assert_int_equal(size, 32);
	assert_ok(ib_rearm_n_cq(f.cq, 32));
	assert_int_equal(mock.cq->armed_for, 32);
	assert_ok(ib_rearm_cq(f.cq, TRUE));
	assert_int_equal(mock.cq->armed_for, 0);
	assert_ok(ib_rearm_cq(f.cq, FALSE));
	assert_int_equal(mock.cq->armed_for, 1);

	size = 8;
	mock.ca.ci.info.features = 0;
	assert_status(ib_modify_cq(f.cq, &size), IB_UNSUPPORTED);
	assert_ok(ib_query_cq(f.cq, &size));
	assert_int_equal(size, 32);
}

MOCK_TEST(poll_with_no_free_entry_leaves_no_done_list)
{
	ib_wc_t wc = { 0 };
	ib_wc_t *free_list = NULL, *done_list = &wc;

	assert_status(ib_poll_cq(f.cq, &free_list, &done_list), IB_INVALID_PARAMETER);
	assert_null(done_list);
	free_list = &wc;
	assert_status(ib_poll_cq(f.cq, &free_list, &done_list), IB_NOT_FOUND);
}

#define assert_qp_refused(member, value, status)                                                   \
	do {                                                                                       \
		ib_qp_create_t request = qp_request(RC, f.cq, f.cq);                               \
		ib_qp_handle_t qp;                                                                 \
		request.member = (value);                                                          \
		assert_status(ib_create_qp(f.pd, &request, NULL, NULL, &qp), status);              \
	} while (0)

MOCK_TEST(qp_past_a_limit_gets_that_limits_status)
{
	assert_qp_refused(qp_type, IB_QPT_QP1, IB_INVALID_SETTING);
	assert_qp_refused(h_sq_cq, NULL, IB_INVALID_CQ_HANDLE);
	assert_qp_refused(h_rq_cq, (void *)f.pd, IB_INVALID_CQ_HANDLE);
	assert_qp_refused(h_srq, (void *)f.cq, IB_INVALID_SRQ_HANDLE);
	assert_qp_refused(sq_depth, MOCK_MAX_WRS + 1, IB_INVALID_MAX_WRS);
	assert_qp_refused(rq_depth, MOCK_MAX_WRS + 1, IB_INVALID_MAX_WRS);
	assert_qp_refused(sq_sge, MOCK_MAX_SGES + 1, IB_INVALID_MAX_SGE);
	assert_qp_refused(rq_sge, MOCK_MAX_SGES + 1, IB_INVALID_MAX_SGE);
	assert_qp_refused(sq_max_inline, MOCK_MAX_INLINE + 1, IB_INVALID_SETTING);
	f.ca = new_ca();
	assert_qp_refused(h_rq_cq, new_cq(ignore_completion, NULL, NULL), IB_INVALID_CQ_HANDLE);
}

static ib_api_status_t AL_API echo_objects(ib_ci_ca_t *ca, void *const *objects, uint32_t count,
					   ib_ci_op_t *op)
{
	memcpy(op->p_buf, (const void *)objects, count * sizeof(*objects));
	return IB_PENDING;
}

MOCK_TEST(vendor_call_gets_the_adapters_own_objects)
{
	static ib_ci_ops_t ops;
	static struct mock_ca other;
	ib_cq_create_t create = { .size = 1, .pfn_comp_cb = ignore_completion };
	void *objects[2] = { 0 };
	ib_ci_op_t op = { .p_buf = (void *)objects };
	ib_ca_handle_t ca;
	ib_cq_handle_t cq;

	ops = mock_ops;
	ops.vendor_call = echo_objects;
	mock_ca_init(&other, 1);
	other.ci.ops = &ops;
	assert_ok(ib_ci_register_ca(&other.ci));
	assert_ok(ib_open_ca(f.al, 1, NULL, NULL, &ca));
	assert_ok(ib_create_cq(ca, &create, NULL, NULL, &cq));
	assert_status(ib_ci_call(ca, (const void *[]){ ca, cq }, 2, &op), IB_PENDING);
	assert_ptr_equal(objects[0], &other.ci);
	assert_ptr_equal(objects[1], mock.cq);
	ib_ci_deregister_ca(&other.ci);
}

MOCK_TEST(what_the_ca_lacks_is_unsupported)
{
	ib_qp_create_t request = qp_request(IB_QPT_UNRELIABLE_CONN, f.cq, f.cq);
	const ib_mr_create_t memory = { .vaddr = f.buffer, .length = 1 };
	ib_srq_handle_t srq;
	ib_qp_handle_t qp;
	ib_mw_handle_t mw;
	ib_mr_handle_t mr;
	ib_net32_t key;

	assert_status(ib_create_qp(f.pd, &request, NULL, NULL, &qp), IB_UNSUPPORTED);
	assert_status(ib_create_srq(f.pd, &(ib_srq_attr_t){ 1, 1, 0 }, NULL, NULL, &srq),
		      IB_UNSUPPORTED);
	assert_status(ib_create_mw(f.pd, &key, &mw), IB_UNSUPPORTED);
	assert_status(ib_create_mw_type2(f.pd, &key, &mw), IB_UNSUPPORTED);
	assert_status(ib_reg_mem_iova(f.pd, &memory, 0, &key, &key, &mr), IB_UNSUPPORTED);
}

MOCK_TEST(ca_that_carries_only_mads_has_no_qp_of_its_own_for_them)
{
	static const ib_ci_mad_ops_t mad_ops;
	static struct mock_ca other;
	static ib_ci_ops_t ops;
	ib_qp_create_t request = { .qp_type = IB_QPT_MAD };
	ib_ca_handle_t ca;
	ib_qp_handle_t qp;

	ops = mock_ops;
	ops.reg_mr = NULL;
	ops.create_cq = NULL;
	mock_ca_init(&other, 1);
	other.ci.ops = &ops;
	other.ci.mad = &mad_ops;
	assert_ok(ib_ci_register_ca(&other.ci));
	assert_ok(ib_open_ca(f.al, 1, NULL, NULL, &ca));
	assert_status(ib_create_qp(new_pd(ca), &request, NULL, NULL, &qp), IB_UNSUPPORTED);
	ib_ci_deregister_ca(&other.ci);
}
