/* Following the CM's connections, and ending those whose far process has gone. */
#include "connections.h"

#include "cm_wire.h"
#include "log.h"
#include "presence.h"
#include "shm/link.h"

#define BUCKETS 1024U /* a CM hands out its IDs in order */
/* Only a program that sends CM messages by hand, and never ends them, can have more. */
#define MAX_CONNECTIONS (2 * SOFT_MAX_QPS)

/* An ID of 0 is no process's. */
struct far_process {
	uint32_t id, member;
};

struct connection {
	struct connection *next;
	uint32_t own_id, own_qpn, far_id;
	bool is_accepted; /* by us, so the members below are set */
	bool is_orphan;
	struct far_process process;
	struct envelope back;
};

struct connections {
	uint32_t count;
	bool is_watched; /* by the helper thread */
	struct connection *buckets[BUCKETS];
};

static bool is_for_cm(const union mad *mad)
{
	return mad->header.mgmt_class == IB_MCLASS_COMM_MGMT &&
	       mad->header.method == IB_MAD_METHOD_SEND;
}

static bool ends_connection(const union mad *mad)
{
	ib_net16_t message = mad->header.attr_id;

	return message == CM_ATTR_REJ || message == CM_ATTR_DREQ || message == CM_ATTR_DREP;
}

static struct connection **link_to(struct connections *table, uint32_t own_id)
{
	struct connection **link = &table->buckets[own_id % BUCKETS];

	while (*link && (*link)->own_id != own_id)
		link = &(*link)->next;
	return link;
}

static struct connection *take_out(struct connections *table, struct connection **link)
{
	struct connection *connection = *link;

	*link = connection->next;
	table->count--;
	return connection;
}

static void end(struct connections *table, uint32_t own_id)
{
	struct connection **link = table ? link_to(table, own_id) : NULL;

	if (link && *link)
		cl_free(take_out(table, link));
}

static void begin(struct mad_port *port, const struct cm_msg *msg)
{
	struct connection **link;

	if (!port->connections && !(port->connections = cl_zalloc(sizeof(*port->connections))))
		return;
	link = link_to(port->connections, msg->sender_id);
	if (!*link && port->connections->count < MAX_CONNECTIONS) {
		*link = cl_zalloc(sizeof(**link));
		port->connections->count += !!*link;
	}
	if (*link)
		**link = (struct connection){ (*link)->next, msg->sender_id, .own_qpn = msg->qpn };
}

static struct far_process receiver_of_mad(struct subnet *subnet, const union mad *mad,
					  ib_net16_t lid)
{
	struct claimants claimants = { 0 };
	ib_net32_t qp_num = 0;
	struct endport port;

	if (subnet_port_at(subnet, lid, &port))
		qp_num = claims_next(subnet, special_qp_of(port.node, port.number, 1), mad,
				     &claimants);
	if (!qp_num)
		return (struct far_process){ 0 };
	return (struct far_process){
		claimants.cursor.author,
		shm_member_of(qp_num) % SOFT_MAX_MEMBERS,
	};
}

static void accept_far_end(struct mad_port *port, const union mad *mad, const struct envelope *back)
{
	struct connections *table = port->connections;
	struct connection *connection =
		table ? *link_to(table, cl_ntoh32(mad->cm.sender_id)) : NULL;
	struct soft_ca *ca = port->qp->ca;

	if (!connection)
		return;
	connection->process = receiver_of_mad(&ca->agent->subnet, mad, back->header.source_lid);
	if (connection->process.id == (uint32_t)ca->fabric.self.id) {
		end(table, connection->own_id);
		return;
	}
	connection->is_accepted = true;
	connection->far_id = cl_ntoh32(mad->cm.receiver_id);
	connection->back = *back;
	store_release(&ca->agent->has_connections, true);
	if (!table->is_watched)
		fabric_send_errand(&ca->fabric, ca->fabric.self.member, ERRAND_MANAGE);
	table->is_watched = true;
}

void connections_note_sent(struct mad_port *port, const union mad *mad, const struct envelope *back)
{
	ib_net16_t message = mad->header.attr_id;
	struct cm_msg msg;

	if (!is_for_cm(mad))
		return;
	if (ends_connection(mad))
		end(port->connections, cl_ntoh32(mad->cm.sender_id));
	if ((message == CM_ATTR_REQ || message == CM_ATTR_REP) && cm_decode(&mad->cm_packet, &msg))
		begin(port, &msg);
	if (message == CM_ATTR_REP || message == CM_ATTR_RTU)
		accept_far_end(port, mad, back);
}

