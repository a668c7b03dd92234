/* The values and names that programs rely on, as the Windows OFED interface has them. */
#include "facts.h"

static void statuses_and_events_have_their_values(void **state)
{
	assert_facts(
		IS(IB_SUCCESS, 0), IS(IB_INSUFFICIENT_RESOURCES, 1), IS(IB_INSUFFICIENT_MEMORY, 2),
		IS(IB_INVALID_PARAMETER, 3), IS(IB_INVALID_SETTING, 4), IS(IB_NOT_FOUND, 5),
		IS(IB_TIMEOUT, 6), IS(IB_CANCELED, 7), IS(IB_INTERRUPTED, 8),
		IS(IB_INVALID_PERMISSION, 9), IS(IB_UNSUPPORTED, 10), IS(IB_OVERFLOW, 11),
		IS(IB_MAX_MCAST_QPS_REACHED, 12), IS(IB_INVALID_QP_STATE, 13),
		IS(IB_INVALID_APM_STATE, 14), IS(IB_INVALID_PORT_STATE, 15),
		IS(IB_INVALID_STATE, 16), IS(IB_RESOURCE_BUSY, 17), IS(IB_INVALID_PKEY, 18),
		IS(IB_INVALID_LKEY, 19), IS(IB_INVALID_RKEY, 20), IS(IB_INVALID_MAX_WRS, 21),
		IS(IB_INVALID_MAX_SGE, 22), IS(IB_INVALID_CQ_SIZE, 23), IS(IB_INVALID_SRQ_SIZE, 24),
		IS(IB_INVALID_SERVICE_TYPE, 25), IS(IB_INVALID_GID, 26), IS(IB_INVALID_LID, 27),
		IS(IB_INVALID_GUID, 28), IS(IB_INVALID_GUID_MASK, 29), IS(IB_INVALID_CA_HANDLE, 30),
		IS(IB_INVALID_AV_HANDLE, 31), IS(IB_INVALID_CQ_HANDLE, 32),
		IS(IB_INVALID_QP_HANDLE, 33), IS(IB_INVALID_SRQ_HANDLE, 34),
		IS(IB_INVALID_PD_HANDLE, 35), IS(IB_INVALID_MR_HANDLE, 36),
		IS(IB_INVALID_FMR_HANDLE, 37), IS(IB_INVALID_MW_HANDLE, 38),
		IS(IB_INVALID_MCAST_HANDLE, 39), IS(IB_INVALID_CALLBACK, 40),
		IS(IB_INVALID_AL_HANDLE, 41), IS(IB_INVALID_HANDLE, 42), IS(IB_ERROR, 43),
		IS(IB_REMOTE_ERROR, 44), IS(IB_VERBS_PROCESSING_DONE, 45),
		IS(IB_INVALID_WR_TYPE, 46), IS(IB_QP_IN_TIMEWAIT, 47), IS(IB_EE_IN_TIMEWAIT, 48),
		IS(IB_INVALID_PORT, 49), IS(IB_NOT_DONE, 50), IS(IB_INVALID_INDEX, 51),
		IS(IB_NO_MATCH, 52), IS(IB_PENDING, 53), IS(IB_UNKNOWN_ERROR, 54));
	assert_facts(IS(IB_AE_SQ_ERROR, 1), IS(IB_AE_SQ_DRAINED, 2), IS(IB_AE_RQ_ERROR, 3),
		     IS(IB_AE_CQ_ERROR, 4), IS(IB_AE_QP_FATAL, 5), IS(IB_AE_QP_COMM, 6),
		     IS(IB_AE_QP_APM, 7), IS(IB_AE_LOCAL_FATAL, 8), IS(IB_AE_PKEY_TRAP, 9),
		     IS(IB_AE_QKEY_TRAP, 10), IS(IB_AE_MKEY_TRAP, 11), IS(IB_AE_PORT_TRAP, 12),
		     IS(IB_AE_SYSIMG_GUID_TRAP, 13), IS(IB_AE_BUF_OVERRUN, 14),
		     IS(IB_AE_LINK_INTEGRITY, 15), IS(IB_AE_FLOW_CTRL_ERROR, 16),
		     IS(IB_AE_BKEY_TRAP, 17), IS(IB_AE_QP_APM_ERROR, 18),
		     IS(IB_AE_WQ_REQ_ERROR, 19), IS(IB_AE_WQ_ACCESS_ERROR, 20),
		     IS(IB_AE_PORT_ACTIVE, 21), IS(IB_AE_PORT_DOWN, 22),
		     IS(IB_AE_CLIENT_REREGISTER, 23), IS(IB_AE_SRQ_LIMIT_REACHED, 24),
		     IS(IB_AE_SRQ_CATAS_ERROR, 25), IS(IB_AE_SRQ_QP_LAST_WQE_REACHED, 26),
		     IS(IB_AE_RESET_DRIVER, 27), IS(IB_AE_RESET_CLIENT, 28),
		     IS(IB_AE_RESET_END, 29), IS(IB_AE_RESET_FAILED, 30), IS(IB_AE_LID_CHANGE, 31),
		     IS(IB_AE_PKEY_CHANGE, 32), IS(IB_AE_SM_CHANGE, 33), IS(IB_AE_GID_CHANGE, 34),
		     IS(IB_AE_RESET_4_RMV, 35), IS(IB_AE_CQ_OVERFLOW, 36), IS(IB_AE_UNKNOWN, 37));
}

