/* What the parts of a merge share. A remote job is a job of the proposal. For this folder alone. */
#pragma once

#include "base/map.h"
#include "cycle/merge.h"

struct cl_merge {
	cl_ledger *ledger;
	const struct cl_model *proposal;
	struct cl_race *race;  /* or NULL */
	struct cl_text why;    /* of the latest refusal: "RULE: words" */
	cl_id refused;         /* the remote job that it was about */
	struct cl_arena arena; /* for translated placements */
	bool *inherited;       /* by remote job: the ledger had this very plan already */
	size_t changes;
};

static inline const struct cl_job *
cl_remote_job_at(const struct cl_merge *merge, cl_id remote_job)
{
	return &merge->proposal->jobs.at[remote_job];
}

/* The job's id in the ledger, or CL_NONE. */
cl_id cl_merged_job(const struct cl_merge *, cl_id remote_job);
/* Records why, and returns false. */
bool cl_merge_refuse(struct cl_merge *, cl_id remote_job, const char *format, ...) CL_PRINTF(3, 4);
/* Whether the ledger has the job, at the attempt that the proposal saw; if not, it refuses. */
bool cl_merge_is_current(struct cl_merge *, cl_id remote_job);
/* The placement on the ledger's nodes. NULL, with a refusal, if it is empty or a node is gone. */
const struct cl_placement *cl_merged_placement(struct cl_merge *, cl_id remote_job,
                                               const struct cl_placement *);
/* Whether two placements on the ledger's nodes put as many tasks on each. */
bool cl_same_nodes(const struct cl_placement *, const struct cl_placement *);

/* Adds the nodes that an offer allows. A current proposal may also retire empty ones. */
int cl_merge_nodes(struct cl_merge *, struct cl_error *);

/* Whether the proposal evicts the job, or some of its tasks. */
bool cl_remote_job_is_victim(const struct cl_job *remote_job);
/* Evicts those that are not evicted yet, and counts them. On a refusal the caller rolls back. */
bool cl_merge_evictions(struct cl_merge *, cl_ids remote_jobs, size_t *evicted);

/* The plan that is to be merged, or NULL. */
const struct cl_plan *cl_remote_job_plan(const struct cl_merge *, cl_id remote_job);
bool cl_remote_job_is_started(const struct cl_merge *, cl_id remote_job);
/* Appends the victims of the members' plans. */
void cl_list_victims(const struct cl_merge *, cl_ids members, cl_id_vec *victims);
/*
 * Merges a job or a gang, with its victims. On a refusal the caller rolls back. At its last chance
 * an inherited plan stays even if it is broken.
 */
bool cl_merge_together(struct cl_merge *, cl_ids members, bool last_chance);
/* Gives the started remote jobs their allocations with no check, or takes those back. Only inside a
 * trial. */
void cl_presume_started(struct cl_merge *, cl_ids remote_jobs, bool presumed);
