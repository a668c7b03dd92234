/* The completion entries of mlx5 cards: Connect-IB, ConnectX-4 and their successors. */
#include "decode.h"

enum {
	FLAGS_AT = 24,
	VENDOR_AT = 54,
	SYNDROME_AT = 55,
	SEND_OPCODE_AT = 56,
	COUNTER_AT = 60,
	LAST_AT = 63, /* opcode 7:4, format 3:2, solicited 1, owner 0 */
};

#define OWNER 0x01

enum opcode {
	REQUESTER,
	WRITE_IMMEDIATE,
	SEND,
	SEND_IMMEDIATE,
	SEND_INVALIDATE,
	RESIZE,
	SIGNATURE_ERROR = 12,
	REQUESTER_ERROR,
	RESPONDER_ERROR,
	UNUSED,
};

enum layout {
	ORDINARY,
	DATA_WITHIN,
	DATA_BEFORE,
	COMPRESSED
};

ALWAYS_INLINE uint32_t position(const uint8_t *entry)
{
	return top_bits(entry + COUNTER_AT, 16);
}

#define PLAIN_SEND 0x100

/* The last byte or, if that says only "requester", PLAIN_SEND plus the send opcode. */
ALWAYS_INLINE unsigned int kind_bits(const uint8_t *entry)
{
	unsigned int last = entry[LAST_AT], send = PLAIN_SEND + entry[SEND_OPCODE_AT];

	/* Hidden from the compiler, which would otherwise branch to spare the load. */
	__asm__("" : "+r"(send));
	return last > 3 ? last : send;
}

static unsigned int kind(unsigned int bits)
{
	enum layout layout = bits >> 2 & 3;
	unsigned int data = layout * CQE_DATA_WITHIN;

	if (bits & PLAIN_SEND)
		return cqe_is_send_opcode[bits - PLAIN_SEND] ? CQE_SENT : CQE_SEND_UNKNOWN;
	if (layout == COMPRESSED && (bits >> 4 & 0xf) != UNUSED)
		return CQE_NONSENSE;
	switch (bits >> 4 & 0xf) {
	case REQUESTER:
		return CQE_SENT | data;
	case WRITE_IMMEDIATE: /* its payload went to the address that the sender named */
		return data ? CQE_RECEIVE_UNKNOWN : CQE_WRITTEN_IMMEDIATE;
	case SEND:
		return CQE_RECEIVED | data;
	case SEND_IMMEDIATE:
		return CQE_RECEIVED_IMMEDIATE | data;
	case SEND_INVALIDATE:
		return CQE_RECEIVED_INVALIDATE | data;
	case REQUESTER_ERROR:
		return CQE_SEND_FAILED;
	case RESPONDER_ERROR:
		return CQE_RECEIVE_FAILED;
	case UNUSED:
		return CQE_UNWRITTEN;
	case RESIZE:
	case SIGNATURE_ERROR:
		return CQE_NOTICE;
	default:
		return CQE_NONSENSE;
	}
}

/* Bits 5:4 of byte 24, bits 2:1 of byte 28 and bits 7:2 of byte 29. */
enum {
	GRH = 0x003,
	L3_OK = 0x004,
	L4_OK = 0x008,
	L3_TYPE = 0x030,
	L3_IPV6 = 0x010,
	L3_IPV4 = 0x020,
	L4_TYPE = 0x1c0,
	L4_TCP = 0x040,
	L4_UDP = 0x080,
	L4_TCP_EMPTY_ACK = 0x0c0,
	L4_TCP_ACK = 0x100,
	FRAGMENT = 0x200,
};

ALWAYS_INLINE size_t option_bits(const uint8_t *entry)
{
	uint64_t bits = raw64(entry + FLAGS_AT) & 0xfc0600000030;

	/* Three shifts at once, which bring the three fields together at the top. */
	return (size_t)(bits * (1ULL << 50 | 1 << 23 | 1 << 16) >> 54);
}

static uint8_t csum_ok(unsigned int bits)
{
	unsigned int network = bits & L3_TYPE, transport = bits & L4_TYPE;
	uint8_t good = network == L3_IPV4 ? IB_WC_CSUM_IP_GOOD : 0;

	if (!(bits & L3_OK) || (network != L3_IPV4 && network != L3_IPV6))
		return 0;
	if (!(bits & L4_OK) || (bits & FRAGMENT))
		return good;
	if (transport == L4_TCP || transport == L4_TCP_EMPTY_ACK || transport == L4_TCP_ACK)
		return good | IB_WC_CSUM_TCP_GOOD;
	return transport == L4_UDP ? good | IB_WC_CSUM_UDP_GOOD : good;
}

static uint16_t options(unsigned int bits)
{
	return cqe_options(bits & GRH, csum_ok(bits));
}

static int send_opcode(const uint8_t *entry)
{
	return entry[SEND_OPCODE_AT];
}

ALWAYS_INLINE bool is_page_fault(const uint8_t *entry)
{
	return cqe_status(entry[SYNDROME_AT]) == IB_WCS_REM_ABORT_ERR && entry[VENDOR_AT] == 0x93;
}

/* Both versions of the entry name the QP, so the user index of version 1 is not needed. */
static const struct cqe_format format = {
	.size = 64,
	.widest_stride = 128,
	.places = { .length_at = 44,
		    .immediate_at = 36,
		    .remote_qp_at = 24,
		    .lid_at = 22,
		    .path_at = 17,
		    .sl_at = 24,
		    .window_at = 16 },
	.qp_at = 56,
	.syndrome_at = SYNDROME_AT,
	.vendor_at = VENDOR_AT,
	.pkey_at = 38,
	.consumer_mask = 0xffffff,
	.owner_bit = OWNER,
	.blank = UNUSED << 4 | OWNER,
	.counts_blocks = true,
	CQE_FORMAT_CALLS,
	.is_page_fault = is_page_fault,
};

CQE_DEFINE_DECODER(cqe_mlx5_decoder);
