/* Estimates of run times, from what each user's latest jobs took. */
#pragma once

#include "ledger/ledger.h"

enum { CL_LATEST_RUNS = 2 };

/* The jobs of the same user that ran and ended last, the latest first; CL_NONE where none did. */
void cl_latest_runs(cl_ledger *, cl_id job, cl_id runs[CL_LATEST_RUNS]);
/* The mean of their run times, and at most the job's limit. */
cl_time cl_predict_run(cl_ledger *, cl_id job);
