/* The software HCA as an adapter: its life, its simple objects and its table of calls. */
#include "adapters.h"
#include "attributes.h"
#include "block.h"
#include "capture.h"
#include "control/control.h"
#include "cq.h"
#include "helper.h"
#include "lane.h"
#include "log.h"
#include "mad/management.h"
#include "node.h"
#include "post.h"
#include "qp.h"
#include "region.h"
#include "roce/link.h"
#include "srq.h"
#include "window.h"

#include <stdlib.h>

#define FEATURES                                                                                   \
	(IB_CA_FEATURE_SHARED_MEM | IB_CA_FEATURE_TX_CSUM | IB_CA_FEATURE_RESIZE_CQ |              \
	 IB_CA_FEATURE_UC | IB_CA_FEATURE_SQD | IB_CA_FEATURE_NOP | IB_CA_FEATURE_IOVA |           \
	 IB_CA_FEATURE_MW | IB_CA_FEATURE_MW_TYPE2 | IB_CA_FEATURE_MODIFY_CA |                     \
	 IB_CA_FEATURE_SQERR | IB_CA_FEATURE_COMM_EVENT)

#define REGIONS_SIZE (SOFT_MAX_KEYS * sizeof(struct region))
#define INBOUNDS_SIZE (SOFT_MAX_CHANNELS * sizeof(struct inbound))

static struct soft_ca *soft_ca(ib_ci_ca_t *ca)
{
	return (struct soft_ca *)ca;
}

static ib_api_status_t AL_API alloc_pd(ib_ci_ca_t *ci_ca, ib_ci_pd_t **created)
{
	struct soft_ca *ca = soft_ca(ci_ca);
	struct soft_pd *pd;

	if (atomic_fetch_add(&ca->pd_count, 1) >= SOFT_MAX_PDS) {
		atomic_fetch_sub(&ca->pd_count, 1);
		log_debug("a process can have at most %u PDs", SOFT_MAX_PDS);
		return IB_INSUFFICIENT_RESOURCES;
	}
	pd = cl_malloc(sizeof(*pd));
	if (!pd) {
		atomic_fetch_sub(&ca->pd_count, 1);
		return IB_INSUFFICIENT_MEMORY;
	}
	*pd = (struct soft_pd){ ca, atomic_fetch_add(&ca->serial, 1) };
	*created = (ib_ci_pd_t *)pd;
	return IB_SUCCESS;
}

static void AL_API dealloc_pd(ib_ci_pd_t *pd)
{
	atomic_fetch_sub(&((struct soft_pd *)pd)->ca->pd_count, 1);
	cl_free(pd);
}

static ib_api_status_t AL_API create_av(ib_ci_pd_t *pd, const ib_av_attr_t *attr,
					ib_ci_av_t **created)
{
	struct soft_av *av = cl_malloc(sizeof(*av));

	if (!av)
		return IB_INSUFFICIENT_MEMORY;
	*av = (struct soft_av){ attr->grh, attr->dlid, attr->sl, attr->grh_valid };
	/* Like a card, we supply our own address. */
	av->grh.src_gid = node_gid(own_node(((struct soft_pd *)pd)->ca), attr->port_num);
	*created = (ib_ci_av_t *)av;
	return IB_SUCCESS;
}

static void AL_API destroy_av(ib_ci_av_t *av)
{
	cl_free(av);
}

static void free_ca(struct soft_ca *ca)
{
	if (ca->roce)
		roce_close(ca->roce);
	if (ca->regions)
		cl_os_free_pages(ca->regions, REGIONS_SIZE);
	if (ca->inbounds)
		cl_os_free_pages(ca->inbounds, INBOUNDS_SIZE);
	cl_mutex_destroy(&ca->lock);
	cl_mutex_destroy(&ca->window_lock);
	cl_os_free_lines(ca);
}

static void leave_at_exit(void *context)
{
	struct soft_ca *ca = context;

	if (ca->roce)
		roce_finish(ca->roce);
	fabric_sign_out(&ca->fabric);
}

