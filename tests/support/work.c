/* Turns a test's short description of a request into a work request, and checks completions. */
#include "work.h"

struct posting {
	struct endpoint endpoint;
	struct request request;
};

static uint32_t gather(const struct request *request, ib_local_ds_t *segments)
{
	uint32_t count = 0;

	for (; count < MAX_SEGMENTS && request->local[count].data; count++)
		segments[count] = segment_of(request->local[count]);
	return count;
}

ib_api_status_t submit_send(const struct endpoint *self, const struct request *request)
{
	ib_local_ds_t segments[MAX_SEGMENTS];
	ib_send_wr_t wr = {
		.wr_id = request->id,
		.ds_array = segments,
		.num_ds = gather(request, segments),
		.wr_type = request->type,
		.send_opt = request->options,
		.immediate_data = request->immediate,
	};

	if (!request->unsignalled)
		wr.send_opt |= IB_SEND_OPT_SIGNALED;
	if (request->immediate)
		wr.send_opt |= IB_SEND_OPT_IMMEDIATE;
	if (request->invalidate) {
		wr.invalidate_rkey = request->invalidate;
		wr.send_opt |= request->type == WR_LOCAL_INV ? 0 : IB_SEND_OPT_INVALIDATE;
	}
	if (self->attr.qp_type == IB_QPT_UNRELIABLE_DGRM) {
		wr.dgrm.ud.h_av = self->h_av;
		wr.dgrm.ud.remote_qp = self->remote_qp;
		wr.dgrm.ud.remote_qkey = self->remote_qkey;
	} else {
		wr.remote_ops.vaddr = (uintptr_t)request->remote.data;
		wr.remote_ops.rkey = request->remote.rkey;
		wr.remote_ops.atomic1 = cl_hton64(request->operands[0]);
		wr.remote_ops.atomic2 = cl_hton64(request->operands[1]);
	}
	return ib_post_send(self->h_qp, &wr, NULL);
}

ib_api_status_t submit_recv(const struct endpoint *self, const struct request *request)
{
	ib_local_ds_t segments[MAX_SEGMENTS];
	ib_recv_wr_t wr = {
		.wr_id = request->id,
		.ds_array = segments,
		.num_ds = gather(request, segments),
	};

	if (self->attr.h_srq)
		return ib_post_srq_recv(self->attr.h_srq, &wr, NULL);
	return ib_post_recv(self->h_qp, &wr, NULL);
}

static ib_api_status_t send_job(void *args)
{
	struct posting *posting = args;

	return submit_send(&posting->endpoint, &posting->request);
}

static ib_api_status_t recv_job(void *args)
{
	struct posting *posting = args;

	return submit_recv(&posting->endpoint, &posting->request);
}

ib_api_status_t endpoint_send(const struct endpoint *self, const struct request *request)
{
	struct posting posting = { *self, *request };

	return HOST_CALL(self->host, send_job, &posting);
}

ib_api_status_t endpoint_recv(const struct endpoint *self, const struct request *request)
{
	struct posting posting = { *self, *request };

	return HOST_CALL(self->host, recv_job, &posting);
}

ib_wc_t require_completion(const struct endpoint *self, uint64_t id, ib_wc_type_t type,
			   ib_wc_status_t status, size_t length)
{
	bool received = type == IB_WC_RECV || type == IB_WC_RECV_RDMA_WRITE;
	ib_wc_t wc = cq_next(received ? self->recv_cq : self->send_cq);

	require(wc.wr_id == id && wc.wc_type == type && wc.status == status,
		"expected request %u, %s, %s; got request %u, %s, %s", (unsigned)id,
		ib_get_wc_type_str(type), ib_get_wc_status_str(status), (unsigned)wc.wr_id,
		ib_get_wc_type_str(wc.wc_type), ib_get_wc_status_str(wc.status));
	require(status != IB_WCS_SUCCESS || wc.length == length, "the length is %u, not %u",
		(unsigned)wc.length, (unsigned)length);
	require(wc.local_qp == self->attr.num, "local_qp names another QP");
	return wc;
}

ib_wc_type_t completion_type(ib_wr_type_t type)
{
	static const ib_wc_type_t types[] = {
		[WR_SEND] = IB_WC_SEND,		  [WR_RDMA_WRITE] = IB_WC_RDMA_WRITE,
		[WR_RDMA_READ] = IB_WC_RDMA_READ, [WR_COMPARE_SWAP] = IB_WC_COMPARE_SWAP,
		[WR_FETCH_ADD] = IB_WC_FETCH_ADD,
	};

	return types[type];
}

void deliver(const struct pair *pair, uint64_t first, uint32_t count)
{
	for (uint64_t id = first; id < first + count; id++) {
		require_ok(try_recv(&pair->b, .id = id));
		require_ok(try_send(&pair->a, .id = id));
		require_completion(&pair->a, id, IB_WC_SEND, IB_WCS_SUCCESS, 0);
	}
}

void require_delivered(const struct pair *pair, uint64_t first, uint32_t count)
{
	for (uint64_t id = first; id < first + count; id++)
		require_completion(&pair->b, id, IB_WC_RECV, IB_WCS_SUCCESS, 0);
}

void require_traffic_flows(const struct pair *pair)
{
	const uint64_t id = 0xf10;
	struct buffer source = buffer_filled(pair->a.host, 100, id);
	struct buffer target = buffer_new(pair->b.host, headroom(&pair->b) + source.size);

	require_ok(try_recv(&pair->b, .id = id, .local = { target }));
	require_ok(try_send(&pair->a, .id = id, .local = { source }));
	require_completion(&pair->a, id, IB_WC_SEND, IB_WCS_SUCCESS, source.size);
	require_completion(&pair->b, id, IB_WC_RECV, IB_WCS_SUCCESS, target.size);
	require_holds(slice_from(target, headroom(&pair->b)), id);
}

void require_nothing_arrives(const struct pair *pair)
{
	struct pair follower = pair_beside(pair);

	require_traffic_flows(&follower);
	require_no_completion(pair->b.recv_cq);
}
