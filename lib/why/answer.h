/* The answers about jobs and about nodes. */
#pragma once

#include "ledger/verdict.h"
#include "why/command.h"
#include "why/forecast.h"
#include "why/page.h"
#include "why/remedy.h"
#include "why/slurm/words.h"

/* Why one job waits, or was last stopped. */
struct cl_case {
	cl_id job;
	enum cl_reason reason; /* none for a job that could start now, or does not wait */
	cl_blockers blockers;
	const struct cl_start_estimate *estimate; /* NULL unless it waits */
	cl_remedies remedies;
	cl_labels scheduler_reason;
	bool fits_alone; /* only the jobs ahead of it keep it waiting */
	/* What is in its way once those have their places, in words; or NULL. */
	const char *obstacles;
	const char
		*headline; /* the nearest of them, where that says more than the reason; or NULL */
	enum cl_answer verdict; /* whether it can start now */
};

/* 0 unless it has its node and is not ready there. */
cl_sym cl_why_unready(const struct cl_job *);
/* Whether it waits, is not ready, is being evicted or was rejected. */
bool cl_needs_explaining(const struct cl_job *);
/* The jobs that --job, given as name, and --jobs choose; with neither, those that need it. */
int cl_choose_subjects(const struct cl_run *, const char *name, cl_id_vec *jobs, struct cl_error *);
/* Drops those with no wait and no eviction, unless that is all of them. Returns how many. */
size_t cl_leave_out_uneventful(const cl_ledger *, cl_id_vec *jobs);

/* The nodes that the answer about the job rests on. */
cl_ids cl_case_nodes(const struct cl_case *);
/* One word of a remedy's edit. */
void cl_text_edit_word(struct cl_text *, const cl_ledger *, cl_id job, const char *word);

/* Marks those that are costly, and with by_pass those that are contested, and sorts them again. */
void cl_review_remedies(const struct cl_run *, const struct cl_site *, const struct cl_case *,
                        bool by_pass);

/* A clause, and the code. */
void cl_say_reason(struct cl_page *, const struct cl_case *);
/* Sets the case's obstacles and headline, from the ledger as it is. */
void cl_describe_obstacles(const struct cl_page *, cl_placer *, struct cl_case *,
                           struct cl_arena *);
void cl_say_obstacles(struct cl_page *, cl_placer *, const struct cl_case *);
void cl_say_history(struct cl_page *, const struct cl_forecast *, const struct cl_case *);
/* alike is the case's job and those that are just like it. */
void cl_say_case(struct cl_page *, cl_placer *, const struct cl_forecast *, const struct cl_case *,
                 cl_ids alike);
/* How many more like the job fit, and what stops the next. Yes if any does. */
enum cl_answer cl_say_copies(struct cl_page *, const struct cl_run *, cl_id job);
void cl_write_case(const struct cl_page *, const struct cl_case *);

/* What fills the node, and whether it could be emptied, which is returned. */
enum cl_answer cl_explain_node(struct cl_page *, cl_placer *, cl_id node, bool json);
