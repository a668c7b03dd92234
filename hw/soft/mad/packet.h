/* One MAD, as each class sees it. */
#pragma once

#include "cm_wire.h"

#include <iba/ib_types.h>

#define CM_ATTR_REQ CL_HTON16(0x10)
#define CM_ATTR_REJ CL_HTON16(0x12)
#define CM_ATTR_REP CL_HTON16(0x13)
#define CM_ATTR_RTU CL_HTON16(0x14)
#define CM_ATTR_DREQ CL_HTON16(0x15)
#define CM_ATTR_DREP CL_HTON16(0x16)
#define CM_ATTR_SIDR_REQ CL_HTON16(0x17)
#define CM_ATTR_SIDR_REP CL_HTON16(0x18)

/* As much of the CM's messages as it takes to route them, with no decoding. */
struct cm_mad {
	ib_mad_t header;
	ib_net32_t sender_id; /* a communication ID; in SIDR, the request's ID in both directions */
	ib_net32_t receiver_id;
	ib_net64_t service_id; /* in both kinds of request */
};

union mad {
	uint8_t bytes[MAD_BLOCK_SIZE];
	ib_mad_t header;
	ib_rmpp_mad_t rmpp;
	ib_vendor_mad_t vendor;
	ib_smp_t smp;
	ib_sa_mad_t sa;
	struct cm_mad cm;
	struct cm_packet cm_packet;
};

_Static_assert(sizeof(union mad) == MAD_BLOCK_SIZE, "no view is longer than a MAD");
