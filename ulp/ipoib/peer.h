/* Destinations: neighbours and multicast groups, each with its route and its own queue. */
#pragma once

#include "packet.h"

#define PEER_BUCKETS 1024

enum peer_index {
	BY_ADDRESS,
	BY_MAC,
	BY_SOURCE, /* the LID and QPN that its datagrams come from */
	PEER_INDEXES
};

/* Why the interface receives a group. */
#define WANTED_BY_LINK 0x01
#define WANTED_BY_GUESS 0x02 /* from a MAC in the host's list */
#define WANTED_BY_REPORT 0x04
#define WANTED_BY_NAME 0x08

struct frame_list {
	struct ipoib_send *head, *tail;
};

struct neighbour {
	ib_path_rec_t path;
	ib_net16_t source_lid;
	bool needs_path;
	uint64_t unanswered_since; /* 0 if it has been heard since the last send */
	/* From the last ARP and neighbour discovery between the two hosts; [1] is IPv6. */
	struct conversation {
		struct ipoib_ip local, remote;
	} conversations[2];
	struct connection *connection; /* the one that we send on */
	uint64_t connect_after;
};

struct group {
	ib_member_rec_t record;
	ib_mcast_handle_t h_mcast;
	uint8_t wanted;	  /* WANTED_* */
	bool is_member;	  /* the join, made or under way, receives */
	bool was_refused; /* so the next join asks in another way */
};

struct peer {
	struct ipoib *ipoib;
	struct ipoib_address address;
	struct ipoib_mac mac;
	bool is_group;
	struct peer *next[PEER_INDEXES];

	cl_list_item_t item, chore_item, queue_item;
	bool is_dormant, has_chore;

	ib_av_handle_t h_av;
	ib_av_attr_t route;
	bool is_routed;	    /* h_av may be used */
	bool has_new_route; /* `route` awaits its address vector */
	bool is_asking;	    /* the SA */
	uint32_t last_send; /* the datagram wire's count after the last send with h_av */
	uint64_t used_at, retry_at;

	struct frame_list queue;
	uint32_t waiting;

	union {
		struct neighbour neighbour;
		struct group group;
	};
};

struct peer_table {
	struct peer *buckets[PEER_INDEXES][PEER_BUCKETS];
	/* A dormant neighbour holds only its addresses. The oldest gives way in a full table. */
	cl_qlist_t active, dormant;
	cl_qlist_t chores; /* peers that the engine's thread must look at */
	cl_qlist_t queues; /* peers with waiting frames */
	uint32_t neighbours, groups, waiting;
	uint64_t sweep_at;
};

/* The item may be taken out of the list meanwhile. */
#define FOR_EACH(item, list)                                                                       \
	for (cl_list_item_t * (item) = cl_qlist_head(list), *item##_next = cl_qlist_next(item);    \
	     (item) != cl_qlist_end(list);                                                         \
	     (item) = item##_next, item##_next = cl_qlist_next(item))

/* peer.c */
void peers_init(struct peer_table *table);
void peers_free(struct ipoib *ipoib);
struct peer *peer_by_address(struct ipoib *ipoib, const struct ipoib_address *address);
struct peer *peer_by_mac(struct ipoib *ipoib, const uint8_t *mac);
struct peer *peer_by_source(struct ipoib *ipoib, ib_net16_t lid, ib_net32_t qpn);
/* NULL if the table is full. A neighbour gets a MAC that nothing else on the interface has. */
struct peer *peer_add(struct ipoib *ipoib, const struct ipoib_address *address);
void peer_set_source(struct peer *peer, ib_net16_t lid);
void peer_needs_tending(struct peer *peer);
void peer_begin_asking(struct peer *peer);
void peer_end_asking(struct peer *peer);
void peer_set_route(struct peer *peer, const ib_av_attr_t *route);
/* Fails what waits, and for a while what follows, unless an older route still serves. */
void peer_not_found(struct peer *peer, uint64_t pause);
bool peer_is_idle(const struct peer *peer);
uint64_t peers_tend(struct ipoib *ipoib); /* Thread; returns when next */
void peers_sweep(struct ipoib *ipoib);

/* neighbour.c */
/* The MAC of an address in a packet. `lid` is its sender's, or 0. False if there is no room. */
bool neighbour_learn(struct ipoib *ipoib, const struct ipoib_address *address, ib_net16_t lid,
		     struct ipoib_mac *mac);
void neighbour_note_conversation(struct peer *peer, struct ipoib_ip local, struct ipoib_ip remote);
/* Asks for the neighbour's address again if it has long been silent. */
void neighbour_sending(struct peer *peer, bool is_ipv6);
void neighbour_doubt_path(struct peer *peer);
void neighbour_tend(struct peer *peer); /* Thread */

/* group.c */
void group_tend(struct peer *peer); /* Thread */

/* membership.c */
struct peer *group_for(struct ipoib *ipoib, const struct ipoib_ip *ip);
bool membership_is_report(const struct ip_packet *packet);
void membership_read_report(struct ipoib *ipoib, const struct ipoib_send *frame,
			    const struct ip_packet *packet);
bool membership_is_listed(struct ipoib *ipoib, const struct ipoib_ip *ip);
