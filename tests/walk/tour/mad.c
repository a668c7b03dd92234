/* MADs of any length, which a station sends back: through the zero-copy calls, and as elements. */
#include "tour.h"

#include "buffer.h"

#define CLASS IB_MCLASS_VENDOR_HIGH_RANGE_MIN
#define HEADER IB_VENDOR_MAD_HDR_SIZE
#define LENGTH_BITS 13
#define IGNORE_THIS CL_HTON32(1) /* as the attribute modifier */

/* What becomes of a request. */
enum course {
	COURSE_ANSWERED,
	COURSE_CANCELLED,
	COURSE_LEFT_TO_THE_END,
};

static ib_qp_handle_t open_qp1(ib_pd_handle_t h_pd, const struct port *port)
{
	ib_qp_create_t create = { .qp_type = IB_QPT_QP1_ALIAS };
	ib_qp_handle_t h_qp;

	ok(ib_get_spl_qp(h_pd, port->attr.port_guid, &create, NULL, NULL, NULL, &h_qp));
	return h_qp;
}

static void AL_API echo(ib_mad_svc_handle_t h_svc, void *context, ib_mad_recv_wc_t *request)
{
	ib_mad_send_buf_t *answer;

	if (request->recv_buf->mad->attr_mod != IGNORE_THIS) {
		ok(ib_create_send_mad(h_svc, TRUE, HEADER, request->mad_len - HEADER, &answer));
		ok(ib_coalesce_recv_mad(request, answer->mad, request->mad_len));
		ib_mad_init_response(answer->mad, answer->mad, 0);
		ib_get_mad_reply_addr(request, &answer->addr);
		answer->retry_cnt = MAD_RETRIES;
		answer->timeout_ms = MAD_TIMEOUT_MS;
		ok(ib_post_send_mad(h_svc, answer));
	}
	ib_free_recv_mad(request);
}

void station_serve_mads(const struct opened_ca *ca)
{
	const ib_mad_svc_attr_t attr = { .pfn_received_cb = echo,
					 .mgmt_class = CLASS,
					 .class_ver = 1,
					 .method_mask = { 1U << IB_MAD_METHOD_GET } };
	ib_mad_svc_handle_t h_svc;

	ok(ib_open_mad_svc(open_qp1(ca->h_pd, ca->ports), &attr, &h_svc));
}

static enum course draw_course(void)
{
	return draw(2) ? COURSE_ANSWERED : COURSE_CANCELLED + draw(2);
}

/* Its data is the pattern that starts at its length. */
static void write_request(ib_mad_t *mad, uint32_t length, enum course course)
{
	ib_mad_init_new(mad, CLASS, 1, IB_MAD_METHOD_GET, cl_hton64(draw_name()), CL_HTON16(0xff00),
			course == COURSE_ANSWERED ? 0 : IGNORE_THIS);
	pattern_fill((uint8_t *)mad + HEADER, length, length);
}

static void check_echo(const void *mad, uint32_t size, uint32_t length)
{
	ensure(size == HEADER + length);
	ensure(pattern_match((const uint8_t *)mad + HEADER, length, length) == length);
}

static void take_echo(ib_mad_recv_wc_t *recv, uint32_t length)
{
	static uint8_t bytes[HEADER + (1U << LENGTH_BITS)];

	ok(ib_coalesce_recv_mad(recv, bytes, sizeof(bytes)));
	check_echo(bytes, recv->mad_len, length);
	ib_free_recv_mad(recv);
}

static void AL_API on_received(ib_mad_svc_handle_t h_svc, void *context, ib_mad_recv_wc_t *recv)
{
	((struct reply *)context)->item = recv;
}

static void AL_API on_sent(ib_mad_svc_handle_t h_svc, void *context, ib_mad_send_buf_t *send)
{
	reply_give(context, IB_SUCCESS, send->status, ((struct reply *)context)->item);
}

static void expect_end(const struct reply *reply, enum course course)
{
	ok(reply_await(reply));
	ensure(reply->number == (course == COURSE_ANSWERED ? IB_WCS_SUCCESS : IB_WCS_CANCELED));
	ensure(!reply->item == (course != COURSE_ANSWERED));
}

