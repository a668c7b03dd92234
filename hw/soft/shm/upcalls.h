/* What the link asks of the subnet, which lies above it. mad/ has the answers. */
#pragma once

#include "datagram.h"

/* As datagram_put(), for a datagram to QP1. */
enum datagram_fate dispatch_from_ordinary_qp(struct soft_qp *qp, const struct datagram *datagram);

/* The port that has this LID, or NULL. */
struct shared_port *dispatch_find_port(struct soft_ca *ca, ib_net16_t lid);

struct attachment {
	ib_gid_t mgid;
	ib_net16_t mlid;
	ib_net16_t unused[5];
	ib_net32_t qp_num;
};

/*
 * The group's next QP from place *from on, which starts at 0 and is moved past it. A QP keeps its
 * place while it is attached, so a send that had to wait can go on where it stopped.
 */
bool multicast_next(struct soft_ca *ca, const ib_gid_t *mgid, ib_net16_t mlid, uint32_t *from,
		    struct attachment *attachment);
