/* What the SA holds for us, when the SA changes, fails or is silent. */
#include "script.h"

#define FULL IB_MC_REC_STATE_FULL_MEMBER
#define NEW_SM_LID CL_HTON16(4)
#define JOINS sent_of(IB_MAD_METHOD_SET, IB_MAD_ATTR_MCMEMBER_RECORD)
#define LEAVES sent_of(IB_MAD_METHOD_DELETE, IB_MAD_ATTR_MCMEMBER_RECORD)
#define REGISTRATIONS sent_of(IB_MAD_METHOD_SET, IB_MAD_ATTR_SERVICE_RECORD)
#define SUBSCRIPTIONS sent_of(IB_MAD_METHOD_SET, IB_MAD_ATTR_INFORM_INFO)

static struct outcome *watched_member(struct client client, ib_qp_handle_t h_qp, uint32_t number)
{
	struct outcome *member = join(client, h_qp, group_gid(number), FULL);

	assert_ok(ib_watch_mcast(member->h_mcast, keep_join));
	return member;
}

BARE_TEST(every_group_record_and_subscription_is_renewed_at_each_event)
{
	static const ib_async_event_t events[] = { IB_AE_SM_CHANGE,   IB_AE_CLIENT_REREGISTER,
						   IB_AE_PKEY_CHANGE, IB_AE_LID_CHANGE,
						   IB_AE_GID_CHANGE,  IB_AE_PORT_ACTIVE };
	struct client client = script_open();
	struct outcome *first = watched_member(client, NULL, 1),
		       *second = watched_member(client, NULL, 2);
	struct outcome *service = publish(client, 7, "lasting"),
		       *sub = subscribe_to(client, IB_INFORM_ANY);

	for (uint32_t i = 0; i < COUNT_OF(events); i++) {
		script.sm_lid = cl_hton16((uint16_t)(10 + i));
		script_event(events[i]);
		assert_soon(first->calls == i + 2 && second->calls == i + 2);
		assert_soon(REGISTRATIONS == i + 2 && SUBSCRIPTIONS == i + 2);
		assert_ok(first->status);
		assert_int_equal(last_sent()->lid, script.sm_lid);
	}
	script_event(IB_AE_PORT_DOWN);
	assert_stays(script.sent_count == 4 * (COUNT_OF(events) + 1));
	assert_int_equal(service->calls + sub->calls, 2);
}

BARE_TEST(qp_follows_the_group_to_its_new_mlid)
{
	struct client client = script_open();
	struct outcome *member = watched_member(client, script_qp(), 1);

	script.mlid = CL_HTON16(0xc777);
	script_event(IB_AE_SM_CHANGE);
	assert_soon(member->calls == 2);
	assert_int_equal(member->group.mlid, script.mlid);
	assert_int_equal(mock_wire.attached_mlid, script.mlid);
	assert_int_equal(mock_wire.attachments, 1);
	leave(member);
	assert_int_equal(mock_wire.attachments, 0);
}

static void refuse_second(struct packet *answer)
{
	if (script.sent_count == 2)
		answer->mad.status = IB_SA_MAD_STATUS_NO_RESOURCES;
}

static void AL_API count_failures(ib_mcast_rec_t *rec)
{
	struct outcome *outcome = (void *)rec->mcast_context;

	outcome->reports += rec->status == IB_REMOTE_ERROR && rec->h_mcast;
	outcome->calls++;
}

BARE_TEST(refused_rejoin_is_tried_again)
{
	struct client client = script_open();
	struct outcome *member = join(client, NULL, group_gid(1), FULL);

	assert_ok(ib_watch_mcast(member->h_mcast, count_failures));
	script.edit = refuse_second;
	script_event(IB_AE_CLIENT_REREGISTER);
	assert_soon(member->calls == 3);
	assert_int_equal(member->reports, 1);
	assert_int_equal(JOINS, 3);
}

BARE_TEST(event_during_a_join_brings_another)
{
	struct client client = script_open();
	struct outcome *member;
	struct packet late;

	script.edit = answer_nothing;
	member = start_join(NULL, join_req(client, group_gid(1), FULL));
	assert_soon(JOINS == 1);
	script_event(IB_AE_CLIENT_REREGISTER);
	late = *last_sent();
	late.mad.method = IB_MAD_METHOD_GET_RESP;
	((ib_member_rec_t *)late.mad.data)->mlid = script.mlid;
	script_send(&late);
	expect_ok(member);
	assert_soon(JOINS == 2);
	script.edit = NULL;
}

BARE_TEST(new_manager_is_found_after_a_time_out_without_any_event)
{
	struct client client = script_open();
	struct outcome *member = watched_member(client, NULL, 1);
	struct client hasty = client;

	script.sm_lid = NEW_SM_LID;
	hasty.timeout_ms = 1;
	expect(start_query(hasty, query_req(hasty, IB_QUERY_CLASS_PORT_INFO, NULL)), IB_TIMEOUT);
	ask(client, IB_QUERY_CLASS_PORT_INFO, NULL);
	assert_soon(member->calls == 2);
	assert_ok(member->status);
}

