/*
 * The CM protocol for one CA. It takes packets and the time, in microseconds, and gives its host
 * packets and events. It has no lock, thread or clock, and knows nothing of QPs or listens.
 */
#pragma once

#include "../mad/timer.h"
#include "../table.h"
#include "cm_wire.h"

#include <complib/cl_qlist.h>
#include <iba/ib_mad.h>

/* Ended connections that are remembered. One more pushes the oldest out. */
#define CM_MAX_TIME_WAIT 4096

enum cm_state {
	CM_IDLE,
	CM_REQ_SENT,
	CM_REQ_RCVD,
	CM_REP_SENT,
	CM_REP_RCVD,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_DREQ_RCVD,
	CM_SIDR_SENT,
	CM_SIDR_RCVD,
	CM_TIME_WAIT
};

/* The host allocates it, zeroed. Before it sends a request it sets the first two members. */
struct cm_conn {
	ib_mad_peer_t to; /* av.port_num is the port to send from */
	bool is_peer_to_peer;

	enum cm_state state;
	bool awaits_apr, owes_apr, was_delayed, data_came, has_answer;
	uint32_t id, peer_id, qpn, peer_qpn;
	ib_net64_t service_id;
	uint64_t travel_us, patience_us; /* there and back; the peer's time to answer */
	uint64_t try_us;		 /* of the question that is open */
	uint32_t retries, tries_left, questions;
	/* The peer's last question, by which its repeats are known. */
	enum cm_type asked;
	ib_net64_t asked_tid;
	uint64_t asked_digest;
	/* The last of each that was sent. */
	struct cm_packet question, answer;
	struct mad_timer timer;
	struct table_entry by_id, by_peer_id, by_peer_qpn;
	cl_list_item_t in_machine;
};

/* Without a packet, no answer came: `msg` then gives only the type that stands for the failure. */
struct cm_event {
	const struct cm_msg *msg;
	const struct cm_packet *packet;
	const ib_mad_peer_t *from; /* NULL unless the packet really came */
};

struct cm_machine;

struct cm_host {
	void (*send)(struct cm_machine *machine, const ib_mad_peer_t *to,
		     const struct cm_packet *packet);
	/*
	 * The peer-to-peer connection, other than `sender`, that a REQ is meant for. `sender` is
	 * NULL unless the REQ is this machine's own.
	 */
	struct cm_conn *(*find_rival)(struct cm_machine *machine, const struct cm_event *request,
				      const struct cm_conn *sender);
	/* A connection for a new REQ or SIDR REQ; or NULL, with a reason in the REJ. */
	struct cm_conn *(*admit)(struct cm_machine *machine, const struct cm_event *request,
				 struct cm_msg *rej);
	/* News that does not end the connection. The host may answer it from here. */
	void (*report)(struct cm_machine *machine, struct cm_conn *conn,
		       const struct cm_event *event);
	/* The last news. `event` is NULL if the host's own message, not yet sent, is the end. */
	void (*end)(struct cm_machine *machine, struct cm_conn *conn, const struct cm_event *event);
	void (*release)(struct cm_conn *conn);
};

struct cm_machine_spec {
	const struct cm_host *host;
	ib_net64_t ca_guid;
	uint32_t first_id, id_count;
	uint64_t seed;
	/* The system beneath resends, times out, and weeds out repeats and stale connections. */
	bool is_relayed;
};

struct cm_machine {
	struct cm_machine_spec spec;
	uint32_t next_id;
	struct table by_id, by_peer_id, by_peer_qpn;
	struct mad_timers timers;
	cl_qlist_t live, time_wait;
};

void cm_machine_init(struct cm_machine *machine, const struct cm_machine_spec *spec);

/* Releases every connection, and says nothing to anyone. */
void cm_machine_destroy(struct cm_machine *machine);

bool cm_may_send(const struct cm_conn *conn, enum cm_type type);

/*
 * Sends a message that cm_may_send() allows, after filling in all that identifies the connection.
 * A REJ, DREP or SIDR REP ends it.
 */
void cm_send(struct cm_machine *machine, struct cm_conn *conn, struct cm_msg *msg, uint64_t now);

/* Sets how a SIDR request is repeated, which other requests say themselves. */
void cm_set_tries(struct cm_conn *conn, uint64_t try_us, uint32_t retries);

/* Says what it takes to end a connection in its present state. A REJ has the reason given. */
void cm_abandon(struct cm_machine *machine, struct cm_conn *conn, ib_rej_status_t reason,
		uint64_t now);

/* The QP has received data. If the RTU does not follow shortly, that stands in for it. */
void cm_data_came(struct cm_machine *machine, struct cm_conn *conn, uint64_t now);

/* Waits for the RTU no longer. Does nothing in any other state. */
void cm_establish(struct cm_machine *machine, struct cm_conn *conn);

/* `from` is the way back to the sender. */
void cm_receive(struct cm_machine *machine, const struct cm_packet *packet,
		const ib_mad_peer_t *from, uint64_t now);

/* When cm_tick() next has work, or MAD_NEVER. */
static inline uint64_t cm_next_deadline(const struct cm_machine *machine)
{
	return mad_timers_next(&machine->timers);
}

void cm_tick(struct cm_machine *machine, uint64_t now);
