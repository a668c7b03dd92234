/* ibal mad rmpp: sends one RMPP transfer to a second process, which checks it. */
#include "device_share.h"
#include "json.h"
#include "mad.h"

#include <complib/cl_timer.h>
#include <stdlib.h>
#include <string.h>

enum {
	OPTION_CLASS = OPTION_OWN,
	OPTION_DATA_LEN,
	OPTION_PAYLEN
};

enum {
	MOST_DATA = 16 << 20,
	/* A tap may miss the packets of a longer transfer, since senders never wait for it. */
	MOST_SHOWN = 32 << 10,
	OPENFABRICS_OUI = 0x001405,
	PATIENCE_MS = 2000,
	TAP_PATIENCE_US = 50000,
};

static const char help[] =
	"Usage: ibal mad rmpp [OPTION...]\n"
	"\n"
	"Looks up the path to a second process, sends it one RMPP transfer, and checks the data\n"
	"there. On the software HCA it prints the exchange, for up to 32K of data.\n"
	"IBAL_CAPTURE=FILE records it on any adapter, at any size.\n"
	"\n"
	"  --class N          3 (the default), 6, 0x10, 0x12, or 0x30 to 0x4f\n"
	"  --data-len N       bytes of data, up to 16M (default 632)\n"
	"  --paylen READING   what the first PayloadLength counts: valid-bytes (the default) or\n"
	"                     whole-segments\n" DEVICE_HELP
	"  --json             one object a packet, then one for the result\n"
	"\n"
	"Example:\n"
	"  ibal mad rmpp --class 3 --data-len 632 --paylen whole-segments\n";

struct transfer {
	uint8_t mgmt_class;
	uint32_t data_len;
	ib_rmpp_paylen_t paylen;
	bool json;
};

struct receiver {
	const struct transfer *transfer;
	cl_event_t arrived;
	bool is_right;
};

static uint8_t byte_at(uint32_t offset)
{
	return (uint8_t)(offset * 2654435761U >> 24);
}

static ib_mad_svc_handle_t open_service(const struct device *device, const ib_mad_svc_attr_t *attr)
{
	ib_qp_create_t create = { .qp_type = IB_QPT_QP1_ALIAS };
	ib_mad_svc_handle_t h_service;
	ib_pd_handle_t h_pd;
	ib_qp_handle_t h_qp;

	must(ib_alloc_pd(device->h_ca, IB_PDT_ALIAS, NULL, &h_pd), "allocate a PD");
	must(ib_get_spl_qp(h_pd, device->port->port_guid, &create, NULL, NULL, NULL, &h_qp),
	     "get QP1");
	must(ib_open_mad_svc(h_qp, attr, &h_service), "open a MAD service");
	return h_service;
}

static void AL_API check_data(ib_mad_svc_handle_t h_service, void *context,
			      ib_mad_recv_wc_t *received)
{
	struct receiver *receiver = context;
	uint8_t *whole = must_calloc(1, received->mad_len);

	(void)h_service;
	must(ib_coalesce_recv_mad(received, whole, received->mad_len), "join the segments");
	receiver->is_right = received->mad_len == received->hdr_len + receiver->transfer->data_len;
	for (uint32_t i = 0; receiver->is_right && i < receiver->transfer->data_len; i++)
		receiver->is_right = whole[received->hdr_len + i] == byte_at(i);
	free(whole);
	ib_free_recv_mad(received);
	cl_event_signal(&receiver->arrived);
}

static void receive_from_parent(void)
{
	struct partner *parent = partner_adopt_parent();
	struct transfer transfer;
	struct receiver receiver = { .transfer = &transfer };
	ib_mad_svc_attr_t attr = {
		.context = &receiver,
		.pfn_received_cb = check_data,
		.class_ver = 1,
		.method_mask = { UINT64_C(1) << IB_MAD_METHOD_GETTABLE },
	};
	struct device device;

	device_open_shared(&device, parent);
	partner_receive(parent, &transfer, sizeof(transfer));
	attr.mgmt_class = transfer.mgmt_class;
	attr.oui = ib_class_is_vendor_specific_high(transfer.mgmt_class) ? OPENFABRICS_OUI : 0;
	if (cl_event_init(&receiver.arrived, TRUE) != CL_SUCCESS)
		die("cannot create an event");
	open_service(&device, &attr);
	partner_send(parent, &device.port->p_gid_table[device.gid_index], sizeof(ib_gid_t));

	partner_set_patience(parent, PARTNER_FOREVER);
	partner_meet(parent);
	partner_send_word(parent, cl_event_wait_on(&receiver.arrived, PATIENCE_MS * 1000, FALSE) ==
						  CL_SUCCESS &&
					  receiver.is_right);
	device_close(&device);
	cl_event_destroy(&receiver.arrived);
	partner_end(parent);
}

static void AL_API take_path(ib_query_rec_t *record)
{
	ib_path_rec_t *path = (ib_path_rec_t *)(uintptr_t)record->query_context;

	if (record->status == IB_SUCCESS && record->result_cnt)
		*path = *ib_get_query_path_rec(record->p_result_mad, 0);
	if (record->p_result_mad)
		ib_put_mad(record->p_result_mad);
}

