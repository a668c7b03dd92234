/* From IBAL's terms to Linux's. */
#include "translate.h"

int errno_of(ib_api_status_t status)
{
	switch (status) {
	case IB_SUCCESS:
		return 0;
	case IB_INSUFFICIENT_RESOURCES:
	case IB_INSUFFICIENT_MEMORY:
	case IB_MAX_MCAST_QPS_REACHED:
		return ENOMEM;
	case IB_UNSUPPORTED:
		return EOPNOTSUPP;
	case IB_RESOURCE_BUSY:
		return EBUSY;
	case IB_TIMEOUT:
		return ETIMEDOUT;
	case IB_ERROR:
		return EIO;
	default:
		return EINVAL;
	}
}

int outcome(ib_api_status_t status)
{
	return status == IB_SUCCESS ? 0 : fail_errno(errno_of(status));
}

struct ibv_ah_attr ah_attr_of(const ib_av_attr_t *av)
{
	uint32_t class_flow = cl_ntoh32(av->grh.ver_class_flow);
	struct ibv_ah_attr attr = {
		.grh = { .flow_label = class_flow & 0xfffff,
			 .hop_limit = av->grh.hop_limit,
			 .traffic_class = (uint8_t)(class_flow >> 20) },
		.dlid = cl_ntoh16(av->dlid),
		.sl = av->sl,
		.src_path_bits = av->path_bits,
		.static_rate = av->static_rate,
		.is_global = av->grh_valid != FALSE,
		.port_num = av->port_num,
	};

	memcpy(&attr.grh.dgid, &av->grh.dest_gid, sizeof(attr.grh.dgid));
	return attr;
}
