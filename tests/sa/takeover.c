/* The test as the subnet's manager. Ours is the switch's port 1, and the next node's is port 3. */
#include "smp.h"

#include <iba/ib_soft.h>

#define TO_FAR "\1\3"
#define REREGISTER 0x80
#define NEW_LID CL_HTON16(77)

struct candidacy {
	ib_ca_handle_t h_ca;
	boolean_t stands;
};

static ib_api_status_t stand_job(void *args)
{
	const struct candidacy *candidacy = args;

	return ib_modify_ca(candidacy->h_ca, 1, IB_CA_MOD_IS_SM,
			    &(ib_port_attr_mod_t){ .cap.sm = candidacy->stands });
}

static void set_is_sm(struct host *host, boolean_t stands)
{
	struct candidacy candidacy = { host->ca.h_ca, stands };

	require_ok(HOST_CALL(host, stand_job, &candidacy));
}

/* Returns a client that receives the switch's traps. */
static struct client take_over(struct host *host)
{
	struct client client = client_open(host, IB_MCLASS_SUBN_LID, IB_MAD_METHOD_TRAP);
	ib_switch_info_t seen = { .life_state = IB_SWITCH_PSC };
	ib_port_info_t info = port_info_at(&client, "\1", 0);

	set_is_sm(host, TRUE);
	require_mad_status(
		smp_call(&client, "\1", smp_set(IB_MAD_ATTR_SWITCH_INFO, 0, &seen, sizeof(seen))),
		0);
	info.master_sm_base_lid = client.lid;
	set_port_info_at(&client, "\1", 0, info, IB_LINK_NO_CHANGE);
	return client;
}

static bool embedded_sa_answers(uint32_t ms)
{
	struct client client = sa_client(here);
	union packet request = sa_packet(IB_MAD_METHOD_GET, IB_MAD_ATTR_CLASS_PORT_INFO, 0, "", 0);

	return client_call(&client, SM_LID, request, ms).outcome == IB_SUCCESS;
}

static void require_trap(const struct client *manager, uint16_t number, ib_net16_t issuer)
{
	struct answer trap = client_receive(manager, PATIENCE_MS);
	const ib_mad_notice_attr_t *notice = (const void *)trap.first.smp.data;

	require_ok(trap.outcome);
	assert_int_equal(cl_ntoh16(notice->g_or_v.generic.trap_num), number);
	assert_that(notice->issuer_lid == issuer && trap.wc.recv.ud.remote_lid == issuer);
}

TEST(embedded_sa_stands_aside_until_the_manager_resigns_or_dies)
{
	struct client client = client_open(here, IB_MCLASS_SUBN_LID, 0);
	struct host *manager = host_on("IBAL_NODE=manager");

	set_is_sm(manager, TRUE);
	assert_true(embedded_sa_answers(PATIENCE_MS));
	take_over(manager);
	assert_false(embedded_sa_answers(QUIET_MS));
	set_is_sm(manager, FALSE);
	assert_true(embedded_sa_answers(PATIENCE_MS));

	host_close(manager);
	manager = host_on("IBAL_NODE=manager");
	take_over(manager);
	host_kill(manager);
	assert_soon(port_info_at(&client, "\1", 0).master_sm_base_lid == SM_LID);
	assert_true(embedded_sa_answers(PATIENCE_MS));
}

static atomic_uint heard[IB_AE_UNKNOWN];

static void AL_API hear(ib_async_event_rec_t *event)
{
	heard[event->code]++;
}

