/* A socket that receives nothing and checks all that is sent. */
#include "roce_socket.h"

#include "site.h"
#include "transport.h"

const ib_gid_t loopback_ipv4 = { .raw = { [10] = 0xff, 0xff, 127, 0, 0, 1 } };
const ib_gid_t loopback_ipv6 = { .raw = { [15] = 1 } };

static uint32_t crc_table[256];

uint32_t udp_crc32(const struct udp *udp, uint32_t crc, const void *bytes, size_t length)
{
	crc = ~crc;
	for (const uint8_t *at = bytes; length--; at++)
		crc = crc >> 8 ^ crc_table[(uint8_t)crc ^ *at];
	return ~crc;
}

#define BYTES_OF(value) (uint8_t)((value) >> 8), (uint8_t)(value)
#define ADD(crc, ...)                                                                              \
	udp_crc32(NULL, crc, (const uint8_t[]){ __VA_ARGS__ },                                     \
		  sizeof((const uint8_t[]){ __VA_ARGS__ }))

/* Field by field, with ones for the LRH and for whatever may change on the way. */
uint32_t reference_icrc(const struct ip_envelope *envelope, const uint8_t *packet, size_t size)
{
	size_t address_at = gid_is_ipv4(envelope->source) ? 12 : 0;
	uint32_t crc = ADD(0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff);

	if (address_at)
		crc = ADD(crc, 0x45, 0xff, BYTES_OF(28 + size), BYTES_OF(envelope->id), 0x40, 0,
			  0xff, 17, 0xff, 0xff);
	else
		crc = ADD(crc, 0x6f, 0xff, 0xff, 0xff, BYTES_OF(8 + size), 17, 0xff);
	crc = udp_crc32(NULL, crc, envelope->source->raw + address_at, 16 - address_at);
	crc = udp_crc32(NULL, crc, envelope->dest->raw + address_at, 16 - address_at);
	crc = ADD(crc, BYTES_OF(cl_ntoh16(envelope->source_port)), BYTES_OF(ROCE_UDP_PORT),
		  BYTES_OF(8 + size), 0xff, 0xff);
	crc = ADD(crc, packet[0], packet[1], packet[2], packet[3], 0xff);
	return udp_crc32(NULL, crc, packet + 5, size - 5 - ICRC_SIZE);
}

ib_api_status_t udp_open(const char *address, struct udp **opened, struct udp_facts *facts)
{
	for (uint32_t byte = 0; byte < LENGTH_OF(crc_table); byte++) {
		crc_table[byte] = byte;
		for (int bit = 0; bit < 8; bit++)
			crc_table[byte] = crc_table[byte] >> 1 ^ (crc_table[byte] & 1) * 0xedb88320;
	}
	insist(udp_crc32(NULL, 0, "123456789", 9) == 0xcbf43926);
	*opened = NULL;
	*facts = (struct udp_facts){ loopback_ipv4, .link_mtu = 9000, .receive_buffer = 1 << 20 };
	return IB_SUCCESS;
}

void udp_close(struct udp *udp)
{
}

bool udp_can_segment(const struct udp *udp)
{
	return true;
}

static void check_message(const struct udp_message *message)
{
	struct ip_envelope envelope = {
		.source = gid_is_ipv4(&message->peer) ? &loopback_ipv4 : &loopback_ipv6,
		.dest = &message->peer,
		.source_port = CL_HTON16(ROCE_UDP_PORT),
	};

	for (uint32_t at = 0; at < message->length; at += message->segment, envelope.id++) {
		uint8_t *packet = message->data + at;
		uint32_t size = MIN(message->segment, message->length - at);
		uint32_t icrc = reference_icrc(&envelope, packet, size);

		insist(transport_read(packet, size - ICRC_SIZE, &(struct transport_packet){ 0 }));
		insist(!memcmp(packet + size - ICRC_SIZE, &icrc, ICRC_SIZE));
	}
}

/* Whatever it has been sent, the port sends only sound packets. */
void udp_send(struct udp *udp, const struct udp_message *messages, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		check_message(&messages[i]);
}

uint32_t udp_receive(struct udp *udp, struct udp_message *messages, uint32_t count)
{
	return 0;
}

void udp_wait(struct udp *udp, cl_waitobj_handle_t wait_object, uint32_t microseconds)
{
	cl_waitobj_wait_on(wait_object, microseconds, FALSE);
}
