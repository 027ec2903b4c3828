/* Licenses: a job's alternatives, the test for a start, and what bf_licenses plans with. */
#pragma once

#include "sched/slurm/state.h"

/* Whether the cause is a lack of licenses, which Slurm counts in its own way. */
bool cl_slurm_is_license(const cl_ledger *, const struct cl_cause *);
/* What Slurm would name first: such a lack now, or that refusal. */
struct cl_slurm_refusal cl_slurm_test_licenses(struct cl_slurm *, cl_id job,
                                               struct cl_slurm_refusal);
/* Gives a waiting job the first of its alternatives that is free, if one is. */
void cl_slurm_choose_license(struct cl_slurm *, cl_id job);
/*
 * Whether there are enough beside those of the reservations that it would run into from start, once
 * the jobs that end by gone have ended. With CL_UNSET, none has.
 */
bool cl_slurm_has_licenses(struct cl_slurm *, cl_id job, cl_time start, cl_time gone);
/* The licenses that the job lacks now, as resources. Free it. */
cl_id_vec cl_slurm_lacking_licenses(struct cl_slurm *, cl_id job);
/* Whether the running job holds one of a kind that the waiting one could use. */
bool cl_slurm_holds_wanted(struct cl_slurm *, cl_id running, cl_id waiting);

/* A stock is what a slot of backfill's table has left, in the cluster and in each reservation. */

cl_amounts cl_slurm_full_stock(const struct cl_slurm *);
bool cl_slurm_in_stock(struct cl_slurm *, cl_amounts stock, cl_id job);
cl_amounts cl_slurm_take_stock(struct cl_slurm *, cl_amounts stock, cl_id job);
/* Moves the reservation's licenses from the cluster's to its own. */
cl_amounts cl_slurm_reserve_stock(const struct cl_slurm *, cl_amounts stock,
                                  const struct cl_reservation *);
