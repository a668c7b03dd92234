/* Alternate paths through port 2. */
#pragma once

#include "work.h"

static inline ib_api_status_t set_apm_state(const struct endpoint *self, ib_apm_state_t state,
					    const ib_av_attr_t *alternate)
{
	ib_qp_mod_t mod = { IB_QPS_RTS,
			    .state.rts = { .opts = IB_MOD_QP_APM_STATE, .apm_state = state } };

	if (alternate) {
		mod.state.rts.opts |= IB_MOD_QP_ALTERNATE_AV;
		mod.state.rts.alternate_av = *alternate;
	}
	return endpoint_modify(self, mod);
}

static inline void arm_second_ports(const struct pair *p)
{
	ib_av_attr_t out, back;

	here->config.port_num = there->config.port_num = 2;
	out = path_between(here, there);
	back = path_between(there, here);
	require_ok(set_apm_state(&p->a, IB_APM_REARM, &out));
	require_ok(set_apm_state(&p->b, IB_APM_REARM, &back));
}

/* As ib_force_apm(), on any host. */
static inline ib_api_status_t endpoint_migrate(const struct endpoint *self)
{
	return set_apm_state(self, IB_APM_MIGRATED, NULL);
}
