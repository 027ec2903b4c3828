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
	/* For one that others block: the lines on what is left for it once they have their places.
	 */
	const char *at_its_turn;
};

struct cl_unmodelled {
	const char *kind; /* NULL for the job's own */
	cl_sym name;
	cl_syms rules;
};

typedef CL_VEC(struct cl_unmodelled) cl_unmodelled_vec;

/* Whether it waits, is being evicted or was rejected. */
bool cl_is_troubled(const struct cl_job *);
/* The jobs that --job, given as name, and --jobs choose; with neither, the troubled ones. */
int cl_choose_subjects(const struct cl_run *, const char *name, cl_id_vec *jobs, struct cl_error *);
/* Drops the untroubled that were never evicted, unless that is all of them. Returns how many. */
size_t cl_leave_out_untroubled(const cl_ledger *, cl_id_vec *jobs);

/* What the answer about the job rests on, and the model could not express. */
void cl_list_unmodelled(const cl_ledger *, const struct cl_case *, cl_unmodelled_vec *);
/* One word of a remedy's edit. */
void cl_text_edit_word(struct cl_text *, const cl_ledger *, cl_id job, const char *word);

/* Each reason as a clause. */
extern const char *const cl_headlines[CL_REASONS];

void cl_say_obstacles(struct cl_page *, cl_placer *, const struct cl_case *);
void cl_say_history(struct cl_page *, const struct cl_case *);
/* alike is the case's job and those that are just like it. */
void cl_say_case(struct cl_page *, cl_placer *, const struct cl_forecast *, const struct cl_case *,
                 cl_ids alike);
/* How many more like the job fit, and what stops the next. Yes if any does. */
enum cl_answer cl_say_copies(struct cl_page *, const struct cl_run *, cl_id job);
void cl_write_case(struct cl_text *, const cl_ledger *, const struct cl_case *);

/* What fills the node, and whether it could be emptied, which is returned. */
enum cl_answer cl_explain_node(struct cl_page *, cl_placer *, cl_id node, bool json);

#endif
