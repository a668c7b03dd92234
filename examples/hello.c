/* Sends three messages through a queue pair joined to itself, and polls their completions. */
#include <iba/ib_al.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)

enum {
	MESSAGES = 3,
	LONGEST = 16
};

static struct {
	char out[MESSAGES][LONGEST], in[MESSAGES][LONGEST];
} memory = { .out = { "hello", "portable", "completions" } };

static void check(ib_api_status_t status, const char *call)
{
	if (status != IB_SUCCESS) {
		fprintf(stderr, "%s: %s\n", call, ib_get_err_str(status));
		exit(1);
	}
}

static void post(ib_qp_handle_t h_qp, uint32_t lkey)
{
	for (int i = 0; i < MESSAGES; i++) {
		uint32_t length = (uint32_t)strlen(memory.out[i]);
		ib_local_ds_t in = { (uintptr_t)memory.in[i], LONGEST, lkey };
		ib_local_ds_t out = { (uintptr_t)memory.out[i], length, lkey };
		ib_recv_wr_t recv = { .wr_id = i, .num_ds = 1, .ds_array = &in };
		ib_send_wr_t send = {
			.wr_id = i, .num_ds = 1, .ds_array = &out, .wr_type = WR_SEND
		};

		CHECK(ib_post_recv(h_qp, &recv, NULL));
		CHECK(ib_post_send(h_qp, &send, NULL));
	}
}

static void print(const ib_wc_t *p_wc)
{
	const char *text = (ib_wc_is_recv(p_wc) ? memory.in : memory.out)[p_wc->wr_id];

	printf("%s %s, %2u bytes: %s\n", ib_get_wc_type_str(p_wc->wc_type),
	       ib_get_wc_status_str(p_wc->status), p_wc->length, text);
	if (p_wc->status != IB_WCS_SUCCESS)
		exit(1);
}

static void poll_all(ib_cq_handle_t h_cq, cl_waitobj_handle_t h_wait)
{
	ib_wc_t wcs[2 * MESSAGES], *p_free = NULL, *p_done;

	for (int i = 0; i < 2 * MESSAGES; i++) {
		wcs[i].p_next = p_free;
		p_free = &wcs[i];
	}
	while (p_free) {
		/* Each completion moves one entry from the free list to the done list. */
		ib_api_status_t status = ib_poll_cq(h_cq, &p_free, &p_done);

		for (ib_wc_t *p_wc = p_done; p_wc; p_wc = p_wc->p_next)
			print(p_wc);

		if (status == IB_NOT_FOUND) {
			/* If a completion has come since the poll, this signals at once. */
			CHECK(ib_rearm_cq(h_cq, FALSE));
			cl_waitobj_wait_on(h_wait, EVENT_NO_TIMEOUT, FALSE);
		} else {
			check(status, "ib_poll_cq");
		}
	}
}

/* Uses the first active port. The route has a LID and a GID, to suit InfiniBand and RoCE alike. */
static void join_to_itself(ib_qp_handle_t h_qp, const ib_port_attr_t *p_port)
{
	ib_qp_attr_t qp;

	while (p_port->link_state != IB_LINK_ACTIVE)
		p_port++;
	CHECK(ib_query_qp(h_qp, &qp));

	ib_gid_t gid = p_port->p_gid_table[0];
	ib_av_attr_t route = { .port_num = p_port->port_num,
			       .dlid = p_port->lid,
			       .grh_valid = TRUE,
			       .grh = { .hop_limit = 1, .src_gid = gid, .dest_gid = gid },
			       .conn.path_mtu = p_port->mtu };
	ib_qp_mod_t steps[] = {
		{ IB_QPS_INIT, .state.init = { .primary_port = p_port->port_num } },
		{ IB_QPS_RTR, .state.rtr = { .dest_qp = qp.num, .primary_av = route } },
		{ IB_QPS_RTS, .state.rts = { .retry_cnt = 7, .local_ack_timeout = 14 } },
	};

	for (int i = 0; i < 3; i++)
		CHECK(ib_modify_qp(h_qp, &steps[i]));
}

int main(void)
{
	ib_al_handle_t h_al;
	ib_ca_handle_t h_ca;
	ib_net64_t guid;
	uint32_t size = 0;

	CHECK(ib_open_al(&h_al));
	CHECK(ib_get_guid(h_al, IB_ANY_INDEX, IB_PNP_CA, IB_DEV_PORT_ACTIVE, &guid));
	CHECK(ib_open_ca(h_al, guid, NULL, NULL, &h_ca));
	ib_query_ca(h_ca, NULL, &size); /* only asks for the size */
	ib_ca_attr_t *p_attr = malloc(size);
	CHECK(ib_query_ca(h_ca, p_attr, &size));

	ib_pd_handle_t h_pd;
	ib_mr_handle_t h_mr;
	ib_mr_create_t region = { .vaddr = &memory,
				  .length = sizeof(memory),
				  .access_ctrl = IB_AC_LOCAL_WRITE };
	ib_net32_t lkey, rkey;

	CHECK(ib_alloc_pd(h_ca, IB_PDT_NORMAL, NULL, &h_pd));
	CHECK(ib_reg_mem(h_pd, &region, &lkey, &rkey, &h_mr));

	ib_cq_handle_t h_cq;
	ib_cq_create_t cq = { .size = 2 * MESSAGES };

	cl_waitobj_create(FALSE, &cq.h_wait_obj);
	CHECK(ib_create_cq(h_ca, &cq, NULL, NULL, &h_cq));

	ib_qp_handle_t h_qp;
	ib_qp_create_t qp = { .qp_type = IB_QPT_RELIABLE_CONN,
			      .sq_depth = MESSAGES,
			      .rq_depth = MESSAGES,
			      .sq_sge = 1,
			      .rq_sge = 1,
			      .h_sq_cq = h_cq,
			      .h_rq_cq = h_cq,
			      .sq_signaled = TRUE };

	CHECK(ib_create_qp(h_pd, &qp, NULL, NULL, &h_qp));
	join_to_itself(h_qp, p_attr->p_port_attr);

	post(h_qp, lkey);
	poll_all(h_cq, cq.h_wait_obj);

	/* Closing the access layer destroys everything that was made through it. */
	CHECK(ib_close_al(h_al));
	cl_waitobj_destroy(cq.h_wait_obj);
	free(p_attr);
	return 0;
}
