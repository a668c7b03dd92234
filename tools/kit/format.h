/* Values as people read them. The text lasts to the end of the expression that asks for it. */
#pragma once

#include <iba/ib_types.h>

struct text {
	char text[48];
};

struct text format_guid(ib_net64_t guid);
/* "LID 2" */
struct text format_lid(ib_net16_t lid);
struct text format_gid(const ib_gid_t *gid);
/* "100 B" or "64 KiB": never rounded. */
struct text format_size(uint64_t bytes);
/* "1,234,567" */
struct text format_count(uint64_t count);
/* These keep three digits: "71.2 ns", "1.80 us"; "13.5 GB/s" for the unit "B/s". */
struct text format_time(double ns);
struct text format_rate(double per_second, const char *unit);

/* The length of the UTF-8 character in the next `room` bytes, or 0 if it is broken. */
size_t utf8_length(const uint8_t *text, size_t room);
