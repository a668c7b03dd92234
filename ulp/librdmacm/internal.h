/*
 * librdmacm over IBAL's connection endpoints. As in the original, QPs are made and moved through
 * libibverbs. One lock covers every ID and channel; a blocking destroy must not be made under it.
 */
#pragma once

#include "event_queue.h"
#include "soft_ca.h"
#include "translate.h"

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdlib.h>

/* The process's device. It is opened at the first need, and again in a forked child. */
struct host {
	ib_al_handle_t al;
	struct ibv_context *verbs;
	struct ibv_pd *pd;
	ib_net64_t guid, port_guid;
	ib_gid_t gid;
	bool is_roce;
	uint8_t max_responder_resources, max_initiator_depth;
	cl_qlist_t ids;
};

#define PORT_NUM 1

enum id_state {
	IDLE,
	BOUND,
	LISTENING,
	ADDRESS_KNOWN,
	ROUTE_KNOWN,
	CONNECTING,
	ASKED,	 /* a request awaits its answer */
	REPLIED, /* a reply does */
	ACCEPTING,
	CONNECTED,
	TOLD_TO_DISCONNECT,
	ENDED,
	DESTROYED,
};

struct id {
	struct rdma_cm_id rdma;
	cl_list_item_t in_host;
	struct host *host;
	enum id_state state;
	bool is_synchronous; /* the channel is its own, and calls wait for their events */
	uint32_t waiting, unacknowledged;

	bool reuses_address, is_ipv6_only, has_ack_timeout;
	uint8_t tos, ack_timeout;
	ib_listen_handle_t listen; /* holds the port for the whole node, listening or not */
	struct ibv_qp_init_attr *qp_template; /* of a passive endpoint */

	ib_path_rec_t path;
	struct ibv_sa_path_rec linux_path;
	ib_cep_handle_t endpoint;
	/* The request, kept in case it comes before its listener. */
	struct rdma_conn_param request;
	uint8_t request_data[IB_SIDR_REQ_PDATA_SIZE];
	uint8_t repeats;
	ib_cm_handle_t message; /* the one that awaits an answer */
	/* What the connection calls for, once the peer's request or reply has come. */
	bool has_terms;
	struct ibv_qp_attr terms;
	cl_qlist_t groups;
};

struct event {
	struct rdma_cm_event rdma;
	cl_list_item_t item;
	struct id *owner; /* whose destruction awaits the ack: for a request, the listener */
	/* Unless NULL, runs under the lock as the program takes the event, and may change it. */
	void (*on_taken)(struct event *event);
	uint8_t data[IB_SIDR_REQ_PDATA_SIZE];
};

static inline struct id *id_of(const void *rdma)
{
	return (struct id *)rdma;
}

static inline bool is_datagram(const struct id *id)
{
	return id->rdma.qp_type == IBV_QPT_UD;
}

static inline enum ibv_qp_type usual_qp_type(int port_space)
{
	return port_space == RDMA_PS_UDP || port_space == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
}

/* The result of a public call, from an errno. */
static inline int result_of(int error)
{
	return error ? fail_minus(error) : 0;
}

/* Unless it says otherwise, each of these needs the lock, and an int is an errno. */

/* host.c. host_get() takes the lock itself, and gives NULL with errno. */
void lock(void);
void unlock(void);
void await_change(void);
void announce_change(void);
struct host *host_get(void);

/* address.c */
socklen_t address_size(const struct sockaddr *address);
bool address_is_any(const struct sockaddr *address);
ib_gid_t address_to_gid(const struct sockaddr *address);
void address_from_gid(const ib_gid_t *gid, uint16_t port, struct sockaddr_storage *address);
uint16_t address_port(const struct sockaddr *address);
void address_set_port(struct sockaddr *address, uint16_t port);
bool address_is_ours(const struct host *host, const struct sockaddr *address);
void id_set_path(struct id *id, const ib_path_rec_t *path);

/* connect.c */
void id_take_message(struct id *id, ib_cm_handle_t message, struct event *event);

/* disconnect.c. The callback takes the lock itself. */
void AL_API on_disconnect_request(ib_cm_dreq_rec_t *record);
/* Tells the peer, in whichever way the ID's state calls for, that there is no connection. */
void id_hang_up(struct id *id);

/* event.c. An event that cannot be made is NULL, which event_post() takes too. */
struct event *event_new(struct id *id, enum rdma_cm_event_type type, int status);
void event_set_data(struct event *event, const uint8_t *data, uint8_t size);
int event_post(struct event *event);
/* Drops the waiting events, with their requests, and awaits the others' acks. */
void events_retire(struct id *id);
/* Without the lock: acks the event that a synchronous ID keeps for the program to read. */
void id_drop_event(struct id *id);
/* A channel that no ID uses. These need no lock. */
struct rdma_event_channel *channel_new(void);
void channel_free(struct rdma_event_channel *channel);
/* Ends a public call: unlocks, and for a synchronous ID, awaits the event that the call causes. */
int conclude(struct id *id, int error);

/* id.c. The new ID has no channel. */
struct id *id_new(struct host *host, void *context, enum rdma_port_space space,
		  enum ibv_qp_type qp_type);
void id_attach_device(struct id *id);

/* listen.c */
int id_bind(struct id *id, const struct sockaddr *address);
uint16_t random_port(void);
ib_net64_t service_id(const struct id *id, const struct sockaddr *address);

/* multicast.c. Leaving is for an ID that is being destroyed, and needs no lock. */
void id_detach_groups(struct id *id);
void id_leave_groups(struct id *id);

/* queues.c */
int id_move_qp(struct id *id, enum ibv_qp_state state);
