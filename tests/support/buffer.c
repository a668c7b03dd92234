/* Makes, fills and checks buffers in their host's process. */
#include "buffer.h"

#include "random.h"

#include <stdlib.h>
#include <string.h>

/* The pattern never holds this byte. */
#define BLANK 0xee
#define GUARD ((size_t)64)
/* A prime, so that data which is out by any power of two looks wrong. */
#define PERIOD ((size_t)65521)
/* Stands for the blank in place of a position in the pattern. */
#define FROM_BLANK UINT64_MAX

/*
 * What orders our accesses to a buffer against an adapter's thread is often a completion in
 * another process, which ThreadSanitizer cannot see.
 */
#if THREAD_SANITIZED
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define BEGIN_DEVICE_MEMORY() AnnotateIgnoreWritesBegin(__FILE__, __LINE__)
#define END_DEVICE_MEMORY() AnnotateIgnoreWritesEnd(__FILE__, __LINE__)
#else
#define BEGIN_DEVICE_MEMORY() (void)0
#define END_DEVICE_MEMORY() (void)0
#endif

struct guarded {
	struct buffer buffer;
	struct guarded *next;
};

struct making {
	struct buffer buffer;
	struct config config;
	ib_ca_handle_t h_ca;
};

struct stretch {
	uint8_t *data;
	size_t size;
	uint64_t from;
	size_t matched;
};

struct parcel {
	uint8_t *data;
	size_t size;
	bool inwards;
	uint8_t bytes[4000];
};

static uint8_t pattern[2 * PERIOD];
static uint8_t blank[PERIOD];

__attribute__((constructor)) static void make_pattern(void)
{
	uint64_t state = 1;

	for (size_t i = 0; i < PERIOD; i++) {
		/* Neighbours differ, so that data from n never starts or ends like that from n + 1.
		 */
		do
			pattern[i] = (uint8_t)random_below(&state, BLANK);
		while (i > 0 && pattern[i] == pattern[i - 1]);
	}
	memcpy(pattern + PERIOD, pattern, PERIOD);
	memset(blank, BLANK, PERIOD);
}

static const uint8_t *period_at(uint64_t from)
{
	return from == FROM_BLANK ? blank : pattern + from % PERIOD;
}

void pattern_fill(uint8_t *data, size_t size, uint64_t from)
{
	BEGIN_DEVICE_MEMORY();
	for (size_t done = 0; done < size; done += PERIOD)
		memcpy(data + done, period_at(from), MIN(PERIOD, size - done));
	END_DEVICE_MEMORY();
}

size_t pattern_match(const uint8_t *data, size_t size, uint64_t from)
{
	const uint8_t *expected = period_at(from);
	size_t done = 0;

	BEGIN_DEVICE_MEMORY();
	while (done < size && memcmp(data + done, expected, MIN(PERIOD, size - done)) == 0)
		done += MIN(PERIOD, size - done);
	while (done < size && data[done] == expected[done % PERIOD])
		done++;
	END_DEVICE_MEMORY();
	return done;
}

static ib_api_status_t register_job(void *args)
{
	struct making *making = args;
	struct buffer *buffer = &making->buffer;
	ib_mr_create_t create = {
		.vaddr = buffer->data,
		.length = buffer->size,
		.access_ctrl = making->config.region_access,
	};

	return ib_reg_mem(making->config.h_pd, &create, &buffer->lkey, &buffer->rkey,
			  &buffer->h_mr);
}

static ib_api_status_t allocate_job(void *args)
{
	struct making *making = args;
	size_t size = making->buffer.size + 2 * GUARD;
	void *memory;

	if (making->config.shared_memory) {
		ib_api_status_t status = ib_alloc_mem(making->h_ca, size, &memory);

		if (status != IB_SUCCESS)
			return status;
	} else {
		memory = test_alloc(size);
	}
	pattern_fill(memory, size, FROM_BLANK);
	making->buffer.data = (uint8_t *)memory + GUARD;
	return register_job(making);
}

struct buffer buffer_new(struct host *host, size_t size)
{
	struct making making = { { .host = host, .size = size }, host->config, host->ca.h_ca };
	struct guarded *guarded = test_alloc(sizeof(*guarded));

	require_ok(HOST_CALL(host, allocate_job, &making));
	*guarded = (struct guarded){ making.buffer, host->buffers };
	host->buffers = guarded;
	return making.buffer;
}

struct buffer buffer_filled(struct host *host, size_t size, uint64_t from)
{
	struct buffer buffer = buffer_new(host, size);

	buffer_fill(buffer, from);
	return buffer;
}

struct buffer buffer_register(struct buffer buffer)
{
	struct making making = { buffer, buffer.host->config, buffer.host->ca.h_ca };

