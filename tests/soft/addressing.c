/* Nodes, ports and fabrics, and connections whose ends disagree. */
#include "work.h"

static struct host *host_with(const char *setting, const char *another)
{
	return host_spawn(&(struct launch){ .env = { setting, another } });
}

static void require_both_transports_flow(struct host *a, struct host *b)
{
	struct pair pairs[] = { pair_between(a, b, IB_QPT_RELIABLE_CONN),
				pair_between(a, b, IB_QPT_UNRELIABLE_DGRM) };

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		require_traffic_flows(&pairs[i]);
		require_traffic_flows(&(struct pair){ pairs[i].b, pairs[i].a });
	}
}

static const char *another_fabric(void)
{
	static char setting[64];

	(void)snprintf(setting, sizeof(setting), "IBAL_FABRIC=soft-suite-%lu-b", process_own_id());
	return setting;
}

TEST(hca_has_two_active_ports_and_every_feature)
{
	const struct port *ports = here->ca.ports;
	const uint32_t features = 2 * IB_CA_FEATURE_COMM_EVENT - 1; /* that is the last */

	/* The conformance suite skips what is not claimed, so the claims are held to here. */
	assert_string_equal(here->ca.info.adapter, "soft");
	assert_int_equal(here->ca.info.features & features, features);
	assert_int_equal(here->ca.attr.atomicity, IB_ATOMIC_LOCAL);
	assert_true(here->ca.attr.ipoib_csum && here->ca.attr.bad_qkey_ctr_support);
	assert_true(here->ca.attr.apm_support && here->ca.attr.max_srq &&
		    here->ca.attr.modify_srq_depth);
	assert_true(here->ca.info.max_inline >= 64);
	assert_int_equal(here->ca.attr.num_ports, 2);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(ports[i].attr.transport, RDMA_TRANSPORT_IB);
		assert_int_equal(ports[i].attr.link_state, IB_LINK_ACTIVE);
		assert_int_equal(ports[i].attr.mtu, IB_MTU_LEN_4096);
	}
	assert_int_not_equal(ports[0].attr.lid, ports[1].attr.lid);
	assert_int_not_equal(ports[0].attr.port_guid, ports[1].attr.port_guid);
}

BARE_TEST(processes_of_a_node_share_its_identity_and_other_nodes_do_not)
{
	struct host *first = host_with("IBAL_NODE=alpha", NULL);
	struct host *other = host_with("IBAL_NODE=alphb", NULL);
	struct host *second = host_with("IBAL_NODE=alpha", NULL);

	assert_int_equal(first->ca.attr.ca_guid, second->ca.attr.ca_guid);
	assert_int_not_equal(first->ca.attr.ca_guid, other->ca.attr.ca_guid);
	for (int i = 0; i < 2; i++) {
		const ib_port_attr_t *port = &first->ca.ports[i].attr;

		assert_int_equal(port->lid, second->ca.ports[i].attr.lid);
		for (int j = 0; j < 2; j++) {
			assert_int_not_equal(port->lid, other->ca.ports[j].attr.lid);
			assert_int_not_equal(port->port_guid, other->ca.ports[j].attr.port_guid);
		}
	}
	MARKED(require_both_transports_flow(first, second));
	MARKED(require_both_transports_flow(first, other));
}

TEST(guid_follows_from_the_name_alone)
{
	struct host *joined_second = host_with("IBAL_NODE=alpha", NULL);
	struct host *joined_first = host_with("IBAL_NODE=alpha", another_fabric());

	assert_int_equal(joined_second->ca.attr.ca_guid, joined_first->ca.attr.ca_guid);
}

TEST(node_keeps_its_lids_while_the_fabric_lasts)
{
	struct host *before = host_with("IBAL_NODE=alpha", NULL);

	host_close(before);
	host_with("IBAL_NODE=beta", NULL);
	assert_int_equal(host_port(host_with("IBAL_NODE=alpha", NULL))->attr.lid,
			 host_port(before)->attr.lid);
}

TEST(every_port_reaches_every_other)
{
	struct host *peers[] = { there, host_with("IBAL_NODE=alpha", NULL) };

	for (int i = 0; i < 8; i++) {
		struct host *peer = peers[i / 4];

		here->config.port_num = 1 + i % 2;
		peer->config.port_num = 1 + i / 2 % 2;
		test_case("case %d", i);
		MARKED(require_both_transports_flow(here, peer));
	}
}

