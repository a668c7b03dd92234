/* The segments that requests are made of, on mlx5 and mlx4. */
#pragma once

#include "dma.h"

#include <iba/ib_types.h>

#define WQE_UNIT 16U
#define WQE_MLX5_BLOCK 64U
/* With a length of 0, the key that ends a receive's segments. */
#define WQE_END_KEY 0x100

/* In a send's control segment. mlx4 keeps the fence bit there too. */
#define WQE_SIZE_AT 7

ALWAYS_INLINE uint32_t wqe_units(const uint8_t *control)
{
	return control[WQE_SIZE_AT] & 0x3fU;
}

ALWAYS_INLINE void wqe_put_unit(uint8_t *unit, uint64_t first, uint64_t second)
{
	put_raw64(unit, first);
	put_raw64(unit + 8, second);
}

/* To the card, a length of 0 means 2 GiB. */
ALWAYS_INLINE void wqe_put_segment(uint8_t *unit, const ib_local_ds_t *segment)
{
	wqe_put_unit(unit, cl_hton64((uint64_t)segment->length << 32 | segment->lkey),
		     cl_hton64(segment->vaddr));
}

ALWAYS_INLINE ib_local_ds_t wqe_segment(const uint8_t *unit)
{
	return (ib_local_ds_t){ big64(unit + 8), big32(unit), big32(unit + 4) };
}
