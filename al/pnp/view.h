/* What one registration has been told of one CA, and the events that bring it up to date. */
#pragma once

#include "pnp.h"

struct _al_pnp {
	struct object object;
	ib_pfn_pnp_cb_t callback;
	ib_pnp_class_t class_and_flags;
	cl_list_item_t in_registrations;
	bool awaits_replay; /* on the pool; under the lock */
	/* The rest is guarded by the turn to tell. */
	bool has_replayed;
	cl_qlist_t views;
};

/* A device's state, to be told. */
struct news {
	struct device *device;
	const ib_ca_attr_t *attr;  /* NULL for a removal */
	const uint32_t *went_down; /* a bit a port; or NULL */
};

/* These need the turn to tell and a hold on the registration, and not the lock. */

/* Tells of ports that have gone down, and of a removal. */
void view_tell_falls(struct _al_pnp *pnp, const struct news *news);

/* Tells of all else, and takes the news as known. */
void view_tell_rises(struct _al_pnp *pnp, const struct news *news);

/* Calls the program, unless the registration is being destroyed. */
ib_api_status_t pnp_call(struct _al_pnp *pnp, ib_pnp_rec_t *record);

void views_destroy(struct _al_pnp *pnp);
