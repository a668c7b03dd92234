/* The sending end of an RMPP transfer. */
#include "rmpp.h"

#include <complib/cl_math.h>

static uint32_t segment_room(const struct rmpp_sender *sender)
{
	return MAD_BLOCK_SIZE - sender->options.header_len;
}

static void wait_afresh(struct rmpp_sender *sender, uint64_t now)
{
	sender->retries_left = sender->options.retries;
	sender->deadline = now + sender->options.timeout_us;
}

void rmpp_sender_start(struct rmpp_sender *sender, const struct rmpp_send_options *options,
		       uint64_t now)
{
	*sender = (struct rmpp_sender){
		.options = *options,
		.next = 1,
		.window_last = MAX(options->window, 1),
	};
	sender->segments =
		options->data_len ? (options->data_len - 1) / segment_room(sender) + 1 : 1;
	wait_afresh(sender, now);
}

/* A payload is a segment's data and the class's part of its header. */
static uint32_t payload_length(const struct rmpp_sender *sender, uint32_t slice_len)
{
	const struct rmpp_send_options *options = &sender->options;
	uint32_t class_header_len = options->header_len - MAD_RMPP_HDR_SIZE;

	if (sender->next == sender->segments)
		return class_header_len + slice_len;
	if (options->whole_segments)
		return MAD_RMPP_DATA_SIZE * sender->segments;
	return sender->next == 1 ? options->data_len + class_header_len * sender->segments : 0;
}

struct rmpp_slice rmpp_sender_segment(const struct rmpp_sender *sender, ib_rmpp_mad_t *header)
{
	uint32_t offset = (sender->next - 1) * segment_room(sender);
	uint32_t length = MIN(segment_room(sender), sender->options.data_len - offset);

	header->rmpp_version = IB_RMPP_VERSION;
	header->rmpp_type = IB_RMPP_TYPE_DATA;
	header->rmpp_flags &= (uint8_t)~IB_RMPP_FLAG_MASK;
	header->rmpp_flags |= IB_RMPP_FLAG_ACTIVE;
	if (sender->next == 1)
		header->rmpp_flags |= IB_RMPP_FLAG_FIRST;
	if (sender->next == sender->segments)
		header->rmpp_flags |= IB_RMPP_FLAG_LAST;
	header->rmpp_status = 0;
	header->seg_num = cl_hton32(sender->next);
	header->paylen_newwin = cl_hton32(payload_length(sender, length));
	return (struct rmpp_slice){ offset, length };
}

static bool is_over(const struct rmpp_sender *sender)
{
	return sender->deadline == RMPP_NEVER;
}

static enum rmpp_event fail(struct rmpp_sender *sender, uint8_t status)
{
	sender->status = status ? status : IB_RMPP_STATUS_UNSPEC;
	sender->next = sender->segments + 1;
	sender->deadline = RMPP_NEVER;
	return RMPP_FAILED;
}

static enum rmpp_event abort_with(struct rmpp_sender *sender, uint8_t status,
				  struct rmpp_control *reply)
{
	*reply = (struct rmpp_control){ .type = IB_RMPP_TYPE_ABORT, .status = status };
	return fail(sender, status);
}

enum rmpp_event rmpp_sender_take(struct rmpp_sender *sender, const ib_rmpp_mad_t *packet,
				 uint64_t now, struct rmpp_control *reply)
{
	uint32_t segment = cl_ntoh32(packet->seg_num);
	uint32_t window_last = cl_ntoh32(packet->paylen_newwin);

	*reply = (struct rmpp_control){ 0 };
	if (is_over(sender) || packet->rmpp_type == IB_RMPP_TYPE_DATA)
		return RMPP_IGNORED;
	if (packet->rmpp_type != IB_RMPP_TYPE_ACK)
		return fail(sender, packet->rmpp_status);
	if (segment > sender->highest_sent)
		return abort_with(sender, IB_RMPP_STATUS_S2B, reply);
	if (segment < sender->acked ||
	    (segment == sender->acked && window_last <= sender->window_last))
		return RMPP_IGNORED;

	/* A wider window alone is no progress: a peer could widen it for ever. */
	if (segment > sender->acked)
		wait_afresh(sender, now);
	sender->acked = segment;
	sender->next = MAX(sender->next, segment + 1);
	sender->window_last = MAX(sender->window_last, window_last);
	if (segment < sender->segments)
		return RMPP_PROGRESS;
	sender->deadline = RMPP_NEVER;
	if (sender->options.two_sided)
		*reply = (struct rmpp_control){ .type = IB_RMPP_TYPE_ACK, .window_last = 1 };
	return RMPP_DONE;
}

enum rmpp_event rmpp_sender_expire(struct rmpp_sender *sender, uint64_t now,
				   struct rmpp_control *reply)
{
	*reply = (struct rmpp_control){ 0 };
	if (is_over(sender) || now < sender->deadline)
		return RMPP_IGNORED;
	if (!sender->retries_left)
		return abort_with(sender, IB_RMPP_STATUS_TMR, reply);
	sender->retries_left--;
	sender->deadline = now + sender->options.timeout_us;
	/* If the window is shut, a repeat draws again the ACK that reopens it. */
	sender->next = MIN(sender->acked + 1, sender->window_last);
	return RMPP_PROGRESS;
}
