/* IBAL's own MAD calls: pools, elements, services, special QPs and the local agent. */
#include "station.h"

static void AL_API on_sent(ib_mad_svc_handle_t h_svc, void *context, ib_mad_element_t *element)
{
	mailbox_put(&((struct station *)context)->sent, element);
}

static void AL_API on_received(ib_mad_svc_handle_t h_svc, void *context, ib_mad_element_t *element)
{
	mailbox_put(&((struct station *)context)->received, element);
}

static void register_on(struct station *station, uint8_t mgmt_class)
{
	ib_mad_svc_t svc = { .mad_svc_context = station,
			     .pfn_mad_send_cb = on_sent,
			     .pfn_mad_recv_cb = on_received,
			     .support_unsol = mgmt_class != 0,
			     .mgmt_class = mgmt_class,
			     .mgmt_version = 1 };

	svc.method_array[IB_MAD_METHOD_GET] = svc.method_array[IB_MAD_METHOD_GETTABLE] = TRUE;
	require_ok(ib_reg_mad_svc(station->h_qp, &svc, &station->h_svc));
}

static struct station *open_service(struct host *host, uint8_t port_num, uint8_t mgmt_class)
{
	struct station *station = test_alloc(sizeof(*station));

	require_ok(
		station_place(station, &host->ca, &(struct station_spec){ .port_num = port_num }));
	register_on(station, mgmt_class);
	return station;
}

static ib_mad_element_t *new_request(const struct station *from, const struct station *to,
				     uint8_t mgmt_class, uint8_t method)
{
	ib_mad_element_t *element;

	require_ok(ib_get_mad(from->key, MAD_BLOCK_SIZE, &element));
	ib_mad_init_new(ib_get_mad_buf(element), mgmt_class, 1, method, cl_hton64(42), 0, 0);
	element->remote_lid = to->addr.av.dlid;
	element->remote_qp = to->addr.remote_qp;
	element->remote_qkey = to->addr.remote_qkey;
	element->resp_expected = TRUE;
	element->timeout_ms = LONG_MS;
	return element;
}

TEST(received_element_can_be_sent_back_as_the_response)
{
	struct station *client = open_service(here, 1, 0),
		       *server = open_service(there, 2, PLAIN_CLASS);

	for (int grh = 0; grh < 2; grh++) {
		ib_mad_element_t *request =
			new_request(client, server, PLAIN_CLASS, IB_MAD_METHOD_GET);
		ib_mad_element_t *element;

		request->context1 = client;
		request->context2 = server;
		request->grh_valid = grh;
		request->p_grh->dest_gid = there->ca.ports[1].gid;
		assert_ok(ib_send_mad(client->h_svc, request, NULL));
		element = mailbox_take(&server->received);
		assert_that(element->size == MAD_BLOCK_SIZE && element->grh_valid == grh);
		ib_mad_init_response(element->p_mad_buf, element->p_mad_buf, 0);
		assert_ok(ib_send_mad(server->h_svc, element, NULL));

		assert_ptr_equal(mailbox_take(&client->sent), request);
		assert_int_equal(client->received.count, grh + 1);
		element = mailbox_take(&client->received);
		assert_int_equal(request->status, IB_WCS_SUCCESS);
		assert_that(element->send_context1 == client && element->send_context2 == server);
		assert_int_equal(element->p_mad_buf->trans_id, cl_hton64(42));
		assert_int_equal(element->remote_lid, server->addr.av.dlid);
		element->p_next = request;
		assert_ok(ib_put_mad(element));
	}
}

