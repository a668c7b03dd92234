/* The SA's path records. Any two ports that share a partition have one path. */
#include "sa_request.h"

#define RAW_TRAFFIC CL_HTON32(0x80000000)

/* The ports that one end of a path may be: the one that is named, or all. */
struct end {
	bool is_named, is_used_up;
	struct endport port;
	struct port_walk walk;
};

static void start_end(const struct sa_request *request, bool is_source, struct end *end)
{
	const ib_path_rec_t *wanted = request->wanted;
	bool has_gid = sa_gives(request, is_source ? IB_PR_COMPMASK_SGID : IB_PR_COMPMASK_DGID);
	bool has_lid = sa_gives(request, is_source ? IB_PR_COMPMASK_SLID : IB_PR_COMPMASK_DLID);
	const ib_gid_t *gid = is_source ? &wanted->sgid : &wanted->dgid;
	ib_net16_t lid = is_source ? wanted->slid : wanted->dlid;

	*end = (struct end){ .is_named = has_gid || has_lid };
	if (has_gid)
		end->is_used_up = !subnet_port_by_gid(request->subnet, gid, &end->port) ||
				  (has_lid && lid != end->port.lid);
	else if (has_lid)
		end->is_used_up = !subnet_port_by_lid(request->subnet, lid, &end->port);
}

static bool next_port(struct subnet *subnet, struct end *end)
{
	if (!end->is_named)
		return subnet_next_port(subnet, &end->walk, &end->port);
	if (end->is_used_up)
		return false;
	end->is_used_up = true;
	return true;
}

/* The source's first P_Key that the request allows and the destination shares; or 0. */
static ib_net16_t shared_pkey(const struct sa_request *request, const struct endport *source,
			      const struct endport *destination)
{
	const ib_path_rec_t *wanted = request->wanted;

	for (size_t i = 0; i < SOFT_PKEYS; i++) {
		ib_net16_t pkey = load_relaxed(&endport_shared(source)->pkeys[i]);

		if ((!sa_gives(request, IB_PR_COMPMASK_PKEY) ||
		     pkeys_match(pkey, wanted->pkey | FULL_MEMBER)) &&
		    port_find_pkey(endport_shared(destination), pkey) >= 0)
			return pkey;
	}
	return 0;
}

/* What all of the request's paths have in common. The fabric carries any label, class and SL. */
static bool choose_properties(const struct sa_request *request, ib_path_rec_t *path)
{
	const ib_path_rec_t *wanted = request->wanted;

	*path = (ib_path_rec_t){
		.service_id = sa_gives(request, IB_PR_COMPMASK_SERVICEID) ? wanted->service_id : 0,
		.tclass = sa_gives(request, IB_PR_COMPMASK_TCLASS) ? wanted->tclass : 0,
		.num_path = IB_PATH_REC_REVERSIBLE,
		.mtu = sa_choose(request, SA_MTU, IB_PR_COMPMASK_MTU, wanted->mtu),
		.rate = sa_choose(request, SA_RATE, IB_PR_COMPMASK_RATE, wanted->rate),
		.pkt_life = sa_choose(request, SA_LIFETIME, IB_PR_COMPMASK_PKTLIFETIME,
				      wanted->pkt_life),
	};
	if (sa_gives(request, IB_PR_COMPMASK_QOS_CLASS))
		path->qos_class_sl = wanted->qos_class_sl;
	ib_path_rec_set_sl(path, sa_gives(request, IB_PR_COMPMASK_SL) ? ib_path_rec_sl(wanted) : 0);
	ib_path_rec_set_hop_flow_raw(
		path,
		sa_gives(request, IB_PR_COMPMASK_HOPLIMIT) ? ib_path_rec_hop_limit(wanted) : 0,
		sa_gives(request, IB_PR_COMPMASK_FLOWLABEL) ? ib_path_rec_flow_lbl(wanted) : 0,
		FALSE);
	return path->mtu && path->rate && path->pkt_life &&
	       !(sa_gives(request, IB_PR_COMPMASK_RAWTRAFFIC) &&
		 (wanted->hop_flow_raw & RAW_TRAFFIC));
}

