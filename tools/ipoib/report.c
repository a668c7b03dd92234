/* Passes a snapshot of an interface from its process to another, which prints it. */
#include "report.h"
#include "format.h"
#include "json.h"
#include "message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_PEERS (IPOIB_MAX_NEIGHBOURS + IPOIB_MAX_GROUPS)
#define PATIENCE_SECONDS 5

struct snapshot {
	struct ipoib_link link;
	struct ipoib_statistics statistics;
	uint32_t peer_count;
	struct ipoib_peer peers[MAX_PEERS];
};

struct hex {
	char text[3 * sizeof(struct ipoib_address)];
};

static struct hex format_bytes(const void *bytes, size_t count)
{
	struct hex hex;

	for (size_t i = 0; i < count; i++)
		snprintf(hex.text + 3 * i, sizeof(hex.text) - 3 * i,
			 i + 1 < count ? "%02x:" : "%02x", ((const uint8_t *)bytes)[i]);
	return hex;
}

#define HEX(object) format_bytes(&(object), sizeof(object)).text

const char *report_link_state(enum ipoib_link_state state)
{
	static const char *const names[] = {
		[IPOIB_LINK_PORT_DOWN] = "port down", [IPOIB_LINK_NO_PKEY] = "not in the partition",
		[IPOIB_LINK_JOINING] = "joining",     [IPOIB_LINK_UP] = "up",
		[IPOIB_LINK_REMOVED] = "removed",
	};

	return state < COUNT_OF(names) ? names[state] : "unknown";
}

/* An abstract name, which like the interface's belongs to the network namespace. */
static struct sockaddr_un socket_name(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "ibal-ipoib/%s", name);
	return address;
}

static size_t snapshot_size(uint32_t peer_count)
{
	return offsetof(struct snapshot, peers) + (size_t)peer_count * sizeof(struct ipoib_peer);
}

int report_listen(const char *name)
{
	struct sockaddr_un address = socket_name(name);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 && !bind(fd, (const void *)&address, sizeof(address)) && !listen(fd, 16))
		return fd;
	note("--show will not work for %s: %s", name, strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

void report_serve(int listener, struct ipoib *ipoib)
{
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	const int room = sizeof(struct snapshot);
	struct snapshot *snapshot;

	if (fd < 0)
		return;
	snapshot = must_calloc(1, sizeof(*snapshot));
	ipoib_get_link(ipoib, &snapshot->link);
	ipoib_get_statistics(ipoib, &snapshot->statistics);
	snapshot->peer_count = ipoib_get_peers(ipoib, snapshot->peers, MAX_PEERS);
	/* With room for all of it, no reader can hold up the traffic. */
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
	send(fd, snapshot, snapshot_size(snapshot->peer_count), MSG_NOSIGNAL);
	free(snapshot);
	close(fd);
}

static void fetch(const char *name, struct snapshot *snapshot)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct sockaddr_un address = socket_name(name);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	ssize_t size;

	if (fd < 0 || connect(fd, (const void *)&address, sizeof(address)))
		die("no \"ibal ipoib\" runs %s in this network namespace", name);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	size = recv(fd, snapshot, sizeof(*snapshot), MSG_WAITALL);
	close(fd);
	if (size < 0)
		die("the process of %s does not answer", name);
	if (snapshot->peer_count > MAX_PEERS || (size_t)size != snapshot_size(snapshot->peer_count))
		die("the process of %s is of another version", name);
}

