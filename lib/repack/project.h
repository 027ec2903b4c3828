/* From jobs and nodes to items and bins, and back. */
#pragma once

#include "repack/repack.h"

/* An item is a task, and its owner is its assignment's index. Bins are numbered as nodes are. */
struct cl_projection {
	struct cl_bins problem; /* whose context must lead back here */
	const struct cl_repack *repack;
	const struct cl_packing *packing;
	int64_t sunk; /* the cost of the nodes that are in use whatever the items do */
	bool plain;   /* only what the problem expresses can refuse a packing */
};

enum cl_projecting {
	CL_RELAXED,    /* every legal placement is a packing: for bounds */
	CL_RESTRICTED, /* nearly every packing is legal: tasks stay in the domains that matter */
};

/* The packing's jobs must hold nothing. An assignment with no entry is one task with no bin. */
void cl_project(struct cl_projection *, const struct cl_repack *, const struct cl_packing *,
                enum cl_projecting);
/* The packing with each item in the given bin, and no device named on a node that gains one. */
void cl_unproject(const struct cl_projection *, const cl_id *bins, struct cl_packing *);
