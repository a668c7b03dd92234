/* Keeping groups and memberships in their ledger. */
#include "groups.h"

#include "node.h"
#include "sa.h"

#define BROADCAST_MLID CL_HTON16(IB_LID_MCAST_START_HO)
#define EXACTLY(value) (IB_PATH_SELECTOR_EXACTLY << 6 | (value))

/* A membership holds its group's MGID and MLID, a port, a join state and the proxy flag. */
struct entry {
	ib_member_rec_t record;
	uint32_t is_membership;
	uint32_t group_serial;
};

_Static_assert(sizeof(struct entry) == GROUP_ENTRY_SIZE, "a ledger's record");
_Static_assert(IB_LID_MCAST_START_HO + SOFT_MAX_GROUP_ENTRIES <= IB_LID_MCAST_END_HO, "MLIDs");

/* RFC 4391's MGID for the default partition, with the Q_Key that OpenSM gives it. */
static const struct group broadcast = {
	.record = {
		.mgid.raw = { 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff },
		.qkey = CL_HTON32(0x0b1b),
		.mlid = BROADCAST_MLID,
		.mtu = EXACTLY(IB_MTU_LEN_4096),
		.pkey = IB_DEFAULT_PKEY,
		.rate = EXACTLY(LINK_RATE),
		.pkt_life = EXACTLY(PACKET_LIFETIME),
		.scope_state = IB_MC_SCOPE_LINK_LOCAL << 4,
	},
};

static uint32_t key_of(const ib_gid_t *mgid)
{
	return ledger_key(mgid, sizeof(*mgid));
}

static ib_net16_t mlid_at(uint32_t place)
{
	return cl_hton16((uint16_t)(IB_LID_MCAST_START_HO + 1 + place));
}

static struct group group_of(const struct entry *entry, const struct ledger_cursor *cursor)
{
	struct group group = { entry->record, cursor->serial };

	group.record.mlid = mlid_at(cursor->place);
	return group;
}

static bool next_entry(struct subnet *subnet, const ib_gid_t *mgid, struct ledger_cursor *cursor,
		       struct entry *entry)
{
	while (ledger_find(&subnet->ledgers[GROUPS], key_of(mgid), cursor, entry))
		if (gids_equal(&entry->record.mgid, mgid))
			return true;
	return false;
}

static bool find_created(struct subnet *subnet, const ib_gid_t *mgid, struct ledger_cursor *cursor,
			 struct group *group)
{
	struct entry entry;

	while (next_entry(subnet, mgid, cursor, &entry)) {
		if (!entry.is_membership) {
			*group = group_of(&entry, cursor);
			return true;
		}
	}
	return false;
}

bool groups_find(struct subnet *subnet, const ib_gid_t *mgid, struct group *group)
{
	*group = broadcast;
	return gids_equal(mgid, &broadcast.record.mgid) ||
	       find_created(subnet, mgid, &(struct ledger_cursor){ 0 }, group);
}

bool groups_next(struct subnet *subnet, struct group_walk *walk, struct group *group)
{
	struct entry entry;

	if (!walk->has_begun) {
		walk->has_begun = true;
		*group = broadcast;
		return true;
	}
	while (ledger_next(&subnet->ledgers[GROUPS], &walk->cursor, &entry)) {
		if (!entry.is_membership) {
			*group = group_of(&entry, &walk->cursor);
			return true;
		}
	}
	return false;
}

static bool belongs_to(const struct entry *entry, const struct group *group)
{
	return entry->is_membership && entry->record.mlid == group->record.mlid &&
	       entry->group_serial == group->serial;
}

bool groups_next_member(struct subnet *subnet, const struct group *group,
			struct ledger_cursor *cursor, struct membership *membership)
{
	struct entry entry;

	while (next_entry(subnet, &group->record.mgid, cursor, &entry)) {
		if (belongs_to(&entry, group)) {
			*membership = (struct membership){ entry.record.port_gid,
							   entry.record.scope_state,
							   entry.record.proxy_join };
			return true;
		}
	}
	return false;
}

static uint8_t find_own(struct subnet *subnet, const struct group *group, const ib_gid_t *port_gid,
			struct ledger_cursor *cursor)
{
	struct membership membership;

	while (groups_next_member(subnet, group, cursor, &membership))
		if (cursor->author == subnet->ledgers[GROUPS].self &&
		    gids_equal(&membership.port_gid, port_gid))
			return membership.state;
	return 0;
}

