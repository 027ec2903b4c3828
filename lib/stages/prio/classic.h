/* Slurm's classic fair share: 2 to the power of minus effective usage over share. */
#ifndef CL_STAGES_PRIO_CLASSIC_H
#define CL_STAGES_PRIO_CLASSIC_H

#include "stages/prio/share_tree.h"

/* Each node's factor, from 0 to 1. It is a half where usage matches the share. */
void cl_classic_share(const struct cl_share_node *, size_t count, double *factor);
/* The same with FairShareDampeningFactor, and with the DEPTH_OBLIVIOUS variant. */
void cl_classic_share_tuned(const struct cl_share_node *, size_t count, double dampening,
                            bool depth_oblivious, double *factor);

#endif
