/* AL instances, finding CAs, and the size protocols of their queries. */
#include "work.h"

#include <string.h>

#define NO_SUCH_GUID CL_HTON64(0x0123456789abcdefU)

static ib_ca_attr_t *query_ca(void)
{
	uint32_t size = here->ca.attr.size;
	ib_ca_attr_t *attr = test_alloc(size);

	require_ok(ib_query_ca(here->ca.h_ca, attr, &size));
	return attr;
}

static bool lies_inside(const ib_ca_attr_t *attr, const void *start, size_t size)
{
	uintptr_t offset = (uintptr_t)start - (uintptr_t)attr;

	return offset >= sizeof(*attr) && offset + size <= attr->size - IB_CA_VENDOR_SIZE;
}

static void require_one_block(const ib_ca_attr_t *attr)
{
	assert_true(lies_inside(attr, attr->p_page_size, attr->num_page_sizes * sizeof(uint32_t)));
	assert_true(lies_inside(attr, attr->p_port_attr, attr->num_ports * sizeof(ib_port_attr_t)));
	for (int i = 0; i < attr->num_ports; i++) {
		const ib_port_attr_t *port = &attr->p_port_attr[i];

		assert_int_equal(port->port_num, i + 1);
		assert_true(
			lies_inside(attr, port->p_gid_table, port->num_gids * sizeof(ib_gid_t)));
		assert_true(lies_inside(attr, port->p_pkey_table,
					port->num_pkeys * sizeof(ib_net16_t)));
	}
}

BARE_TEST(library_can_be_opened_again_after_its_last_close)
{
	for (int round = 0; round < 3; round++) {
		struct host *host = host_open();
		struct pair p = pair_between(host, host, IB_QPT_RELIABLE_CONN);

		assert_traffic_flows(&p);
		host_close(host);
	}
}

TEST(closing_one_instance_leaves_the_others_working)
{
	struct pair p = pair_between(there, there, IB_QPT_RELIABLE_CONN);

	assert_ptr_not_equal(here->ca.h_al, there->ca.h_al);
	host_close(here);
	assert_traffic_flows(&p);
}

TEST(guid_list_tells_the_count_that_it_needs)
{
	size_t count = 12345;
	size_t needed;
	ib_net64_t *guids;

	assert_status(ib_get_ca_guids(here->ca.h_al, NULL, &count), IB_INSUFFICIENT_MEMORY);
	assert_in_range(count, 1, 16);
	needed = count;
	guids = test_alloc((needed + 1) * sizeof(*guids));

	count = needed - 1;
	assert_status(ib_get_ca_guids(here->ca.h_al, guids, &count), IB_INSUFFICIENT_MEMORY);
	assert_int_equal(count, needed);
	assert_int_equal(guids[0], 0);

	count = needed + 1;
	assert_ok(ib_get_ca_guids(here->ca.h_al, guids, &count));
	assert_int_equal(count, needed);
	assert_int_equal(guids[0], here->ca.attr.ca_guid);
	assert_int_equal(guids[needed], 0);
}

static ib_api_status_t query_either_way(bool by_guid, void *attr, uint32_t *size)
{
	if (by_guid)
		return ib_query_ca_by_guid(here->ca.h_al, here->ca.attr.ca_guid, attr, size);
	return ib_query_ca(here->ca.h_ca, attr, size);
}

TEST(ca_query_tells_the_size_that_it_needs_and_keeps_to_it)
{
	const uint32_t needed = here->ca.attr.size;
	struct buffer block = buffer_new(here, needed + 100);

	for (int by_guid = 0; by_guid <= 1; by_guid++) {
		uint32_t size = UINT32_MAX;

		buffer_clear(block);
		assert_status(query_either_way(by_guid, NULL, &size), IB_INSUFFICIENT_MEMORY);
		assert_int_equal(size, needed);

		size = needed - 1;
		assert_status(query_either_way(by_guid, block.data, &size), IB_INSUFFICIENT_MEMORY);
		assert_int_equal(size, needed);
		assert_blank(block);

		size = needed + 100;
		assert_ok(query_either_way(by_guid, block.data, &size));
		assert_int_equal(size, needed);
		assert_blank(slice_from(block, needed));
		require_one_block((const ib_ca_attr_t *)block.data);
	}
}

TEST(ca_query_writes_every_byte)
{
	ib_ca_attr_t *attr = query_ca();
	uint32_t size = attr->size;
	void *first = memcpy(test_alloc(size), attr, size);

	memset(attr, 0xff, size);
	assert_ok(ib_query_ca(here->ca.h_ca, attr, &size));
	assert_memory_equal(attr, first, size);
}

