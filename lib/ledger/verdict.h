/* A yes is a promise: the one verdict, from what a program found and what that rests on. */
#pragma once

#include "base/notes.h"
#include "model/model.h"

struct cl_unmodelled {
	const char *kind; /* of the record that has the rule; NULL for this run itself */
	cl_sym name, rule;
	bool is_general; /* it bears on every answer */
};

typedef CL_VEC(struct cl_unmodelled) cl_unmodelled_vec;

/*
 * Appends the rules of the job, its tenant and those above it, its limits, its victims and the
 * nodes of its record, then of these nodes, and then those that bear on every answer. job may be
 * CL_NONE, and notes NULL.
 */
void cl_list_unmodelled(const struct cl_model *, const struct cl_notes *, cl_id job, cl_ids nodes,
                        cl_unmodelled_vec *);
enum cl_answer cl_verdict(enum cl_answer found, const cl_unmodelled_vec *);
/* Records that the program's answer rests on these, for --check. */
void cl_rest_on_all(struct cl_notes *, const cl_unmodelled_vec *);
/* Both for what cl_list_unmodelled gives. */
enum cl_answer cl_rest_on(const struct cl_model *, struct cl_notes *, cl_id job, cl_ids nodes,
                          enum cl_answer found);
/* "yes", "undecided" and "no". */
extern const char *const cl_verdict_names[];
/* "RULE (node a)". */
void cl_text_unmodelled(struct cl_text *, const struct cl_unmodelled *);
