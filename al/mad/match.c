/* The table of sends by transaction ID. */
#include "match.h"

#include "../address.h"

#define TID_BITS 12

/* The sends that a packet may concern. Each chain has the newest first. */
static struct _al_mad_send *by_tid[1 << TID_BITS];

void mad_match_init(void)
{
	cl_memclr((void *)by_tid, sizeof(by_tid));
}

static struct _al_mad_send **chain_for(ib_net64_t tid)
{
	return &by_tid[mad_hash(tid, TID_BITS)];
}

void mad_match_add(struct _al_mad_send *send)
{
	send->link_by_tid = chain_for(send->tid);
	send->next_by_tid = *send->link_by_tid;
	if (send->next_by_tid)
		send->next_by_tid->link_by_tid = &send->next_by_tid;
	*send->link_by_tid = send;
}

void mad_match_remove(struct _al_mad_send *send)
{
	if (!send->link_by_tid)
		return;
	*send->link_by_tid = send->next_by_tid;
	if (send->next_by_tid)
		send->next_by_tid->link_by_tid = send->link_by_tid;
	send->link_by_tid = NULL;
}

static bool came_from_target(const struct _al_mad_send *send, const ib_ci_mad_buf_t *packet)
{
	const ib_av_attr_t *av = &send->buf.addr.av;
	bool has_grh = packet->wc.recv.ud.recv_opt & IB_RECV_OPT_GRH_VALID;

	/* Neither a route nor a group says who will answer. */
	if (send->buf.mad->mgmt_class == IB_MCLASS_SUBN_DIR ||
	    (av->grh_valid && ib_gid_is_multicast(&av->grh.dest_gid)))
		return true;
	if (av->grh_valid && has_grh && !same_gid(&av->grh.dest_gid, &packet->grh.src_gid))
		return false;
	return !(packet->wc.valid & IB_WC_VALID_REMOTE_LID) ||
	       av->dlid == packet->wc.recv.ud.remote_lid ||
	       cl_ntoh16(av->dlid) >= IB_LID_MCAST_START_HO;
}

static bool concerns(const struct _al_mad_send *send, const struct mad_port *port,
		     const struct mad_buf *buf)
{
	const ib_mad_t *mad = buf->link.mad;

	return send->tid == mad->trans_id && send->port == port &&
	       send->buf.mad->mgmt_class == mad->mgmt_class && came_from_target(send, &buf->packet);
}

struct _al_mad_send *mad_find_request(const struct mad_port *port, const struct mad_buf *buf)
{
	struct _al_mad_send *oldest = NULL;

	for (struct _al_mad_send *send = *chain_for(buf->link.mad->trans_id); send;
	     send = send->next_by_tid)
		if (send->awaits_response && concerns(send, port, buf))
			oldest = send;
	return oldest;
}

struct _al_mad_send *mad_find_transfer(const struct mad_port *port, const struct mad_buf *buf)
{
	const ib_mad_t *mad = buf->link.mad;

	for (struct _al_mad_send *send = *chain_for(mad->trans_id); send; send = send->next_by_tid)
		if (send->rmpp &&
		    ((send->buf.mad->method ^ mad->method) & IB_MAD_METHOD_RESP_MASK) &&
		    concerns(send, port, buf))
			return send;
	return NULL;
}

static bool are_twins(const struct _al_mad_send *a, const struct _al_mad_send *b)
{
	const ib_av_attr_t *a_av = &a->buf.addr.av, *b_av = &b->buf.addr.av;

	return a->tid == b->tid && a->port == b->port &&
	       a->buf.mad->mgmt_class == b->buf.mad->mgmt_class &&
	       ib_mad_is_response(a->buf.mad) == ib_mad_is_response(b->buf.mad) &&
	       a->buf.addr.remote_qp == b->buf.addr.remote_qp && a_av->dlid == b_av->dlid &&
	       (!a_av->grh_valid || !b_av->grh_valid ||
		same_gid(&a_av->grh.dest_gid, &b_av->grh.dest_gid));
}

bool mad_has_twin(const struct _al_mad_send *send)
{
	for (const struct _al_mad_send *other = *chain_for(send->tid); other;
	     other = other->next_by_tid)
		if (other->rmpp && are_twins(send, other))
			return true;
	return false;
}
