/* How a call that sends a message reaches its connection. */
#pragma once

#include "connection.h"

/* Runs under the lock, on a connection whose state allows the message. It may end it. */
typedef ib_api_status_t cm_step_t(struct connection *connection, struct cm_msg *msg,
				  const void *request);

/* Takes the lock, and gives the step's status unless the handle or its state refuses first. */
ib_api_status_t cm_on_handle(ib_cm_handle_t handle, struct cm_msg *msg, cm_step_t *step,
			     const void *request);

/* For a step that has failed: rejects the peer, and passes the status on. */
ib_api_status_t cm_reject_for(struct connection *connection, ib_api_status_t status);
