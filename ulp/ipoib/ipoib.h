/*
 * The IPoIB engine: one partition of one port, presented as an Ethernet interface.
 *
 * Calls are thread-safe. Those not marked "Blocks" never do, and are legal under a spin lock.
 * The engine holds no lock during a callback, and calls back only from ipoib_poll(), from a
 * completion callback and from its own thread: never from inside another call. Callbacks may make
 * any call that does not block.
 */
#pragma once

#include <iba/ib_al.h>
#include <stdbool.h>

#define IPOIB_MAC_SIZE 6
#define IPOIB_ETHERNET_HEADER 14
#define IPOIB_CONNECTED_MTU 65520
/* The longest frame in either direction, large sends and coalesced receives included. */
#define IPOIB_MAX_FRAME (IPOIB_ETHERNET_HEADER + 40 + 65535)

#define IPOIB_MAX_PIECES 64 /* of a coalesced frame */

#define IPOIB_MAX_NEIGHBOURS 4096
#define IPOIB_MAX_GROUPS 1024
#define IPOIB_MAX_MULTICAST 256 /* in a list of the host's */
#define IPOIB_MAX_CONNECTIONS 256

struct ipoib;

struct ipoib_mac {
	uint8_t bytes[IPOIB_MAC_SIZE];
};

/* An IPv6 address, or an IPv4 one as ::ffff:a.b.c.d. */
struct ipoib_ip {
	uint8_t bytes[16];
};

/* The 20-byte link-layer address (RFC 4391, 9.1.1). */
struct ipoib_address {
	uint8_t flags;
	uint8_t qpn[3];
	ib_gid_t gid;
};
#define IPOIB_ADDRESS_RC 0x80 /* it accepts reliable connections (RFC 4755) */

/* Sending. */

struct ipoib_segment {
	const void *data; /* the engine reads it, and never writes */
	uint64_t address; /* the same bytes under lkey; these two need IPOIB_SEND_REGISTERED */
	uint32_t lkey;
	uint32_t length;
};

/* The segments are registered in ipoib_pd(), so only headers are copied. Otherwise all is. */
#define IPOIB_SEND_REGISTERED 0x01
/* Fill in the IPv4 header's checksum, or TCP's or UDP's, whatever its field holds. */
#define IPOIB_SEND_IP_CSUM 0x02
#define IPOIB_SEND_TRANSPORT_CSUM 0x04

enum ipoib_send_status {
	IPOIB_SENT,
	IPOIB_SEND_PAUSED,
	IPOIB_SEND_NO_LINK,
	IPOIB_SEND_CANCELLED,
	IPOIB_SEND_MALFORMED,	/* truncated or lying headers, or neither IP nor ARP */
	IPOIB_SEND_TOO_LONG,	/* for its destination; an ICMP error tells the host */
	IPOIB_SEND_UNREACHABLE, /* an unknown MAC, no path, or a failed join */
	IPOIB_SEND_QUEUE_FULL,
	IPOIB_SEND_FAILED, /* in the adapter, or with its connection */
};

/* One Ethernet frame. It, its segments and their bytes are the engine's until `sent`. */
struct ipoib_send {
	struct ipoib_send *next;
	const struct ipoib_segment *segments; /* any number, of any lengths */
	uint32_t segment_count;
	uint32_t flags; /* IPOIB_SEND_* */
	/*
	 * Unless 0, a large send: TCP, to be cut into segments of this much payload, with all
	 * checksums filled in. Its IP length field is not read.
	 */
	uint32_t mss;
	enum ipoib_send_status status; /* set by the engine */
	const void *cancel_id;
	struct {
		uint32_t length, progress, holds;
		uint8_t cast;
	} engine;
};

/* Receiving. */

enum ipoib_cast {
	IPOIB_UNICAST,
	IPOIB_MULTICAST,
	IPOIB_BROADCAST,
	IPOIB_CASTS
};

