/* Where some jobs are or would be, kept apart from the ledger and the model's arena. */
#ifndef CL_PLACE_REPACK_LAYOUT_H
#define CL_PLACE_REPACK_LAYOUT_H

#include "place/place.h"

/* One job's place in a layout. */
struct cl_berth {
	cl_id job;
	cl_sym flavor;
	size_t first, count; /* of the layout's spots */
};

/* The members of a gang are side by side. Zeroed means empty. */
struct cl_layout {
	CL_VEC(struct cl_berth) berths;
	CL_VEC(struct cl_spot) spots;
};

void cl_layout_free(struct cl_layout *);
/* Appends the job, where it is now. */
void cl_layout_add(struct cl_layout *, const cl_ledger *, cl_id job);
/* Appends a berth of another layout. */
void cl_layout_copy(struct cl_layout *, const struct cl_layout *from, const struct cl_berth *);
/* Keeps only this many berths. */
void cl_layout_cut(struct cl_layout *, size_t count);
/* Replaces its contents with the assigned jobs that match, and their gangs, in queue order. */
void cl_layout_of_assigned(struct cl_layout *, cl_ledger *, const struct cl_selector *jobs);
/* Takes back the assignments among its jobs. */
void cl_layout_lift(const struct cl_layout *, cl_ledger *);
/* How many berths, from this one on, are of one gang. */
size_t cl_layout_unit(const struct cl_layout *, const cl_ledger *, size_t first);
/* The first berth of each unit: large tasks first, and those that must be near others last. */
cl_id_vec cl_layout_largest_first(const struct cl_layout *, cl_ledger *);
/* Replaces sorted with those units, in that order. */
void cl_layout_by_size(struct cl_layout *sorted, const struct cl_layout *, cl_ledger *);
/* Tries the step on each unit, and again on those that failed while any succeeds. */
bool cl_layout_in_any_order(const struct cl_layout *, const cl_ledger *,
                            bool (*step)(void *context, const struct cl_layout *, size_t first),
                            void *context);
int64_t cl_berth_tasks(const struct cl_layout *, const struct cl_berth *);
/* Takes the berth's holds, if the rules allow. It leaves the job's state alone. */
bool cl_take_berth(cl_ledger *, const struct cl_layout *, const struct cl_berth *,
                   struct cl_window);
/*
 * Assigns each unit where the layout says, in any order that the rules allow. start, if not NULL,
 * has a time for each node, and a unit on a node whose time is to come is planned for then instead.
 * Returns whether all were taken.
 */
bool cl_layout_take(const struct cl_layout *, cl_ledger *, const cl_time *start);
/* Places the waiting jobs of a unit afresh, each with as many tasks as its berth has. */
bool cl_place_as_before(cl_placer *, const struct cl_layout *, size_t first, const uint64_t *nodes);

/* Whether anything but daemons is on the node. */
bool cl_node_is_used(const cl_ledger *, cl_id node);
/* The same, to some scale, for all but daemons on the node. */
double cl_node_load(cl_ledger *, cl_id node);

#define CL_EACH_SPOT(spot, layout, berth)                                                          \
	for (const struct cl_spot *spot = (berth)->count ? (layout)->spots.at + (berth)->first     \
	                                                 : NULL,                                   \
	                          *spot##_end = (berth)->count ? spot + (berth)->count : NULL;     \
	     spot != spot##_end; spot++)

#endif
