/* The far end of IPoIB's connections, with any private data and datagrams of any length. */
#include "ipoib_caller.h"

#include "shape.h"

#include <sched.h>

#define SERVICE_PREFIX 0x1000000000000000
#define DATAGRAM_SIZE (IPOIB_HEADER + IPOIB_CONNECTED_MTU)
#define BUFFER_SIZE (DATAGRAM_SIZE + 256)
#define RECEIVES 8
#define FIRST_QPN 0xfc0000 /* which no process has */
#define QPNS 2048

enum state {
	IDLE,
	CALLING,
	CONNECTED,
	SPENT
};

static struct end {
	ib_qp_handle_t h_qp;
	_Atomic enum state state;
	uint8_t private_data[8];
} calling, answering;

static struct ipoib *ipoib;
static const struct ipoib_link *far_link;
static ib_cq_handle_t h_cq;
static ib_listen_handle_t h_listen;
static uint32_t inputs, lkey, sends_out;
static uint8_t buffers[2][BUFFER_SIZE]; /* to send from, and for every receive */
static _Atomic uint32_t size_to_answer; /* 0 to refuse */

static uint32_t own_qpn(void)
{
	return FIRST_QPN + inputs % QPNS;
}

static void post_receive(struct end *end)
{
	ib_local_ds_t segment = { (uintptr_t)buffers[1], BUFFER_SIZE, lkey };
	ib_recv_wr_t wr = { .wr_id = (uintptr_t)end, .ds_array = &segment, .num_ds = 1 };

	insist_ok(ib_post_recv(end->h_qp, &wr, NULL));
}

static void open_end(struct end *end)
{
	ib_qp_create_t create = { .qp_type = IB_QPT_RELIABLE_CONN,
				  .sq_depth = 1,
				  .rq_depth = RECEIVES,
				  .sq_sge = 1,
				  .rq_sge = 1,
				  .h_sq_cq = h_cq,
				  .h_rq_cq = h_cq,
				  .sq_signaled = TRUE };
	ib_qp_mod_t init = { IB_QPS_INIT, .state.init = { 1, .access_ctrl = IB_AC_LOCAL_WRITE } };

	insist_ok(ib_create_qp(site.h_pd, &create, end, NULL, &end->h_qp));
	insist_ok(ib_modify_qp(end->h_qp, &init));
	for (int i = 0; i < RECEIVES; i++)
		post_receive(end);
	end->state = IDLE;
}

void caller_poll(void)
{
	ib_wc_t wc = { 0 }, *spare = &wc, *done;
	struct end *end;

	if (!ipoib_poll(ipoib))
		sched_yield(); /* connections are the work of other threads */
	if (ib_poll_cq(h_cq, &spare, &done) != IB_SUCCESS)
		return;
	end = (struct end *)(uintptr_t)wc.wr_id;
	if (!end) {
		sends_out--;
	} else if (wc.status == IB_WCS_SUCCESS) {
		insist(wc.length <= MIN(get32(end->private_data + 4), DATAGRAM_SIZE));
		if (end->h_qp)
			post_receive(end);
	}
}

static void close_end(struct end *end)
{
	ib_wc_t wc = { 0 }, *spare = &wc, *done;

	if (!end->h_qp)
		return;
	insist_ok(ib_destroy_qp(end->h_qp, ib_sync_destroy));
	end->h_qp = NULL;
	while (ib_poll_cq(h_cq, &spare, &done) == IB_SUCCESS) {
		struct end *other = (struct end *)(uintptr_t)wc.wr_id;

		if (other->h_qp && wc.status == IB_WCS_SUCCESS)
			post_receive(other);
		spare = done;
	}
}

static void AL_API on_rej(ib_cm_rej_rec_t *rec)
{
	((struct end *)rec->qp_context)->state = SPENT;
}

static void AL_API on_dreq(ib_cm_dreq_rec_t *rec)
{
	((struct end *)rec->qp_context)->state = SPENT;
	ib_cm_drep(rec->h_cm_dreq, &(ib_cm_drep_t){ 0 });
}

static void AL_API on_rtu(ib_cm_rtu_rec_t *rec)
{
	answering.state = CONNECTED;
}

static void AL_API on_rep(ib_cm_rep_rec_t *rec)
{
	const ib_cm_rtu_t rtu = { IB_AC_LOCAL_WRITE, .pfn_cm_dreq_cb = on_dreq };

	insist(get32(rec->p_rep_pdata + 4) == DATAGRAM_SIZE);
	calling.state = ib_cm_rtu(rec->h_cm_rep, &rtu) == IB_SUCCESS ? CONNECTED : SPENT;
}

static void AL_API on_req(ib_cm_req_rec_t *rec)
{
	uint32_t size = size_to_answer;
	const ib_cm_rep_t rep = { .p_rep_pdata = answering.private_data,
				  .rep_length = sizeof(answering.private_data),
				  .h_qp = answering.h_qp,
				  .qp_type = IB_QPT_RELIABLE_CONN,
				  .access_ctrl = IB_AC_LOCAL_WRITE,
				  .rnr_nak_timeout = 1,
				  .rnr_retry_cnt = 7,
				  .pfn_cm_rtu_cb = on_rtu,
				  .pfn_cm_rej_cb = on_rej,
				  .pfn_cm_dreq_cb = on_dreq };

	if (!size || answering.state != IDLE) {
		ib_cm_rej(rec->h_cm_req, &(ib_cm_rej_t){ .rej_status = IB_REJ_USER_DEFINED });
		return;
	}
	put32(answering.private_data, own_qpn());
	put32(answering.private_data + 4, size);
	answering.state = CALLING;
	ib_cm_rep(rec->h_cm_req, &rep);
}