TEST(table_goes_by_rmpp_and_arrives_as_one_element)
{
	struct station *client = open_service(here, 1, 0);
	struct station *server = open_service(there, 2, IB_MCLASS_SUBN_ADM);
	ib_av_attr_t av = { .port_num = 2, .dlid = client->addr.av.dlid };
	ib_mad_element_t *request, *table, *copy;

	assert_ok(ib_send_mad(
		client->h_svc,
		new_request(client, server, IB_MCLASS_SUBN_ADM, IB_MAD_METHOD_GETTABLE), NULL));
	request = mailbox_take(&server->received);
	assert_ok(ib_get_mad(server->key, 30001, &table));
	for (uint32_t i = IB_SA_MAD_HDR_SIZE; i < table->size; i++)
		((uint8_t *)table->p_mad_buf)[i] = (uint8_t)(i % 251);
	ib_mad_init_response(request->p_mad_buf, table->p_mad_buf, 0);
	table->remote_qp = request->remote_qp;
	table->remote_qkey = IB_QP1_WELL_KNOWN_Q_KEY;
	assert_ok(ib_create_av(there->ca.h_pd, &av, &table->h_av));
	assert_ok(ib_send_mad(server->h_svc, table, NULL));
	copy = mailbox_take(&client->received);
	assert_ptr_equal(mailbox_take(&server->sent), table);
	assert_int_equal(table->status, IB_WCS_SUCCESS);
	assert_int_equal(copy->size, 30001);
	assert_memory_equal((uint8_t *)copy->p_mad_buf + 36, (uint8_t *)table->p_mad_buf + 36,
			    30001 - 36);
}

TEST(chain_stops_at_the_first_bad_element_and_the_rest_come_back_unlinked)
{
	struct station *client = open_service(here, 1, 0),
		       *server = open_service(there, 2, PLAIN_CLASS);
	ib_mad_element_t *chain[4], *failed = NULL;

	for (int i = 3; i >= 0; i--) {
		chain[i] = new_request(client, server, PLAIN_CLASS, IB_MAD_METHOD_GET);
		chain[i]->p_next = i < 3 ? chain[i + 1] : NULL;
	}
	chain[2]->size = MAD_BLOCK_SIZE + 1;
	assert_status(ib_send_mad(client->h_svc, chain[0], NULL), IB_INVALID_PARAMETER);
	assert_status(ib_send_mad(client->h_svc, chain[0], &failed), IB_INVALID_SETTING);
	assert_that(failed == chain[2] && failed->p_next == chain[3]);
	assert_ok(ib_put_mad(failed));
	assert_status(ib_put_mad(chain[0]), IB_INVALID_PARAMETER);

	assert_ok(ib_cancel_mad(client->h_svc, chain[1]));
	assert_ptr_equal(mailbox_take(&client->sent), chain[1]);
	assert_status(ib_cancel_mad(client->h_svc, chain[1]), IB_NOT_FOUND);
	assert_ok(ib_destroy_qp(client->h_qp, ib_sync_destroy));
	assert_int_equal(client->sent.count, 2);
	for (int i = 0; i < 2; i++)
		assert_that(chain[i]->status == IB_WCS_CANCELED && !chain[i]->p_next);
}

TEST(negative_timeout_doubles_up_to_its_cap)
{
	struct station *client = open_service(here, 1, 0),
		       *server = open_service(there, 2, PLAIN_CLASS);
	ib_mad_element_t *request = new_request(client, server, PLAIN_CLASS, IB_MAD_METHOD_GET);
	uint64_t start = cl_get_time_stamp();

	request->timeout_ms = 0 - (20U << 16 | 5);
	request->retry_cnt = 3;
	assert_ok(ib_send_mad(client->h_svc, request, NULL));
	mailbox_take(&client->sent);
	assert_that(ms_since(start) >= 5 + 10 + 20 + 20);
	assert_int_equal(request->status, IB_WCS_TIMEOUT_RETRY_ERR);
	assert_soon(server->received.count == 4);
}

