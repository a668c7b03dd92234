/* Writes JSON to standard output, one object a line. */
#include "json.h"

#include "format.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool needs_comma;

/* One byte that is not UTF-8 would make a reader refuse the whole line. */
static void quote(const char *text)
{
	const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);

	putchar('"');
	for (size_t length; at < end; at += length ? length : 1) {
		length = utf8_length(at, (size_t)(end - at));
		if (!length)
			fputs("\\ufffd", stdout);
		else if (*at == '"' || *at == '\\')
			printf("\\%c", *at);
		else if (*at < ' ')
			printf("\\u%04x", *at);
		else
			fwrite(at, 1, length, stdout);
	}
	putchar('"');
}

static void start_value(const char *key)
{
	if (needs_comma)
		putchar(',');
	needs_comma = true;
	if (key) {
		quote(key);
		putchar(':');
	}
}

static void open_bracket(const char *key, char bracket)
{
	start_value(key);
	putchar(bracket);
	needs_comma = false;
}

static void close_bracket(char bracket)
{
	putchar(bracket);
	needs_comma = true;
}

void json_begin(void)
{
	open_bracket(NULL, '{');
}

void json_end(void)
{
	puts("}");
	needs_comma = false;
}

void json_object(const char *key)
{
	open_bracket(key, '{');
}

void json_object_end(void)
{
	close_bracket('}');
}

void json_array(const char *key)
{
	open_bracket(key, '[');
}

void json_array_end(void)
{
	close_bracket(']');
}

void json_text(const char *key, const char *text)
{
	start_value(key);
	quote(text);
}

void json_uint(const char *key, uint64_t value)
{
	start_value(key);
	printf("%" PRIu64, value);
}

void json_bool(const char *key, bool value)
{
	start_value(key);
	fputs(value ? "true" : "false", stdout);
}

void json_real(const char *key, double value)
{
	start_value(key);
	if (value >= -DBL_MAX && value <= DBL_MAX)
		printf("%.6g", value);
	else
		fputs("null", stdout);
}
