/* Turns the SA's records into cells. */
#include "sa_tables.h"

#include "device.h"
#include "format.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

PRINTF_LIKE(2) static void put(struct cell *cell, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(cell->text, sizeof(cell->text), format, args);
	va_end(args);
	cell->is_number = false;
}

static void put_number(struct cell *cell, double number)
{
	put(cell, "%.10g", number);
	cell->is_number = true;
	cell->number = number;
}

/* Shown in hexadecimal, and a number in JSON. */
static void put_hex(struct cell *cell, uint32_t number, int digits)
{
	put_number(cell, number);
	snprintf(cell->text, sizeof(cell->text), "0x%0*" PRIx32, digits, number);
}

/* The length of the character that starts here, or 0 if it must be escaped. */
static size_t printable_length(const uint8_t *text, size_t room)
{
	size_t length = utf8_length(text, room);
	bool is_control = length == 1 ? *text < ' ' || *text > '~'
				      : length == 2 && text[0] == 0xc2 && text[1] < 0xa0;

	return is_control || *text == '\\' ? 0 : length;
}

/* Any node may have chosen these 64 bytes. */
static void put_name(struct cell *cell, const uint8_t name[64])
{
	char *end = cell->text;

	for (size_t i = 0; i < 64 && name[i];) {
		size_t length = printable_length(name + i, 64 - i);

		memcpy(end, name + i, length);
		end += length ? length : (size_t)snprintf(end, 5, "\\x%02x", name[i]);
		i += length ? length : 1;
	}
	*end = 0;
	cell->is_number = false;
}

static void put_link(struct cell *cells, uint8_t sl, uint8_t mtu, uint8_t rate, ib_net16_t pkey)
{
	static const double gigabits[] = { 0,	0,   2.5, 10,  30,  5,	 20,  40,  60,
					   80,	120, 14,  56,  112, 168, 25,  100, 200,
					   300, 28,  50,  400, 600, 800, 1200 };

	rate &= IB_PATH_REC_BASE_MASK;
	put_hex(cells++, cl_ntoh16(pkey), 4);
	put_number(cells++, sl);
	put_number(cells++, mtu_bytes(mtu & IB_PATH_REC_BASE_MASK));
	put_number(cells, rate < COUNT_OF(gigabits) ? gigabits[rate] : 0);
}

static void fill_node(const void *record, struct cell *cells)
{
	static const char *const types[] = { "unknown", "CA", "switch", "router" };
	const ib_node_record_t *node = record;
	const ib_node_info_t *info = &node->node_info;

	put_number(cells++, cl_ntoh16(node->lid));
	put(cells++, "%s", types[info->node_type < COUNT_OF(types) ? info->node_type : 0]);
	put(cells++, "%s", format_guid(info->node_guid).text);
	put_number(cells++, ib_node_info_get_local_port_num(info));
	put(cells++, "%s", format_guid(info->port_guid).text);
	put_name(cells, node->node_desc.description);
}

static void fill_path(const void *record, struct cell *cells)
{
	ib_path_rec_t path;

	memcpy(&path, record, sizeof(path));
	put_number(cells++, cl_ntoh16(path.slid));
	put_number(cells++, cl_ntoh16(path.dlid));
	put(cells++, "%s", format_gid(&path.dgid).text);
	put_link(cells, ib_path_rec_sl(&path), path.mtu, path.rate, path.pkey);
}

static void fill_group(const void *record, struct cell *cells)
{
	const ib_member_rec_t *group = record;
	uint8_t sl;

	ib_member_get_sl_flow_hop(group->sl_flow_hop, &sl, NULL, NULL);
	put(cells++, "%s", format_gid(&group->mgid).text);
	put_hex(cells++, cl_ntoh16(group->mlid), 4);
	put_hex(cells++, cl_ntoh32(group->qkey), 8);
	put_link(cells, sl, group->mtu, group->rate, group->pkey);
}

static void fill_service(const void *record, struct cell *cells)
{
	const ib_service_record_t *service = record;

	put(cells++, "0x%016" PRIx64, cl_ntoh64(service->service_id));
	put(cells++, "%s", format_gid(&service->service_gid).text);
	put_hex(cells++, cl_ntoh16(service->service_pkey), 4);
	put_number(cells, cl_ntoh32(service->service_lease));
	if (service->service_lease == IB_SERVICE_LEASE_INFINITE)
		snprintf(cells->text, sizeof(cells->text), "endless");
	put_name(cells + 1, service->service_name);
}

/* clang-format off */
#define LINK_COLUMNS { "pkey", "P_Key" }, { "sl", "SL" }, { "mtu", "MTU" }, { "gbps", "Gb/s" }

const struct sa_table sa_tables[SA_TABLES] = {
	[SA_NODES] = { "nodes", "node", IB_MAD_ATTR_NODE_RECORD, sizeof(ib_node_record_t),
		{ { "lid", "LID" }, { "type", "Type" }, { "node_guid", "Node GUID" }, { "port", "Port" },
		  { "port_guid", "Port GUID" }, { "description", "Description" } },
		fill_node },
	[SA_PATHS] = { "paths", "path", IB_MAD_ATTR_PATH_RECORD, sizeof(ib_path_rec_t),
		{ { "slid", "From" }, { "dlid", "To" }, { "dgid", "GID" }, LINK_COLUMNS },
		fill_path },
	[SA_GROUPS] = { "groups", "group", IB_MAD_ATTR_MCMEMBER_RECORD, sizeof(ib_member_rec_t),
		{ { "mgid", "MGID" }, { "mlid", "MLID" }, { "qkey", "Q_Key" }, LINK_COLUMNS },
		fill_group },
	[SA_SERVICES] = { "services", "service", IB_MAD_ATTR_SERVICE_RECORD, sizeof(ib_service_record_t),
		{ { "id", "Service ID" }, { "gid", "GID" }, { "pkey", "P_Key" }, { "lease", "Lease (s)" },
		  { "name", "Name" } },
		fill_service },
};
/* clang-format on */
