/* The SA client, against the embedded SA and against a scripted one. */
#include "process.h"
#include "runner.h"

int main(int argc, char **argv)
{
	process_set_env("IBAL_ADAPTERS", "soft");
	return tests_main_with(SUITE_OWN_FABRIC, "query", argc, argv);
}
