/* CM calls on any host, and the callbacks that they lead to, kept until a test asks for them. */
#pragma once

#include "work.h"

#include <string.h>

#define SERVICE CL_HTON64(CL_CONST64(0x1000000000abcdef))
#define MAX_DATA 224

enum message {
	REQ,
	REP,
	RTU,
	REJ,
	MRA,
	LAP,
	APR,
	DREQ,
	DREP
};

/* One callback. The record's pointers to data are stale: use the copies. */
struct heard {
	enum message type;
	const void *context;
	ib_cm_handle_t handle;
	ib_cm_peer_t peer;
	bool has_data;
	uint8_t data[MAX_DATA], info[IB_ARI_SIZE];
	union {
		ib_cm_req_rec_t req;
		ib_cm_rep_rec_t rep;
		ib_cm_rtu_rec_t rtu;
		ib_cm_rej_rec_t rej;
		ib_cm_apr_rec_t apr;
		ib_cm_lap_rec_t lap;
		ib_cm_drep_rec_t drep;
	};
};

/* One call. The structure for its type is passed on, with its pointers and callbacks filled in. */
struct say {
	enum message type;
	ib_cm_handle_t handle;
	ib_path_rec_t path, alt_path; /* alt_path counts if it has a P_Key */
	uint8_t length;		      /* of private data: the pattern, from `from` */
	uint64_t from;
	char prefix[8]; /* unless empty, it starts the private data */
	char compare[8];
	bool is_peer, is_deaf; /* deaf: with no callback that is optional */
	bool has_ip_header;
	ib_recv_wr_t recv; /* for a REP, if it has an ID */
	ib_local_ds_t segment;
	ib_ari_t info;
	ib_cm_req_t req;
	ib_cm_rep_t rep;
	ib_cm_rtu_t rtu;
	ib_cm_rej_t rej;
	ib_cm_mra_t mra;
	ib_cm_lap_t lap;
	ib_cm_apr_t apr;
	ib_cm_dreq_t dreq;
	ib_cm_drep_t drep;
};

struct listener {
	struct host *host;
	ib_listen_handle_t handle;
	ib_cm_listen_t spec;
	char compare[8];
	const void *context;
};

/* Whether connections go through the system's CM, which carries less. */
static inline bool is_relayed(void)
{
	return strcmp(here->ca.info.adapter, "soft") != 0;
}

ib_path_rec_t path_rec(const struct host *from, const struct host *to);

ib_api_status_t listener_try(struct listener *listener);
struct listener listener_new(struct host *host);
void listener_cancel(const struct listener *listener, ib_pfn_destroy_cb_t mode);

/* These give a call with sound values, for a test to alter. */
struct say req_from(const struct endpoint *self, const struct host *to);
struct say rep_from(const struct endpoint *self, const struct heard *req);
struct say answer_to(const struct heard *heard, enum message type);
struct say dreq_from(const struct endpoint *self);

ib_api_status_t try_say(struct host *host, struct say say);
#define say_ok(host, say) assert_ok(try_say(host, say))

/* Takes the oldest callback that has the context. */
bool listen_for(struct host *host, const void *context, uint32_t ms, struct heard *heard);
struct heard require_heard(struct host *host, const void *context, enum message type);

#define expect_req(listener) MARKED(require_heard((listener)->host, (listener)->context, REQ))
#define expect(endpoint, type) MARKED(require_heard((endpoint)->host, (endpoint)->events, type))
#define expect_silence(host, context)                                                              \
	assert_that(!listen_for(host, context, QUIET_MS, &(struct heard){ 0 }))
#define expect_rejection(endpoint, reason)                                                         \
	assert_int_equal(cl_ntoh16(expect(endpoint, REJ).rej.rej_status), cl_ntoh16(reason))

/* Requires `length` bytes of the pattern, and zeros up to `size`. */
void require_data(const struct heard *heard, size_t length, size_t size, uint64_t from);
#define assert_data(heard, length, size, from) MARKED(require_data(heard, length, size, from))
