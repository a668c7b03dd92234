/* A stand-in for the RoCE port's socket, with an ICRC of its own to hold the port's against. */
#pragma once

#include "roce/icrc.h"

extern const ib_gid_t loopback_ipv4, loopback_ipv6;

/* For a whole UDP payload, whose last four bytes are the ICRC's place. */
uint32_t reference_icrc(const struct ip_envelope *envelope, const uint8_t *packet, size_t size);
