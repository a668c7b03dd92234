/* Socket addresses and GIDs, on the calls that Linux and Winsock have in common. */
#pragma once

#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include "udp.h"

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* One numeric unicast address, with the RoCE port. Logs why the text is none. */
bool socket_address_parse(const char *text, union socket_address *address);

/* The GID's address and the RoCE port, in the family and scope of our `own` address. */
union socket_address socket_address_of(const ib_gid_t *gid, const union socket_address *own);

ib_gid_t socket_address_gid(const struct sockaddr *address);

static inline socklen_t socket_address_size(const union socket_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

/* Logs a failure to bind, and gives its status. */
ib_api_status_t socket_address_refuse(const char *text, bool is_in_use, bool is_not_local);
