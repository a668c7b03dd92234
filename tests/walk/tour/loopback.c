/* Episodes of a QP that talks to itself, through a region with an address of its own. */
#include "tour.h"

#include "cq.h"

#define DEPTH 128
#define IOVA_PAGE 0x7000000U

struct loop {
	ib_cq_handle_t h_cq;
	ib_qp_handle_t h_qp;
	ib_mr_handle_t h_mr;
	struct events cq_events, qp_events;
	uint32_t cq_size;
	ib_net32_t lkey, rkey;
	uint64_t iova;
	uint64_t words[2][DEPTH]; /* sources, and targets */
};

static void AL_API never_armed(ib_cq_handle_t h_cq, void *context)
{
	insist(NULL, NULL, false, "a CQ that was never armed gave a notification");
}

static void loop_open(struct loop *loop, ib_qp_type_t type, uint32_t cq_size)
{
	const ib_mr_create_t region = { .vaddr = loop->words,
					.length = sizeof(loop->words),
					.access_ctrl = FULL_ACCESS };
	const ib_dgrm_info_t datagrams = { tour.ports->attr.port_guid, WALK_QKEY, 0 };
	ib_cq_create_t cq = { cq_size, never_armed, NULL };
	ib_qp_create_t create = { type,	       .sq_depth = DEPTH, .rq_depth = 1,
				  .sq_sge = 1, .rq_sge = 1,	  .sq_signaled = TRUE };
	ib_qp_attr_t attr;

	*loop = (struct loop){ .iova = IOVA_PAGE + (uintptr_t)loop->words % cl_get_pagesize() };
	for (size_t i = 0; i < DEPTH; i++)
		loop->words[0][i] = draw_name();
	ok(ib_reg_mem_iova(tour.h_pd, &region, loop->iova, &loop->lkey, &loop->rkey, &loop->h_mr));
	ok(ib_create_cq(tour.h_ca, &cq, &loop->cq_events, events_record, &loop->h_cq));
	ok(ib_query_cq(loop->h_cq, &loop->cq_size));
	ensure(loop->cq_size == cq.size && cq.size >= cq_size);
	create.h_sq_cq = create.h_rq_cq = loop->h_cq;
	ok(ib_create_qp(tour.h_pd, &create, &loop->qp_events, events_record, &loop->h_qp));
	ok(ib_query_qp(loop->h_qp, &attr));
	if (type == IB_QPT_UNRELIABLE_DGRM)
		ok(ib_init_dgrm_svc(loop->h_qp, &datagrams));
	else
		ok(qp_connect(loop->h_qp, &(struct terms){ 0 },
			      route_between(tour.ports, tour.ports), attr.num));
}

static void loop_close(const struct loop *loop)
{
	ok(ib_destroy_cq(loop->h_cq, ib_sync_destroy));
	ok(ib_dereg_mr(loop->h_mr));
}

static ib_local_ds_t words_at(const struct loop *loop, const uint64_t *word, uint32_t count)
{
	return (ib_local_ds_t){ loop->iova + ((uintptr_t)word - (uintptr_t)loop->words),
				count * sizeof(*word), loop->lkey };
}

static void post_writes(const struct loop *loop, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		ib_local_ds_t source = words_at(loop, &loop->words[0][i], 1);
		ib_send_wr_t wr = {
			.wr_id = i, .wr_type = WR_RDMA_WRITE, .ds_array = &source, .num_ds = 1
		};

		wr.remote_ops.vaddr = words_at(loop, &loop->words[1][i], 1).vaddr;
		wr.remote_ops.rkey = loop->rkey;
		ok(ib_post_send(loop->h_qp, &wr, NULL));
	}
}

static void expect_write(const struct loop *loop, uint32_t index, ib_wc_status_t status)
{
	ib_wc_t wc;

	ok(poll_within(loop->h_cq, &wc, WALK_PATIENCE_MS));
	insist(NULL, NULL, wc.wr_id == index && wc.status == status,
	       "write %u gave %s where write %u should have given %s", (unsigned)wc.wr_id,
	       ib_get_wc_status_str(wc.status), index, ib_get_wc_status_str(status));
	ensure(loop->words[1][index] == (status == IB_WCS_SUCCESS ? loop->words[0][index] : 0));
}

