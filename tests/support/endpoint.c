/* Creates and connects queue pairs in their host's process. */
#include "endpoint.h"

struct creation {
	struct endpoint endpoint;
	ib_pd_handle_t h_pd;
	ib_qp_create_t create;
};

struct qp_call {
	ib_qp_handle_t h_qp;
	ib_qp_mod_t mod;
	ib_qp_attr_t attr;
};

struct av_call {
	ib_pd_handle_t h_pd;
	ib_av_attr_t attr;
	ib_av_handle_t h_av;
};

static ib_api_status_t create_job(void *args)
{
	struct creation *creation = args;
	struct endpoint *self = &creation->endpoint;
	ib_api_status_t status;

	self->events = test_alloc(sizeof(*self->events));
	status = ib_create_qp(creation->h_pd, &creation->create, self->events, events_record,
			      &self->h_qp);
	return status == IB_SUCCESS ? ib_query_qp(self->h_qp, &self->attr) : status;
}

ib_qp_create_t qp_create_args(struct cq send_cq, struct cq recv_cq, ib_qp_type_t type)
{
	const struct config *config = &send_cq.host->config;

	return (ib_qp_create_t){
		.qp_type = type,
		.sq_max_inline = config->max_inline,
		.sq_depth = config->depth,
		.rq_depth = config->depth,
		.sq_sge = config->sges,
		.rq_sge = config->sges,
		.h_sq_cq = send_cq.h_cq,
		.h_rq_cq = recv_cq.h_cq,
		.h_srq = config->h_srq,
		.sq_signaled = config->signal_all,
	};
}

struct endpoint endpoint_on(struct cq send_cq, struct cq recv_cq, ib_qp_type_t type)
{
	struct creation creation = {
		.endpoint = { .host = send_cq.host, .send_cq = send_cq, .recv_cq = recv_cq },
		.h_pd = send_cq.host->config.h_pd,
		.create = qp_create_args(send_cq, recv_cq, type),
	};

	require_ok(HOST_CALL(send_cq.host, create_job, &creation));
	return creation.endpoint;
}

struct endpoint endpoint_new(struct host *host, ib_qp_type_t type)
{
	struct cq send_cq = cq_new(host);

	return endpoint_on(send_cq, host->config.one_cq ? send_cq : cq_new(host), type);
}

ib_av_attr_t path_between(const struct host *from, const struct host *to)
{
	ib_av_attr_t path = {
		.port_num = from->config.port_num,
		.sl = from->config.sl,
		.dlid = host_port(to)->attr.lid,
		.grh_valid = from->config.grh,
		.static_rate = IB_PATH_RECORD_RATE_10_GBS,
		.conn = { host_port(from)->attr.mtu, from->config.ack_timeout, from->config.retries,
			  from->config.rnr_retries },
	};

	if (path.grh_valid) {
		path.grh.ver_class_flow = ib_grh_set_ver_class_flow(6, 0, 0);
		path.grh.hop_limit = 64;
		path.grh.src_gid = host_port(from)->gid;
		path.grh.dest_gid = host_port(to)->gid;
	}
	return path;
}

ib_qp_mod_t step_to(const struct endpoint *self, const struct endpoint *peer, ib_qp_state_t state)
{
	const struct config *config = &self->host->config;
	ib_qp_mod_t mod;

	cl_memclr(&mod, sizeof(mod));
	mod.req_state = state;
	if (state == IB_QPS_INIT) {
		mod.state.init.primary_port = config->port_num;
		mod.state.init.qkey = TEST_QKEY;
		mod.state.init.access_ctrl = config->qp_access;
	} else if (state == IB_QPS_RTR && self->attr.qp_type != IB_QPT_UNRELIABLE_DGRM) {
		mod.state.rtr.rq_psn = TEST_PSN;
		mod.state.rtr.dest_qp = peer->attr.num;
		mod.state.rtr.primary_av = path_between(self->host, peer->host);
		mod.state.rtr.resp_res = config->read_depth;
		mod.state.rtr.rnr_nak_timeout = config->rnr_timer;
	} else if (state == IB_QPS_RTS) {
		mod.state.rts.sq_psn = TEST_PSN;
		mod.state.rts.retry_cnt = config->retries;
		mod.state.rts.rnr_retry_cnt = config->rnr_retries;
		mod.state.rts.local_ack_timeout = config->ack_timeout;
		mod.state.rts.init_depth = config->read_depth;
	}
	return mod;
}

