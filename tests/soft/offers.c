/* A receive in shared memory is offered to its sender under a number, which wraps after 2^32. */
#include "segments.h"
#include "work.h"

#define SIZE (8 * KIB)

struct lap {
	ib_net32_t qp_num;
	uint32_t index;
};

/* Does to the offer in a receive's place what 2^32 receives would: it has that one's number. */
static void bring_number_round(struct segment *segment, void *context)
{
	const struct lap *lap = context;
	struct shared_qp *qp = &segment->qps[cl_ntoh32(lap->qp_num) % SOFT_MAX_QPS];

	if (segment->identity.process_id == process_own_id())
		qp->offers[lap->index % OFFERS].number = lap->index + 1;
}

/* The next message is for ordinary memory, which is not offered. */
static void require_old_offer_ignored(const char *folder, const struct pair *p, uint32_t index,
				      struct buffer offered)
{
	struct buffer target;

	here->config.shared_memory = false;
	target = buffer_new(here, SIZE);
	buffer_clear(offered);
	post_recv(&p->b, .local = { target });
	segments_visit(folder, bring_number_round, &(struct lap){ p->b.attr.num, index });
	post_send(&p->a, .unsignalled = true, .local = { buffer_filled(there, SIZE, 2) });
	expect_done(&p->b, 0, IB_WC_RECV, SIZE);
	assert_blank(offered);
	assert_holds(target, 2);
}

static struct buffer offer_a_receive(struct pair *p)
{
	struct buffer offered;

	here = host_open();
	there = host_spawn(&(struct launch){ 0 });
	*p = pair_between(there, here, IB_QPT_RELIABLE_CONN);
	here->config.shared_memory = true;
	offered = buffer_new(here, SIZE);
	post_recv(&p->b, .local = { offered });
	return offered;
}

BARE_TEST(offer_ends_with_its_receive)
{
	const char *folder = fabric_in_new_folder();
	struct pair p;
	struct buffer offered = offer_a_receive(&p);

	post_send(&p.a, .unsignalled = true, .local = { buffer_filled(there, SIZE, 1) });
	expect_done(&p.b, 0, IB_WC_RECV, SIZE);
	for (uint32_t i = 1; i < OFFERS; i++)
		assert_traffic_flows(&p);
	require_old_offer_ignored(folder, &p, OFFERS, offered);
}

BARE_TEST(offer_ends_with_its_connection)
{
	const char *folder = fabric_in_new_folder();
	struct pair p;
	struct buffer offered = offer_a_receive(&p);

	endpoint_force(&p.a, IB_QPS_RESET);
	endpoint_force(&p.b, IB_QPS_RESET);
	p = endpoints_connect(p.a, p.b);
	require_old_offer_ignored(folder, &p, 0, offered);
}