struct ipoib_address caller_address(void)
{
	const ib_cm_listen_t listen = { .svc_id = cl_hton64(SERVICE_PREFIX | own_qpn()),
					.port_guid = site.port.port_guid,
					.pfn_cm_req_cb = on_req,
					.qp_type = IB_QPT_RELIABLE_CONN };

	if (!h_listen) {
		open_end(&answering);
		insist_ok(ib_cm_listen(site.h_al, &listen, NULL, &h_listen));
	}
	return address_make(IPOIB_ADDRESS_RC, cl_hton32(own_qpn()), &site.gid);
}

static void call(struct input *in)
{
	ib_path_rec_t path = { .dgid = site.gid,
			       .sgid = site.gid,
			       .dlid = site.port.lid,
			       .slid = site.port.lid,
			       .pkey = IB_DEFAULT_PKEY,
			       .mtu = IB_MTU_LEN_2048,
			       .rate = IB_PATH_RECORD_RATE_10_GBS };
	ib_cm_req_t req = {
		.svc_id = cl_hton64(SERVICE_PREFIX | cl_ntoh32(address_qpn(&far_link->address))),
		.p_primary_path = &path,
		.pfn_cm_rep_cb = on_rep,
		.pfn_cm_rej_cb = on_rej,
		.p_req_pdata = calling.private_data,
		.req_length = (uint8_t)(take_rarely(in, 16) ? take_below(in, 8) : 8),
		.qp_type = IB_QPT_RELIABLE_CONN,
		.remote_resp_timeout = 20,
		.local_resp_timeout = 20,
		.rnr_nak_timeout = 1,
		.rnr_retry_cnt = 7,
	};

	close_end(&calling);
	open_end(&calling);
	put32(calling.private_data, (uint32_t)take_near(in, own_qpn()));
	put32(calling.private_data + 4, (uint32_t)take_near(in, DATAGRAM_SIZE));
	req.h_qp = calling.h_qp;
	calling.state = CALLING;
	insist_ok(ib_cm_req(&req));
	if (take_rarely(in, 8))
		close_end(&calling);
	while (calling.h_qp && calling.state == CALLING)
		caller_poll();
}

static void send_datagram(struct input *in, const struct end *end)
{
	ib_local_ds_t segment = { (uintptr_t)buffers[0], 0, lkey };
	ib_send_wr_t wr = { .ds_array = &segment, .num_ds = 1, .wr_type = WR_SEND };

	segment.length = shape_datagram(in, buffers[0], NULL);
	if (take_rarely(in, 4))
		segment.length = stretch_datagram(in, buffers[0], BUFFER_SIZE);
	if (take_rarely(in, 16))
		wr.send_opt = IB_SEND_OPT_IMMEDIATE;
	if (take_rarely(in, 32))
		wr.wr_type = WR_RDMA_WRITE;
	if (ib_post_send(end->h_qp, &wr, NULL) == IB_SUCCESS)
		sends_out++;
	while (sends_out)
		caller_poll();
}

void caller_step(struct input *in)
{
	struct end *end = take_rarely(in, 2) ? &answering : &calling;
	uint32_t choice = take_below(in, 16);

	if (choice == 15)
		size_to_answer = 0;
	else if (choice == 14)
		size_to_answer = (uint32_t)take_near(in, IPOIB_HEADER + far_link->datagram_mtu);
	else if (choice == 13 || (end == &calling && !end->h_qp))
		call(in);
	else if (!end->h_qp || end->state != CONNECTED)
		return;
	else if (choice == 12)
		ib_modify_qp(end->h_qp, &(ib_qp_mod_t){ .req_state = IB_QPS_ERROR });
	else if (choice == 11)
		ib_cm_dreq(&(ib_cm_dreq_t){ .qp_type = IB_QPT_RELIABLE_CONN, .h_qp = end->h_qp });
	else
		send_datagram(in, end);
}

void caller_finish(void)
{
	if (h_listen)
		insist_ok(ib_cm_cancel(h_listen, ib_sync_destroy));
	h_listen = NULL;
	close_end(&calling);
	close_end(&answering);
	size_to_answer = DATAGRAM_SIZE;
	inputs++;
}

void caller_open(struct ipoib *callee, const struct ipoib_link *link)
{
	const ib_mr_create_t create = { .vaddr = buffers,
					.length = sizeof(buffers),
					.access_ctrl = IB_AC_LOCAL_WRITE };
	ib_mr_handle_t h_mr;

	ipoib = callee;
	far_link = link;
	h_cq = site_cq();
	size_to_answer = DATAGRAM_SIZE;
	insist_ok(ib_reg_mem(site.h_pd, &create, &lkey, &(ib_net32_t){ 0 }, &h_mr));
}
