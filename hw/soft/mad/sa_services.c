/* The SA's service records. As on any subnet, one lasts until it is deleted or its lease ends. */
#include "sa_request.h"

#define MICROSECONDS UINT64_C(1000000)
#define IDENTITY (IB_SR_COMPMASK_SID | IB_SR_COMPMASK_SGID)

struct service {
	ib_service_record_t record;
	uint64_t expiry;
};

_Static_assert(sizeof(struct service) == SERVICE_SIZE, "a ledger's record");

static const uint16_t widths[] = { 64, 128, 16, 16, 32, 128, 512, 8,  8,  8,  8,  8,  8,
				   8,  8,   8,	8,  8,	8,   8,	  8,  8,  8,  16, 16, 16,
				   16, 16,  16, 16, 16, 32,  32,  32, 32, 64, 64, 0 };

static struct ledger *services(const struct sa_request *request)
{
	return &request->subnet->ledgers[SERVICES];
}

static uint32_t key_of(const ib_service_record_t *record)
{
	return ledger_key(record, offsetof(ib_service_record_t, service_pkey));
}

static ib_service_record_t as_shown(const struct sa_request *request, const struct service *service,
				    uint64_t now)
{
	ib_service_record_t record = service->record;

	if (service->expiry != NEVER)
		record.service_lease = cl_hton32(
			(uint32_t)((service->expiry - now + MICROSECONDS - 1) / MICROSECONDS));
	if (!sa_trusts(request))
		memset(record.service_key, 0, sizeof(record.service_key));
	return record;
}

static bool next_candidate(const struct sa_request *request, struct ledger_cursor *cursor,
			   struct service *service)
{
	return sa_gives(request, IDENTITY)
		       ? ledger_find(services(request), key_of(request->wanted), cursor, service)
		       : ledger_next(services(request), cursor, service);
}

ib_net16_t sa_find_services(struct sa_request *request)
{
	struct ledger_cursor cursor = { 0 };
	uint64_t now = cl_get_time_stamp();
	struct service service;

	sa_compare(request, widths, request->mask & ~IB_SR_COMPMASK_SLEASE);
	sa_compare_partition(request, offsetof(ib_service_record_t, service_pkey));
	while (next_candidate(request, &cursor, &service)) {
		ib_service_record_t shown;

		if (service.expiry <= now || !sa_matches(request, &service.record))
			continue;
		shown = as_shown(request, &service, now);
		if (!sa_add_result(request, &shown))
			break;
	}
	return IB_SA_MAD_STATUS_SUCCESS;
}

/* The request's record, with what it leaves out filled in. */
static ib_service_record_t as_given(const struct sa_request *request)
{
	ib_service_record_t record = *(const ib_service_record_t *)request->wanted;

	if (!sa_gives(request, IB_SR_COMPMASK_SPKEY))
		record.service_pkey = IB_DEFAULT_PKEY;
	if (!sa_gives(request, IB_SR_COMPMASK_SLEASE))
		record.service_lease = IB_SERVICE_LEASE_INFINITE;
	if (!sa_gives(request, IB_SR_COMPMASK_SKEY))
		memset(record.service_key, 0, sizeof(record.service_key));
	record.resv = 0;
	return record;
}

/* Finds the record with the same identity, even if its lease has ended. */
static bool find(const struct sa_request *request, const ib_service_record_t *record,
		 struct ledger_cursor *cursor, struct service *found)
{
	*cursor = (struct ledger_cursor){ 0 };
	while (ledger_find(services(request), key_of(record), cursor, found))
		if (found->record.service_id == record->service_id &&
		    gids_equal(&found->record.service_gid, &record->service_gid) &&
		    !((found->record.service_pkey ^ record->service_pkey) & ~FULL_MEMBER))
			return true;
	return false;
}

/* A record that has a key is changed only by those who give it. */
static bool is_locked(const struct service *service, const ib_service_record_t *given, uint64_t now)
{
	static const uint8_t none[sizeof(given->service_key)];

	return service->expiry > now &&
	       memcmp(service->record.service_key, none, sizeof(none)) != 0 &&
	       memcmp(service->record.service_key, given->service_key, sizeof(none)) != 0;
}

static bool remove_expired(const struct sa_request *request, uint64_t now)
{
	struct ledger_cursor cursor = { 0 };
	struct service service;
	bool any = false;

	while (ledger_next(services(request), &cursor, &service))
		if (service.expiry <= now)
			any |= ledger_remove(services(request), &cursor);
	return any;
}

ib_net16_t sa_register_service(struct sa_request *request)
{
	struct service service = { as_given(request), NEVER };
	uint64_t now = cl_get_time_stamp();
	enum ledger_result result;
	ib_service_record_t shown;

	if (!sa_gives(request, IDENTITY))
		return IB_SA_MAD_STATUS_INSUF_COMPS;
	if (service.record.service_lease != IB_SERVICE_LEASE_INFINITE)
		service.expiry = now + cl_ntoh32(service.record.service_lease) * MICROSECONDS;
	do {
		uint64_t version = ledger_version(services(request));
		struct ledger_change change = { &service, key_of(&service.record), NULL };
		struct ledger_cursor cursor;
		struct service old;

		if (find(request, &service.record, &cursor, &old)) {
			if (is_locked(&old, &service.record, now))
				return IB_SA_MAD_STATUS_DENIED;
			change.removed = &cursor;
		}
		result = ledger_change(services(request), version, change, NULL);
	} while (result == LEDGER_OUTDATED ||
		 (result == LEDGER_FULL && remove_expired(request, now)));
	if (result == LEDGER_FULL)
		return IB_SA_MAD_STATUS_NO_RESOURCES;
	shown = as_shown(request, &service, now);
	sa_add_result(request, &shown);
	return IB_SA_MAD_STATUS_SUCCESS;
}

ib_net16_t sa_delete_service(struct sa_request *request)
{
	ib_service_record_t given = as_given(request);
	uint64_t now = cl_get_time_stamp();
	struct ledger_cursor cursor;
	struct service service;
	uint64_t version;

	if (!sa_gives(request, IDENTITY))
		return IB_SA_MAD_STATUS_INSUF_COMPS;
	for (;;) {
		version = ledger_version(services(request));
		if (!find(request, &given, &cursor, &service) || service.expiry <= now) {
			if (ledger_version(services(request)) == version)
				return IB_SA_MAD_STATUS_NO_RECORDS;
		} else if (is_locked(&service, &given, now)) {
			return IB_SA_MAD_STATUS_DENIED;
		} else if (ledger_remove(services(request), &cursor)) {
			break;
		}
	}
	given = as_shown(request, &service, now);
	sa_add_result(request, &given);
	return IB_SA_MAD_STATUS_SUCCESS;
}
