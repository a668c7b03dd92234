/* Conversions between text, socket addresses and GIDs. */
#include "socket_address.h"

#include "log.h"

#include <string.h>

#define IPV4_IN_GID 12

bool socket_address_parse(const char *text, union socket_address *address)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM };
	static const uint8_t zeros[sizeof(ib_gid_t)];
	struct addrinfo *found;
	union socket_address parsed = { 0 };
	ib_gid_t gid;
	size_t first;

	if (getaddrinfo(text, NULL, &hints, &found)) {
		log_debug("IBAL_ROCE must be a numeric IPv4 or IPv6 address, not \"%s\"", text);
		return false;
	}
	memcpy(&parsed, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);

	gid = socket_address_gid(&parsed.any);
	first = gid_is_ipv4(&gid) ? IPV4_IN_GID : 0;
	if (!memcmp(gid.raw + first, zeros, sizeof(gid) - first) ||
	    gid.raw[first] >= (first ? 224 : 0xff)) {
		log_debug("IBAL_ROCE must be one of this machine's own addresses, not \"%s\"",
			  text);
		return false;
	}
	if (first)
		parsed.any.sa_family = AF_INET;
	*address = socket_address_of(&gid, &parsed);
	return true;
}

union socket_address socket_address_of(const ib_gid_t *gid, const union socket_address *own)
{
	union socket_address address;

	memset(&address, 0, sizeof(address));
	address.any.sa_family = own->any.sa_family;
	address.v4.sin_port = CL_HTON16(ROCE_UDP_PORT); /* at the same place in both */
	if (own->any.sa_family == AF_INET) {
		memcpy(&address.v4.sin_addr, gid->raw + IPV4_IN_GID, sizeof(address.v4.sin_addr));
	} else {
		memcpy(&address.v6.sin6_addr, gid, sizeof(*gid));
		address.v6.sin6_scope_id = own->v6.sin6_scope_id;
	}
	return address;
}

ib_gid_t socket_address_gid(const struct sockaddr *address)
{
	ib_gid_t gid = { .raw = { [10] = 0xff, [11] = 0xff } };
	const char *bytes = (const char *)address;

	if (address->sa_family == AF_INET)
		memcpy(gid.raw + IPV4_IN_GID, bytes + offsetof(struct sockaddr_in, sin_addr), 4);
	else
		memcpy(&gid, bytes + offsetof(struct sockaddr_in6, sin6_addr), sizeof(gid));
	return gid;
}

ib_api_status_t socket_address_refuse(const char *text, bool is_in_use, bool is_not_local)
{
	if (is_in_use) {
		log_debug("UDP port %d of %s is taken, by another process or by the kernel's "
			  "Soft-RoCE; give each process an address of its own",
			  ROCE_UDP_PORT, text);
		return IB_RESOURCE_BUSY;
	}
	if (is_not_local) {
		log_debug("IBAL_ROCE is %s, which is no address of this machine", text);
		return IB_INVALID_SETTING;
	}
	log_debug("cannot open a UDP socket on %s", text);
	return IB_INSUFFICIENT_RESOURCES;
}