static void other_enumerators_have_their_values(void **state)
{
	assert_facts(IS(IB_ATOMIC_NONE, 0), IS(IB_ATOMIC_LOCAL, 1), IS(IB_ATOMIC_GLOBAL, 2));
	assert_facts(IS(RDMA_TRANSPORT_IB, 0), IS(RDMA_TRANSPORT_IWARP, 1),
		     IS(RDMA_TRANSPORT_RDMAOE, 2));
	assert_facts(IS(IB_PDT_NORMAL, 0), IS(IB_PDT_ALIAS, 1), IS(IB_PDT_SQP, 2),
		     IS(IB_PDT_UD, 3));
	assert_facts(IS(IB_QPT_RELIABLE_CONN, 0), IS(IB_QPT_UNRELIABLE_CONN, 1),
		     IS(IB_QPT_RELIABLE_DGRM, 2), IS(IB_QPT_UNRELIABLE_DGRM, 3), IS(IB_QPT_QP0, 4),
		     IS(IB_QPT_QP1, 5), IS(IB_QPT_RAW_IPV6, 6), IS(IB_QPT_RAW_ETHER, 7),
		     IS(IB_QPT_MAD, 8), IS(IB_QPT_QP0_ALIAS, 9), IS(IB_QPT_QP1_ALIAS, 10),
		     IS(IB_QPT_UNKNOWN, 11));
	assert_facts(IS(IB_APM_MIGRATED, 1), IS(IB_APM_REARM, 2), IS(IB_APM_ARMED, 3));
	assert_facts(IS(IB_QP_CREATE_FLAG_SQ_ACCESS_CLIENT_SYNC, 1),
		     IS(IB_QP_CREATE_FLAG_RQ_ACCESS_CLIENT_SYNC, 2),
		     IS(IB_QP_CREATE_FLAG_NO_WQ_OVERFLOW_BY_CLIENT, 4));
	assert_facts(IS(WR_SEND, 0), IS(WR_RDMA_WRITE, 1), IS(WR_RDMA_READ, 2),
		     IS(WR_COMPARE_SWAP, 3), IS(WR_FETCH_ADD, 4), IS(WR_LSO, 5), IS(WR_NOP, 6),
		     IS(WR_LOCAL_INV, 7), IS(WR_FAST_REG_MR, 8), IS(WR_UNKNOWN, 9));
	assert_facts(IS(IB_WCS_SUCCESS, 0), IS(IB_WCS_LOCAL_LEN_ERR, 1), IS(IB_WCS_LOCAL_OP_ERR, 2),
		     IS(IB_WCS_LOCAL_PROTECTION_ERR, 3), IS(IB_WCS_WR_FLUSHED_ERR, 4),
		     IS(IB_WCS_MEM_WINDOW_BIND_ERR, 5), IS(IB_WCS_REM_ACCESS_ERR, 6),
		     IS(IB_WCS_REM_OP_ERR, 7), IS(IB_WCS_RNR_RETRY_ERR, 8),
		     IS(IB_WCS_TIMEOUT_RETRY_ERR, 9), IS(IB_WCS_REM_INVALID_REQ_ERR, 10),
		     IS(IB_WCS_BAD_RESP_ERR, 11), IS(IB_WCS_LOCAL_ACCESS_ERR, 12),
		     IS(IB_WCS_GENERAL_ERR, 13), IS(IB_WCS_UNMATCHED_RESPONSE, 14),
		     IS(IB_WCS_CANCELED, 15), IS(IB_WCS_REM_ABORT_ERR, 16), IS(IB_WCS_UNKNOWN, 17));
	assert_facts(IS(IB_WC_SEND, 0), IS(IB_WC_RDMA_WRITE, 1), IS(IB_WC_RDMA_READ, 2),
		     IS(IB_WC_COMPARE_SWAP, 3), IS(IB_WC_FETCH_ADD, 4), IS(IB_WC_MW_BIND, 5),
		     IS(IB_WC_NOP, 6), IS(IB_WC_UNKNOWN1, 7), IS(IB_WC_RECV, 128),
		     IS(IB_WC_RECV_RDMA_WRITE, 129), IS(IB_WC_LSO, 130), IS(IB_WC_LOCAL_INV, 131),
		     IS(IB_WC_FAST_REG_MR, 132), IS(IB_WC_UNKNOWN2, 133));
}

