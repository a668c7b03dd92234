/* Values as people read them. */
#include "format.h"

#include "message.h"

#include <inttypes.h>

#ifdef _WIN32
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#endif

struct text format_guid(ib_net64_t guid)
{
	uint64_t value = cl_ntoh64(guid);
	struct text out;

	snprintf(out.text, sizeof(out.text), "%04x:%04x:%04x:%04x", (uint16_t)(value >> 48),
		 (uint16_t)(value >> 32), (uint16_t)(value >> 16), (uint16_t)value);
	return out;
}

struct text format_gid(const ib_gid_t *gid)
{
	struct text out = { "" };

	inet_ntop(AF_INET6, gid->raw, out.text, sizeof(out.text));
	return out;
}

struct text format_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	struct text out;
	size_t unit = 0;

	for (; bytes && bytes % 1024 == 0 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1024;
	snprintf(out.text, sizeof(out.text), "%" PRIu64 " %s", bytes, units[unit]);
	return out;
}

struct text format_count(uint64_t count)
{
	struct text out = { "" };
	char digits[24], *at = out.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	return out;
}

static struct text scale(double value, const char *const prefixes[4], const char *unit)
{
	struct text out;
	size_t step = 0;

	for (; value >= 999.5 && step < 3; step++)
		value /= 1000;
	snprintf(out.text, sizeof(out.text), "%.*f %s%s", (value < 99.95) + (value < 9.995), value,
		 prefixes[step], unit);
	return out;
}

struct text format_time(double ns)
{
	return scale(ns, (const char *const[]){ "n", "u", "m", "" }, "s");
}

struct text format_rate(double per_second, const char *unit)
{
	return scale(per_second, (const char *const[]){ "", "k", "M", "G" }, unit);
}

struct text format_lid(ib_net16_t lid)
{
	struct text result;

	snprintf(result.text, sizeof(result.text), "LID %u", cl_ntoh16(lid));
	return result;
}

size_t utf8_length(const uint8_t *text, size_t room)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = *text >= 0xf0 ? 4 : 2 + (*text >= 0xe0);
	uint32_t code = *text & (0xffU >> length);

	if (*text < 0xc0)
		return *text < 0x80;
	for (size_t i = 1; i < length; i++) {
		if (i == room || text[i] >> 6 != 2)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= least[length] && code <= 0x10ffff && code >> 11 != 0x1b ? length : 0;
}
