/* One network adapter of the miniport: an IPoIB engine, and what NDIS has asked of it. */
#pragma once

#include "ndis6.h"

#include <complib/cl_mutex.h>
#include <ipoib.h>
#include <stdatomic.h>

#define DRIVER_MAJOR_VERSION 0
#define DRIVER_MINOR_VERSION 1

enum checksum {
	CHECKSUM_IPV4,
	CHECKSUM_TCP_IPV4,
	CHECKSUM_UDP_IPV4,
	CHECKSUM_TCP_IPV6,
	CHECKSUM_UDP_IPV6,
	CHECKSUMS
};

/* As in the standard keywords. */
#define OFFLOAD_SEND 1
#define OFFLOAD_RECEIVE 2
#define OFFLOAD_BOTH (OFFLOAD_SEND | OFFLOAD_RECEIVE)

enum family {
	IPV4,
	IPV6,
	FAMILIES
};

struct offloads {
	uint8_t checksum[CHECKSUMS]; /* OFFLOAD_* */
	bool large_send[FAMILIES];
	bool is_suspended[FAMILIES]; /* by OID_OFFLOAD_ENCAPSULATION */
};

/* What the keywords say. */
struct settings {
	ib_net64_t port_guid; /* 0 is the first port */
	ib_net16_t pkey;
	uint32_t mtu, receive_buffers;
	bool is_connected_mode;
	struct offloads offloads;
};

/* In `holds`, unless the adapter is paused or pausing. */
#define RUNNING 0x80000000U

struct adapter {
	NDIS_HANDLE ndis, receive_pool;
	ib_al_handle_t al;
	struct ipoib *engine;
	struct settings settings;
	/* What a pause waits for: each list being sent, and the engine. */
	_Atomic uint32_t holds;

	/* Without a key for all physical memory, the engine copies what it sends. */
	bool has_lkey;
	uint32_t lkey;

	_Atomic uint32_t lent; /* receives that NDIS has not returned */
	_Atomic uint8_t reported_checksums[FAMILIES];
	_Atomic uint32_t unsent, unreceived; /* frames that never reached the engine, or NDIS */

	/* NDIS makes one request at a time. */
	ULONG packet_filter, lookahead;

	cl_mutex_t indicating;
	bool may_indicate;
};

/* driver.c. Gives up holds, and ends a pause with the last. */
void adapter_release(struct adapter *adapter, uint32_t holds);

/* keywords.c */
NDIS_STATUS settings_read(NDIS_HANDLE ndis, struct settings *settings);

/* status.c. These need PASSIVE_LEVEL. */
NDIS_STATUS status_declare(struct adapter *adapter);
void status_start(struct adapter *adapter);
void status_stop(struct adapter *adapter);
void status_indicate(struct adapter *adapter, NDIS_STATUS code, void *buffer, ULONG size);
void status_link_changed(void *context, const struct ipoib_link *link);

/* offload.c */
NDIS_STATUS offload_declare(struct adapter *adapter);
NDIS_STATUS offload_set_parameters(struct adapter *adapter, const void *buffer, ULONG size);
NDIS_STATUS offload_set_encapsulation(struct adapter *adapter, const void *buffer, ULONG size);

/* oid.c */
#define PACKET_FILTERS                                                                             \
	(NDIS_PACKET_TYPE_DIRECTED | NDIS_PACKET_TYPE_MULTICAST | NDIS_PACKET_TYPE_ALL_MULTICAST | \
	 NDIS_PACKET_TYPE_BROADCAST | NDIS_PACKET_TYPE_PROMISCUOUS)
#define MAX_OIDS 32
MINIPORT_OID_REQUEST oid_request;
uint32_t oid_list(NDIS_OID oids[MAX_OIDS]);

/* send.c */
ib_api_status_t send_register_memory(struct adapter *adapter);
MINIPORT_SEND_NET_BUFFER_LISTS send_lists;
void send_complete(void *context, struct ipoib_send *sends);

/* receive.c */
NDIS_HANDLE receive_create_pool(NDIS_HANDLE ndis);
void receive_indicate(void *context, struct ipoib_receive *frames);
MINIPORT_RETURN_NET_BUFFER_LISTS receive_return;
