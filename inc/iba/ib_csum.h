/* The Internet checksum (RFC 1071), for ULPs whose adapter cannot fill it in. */
#pragma once

#include <iba/ib_wr.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Adds bytes at any address to `sum`, as 16-bit words in the order of memory; an odd last byte is
 * padded with zero. A checksum field is the complement of the result, stored as it is.
 */
AL_EXPORT CL_DISPATCH uint16_t AL_API ib_csum_add(const void *p_data, size_t length, uint32_t sum);

/*
 * Does in software what IB_SEND_OPT_TX_IP_CSUM and IB_SEND_OPT_TX_TCP_UDP_CSUM ask of an adapter.
 * The datagram starts at its 4-byte IPoIB header. Nothing past `length` is touched, and a checksum
 * that the datagram does not determine, such as a fragment's TCP one, is left alone.
 */
AL_EXPORT CL_DISPATCH void AL_API ib_csum_fill(void *p_datagram, size_t length,
					       ib_send_opt_t options);

#ifdef __cplusplus
}
#endif