uint8_t groups_own_state(struct subnet *subnet, const struct group *group, const ib_gid_t *port_gid)
{
	return find_own(subnet, group, port_gid, &(struct ledger_cursor){ 0 });
}

enum ledger_result groups_create(struct agent *agent, uint64_t version,
				 const ib_member_rec_t *record)
{
	struct entry entry = { .record = *record };
	struct ledger_change change = { &entry, key_of(&record->mgid), NULL };
	struct ledger_cursor added;
	enum ledger_result result =
		ledger_change(&agent->subnet.ledgers[GROUPS], version, change, &added);

	if (result == LEDGER_DONE)
		sa_announce(agent, IB_TRAP_MCAST_GROUP_CREATED, &record->mgid,
			    mlid_at(added.place));
	return result;
}

enum ledger_result groups_set_member(struct agent *agent, uint64_t version,
				     const struct group *group, const struct membership *membership)
{
	struct entry entry = {
		.record = {
			.mgid = group->record.mgid,
			.mlid = group->record.mlid,
			.port_gid = membership->port_gid,
			.scope_state = membership->state,
			.proxy_join = membership->by_proxy,
		},
		.is_membership = true,
		.group_serial = group->serial,
	};
	struct ledger_cursor old = { 0 };
	uint8_t old_state = find_own(&agent->subnet, group, &membership->port_gid, &old);
	struct ledger_change change = {
		.added = membership->state ? &entry : NULL,
		.key = key_of(&group->record.mgid),
		.removed = old_state ? &old : NULL,
	};

	if (old_state == membership->state) /* needs no free place */
		change = (struct ledger_change){ 0 };
	return ledger_change(&agent->subnet.ledgers[GROUPS], version, change, NULL);
}

static bool has_full_member(struct subnet *subnet, const struct group *group)
{
	struct ledger_cursor cursor = { 0 };
	struct membership membership;

	while (groups_next_member(subnet, group, &cursor, &membership))
		if (membership.state & FULL_MEMBERSHIPS)
			return true;
	return false;
}

/* Removes the lesser members that a deleted group has left behind. */
static void remove_orphans(struct subnet *subnet, const ib_gid_t *mgid)
{
	struct ledger_cursor cursor = { 0 };
	struct entry entry;
	struct group group;

	while (next_entry(subnet, mgid, &cursor, &entry))
		if (entry.is_membership &&
		    !(groups_find(subnet, mgid, &group) && belongs_to(&entry, &group)))
			ledger_remove(&subnet->ledgers[GROUPS], &cursor);
}

void groups_prune(struct agent *agent, const ib_gid_t *mgid)
{
	struct subnet *subnet = &agent->subnet;
	struct ledger_cursor cursor;
	struct group group;
	uint64_t version;

	do {
		version = ledger_version(&subnet->ledgers[GROUPS]);
		cursor = (struct ledger_cursor){ 0 };
		if (!find_created(subnet, mgid, &cursor, &group) || has_full_member(subnet, &group))
			return;
	} while (ledger_change(&subnet->ledgers[GROUPS], version,
			       (struct ledger_change){ .removed = &cursor }, NULL) != LEDGER_DONE);
	sa_announce(agent, IB_TRAP_MCAST_GROUP_DELETED, mgid, group.record.mlid);
	remove_orphans(subnet, mgid);
}

void groups_forget(struct agent *agent, uint32_t author)
{
	struct ledger *ledger = &agent->subnet.ledgers[GROUPS];
	uint8_t is_held[SOFT_MAX_GROUP_ENTRIES / 8] = { 0 };
	struct ledger_cursor cursor = { 0 };
	struct entry entry;

	while (ledger_next(ledger, &cursor, &entry)) {
		uint32_t place = cl_ntoh16(entry.record.mlid) - cl_ntoh16(mlid_at(0));

		if (entry.is_membership && cursor.author == author) {
			ledger_remove(ledger, &cursor);
			groups_prune(agent, &entry.record.mgid);
		} else if (entry.is_membership && (entry.record.scope_state & FULL_MEMBERSHIPS) &&
			   place < SOFT_MAX_GROUP_ENTRIES) {
			is_held[place / 8] |= 1U << place % 8;
		}
	}
	/* The sweep would also take a group that its creator is just about to join. */
	if (author == ledger->self)
		return;
	/* It may have died between leaving any group and pruning it. */
	for (cursor = (struct ledger_cursor){ 0 }; ledger_next(ledger, &cursor, &entry);)
		if (!entry.is_membership && !(is_held[cursor.place / 8] >> cursor.place % 8 & 1))
			groups_prune(agent, &entry.record.mgid);
}
