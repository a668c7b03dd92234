/* The completion entries of mlx4 cards: ConnectX to ConnectX-3. */
#include "decode.h"

enum {
	GRH_AT = 8, /* bit 7 */
	STATUS_AT = 16,
	INDEX_AT = 24,
	CHECKSUM_AT = 26,
	LAST_AT = 31,
};

/* The last byte. */
enum {
	OWNER = 0x80,
	IS_SEND = 0x40,
	OPCODE = 0x1f,
	OPCODE_RESIZE = 0x16,
	OPCODE_ERROR = 0x1e,
};

ALWAYS_INLINE uint32_t position(const uint8_t *entry)
{
	return top_bits(entry + INDEX_AT, 16);
}

ALWAYS_INLINE unsigned int kind_bits(const uint8_t *entry)
{
	return entry[LAST_AT];
}

static unsigned int kind(unsigned int bits)
{
	static const uint8_t receives[] = { CQE_WRITTEN_IMMEDIATE, CQE_RECEIVED,
					    CQE_RECEIVED_IMMEDIATE, CQE_RECEIVED_INVALIDATE };
	unsigned int opcode = bits & OPCODE;

	if (opcode == OPCODE_RESIZE)
		return CQE_NOTICE;
	if (opcode == OPCODE_ERROR)
		return bits & IS_SEND ? CQE_SEND_FAILED : CQE_RECEIVE_FAILED;
	if (bits & IS_SEND)
		return cqe_is_send_opcode[opcode] ? CQE_SENT : CQE_SEND_UNKNOWN;
	return opcode < ARRAY_SIZE(receives) ? receives[opcode] : CQE_RECEIVE_UNKNOWN;
}

/* Two flags, then bits 22, 23, 2 and 24 to 28 of the status word. */
enum {
	GRH = 0x001,
	SUM_HOLDS = 0x002, /* the checksum field is all ones */
	IPV4 = 0x004,
	FRAGMENT = 0x008,
	L4_OK = 0x010,
	IPV6 = 0x020,
	OPTIONS = 0x040,
	TCP = 0x080,
	UDP = 0x100,
	IP_OK = 0x200,
};

ALWAYS_INLINE size_t option_bits(const uint8_t *entry)
{
	uint32_t status = raw32(entry + STATUS_AT) & CL_HTON32(0x1fc00004);
	size_t sum = raw16(entry + CHECKSUM_AT);
	/* Three shifts at once, which bring the three fields together at the top. */
	size_t bits = status * (1U << 27 | 1 << 10 | 1) >> 24;

	return (bits * 2 + ((sum + 1) >> 16)) * 2 + (size_t)entry[GRH_AT] / 0x80;
}

static uint8_t csum_ok(unsigned int bits)
{
	unsigned int network = bits & (IPV4 | IPV6), transport = bits & (TCP | UDP);
	bool ip_good = network == IPV4 && (bits & IP_OK);
	uint8_t good = ip_good ? IB_WC_CSUM_IP_GOOD : 0;
	/* Older firmware has no L4_OK, and gives a sum that counts only for a plain IPv4 header. */
	bool sum_good = ip_good && (bits & (SUM_HOLDS | OPTIONS)) == SUM_HOLDS;
	bool flag_good = (ip_good || network == IPV6) && (bits & L4_OK);

	if ((bits & FRAGMENT) || !(sum_good || flag_good))
		return good;
	if (transport == TCP)
		return good | IB_WC_CSUM_TCP_GOOD;
	return transport == UDP ? good | IB_WC_CSUM_UDP_GOOD : good;
}

static uint16_t options(unsigned int bits)
{
	return cqe_options(bits & GRH, csum_ok(bits));
}

static int send_opcode(const uint8_t *entry)
{
	return (entry[LAST_AT] & OPCODE) == OPCODE_ERROR ? -1 : entry[LAST_AT] & OPCODE;
}

static const struct cqe_format format = {
	.size = 32,
	.widest_stride = 64,
	.places = { .length_at = 20,
		    .immediate_at = 4,
		    .remote_qp_at = 8,
		    .lid_at = 14,
		    .path_at = 8,
		    .sl_at = 12,
		    .sl_shift = 4 },
	.qp_at = 0,
	.syndrome_at = 27,
	.vendor_at = 26,
	.pkey_at = 6,
	.pkey_index_mask = 0x7f,
	.consumer_mask = 0xffffff,
	.owner_bit = OWNER,
	.blank = OWNER,
	CQE_FORMAT_CALLS,
};

CQE_DEFINE_DECODER(cqe_mlx4_decoder);
