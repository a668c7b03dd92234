/* Seeded, mixed operations in both directions, each of which must take effect exactly once. */
#include "random.h"
#include "work.h"

#include <stdlib.h>

#define FLOWS 8
#define BATCH 6
#define SIZE_BITS 19

/* A connection, with a slot at each end for each request of a batch. */
struct flow {
	struct endpoint from, to;
	struct buffer local, remote, counter;
	struct request requests[BATCH];
	uint64_t additions;
};

struct mix {
	uint64_t random, next_id, bytes;
	uint32_t size_bits;
	struct flow flows[FLOWS];
};

static void open_flow(struct flow *flow, struct host *from, struct host *to, uint32_t size_bits)
{
	struct pair pair = pair_between(from, to, IB_QPT_RELIABLE_CONN);

	*flow = (struct flow){ pair.a, pair.b, buffer_new(from, BATCH << size_bits),
			       buffer_new(to, BATCH << size_bits), .counter = buffer_new(to, 8) };
	buffer_write(flow->counter, &flow->additions);
}

static bool takes_a_receive(const struct request *request)
{
	return request->type == WR_SEND || request->immediate;
}

static void post_one(struct mix *mix, struct flow *flow, size_t slot)
{
	static const ib_wr_type_t types[] = { WR_SEND,	    WR_RDMA_WRITE,  WR_RDMA_READ,
					      WR_SEND,	    WR_RDMA_WRITE,  WR_RDMA_READ,
					      WR_FETCH_ADD, WR_COMPARE_SWAP };
	struct request *request = &flow->requests[slot];
	ib_wr_type_t type = types[random_below(&mix->random, COUNT_OF(types))];
	size_t size = random_below(&mix->random, 4)
			      ? 1 + random_below(&mix->random, 1U << mix->size_bits)
			      : random_size(&mix->random, mix->size_bits);

	*request = (struct request){ ++mix->next_id, type,
				     .local = { slice(flow->local, slot << mix->size_bits, size) },
				     .remote = slice(flow->remote, slot << mix->size_bits, size) };
	if (type == WR_FETCH_ADD || type == WR_COMPARE_SWAP) {
		request->local[0].size = 8;
		request->remote = flow->counter;
		request->operands[0] = type == WR_FETCH_ADD ? 1 : flow->additions;
		request->operands[1] = ++flow->additions;
	} else {
		buffer_fill(type == WR_RDMA_READ ? request->remote : request->local[0],
			    request->id);
		if (type != WR_RDMA_READ && random_below(&mix->random, 2))
			request->immediate = (ib_net32_t)request->id;
	}
	if (takes_a_receive(request))
		post_recv(&flow->to, .id = request->id, .local = { request->remote });
	assert_ok(endpoint_send(&flow->from, request));
	mix->bytes += request->local[0].size;
}

static void check_one(const struct flow *flow, const struct request *request)
{
	size_t size = request->local[0].size;

	test_case("request %u", (unsigned)request->id);
	expect_done(&flow->from, request->id, completion_type(request->type), size);
	if (takes_a_receive(request)) {
		ib_wc_type_t type = request->type == WR_SEND ? IB_WC_RECV : IB_WC_RECV_RDMA_WRITE;

		assert_int_equal(
			expect_done(&flow->to, request->id, type, size).recv.conn.immediate_data,
			request->immediate);
	}
	if (request->type <= WR_RDMA_READ) {
		assert_holds(request->type == WR_RDMA_READ ? request->local[0] : request->remote,
			     request->id);
	} else {
		assert_int_equal(buffer_word(request->local[0]), request->operands[1] - 1);
	}
}

static void check_batch(const struct flow *flow)
{
	for (size_t slot = 0; slot < BATCH; slot++)
		check_one(flow, &flow->requests[slot]);
}

static void open_hosts(void)
{
	here = host_open();
	there = host_spawn(&(struct launch){ 0 });
	/* 2 s a try: the wire may be a script on a loaded machine. */
	here->config.ack_timeout = there->config.ack_timeout = 19;
}

BARE_TEST(operations_arrive_intact_and_once)
{
	const char *mebibytes = getenv("IBAL_TEST_MIB");
	uint64_t wanted = (mebibytes ? strtoul(mebibytes, NULL, 10) : 1) * MIB;
	struct mix *mix = test_alloc(sizeof(*mix));

	open_hosts();
	mix->random = 4791;
	mix->size_bits = wanted < 64 * MIB ? 15 : SIZE_BITS;
	for (size_t i = 0; i < FLOWS; i++)
		open_flow(&mix->flows[i], i % 2 ? here : there, i % 2 ? there : here,
			  mix->size_bits);
	for (size_t turn = 0; turn < FLOWS || mix->bytes < wanted; turn++) {
		struct flow *flow = &mix->flows[turn % FLOWS];

		if (turn >= FLOWS)
			check_batch(flow);
		for (size_t slot = 0; slot < BATCH; slot++)
			post_one(mix, flow, slot);
	}
	for (struct flow *flow = mix->flows; flow < mix->flows + FLOWS; flow++) {
		check_batch(flow);
		assert_int_equal(buffer_word(flow->counter), flow->additions);
		/* A message that came twice would take this receive. */
		assert_traffic_flows(&((struct pair){ flow->from, flow->to }));
		assert_no_completion(flow->to.recv_cq);
	}
}

BARE_TEST(unreliable_messages_cross_both_ways)
{
	static const ib_qp_type_t types[] = { IB_QPT_UNRELIABLE_DGRM, IB_QPT_UNRELIABLE_CONN };

	open_hosts();
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		struct pair p = pair_between(here, there, types[i]);

		assert_traffic_flows(&p);
		assert_traffic_flows(&((struct pair){ p.b, p.a }));
	}
}
