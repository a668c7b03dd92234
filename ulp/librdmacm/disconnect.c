/* Refusing and ending connections. */
#include "internal.h"

void AL_API on_disconnect_request(ib_cm_dreq_rec_t *record)
{
	struct id *id = id_of(record->qp_context);

	lock();
	id->message = record->h_cm_dreq;
	/* If the program has disconnected already, it was too late to send a request of its own. */
	if (id->state == ENDED)
		ib_cm_drep(id->message, &(ib_cm_drep_t){ 0 });
	else if (id->state != DESTROYED)
		id->state = TOLD_TO_DISCONNECT;
	event_post(event_new(id, RDMA_CM_EVENT_DISCONNECTED, 0));
	unlock();
}

static void AL_API on_disconnect_reply(ib_cm_drep_rec_t *record)
{
	lock();
	event_post(event_new(id_of(record->qp_context), RDMA_CM_EVENT_DISCONNECTED,
			     record->cm_status == IB_SUCCESS ? 0 : -ETIMEDOUT));
	unlock();
}

static int reject(struct id *id, ib_rej_status_t reason, const void *data, uint8_t size)
{
	const ib_cm_rej_t refusal = { .rej_status = reason,
				      .p_rej_pdata = data,
				      .rej_length = data ? size : 0 };
	int error = EINVAL;

	if (id->state == ASKED || id->state == REPLIED)
		error = errno_of(ib_cm_rej(id->message, &refusal));
	if (!error)
		id->state = ENDED;
	return error;
}

int rdma_reject(struct rdma_cm_id *id, const void *data, uint8_t size)
{
	int error;

	lock();
	error = reject(id_of(id), IB_REJ_USER_DEFINED, data, size);
	unlock();
	return result_of(error);
}

void id_hang_up(struct id *id)
{
	if (id->state == TOLD_TO_DISCONNECT)
		ib_cm_drep(id->message, &(ib_cm_drep_t){ 0 });
	else if (id->state == CONNECTED || id->state == ACCEPTING)
		ib_cep_dreq(id->endpoint, &(ib_cm_dreq_t){ .pfn_cm_drep_cb = on_disconnect_reply });
	else if (reject(id, IB_REJ_USER_DEFINED, NULL, 0))
		return;
	id->state = ENDED;
}

int rdma_disconnect(struct rdma_cm_id *rdma)
{
	struct id *id = id_of(rdma);
	int error;

	lock();
	error = id->state < CONNECTING ? EINVAL : id_move_qp(id, IBV_QPS_ERR);
	if (!error && id->state >= ACCEPTING && id->state < ENDED) {
		/* If the peer was first, the program may have taken the only event already. */
		bool has_event = id->state != TOLD_TO_DISCONNECT || id->waiting;

		id_hang_up(id);
		if (has_event)
			return conclude(id, 0);
	}
	unlock();
	return result_of(error);
}
