/* A protection domain. */
#pragma once

#include "ca.h"

struct _ib_pd {
	struct object object;
	struct _ib_ca *ca;
	const ib_ci_ops_t *ops;
};

extern const struct object_type pd_type;

/* IB_INVALID_PERMISSION if it has a bit that is no IB_AC_*. */
ib_api_status_t check_access_bits(ib_access_t access);
