/* ibal fault: injects a fault into a running fabric. */
#include "commands.h"
#include "device.h"

#include <iba/ib_soft.h>
#include <stdlib.h>
#include <string.h>

enum {
	OPTION_NODE = OPTION_OWN,
	OPTION_DROP, /* from here on, those of "packets" */
	OPTION_REPEAT,
	OPTION_DELAY,
	OPTION_CORRUPT,
	OPTION_DELAY_US,
	OPTION_SEED,
};

static const char help[] =
	"Usage: ibal fault ACTION [OPTION...]\n"
	"\n"
	"Acts on the programs that are running on the software HCA's fabric, while it lasts.\n"
	"\n"
	"  port-down, port-up    take a port down, or bring it up\n"
	"  lid LID               give a port another LID\n"
	"  pkey INDEX P_KEY      change an entry of a port's P_Key table\n"
	"  remove                take the adapter away from a node's processes\n"
	"  restart-sa            make the subnet administrator forget its clients\n"
	"  packets               from now on, harm messages at these rates:\n"
	"      --drop PERCENT, --repeat PERCENT, --delay PERCENT, --corrupt PERCENT\n"
	"      --delay-us N      how long a delayed one is held (default 1000)\n"
	"      --seed N          the same seed gives the same fates (default 1)\n"
	"  fail N STATUS         make the Nth send request from now fail, as with REM_ACCESS_ERR\n"
	"  clear                 bring every port up, and end \"packets\" and \"fail\"\n"
	"\n"
	"  --node NAME           the node (default: IBAL_NODE's; for packets and fail, all)\n"
	"  --port N              its port (default 1)\n"
	"\n"
	"Example:\n"
	"  ibal fault packets --drop 5 --seed 7\n";

static const struct action {
	const char *name;
	ib_soft_fault_type_t type;
	int operands;
} actions[] = {
	{ "clear", IB_SOFT_FAULT_CLEAR, 0 },
	{ "port-down", IB_SOFT_FAULT_PORT_DOWN, 0 },
	{ "port-up", IB_SOFT_FAULT_PORT_UP, 0 },
	{ "lid", IB_SOFT_FAULT_LID, 1 },
	{ "pkey", IB_SOFT_FAULT_PKEY, 2 },
	{ "remove", IB_SOFT_FAULT_REMOVE, 0 },
	{ "restart-sa", IB_SOFT_FAULT_RESTART_SA, 0 },
	{ "packets", IB_SOFT_FAULT_PACKETS, 0 },
	{ "fail", IB_SOFT_FAULT_REQUEST, 2 },
};

static uint32_t rate_of(const char *text)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
		die_usage("a rate is a percentage from 0 to 100, not \"%s\"", text);
	return (uint32_t)(percent * (IB_SOFT_RATE_ALL / 100.0) + 0.5);
}

static ib_wc_status_t status_of(const char *text)
{
	for (ib_wc_status_t status = IB_WCS_SUCCESS + 1; status < IB_WCS_UNKNOWN; status++) {
		const char *name = ib_get_wc_status_str(status);

		if (!strcmp(text, name) || !strcmp(text, name + strlen("IB_WCS_")))
			return status;
	}
	die_usage("\"%s\" is no error of ib_wc_status_t, such as REM_ACCESS_ERR", text);
}

static void read_option(ib_soft_fault_t *fault, int option, const char *value)
{
	uint32_t *const rates[] = { &fault->drop, &fault->repeat, &fault->delay, &fault->corrupt };

	if (option == OPTION_NODE && strlen(value) >= sizeof(fault->node))
		die_usage("no node has so long a name");
	if (option == OPTION_NODE)
		memcpy(fault->node, value, strlen(value) + 1);
	else if (option == OPTION_PORT)
		fault->port_num = (uint8_t)option_number(value, 1, 2);
	else if (option == OPTION_DELAY_US)
		fault->delay_us = (uint32_t)option_number(value, 0, 60000000);
	else if (option == OPTION_SEED)
		fault->seed = option_number(value, 0, UINT32_MAX);
	else
		*rates[option - OPTION_DROP] = rate_of(value);
}