TEST(pool_keeps_to_its_maximum_and_is_busy_while_anything_is_out)
{
	ib_mad_element_t *chain = NULL, *element;
	ib_pool_handle_t h_pool;
	ib_pool_key_t key;

	assert_status(ib_create_mad_pool(here->ca.h_al, 3, 2, 1, &h_pool), IB_INVALID_SETTING);
	assert_ok(ib_create_mad_pool(here->ca.h_al, 2, 5, 2, &h_pool));
	assert_status(ib_reg_mad_pool(h_pool, there->ca.h_pd, &key), IB_INVALID_PD_HANDLE);
	assert_ok(ib_reg_mad_pool(h_pool, here->ca.h_pd, &key));
	assert_status(ib_destroy_mad_pool(h_pool), IB_RESOURCE_BUSY);
	assert_status(ib_get_mad(key, 0, &element), IB_INVALID_PARAMETER);
	for (int round = 0; round < 2; round++) {
		if (chain)
			assert_ok(ib_put_mad(chain));
		chain = NULL;
		for (uint32_t size = 100; size <= 500; size += 100) {
			assert_ok(ib_get_mad(key, size, &element));
			assert_that(element->size == size && element->p_grh && !element->p_next);
			assert_int_equal(((uint8_t *)element->p_mad_buf)[size - 1]++, 0);
			element->p_next = chain;
			chain = element;
		}
		assert_status(ib_get_mad(key, 1, &element), IB_INSUFFICIENT_RESOURCES);
	}
	assert_ok(ib_dereg_mad_pool(key));
	assert_status(ib_destroy_mad_pool(h_pool), IB_RESOURCE_BUSY);
	assert_ok(ib_put_mad(chain));
	assert_status(ib_put_mad(chain), IB_INVALID_PARAMETER);
	assert_ok(ib_destroy_mad_pool(h_pool));
}

TEST(special_qps_are_aliases_that_take_no_other_verbs)
{
	ib_net64_t guid = host_port(here)->attr.port_guid;
	ib_qp_create_t create = { .qp_type = IB_QPT_QP1 };
	ib_pd_handle_t h_pd = here->ca.h_pd;
	ib_qp_handle_t h_qp;

	assert_status(ib_get_spl_qp(h_pd, guid, &create, NULL, NULL, NULL, &h_qp),
		      IB_INVALID_SETTING);
	create.qp_type = IB_QPT_QP1_ALIAS;
	assert_status(ib_get_spl_qp(h_pd, ~guid, &create, NULL, NULL, NULL, &h_qp),
		      IB_INVALID_GUID);
	assert_ok(ib_get_spl_qp(h_pd, guid, &create, NULL, NULL, NULL, &h_qp));
	assert_status(ib_modify_qp(h_qp, &(ib_qp_mod_t){ .req_state = IB_QPS_ERROR }),
		      IB_INVALID_QP_STATE);
	assert_status(ib_post_send(h_qp, &(ib_send_wr_t){ .wr_type = WR_SEND }, NULL),
		      IB_INVALID_WR_TYPE);
	assert_that(ib_post_recv(h_qp, &(ib_recv_wr_t){ .wr_id = 1 }, NULL) != IB_SUCCESS);
	assert_status(ib_ci_call(here->ca.h_ca, (const void *[]){ h_qp }, 1, &(ib_ci_op_t){ 0 }),
		      IB_INVALID_HANDLE);
}

TEST(own_agent_answers_directly_locally_and_over_qp0)
{
	static const uint8_t path[IB_SUBNET_PATH_HOPS_MAX];
	struct station *station = test_alloc(sizeof(*station));
	ib_qp_create_t create = { .qp_type = IB_QPT_QP0_ALIAS };
	ib_smp_t query, smp;

	ib_smp_init_new(&query, IB_MAD_METHOD_GET, cl_hton64(1), IB_MAD_ATTR_NODE_INFO, 0, 0, 0,
			path, IB_LID_PERMISSIVE, IB_LID_PERMISSIVE);
	smp = query;
	assert_status(ib_local_mad(here->ca.h_ca, 3, &smp, &smp), IB_INVALID_PORT);
	assert_ok(ib_local_mad(here->ca.h_ca, 1, &smp, &smp));
	assert_int_equal(((ib_node_info_t *)smp.data)->node_guid, here->ca.attr.ca_guid);

	assert_ok(ib_get_spl_qp(here->ca.h_pd, host_port(here)->attr.port_guid, &create, NULL, NULL,
				&station->key, &station->h_qp));
	register_on(station, 0);
	station->addr.av.dlid = IB_LID_PERMISSIVE;
	for (int local = 0; local < 2; local++) {
		ib_mad_element_t *element = new_request(station, station, 0, 0);

		cl_memcpy(element->p_mad_buf, &query, sizeof(query));
		element->send_opt = local ? IB_SEND_OPT_LOCAL : 0;
		assert_ok(ib_send_mad(station->h_svc, element, NULL));
		element = mailbox_take(&station->received);
		assert_memory_equal(element->p_mad_buf, &smp, sizeof(smp));
	}
}
