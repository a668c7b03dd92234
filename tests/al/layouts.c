/*
 * The size of each record and the offset of each member, as the Windows OFED interface has them on
 * 64 bits. ib_wc_t differs on purpose, and its header asserts its layout.
 */
#include "facts.h"

#define LAYOUT_TEST(name, ...)                                                                     \
	BARE_TEST(name##_has_its_layout)                                                           \
	{                                                                                          \
		skip_unless(sizeof(void *) == 8);                                                  \
		assert_facts(__VA_ARGS__);                                                         \
	}

#define RECORD ib_event_rec_t
LAYOUT_TEST(event_rec, SIZE(ib_event_rec_t, 32), AT(context, 0), AT(type, 8),
	    AT(vendor_specific, 16), AT(port_number, 24))
#undef RECORD

#define RECORD ib_port_cap_t
LAYOUT_TEST(port_cap, SIZE(ib_port_cap_t, 104), AT(cm, 0), AT(snmp, 4), AT(dev_mgmt, 8),
	    AT(vend, 12), AT(sm, 16), AT(sm_disable, 20), AT(qkey_ctr, 24), AT(pkey_ctr, 28),
	    AT(notice, 32), AT(trap, 36), AT(apm, 40), AT(slmap, 44), AT(pkey_nvram, 48),
	    AT(mkey_nvram, 52), AT(sysguid, 56), AT(dr_notice, 60), AT(boot_mgmt, 64),
	    AT(capm_notice, 68), AT(reinit, 72), AT(ledinfo, 76), AT(port_active, 80), AT(ipd, 84),
	    AT(pkey_switch_ext_port, 88), AT(bm, 92), AT(link_rtl, 96), AT(client_reregister, 100))
#undef RECORD

#define RECORD ib_port_attr_mod_t
LAYOUT_TEST(port_attr_mod, SIZE(ib_port_attr_mod_t, 120), AT(cap, 0), AT(pkey_ctr, 104),
	    AT(qkey_ctr, 106), AT(init_type, 108), AT(system_image_guid, 112))
#undef RECORD

#define RECORD ib_port_attr_t
LAYOUT_TEST(port_attr, SIZE(ib_port_attr_t, 168), AT(port_guid, 0), AT(port_num, 8), AT(mtu, 9),
	    AT(transport, 12), AT(max_msg_size, 16), AT(lid, 24), AT(lmc, 26), AT(active_width, 27),
	    AT(max_vls, 28), AT(sm_lid, 30), AT(sm_sl, 32), AT(link_state, 33),
	    AT(init_type_reply, 34), AT(subnet_timeout, 35), AT(active_speed, 36),
	    AT(phys_state, 37), AT(ext_active_speed, 38), AT(link_encoding, 39), AT(cap, 40),
	    AT(pkey_ctr, 144), AT(qkey_ctr, 146), AT(num_gids, 148), AT(num_pkeys, 150),
	    AT(p_gid_table, 152), AT(p_pkey_table, 160))
#undef RECORD

#define RECORD ib_ca_attr_t
LAYOUT_TEST(ca_attr, SIZE(ib_ca_attr_t, 248), AT(ca_guid, 0), AT(vend_id, 8), AT(dev_id, 12),
	    AT(revision, 14), AT(fw_ver, 16), AT(size, 24), AT(max_qps, 28), AT(max_wrs, 32),
	    AT(max_sges, 36), AT(max_rd_sges, 40), AT(max_cqs, 44), AT(max_cqes, 48),
	    AT(max_pds, 52), AT(init_regions, 56), AT(init_region_size, 64), AT(init_windows, 72),
	    AT(max_addr_handles, 80), AT(max_partitions, 88), AT(atomicity, 92),
	    AT(max_qp_resp_res, 96), AT(max_resp_res, 97), AT(max_qp_init_depth, 98),
	    AT(max_ipv6_qps, 100), AT(max_ether_qps, 104), AT(max_mcast_grps, 108),
	    AT(max_mcast_qps, 112), AT(max_qps_per_mcast_grp, 116), AT(max_fmr, 120),
	    AT(max_map_per_fmr, 124), AT(max_srq, 128), AT(max_srq_wrs, 132), AT(max_srq_sges, 136),
	    AT(bf_reg_size, 140), AT(bf_regs_per_page, 144), AT(max_sq_desc_sz, 148),
	    AT(local_ack_delay, 152), AT(bad_pkey_ctr_support, 156), AT(bad_qkey_ctr_support, 160),
	    AT(raw_mcast_support, 164), AT(apm_support, 168), AT(av_port_check, 172),
	    AT(change_primary_port, 176), AT(modify_wr_depth, 180), AT(modify_srq_depth, 184),
	    AT(current_qp_state_support, 188), AT(shutdown_port_capability, 192),
	    AT(init_type_support, 196), AT(port_active_event_support, 200),
	    AT(system_image_guid_support, 204), AT(hw_agents, 208), AT(ipoib_csum, 212),
	    AT(system_image_guid, 216), AT(num_page_sizes, 224), AT(num_ports, 228),
	    AT(p_page_size, 232), AT(p_port_attr, 240))
#undef RECORD

#define RECORD ib_av_attr_t
LAYOUT_TEST(av_attr, SIZE(ib_av_attr_t, 56), AT(port_num, 0), AT(sl, 1), AT(dlid, 2),
	    AT(grh_valid, 4), AT(grh, 8), AT(static_rate, 48), AT(path_bits, 49),
	    AT(conn.path_mtu, 50), AT(conn.local_ack_timeout, 51), AT(conn.seq_err_retry_cnt, 52),
	    AT(conn.rnr_retry_cnt, 53))
#undef RECORD

#define RECORD ib_qp_create_t
LAYOUT_TEST(qp_create, SIZE(ib_qp_create_t, 56), AT(qp_type, 0), AT(sq_max_inline, 4),
	    AT(sq_depth, 8), AT(rq_depth, 12), AT(sq_sge, 16), AT(rq_sge, 20), AT(h_sq_cq, 24),
	    AT(h_rq_cq, 32), AT(h_srq, 40), AT(sq_signaled, 48))
#undef RECORD

#define RECORD ib_qp_create_ex_t
LAYOUT_TEST(qp_create_ex, SIZE(ib_qp_create_ex_t, 64), AT(qp_create, 0), AT(create_flags, 56))
#undef RECORD

#define RECORD ib_qp_attr_t
LAYOUT_TEST(qp_attr, SIZE(ib_qp_attr_t, 224), AT(h_pd, 0), AT(qp_type, 8), AT(access_ctrl, 12),
	    AT(pkey_index, 16), AT(sq_max_inline, 20), AT(sq_depth, 24), AT(rq_depth, 28),
	    AT(sq_sge, 32), AT(rq_sge, 36), AT(init_depth, 40), AT(resp_res, 41), AT(h_sq_cq, 48),
	    AT(h_rq_cq, 56), AT(h_srq, 64), AT(sq_signaled, 72), AT(state, 76), AT(num, 80),
	    AT(dest_num, 84), AT(qkey, 88), AT(sq_psn, 92), AT(rq_psn, 96), AT(primary_port, 100),
	    AT(alternate_port, 101), AT(primary_av, 104), AT(alternate_av, 160), AT(apm_state, 216))
#undef RECORD

#define RECORD ib_qp_mod_t
LAYOUT_TEST(qp_mod, SIZE(ib_qp_mod_t, 164), AT(req_state, 0), AT(state.init.primary_port, 4),
	    AT(state.init.qkey, 8), AT(state.init.pkey_index, 12), AT(state.init.access_ctrl, 16),
	    AT(state.rtr.rq_psn, 4), AT(state.rtr.dest_qp, 8), AT(state.rtr.primary_av, 12),
	    AT(state.rtr.resp_res, 68), AT(state.rtr.rnr_nak_timeout, 69), AT(state.rtr.opts, 72),
	    AT(state.rtr.alternate_av, 76), AT(state.rtr.qkey, 132), AT(state.rtr.pkey_index, 136),
	    AT(state.rtr.access_ctrl, 140), AT(state.rtr.sq_depth, 144),
	    AT(state.rtr.rq_depth, 148), AT(state.rts.sq_psn, 4), AT(state.rts.retry_cnt, 8),
	    AT(state.rts.rnr_retry_cnt, 9), AT(state.rts.local_ack_timeout, 10),
	    AT(state.rts.init_depth, 11), AT(state.rts.opts, 12), AT(state.rts.rnr_nak_timeout, 16),
	    AT(state.rts.current_state, 20), AT(state.rts.qkey, 24), AT(state.rts.access_ctrl, 28),
	    AT(state.rts.resp_res, 32), AT(state.rts.primary_av, 36),
	    AT(state.rts.alternate_av, 92), AT(state.rts.sq_depth, 148),
	    AT(state.rts.rq_depth, 152), AT(state.rts.apm_state, 156),
	    AT(state.rts.primary_port, 160), AT(state.rts.pkey_index, 162),
	    AT(state.sqd.sqd_event, 4))
#undef RECORD

#define RECORD ib_local_ds_t
LAYOUT_TEST(local_ds, SIZE(ib_local_ds_t, 16), AT(vaddr, 0), AT(length, 8), AT(lkey, 12))
#undef RECORD

#define RECORD ib_fast_reg_page_list_t
LAYOUT_TEST(fast_reg_page_list, SIZE(ib_fast_reg_page_list_t, 24), AT(device, 0), AT(page_list, 8),
	    AT(max_page_list_len, 16))
#undef RECORD

#define RECORD ib_send_wr_t
LAYOUT_TEST(send_wr, SIZE(ib_send_wr_t, 88), AT(wr_id, 0), AT(p_next, 8), AT(ds_array, 16),
	    AT(num_ds, 24), AT(wr_type, 28), AT(send_opt, 32), AT(immediate_data, 36),
	    AT(invalidate_rkey, 36), AT(dgrm.ud.h_av, 40), AT(dgrm.ud.remote_qp, 48),
	    AT(dgrm.ud.remote_qkey, 52), AT(dgrm.ud.rsvd, 56), AT(dgrm.ud.pkey_index, 64),
	    AT(dgrm.ud.header, 72), AT(dgrm.ud.hlen, 80), AT(dgrm.ud.mss, 84),
	    AT(dgrm.rd.remote_qp, 40), AT(dgrm.rd.remote_qkey, 44), AT(dgrm.rd.eecn, 48),
	    AT(dgrm.raw_ether.dest_lid, 40), AT(dgrm.raw_ether.path_bits, 42),
	    AT(dgrm.raw_ether.sl, 43), AT(dgrm.raw_ether.max_static_rate, 44),
	    AT(dgrm.raw_ether.ether_type, 46), AT(dgrm.raw_ipv6.dest_lid, 40),
	    AT(dgrm.raw_ipv6.path_bits, 42), AT(dgrm.raw_ipv6.sl, 43),
	    AT(dgrm.raw_ipv6.max_static_rate, 44), AT(remote_ops.vaddr, 40),
	    AT(remote_ops.rkey, 48), AT(remote_ops.atomic1, 56), AT(remote_ops.atomic2, 64),
	    AT(fast_reg.iova_start, 40), AT(fast_reg.page_list, 48), AT(fast_reg.page_shift, 56),
	    AT(fast_reg.page_list_len, 60), AT(fast_reg.length, 64), AT(fast_reg.access_flags, 68),
	    AT(fast_reg.rkey, 72), AT(fast_reg.fbo, 76))
#undef RECORD

#define RECORD ib_recv_wr_t
LAYOUT_TEST(recv_wr, SIZE(ib_recv_wr_t, 32), AT(p_next, 0), AT(wr_id, 8), AT(num_ds, 16),
	    AT(ds_array, 24))
#undef RECORD

#define RECORD ib_bind_wr_t
LAYOUT_TEST(bind_wr, SIZE(ib_bind_wr_t, 48), AT(wr_id, 0), AT(send_opt, 8), AT(h_mr, 16),
	    AT(access_ctrl, 24), AT(current_rkey, 28), AT(local_ds, 32))
#undef RECORD

#define RECORD ib_mr_create_t
LAYOUT_TEST(mr_create, SIZE(ib_mr_create_t, 24), AT(vaddr, 0), AT(length, 8), AT(access_ctrl, 16))
#undef RECORD

#define RECORD ib_phys_range_t
LAYOUT_TEST(phys_range, SIZE(ib_phys_range_t, 16), AT(base_addr, 0), AT(size, 8))
#undef RECORD

#define RECORD ib_phys_create_t
LAYOUT_TEST(phys_create, SIZE(ib_phys_create_t, 40), AT(length, 0), AT(num_ranges, 8),
	    AT(range_array, 16), AT(buf_offset, 24), AT(hca_page_size, 28), AT(access_ctrl, 32))
#undef RECORD

#define RECORD ib_mr_attr_t
LAYOUT_TEST(mr_attr, SIZE(ib_mr_attr_t, 56), AT(h_pd, 0), AT(local_lb, 8), AT(local_ub, 16),
	    AT(remote_lb, 24), AT(remote_ub, 32), AT(access_ctrl, 40), AT(lkey, 44), AT(rkey, 48))
#undef RECORD

#define RECORD ib_ci_op_t
LAYOUT_TEST(ci_op, SIZE(ib_ci_op_t, 32), AT(command, 0), AT(buf_size, 4), AT(buf_info, 8),
	    AT(status, 12), AT(p_buf, 16), AT(num_bytes_ret, 24))
#undef RECORD

#define RECORD ib_async_event_rec_t
LAYOUT_TEST(async_event_rec, SIZE(ib_async_event_rec_t, 40), AT(code, 0), AT(vendor_specific, 8),
	    AT(context, 16), AT(handle.h_ca, 24), AT(handle.h_cq, 24), AT(handle.h_qp, 24),
	    AT(handle.h_srq, 24), AT(port_number, 32))
#undef RECORD

#define RECORD ib_cq_create_t
LAYOUT_TEST(cq_create, SIZE(ib_cq_create_t, 24), AT(size, 0), AT(pfn_comp_cb, 8),
	    AT(h_wait_obj, 16))
#undef RECORD

#define RECORD ib_dgrm_info_t
LAYOUT_TEST(dgrm_info, SIZE(ib_dgrm_info_t, 16), AT(port_guid, 0), AT(qkey, 8), AT(pkey_index, 12))
#undef RECORD

#define RECORD ib_gid_t
LAYOUT_TEST(gid, SIZE(ib_gid_t, 16), AT(raw, 0), AT(unicast.prefix, 0), AT(unicast.interface_id, 8),
	    AT(multicast.header, 0), AT(multicast.raw_group_id, 2))
#undef RECORD

#define RECORD ib_grh_t
LAYOUT_TEST(grh, SIZE(ib_grh_t, 40), AT(ver_class_flow, 0), AT(resv1, 4), AT(resv2, 6),
	    AT(hop_limit, 7), AT(src_gid, 8), AT(dest_gid, 24))
#undef RECORD
