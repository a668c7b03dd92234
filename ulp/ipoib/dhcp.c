/* A client on InfiniBand has no hardware address: it needs an identifier and broadcasts. */
#include "dhcp.h"
#include "engine.h"

#define SERVER_PORT 67
#define CLIENT_PORT 68
#define BOOT_REQUEST 1
#define BOOT_REPLY 2

#define HARDWARE_AT 1
#define HARDWARE_SIZE_AT 2
#define ID_AT 4
#define FLAGS_AT 10
#define CLIENT_IP_AT 12
#define CLIENT_HARDWARE_AT 28
#define SERVER_NAME_AT 44
#define FILE_AT 108
#define COOKIE_AT 236
#define OPTIONS_AT 240
#define COOKIE 0x63825363
#define FLAG_BROADCAST 0x80

#define OPTION_PAD 0
#define OPTION_OVERLOAD 52
#define OPTION_IDENTIFIER 61
#define OPTION_END 255
#define OVERLOAD_FILE 1
#define OVERLOAD_SERVER_NAME 2

/* Offsets in a message; 0 for none. */
struct options {
	uint32_t identifier, end;
	uint8_t overload;
};

static bool is_port(const uint8_t *port)
{
	return get16(port) == SERVER_PORT || get16(port) == CLIENT_PORT;
}

bool dhcp_is_message(const struct ip_packet *packet)
{
	const uint8_t *udp = packet->bytes + packet->transport;

	return packet->protocol == PROTOCOL_UDP && !packet->is_ipv6 &&
	       packet_transport_length(packet) >= UDP_HEADER && is_port(udp) &&
	       is_port(udp + UDP_DESTINATION_AT);
}

/* Returns where the options end, or 0 if one runs past `limit`. */
static uint32_t walk(const uint8_t *message, uint32_t at, uint32_t limit, struct options *options)
{
	while (at < limit && message[at] != OPTION_END) {
		if (message[at] == OPTION_PAD) {
			at++;
			continue;
		}
		if (at + 2 > limit || at + 2 + message[at + 1] > limit)
			return 0;
		if (message[at] == OPTION_IDENTIFIER && !options->identifier)
			options->identifier = at;
		if (message[at] == OPTION_OVERLOAD && message[at + 1])
			options->overload |= message[at + 2];
		at += 2U + message[at + 1];
	}
	return at;
}

/* Plain BOOTP has no options, and so no end of them. */
static bool read_options(const struct ip_packet *packet, struct options *options)
{
	const uint8_t *udp = packet->bytes + packet->transport, *message = udp + UDP_HEADER;
	uint32_t length = packet_transport_length(packet) - UDP_HEADER;

	*options = (struct options){ 0 };
	if (length < COOKIE_AT || get16(udp + UDP_LENGTH_AT) != UDP_HEADER + length ||
	    message[HARDWARE_SIZE_AT] > SERVER_NAME_AT - CLIENT_HARDWARE_AT)
		return false;
	if (length < OPTIONS_AT || get32(message + COOKIE_AT) != COOKIE)
		return true;
	options->end = walk(message, OPTIONS_AT, length, options);
	return options->end &&
	       (!(options->overload & OVERLOAD_FILE) ||
		walk(message, FILE_AT, COOKIE_AT, options)) &&
	       (!(options->overload & OVERLOAD_SERVER_NAME) ||
		walk(message, SERVER_NAME_AT, FILE_AT, options));
}

bool dhcp_is_sound(const struct ip_packet *packet)
{
	struct options options;

	return read_options(packet, &options);
}

static struct dhcp_exchange *recall(struct dhcp_memory *memory, const uint8_t *message)
{
	for (size_t i = 0; i < DHCP_EXCHANGES; i++)
		if (memory->exchanges[i].is_used &&
		    memory->exchanges[i].id == get32(message + ID_AT))
			return &memory->exchanges[i];
	return NULL;
}

