/* A binary heap of ids: least key first, then least id. Zeroed means empty; at[0] is the top. */
#ifndef CL_BASE_HEAP_H
#define CL_BASE_HEAP_H

#include "base/vec.h"

struct cl_heap_item {
	int64_t key;
	cl_id id;
	uint32_t tag; /* the caller's, and no part of the order */
};

typedef CL_VEC(struct cl_heap_item) cl_heap;

void cl_heap_push(cl_heap *, struct cl_heap_item);
struct cl_heap_item cl_heap_pop(cl_heap *);

#endif
