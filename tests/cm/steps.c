/* Whole steps of a connection's life, made of the calls and callbacks of talk.c. */
#include "steps.h"

struct pair unconnected_pair(ib_qp_type_t type)
{
	return (struct pair){ endpoint_new(here, type), endpoint_new(there, type) };
}

struct say hasty(struct say req)
{
	req.path.pkt_life = 0;
	req.req.remote_resp_timeout = req.req.local_resp_timeout = 10;
	req.req.max_cm_retries = 1;
	return req;
}

struct heard request_and_reply(const struct pair *pair, const struct listener *listener,
			       struct say req)
{
	struct heard heard;

	require_ok(try_say(pair->a.host, req));
	heard = require_heard(listener->host, listener->context, REQ);
	require_ok(try_say(pair->b.host, rep_from(&pair->b, &heard)));
	return require_heard(pair->a.host, pair->a.events, REP);
}

void connect_pair(const struct pair *pair, const struct listener *listener)
{
	struct heard rep = request_and_reply(pair, listener, req_from(&pair->a, pair->b.host));

	require_ok(try_say(pair->a.host, answer_to(&rep, RTU)));
	require_heard(pair->b.host, pair->b.events, RTU);
}

void disconnect_pair(const struct endpoint *first, const struct endpoint *second)
{
	struct heard heard;

	require_ok(try_say(first->host, dreq_from(first)));
	heard = require_heard(second->host, second->events, DREQ);
	require_ok(try_say(second->host, answer_to(&heard, DREP)));
	require_ok(require_heard(first->host, first->events, DREP).drep.cm_status);
}