/* RFC 4361: the partition as the IAID, then a DUID of the port's GUID. Ends the options too. */
static void put_identifier(const struct ipoib *ipoib, uint8_t *option)
{
	static const uint8_t head[] = {
		OPTION_IDENTIFIER, DHCP_GROWTH - 3, 255, 0, 0, 0, 0, 0, 3, 0, HARDWARE_INFINIBAND
	};
	enum {
		PARTITION_AT = 5
	};

	cl_memcpy(option, head, sizeof(head));
	put16(option + PARTITION_AT, cl_ntoh16(ipoib->port.pkey | PKEY_FULL_MEMBER));
	cl_memcpy(option + sizeof(head), &ipoib->config.port_guid, sizeof(ib_net64_t));
	option[DHCP_GROWTH - 1] = OPTION_END;
}

static void set_hardware(uint8_t *message, uint8_t type, const struct ipoib_mac *mac, uint8_t size)
{
	message[HARDWARE_AT] = type;
	message[HARDWARE_SIZE_AT] = size;
	cl_memclr(message + CLIENT_HARDWARE_AT, SERVER_NAME_AT - CLIENT_HARDWARE_AT);
	cl_memcpy(message + CLIENT_HARDWARE_AT, mac, size);
}

bool dhcp_to_wire(struct ipoib *ipoib, uint8_t *ip, struct ip_packet *packet)
{
	uint32_t message_at = packet->transport + UDP_HEADER;
	struct dhcp_memory *memory = &ipoib->dhcp;
	uint8_t *message = ip + message_at;
	struct dhcp_exchange *exchange;
	struct options options;

	if (!read_options(packet, &options) || !options.end || message[0] != BOOT_REQUEST ||
	    message[HARDWARE_AT] != HARDWARE_ETHERNET ||
	    !same_bytes(message + CLIENT_HARDWARE_AT, &ipoib->link.mac, IPOIB_MAC_SIZE))
		return false;
	exchange = recall(memory, message);
	if (!exchange)
		exchange = &memory->exchanges[memory->next++ % DHCP_EXCHANGES];
	*exchange = (struct dhcp_exchange){
		.id = get32(message + ID_AT),
		.is_used = true,
		.was_broadcast = message[FLAGS_AT] & FLAG_BROADCAST,
		.had_identifier = options.identifier,
	};
	set_hardware(message, HARDWARE_INFINIBAND, &ipoib->link.mac, 0);
	if (!get32(message + CLIENT_IP_AT))
		message[FLAGS_AT] |= FLAG_BROADCAST;
	if (!options.identifier) {
		put_identifier(ipoib, message + options.end);
		packet->length = MAX(packet->length, message_at + options.end + DHCP_GROWTH);
		packet_set_length(ip, packet->length);
		put16(ip + packet->transport + UDP_LENGTH_AT, packet_transport_length(packet));
	}
	return true;
}

bool dhcp_from_wire(struct ipoib *ipoib, uint8_t *ip, const struct ip_packet *packet)
{
	uint8_t *message = ip + packet->transport + UDP_HEADER;
	const struct dhcp_exchange *exchange = recall(&ipoib->dhcp, message);
	struct options options;

	if (!exchange || !read_options(packet, &options) || message[0] != BOOT_REPLY ||
	    message[HARDWARE_AT] != HARDWARE_INFINIBAND)
		return false;
	if (options.identifier && !exchange->had_identifier) {
		uint8_t *option = message + options.identifier, ours[DHCP_GROWTH];

		/* RFC 6842 has a client refuse an identifier that it did not send. */
		put_identifier(ipoib, ours);
		if (option[1] != ours[1] || !same_bytes(option, ours, DHCP_GROWTH - 1))
			return false;
		cl_memset(option, OPTION_PAD, DHCP_GROWTH - 1);
	}
	set_hardware(message, HARDWARE_ETHERNET, &ipoib->link.mac, IPOIB_MAC_SIZE);
	if (!exchange->was_broadcast)
		message[FLAGS_AT] &= (uint8_t)~FLAG_BROADCAST;
	return true;
}
