/* A port that has no SA. */
#include "script.h"

struct roce {
	struct client client;
	ib_gid_t gid;
	uint8_t mtu;
};

static struct roce open_roce(void)
{
	struct roce roce = { .client = script_open() };
	uint32_t size = 4096;
	ib_ca_attr_t *ca = test_alloc(size);

	assert_ok(ib_query_ca_by_guid(roce.client.h_al, MOCK_GUID, ca, &size));
	roce.client.port_guid = ca->p_port_attr[1].port_guid;
	roce.gid = ca->p_port_attr[1].p_gid_table[0];
	roce.mtu = ca->p_port_attr[1].mtu;
	return roce;
}

BARE_TEST(path_is_made_locally_from_a_local_gid_only)
{
	struct roce roce = open_roce();
	ib_gid_pair_t gids = { roce.gid, roce.gid };

	gids.dest_gid.raw[15] ^= 0x55;
	for (ib_al_flags_t flags = 0; flags <= IB_FLAGS_SYNC; flags++) {
		ib_query_req_t req = query_req(roce.client, IB_QUERY_PATH_REC_BY_GIDS, &gids);
		struct outcome *found;
		const ib_path_rec_t *path;

		req.flags = flags;
		found = expect_ok(start_query(roce.client, req));
		path = ib_get_query_path_rec(found->mad, 0);
		assert_int_equal(found->count, 1);
		assert_gid(path->sgid, gids.src_gid);
		assert_gid(path->dgid, gids.dest_gid);
		assert_int_equal(ib_path_rec_mtu(path), roce.mtu);
		assert_true(ib_path_rec_hop_limit(path) > 1);
		assert_ok(ib_put_mad(found->mad));
	}
	gids.src_gid = gids.dest_gid;
	assert_int_equal(ask(roce.client, IB_QUERY_PATH_REC_BY_GIDS, &gids)->count, 0);
	assert_int_equal(script.sent_count, 0);
}

BARE_TEST(users_own_path_query_gets_its_class_and_mtu)
{
	struct roce roce = open_roce();
	ib_path_rec_t wanted = { .dgid = roce.gid,
				 .tclass = 9,
				 .mtu = ib_sa_select(IB_PATH_SELECTOR_LESS_THAN, IB_MTU_LEN_512) };
	const ib_user_query_t query = {
		.method = IB_MAD_METHOD_GETTABLE,
		.attr_id = IB_MAD_ATTR_PATH_RECORD,
		.attr_size = sizeof(wanted),
		.comp_mask = IB_PR_COMPMASK_DGID | IB_PR_COMPMASK_TCLASS | IB_PR_COMPMASK_MTU |
			     IB_PR_COMPMASK_MTUSELEC,
		.p_attr = &wanted,
	};
	const ib_path_rec_t *path =
		ib_get_query_path_rec(ask(roce.client, IB_QUERY_USER_DEFINED, &query)->mad, 0);

	assert_gid(path->sgid, roce.gid);
	assert_int_equal(path->tclass, 9);
	assert_int_equal(ib_path_rec_mtu(path), IB_MTU_LEN_256);
	wanted.mtu = ib_sa_select(IB_PATH_SELECTOR_GREATER_THAN, roce.mtu);
	assert_int_equal(ask(roce.client, IB_QUERY_USER_DEFINED, &query)->count, 0);
}

BARE_TEST(own_records_are_made_and_the_rest_is_unsupported)
{
	const ib_net64_t own = MOCK_GUID, other = 5;
	const ib_net16_t no_lid = 0;
	struct client client = open_roce().client;
	struct outcome *node = ask(client, IB_QUERY_NODE_REC_BY_NODE_GUID, &own);
	struct outcome *port = ask(client, IB_QUERY_PORT_REC_BY_LID, &no_lid);
	ib_query_req_t query = query_req(client, IB_QUERY_NODE_REC_BY_NODE_GUID, &other);
	ib_reg_svc_req_t service = service_req(client, 1, "none");
	ib_sub_req_t sub = sub_req(client, IB_INFORM_ANY);

	assert_int_equal(ib_get_query_node_rec(node->mad, 0)->node_info.port_guid,
			 client.port_guid);
	assert_int_equal(ib_get_query_portinfo_rec(port->mad, 0)->port_num, 2);
	assert_status(ib_query(client.h_al, &query, NULL), IB_UNSUPPORTED);
	query.query_type = IB_QUERY_ALL_SVC_RECS;
	assert_status(ib_query(client.h_al, &query, NULL), IB_UNSUPPORTED);
	assert_status(ib_reg_svc(client.h_al, &service, NULL), IB_UNSUPPORTED);
	assert_status(ib_subscribe(client.h_al, &sub, NULL), IB_UNSUPPORTED);
}

BARE_TEST(join_only_attaches)
{
	struct roce roce = open_roce();
	struct outcome *member =
		join(roce.client, script_qp(), group_gid(1), IB_MC_REC_STATE_FULL_MEMBER);

	assert_int_equal(mock_wire.attachments, 1);
	assert_gid(member->group.port_gid, roce.gid);
	assert_int_equal(member->group.qkey, TEST_GROUP_QKEY);
	leave(member);
	assert_int_equal(mock_wire.attachments + script.sent_count, 0);
}
