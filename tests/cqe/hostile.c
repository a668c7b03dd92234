/* Rings full of random bytes: nothing is touched out of bounds, and all variants agree. */
#include "driver.h"

#include <stdlib.h>

enum {
	ROUNDS = 1500,
	BUFFER_SIZE = 20,
	GUARD = 0x77,
	MAX_BATCH = 6,
};

/* A driver whose queues are always full of requests. Their one buffer lies between guards. */
struct victim {
	struct driver driver;
	uint32_t sends_noted, next_id;
	uint8_t memory[3 * BUFFER_SIZE];
};

static void open_victim(struct victim *v, uint32_t setting)
{
	struct driver *d = &v->driver;

	v->sends_noted = v->next_id = 0;
	memset(v->memory, GUARD, sizeof(v->memory));
	driver_add_qp(d, setting == 5 ? 1 : DRIVER_QP, setting == 4);
	if (setting)
		ib_cqe_set_datagram(d->receives,
				    &(ib_cqe_datagram_attr_t){ setting == 1, setting > 2,
							       .pkey_index = 0x1234 });
	for (size_t at = 0; at < DRIVER_WQES * DRIVER_WQE_SIZE; at += DRIVER_WQE_SIZE) {
		/* What is no segment points at a guard. */
		for (size_t unit = 0; unit < DRIVER_WQE_SIZE; unit += 16) {
			put_segment(d->send_wqes + at + unit, v->memory, BUFFER_SIZE);
			put_segment(d->receive_wqes + at + unit, v->memory, BUFFER_SIZE);
		}
		d->send_wqes[at + 7] = 3;
		put_segment(d->send_wqes + at + 32, v->memory + BUFFER_SIZE, BUFFER_SIZE);
		put_segment(d->receive_wqes + at + (d->srq ? 16 : 0), v->memory + BUFFER_SIZE,
			    BUFFER_SIZE);
		put_segment(d->receive_wqes + at + (d->srq ? 32 : 16), NULL, 0);
	}
}

static void fill_queues(struct victim *v)
{
	struct driver *d = &v->driver;

	while (!ib_cqe_note_send(d->sends, v->sends_noted, v->next_id++,
				 v->sends_noted % 2 ? IB_WC_RDMA_READ : IB_WC_SEND, BUFFER_SIZE))
		v->sends_noted++;
	for (uint32_t slot = 0; slot < DRIVER_WQES; slot++)
		if (d->srq)
			ib_cqe_note_srq_recv(d->srq, slot, v->next_id++);
		else
			ib_cqe_note_recv(d->receives, v->next_id++);
}

/* Bytes alone would hardly ever name our QP or a request of it, so most entries are helped to. */
static void write_noise(struct victim *v, uint64_t *random)
{
	static const struct {
		uint8_t qp_at, position_at, length_at; /* back from the end */
	} fields[] = { { 8, 4, 20 }, { 32, 8, 12 }, { 32, 8, 12 } };
	struct driver *d = &v->driver;
	ib_cqe_format_t format = d->layout.format;
	uint8_t *slot = d->entries + d->produced % DRIVER_ENTRIES * d->layout.stride;
	uint8_t *end = slot + d->layout.stride;
	uint8_t owner = format == IB_CQE_MLX5 ? 0x01 : 0x80;
	bool odd_lap = format != IB_CQE_MTHCA && (d->produced & DRIVER_ENTRIES);
	uint32_t help = card_random(random);
	ib_net32_t qp_num = cl_hton32(d->qp_num);
	ib_net16_t position = cl_hton16((uint16_t)(d->srq ? 0 : v->sends_noted - 9) + help % 10);

	for (uint8_t *byte = slot; byte < end; byte++)
		*byte = (uint8_t)(card_random(random) >> 8);
	if (help >> 8 & 15)
		memcpy(end - fields[format].qp_at + 1, (uint8_t *)&qp_num + 1, 3);
	if (help >> 12 & 3 && format != IB_CQE_MTHCA)
		memcpy(end - fields[format].position_at, &position, 2);
	if (help >> 12 & 3 && format == IB_CQE_MTHCA)
		memset(end - fields[format].position_at, 0, 3);
	if (help >> 14 & 1) {
		memset(end - fields[format].length_at, 0, 3);
		end[3 - fields[format].length_at] &= 0x3f;
	}
	if (help >> 15 & 1)
		end[-1] &= format == IB_CQE_MLX5 ? 0x37 : 0x4b;
	if (format == IB_CQE_MLX5 && end[-1] >= 0xf0) /* the ring would wait there for ever */
		end[-1] -= 0x10;
	end[-1] = (end[-1] & ~owner) | (odd_lap ? owner : 0);
	d->produced++;
}

