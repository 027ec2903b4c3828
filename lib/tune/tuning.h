/* For this folder alone. */
#pragma once

#include <math.h>

#include "metrics/view.h"
#include "tune/tune.h"

/* By enum cl_merit. Times are in seconds. */
struct cl_merits {
	double at[CL_MERITS];
};

enum cl_trace_part { CL_SEARCHED, CL_HELD_OUT, CL_WHOLE_TRACE, CL_TRACE_PARTS };

/* A policy that has been tried. Until the search is over, it has only what that saw. */
struct cl_contender {
	struct cl_variant site;
	struct cl_merits merits[CL_TRACE_PARTS];
	double loss; /* without regard to the bounds */
};

typedef CL_VEC(struct cl_contender) cl_contenders;

struct cl_tuning {
	const struct cl_scheduler *scheduler;
	const struct cl_aim *aim;
	struct cl_view view;
	struct cl_site_search search;
	cl_id_vec jobs; /* those that start under the present policy, by submit */
	cl_ids parts[CL_TRACE_PARTS];
	double longest_wait; /* under the present policy, in what the search sees */
	cl_contenders tried; /* the present policy is the first */
};

/* merits.c */
struct cl_merits cl_merits_of(const struct cl_view *, const struct cl_replayed *, cl_ids jobs);
/* How many times worse than the present one: under 1 is better. */
double cl_times_worse(enum cl_merit, const struct cl_merits *, const struct cl_merits *present);
/* By what share the bounds are passed, in all. */
double cl_excess(const struct cl_aim *, const struct cl_merits *, const struct cl_merits *present);

/* policies.c. A site with every knob at 0 is the present policy. */
void cl_tune_knobs(struct cl_tuning *);
/* Where the search sets out from. */
void cl_first_policies(const struct cl_tuning *, cl_variants *);
/* The best, with more and less regard for long waits, and with no restarts. */
void cl_other_bargains(const struct cl_tuning *, cl_variants *);
bool cl_restarts_jobs(const struct cl_tuning *, const struct cl_variant *);
cl_sym cl_tuned_cycle(const struct cl_tuning *, const struct cl_variant *);

/* tradeoff.c: tells of all that were tried on the whole trace. settings are the winner's. */
void cl_tell_tradeoff(const struct cl_tuning *, const struct cl_contender *winner, cl_syms settings,
                      struct cl_notes *);
