/* Runs MAD calls in the process of the client that makes them. */
#include "client.h"

#define MAILBOX_SIZE 4096

struct mailbox {
	atomic_uint count;
	unsigned taken;
	ib_mad_recv_wc_t *received[MAILBOX_SIZE];
};

struct opening {
	ib_ca_handle_t h_ca;
	ib_net64_t port_guid;
	uint8_t mgmt_class, method;
	struct client client;
};

struct call {
	struct client client;
	ib_net16_t lid;
	uint32_t ms; /* 0 if no answer is expected */
	struct answer answer;
};

struct host *host_on(const char *setting)
{
	return host_spawn(&(struct launch){ .env = { setting } });
}

static uint8_t version_of(uint8_t mgmt_class)
{
	return mgmt_class == IB_MCLASS_SUBN_ADM || mgmt_class == IB_MCLASS_COMM_MGMT ? 2 : 1;
}

static void AL_API on_received(ib_mad_svc_handle_t h_svc, void *context, ib_mad_recv_wc_t *received)
{
	struct mailbox *mailbox = context;

	(void)h_svc;
	if (mailbox->count < MAILBOX_SIZE) {
		mailbox->received[mailbox->count] = received;
		mailbox->count++;
	}
}

static ib_api_status_t open_job(void *args)
{
	struct opening *opening = args;
	ib_qp_create_t create = { .qp_type = ib_class_is_smp(opening->mgmt_class)
						     ? IB_QPT_QP0_ALIAS
						     : IB_QPT_QP1_ALIAS };
	ib_mad_svc_attr_t attr = {
		.context = opening->client.mailbox = test_alloc(sizeof(struct mailbox)),
		.pfn_received_cb = on_received,
		.mgmt_class = opening->mgmt_class,
		.class_ver = version_of(opening->mgmt_class),
		.method_mask = { opening->method ? UINT64_C(1) << opening->method : 0 },
	};
	ib_pd_handle_t h_pd;
	ib_qp_handle_t h_qp;
	ib_api_status_t status = ib_alloc_pd(opening->h_ca, IB_PDT_ALIAS, NULL, &h_pd);

	if (status == IB_SUCCESS)
		status = ib_get_spl_qp(h_pd, opening->port_guid, &create, NULL, NULL, NULL, &h_qp);
	return status == IB_SUCCESS ? ib_open_mad_svc(h_qp, &attr, &opening->client.h_svc) : status;
}

ib_api_status_t client_try_open(struct host *host, uint8_t mgmt_class, uint8_t method,
				struct client *client)
{
	const struct port *port = host_port(host);
	struct opening opening = { host->ca.h_ca,
				   port->attr.port_guid,
				   mgmt_class,
				   method,
				   { .host = host, .gid = port->gid, .lid = port->attr.lid } };
	ib_api_status_t status = HOST_CALL(host, open_job, &opening);

	*client = opening.client;
	return status;
}

struct client client_open(struct host *host, uint8_t mgmt_class, uint8_t method)
{
	struct client client;

	require_ok(client_try_open(host, mgmt_class, method, &client));
	return client;
}

struct client sa_client(struct host *host)
{
	return client_open(host, IB_MCLASS_SUBN_ADM, 0);
}

union packet packet_new(uint8_t mgmt_class, uint8_t method, ib_net16_t attr_id)
{
	static atomic_uint last_id;
	union packet packet = { 0 };

	ib_mad_init_new(&packet.header, mgmt_class, version_of(mgmt_class), method,
			cl_hton64(atomic_fetch_add(&last_id, 1) + 1), attr_id, 0);
	return packet;
}

union packet sa_packet(uint8_t method, ib_net16_t attr_id, ib_net64_t mask, const void *record,
		       size_t size)
{
	union packet packet = packet_new(IB_MCLASS_SUBN_ADM, method, attr_id);

	packet.sa.comp_mask = mask;
	memcpy(packet.sa.data, record, size);
	return packet;
}

static void unpack(ib_mad_recv_wc_t *received, struct answer *answer)
{
	uint32_t stride;

	memcpy(&answer->first, received->recv_buf->mad, MAD_BLOCK_SIZE);
	answer->wc = *received->wc;
	answer->length = received->mad_len;
	stride = ib_get_attr_size(answer->first.sa.attr_offset);
	if (received->hdr_len && stride) {
		uint8_t *whole = test_alloc(answer->length);

		answer->outcome = ib_coalesce_recv_mad(received, whole, answer->length);
		answer->records = whole + IB_SA_MAD_HDR_SIZE;
		answer->count = (answer->length - IB_SA_MAD_HDR_SIZE) / stride;
	}
	ib_free_recv_mad(received);
}