static void ignore_first_group(struct packet *answer)
{
	if (answer->mad.data[15] == 1 && answer->mad.method == IB_MAD_METHOD_GET_RESP)
		answer->length = 0;
}

BARE_TEST(pending_join_holds_up_no_other_and_is_undone_when_called_off)
{
	struct client client = script_open();
	struct outcome *pending;

	script.edit = ignore_first_group;
	pending = start_join(NULL, join_req(client, group_gid(1), FULL));
	join(client, NULL, group_gid(2), FULL);
	assert_soon(JOINS == 2);
	leave(pending);
	assert_int_equal(LEAVES, 1);
	assert_int_equal(pending->calls, 0);
}

static void with_unicast_mlid(struct packet *answer)
{
	((ib_member_rec_t *)answer->mad.data)->mlid = CL_HTON16(5);
}

BARE_TEST(join_with_a_wrong_mlid_fails_and_attaches_nothing)
{
	struct client client = script_open();

	script.edit = with_unicast_mlid;
	expect(start_join(script_qp(), join_req(client, group_gid(1), FULL)), IB_ERROR);
	assert_int_equal(mock_wire.attachments, 0);
	assert_soon(LEAVES == 1);
}

BARE_TEST(port_stays_while_another_process_is_a_member)
{
	struct client client = script_open();

	mock_wire.other_processes = 1;
	leave(join(client, NULL, group_gid(1), FULL));
	assert_int_equal(LEAVES, 0);
}

BARE_TEST(closing_waits_for_a_silent_sa_once_and_still_sends_every_leave)
{
	struct client client = script_open();

	for (uint32_t i = 0; i < 50; i++)
		join(client, NULL, group_gid(i), FULL);
	script.edit = answer_nothing;
	script_close();
	assert_int_equal(LEAVES, 3 + 49);
}

BARE_TEST(device_may_go_with_everything_in_place)
{
	struct client client = script_open();
	struct outcome *query;

	join(client, script_qp(), group_gid(1), FULL);
	publish(client, 7, "going");
	subscribe_to(client, IB_INFORM_ANY);
	script.edit = answer_nothing;
	query = start_query(client, query_req(client, IB_QUERY_CLASS_PORT_INFO, NULL));
	ib_ci_deregister_ca(&mock.ca.ci);
	expect(query, IB_CANCELED);
	assert_int_equal(mock_wire.attachments, 0);
	assert_int_equal(LEAVES, 1);
}

BARE_TEST(renewal_gives_only_what_is_left_of_a_lease)
{
	struct client client = script_open();
	ib_reg_svc_req_t brief = service_req(client, 1, "brief"),
			 lasting = service_req(client, 2, "lasting");
	uint64_t since;

	brief.svc_rec.service_lease = CL_HTON32(1);
	lasting.svc_rec.service_lease = CL_HTON32(100);
	expect_ok(start_service(client, brief));
	expect_ok(start_service(client, lasting));
	since = cl_get_time_stamp();
	assert_soon(ms_since(since) > 1000);
	script_event(IB_AE_SM_CHANGE);
	assert_soon(REGISTRATIONS == 3);
	assert_stays(REGISTRATIONS == 3);
	assert_in_range(
		cl_ntoh32(((const ib_service_record_t *)last_sent()->mad.data)->service_lease), 80,
		99);
}

static void report(uint64_t tid, ib_net16_t from)
{
	struct packet packet = { .length = MAD_BLOCK_SIZE, .lid = from };

	ib_mad_init_new((ib_mad_t *)&packet.mad, IB_MCLASS_SUBN_ADM, IB_SA_CLASS_VERSION,
			IB_MAD_METHOD_REPORT, cl_hton64(tid), IB_MAD_ATTR_NOTICE, 0);
	packet.mad.data[0] = IB_NOTICE_GENERIC;
	script_send(&packet);
}

BARE_TEST(repeated_report_is_answered_again_but_heard_once_and_a_strangers_not_at_all)
{
	struct client client = script_open();
	struct outcome *sub = subscribe_to(client, IB_INFORM_ANY);

	report(1, CL_HTON16(9));
	report(2, SCRIPT_SM_LID);
	report(2, SCRIPT_SM_LID);
	report(3, SCRIPT_SM_LID);
	assert_soon(sub->reports == 2 &&
		    sent_of(IB_MAD_METHOD_REPORT_RESP, IB_MAD_ATTR_NOTICE) == 3);
	assert_stays(sub->reports == 2 && script.sent_count == 4);
	assert_int_equal(last_sent()->mad.trans_id, cl_hton64(3));
	assert_int_equal(last_sent()->lid, SCRIPT_SM_LID);
}
