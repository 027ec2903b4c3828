/* What the commands of a cycle see, and what they must leave as it is. */
#pragma once

#include "base/map.h"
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
int cl_view_check(const struct cl_model *, cl_ids shown, const struct cl_model *proposal,
                  struct cl_error *);
/* Whether the remote job, in an answer, has just the dependencies that the view showed. */
bool cl_view_keeps_dependencies(const struct cl_model *, const struct cl_job *job,
                                const struct cl_job *remote_job);

/*
 * Makes the proposal's edits in the ledger. A policy may add rules, but never lift those of the
 * input, so authored remembers from cycle to cycle which keys it has set.
 *
 * In a trial the proposal is one that a later step may change again: an edit that is not allowed is
 * then left out, and nothing is remembered.
 */
int cl_merge_edits(cl_ledger *, const struct cl_model *proposal, struct cl_map *authored,
                   struct cl_error *);
/* Whether it is a daemon on a node that the other model lacks: it comes and goes with that node. */
bool cl_is_daemon_beyond(const struct cl_model *own, const struct cl_job *,
                         const struct cl_model *other);
/* Adds the finished jobs from which the queue's estimates are predicted. */
void cl_add_latest_runs(cl_ledger *, cl_id_vec *jobs);