static ib_av_attr_t find_path(const struct device *device, const ib_gid_t *to)
{
	const ib_gid_pair_t ends = { device->port->p_gid_table[device->gid_index], *to };
	ib_path_rec_t path = { 0 };
	const ib_query_req_t request = {
		.query_type = IB_QUERY_PATH_REC_BY_GIDS,
		.p_query_input = &ends,
		.port_guid = device->port->port_guid,
		.timeout_ms = PATIENCE_MS,
		.retry_cnt = 2,
		.flags = IB_FLAGS_SYNC,
		.query_context = &path,
		.pfn_query_cb = take_path,
	};

	must(ib_query(device->list.h_al, &request, NULL), "ask for a path");
	if (!gid_is_set(&path.dgid))
		die("the subnet administrator gives no path to %s", format_gid(to).text);
	return (ib_av_attr_t){
		.dlid = path.dlid,
		.sl = ib_path_rec_sl(&path),
		.grh_valid = device->global,
		.grh = { .hop_limit = ib_path_rec_hop_limit(&path),
			 .src_gid = path.sgid,
			 .dest_gid = path.dgid },
	};
}

/* Returns the microseconds that it took. */
static uint64_t send_data(ib_mad_svc_handle_t h_service, const struct transfer *transfer,
			  const ib_av_attr_t *av)
{
	static const uint8_t oui[] = { OPENFABRICS_OUI >> 16, OPENFABRICS_OUI >> 8 & 0xff,
				       OPENFABRICS_OUI & 0xff };
	ib_mad_send_buf_t *send;
	uint64_t start;

	must(ib_create_send_mad(h_service, TRUE, ib_class_rmpp_hdr_size(transfer->mgmt_class),
				transfer->data_len, &send),
	     "create the MAD");
	ib_mad_init_new(send->mad, transfer->mgmt_class, 1, IB_MAD_METHOD_GETTABLE, CL_HTON64(1), 0,
			0);
	if (ib_class_is_vendor_specific_high(transfer->mgmt_class))
		memcpy(((ib_vendor_mad_t *)send->mad)->oui, oui, sizeof(oui));
	for (uint32_t i = 0; i < transfer->data_len; i++)
		((uint8_t *)send->data)[i] = byte_at(i);
	send->addr.av = *av;
	send->timeout_ms = PATIENCE_MS;
	start = cl_get_time_stamp();
	must(ib_call_mad(h_service, send, NULL), "finish the transfer");
	return cl_get_time_stamp() - start;
}

static void print_result(const struct transfer *transfer, uint64_t microseconds)
{
	uint32_t per_segment = MAD_BLOCK_SIZE - ib_class_rmpp_hdr_size(transfer->mgmt_class);
	uint32_t segments = transfer->data_len ? (transfer->data_len - 1) / per_segment + 1 : 1;

	if (!transfer->json) {
		printf("%s bytes in %s segment%s arrived intact, in %s\n",
		       format_count(transfer->data_len).text, format_count(segments).text,
		       segments == 1 ? "" : "s", format_time(1e3 * (double)microseconds).text);
		return;
	}
	json_begin();
	json_uint("data_len", transfer->data_len);
	json_uint("segments", segments);
	json_bool("intact", true);
	json_uint("microseconds", microseconds);
	json_end();
}

static void send_to_partner(const struct transfer *transfer, const struct device_choice *choice)
{
	const ib_mad_svc_attr_t attr = { .rmpp.paylen = transfer->paylen };
	const struct seen_mad *seen;
	struct partner *partner;
	struct mad_tap *tap = NULL;
	struct device device;
	uint64_t microseconds;
	ib_av_attr_t av;
	ib_gid_t far_gid;
	bool is_right;

	device_open(&device, choice);
	partner = partner_start("mad");
	device_share(&device, partner);
	partner_send(partner, transfer, sizeof(*transfer));
	partner_receive(partner, &far_gid, sizeof(far_gid));

	if (ca_is_on_soft_fabric(device.ca) && transfer->data_len <= MOST_SHOWN)
		tap = mad_tap_open(&device);
	av = find_path(&device, &far_gid);
	microseconds = send_data(open_service(&device, &attr), transfer, &av);
	partner_meet(partner);
	is_right = partner_receive_word(partner);
	while (tap && (seen = mad_tap_next(tap, TAP_PATIENCE_US)))
		mad_print(seen, transfer->json);
	if (tap)
		mad_tap_close(tap);
	if (!is_right)
		die("the data did not arrive as it was sent");
	print_result(transfer, microseconds);
	partner_end(partner);
	device_close(&device);
}

void mad_rmpp_main(int argc, char **argv)
{
	static const char *const readings[] = { "valid-bytes", "whole-segments", NULL };
	static const struct option options[] = {
		COMMON_OPTIONS,
		DEVICE_OPTIONS,
		{ "class", required_argument, NULL, OPTION_CLASS },
		{ "data-len", required_argument, NULL, OPTION_DATA_LEN },
		{ "paylen", required_argument, NULL, OPTION_PAYLEN },
		{ "partner", no_argument, NULL, OPTION_PARTNER },
		{ 0 },
	};
	struct transfer transfer = { .mgmt_class = IB_MCLASS_SUBN_ADM, .data_len = 632 };
	struct device_choice choice = { 0 };

	for (int option; (option = option_next(argc, argv, options, help)) != -1;) {
		if (option == OPTION_PARTNER) {
			receive_from_parent();
			return;
		}
		if (option == OPTION_JSON)
			transfer.json = true;
		else if (option == OPTION_CLASS)
			transfer.mgmt_class = (uint8_t)option_number(optarg, 1, UINT8_MAX);
		else if (option == OPTION_DATA_LEN)
			transfer.data_len = (uint32_t)option_number(optarg, 0, MOST_DATA);
		else if (option == OPTION_PAYLEN)
			transfer.paylen = (ib_rmpp_paylen_t)option_choice(optarg, readings);
		else
			device_option(&choice, option, optarg);
	}
	option_no_operands(argc, argv);
	if (!ib_class_is_rmpp(transfer.mgmt_class))
		die_usage("class 0x%x has no RMPP", transfer.mgmt_class);
	send_to_partner(&transfer, &choice);
}