static void constants_have_their_values(void **state)
{
	assert_facts(IS(IB_INIT_TYPE_NO_LOAD, 1), IS(IB_INIT_TYPE_PRESERVE_CONTENT, 2),
		     IS(IB_INIT_TYPE_PRESERVE_PRESENCE, 4), IS(IB_INIT_TYPE_DO_NOT_RESUSCITATE, 8));
	assert_facts(IS(IB_AC_RDMA_READ, 1), IS(IB_AC_RDMA_WRITE, 2), IS(IB_AC_ATOMIC, 4),
		     IS(IB_AC_LOCAL_WRITE, 8), IS(IB_AC_MW_BIND, 0x10),
		     IS(IB_AC_NOT_CACHABLE, 0x80000000));
	assert_facts(IS(IB_QPS_RESET, 1), IS(IB_QPS_INIT, 2), IS(IB_QPS_RTR, 4), IS(IB_QPS_RTS, 8),
		     IS(IB_QPS_SQD, 0x10), IS(IB_QPS_SQD_DRAINING, 0x30),
		     IS(IB_QPS_SQD_DRAINED, 0x50), IS(IB_QPS_SQERR, 0x80), IS(IB_QPS_ERROR, 0x100),
		     IS(IB_QPS_TIME_WAIT, 0xdead0000));
	assert_facts(IS(IB_MOD_QP_ALTERNATE_AV, 1), IS(IB_MOD_QP_PKEY, 2),
		     IS(IB_MOD_QP_APM_STATE, 4), IS(IB_MOD_QP_PRIMARY_AV, 8),
		     IS(IB_MOD_QP_RNR_NAK_TIMEOUT, 0x10), IS(IB_MOD_QP_RESP_RES, 0x20),
		     IS(IB_MOD_QP_INIT_DEPTH, 0x40), IS(IB_MOD_QP_PRIMARY_PORT, 0x80),
		     IS(IB_MOD_QP_ACCESS_CTRL, 0x100), IS(IB_MOD_QP_QKEY, 0x200),
		     IS(IB_MOD_QP_SQ_DEPTH, 0x400), IS(IB_MOD_QP_RQ_DEPTH, 0x800),
		     IS(IB_MOD_QP_CURRENT_STATE, 0x1000), IS(IB_MOD_QP_RETRY_CNT, 0x2000),
		     IS(IB_MOD_QP_LOCAL_ACK_TIMEOUT, 0x4000), IS(IB_MOD_QP_RNR_RETRY_CNT, 0x8000),
		     IS(IB_MOD_QP_GENERATE_PRIO_TAG, 0x10000));
	assert_facts(IS(IB_SEND_OPT_IMMEDIATE, 1), IS(IB_SEND_OPT_FENCE, 2),
		     IS(IB_SEND_OPT_SIGNALED, 4), IS(IB_SEND_OPT_SOLICITED, 8),
		     IS(IB_SEND_OPT_INLINE, 0x10), IS(IB_SEND_OPT_LOCAL, 0x20),
		     IS(IB_SEND_OPT_TX_IP_CSUM, 0x40), IS(IB_SEND_OPT_TX_TCP_UDP_CSUM, 0x80),
		     IS(IB_SEND_OPT_VEND_MASK, 0xffff0000));
	assert_facts(IS(IB_RECV_OPT_IMMEDIATE, 1), IS(IB_RECV_OPT_FORWARD, 2),
		     IS(IB_RECV_OPT_GRH_VALID, 4), IS(IB_RECV_OPT_INVALIDATE, 8),
		     IS(IB_RECV_OPT_VEND_MASK, 0xffff0000), IS(IB_RECV_OPT_CSUM_MASK, 0xff00));
	assert_facts(
		IS(IB_CA_MOD_IS_CM_SUPPORTED, 1), IS(IB_CA_MOD_IS_SNMP_SUPPORTED, 2),
		IS(IB_CA_MOD_IS_DEV_MGMT_SUPPORTED, 4), IS(IB_CA_MOD_IS_VEND_SUPPORTED, 8),
		IS(IB_CA_MOD_IS_SM, 0x10), IS(IB_CA_MOD_IS_SM_DISABLED, 0x20),
		IS(IB_CA_MOD_QKEY_CTR, 0x40), IS(IB_CA_MOD_PKEY_CTR, 0x80),
		IS(IB_CA_MOD_IS_NOTICE_SUPPORTED, 0x100), IS(IB_CA_MOD_IS_TRAP_SUPPORTED, 0x200),
		IS(IB_CA_MOD_IS_APM_SUPPORTED, 0x400), IS(IB_CA_MOD_IS_SLMAP_SUPPORTED, 0x800),
		IS(IB_CA_MOD_IS_PKEY_NVRAM_SUPPORTED, 0x1000),
		IS(IB_CA_MOD_IS_MKEY_NVRAM_SUPPORTED, 0x2000),
		IS(IB_CA_MOD_IS_SYSGUID_SUPPORTED, 0x4000),
		IS(IB_CA_MOD_IS_DR_NOTICE_SUPPORTED, 0x8000),
		IS(IB_CA_MOD_IS_BOOT_MGMT_SUPPORTED, 0x10000),
		IS(IB_CA_MOD_IS_CAPM_NOTICE_SUPPORTED, 0x20000),
		IS(IB_CA_MOD_IS_REINIT_SUPORTED, 0x40000),
		IS(IB_CA_MOD_IS_LEDINFO_SUPPORTED, 0x80000), IS(IB_CA_MOD_SHUTDOWN_PORT, 0x100000),
		IS(IB_CA_MOD_INIT_TYPE_VALUE, 0x200000), IS(IB_CA_MOD_SYSTEM_IMAGE_GUID, 0x400000),
		IS(IB_CA_MOD_IS_CLIENT_REREGISTER_SUPPORTED, 0x800000),
		IS(IB_CA_MOD_RESERVED_MASK, 0xff000000));
	assert_facts(IS(IB_MR_MOD_ADDR, 1), IS(IB_MR_MOD_PD, 2), IS(IB_MR_MOD_ACCESS, 4));
	assert_facts(IS(IB_PNP_CA, 1), IS(IB_PNP_PORT, 2), IS(IB_PNP_IOU, 4), IS(IB_PNP_IOC, 8));
	assert_facts(IS(IB_ANY_INDEX, UINT64_MAX));
	assert_facts(IS(IB_DEV_PORT_ACTIVE, 1));
	assert_facts(IS(IB_LID_PERMISSIVE, 0xffff), IS(IB_DEFAULT_PKEY, 0xffff),
		     IS(IB_QP1_WELL_KNOWN_Q_KEY, cl_hton32(0x80010000)));
	assert_facts(IS(IB_QP0, 0), IS(IB_QP1, cl_hton32(1)),
		     IS(IB_DEFAULT_SUBNET_PREFIX, cl_hton64(0xfe80000000000000)));
	assert_facts(IS(IB_MTU_LEN_256, 1), IS(IB_MTU_LEN_512, 2), IS(IB_MTU_LEN_1024, 3),
		     IS(IB_MTU_LEN_2048, 4), IS(IB_MTU_LEN_4096, 5));
	assert_facts(IS(IB_LINK_NO_CHANGE, 0), IS(IB_LINK_DOWN, 1), IS(IB_LINK_INIT, 2),
		     IS(IB_LINK_ARMED, 3), IS(IB_LINK_ACTIVE, 4), IS(IB_LINK_ACT_DEFER, 5));
	assert_facts(IS(IB_PATH_RECORD_RATE_10_GBS, 3));
}

