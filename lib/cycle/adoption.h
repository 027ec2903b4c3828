/* What the parts of an adoption share. A twin is a job of the answer. For this folder alone. */
#ifndef CL_CYCLE_ADOPTION_H
#define CL_CYCLE_ADOPTION_H

#include "base/map.h"
#include "cycle/adopt.h"

struct cl_adoption {
	cl_ledger *ledger;
	const struct cl_model *answer;
	struct cl_race *race;  /* or NULL */
	struct cl_text why;    /* of the latest refusal: "RULE: words" */
	cl_id refused;         /* the twin that it was about */
	struct cl_arena arena; /* for translated placements */
	bool *inherited;       /* by twin: the ledger had this very plan already */
	size_t changes;
};

static inline const struct cl_job *
cl_twin_at(const struct cl_adoption *adoption, cl_id twin)
{
	return &adoption->answer->jobs.at[twin];
}

/* The job's id in the ledger, or CL_NONE. */
cl_id cl_adopted_job(const struct cl_adoption *, cl_id twin);
/* Records why, and returns false. */
bool cl_adoption_refuse(struct cl_adoption *, cl_id twin, const char *format, ...) CL_PRINTF(3, 4);
/* Whether the ledger has the job, at the attempt that the answer saw; if not, it refuses. */
bool cl_adoption_is_current(struct cl_adoption *, cl_id twin);
/* The placement on the ledger's nodes. NULL, with a refusal, if it is empty or a node is gone. */
const struct cl_placement *cl_adopted_placement(struct cl_adoption *, cl_id twin,
                                                const struct cl_placement *);
/* Whether two placements on the ledger's nodes put as many tasks on each. */
bool cl_same_nodes(const struct cl_placement *, const struct cl_placement *);

/* Adds the nodes that an offer allows. A current answer may also retire empty ones. */
int cl_adopt_nodes(struct cl_adoption *, struct cl_error *);

/* Whether the answer evicts the job, or some of its tasks. */
bool cl_twin_is_victim(const struct cl_job *twin);
/* Evicts those that are not evicted yet, and counts them. On a refusal the caller rolls back. */
bool cl_adopt_evictions(struct cl_adoption *, cl_ids twins, size_t *evicted);

/* The plan that is to be adopted, or NULL. */
const struct cl_plan *cl_twin_plan(const struct cl_adoption *, cl_id twin);
bool cl_twin_is_started(const struct cl_adoption *, cl_id twin);
/* Appends the victims of the members' plans. */
void cl_list_victims(const struct cl_adoption *, cl_ids members, cl_id_vec *victims);
/*
 * Adopts a job or a gang, with its victims. On a refusal the caller rolls back. At its last chance
 * an inherited plan stays even if it is broken.
 */
bool cl_adopt_together(struct cl_adoption *, cl_ids members, bool last_chance);
/* Gives the started twins their holds with no check, or takes those back. Only inside a trial. */
void cl_presume_started(struct cl_adoption *, cl_ids twins, bool presumed);

#endif
