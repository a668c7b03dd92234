/* The calls that post to a send queue. They take the send lane's lock. */
#pragma once

#include "engine.h"

ib_api_status_t AL_API soft_post_send(ib_ci_qp_t *qp, ib_send_wr_t *wr, const ib_send_wr_t *end,
				      ib_send_wr_t **failed);

ib_api_status_t AL_API soft_post_bind(ib_ci_qp_t *qp, const ib_ci_bind_t *bind);