TEST(programs_hear_of_what_the_manager_sets_and_of_its_end)
{
	const ib_net16_t pkeys[] = { IB_DEFAULT_PKEY, CL_HTON16(0x8005) };
	struct client manager = take_over(host_on("IBAL_NODE=manager"));
	ib_port_info_t info = port_info_at(&manager, "\1\1", 1);
	ib_ca_handle_t h_ca;

	require_ok(ib_open_ca(here->ca.h_al, here->ca.attr.ca_guid, hear, NULL, &h_ca));
	assert_mad_status(smp_call(&manager, "\1\1",
				   smp_set(IB_MAD_ATTR_P_KEY_TABLE, 0, pkeys, sizeof(pkeys))),
			  0);
	assert_soon(heard[IB_AE_PKEY_CHANGE] == 1);
	info.base_lid = NEW_LID;
	info.master_sm_base_lid = manager.lid;
	info.subnet_prefix++;
	info.subnet_timeout |= REREGISTER;
	set_port_info_at(&manager, "\1\1", 1, info, IB_LINK_NO_CHANGE);
	assert_soon(heard[IB_AE_LID_CHANGE] == 1 && heard[IB_AE_SM_CHANGE] == 1);
	assert_soon(heard[IB_AE_GID_CHANGE] == 1 && heard[IB_AE_CLIENT_REREGISTER]);

	host_kill(manager.host);
	assert_soon(heard[IB_AE_LID_CHANGE] == 2 && heard[IB_AE_SM_CHANGE] == 2);
	assert_soon(heard[IB_AE_PKEY_CHANGE] == 2 && heard[IB_AE_CLIENT_REREGISTER] >= 2);
	assert_int_equal(heard[IB_AE_PORT_DOWN], 0);
}

/* The far end hears of the change in its own time, so a few more may pass. */
static bool is_cut(const struct pair *p)
{
	post_recv(&p->b, .id = 0);
	post_send(&p->a, .id = 0);
	if (cq_next(p->a.send_cq).status != IB_WCS_SUCCESS)
		return true;
	expect_done(&p->b, 0, IB_WC_RECV, 0);
	return false;
}

TEST(connections_outlast_a_takeover_but_not_their_partition_or_lid)
{
	const ib_net16_t other = CL_HTON16(0x8005);
	struct host *far_host = host_on("IBAL_NODE=far");
	struct host *third = host_on("IBAL_NODE=third");
	struct pair first = pair_between(here, far_host, IB_QPT_RELIABLE_CONN);
	struct pair second = pair_between(here, third, IB_QPT_RELIABLE_CONN);
	struct client manager;
	ib_port_info_t info;

	assert_traffic_flows(&first);
	assert_traffic_flows(&second);
	manager = take_over(here);
	assert_traffic_flows(&first);
	assert_mad_status(smp_call(&manager, TO_FAR,
				   smp_set(IB_MAD_ATTR_P_KEY_TABLE, 0, &other, sizeof(other))),
			  0);
	assert_soon(is_cut(&first));
	assert_traffic_flows(&second);
	info = port_info_at(&manager, "\1\5", 1);
	info.base_lid = NEW_LID;
	set_port_info_at(&manager, "\1\5", 1, info, IB_LINK_NO_CHANGE);
	assert_soon(is_cut(&second));
}

static ib_api_status_t open_and_close_job(void *unused)
{
	ib_al_handle_t h_al;
	ib_api_status_t status = ib_open_al(&h_al);

	(void)unused;
	return status == IB_SUCCESS ? ib_close_al(h_al) : status;
}

TEST(new_node_is_announced_and_waits_for_its_ports)
{
	struct client manager = take_over(here);
	struct host *late = host_start(&(struct launch){ .env = { "IBAL_NODE=late" } });
	int none = 0;

	host_begin(late, open_and_close_job, &none, sizeof(none));
	require_trap(&manager, 128, SM_LID);
	for (uint8_t number = 1; number <= 2; number++) {
		const char route[] = { 1, (char)(2 + number), 0 };
		ib_port_info_t info = port_info_at(&manager, route, number);
		ib_port_info_t early = { .state_info1 = IB_LINK_ACTIVE };

		assert_that(!info.base_lid && ib_port_info_get_port_state(&info) == IB_LINK_INIT);
		assert_mad_status(
			smp_call(&manager, route,
				 smp_set(IB_MAD_ATTR_PORT_INFO, number, &early, sizeof(early))),
			IB_MAD_STATUS_INVALID_FIELD);
		info.base_lid = cl_hton16(40 + number);
		set_port_info_at(&manager, route, number, info, IB_LINK_ARMED);
		assert_status(client_receive(&manager, QUIET_MS).outcome, IB_TIMEOUT);
		set_port_info_at(&manager, route, number, info, IB_LINK_ACTIVE);
	}
	assert_ok(host_finish(late, &none, sizeof(none)));
	require_trap(&manager, 128, SM_LID);
}

