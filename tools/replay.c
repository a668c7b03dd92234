/* ibal replay: sends a capture's IP packets as IPoIB datagrams, and prints each completion. */
#include "await.h"
#include "capture.h"
#include "commands.h"
#include "completion.h"
#include "device_share.h"
#include "format.h"
#include "json.h"

#include <inttypes.h>
#include <string.h>

enum {
	OPTION_SETTLE = OPTION_OWN
};

enum {
	BATCH = 64,
	IPOIB_HEADER = 4,
};

static const char help[] =
	"Usage: ibal replay [OPTION...] FILE\n"
	"\n"
	"Sends each IP packet of a pcap or pcapng FILE (- is standard input) to a second process "
	"as\n"
	"an IPoIB datagram, and prints the receive completion's length and checksum results. The\n"
	"length counts the 40-byte GRH, the 4-byte IPoIB header and the IP packet.\n"
	"\n"
	"  --settle           check in software whatever the adapter left unchecked\n" DEVICE_HELP
	"  --json             one object a packet\n"
	"\n"
	"Example:\n"
	"  ibal replay --json traffic.pcapng | grep bad\n";

/* The same on both sides: a slot for each datagram of a batch. */
struct link {
	struct device device;
	struct partner *partner;
	struct endpoint endpoint;
	uint32_t mtu;
};

struct replay {
	struct link link;
	bool json;

	/* The batch: packets that have been read and not yet printed. */
	const char *skipped[BATCH]; /* why, or NULL if it is sent */
	size_t packets, datagrams;
	ib_local_ds_t segments[BATCH];

	uint64_t printed, sent, bad;
};

static void link_open(struct link *link)
{
	link->mtu = mtu_bytes(link->device.port->mtu);

	const struct endpoint_config config = {
		.datagram = true,
		.memory_size = (size_t)BATCH * (GRH_BYTES + link->mtu),
		.send_depth = BATCH,
		.recv_depth = BATCH,
		.patience_ms = PARTNER_PATIENCE_MS,
	};

	endpoint_open(&link->endpoint, &link->device, link->partner, &config);
}

static void link_close(struct link *link)
{
	endpoint_close(&link->endpoint);
	partner_end(link->partner);
	device_close(&link->device);
}

static uint8_t *slot(const struct link *link, size_t index)
{
	return link->endpoint.memory + index * (GRH_BYTES + link->mtu);
}

static void post_receive(struct link *link, size_t index)
{
	ib_local_ds_t segment = { (uintptr_t)slot(link, index), GRH_BYTES + link->mtu,
				  link->endpoint.lkey };
	ib_recv_wr_t wr = { .wr_id = index, .num_ds = 1, .ds_array = &segment };

	must(ib_post_recv(link->endpoint.h_qp, &wr, NULL), "post a receive");
}

static void receive_batch(struct link *link, size_t count, bool settle)
{
	ib_wc_t completions[BATCH];

	for (size_t have = 0; have < count;) {
		for (ib_wc_t *wc = await_completions(&link->endpoint); wc; wc = wc->p_next) {
			must_succeed(&link->endpoint, wc);
			if (have == count)
				die("more datagrams came than were sent");
			if (settle)
				ib_wc_settle_csum(wc, slot(link, wc->wr_id) + GRH_BYTES,
						  wc->length - GRH_BYTES);
			completions[have++] = *wc;
			post_receive(link, wc->wr_id);
		}
	}
	partner_send(link->partner, completions, count * sizeof(*completions));
}

/* The partner is told the size of each batch, and answers with its completions. */
static void receive_for_parent(void)
{
	struct link link = { .partner = partner_adopt_parent() };

	device_open_shared(&link.device, link.partner);
	bool settle = partner_receive_word(link.partner);

	link_open(&link);
	for (size_t i = 0; i < BATCH; i++)
		post_receive(&link, i);
	partner_meet(link.partner);
	for (uint64_t count; (count = partner_receive_word(link.partner));)
		receive_batch(&link, count < BATCH ? count : BATCH, settle);
	link_close(&link);
}

static void send_batch(struct replay *replay, ib_wc_t *completions)
{
	struct endpoint *endpoint = &replay->link.endpoint;
	size_t count = replay->datagrams;
	ib_send_wr_t wrs[BATCH], *refused;

	for (size_t i = 0; i < count; i++) {
		wrs[i] = (ib_send_wr_t){
			.p_next = i + 1 < count ? &wrs[i + 1] : NULL,
			.ds_array = &replay->segments[i],
			.num_ds = 1,
			.wr_type = WR_SEND,
			.send_opt = i + 1 < count ? 0 : IB_SEND_OPT_SIGNALED,
		};
		endpoint_address(endpoint, &wrs[i]);
	}
	partner_send_word(replay->link.partner, count);
	must(ib_post_send(endpoint->h_qp, wrs, &refused), "post a datagram");
	must_succeed(endpoint, await_completions(endpoint));
	partner_receive(replay->link.partner, completions, count * sizeof(*completions));
	for (size_t i = 0; i < count; i++)
		if (completions[i].length != GRH_BYTES + replay->segments[i].length)
			die("a datagram of %u bytes completed with length %u",
			    replay->segments[i].length, completions[i].length);
}

