/* What posting lets through to the adapter. */
#include "fixture.h"

static ib_local_ds_t segments[4] = { { .length = 8 }, { .length = 16 }, { .length = 40 } };

/* Posts a request alone, and at the head of a list, which take different paths and must agree. */
static ib_api_status_t post(ib_qp_handle_t qp, ib_send_wr_t wr)
{
	ib_send_wr_t copy = wr;
	ib_send_wr_t *failed = NULL;
	ib_api_status_t status;

	mock.qp->sends = 0;
	status = ib_post_send(qp, &wr, NULL);
	assert_int_equal(ib_post_send(qp, &wr, &failed), status);
	wr.p_next = &copy;
	assert_int_equal(ib_post_send(qp, &wr, &failed), status);
	assert_ptr_equal(failed, status == IB_SUCCESS ? NULL : &wr);
	assert_int_equal(mock.qp->sends, status == IB_SUCCESS ? 4 : 0);
	return status;
}

static ib_send_wr_t request(ib_wr_type_t type, uint32_t count, ib_send_opt_t options)
{
	return (ib_send_wr_t){
		.wr_type = type, .ds_array = segments, .num_ds = count, .send_opt = options
	};
}

MOCK_TEST(each_queue_opens_in_its_own_state)
{
	static const ib_qp_state_t states[] = { IB_QPS_RESET, IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS,
						IB_QPS_ERROR };

	for (size_t i = 0; i < COUNT_OF(states); i++) {
		ib_qp_handle_t qp = qp_in(RC, states[i]);

		assert_int_equal(post(qp, request(WR_SEND, 0, 0)),
				 i < 3 ? IB_INVALID_QP_STATE : IB_SUCCESS);
		assert_int_equal(ib_post_recv(qp, &(ib_recv_wr_t){ 0 }, NULL),
				 i < 1 ? IB_INVALID_QP_STATE : IB_SUCCESS);
	}
}

MOCK_TEST(segments_are_limited_by_operation)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_RTS);

	assert_ok(post(qp, request(WR_SEND, 3, 0)));
	assert_status(post(qp, request(WR_SEND, 4, 0)), IB_INVALID_MAX_SGE);
	assert_status(post(qp, request(WR_RDMA_WRITE, UINT32_MAX, 0)), IB_INVALID_MAX_SGE);
	assert_ok(post(qp, request(WR_RDMA_READ, MOCK_MAX_RD_SGES, 0)));
	assert_status(post(qp, request(WR_RDMA_READ, MOCK_MAX_RD_SGES + 1, 0)), IB_INVALID_MAX_SGE);
	assert_ok(post(qp, (ib_send_wr_t){ .num_ds = 0 }));
	assert_status(post(qp, (ib_send_wr_t){ .num_ds = 1 }), IB_INVALID_PARAMETER);
	assert_status(ib_post_recv(qp, &(ib_recv_wr_t){ .num_ds = 1 }, NULL), IB_INVALID_PARAMETER);
}

MOCK_TEST(inline_data_fits_to_the_byte)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_RTS);
	ib_local_ds_t own[] = { { .length = MOCK_MAX_INLINE },
				{ .length = 1 },
				{ .length = UINT32_MAX } };
	ib_send_wr_t wr = request(WR_RDMA_WRITE, 3, IB_SEND_OPT_INLINE);

	assert_ok(post(qp, wr));
	assert_ok(post(qp, (ib_send_wr_t){ .send_opt = IB_SEND_OPT_INLINE }));
	wr.ds_array = own;
	wr.num_ds = 1;
	assert_ok(post(qp, wr));
	wr.num_ds = 2;
	assert_status(post(qp, wr), IB_INVALID_PARAMETER);
	wr.num_ds = 3; /* the sum is small in 32 bits */
	assert_status(post(qp, wr), IB_INVALID_PARAMETER);
	own[0].length++;
	wr.num_ds = 1;
	assert_status(post(qp, wr), IB_INVALID_PARAMETER);
}

MOCK_TEST(options_must_suit_the_operation_and_the_ca)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_RTS);

	assert_ok(post(qp, request(WR_RDMA_READ, 1, IB_SEND_OPT_FENCE | IB_SEND_OPT_VEND_MASK)));
	assert_status(post(qp, request(WR_RDMA_READ, 1, IB_SEND_OPT_INLINE)), IB_INVALID_PARAMETER);
	assert_status(post(qp, request(WR_FETCH_ADD, 1, IB_SEND_OPT_IMMEDIATE)),
		      IB_INVALID_PARAMETER);
	assert_status(post(qp, request(WR_SEND, 1, 0x100)), IB_INVALID_PARAMETER);
	assert_status(post(qp, request(WR_SEND, 1, IB_SEND_OPT_TX_IP_CSUM)), IB_UNSUPPORTED);
	mock.ca.ci.info.features = IB_CA_FEATURE_TX_CSUM;
	assert_ok(post(qp_in(RC, IB_QPS_RTS), request(WR_SEND, 1, IB_SEND_OPT_TX_IP_CSUM)));
}

