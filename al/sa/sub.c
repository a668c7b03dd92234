/* Subscriptions, and which notices each one gets. */
#include "../teardown.h"
#include "listener.h"
#include "standing.h"

#include <iba/ib_sub.h>

#define MAX_WAITING_REPORTS 65536
#define RESPONSE_TIME 18 /* about a second */

struct report {
	cl_list_item_t in_sub;
	ib_mad_notice_attr_t notice;
};

struct _al_sub {
	struct standing standing;
	struct sa_subscriber subscriber;
	ib_inform_info_t info;
	ib_pfn_sub_cb_t subscribed;
	ib_pfn_report_cb_t reported;
	const void *report_context;
	struct callback deliver;
	cl_qlist_t reports; /* under the lock */
};

static bool is_about_gid(const ib_mad_notice_attr_t *notice)
{
	uint16_t trap = cl_ntoh16(notice->g_or_v.generic.trap_num);

	return ib_notice_is_generic(notice) && trap >= cl_ntoh16(IB_TRAP_GID_IN_SERVICE) &&
	       trap <= cl_ntoh16(IB_TRAP_MCAST_GROUP_DELETED);
}

/* A Report does not say which of the port's subscriptions it is for. */
static bool wants(const ib_inform_info_t *info, const ib_mad_notice_attr_t *notice)
{
	uint16_t first = cl_ntoh16(info->lid_range_begin), issuer = cl_ntoh16(notice->issuer_lid);
	uint16_t last = info->lid_range_end ? cl_ntoh16(info->lid_range_end) : first;

	if (!ib_inform_info_covers(info, notice))
		return false;
	if (!gid_is_zero(&info->gid))
		return same_gid(&info->gid, &notice->issuer_gid) ||
		       (is_about_gid(notice) &&
			same_gid(&info->gid, &notice->data_details.ntc_64_67.gid));
	/* Only the SA knows the LID that goes with a GID. */
	return first == IB_INFORM_ANY || (issuer >= first && issuer <= last) ||
	       is_about_gid(notice);
}

static void post_delivery(struct standing *standing)
{
	struct _al_sub *sub = (struct _al_sub *)standing;

	if (standing->established && !cl_is_qlist_empty(&sub->reports))
		callback_post(&sub->deliver);
}

static void hear(struct sa_subscriber *subscriber, const ib_mad_notice_attr_t *notice)
{
	struct _al_sub *sub = PARENT_STRUCT(subscriber, struct _al_sub, subscriber);
	struct report *report;

	if (!wants(&sub->info, notice))
		return;
	report = cl_qlist_count(&sub->reports) < MAX_WAITING_REPORTS ? cl_malloc(sizeof(*report))
								     : NULL;
	if (!report) {
		log_debug("a report is lost: its subscription's callbacks are behind");
		return;
	}
	report->notice = *notice;
	cl_qlist_insert_tail(&sub->reports, &report->in_sub);
	post_delivery(&sub->standing);
}

static struct report *take_report(struct _al_sub *sub)
{
	return PARENT_STRUCT(cl_qlist_remove_head(&sub->reports), struct report, in_sub);
}

static void deliver(struct callback *callback)
{
	struct _al_sub *sub = PARENT_STRUCT(callback, struct _al_sub, deliver);
	struct report *report = NULL;

	al_lock();
	if (!cl_is_qlist_empty(&sub->reports))
		report = take_report(sub);
	post_delivery(&sub->standing);
	al_unlock();
	if (report)
		sub->reported(&(ib_report_rec_t){ sub->report_context, &report->notice });
	cl_free(report);
}

static ib_api_status_t enrol(struct standing *standing)
{
	ib_inform_info_t undo = *(const ib_inform_info_t *)standing->record;

	undo.subscribe = 0;
	return standing_share(standing, &undo, NULL);
}

static void tell(struct standing *standing, bool is_first)
{
	struct _al_sub *sub = (struct _al_sub *)standing;
	ib_sub_rec_t result = {
		.sub_context = standing->request.object.context,
		.status = standing->request.status,
		.h_sub = standing->request.status == IB_SUCCESS ? sub : NULL,
	};

	if (is_first)
		sub->subscribed(&result);
}

