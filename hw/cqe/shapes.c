/* The shapes of successful completions, and the shuffles that fill them. */
#include "shapes.h"

#define ONLY_IF(condition, bits) ((condition) ? (bits) : 0)
#define ALL(type) ((type) ~(type)0)
#define QP_NUMBER CL_HTON32(0xffffff)
#define NO_SOURCE 0x80

#define SENDER_BITS(service)                                                                       \
	(ONLY_IF((service) >= CQE_ROCE_DATAGRAM, IB_WC_VALID_REMOTE_QP | IB_WC_VALID_PKEY_INDEX) | \
	 ONLY_IF((service) >= CQE_DATAGRAM,                                                        \
		 IB_WC_VALID_REMOTE_LID | IB_WC_VALID_REMOTE_SL | IB_WC_VALID_PATH_BITS) |         \
	 ONLY_IF((service) == CQE_IPOIB, IB_WC_VALID_CSUM))

/* `option` and `valid_bit` tell what the immediate data's place holds, if anything. */
#define RECEIVE(service, type, option, valid_bit)                                                  \
	{                                                                                          \
		.keep.length = ALL(uint32_t),                                                      \
		.keep.csum_ok = ONLY_IF((service) == CQE_IPOIB, ALL(uint8_t)),                     \
		.keep.recv.ud.recv_opt =                                                           \
			ONLY_IF((service) >= CQE_ROCE_DATAGRAM, IB_RECV_OPT_GRH_VALID) |           \
			ONLY_IF((service) == CQE_IPOIB, IB_RECV_OPT_CSUM_MASK),                    \
		.keep.recv.ud.immediate_data = ONLY_IF(option, ALL(uint32_t)),                     \
		.keep.recv.ud.remote_qp = ONLY_IF((service) >= CQE_ROCE_DATAGRAM, QP_NUMBER),      \
		.keep.recv.ud.remote_lid = ONLY_IF((service) >= CQE_DATAGRAM, ALL(uint16_t)),      \
		.keep.recv.ud.remote_sl = ONLY_IF((service) >= CQE_DATAGRAM, 0x0f),                \
		.keep.recv.ud.path_bits = ONLY_IF((service) >= CQE_DATAGRAM, 0x7f),                \
		.set.wc_type = (type), .set.recv.ud.recv_opt = (option),                           \
		.set.valid = IB_WC_VALID_LENGTH | IB_WC_VALID_RECV_OPT | (valid_bit) |             \
			     SENDER_BITS(service),                                                 \
	}

#define SHAPES(service)                                                                            \
	[service] = {                                                                              \
		[CQE_SENT] = { .set.valid = IB_WC_VALID_LENGTH },                                  \
		[CQE_RECEIVED] = RECEIVE(service, IB_WC_RECV, 0, 0),                               \
		[CQE_RECEIVED_IMMEDIATE] = RECEIVE(service, IB_WC_RECV, IB_RECV_OPT_IMMEDIATE,     \
						   IB_WC_VALID_IMMEDIATE),                         \
		[CQE_WRITTEN_IMMEDIATE] = RECEIVE(service, IB_WC_RECV_RDMA_WRITE,                  \
						  IB_RECV_OPT_IMMEDIATE, IB_WC_VALID_IMMEDIATE),   \
		[CQE_RECEIVED_INVALIDATE] = RECEIVE(service, IB_WC_RECV, IB_RECV_OPT_INVALIDATE,   \
						    IB_WC_VALID_INVALIDATE),                       \
	}

/* NOLINTBEGIN(misc-redundant-expression): the macros compare constants */
const struct cqe_shape cqe_shapes[CQE_SERVICES][CQE_SUCCESS_KINDS] = {
	SHAPES(CQE_CONNECTED),
	SHAPES(CQE_ROCE_DATAGRAM),
	SHAPES(CQE_DATAGRAM),
	SHAPES(CQE_IPOIB),
};
/* NOLINTEND(misc-redundant-expression) */

static void plan_sources(const struct cqe_places *places, uint8_t *sources)
{
	const struct {
		uint8_t to, from, size;
		bool swapped;
	} moves[] = {
		{ offsetof(ib_wc_t, length), places->length_at, 4, !places->host_order },
		{ offsetof(ib_wc_t, recv.ud.immediate_data), places->immediate_at, 4, false },
		{ offsetof(ib_wc_t, recv.ud.remote_qp), places->remote_qp_at, 4,
		  places->host_order },
		{ offsetof(ib_wc_t, recv.ud.remote_lid), places->lid_at, 2, places->host_order },
		{ offsetof(ib_wc_t, recv.ud.remote_sl), places->sl_at, 1, false },
		{ offsetof(ib_wc_t, recv.ud.path_bits), places->path_at, 1, false },
	};

	__builtin_memset(sources, NO_SOURCE, sizeof(ib_wc_t));
	for (size_t m = 0; m < ARRAY_SIZE(moves); m++)
		for (uint8_t i = 0; i < moves[m].size; i++)
			sources[moves[m].to + i] = moves[m].from - places->window_at +
						   (moves[m].swapped ? moves[m].size - 1 - i : i);
}

void cqe_plan_shuffle(const struct cqe_places *places, struct cqe_shuffle *shuffle)
{
	plan_sources(places, shuffle->sources);
	/* No lane draws on more than three of the window's dwords. */
	for (size_t lane = 0; lane < 4; lane++) {
		uint32_t *dwords = &shuffle->dwords[lane * 4];
		uint8_t used = 0;

		for (size_t to = lane * 16; to < lane * 16 + 16; to++) {
			uint8_t from = shuffle->sources[to];

			if (from != NO_SOURCE && (!used || dwords[used - 1] != from / 4U))
				dwords[used++] = from / 4U;
			shuffle->bytes[to] = from == NO_SOURCE ? from : (used - 1) * 4 + from % 4;
		}
	}
}
