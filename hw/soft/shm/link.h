/*
 * The shared-memory link, as the engine calls it. Calls about a QP's sends need its send lane's
 * lock, and those about its gate its receive lane's.
 *
 * A receiver publishes how many receives it has posted and what they can hold. A sender that has
 * such credit puts its message in the channel, looks once more to see that nothing has changed, and
 * completes it at once. The receiver's half of the bargain: after it withdraws anything, it fences
 * the senders and delivers all that is in its channels. Every other request is "awaited": the
 * responder carries it out or refuses it, and writes its answer in the slot. RDMA goes round the
 * channel when the sender can reach the memory and finds the keys in order.
 */
#pragma once

#include "engine.h"

/* For a datagram that goes to a QP whichever port that is on. No program's is sent to it. */
#define ANY_LID IB_LID_PERMISSIVE

/* 0 and 1 are the special QPs' numbers, so members count from 1. */
static inline uint32_t shm_qp_number(uint32_t member, uint32_t index)
{
	return (member + 1) << SOFT_QP_INDEX_BITS | index;
}

/* SOFT_MAX_MEMBERS or more if it is no member's. */
static inline uint32_t shm_member_of(ib_net32_t qp_num)
{
	return ((cl_ntoh32(qp_num) & 0xffffff) >> SOFT_QP_INDEX_BITS) - 1;
}

/* ---- route.c ---- */

bool shm_lane_init(struct lane *lane);
void shm_lane_destroy(struct lane *lane);

/* Lets go of the channels from and to processes that have gone. */
void shm_sweep(struct lane *lane);

/* Cuts the connections that a change of LIDs or P_Keys has left with no path. */
void shm_review_paths(struct lane *lane);

/* Forgets the far end of a QP that is being reset. */
void shm_unbind(struct soft_qp *qp);

/* ---- transmit.c ---- */

/* Sends request qp->sq.sent, from qp->sq.offset on. Returns its status, or a LINK_* value. */
int shm_transmit(struct soft_qp *qp, const struct request *request, const struct spans *spans);

/* Has the QP's next request tell the far end that it has moved to its alternate path. */
void shm_announce_migration(struct soft_qp *qp);

/* ---- answer.c ---- */

/* After LINK_BLOCKED: true if it is worth trying again now. `linger` allows a short spin. */
bool shm_make_way(struct soft_qp *qp, bool linger);

/* Passes on the answers that have come for the lane's awaited requests. */
void shm_collect_answers(struct lane *lane);

/* No answer will be passed on for what the QP has sent so far. */
void shm_abandon(struct soft_qp *qp);

/* ---- receive.c ---- */

/* Carries out what has arrived in watched channels, and in those that rang the doorbell. */
void shm_receive(struct lane *lane);

/* The same for every channel, announced or not. */
void shm_deliver_all(struct lane *lane);

/* From now on every sender rings the doorbell. */
void shm_stop_watching(struct lane *lane);

/* Hands back the lane's channels whose senders have gone. */
void shm_evict_dead_tenants(struct lane *lane);

/* ---- gate.c ---- */

void shm_reset_port(struct soft_qp *qp);

/* Publishes the QP's settings, and lets senders in. */
void shm_open_gate(struct soft_qp *qp);

/* Lets senders do RDMA by themselves, once the responder need not see their first request. */
void shm_publish_access(struct soft_qp *qp);

/* Turns senders away. Needs no lock; shm_close() must follow. */
void shm_shut_gate(struct soft_qp *qp);

/* Turns senders away and delivers what they were promised. False while one is in mid-copy. */
bool shm_close(struct soft_qp *qp);

/* Lets peers check a new region's key, and reach its memory, by themselves. Needs no lock. */
void shm_publish_key(struct region *region);

/* Returns once no peer is using the key, or counts on a receive of those lanes. Needs no lock. */
void shm_withdraw_key(struct soft_ca *ca, uint32_t key, uint32_t receiving_lanes, bool is_remote);

/* One pause in a wait for a peer to finish its copy. */
void shm_wait_for_peer(uint32_t tries);
