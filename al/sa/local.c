/* The answers that a RoCE port, which has no SA, can give from what it knows of itself. */
#include "../ca_attr.h"
#include "question.h"

#include <complib/cl_math.h>
#include <iba/ib_cm_ip.h>

struct lookup {
	const struct sa_port *port;
	const ib_ca_attr_t *ca;
	const ib_port_attr_t *attr;
	ib_net64_t mask;
	union sa_record *record; /* the question's, then the answer's */
};

static bool gives(const struct lookup *lookup, ib_net64_t component)
{
	return lookup->mask & component;
}

static bool is_link_local(const ib_gid_t *gid)
{
	return gid->unicast.prefix == IB_DEFAULT_SUBNET_PREFIX;
}

/* The source that was asked for; or else one of the destination's family, and if possible scope. */
static const ib_gid_t *find_source(const struct lookup *lookup, const ib_path_rec_t *wanted)
{
	bool is_named = gives(lookup, IB_PR_COMPMASK_SGID) && !gid_is_zero(&wanted->sgid);
	bool is_group = ib_gid_is_multicast(&wanted->dgid);
	const ib_gid_t *best = NULL;

	for (uint16_t i = 0; i < lookup->attr->num_gids; i++) {
		const ib_gid_t *gid = &lookup->attr->p_gid_table[i];

		if (gid_is_zero(gid) || (is_named && !same_gid(gid, &wanted->sgid)) ||
		    (!is_group && ib_gid_is_ipv4(gid) != ib_gid_is_ipv4(&wanted->dgid)))
			continue;
		if (is_link_local(gid) == is_link_local(&wanted->dgid))
			return gid;
		if (!best)
			best = gid;
	}
	return best;
}

/* The largest MTU that both the port and the request allow, or 0. */
static uint8_t choose_mtu(const struct lookup *lookup, const ib_path_rec_t *wanted)
{
	uint8_t most = lookup->attr->mtu, asked = ib_path_rec_mtu(wanted);
	uint8_t selector = gives(lookup, IB_PR_COMPMASK_MTUSELEC) ? ib_path_rec_mtu_sel(wanted)
								  : IB_PATH_SELECTOR_EXACTLY;

	if (!gives(lookup, IB_PR_COMPMASK_MTU) || selector == IB_PATH_SELECTOR_LARGEST)
		return most;
	if (selector == IB_PATH_SELECTOR_LESS_THAN)
		return asked ? (uint8_t)MIN(most, asked - 1) : 0;
	if (selector == IB_PATH_SELECTOR_GREATER_THAN)
		return most > asked ? most : 0;
	return asked <= most ? asked : 0;
}

static ib_api_status_t make_path(const struct lookup *lookup)
{
	ib_path_rec_t *path = &lookup->record->path;
	const ib_path_rec_t wanted = *path;
	const ib_gid_t *source = find_source(lookup, &wanted);
	uint8_t mtu = choose_mtu(lookup, &wanted);

	if (!gives(lookup, IB_PR_COMPMASK_DGID))
		return IB_UNSUPPORTED;
	if (!source || !mtu || gid_is_zero(&wanted.dgid) ||
	    (gives(lookup, IB_PR_COMPMASK_PKEY) && !same_partition(wanted.pkey, IB_DEFAULT_PKEY)))
		return IB_NOT_FOUND;
	ib_path_rec_init_roce(path, source, &wanted.dgid, mtu);
	if (gives(lookup, IB_PR_COMPMASK_SERVICEID))
		path->service_id = wanted.service_id;
	if (gives(lookup, IB_PR_COMPMASK_TCLASS))
		path->tclass = wanted.tclass;
	if (gives(lookup, IB_PR_COMPMASK_SL))
		ib_path_rec_set_sl(path, ib_path_rec_sl(&wanted));
	ib_path_rec_set_hop_flow_raw(
		path,
		ib_path_rec_hop_limit(gives(lookup, IB_PR_COMPMASK_HOPLIMIT) ? &wanted : path),
		gives(lookup, IB_PR_COMPMASK_FLOWLABEL) ? ib_path_rec_flow_lbl(&wanted) : 0, FALSE);
	return IB_SUCCESS;
}

