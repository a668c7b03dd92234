/* The keys, blocks and CQs that a peer publishes, forged in our own segment. */
#pragma once

#include "site.h"

/* Until far_tables_restore(), the lane takes this process for another, which is a stand-in. */
void far_tables_begin(struct input *in, struct lane *lane);

/* Changes an entry that the open region's key, or that QP, leads to. */
void far_tables_forge(struct input *in, struct shared_qp *far);

/* Also requires that nothing was written past the end of a block. */
void far_tables_restore(void);
