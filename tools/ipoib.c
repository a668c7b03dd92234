/* ibal ipoib: runs an IPoIB interface until a signal comes. */
#include "commands.h"
#include "device.h"
#include "ipoib/interface.h"
#include "ipoib/report.h"

#include <errno.h>
#include <net/if.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

static const char help[] =
	"Usage: ibal ipoib [--name NAME] [--mode datagram|connected] [--pkey P] [OPTION...]\n"
	"       ibal ipoib --show [--name NAME] [--json]\n"
	"\n"
	"Makes a network interface that carries IP over InfiniBand, and runs it until a signal\n"
	"comes. It needs CAP_NET_ADMIN, which \"unshare -rn\" gives.\n"
	"\n"
	"  --name NAME        the interface's name (default: ib0)\n"
	"  --mode MODE        datagram (the default), or connected, with an MTU of 65520\n"
	"  --pkey P           the partition, such as 0x8001 (default: the port's first)\n"
	"  --device NAME      use this device (default: the first with an InfiniBand port)\n"
	"  --port N           use this port of it (default: the first active one, or the first)\n"
	"  --show             print a running interface's neighbours, groups and counters\n"
	"  --json             with --show: as one object\n"
	"\n"
	"Example:\n"
	"  IBAL_NODE=a ibal ipoib --name ib0 &\n"
	"  ip address add 10.0.0.1/24 dev ib0\n";

struct settings {
	const char *name;
	struct device_choice device;
	ib_net16_t pkey;
	bool is_connected, show, json, has_run_options;
};

static const char *read_name(const char *text)
{
	if (!*text || strlen(text) >= IFNAMSIZ || strpbrk(text, "/:% \t\n\v\f\r") ||
	    !strcmp(text, ".") || !strcmp(text, ".."))
		die_usage("--name takes 1 to %d characters, and no /, :, %% or space",
			  IFNAMSIZ - 1);
	return text;
}

static ib_net16_t read_pkey(const char *text)
{
	char *end;
	unsigned long pkey = strtoul(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	if (*end || pkey > UINT16_MAX || !(pkey & 0x7fff))
		die_usage("--pkey takes a P_Key, such as 0x8001; \"%s\" is none", text);
	return cl_hton16((uint16_t)pkey);
}

static struct settings read_settings(int argc, char **argv)
{
	enum {
		OPTION_NAME = OPTION_OWN,
		OPTION_MODE,
		OPTION_PKEY,
		OPTION_SHOW
	};
	static const struct option options[] = {
		COMMON_OPTIONS,
		{ "name", required_argument, NULL, OPTION_NAME },
		{ "mode", required_argument, NULL, OPTION_MODE },
		{ "pkey", required_argument, NULL, OPTION_PKEY },
		{ "device", required_argument, NULL, OPTION_DEVICE },
		{ "port", required_argument, NULL, OPTION_PORT },
		{ "show", no_argument, NULL, OPTION_SHOW },
		{ 0 },
	};
	static const char *const modes[] = { "datagram", "connected", NULL };
	struct settings settings = { .name = "ib0" };

	for (int option; (option = option_next(argc, argv, options, help)) != -1;) {
		if (option == OPTION_NAME)
			settings.name = read_name(optarg);
		else if (option == OPTION_SHOW)
			settings.show = true;
		else if (option == OPTION_JSON)
			settings.json = true;
		else
			settings.has_run_options = true;
		if (option == OPTION_MODE)
			settings.is_connected = option_choice(optarg, modes);
		else if (option == OPTION_PKEY)
			settings.pkey = read_pkey(optarg);
		else if (option == OPTION_DEVICE || option == OPTION_PORT)
			device_option(&settings.device, option, optarg);
	}
	option_no_operands(argc, argv);
	if (settings.show && settings.has_run_options)
		die_usage("--show goes only with --name and --json");
	if (settings.json && !settings.show)
		die_usage("--json goes only with --show");
	return settings;
}

/* A port that is down will do, since the interface follows it. */
static ib_net64_t choose_port(const struct device_list *list, const struct device_choice *choice)
{
	ib_net64_t first = 0;

	for (const struct ca *ca = list->cas; ca < list->cas + list->count; ca++) {
		if (choice->name && strcmp(choice->name, ca->info.device) != 0)
			continue;
		for (unsigned i = 0; i < ca->attr->num_ports; i++) {
			const ib_port_attr_t *port = &ca->attr->p_port_attr[i];

			if (port->transport != RDMA_TRANSPORT_IB ||
			    (choice->port_num && choice->port_num != port->port_num))
				continue;
			if (port->link_state == IB_LINK_ACTIVE)
				return port->port_guid;
			first = first ? first : port->port_guid;
		}
	}
	if (!first)
		die("there is no %sInfiniBand port, and RoCE carries IP by itself; see \"ibal "
		    "devices\"",
		    choice->name || choice->port_num ? "such " : "");
	return first;
}

static int catch_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* A blocked signal comes even if it is ignored, as this one is under nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* A reader of our messages that goes away must not take the network with it. */
	signal(SIGPIPE, SIG_IGN);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		die("cannot catch signals: %s", strerror(errno));
	return fd;
}

static void serve(const struct settings *settings)
{
	struct interface_config config = { .name = settings->name,
					   .pkey = settings->pkey,
					   .is_connected = settings->is_connected };
	struct device_list list;

	/* Before the library starts a thread, which must not take these signals. */
	config.signals = catch_signals();
	device_list_open(&list);
	config.h_al = list.h_al;
	config.port_guid = choose_port(&list, &settings->device);
	interface_run(&config);
	device_list_close(&list);
}

void ipoib_main(int argc, char **argv)
{
	struct settings settings = read_settings(argc, argv);

	if (settings.show)
		report_show(settings.name, settings.json);
	else
		serve(&settings);
}
