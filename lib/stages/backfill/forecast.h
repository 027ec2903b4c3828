/* What clbackfill tells a person about when each waiting job will start. */
#ifndef CL_STAGES_BACKFILL_FORECAST_H
#define CL_STAGES_BACKFILL_FORECAST_H

#include "stages/stage.h"

/* The wait of a job that has planned holds, and the jobs that it waits for. */
void cl_note_plan(const struct cl_run *, cl_id job);
/* For each job that is left with no plan, the earliest start before this that the plans leave it.
 */
void cl_note_unplanned(const struct cl_run *, cl_time before);

#endif
