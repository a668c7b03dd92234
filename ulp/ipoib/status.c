/* What the host may read and set while an interface runs. */
#include "connection.h"
#include "engine.h"

ib_pd_handle_t ipoib_pd(const struct ipoib *ipoib)
{
	return ipoib->h_pd;
}

void ipoib_set_filter(struct ipoib *ipoib, uint32_t filter)
{
	engine_lock(ipoib);
	ipoib->filter = filter;
	engine_unlock(ipoib);
}

void ipoib_set_options(struct ipoib *ipoib, uint32_t options)
{
	engine_lock(ipoib);
	ipoib->config.options =
		(ipoib->config.options & IPOIB_CONNECTED) | (options & ~(uint32_t)IPOIB_CONNECTED);
	engine_unlock(ipoib);
}

void ipoib_get_link(struct ipoib *ipoib, struct ipoib_link *link)
{
	engine_lock(ipoib);
	*link = ipoib->link;
	engine_unlock(ipoib);
}

void ipoib_get_statistics(struct ipoib *ipoib, struct ipoib_statistics *statistics)
{
	engine_lock(ipoib);
	*statistics = ipoib->statistics;
	engine_unlock(ipoib);
}

static struct ipoib_peer describe(const struct peer *peer)
{
	const struct ipoib *ipoib = peer->ipoib;
	struct ipoib_peer entry = {
		.mac = peer->mac,
		.address = peer->address,
		.lid = peer->is_routed ? peer->route.dlid : 0,
		.mtu = ipoib->link.datagram_mtu,
		.waiting = peer->waiting,
	};

	if (peer->is_group) {
		entry.address = address_in_partition(&peer->address, ipoib->link.pkey);
		entry.is_member = peer->group.h_mcast && peer->group.is_member;
	} else if (peer->neighbour.connection &&
		   peer->neighbour.connection->state == CONNECTION_READY) {
		entry.is_connected = true;
		entry.mtu = peer->neighbour.connection->mtu;
	}
	return entry;
}

static uint32_t describe_all(cl_qlist_t *list, struct ipoib_peer *peers, uint32_t capacity,
			     uint32_t count)
{
	FOR_EACH(entry, list) {
		if (count < capacity)
			peers[count] = describe(PARENT_STRUCT(entry, struct peer, item));
		count++;
	}
	return count;
}

uint32_t ipoib_get_peers(struct ipoib *ipoib, struct ipoib_peer *peers, uint32_t capacity)
{
	uint32_t count;

	engine_lock(ipoib);
	count = describe_all(&ipoib->peers.active, peers, capacity, 0);
	count = describe_all(&ipoib->peers.dormant, peers, capacity, count);
	engine_unlock(ipoib);
	return count;
}
