/* Suspension: a job gives up its CPUs, keeps the rest, and has its clock stopped. */
#pragma once

#include "ledger/ledger.h"

/* Running or evicting to running and suspended. A lasting suspension goes through cl_leave. */
void cl_suspend(cl_ledger *, cl_id job);
/* Resumes the job if whoever suspended it has gone, and its CPUs are free. */
bool cl_try_to_resume(cl_ledger *, cl_id job);
/* The latest first. The list lasts until the next call or suspension. */
cl_ids cl_suspended_jobs(cl_ledger *);
/* How long the job's present run has been suspended, up to now. */
cl_time cl_time_suspended(const struct cl_job *, cl_time now);
/* For a trial: a placed job holds this much CPU for each task, and all of it until end. */
void cl_hold_cpu(cl_ledger *, cl_id job, cl_qty cpu, bool exclusive, cl_time end);

/* For a job with no allocation. The second also takes its suspensions off its time limit. */
void cl_end_suspension(cl_ledger *, cl_id job);
void cl_forget_suspension(cl_ledger *, cl_id job);
