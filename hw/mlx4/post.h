/* Posting sends on mlx4. */
#pragma once

#include "direct.h"

void mlx4_choose_post_send(struct direct_qp *qp);
