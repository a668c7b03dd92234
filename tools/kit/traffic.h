/* One side of a measurement: its ready-made requests, and the count of what is in flight. */
#pragma once

#include "await.h"
#include "measure.h"

enum {
	SEND_DEPTH = 256,
	RECV_DEPTH = 1024,
	/* A receiver sends one empty message for this many that it has taken and replaced. */
	CREDIT = RECV_DEPTH / 4,
	CHAIN = MEASURE_MAX_BATCH,
};

struct traffic {
	struct endpoint endpoint;
	struct measurement what;
	bool leads;
	/* Payloads go from `out` to `in`. Reads and atomics act on the partner's `out`. */
	uint8_t *out, *in;

	uint32_t in_flight;    /* requests that hold a slot in the send queue */
	uint32_t unsignalled;  /* the newest of those, which no completion covers yet */
	uint32_t signal_every; /* at most CHAIN */
	uint32_t to_replace;   /* receives used and not yet posted again */
	uint64_t received;     /* messages that have come and that no loop has claimed */
	uint64_t counter;      /* what the atomics' target should hold */

	ib_local_ds_t send_ds, recv_ds;
	ib_send_wr_t sends[CHAIN]; /* posting starts part-way along, so the end never moves */
	ib_recv_wr_t recvs[CHAIN];
	ib_send_wr_t empty_send;
};

/* Both sides call these together. The structure must not move in between. */
void traffic_open(struct traffic *traffic, struct session *session, const struct measurement *what);
void traffic_close(struct traffic *traffic);

/* Moves different data `count` times and compares every byte. Gives the last receive. */
void traffic_check(struct traffic *traffic, uint32_t count, ib_wc_t *last_receive);

/*
 * Runs `count` iterations and returns the ticks that they took. If `stamps` is given, the clock
 * goes into it before the first iteration and at each one, at the index masked by stamp_mask.
 */
uint64_t traffic_lead(struct traffic *traffic, uint64_t count, uint64_t *stamps, size_t stamp_mask);
void traffic_follow(struct traffic *traffic, uint64_t count);

/* Whether the partner takes no part in the operation's latency. */
static inline bool is_round_trip(enum operation operation)
{
	return operation == OP_READ || is_atomic(operation);
}

/* Posts the `count` requests from `first` to `last`. Their wr_id says how many slots they free. */
static inline void traffic_post(struct traffic *traffic, ib_send_wr_t *first, ib_send_wr_t *last,
				uint32_t count, bool signal)
{
	ib_send_wr_t *refused;

	traffic->in_flight += count;
	traffic->unsignalled += count;
	last->send_opt &= ~(ib_send_opt_t)IB_SEND_OPT_SIGNALED;
	if (signal || traffic->unsignalled >= traffic->signal_every) {
		last->send_opt |= IB_SEND_OPT_SIGNALED;
		last->wr_id = traffic->unsignalled;
		traffic->unsignalled = 0;
	}
	ib_api_status_t status = ib_post_send(traffic->endpoint.h_qp, first, &refused);

	if (status != IB_SUCCESS)
		must(status, "post a request");
}

static inline void traffic_post_operations(struct traffic *traffic, uint32_t count, bool signal)
{
	traffic_post(traffic, &traffic->sends[CHAIN - count], &traffic->sends[CHAIN - 1], count,
		     signal);
}

static inline void traffic_post_empty(struct traffic *traffic)
{
	traffic_post(traffic, &traffic->empty_send, &traffic->empty_send, 1, true);
}

static inline void traffic_count(struct traffic *traffic, const ib_wc_t *done)
{
	uint32_t received = 0;

	for (const ib_wc_t *wc = done; wc; wc = wc->p_next) {
		must_succeed(&traffic->endpoint, wc);
		if (wc->wc_type == IB_WC_RECV)
			received++;
		else
			traffic->in_flight -= (uint32_t)wc->wr_id;
	}
	traffic->received += received;
	traffic->to_replace += received;
}

/* Waits for at least one completion. */
static inline void traffic_progress(struct traffic *traffic)
{
	traffic_count(traffic, await_completions(&traffic->endpoint));
}

void traffic_replace_receives(struct traffic *traffic);
/* Waits until the send queue is empty. The last request must have been signalled. */
void traffic_drain(struct traffic *traffic);
/* How long either side may be silent. */
uint32_t traffic_patience_ms(const struct measurement *what);
