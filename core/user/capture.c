/* Writes captures. Wireshark takes InfiniBand only inside ERF records, which can also hold IP. */
#include "capture.h"

#include "compiler.h"
#include "exclusive_file.h"
#include "log.h"
#include "os.h"

#include <complib/cl_mutex.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#define LINKTYPE_ERF 197
#define ERF_VARYING_LENGTH 4
#define VCRC_SIZE 2U
#define VL_MANAGEMENT 15

enum erf_type {
	ERF_INFINIBAND = 21,
	ERF_IPV4,
	ERF_IPV6
};
enum next_header {
	NEXT_BTH = 2,
	NEXT_GRH
};

struct local_route_header {
	uint8_t vl_version, sl_next;
	ib_net16_t dest_lid, words, source_lid;
};

struct part {
	const void *bytes;
	size_t size;
};

static struct {
	FILE *file;
	uint32_t process_id; /* a forked child starts a file of its own */
	cl_mutex_t lock;
} capture;

/* Children inherit the variable, and must not write over their parent's file. */
static FILE *open_own_file(const char *path, enum taken_path *taken)
{
	size_t size = strlen(path) + sizeof(".4294967295");
	FILE *file = cl_os_open_exclusive(path, taken);
	char *numbered = *taken == PATH_HAS_TAKEN_FILE ? malloc(size) : NULL;

	if (numbered) {
		(void)snprintf(numbered, size, "%s.%u", path, cl_os_process_id());
		file = cl_os_open_exclusive(numbered, taken);
	}
	if (*taken == PATH_HAS_TAKEN_PIPE)
		log_debug("this process captures nothing: another writes to the pipe %s", path);
	else if (!file)
		log_debug("cannot write the capture %s: %s", numbered ? numbered : path,
			  strerror(errno));
	free(numbered);
	return file;
}

ib_api_status_t capture_start(void)
{
	static const struct {
		uint32_t magic;
		uint16_t major, minor;
		uint32_t zone, accuracy, snap_length, link_type;
	} header = { 0xa1b2c3d4, 2, 4, 0, 0, UINT16_MAX, LINKTYPE_ERF };
	const char *path = getenv("IBAL_CAPTURE");
	enum taken_path taken;

	if (capture.file && capture.process_id == cl_os_process_id())
		return IB_SUCCESS;
	capture.file = NULL;
	if (!path || !*path)
		return IB_SUCCESS;
	cl_mutex_construct(&capture.lock);
	if (cl_mutex_init(&capture.lock) != CL_SUCCESS)
		return IB_INSUFFICIENT_RESOURCES;
	capture.process_id = cl_os_process_id();
	capture.file = open_own_file(path, &taken);
	if (!capture.file)
		return taken == PATH_HAS_TAKEN_PIPE ? IB_SUCCESS : IB_INVALID_SETTING;
	fwrite(&header, sizeof(header), 1, capture.file);
	fflush(capture.file);
	return IB_SUCCESS;
}

bool capture_is_on(void)
{
	return capture.file;
}

/* Each record is flushed, so that the file is whole after a crash and can be followed live. */
static void write_record(enum erf_type type, const struct part *parts, size_t count)
{
	struct {
		uint32_t seconds, microseconds, kept, length;
		uint64_t time; /* little-endian, as all our targets are */
		uint8_t type, flags;
		ib_net16_t record_length, losses, wire_length;
	} header = { .type = (uint8_t)type, .flags = ERF_VARYING_LENGTH };
	const uint32_t erf_size = 16;
	struct timeval now;
	uint32_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += (uint32_t)parts[i].size;
	header.kept = header.length = erf_size + size;
	header.record_length = cl_hton16((uint16_t)header.length);
	header.wire_length = cl_hton16((uint16_t)size);

	cl_mutex_acquire(&capture.lock);
	gettimeofday(&now, NULL);
	header.seconds = (uint32_t)now.tv_sec;
	header.microseconds = (uint32_t)now.tv_usec;
	header.time =
		(uint64_t)header.seconds << 32 | ((uint64_t)header.microseconds << 32) / 1000000;
	fwrite(&header, sizeof(header), 1, capture.file);
	for (size_t i = 0; i < count; i++)
		if (parts[i].size)
			fwrite(parts[i].bytes, parts[i].size, 1, capture.file);
	if (fflush(capture.file))
		log_debug("a packet is missing from the capture: %s", strerror(errno));
	cl_mutex_release(&capture.lock);
}

void capture_packet(const struct capture_route *route, const struct transport_packet *packet)
{
	static const uint8_t zeros[3 + ICRC_SIZE + VCRC_SIZE];
	uint8_t headers[MAX_TRANSPORT_HEADERS];
	size_t header_size = transport_write(packet, headers);
	size_t trailer_size = transport_padding(packet->payload_length) + ICRC_SIZE;
	size_t transport_size = header_size + packet->payload_length + trailer_size;
	ib_grh_t grh = route->grh ? *route->grh : (ib_grh_t){ 0 };
	size_t grh_size = route->grh ? sizeof(grh) : 0;
	const struct local_route_header lrh = {
		.vl_version = packet->dest_qp ? 0 : VL_MANAGEMENT << 4,
		.sl_next = (uint8_t)(route->sl << 4 | (route->grh ? NEXT_GRH : NEXT_BTH)),
		.dest_lid = route->dest_lid,
		.words = cl_hton16((uint16_t)((sizeof(lrh) + grh_size + transport_size) / 4)),
		.source_lid = route->source_lid,
	};
	const struct part parts[] = {
		{ &lrh, sizeof(lrh) },
		{ &grh, grh_size },
		{ headers, header_size },
		{ packet->payload, packet->payload_length },
		{ zeros, trailer_size + VCRC_SIZE },
	};

	transport_finish_grh(&grh, transport_size);
	write_record(ERF_INFINIBAND, parts, ARRAY_SIZE(parts));
}

void capture_ip(const void *headers, size_t header_size, const void *rest, size_t rest_size)
{
	const struct part parts[] = { { headers, header_size }, { rest, rest_size } };

	write_record(*(const uint8_t *)headers >> 4 == 6 ? ERF_IPV6 : ERF_IPV4, parts,
		     ARRAY_SIZE(parts));
}