static ib_api_status_t call_job(void *args)
{
	struct call *call = args;
	ib_mad_recv_wc_t *received = NULL;
	ib_mad_send_buf_t *send;
	ib_api_status_t status = ib_create_send_mad(call->client.h_svc, FALSE, MAD_HDR_SIZE,
						    MAD_BLOCK_SIZE - MAD_HDR_SIZE, &send);

	if (status != IB_SUCCESS)
		return status;
	memcpy(send->mad, &call->answer.first, MAD_BLOCK_SIZE);
	send->addr.av.dlid = call->lid;
	if (call->client.remote_qp)
		send->addr.remote_qp = call->client.remote_qp;
	send->timeout_ms = call->ms;
	call->answer.outcome = ib_call_mad(call->client.h_svc, send, call->ms ? &received : NULL);
	if (received)
		unpack(received, &call->answer);
	return ib_free_send_mad(send);
}

struct answer client_call(const struct client *client, ib_net16_t lid, union packet request,
			  uint32_t ms)
{
	struct call call = { *client, lid, ms, { .first = request } };

	require_ok(HOST_CALL(client->host, call_job, &call));
	return call.answer;
}

void client_send(const struct client *client, ib_net16_t lid, union packet request)
{
	require_ok(client_call(client, lid, request, 0).outcome);
}

void client_begin_call(const struct client *client, ib_net16_t lid, union packet request)
{
	struct call call = { *client, lid, PATIENCE_MS, { .first = request } };

	host_begin(client->host, call_job, &call, sizeof(call));
}

struct answer client_finish_call(const struct client *client)
{
	struct call call;

	require_ok(host_finish(client->host, &call, sizeof(call)));
	require_ok(call.answer.outcome);
	return call.answer;
}

static ib_api_status_t receive_job(void *args)
{
	struct call *call = args;
	struct mailbox *mailbox = call->client.mailbox;

	for (struct deadline until = deadline_in(call->ms); mailbox->taken == mailbox->count;)
		if (!deadline_pause(&until))
			return IB_TIMEOUT;
	unpack(mailbox->received[mailbox->taken++], &call->answer);
	return IB_SUCCESS;
}

struct answer client_receive(const struct client *client, uint32_t ms)
{
	struct call call = { .client = *client, .ms = ms };

	call.answer.outcome = HOST_CALL(client->host, receive_job, &call);
	return call.answer;
}

struct answer sa_call(const struct client *client, union packet request)
{
	struct answer answer;

	request.sa.sm_key = client->sm_key;
	answer = client_call(client, SM_LID, request, PATIENCE_MS);
	require_ok(answer.outcome);
	return answer;
}

ib_net16_t sa_status_of(const struct client *client, union packet request)
{
	struct call call = { *client, SM_LID, PATIENCE_MS, { .first = request } };

	if (call_job(&call) != IB_SUCCESS || call.answer.outcome != IB_SUCCESS)
		return UINT16_MAX;
	return call.answer.first.header.status;
}

void require_mad_status(struct answer answer, ib_net16_t expected)
{
	require_ok(answer.outcome);
	require(answer.first.header.status == expected, "the MAD's status is 0x%04x, not 0x%04x",
		cl_ntoh16(answer.first.header.status), cl_ntoh16(expected));
}

uint32_t count_of(struct answer answer)
{
	require_mad_status(answer, 0);
	require(answer.records, "the table did not come by RMPP");
	return answer.count;
}

void take_record(struct answer answer, void *record, size_t size)
{
	require_mad_status(answer, 0);
	memcpy(record, answer.first.sa.data, size);
}

ib_gid_t test_mgid(uint32_t number)
{
	return (ib_gid_t){ .unicast = { CL_HTON64(CL_CONST64(0xff15) << 48), cl_hton64(number) } };
}

ib_member_rec_t membership_of(const struct client *client, uint32_t group, uint8_t state)
{
	return (ib_member_rec_t){
		.mgid = test_mgid(group),
		.port_gid = client->gid,
		.qkey = TEST_QKEY,
		.pkey = IB_DEFAULT_PKEY,
		.scope_state = state,
	};
}

uint32_t group_count(const struct client *client)
{
	ib_member_rec_t any = { 0 };

	return count_of(
		sa_call(client, sa_packet(IB_MAD_METHOD_GETTABLE, IB_MAD_ATTR_MCMEMBER_RECORD, 0,
					  &any, sizeof(any))));
}