static void enumerators_print_as_their_names(void **state)
{
	assert_string_equal(ib_get_err_str(IB_SUCCESS), "IB_SUCCESS");
	assert_string_equal(ib_get_err_str(IB_PENDING), "IB_PENDING");
	assert_string_equal(ib_get_async_event_str(IB_AE_SQ_ERROR), "IB_AE_SQ_ERROR");
	assert_string_equal(ib_get_async_event_str(IB_AE_CQ_OVERFLOW), "IB_AE_CQ_OVERFLOW");
	assert_string_equal(ib_get_qp_type_str(IB_QPT_QP1_ALIAS), "IB_QPT_QP1_ALIAS");
	assert_string_equal(ib_get_wr_type_str(WR_FAST_REG_MR), "WR_FAST_REG_MR");
	assert_string_equal(ib_get_wc_status_str(IB_WCS_REM_ABORT_ERR), "IB_WCS_REM_ABORT_ERR");
	assert_string_equal(ib_get_wc_type_str(IB_WC_RECV_RDMA_WRITE), "IB_WC_RECV_RDMA_WRITE");
	assert_string_equal(ib_get_port_state_str(IB_LINK_ARMED), "ARMED");
	for (int status = 0; status < IB_UNKNOWN_ERROR; status++)
		assert_string_not_equal(ib_get_err_str(status), "IB_UNKNOWN_ERROR");
}

