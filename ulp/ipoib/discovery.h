/* IPv6 neighbour and router discovery between its Ethernet and InfiniBand forms (RFC 4391, 9.3). */
#pragma once

#include "peer.h"

bool discovery_is_message(const struct ip_packet *packet);

/* Writes at most `room` bytes to `out`, and sets *length to how many. */
enum ipoib_send_status discovery_to_wire(struct peer *to, const struct ipoib_send *frame,
					 const struct ip_packet *packet, uint8_t *out,
					 uint32_t room, uint32_t *length);

/* Rewrites a packet from `lid` in place, which shortens it. Sets *sender if the packet tells. */
enum verdict discovery_from_wire(struct ipoib *ipoib, uint8_t *ip, struct ip_packet *packet,
				 ib_net16_t lid, struct ipoib_mac *sender);

/* Writes a whole Ethernet frame, and returns its length. */
uint32_t discovery_make_solicitation(uint8_t *frame, const struct ipoib_mac *mac,
				     const struct ipoib_ip *from, const struct ipoib_ip *target);
