/* The ibal command: finds the subcommand and runs it. */
#include "commands.h"
#include "message.h"

#include <string.h>

#define LIST_COMMAND(name, summary) { #name, summary, name##_main },

static const struct command {
	const char *name, *summary;
	void (*run)(int argc, char **argv);
} commands[] = { COMMANDS(LIST_COMMAND) };

static void print_help(void)
{
	puts("Usage: ibal COMMAND [OPTION...]\n\nCommands:");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-10s%s\n", commands[i].name, commands[i].summary);
	puts("\n\"ibal COMMAND --help\" tells more. IBAL_ADAPTERS=soft chooses the software HCA,\n"
	     "and IBAL_LOG=debug says why a call failed.\n\nExample:\n  ibal pingpong");
}

static const struct command *find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(name, commands[i].name))
			return &commands[i];
	if (!strcmp(name, "replay"))
		die("this build has no replay command, which needs Linux and libpcap");
	if (!strcmp(name, "ipoib"))
		die("the ipoib command needs Linux; on Windows, IPoIB is a driver");
	if (!strcmp(name, "run"))
		die("the run command needs Linux, as do the libraries that it stands in for");
	die_usage("unknown command \"%s\"", name);
}

int main(int argc, char **argv)
{
	static char help_option[] = "--help";

	if (argc < 2)
		die_usage("name a command, such as \"pingpong\"");
	if (argc == 3 && !strcmp(argv[1], "help")) {
		argv[1] = argv[2];
		argv[2] = help_option;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help();
	} else if (!strcmp(argv[1], "--version")) {
		puts("ibal " IBAL_VERSION);
	} else {
		const struct command *command = find(argv[1]);

		message_set_name("ibal %s", command->name);
		command->run(argc - 1, argv + 1);
	}
	flush_results();
	return 0;
}
