/* Each type of query, against the embedded SA. */
#include "asking.h"

static const struct port *port(int number)
{
	return &here->ca.ports[number - 1];
}

static void assert_path_between_ports(const struct outcome *outcome)
{
	const ib_path_rec_t *path = ib_get_query_path_rec(outcome->mad, 0);

	assert_int_equal(outcome->count, 1);
	assert_gid(path->sgid, port(1)->gid);
	assert_gid(path->dgid, port(2)->gid);
	assert_int_equal(path->slid, port(1)->attr.lid);
	assert_int_equal(path->dlid, port(2)->attr.lid);
	assert_int_equal(ib_path_rec_mtu(path), IB_MTU_LEN_4096);
	assert_ok(ib_put_mad(outcome->mad));
}

TEST(path_is_found_by_guids_gids_and_lids)
{
	const ib_guid_pair_t guids = { port(1)->attr.port_guid, port(2)->attr.port_guid };
	const ib_gid_pair_t gids = { port(1)->gid, port(2)->gid };
	const ib_lid_pair_t lids = { port(1)->attr.lid, port(2)->attr.lid };
	struct client client = client_on(here);

	assert_path_between_ports(ask(client, IB_QUERY_PATH_REC_BY_PORT_GUIDS, &guids));
	assert_path_between_ports(ask(client, IB_QUERY_PATH_REC_BY_GIDS, &gids));
	assert_path_between_ports(ask(client, IB_QUERY_PATH_REC_BY_LIDS, &lids));
}

TEST(no_match_is_a_success_with_no_records)
{
	const ib_lid_pair_t lids = { port(1)->attr.lid, CL_HTON16(0x7777) };
	const ib_net64_t guid = 77;

	assert_int_equal(ask(client_on(here), IB_QUERY_PATH_REC_BY_LIDS, &lids)->count, 0);
	assert_int_equal(ask(client_on(here), IB_QUERY_NODE_REC_BY_NODE_GUID, &guid)->count, 0);
}

TEST(node_has_a_record_for_each_port)
{
	struct outcome *nodes =
		ask(client_on(here), IB_QUERY_NODE_REC_BY_NODE_GUID, &here->ca.attr.ca_guid);

	assert_int_equal(nodes->count, 2);
	assert_false(nodes->is_cut);
	for (uint32_t i = 0; i < 2; i++) {
		const ib_node_record_t *node = ib_get_query_node_rec(nodes->mad, i);

		assert_int_equal(node->node_info.port_guid, here->ca.ports[i].attr.port_guid);
		assert_int_equal(node->lid, here->ca.ports[i].attr.lid);
	}
}

TEST(port_record_and_class_info_are_one_record_each)
{
	struct outcome *record = ask(client_on(here), IB_QUERY_PORT_REC_BY_LID, &port(2)->attr.lid);
	struct outcome *info = ask(client_on(here), IB_QUERY_CLASS_PORT_INFO, NULL);

	assert_int_equal(record->count, 1);
	assert_int_equal(ib_get_query_portinfo_rec(record->mad, 0)->port_num, 2);
	assert_int_equal(info->count, 1);
	assert_int_equal(((ib_class_port_info_t *)ib_get_query_result(info->mad, 0))->class_ver, 2);
}

TEST(refusal_comes_with_the_sas_mad)
{
	const ib_user_query_t query = { .method = IB_MAD_METHOD_GET, .attr_id = CL_HTON16(0x7777) };
	struct client client = client_on(here);
	struct outcome *outcome =
		start_query(client, query_req(client, IB_QUERY_USER_DEFINED, &query));

	expect(outcome, IB_REMOTE_ERROR);
	assert_int_equal(outcome->count, 0);
	assert_int_equal(outcome->mad->p_mad_buf->status, IB_MAD_STATUS_UNSUP_METHOD_ATTR);
	assert_ok(ib_put_mad(outcome->mad));
}

