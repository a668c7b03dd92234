/* Plug and play: the replay, changes, removal, and their order. */
#include "fixture.h"

#include <stdio.h>

#define OTHER_GUID CL_HTON64(CL_CONST64(0x0002c90300000200))

struct listener {
	char letter;
	ib_pnp_event_t refused; /* the event at which it loses interest */
	ib_pnp_handle_t handle;
};

/* Each event as the listener's letter, the port and the event's name. */
static char story[2048];
static atomic_int events;
static int events_checked;

/* What the second CA's port 1 reports. */
static _Atomic uint8_t link_state;
static _Atomic uint16_t settings;

static struct mock_ca other;
static ib_ci_ops_t other_ops;

static ib_api_status_t AL_API query_port(ib_ci_ca_t *ca, uint8_t port, ib_port_attr_t *attr)
{
	ib_api_status_t status = mock_ops.query_port(ca, port, attr);

	attr->link_state = port == 1 ? link_state : IB_LINK_DOWN;
	if (port == 1)
		attr->lid = attr->sm_lid = attr->subnet_timeout = (uint8_t)settings;
	return status;
}

static ib_api_status_t AL_API query_tables(ib_ci_ca_t *ca, const ib_port_attr_t *attr)
{
	ib_api_status_t status = mock_ops.query_tables(ca, attr);

	if (attr->port_num == 1)
		attr->p_pkey_table[1] = attr->p_gid_table[1].raw[15] = (uint8_t)settings;
	return status;
}

static void plug_in(uint8_t state)
{
	link_state = state;
	settings = 0;
	mock_ca_init(&other, OTHER_GUID);
	other_ops = mock_ops;
	other_ops.query_port = query_port;
	other_ops.query_tables = query_tables;
	other.ci.ops = &other_ops;
	assert_ok(ib_ci_register_ca(&other.ci));
}

static void report(ib_async_event_t code)
{
	other.ci.sink.event(other.ci.sink.context, code, 1);
}

static ib_api_status_t AL_API listen_to(ib_pnp_rec_t *record)
{
	const struct listener *listener = record->pnp_context;
	const ib_pnp_port_rec_t *port = (ib_pnp_port_rec_t *)record;
	bool is_first = record->pnp_event & IB_PNP_EVENT_ADD;
	bool is_last = record->pnp_event & IB_PNP_EVENT_REMOVE;
	void *context = (void *)(uintptr_t)cl_ntoh64(record->guid);
	bool is_sound = record->h_pnp == listener->handle;
	size_t used = strlen(story);

	if (record->pnp_event != IB_PNP_REG_COMPLETE) {
		if (record->ca_guid != OTHER_GUID)
			return IB_SUCCESS;
		is_sound &= record->context == (is_first ? NULL : context);
		is_sound &= is_last == !port->p_ca_attr;
		if ((record->pnp_event & IB_PNP_PORT) && !is_last)
			is_sound &= port->p_port_attr->port_guid == record->guid;
	}
	record->context = context;
	snprintf(story + used, sizeof(story) - used, "%s%c%u %s%s", used ? ", " : "",
		 listener->letter, (unsigned)(cl_ntoh64(record->guid) & 0xff),
		 ib_get_pnp_event_str(record->pnp_event) + strlen("IB_PNP_"), is_sound ? "" : "?");
	events++;
	return record->pnp_event == listener->refused ? IB_ERROR : IB_SUCCESS;
}

static void enrol(struct listener *listener, ib_pnp_class_t class)
{
	const ib_pnp_req_t request = { class, listener, listen_to };

	assert_ok(ib_reg_pnp(f.al, &request, &listener->handle));
}

static void forget(void)
{
	story[0] = '\0';
	events_checked = events;
}

static void expect(const char *expected)
{
	int count = *expected ? 1 : 0;

	for (const char *at = expected; (at = strchr(at, ',')); at++)
		count++;
	assert_soon(events >= events_checked + count);
	assert_string_equal(story, expected);
	forget();
}

static void unplug(void)
{
	ib_ci_deregister_ca(&other.ci);
	forget();
}

MOCK_TEST(registration_replays_the_present)
{
	static struct listener ports = { .letter = 'p' };
	static struct listener cas = { .letter = 'c' };

	plug_in(IB_LINK_ARMED);
	enrol(&ports, IB_PNP_PORT | IB_PNP_FLAG_REG_COMPLETE);
	expect("p1 PORT_ADD, p1 PORT_INIT, p1 PORT_ARMED, p2 PORT_ADD, p2 PORT_DOWN, p0 "
	       "REG_COMPLETE");
	enrol(&cas, IB_PNP_CA | IB_PNP_FLAG_REG_SYNC);
	assert_string_equal(story, "c0 CA_ADD");
	unplug();
}

MOCK_TEST(arrival_goes_to_the_oldest_first_and_removal_to_the_newest)
{
	static struct listener listeners[] = { { .letter = 'a' },
					       { .letter = 'c' },
					       { .letter = 'b' } };

	enrol(&listeners[0], IB_PNP_PORT | IB_PNP_FLAG_REG_SYNC);
	enrol(&listeners[1], IB_PNP_CA | IB_PNP_FLAG_REG_SYNC);
	enrol(&listeners[2], IB_PNP_PORT | IB_PNP_FLAG_REG_SYNC);
	plug_in(IB_LINK_INIT);
	expect("c0 CA_ADD, a1 PORT_ADD, a1 PORT_INIT, a2 PORT_ADD, a2 PORT_DOWN, "
	       "b1 PORT_ADD, b1 PORT_INIT, b2 PORT_ADD, b2 PORT_DOWN");
	ib_ci_deregister_ca(&other.ci);
	expect("b1 PORT_DOWN, b1 PORT_REMOVE, b2 PORT_REMOVE, "
	       "a1 PORT_DOWN, a1 PORT_REMOVE, a2 PORT_REMOVE, c0 CA_REMOVE");
}

