/* ibal sa: shows the subnet administrator's nodes, paths, groups and services. */
#include "commands.h"
#include "device.h"
#include "json.h"
#include "sa_tables.h"

#include <complib/cl_math.h>
#include <string.h>

#define TIMEOUT_MS 1000
#define RETRIES 2
#define LAST_LID 0xfffe

/* clang-format off */
static const char help[] =
	"Usage: ibal sa [nodes|paths|groups|services] [OPTION...]\n"
	"\n"
	"Shows one of the subnet administrator's tables, or all four. Paths start at this port.\n"
	"\n"
	"  --lid N            only the node, path or group with this LID; 0x starts hexadecimal\n"
	"  --device NAME      use this device (default: the first with an active port)\n"
	"  --port N           use this port of it (default: the first active one)\n"
	"  --json             one object a record\n"
	"\n"
	"Example:\n"
	"  ibal sa paths --lid 1\n";
/* clang-format on */

struct settings {
	struct device_choice choice;
	ib_net16_t lid;
	bool json;
};

union record {
	ib_node_record_t node;
	ib_path_rec_t path;
	ib_member_rec_t group;
	ib_service_record_t service;
};

static ib_net64_t narrow(size_t table, const struct device *device, ib_net16_t lid,
			 union record *wanted)
{
	switch (table) {
	case SA_NODES:
		wanted->node.lid = lid;
		return lid ? IB_NR_COMPMASK_LID : 0;
	case SA_PATHS:
		wanted->path.sgid = device->port->p_gid_table[0];
		wanted->path.dlid = lid;
		wanted->path.num_path = 1;
		return IB_PR_COMPMASK_SGID | IB_PR_COMPMASK_NUMBPATH |
		       (lid ? IB_PR_COMPMASK_DLID : 0);
	case SA_GROUPS:
		wanted->group.mlid = lid;
		return lid ? IB_MCR_COMPMASK_MLID : 0;
	default:
		return 0;
	}
}

static void AL_API keep(ib_query_rec_t *result)
{
	*(ib_query_rec_t *)result->query_context = *result;
}

static ib_query_rec_t fetch(size_t index, const struct device *device, ib_net16_t lid)
{
	const struct sa_table *table = &sa_tables[index];
	ib_query_rec_t result = { 0 };
	union record wanted;
	ib_user_query_t query = {
		.method = IB_MAD_METHOD_GETTABLE,
		.attr_id = table->attr_id,
		.attr_size = table->size,
		.p_attr = &wanted,
	};
	const ib_query_req_t req = {
		.query_type = IB_QUERY_USER_DEFINED,
		.p_query_input = &query,
		.port_guid = device->port->port_guid,
		.timeout_ms = TIMEOUT_MS,
		.retry_cnt = RETRIES,
		.flags = IB_FLAGS_SYNC,
		.query_context = &result,
		.pfn_query_cb = keep,
	};
	const ib_sa_mad_t *answer;

	memset(&wanted, 0, sizeof(wanted));
	query.comp_mask = narrow(index, device, lid, &wanted);
	must(ib_query(device->list.h_al, &req, NULL), "ask the SA");
	if (result.status == IB_TIMEOUT)
		die("the SA at LID %u does not answer; is its subnet manager running?",
		    cl_ntoh16(device->port->sm_lid));
	if (!result.p_result_mad) {
		must(result.status, "get the SA's answer");
		die("the SA's answer is missing");
	}
	answer = ib_get_mad_buf(result.p_result_mad);
	if (answer->status && answer->status != IB_SA_MAD_STATUS_NO_RECORDS)
		die("the SA refuses to list its %s, with status 0x%04x", table->name,
		    cl_ntoh16(answer->status));
	if (result.status == IB_ERROR ||
	    (result.result_cnt && ib_get_attr_size(answer->attr_offset) < table->size))
		die("the SA's answer does not hold %s", table->name);
	return result;
}

