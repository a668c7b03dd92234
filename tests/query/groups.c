/* Joining and leaving, against the embedded SA. */
#include "asking.h"
#include "work.h"

#include <iba/ib_soft.h>

#define FULL IB_MC_REC_STATE_FULL_MEMBER
#define SEND_ONLY IB_MC_REC_STATE_SEND_ONLY_NON_MEMBER

static uint8_t state_of(ib_gid_t mgid)
{
	return state_at_sa(client_on(here), mgid, host_port(here)->gid);
}

/* `a` sends to the group. */
static void aim_at_group(struct pair *pair, const ib_member_rec_t *group)
{
	ib_av_attr_t av = { .port_num = 1, .dlid = group->mlid, .grh_valid = TRUE };

	av.grh.dest_gid = group->mgid;
	av.grh.src_gid = host_port(here)->gid;
	endpoint_aim_along(&pair->a, av, IB_MCAST_QP, TEST_GROUP_QKEY);
}

static void assert_copies(const struct pair *pair, bool one)
{
	struct buffer room = buffer_new(there, 100);

	post_recv(&pair->b, .id = 1, .local = { room });
	post_recv(&pair->b, .id = 1, .local = { room });
	post_send(&pair->a, .id = 2, .local = { buffer_filled(here, 20, 7) });
	expect_done(&pair->a, 2, IB_WC_SEND, 20);
	if (one)
		expect_done(&pair->b, 1, IB_WC_RECV, GRH_SIZE + 20);
	assert_no_completion(pair->b.recv_cq);
}

TEST(qp_that_joins_twice_receives_once_until_it_has_left_twice)
{
	struct pair pair = ud_pair();
	struct outcome *first = join(client_on(there), pair.b.h_qp, group_gid(1), FULL);
	struct outcome *second = join(client_on(there), pair.b.h_qp, group_gid(1), FULL);

	assert_true(ib_lid_is_multicast(first->group.mlid));
	assert_int_equal(first->group.qkey, TEST_GROUP_QKEY);
	aim_at_group(&pair, &first->group);
	assert_copies(&pair, true);
	leave(first);
	assert_copies(&pair, true);
	leave(second);
	assert_copies(&pair, false);
	assert_false(group_exists(client_on(here), group_gid(1)));
}

TEST(send_only_member_receives_nothing)
{
	struct pair pair = ud_pair();
	struct outcome *creator = join(client_on(here), NULL, group_gid(1), FULL);

	join(client_on(there), pair.b.h_qp, group_gid(1), SEND_ONLY);
	aim_at_group(&pair, &creator->group);
	assert_copies(&pair, false);
}

TEST(each_join_state_is_counted_across_instances)
{
	struct outcome *both = join(client_on(here), NULL, group_gid(1), FULL | SEND_ONLY);
	struct outcome *full = join(client_on(there), NULL, group_gid(1), FULL);

	assert_int_equal(state_of(group_gid(1)), FULL | SEND_ONLY);
	leave(both);
	assert_int_equal(state_of(group_gid(1)), FULL);
	leave(full);
	assert_int_equal(state_of(group_gid(1)), 0);
}

TEST(destroying_the_qp_leaves)
{
	struct pair pair = ud_pair();

	join(client_on(here), pair.a.h_qp, group_gid(1), FULL);
	assert_int_equal(state_of(group_gid(1)), FULL);
	endpoint_destroy(&pair.a);
	assert_false(group_exists(client_on(here), group_gid(1)));
}

TEST(refused_join_gives_the_sas_status_and_disturbs_no_member)
{
	struct outcome *member = join(client_on(here), NULL, group_gid(1), FULL);

	for (ib_al_flags_t flags = 0; flags <= IB_FLAGS_SYNC; flags++) {
		ib_mcast_req_t req = join_req(client_on(here), group_gid(1), FULL);
		struct outcome *refused;

		req.member_rec.qkey++;
		req.flags = flags;
		refused = expect(start_join(NULL, req), IB_REMOTE_ERROR);
		assert_int_equal(refused->refusal, IB_SA_MAD_STATUS_REQ_INVALID);
		assert_null(refused->h_mcast);
		assert_int_equal(refused->thread == this_thread(), flags);
	}
	assert_int_equal(state_of(group_gid(1)), FULL);
	leave(member);
	assert_soon(!group_exists(client_on(here), group_gid(1)));
}

TEST(sa_may_choose_the_mgid_and_the_creator_the_mtu)
{
	ib_mcast_req_t req = join_req(client_on(here), (ib_gid_t){ 0 }, FULL);
	struct outcome *member;

	req.member_rec.mtu = ib_sa_select(IB_PATH_SELECTOR_EXACTLY, IB_MTU_LEN_1024);
	member = expect_ok(start_join(NULL, req));
	assert_int_equal(member->group.mtu & IB_PATH_REC_BASE_MASK, IB_MTU_LEN_1024);
	assert_int_equal(state_of(member->group.mgid), FULL);
	leave(member);
	assert_false(group_exists(client_on(here), member->group.mgid));
}

