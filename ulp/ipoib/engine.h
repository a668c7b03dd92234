/*
 * The state of an interface, and what its parts ask of each other.
 *
 * One lock guards all of it, and a function expects it held unless it says otherwise. Whatever may
 * block is left to the engine's thread, which drops the lock meanwhile: those functions are marked
 * "Thread". Only that thread frees anything that holds a handle.
 */
#pragma once

#include "address.h"
#include "dhcp.h"
#include "peer.h"
#include "wire.h"

#include <complib/cl_spinlock.h>
#include <complib/cl_thread.h>
#include <complib/cl_timer.h>

/* Times are in microseconds. */
#define MILLISECOND ((uint64_t)1000)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

#define SA_TIMEOUT_MS 500
#define SA_RETRIES 2

#define POLL_BATCH IPOIB_MAX_PIECES
/* How many bytes of a send's IP packet are searched for its headers. */
#define HEADERS_IN_SIGHT 512
#define NOTICES 8
#define NOTICE_SIZE 256
#define PROBE_SIZE 96

/* What the link rests on. When any of it changes, the link starts again. */
struct port_facts {
	bool is_active;
	uint8_t lmc;
	ib_net16_t lid;
	ib_net16_t pkey; /* 0 if the port is not in the partition */
	uint16_t pkey_index;
	ib_gid_t gid;
};

struct ipoib {
	struct ipoib_config config;
	cl_spinlock_t lock;
	uint64_t now; /* when the lock was taken */
	uint64_t idle_time;

	ib_ca_handle_t h_ca;
	ib_pd_handle_t h_pd;
	ib_cq_handle_t h_cq; /* NULL once the CA is closed */
	ib_pnp_handle_t h_pnp;
	ib_listen_handle_t h_listen;
	ib_net64_t ca_guid;
	uint32_t max_segments;
	uint8_t port_num;
	bool has_csum_offload;

	cl_thread_t thread;
	cl_event_t has_work, has_let_go;
	bool is_closing, is_removed;
	uint32_t requests; /* that the SA has yet to answer */

	struct port_facts port, latest_port;
	bool must_restart, must_report, has_new_manager;
	uint64_t restart_at;
	struct ipoib_link link;
	struct peer *broadcast;
	ib_member_rec_t broadcast_record;

	struct peer_table peers;
	cl_qlist_t connections;
	uint32_t filter, multicast_count;
	struct ipoib_mac multicast[IPOIB_MAX_MULTICAST];
	struct dhcp_memory dhcp;

	struct wire datagrams;
	struct wire *wires[1 + IPOIB_MAX_CONNECTIONS];
	uint32_t wire_serial;
	struct send_batch batch;
	uint8_t headers[IPOIB_ETHERNET_HEADER + HEADERS_IN_SIGHT];

	/* The engine's own ARP request or neighbour solicitation. */
	struct ipoib_send probe;
	struct ipoib_segment probe_segment;
	uint8_t probe_bytes[PROBE_SIZE];

	/* ICMP errors for the host. */
	struct buffer notices[NOTICES];
	uint8_t notice_bytes[NOTICES][NOTICE_SIZE];
	struct ipoib_receive *new_notices;

	bool is_paused, is_pausing, is_polling, is_armed;
	uint32_t sends_held, buffers_lent;
	struct frame_list finished;
	ib_wc_t completions[POLL_BATCH];
	struct ipoib_statistics statistics;
};

static inline void frames_append(struct frame_list *list, struct ipoib_send *frame)
{
	frame->next = NULL;
	*(list->head ? &list->tail->next : &list->head) = frame;
	list->tail = frame;
}

/* engine.c */
void engine_lock(struct ipoib *ipoib);
/* Posts what has gathered, and sees to it that news reaches the host. */
void engine_unlock(struct ipoib *ipoib);
void engine_wake_thread(struct ipoib *ipoib);
/* Thread. Passes on news, or else sleeps until woken or until that time. */
void engine_rest(struct ipoib *ipoib, uint64_t until);

/* link.c */
ib_api_status_t AL_API link_port_event(ib_pnp_rec_t *record);	  /* takes the lock */
uint64_t link_tend(struct ipoib *ipoib);			  /* Thread; returns when next */
void link_stop(struct ipoib *ipoib, enum ipoib_link_state state); /* Thread */
void link_joined(struct ipoib *ipoib, const ib_member_rec_t *joined); /* Thread */

/* poll.c */
bool poll_has_news(const struct ipoib *ipoib);
void AL_API poll_on_completion(ib_cq_handle_t h_cq, void *context); /* takes the lock */

/* send.c */
struct outgoing {
	const uint8_t *ethernet;
	bool is_arp;
	struct ip_packet packet; /* unless it is ARP; only its headers may be read */
};

/* False for a malformed frame. What *out points to lasts until the next call. */
bool send_parse(struct ipoib *ipoib, const struct ipoib_send *frame, struct outgoing *out);
void send_admit(struct ipoib *ipoib, struct ipoib_send *frame);
/* Drops one hold on a frame. The first failure is the one that the host hears of. */
void send_release(struct ipoib *ipoib, struct ipoib_send *frame, enum ipoib_send_status status);
void send_waiting(struct peer *peer);
void send_all_waiting(struct ipoib *ipoib);
void send_fail_waiting(struct peer *peer, enum ipoib_send_status status);
void send_fail_all_waiting(struct ipoib *ipoib, enum ipoib_send_status status);

/* transmit.c: false if the frame must wait, maybe in part. Otherwise *status tells how it went. */
bool transmit(struct peer *peer, struct ipoib_send *frame, enum ipoib_send_status *status);

/* receive.c: the frame that a completed buffer holds for the host, or NULL. */
struct ipoib_receive *receive_frame(struct buffer *buffer, ib_wc_t *wc);

/* coalesce.c: merges TCP segments in a list, and returns how many it merged. Needs no lock. */
uint32_t coalesce(struct ipoib_receive *list);

/* notice.c */
void notice_too_big(struct peer *peer, const struct ip_packet *packet, uint32_t mtu);
