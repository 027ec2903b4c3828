/* From jobs and nodes to items and bins, and back. */
#ifndef CL_PLACE_REPACK_PROJECT_H
#define CL_PLACE_REPACK_PROJECT_H

#include "place/repack/repack.h"

/* An item is a task, and its owner is the index of its berth. Bins are numbered as nodes are. */
struct cl_projection {
	struct cl_bins problem; /* whose context must lead back here */
	const struct cl_repack *repack;
	const struct cl_layout *layout;
	int64_t sunk; /* the cost of the nodes that are in use whatever the items do */
	bool plain;   /* only what the problem expresses can refuse a packing */
};

enum cl_projecting {
	CL_RELAXED,    /* every legal placement is a packing: for bounds */
	CL_RESTRICTED, /* nearly every packing is legal: tasks stay in the domains that matter */
};

/* The layout's jobs must hold nothing. A berth with no spot is one task with no bin. */
void cl_project(struct cl_projection *, const struct cl_repack *, const struct cl_layout *,
                enum cl_projecting);
/* The layout with each item in the given bin, and with no device named on a node that gains one. */
void cl_unproject(const struct cl_projection *, const cl_id *bins, struct cl_layout *);

#endif
