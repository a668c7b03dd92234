/* What the software HCA promises beyond the conformance suite. */
#include "process.h"
#include "runner.h"

int main(int argc, char **argv)
{
	process_set_env("IBAL_ADAPTERS", "soft");
	return tests_main_with(SUITE_OWN_FABRIC, "soft", argc, argv);
}