static void show_counters(const struct ipoib_statistics *s, bool json)
{
	const struct {
		const char *name;
		uint64_t value;
	} counters[] = {
		{ "sent_frames", ipoib_total(s->sent_frames) },
		{ "sent_bytes", ipoib_total(s->sent_bytes) },
		{ "sent_multicast", s->sent_frames[IPOIB_MULTICAST] },
		{ "sent_datagrams", s->sent_datagrams },
		{ "sent_connected", s->sent_connected },
		{ "large_sends", s->large_sends },
		{ "send_no_link", s->send_results[IPOIB_SEND_NO_LINK] },
		{ "send_malformed", s->send_results[IPOIB_SEND_MALFORMED] },
		{ "send_too_long", s->send_results[IPOIB_SEND_TOO_LONG] },
		{ "send_unreachable", s->send_results[IPOIB_SEND_UNREACHABLE] },
		{ "send_queue_full", s->send_results[IPOIB_SEND_QUEUE_FULL] },
		{ "send_failed", s->send_results[IPOIB_SEND_FAILED] },
		{ "received_frames", ipoib_total(s->received_frames) },
		{ "received_bytes", ipoib_total(s->received_bytes) },
		{ "received_multicast", s->received_frames[IPOIB_MULTICAST] },
		{ "coalesced", s->coalesced },
		{ "receive_errors", s->receive_errors },
		{ "receive_malformed", s->receive_malformed },
		{ "receive_discarded", s->receive_discarded },
		{ "csum_good", s->csum_good },
		{ "csum_bad", s->csum_bad },
		{ "csum_unchecked", s->csum_unchecked },
		{ "path_queries", s->path_queries },
		{ "joins", s->joins },
		{ "connections", s->connections },
		{ "link_ups", s->link_ups },
		{ "table_full", s->table_full },
	};

	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		if (json)
			json_uint(counters[i].name, counters[i].value);
		else
			printf("  %-20s%18s\n", counters[i].name,
			       format_count(counters[i].value).text);
	}
}

static const char *peer_mode(const struct ipoib_peer *peer)
{
	if (!peer->lid)
		return peer->waiting ? "resolving" : "idle";
	if (ib_gid_is_multicast(&peer->address.gid))
		return peer->is_member ? "member" : "send-only";
	return peer->is_connected ? "connected" : "datagram";
}

static void show_peer(const struct ipoib_peer *peer, bool json)
{
	const uint8_t *bytes = peer->address.qpn;
	uint32_t qpn = (uint32_t)(bytes[0] << 16 | bytes[1] << 8 | bytes[2]);

	if (!json) {
		printf("  %s  %-28s  QP 0x%06x  LID %-5u  MTU %-5u  %s\n", HEX(peer->mac),
		       format_gid(&peer->address.gid).text, qpn, cl_ntoh16(peer->lid), peer->mtu,
		       peer_mode(peer));
		return;
	}
	json_object(NULL);
	json_text("mac", HEX(peer->mac));
	json_text("gid", format_gid(&peer->address.gid).text);
	json_uint("qpn", qpn);
	json_uint("lid", cl_ntoh16(peer->lid));
	json_uint("mtu", peer->mtu);
	json_uint("waiting", peer->waiting);
	json_text("mode", peer_mode(peer));
	json_object_end();
}

static void show_peers(const struct snapshot *snapshot, bool groups, bool json)
{
	const char *title = groups ? "groups" : "neighbours";

	if (json)
		json_array(title);
	else
		printf("%s:\n", title);
	for (uint32_t i = 0; i < snapshot->peer_count; i++)
		if ((bool)ib_gid_is_multicast(&snapshot->peers[i].address.gid) == groups)
			show_peer(&snapshot->peers[i], json);
	if (json)
		json_array_end();
}

static void show_link(const char *name, const struct ipoib_link *link, bool json)
{
	const char *mode = link->address.flags & IPOIB_ADDRESS_RC ? "connected" : "datagram";

	if (!json) {
		printf("%s: %s, %s mode, MTU %u, P_Key 0x%04x, LID %u\n  MAC      %s\n  address  "
		       "%s\n",
		       name, report_link_state(link->state), mode, link->mtu, cl_ntoh16(link->pkey),
		       cl_ntoh16(link->lid), HEX(link->mac), HEX(link->address));
		return;
	}
	json_text("name", name);
	json_text("state", report_link_state(link->state));
	json_text("mode", mode);
	json_uint("mtu", link->mtu);
	json_uint("pkey", cl_ntoh16(link->pkey));
	json_uint("lid", cl_ntoh16(link->lid));
	json_text("mac", HEX(link->mac));
	json_text("address", HEX(link->address));
}

void report_show(const char *name, bool json)
{
	static struct snapshot snapshot;

	fetch(name, &snapshot);
	if (json)
		json_begin();
	show_link(name, &snapshot.link, json);
	show_peers(&snapshot, false, json);
	show_peers(&snapshot, true, json);
	if (json)
		json_object("counters");
	else
		puts("counters:");
	show_counters(&snapshot.statistics, json);
	if (json) {
		json_object_end();
		json_end();
	}
}
