/* MADs sent and taken by an ordinary UD QP, with no MAD layer in between. */
#include "client.h"

struct endpoint endpoint_with_qkey(struct host *host, ib_net32_t qkey)
{
	struct endpoint self = endpoint_new(host, IB_QPT_UNRELIABLE_DGRM);
	ib_qp_mod_t init = step_to(&self, &self, IB_QPS_INIT);

	init.state.init.qkey = qkey;
	require_ok(endpoint_modify(&self, init));
	require_ok(endpoint_modify(&self, step_to(&self, &self, IB_QPS_RTR)));
	require_ok(endpoint_modify(&self, step_to(&self, &self, IB_QPS_RTS)));
	return self;
}

struct endpoint endpoint_for_qp1(struct host *host, ib_net16_t lid)
{
	struct endpoint self = endpoint_with_qkey(host, IB_QP1_WELL_KNOWN_Q_KEY);

	endpoint_aim_along(&self, (ib_av_attr_t){ .port_num = 1, .dlid = lid }, IB_QP1,
			   IB_QP1_WELL_KNOWN_Q_KEY);
	return self;
}

void endpoint_send_mad(const struct endpoint *self, union packet mad, size_t length)
{
	struct buffer buffer = buffer_new(self->host, length);

	buffer_write(buffer, &mad);
	require_ok(try_send(self, .local = { buffer }));
	require_completion(self, 0, IB_WC_SEND, IB_WCS_SUCCESS, length);
}

struct buffer endpoint_await_mad(const struct endpoint *self)
{
	struct buffer buffer = buffer_new(self->host, GRH_SIZE + MAD_BLOCK_SIZE);

	require_ok(try_recv(self, .local = { buffer }));
	return buffer;
}

struct answer endpoint_take_mad(const struct endpoint *self, struct buffer awaited)
{
	struct answer answer = {
		.wc = require_completion(self, 0, IB_WC_RECV, IB_WCS_SUCCESS, awaited.size),
	};

	buffer_read(slice_from(awaited, GRH_SIZE), &answer.first);
	return answer;
}