/* A Get is content with the first path. */
static bool add_path(struct sa_request *request, const ib_path_rec_t *path)
{
	return sa_add_result(request, path) && request->mad->method != IB_MAD_METHOD_GET;
}

static bool add_paths_to_ports(struct sa_request *request, const struct endport *source,
			       struct end *destination, ib_path_rec_t *path)
{
	while (next_port(request->subnet, destination)) {
		path->dgid = endport_gid(&destination->port);
		path->dlid = destination->port.lid;
		path->pkey = shared_pkey(request, source, &destination->port);
		if (path->pkey && !add_path(request, path))
			return false;
	}
	return true;
}

/* A path to a group has the group's properties, and leads one way. */
static bool aim_at_group(const struct sa_request *request, const ib_member_rec_t *group,
			 ib_path_rec_t *path)
{
	const ib_path_rec_t *wanted = request->wanted;
	uint32_t flow_label;
	uint8_t hop_limit;
	uint8_t sl;

	ib_member_get_sl_flow_hop(group->sl_flow_hop, &sl, &flow_label, &hop_limit);
	*path = (ib_path_rec_t){
		.service_id = path->service_id,
		.dgid = group->mgid,
		.dlid = group->mlid,
		.tclass = group->tclass,
		.pkey = group->pkey,
		.mtu = group->mtu,
		.rate = group->rate,
		.pkt_life = group->pkt_life,
	};
	ib_path_rec_set_sl(path, sl);
	ib_path_rec_set_hop_flow_raw(path, hop_limit, flow_label, FALSE);
	return (!sa_gives(request, IB_PR_COMPMASK_DLID) || wanted->dlid == group->mlid) &&
	       (!sa_gives(request, IB_PR_COMPMASK_SL) || ib_path_rec_sl(wanted) == sl) &&
	       (!sa_gives(request, IB_PR_COMPMASK_PKEY) ||
		pkeys_match(group->pkey | FULL_MEMBER, wanted->pkey)) &&
	       sa_accepts(request, SA_MTU, IB_PR_COMPMASK_MTU, wanted->mtu, group->mtu) &&
	       sa_accepts(request, SA_RATE, IB_PR_COMPMASK_RATE, wanted->rate, group->rate) &&
	       sa_accepts(request, SA_LIFETIME, IB_PR_COMPMASK_PKTLIFETIME, wanted->pkt_life,
			  group->pkt_life);
}

ib_net16_t sa_find_paths(struct sa_request *request)
{
	const ib_path_rec_t *wanted = request->wanted;
	bool has_dgid = sa_gives(request, IB_PR_COMPMASK_DGID);
	bool is_to_group = has_dgid ? ib_gid_is_multicast(&wanted->dgid)
				    : sa_gives(request, IB_PR_COMPMASK_DLID) &&
					      ib_lid_is_multicast(wanted->dlid);
	struct end source;
	struct end destination;
	ib_member_rec_t group;
	ib_path_rec_t path;
	bool wants_more = choose_properties(request, &path);

	if (wants_more && is_to_group)
		wants_more = sa_find_group(request->subnet, has_dgid ? &wanted->dgid : NULL,
					   wanted->dlid, &group) &&
			     aim_at_group(request, &group, &path);
	start_end(request, true, &source);
	while (wants_more && next_port(request->subnet, &source)) {
		path.sgid = endport_gid(&source.port);
		path.slid = source.port.lid;
		if (!is_to_group) {
			start_end(request, false, &destination);
			wants_more = add_paths_to_ports(request, &source.port, &destination, &path);
		} else if (port_find_pkey(endport_shared(&source.port), path.pkey) >= 0) {
			wants_more = add_path(request, &path);
		}
	}
	return IB_SA_MAD_STATUS_SUCCESS;
}
