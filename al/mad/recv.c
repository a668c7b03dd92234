/* Receive buffers, and what a program does with a receive. */
#include "recv.h"

#include "engine.h"

#include <complib/cl_math.h>

/* About 6 MiB: a transfer of a few megabytes finds its buffers here. */
#define MAX_SPARES 16384
#define MAX_HOP_LIMIT 255

static struct {
	ib_mad_recv_buf_t *first;
	uint32_t count, limit;
} spares;

void mad_bufs_init(void)
{
	cl_memclr(&spares, sizeof(spares));
}

static struct mad_buf *take_spare(void)
{
	ib_mad_recv_buf_t *link = spares.first;

	spares.first = link->p_next;
	spares.count--;
	link->p_next = NULL;
	return mad_buf_of(link);
}

static void put_chain(struct mad_buf *first, struct mad_buf *last, uint32_t count)
{
	last->link.p_next = spares.first;
	spares.first = &first->link;
	spares.count += count;
	while (spares.count > spares.limit)
		cl_free(take_spare());
}

void mad_bufs_keep_spares(bool keep)
{
	spares.limit = keep ? MAX_SPARES : 0;
	while (spares.count > spares.limit)
		cl_free(take_spare());
}

struct mad_buf *mad_buf_get(void)
{
	struct mad_buf *buf;

	if (spares.count)
		return take_spare();
	buf = cl_zalloc(sizeof(*buf));
	if (buf) {
		buf->link.grh = &buf->packet.grh;
		buf->link.mad = (ib_mad_t *)buf->packet.mad;
	}
	return buf;
}

void mad_buf_put(struct mad_buf *buf)
{
	put_chain(buf, buf, 1);
}

struct mad_recv *mad_recv_new(struct mad_ledger *ledger, struct mad_buf *buf)
{
	struct mad_recv *recv = cl_malloc(sizeof(*recv));

	if (!recv) {
		mad_buf_put(buf);
		return NULL;
	}
	*recv = (struct mad_recv){
		.result = {
			.wc = &buf->packet.wc,
			.recv_buf = &buf->link,
			.mad_len = buf->packet.wc.length - (uint32_t)sizeof(ib_grh_t),
		},
		.last = buf,
		.count = 1,
		.ledger = ledger,
	};
	cl_qlist_insert_tail(&ledger->recvs, &recv->in_ledger);
	return recv;
}

void mad_recv_free(struct mad_recv *recv)
{
	if (!recv)
		return;
	cl_qlist_remove_item(&recv->ledger->recvs, &recv->in_ledger);
	put_chain(mad_buf_of(recv->result.recv_buf), recv->last, recv->count);
	cl_free(recv);
}

void AL_API ib_free_recv_mad(ib_mad_recv_wc_t *p_recv)
{
	if (!p_recv)
		return;
	mad_lock();
	mad_recv_free(PARENT_STRUCT(p_recv, struct mad_recv, result));
	mad_unlock();
}

ib_api_status_t AL_API ib_coalesce_recv_mad(const ib_mad_recv_wc_t *p_recv, void *p_buf,
					    size_t size)
{
	uint32_t copied = 0;

	if (!p_recv || !p_buf)
		return REFUSE_NULL();
	if (size < p_recv->mad_len)
		return REFUSE(IB_INSUFFICIENT_MEMORY, "%s: the MAD has %u bytes", __func__,
			      p_recv->mad_len);
	for (const ib_mad_recv_buf_t *buf = p_recv->recv_buf; buf; buf = buf->p_next) {
		uint32_t skip = copied ? p_recv->hdr_len : 0;
		uint32_t length = MIN(MAD_BLOCK_SIZE - skip, p_recv->mad_len - copied);

		cl_memcpy((uint8_t *)p_buf + copied, (const uint8_t *)buf->mad + skip, length);
		copied += length;
	}
	return IB_SUCCESS;
}

void mad_turn_grh(const ib_grh_t *received, ib_grh_t *reply)
{
	*reply = (ib_grh_t){
		.ver_class_flow = received->ver_class_flow,
		.hop_limit = MAX_HOP_LIMIT,
		.dest_gid = received->src_gid,
	};
	/* A group cannot be a source. */
	if (!ib_gid_is_multicast(&received->dest_gid))
		reply->src_gid = received->dest_gid;
}

void mad_reply_addr(const ib_wc_t *wc, const ib_grh_t *grh, ib_mad_peer_t *addr)
{
	cl_memclr(addr, sizeof(*addr));
	addr->av.dlid = wc->recv.ud.remote_lid;
	addr->av.sl = wc->recv.ud.remote_sl;
	addr->av.path_bits = wc->recv.ud.path_bits;
	addr->remote_qp = wc->recv.ud.remote_qp;
	addr->remote_qkey = addr->remote_qp == IB_QP0 ? 0 : IB_QP1_WELL_KNOWN_Q_KEY;
	addr->pkey_index = wc->recv.ud.pkey_index;
	if (!(wc->recv.ud.recv_opt & IB_RECV_OPT_GRH_VALID))
		return;
	addr->av.grh_valid = TRUE;
	mad_turn_grh(grh, &addr->av.grh);
}

void AL_API ib_get_mad_reply_addr(const ib_mad_recv_wc_t *p_recv, ib_mad_peer_t *p_addr)
{
	mad_reply_addr(p_recv->wc, p_recv->recv_buf->grh, p_addr);
}
