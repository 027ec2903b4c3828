/* Greedy packings under all the rules, which open a node only when those in use will not do. */
#ifndef CL_PLACE_REPACK_OPENING_H
#define CL_PLACE_REPACK_OPENING_H

#include "place/repack/repack.h"

/* Which node to open. */
enum cl_thrift { CL_BEST_VALUE, CL_ROOMIEST, CL_CHEAPEST, CL_THRIFTS };

/* The waiting jobs, in queue order. */
void cl_open_for_queue(const struct cl_repack *, enum cl_thrift);
/* The layout's jobs, which must be waiting, with the largest first. Returns whether all fit. */
bool cl_open_for_layout(const struct cl_repack *, const struct cl_layout *, enum cl_thrift);
/* Empties each node whose jobs, all of them the layout's and assigned, fit on the others in use. */
void cl_close_light_nodes(const struct cl_repack *, const struct cl_layout *);

#endif
