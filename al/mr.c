/* Memory regions. */
#include "mr.h"

#include "teardown.h"

static ib_api_status_t deregister(const struct registration *registration, ib_ci_mr_t *ci)
{
	ib_api_status_t status = registration->pd->ops->dereg_mr(ci);

	if (status == IB_SUCCESS && registration->pages)
		cl_free((void *)registration->pages);
	else if (status == IB_SUCCESS)
		memory_uncover(&registration->cover);
	return adapter_said(status, "deregister a region");
}

/* Cannot be refused: the PD's windows have gone first. */
static void destroy_mr(struct object *object)
{
	if (object->ci)
		deregister(&((struct _ib_mr *)object)->now, object->ci);
}

const struct object_type mr_type = {
	.kind = KIND_MR,
	.name = "MR",
	.size = sizeof(struct _ib_mr),
	.bad_handle = IB_INVALID_MR_HANDLE,
	.destroy = destroy_mr,
};

ib_api_status_t mr_check_access(ib_access_t access)
{
	if ((access & (IB_AC_RDMA_WRITE | IB_AC_ATOMIC)) && !(access & IB_AC_LOCAL_WRITE))
		return REFUSE(IB_INVALID_PERMISSION,
			      "remote write and atomic access need IB_AC_LOCAL_WRITE too");
	return check_access_bits(access);
}

static ib_api_status_t check_region(const struct _ib_ca *ca, const ib_mr_create_t *create)
{
	uint64_t limit = ca->limits.init_region_size;

	if (ca_check_verbs(ca) != IB_SUCCESS)
		return IB_UNSUPPORTED;
	if (!create->vaddr || create->length == 0)
		return REFUSE(IB_INVALID_PARAMETER, "a region needs an address and a length");
	if (create->length > UINTPTR_MAX - (uintptr_t)create->vaddr)
		return REFUSE(IB_INVALID_PARAMETER,
			      "the region at %p runs past the end of the address space",
			      create->vaddr);
	if (limit && create->length > limit)
		return REFUSE(IB_INVALID_SETTING,
			      "the region at %p is longer than init_region_size", create->vaddr);
	return mr_check_access(create->access_ctrl);
}

static bool iova_suits(const ib_mr_create_t *memory, uint64_t iova)
{
	return !((iova ^ (uintptr_t)memory->vaddr) & (cl_get_pagesize() - 1)) &&
	       memory->length <= UINT64_MAX - iova;
}

static ib_api_status_t register_memory(struct registration *registration, ib_ci_mr_t **ci)
{
	const struct _ib_pd *pd = registration->pd;
	const ib_mr_create_t *memory = &registration->memory;
	ib_api_status_t status = check_region(pd->ca, memory);

	if (status != IB_SUCCESS)
		return status;
	if (registration->iova != (uintptr_t)memory->vaddr) {
		if (!ca_offers(pd->ca, IB_CA_FEATURE_IOVA))
			return REFUSE_FEATURE(pd->ca, "regions at a chosen address");
		if (!iova_suits(memory, registration->iova))
			return REFUSE(
				IB_INVALID_PARAMETER,
				"an iova needs the page offset of %p, and room for the length",
				memory->vaddr);
	}
	memory_cover(&registration->cover, memory->vaddr, (size_t)memory->length);
	status = pd->ops->reg_mr(pd->object.ci, memory, registration->iova, &registration->lkey,
				 &registration->rkey, ci);
	if (status != IB_SUCCESS)
		memory_uncover(&registration->cover);
	return status;
}

static ib_api_status_t register_region(struct registration *registration, ib_ci_mr_t **ci)
{
	return registration->pages ? register_pages(registration, ci)
				   : register_memory(registration, ci);
}

ib_api_status_t mr_create(const struct registration *wanted, ib_net32_t *lkey, ib_net32_t *rkey,
			  struct _ib_mr **created)
{
	struct _ib_pd *pd = wanted->pd;
	const struct object_spec spec = {
		.type = &mr_type,
		.parents = { &pd->object },
		.census = &pd->ca->device->census.mrs,
		.limit = pd->ca->limits.init_regions,
	};
	ib_ci_mr_t *ci = NULL;
	ib_api_status_t status;
	struct _ib_mr *mr = object_begin(&spec, &status);

