/* Node and port records. */
#include "client.h"

#define IS_SM CL_HTON32(1 << 1)

TEST(node_records_are_found_by_guid_lid_and_description)
{
	struct client client = sa_client(here);
	struct host *far_host = host_on("IBAL_NODE=far");
	const ib_port_attr_t *second = &far_host->ca.ports[1].attr;
	ib_node_record_t asked = { .lid = second->lid,
				   .node_info.node_guid = far_host->ca.attr.ca_guid,
				   .node_desc = { "far" } };
	ib_node_record_t node;

	assert_that(count_of(SA(&client, GETTABLE, NODE_RECORD, 0, &asked)) == 5);
	assert_that(count_of(SA(&client, GETTABLE, NODE_RECORD, IB_NR_COMPMASK_NODEGUID, &asked)) ==
		    2);
	assert_that(count_of(SA(&client, GETTABLE, NODE_RECORD, IB_NR_COMPMASK_NODEDESC, &asked)) ==
		    2);
	assert_sa(SA(&client, GET, NODE_RECORD, IB_NR_COMPMASK_NODEGUID, &asked), TOO_MANY_RECORDS);
	TAKE(SA(&client, GET, NODE_RECORD, IB_NR_COMPMASK_LID, &asked), &node);
	assert_that(node.node_info.port_guid == second->port_guid && node.node_info.num_ports == 2);
	assert_that(ib_node_info_get_local_port_num(&node.node_info) == 2);
	assert_string_equal((char *)node.node_desc.description, "far");
}

struct field {
	uint16_t mask_bit, first_bit, width;
};

/* With bit n alone in the mask, a change to the record matters if and only if it is in field n. */
static void require_fields(ib_net16_t attr_id, size_t size, const struct field *fields,
			   size_t count)
{
	struct client client = sa_client(here);
	uint8_t record[IB_SA_DATA_SIZE] = { 0, 2 };

	take_record(sa_call(&client,
			    sa_packet(IB_MAD_METHOD_GET, attr_id, IB_SA_COMPMASK(0), record, size)),
		    record, size);
	for (size_t i = 0; i < count; i++) {
		uint32_t start = fields[i].first_bit;
		uint32_t end = start + fields[i].width;
		const uint32_t flips[] = { start - 1, start, end - 1, end };

		for (size_t flip = 0; flip < COUNT_OF(flips); flip++) {
			union packet request =
				sa_packet(IB_MAD_METHOD_GETTABLE, attr_id,
					  IB_SA_COMPMASK(0) | IB_SA_COMPMASK(fields[i].mask_bit),
					  record, size);

			test_case("field %u, bit %u", fields[i].mask_bit, flips[flip]);
			request.sa.data[flips[flip] / 8] ^= 0x80 >> flips[flip] % 8;
			assert_that(count_of(sa_call(&client, request)) ==
				    (flip == 0 || flip == 3));
		}
	}
}

#define BIT_OF(type, member) (8 * offsetof(type, member))

TEST(each_mask_bit_covers_its_own_field)
{
#define NODE(member) BIT_OF(ib_node_record_t, member)
#define PORT(member) BIT_OF(ib_portinfo_record_t, port_info.member)
	static const struct field node[] = {
		{ 4, NODE(node_info.node_type), 8 },
		{ 8, NODE(node_info.port_guid), 64 },
		{ 13, NODE(node_info.port_num_vendor_id) + 8, 24 },
		{ 14, NODE(node_desc), 512 },
	};
	static const struct field port[] = {
		{ 7, PORT(capability_mask), 32 },    { 15, PORT(state_info1) + 4, 4 },
		{ 20, PORT(mkey_lmc) + 5, 3 },	     { 31, PORT(mtu_cap) + 4, 4 },
		{ 45, PORT(subnet_timeout) + 3, 5 }, { 57, PORT(link_speed_ext_enabled) + 3, 5 },
	};

	require_fields(IB_MAD_ATTR_NODE_RECORD, sizeof(ib_node_record_t), node, COUNT_OF(node));
	require_fields(IB_MAD_ATTR_PORTINFO_RECORD, sizeof(ib_portinfo_record_t), port,
		       COUNT_OF(port));
}

TEST(port_record_agrees_with_the_port_attributes)
{
	struct client client = sa_client(here);
	const ib_port_attr_t *attr = &here->ca.ports[1].attr;
	ib_portinfo_record_t port = { .lid = attr->lid };

	TAKE(SA(&client, GET, PORTINFO_RECORD, IB_PIR_COMPMASK_LID, &port), &port);
	assert_that(port.port_num == 2 && port.port_info.base_lid == attr->lid);
	assert_that(port.port_info.master_sm_base_lid == attr->sm_lid);
	assert_that(ib_port_info_get_port_state(&port.port_info) == IB_LINK_ACTIVE);
	assert_that(ib_port_info_get_neighbor_mtu(&port.port_info) == attr->mtu);
}

TEST(subnet_manager_is_found_by_its_capability)
{
	struct client client = sa_client(here);
	ib_portinfo_record_t port = { .port_info.capability_mask = IS_SM };
	union packet request = sa_packet(IB_MAD_METHOD_GET, IB_MAD_ATTR_PORTINFO_RECORD,
					 IB_PIR_COMPMASK_CAPMASK, &port, sizeof(port));

	assert_sa(sa_call(&client, request), NO_RECORDS);
	request.header.attr_mod = CL_HTON32(0x80000000);
	TAKE(sa_call(&client, request), &port);
	assert_that(port.lid == SM_LID);
}
