/* Reads command-line options and their values. */
#include "options.h"

#include "message.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *current = "";

int option_next(int argc, char **argv, const struct option *options, const char *help)
{
	int index = 0;

	opterr = 0;
	int option = getopt_long(argc, argv, ":h", options, &index);

	if (option == OPTION_HELP) {
		fputs(help, stdout);
		flush_results();
		exit(EXIT_SUCCESS);
	}
	if (option == ':' && !strchr(argv[optind - 1], '='))
		die_usage("%s needs a value", argv[optind - 1]);
	if (option == '?' && optopt > 0 && optopt < OPTION_JSON && optopt != OPTION_HELP)
		die_usage("unknown option \"-%c\"", optopt);
	if (option == '?' || option == ':')
		die_usage("unknown option \"%s\"", argv[optind - 1]);
	current = options[index].name;
	return option;
}

const char *option_operand(int argc, char **argv)
{
	const char *operand = optind < argc ? argv[optind++] : NULL;

	option_no_operands(argc, argv);
	return operand;
}

void option_no_operands(int argc, char **argv)
{
	if (optind < argc)
		die_usage("unexpected argument \"%s\"", argv[optind]);
}

static uint64_t number(const char *dashes, const char *name, const char *text, uint64_t min,
		       uint64_t max)
{
	static const char suffixes[] = "KMG";
	char *end;
	uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	const char *suffix = *end ? strchr(suffixes, toupper((unsigned char)*end)) : NULL;
	int shift = suffix ? 10 * (int)(suffix - suffixes + 1) : 0;

	if (!isdigit((unsigned char)*text) || end[suffix ? 1 : 0] || value > max >> shift ||
	    value << shift < min)
		die_usage("%s%s takes a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", dashes,
			  name, min, max, text);
	return value << shift;
}

uint64_t option_number(const char *text, uint64_t min, uint64_t max)
{
	return number("--", current, text, min, max);
}

uint64_t operand_number(const char *name, const char *text, uint64_t min, uint64_t max)
{
	return number("", name, text, min, max);
}

unsigned option_choice(const char *text, const char *const *names)
{
	char all[256] = "";

	for (unsigned i = 0; names[i]; i++) {
		size_t used = strlen(all);
		const char *joint = names[i + 1] ? ", " : " or ";

		if (!strcmp(text, names[i]))
			return i;
		snprintf(all + used, sizeof(all) - used, "%s%s", i ? joint : "", names[i]);
	}
	die_usage("--%s takes %s, not \"%s\"", current, all, text);
}

char *option_split(char **list, char separator)
{
	char *item = *list;
	char *end = item ? strchr(item, separator) : NULL;

	if (end)
		*end++ = '\0';
	*list = end;
	return item;
}
