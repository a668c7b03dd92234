/*
 * The QPs that carry MAD services. Each stands where an adapter's QP would, with calls of its own,
 * so that the rest of the access layer treats it as any other. Nothing here needs the lock.
 */
#pragma once

#include "../qp.h"
#include "port.h"

struct special_qp {
	ib_ci_qp_t ci;
	struct mad_port *port;
};

/* Puts a QP in the tree, as object_begin() does, with a zeroed record that starts as the above. */
struct _ib_qp *special_qp_begin(const struct object_spec *spec, ib_qp_type_t type,
				const ib_ci_ops_t *ops, size_t size, ib_api_status_t *status);
/* After a failure it frees the record, without calling destroy_qp. */
ib_api_status_t special_qp_commit(struct _ib_qp *qp, ib_api_status_t status,
				  ib_qp_handle_t *result);

ib_api_status_t special_qp_check(const ib_qp_create_t *request);

/* NULL for a QP of another type. */
struct mad_port *mad_port_of(const struct _ib_qp *qp);
