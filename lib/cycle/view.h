/* What the commands of a cycle see, and what they must leave as it is. */
#ifndef CL_CYCLE_VIEW_H
#define CL_CYCLE_VIEW_H

#include "ledger/ledger.h"
#include "stream/stream.h"

#define CL_NOT_POLICY "that is not a policy's to change; edit the trace instead"

/* The jobs that are entered and unfinished, in input order. */
void cl_live_jobs(cl_ledger *, cl_id_vec *);
/*
 * Appends the view to text, and its jobs to shown. Besides the live jobs it has the few finished
 * ones that still decide something: the rest of a live gang, and a failed job that one waits for.
 * Dependencies that are met are left out.
 */
void cl_view_write(struct cl_stream *, cl_ledger *, cl_id_vec *shown, struct cl_text *);
/* Fails if the answer lost or invented a job, or changed what a job needs or a node has. */
int cl_view_check(const struct cl_model *, cl_ids shown, const struct cl_model *answer,
                  struct cl_error *);
/* Whether the twin, in an answer, has just the dependencies that the view showed of the job. */
bool cl_view_keeps_dependencies(const struct cl_model *, const struct cl_job *job,
                                const struct cl_job *twin);

#endif