TEST(sync_callback_runs_on_the_calling_thread_and_no_other_does)
{
	struct client client = client_on(here);
	ib_query_req_t req = query_req(client, IB_QUERY_CLASS_PORT_INFO, NULL);
	struct outcome *outcome;

	req.flags = IB_FLAGS_SYNC;
	outcome = start_query(client, req);
	assert_int_equal(outcome->calls, 1);
	assert_ptr_equal(outcome->thread, this_thread());
	assert_ptr_not_equal(ask(client, IB_QUERY_CLASS_PORT_INFO, NULL)->thread, this_thread());
}

static void AL_API ask_again(ib_query_rec_t *rec)
{
	ib_query_req_t *inner = (void *)rec->query_context;

	if (ib_close_al(here->ca.h_al) == IB_INVALID_STATE)
		ib_query(here->ca.h_al, inner, NULL);
}

TEST(callback_may_wait_for_another_query_but_not_close_its_instance)
{
	for (ib_al_flags_t flags = 0; flags <= IB_FLAGS_SYNC; flags++) {
		ib_query_req_t *inner = test_alloc(sizeof(*inner));
		ib_query_req_t outer;

		*inner = query_req(client_on(here), IB_QUERY_CLASS_PORT_INFO, NULL);
		inner->flags = IB_FLAGS_SYNC;
		outer = *inner;
		outer.flags = flags;
		outer.query_context = inner;
		outer.pfn_query_cb = ask_again;
		assert_ok(ib_query(here->ca.h_al, &outer, NULL));
		expect_ok((struct outcome *)inner->query_context);
	}
}

TEST(each_of_many_queries_ends_once_whether_or_not_it_is_cancelled)
{
	enum {
		QUERIES = 1000
	};
	struct outcome **outcomes = test_alloc(sizeof(void *) * QUERIES);
	struct client client = client_on(here);

	for (size_t i = 0; i < QUERIES; i++) {
		outcomes[i] =
			start_query(client, query_req(client, IB_QUERY_CLASS_PORT_INFO, NULL));
		if (i % 2)
			ib_cancel_query(client.h_al, outcomes[i]->h_query);
	}
	for (size_t i = 0; i < QUERIES; i++) {
		assert_soon(outcomes[i]->calls);
		expect(outcomes[i], i % 2 && !outcomes[i]->count ? IB_CANCELED : IB_SUCCESS);
	}
}

static void assert_refused(ib_query_req_t req, ib_api_status_t status)
{
	assert_status(ib_query(here->ca.h_al, &req, NULL), status);
	assert_int_equal(((struct outcome *)req.query_context)->calls, 0);
}

TEST(bad_request_is_refused_and_has_no_callback)
{
	static const ib_user_query_t bad[] = {
		{ .method = 0 },
		{ .method = IB_MAD_METHOD_GET_RESP },
		{ .method = IB_MAD_METHOD_GET, .attr_size = IB_SA_DATA_SIZE + 1 },
		{ .method = IB_MAD_METHOD_GET, .attr_size = 8, .comp_mask = 1 },
	};
	struct client client = client_on(here);
	const ib_query_req_t good = query_req(client, IB_QUERY_CLASS_PORT_INFO, NULL);
	ib_query_req_t req = good;

	assert_status(ib_query(NULL, &good, NULL), IB_INVALID_AL_HANDLE);
	assert_status(ib_query(client.h_al, NULL, NULL), IB_INVALID_PARAMETER);
	req.port_guid = here->ca.attr.ca_guid ^ 0xff;
	assert_refused(req, IB_INVALID_GUID);
	req = good;
	req.pfn_query_cb = NULL;
	assert_refused(req, IB_INVALID_CALLBACK);
	req = good;
	req.flags = 2;
	assert_refused(req, IB_INVALID_SETTING);
	assert_refused(query_req(client, IB_QUERY_PATH_REC_BY_LIDS + 1, &good), IB_INVALID_SETTING);
	assert_refused(query_req(client, IB_QUERY_PATH_REC_BY_LIDS, NULL), IB_INVALID_SETTING);
	assert_refused(query_req(client, IB_QUERY_USER_DEFINED, NULL), IB_INVALID_SETTING);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_refused(query_req(client, IB_QUERY_USER_DEFINED, &bad[i]),
			       IB_INVALID_SETTING);
}
