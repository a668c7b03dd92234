/*
 * What an adapter's checksum offload does, in software. A datagram starts at its 4-byte IPoIB
 * header and may have any alignment. Whatever its fields claim, nothing past `length` is touched.
 */
#pragma once

#include <iba/ib_types.h>

/* The datagram's csum_ok byte: IB_WC_CSUM_* bits. 0 if it carries neither IPv4 nor IPv6. */
uint8_t ip_offload_check(const void *datagram, size_t length);
