/* Memory windows. What one is bound to is the adapter's affair, since binds are queued. */
#include "mr.h"
#include "qp.h"
#include "teardown.h"

/* The part of a key that each bind changes. */
#define KEY_TAG CL_HTON32(0xff)

#define BIND_OPTIONS                                                                               \
	(IB_SEND_OPT_FENCE | IB_SEND_OPT_SIGNALED | IB_SEND_OPT_SOLICITED | IB_SEND_OPT_VEND_MASK)

struct _ib_mw {
	struct object object;
	struct _ib_pd *pd;
	bool is_type_2;
	_Atomic ib_net32_t rkey;
};

static void destroy_mw(struct object *object)
{
	((struct _ib_mw *)object)->pd->ops->destroy_mw(object->ci);
}

static const struct object_type mw_type = {
	.kind = KIND_MW,
	.name = "MW",
	.size = sizeof(struct _ib_mw),
	.bad_handle = IB_INVALID_MW_HANDLE,
	.goes_first = true,
	.destroy = destroy_mw,
};

static ib_api_status_t create_mw(struct _ib_pd *pd, bool is_type_2, ib_net32_t *p_rkey,
				 ib_mw_handle_t *ph_mw)
{
	struct object_spec spec = { .type = &mw_type };
	ib_ci_mw_t *ci = NULL;
	ib_api_status_t status;
	ib_net32_t rkey = 0;
	struct _ib_mw *mw;

	REQUIRE_HANDLE(pd, &pd_type);
	if (!p_rkey || !ph_mw)
		return REFUSE_NULL();
	if (!ca_offers(pd->ca, is_type_2 ? IB_CA_FEATURE_MW_TYPE2 : IB_CA_FEATURE_MW))
		return REFUSE_FEATURE(pd->ca, "windows of that type");
	spec.parents[0] = &pd->object;
	spec.census = &pd->ca->device->census.mws;
	spec.limit = pd->ca->limits.init_windows;
	mw = object_begin(&spec, &status);
	if (!mw)
		return status;

	mw->pd = pd;
	mw->is_type_2 = is_type_2;
	status = pd->ops->create_mw(pd->object.ci, is_type_2, &rkey, &ci);
	if (status == IB_SUCCESS) {
		mw->object.ci = ci;
		store_relaxed(&mw->rkey, rkey);
		*p_rkey = rkey;
		*ph_mw = mw;
	}
	return object_commit(&mw->object, status);
}

ib_api_status_t AL_API ib_create_mw(ib_pd_handle_t h_pd, ib_net32_t *p_rkey, ib_mw_handle_t *ph_mw)
{
	return create_mw(h_pd, false, p_rkey, ph_mw);
}

ib_api_status_t AL_API ib_create_mw_type2(ib_pd_handle_t h_pd, ib_net32_t *p_rkey,
					  ib_mw_handle_t *ph_mw)
{
	return create_mw(h_pd, true, p_rkey, ph_mw);
}

ib_api_status_t AL_API ib_query_mw(ib_mw_handle_t h_mw, ib_pd_handle_t *ph_pd, ib_net32_t *p_rkey)
{
	REQUIRE_HANDLE(h_mw, &mw_type);
	if (!ph_pd || !p_rkey)
		return REFUSE_NULL();
	*ph_pd = h_mw->pd;
	*p_rkey = load_relaxed(&h_mw->rkey);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_destroy_mw(ib_mw_handle_t h_mw)
{
	return object_destroy(h_mw, &mw_type, ib_sync_destroy, __func__);
}

static ib_api_status_t check_bind(const struct _ib_mw *mw, const struct _ib_qp *qp,
				  const ib_bind_wr_t *wr)
{
	if (!object_is(mw, KIND_MW))
		return object_refuse(mw, &mw_type, "ib_bind_mw");
	if (!object_is(qp, KIND_QP))
		return object_refuse(qp, &qp_type, "ib_bind_mw");
	if (!wr)
		return REFUSE(IB_INVALID_PARAMETER, "ib_bind_mw: the request is NULL");
	if (!qp_is_connected(qp))
		return REFUSE(IB_INVALID_WR_TYPE, "only an RC or UC QP can bind a window");
	if (qp->pd != mw->pd)
		return REFUSE(IB_INVALID_MW_HANDLE, "the window and the QP must share a PD");
	if (wr->local_ds.length && (!object_is(wr->h_mr, KIND_MR) || wr->h_mr->now.pd != mw->pd))
		return REFUSE(IB_INVALID_MR_HANDLE, "h_mr is not a region of the window's PD");
	if (check_access_bits(wr->access_ctrl) != IB_SUCCESS)
		return IB_INVALID_PERMISSION;
	if (wr->send_opt & ~BIND_OPTIONS)
		return REFUSE(IB_INVALID_PARAMETER, "a bit of send_opt does not suit a bind");
	if (!qp_takes_sends(qp))
		return REFUSE(IB_INVALID_QP_STATE, "a bind needs a QP that has reached RTS");
	return IB_SUCCESS;
}

static ib_api_status_t post_bind(struct _ib_mw *mw, const struct _ib_qp *qp, const ib_bind_wr_t *wr,
				 ib_net32_t current_rkey, ib_net32_t rkey)
{
	const ib_ci_bind_t bind = {
		.wr_id = wr->wr_id,
		.send_opt = wr->send_opt,
		.p_mw = mw->object.ci,
		.p_mr = wr->local_ds.length ? wr->h_mr->object.ci : NULL,
		.address = wr->local_ds.vaddr,
		.length = wr->local_ds.length,
		.access = wr->access_ctrl & REMOTE_ACCESS,
		.current_rkey = current_rkey,
		.rkey = rkey,
	};
	ib_api_status_t status;

	if ((rkey ^ load_relaxed(&mw->rkey)) & ~KEY_TAG)
		return REFUSE(IB_INVALID_RKEY, "the key is not one of this window's");
	status = mw->pd->ops->bind_mw(qp->object.ci, &bind);
	if (status == IB_SUCCESS)
		store_relaxed(&mw->rkey, rkey);
	return status;
}

ib_api_status_t AL_API ib_bind_mw(ib_mw_handle_t h_mw, ib_qp_handle_t h_qp, ib_bind_wr_t *p_mw_bind,
				  ib_net32_t *p_rkey)
{
	ib_api_status_t status = check_bind(h_mw, h_qp, p_mw_bind);
	ib_net32_t current, rkey;

	if (status != IB_SUCCESS)
		return status;
	if (!p_rkey)
		return REFUSE_NULL();
	current = p_mw_bind->current_rkey;
	rkey = (current & ~KEY_TAG) | (cl_hton32(cl_ntoh32(current) + 1) & KEY_TAG);
	status = post_bind(h_mw, h_qp, p_mw_bind, current, rkey);
	if (status == IB_SUCCESS)
		*p_rkey = rkey;
	return status;
}

ib_api_status_t AL_API ib_bind_mw_rkey(ib_mw_handle_t h_mw, ib_qp_handle_t h_qp,
				       const ib_bind_wr_t *p_mw_bind, ib_net32_t rkey)
{
	ib_api_status_t status = check_bind(h_mw, h_qp, p_mw_bind);

	if (status != IB_SUCCESS)
		return status;
	if (!h_mw->is_type_2)
		return REFUSE(IB_INVALID_MW_HANDLE, "only a type 2 window takes a chosen key");
	return post_bind(h_mw, h_qp, p_mw_bind, load_relaxed(&h_mw->rkey), rkey);
}