void connections_note_received(struct mad_port *port, const union mad *mad)
{
	if (is_for_cm(mad) && ends_connection(mad))
		end(port->connections, cl_ntoh32(mad->cm.receiver_id));
}

/* Its sign of life spares a system call, but we may be unable to map that. */
static bool has_gone(struct fabric *fabric, struct far_process process)
{
	struct peer *peer = process.id ? peer_get(fabric, process.member) : NULL;
	bool lives = peer && (uint32_t)peer->id == process.id;

	if (peer)
		peer_put(fabric, peer);
	return !lives && (!process.id || !folder_member_runs(fabric->folder, process.id));
}

/* Returns whether there is any orphan. */
static bool mark_orphans(struct fabric *fabric, struct connections *table)
{
	struct verdict {
		uint32_t id;
		bool lives;
	} verdicts[SOFT_MAX_MEMBERS] = { 0 };
	bool any = false;

	table->is_watched = false;
	for (uint32_t i = 0; i < BUCKETS; i++) {
		for (struct connection *each = table->buckets[i]; each; each = each->next) {
			struct verdict *verdict = &verdicts[each->process.member];

			if (!each->is_accepted)
				continue;
			if (verdict->id != each->process.id)
				*verdict = (struct verdict){ each->process.id,
							     !has_gone(fabric, each->process) };
			each->is_orphan = !verdict->lives;
			table->is_watched |= verdict->lives;
			any |= each->is_orphan;
		}
	}
	return any;
}

/* At most `limit`. Any others are left for the next review. */
static struct connection *take_orphans(struct connections *table, uint32_t limit)
{
	struct connection *orphans = NULL;

	for (uint32_t i = 0; i < BUCKETS; i++) {
		for (struct connection **link = &table->buckets[i]; *link;) {
			struct connection *each = *link;

			if (each->is_orphan && !limit)
				table->is_watched = true;
			if (each->is_orphan && limit) {
				limit--;
				take_out(table, link)->next = orphans;
				orphans = each;
			} else {
				link = &each->next;
			}
		}
	}
	return orphans;
}

static void disconnect(struct agent *agent, const struct connection *orphan)
{
	const struct cm_msg dreq = {
		.type = CM_DREQ,
		.tid = cl_hton64((uint64_t)orphan->far_id << 32),
		.sender_id = orphan->far_id,
		.receiver_id = orphan->own_id,
		.qpn = orphan->own_qpn,
	};
	union mad mad;

	log_debug("QP 0x%x: the process at the far end has gone, so it gets a DREQ", dreq.qpn);
	cm_encode(&dreq, &mad.cm_packet);
	agent_send(agent, &orphan->back, &mad);
}

/* Returns whether any connection is left to watch. */
static bool review(struct agent *agent, struct mad_port *port)
{
	fast_lock_hold hold = fast_lock_take(&port->qp->rq.lane->lock);
	struct connections *table = port->connections;
	struct connection *orphans = NULL;
	bool is_watched;

	if (table && mark_orphans(&agent->ca->fabric, table)) {
		shm_deliver_all(port->qp->rq.lane);	       /* its own DREQ may be waiting */
		orphans = take_orphans(table, FIFO_LIMIT / 2); /* nobody sends these again */
	}
	is_watched = table && table->is_watched;
	fast_lock_release(hold);

	for (struct connection *next; orphans; orphans = next) {
		next = orphans->next;
		disconnect(agent, orphans);
		cl_free(orphans);
	}
	return is_watched;
}

uint64_t connections_attend(struct agent *agent, uint64_t now)
{
	if (now >= agent->next_review && atomic_exchange(&agent->has_connections, false)) {
		agent->next_review = now + WATCH_INTERVAL;
		for (size_t i = 0; i < SOFT_PORTS; i++)
			if (agent->qp1s[i] && review(agent, agent->qp1s[i]))
				store_release(&agent->has_connections, true);
	}
	return load_acquire(&agent->has_connections) ? agent->next_review : NEVER;
}

void connections_destroy(struct connections *table)
{
	for (uint32_t i = 0; table && i < BUCKETS; i++)
		while (table->buckets[i])
			cl_free(take_out(table, &table->buckets[i]));
	cl_free(table);
}
