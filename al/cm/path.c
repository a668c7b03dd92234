/* Converting paths, and checking them against the CA's ports. */
#include "path.h"

#include <complib/cl_math.h>

/* 67 ms: the passive side may send at once, and its retries must outlast the other's callback. */
#define MIN_ACK_TIMEOUT 14

uint8_t cm_path_ack_timeout(uint32_t round_trip, uint32_t ack_delay)
{
	uint32_t larger = MAX(round_trip, ack_delay), smaller = MIN(round_trip, ack_delay);

	/* The sum, to the nearest power of two. */
	larger += smaller + 1 >= larger;
	return (uint8_t)MIN(MAX(larger, MIN_ACK_TIMEOUT), CM_MAX_EXPONENT);
}

static const ib_port_attr_t *port_with_gid(const ib_ca_attr_t *ca, const ib_gid_t *gid)
{
	if (gid_is_zero(gid))
		return NULL;
	for (const ib_port_attr_t *port = ca->p_port_attr; port < ca->p_port_attr + ca->num_ports;
	     port++)
		for (uint16_t i = 0; i < port->num_gids; i++)
			if (same_gid(&port->p_gid_table[i], gid))
				return port;
	return NULL;
}

/* Prefers full membership. */
static bool find_partition(const ib_port_attr_t *port, ib_net16_t pkey, uint16_t *index)
{
	bool found = false;

	for (uint16_t i = 0; i < port->num_pkeys && !same_partition(pkey, 0); i++) {
		if (!same_partition(port->p_pkey_table[i], pkey))
			continue;
		*index = i;
		found = true;
		if (port->p_pkey_table[i] & PKEY_FULL_MEMBER)
			break;
	}
	return found;
}

static void fill_av(const ib_port_attr_t *port, const ib_path_rec_t *path, ib_av_attr_t *av)
{
	bool has_lids = port->transport == RDMA_TRANSPORT_IB;
	uint8_t hop_limit = ib_path_rec_hop_limit(path);

	cl_memclr(av, sizeof(*av));
	av->port_num = port->port_num;
	av->sl = ib_path_rec_sl(path);
	av->static_rate = ib_path_rec_rate(path);
	if (has_lids) {
		av->dlid = path->dlid;
		av->path_bits = (uint8_t)(cl_ntoh16(path->slid) & ((1U << port->lmc) - 1));
	}
	av->grh_valid = !has_lids || hop_limit > 1;
	av->grh.ver_class_flow =
		ib_grh_set_ver_class_flow(6, path->tclass, ib_path_rec_flow_lbl(path));
	av->grh.hop_limit = has_lids || hop_limit ? hop_limit : 64;
	av->grh.src_gid = path->sgid;
	av->grh.dest_gid = path->dgid;
	av->conn.path_mtu = ib_path_rec_mtu(path);
	av->conn.local_ack_timeout = (uint8_t)MIN(ib_path_rec_pkt_life(path) + 1, CM_MAX_EXPONENT);
}

static ib_api_status_t resolve(const ib_ca_attr_t *ca, const ib_path_rec_t *path, ib_av_attr_t *av,
			       uint16_t *pkey_index)
{
	const ib_port_attr_t *port = port_with_gid(ca, &path->sgid);

	if (!port)
		return IB_INVALID_GID;
	fill_av(port, path, av);
	if (port->transport == RDMA_TRANSPORT_IB &&
	    (!path->dlid ||
	     (path->slid != IB_LID_PERMISSIVE && !port_has_lid(port, cl_ntoh16(path->slid)))))
		return IB_INVALID_LID;
	if (!find_partition(port, path->pkey, pkey_index))
		return IB_INVALID_PKEY;
	if (av->conn.path_mtu < IB_MTU_LEN_256 || av->conn.path_mtu > port->mtu) {
		av->conn.path_mtu = port->mtu;
		return IB_INVALID_SETTING;
	}
	return IB_SUCCESS;
}

ib_api_status_t cm_path_resolve(struct cm_agent *agent, const ib_path_rec_t *path, ib_av_attr_t *av,
				uint16_t *pkey_index)
{
	ib_api_status_t status = resolve(cm_agent_attr(agent), path, av, pkey_index);

	if (status == IB_SUCCESS)
		return status;
	/* The event that tells of a change may still be on its way. */
	store_relaxed(&agent->attr_is_old, true);
	status = resolve(cm_agent_attr(agent), path, av, pkey_index);
	if (status != IB_SUCCESS)
		log_debug("no port of %s fits the path from LID %u, P_Key %#x, MTU code %u: %s",
			  agent->device->ci->info.device, cl_ntoh16(path->slid),
			  cl_ntoh16(path->pkey), ib_path_rec_mtu(path), ib_get_err_str(status));
	return status;
}

void cm_path_to_wire(const ib_path_rec_t *path, const ib_av_attr_t *av, uint8_t ack_delay,
		     struct cm_path *wire)
{
	/* Beyond the subnet our LIDs mean nothing. */
	*wire = (struct cm_path){
		.sender_gid = path->sgid,
		.receiver_gid = path->dgid,
		.sender_lid = av->grh_valid ? IB_LID_PERMISSIVE : cl_ntoh16(path->slid),
		.receiver_lid = av->grh_valid ? IB_LID_PERMISSIVE : cl_ntoh16(path->dlid),
		.flow_label = ib_path_rec_flow_lbl(path),
		.rate = av->static_rate,
		.tclass = path->tclass,
		.hop_limit = av->grh.hop_limit,
		.sl = av->sl,
		.subnet_local = !av->grh_valid,
		.ack_timeout = cm_path_ack_timeout(av->conn.local_ack_timeout, ack_delay),
	};
}

void cm_path_from_wire(const struct cm_path *wire, const ib_mad_peer_t *from, ib_net16_t pkey,
		       uint8_t mtu, ib_path_rec_t *path)
{
	bool is_routed = wire->sender_lid == IB_LID_PERMISSIVE;

	cl_memclr(path, sizeof(*path));
	path->dgid = wire->sender_gid;
	path->sgid = wire->receiver_gid;
	path->dlid = is_routed ? from->av.dlid : cl_hton16((uint16_t)wire->sender_lid);
	/* A packet with no LID came over Ethernet. */
	path->slid = path->dlid ? cl_hton16((uint16_t)wire->receiver_lid) : 0;
	ib_path_rec_set_hop_flow_raw(path, (uint8_t)wire->hop_limit, wire->flow_label, FALSE);
	ib_path_rec_set_sl(path, (uint8_t)wire->sl);
	path->tclass = (uint8_t)wire->tclass;
	path->num_path = IB_PATH_REC_REVERSIBLE;
	path->pkey = pkey;
	path->mtu = ib_sa_select(IB_PATH_SELECTOR_EXACTLY, mtu);
	path->rate = ib_sa_select(IB_PATH_SELECTOR_EXACTLY, (uint8_t)wire->rate);
	path->pkt_life =
		ib_sa_select(IB_PATH_SELECTOR_EXACTLY, (uint8_t)(MAX(wire->ack_timeout, 1) - 1));
}
