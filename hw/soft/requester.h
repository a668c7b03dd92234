/* A QP's send side. All need the send lane's lock. */
#pragma once

#include "patience.h"

/* What a link says of a request, when it does not give its final ib_wc_status_t. */
enum {
	LINK_AWAITED = IB_WCS_UNKNOWN + 1, /* all sent; requester_answer() will follow */
	LINK_BLOCKED,			   /* not all sent; ask again */
};

/* Whether every request that was begun has completed. */
bool requester_is_drained(const struct soft_qp *qp);

/* Sends what it can of what the QP holds. `in_post` lets a write spin a little for room. */
void requester_advance(struct soft_qp *qp, bool in_post);

/* The outcome of the oldest unfinished request. */
void requester_answer(struct soft_qp *qp, ib_wc_status_t status);

/* Sending is to go on from `offset` bytes into the oldest unfinished request. */
void requester_go_back(struct soft_qp *qp, uint32_t offset);

/* The oldest unfinished request found no receive. True if it, and all after it, will go again. */
bool requester_take_rnr(struct soft_qp *qp, uint32_t far_rnr_timer);

/* Puts part of what a read or an atomic fetched into the oldest unfinished request's buffers. */
ib_wc_status_t requester_take_data(struct soft_qp *qp, uint32_t offset, const uint8_t *data,
				   uint32_t length);

/* Completes every unfinished request as flushed. */
void requester_flush(struct soft_qp *qp);

/* Stops work on every unfinished request, and completes none. */
void requester_abandon(struct soft_qp *qp);

/*
 * For a request that finds no receive, or no QP: LINK_BLOCKED until that has lasted `patience`
 * microseconds, then `status`.
 */
int requester_wait(struct soft_qp *qp, uint64_t patience, ib_wc_status_t status);