/* One Ethernet frame, or a further piece of one. The host may write to its bytes. */
struct ipoib_receive {
	struct ipoib_receive *next; /* the next frame */
	struct ipoib_receive *more; /* this frame's next piece; only with IPOIB_COALESCE */
	uint8_t *data;
	uint32_t length; /* of this piece */
	/* The rest is set in a frame's first piece, which holds all of its headers. */
	uint32_t frame_length;
	uint16_t mss; /* 0 unless TCP segments were coalesced: then the payload of each */
	uint16_t transport_offset; /* of whole TCP or UDP straight after a bare IP header, or 0 */
	/* IB_WC_CSUM_* bits. A coalesced frame is good, but its TCP checksum field is stale. */
	uint8_t csum_ok;
	enum ipoib_cast cast;
	void *host; /* the host's own, until it returns the frame */
};

/* The interface. */

enum ipoib_link_state {
	IPOIB_LINK_PORT_DOWN,
	IPOIB_LINK_NO_PKEY, /* the port is not in the partition */
	IPOIB_LINK_JOINING, /* the subnet administrator has not granted the broadcast group */
	IPOIB_LINK_UP,
	IPOIB_LINK_REMOVED, /* for good: ipoib_pd() is freed once all receives are back */
};

struct ipoib_link {
	enum ipoib_link_state state;
	struct ipoib_mac mac; /* fixed: it follows from the port's GUID and the partition */
	struct ipoib_address address;
	ib_net16_t pkey, lid;
	/* The longest IP packet; in datagram mode the broadcast group's, once that is known. */
	uint32_t mtu;
	uint32_t datagram_mtu;
	uint64_t bits_per_second;
};

struct ipoib_callbacks {
	/* These three run one at a time, and lists keep the order of events. */
	void (*sent)(void *context, struct ipoib_send *list);
	/* Lends frames until ipoib_return(). While it keeps too many, the link drops or stalls. */
	void (*received)(void *context, struct ipoib_receive *list);
	void (*paused)(void *context);
	/* On the engine's thread, maybe before ipoib_open() returns. May be NULL. */
	void (*link_changed)(void *context, const struct ipoib_link *link);
	/* With h_wait_obj, on the engine's thread: there is work for ipoib_poll(). */
	void (*wake)(void *context);
};

#define IPOIB_CONNECTED 0x01	 /* RFC 4755, with datagrams for peers that lack it */
#define IPOIB_COALESCE 0x02	 /* merge TCP segments, checking in software if need be */
#define IPOIB_VERIFY 0x04	 /* check in software what the adapter left unchecked */
#define IPOIB_SOFTWARE_CSUM 0x08 /* leave the adapter's send offload unused */

struct ipoib_config {
	ib_al_handle_t h_al;
	ib_net64_t port_guid;
	ib_net16_t pkey; /* with or without the membership bit; 0 is the port's first */
	uint32_t options;
	uint32_t receive_depth; /* of the datagram queue; 0 is 1024 */
	uint32_t max_waiting;	/* frames that may wait for all destinations together; 0 is 4096 */
	uint32_t idle_ms; /* how long an unused path, join or connection is kept; 0 is 5 minutes */
	/* If NULL, the engine polls from completion callbacks. Otherwise the host does. */
	cl_waitobj_handle_t h_wait_obj;
	struct ipoib_callbacks callbacks;
	void *context;
};

/*
 * Makes an interface that is paused, and brings its link up in the background. IB_INVALID_GUID if
 * there is no such port; IB_UNSUPPORTED if it is not InfiniBand. Blocks.
 */
ib_api_status_t ipoib_open(const struct ipoib_config *config, struct ipoib **opened);

/* Gives back every send first, through `sent`. All receives must have been returned. Blocks. */
void ipoib_close(struct ipoib *ipoib);

/* Where the host registers what it sends from. Closing destroys what is left in it. */
ib_pd_handle_t ipoib_pd(const struct ipoib *ipoib);

void ipoib_resume(struct ipoib *ipoib);

/*
 * Fails sends that wait or come later, and drops what arrives. `paused` follows once, when every
 * send has been given back and every receive returned. The link stays up.
 */
void ipoib_pause(struct ipoib *ipoib);

