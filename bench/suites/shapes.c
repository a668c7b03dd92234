/* What each departure from the plainest stream of sends costs. */
#include "crowd.h"

/* clang-format off */
#define CASE(name_, unit_, size_, ...) \
	{ .name = (name_), .unit = UNIT_##unit_, .size = (size_), \
	  .ours = { &crowd_driver, &(const struct crowd){ __VA_ARGS__ } }, \
	  .peer = { &crowd_driver, &(const struct crowd){ 0 } } }

static const struct bench_case cases[] = {
	CASE("odd-13", RATE, 8, .odd_bytes = 5),
	CASE("odd-1025", BANDWIDTH, KIB, .odd_bytes = 1),
	CASE("odd-65537", BANDWIDTH, 64 * KIB, .odd_bytes = 1),
	CASE("unaligned-2k", BANDWIDTH, 2 * KIB, .skew = 7),
	CASE("unaligned-64k", BANDWIDTH, 64 * KIB, .skew = 7),
	CASE("2-segments-32", RATE, 32, .more_segments = 1),
	CASE("4-segments-2k", BANDWIDTH, 2 * KIB, .more_segments = 3),
	CASE("32-segments-64k", BANDWIDTH, 64 * KIB, .more_segments = 31),
	CASE("srq-8", RATE, 8, .srq = true),
	CASE("srq-2k", BANDWIDTH, 2 * KIB, .srq = true),
	CASE("srq-64k", BANDWIDTH, 64 * KIB, .srq = true),
	CASE("ud-8", RATE, 8, .datagram = true),
	CASE("ud-2k", BANDWIDTH, 2 * KIB, .datagram = true),
	CASE("2-pollers-8", RATE, 8, .more_pollers = 1),
	CASE("4-pollers-8", RATE, 8, .more_pollers = 3),
	CASE("8-senders-8", RATE, 8, .more_senders = 7),
	CASE("64-senders-8", RATE, 8, .more_senders = 63),
	CASE("8-senders-64k", BANDWIDTH, 64 * KIB, .more_senders = 7),
	CASE("8-senders-srq-8", RATE, 8, .more_senders = 7, .srq = true),
	CASE("callback-8", RATE, 8, .callback = true),
	CASE("callback-64k", BANDWIDTH, 64 * KIB, .callback = true),
};
/* clang-format on */

SUITE(shapes, cases)
