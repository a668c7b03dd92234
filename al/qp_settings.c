/* The range of each of a QP's settings. */
#include "qp_settings.h"

#include "av.h"

#define MAX_TIMER_CODE 31
#define MAX_RETRIES 7

ib_api_status_t qp_check_partition(const struct _ib_ca *ca, uint8_t port_num, uint16_t pkey_index)
{
	ib_port_attr_t port;
	ib_api_status_t status = ca_read_port(ca, port_num, &port);

	if (status == IB_SUCCESS && pkey_index >= port.num_pkeys)
		return REFUSE(IB_INVALID_PKEY, "pkey_index is %u; the table has %u entries",
			      pkey_index, port.num_pkeys);
	return status;
}

static ib_api_status_t check_path(const struct _ib_ca *ca, const ib_ci_qp_attr_t *attr)
{
	uint8_t mtu = attr->av.conn.path_mtu;
	ib_port_attr_t port;
	ib_api_status_t status = av_check(ca, &attr->av, &port);

	if (status != IB_SUCCESS)
		return status;
	if (attr->av.port_num != attr->port_num)
		return REFUSE(IB_INVALID_PORT,
			      "the path leaves by port %u, but the QP is on port %u",
			      attr->av.port_num, attr->port_num);
	if (mtu < IB_MTU_LEN_256 || mtu > port.mtu)
		return REFUSE(IB_INVALID_SETTING, "path_mtu is code %u; the port takes 1 to %u",
			      mtu, port.mtu);
	if (attr->dest_qp & ~MASK_24)
		return REFUSE(IB_INVALID_SETTING,
			      "dest_qp %#x has over 24 bits: is it in network order?",
			      cl_ntoh32(attr->dest_qp));
	return IB_SUCCESS;
}

static ib_api_status_t check_alternate(const struct _ib_ca *ca, const ib_ci_qp_attr_t *attr)
{
	ib_port_attr_t port;
	ib_api_status_t status = av_check(ca, &attr->alt_av, &port);

	return status == IB_SUCCESS
		       ? qp_check_partition(ca, attr->alt_av.port_num, attr->pkey_index)
		       : status;
}

static ib_api_status_t check_ranges(const ib_ca_attr_t *limits, const ib_ci_qp_attr_t *attr)
{
	const struct {
		const char *name;
		uint8_t value, limit;
	} ranges[] = {
		{ "resp_res", attr->resp_res, limits->max_qp_resp_res },
		{ "init_depth", attr->init_depth, limits->max_qp_init_depth },
		{ "rnr_nak_timeout", attr->rnr_nak_timeout, MAX_TIMER_CODE },
		{ "local_ack_timeout", attr->local_ack_timeout, MAX_TIMER_CODE },
		{ "the alternate local_ack_timeout", attr->alt_av.conn.local_ack_timeout,
		  MAX_TIMER_CODE },
		{ "retry_cnt", attr->retry_cnt, MAX_RETRIES },
		{ "rnr_retry_cnt", attr->rnr_retry_cnt, MAX_RETRIES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (ranges[i].value > ranges[i].limit)
			return REFUSE(IB_INVALID_SETTING, "%s is %u; the limit is %u",
				      ranges[i].name, ranges[i].value, ranges[i].limit);
	return check_access_bits(attr->access);
}

ib_api_status_t qp_check_settings(const struct _ib_ca *ca, const ib_ci_qp_attr_t *attr,
				  uint32_t changed)
{
	ib_api_status_t status = IB_SUCCESS;

	if (changed & (IB_CI_QP_PORT | IB_CI_QP_PKEY_INDEX))
		status = qp_check_partition(ca, attr->port_num, attr->pkey_index);
	if (status == IB_SUCCESS && (changed & IB_CI_QP_PATH))
		status = check_path(ca, attr);
	if (status == IB_SUCCESS && (changed & IB_CI_QP_ALT_PATH))
		status = check_alternate(ca, attr);
	return status == IB_SUCCESS ? check_ranges(&ca->limits, attr) : status;
}
