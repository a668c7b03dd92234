/* A send, from its posting to its one completion: tries, the response, and RMPP's sending end. */
#pragma once

#include "engine.h"
#include "recv.h"
#include "rmpp.h"
#include "service.h"

enum mad_send_state {
	SEND_IDLE,     /* the program's */
	SEND_RESERVED, /* being checked and filled in */
	SEND_POSTED,   /* on its way, or waiting for its response */
	SEND_FINISHED  /* waiting for its callback */
};

struct mad_transfer;

struct _al_mad_send {
	ib_mad_send_buf_t buf;
	uint32_t data_room;
	bool rmpp;
	_Atomic enum mad_send_state state;
	struct mad_ledger *ledger;
	cl_list_item_t in_ledger;
	/*
	 * Makes the callbacks, without the lock, and owns the response, which may be NULL. It sets
	 * the state to idle when the program may have the send again.
	 */
	void (*complete)(struct _al_mad_svc *svc, struct _al_mad_send *send,
			 struct mad_recv *response);

	/* The rest has meaning while the send is not idle, and is guarded by the lock. */
	struct _al_mad_svc *svc; /* NULL for a stray */
	struct mad_port *port;
	ib_net64_t tid; /* as on the wire */
	cl_list_item_t in_owner, in_lane;
	cl_qlist_t *lane; /* NULL unless it is blocked */
	struct _al_mad_send *next_by_tid, **link_by_tid;

	bool awaits_response;
	bool due;	   /* its one packet has yet to go */
	bool transferring; /* by RMPP, and the last ACK has not come */
	struct rmpp_sender sender;

	struct mad_timer timer;
	uint64_t end_of_try, try_us;
	uint32_t retries_left, busy_pause_us;
	struct mad_transfer *inbound; /* the response, while it is being reassembled */
	bool inbound_moved;	      /* during this try */

	struct mad_recv *response;
	struct mad_waiter *waiter;
	struct mad_event event;
};

static inline struct _al_mad_send *mad_send_of(ib_mad_send_buf_t *buf)
{
	return PARENT_STRUCT(buf, struct _al_mad_send, buf);
}

/*
 * Takes a checked send, which is reserved. After a refusal it is still the caller's.
 * With a waiter, which is woken instead, there is no callback.
 */
ib_api_status_t mad_send_start(struct _al_mad_svc *svc, struct _al_mad_send *send,
			       bool awaits_response, struct mad_waiter *waiter);
/* The same for one that the port's own agent has already answered, with a response or NULL. */
ib_api_status_t mad_send_skip(struct _al_mad_svc *svc, struct _al_mad_send *send,
			      struct mad_recv *response, struct mad_waiter *waiter);

void mad_send_finish(struct _al_mad_send *send, ib_wc_status_t status);
/* Ends a posted send with no completion, and tells a peer that is in mid-transfer. */
void mad_send_stop(struct _al_mad_send *send);
void mad_sends_cancel(struct _al_mad_svc *svc);
/* The adapter has taken all that was ready, or has refused it for good. */
void mad_send_emitted(struct _al_mad_send *send, ib_api_status_t status);

/* Takes the response. */
void mad_send_answered(struct _al_mad_send *send, struct mad_recv *response);
/* Takes an ACK, STOP or ABORT. */
void mad_send_control(struct _al_mad_send *send, const ib_rmpp_mad_t *packet);

/* Spreads keys that differ in any bits over the upper ones. */
static inline uint32_t mad_hash(uint64_t key, unsigned int bits)
{
	return (uint32_t)((key ^ key >> 32) * CL_CONST64(0x9e3779b97f4a7c15) >> (64 - bits));
}
