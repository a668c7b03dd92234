/* Posts work requests on any host, and expects their completions. Tests include this alone. */
#pragma once

#include "buffer.h"
#include "endpoint.h"

#define MAX_SEGMENTS 4

struct request {
	uint64_t id;
	ib_wr_type_t type; /* a send, unless set */
	ib_send_opt_t options;
	bool unsignalled;
	ib_net32_t immediate;  /* sent if not zero */
	ib_net32_t invalidate; /* the key that a send or a WR_LOCAL_INV frees, if not zero */
	struct buffer local[MAX_SEGMENTS]; /* up to the first that is not set */
	struct buffer remote;
	uint64_t operands[2]; /* in host order */
};

/* These run in the endpoint's own process and assert nothing, so threads and jobs may use them. */
ib_api_status_t submit_send(const struct endpoint *self, const struct request *request);
ib_api_status_t submit_recv(const struct endpoint *self, const struct request *request);

ib_api_status_t endpoint_send(const struct endpoint *self, const struct request *request);
ib_api_status_t endpoint_recv(const struct endpoint *self, const struct request *request);

/* The arguments after the first are members of struct request. */
#define try_send(self, ...) endpoint_send(self, &(struct request){ __VA_ARGS__ })
#define try_recv(self, ...) endpoint_recv(self, &(struct request){ __VA_ARGS__ })
#define post_send(self, ...) assert_ok(try_send(self, __VA_ARGS__))
#define post_recv(self, ...) assert_ok(try_recv(self, __VA_ARGS__))

/* Takes the next completion from the CQ that serves `type`, and requires it to be this one. */
ib_wc_t require_completion(const struct endpoint *self, uint64_t id, ib_wc_type_t type,
			   ib_wc_status_t status, size_t length);

#define expect_done(self, id, type, length)                                                        \
	MARKED(require_completion(self, id, type, IB_WCS_SUCCESS, length))
#define expect_failed(self, id, type, status) MARKED(require_completion(self, id, type, status, 0))
#define expect_flushed(self, id, type) expect_failed(self, id, type, IB_WCS_WR_FLUSHED_ERR)

ib_wc_type_t completion_type(ib_wr_type_t type);

/* Sends empty messages from `a` to `b`, with ids from `first` on, and polls only the sender. */
void deliver(const struct pair *pair, uint64_t first, uint32_t count);

/* Takes the receive completions that deliver() caused. */
void require_delivered(const struct pair *pair, uint64_t first, uint32_t count);
#define expect_delivered(pair, first, count) MARKED(require_delivered(pair, first, count))

/* Moves one checked message from `a` to `b`. */
void require_traffic_flows(const struct pair *pair);
#define assert_traffic_flows(pair) MARKED(require_traffic_flows(pair))

/*
 * Returns once `b` has dealt with all that `a` has put on the wire, and requires that nothing of it
 * completed there. A pause would not do: a starved receiver may be any time behind.
 */
void require_nothing_arrives(const struct pair *pair);
#define assert_nothing_arrives(pair) MARKED(require_nothing_arrives(pair))

/* How many bytes precede the payload in a receive buffer. */
static inline size_t headroom(const struct endpoint *self)
{
	return self->attr.qp_type == IB_QPT_UNRELIABLE_DGRM ? GRH_SIZE : 0;
}
