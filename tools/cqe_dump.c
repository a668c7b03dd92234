/*
 * Reads dumps as programs print them: 32-bit words or bytes, after any prefix, with or without
 * offsets and a text column.
 */
#include "cqe_dump.h"

#include "message.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define ROW 16
#define SMALLEST_ENTRY 32
#define MLX5_ENTRY 64
#define WORD_DIGITS 8
#define HEX_DIGITS "0123456789abcdef"
#define SEPARATORS " \t,;"
#define ESCAPE 0x1b
#define NO_OFFSET SIZE_MAX

struct growing {
	char *characters;
	size_t length, room;
};

/* Groups of digits of one width, with only separators between them. */
struct run {
	const char *start, *end;
	size_t width, groups;
	size_t offset; /* as the line gives it */
};

struct reader {
	struct dump dump;
	struct growing bytes;
	size_t entry_size, next_offset;
	bool interrupted; /* other lines have come between its rows */
	bool after_mlx5, after_requests;
	void (*found)(const struct dump *dump, void *context);
	void *context;
};

static void append(struct growing *buffer, char character)
{
	if (buffer->length == buffer->room) {
		buffer->room = buffer->room * 2 + 256;
		buffer->characters = realloc(buffer->characters, buffer->room);
		if (!buffer->characters)
			die("out of memory");
	}
	buffer->characters[buffer->length++] = character;
}

/* A dump is ASCII. Dropping zero bytes, and blanking those past ASCII, makes UTF-16 readable. */
static int next_character(FILE *log)
{
	int c;

	do
		c = getc(log);
	while (!c);
	return c > SCHAR_MAX ? ' ' : c;
}

/* Gives the line in lower case, without colour codes. Returns false after the last. */
static bool read_line(FILE *log, struct growing *line)
{
	int c;

	for (line->length = 0; (c = next_character(log)) != EOF && c != '\n';) {
		if (c == '\r') {
			if ((c = next_character(log)) != '\n')
				ungetc(c, log);
			c = '\n';
			break;
		}
		if (c != ESCAPE)
			append(line, (char)tolower(c));
		else
			while ((c = next_character(log)) == '[' || c == ';' || isdigit(c))
				continue;
	}
	append(line, '\0');
	return c != EOF || line->length > 1;
}

/* The digits in a token that is a group, perhaps in quotes or glued to a prefix; else NULL. */
static const char *group_in(const char *token, size_t length, size_t *width)
{
	const char *end = token + length, *start, *before;

	while (end > token && strchr("\"'`])", end[-1]))
		end--;
	for (start = end; start > token && strchr(HEX_DIGITS, start[-1]);)
		start--;
	*width = (size_t)(end - start);
	before = start - token >= 2 && start[-1] == 'x' && start[-2] == '0' ? start - 2 : start;
	if (!*width || *width % 2)
		return NULL;
	if (before == token || strchr("\"'`", before[-1]))
		return start;
	return *width == WORD_DIGITS && strchr(":]>|=[", before[-1]) ? start : NULL;
}

/* An offset ends in a colon or a bracket, or is wider than the bytes that follow it. */
static size_t offset_in(const char *token, size_t length, size_t width)
{
	size_t skipped = token[0] == '[';
	char *end;
	size_t offset = strtoul(token + skipped, &end, 16);
	size_t digits = (size_t)(end - token) - skipped;

	if (!digits || !isxdigit((unsigned char)token[skipped]))
		return NO_OFFSET;
	if (end + 1 == token + length && (*end == ']' ? digits <= 2 : *end == ':' && digits >= 2))
		return offset;
	return end == token + length && digits > width && width <= 4 ? offset : NO_OFFSET;
}

static struct run longest_run(const char *line)
{
	struct run best = { 0 }, run = { 0 };
	const char *previous = "";
	size_t previous_length = 0, length, width;

	for (; *(line += strspn(line, SEPARATORS)); line += length) {
		const char *digits = group_in(line, length = strcspn(line, SEPARATORS), &width);

		if (digits && (!run.groups || width != run.width))
			run = (struct run){ digits, .width = width,
					    .offset = offset_in(previous, previous_length, width) };
		run.groups = digits ? run.groups + 1 : 0;
		run.end = line + length;
		if (run.groups * run.width > best.groups * best.width)
			best = run;
		previous = line;
		previous_length = length;
	}
	return best;
}

