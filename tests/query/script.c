/* The scripted SA's adapter. */
#include "script.h"

struct script script;

static ib_al_handle_t h_al;

void script_send(const struct packet *packet)
{
	mock_wire_arrive(&packet->mad, packet->length, packet->lid);
}

void answer_nothing(struct packet *answer)
{
	answer->length = 0;
}

static ib_api_status_t AL_API take(ib_ci_mad_port_t *port, const ib_ci_mad_send_t *send)
{
	struct packet packet = { .length = MAD_BLOCK_SIZE, .lid = send->p_av->dlid };
	script_edit edit = script.edit;
	bool is_heard;

	cl_memcpy(&packet.mad, send->p_header, send->header_len);
	if (send->data_len)
		cl_memcpy((uint8_t *)&packet.mad + send->header_len, send->p_data, send->data_len);
	is_heard = packet.lid == script.sm_lid && !(packet.mad.method & IB_MAD_METHOD_RESP_MASK);
	if (script.sent_count < COUNT_OF(script.sent))
		script.sent[script.sent_count] = packet;
	script.sent_count++;

	if (packet.mad.method == IB_MAD_METHOD_SET)
		packet.mad.method = IB_MAD_METHOD_GET;
	packet.mad.method |= IB_MAD_METHOD_RESP_MASK;
	if (packet.mad.attr_id == IB_MAD_ATTR_MCMEMBER_RECORD)
		((ib_member_rec_t *)packet.mad.data)->mlid = script.mlid;
	if (edit)
		edit(&packet);
	if (is_heard && packet.length)
		script_send(&packet);
	return IB_SUCCESS;
}

static ib_api_status_t AL_API query_port(ib_ci_ca_t *ca, uint8_t port_num, ib_port_attr_t *attr)
{
	ib_api_status_t status = mock_ops.query_port(ca, port_num, attr);

	attr->link_state = IB_LINK_ACTIVE;
	attr->sm_lid = port_num == 1 ? script.sm_lid : 0;
	return status;
}

void script_close(void)
{
	if (h_al)
		ib_close_al(h_al);
	h_al = NULL;
}

static void clear_away(void *unused)
{
	script_close();
}

struct client script_open(void)
{
	static ib_ci_ops_t ops;

	cl_memclr(&script, sizeof(script));
	script.sm_lid = SCRIPT_SM_LID;
	script.mlid = CL_HTON16(0xc001);
	mock_reset();
	ops = mock_ops;
	ops.query_port = query_port;
	mock.ca.ci.ops = &ops;
	mock_wire_attach(take);
	require_ok(ib_ci_open_al(mock_load, &h_al));
	test_defer(clear_away, NULL);
	return (struct client){ h_al, MOCK_PORT_GUID(MOCK_GUID, 1), 6 * PATIENCE_MS, 0 };
}

static void AL_API ignore_completions(ib_cq_handle_t h_cq, void *context)
{
}

ib_qp_handle_t script_qp(void)
{
	ib_cq_create_t cq = { .size = 8, .pfn_comp_cb = ignore_completions };
	ib_qp_create_t qp = { .qp_type = IB_QPT_UNRELIABLE_DGRM,
			      .sq_depth = 1,
			      .rq_depth = 1,
			      .sq_sge = 1,
			      .rq_sge = 1 };
	ib_ca_handle_t h_ca;
	ib_pd_handle_t h_pd;
	ib_qp_handle_t h_qp;

	require_ok(ib_open_ca(h_al, MOCK_GUID, NULL, NULL, &h_ca));
	require_ok(ib_alloc_pd(h_ca, IB_PDT_NORMAL, NULL, &h_pd));
	require_ok(ib_create_cq(h_ca, &cq, NULL, NULL, &qp.h_sq_cq));
	qp.h_rq_cq = qp.h_sq_cq;
	require_ok(ib_create_qp(h_pd, &qp, NULL, NULL, &h_qp));
	return h_qp;
}

void script_event(ib_async_event_t code)
{
	mock.ca.ci.sink.event(mock.ca.ci.sink.context, code, 1);
}

uint32_t sent_of(uint8_t method, ib_net16_t attr_id)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < MIN(script.sent_count, COUNT_OF(script.sent)); i++)
		count += script.sent[i].mad.method == method &&
			 script.sent[i].mad.attr_id == attr_id;
	return count;
}

const struct packet *last_sent(void)
{
	return &script.sent[script.sent_count - 1];
}
