/* Why a job cannot start. */
#pragma once

#include "place/place.h"

/* One cause, over all the nodes where it holds. */
struct cl_finding {
	struct cl_cause cause; /* with the amounts of the node that comes nearest */
	size_t nodes;          /* 0 for a job rule */
	size_t first_on;       /* nodes where no earlier rule refuses */
	cl_id example;         /* that nearest node, or CL_NONE */
	/* The same two, among the nodes that first_on counts. */
	struct cl_cause first_cause;
	cl_id first_example;
	uint64_t place; /* in the order of the first nodes where they hold */
};

/* It lasts until the placer's next diagnosis. */
struct cl_diagnosis {
	struct cl_query query;
	enum cl_reason reason; /* CL_NO_REASON if the job, taken alone, can start now */
	cl_blockers blockers;  /* in the model's arena */
	CL_VEC(struct cl_finding) findings;
	cl_id_vec nodes; /* those that can take a task, in input order */
};

/* Judges a waiting job by itself, without its gang, and changes nothing. */
const struct cl_diagnosis *cl_diagnose(cl_placer *, cl_id job);
/* Sets reason and blockers on a job, and its waiting gang, to which cl_place gave this answer. */
void cl_explain(cl_placer *, cl_id job, enum cl_answer);
/* The same for a job that an ordering rule keeps behind another. */
void cl_explain_blocked(cl_placer *, cl_id job, cl_id ahead, const char *rule);

/* In words, the cause that rules out the nodes that come nearest to taking a waiting job. */
const char *cl_main_cause(cl_placer *, cl_id job);

/* nearest.c */
/* The partition that the job is confined to, or 0. */
cl_sym cl_own_partition(const struct cl_job *);
/* Whether the finding is the first to rule out some node, and no other says the same. */
bool cl_has_row(const struct cl_diagnosis *, const struct cl_finding *);
/*
 * Into an empty text, for a job that lacks room or that rules keep out: a clause about the nodes
 * that it could use, or nothing if that would say no more than the reason does.
 */
void cl_text_nearest_cause(struct cl_text *, cl_placer *, const struct cl_diagnosis *);
