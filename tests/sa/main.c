/* The software HCA's management side. */
#include "process.h"
#include "runner.h"

int main(int argc, char **argv)
{
	process_set_env("IBAL_ADAPTERS", "soft");
	process_set_env("IBAL_NODE", "home");
	return tests_main_with(SUITE_OWN_FABRIC, "sa", argc, argv);
}