static uint32_t count_groups(void)
{
	const ib_user_query_t all = { .method = IB_MAD_METHOD_GETTABLE,
				      .attr_id = IB_MAD_ATTR_MCMEMBER_RECORD };

	return ask(client_on(here), IB_QUERY_USER_DEFINED, &all)->count;
}

/* Some are left before their answer, some in parts, and some without a name. */
TEST(thousands_of_joins_and_leaves_return_to_the_start)
{
	struct pair pair = ud_pair();
	struct client client = client_on(here);
	uint32_t before = count_groups();

	for (uint32_t i = 0; i < 3000; i++) {
		ib_gid_t mgid = i % 5 ? group_gid(i % 7) : (ib_gid_t){ 0 };
		struct outcome *full = start_join(pair.a.h_qp, join_req(client, mgid, FULL));
		struct outcome *sender = NULL;

		if (i % 3 == 0)
			sender = join(client, pair.a.h_qp, expect_ok(full)->group.mgid, SEND_ONLY);
		assert_ok(ib_leave_mcast(full->h_mcast, i % 2 ? ib_sync_destroy : NULL));
		if (sender)
			leave(sender);
	}
	endpoint_destroy(&pair.a);
	assert_int_equal(count_groups(), before);
}

/* A leave that is still on its way must not undo the join that follows it. */
TEST(join_right_after_a_leave_stands)
{
	struct outcome *member = join(client_on(here), NULL, group_gid(1), FULL);

	for (int i = 0; i < 300; i++) {
		ib_mcast_req_t req = join_req(client_on(here), group_gid(1), FULL);

		req.flags = (ib_al_flags_t)i % 2;
		assert_ok(ib_leave_mcast(member->h_mcast, NULL));
		member = expect_ok(start_join(NULL, req));
		assert_int_equal(state_of(group_gid(1)), FULL);
	}
}

TEST(traffic_records_and_reports_come_back_after_the_sa_restarts)
{
	struct pair pair = ud_pair();
	struct client client = client_on(there);
	struct outcome *member = join(client, pair.b.h_qp, group_gid(1), FULL);
	struct outcome *deaths = subscribe_to(client, IB_TRAP_MCAST_GROUP_DELETED);
	uint32_t reports;

	publish(client, 7, "lasting");
	assert_ok(ib_watch_mcast(member->h_mcast, keep_join));
	assert_ok(ib_soft_inject(here->ca.h_ca,
				 &(ib_soft_fault_t){ .type = IB_SOFT_FAULT_RESTART_SA }));
	assert_soon(member->calls > 1 && state_of(group_gid(1)) == FULL);
	assert_soon(services_with_id(client, 7) == 1 && subscriptions_at_sa(client) == 1);
	aim_at_group(&pair, &join(client, NULL, group_gid(1), SEND_ONLY)->group);
	assert_copies(&pair, true);
	reports = deaths->reports;
	leave(join(client, NULL, group_gid(2), FULL));
	assert_soon(deaths->reports > reports);
}

TEST(bad_join_is_refused)
{
	struct pair connected = rc_pair();
	const ib_mcast_req_t good = join_req(client_on(here), group_gid(1), FULL);
	ib_mcast_req_t req = good;

	assert_status(ib_join_mcast(NULL, &good, NULL), IB_INVALID_QP_HANDLE);
	assert_status(ib_join_mcast(connected.a.h_qp, &good, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_join_mcast_no_qp(NULL, NULL), IB_INVALID_PARAMETER);
	assert_status(ib_leave_mcast(NULL, NULL), IB_INVALID_MCAST_HANDLE);
	req.member_rec.scope_state = 0x20;
	assert_status(ib_join_mcast_no_qp(&req, NULL), IB_INVALID_SETTING);
	req = good;
	req.member_rec.mgid = host_port(here)->gid;
	assert_status(ib_join_mcast_no_qp(&req, NULL), IB_INVALID_GID);
	req = join_req(client_on(here), (ib_gid_t){ 0 }, SEND_ONLY);
	assert_status(ib_join_mcast_no_qp(&req, NULL), IB_INVALID_GID);
}

BARE_TEST(join_with_no_instance_open_finds_no_port)
{
	ib_mcast_req_t req = join_req((struct client){ .port_guid = 1 }, group_gid(1), FULL);

	assert_status(ib_join_mcast_no_qp(&req, NULL), IB_INVALID_GUID);
}
