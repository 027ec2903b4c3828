/* Where jansson's memory comes from. Regions hand it out in order, and take it back all at once. */
#ifndef CL_STREAM_TREES_H
#define CL_STREAM_TREES_H

#include "base/base.h"

struct cl_region {
	char *bytes;
	size_t used, size;
	bool spilled; /* something did not fit, and went to the heap */
};

/* For the trees in hand, and for values that are remembered. */
extern struct cl_region cl_tree_stack, cl_tree_memo;

/* Makes jansson allocate through here, so that it never sees a failure. Call before any use. */
void cl_trees_setup(void);
/* Sends allocations to a region, or to the heap for NULL. Returns where they went before. */
struct cl_region *cl_trees_use(struct cl_region *);

#endif
