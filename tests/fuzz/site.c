/* Opening the software HCA, and keeping account of requests and memory. */
#include "site.h"

#include "../../al/cq.h"
#include "../../al/qp.h"
#include "capture.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEPTH 16
#define MAX_REQUESTS 256
#define GUARD_SIZE 64
#define GUARD 0xa5

struct site site;

/* The open region, between guards, and then the read-only one. */
static _Alignas(8) uint8_t memory[2 * (GUARD_SIZE + REGION_SIZE)];

static struct {
	bool is_out[MAX_REQUESTS];
	uint32_t lengths[MAX_REQUESTS];
	uint32_t posted, completed;
} account;

static void AL_API ignore_completions(ib_cq_handle_t h_cq, void *context)
{
}

ib_cq_handle_t site_cq(void)
{
	ib_cq_create_t create = { .size = 2 * MAX_REQUESTS, .pfn_comp_cb = ignore_completions };
	ib_cq_handle_t h_cq;

	insist_ok(ib_create_cq(site.h_ca, &create, NULL, NULL, &h_cq));
	return h_cq;
}

struct lane *site_lane(void)
{
	return ((struct soft_cq *)site.h_cq->object.ci)->lane;
}

static struct site_region make_region(uint8_t *bytes, ib_access_t access)
{
	const ib_mr_create_t create = { .vaddr = bytes,
					.length = REGION_SIZE,
					.access_ctrl = access };
	struct site_region region = { .bytes = bytes };
	ib_mr_handle_t h_mr;

	insist_ok(ib_reg_mem(site.h_pd, &create, &region.lkey, &region.rkey, &h_mr));
	return region;
}

void site_close(void)
{
	if (site.h_al)
		insist_ok(ib_close_al(site.h_al));
	site.h_al = NULL;
}

static void go_private(void)
{
	static char name[32];

	if (name[0])
		return;
	snprintf(name, sizeof(name), "fuzz%d", getpid());
	insist(!setenv("IBAL_FABRIC", name, 1) && !setenv("IBAL_ADAPTERS", "soft", 1) &&
	       !atexit(site_close));
}

bool site_open(void)
{
	static _Alignas(8) uint8_t described[4096];
	ib_ca_attr_t *attr = (ib_ca_attr_t *)described;
	uint32_t size = sizeof(described);
	ib_net64_t guid;

	if (site.h_al)
		return false;
	go_private();
	insist_ok(ib_open_al(&site.h_al));
	insist_ok(ib_get_ca_guids(site.h_al, &guid, &(size_t){ 1 }));
	insist_ok(ib_open_ca(site.h_al, guid, NULL, NULL, &site.h_ca));
	insist_ok(ib_query_ca(site.h_ca, attr, &size));
	site.port = attr->p_port_attr[0];
	site.gid = site.port.p_gid_table[0];
	insist_ok(ib_alloc_pd(site.h_ca, IB_PDT_NORMAL, NULL, &site.h_pd));
	site.h_cq = site_cq();
	memset(memory, GUARD, sizeof(memory));
	memset(memory + GUARD_SIZE, 0, REGION_SIZE);
	site.open = make_region(memory + GUARD_SIZE, IB_AC_LOCAL_WRITE | IB_AC_RDMA_READ |
							     IB_AC_RDMA_WRITE | IB_AC_ATOMIC);
	site.read_only = make_region(memory + sizeof(memory) - REGION_SIZE, IB_AC_RDMA_READ);
	return true;
}

static int start_capture(void)
{
	int file = memfd_create("capture", MFD_CLOEXEC);
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	insist(file >= 0 && !setenv("IBAL_CAPTURE", path, 1));
	insist_ok(capture_start());
	return file;
}

void site_set_capturing(struct lane *lane, bool is_capturing)
{
	static int file = -1;
	fast_lock_hold hold;

	if (file < 0)
		file = start_capture();
	insist(!ftruncate(file, 0));
	hold = fast_lock_take(&lane->lock);
	lane->ca->is_capturing = is_capturing;
	fast_lock_release(hold);
}

ib_av_attr_t site_path(void)
{
	return (ib_av_attr_t){
		.port_num = 1,
		.dlid = site.port.lid,
		.grh_valid = !site.port.lid,
		.grh = { .hop_limit = 1, .src_gid = site.gid, .dest_gid = site.gid },
		.static_rate = IB_PATH_RECORD_RATE_10_GBS,
		.conn = { IB_MTU_LEN_256, 20, 7, 7 },
	};
}

struct soft_qp *site_inside(ib_qp_handle_t h_qp)
{
	return h_qp->object.ci;
}

