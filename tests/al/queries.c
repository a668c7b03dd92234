/* Finding CAs and ports, and the block of attributes. */
#include "fixture.h"

MOCK_TEST(guid_list_follows_the_size_protocol)
{
	ib_net64_t guids[2] = { 0 };
	size_t count = 99;

	assert_status(ib_get_ca_guids(f.al, NULL, &count), IB_INSUFFICIENT_MEMORY);
	assert_int_equal(count, 1);
	count = 0;
	assert_status(ib_get_ca_guids(f.al, guids, &count), IB_INSUFFICIENT_MEMORY);
	assert_int_equal(guids[0], 0);
	count = 2;
	assert_ok(ib_get_ca_guids(f.al, guids, &count));
	assert_int_equal(count, 1);
	assert_int_equal(guids[0], MOCK_GUID);

	close_al();
	assert_ok(ib_ci_open_al(NULL, &f.al));
	assert_status(ib_get_ca_guids(f.al, NULL, &count), IB_INSUFFICIENT_MEMORY);
	assert_int_equal(count, 0);
}

static void assert_inside(const ib_ca_attr_t *attr, const void *part, size_t size)
{
	assert_in_range((uintptr_t)part, (uintptr_t)(attr + 1),
			(uintptr_t)attr + attr->size - IB_CA_VENDOR_SIZE - size);
}

static void assert_whole(const ib_ca_attr_t *attr)
{
	assert_string_equal((const char *)attr + attr->size - 104, "mock board");
	assert_inside(attr, attr->p_page_size, sizeof(uint32_t));
	assert_int_equal(attr->num_page_sizes, 1);
	assert_int_equal(attr->p_page_size[0], cl_get_pagesize());
	assert_inside(attr, attr->p_port_attr, MOCK_PORTS * sizeof(ib_port_attr_t));
	for (int i = 0; i < MOCK_PORTS; i++) {
		const ib_port_attr_t *port = &attr->p_port_attr[i];

		assert_inside(attr, port->p_gid_table, MOCK_GIDS * sizeof(ib_gid_t));
		assert_inside(attr, port->p_pkey_table, MOCK_PKEYS * sizeof(ib_net16_t));
		assert_int_equal(port->port_num, i + 1);
		assert_int_equal(port->p_gid_table[0].unicast.interface_id, port->port_guid);
		assert_int_equal(port->p_gid_table[1].unicast.interface_id, 0);
		assert_int_equal(port->p_pkey_table[MOCK_PKEYS - 1], IB_DEFAULT_PKEY);
	}
}

MOCK_TEST(attributes_are_one_block_that_can_be_copied)
{
	uint32_t size = 0, short_size;
	ib_ca_attr_t *attr, *copy;

	assert_status(ib_query_ca(f.ca, NULL, &size), IB_INSUFFICIENT_MEMORY);
	attr = test_malloc(size);
	copy = test_malloc(size);
	short_size = size - 1;
	assert_status(ib_query_ca_by_guid(f.al, MOCK_GUID, attr, &short_size),
		      IB_INSUFFICIENT_MEMORY);
	assert_int_equal(short_size, size);
	assert_ok(ib_query_ca(f.ca, attr, &size));
	assert_int_equal(attr->size, size);
	assert_whole(attr);
	assert_ptr_equal(ib_copy_ca_attr(copy, attr), copy);
	test_free(attr);
	assert_whole(copy);
	test_free(copy);
}

MOCK_TEST(unknown_guid_is_refused)
{
	uint32_t size = 0;
	ib_ca_info_t info;

	assert_status(ib_query_ca_by_guid(f.al, 7, NULL, &size), IB_INVALID_GUID);
	assert_status(ib_query_ca_info(f.al, 7, &info), IB_INVALID_GUID);
	assert_ok(ib_query_ca_info(f.al, MOCK_GUID, &info));
	assert_string_equal(info.adapter, "mock");
}

MOCK_TEST(gid_finds_its_port_and_ca)
{
	ib_gid_t gid = { 0 };
	ib_net64_t guid;

	assert_status(ib_get_port_by_gid(f.al, &gid, &guid), IB_NOT_FOUND);
	ib_gid_set_default(&gid, MOCK_PORT_GUID(MOCK_GUID, 3));
	assert_status(ib_get_ca_by_gid(f.al, &gid, &guid), IB_NOT_FOUND);
	ib_gid_set_default(&gid, MOCK_PORT_GUID(MOCK_GUID, 2));
	assert_ok(ib_get_ca_by_gid(f.al, &gid, &guid));
	assert_int_equal(guid, MOCK_GUID);
	assert_ok(ib_get_port_by_gid(f.al, &gid, &guid));
	assert_int_equal(guid, MOCK_PORT_GUID(MOCK_GUID, 2));
}

MOCK_TEST(index_counts_over_all_cas)
{
	static struct mock_ca other;
	ib_net64_t guid;

	mock_ca_init(&other, 7);
	assert_ok(ib_ci_register_ca(&other.ci));
	assert_ok(ib_get_guid(f.al, 1, IB_PNP_CA, IB_DEV_PORT_ACTIVE, &guid));
	assert_int_equal(guid, 7);
	assert_ok(ib_get_guid(f.al, 2, IB_PNP_PORT, 0, &guid));
	assert_int_equal(guid, MOCK_PORT_GUID(7, 1));
	assert_ok(ib_get_guid(f.al, IB_ANY_INDEX, IB_PNP_PORT, IB_DEV_PORT_ACTIVE, &guid));
	assert_int_equal(guid, MOCK_PORT_GUID(MOCK_GUID, 2));
	assert_status(ib_get_guid(f.al, 0, IB_PNP_PORT, IB_DEV_PORT_ACTIVE, &guid), IB_NO_MATCH);
	assert_status(ib_get_guid(f.al, 4, IB_PNP_PORT, 0, &guid), IB_INVALID_INDEX);
	assert_status(ib_get_guid(f.al, 2, IB_PNP_CA, 0, &guid), IB_INVALID_INDEX);
	assert_status(ib_get_guid(f.al, 0, IB_PNP_IOC, 0, &guid), IB_UNSUPPORTED);
	assert_status(ib_get_guid(f.al, 0, 0, 0, &guid), IB_INVALID_PARAMETER);
	ib_ci_deregister_ca(&other.ci);
}

MOCK_TEST(failed_ca_hides_no_other)
{
	static struct mock_ca other;
	ib_net64_t guid;
	ib_gid_t gid;

	mock_ca_init(&other, 7);
	assert_ok(ib_ci_register_ca(&other.ci));
	ib_gid_set_default(&gid, MOCK_PORT_GUID(7, 1));
	mock.fail_in = 1;
	assert_ok(ib_get_ca_by_gid(f.al, &gid, &guid));
	assert_int_equal(guid, 7);
	mock.fail_in = 1;
	assert_ok(ib_get_guid(f.al, IB_ANY_INDEX, IB_PNP_PORT, IB_DEV_PORT_ACTIVE, &guid));
	assert_int_equal(guid, MOCK_PORT_GUID(7, 2));
	/* Passing it over would give each later port the wrong index. */
	mock.fail_in = 1;
	assert_status(ib_get_guid(f.al, 0, IB_PNP_PORT, 0, &guid), IB_ERROR);
	ib_ci_deregister_ca(&other.ci);
}
