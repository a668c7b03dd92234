/* What the SA makes of any request: wrong ones, random ones, and those of ordinary QPs. */
#include "client.h"
#include "random.h"

static union packet node_table_request(void)
{
	return packet_new(IB_MCLASS_SUBN_ADM, IB_MAD_METHOD_GETTABLE, IB_MAD_ATTR_NODE_RECORD);
}

TEST(class_port_info_offers_multicast)
{
	struct client client = sa_client(here);
	ib_class_port_info_t info = { 0 };
	struct answer answer = SA(&client, GET, CLASS_PORT_INFO, 0, &info);

	TAKE(answer, &info);
	assert_that(info.base_ver == 1 && info.class_ver == 2);
	assert_that(info.cap_mask & IB_SA_CAP_UD_MCAST);
	assert_that(answer.wc.recv.ud.remote_lid == SM_LID &&
		    answer.wc.recv.ud.remote_qp == IB_QP1);
	require_well_formed(&answer.wc);
}

TEST(unknown_version_method_and_attribute_each_have_a_status)
{
	struct client client = sa_client(here);
	union packet request = node_table_request();
	ib_path_rec_t path = { 0 };

	request.header.class_ver = 3;
	assert_mad_status(sa_call(&client, request), IB_MAD_STATUS_UNSUP_CLASS_VER);
	assert_mad_status(SA(&client, GETTRACETABLE, PATH_RECORD, 0, &path),
			  IB_MAD_STATUS_UNSUP_METHOD);
	assert_mad_status(SA(&client, SET, PATH_RECORD, 0, &path), IB_MAD_STATUS_UNSUP_METHOD_ATTR);
	assert_mad_status(SA(&client, DELETE, NODE_RECORD, 0, &path),
			  IB_MAD_STATUS_UNSUP_METHOD_ATTR);
	assert_mad_status(SA(&client, GETTABLE, TRACE_RECORD, 0, &path),
			  IB_MAD_STATUS_UNSUP_METHOD_ATTR);
}

TEST(every_random_request_is_answered)
{
	static const uint8_t methods[] = { IB_MAD_METHOD_GET, IB_MAD_METHOD_SET,
					   IB_MAD_METHOD_GETTABLE, IB_MAD_METHOD_DELETE };
	static const uint16_t attributes[] = { 1, 3, 0x11, 0x12, 0x31, 0x35, 0x38, 0xf3, 0xffff };
	struct client client = sa_client(here);
	uint64_t random = 1;

	for (int i = 0; i < 4000; i++) {
		union packet request = packet_new(
			IB_MCLASS_SUBN_ADM, methods[random_below(&random, COUNT_OF(methods))],
			cl_hton16(attributes[random_below(&random, COUNT_OF(attributes))]));
		ib_member_rec_t plausible = membership_of(&client, random_below(&random, 8), 1);
		struct answer answer;

		test_case("request %d", i);
		memcpy(request.sa.data, &plausible, sizeof(plausible));
		request.sa.comp_mask = i % 2 ? TO_CREATE : 0;
		for (uint32_t left = random_size(&random, 8); left; left--)
			request.bytes[48 + random_below(&random, 208)] ^=
				1 << random_below(&random, 8);
		answer = sa_call(&client, request);
		assert_that(answer.first.header.attr_id == request.header.attr_id);
	}
}

/* Takes MADs into the next buffers until one is no repeat of that segment. */
static struct answer take_past_repeats(const struct endpoint *self, const struct buffer **awaited,
				       uint32_t segment)
{
	struct answer answer;

	do
		answer = endpoint_take_mad(self, *(*awaited)++);
	while (answer.first.rmpp.rmpp_type == IB_RMPP_TYPE_DATA &&
	       answer.first.rmpp.seg_num == cl_hton32(segment));
	return answer;
}

