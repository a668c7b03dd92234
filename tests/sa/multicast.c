/* Delivery to the QPs that are attached to a group. */
#include "ca.h"
#include "client.h"

#include <iba/ib_ci_mad.h>
#ifndef _WIN32
#include <signal.h>
#endif

#define MLID CL_HTON16(0xc001)
#define SIZE 2000

struct change {
	ib_ca_handle_t h_ca;
	ib_qp_handle_t h_qp;
	ib_gid_t mgid;
	bool attaches;
};

static ib_api_status_t change_job(void *args)
{
	const struct change *change = args;
	const ib_ci_mad_ops_t *ops = change->h_ca->device->ci->mad;
	ib_ci_qp_t *qp = ((struct object *)change->h_qp)->ci;

	if (change->attaches)
		return ops->attach_mcast(qp, &change->mgid, MLID);
	ops->detach_mcast(qp, &change->mgid, MLID);
	return IB_SUCCESS;
}

static void set_attached(const struct endpoint *self, uint32_t group, bool attaches)
{
	struct change change = { self->host->ca.h_ca, self->h_qp, test_mgid(group), attaches };

	require_ok(HOST_CALL(self->host, change_job, &change));
}

static ib_av_attr_t path_to_group(const struct host *host, uint32_t group)
{
	return (ib_av_attr_t){ .port_num = host->config.port_num,
			       .dlid = MLID,
			       .grh_valid = TRUE,
			       .grh.dest_gid = test_mgid(group) };
}

static struct endpoint member_of(struct host *host, uint32_t group)
{
	struct endpoint self = endpoint_with_qkey(host, TEST_QKEY);

	endpoint_aim_along(&self, path_to_group(host, group), IB_MCAST_QP, TEST_QKEY);
	set_attached(&self, group, true);
	return self;
}

TEST(datagram_reaches_each_attached_qp_once_and_the_sender_too)
{
	struct host *far_host = host_on("IBAL_NODE=far");
	struct endpoint members[4] = { member_of(here, 1), member_of(here, 1),
				       member_of(far_host, 1) };
	struct endpoint outsider = member_of(far_host, 2);
	struct buffer slots[COUNT_OF(members)];
	ib_gid_t mgid = test_mgid(1);

	far_host->config.port_num = 2;
	members[3] = member_of(far_host, 1);
	post_recv(&outsider, .local = { buffer_new(far_host, GRH_SIZE + SIZE) });
	for (size_t i = 0; i < COUNT_OF(members); i++) {
		slots[i] = buffer_new(members[i].host, GRH_SIZE + SIZE);
		post_recv(&members[i], .local = { slots[i] });
		post_recv(&members[i], .local = { slots[i] });
	}
	post_send(&members[0], .local = { buffer_filled(here, SIZE, 7) });
	expect_done(&members[0], 0, IB_WC_SEND, SIZE);
	for (size_t i = 0; i < COUNT_OF(members); i++) {
		ib_wc_t wc = expect_done(&members[i], 0, IB_WC_RECV, GRH_SIZE + SIZE);
		ib_grh_t grh;

		assert_that(wc.recv.ud.recv_opt & IB_RECV_OPT_GRH_VALID);
		assert_that(wc.recv.ud.remote_qp == members[0].attr.num);
		assert_holds(slice_from(slots[i], GRH_SIZE), 7);
		buffer_read(slice(slots[i], 0, GRH_SIZE), &grh);
		assert_memory_equal(&grh.dest_gid, &mgid, sizeof(mgid));
		assert_memory_equal(&grh.src_gid, &host_port(here)->gid, sizeof(mgid));
		assert_no_completion(members[i].recv_cq);
	}
	assert_no_completion(outsider.recv_cq);

	set_attached(&members[2], 1, false);
	post_send(&members[0], .local = { buffer_filled(here, SIZE, 7) });
	expect_done(&members[3], 0, IB_WC_RECV, GRH_SIZE + SIZE);
	assert_no_completion(members[2].recv_cq);
}

TEST(multicast_needs_a_grh_and_the_multicast_qp_number)
{
	struct endpoint self = member_of(here, 1);
	ib_av_attr_t path = path_to_group(here, 1);

	post_recv(&self, .local = { buffer_new(here, GRH_SIZE) });
	self.remote_qp = self.attr.num;
	post_send(&self, .id = 1);
	path.grh_valid = FALSE;
	endpoint_aim_along(&self, path, IB_MCAST_QP, TEST_QKEY);
	post_send(&self, .id = 2);
	expect_done(&self, 1, IB_WC_SEND, 0);
	expect_done(&self, 2, IB_WC_SEND, 0);
	assert_no_completion(self.recv_cq);
}

/* The members on either side of the one that is out of action get each datagram, once. */
static void stream_past(void (*disable)(struct host *))
{
	struct endpoint members[] = { member_of(here, 1), member_of(host_on("IBAL_NODE=far"), 1),
				      member_of(here, 1) };
	struct buffer data = buffer_filled(here, SIZE, 0);
	struct buffer slot = buffer_new(here, GRH_SIZE + SIZE);
	struct buffer other_slot = buffer_new(here, slot.size);

	post_send(&members[0], .local = { data });
	expect_done(&members[0], 0, IB_WC_SEND, SIZE);
	disable(members[1].host);
	for (uint32_t i = 1; i < 2000; i++) {
		post_recv(&members[0], .local = { slot });
		post_recv(&members[2], .local = { other_slot });
		post_send(&members[0], .immediate = i, .local = { data });
		expect_done(&members[0], 0, IB_WC_SEND, SIZE);
		for (size_t member = 0; member < COUNT_OF(members); member += 2)
			assert_that(expect_done(&members[member], 0, IB_WC_RECV, slot.size)
					    .recv.ud.immediate_data == i);
	}
	if (members[1].host->place != HOST_GONE)
		host_kill(members[1].host);
}

TEST(dead_member_holds_up_no_other)
{
	stream_past(host_kill);
}

#ifndef _WIN32
static void stop(struct host *host)
{
	require(kill((pid_t)host->process.id, SIGSTOP) == 0, "the partner did not stop");
}

TEST(stopped_member_holds_up_no_other_for_long)
{
	stream_past(stop);
}
#endif
