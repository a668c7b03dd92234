/* An IPoIB interface takes any datagrams and connections, and any frames from its host. */
#include "ipoib_caller.h"
#include "shape.h"

#include <complib/cl_thread.h>
#include <complib/cl_timer.h>

#define MAX_STEPS 16
#define PATIENCE 20000 /* microseconds */

/* Each segment has an allocation of its own, for a sanitizer to guard. */
struct sent_frame {
	struct ipoib_send send;
	struct ipoib_segment segments[2];
};

static struct ipoib *ipoib;
static struct ipoib_link link_now;
static struct ipoib_mac last_sender;
static cl_waitobj_handle_t wait_obj;
static ib_qp_handle_t h_qp;
static ib_av_handle_t h_av;
static int frames_out;

static void on_sent(void *context, struct ipoib_send *list)
{
	for (struct ipoib_send *next; list; list = next) {
		next = list->next;
		frames_out--;
		free((void *)list->segments[0].data);
		free((void *)list->segments[1].data);
		free(list);
	}
}

static void on_received(void *context, struct ipoib_receive *list)
{
	for (struct ipoib_receive *frame = list; frame; frame = frame->next) {
		uint32_t length = 0;

		for (const struct ipoib_receive *piece = frame; piece; piece = piece->more) {
			insist(piece->length <= IPOIB_ETHERNET_HEADER + IPOIB_CONNECTED_MTU);
			touch_bytes(piece->data, piece->length);
			length += piece->length;
		}
		insist(length == frame->frame_length && length > IPOIB_ETHERNET_HEADER);
		insist(frame->transport_offset < frame->length);
		memcpy(&last_sender, frame->data + ETHERNET_SOURCE_AT, sizeof(last_sender));
		ipoib_make_csum_partial(frame);
	}
	ipoib_return(ipoib, list);
}

static void ignore(void *context)
{
}

static void close_interface(void)
{
	ipoib_close(ipoib);
	cl_waitobj_destroy(wait_obj);
	insist(!frames_out);
}

static void open_interface(void)
{
	ib_av_attr_t path = site_path();
	struct ipoib_config config = { .h_al = site.h_al,
				       .port_guid = site.port.port_guid,
				       .options = IPOIB_CONNECTED,
				       .receive_depth = 64,
				       .idle_ms = 100,
				       .callbacks = { on_sent, on_received, ignore, NULL,
						      ignore } };

	insist(cl_waitobj_create(FALSE, &wait_obj) == CL_SUCCESS);
	config.h_wait_obj = wait_obj;
	insist_ok(ipoib_open(&config, &ipoib));
	insist(!atexit(close_interface));
	ipoib_resume(ipoib);
	for (; link_now.state != IPOIB_LINK_UP; cl_thread_suspend(1))
		ipoib_get_link(ipoib, &link_now);
	h_qp = site_qp(IB_QPT_UNRELIABLE_DGRM);
	insist_ok(ib_create_av(site.h_pd, &path, &h_av));
	caller_open(ipoib, &link_now);
}

/* Most ARP packets name the QP that sends them, or the caller, so that the interface can answer. */
static void send_datagram(struct input *in, bool has_caller)
{
	ib_local_ds_t segment = { (uintptr_t)site.open.bytes, 0, site.open.lkey };
	ib_send_wr_t wr = { .ds_array = &segment, .num_ds = 1, .wr_type = WR_SEND };
	ib_wc_t wc = { 0 }, *spare = &wc, *done;

	segment.length = shape_datagram(in, site.open.bytes, NULL);
	if (get16(site.open.bytes) == TYPE_ARP && !take_rarely(in, 4)) {
		struct ipoib_address own = address_make(0, site_inside(h_qp)->ci.num, &site.gid);

		if (has_caller)
			own = caller_address();
		memcpy(site.open.bytes + IPOIB_HEADER + 8, &own, sizeof(own));
	}
	wr.dgrm.ud = (struct _send_ud){ h_av, address_qpn(&link_now.address), CL_HTON32(0xb1b) };
	insist_ok(ib_post_send(h_qp, &wr, NULL));
	while (ib_poll_cq(site.h_cq, &spare, &done) == IB_NOT_FOUND)
		ipoib_poll(ipoib);
	insist(wc.status == IB_WCS_SUCCESS);
}

static void send_frame(struct input *in)
{
	const struct ipoib_mac destinations[] = { mac_broadcast, last_sender, { { 0x33, 0x33 } } };
	static uint8_t bytes[IPOIB_MAX_FRAME + 256];
	uint8_t *datagram = bytes + IPOIB_ETHERNET_HEADER - IPOIB_HEADER;
	uint32_t length = shape_datagram(in, datagram, link_now.mac.bytes), cut;
	struct sent_frame *frame = calloc(1, sizeof(*frame));

	if (take_rarely(in, 8))
		length = stretch_datagram(in, datagram, sizeof(bytes) - IPOIB_ETHERNET_HEADER);
	length += (uint32_t)(datagram - bytes);
	cut = take_byte(in) % length;
	put_ethernet_header(bytes, &TAKE_ONE_OF(in, destinations), &link_now.mac, get16(datagram));
	frame->segments[0] = (struct ipoib_segment){ exact_copy(bytes, cut), .length = cut };
	frame->segments[1] = (struct ipoib_segment){ exact_copy(bytes + cut, length - cut),
						     .length = length - cut };
	frame->send = (struct ipoib_send){ .segments = frame->segments, .segment_count = 2 };
	frame->send.flags = take_byte(in) & (IPOIB_SEND_IP_CSUM | IPOIB_SEND_TRANSPORT_CSUM);
	frame->send.mss = take_rarely(in, 4) ? (uint32_t)take_near(in, 256) : 0;
	frames_out++;
	ipoib_send(ipoib, &frame->send);
}

/* Gives the interface time to find a path and connect. Nothing depends on its doing so. */
static void await_frames(void)
{
	uint64_t until = cl_get_time_stamp() + PATIENCE;

	while (frames_out && cl_get_time_stamp() < until)
		caller_poll();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = { data, size };
	bool has_caller = take_rarely(&in, 4); /* connections take most of the time */

	if (site_open())
		open_interface();
	ipoib_set_options(ipoib,
			  take_byte(&in) & (IPOIB_COALESCE | IPOIB_VERIFY | IPOIB_SOFTWARE_CSUM));
	for (int steps = 0; in.left && steps < MAX_STEPS; steps++) {
		if (has_caller && take_rarely(&in, 2)) {
			await_frames();
			caller_step(&in);
		} else if (take_rarely(&in, 2)) {
			send_frame(&in);
		} else {
			send_datagram(&in, has_caller);
		}
	}
	caller_finish();
	ipoib_cancel(ipoib, NULL);
	while (ipoib_poll(ipoib) || frames_out)
		caller_poll();
	return 0;
}
