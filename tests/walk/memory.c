/* The memory, region and window that a link has for one round. */
#include "walk.h"

#include <stdlib.h>
#include <string.h>

#define REMOTE_ACCESS (IB_AC_RDMA_READ | IB_AC_RDMA_WRITE | IB_AC_ATOMIC)

static ib_mr_create_t region_over(const struct area *area)
{
	return (ib_mr_create_t){ .vaddr = area->base,
				 .length = area->size,
				 .access_ctrl = FULL_ACCESS | IB_AC_MW_BIND };
}

/* Makes the region out of one that differs in its range, rights and PD, or shares that one's. */
static void derive_region(struct walker *walker, struct area *area)
{
	const struct crew *crew = walker->crew;
	const ib_mr_create_t wanted = region_over(area);
	bool shares = whim(walker, 2);
	const ib_mr_create_t first = { .vaddr = area->base, .length = shares ? area->size : 1 };
	uint64_t address = (uintptr_t)area->base;
	ib_mr_handle_t h_first;

	must(walker, ib_reg_mem(crew->h_other_pd, &first, &area->lkey, &area->rkey, &h_first));
	if (shares) {
		must(walker, ib_reg_shared(h_first, crew->ca.h_pd, wanted.access_ctrl, &address,
					   &area->lkey, &area->rkey, &area->h_mr));
		must(walker, ib_dereg_mr(h_first));
	} else {
		area->h_mr = h_first;
		must(walker, ib_rereg_mem(h_first, IB_MR_MOD_ADDR | IB_MR_MOD_PD | IB_MR_MOD_ACCESS,
					  &wanted, &area->lkey, &area->rkey, crew->ca.h_pd));
	}
}

void area_register(struct walker *walker, struct area *area)
{
	const ib_mr_create_t create = region_over(area);
	ib_pd_handle_t h_pd = walker->crew->ca.h_pd;
	ib_mr_attr_t attr;

	if (whim(walker, 3))
		derive_region(walker, area);
	else
		must(walker, ib_reg_mem(h_pd, &create, &area->lkey, &area->rkey, &area->h_mr));
	must(walker, ib_query_mr(area->h_mr, &attr));
	insist(walker, NULL,
	       attr.h_pd == h_pd && attr.local_lb == (uintptr_t)area->base &&
		       attr.local_ub == attr.local_lb + area->size &&
		       attr.access_ctrl == create.access_ctrl && attr.lkey == area->lkey &&
		       attr.rkey == area->rkey,
	       "a region is not as it was registered");
}

void link_free_area(struct link *link)
{
	if (link->is_area_shared)
		must(link->walker, ib_free_mem(link->walker->crew->ca.h_ca, link->area.base));
	else
		free(link->area.base);
}

static void allocate_area(struct link *link, uint32_t size)
{
	struct walker *walker = link->walker;
	void *memory = NULL;

	link_free_area(link);
	link->capacity = size;
	/* A container's /dev/shm may be small. */
	link->is_area_shared =
		whim(walker, 2) && ib_alloc_mem(walker->crew->ca.h_ca, size, &memory) == IB_SUCCESS;
	link->area.base = link->is_area_shared ? memory : malloc(size);
	check(link, link->area.base, "out of memory");
}

void link_furnish(struct link *link)
{
	struct walker *walker = link->walker;
	struct area *area = &link->area;
	uint32_t size = link->plan.area_size[walker->role.side];

	if (size > link->capacity || whim(walker, 4))
		allocate_area(link, size);
	area->size = size;
	memset(area->base, 0, size);
	for (uint32_t i = 0; i < link->out->count; i++) {
		const struct request *request = &link->out->requests[i];

		if (request->type <= WR_RDMA_WRITE)
			extent_fill(area, request->local, request->noise);
	}
	for (uint32_t i = 0; i < link->in->count; i++) {
		const struct request *request = &link->in->requests[i];

		if (request->type == WR_RDMA_READ && !request->reads_back)
			extent_fill(area, request->remote, request->noise);
	}
	area_register(walker, area);
	must(walker,
	     ib_create_mw_type2(walker->crew->ca.h_pd, &link->spare_rkey, &link->h_spare_mw));
	link->own->address = (uintptr_t)area->base;
	link->own->rkey = area->rkey;
}

void link_bind_window(struct link *link)
{
	struct walker *walker = link->walker;
	ib_pd_handle_t h_pd = walker->crew->ca.h_pd;
	ib_bind_wr_t bind = { .wr_id = tag_for(walker, QUEUE_BIND, link->index, 0),
			      .send_opt = IB_SEND_OPT_SIGNALED,
			      .h_mr = link->area.h_mr,
			      .access_ctrl = REMOTE_ACCESS,
			      .local_ds = { link->own->address, link->area.size,
					    link->area.lkey } };

	if (link->in->window_type == 1)
		must(walker, ib_create_mw(h_pd, &bind.current_rkey, &link->h_mw));
	else
		must(walker, ib_create_mw_type2(h_pd, &bind.current_rkey, &link->h_mw));
	link->at.is_binding = true;
	must(walker, ib_bind_mw(link->h_mw, link->h_qp, &bind, &link->own->rkey));
	must(walker, ib_query_mw(link->h_mw, &h_pd, &bind.current_rkey));
	check(link, h_pd == walker->crew->ca.h_pd && bind.current_rkey == link->own->rkey,
	      "a window is not as it was bound");
}

static void destroy_window(struct link *link, ib_mw_handle_t *h_mw)
{
	if (*h_mw)
		must(link->walker, ib_destroy_mw(*h_mw));
	*h_mw = NULL;
}

void link_withdraw(struct link *link)
{
	destroy_window(link, &link->h_mw);
	destroy_window(link, &link->h_spare_mw);
	if (link->area.h_mr)
		must(link->walker, ib_dereg_mr(link->area.h_mr));
	link->area.h_mr = NULL;
}

/* Registering again must end the old keys as surely as deregistering does. */
void link_revoke(struct link *link)
{
	const ib_mr_create_t same = region_over(&link->area);
	ib_net32_t lkey, rkey;

	if (whim(link->walker, 2)) {
		link_withdraw(link);
		return;
	}
	destroy_window(link, &link->h_mw);
	must(link->walker,
	     ib_rereg_mem(link->area.h_mr, IB_MR_MOD_ACCESS, &same, &lkey, &rkey, NULL));
}
