/* Any log is searched for dumps. Those that are found follow each other, and fit in the log. */
#include "../../tools/cqe_dump.h"
#include "input.h"

struct progress {
	size_t bytes_left;
	unsigned long line;
};

static void found(const struct dump *dump, void *context)
{
	struct progress *progress = context;

	insist(dump->size && dump->size <= progress->bytes_left);
	insist(progress->line <= dump->first_line && dump->first_line <= dump->last_line);
	touch_bytes(dump->bytes, dump->size);
	progress->bytes_left -= dump->size;
	progress->line = dump->last_line;
}

static void write_line(struct input *in, FILE *log, uint32_t *offset)
{
	static const char *const leads[] = {
		"",
		"[ 12.345678] ",
		"mlx5_core 0000:03:00.0: ",
		"WQE DUMP: ",
		"cqe: ",
		"> ",
		"\xef\xbb\xbf",
		"0x",
		"message repeated 3 times: [ ",
		"message repeated 9 times: [ ",
		"cqe contents ",
	};
	static const char *const ends[] = { "\n", "\r\n", "  |....|\n", "", "\n\n", "\r" };
	uint32_t width = 1U << take_below(in, 4), size = take_near(in, 16) % 128;
	uint32_t style = take_below(in, 4);

	fputs(TAKE_ONE_OF(in, leads), log);
	*offset = (uint32_t)take_near(in, *offset);
	if (style)
		fprintf(log, style == 1 ? "%08x: " : style == 2 ? "[%2x] " : "0x%04x:\t", *offset);
	for (uint32_t i = 1; i <= size; i++)
		fprintf(log, "%02x%s", i, i % width ? "" : " ");
	*offset += size;
	fputs(TAKE_ONE_OF(in, ends), log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const size_t entry_sizes[] = { 0, 32, 64, 128 };
	struct input in = { data, size };
	size_t entry_size = TAKE_ONE_OF(&in, entry_sizes), length;
	uint32_t offset = 0;
	char *text;
	FILE *log = open_memstream(&text, &length);

	do {
		if (take_rarely(&in, 4))
			for (uint32_t count = take_below(&in, 64); count; count--)
				fputc(take_byte(&in), log);
		write_line(&in, log, &offset);
	} while (in.left);
	fputc(' ', log);
	insist(!fclose(log) && (log = fmemopen(text, length, "r")));
	insist(find_dumps(log, entry_size, found,
			  &(struct progress){ length / 2 * DUMP_MAX_REPEATS }));
	fclose(log);
	free(text);
	return 0;
}