static ib_api_status_t make_node(const struct lookup *lookup)
{
	ib_node_record_t *node = &lookup->record->node;
	const ib_ca_attr_t *ca = lookup->ca;
	const char *name = lookup->port->device->ci->info.device;

	if (lookup->mask != IB_NR_COMPMASK_NODEGUID || node->node_info.node_guid != ca->ca_guid)
		return IB_UNSUPPORTED;
	cl_memclr(node, sizeof(*node));
	node->node_info = (ib_node_info_t){
		.base_version = IB_MAD_BASE_VERSION,
		.class_version = 1,
		.node_type = IB_NODE_TYPE_CA,
		.num_ports = ca->num_ports,
		.sys_guid = ca->system_image_guid,
		.node_guid = ca->ca_guid,
		.port_guid = lookup->attr->port_guid,
		.partition_cap = cl_hton16(lookup->attr->num_pkeys),
		.device_id = cl_hton16(ca->dev_id),
		.revision = cl_hton32(ca->revision),
		.port_num_vendor_id = cl_hton32((uint32_t)lookup->attr->port_num << 24 |
						(ca->vend_id & 0xffffff)),
	};
	for (size_t i = 0; i < sizeof(node->node_desc) && name[i]; i++)
		node->node_desc.description[i] = (uint8_t)name[i];
	return IB_SUCCESS;
}

static ib_api_status_t make_port(const struct lookup *lookup)
{
	ib_portinfo_record_t *record = &lookup->record->port;
	const ib_port_attr_t *attr = lookup->attr;

	if (lookup->mask != IB_PIR_COMPMASK_LID || record->lid != attr->lid)
		return IB_UNSUPPORTED;
	cl_memclr(record, sizeof(*record));
	record->port_num = attr->port_num;
	record->port_info = (ib_port_info_t){
		.subnet_prefix = IB_DEFAULT_SUBNET_PREFIX,
		.local_port_num = attr->port_num,
		.link_width_active = attr->active_width,
		.state_info1 = attr->link_state,
		.state_info2 = (uint8_t)(attr->phys_state << 4),
		.link_speed = (uint8_t)(attr->active_speed << 4),
		.mtu_smsl = (uint8_t)(attr->mtu << 4),
		.mtu_cap = attr->mtu,
		.p_key_violations = cl_hton16(attr->pkey_ctr),
		.q_key_violations = cl_hton16(attr->qkey_ctr),
	};
	return IB_SUCCESS;
}

static ib_api_status_t make_record(const struct lookup *lookup, ib_net16_t attr_id, uint32_t *size)
{
	switch (attr_id) {
	case IB_MAD_ATTR_PATH_RECORD:
		*size = sizeof(ib_path_rec_t);
		return make_path(lookup);
	case IB_MAD_ATTR_NODE_RECORD:
		*size = sizeof(ib_node_record_t);
		return make_node(lookup);
	case IB_MAD_ATTR_PORTINFO_RECORD:
		*size = sizeof(ib_portinfo_record_t);
		return make_port(lookup);
	default:
		return IB_UNSUPPORTED;
	}
}

ib_api_status_t sa_answer_locally(const struct sa_port *port, const struct sa_question *question,
				  ib_sa_mad_t *answer, uint32_t *count)
{
	struct lookup lookup = { .port = port,
				 .mask = question->mask,
				 .record = (void *)answer->data };
	uint32_t size = 0;
	ib_ca_attr_t *ca;
	ib_api_status_t status = ca_attr_new(port->device, true, &ca);

	if (status != IB_SUCCESS)
		return status;
	lookup.ca = ca;
	lookup.attr = &ca->p_port_attr[port->port_num - 1];
	status = IB_UNSUPPORTED;
	if (question->data &&
	    (question->method == IB_MAD_METHOD_GET || question->method == IB_MAD_METHOD_GETTABLE)) {
		cl_memcpy(answer->data, question->data, question->size);
		status = make_record(&lookup, question->attr_id, &size);
	}
	cl_free(ca);
	if (status == IB_UNSUPPORTED)
		return REFUSE(status, "port %u has no SA, and only an SA could answer",
			      port->port_num);
	ib_mad_init_new((ib_mad_t *)answer, IB_MCLASS_SUBN_ADM, IB_SA_CLASS_VERSION,
			question->method | IB_MAD_METHOD_RESP_MASK, 0, question->attr_id, 0);
	answer->attr_offset = ib_get_attr_offset(size);
	answer->comp_mask = question->mask;
	*count = status == IB_SUCCESS;
	return IB_SUCCESS;
}
