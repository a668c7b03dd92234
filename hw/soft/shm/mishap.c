/*
 * Injected faults, all applied by the sender. A reliable connection hides lost, corrupt and
 * repeated packets, as hardware does: they cost it time, and retries.
 */
#include "mishap.h"

#include "link.h"
#include "node.h"
#include "requester.h"
#include "upcalls.h"

#include <complib/cl_timer.h>
#include <iba/ib_csum.h>
#include <iba/ib_soft.h>

static struct shared_faults *faults_of(const struct soft_qp *qp)
{
	return &qp->ca->fabric.registry->faults;
}

static bool concerns(const struct soft_qp *qp, const _Atomic uint32_t *node)
{
	return load_relaxed(node) == UINT32_MAX || load_relaxed(node) == qp->ca->fabric.self.node;
}

/* SplitMix64, whose state is one counter, so that processes can share it. */
static uint64_t draw(struct shared_faults *faults)
{
	const uint64_t step = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t value = atomic_fetch_add(&faults->random, step) + step;

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

static void draw_fate(struct soft_qp *qp)
{
	struct shared_faults *faults = faults_of(qp);
	struct mishap *mishap = &qp->mishap;
	uint32_t lot;

	mishap->is_drawn = true;
	mishap->fate = FATE_PASS;
	if (!concerns(qp, &faults->packet_node))
		return;
	mishap->random = draw(faults);
	lot = (uint32_t)mishap->random % IB_SOFT_RATE_ALL;
	for (mishap->fate = 0; mishap->fate < FATE_PASS; mishap->fate++) {
		uint32_t rate = load_acquire(&faults->rates[mishap->fate]);

		if (lot < rate)
			break;
		lot -= rate;
	}
	if (mishap->fate == FATE_DELAY)
		mishap->held_until = cl_get_time_stamp() + load_relaxed(&faults->delay);
}

static enum fate present_fate(struct soft_qp *qp)
{
	struct mishap *mishap = &qp->mishap;

	if (!mishap->is_drawn)
		draw_fate(qp);
	if (mishap->fate == FATE_DELAY && cl_get_time_stamp() >= mishap->held_until)
		mishap->fate = FATE_PASS;
	return (enum fate)mishap->fate;
}

static bool has_way(const struct soft_qp *qp, uint8_t port_num, ib_net16_t dlid)
{
	const struct shared_node *node = fabric_node(&qp->ca->fabric, &qp->ca->fabric.self);
	struct shared_port *far_end;

	if (port_is_down(&node->ports[port_num - 1]))
		return false;
	if (ib_lid_is_multicast(dlid))
		return true;
	far_end = dispatch_find_port(qp->ca, dlid);
	if (!far_end || port_is_down(far_end))
		return false;
	/* A datagram's partition is checked, and counted, where it arrives. */
	return qp_is_datagram(qp) || port_find_pkey(far_end, qp_pkey(qp)) >= 0;
}

enum fate mishap_fate(struct soft_qp *qp, ib_net16_t dlid)
{
	return has_way(qp, qp->attr.port_num, dlid) ? present_fate(qp) : FATE_DROP;
}

void mishap_end(struct soft_qp *qp)
{
	qp->mishap = (struct mishap){ 0 };
}

void mishap_corrupt(const struct soft_qp *qp, uint8_t *bytes, uint32_t length)
{
	uint32_t random = (uint32_t)(qp->mishap.random >> 32);

	if (length)
		bytes[random / 8 % length] ^= (uint8_t)(1U << random % 8);
}

static bool is_doomed(struct soft_qp *qp)
{
	struct shared_faults *faults = faults_of(qp);
	uint32_t left;

	if (!qp->mishap.is_counted && !qp->sq.offset && concerns(qp, &faults->request_node)) {
		left = load_acquire(&faults->countdown);
		while (left && !atomic_compare_exchange_weak(&faults->countdown, &left, left - 1))
			;
		qp->mishap.is_doomed = left == 1;
	}
	qp->mishap.is_counted = true;
	return qp->mishap.is_doomed;
}

static int transmit_corrupted(struct soft_qp *qp, const struct request *request,
			      const struct spans *spans, transmit_call *transmit)
{
	uint8_t bytes[SOFT_MTU];
	const struct spans copy = { 1, spans->length, { { bytes, spans->length } } };
	struct request plain = *request;

	spans_gather(spans, 0, bytes, spans->length);
	ib_csum_fill(bytes, spans->length, request->options);
	plain.options = 0;
	mishap_corrupt(qp, bytes, spans->length);
	return transmit(qp, &plain, &copy);
}

static int transmit_unreliably(struct soft_qp *qp, const struct request *request,
			       const struct spans *spans, transmit_call *transmit)
{
	enum fate fate = mishap_fate(qp, qp_is_datagram(qp) ? request->av.dlid : qp->attr.av.dlid);
	int outcome;

	if (fate == FATE_DELAY)
		return requester_wait(qp, UINT64_MAX, IB_WCS_GENERAL_ERR);
	if (fate == FATE_CORRUPT && qp_is_datagram(qp))
		return transmit_corrupted(qp, request, spans, transmit);
	if (fate == FATE_DROP || fate == FATE_CORRUPT)
		return qp->sq.done == qp->sq.sent ? IB_WCS_SUCCESS : LINK_BLOCKED;
	outcome = transmit(qp, request, spans);
	if (outcome != IB_WCS_SUCCESS || fate != FATE_REPEAT || !qp_is_datagram(qp))
		return outcome;
	qp->mishap.fate = FATE_PASS;
	qp->sq.offset = 0;
	return transmit(qp, request, spans);
}

static bool has_path(struct soft_qp *qp)
{
	const ib_av_attr_t *alternate = &qp->attr.alt_av;
	ib_apm_state_t armed = IB_APM_ARMED;

	if (load_relaxed(&qp->is_on_alternate))
		return has_way(qp, alternate->port_num, alternate->dlid);
	if (has_way(qp, qp->attr.port_num, qp->attr.av.dlid))
		return true;
	if (load_relaxed(&qp->apm_state) != armed ||
	    !has_way(qp, alternate->port_num, alternate->dlid) ||
	    !atomic_compare_exchange_strong(&qp->apm_state, &armed, IB_APM_MIGRATED))
		return false;
	store_relaxed(&qp->is_on_alternate, true);
	shm_announce_migration(qp);
	qp_raise(qp, IB_AE_QP_APM);
	return true;
}

static int transmit_reliably(struct soft_qp *qp, const struct request *request,
			     const struct spans *spans, transmit_call *transmit)
{
	struct mishap *mishap = &qp->mishap;
	uint64_t patience = retry_patience(qp);
	enum fate fate;

	if (!has_path(qp))
		return requester_wait(qp, patience, IB_WCS_TIMEOUT_RETRY_ERR);
	fate = present_fate(qp);
	if (fate == FATE_DROP || fate == FATE_CORRUPT) {
		uint64_t now = cl_get_time_stamp();

		if (!mishap->held_until)
			mishap->held_until = now + patience / (qp->attr.retry_cnt + 2U);
		if (now >= mishap->held_until) {
			if (mishap->losses >= qp->attr.retry_cnt)
				return IB_WCS_TIMEOUT_RETRY_ERR;
			*mishap =
				(struct mishap){ .is_counted = true, .losses = mishap->losses + 1 };
		}
	} else if (fate != FATE_DELAY) {
		if (mishap->has_waited) /* that time was not spent on the far end's account */
			qp->sq.give_up_time = 0;
		mishap->has_waited = false;
		return transmit(qp, request, spans);
	}
	mishap->has_waited = true;
	return requester_wait(qp, UINT64_MAX, IB_WCS_GENERAL_ERR);
}

int mishap_transmit(struct soft_qp *qp, const struct request *request, const struct spans *spans,
		    transmit_call *transmit)
{
	int outcome;

	if (is_doomed(qp))
		outcome = (int)(load_relaxed(&faults_of(qp)->status) % IB_WCS_UNKNOWN);
	else if (qp_is_reliable(qp))
		outcome = transmit_reliably(qp, request, spans, transmit);
	else
		outcome = transmit_unreliably(qp, request, spans, transmit);
	/* After a failure, which may have to wait its turn, the flush does this. */
	if (outcome == IB_WCS_SUCCESS || outcome == LINK_AWAITED)
		mishap_end(qp);
	return outcome;
}

/* A connection checks its path only when it binds, unless the fabric has a fault of any kind. */
static bool has_faults(const struct registry *registry)
{
	const struct shared_faults *faults = &registry->faults;
	bool found = load_relaxed(&faults->countdown);

	for (size_t i = 0; i < ARRAY_SIZE(faults->rates); i++)
		found |= load_relaxed(&faults->rates[i]) != 0;
	for (size_t node = 0; node < SOFT_MAX_NODES && registry->nodes[node].name[0]; node++) {
		for (size_t number = 0; number < SOFT_PORTS; number++) {
			const struct shared_port *port = &registry->nodes[node].ports[number];

			found |= port_is_down(port) ||
				 (load_relaxed(&port->lid) != port->first_lid &&
				  !load_relaxed(&registry->is_taken_over));
		}
	}
	return found;
}

void faults_review(struct registry *registry)
{
	atomic_store(&registry->faults.are_active,
		     registry->faults.pkeys_changed || has_faults(registry));
}
