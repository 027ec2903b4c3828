/* Each waiting job's start as seen at one instant: from history, within what the rules allow. */
#pragma once

#include "when/past.h"
#include "when/plans.h"

/* With fewer starts in its history, a forecast is the plan. */
enum { CL_LEAST_HISTORY = 200 };

enum cl_basis { CL_BY_HISTORY, CL_BY_PLAN, CL_BY_NOTHING, CL_BASES };

struct cl_prospect {
	struct cl_planned_start plan;
	enum cl_basis basis;
	struct cl_range start;
};

typedef CL_VEC(struct cl_prospect) cl_prospects;

struct cl_lesson {
	struct cl_past *past;
	struct cl_forest *forest; /* NULL if there is too little history */
};

struct cl_lesson cl_learn(const struct cl_plan_request *, uint64_t seed);
void cl_lesson_free(struct cl_lesson *);
/* Appends the jobs that wait, in input order. */
int cl_foresee(const struct cl_lesson *, const struct cl_plan_request *, cl_prospects *,
               struct cl_error *);
/* Forecasts instants before now afresh, and reports on them in the notes. */
int cl_backtest(const struct cl_plan_request *, struct cl_span, uint64_t seed, struct cl_error *);
