/* Two ways to get short jobs through a full machine, though their limits do not give them away. */
#pragma once

#include "stages/stage.h"

/* Whether the job must leave this share of the cluster to others. If the run explains, it says so.
 */
bool cl_must_leave_spare(const struct cl_run *, cl_id job, cl_qty share);

/* Evicts the jobs whose test runs of this length are over. */
void cl_end_test_runs(const struct cl_run *, cl_time length);
/* Assigns the waiting jobs that have had none, and can run for that long without delaying a plan.
 */
void cl_begin_test_runs(const struct cl_run *, cl_time length);
