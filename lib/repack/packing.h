/* Where some jobs are or would be, kept apart from the ledger and the model's arena. */
#pragma once

#include "ledger/devices.h"
#include "place/place.h"

/* One job's place in a packing. */
struct cl_assignment {
	cl_id job;
	cl_sym flavor;
	size_t first, count; /* of the packing's entries */
};

/* The members of a gang are side by side. Zeroed means empty. */
struct cl_packing {
	CL_VEC(struct cl_assignment) assignments;
	CL_VEC(struct cl_placement_entry) entries;
};

void cl_packing_free(struct cl_packing *);
/* Appends the job, where it is now. */
void cl_packing_add(struct cl_packing *, const cl_ledger *, cl_id job);
/* Appends an assignment of another packing. */
void cl_packing_copy(struct cl_packing *, const struct cl_packing *from,
                     const struct cl_assignment *);
/* Keeps only this many assignments. */
void cl_packing_cut(struct cl_packing *, size_t count);
/* Replaces its contents with the assigned jobs that match, and their gangs, in queue order. */
void cl_packing_of_assigned(struct cl_packing *, cl_ledger *, const struct cl_selector *jobs);
/* Takes back the assignments among its jobs. */
void cl_packing_lift(const struct cl_packing *, cl_ledger *);
/* How many assignments, from this one on, are of one gang. */
size_t cl_packing_group(const struct cl_packing *, const cl_ledger *, size_t first);
/* The first assignment of each group: large tasks first, and those with pod affinity last. */
cl_id_vec cl_packing_largest_first(const struct cl_packing *, cl_ledger *);
/* Replaces sorted with those groups, in that order. */
void cl_packing_by_size(struct cl_packing *sorted, const struct cl_packing *, cl_ledger *);
/* Tries the step on each group, and again on those that failed while any succeeds. */
bool cl_packing_in_any_order(const struct cl_packing *, const cl_ledger *,
                             bool (*step)(void *context, const struct cl_packing *, size_t first),
                             void *context);
int64_t cl_assignment_tasks(const struct cl_packing *, const struct cl_assignment *);
/* Takes the assignment's allocations, if the rules allow. It leaves the job's state alone. */
bool cl_take_assignment(cl_ledger *, const struct cl_packing *, const struct cl_assignment *,
                        struct cl_window);
/*
 * Assigns each group where the packing says, in any order that the rules allow. start, if not NULL,
 * has a time for each node, and a group on a node whose time is to come is planned for then
 * instead. Returns whether all were taken.
 */
bool cl_packing_take(const struct cl_packing *, cl_ledger *, const cl_time *start);
/* Places the waiting jobs of a group afresh, each with as many tasks as its assignment has. */
bool cl_place_as_before(cl_placer *, const struct cl_packing *, size_t first,
                        const uint64_t *nodes);

/* Whether anything but daemons is on the node. */
bool cl_node_is_used(const cl_ledger *, cl_id node);
/* The same, to some scale, for all but daemons on the node. */
double cl_node_load(cl_ledger *, cl_id node);

#define CL_EACH_ENTRY(entry, packing, assignment)                                                  \
	for (const struct cl_placement_entry *                                                     \
	             entry = (assignment)->count ? (packing)->entries.at + (assignment)->first     \
	                                         : NULL,                                           \
	            *entry##_end = (assignment)->count ? entry + (assignment)->count : NULL;       \
	     entry != entry##_end; entry++)

/* What tasks that take a part of a device add up to, besides their requests. */
enum cl_measure_of_devices { CL_NOT_MEASURED, CL_DEVICE_BYTES, CL_MIG_SLOTS, CL_MIG_SLICES };

typedef CL_VEC(const struct cl_mig_model *) cl_mig_model_vec;

/* Each MIG model that some node has. To be freed. */
cl_mig_model_vec cl_mig_models_in_use(const cl_ledger *);
/* The least that one task takes, on a device of any of the models. */
cl_qty cl_measure_task(const struct cl_request *, enum cl_measure_of_devices,
                       const cl_mig_model_vec *);
/* What is free on all of a node's devices together. */
cl_qty cl_measure_free(const cl_ledger *, const struct cl_node_devices *,
                       enum cl_measure_of_devices);
/* To rank tasks by: what one takes of a device, where its requests do not say. */
double cl_rough_part_of_device(const cl_ledger *, const struct cl_request *);
