/* Multicast member records. */
#include "client.h"
#include "random.h"

#define FULL IB_MC_REC_STATE_FULL_MEMBER
#define SEND_ONLY IB_MC_REC_STATE_SEND_ONLY_NON_MEMBER
#define FIRST_MLID CL_HTON16(0xc001)
#define MAX_ENTRIES 16320

static struct answer join(const struct client *client, uint32_t group, uint8_t state)
{
	ib_member_rec_t record = membership_of(client, group, state);

	return SA(client, SET, MCMEMBER_RECORD, TO_CREATE, &record);
}

static struct answer leave(const struct client *client, uint32_t group, uint8_t state)
{
	ib_member_rec_t record = membership_of(client, group, state);

	return SA(client, DELETE, MCMEMBER_RECORD, TO_JOIN, &record);
}

static ib_member_rec_t record_of(struct answer answer)
{
	ib_member_rec_t record;

	TAKE(answer, &record);
	return record;
}

/* 32 groups and their members fill the first 64 places, so any leftover moves the next MLID. */
static void require_fresh_start(const struct client *client)
{
	assert_soon(group_count(client) == 1);
	for (uint32_t group = 0; group < 32; group++)
		assert_sa(join(client, group, FULL), SUCCESS);
	assert_int_equal(cl_ntoh16(record_of(join(client, 32, FULL)).mlid),
			 cl_ntoh16(FIRST_MLID) + 64);
}

TEST(broadcast_group_is_always_there)
{
	struct client client = sa_client(here);
	ib_member_rec_t record = {
		.mgid.raw = { 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff },
		.port_gid = client.gid,
		.pkey = IB_DEFAULT_PKEY,
		.scope_state = FULL,
	};

	TAKE(SA(&client, SET, MCMEMBER_RECORD, TO_JOIN | IB_MCR_COMPMASK_PKEY, &record), &record);
	assert_that(record.mlid == CL_HTON16(0xc000) && record.qkey == CL_HTON32(0xb1b));
	assert_that(record.mtu == 0x85 && record.scope_state == 0x21);
	assert_sa(SA(&client, DELETE, MCMEMBER_RECORD, TO_JOIN, &record), SUCCESS);
	assert_sa(SA(&client, GET, MCMEMBER_RECORD, IB_MCR_COMPMASK_MGID, &record), SUCCESS);
}

TEST(wrong_joins_and_leaves_are_refused_and_change_nothing)
{
	struct client client = sa_client(here);
	ib_member_rec_t good = membership_of(&client, 1, FULL);
	ib_member_rec_t bad[] = { good, good, good, good, good };

	assert_sa(SA(&client, SET, MCMEMBER_RECORD, TO_JOIN, &good), INSUF_COMPS);
	assert_sa(SA(&client, SET, MCMEMBER_RECORD, IB_MCR_COMPMASK_MGID, &good), INSUF_COMPS);
	assert_sa(join(&client, 1, SEND_ONLY), REQ_INVALID);
	assert_sa(join(&client, 1, 0), REQ_INVALID);
	assert_sa(leave(&client, 1, FULL), REQ_INVALID);
	bad[0].mgid.raw[0] = 0xfe;
	assert_sa(SA(&client, SET, MCMEMBER_RECORD, TO_CREATE, &bad[0]), REQ_INVALID);
	bad[1].pkey = CL_HTON16(0x8002);
	assert_sa(SA(&client, SET, MCMEMBER_RECORD, TO_CREATE, &bad[1]), REQ_INVALID);
	bad[2].port_gid.raw[12] ^= 1;
	assert_sa(SA(&client, SET, MCMEMBER_RECORD, TO_CREATE, &bad[2]), INVALID_GID);
	assert_that(group_count(&client) == 1);

	assert_sa(join(&client, 1, FULL), SUCCESS);
	bad[3].qkey++;
	assert_sa(SA(&client, SET, MCMEMBER_RECORD, TO_CREATE, &bad[3]), REQ_INVALID);
	bad[4].mtu = ib_sa_select(IB_PATH_SELECTOR_LESS_THAN, IB_MTU_LEN_4096);
	assert_sa(SA(&client, SET, MCMEMBER_RECORD,
		     TO_JOIN | IB_MCR_COMPMASK_MTU | IB_MCR_COMPMASK_MTU_SEL, &bad[4]),
		  REQ_INVALID);
	assert_sa(leave(&client, 1, SEND_ONLY), REQ_INVALID);
	assert_that(group_count(&client) == 2);
}

TEST(sa_chooses_an_mgid_when_none_is_given)
{
	struct client client = sa_client(here);
	ib_member_rec_t asked = membership_of(&client, 0, FULL);
	ib_member_rec_t made[2];

	asked.mgid = (ib_gid_t){ 0 };
	for (size_t i = 0; i < COUNT_OF(made); i++) {
		TAKE(SA(&client, SET, MCMEMBER_RECORD, TO_CREATE, &asked), &made[i]);
		assert_memory_equal(made[i].mgid.raw, "\xff\x12\xa0\x1b", 4);
	}
	assert_that(made[0].mlid != made[1].mlid && group_count(&client) == 3);
}

