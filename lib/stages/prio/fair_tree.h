/* Slurm's Fair Tree: all users of a less served account rank above those of its siblings. */
#ifndef CL_STAGES_PRIO_FAIR_TREE_H
#define CL_STAGES_PRIO_FAIR_TREE_H

#include "stages/prio/share_tree.h"

/* Each user's rank over the number of users, from above 0 to 1. An account's factor is 0. */
void cl_fair_tree(const struct cl_share_node *, size_t count, double *factor);

#endif
