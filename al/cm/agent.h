/*
 * An agent runs one CA's state machine, over its MAD ports or its relay. The first call that needs
 * it makes it, and it goes with the device.
 */
#pragma once

#include "../mad/mad.h"
#include "machine.h"

#include <iba/ib_ci_cm.h>

struct cm_port {
	struct cm_agent *agent;
	uint8_t number;
	ib_mad_svc_handle_t svc; /* NULL with a relay */
};

struct cm_agent {
	struct object object;
	struct device *device;
	struct cm_machine machine;
	struct table services;	/* by service ID and port */
	struct table instances; /* the owners that stand for one, by its address */
	atomic_bool is_ready;

	ib_ca_attr_t *attr;
	atomic_bool attr_is_old;

	struct cm_port *ports;

	struct mad_alarm alarm;
	uint64_t alarm_at;

	ib_ci_cm_t *relay;
	const ib_ci_cm_choice_t *choice; /* what came with the message that is being received */
};

/*
 * One lock guards all of the connection manager. It is taken before any other, and stays held
 * while a QP is modified, so that a QP's state never lags behind its connection's.
 */
void cm_lock(void);
void cm_unlock(void);

/* Whether cm_init() has run in this process. */
bool cm_is_set_up(void);

/* Not under the lock. The device must be held, or have a handle open. */
ib_api_status_t cm_agent_get(struct device *device, struct cm_agent **result);

/* The rest needs the lock. */

/* The CA's attributes, with its tables. The next call may free them. */
const ib_ca_attr_t *cm_agent_attr(struct cm_agent *agent);

/* Whether a message can be sent as it is: its data fits, and a relay can carry it. */
ib_api_status_t cm_agent_check(struct cm_agent *agent, struct cm_msg *msg);

void cm_agent_send(struct cm_agent *agent, struct cm_conn *conn, struct cm_msg *msg);

/* Follows any other call on the machine, which may have set a timer. */
void cm_agent_watch(struct cm_agent *agent);

static inline struct cm_agent *agent_of(struct cm_machine *machine)
{
	return PARENT_STRUCT(machine, struct cm_agent, machine);
}
