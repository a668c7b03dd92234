/* The access layer, on a mock adapter. */
#include "runner.h"

int main(int argc, char **argv)
{
	return tests_main("al", argc, argv);
}