void exchange_mads(void)
{
	uint32_t length = random_size(&tour.random, LENGTH_BITS);
	enum course course = draw_course();
	struct reply *reply = reply_new();
	const ib_mad_svc_attr_t attr = { reply, on_sent, .pfn_received_cb = on_received };
	const ib_rmpp_opts_t rmpp = { .window = random_size(&tour.random, 6) };
	ib_mad_svc_handle_t h_svc;
	ib_mad_svc_info_t info;
	ib_mad_send_buf_t *send;
	ib_mad_recv_wc_t *recv;

	ok(ib_open_mad_svc(open_qp1(tour.h_pd, tour.ports), &attr, &h_svc));
	ok(ib_set_mad_svc_rmpp(h_svc, &rmpp));
	ok(ib_query_mad_svc(h_svc, &info));
	ensure(info.rmpp.window == rmpp.window && !info.counters.malformed);
	ok(ib_create_send_mad(h_svc, TRUE, HEADER, length, &send));
	write_request(send->mad, length, course);
	send->addr.av.dlid = draw_station()->attr.lid;
	send->resp_expected = TRUE;
	send->timeout_ms = WALK_PATIENCE_MS;

	if (course == COURSE_ANSWERED) {
		ok(ib_call_mad(h_svc, send, &recv));
		take_echo(recv, length);
		write_request(send->mad, length, course);
	}
	ok(ib_post_send_mad(h_svc, send));
	if (course == COURSE_LEFT_TO_THE_END)
		return;
	if (course == COURSE_CANCELLED)
		ok(ib_cancel_send_mad(h_svc, send));
	expect_end(reply, course);
	if (course == COURSE_ANSWERED)
		take_echo(reply->item, length);
	ok(ib_free_send_mad(send));
	ok(ib_close_mad_svc(h_svc, draw(2) ? NULL : ib_sync_destroy));
}

static void AL_API on_element(ib_mad_svc_handle_t h_svc, void *context, ib_mad_element_t *element)
{
	((struct reply *)element->send_context1)->item = element;
}

static void AL_API on_element_sent(ib_mad_svc_handle_t h_svc, void *context,
				   ib_mad_element_t *element)
{
	const struct reply *reply = element->context1;

	reply_give(reply, IB_SUCCESS, element->status, reply->item);
}

void exchange_elements(void)
{
	uint32_t length = MAD_BLOCK_SIZE + random_size(&tour.random, LENGTH_BITS);
	enum course course = draw_course();
	struct reply *reply = reply_new();
	const ib_mad_svc_t attr = { .pfn_mad_send_cb = on_element_sent,
				    .pfn_mad_recv_cb = on_element };
	ib_mad_svc_handle_t h_svc;
	ib_pool_handle_t h_pool;
	ib_pool_key_t key;
	ib_mad_element_t *element;

	ok(ib_reg_mad_svc(open_qp1(tour.h_pd, tour.ports), &attr, &h_svc));
	ok(ib_create_mad_pool(tour.h_al, draw(3), 0, 1, &h_pool));
	ok(ib_reg_mad_pool(h_pool, tour.h_pd, &key));
	ok(ib_get_mad(key, HEADER + length, &element));
	write_request(element->p_mad_buf, length, course);
	element->context1 = reply;
	element->remote_lid = draw_station()->attr.lid;
	element->remote_qp = CL_HTON32(1);
	element->remote_qkey = IB_QP1_WELL_KNOWN_Q_KEY;
	element->resp_expected = TRUE;
	element->timeout_ms = WALK_PATIENCE_MS;
	element->rmpp_version = IB_RMPP_VERSION;

	ok(ib_send_mad(h_svc, element, NULL));
	if (course == COURSE_LEFT_TO_THE_END)
		return;
	if (course == COURSE_CANCELLED)
		ok(ib_cancel_mad(h_svc, element));
	expect_end(reply, course);
	if (course == COURSE_ANSWERED) {
		const ib_mad_element_t *answer = reply->item;

		check_echo(answer->p_mad_buf, answer->size, length);
		ok(ib_put_mad(answer));
	}
	ok(ib_put_mad(element));
	ok(ib_dereg_mad_pool(key));
	ok(ib_destroy_mad_pool(h_pool));
}
