/*
 * Which members each kind of success has. A decoder gathers every field that an entry might hold,
 * and a shape then keeps those that it does hold, so that no branch depends on the opcode.
 */
#pragma once

#include "compiler.h"

#include <iba/ib_types.h>
#include <stdbool.h>

enum cqe_kind {
	/* Successes. The poll loop takes these without asking which it has. */
	CQE_SENT,
	CQE_RECEIVED,
	CQE_RECEIVED_IMMEDIATE,
	CQE_WRITTEN_IMMEDIATE,
	CQE_RECEIVED_INVALIDATE,
	CQE_SUCCESS_KINDS,

	CQE_SEND_FAILED = CQE_SUCCESS_KINDS,
	CQE_RECEIVE_FAILED,
	CQE_SEND_UNKNOWN,
	CQE_RECEIVE_UNKNOWN,
	CQE_NOTICE,    /* the card's own news, which completes no request */
	CQE_UNWRITTEN, /* still the card's, whatever its owner bit says */
	CQE_NONSENSE,  /* not even its direction is known */

	/* Added to a success whose payload is in the entry, or in the 64 bytes before it. */
	CQE_DATA_WITHIN = 0x10,
	CQE_DATA_BEFORE = 0x20,
	CQE_CARRIES_DATA = CQE_DATA_WITHIN | CQE_DATA_BEFORE,
};

ALWAYS_INLINE bool cqe_is_receive(unsigned int kind)
{
	kind &= ~CQE_CARRIES_DATA;
	return kind != CQE_SENT && kind != CQE_SEND_FAILED && kind != CQE_SEND_UNKNOWN;
}

struct cqe_shape {
	_Alignas(CACHE_LINE) ib_wc_t keep; /* masks what comes from the entry */
	ib_wc_t set;			   /* is added to it */
};

enum cqe_service {
	CQE_CONNECTED,
	CQE_ROCE_DATAGRAM,
	CQE_DATAGRAM,
	CQE_IPOIB,
	CQE_SERVICES
};

extern const struct cqe_shape cqe_shapes[CQE_SERVICES][CQE_SUCCESS_KINDS];

/* Those of a queue that receives datagrams. */
static inline const struct cqe_shape *cqe_datagram_shapes(bool ethernet, bool checksums)
{
	return cqe_shapes[ethernet ? CQE_ROCE_DATAGRAM : checksums ? CQE_IPOIB : CQE_DATAGRAM];
}

/* What a datagram's entry adds to recv_opt. */
static inline uint16_t cqe_options(bool has_grh, uint8_t csum_ok)
{
	return (uint16_t)(csum_ok << 8 | (has_grh ? IB_RECV_OPT_GRH_VALID : 0));
}

/* Where an entry has what a success may take from it. */
struct cqe_places {
	uint8_t length_at, immediate_at, remote_qp_at, lid_at, path_at;
	uint8_t sl_at, sl_shift;
	uint8_t window_at; /* the 32 bytes from here hold all of those */
	bool host_order;   /* of the length, the QP number and the LID; otherwise big-endian */
};

/* How the vector variants move the bytes of a window to their places in an ib_wc_t. */
struct cqe_shuffle {
	/* For each byte, its place in the window, or 0x80 for none. */
	_Alignas(CACHE_LINE) uint8_t sources[sizeof(ib_wc_t)];
	/* The same in two steps, since x86 moves single bytes only within 16-byte lanes. */
	uint32_t dwords[sizeof(ib_wc_t) / 4];
	uint8_t bytes[sizeof(ib_wc_t)];
};

void cqe_plan_shuffle(const struct cqe_places *places, struct cqe_shuffle *shuffle);
