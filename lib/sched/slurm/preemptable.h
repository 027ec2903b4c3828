/* Who may preempt whom: the plugins preempt/qos and preempt/partition_prio. */
#pragma once

#include "sched/slurm/state.h"

/* What keeps a job from being preempted by another. A later one is more lasting. */
enum cl_slurm_shield {
	CL_SLURM_EXPOSED,
	CL_SLURM_EXEMPT_TIME,
	CL_SLURM_EXEMPT_PRIORITY,
	CL_SLURM_MODE_OFF,
	CL_SLURM_NOT_BELOW,
};

/* A job that is placed. A heterogeneous one is named by its first component. */
struct cl_slurm_candidate {
	cl_id job;
	const struct cl_slurm_class *class;
	int64_t order;
};

typedef CL_VEC(struct cl_slurm_candidate) cl_slurm_candidates;

/* It lasts for the run. */
const struct cl_slurm_class *cl_slurm_class_of(struct cl_slurm *, cl_id job);
enum cl_slurm_shield cl_slurm_shield_of(struct cl_slurm *, cl_id job, cl_id preemptor);
/* When its PreemptExemptTime is over. */
cl_time cl_slurm_exempt_until(struct cl_slurm *, cl_id job);
/* Whether the job, or a component of it, is on one of the nodes. */
bool cl_slurm_is_on(const struct cl_slurm *, cl_id job, const uint64_t *nodes);
/*
 * The jobs with no more shield than that, which have nodes of the partition or a license of the
 * preemptor's, in the order in which Slurm tries them. Free it.
 */
cl_slurm_candidates cl_slurm_find_preemptable(struct cl_slurm *, cl_id preemptor,
                                              const struct cl_slurm_partition *,
                                              enum cl_slurm_shield);
/* Under GANG, the jobs on these nodes whose cores it may take for its higher tier, oldest first. */
cl_slurm_candidates cl_slurm_find_lower_tiers(struct cl_slurm *, cl_id preemptor,
                                              const uint64_t *nodes);
/* False only if the job can take nothing from any other. */
bool cl_slurm_may_preempt(struct cl_slurm *, cl_id job);
/* Cheap, and false only if taking all that it may would not let it start on these nodes now. */
bool cl_slurm_might_preempt(struct cl_slurm *, cl_id job, const uint64_t *nodes);

/* Puts each job of this order ahead of those that it may preempt, as far as Slurm's sort does. */
void cl_slurm_put_preemptors_first(struct cl_slurm *, cl_id_vec *order);
