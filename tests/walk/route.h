/* The ways between two ports, and setting a QP on one. */
#pragma once

#include "host.h"
#include "plan.h"

#define WALK_QKEY CL_HTON32(0x5eed)
/* These leave a starved process seconds to answer in. */
#define CM_TIMEOUT 20
#define MAD_TIMEOUT_MS 5000
#define MAD_RETRIES 10

ib_av_attr_t route_between(const struct port *from, const struct port *to);
ib_av_attr_t route_to_group(const struct port *from, ib_gid_t mgid, ib_net16_t mlid);
ib_path_rec_t path_record(const struct port *from, const struct port *to);

static inline uint8_t rnr_retries(const struct terms *terms)
{
	return terms->is_impatient ? 1 : RNR_RETRY_FOR_EVER;
}

/* From RESET to RTS. */
ib_api_status_t qp_connect(ib_qp_handle_t h_qp, const struct terms *terms, ib_av_attr_t route,
			   ib_net32_t far_qp);

/* A full membership that creates the group. The caller adds its callback. */
ib_mcast_req_t join_request(const struct port *port, ib_gid_t mgid);