/* How many of the run's bytes are a row. Hashes, addresses and numbers in a message are none. */
static size_t row_size(const struct run *run, const char *line)
{
	size_t size = run->groups * run->width / 2;

	if (run->width > WORD_DIGITS)
		return !line[strspn(line, HEX_DIGITS SEPARATORS "x")] && size % ROW == 0 ? size : 0;
	/* libmthca and libmlx4 print a word a line, as "[ 4] 00000000". */
	if (size == 4 && run->width == WORD_DIGITS && run->offset < SMALLEST_ENTRY &&
	    run->start - line > 2 && run->start[-2] == ']')
		return size;
	if (run->width == 6)
		return 0;
	/* A text column may start with what looks like a byte. */
	return run->offset != NO_OFFSET || size % ROW == 0 ? size / ROW * ROW : 0;
}

static void end_dump(struct reader *reader)
{
	reader->dump.bytes = (uint8_t *)reader->bytes.characters;
	reader->dump.size = reader->bytes.length;
	if (!reader->dump.size)
		return;
	reader->found(&reader->dump, reader->context);
	reader->bytes.length = 0;
	reader->dump = (struct dump){ 0 };
	reader->interrupted = reader->after_requests = reader->after_mlx5 = false;
}

static void add_row(struct reader *reader, const struct run *run, size_t size, unsigned long line)
{
	const char *token = run->start;
	size_t width;

	if (run->offset != NO_OFFSET && reader->next_offset != NO_OFFSET) {
		if (run->offset < reader->next_offset)
			end_dump(reader);
		else if (run->offset > reader->next_offset && reader->bytes.length)
			reader->dump.has_gap = true;
	}
	if (!reader->bytes.length) {
		reader->dump.first_line = line;
		reader->dump.is_requests = reader->after_requests;
		reader->dump.has_gap = run->offset != NO_OFFSET && run->offset % SMALLEST_ENTRY;
	}
	reader->dump.last_line = line;
	reader->next_offset = run->offset == NO_OFFSET ? NO_OFFSET : run->offset + size;
	for (size_t length; size; token += length + strspn(token + length, SEPARATORS)) {
		const char *digits = group_in(token, length = strcspn(token, SEPARATORS), &width);

		for (size_t i = 0; i < width && size; i += 2, size--)
			append(&reader->bytes,
			       (char)strtoul((char[]){ digits[i], digits[i + 1], 0 }, NULL, 16));
	}
}

static bool mentions(const char *line, const char *const *phrases)
{
	for (; *phrases; phrases++)
		if (strstr(line, *phrases))
			return true;
	return false;
}

static void take_other_line(struct reader *reader, const char *line)
{
	static const char *const entries[] = { "completion with error", "error cqe",
					       "error cq:", NULL };
	static const char *const requests[] = { "wqe dump", "dump wqe",
						"error sq:", "error rq:", NULL };
	size_t unit = reader->entry_size ? reader->entry_size : SMALLEST_ENTRY;
	bool is_heading = mentions(line, entries) || mentions(line, requests);

	if (!reader->entry_size && (reader->after_mlx5 || reader->interrupted))
		unit = MLX5_ENTRY;
	/* Offsets tell by themselves where a dump ends. */
	if (is_heading || (reader->next_offset == NO_OFFSET && reader->bytes.length % unit == 0))
		end_dump(reader);
	reader->interrupted = reader->bytes.length;
	if (is_heading) {
		reader->after_requests = mentions(line, requests);
		reader->after_mlx5 = strstr(line, "mlx5");
	}
}

/* syslog folds equal lines, as the first rows of an entry often are. */
static unsigned long repeats_of(const char *line)
{
	static const char before[] = "message repeated ", after[] = " times: [";
	const char *at = strstr(line, before);
	unsigned long count;
	char *end;

	if (!at)
		return 1;
	count = strtoul(at + strlen(before), &end, 10);
	return count && !strncmp(end, after, strlen(after)) ? count : 1;
}

bool find_dumps(FILE *log, size_t entry_size, void (*found)(const struct dump *dump, void *context),
		void *context)
{
	struct reader reader = { .entry_size = entry_size,
				 .next_offset = NO_OFFSET,
				 .found = found,
				 .context = context };
	struct growing line = { 0 };

	for (unsigned long number = 1; read_line(log, &line); number++) {
		struct run run = longest_run(line.characters);
		size_t size = row_size(&run, line.characters);
		unsigned long repeats = repeats_of(line.characters);
		/* mlx4's and mthca's kernel drivers print a whole entry after these words. */
		bool is_whole = strstr(line.characters, "cqe contents");

		if (!size || is_whole || size >= MLX5_ENTRY)
			take_other_line(&reader, line.characters);
		if (!size)
			continue;
		for (unsigned long i = 0; i < repeats && i < DUMP_MAX_REPEATS; i++) {
			add_row(&reader, &run, size, number);
			if (is_whole)
				end_dump(&reader);
		}
		if (repeats > DUMP_MAX_REPEATS && !is_whole)
			reader.dump.has_gap = true;
	}
	end_dump(&reader);
	free(line.characters);
	free(reader.bytes.characters);
	return !ferror(log);
}
