/* Writes a successful completion: once in plain C, and once for each kind of vector. */
#pragma once

#include "dma.h"
#include "shapes.h"
#include "variant.h"
#include "work_queue.h"

#if CPU_MAY_USE_AVX
#include <immintrin.h>
#endif
#if CQE_HAS_NEON
#include <arm_neon.h>
#endif

#define HALF (sizeof(ib_wc_t) / 2)

/* Everything that a completion is made of. */
struct cqe_parts {
	const struct cqe_places *places;
	const uint8_t *entry;
	const struct work_record *record; /* a receive's length is 0 */
	const struct cqe_shape *shape;
	const struct work_queue *queue;
	const struct cqe_shuffle *shuffle;
	/* If false, the shape keeps neither the sender nor the checksums. */
	bool may_be_datagram;
	const uint16_t *options; /* as cqe_options(); the next one may be read too */
};

/* Each writes every byte but p_next. */
typedef void (*cqe_writer)(ib_wc_t *wc, struct cqe_parts parts);

/* The scalar code works on the 64-bit words that start at these members. */
#define WORD(wc, member) ((char *)(wc) + offsetof(ib_wc_t, member))
#define KEPT(member, value) ((value)&raw64(WORD(&parts.shape->keep, member)))
#define KEPT32(member, value) ((value)&raw32(WORD(&parts.shape->keep, member)))
#define SET(member) raw64(WORD(&parts.shape->set, member))

/* In either of their words, the checksum bits of recv_opt lie where csum_ok does. */
ALWAYS_INLINE uint64_t options_word(struct cqe_parts parts)
{
	return parts.may_be_datagram ? (uint64_t)*parts.options << 32 : 0;
}

/* Four bytes of the entry, in network order. */
ALWAYS_INLINE ib_net32_t net32_at(struct cqe_parts parts, size_t at)
{
	return parts.places->host_order ? cl_hton32(raw32(parts.entry + at))
					: raw32(parts.entry + at);
}

ALWAYS_INLINE void write_first_half(ib_wc_t *wc, struct cqe_parts parts)
{
	uint32_t length =
		cl_ntoh32(net32_at(parts, parts.places->length_at)) & parts.shape->keep.length;

	put_raw64(WORD(wc, status), KEPT(status, options_word(parts)));
	wc->wr_id = parts.record->wr_id;
	wc->wc_type = parts.record->wc_type | parts.shape->set.wc_type;
	wc->length = parts.record->length | length;
}

ALWAYS_INLINE void cqe_write_scalar(ib_wc_t *wc, struct cqe_parts parts)
{
	const struct cqe_places *places = parts.places;
	const uint8_t *entry = parts.entry;
	uint64_t options = options_word(parts);
	uint64_t numbers = raw32(entry + places->immediate_at);

	write_first_half(wc, parts);
	put_raw64(WORD(wc, vendor_specific3),
		  SET(vendor_specific3) | KEPT(vendor_specific3, options));
	if (parts.may_be_datagram) {
		/* In the upper half. */
		uint32_t lid = places->host_order ? cl_hton32(raw16(entry + places->lid_at))
						  : raw32(entry + places->lid_at - 2);
		uint32_t route = entry[places->sl_at] >> places->sl_shift | entry[places->path_at]
										    << 8;

		numbers |= (uint64_t)net32_at(parts, places->remote_qp_at) << 32;
		put_raw32(WORD(wc, recv.ud.pkey_index),
			  KEPT32(recv.ud.pkey_index, lid) | parts.queue->pkey_index);
		put_raw32(WORD(wc, recv.ud.remote_sl), KEPT32(recv.ud.remote_sl, route));
	} else {
		put_raw64(WORD(wc, recv.ud.pkey_index), 0);
	}
	put_raw64(WORD(wc, recv.ud.immediate_data), KEPT(recv.ud.immediate_data, numbers));
	wc->valid = parts.shape->set.valid;
	wc->local_qp = parts.queue->qp_num;
}

#define SL_BYTE offsetof(ib_wc_t, recv.ud.remote_sl)
#define OPTIONS_BYTE offsetof(ib_wc_t, recv.ud.recv_opt)

/* After a vector store of the second half. */
ALWAYS_INLINE void add_queue(ib_wc_t *wc, struct cqe_parts parts)
{
	if (parts.may_be_datagram)
		wc->recv.ud.pkey_index = (uint16_t)parts.queue->pkey_index;
	wc->local_qp = parts.queue->qp_num;
}

#if CPU_MAY_USE_AVX

CQE_AVX2 ALWAYS_INLINE __m256i load_half(const void *from, size_t offset)
{
	return _mm256_loadu_si256((const __m256i *)((const char *)from + offset));
}

