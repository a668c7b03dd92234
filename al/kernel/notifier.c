/* Runs a CQ's completion callback in a DPC. The CQ is held from the queueing to the return. */
#include "../cq.h"

static void run(struct cl_os_dpc *dpc)
{
	struct _ib_cq *cq = PARENT_STRUCT(dpc, struct _ib_cq, notifier.dpc);
	struct notifier *notifier = &cq->notifier;

	al_lock();
	notifier->is_wanted = false;
	if (!cq->object.teardown) {
		al_unlock();
		cq->comp_cb(cq, cq->object.context);
		al_lock();
	}
	/* Queued anew, and not called in a loop, so that other DPCs have their turn. */
	if (notifier->is_wanted) {
		cl_os_dpc_queue(dpc);
	} else {
		notifier->is_busy = false;
		object_release(&cq->object);
	}
	al_unlock();
}

void notifier_init(struct _ib_cq *cq)
{
	cl_os_dpc_init(&cq->notifier.dpc, run);
}

/* A DPC that is queued while it runs could start on another processor, so `run` queues it. */
void notifier_post(struct _ib_cq *cq)
{
	struct notifier *notifier = &cq->notifier;

	notifier->is_wanted = true;
	if (!notifier->is_busy && object_hold(&cq->object)) {
		notifier->is_busy = true;
		cl_os_dpc_queue(&notifier->dpc);
	}
}