	if (!mr)
		return status;
	mr->now = *wanted;
	status = register_region(&mr->now, &ci);
	if (status == IB_SUCCESS) {
		mr->object.ci = ci;
		*lkey = mr->now.lkey;
		*rkey = mr->now.rkey;
		*created = mr;
	}
	return object_commit(&mr->object, status);
}

ib_api_status_t AL_API ib_reg_mem_iova(ib_pd_handle_t h_pd, const ib_mr_create_t *p_mr_create,
				       uint64_t iova, ib_net32_t *p_lkey, ib_net32_t *p_rkey,
				       ib_mr_handle_t *ph_mr)
{
	REQUIRE_HANDLE(h_pd, &pd_type);
	if (!p_mr_create || !p_lkey || !p_rkey || !ph_mr)
		return REFUSE_NULL();
	return mr_create(&(struct registration){ .pd = h_pd, .memory = *p_mr_create, .iova = iova },
			 p_lkey, p_rkey, ph_mr);
}

ib_api_status_t AL_API ib_reg_mem(ib_pd_handle_t h_pd, const ib_mr_create_t *p_mr_create,
				  ib_net32_t *p_lkey, ib_net32_t *p_rkey, ib_mr_handle_t *ph_mr)
{
	return ib_reg_mem_iova(h_pd, p_mr_create, p_mr_create ? (uintptr_t)p_mr_create->vaddr : 0,
			       p_lkey, p_rkey, ph_mr);
}

