/* Where a job's tasks are, and what is in use that no job accounts for. */
#ifndef CL_IMPORT_SLURM_ALLOCATION_H
#define CL_IMPORT_SLURM_ALLOCATION_H

#include "import/slurm/machine.h"

/* Counts a running job against its nodes now, if its share of each is certain. */
void slurm_claim_even(struct slurm_machine *, const struct slurm_job *, int sign);
/* Once all jobs have claimed: what must be uneven if its nodes are not to hold more than they say.
 */
enum slurm_split slurm_implied_split(const struct slurm_machine *, const struct slurm_job *);
/*
 * The shaped job's tasks on its hosts; NULL if one is unknown. For a running job whose shares
 * differ, this is where it is counted against them, and is_guess says whether Slurm gave them.
 */
const struct cl_placement *slurm_place(struct cl_model *, struct slurm_machine *,
                                       const struct slurm_job *, const struct cl_job *,
                                       bool *is_guess);
/* Emits a job for what each node has in use beyond the jobs in the input. */
int slurm_emit_unlisted(struct slurm_dump *, struct slurm_machine *, cl_time now,
                        struct cl_error *);

#endif
