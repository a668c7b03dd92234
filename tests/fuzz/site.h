/* The software HCA on a private fabric, with memory that shows any write beyond its rights. */
#pragma once

#include "engine.h"
#include "input.h"

#define REGION_SIZE 16384
#define SITE_QKEY CL_HTON32(0x11223344)

struct site_region {
	uint8_t *bytes;
	uint32_t lkey;
	ib_net32_t rkey;
};

extern struct site {
	ib_al_handle_t h_al;
	ib_ca_handle_t h_ca;
	ib_pd_handle_t h_pd;
	ib_cq_handle_t h_cq;
	ib_port_attr_t port; /* the first; its tables are not kept */
	ib_gid_t gid;
	struct site_region open, read_only;
} site;

/* True if it was not open yet. It closes when the program ends, if not before. */
bool site_open(void);
void site_close(void);

/* Whether packets are also cut up for a capture, which is thrown away. */
void site_set_capturing(struct lane *lane, bool is_capturing);

ib_cq_handle_t site_cq(void);

/* That of site.h_cq. */
struct lane *site_lane(void);

/* A QP in RTS that is aimed at itself, with an MTU of 256 and PSNs from 0. */
ib_qp_handle_t site_qp(ib_qp_type_t type);
ib_av_attr_t site_path(void);
struct soft_qp *site_inside(ib_qp_handle_t h_qp);

/* A remote range of this length that is in the open region, or nearly so. */
struct remote_range site_take_range(struct input *in, uint32_t length);

/* These post what the input chooses, if the queue has room. */
void site_post_recv(struct input *in, ib_qp_handle_t h_qp);
void site_post_send(struct input *in, ib_qp_handle_t h_qp);

/* Takes every completion. No request may complete twice, or claim more than its buffer. */
void site_poll(void);

/* Destroys the QPs, and requires that all their requests completed and no byte went astray. */
void site_finish(const ib_qp_handle_t *qps, size_t count);
