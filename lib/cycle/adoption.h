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
};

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

#endif
