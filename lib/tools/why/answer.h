/* The answers about jobs and about nodes. */
#ifndef CL_TOOLS_WHY_ANSWER_H
#define CL_TOOLS_WHY_ANSWER_H

#include "stages/stage.h"
#include "tools/why/forecast.h"
#include "tools/why/page.h"
#include "tools/why/remedy.h"

/* Why one job waits, or was last stopped. */
struct cl_case {
	cl_id job;
	enum cl_reason reason; /* none for a job that could start now, or does not wait */
	cl_blockers blockers;
	const struct cl_prospect *prospect; /* NULL unless it waits */
	struct cl_remedies remedies;
};

struct cl_unmodelled {
	const char *kind; /* NULL for the job's own */
	cl_sym name;
	cl_syms rules;
};

typedef CL_VEC(struct cl_unmodelled) cl_unmodelled_vec;

/* A job of a log looks queued, so that it can be replayed, until a stage has judged it. */
static inline bool
cl_is_history(const struct cl_job *job)
{
	const struct cl_observed *observed = job->rare->observed;

	return job->state == CL_QUEUED && !job->reason && !job->rare->evictions.count && observed &&
	       observed->start != CL_UNSET;
}

/* What the answer about the job rests on, and the model could not express. */
void cl_list_unmodelled(const cl_ledger *, const struct cl_case *, cl_unmodelled_vec *);
/* One word of a remedy's edit. */
void cl_text_edit_word(struct cl_text *, const cl_ledger *, cl_id job, const char *word);

/* alike is the case's job and those that are just like it. */
void cl_say_case(struct cl_page *, cl_placer *, const struct cl_forecast *, const struct cl_case *,
                 cl_ids alike);
/* How many more like the job fit, and what stops the next. Yes if any does. */
enum cl_answer cl_say_copies(struct cl_page *, const struct cl_run *, cl_id job);
void cl_write_case(struct cl_text *, const cl_ledger *, const struct cl_case *);

/* What fills the node, and whether it could be emptied, which is returned. */
enum cl_answer cl_explain_node(struct cl_page *, cl_placer *, cl_id node, bool json);

#endif
