/* ARP between its Ethernet and InfiniBand forms (RFC 4391, 9.2). */
#pragma once

#include "packet.h"

#define ARP_ETHERNET_SIZE 28
#define ARP_INFINIBAND_SIZE 56

bool arp_is_valid_ethernet(const uint8_t *arp, uint32_t length);
void arp_to_wire(struct ipoib *ipoib, const uint8_t *arp, uint8_t *out);

/* Rewrites a packet from `lid` in place, and gives its sender's MAC. */
enum verdict arp_from_wire(struct ipoib *ipoib, uint8_t *arp, uint32_t length, ib_net16_t lid,
			   struct ipoib_mac *sender);

/* Writes a whole Ethernet frame, and returns its length. */
uint32_t arp_make_request(uint8_t *frame, const struct ipoib_mac *mac, const struct ipoib_ip *from,
			  const struct ipoib_ip *target);
