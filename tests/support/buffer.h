/*
 * Registered memory on any host, and the data that tests put in it.
 *
 * A buffer starts blank, between guard bytes that are checked when the test ends. Test data is a
 * stretch of one long pattern, named by where it starts: the part of `from` that lies n bytes in
 * is `from + n`.
 */
#pragma once

#include "host.h"

/* A whole buffer or a part of one: it also serves as a segment or as an RDMA target. */
struct buffer {
	struct host *host;
	uint8_t *data;
	size_t size;
	uint32_t lkey;
	ib_net32_t rkey;
	ib_mr_handle_t h_mr;
};

struct buffer buffer_new(struct host *host, size_t size);
struct buffer buffer_filled(struct host *host, size_t size, uint64_t from);

/* Registers the same bytes again, as the host's config now says. */
struct buffer buffer_register(struct buffer buffer);
void buffer_deregister(struct buffer buffer);

/* Deregisters the host's newest buffer and, if it is from ib_alloc_mem(), frees it. */
void buffer_free(struct buffer buffer);

static inline struct buffer slice(struct buffer buffer, size_t offset, size_t size)
{
	buffer.data += offset;
	buffer.size = size;
	return buffer;
}

static inline struct buffer slice_from(struct buffer buffer, size_t offset)
{
	return slice(buffer, offset, buffer.size - offset);
}

static inline ib_local_ds_t segment_of(struct buffer buffer)
{
	return (ib_local_ds_t){ (uintptr_t)buffer.data, (uint32_t)buffer.size, buffer.lkey };
}

void buffer_fill(struct buffer buffer, uint64_t from);
void buffer_clear(struct buffer buffer);
bool buffer_holds(struct buffer buffer, uint64_t from);
bool buffer_is_blank(struct buffer buffer);
void buffer_read(struct buffer buffer, void *bytes);
void buffer_write(struct buffer buffer, const void *bytes);

/* The first 8 bytes, as an atomic operation sees them. */
uint64_t buffer_word(struct buffer buffer);

#define assert_holds(buffer, from) MARKED(require_holds(buffer, from))
#define assert_blank(buffer) MARKED(require_blank(buffer))

void require_holds(struct buffer buffer, uint64_t from);
void require_blank(struct buffer buffer);
void buffers_check_guards(struct host *host);

/* For jobs and threads, on memory of their own process. */
void pattern_fill(uint8_t *data, size_t size, uint64_t from);

/* How many leading bytes are right. */
size_t pattern_match(const uint8_t *data, size_t size, uint64_t from);