static void read_action(ib_soft_fault_t *fault, int count, char **words)
{
	const struct action *action = actions;

	if (!count)
		die_usage("name an action, such as \"port-down\"");
	while (strcmp(action->name, words[0]) != 0)
		if (++action == actions + COUNT_OF(actions))
			die_usage("unknown action \"%s\"", words[0]);
	if (count != 1 + action->operands)
		die_usage("\"%s\" takes %d value%s, not %d", action->name, action->operands,
			  action->operands == 1 ? "" : "s", count - 1);
	fault->type = action->type;
	if (fault->type == IB_SOFT_FAULT_LID) {
		fault->lid = cl_hton16((uint16_t)operand_number("LID", words[1], 2, 0xbfff));
	} else if (fault->type == IB_SOFT_FAULT_PKEY) {
		fault->pkey_index = (uint16_t)operand_number("INDEX", words[1], 0, 15);
		fault->pkey = cl_hton16((uint16_t)operand_number("P_KEY", words[2], 0, UINT16_MAX));
	} else if (fault->type == IB_SOFT_FAULT_REQUEST) {
		fault->nth = (uint32_t)operand_number("N", words[1], 1, UINT32_MAX);
		fault->status = status_of(words[2]);
	}
	if ((uint64_t)fault->drop + fault->repeat + fault->delay + fault->corrupt >
	    IB_SOFT_RATE_ALL)
		die_usage("the rates add up to more than 100%%");
}

/* A fabric lasts only while it has a process, and a fault with it. */
static bool is_alone(ib_ca_handle_t h_ca)
{
	uint32_t count;
	ib_soft_entry_t *entries = device_list_fabric(h_ca, &count);
	uint32_t processes = 0;

	for (uint32_t i = 0; i < count; i++)
		processes += entries[i].type == IB_SOFT_ENTRY_PROCESS;
	free(entries);
	return processes <= 1;
}

static ib_ca_handle_t open_soft(const struct device_list *list)
{
	ib_ca_handle_t h_ca;

	for (const struct ca *ca = list->cas; ca < list->cas + list->count; ca++) {
		if (ca_is_on_soft_fabric(ca)) {
			must(ib_open_ca(list->h_al, ca->attr->ca_guid, NULL, NULL, &h_ca),
			     "open the device");
			return h_ca;
		}
	}
	die("faults are for the software HCA's fabric; set IBAL_ADAPTERS=soft, and not IBAL_ROCE");
}

void fault_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, OPTION_HELP },
		{ "node", required_argument, NULL, OPTION_NODE },
		{ "port", required_argument, NULL, OPTION_PORT },
		{ "drop", required_argument, NULL, OPTION_DROP },
		{ "repeat", required_argument, NULL, OPTION_REPEAT },
		{ "delay", required_argument, NULL, OPTION_DELAY },
		{ "corrupt", required_argument, NULL, OPTION_CORRUPT },
		{ "delay-us", required_argument, NULL, OPTION_DELAY_US },
		{ "seed", required_argument, NULL, OPTION_SEED },
		{ 0 },
	};
	ib_soft_fault_t fault = { .port_num = 1, .delay_us = 1000, .seed = 1 };
	bool has_packet_options = false;
	struct device_list list;
	ib_api_status_t status;
	ib_ca_handle_t h_ca;

	for (int option; (option = option_next(argc, argv, options, help)) != -1;) {
		read_option(&fault, option, optarg);
		has_packet_options |= option >= OPTION_DROP;
	}
	read_action(&fault, argc - optind, argv + optind);
	if (has_packet_options && fault.type != IB_SOFT_FAULT_PACKETS)
		die_usage("--delay-us, --seed and rates go with \"packets\"");

	device_list_open(&list);
	h_ca = open_soft(&list);
	if (is_alone(h_ca))
		die("no program is running on this fabric; start one first, with the same "
		    "IBAL_FABRIC");
	status = ib_soft_inject(h_ca, &fault);
	if (status == IB_NOT_FOUND)
		die("the fabric has no node \"%s\"; \"ibal devices\" lists them", fault.node);
	must(status, "inject the fault");
	device_list_close(&list);
}