TEST(ordinary_qp_gets_a_table_a_window_at_a_time)
{
	struct endpoint self = endpoint_for_qp1(here, SM_LID);
	union packet request = node_table_request();
	struct buffer awaited[32];
	const struct buffer *next = &awaited[2];
	struct answer first;
	struct answer last;

	for (size_t i = 0; i < COUNT_OF(awaited); i++)
		awaited[i] = endpoint_await_mad(&self);

	endpoint_send_mad(&self, request, MAD_BLOCK_SIZE);
	first = endpoint_take_mad(&self, awaited[0]);
	assert_that(first.wc.recv.ud.remote_lid == SM_LID && first.wc.recv.ud.remote_qp == IB_QP1);
	assert_that(first.first.header.method == IB_MAD_METHOD_GETTABLE_RESP);
	assert_that(first.first.header.trans_id == request.header.trans_id);
	assert_that((first.first.rmpp.rmpp_flags & IB_RMPP_FLAG_MASK) == 3);
	/* Three records of 112 bytes, and 20 bytes of SA header in each of two segments. */
	assert_that(cl_ntoh32(first.first.rmpp.paylen_newwin) == 3 * 112 + 2 * 20);

	/* With no ACK it comes again, and the second does not. */
	assert_that(endpoint_take_mad(&self, awaited[1]).first.rmpp.seg_num == CL_HTON32(1));
	request.rmpp.rmpp_version = IB_RMPP_VERSION;
	request.rmpp.rmpp_type = IB_RMPP_TYPE_ACK;
	request.rmpp.rmpp_flags = IB_RMPP_FLAG_ACTIVE;
	request.rmpp.seg_num = CL_HTON32(1);
	request.rmpp.paylen_newwin = CL_HTON32(65);
	endpoint_send_mad(&self, request, MAD_BLOCK_SIZE);
	last = take_past_repeats(&self, &next, 1);
	assert_that(last.first.rmpp.seg_num == CL_HTON32(2));
	assert_that(cl_ntoh32(last.first.rmpp.paylen_newwin) == 3 * 112 - 200 + 20);

	request.rmpp.seg_num = CL_HTON32(3);
	endpoint_send_mad(&self, request, MAD_BLOCK_SIZE);
	last = take_past_repeats(&self, &next, 2);
	assert_that(last.first.rmpp.rmpp_type == IB_RMPP_TYPE_ABORT &&
		    last.first.rmpp.rmpp_status == IB_RMPP_STATUS_S2B);
}

TEST(request_by_rmpp_is_acknowledged_if_it_is_one_segment_and_otherwise_stopped)
{
	struct endpoint self = endpoint_for_qp1(here, SM_LID);
	struct buffer awaited[] = { endpoint_await_mad(&self), endpoint_await_mad(&self),
				    endpoint_await_mad(&self) };
	union packet request =
		packet_new(IB_MCLASS_SUBN_ADM, IB_MAD_METHOD_GET, IB_MAD_ATTR_CLASS_PORT_INFO);

	request.rmpp.rmpp_version = IB_RMPP_VERSION;
	request.rmpp.rmpp_type = IB_RMPP_TYPE_DATA;
	request.rmpp.rmpp_flags = IB_RMPP_FLAG_ACTIVE | IB_RMPP_FLAG_FIRST;
	request.rmpp.seg_num = CL_HTON32(1);
	endpoint_send_mad(&self, request, MAD_BLOCK_SIZE);
	assert_that(endpoint_take_mad(&self, awaited[0]).first.rmpp.rmpp_type == IB_RMPP_TYPE_STOP);
	request.rmpp.rmpp_flags |= IB_RMPP_FLAG_LAST;
	request.rmpp.paylen_newwin = CL_HTON32(MAD_RMPP_DATA_SIZE);
	endpoint_send_mad(&self, request, MAD_BLOCK_SIZE);
	assert_that(endpoint_take_mad(&self, awaited[1]).first.rmpp.rmpp_type == IB_RMPP_TYPE_ACK);
	assert_that(endpoint_take_mad(&self, awaited[2]).first.sa.data[1] == IB_SA_CLASS_VERSION);
}
