/* What the RoCE link keeps in a QP. PSNs run free in 32 bits, and are cut to 24 on the wire. */
#pragma once

#include "capacity.h"
#include "piece.h"

#include <complib/cl_qlist.h>
#include <stdbool.h>

struct roce_port;
struct soft_qp;

struct roce_sender {
	uint32_t unacked;		    /* the oldest PSN that awaits its answer */
	uint32_t next;			    /* goes back for a resend */
	uint32_t fresh;			    /* the first PSN never sent */
	uint32_t asked;			    /* the PSN after the last that asked for an answer */
	uint32_t window, threshold, growth; /* in packets */
	bool has_gone_back;		    /* since `unacked` last moved */
	bool is_timed;
	uint8_t backoff;

	/* Where each outstanding read or atomic ends. */
	uint32_t fetch_ends[SOFT_MAX_READS];
	uint32_t fetch_head, fetch_tail;

	/* In microseconds. */
	uint64_t progress_time, resend_time, resume_time;
	uint64_t sample_time; /* when `sample_psn` went, or 0 */
	uint32_t sample_psn, round_trip;
	cl_list_item_t timed_item;
};

struct roce_receiver {
	uint32_t expected, msn;
	uint8_t kind;		   /* of the message that is under way, or 0 */
	struct remote_range range; /* what remains of it, if it is a write */
	bool has_refused;	   /* the PSN `expected`, so what follows it is ignored */
	uint32_t unreported;	   /* packets that an owed ACK will cover; 0 if none is owed */
	cl_list_item_t owing_item;

	/* An atomic that is sent again gets its first answer. */
	struct {
		uint32_t psn;
		uint64_t original;
	} atomics[SOFT_MAX_READS];
	uint32_t atomic_count;
};

struct roce_qp {
	struct soft_qp *qp;
	struct roce_sender sender;
	struct roce_receiver receiver;
};