static void print_json(const struct sa_table *table, const ib_query_rec_t *result)
{
	struct cell cells[SA_MAX_COLUMNS];

	for (uint32_t row = 0; row < result->result_cnt; row++) {
		table->fill(ib_get_query_result(result->p_result_mad, row), cells);
		json_begin();
		json_text("record", table->record);
		for (size_t i = 0; table->columns[i].key; i++) {
			if (!cells[i].is_number)
				json_text(table->columns[i].key, cells[i].text);
			else if (cells[i].number == (double)(uint64_t)cells[i].number)
				json_uint(table->columns[i].key, (uint64_t)cells[i].number);
			else
				json_real(table->columns[i].key, cells[i].number);
		}
		json_end();
	}
}

static void print_cell(const struct sa_table *table, size_t column, const char *text, size_t width)
{
	if (table->columns[column + 1].key)
		printf("%-*s  ", (int)width, text);
	else
		puts(text);
}

static void print_table(const struct sa_table *table, const ib_query_rec_t *result)
{
	struct cell cells[SA_MAX_COLUMNS];
	size_t widths[SA_MAX_COLUMNS], columns = 0;

	for (; table->columns[columns].key; columns++)
		widths[columns] = strlen(table->columns[columns].heading);
	for (uint32_t row = 0; row < result->result_cnt; row++) {
		table->fill(ib_get_query_result(result->p_result_mad, row), cells);
		for (size_t i = 0; i < columns; i++)
			widths[i] = MAX(widths[i], strlen(cells[i].text));
	}
	for (size_t i = 0; i < columns; i++)
		print_cell(table, i, table->columns[i].heading, widths[i]);
	for (uint32_t row = 0; row < result->result_cnt; row++) {
		table->fill(ib_get_query_result(result->p_result_mad, row), cells);
		for (size_t i = 0; i < columns; i++)
			print_cell(table, i, cells[i].text, widths[i]);
	}
}

/* False if the table is incomplete. */
static bool show(size_t index, const struct device *device, const struct settings *settings)
{
	const struct sa_table *table = &sa_tables[index];
	ib_query_rec_t result = fetch(index, device, settings->lid);
	bool is_cut = ib_query_result_is_cut(&result);

	(settings->json ? print_json : print_table)(table, &result);
	flush_results();
	if (is_cut)
		note("the table of %s is cut short, because this fabric has no RMPP%s", table->name,
		     index == SA_SERVICES ? "" : "; --lid shows any one record");
	ib_put_mad(result.p_result_mad);
	return !is_cut;
}

/* Gives the table that is named, or SA_TABLES for all. */
static size_t read_options(int argc, char **argv, struct settings *settings)
{
	static const struct option options[] = {
		COMMON_OPTIONS,
		{ "device", required_argument, NULL, OPTION_DEVICE },
		{ "port", required_argument, NULL, OPTION_PORT },
		{ "lid", required_argument, NULL, OPTION_OWN },
		{ 0 },
	};
	const char *name;
	size_t index = 0;

	for (int option; (option = option_next(argc, argv, options, help)) != -1;) {
		if (option == OPTION_JSON)
			settings->json = true;
		else if (option == OPTION_OWN)
			settings->lid = cl_hton16((uint16_t)option_number(optarg, 1, LAST_LID));
		else
			device_option(&settings->choice, option, optarg);
	}
	name = option_operand(argc, argv);
	while (index < SA_TABLES && !(name && !strcmp(name, sa_tables[index].name)))
		index++;
	if (name && index == SA_TABLES)
		die_usage("there is no table \"%s\"; name nodes, paths, groups or services", name);
	if (settings->lid && index >= SA_SERVICES)
		die_usage("--lid needs one of the tables nodes, paths and groups");
	return index;
}

void sa_main(int argc, char **argv)
{
	struct settings settings = { 0 };
	size_t chosen = read_options(argc, argv, &settings);
	struct device device;
	bool is_whole = true;

	device_open(&device, &settings.choice);
	if (device.port->transport != RDMA_TRANSPORT_IB)
		die("port %u of %s is Ethernet, and only InfiniBand has an SA",
		    device.port->port_num, device.ca->info.device);
	for (size_t i = 0; i < SA_TABLES; i++) {
		if (chosen == SA_TABLES && !settings.json)
			printf("%s%s:\n", i ? "\n" : "", sa_tables[i].name);
		if (chosen == SA_TABLES || chosen == i)
			is_whole &= show(i, &device, &settings);
	}
	device_close(&device);
	if (!is_whole)
		die_quietly();
}
