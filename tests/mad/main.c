/* The MAD layer and RMPP. */
#include "runner.h"

int main(int argc, char **argv)
{
	return tests_main_with(SUITE_OWN_FABRIC, "mad", argc, argv);
}
