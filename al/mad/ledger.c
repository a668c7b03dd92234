/* What the MAD layer keeps for a process and for each instance. */
#include "ledger.h"

#include "element.h"
#include "engine.h"
#include "match.h"
#include "port.h"
#include "reassembly.h"
#include "recv.h"
#include "send.h"

static struct mad_ledger process_ledger;

static void ledger_init(struct mad_ledger *ledger)
{
	cl_qlist_init(&ledger->sends);
	cl_qlist_init(&ledger->recvs);
	cl_qlist_init(&ledger->pools);
	ledger->own_pool = NULL;
}

bool mad_init(void)
{
	ledger_init(&process_ledger);
	mad_bufs_init();
	mad_match_init();
	mad_reassembly_init();
	return mad_engine_init() && mad_ports_init();
}

struct mad_ledger *mad_ledger_of(struct _ib_al *al)
{
	if (!al)
		return &process_ledger;
	if (!al->mad) {
		al->mad = cl_malloc(sizeof(*al->mad));
		if (al->mad)
			ledger_init(al->mad);
	}
	return al->mad;
}

void mad_close_instance(struct _ib_al *al)
{
	struct mad_ledger *ledger = al->mad;

	if (!ledger)
		return;
	mad_lock();
	while (!cl_is_qlist_empty(&ledger->sends))
		cl_free(PARENT_STRUCT(cl_qlist_remove_head(&ledger->sends), struct _al_mad_send,
				      in_ledger));
	while (!cl_is_qlist_empty(&ledger->recvs))
		mad_recv_free(
			PARENT_STRUCT(cl_qlist_head(&ledger->recvs), struct mad_recv, in_ledger));
	mad_pools_free(ledger);
	mad_unlock();
	cl_free(ledger);
}
