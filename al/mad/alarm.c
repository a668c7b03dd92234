/* Timers that ring among a service's callbacks. */
#include "engine.h"
#include "service.h"

static struct mad_alarm *alarm_of(struct mad_event *event)
{
	return PARENT_STRUCT(event, struct mad_alarm, event);
}

static void unlist(struct mad_event *event)
{
	cl_qlist_remove_item(&event->svc->alarms, &alarm_of(event)->in_svc);
}

static void ring_now(struct mad_event *event)
{
	alarm_of(event)->ring(alarm_of(event));
}

static const struct mad_event_type alarm_type = { .start = unlist, .run = ring_now };

static void expire(struct mad_timer *timer)
{
	struct mad_alarm *alarm = PARENT_STRUCT(timer, struct mad_alarm, timer);

	mad_event_post(&alarm->event, alarm->event.svc, &alarm_type);
}

static void cancel(struct mad_alarm *alarm)
{
	if (!alarm->timer.link && !mad_event_cancel(&alarm->event))
		return;
	mad_clear_timer(&alarm->timer);
	unlist(&alarm->event);
}

void mad_alarm_set(ib_mad_svc_handle_t svc, struct mad_alarm *alarm, uint64_t delay_us,
		   void (*ring)(struct mad_alarm *alarm))
{
	mad_enter();
	cancel(alarm);
	if (!svc->closed) {
		/* An earlier ring may be reading it. */
		if (alarm->ring != ring)
			alarm->ring = ring;
		alarm->event.svc = svc;
		alarm->timer.expire = expire;
		cl_qlist_insert_tail(&svc->alarms, &alarm->in_svc);
		mad_set_timer(&alarm->timer, mad_now() + delay_us);
	}
	mad_leave();
}

void mad_alarms_drop(struct _al_mad_svc *svc)
{
	while (!cl_is_qlist_empty(&svc->alarms))
		cancel(PARENT_STRUCT(cl_qlist_head(&svc->alarms), struct mad_alarm, in_svc));
}
