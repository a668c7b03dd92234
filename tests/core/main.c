/* complib, and the checksums. */
#include "runner.h"

int main(int argc, char **argv)
{
	return tests_main("core", argc, argv);
}
