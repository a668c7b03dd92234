/* Posting sends on mlx5. */
#pragma once

#include "direct.h"

/* A doorbell register. The library deals the same one to many QPs. */
struct mlx5_register {
	struct fast_lock lock;
	uint8_t *halves; /* two, written in turn */
	/* Of a half. A request that fits is written there whole (BlueFlame), which saves a read. */
	uint32_t size;
	uint32_t next_half; /* 0 or `size` */

	uint32_t users;
	struct mlx5_register *next;
};

void mlx5_choose_post_send(struct direct_qp *qp);