TEST(attributes_describe_a_usable_ca)
{
	const ib_ca_attr_t *attr = query_ca();
	const ib_port_attr_t *port = &attr->p_port_attr[0];
	const char *board = (const char *)attr + attr->size - IB_CA_VENDOR_SIZE;

	assert_true(attr->max_qps && attr->max_cqs && attr->max_pds && attr->init_regions);
	assert_true(attr->max_addr_handles && attr->init_region_size && attr->num_page_sizes);
	assert_true(board[0] && memchr(board, '\0', 64));
	assert_int_equal(port->link_state, IB_LINK_ACTIVE);
	assert_in_range(port->mtu, IB_MTU_LEN_256, IB_MTU_LEN_4096);
	assert_true(port->port_guid && port->max_msg_size >= 4 * MIB);
	assert_int_equal(port->p_pkey_table[0], IB_DEFAULT_PKEY);
	if (port->transport == RDMA_TRANSPORT_IB) {
		assert_int_not_equal(port->lid, 0);
		assert_int_equal(port->p_gid_table[0].unicast.interface_id, port->port_guid);
	}
}

TEST(copied_attributes_stand_alone)
{
	ib_ca_attr_t *attr = query_ca();
	ib_ca_attr_t *copy = test_alloc(attr->size);
	ib_gid_t gid = attr->p_port_attr[0].p_gid_table[0];

	assert_ptr_equal(ib_copy_ca_attr(copy, attr), copy);
	memset(attr, 0, attr->size);
	require_one_block(copy);
	assert_int_equal(copy->ca_guid, here->ca.attr.ca_guid);
	assert_memory_equal(&copy->p_port_attr[0].p_gid_table[0], &gid, sizeof(gid));
}

TEST(info_writes_every_byte_and_ends_its_names)
{
	ib_ca_info_t info;

	memset(&info, 0xff, sizeof(info));
	assert_ok(ib_query_ca_info(here->ca.h_al, here->ca.attr.ca_guid, &info));
	assert_memory_equal(&info, &here->ca.info, sizeof(info));
	assert_true(info.adapter[0] && memchr(info.adapter, '\0', sizeof(info.adapter)));
	assert_true(info.device[0] && memchr(info.device, '\0', sizeof(info.device)));
}

TEST(unknown_guid_is_refused)
{
	ib_al_handle_t h_al = here->ca.h_al;
	ib_ca_handle_t h_ca = NULL;
	uint32_t size = 0;
	ib_ca_info_t info;

	assert_status(ib_open_ca(h_al, NO_SUCH_GUID, NULL, NULL, &h_ca), IB_INVALID_GUID);
	assert_status(ib_query_ca_by_guid(h_al, NO_SUCH_GUID, NULL, &size), IB_INVALID_GUID);
	assert_status(ib_query_ca_info(h_al, NO_SUCH_GUID, &info), IB_INVALID_GUID);
	assert_null(h_ca);
	assert_int_equal(size, 0);
}

TEST(gid_leads_to_its_ca_and_port)
{
	ib_gid_t gid = host_port(here)->gid;
	ib_net64_t guid = 0;

	assert_ok(ib_get_ca_by_gid(here->ca.h_al, &gid, &guid));
	assert_int_equal(guid, here->ca.attr.ca_guid);
	assert_ok(ib_get_port_by_gid(here->ca.h_al, &gid, &guid));
	assert_int_equal(guid, host_port(here)->attr.port_guid);

	ib_gid_set_default(&gid, NO_SUCH_GUID);
	assert_status(ib_get_ca_by_gid(here->ca.h_al, &gid, &guid), IB_NOT_FOUND);
	/* Unused entries of a GID table are zero. */
	memset(&gid, 0, sizeof(gid));
	assert_status(ib_get_port_by_gid(here->ca.h_al, &gid, &guid), IB_NOT_FOUND);
}

TEST(guids_can_be_had_by_index)
{
	const ib_ca_attr_t *attr = query_ca();
	ib_al_handle_t h_al = here->ca.h_al;
	ib_net64_t guid = 0;

	assert_ok(ib_get_guid(h_al, 0, IB_PNP_CA, 0, &guid));
	assert_int_equal(guid, attr->ca_guid);
	for (uint32_t i = 0; i < attr->num_ports; i++) {
		assert_ok(ib_get_guid(h_al, i, IB_PNP_PORT, 0, &guid));
		assert_int_equal(guid, attr->p_port_attr[i].port_guid);
	}
	assert_ok(ib_get_guid(h_al, IB_ANY_INDEX, IB_PNP_PORT, IB_DEV_PORT_ACTIVE, &guid));
	assert_int_equal(guid, attr->p_port_attr[0].port_guid);
	assert_status(ib_get_guid(h_al, 1000, IB_PNP_CA, 0, &guid), IB_INVALID_INDEX);
	assert_status(ib_get_guid(h_al, 1000, IB_PNP_PORT, 0, &guid), IB_INVALID_INDEX);
}
