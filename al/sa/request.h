/* What queries, joins and registrations have in common: an object that asks the SA things. */
#pragma once

#include "../address.h"
#include "../callback.h"
#include "port.h"

#include <iba/ib_sa_mad.h>

struct sa_question {
	uint8_t method;
	ib_net16_t attr_id;
	ib_net64_t mask;
	const void *data;
	uint32_t size;
	uint32_t answer_size; /* the least that a record in the answer has */
};

enum sa_phase {
	SA_IDLE,
	SA_POSTED, /* until the MAD layer's callback is over */
	SA_CALLING /* a thread waits for the answer */
};

struct sa_request {
	struct object object;
	struct sa_port *port;
	ib_mad_send_buf_t *send; /* NULL where there is no SA */
	uint32_t answer_size;
	struct sa_exchange exchange;
	/* The outcome: IB_REMOTE_ERROR if the response has a status, IB_ERROR if it is unsound. */
	ib_api_status_t status;
	struct callback answered; /* after sa_request_post(); the owner initialises it */
	struct job interrupt;

	/* Guarded by the lock. */
	enum sa_phase phase;
	bool cancelled;
};

struct sa_request_spec {
	const struct object_type *type; /* whose `stop` is or calls sa_request_stop() */
	struct object *parent;		/* besides the port; may be NULL */
	const void *context;
	uint32_t timeout_ms, retry_cnt;
	uint32_t rmpp_size; /* of the question, if it goes by RMPP */
};

/*
 * Gives a held object, or NULL with *status. Once the caller has filled it in, sa_request_end()
 * lets go of it, and destroys it if `discard` is set. The type's `destroy` always runs.
 */
void *sa_request_begin(struct sa_port *port, const struct sa_request_spec *spec,
		       ib_api_status_t *status);
void sa_request_end(struct sa_request *request, bool discard);

/* Destroys the request, from one of its callbacks. */
void sa_request_discard(struct sa_request *request);

/* Fills the send buffer, and drops the last response. Gives the question's copy. */
void *sa_request_write(struct sa_request *request, const struct sa_view *view,
		       const struct sa_question *question);

/* Sends it and waits. */
void sa_request_call(struct sa_request *request);
/* Sends it. `answered` follows, whatever happens, unless the request is doomed. */
void sa_request_post(struct sa_request *request);
/* Has `answered` follow, with no MAD sent. */
void sa_request_skip(struct sa_request *request, ib_api_status_t status);

/* Ends this exchange, and any later one, with IB_CANCELED. The request is held. */
void sa_request_cancel(struct sa_request *request);

void sa_request_stop(struct object *object);
/* For `destroy`: the first ends any exchange, and the second frees the buffers. */
void sa_request_withdraw(struct sa_request *request);
void sa_request_free(struct sa_request *request);

/* The first packet of the response, or NULL. */
static inline const ib_sa_mad_t *sa_request_answer(const struct sa_request *request)
{
	const ib_mad_recv_wc_t *response = request->exchange.response;

	return response ? (const ib_sa_mad_t *)response->recv_buf->mad : NULL;
}

static inline bool sa_method_gives_table(uint8_t method)
{
	method &= (uint8_t)~IB_MAD_METHOD_RESP_MASK;
	return method == IB_MAD_METHOD_GETTABLE || method == IB_MAD_METHOD_GETTRACETABLE ||
	       method == IB_MAD_METHOD_GETMULTI;
}

/* Leaves the calling function unless the request's flags and callback are sound. */
#define REQUIRE_REQUEST(flags, callback)                                                           \
	do {                                                                                       \
		if ((flags) & ~(ib_al_flags_t)IB_FLAGS_SYNC)                                       \
			return REFUSE(IB_INVALID_SETTING, "%s: unknown flags", __func__);          \
		if (!(callback))                                                                   \
			return REFUSE(IB_INVALID_CALLBACK, "%s: a callback is NULL", __func__);    \
	} while (0)