static void stray_values_print_as_unknown(void **state)
{
	assert_string_equal(ib_get_err_str((ib_api_status_t)-1), "IB_UNKNOWN_ERROR");
	assert_string_equal(ib_get_async_event_str(0), "IB_AE_UNKNOWN");
	assert_string_equal(ib_get_qp_type_str(255), "IB_QPT_UNKNOWN");
	assert_string_equal(ib_get_wr_type_str(255), "WR_UNKNOWN");
	assert_string_equal(ib_get_wc_status_str(255), "IB_WCS_UNKNOWN");
	assert_string_equal(ib_get_wc_type_str(64), "IB_WC_UNKNOWN");
	assert_string_equal(ib_get_port_state_str(255), "UNKNOWN");
}

static void helpers_read_and_write_the_right_bits(void **state)
{
	ib_wc_t wc = { .csum_ok = 0x20 | 0x01 };

	assert_int_equal(ib_wc_ip_csum(&wc), IB_CSUM_GOOD);
	assert_int_equal(ib_wc_tcp_csum(&wc), IB_CSUM_BAD);
	assert_int_equal(ib_wc_udp_csum(&wc), IB_CSUM_UNCHECKED);
	wc.csum_ok = 0x04 | 0x10;
	assert_int_equal(ib_wc_ip_csum(&wc), IB_CSUM_BAD);
	assert_int_equal(ib_wc_tcp_csum(&wc), IB_CSUM_UNCHECKED);
	assert_int_equal(ib_wc_udp_csum(&wc), IB_CSUM_GOOD);
	for (wc.wc_type = 0; wc.wc_type <= IB_WC_UNKNOWN2; wc.wc_type++)
		assert_int_equal(ib_wc_is_recv(&wc), wc.wc_type == 128 || wc.wc_type == 129);
	assert_int_equal(ib_grh_set_ver_class_flow(6, 0xab, 0xf12345), cl_hton32(0x6ab12345));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(statuses_and_events_have_their_values),
		cmocka_unit_test(other_enumerators_have_their_values),
		cmocka_unit_test(constants_have_their_values),
		cmocka_unit_test(enumerators_print_as_their_names),
		cmocka_unit_test(stray_values_print_as_unknown),
		cmocka_unit_test(helpers_read_and_write_the_right_bits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
