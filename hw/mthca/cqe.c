/* The completion entries of the mem-free mthca cards: InfiniHost III. */
#include "decode.h"

enum {
	CHECKSUM_HIGH_AT = 4,
	CHECKSUM_LOW_AT = 8,
	FLAGS_AT = 12, /* of 16 bits: IP-ok is bit 8, and a GRH bit 7 */
	OFFSET_AT = 24,
	OPCODE_AT = 28,
	DIRECTION_AT = 29, /* bit 7 marks a send */
};

enum {
	OWNED_BY_CARD = 0x80,
	RECEIVE_ERROR = 0xfe,
	SEND_ERROR = 0xff,
};

/* A receive has the opcode of its last packet. */
enum {
	WIRE_OPCODE = 0x1f,
	SEND_LAST_IMMEDIATE = 0x03,
	SEND_ONLY_IMMEDIATE = 0x05,
	WRITE_LAST_IMMEDIATE = 0x09,
	WRITE_ONLY_IMMEDIATE = 0x0b,
};

ALWAYS_INLINE uint32_t position(const uint8_t *entry)
{
	return big32(entry + OFFSET_AT);
}

/* The opcode, and under it whether this is a send. */
ALWAYS_INLINE unsigned int kind_bits(const uint8_t *entry)
{
	return top_bits(entry + OPCODE_AT, CQE_KIND_BITS);
}

static unsigned int kind(unsigned int bits)
{
	unsigned int opcode = bits >> 1;

	if (opcode >= RECEIVE_ERROR)
		return opcode == SEND_ERROR ? CQE_SEND_FAILED : CQE_RECEIVE_FAILED;
	if (bits & 1)
		return cqe_is_send_opcode[opcode] ? CQE_SENT : CQE_SEND_UNKNOWN;
	switch (opcode & WIRE_OPCODE) {
	case SEND_LAST_IMMEDIATE:
	case SEND_ONLY_IMMEDIATE:
		return CQE_RECEIVED_IMMEDIATE;
	case WRITE_LAST_IMMEDIATE:
	case WRITE_ONLY_IMMEDIATE:
		return CQE_WRITTEN_IMMEDIATE;
	default:
		return CQE_RECEIVED;
	}
}

/* Two flags, then the bits that both bytes of the checksum have. */
enum {
	GRH = 0x001,
	IP_OK = 0x002,
	SUM = 0x3fc,
};

ALWAYS_INLINE size_t option_bits(const uint8_t *entry)
{
	uint16_t flags = raw16(entry + FLAGS_AT);

	return (raw32(entry + CHECKSUM_HIGH_AT) & raw32(entry + CHECKSUM_LOW_AT) & 0xff) * 4 +
	       ((uint16_t)(flags << 1 | flags >> 15) & (GRH | IP_OK));
}

/* The card does not say which transport it summed, so the answer stands for both. */
static uint8_t csum_ok(unsigned int bits)
{
	if (!(bits & IP_OK))
		return 0;
	return (bits & SUM) == SUM ? IB_WC_CSUM_IP_GOOD | IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_UDP_GOOD
				   : IB_WC_CSUM_IP_GOOD;
}

static uint16_t options(unsigned int bits)
{
	return cqe_options(bits & GRH, csum_ok(bits));
}

static int send_opcode(const uint8_t *entry)
{
	return entry[OPCODE_AT] == SEND_ERROR ? -1 : entry[OPCODE_AT];
}

static const struct cqe_format format = {
	.size = 32,
	.widest_stride = 32,
	.places = { .length_at = 20,
		    .immediate_at = 16,
		    .remote_qp_at = 8,
		    .lid_at = 14,
		    .path_at = 13,
		    .sl_at = 12,
		    .sl_shift = 4 },
	.qp_at = 0,
	.syndrome_at = 16,
	.vendor_at = 17,
	.pkey_at = 16,
	.pkey_index_mask = 0xffff,
	.consumer_mask = UINT32_MAX,
	.owner_bit = OWNED_BY_CARD,
	.blank = OWNED_BY_CARD,
	.returns_entries = true,
	.names_offsets = true,
	CQE_FORMAT_CALLS,
};

CQE_DEFINE_DECODER(cqe_mthca_decoder);
