/*
 * One thread serves many CQs, and sleeps when all are empty. Here it plays both ends of several
 * connections, each of which passes a counter to and fro.
 */
#include "common.h"

enum {
	CONNECTIONS = 3,
	ENDS = 2 * CONNECTIONS, /* the clients come first */
	LAST = 100
};

struct end {
	ib_cq_handle_t h_cq;
	ib_qp_handle_t h_qp;
	uint32_t received;
};

static struct end ends[ENDS];

static void pass(const struct end *p_end, uint32_t counter)
{
	ib_send_wr_t wr = { .wr_type = WR_SEND,
			    .send_opt = IB_SEND_OPT_IMMEDIATE,
			    .immediate_data = cl_hton32(counter) };

	CHECK(ib_post_send(p_end->h_qp, &wr, NULL));
}

static void expect_counter(const struct end *p_end)
{
	CHECK(ib_post_recv(p_end->h_qp, &(ib_recv_wr_t){ .num_ds = 0 }, NULL));
}

/* A listen's callbacks never overlap, so the count needs no lock. */
static void AL_API on_req(ib_cm_req_rec_t *p_rec)
{
	static int accepted;
	ib_recv_wr_t recv = { .num_ds = 0 };
	ib_cm_rep_t rep = { .qp_type = IB_QPT_RELIABLE_CONN, .p_recv_wr = &recv };

	if (accepted == CONNECTIONS) {
		ib_cm_rej(p_rec->h_cm_req, &(ib_cm_rej_t){ .rej_status = IB_REJ_INSUF_QP });
		return;
	}
	rep.h_qp = ends[CONNECTIONS + accepted++].h_qp;
	CHECK(ib_cm_rep(p_rec->h_cm_req, &rep));
}

static void AL_API on_rep(ib_cm_rep_rec_t *p_rec)
{
	expect_counter(p_rec->qp_context);
	CHECK(ib_cm_rtu(p_rec->h_cm_rep, &(ib_cm_rtu_t){ 0 }));
	pass(p_rec->qp_context, 1);
}

/* Handles one batch, so that a busy CQ starves no other. Returns whether the game has ended. */
static boolean_t serve(struct end *p_end)
{
	ib_wc_t wcs[4] = { { .p_next = &wcs[1] }, { .p_next = &wcs[2] }, { .p_next = &wcs[3] } };
	ib_wc_t *p_free = wcs, *p_done;
	uint32_t counter = 0;
	ib_api_status_t status = ib_poll_cq(p_end->h_cq, &p_free, &p_done);

	if (status == IB_NOT_FOUND)
		return FALSE;
	check(status, "ib_poll_cq");
	for (ib_wc_t *p_wc = p_done; p_wc; p_wc = p_wc->p_next) {
		check_completion(p_wc);
		if (!ib_wc_is_recv(p_wc))
			continue;
		counter = cl_ntoh32(p_wc->recv.conn.immediate_data);
		p_end->received++;
		if (counter < LAST) {
			expect_counter(p_end);
			pass(p_end, counter + 1);
		}
	}
	return counter == LAST;
}

int main(void)
{
	struct port port = open_port();
	ib_path_rec_t path = find_path(&port, port.gid);
	ib_cm_listen_t listen = { .svc_id = SERVICE_ID,
				  .port_guid = port.guid,
				  .pfn_cm_req_cb = on_req };
	ib_listen_handle_t h_listen;
	cl_waitobj_handle_t h_wait;

	/* It is an event HANDLE on Windows; on Linux, cl_waitobj_get_fd() suits it to poll(). */
	cl_waitobj_create(FALSE, &h_wait);
	for (int i = 0; i < ENDS; i++) {
		ends[i].h_cq = create_cq(&port, h_wait);
		ends[i].h_qp = create_qp(&port, ends[i].h_cq, &ends[i]);
	}
	CHECK(ib_cm_listen(port.h_al, &listen, NULL, &h_listen));
	for (int i = 0; i < CONNECTIONS; i++)
		request(ends[i].h_qp, path, on_rep);

	for (int playing = CONNECTIONS; playing;) {
		/* Arming a CQ that holds completions signals at once, so none is ever missed. */
		for (int i = 0; i < ENDS; i++)
			CHECK(ib_rearm_cq(ends[i].h_cq, FALSE));
		cl_waitobj_wait_on(h_wait, EVENT_NO_TIMEOUT, FALSE);
		for (int i = 0; i < ENDS; i++)
			playing -= serve(&ends[i]);
	}
	for (int i = 0; i < ENDS; i++)
		printf("%s %d received %u messages\n", i < CONNECTIONS ? "client" : "server",
		       i % CONNECTIONS, ends[i].received);

	CHECK(ib_close_al(port.h_al));
	cl_waitobj_destroy(h_wait);
	return 0;
}