ib_qp_handle_t site_qp(ib_qp_type_t type)
{
	ib_qp_create_t create = { .qp_type = type,
				  .sq_depth = DEPTH,
				  .rq_depth = DEPTH,
				  .sq_sge = 2,
				  .rq_sge = 2,
				  .h_sq_cq = site.h_cq,
				  .h_rq_cq = site.h_cq,
				  .sq_signaled = TRUE };
	ib_qp_mod_t steps[] = {
		{ IB_QPS_INIT, .state.init = { .primary_port = 1,
					       .qkey = SITE_QKEY,
					       .access_ctrl = IB_AC_RDMA_READ | IB_AC_RDMA_WRITE |
							      IB_AC_ATOMIC } },
		{ IB_QPS_RTR, .state.rtr = { .primary_av = site_path(), .resp_res = 4 } },
		{ IB_QPS_RTS, .state.rts = { .retry_cnt = 7,
					     .rnr_retry_cnt = 7,
					     .local_ack_timeout = 20,
					     .init_depth = 4 } },
	};
	ib_qp_handle_t h_qp;

	insist_ok(ib_create_qp(site.h_pd, &create, NULL, NULL, &h_qp));
	steps[1].state.rtr.dest_qp = site_inside(h_qp)->ci.num;
	for (size_t i = 0; i < LENGTH_OF(steps); i++)
		insist_ok(ib_modify_qp(h_qp, &steps[i]));
	return h_qp;
}

struct remote_range site_take_range(struct input *in, uint32_t length)
{
	const struct site_region *region = take_rarely(in, 16) ? &site.read_only : &site.open;
	struct remote_range range;

	range.address = (uintptr_t)region->bytes + (take_rarely(in, 2) ? 0 : REGION_SIZE - length);
	range.address = take_near(in, range.address);
	range.key = (uint32_t)take_near(in, cl_ntoh32(region->rkey));
	range.length = (uint32_t)take_near(in, length);
	return range;
}

/* Two segments, at the two ends of the open region. Returns how many are used. */
static uint32_t lay_out(uint32_t length, uint32_t first_length, ib_local_ds_t segments[2])
{
	uintptr_t start = (uintptr_t)site.open.bytes;

	segments[0] =
		(ib_local_ds_t){ start + REGION_SIZE - first_length, first_length, site.open.lkey };
	segments[1] = (ib_local_ds_t){ start, length - first_length, site.open.lkey };
	return first_length == length ? 1 : 2;
}

static uint32_t take_length(struct input *in)
{
	static const uint32_t lengths[] = { 512, 0, 8, 40, 256, 300, 4136, REGION_SIZE / 2 };

	return TAKE_ONE_OF(in, lengths);
}

static void note(ib_api_status_t status, uint32_t length)
{
	if (status != IB_SUCCESS)
		return;
	account.is_out[account.posted] = true;
	account.lengths[account.posted++] = length;
}

void site_post_recv(struct input *in, ib_qp_handle_t h_qp)
{
	uint32_t length = take_length(in);
	ib_local_ds_t segments[2];
	ib_recv_wr_t wr = { .wr_id = account.posted, .ds_array = segments };

	wr.num_ds = lay_out(length, length >> take_rarely(in, 4), segments);
	if (account.posted < MAX_REQUESTS)
		note(ib_post_recv(h_qp, &wr, NULL), length);
}

void site_post_send(struct input *in, ib_qp_handle_t h_qp)
{
	ib_local_ds_t segments[2];
	ib_send_wr_t wr = { .wr_id = account.posted, .ds_array = segments };
	uint32_t length;

	wr.wr_type = WR_SEND + take_below(in, WR_FETCH_ADD - WR_SEND + 1);
	length = wr.wr_type >= WR_COMPARE_SWAP ? 8 : take_length(in);
	wr.num_ds = lay_out(length, length >> (length > 8 && take_rarely(in, 4)), segments);
	wr.remote_ops.vaddr = (uintptr_t)site.open.bytes + REGION_SIZE / 4;
	wr.remote_ops.rkey = site.open.rkey;
	if (account.posted < MAX_REQUESTS)
		note(ib_post_send(h_qp, &wr, NULL), length);
}

void site_poll(void)
{
	for (;;) {
		ib_wc_t wc = { 0 }, *spare = &wc, *done;
		ib_api_status_t status = ib_poll_cq(site.h_cq, &spare, &done);

		if (status == IB_NOT_FOUND)
			return;
		insist(status == IB_SUCCESS && wc.status < IB_WCS_UNKNOWN);
		insist(wc.wr_id < account.posted && account.is_out[wc.wr_id]);
		insist(wc.wc_type == IB_WC_RECV_RDMA_WRITE ||
		       wc.length <= account.lengths[wc.wr_id]);
		account.is_out[wc.wr_id] = false;
		account.completed++;
	}
}

static bool is_untouched(const uint8_t *bytes, size_t size)
{
	return bytes[0] == GUARD && !memcmp(bytes, bytes + 1, size - 1);
}

void site_finish(const ib_qp_handle_t *qps, size_t count)
{
	for (size_t i = 0; i < count; i++)
		insist_ok(ib_modify_qp(qps[i], &(ib_qp_mod_t){ .req_state = IB_QPS_ERROR }));
	site_poll();
	insist(account.completed == account.posted);
	account.completed = account.posted = 0;
	for (size_t i = 0; i < count; i++)
		insist_ok(ib_destroy_qp(qps[i], ib_sync_destroy));
	insist(is_untouched(memory, GUARD_SIZE));
	insist(is_untouched(site.open.bytes + REGION_SIZE, GUARD_SIZE + REGION_SIZE));
}
