/* Holds a round's asynchronous events against the plan. */
#include "walk.h"

void srq_arm(struct walker *walker)
{
	const ib_srq_attr_t attr = { .srq_limit = random_below(&walker->whims, SRQ_DEPTH) };

	must(walker, ib_modify_srq(walker->h_srq, &attr, IB_SRQ_LIMIT));
	walker->srq_limit = attr.srq_limit;
	walker->srq_lowest = UINT32_MAX;
}

/* A process's events come in order, so once one of our own making has come, all before it have. */
static void await_earlier_events(struct walker *walker)
{
	const ib_qp_mod_t drain = { IB_QPS_SQD, .state.sqd.sqd_event = TRUE };

	must(walker, ib_modify_qp(walker->h_control, &drain));
	wait_until(walker, atomic_exchange(&walker->control_events.counts[IB_AE_SQ_DRAINED], 0));
	must(walker, ib_modify_qp(walker->h_control, &(ib_qp_mod_t){ .req_state = IB_QPS_RTS }));
}

static void check_srq_events(struct walker *walker)
{
	unsigned count = atomic_exchange(&walker->srq_events.counts[IB_AE_SRQ_LIMIT_REACHED], 0);
	/* Receives leave the SRQ before we hear of it, so it may have been lower than we know. */
	unsigned least = walker->srq_lowest < walker->srq_limit;
	unsigned most = walker->srq_limit && walker->srq_lowest != UINT32_MAX;
	ib_srq_attr_t attr;

	must(walker, ib_query_srq(walker->h_srq, &attr));
	insist(walker, NULL,
	       count >= least && count <= most && attr.srq_limit == (count ? 0 : walker->srq_limit),
	       "an SRQ's limit of %u gave %u events, and is now %u", walker->srq_limit, count,
	       attr.srq_limit);
	walker->tally.events += count;
}

static void check_qp_events(struct link *link)
{
	const unsigned due[IB_AE_UNKNOWN + 1] = {
		[IB_AE_SQ_DRAINED] = link->at.drain_events,
		[IB_AE_QP_APM] = has_migration(&link->plan),
		[IB_AE_WQ_ACCESS_ERROR] =
			link->in->trap == TRAP_RKEY || link->in->trap == TRAP_RANGE,
		[IB_AE_SRQ_QP_LAST_WQE_REACHED] = uses_srq(link) && link->plan.is_last,
	};

	for (ib_async_event_t code = 0; code <= IB_AE_UNKNOWN; code++) {
		unsigned count = atomic_exchange(&link->events.counts[code], 0);
		bool may_come = code == IB_AE_WQ_ACCESS_ERROR && is_reliable(&link->plan) &&
				link->out->upset == UPSET_DEREGISTER;

		check(link, count == due[code] || (may_come && count == 1),
		      "%s came %u times, not %u", ib_get_async_event_str(code), count, due[code]);
		link->walker->tally.events += count;
	}
}

void check_events(struct walker *walker)
{
	await_earlier_events(walker);
	check_srq_events(walker);
	for_each_link(link, walker)
		check_qp_events(link);
}