void overrun_a_cq(void)
{
	struct loop loop;
	ib_wc_t wc;

	loop_open(&loop, IB_QPT_RELIABLE_CONN, 1 + draw(DEPTH / 4));
	post_writes(&loop, loop.cq_size + 1 + draw(DEPTH - loop.cq_size));
	await(loop.cq_events.counts[IB_AE_CQ_OVERFLOW] && loop.qp_events.counts[IB_AE_QP_FATAL]);
	for (uint32_t i = 0; i < loop.cq_size; i++)
		expect_write(&loop, i, IB_WCS_SUCCESS);
	ensure(poll_within(loop.h_cq, &wc, 0) == IB_OVERFLOW);
	loop_close(&loop);
	ensure(loop.cq_events.counts[IB_AE_CQ_OVERFLOW] == 1);
	ensure(loop.qp_events.counts[IB_AE_QP_FATAL] == 1);
}

void fail_the_nth_request(void)
{
	uint32_t count = 1 + draw(DEPTH);
	const ib_soft_fault_t fault = { IB_SOFT_FAULT_REQUEST, LONE_NODE, .nth = 1 + draw(count),
					.status = draw(2) ? IB_WCS_REM_OP_ERR
							  : IB_WCS_TIMEOUT_RETRY_ERR };
	struct loop loop;

	loop_open(&loop, IB_QPT_RELIABLE_CONN, DEPTH);
	ok(ib_soft_inject(tour.h_ca, &fault));
	post_writes(&loop, count);
	for (uint32_t i = 0; i + 1 < fault.nth; i++)
		expect_write(&loop, i, IB_WCS_SUCCESS);
	expect_write(&loop, fault.nth - 1, fault.status);
	for (uint32_t i = fault.nth; i < count; i++)
		expect_write(&loop, i, IB_WCS_WR_FLUSHED_ERR);
	loop_close(&loop);
}

/* Sends a word to the group, and takes `completions`: the send's, and that of any receive. */
static void call_out(const struct loop *loop, ib_av_handle_t h_av, uint32_t index, int completions)
{
	ib_local_ds_t source = words_at(loop, &loop->words[0][index], 1);
	ib_send_wr_t wr = { .ds_array = &source, .num_ds = 1 };
	ib_wc_t wc;

	wr.dgrm.ud.h_av = h_av;
	wr.dgrm.ud.remote_qp = IB_MCAST_QP;
	wr.dgrm.ud.remote_qkey = WALK_QKEY;
	ok(ib_post_send(loop->h_qp, &wr, NULL));
	while (completions--) {
		ok(poll_within(loop->h_cq, &wc, WALK_PATIENCE_MS));
		ensure(wc.status == IB_WCS_SUCCESS);
	}
}

void hear_a_group(void)
{
	uint32_t name = draw_name();
	const ib_gid_t mgid = group_named(name);
	ib_attachment_handle_t h_attachment;
	ib_av_handle_t h_av;
	ib_net16_t mlid;
	ib_mcast_handle_t h_mcast = join_group(name, &mlid);
	const ib_av_attr_t route = route_to_group(tour.ports, mgid, mlid);
	ib_local_ds_t target;
	struct loop loop;

	loop_open(&loop, IB_QPT_UNRELIABLE_DGRM, DEPTH);
	target = words_at(&loop, loop.words[1], DEPTH);
	ok(ib_post_recv(loop.h_qp, &(ib_recv_wr_t){ .num_ds = 1, .ds_array = &target }, NULL));
	ok(ib_create_av(tour.h_pd, &route, &h_av));
	ok(ib_attach_mcast(loop.h_qp, &mgid, mlid, &h_attachment));
	ok(ib_detach_mcast(h_attachment));
	call_out(&loop, h_av, 0, 1);
	ok(ib_attach_mcast(loop.h_qp, &mgid, mlid, &h_attachment));
	call_out(&loop, h_av, 1, 2);
	ensure(loop.words[1][GRH_SIZE / sizeof(uint64_t)] == loop.words[0][1]);
	loop_close(&loop);
	ok(ib_leave_mcast(h_mcast, NULL));
}