static ib_api_status_t check_new_pd(const struct _ib_mr *mr, const struct _ib_pd *pd)
{
	if (!object_check(pd, &pd_type))
		return object_refuse(pd, &pd_type, "h_pd");
	if (pd->ca->device != mr->now.pd->ca->device)
		return REFUSE(IB_INVALID_PD_HANDLE, "the PD and the region are on different CAs");
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_reg_shared(ib_mr_handle_t h_mr, ib_pd_handle_t h_pd,
				     ib_access_t access_ctrl, uint64_t *p_vaddr, ib_net32_t *p_lkey,
				     ib_net32_t *p_rkey, ib_mr_handle_t *ph_mr)
{
	ib_mr_create_t memory;
	ib_api_status_t status;
	uint64_t iova;

	REQUIRE_HANDLE(h_mr, &mr_type);
	status = check_new_pd(h_mr, h_pd);
	if (status != IB_SUCCESS)
		return status;
	if (!p_vaddr)
		return REFUSE_NULL();
	memory = h_mr->now.memory;
	memory.access_ctrl = access_ctrl;
	if (h_mr->now.pages) {
		ib_phys_create_t pages = *h_mr->now.pages;

		pages.access_ctrl = access_ctrl;
		return ib_reg_phys(h_pd, &pages, p_vaddr, p_lkey, p_rkey, ph_mr);
	}
	iova = ca_offers(h_pd->ca, IB_CA_FEATURE_IOVA) && iova_suits(&memory, *p_vaddr)
		       ? *p_vaddr
		       : h_mr->now.iova;
	status = ib_reg_mem_iova(h_pd, &memory, iova, p_lkey, p_rkey, ph_mr);
	if (status == IB_SUCCESS)
		*p_vaddr = iova;
	return status;
}

/* The new comes before the old goes, so that a failure of either changes nothing. */
static ib_api_status_t replace(struct _ib_mr *mr, struct registration *wanted)
{
	ib_ci_mr_t *ci = NULL;
	ib_api_status_t status = register_region(wanted, &ci);

	if (status != IB_SUCCESS)
		return status;
	status = deregister(&mr->now, mr->object.ci);
	if (status != IB_SUCCESS) {
		deregister(wanted, ci);
		return status;
	}
	mr->now = *wanted;
	mr->object.ci = ci;
	return IB_SUCCESS;
}

/* Meanwhile the region is a child of both PDs, so that neither goes before it. */
static ib_api_status_t reregister(struct _ib_mr *mr, struct registration *wanted)
{
	struct object *old_pd = &mr->now.pd->object;
	struct object *new_pd = &wanted->pd->object;
	ib_api_status_t status;

	al_lock();
	if (new_pd->teardown || !object_hold(&mr->object)) {
		al_unlock();
		return REFUSE(IB_INVALID_PD_HANDLE, "ib_rereg_mem: a PD is being destroyed");
	}
	object_link(&mr->object, new_pd);
	al_unlock();

	status = replace(mr, wanted);

	al_lock();
	if (!mr->object.teardown)
		object_unlink(&mr->object, status == IB_SUCCESS ? old_pd : new_pd);
	object_release(&mr->object);
	al_unlock();
	return status;
}

ib_api_status_t mr_change(struct _ib_mr *mr, struct registration *wanted, ib_mr_mod_t mask,
			  struct _ib_pd *pd, ib_net32_t *lkey, ib_net32_t *rkey)
{
	ib_api_status_t status = IB_SUCCESS;

	if (mask & ~(ib_mr_mod_t)(IB_MR_MOD_ADDR | IB_MR_MOD_PD | IB_MR_MOD_ACCESS))
		return REFUSE(IB_INVALID_PARAMETER, "mr_mod_mask %#x has an unknown bit", mask);
	if (mask & IB_MR_MOD_PD) {
		wanted->pd = pd;
		status = check_new_pd(mr, pd);
	}
	if (status == IB_SUCCESS)
		status = reregister(mr, wanted);
	if (status == IB_SUCCESS) {
		*lkey = wanted->lkey;
		*rkey = wanted->rkey;
	}
	return status;
}

ib_api_status_t AL_API ib_rereg_mem(ib_mr_handle_t h_mr, ib_mr_mod_t mr_mod_mask,
				    const ib_mr_create_t *p_mr_create, ib_net32_t *p_lkey,
				    ib_net32_t *p_rkey, ib_pd_handle_t h_pd)
{
	struct registration wanted;

	REQUIRE_HANDLE(h_mr, &mr_type);
	if (!(mr_mod_mask & (IB_MR_MOD_ADDR | IB_MR_MOD_ACCESS)))
		p_mr_create = &h_mr->now.memory; /* only then may it be missing */
	if (!p_mr_create || !p_lkey || !p_rkey)
		return REFUSE_NULL();
	wanted = h_mr->now;
	if (mr_mod_mask & IB_MR_MOD_ADDR) {
		wanted.pages = NULL;
		wanted.memory.vaddr = p_mr_create->vaddr;
		wanted.memory.length = p_mr_create->length;
		wanted.iova = (uintptr_t)p_mr_create->vaddr;
	}
	if (mr_mod_mask & IB_MR_MOD_ACCESS)
		wanted.memory.access_ctrl = p_mr_create->access_ctrl;
	return mr_change(h_mr, &wanted, mr_mod_mask, h_pd, p_lkey, p_rkey);
}

ib_api_status_t AL_API ib_query_mr(ib_mr_handle_t h_mr, ib_mr_attr_t *p_mr_attr)
{
	const struct registration *now;

	REQUIRE_HANDLE(h_mr, &mr_type);
	if (!p_mr_attr)
		return REFUSE_NULL();
	now = &h_mr->now;
	cl_memclr(p_mr_attr, sizeof(*p_mr_attr));
	p_mr_attr->h_pd = now->pd;
	p_mr_attr->local_lb = now->iova;
	p_mr_attr->local_ub = now->iova + now->memory.length;
	if (now->memory.access_ctrl & REMOTE_ACCESS) {
		p_mr_attr->remote_lb = p_mr_attr->local_lb;
		p_mr_attr->remote_ub = p_mr_attr->local_ub;
	}
	p_mr_attr->access_ctrl = now->memory.access_ctrl;
	p_mr_attr->lkey = now->lkey;
	p_mr_attr->rkey = now->rkey;
	return IB_SUCCESS;
}

/* Only the adapter knows whether a window is bound, so it is asked before the handle is doomed. */
ib_api_status_t AL_API ib_dereg_mr(ib_mr_handle_t h_mr)
{
	ib_api_status_t status;
	bool held;

	REQUIRE_HANDLE(h_mr, &mr_type);
	al_lock();
	held = object_hold(&h_mr->object);
	al_unlock();
	if (!held)
		return REFUSE(IB_INVALID_MR_HANDLE, "%s: the region is being destroyed", __func__);

	status = deregister(&h_mr->now, h_mr->object.ci);

	al_lock();
	if (status == IB_SUCCESS)
		h_mr->object.ci = NULL;
	object_release(&h_mr->object);
	if (status == IB_SUCCESS && !h_mr->object.teardown)
		teardown_now(&h_mr->object);
	al_unlock();
	return status;
}
