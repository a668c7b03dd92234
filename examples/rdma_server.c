/* Accepts one client, which reads a greeting from this program's memory and writes an answer. */
#include "common.h"

static struct board board = { .greeting = "hello from the server" };
static struct board_address address;
static ib_qp_handle_t h_qp;
static cl_event_t client_left;

static void AL_API on_dreq(ib_cm_dreq_rec_t *p_rec)
{
	CHECK(ib_cm_drep(p_rec->h_cm_dreq, &(ib_cm_drep_t){ 0 }));
	cl_event_signal(&client_left);
}

/* A listen's callbacks never overlap, so the flag needs no lock. */
static void AL_API on_req(ib_cm_req_rec_t *p_rec)
{
	static boolean_t has_client;
	/* A write with immediate data uses up a receive, but none of its memory. */
	ib_recv_wr_t recv = { .num_ds = 0 };
	ib_cm_rep_t rep = { .h_qp = h_qp,
			    .qp_type = IB_QPT_RELIABLE_CONN,
			    .access_ctrl = IB_AC_LOCAL_WRITE | IB_AC_RDMA_READ | IB_AC_RDMA_WRITE,
			    .p_rep_pdata = (const uint8_t *)&address,
			    .rep_length = sizeof(address),
			    .rnr_retry_cnt = 7,
			    .p_recv_wr = &recv,
			    .pfn_cm_rej_cb = on_rej,
			    .pfn_cm_dreq_cb = on_dreq };

	if (has_client) {
		ib_cm_rej(p_rec->h_cm_req, &(ib_cm_rej_t){ .rej_status = IB_REJ_INSUF_QP });
		return;
	}
	has_client = TRUE;
	CHECK(ib_cm_rep(p_rec->h_cm_req, &rep));
}

int main(void)
{
	struct port port = open_port();
	cl_waitobj_handle_t h_wait;

	cl_waitobj_create(FALSE, &h_wait);
	cl_event_init(&client_left, FALSE);

	ib_cq_handle_t h_cq = create_cq(&port, h_wait);
	ib_mr_create_t region = { .vaddr = &board,
				  .length = sizeof(board),
				  .access_ctrl =
					  IB_AC_LOCAL_WRITE | IB_AC_RDMA_READ | IB_AC_RDMA_WRITE };
	ib_mr_handle_t h_mr;
	ib_net32_t lkey;

	h_qp = create_qp(&port, h_cq, NULL);
	CHECK(ib_reg_mem(port.h_pd, &region, &lkey, &address.rkey, &h_mr));
	address.vaddr = cl_hton64((uintptr_t)&board);

	ib_cm_listen_t listen = { .svc_id = SERVICE_ID,
				  .port_guid = port.guid,
				  .pfn_cm_req_cb = on_req,
				  .qp_type = IB_QPT_RELIABLE_CONN };
	ib_listen_handle_t h_listen;

	CHECK(ib_cm_listen(port.h_al, &listen, NULL, &h_listen));
	printf("listening on ");
	for (int i = 0; i < 16; i += 2)
		printf("%x%c", port.gid.raw[i] << 8 | port.gid.raw[i + 1], i < 14 ? ':' : '\n');
	fflush(stdout);

	complete(h_cq, h_wait);
	printf("the client wrote: %.*s\n", (int)sizeof(board.answer), board.answer);
	cl_event_wait_on(&client_left, EVENT_NO_TIMEOUT, FALSE);

	CHECK(ib_close_al(port.h_al));
	cl_event_destroy(&client_left);
	cl_waitobj_destroy(h_wait);
	return 0;
}