/* Returns a hash of every byte and status that the polls give. */
static uint64_t endure(struct victim *v, uint32_t *successes)
{
	uint64_t random = 7, hash = 0;

	for (int round = 0; round < ROUNDS; round++) {
		ib_api_status_t status = IB_SUCCESS;

		fill_queues(v);
		for (uint32_t n = 1 + card_random_below(&random, DRIVER_ENTRIES - 1); n--;)
			write_noise(v, &random);
		while (status != IB_NOT_FOUND) {
			ib_wc_t wcs[MAX_BATCH], *done;
			uint8_t poison = (uint8_t)(uintptr_t)v->driver.cq->poll ^ (uint8_t)round;
			ib_wc_t *free_list = poisoned_list(wcs, MAX_BATCH, poison);
			size_t filled;

			status = v->driver.cq->poll(v->driver.cq, &free_list, &done);
			assert_true(!status || status == IB_ERROR || status == IB_NOT_FOUND);
			filled = count_filled(wcs, MAX_BATCH, free_list, done, poison);
			hash = hash * 31 + status;
			for (size_t i = 0; i < filled * sizeof(*wcs); i++)
				hash = hash * 1099511628211 + ((uint8_t *)wcs)[i];
			while (filled--)
				*successes += wcs[filled].status == IB_WCS_SUCCESS;
		}
		assert_int_equal(cl_ntoh32(v->driver.consumer_record), v->driver.produced);
	}
	for (size_t i = 0; i < BUFFER_SIZE; i++)
		assert_true(v->memory[i] == GUARD && v->memory[2 * BUFFER_SIZE + i] == GUARD);
	return hash;
}

/* A ring finds its queues another way once it has two of one direction. */
static ib_cqe_queue_t *add_bystander(const struct driver *d)
{
	const ib_cqe_queue_attr_t attr = { .qp_num = CL_HTON32(DRIVER_QP + 1),
					   .depth = 1,
					   .wqes = { .count = 1, .stride = DRIVER_WQE_SIZE } };
	ib_cqe_queue_t *queue;

	assert_ok(ib_cqe_create_queue(d->cq, &attr, &queue));
	return queue;
}

/* The settings: connected, RoCE, datagram, IPoIB, SRQ, and QP 1. */
static void random_bytes_do_no_harm_and_every_variant_matches_the_scalar_one(void **state)
{
	static struct victim victim;

	for (uint32_t i = 0; i < 6 * COUNT_OF(layouts); i++) {
		uint64_t scalar = 0;

		for (size_t v = 0; v < 2 * COUNT_OF(variants); v++) {
			ib_cqe_queue_t *bystander;
			uint32_t successes = 0;
			uint64_t hash;

			if (!driver_open(&victim.driver, layouts[i / 6], variants[v / 2]))
				continue;
			open_victim(&victim, i % 6);
			bystander = v % 2 ? add_bystander(&victim.driver) : NULL;
			hash = endure(&victim, &successes);
			scalar = v ? scalar : hash;
			assert_int_equal(hash, scalar);
			assert_true(successes > ROUNDS / 4);
			if (bystander)
				ib_cqe_destroy_queue(bystander);
			driver_close(&victim.driver);
		}
	}
}

static void any_bytes_can_be_explained(void **state)
{
	uint64_t random = 9;

	for (size_t l = 0; l < COUNT_OF(layouts); l++) {
		uint8_t *slot = malloc(layouts[l].stride);
		ib_cqe_info_t info;

		for (int round = 0; round < ROUNDS; round++) {
			ib_api_status_t status;

			for (size_t i = 0; i < layouts[l].stride; i++)
				slot[i] = (uint8_t)(card_random(&random) >> 8);
			status = ib_cqe_explain(layouts[l].format, slot, layouts[l].stride, &info);
			assert_true(status == IB_SUCCESS || status == IB_NOT_FOUND);
			assert_non_null(info.p_operation);
		}
		assert_int_equal(ib_cqe_explain(layouts[l].format, slot, 16, &info),
				 IB_INVALID_SETTING);
		free(slot);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_bytes_do_no_harm_and_every_variant_matches_the_scalar_one),
		cmocka_unit_test(any_bytes_can_be_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