static void leave(struct soft_ca *ca)
{
	if (ca->roce)
		roce_stop(ca->roce);
	management_stop(ca);
	lanes_destroy(ca);
	fabric_leave(&ca->fabric);
}

static void AL_API close_ca(ib_ci_ca_t *ci_ca)
{
	struct soft_ca *ca = soft_ca(ci_ca);

	process_at_exit(NULL, NULL);
	helper_stop(ca);
	leave(ca);
	free_ca(ca);
}

static const ib_ci_ops_t ops = {
	.open = control_open,
	.close = close_ca,
	.vendor_call = control_call,
	.query_ca = soft_query_ca,
	.query_port = soft_query_port,
	.query_tables = soft_query_tables,
	.modify_port = management_modify_port,
	.alloc_mem = block_alloc,
	.free_mem = block_free,
	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	.reg_mr = region_register,
	.dereg_mr = region_deregister,
	.create_mw = window_create,
	.bind_mw = soft_post_bind,
	.destroy_mw = window_destroy,
	.create_srq = srq_create,
	.modify_srq = srq_modify,
	.query_srq_limit = srq_query_limit,
	.destroy_srq = srq_destroy,
	.create_av = create_av,
	.destroy_av = destroy_av,
	.create_cq = soft_cq_create,
	.resize_cq = soft_cq_resize,
	.destroy_cq = soft_cq_destroy,
	.create_qp = qp_create,
	.modify_qp = qp_modify,
	.query_qp_state = qp_query_state,
	.query_apm_state = qp_query_apm_state,
	.destroy_qp = qp_destroy,
};

static ib_api_status_t start(struct soft_ca *ca)
{
	const char *address = getenv("IBAL_ROCE");
	ib_api_status_t status = IB_SUCCESS;

	cl_mutex_construct(&ca->lock);
	cl_mutex_construct(&ca->window_lock);
	ca->regions = cl_os_alloc_pages(REGIONS_SIZE);
	ca->inbounds = cl_os_alloc_pages(INBOUNDS_SIZE);
	if (!ca->regions || !ca->inbounds || cl_mutex_init(&ca->lock) != CL_SUCCESS ||
	    cl_mutex_init(&ca->window_lock) != CL_SUCCESS)
		return IB_INSUFFICIENT_MEMORY;
	ca->random = process_random();
	ca->is_capturing = capture_is_on();
	if (address && *address)
		status = roce_open(address, &ca->roce);
	if (status == IB_SUCCESS)
		status = fabric_join(&ca->fabric, ca->roce ? address : NULL);
	if (status != IB_SUCCESS)
		return status;
	status = management_start(ca);
	if (status == IB_SUCCESS && ca->roce)
		status = roce_start(ca->roce, lane_assign(ca));
	if (status == IB_SUCCESS)
		status = helper_start(ca);
	if (status == IB_SUCCESS)
		process_at_exit(leave_at_exit, ca);
	else
		leave(ca);
	return status;
}

ib_api_status_t soft_load(void)
{
	struct soft_ca *ca = cl_os_alloc_lines(sizeof(*ca));
	ib_api_status_t status;

	if (!ca)
		return IB_INSUFFICIENT_MEMORY;
	status = start(ca);
	if (status != IB_SUCCESS) {
		free_ca(ca);
		return status;
	}
	ca->ci = (ib_ci_ca_t){
		.version = IB_CI_VERSION,
		.ops = &ops,
		.mad = &management_ops,
		.guid = node_guid(own_node(ca), 0),
		.info = {
			.adapter = "soft",
			.max_inline = SOFT_MAX_INLINE,
			.features = FEATURES,
		},
	};
	if (ca->roce)
		ca->ci.info.features &= ~(uint32_t)IB_CA_FEATURE_SHARED_MEM;
	memcpy(ca->ci.info.device, own_node(ca)->name, SOFT_NAME_SIZE - 1);
	status = ib_ci_register_ca(&ca->ci);
	if (status != IB_SUCCESS)
		close_ca(&ca->ci);
	return status;
}