TEST(datagram_names_the_port_that_it_left_and_reaches_only_the_one_it_names)
{
	struct host *peer = host_with("IBAL_NODE=alpha", NULL);
	struct pair p;

	here->config.port_num = 2;
	p = pair_between(here, peer, IB_QPT_UNRELIABLE_DGRM);
	for (int i = 0; i < 2; i++)
		post_recv(&p.b, .local = { buffer_new(peer, GRH_SIZE) });
	post_send(&p.a, .id = 1);
	assert_int_equal(expect_done(&p.b, 0, IB_WC_RECV, GRH_SIZE).recv.ud.remote_lid,
			 here->ca.ports[1].attr.lid);

	peer->config.port_num = 2;
	endpoint_aim(&p.a, &p.b);
	post_send(&p.a, .id = 2);
	assert_no_completion(p.b.recv_cq);
}

TEST(fabrics_are_separate)
{
	struct host *stranger = host_with(another_fabric(), NULL);
	struct buffer target = buffer_new(stranger, GRH_SIZE);
	struct pair p = pair_between(here, stranger, IB_QPT_UNRELIABLE_DGRM);

	post_recv(&p.b, .local = { target });
	post_send(&p.a, .id = 1);
	expect_done(&p.a, 1, IB_WC_SEND, 0);
	assert_no_completion(p.b.recv_cq);
}

enum mismatch {
	PSN,
	UNKNOWN_LID,
	OTHER_PORTS_LID,
	UNKNOWN_QPN,
	ANOTHER_CONNECTIONS_QPN,
	MISMATCHES
};

static void connect_wrongly(struct pair *p, enum mismatch mismatch, const struct endpoint *other)
{
	ib_qp_mod_t rtr = step_to(&p->a, &p->b, IB_QPS_RTR);
	ib_qp_mod_t rts = step_to(&p->a, &p->b, IB_QPS_RTS);

	if (mismatch == PSN)
		rts.state.rts.sq_psn = CL_HTON32(0x123);
	else if (mismatch == UNKNOWN_LID)
		rtr.state.rtr.primary_av.dlid = CL_HTON16(0xbeef);
	else if (mismatch == OTHER_PORTS_LID)
		rtr.state.rtr.primary_av.dlid = there->ca.ports[1].attr.lid;
	else if (mismatch == UNKNOWN_QPN)
		rtr.state.rtr.dest_qp = CL_HTON32(0xfffffe);
	else
		rtr.state.rtr.dest_qp = other->attr.num;
	endpoint_raise(&p->b, &p->a, IB_QPS_RTS);
	endpoint_raise(&p->a, &p->b, IB_QPS_INIT);
	require_ok(endpoint_modify(&p->a, rtr));
	require_ok(endpoint_modify(&p->a, rts));
}

PAIR_TEST(ends_that_disagree_give_the_retry_error)
{
	struct buffer local = buffer_filled(here, 8, 1);
	struct buffer remote = buffer_new(there, 200);
	struct pair other = rc_pair();

	post_recv(&other.b, .local = { remote });
	host_make_impatient(here);
	for (enum mismatch mismatch = PSN; mismatch < MISMATCHES; mismatch++) {
		for (ib_wr_type_t type = WR_SEND; type <= WR_RDMA_WRITE; type++) {
			struct pair p = { endpoint_new(here, IB_QPT_RELIABLE_CONN),
					  endpoint_new(there, IB_QPT_RELIABLE_CONN) };

			test_case("mismatch %d, %s", (int)mismatch, ib_get_wr_type_str(type));
			connect_wrongly(&p, mismatch, &other.b);
			post_recv(&p.b, .local = { remote });
			post_send(&p.a, .type = type, .local = { local }, .remote = remote);
			expect_failed(&p.a, 0, completion_type(type), IB_WCS_TIMEOUT_RETRY_ERR);
			assert_int_equal(cq_count(p.b.recv_cq) + cq_count(other.b.recv_cq), 0);
			assert_blank(remote);
		}
	}
}

/* A connection is told from its forerunners by 16 bits, which other objects must not use up. */
TEST(reconnection_works_after_65534_other_objects)
{
	ib_cq_create_t create = { .size = 1, .h_wait_obj = wait_object_new(false) };
	struct pair p = rc_pair();

	assert_traffic_flows(&p);
	endpoint_force(&p.a, IB_QPS_RESET);
	endpoint_force(&p.b, IB_QPS_RESET);
	for (uint32_t i = 2; i < 1U << 16; i++) {
		ib_cq_handle_t h_cq;

		assert_ok(ib_create_cq(here->ca.h_ca, &create, NULL, NULL, &h_cq));
		assert_ok(ib_destroy_cq(h_cq, ib_sync_destroy));
	}
	p = endpoints_connect(p.a, p.b);
	assert_traffic_flows(&p);
}
