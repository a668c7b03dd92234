/* What the QPs for MADs have in common, and the aliases of QP0 and QP1. */
#include "special_qp.h"

#include "../teardown.h"
#include "element.h"

struct _ib_qp *special_qp_begin(const struct object_spec *spec, ib_qp_type_t type,
				const ib_ci_ops_t *ops, size_t size, ib_api_status_t *status)
{
	struct _ib_qp *qp = object_begin(spec, status);
	struct special_qp *special;

	if (!qp)
		return NULL;
	special = cl_zalloc(size);
	if (!special || cl_mutex_init(&qp->mutex) != CL_SUCCESS) {
		cl_free(special);
		*status = object_commit(&qp->object, IB_INSUFFICIENT_MEMORY);
		return NULL;
	}
	/* It gets no send rules or receive segments, so no post comes as far as `special`. */
	qp->object.ci = special;
	qp->pd = (struct _ib_pd *)spec->parents[0];
	qp->ops = ops;
	qp->type = type;
	qp->signal_all = true;
	qp->attr.state = IB_QPS_RESET;
	return qp;
}

ib_api_status_t special_qp_commit(struct _ib_qp *qp, ib_api_status_t status, ib_qp_handle_t *result)
{
	if (status == IB_SUCCESS) {
		store_release(&qp->state, qp->attr.state);
		*result = qp;
	} else {
		cl_mutex_destroy(&qp->mutex);
		cl_free(qp->object.ci);
	}
	return object_commit(&qp->object, status);
}

ib_api_status_t special_qp_check(const ib_qp_create_t *request)
{
	if (request->h_sq_cq || request->h_rq_cq || request->h_srq)
		return REFUSE(IB_INVALID_SETTING, "a QP for MADs takes no CQ or SRQ");
	return IB_SUCCESS;
}

struct mad_port *mad_port_of(const struct _ib_qp *qp)
{
	if (!qp_is_for_mads(qp))
		return NULL;
	return ((const struct special_qp *)qp->object.ci)->port;
}

static ib_api_status_t AL_API modify_alias(ib_ci_qp_t *qp, const ib_ci_qp_attr_t *attr,
					   uint32_t changed)
{
	(void)qp, (void)attr, (void)changed;
	return REFUSE(IB_INVALID_QP_STATE, "QP0 and QP1 are shared, and stay in RTS");
}

static ib_qp_state_t AL_API query_alias(ib_ci_qp_t *qp)
{
	(void)qp;
	return IB_QPS_RTS;
}

static void AL_API destroy_alias(ib_ci_qp_t *qp)
{
	mad_port_put(((struct special_qp *)qp)->port, NULL);
	cl_free(qp);
}

static const ib_ci_ops_t alias_ops = {
	.modify_qp = modify_alias,
	.query_qp_state = query_alias,
	.destroy_qp = destroy_alias,
};

static ib_api_status_t build_alias(struct _ib_qp *qp, ib_net64_t port_guid, ib_pool_key_t *key)
{
	struct special_qp *alias = qp->object.ci;
	bool is_qp0 = qp->type == IB_QPT_QP0_ALIAS;
	ib_api_status_t status = ca_find_port(qp->pd->ca, port_guid, &qp->attr.port_num);

	if (status == IB_SUCCESS)
		status = mad_port_get(qp->pd->ca->device, qp->attr.port_num, !is_qp0, &alias->port);
	if (status != IB_SUCCESS)
		return status;
	alias->ci.num = is_qp0 ? IB_QP0 : IB_QP1;
	qp->attr.qkey = is_qp0 ? 0 : IB_QP1_WELL_KNOWN_Q_KEY;
	qp->attr.state = IB_QPS_RTS;
	if (key)
		status = mad_own_pool_key(qp->pd->ca->al, &qp->object, key);
	if (status != IB_SUCCESS)
		mad_port_put(alias->port, NULL);
	return status;
}

ib_api_status_t AL_API ib_get_spl_qp(ib_pd_handle_t h_pd, ib_net64_t port_guid,
				     ib_qp_create_t *p_qp_create, const void *qp_context,
				     ib_pfn_event_cb_t pfn_qp_event_cb, ib_pool_key_t *p_pool_key,
				     ib_qp_handle_t *ph_qp)
{
	struct object_spec spec = { .type = &qp_type,
				    .context = qp_context,
				    .event_cb = pfn_qp_event_cb };
	ib_api_status_t status;
	struct _ib_qp *qp;

	REQUIRE_HANDLE(h_pd, &pd_type);
	if (!p_qp_create || !ph_qp)
		return REFUSE_NULL();
	if (p_qp_create->qp_type != IB_QPT_QP0_ALIAS && p_qp_create->qp_type != IB_QPT_QP1_ALIAS)
		return REFUSE(
			IB_INVALID_SETTING,
			"%s: QP0 and QP1 are shared, so the type must be one of their aliases",
			__func__);
	status = special_qp_check(p_qp_create);
	if (status != IB_SUCCESS)
		return status;
	spec.parents[0] = &h_pd->object;
	qp = special_qp_begin(&spec, p_qp_create->qp_type, &alias_ops, sizeof(struct special_qp),
			      &status);
	return qp ? special_qp_commit(qp, build_alias(qp, port_guid, p_pool_key), ph_qp) : status;
}