MOCK_TEST(atomics_need_8_bytes_and_a_ca_that_has_them)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_RTS);
	ib_send_wr_t wr = request(WR_COMPARE_SWAP, 1, 0);

	assert_ok(post(qp, wr));
	wr.ds_array++;
	assert_status(post(qp, wr), IB_INVALID_PARAMETER);
	assert_status(post(qp, request(WR_FETCH_ADD, 0, 0)), IB_INVALID_PARAMETER);
	assert_status(post(qp, request(WR_FETCH_ADD, 2, 0)), IB_INVALID_MAX_SGE);
	assert_status(post(qp, request(WR_LSO, 1, 0)), IB_INVALID_WR_TYPE);
	assert_status(post(qp, request((ib_wr_type_t)-1, 1, 0)), IB_INVALID_WR_TYPE);

	mock.ca.atomicity = IB_ATOMIC_NONE;
	f.ca = new_ca();
	f.pd = new_pd(f.ca);
	f.cq = new_cq(ignore_completion, NULL, NULL);
	assert_status(post(qp_in(RC, IB_QPS_RTS), request(WR_FETCH_ADD, 1, 0)), IB_INVALID_WR_TYPE);
}

MOCK_TEST(datagram_is_a_send_with_an_address_of_its_pd)
{
	ib_qp_handle_t qp = qp_in(UD, IB_QPS_RTS);
	ib_send_wr_t wr = request(WR_SEND, 1, 0);

	assert_status(post(qp, wr), IB_INVALID_AV_HANDLE);
	wr.dgrm.ud.h_av = (void *)f.cq;
	assert_status(post(qp, wr), IB_INVALID_AV_HANDLE);
	wr.dgrm.ud.h_av = new_av(new_pd(f.ca));
	assert_status(post(qp, wr), IB_INVALID_AV_HANDLE);
	wr.dgrm.ud.h_av = new_av(f.pd);
	assert_ok(post(qp, wr));
	wr.wr_type = WR_RDMA_WRITE;
	assert_status(post(qp, wr), IB_INVALID_WR_TYPE);
}

MOCK_TEST(send_list_stops_at_the_first_refusal_of_either_layer)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_RTS);
	ib_send_wr_t list[5] = { 0 };
	ib_send_wr_t *failed;

	for (size_t i = 1; i < COUNT_OF(list); i++)
		list[i - 1].p_next = &list[i];
	list[3].wr_type = WR_UNKNOWN;
	assert_status(ib_post_send(qp, list, NULL), IB_INVALID_PARAMETER);
	assert_int_equal(mock.qp->sends, 0);
	assert_status(ib_post_send(qp, list, &failed), IB_INVALID_WR_TYPE);
	assert_ptr_equal(failed, &list[3]);
	assert_int_equal(mock.qp->sends, 3);
	assert_status(ib_post_send(qp, list, &failed), IB_INSUFFICIENT_RESOURCES);
	assert_ptr_equal(failed, &list[1]);
	assert_status(ib_post_send(qp, &list[4], NULL), IB_INSUFFICIENT_RESOURCES);
}

MOCK_TEST(receive_list_stops_at_the_first_refusal_of_either_layer)
{
	ib_qp_handle_t qp = qp_in(RC, IB_QPS_INIT);
	ib_recv_wr_t third = { .num_ds = 4, .ds_array = segments };
	ib_recv_wr_t second = { .p_next = &third, .num_ds = 3, .ds_array = segments };
	ib_recv_wr_t first = { .p_next = &second };
	ib_recv_wr_t *failed;

	assert_status(ib_post_recv(qp, &first, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_post_recv(qp, &first, &failed), IB_INVALID_MAX_SGE);
	assert_ptr_equal(failed, &third);
	assert_int_equal(mock.qp->recvs, 2);
	third.num_ds = 0;
	assert_status(ib_post_recv(qp, &first, &failed), IB_INSUFFICIENT_RESOURCES);
	assert_int_equal(mock.qp->recvs, 4);
	assert_status(ib_post_recv(qp, &third, NULL), IB_INSUFFICIENT_RESOURCES);
}