static void start_line(struct replay *replay)
{
	replay->printed++;
	if (replay->json) {
		json_begin();
		json_uint("packet", replay->printed);
		return;
	}
	if (replay->printed == 1)
		puts("packet  length  ip         tcp        udp");
	printf("%6" PRIu64 "  ", replay->printed);
}

static void print_skipped(struct replay *replay, const char *reason)
{
	start_line(replay);
	if (replay->json) {
		json_text("skipped", reason);
		json_end();
	} else {
		printf("skipped: %s\n", reason);
	}
}

static void print_completion(struct replay *replay, const ib_wc_t *wc)
{
	const char *ip = csum_name(ib_wc_ip_csum(wc));
	const char *tcp = csum_name(ib_wc_tcp_csum(wc));
	const char *udp = csum_name(ib_wc_udp_csum(wc));

	start_line(replay);
	if (replay->json) {
		json_uint("length", wc->length);
		json_text("ip", ip);
		json_text("tcp", tcp);
		json_text("udp", udp);
		json_end();
	} else {
		printf("%6u  %-11s%-11s%s\n", wc->length, ip, tcp, udp);
	}
	replay->sent++;
	if (wc->csum_ok & (IB_WC_CSUM_IP_BAD | IB_WC_CSUM_TCP_BAD | IB_WC_CSUM_UDP_BAD))
		replay->bad++;
}

static void finish_batch(struct replay *replay)
{
	ib_wc_t completions[BATCH] = { 0 };
	const ib_wc_t *next = completions;

	if (replay->datagrams)
		send_batch(replay, completions);
	for (size_t i = 0; i < replay->packets; i++) {
		if (replay->skipped[i])
			print_skipped(replay, replay->skipped[i]);
		else
			print_completion(replay, next++);
	}
	flush_results();
	replay->packets = replay->datagrams = 0;
}

/* Returns why the packet cannot be sent, or NULL. */
static const char *add_datagram(struct replay *replay, enum frame_verdict verdict,
				const struct ip_packet *packet)
{
	if (verdict != FRAME_FOUND)
		return verdict == FRAME_OTHER ? "not IP" : "cut short";
	if (IPOIB_HEADER + packet->length > replay->link.mtu)
		return "over the MTU";

	uint8_t *datagram = slot(&replay->link, replay->datagrams);
	const ib_net16_t header[] = { cl_hton16(packet->ether_type), 0 };

	memcpy(datagram, header, IPOIB_HEADER);
	memcpy(datagram + IPOIB_HEADER, packet->bytes, packet->length);
	replay->segments[replay->datagrams++] = (ib_local_ds_t){
		.vaddr = (uintptr_t)datagram,
		.length = (uint32_t)(IPOIB_HEADER + packet->length),
		.lkey = replay->link.endpoint.lkey,
	};
	return NULL;
}

static void replay_all(struct replay *replay, struct capture *capture)
{
	struct frame frame;

	while (capture_next_frame(capture, &frame)) {
		struct ip_packet packet;
		enum frame_verdict verdict = frame_find_ip(capture->link, &frame, &packet);

		replay->skipped[replay->packets++] = add_datagram(replay, verdict, &packet);
		if (replay->packets == BATCH || capture_would_wait(capture))
			finish_batch(replay);
	}
	finish_batch(replay);
}

static void start(struct link *link, const struct device_choice *choice, const char *command,
		  bool settle)
{
	device_open(&link->device, choice);
	if (!settle && !link->device.ca->attr->ipoib_csum)
		note("%s checks no checksums; add --settle, or set IBAL_ADAPTERS=soft",
		     link->device.ca->info.device);
	link->partner = partner_start(command);
	/* Longer than the partner waits for a datagram, so that it can report a loss itself. */
	partner_set_patience(link->partner, PARTNER_PATIENCE_MS * 3 / 2);
	device_share(&link->device, link->partner);
	partner_send_word(link->partner, settle);
	link_open(link);
	partner_meet(link->partner);
}

void replay_main(int argc, char **argv)
{
	static const struct option options[] = {
		COMMON_OPTIONS,
		DEVICE_OPTIONS,
		{ "settle", no_argument, NULL, OPTION_SETTLE },
		{ "partner", no_argument, NULL, OPTION_PARTNER },
		{ 0 },
	};
	struct device_choice choice = { 0 };
	struct replay replay = { 0 };
	struct capture capture;
	bool settle = false;

	for (int option; (option = option_next(argc, argv, options, help)) != -1;) {
		if (option == OPTION_PARTNER) {
			receive_for_parent();
			return;
		}
		replay.json |= option == OPTION_JSON;
		settle |= option == OPTION_SETTLE;
		device_option(&choice, option, optarg);
	}
	const char *path = option_operand(argc, argv);

	if (!path)
		die_usage("name a capture, or - for standard input");
	capture_open(&capture, path);
	start(&replay.link, &choice, argv[0], settle);
	replay_all(&replay, &capture);
	partner_send_word(replay.link.partner, 0);
	link_close(&replay.link);
	capture_close(&capture);
	if (!replay.json)
		printf("%s%s received, %s of them with a bad checksum; %s skipped\n",
		       replay.printed ? "\n" : "", format_count(replay.sent).text,
		       format_count(replay.bad).text,
		       format_count(replay.printed - replay.sent).text);
}
