/* The standard refusals. */
#include "refusal.h"

#include <string.h>

void mad_start_answer(const union mad *request, ib_net16_t status, union mad *answer)
{
	*answer = *request;
	if (request->header.mgmt_class == IB_MCLASS_SUBN_DIR)
		status |= IB_SMP_DIRECTION;
	ib_mad_init_response(&request->header, &answer->header, status);
	if (ib_class_is_rmpp(request->header.mgmt_class))
		memset(answer->bytes + MAD_HDR_SIZE, 0, MAD_RMPP_HDR_SIZE - MAD_HDR_SIZE);
}

bool mad_continues_transfer(const union mad *mad)
{
	return ib_class_is_rmpp(mad->header.mgmt_class) &&
	       ib_rmpp_is_flag_set(&mad->rmpp, IB_RMPP_FLAG_ACTIVE) &&
	       (mad->rmpp.rmpp_type != IB_RMPP_TYPE_DATA ||
		!ib_rmpp_is_flag_set(&mad->rmpp, IB_RMPP_FLAG_FIRST));
}

static bool refuse_cm(const union mad *request, union mad *answer)
{
	struct cm_msg asked;
	struct cm_msg reply;

	if (!cm_decode(&request->cm_packet, &asked))
		return false;
	if (asked.type == CM_REQ)
		reply = (struct cm_msg){ CM_REJ, .status = cl_ntoh16(IB_REJ_INVALID_SID) };
	else if (asked.type == CM_DREQ)
		reply = (struct cm_msg){ CM_DREP, .sender_id = asked.receiver_id };
	else if (asked.type == CM_SIDR_REQ)
		reply = (struct cm_msg){ CM_SIDR_REP, .service_id = asked.service_id,
					 .status = IB_SIDR_UNSUPPORTED };
	else
		return false;
	reply.tid = asked.tid;
	reply.receiver_id = asked.sender_id;
	cm_encode(&reply, &answer->cm_packet);
	answer->header.class_ver = request->header.class_ver;
	return true;
}

bool mad_refuse(const union mad *request, union mad *answer)
{
	const ib_mad_t *header = &request->header;
	bool is_our_version = header->base_ver == IB_MAD_BASE_VERSION;

	if (header->mgmt_class == IB_MCLASS_COMM_MGMT && header->method == IB_MAD_METHOD_SEND)
		return refuse_cm(request, answer);
	if ((header->method != IB_MAD_METHOD_GET && header->method != IB_MAD_METHOD_SET) ||
	    mad_continues_transfer(request))
		return false;
	mad_start_answer(request,
			 is_our_version ? IB_MAD_STATUS_UNSUP_METHOD_ATTR
					: IB_MAD_STATUS_UNSUP_CLASS_VER,
			 answer);
	return true;
}
