/* Many kills on one fabric, of senders, receivers, and programs anywhere in their lives. */
#include "folder.h"
#include "random.h"
#include "segments.h"
#include "victim.h"
#include "visit.h"

#include <iba/ib_soft.h>
#include <stdlib.h>
#include <string.h>

#define KILLS 40
/* Longer than a visit takes, so that every part of one is hit. */
#define VISIT_US 12000

struct holdings {
	uint32_t entries, groups, files;
	uint32_t keys;	  /* that any process offers to its peers */
	uint32_t hazards; /* keys that a peer holds on to, as it does in mid-copy */
	uint32_t
		mappings; /* that this process has of key tables and memory whose files have gone */
};

static ib_api_status_t endless_visits_job(void *args)
{
	while (visit() == IB_SUCCESS)
		;
	exit(EXIT_FAILURE);
}

static ib_api_status_t visit_job(void *args)
{
	return visit();
}

/* A visitor joins the fabric, creates a group, serves its own SA requests and leaves again. */
static void kill_a_visitor(struct host *bystander, uint64_t *random)
{
	struct host *victim = host_start(&(struct launch){ 0 });
	uint64_t end_us;
	char none = 0;

	test_case("a visitor");
	require_ok(HOST_CALL(victim, visit_job, &none));
	host_begin(victim, endless_visits_job, &none, sizeof(none));
	host_begin(bystander, visit_job, &none, sizeof(none));
	for (end_us = cl_get_time_stamp() + random_below(random, VISIT_US);
	     cl_get_time_stamp() < end_us;)
		process_yield();
	host_kill(victim);
	require_ok(host_finish(bystander, &none, sizeof(none)));
}

static void kill_someone(struct host *bystander, uint64_t *random)
{
	uint32_t role = random_below(random, 4);
	ib_wr_type_t type = WR_SEND + random_below(random, 3);
	size_t size = random_size(random, 17);

	if (role >= 2) {
		kill_a_visitor(bystander, random);
		return;
	}
	here = host_open();
	host_make_impatient(here);
	here->config.shared_memory = random_below(random, 2);
	there->config.shared_memory = random_below(random, 2);
	if (role)
		kill_the_target(type, size, random_below(random, 2), random);
	else
		kill_the_requester(type, size, random);
	host_close(here);
}

static void AL_API count_groups(ib_query_rec_t *record)
{
	*(uint32_t *)(uintptr_t)record->query_context = record->result_cnt;
	if (record->p_result_mad)
		ib_put_mad(record->p_result_mad);
}

static void count_keys(struct segment *segment, void *context)
{
	struct holdings *holdings = context;

	for (uint32_t i = 0; i < segment->counts[TABLE_KEYS]; i++)
		holdings->keys += segment->keys[i].key != 0;
	for (uint32_t i = 0; i < segment->counts[TABLE_TENANCIES]; i++)
		holdings->hazards += segment->tenancies[i].hazard != 0;
}

static uint32_t count_dead_mappings(const char *folder)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	uint32_t count = 0;
	char line[KIB];

	require(maps, "cannot read our own mappings");
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, folder) && strstr(line, "(deleted)");
	(void)fclose(maps);
	return count;
}

static struct holdings holdings_of(const struct host *host, struct host *bystander,
				   const char *folder)
{
	const ib_user_query_t groups = { .method = IB_MAD_METHOD_GETTABLE,
					 .attr_id = IB_MAD_ATTR_MCMEMBER_RECORD,
					 .attr_size = sizeof(ib_member_rec_t) };
	struct holdings holdings = { 0 };
	const ib_query_req_t query = {
		IB_QUERY_USER_DEFINED, &groups,	    host_port(host)->attr.port_guid,
		PATIENCE_MS,	       0,	    IB_FLAGS_SYNC,
		&holdings.groups,      count_groups
	};
	char none = 0;

	/* Whoever comes next clears up after the dead. */
	require_ok(HOST_CALL(bystander, visit_job, &none));
	require_ok(ib_query(host->ca.h_al, &query, NULL));
	ib_soft_list(host->ca.h_ca, NULL, &holdings.entries);
	holdings.files = (uint32_t)folder_count(folder);
	holdings.mappings = count_dead_mappings(folder);
	segments_visit(folder, count_keys, &holdings);
	return holdings;
}

static bool is_same(struct holdings a, struct holdings b)
{
	test_case("%u entries, %u groups, %u files, %u keys, %u hazards and %u mappings, of %u, "
		  "%u, %u, %u, %u and %u",
		  a.entries, a.groups, a.files, a.keys, a.hazards, a.mappings, b.entries, b.groups,
		  b.files, b.keys, b.hazards, b.mappings);
	return !memcmp(&a, &b, sizeof(a));
}

BARE_TEST(survivors_carry_on_and_nothing_is_left)
{
	const char *seed = getenv("IBAL_TEST_SEED");
	uint64_t random = seed ? strtoull(seed, NULL, 0) : 1;
	const char *folder = fabric_in_new_folder();
	struct host *resident, *bystander;
	struct holdings before;
	struct pair lasting;

	print_message("IBAL_TEST_SEED=%llu\n", (unsigned long long)random);
	resident = host_open();
	there = host_spawn(&(struct launch){ 0 });
	bystander = host_start(&(struct launch){ 0 });
	lasting = pair_between(resident, there, IB_QPT_RELIABLE_CONN);
	assert_traffic_flows(&lasting);
	before = holdings_of(resident, bystander, folder);
	assert_that(before.entries && before.groups && before.files && before.keys);
	assert_that(!before.hazards && !before.mappings);

	for (int i = 0; i < KILLS; i++) {
		kill_someone(bystander, &random);
		there->config.shared_memory = false;
		assert_traffic_flows(&lasting);
	}
	/* Each check of the lasting connection has left as many regions as the first did. */
	before.keys *= 1 + KILLS;
	assert_soon(is_same(holdings_of(resident, bystander, folder), before));
}
