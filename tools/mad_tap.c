/* A UD QP that the software HCA gives a copy of every MAD. */
#include "mad.h"

#include <complib/cl_timer.h>
#include <iba/ib_soft.h>
#include <stdlib.h>
#include <string.h>

enum {
	DEPTH = 16384,
	/* How long we wait for a copy that those of another process have overtaken. */
	STRAGGLER_US = 20000,
};

struct buffer {
	ib_grh_t grh;
	ib_soft_tapped_mad_t tapped;
};

struct mad_tap {
	ib_pd_handle_t h_pd;
	ib_cq_handle_t h_cq;
	ib_qp_handle_t h_qp;
	cl_waitobj_handle_t h_wait;
	uint32_t lkey;
	bool has_started;
	uint32_t expected; /* the next serial */
	uint64_t shown;
	size_t first, count; /* of `held`, which is a ring */
	struct seen_mad current;
	struct buffer buffers[DEPTH];
	/* A heap would do less work, but the copies come nearly in order. */
	struct held {
		uint32_t serial;
		struct seen_mad seen;
	} held[DEPTH];
};

static void post(struct mad_tap *tap, size_t index)
{
	ib_local_ds_t segment = { (uintptr_t)&tap->buffers[index], sizeof(struct buffer),
				  tap->lkey };
	ib_recv_wr_t wr = { .wr_id = index, .num_ds = 1, .ds_array = &segment };

	must(ib_post_recv(tap->h_qp, &wr, NULL), "post a receive");
}

struct mad_tap *mad_tap_open(const struct device *device)
{
	struct mad_tap *tap = must_calloc(1, sizeof(*tap));
	ib_cq_create_t cq = { .size = DEPTH };
	ib_qp_create_t qp = { .qp_type = IB_QPT_UNRELIABLE_DGRM, .rq_depth = DEPTH, .rq_sge = 1 };
	ib_mr_create_t mr = { .vaddr = tap->buffers,
			      .length = sizeof(tap->buffers),
			      .access_ctrl = IB_AC_LOCAL_WRITE };
	const ib_dgrm_info_t info = { .port_guid = device->port->port_guid };
	ib_mr_handle_t h_mr;
	ib_net32_t rkey;

	if (cl_waitobj_create(FALSE, &tap->h_wait) != CL_SUCCESS)
		die("cannot create a wait object");
	cq.h_wait_obj = tap->h_wait;
	must(ib_alloc_pd(device->h_ca, IB_PDT_NORMAL, NULL, &tap->h_pd), "allocate a PD");
	must(ib_create_cq(device->h_ca, &cq, NULL, NULL, &tap->h_cq), "create a CQ");
	qp.h_sq_cq = qp.h_rq_cq = tap->h_cq;
	must(ib_create_qp(tap->h_pd, &qp, NULL, NULL, &tap->h_qp), "create a QP");
	must(ib_reg_mem(tap->h_pd, &mr, &tap->lkey, &rkey, &h_mr), "register memory");
	must(ib_init_dgrm_svc(tap->h_qp, &info), "start the QP");
	for (size_t i = 0; i < DEPTH; i++)
		post(tap, i);
	must(ib_soft_tap_mads(device->h_ca, tap->h_qp), "tap the fabric");
	return tap;
}

void mad_tap_close(struct mad_tap *tap)
{
	must(ib_dealloc_pd(tap->h_pd, ib_sync_destroy), "free the PD");
	must(ib_destroy_cq(tap->h_cq, ib_sync_destroy), "destroy the CQ");
	cl_waitobj_destroy(tap->h_wait);
	free(tap);
}

static struct held *held_at(struct mad_tap *tap, size_t place)
{
	return &tap->held[(tap->first + place) % DEPTH];
}

static void hold(struct mad_tap *tap, const ib_wc_t *wc)
{
	const ib_soft_tapped_mad_t *tapped = &tap->buffers[wc->wr_id].tapped;
	struct held new_one = {
		.serial = tapped->serial,
		.seen = { .source = format_lid(wc->recv.ud.remote_lid),
			  .dest = format_lid(tapped->dest_lid),
			  .source_qp = cl_ntoh32(wc->recv.ud.remote_qp),
			  .dest_qp = cl_ntoh32(tapped->dest_qp) },
	};
	size_t place = tap->count++;

	memcpy(new_one.seen.mad.bytes, tapped->mad, sizeof(tapped->mad));
	for (; place && (int32_t)(held_at(tap, place - 1)->serial - new_one.serial) > 0; place--)
		*held_at(tap, place) = *held_at(tap, place - 1);
	*held_at(tap, place) = new_one;
}

/* False if nothing came in that time. */
static bool gather(struct mad_tap *tap, uint32_t wait_us)
{
	size_t before = tap->count;

	for (;;) {
		ib_wc_t wc = { 0 };
		ib_wc_t *free_list = &wc;
		ib_wc_t *done;

		if (tap->count < DEPTH && ib_poll_cq(tap->h_cq, &free_list, &done) == IB_SUCCESS) {
			if (wc.status != IB_WCS_SUCCESS)
				die("the tap has stopped: %s", ib_get_wc_status_str(wc.status));
			hold(tap, &wc);
			post(tap, (size_t)wc.wr_id);
			continue;
		}
		if (tap->count != before || tap->count == DEPTH)
			return tap->count != before;
		must(ib_rearm_cq(tap->h_cq, FALSE), "arm the CQ");
		if (cl_waitobj_wait_on(tap->h_wait, wait_us, FALSE) != CL_SUCCESS)
			return false;
	}
}

static bool is_next_in_line(struct mad_tap *tap)
{
	return tap->has_started && (int32_t)(held_at(tap, 0)->serial - tap->expected) <= 0;
}

const struct seen_mad *mad_tap_next(struct mad_tap *tap, uint32_t wait_us)
{
	uint64_t deadline;
	int32_t missed;

	if (!tap->count && !gather(tap, wait_us))
		return NULL;
	deadline = cl_get_time_stamp() + STRAGGLER_US;
	while (!is_next_in_line(tap) && cl_get_time_stamp() < deadline && gather(tap, STRAGGLER_US))
		;
	missed = tap->has_started ? (int32_t)(held_at(tap, 0)->serial - tap->expected) : 0;
	if (missed > 0)
		note("%d MADs passed too fast to be shown", missed);
	if (missed >= 0)
		tap->expected = held_at(tap, 0)->serial + 1;
	tap->has_started = true;
	tap->current = held_at(tap, 0)->seen;
	tap->current.number = ++tap->shown;
	tap->first++;
	tap->count--;
	return &tap->current;
}
