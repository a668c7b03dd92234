/* What the software HCA says of itself and its ports. */
#include "attributes.h"

#include "engine.h"
#include "node.h"
#include "roce/link.h"

static const struct soft_ca *soft_ca(const ib_ci_ca_t *ca)
{
	return (const struct soft_ca *)ca;
}

ib_api_status_t AL_API soft_query_ca(ib_ci_ca_t *ca, ib_ca_attr_t *attr)
{
	*attr = (ib_ca_attr_t){
		.ca_guid = ca->guid,
		.max_qps = SOFT_MAX_QPS,
		.max_wrs = SOFT_MAX_WRS,
		.max_sges = SOFT_MAX_SGES,
		.max_cqs = SOFT_MAX_CQS,
		.max_cqes = SOFT_MAX_CQES,
		.max_pds = SOFT_MAX_PDS,
		.init_regions = SOFT_MAX_KEYS,
		.init_region_size = SIZE_MAX,
		.init_windows = SOFT_MAX_KEYS,
		.max_srq = SOFT_MAX_QPS,
		.max_srq_wrs = SOFT_MAX_WRS,
		.max_srq_sges = SOFT_MAX_SGES,
		.modify_srq_depth = TRUE,
		.apm_support = TRUE,
		.max_addr_handles = UINT32_MAX,
		.max_partitions = SOFT_PKEYS,
		.max_mcast_grps = SOFT_MAX_GROUP_ENTRIES / 2,
		.max_mcast_qps = SOFT_MAX_ATTACHMENTS,
		.max_qps_per_mcast_grp = SOFT_MAX_ATTACHMENTS,
		.atomicity = IB_ATOMIC_LOCAL,
		.max_qp_resp_res = SOFT_MAX_READS,
		.max_resp_res = UINT8_MAX,
		.max_qp_init_depth = SOFT_MAX_READS,
		.bad_pkey_ctr_support = TRUE,
		.bad_qkey_ctr_support = TRUE,
		.system_image_guid_support = TRUE,
		.port_active_event_support = TRUE,
		.ipoib_csum = TRUE,
		.system_image_guid = node_image_guid(own_node(soft_ca(ca))),
		.num_ports = SOFT_PORTS,
	};
	if (soft_ca(ca)->roce) {
		attr->num_ports = 1;
		attr->apm_support = FALSE;
		attr->max_mcast_grps = attr->max_mcast_qps = attr->max_qps_per_mcast_grp = 0;
	}
	return IB_SUCCESS;
}

ib_api_status_t AL_API soft_query_port(ib_ci_ca_t *ca, uint8_t port_num, ib_port_attr_t *attr)
{
	node_describe_port(own_node(soft_ca(ca)), port_num, attr);
	if (load_relaxed(&soft_ca(ca)->is_removed))
		attr->link_state = IB_LINK_DOWN;
	if (soft_ca(ca)->roce) {
		attr->transport = RDMA_TRANSPORT_RDMAOE;
		attr->mtu = roce_mtu(soft_ca(ca)->roce);
		attr->lid = attr->sm_lid = 0;
	}
	return IB_SUCCESS;
}

ib_api_status_t AL_API soft_query_tables(ib_ci_ca_t *ca, const ib_port_attr_t *attr)
{
	const struct shared_port *port = &own_node(soft_ca(ca))->ports[attr->port_num - 1];

	if (soft_ca(ca)->roce)
		*attr->p_gid_table = roce_gid(soft_ca(ca)->roce);
	else
		*attr->p_gid_table = node_gid(own_node(soft_ca(ca)), attr->port_num);
	for (size_t i = 0; i < SOFT_PKEYS; i++)
		attr->p_pkey_table[i] = load_relaxed(&port->pkeys[i]);
	return IB_SUCCESS;
}