	require_ok(HOST_CALL(buffer.host, register_job, &making));
	return making.buffer;
}

static ib_api_status_t deregister_job(void *args)
{
	return ib_dereg_mr(((struct buffer *)args)->h_mr);
}

void buffer_deregister(struct buffer buffer)
{
	require_ok(HOST_CALL(buffer.host, deregister_job, &buffer));
}

static ib_api_status_t free_job(void *args)
{
	struct making *making = args;

	return ib_free_mem(making->h_ca, making->buffer.data - GUARD);
}

void buffer_free(struct buffer buffer)
{
	struct host *host = buffer.host;
	struct making making = { buffer, host->config, host->ca.h_ca };

	require(host->buffers->buffer.data == buffer.data, "only the newest buffer can be freed");
	buffer_deregister(buffer);
	host->buffers = host->buffers->next;
	if (host->config.shared_memory)
		require_ok(HOST_CALL(host, free_job, &making));
}

static ib_api_status_t fill_job(void *args)
{
	struct stretch *stretch = args;

	pattern_fill(stretch->data, stretch->size, stretch->from);
	return IB_SUCCESS;
}

void buffer_fill(struct buffer buffer, uint64_t from)
{
	struct stretch stretch = { buffer.data, buffer.size, from, 0 };

	require_ok(HOST_CALL(buffer.host, fill_job, &stretch));
}

void buffer_clear(struct buffer buffer)
{
	buffer_fill(buffer, FROM_BLANK);
}

static ib_api_status_t match_job(void *args)
{
	struct stretch *stretch = args;

	stretch->matched = pattern_match(stretch->data, stretch->size, stretch->from);
	return IB_SUCCESS;
}

static size_t buffer_match(struct buffer buffer, uint64_t from)
{
	struct stretch stretch = { buffer.data, buffer.size, from, 0 };

	require_ok(HOST_CALL(buffer.host, match_job, &stretch));
	return stretch.matched;
}

bool buffer_holds(struct buffer buffer, uint64_t from)
{
	return buffer_match(buffer, from) == buffer.size;
}

bool buffer_is_blank(struct buffer buffer)
{
	return buffer_holds(buffer, FROM_BLANK);
}

void require_holds(struct buffer buffer, uint64_t from)
{
	size_t matched = buffer_match(buffer, from);

	require(matched == buffer.size, "byte %u of %u is %s", (unsigned)matched,
		(unsigned)buffer.size, from == FROM_BLANK ? "not blank" : "wrong");
}

void require_blank(struct buffer buffer)
{
	require_holds(buffer, FROM_BLANK);
}

void buffers_check_guards(struct host *host)
{
	for (const struct guarded *guarded = host->buffers; guarded; guarded = guarded->next) {
		struct buffer before = slice(guarded->buffer, 0, GUARD);
		struct buffer after = slice(guarded->buffer, guarded->buffer.size, GUARD);

		before.data -= GUARD;
		require(buffer_is_blank(before) && buffer_is_blank(after),
			"something wrote outside a buffer of %u bytes",
			(unsigned)guarded->buffer.size);
	}
}

static ib_api_status_t parcel_job(void *args)
{
	struct parcel *parcel = args;

	BEGIN_DEVICE_MEMORY();
	if (parcel->inwards)
		memcpy(parcel->data, parcel->bytes, parcel->size);
	else
		memcpy(parcel->bytes, parcel->data, parcel->size);
	END_DEVICE_MEMORY();
	return IB_SUCCESS;
}

void buffer_read(struct buffer buffer, void *bytes)
{
	struct parcel parcel = { .inwards = false };

	for (size_t done = 0; done < buffer.size; done += parcel.size) {
		parcel.data = buffer.data + done;
		parcel.size = MIN(sizeof(parcel.bytes), buffer.size - done);
		require_ok(HOST_CALL(buffer.host, parcel_job, &parcel));
		memcpy((uint8_t *)bytes + done, parcel.bytes, parcel.size);
	}
}

void buffer_write(struct buffer buffer, const void *bytes)
{
	struct parcel parcel = { .inwards = true };

	for (size_t done = 0; done < buffer.size; done += parcel.size) {
		parcel.data = buffer.data + done;
		parcel.size = MIN(sizeof(parcel.bytes), buffer.size - done);
		memcpy(parcel.bytes, (const uint8_t *)bytes + done, parcel.size);
		require_ok(HOST_CALL(buffer.host, parcel_job, &parcel));
	}
}

uint64_t buffer_word(struct buffer buffer)
{
	uint64_t word;

	buffer_read(slice(buffer, 0, sizeof(word)), &word);
	return word;
}
