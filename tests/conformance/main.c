/* What every adapter must do, tested on the first CA that IBAL_ADAPTERS yields. */
#include "runner.h"

int main(int argc, char **argv)
{
	return tests_main_with(SUITE_OWN_FABRIC | SUITE_ONE_PARTNER, "conformance", argc, argv);
}