TEST(killed_node_and_second_candidate_are_announced)
{
	struct host *far_host = host_on("IBAL_NODE=far");
	struct client manager = take_over(here);
	ib_port_info_t info = port_info_at(&manager, TO_FAR, 1);

	info.master_sm_base_lid = manager.lid;
	set_port_info_at(&manager, TO_FAR, 1, info, IB_LINK_NO_CHANGE);
	set_is_sm(far_host, TRUE);
	require_trap(&manager, 144, info.base_lid);
	host_kill(far_host);
	require_trap(&manager, 144, info.base_lid);
	require_trap(&manager, 128, SM_LID);
}

TEST(injected_link_changes_are_announced)
{
	ib_soft_fault_t fault = { .type = IB_SOFT_FAULT_PORT_DOWN, .port_num = 2 };
	struct client manager = take_over(here);

	require_ok(ib_soft_inject(here->ca.h_ca, &fault));
	require_trap(&manager, 128, SM_LID);
	fault.type = IB_SOFT_FAULT_CLEAR;
	require_ok(ib_soft_inject(here->ca.h_ca, &fault));
	require_trap(&manager, 128, SM_LID);
	assert_int_equal(port_info_at(&manager, "\1", 2).state_info1 & 0xf, IB_LINK_INIT);
}

TEST(multicast_follows_the_managers_table)
{
	const ib_gid_t mgid = test_mgid(1);
	const ib_net16_t masks[] = { 0, CL_HTON16(1 << 1) };
	struct endpoint member = endpoint_with_qkey(here, TEST_QKEY);
	struct endpoint sender = endpoint_with_qkey(host_on("IBAL_NODE=far"), TEST_QKEY);
	ib_av_attr_t path = {
		.port_num = 1, .dlid = CL_HTON16(0xc001), .grh_valid = TRUE, .grh.dest_gid = mgid
	};
	struct client manager = take_over(here);

	require_ok(ib_attach_mcast(member.h_qp, &mgid, path.dlid, &(ib_attachment_handle_t){ 0 }));
	endpoint_aim_along(&sender, path, IB_MCAST_QP, TEST_QKEY);
	post_recv(&member, .local = { buffer_new(here, GRH_SIZE) });
	post_send(&sender, .unsignalled = true);
	assert_no_completion(member.recv_cq);
	assert_mad_status(smp_call(&manager, "\1",
				   smp_set(IB_MAD_ATTR_MCAST_FWD_TBL, 0, masks, sizeof(masks))),
			  0);
	post_send(&sender, .unsignalled = true);
	expect_done(&member, 0, IB_WC_RECV, GRH_SIZE);
}

TEST(mkey_guards_a_port)
{
	struct client manager;
	ib_port_info_t info;
	union packet request;
	struct answer answer;

	host_on("IBAL_NODE=far");
	manager = take_over(here);
	info = port_info_at(&manager, TO_FAR, 1);
	info.m_key = 7;
	info.mkey_lmc = 1 << 6;
	set_port_info_at(&manager, TO_FAR, 1, info, IB_LINK_NO_CHANGE);
	assert_that(!port_info_at(&manager, TO_FAR, 1).m_key);

	request = smp_set(IB_MAD_ATTR_PORT_INFO, 1, &(ib_port_info_t){ 0 }, sizeof(info));
	assert_status(client_call(&manager, info.base_lid, request, QUIET_MS).outcome, IB_TIMEOUT);
	request = smp_get(IB_MAD_ATTR_PORT_INFO, 1);
	request.smp.m_key = 7;
	answer = smp_call(&manager, TO_FAR, request);
	memcpy(&info, answer.first.smp.data, sizeof(info));
	assert_that(info.m_key == 7 && info.base_lid && info.m_key_violations);
}