/* Takes the link down and up again, in the background. Addresses, lists and filter stay. */
void ipoib_reset(struct ipoib *ipoib);

/* Takes a list. Each frame comes back through `sent` exactly once, with its status. */
void ipoib_send(struct ipoib *ipoib, struct ipoib_send *list);

/* Fails the frames with this cancel_id that still wait. */
void ipoib_cancel(struct ipoib *ipoib, const void *cancel_id);

/* Takes back a list of frames, each with its pieces, in any order and grouping. */
void ipoib_return(struct ipoib *ipoib, struct ipoib_receive *list);

/*
 * Turns a frame's good TCP or UDP checksum into the sum of its pseudo-header, the form in which
 * Linux takes a packet on trust. False, and no change, if it is not good or has no
 * transport_offset.
 */
bool ipoib_make_csum_partial(struct ipoib_receive *frame);

/* With h_wait_obj: handles one batch of completions, and tells whether there was anything to do. */
bool ipoib_poll(struct ipoib *ipoib);

/* With h_wait_obj: asks for it to be signalled. False if the host must poll again instead. */
bool ipoib_arm(struct ipoib *ipoib);

/* Which frames are passed up. At first, all. A fabric shows a port no other port's unicast. */
#define IPOIB_FILTER_UNICAST 0x01
#define IPOIB_FILTER_MULTICAST 0x02 /* those in the list */
#define IPOIB_FILTER_ALL_MULTICAST 0x04
#define IPOIB_FILTER_BROADCAST 0x08
void ipoib_set_filter(struct ipoib *ipoib, uint32_t filter);

/*
 * Replaces the multicast list. A MAC holds only part of a group's address, so the engine completes
 * it from the host's IGMP and MLD reports. IB_INSUFFICIENT_RESOURCES, and no change, past
 * IPOIB_MAX_MULTICAST.
 */
ib_api_status_t ipoib_set_multicast(struct ipoib *ipoib, const struct ipoib_mac *macs,
				    uint32_t count);

/* The same, for a host that knows its groups' IP addresses. */
ib_api_status_t ipoib_set_groups(struct ipoib *ipoib, const struct ipoib_ip *groups,
				 uint32_t count);

/* Changes IPOIB_COALESCE, IPOIB_VERIFY and IPOIB_SOFTWARE_CSUM. */
void ipoib_set_options(struct ipoib *ipoib, uint32_t options);

void ipoib_get_link(struct ipoib *ipoib, struct ipoib_link *link);

/* Frames are counted as the host sees them, but before coalescing. */
struct ipoib_statistics {
	uint64_t sent_frames[IPOIB_CASTS], sent_bytes[IPOIB_CASTS];
	uint64_t received_frames[IPOIB_CASTS], received_bytes[IPOIB_CASTS];
	uint64_t send_results[IPOIB_SEND_FAILED + 1]; /* by status */
	uint64_t sent_datagrams, sent_connected;      /* packets on the wire */
	uint64_t large_sends, coalesced;
	uint64_t receive_errors, receive_malformed;
	uint64_t receive_discarded; /* filtered out, paused, or of an unknown type */
	uint64_t csum_good, csum_bad, csum_unchecked;
	uint64_t path_queries, joins, connections, link_ups;
	uint64_t table_full;
};

void ipoib_get_statistics(struct ipoib *ipoib, struct ipoib_statistics *statistics);

static inline uint64_t ipoib_total(const uint64_t counts[IPOIB_CASTS])
{
	return counts[IPOIB_UNICAST] + counts[IPOIB_MULTICAST] + counts[IPOIB_BROADCAST];
}

/* A neighbour or a multicast group. */
struct ipoib_peer {
	struct ipoib_mac mac;
	struct ipoib_address address;
	ib_net16_t lid; /* 0 until a path or a join tells */
	bool is_member; /* of a group: the interface receives it */
	bool is_connected;
	uint32_t mtu, waiting;
};

/* Fills in up to `capacity` entries, and returns how many there are. */
uint32_t ipoib_get_peers(struct ipoib *ipoib, struct ipoib_peer *peers, uint32_t capacity);