TEST(group_goes_with_its_last_full_member)
{
	struct client client = sa_client(here);
	struct client other = sa_client(host_on("IBAL_NODE=far"));

	assert_that(record_of(join(&client, 1, FULL)).scope_state == (0x50 | FULL));
	assert_that(record_of(join(&client, 1, SEND_ONLY)).scope_state ==
		    (0x50 | FULL | SEND_ONLY));
	assert_that(record_of(join(&other, 1, SEND_ONLY)).mlid == FIRST_MLID);
	assert_that(record_of(leave(&client, 1, SEND_ONLY)).scope_state == (0x50 | FULL));
	assert_that(group_count(&other) == 2);
	assert_sa(leave(&client, 1, FULL), SUCCESS);
	assert_sa(leave(&other, 1, SEND_ONLY), REQ_INVALID);
	require_fresh_start(&other);
}

TEST(port_stays_a_member_until_its_last_process_leaves)
{
	struct client client = sa_client(here);
	struct client neighbour = sa_client(host_on(NULL));
	struct client stranger = sa_client(host_on("IBAL_NODE=far"));
	ib_member_rec_t asked = membership_of(&client, 1, FULL);
	struct answer members;

	assert_sa(join(&client, 1, FULL), SUCCESS);
	assert_sa(join(&neighbour, 1, FULL), SUCCESS);
	assert_sa(join(&stranger, 1, SEND_ONLY), SUCCESS);
	assert_that(count_of(SA(&client, GETTABLE, MCMEMBER_RECORD, IB_MCR_COMPMASK_MGID,
				&asked)) == 1);
	client.sm_key = CL_HTON64(1);
	members = SA(&client, GETTABLE, MCMEMBER_RECORD, IB_MCR_COMPMASK_MGID, &asked);
	assert_that(count_of(members) == 2);
	assert_memory_equal(&((ib_member_rec_t *)members.records)[1].port_gid, &stranger.gid, 16);

	assert_sa(leave(&client, 1, FULL), SUCCESS);
	assert_sa(leave(&client, 1, FULL), REQ_INVALID);
	assert_sa(SA(&client, GET, MCMEMBER_RECORD, TO_JOIN, &asked), SUCCESS);
	host_kill(neighbour.host);
	require_fresh_start(&stranger);
}

TEST(groups_last_to_the_limit_and_return_to_the_start)
{
	struct client client = sa_client(here);

	for (uint32_t group = 0; group < MAX_ENTRIES / 2; group++)
		assert_sa(join(&client, group, FULL), SUCCESS);
	assert_sa(join(&client, MAX_ENTRIES, FULL), NO_RESOURCES);
	assert_sa(join(&client, 0, FULL), SUCCESS);
	assert_that(group_count(&client) == 1 + MAX_ENTRIES / 2);
	for (uint32_t group = 0; group < MAX_ENTRIES / 2; group++)
		assert_sa(leave(&client, group, FULL), SUCCESS);
	require_fresh_start(&client);
}

struct churn {
	struct client client;
	uint64_t random;
	uint32_t rounds;
};

/* Whatever others do, the joins of a full member, and its leaves, must succeed. */
static ib_api_status_t churn_job(void *args)
{
	struct churn *churn = args;
	uint8_t states[4] = { 0 };

	for (uint32_t round = 0; round < churn->rounds + COUNT_OF(states); round++) {
		bool is_ending = round >= churn->rounds;
		uint32_t group =
			is_ending ? round - churn->rounds : random_below(&churn->random, 4);
		bool joins = !is_ending && random_below(&churn->random, 2);
		uint8_t state = joins ? FULL | (round & SEND_ONLY) : states[group];
		ib_member_rec_t record = membership_of(&churn->client, group, state);

		if (state &&
		    sa_status_of(&churn->client,
				 sa_packet(joins ? IB_MAD_METHOD_SET : IB_MAD_METHOD_DELETE,
					   IB_MAD_ATTR_MCMEMBER_RECORD, TO_CREATE, &record,
					   sizeof(record))))
			return IB_REMOTE_ERROR;
		states[group] = joins ? states[group] | state : 0;
	}
	return IB_SUCCESS;
}

TEST(processes_that_join_and_leave_at_once_return_to_the_start)
{
	struct churn churns[] = { { sa_client(host_on(NULL)), 1, 3000 },
				  { sa_client(host_on("IBAL_NODE=far")), 2, 3000 },
				  { sa_client(here), 3, 3000 } };

	for (size_t i = 0; i < COUNT_OF(churns); i++)
		host_begin(churns[i].client.host, churn_job, &churns[i], sizeof(*churns));
	for (size_t i = 0; i < COUNT_OF(churns); i++)
		assert_ok(host_finish(churns[i].client.host, &churns[i], sizeof(*churns)));
	require_fresh_start(&churns[2].client);
}

TEST(processes_killed_while_they_join_and_leave_leave_nothing)
{
	struct churn own = { sa_client(here), 1, 0 };
	ib_node_record_t any = { 0 };

	for (uint64_t seed = 0; seed < 12; seed++) {
		struct churn victim = { sa_client(host_on("IBAL_NODE=victim")), seed, INT32_MAX };

		host_begin(victim.client.host, churn_job, &victim, sizeof(victim));
		assert_soon(group_count(&own.client) > 1);
		own.rounds = 50 + random_below(&own.random, 200);
		assert_ok(churn_job(&own));
		host_kill(victim.client.host);
		/* Its node goes out of service last of all. */
		assert_soon(count_of(SA(&own.client, GETTABLE, NODE_RECORD, 0, &any)) == 3);
		assert_that(group_count(&own.client) == 1);
	}
	require_fresh_start(&own.client);
}