MOCK_TEST(change_gives_the_link_state_then_the_settings)
{
	static struct listener listener = { .letter = 'p' };

	plug_in(IB_LINK_DOWN);
	enrol(&listener, IB_PNP_PORT | IB_PNP_FLAG_REG_SYNC);
	forget();
	link_state = IB_LINK_ACTIVE;
	settings = 7;
	report(IB_AE_PORT_ACTIVE);
	expect("p1 PORT_INIT, p1 PORT_ARMED, p1 PORT_ACTIVE, p1 PKEY_CHANGE, p1 GID_CHANGE, "
	       "p1 LID_CHANGE, p1 SM_CHANGE, p1 SUBNET_TIMEOUT_CHANGE");

	/* It is up again before anyone looks. */
	report(IB_AE_PORT_DOWN);
	expect("p1 PORT_DOWN, p1 PORT_INIT, p1 PORT_ARMED, p1 PORT_ACTIVE");

	link_state = IB_LINK_INIT;
	report(IB_AE_LID_CHANGE);
	expect("p1 PORT_DOWN, p1 PORT_INIT");
	unplug();
}

MOCK_TEST(refusal_ends_the_news_of_that_port_alone)
{
	static struct listener listener = { .letter = 'p', .refused = IB_PNP_PORT_INIT };

	plug_in(IB_LINK_ACTIVE);
	enrol(&listener, IB_PNP_PORT | IB_PNP_FLAG_REG_SYNC);
	ib_ci_deregister_ca(&other.ci);
	expect("p1 PORT_ADD, p1 PORT_INIT, p2 PORT_ADD, p2 PORT_DOWN, p2 PORT_REMOVE");
}

MOCK_TEST(nothing_follows_deregistration)
{
	static struct listener listener = { .letter = 'p' };

	plug_in(IB_LINK_DOWN);
	for (int i = 0; i < 200; i++) {
		enrol(&listener, IB_PNP_PORT);
		link_state = i % 2 ? IB_LINK_DOWN : IB_LINK_ACTIVE;
		report(IB_AE_PORT_DOWN);
		assert_ok(ib_dereg_pnp(listener.handle, ib_sync_destroy));
	}
	forget();
	ib_ci_deregister_ca(&other.ci);
	expect("");
}

static ib_api_status_t closing, self_destruction;

static ib_api_status_t AL_API use_ca_while_it_lasts(ib_pnp_rec_t *record)
{
	if (record->guid != OTHER_GUID)
		return IB_SUCCESS;
	if (record->pnp_event == IB_PNP_CA_ADD)
		return ib_open_ca(f.al, record->guid, NULL, NULL,
				  (ib_ca_handle_t *)&record->context);
	self_destruction = ib_dereg_pnp(record->h_pnp, ib_sync_destroy);
	closing = ib_close_ca(record->context, ib_sync_destroy);
	return IB_SUCCESS;
}

MOCK_TEST(callback_may_open_and_close_the_ca)
{
	const ib_pnp_req_t request = { IB_PNP_CA | IB_PNP_FLAG_REG_SYNC, NULL,
				       use_ca_while_it_lasts };
	ib_pnp_handle_t handle;

	closing = IB_NOT_DONE;
	assert_ok(ib_reg_pnp(f.al, &request, &handle));
	plug_in(IB_LINK_DOWN);
	unplug();
	assert_ok(closing);
	assert_status(self_destruction, IB_INVALID_STATE);
	assert_int_equal(other.closes, 1);
}

MOCK_TEST(bad_requests_are_refused)
{
	ib_pnp_req_t request = { IB_PNP_CA, NULL, NULL };
	ib_pnp_handle_t handle;

	assert_status(ib_reg_pnp(NULL, &request, &handle), IB_INVALID_AL_HANDLE);
	assert_status(ib_reg_pnp(f.al, NULL, &handle), IB_INVALID_PARAMETER);
	assert_status(ib_reg_pnp(f.al, &request, &handle), IB_INVALID_CALLBACK);
	request = (ib_pnp_req_t){ IB_PNP_CA | IB_PNP_PORT, NULL, listen_to };
	assert_status(ib_reg_pnp(f.al, &request, &handle), IB_INVALID_SETTING);
	request.pnp_class = IB_PNP_IOC;
	assert_status(ib_reg_pnp(f.al, &request, &handle), IB_UNSUPPORTED);
	assert_status(ib_dereg_pnp((ib_pnp_handle_t)f.ca, NULL), IB_INVALID_HANDLE);
	assert_string_equal(ib_get_pnp_event_str(IB_PNP_CA), "Unknown");
}

static ib_api_status_t AL_API enrol_and_drop_another(ib_pnp_rec_t *record)
{
	static struct listener another = { .letter = 'q' };
	const ib_pnp_req_t request = { IB_PNP_CA, &another, listen_to };

	closing = ib_reg_pnp(f.al, &request, &another.handle);
	/* Time for its replay to start waiting for this callback, which nothing shows. */
	cl_thread_suspend(20);
	if (closing == IB_SUCCESS)
		closing = ib_dereg_pnp(another.handle, ib_sync_destroy);
	return IB_SUCCESS;
}

MOCK_TEST(callback_may_deregister_one_whose_replay_waits_for_it)
{
	const ib_pnp_req_t request = { IB_PNP_CA | IB_PNP_FLAG_REG_SYNC, NULL,
				       enrol_and_drop_another };
	ib_pnp_handle_t handle;

	closing = IB_NOT_DONE;
	assert_ok(ib_reg_pnp(f.al, &request, &handle));
	assert_ok(closing);
}
