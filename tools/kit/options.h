/* Reads command-line options and their values. Every mistake ends the program with status 2. */
#pragma once

#include <getopt.h>
#include <stddef.h>
#include <stdint.h>

/* The `val` of options that several commands share. A command's own start at OPTION_OWN. */
enum {
	OPTION_HELP = 'h',
	OPTION_JSON = 256,
	OPTION_PARTNER,
	OPTION_DEVICE,
	OPTION_PORT,
	OPTION_GID,
	OPTION_OWN
};

/* clang-format off */
#define COMMON_OPTIONS \
	{ "help", no_argument, NULL, OPTION_HELP }, \
	{ "json", no_argument, NULL, OPTION_JSON }
/* clang-format on */

/* Returns the next option's `val`, or -1 after the last. For --help, prints `help` and exits. */
int option_next(int argc, char **argv, const struct option *options, const char *help);

/* After the last option: the one operand, or NULL if there is none. */
const char *option_operand(int argc, char **argv);
void option_no_operands(int argc, char **argv);

/* These read the last option's value. A number may end in K, M or G (powers of 1024). */
uint64_t option_number(const char *text, uint64_t min, uint64_t max);
uint64_t operand_number(const char *name, const char *text, uint64_t min, uint64_t max);
/* Returns the index of `text` in `names`, which ends with NULL. */
unsigned option_choice(const char *text, const char *const *names);

/* Cuts the next item off *list, in place. Returns NULL after the last. */
char *option_split(char **list, char separator);
