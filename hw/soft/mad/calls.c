/* The adapter's management calls. */
#include "dispatch.h"
#include "management.h"
#include "multicast.h"
#include "node_agent.h"
#include "port_settings.h"
#include "refusal.h"
#include "roce/link.h"
#include "sa.h"
#include "takeover.h"
#include "traps.h"

struct _ib_ci_claim {
	ib_ci_claim_attr_t attr;
	struct ledger_cursor entry;
};

static struct mad_port *mad_port(ib_ci_mad_port_t *port)
{
	return (struct mad_port *)port;
}

static struct agent *agent_of(const struct mad_port *port)
{
	return port->qp->ca->agent;
}

static ib_api_status_t AL_API open_port(ib_ci_ca_t *ci_ca, uint8_t port_num, uint8_t number,
					cl_waitobj_handle_t wait_object, ib_ci_mad_port_t **opened)
{
	struct soft_ca *ca = (struct soft_ca *)ci_ca;
	struct mad_port *port;
	ib_api_status_t status = ca->roce && !number
					 ? IB_UNSUPPORTED
					 : port_create(ca, port_num, number, wait_object, &port);

	if (status != IB_SUCCESS)
		return status;
	if (!claims_add_port(&ca->agent->subnet, port->at, port->qp->ci.num, &port->entry)) {
		port_destroy(port);
		return IB_INSUFFICIENT_RESOURCES;
	}
	port->ci.send = ca->roce ? roce_send_mad : dispatch_from_port;
	cl_mutex_acquire(&ca->agent->lock);
	if (number)
		ca->agent->qp1s[port_num - 1] = port;
	cl_mutex_release(&ca->agent->lock);
	*opened = &port->ci;
	return IB_SUCCESS;
}

static ib_wc_t *AL_API close_port(ib_ci_mad_port_t *ci_port)
{
	struct mad_port *port = mad_port(ci_port);
	struct agent *agent = agent_of(port);

	ledger_remove(&agent->subnet.ledgers[CLAIMS], &port->entry);
	cl_mutex_acquire(&agent->lock);
	if (port->at.number)
		agent->qp1s[port->at.port_num - 1] = NULL;
	sa_transfers_cancel(agent, port);
	sa_notices_forget(agent, port->qp->ci.num);
	cl_mutex_release(&agent->lock);
	port_destroy(port);
	return NULL;
}

static ib_api_status_t stake(struct mad_port *port, ib_ci_claim_attr_t *attr, ib_ci_claim_t *claim)
{
	struct agent *agent = agent_of(port);
	struct subnet *subnet = &agent->subnet;

	if (claims_add(subnet, port->at, port->qp->ci.num, attr, &claim->entry) == IB_SUCCESS)
		return IB_SUCCESS;
	agent_clear_away_dead(agent);
	return claims_add(subnet, port->at, port->qp->ci.num, attr, &claim->entry);
}

static ib_api_status_t AL_API claim(ib_ci_mad_port_t *ci_port, ib_ci_claim_attr_t *attr,
				    ib_ci_claim_t **made)
{
	struct mad_port *port = mad_port(ci_port);
	ib_ci_claim_t *new_claim = cl_malloc(sizeof(*new_claim));
	ib_api_status_t status;

	if (!new_claim)
		return IB_INSUFFICIENT_MEMORY;
	new_claim->attr = *attr;
	status = stake(port, attr, new_claim);
	if (status == IB_SUCCESS)
		*made = new_claim;
	else
		cl_free(new_claim);
	return status;
}

/* The embedded SA keeps each process's memberships apart. Any other knows only of ports. */
static uint32_t AL_API release(ib_ci_mad_port_t *ci_port, ib_ci_claim_t *released)
{
	struct mad_port *port = mad_port(ci_port);
	struct subnet *subnet = &agent_of(port)->subnet;
	bool of_node = subnet_is_taken_over(subnet);
	uint32_t count = 0;

	ledger_remove(&subnet->ledgers[CLAIMS], &released->entry);
	if (released->attr.type == IB_CI_CLAIM_GROUP)
		count = claims_count(subnet, port->at, &released->attr, of_node);
	if (count && of_node) {
		agent_clear_away_dead(agent_of(port));
		count = claims_count(subnet, port->at, &released->attr, of_node);
	}
	cl_free(released);
	return count;
}

static ib_api_status_t AL_API local_mad(ib_ci_ca_t *ci_ca, uint8_t port_num, const void *in,
					void *out)
{
	struct soft_ca *ca = (struct soft_ca *)ci_ca;
	struct endport port = endport_of(own_node(ca), port_num);
	union mad request;
	union mad answer;

	memcpy(&request, in, sizeof(request));
	cl_mutex_acquire(&ca->agent->lock);
	if (!node_agent_answer(ca->agent, &port, &request, &answer))
		mad_start_answer(&request, IB_MAD_STATUS_UNSUP_METHOD_ATTR, &answer);
	cl_mutex_release(&ca->agent->lock);
	memcpy(out, &answer, sizeof(answer));
	return IB_SUCCESS;
}

ib_api_status_t AL_API management_modify_port(ib_ci_ca_t *ci_ca, uint8_t port_num,
					      ib_ca_mod_t which, const ib_port_attr_mod_t *mod)
{
	struct soft_ca *ca = (struct soft_ca *)ci_ca;
	struct endport port = endport_of(own_node(ca), port_num);
	uint32_t before = port_capability_mask(endport_shared(&port));

	port_modify(port.node, port_num, (uint32_t)ca->fabric.self.id, which, mod);
	if (port_capability_mask(endport_shared(&port)) == before)
		return IB_SUCCESS;
	cl_mutex_acquire(&ca->agent->lock);
	takeover_review(ca->agent, 0);
	trap_capability_change(ca->agent, &port);
	cl_mutex_release(&ca->agent->lock);
	return IB_SUCCESS;
}

void management_note_link(struct soft_ca *ca, struct shared_node *node, uint8_t port_num)
{
	struct endport port = endport_of(node, port_num);

	cl_mutex_acquire(&ca->agent->lock);
	takeover_retrain(ca->agent, &port);
	trap_link_change(ca->agent, &port);
	cl_mutex_release(&ca->agent->lock);
}

const ib_ci_mad_ops_t management_ops = {
	.open_port = open_port,
	.close_port = close_port,
	.claim = claim,
	.release = release,
	.local_mad = local_mad,
	.attach_mcast = multicast_attach,
	.detach_mcast = multicast_detach,
};
