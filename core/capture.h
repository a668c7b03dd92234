/* IBAL_CAPTURE: this process's packets, as a pcap file of ERF records. For user mode only. */
#pragma once

#include "transport.h"

/* Opens the file that IBAL_CAPTURE names, if it names one and it is not yet open. */
ib_api_status_t capture_start(void);

/* Constant from capture_start() until the adapters are next loaded. */
bool capture_is_on(void);

struct capture_route {
	ib_net16_t source_lid, dest_lid;
	uint8_t sl;
	const ib_grh_t *grh; /* or NULL */
};

/* Records an InfiniBand packet, with zeros for its CRCs. */
void capture_packet(const struct capture_route *route, const struct transport_packet *packet);

/* Records an IPv4 or IPv6 packet. */
void capture_ip(const void *headers, size_t header_size, const void *rest, size_t rest_size);