CQE_AVX2 ALWAYS_INLINE void cqe_write_avx2(ib_wc_t *wc, struct cqe_parts parts)
{
	__m256i half = load_half(parts.entry, parts.places->window_at);

	half = _mm256_permutevar8x32_epi32(half, load_half(parts.shuffle->dwords, HALF));
	half = _mm256_shuffle_epi8(half, load_half(parts.shuffle->bytes, HALF));
	if (parts.may_be_datagram) {
		if (parts.places->sl_shift)
			half = _mm256_blendv_epi8(half,
						  _mm256_srli_epi16(half, parts.places->sl_shift),
						  _mm256_setr_epi32(0, 0, 0, 0, 0, 0xff, 0, 0));
		half = _mm256_blend_epi32(half, _mm256_set1_epi32((int)raw32(parts.options)),
					  1 << (OPTIONS_BYTE - HALF) / 4);
	}
	half = (half & load_half(&parts.shape->keep, HALF)) | load_half(&parts.shape->set, HALF);
	write_first_half(wc, parts);
	_mm256_storeu_si256((__m256i *)((char *)wc + HALF), half);
	add_queue(wc, parts);
}

/* Masks of the bytes and of the 32-bit words that a member of an ib_wc_t takes. */
#define DWORDS_OF(member)                                                                          \
	(((1U << sizeof(((ib_wc_t *)0)->member) / 4) - 1) << offsetof(ib_wc_t, member) / 4)
#define BYTES_OF(member)                                                                           \
	(((1ULL << sizeof(((ib_wc_t *)0)->member)) - 1) << offsetof(ib_wc_t, member))

#define DWORD_AT(member) (1U << offsetof(ib_wc_t, member) / 4)

/* Keeps a constant in its register: the compiler would set it again for each entry. */
#define MASK(type, bits)                                                                           \
	({                                                                                         \
		type mask_ = (bits);                                                               \
		__asm__("" : "+k"(mask_));                                                         \
		mask_;                                                                             \
	})

CQE_AVX512 ALWAYS_INLINE void cqe_write_avx512(ib_wc_t *wc, struct cqe_parts parts)
{
	/* Of p_next, wr_id, wc_type, length, pkey_index and local_qp. */
	const __m512i known_bits =
		_mm512_setr_epi32(~0, ~0, ~0, ~0, UINT8_MAX, ~0, 0, 0, 0, 0, 0, 0, ~0, 0, 0, ~0);
	__m512i line = _mm512_castsi256_si512(load_half(parts.entry, parts.places->window_at));
	/* Repeated in every lane, a queue's two words and a record have their members in place. */
	__m512i known = _mm512_set1_epi64((long long)raw64(&parts.queue->pkey_index));

	known = _mm512_mask_broadcast_i32x4(
		known, MASK(__mmask16, DWORDS_OF(wr_id) | DWORDS_OF(wc_type) | DWORDS_OF(length)),
		_mm_loadu_si128((const __m128i *)parts.record));
	/* Storing p_next again lets the caller's loads be served from one whole store. */
	known = _mm512_mask_set1_epi64(known, MASK(__mmask8, 1), (long long)raw64(wc));
	line = _mm512_permutexvar_epi32(_mm512_load_si512(parts.shuffle->dwords), line);
	line = _mm512_shuffle_epi8(line, _mm512_load_si512(parts.shuffle->bytes));
	if (parts.may_be_datagram) {
		if (parts.places->sl_shift)
			line = _mm512_mask_mov_epi8(
				line, MASK(__mmask64, BYTES_OF(recv.ud.remote_sl)),
				_mm512_srli_epi16(line, parts.places->sl_shift));
		line = _mm512_mask_set1_epi32(
			line, MASK(__mmask16, DWORD_AT(csum_ok) | DWORD_AT(recv.ud.recv_opt)),
			(int)raw32(parts.options));
	}
	_mm512_storeu_si512(wc, (line & _mm512_load_si512(&parts.shape->keep)) |
					_mm512_load_si512(&parts.shape->set) |
					(known & known_bits));
}

#endif

#if CQE_HAS_NEON

ALWAYS_INLINE void cqe_write_neon(ib_wc_t *wc, struct cqe_parts parts)
{
	const uint8_t *start = parts.entry + parts.places->window_at;
	uint8x16x2_t window = { { vld1q_u8(start), vld1q_u8(start + 16) } };
	uint8x16_t lanes[2] = { vqtbl2q_u8(window, vld1q_u8(parts.shuffle->sources + HALF)),
				vqtbl2q_u8(window, vld1q_u8(parts.shuffle->sources + HALF + 16)) };
	int8x16_t shifts = vsetq_lane_s8(-parts.places->sl_shift, vdupq_n_s8(0), SL_BYTE % 16);

	lanes[0] = vreinterpretq_u8_u32(vsetq_lane_u32(
		*parts.options, vreinterpretq_u32_u8(lanes[0]), OPTIONS_BYTE % 16 / 4));
	lanes[1] = vshlq_u8(lanes[1], shifts);
	write_first_half(wc, parts);
	for (size_t i = 0, at = HALF; i < 2; i++, at += 16)
		vst1q_u8((uint8_t *)wc + at,
			 (lanes[i] & vld1q_u8((const uint8_t *)&parts.shape->keep + at)) |
				 vld1q_u8((const uint8_t *)&parts.shape->set + at));
	add_queue(wc, parts);
}

#endif