static ib_api_status_t modify_job(void *args)
{
	struct qp_call *call = args;

	return ib_modify_qp(call->h_qp, &call->mod);
}

ib_api_status_t endpoint_modify(const struct endpoint *self, ib_qp_mod_t mod)
{
	struct qp_call call = { .h_qp = self->h_qp, .mod = mod };

	return HOST_CALL(self->host, modify_job, &call);
}

void endpoint_force(const struct endpoint *self, ib_qp_state_t state)
{
	require_ok(endpoint_modify(self, step_to(self, self, state)));
}

static ib_api_status_t create_av_job(void *args)
{
	struct av_call *call = args;

	return ib_create_av(call->h_pd, &call->attr, &call->h_av);
}

void endpoint_aim_along(struct endpoint *self, ib_av_attr_t path, ib_net32_t qp, ib_net32_t qkey)
{
	struct av_call call = { self->attr.h_pd, path, NULL };

	require_ok(HOST_CALL(self->host, create_av_job, &call));
	self->h_av = call.h_av;
	self->remote_qp = qp;
	self->remote_qkey = qkey;
}

void endpoint_aim(struct endpoint *self, const struct endpoint *peer)
{
	endpoint_aim_along(self, path_between(self->host, peer->host), peer->attr.num, TEST_QKEY);
}

void endpoint_raise(struct endpoint *self, const struct endpoint *peer, ib_qp_state_t state)
{
	static const ib_qp_state_t steps[] = { IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS, IB_QPS_ERROR };

	for (size_t i = 0; i < COUNT_OF(steps) && steps[i] <= state; i++)
		require_ok(endpoint_modify(self, step_to(self, peer, steps[i])));
	if (self->attr.qp_type == IB_QPT_UNRELIABLE_DGRM)
		endpoint_aim(self, peer);
}

struct pair endpoints_connect(struct endpoint a, struct endpoint b)
{
	endpoint_raise(&a, &b, IB_QPS_RTS);
	endpoint_raise(&b, &a, IB_QPS_RTS);
	return (struct pair){ a, b };
}

struct pair pair_between(struct host *a, struct host *b, ib_qp_type_t type)
{
	struct endpoint first = endpoint_new(a, type);

	return endpoints_connect(first, endpoint_new(b, type));
}

struct pair pair_beside(const struct pair *pair)
{
	const struct endpoint *a = &pair->a, *b = &pair->b;
	struct endpoint first = endpoint_on(a->send_cq, a->recv_cq, a->attr.qp_type);

	return endpoints_connect(first, endpoint_on(b->send_cq, b->recv_cq, b->attr.qp_type));
}

struct pair pair_towards(struct cq cq)
{
	return endpoints_connect(endpoint_new(there, IB_QPT_RELIABLE_CONN),
				 endpoint_on(cq, cq, IB_QPT_RELIABLE_CONN));
}

struct pair rc_pair(void)
{
	return pair_between(here, there, IB_QPT_RELIABLE_CONN);
}

struct pair ud_pair(void)
{
	return pair_between(here, there, IB_QPT_UNRELIABLE_DGRM);
}

static ib_api_status_t query_job(void *args)
{
	struct qp_call *call = args;

	return ib_query_qp(call->h_qp, &call->attr);
}

ib_qp_attr_t endpoint_query(const struct endpoint *self)
{
	struct qp_call call = { .h_qp = self->h_qp };

	require_ok(HOST_CALL(self->host, query_job, &call));
	return call.attr;
}

static ib_api_status_t destroy_job(void *args)
{
	return ib_destroy_qp(((struct qp_call *)args)->h_qp, ib_sync_destroy);
}

void endpoint_destroy(const struct endpoint *self)
{
	struct qp_call call = { .h_qp = self->h_qp };

	require_ok(HOST_CALL(self->host, destroy_job, &call));
}
