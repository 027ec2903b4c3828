/* How select/cons_tres and the gang scheduler find room among jobs that may be preempted. */
#pragma once

#include "sched/slurm/preemptable.h"
#include "sched/slurm/select.h"

/* Chooses nodes now, and preempts whom that needs. False if the job cannot start at once. */
bool cl_slurm_make_room(struct cl_slurm *, const struct cl_slurm_search *);

/* The trials in which one job's tests see the cluster. Start with it zeroed. */
struct cl_slurm_outlook {
	bool is_open;
	cl_time until; /* the last start that it serves */
	cl_mark without_candidates, with_cores;
};

/*
 * cl_slurm_will_run, with every job gone that this one may preempt. If it finds no start, it leaves
 * the outlook open for the job's next try, and the caller closes that after the last.
 */
cl_time cl_slurm_will_run_preempting(struct cl_slurm *, const struct cl_slurm_search *,
                                     cl_time from, cl_time later, struct cl_slurm_outlook *);
void cl_slurm_close_outlook(struct cl_slurm *, struct cl_slurm_outlook *);

/* Whether preemption would give the job the licenses that it lacks. */
bool cl_slurm_may_reclaim_licenses(struct cl_slurm *, cl_id job, const struct cl_slurm_partition *);
/*
 * Whom the job would preempt now if it might take these candidates, which are reordered. False if
 * they are not enough. It changes nothing else.
 */
bool cl_slurm_would_preempt(struct cl_slurm *, const struct cl_slurm_search *,
                            cl_slurm_candidates *, cl_id_vec *victims);
