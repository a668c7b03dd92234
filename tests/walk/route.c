/* Addresses, path records, and connecting by hand. */
#include "route.h"

#include "occasion.h"

#define ACK_TIMEOUT 6 /* what a dropped message costs: a quarter of a millisecond */
#define ACK_TIMEOUT_NEVER 0

/* On a loaded machine no finite time-out is sure to outlast a port's absence. */
static uint8_t ack_timeout(void)
{
	return occasion.fabric == FABRIC_CHANGING ? ACK_TIMEOUT_NEVER : ACK_TIMEOUT;
}

ib_av_attr_t route_between(const struct port *from, const struct port *to)
{
	return (ib_av_attr_t){ .port_num = from->attr.port_num,
			       .dlid = to->attr.lid,
			       .static_rate = IB_PATH_RECORD_RATE_10_GBS,
			       .conn = { from->attr.mtu, ack_timeout(), 7, 7 } };
}

ib_av_attr_t route_to_group(const struct port *from, ib_gid_t mgid, ib_net16_t mlid)
{
	ib_av_attr_t route = route_between(from, from);

	route.dlid = mlid;
	route.grh_valid = TRUE;
	route.grh.ver_class_flow = ib_grh_set_ver_class_flow(6, 0, 0);
	route.grh.src_gid = from->gid;
	route.grh.dest_gid = mgid;
	return route;
}

ib_path_rec_t path_record(const struct port *from, const struct port *to)
{
	ib_path_rec_t path;

	ib_path_rec_init_roce(&path, &from->gid, &to->gid, from->attr.mtu);
	path.hop_flow_raw = 0;
	path.slid = from->attr.lid;
	path.dlid = to->attr.lid;
	path.pkt_life = ACK_TIMEOUT;
	return path;
}

ib_api_status_t qp_connect(ib_qp_handle_t h_qp, const struct terms *terms, ib_av_attr_t route,
			   ib_net32_t far_qp)
{
	ib_net32_t psn = cl_hton32(terms->psn);
	const ib_qp_mod_t steps[] = {
		{ IB_QPS_INIT, .state.init = { .primary_port = route.port_num,
					       .qkey = WALK_QKEY,
					       .access_ctrl = FULL_ACCESS } },
		{ IB_QPS_RTR, .state.rtr = { .rq_psn = psn,
					     .dest_qp = far_qp,
					     .primary_av = route,
					     .resp_res = 4,
					     .rnr_nak_timeout = 1 } },
		{ IB_QPS_RTS, .state.rts = { .sq_psn = psn,
					     .retry_cnt = 7,
					     .rnr_retry_cnt = rnr_retries(terms),
					     .local_ack_timeout = ack_timeout(),
					     .init_depth = 4 } },
	};
	ib_api_status_t status = IB_SUCCESS;

	for (size_t i = 0; i < COUNT_OF(steps) && status == IB_SUCCESS; i++)
		status = ib_modify_qp(h_qp, &steps[i]);
	return status;
}

ib_mcast_req_t join_request(const struct port *port, ib_gid_t mgid)
{
	return (ib_mcast_req_t){
		.create = TRUE,
		.member_rec = { .mgid = mgid,
				.qkey = WALK_QKEY,
				.pkey = IB_DEFAULT_PKEY,
				.scope_state = IB_MC_REC_STATE_FULL_MEMBER },
		.timeout_ms = MAD_TIMEOUT_MS,
		.retry_cnt = MAD_RETRIES,
		.port_guid = port->attr.port_guid,
	};
}
