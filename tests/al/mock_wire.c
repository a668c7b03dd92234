/* The mock adapter's MAD port. */
#include "mock_wire.h"

#include <complib/cl_spinlock.h>
#include <stdlib.h>

#define RING_SIZE 256

struct mock_wire mock_wire;

static struct {
	ib_ci_mad_port_t port;
	cl_waitobj_handle_t wait_obj;
	cl_spinlock_t lock;
	ib_ci_mad_buf_t ring[RING_SIZE];
	uint32_t head;
	atomic_uint last_tid;
} wire;

void mock_wire_arrive(const void *mad, uint32_t length, ib_net16_t lid)
{
	ib_ci_mad_buf_t *buf;

	cl_spinlock_acquire(&wire.lock);
	buf = &wire.ring[(wire.head + mock_wire.waiting++) % RING_SIZE];
	buf->wc = (ib_wc_t){
		.wc_type = IB_WC_RECV,
		.length = (uint32_t)sizeof(ib_grh_t) + length,
		.valid = IB_WC_VALID_REMOTE_LID,
		.recv.ud = { .remote_qp = IB_QP1, .remote_lid = lid },
	};
	/* What lies past a short packet must not be taken for a part of it. */
	cl_memset(buf->mad, 0xee, MAD_BLOCK_SIZE);
	cl_memcpy(buf->mad, mad, length);
	cl_waitobj_signal(wire.wait_obj);
	cl_spinlock_release(&wire.lock);
}

static ib_api_status_t AL_API poll_port(ib_ci_mad_port_t *port, ib_wc_t **free_list, ib_wc_t **done)
{
	*done = NULL;
	cl_spinlock_acquire(&wire.lock);
	if (mock_wire.waiting) {
		*done = *free_list;
		*free_list = (*done)->p_next;
		*PARENT_STRUCT(*done, ib_ci_mad_buf_t, wc) = wire.ring[wire.head++ % RING_SIZE];
		mock_wire.waiting--;
	}
	cl_spinlock_release(&wire.lock);
	return *done ? IB_SUCCESS : IB_NOT_FOUND;
}

static void AL_API arm_port(ib_ci_mad_port_t *port)
{
	if (mock_wire.waiting)
		cl_waitobj_signal(wire.wait_obj);
}

static ib_api_status_t AL_API open_port(ib_ci_ca_t *ca, uint8_t port_num, uint8_t qp,
					cl_waitobj_handle_t wait_obj, ib_ci_mad_port_t **port)
{
	wire.wait_obj = wait_obj;
	*port = &wire.port;
	return IB_SUCCESS;
}

static ib_wc_t *AL_API close_port(ib_ci_mad_port_t *port)
{
	return NULL;
}

static ib_api_status_t AL_API claim(ib_ci_mad_port_t *port, ib_ci_claim_attr_t *attr,
				    ib_ci_claim_t **made)
{
	if (attr->type == IB_CI_CLAIM_TIDS)
		attr->u.tid_high = ++wire.last_tid;
	*made = NULL;
	return IB_SUCCESS;
}

static uint32_t AL_API release(ib_ci_mad_port_t *port, ib_ci_claim_t *made)
{
	return mock_wire.other_processes;
}

static ib_api_status_t AL_API attach(ib_ci_qp_t *qp, const ib_gid_t *mgid, ib_net16_t mlid)
{
	mock_wire.attached_mlid = mlid;
	mock_wire.attachments++;
	return IB_SUCCESS;
}

static void AL_API detach(ib_ci_qp_t *qp, const ib_gid_t *mgid, ib_net16_t mlid)
{
	mock_wire.attachments--;
}

void mock_wire_attach(mock_wire_send send)
{
	static const ib_ci_mad_ops_t ops = {
		.open_port = open_port,
		.close_port = close_port,
		.claim = claim,
		.release = release,
		.attach_mcast = attach,
		.detach_mcast = detach,
	};

	if (!wire.port.poll && cl_spinlock_init(&wire.lock) != CL_SUCCESS)
		abort();
	cl_memclr(&mock_wire, sizeof(mock_wire));
	wire.last_tid = 0;
	wire.port = (ib_ci_mad_port_t){ send, poll_port, arm_port, NULL };
	mock.ca.ci.mad = &ops;
}
