/* Reads one entry by itself, as when it comes from a log. */
#include "ring.h"
#include "write.h"

#define ATOMIC_LENGTH 8

static const char *const names[] = {
	[CQE_RECEIVED] = "receive",
	[CQE_RECEIVED_IMMEDIATE] = "receive with immediate",
	[CQE_WRITTEN_IMMEDIATE] = "incoming RDMA write with immediate",
	[CQE_RECEIVED_INVALIDATE] = "receive with invalidate",
	[CQE_RECEIVE_FAILED] = "receive",
	[CQE_RECEIVE_UNKNOWN] = "unknown kind of receive",
	[CQE_NOTICE] = "notice of a resize or of a signature error",
	[CQE_UNWRITTEN] = "slot that the card has not written",
	[CQE_NONSENSE] = "compressed or unknown kind of entry",
};

static void explain_send(ib_cqe_info_t *info, const struct cqe_format *format, const uint8_t *entry,
			 bool succeeded)
{
	int opcode = format->send_opcode(entry);
	const struct cqe_operation *known = opcode < 0 ? NULL : cqe_send_operation((uint8_t)opcode);
	ib_wc_t *wc = &info->wc;

	info->p_operation = opcode < 0 ? "send queue request" : "unknown kind of send";
	if (!known)
		return;
	info->p_operation = known->name;
	wc->wc_type = known->wc_type;
	if (!succeeded || (wc->wc_type != IB_WC_RDMA_READ && wc->wc_type != IB_WC_COMPARE_SWAP &&
			   wc->wc_type != IB_WC_FETCH_ADD))
		return;
	wc->length = wc->wc_type == IB_WC_RDMA_READ ? big32(entry + format->places.length_at)
						    : ATOMIC_LENGTH;
	wc->valid = IB_WC_VALID_LENGTH;
}

static void explain_receive(ib_wc_t *wc, const struct cqe_format *format, const uint8_t *entry,
			    unsigned int kind)
{
	static const struct work_record record = { .wc_type = IB_WC_RECV };
	static const struct work_queue no_queue;
	uint16_t options[2] = { format->options(format->option_bits(entry)) };
	enum cqe_service service = kind & CQE_DATA_WITHIN ? CQE_CONNECTED : CQE_IPOIB;

	cqe_write_scalar(wc, (struct cqe_parts){
				     .places = &format->places,
				     .entry = entry,
				     .record = &record,
				     .shape = &cqe_shapes[service][kind & ~CQE_CARRIES_DATA],
				     .queue = &no_queue,
				     .may_be_datagram = true,
				     .options = options,
			     });
	wc->valid &= ~(uint32_t)IB_WC_VALID_PKEY_INDEX;
}

ib_api_status_t AL_API ib_cqe_explain(ib_cqe_format_t format, const void *p_entry, size_t size,
				      ib_cqe_info_t *p_info)
{
	const struct cqe_decoder *decoder = cqe_find_decoder(format, size);
	const struct cqe_format *layout;
	const uint8_t *entry;
	unsigned int kind, plain;

	if (!p_entry || !p_info)
		return IB_INVALID_PARAMETER;
	if (!decoder)
		return IB_INVALID_SETTING;
	layout = decoder->format;
	entry = (const uint8_t *)p_entry + size - layout->size;
	kind = layout->kind(layout->kind_bits(entry));
	plain = kind & ~CQE_CARRIES_DATA;

	__builtin_memset(p_info, 0, sizeof(*p_info));
	if (kind >= CQE_NOTICE && kind == plain) {
		p_info->p_operation = names[kind];
		return IB_NOT_FOUND;
	}
	if (cqe_is_receive(kind)) {
		p_info->p_operation = names[plain];
		p_info->wc.wc_type = IB_WC_RECV;
		if (plain < CQE_SUCCESS_KINDS)
			explain_receive(&p_info->wc, layout, entry, kind);
	} else {
		explain_send(p_info, layout, entry, plain == CQE_SENT);
	}
	if (kind == CQE_SEND_FAILED || kind == CQE_RECEIVE_FAILED) {
		p_info->syndrome = entry[layout->syndrome_at];
		p_info->wc.status = cqe_status(p_info->syndrome);
		p_info->wc.vendor_specific = entry[layout->vendor_at];
		p_info->wc.valid = IB_WC_VALID_VENDOR;
	} else if (plain >= CQE_SUCCESS_KINDS) {
		p_info->wc.status = IB_WCS_GENERAL_ERR;
	}
	p_info->wc.local_qp = raw32(entry + layout->qp_at) & CL_HTON32(0xffffff);
	p_info->position = layout->position(entry);
	p_info->carries_data = kind != plain;
	return IB_SUCCESS;
}
