/*
 * The native policies that are tried. Each ranks short, small jobs and idle tenants first, in some
 * mixture, until a job's wait nears the patience: then that outweighs everything else.
 */
#include "base/quantity.h"
#include "tune/tuning.h"

/*
 * Patience is in percent of the longest wait, weights are in tenths, the spare is in percent, and
 * test runs are in minutes. A test run of -1 stands for --predict.
 */
enum { PATIENCE, LIMIT, PREDICTED, SIZE, HELD, DEPTH, FILL, SPARE, TEST_RUN, KNOBS };

static const struct cl_knob knobs[KNOBS] = {
	[PATIENCE] = { .rungs = CL_RUNGS(10, 20, 30, 40, 50, 70, 100, 1000) },
	[LIMIT] = { .rungs = CL_RUNGS(0, 5, 10) },
	[PREDICTED] = { .rungs = CL_RUNGS(0, 5, 10) },
	[SIZE] = { .rungs = CL_RUNGS(-10, 0, 5, 10, 20) },
	[HELD] = { .rungs = CL_RUNGS(0, 30, 100) },
	[DEPTH] = { .rungs = CL_RUNGS(0, 1, 2, 4) },
	[FILL] = { CL_RUNGS(0, 1), .needs = 1 + DEPTH },
	[SPARE] = { .rungs = CL_RUNGS(0, 3, 8) },
	[TEST_RUN] = { .rungs = CL_RUNGS(-1, 0, 2, 5, 15) },
};

static const struct cl_variant first_policies[] = {
	{ .knobs = { 50, 5, 10, 10, 0, 1 } },          /* the smallest area first */
	{ .knobs = { 40, 5, 10, 10, 0, 1, 0, 3, 5 } }, /* with room and tests for short jobs */
	{ .knobs = { 20, 5, 10, 10, 0, 1, 0, 3, 5 } }, /* and with less patience */
	{ .knobs = { 50, 0, 0, 0, 100, 1, 1 } },       /* the tenant that holds least */
	{ .knobs = { 50, 0, 0, -10, 0, 1, 1 } },       /* the largest */
	{ .knobs = { 10, 0, 0, 0, 0, 1, 1 } },         /* the oldest */
};

static bool
may_restart(const struct cl_tuning *tuning)
{
	return tuning->aim->bounds[CL_BY_LOST].most > 0;
}

void
cl_tune_knobs(struct cl_tuning *tuning)
{
	if (cl_has_settings(tuning->scheduler)) {
		cl_settings_knobs(tuning->view.model, false, tuning->search.knobs);
		return;
	}
	memcpy(tuning->search.knobs, knobs, sizeof(knobs));
	if (!may_restart(tuning))
		tuning->search.knobs[TEST_RUN].rungs.count = 2;
}

void
cl_first_policies(const struct cl_tuning *tuning, cl_variants *sites)
{
	for (size_t i = 0; i < CL_COUNT(first_policies) && !cl_has_settings(tuning->scheduler);
	     i++) {
		CL_PUSH(*sites, first_policies[i]);
		sites->at[i].knobs[TEST_RUN] *= may_restart(tuning);
	}
}

bool
cl_restarts_jobs(const struct cl_tuning *tuning, const struct cl_variant *site)
{
	return !cl_has_settings(tuning->scheduler) && site->knobs[TEST_RUN] > 0;
}

void
cl_other_bargains(const struct cl_tuning *tuning, cl_variants *sites)
{
	/* The first of a scheduler's settings is the weight of age. */
	CL_EACH (rung, tuning->search.knobs[PATIENCE].rungs) {
		CL_PUSH(*sites, tuning->search.best);
		sites->at[sites->count - 1].knobs[PATIENCE] = *rung;
	}
	CL_PUSH(*sites, tuning->search.best);
	sites->at[sites->count - 1].knobs[TEST_RUN] *=
		!cl_restarts_jobs(tuning, &tuning->search.best);
}

static void
text_term(struct cl_text *text, int64_t tenths, const char *term)
{
	if (!tenths)
		return;
	cl_text_puts(text, tenths > 0 ? " - " : " + ");
	if (llabs(tenths) != 10) {
		cl_text_decimal(text, llabs(tenths), 1);
		cl_text_puts(text, " * ");
	}
	cl_text_puts(text, term);
}

/* In seconds, to two digits. */
static long long
patience_of(const struct cl_tuning *tuning, const struct cl_variant *site)
{
	double longest = fmin(tuning->longest_wait, tuning->aim->bounds[CL_BY_LONGEST_WAIT].most);
	long long seconds = llround(fmax(longest, 100) * (double)site->knobs[PATIENCE] / 100),
		  unit = 1;

	while (seconds >= 100 * unit)
		unit *= 10;
	return seconds - seconds % unit;
}

static void
text_formula(struct cl_text *text, const struct cl_tuning *tuning, const struct cl_variant *site)
{
	const struct cl_model *model = tuning->view.model;
	bool endless = CL_ANY(job, model->jobs, job->time_limit == CL_FOREVER);

	/* A job's own priority still comes before all else. */
	if (CL_ANY(job, model->jobs, job->priority != model->jobs.at[0].priority))
		cl_text_printf(text, "1e9 * priority + min((wait / %lld)^8, 1e8)",
		               patience_of(tuning, site));
	else
		cl_text_printf(text, "(wait / %lld)^8", patience_of(tuning, site));
	text_term(text, site->knobs[LIMIT],
	          endless ? "log(min(time_limit, 1e7))" : "log(time_limit)");
	text_term(text, site->knobs[PREDICTED],
	          endless ? "log(min(predicted, 1e7) + 10)" : "log(predicted + 10)");
	text_term(text, site->knobs[SIZE], "log(size)");
	text_term(text, site->knobs[HELD], "held");
}

cl_sym
cl_tuned_cycle(const struct cl_tuning *tuning, const struct cl_variant *site)
{
	const struct cl_model *model = tuning->view.model;
	struct cl_text text = { 0 };

	if (cl_has_settings(tuning->scheduler) || !site->knobs[PATIENCE]) {
		if (model->cluster.cycle && (!tuning->scheduler->emulated ||
		                             cl_scheduler_of_site(model) == tuning->scheduler))
			return model->cluster.cycle;
		return tuning->scheduler->emulated ? cl_cycle_like(tuning->scheduler)
		                                   : cl_intern(tuning->scheduler->cycle);
	}
	cl_text_puts(&text, "clprio --formula '");
	text_formula(&text, tuning, site);
	cl_text_printf(&text, "' | clbackfill --depth %lld%s", (long long)site->knobs[DEPTH],
	               site->knobs[FILL] ? " --fill shortest" : "");
	if (site->knobs[SPARE])
		cl_text_printf(&text, " --spare 0.%02lld", (long long)site->knobs[SPARE]);
	if (site->knobs[TEST_RUN] > 0)
		cl_text_printf(&text, " --test-run %lldm", (long long)site->knobs[TEST_RUN]);
	cl_text_puts(&text, site->knobs[TEST_RUN] < 0 ? " --predict" : "");
	cl_sym cycle = cl_intern(text.at);

	cl_text_free(&text);
	return cycle;
}
