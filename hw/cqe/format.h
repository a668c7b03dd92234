/* What tells one family's completion entries from another's. */
#pragma once

#include "dma.h"
#include "shapes.h"

#include <iba/ib_cqe.h>

/* Each ring tabulates the two judgements below, for every value of this many bits. */
#define CQE_KIND_BITS 9
#define CQE_OPTION_BITS 10

struct cqe_format {
	uint8_t size, widest_stride; /* in a wider slot, the entry is at the end */

	/* Offsets in the entry. Numbers are big-endian, and QP numbers the low 24 bits of 32. */
	struct cqe_places places;
	uint8_t qp_at, syndrome_at, vendor_at;
	uint8_t pkey_at; /* 16 bits, over the immediate data */

	uint16_t pkey_index_mask; /* 0 if the entry holds the key and not its index */
	uint32_t consumer_mask;	  /* the bits of the consumer count that the card takes */
	/* In the last byte. It is clear in a ready entry, or, on odd laps, set. */
	uint8_t owner_bit;
	uint8_t blank;	      /* a last byte that says: the card's, on the first lap */
	bool returns_entries; /* there are no laps: `blank` is written back to each entry read */
	bool names_offsets;   /* a position is a request's offset, also for receives */
	bool counts_blocks;   /* a send's position counts 64-byte blocks, not requests */

	uint32_t (*position)(const uint8_t *entry);

	/* Each pair picks a few bits out of an entry, and judges them. */
	unsigned int (*kind_bits)(const uint8_t *entry);
	unsigned int (*kind)(unsigned int bits);
	size_t (*option_bits)(const uint8_t *entry);
	uint16_t (*options)(unsigned int bits); /* as cqe_options() */

	/* The operation of a send, or -1 if the entry does not tell. */
	int (*send_opcode)(const uint8_t *entry);
	/* Optional: whether a failed receive is only a page fault, after which an SRQ retries. */
	bool (*is_page_fault)(const uint8_t *entry);
};

/* The send opcodes, which the families share. */
enum {
	CQE_OP_NOP = 0x00,
	CQE_OP_SEND_INVALIDATE = 0x01,
	CQE_OP_WRITE = 0x08,
	CQE_OP_WRITE_IMMEDIATE = 0x09,
	CQE_OP_SEND = 0x0a,
	CQE_OP_SEND_IMMEDIATE = 0x0b,
	CQE_OP_LSO = 0x0e,
	CQE_OP_READ = 0x10,
	CQE_OP_COMPARE_SWAP = 0x11,
	CQE_OP_FETCH_ADD = 0x12,
	CQE_OP_MASKED_COMPARE_SWAP = 0x14,
	CQE_OP_MASKED_FETCH_ADD = 0x15,
	CQE_OP_BIND = 0x18,
	CQE_OP_FAST_REGISTER = 0x19,
	CQE_OP_LOCAL_INVALIDATE = 0x1b,
	CQE_OP_UMR = 0x25,
};

struct cqe_operation {
	ib_wc_type_t wc_type;
	const char *name;
};

/* Whether any family has this send opcode; and, if so, what it is. */
extern const bool cqe_is_send_opcode[UINT8_MAX + 1];
const struct cqe_operation *cqe_send_operation(uint8_t opcode);

ib_wc_status_t cqe_status(uint8_t syndrome);