static const struct standing_type subscription = {
	.attr_id = IB_MAD_ATTR_INFORM_INFO,
	.size = sizeof(ib_inform_info_t),
	.undo_method = IB_MAD_METHOD_SET,
	.enrol = enrol,
	.tell = tell,
	.established = post_delivery,
};

static void destroy_sub(struct object *object)
{
	struct _al_sub *sub = (struct _al_sub *)object;
	struct sa_port *port = sub->standing.request.port;

	standing_destroy(object);
	sa_listener_remove(port, &sub->subscriber);
	sa_listener_close(port);
	while (!cl_is_qlist_empty(&sub->reports))
		cl_free(take_report(sub));
}

static const struct object_type sub_type = {
	.kind = KIND_SA_SUBSCRIPTION,
	.name = "subscription",
	.size = sizeof(struct _al_sub),
	.bad_handle = IB_INVALID_HANDLE,
	.stop = sa_request_stop,
	.destroy = destroy_sub,
};

static struct _al_sub *begin(struct _ib_al *al, struct sa_port *port, const ib_sub_req_t *req,
			     ib_api_status_t *status)
{
	const struct sa_request_spec spec = {
		.type = &sub_type,
		.parent = &al->object,
		.context = req->sub_context,
		.timeout_ms = req->timeout_ms,
		.retry_cnt = req->retry_cnt,
	};
	struct sa_view view;
	struct _al_sub *sub;

	*status = port->svc ? sa_port_view(port, &view) : REFUSE_NO_SA(port);
	if (*status == IB_SUCCESS)
		*status = sa_listener_open(port);
	if (*status != IB_SUCCESS)
		return NULL;
	sub = standing_begin(port, &spec, &subscription, status);
	if (!sub)
		sa_listener_close(port);
	return sub;
}

static void fill(struct _al_sub *sub, const ib_sub_req_t *req)
{
	sub->info = *req->p_inform_info;
	sub->info.subscribe = 1;
	sub->info.is_generic = !!sub->info.is_generic;
	sub->info.reserved1 = 0;
	sub->info.g_or_v.generic.reserved2 = 0;
	ib_inform_info_set_qpn_resp_time(&sub->info, IB_QP1, RESPONSE_TIME);
	sub->standing.record = &sub->info;
	sub->subscribed = req->pfn_sub_cb;
	sub->reported = req->pfn_report_cb;
	sub->report_context = req->report_context;
	sub->subscriber.hear = hear;
	cl_qlist_init(&sub->reports);
	callback_init(&sub->deliver, &sub->standing.request.object, &sub->standing.stream, deliver);
}

ib_api_status_t AL_API ib_subscribe(ib_al_handle_t h_al, const ib_sub_req_t *p_sub_req,
				    ib_sub_handle_t *ph_sub)
{
	ib_api_status_t status;
	struct sa_port *port;
	struct _al_sub *sub;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!p_sub_req || !p_sub_req->p_inform_info)
		return REFUSE_NULL();
	REQUIRE_REQUEST(p_sub_req->flags, p_sub_req->pfn_sub_cb && p_sub_req->pfn_report_cb);
	if (p_sub_req->p_class_mgr_name)
		return REFUSE(IB_UNSUPPORTED, "%s: only the SA takes subscriptions", __func__);
	status = sa_port_get(p_sub_req->port_guid, &port);
	if (status != IB_SUCCESS)
		return status;
	sub = begin(h_al, port, p_sub_req, &status);
	object_put(&port->object);
	if (!sub)
		return status;

	fill(sub, p_sub_req);
	sa_listener_add(port, &sub->subscriber);
	if (ph_sub)
		*ph_sub = sub;
	standing_start(&sub->standing, p_sub_req->flags);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_unsubscribe(ib_sub_handle_t h_sub, ib_pfn_destroy_cb_t pfn_destroy_cb)
{
	return object_destroy(h_sub, &sub_type, pfn_destroy_cb, __func__);
}
