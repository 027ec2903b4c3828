/* A job's priority is a weighted sum of factors, in points, or the value of a formula. */
#include <math.h>

#include "base/json.h"
#include "base/quantity.h"
#include "ledger/accounts.h"
#include "ledger/estimates.h"
#include "ledger/usage.h"
#include "stages/ordering.h"
#include "stages/prio/formula.h"
#include "stages/prio/history.h"

enum factor { PRIORITY, AGE, LARGE, SMALL, SHORT, DEADLINE, FAIR_SHARE, FACTORS };

struct config {
	cl_qty weights[FACTORS];
	cl_time max_age, half_life;
	struct cl_fairness fairness;
	const char *formula;
	cl_option_uses points;
};

/* One use of --points. */
struct award {
	cl_qty points;
	const struct cl_selector *jobs;
};

/* A factor is held in parts of ONE, so that an age in milliseconds is exact. */
#define ONE CL_HOUR
#define POINT (ONE * CL_UNIT)
/* Then no sum of weights times factors can overflow. */
#define MOST_WEIGHT (INT64_C(1000000000) * CL_UNIT)

static const char *const factor_names[FACTORS] = {
	"priority", "age", "size", "small", "short", "deadline", "fair_share",
};

struct scoring {
	const struct cl_run *run;
	const struct config *config;
	struct cl_formula formula;
	CL_VEC(struct award) awards;
	double *fair_factors;
};

struct scored {
	cl_sum score;
	cl_id job;
};

/* The largest share of any resource of the cluster that the job asks for. */
static cl_sum
size_of(const cl_ledger *ledger, const struct cl_job *job)
{
	const cl_amounts lists[] = { job->request->requests, job->request->node_requests };
	cl_sum most = 0;

	for (size_t i = 0; i < CL_COUNT(lists); i++)
		CL_EACH (amount, lists[i]) {
			size_t id = amount->resource;
			cl_sum total =
				id < ledger->columns.count ? ledger->columns.at[id].total : 0;
			cl_sum asked = cl_least_charge(job, id, job->tasks);

			if (total)
				most = CL_MAX(most, CL_MIN(asked, total) * ONE / total);
		}
	return most;
}

/* 1 at no length, a half at an hour, and towards 0 from there. */
static cl_sum
nearness(cl_sum length)
{
	return (cl_sum)ONE * CL_HOUR / (CL_HOUR + CL_MAX(0, length));
}

static double
fair_factor(const struct scoring *scoring, cl_id job)
{
	if (!scoring->fair_factors)
		return 0;
	return scoring->fair_factors[(cl_id)(cl_tenant_of(scoring->run->ledger, job) + 1)];
}

static cl_sum
factor_of(const struct scoring *scoring, cl_id id, enum factor factor)
{
	const cl_ledger *ledger = scoring->run->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_time limit = job->time_limit == CL_FOREVER ? 0 : job->time_limit;

	switch (factor) {
	case PRIORITY:
		return (cl_sum)job->priority * ONE;
	case AGE:
		if (job->submit == CL_UNSET || job->submit > ledger->now)
			return 0;
		return CL_MIN((cl_sum)ledger->now - job->submit, scoring->config->max_age);
	case LARGE:
		return size_of(ledger, job);
	case SMALL:
		return ONE - size_of(ledger, job);
	case SHORT:
		return job->time_limit == CL_FOREVER ? 0 : nearness(limit);
	case DEADLINE:
		if (job->extra->deadline == CL_UNSET)
			return 0;
		return nearness((cl_sum)job->extra->deadline - ledger->now - limit);
	default:
		return llround(fair_factor(scoring, id) * ONE);
	}
}

static int
parse_award(struct scoring *scoring, const char *text, struct cl_error *err)
{
	const char *colon = strchr(text, ':');
	struct award award;

	if (!colon)
		return cl_error_set(err, "expected N:SELECTOR, not \"%.200s\"", text);
	if (cl_quantity_parse(cl_name(cl_intern_bytes(text, (size_t)(colon - text))), CL_SIGNED,
	                      &award.points, err) < 0 ||
	    cl_selector_parse(colon + 1, &award.jobs, err) < 0)
		return -1;
	CL_PUSH(scoring->awards, award);
	return 0;
}

static cl_sum
awarded(const struct scoring *scoring, cl_id job)
{
	struct cl_subject subject = cl_job_subject(cl_job_at(scoring->run->ledger, job));

	return ONE * CL_SUM(cl_sum, award, scoring->awards,
	                    cl_selects(award->jobs, &subject) ? award->points : 0);
}

static void
write_points(struct cl_text *text, const char *key, cl_sum score)
{
	cl_json_thousandths(text, key, (score + (score < 0 ? -ONE : ONE) / 2) / ONE);
}

static void
note_factors(const struct scoring *scoring, struct scored scored)
{
	struct cl_text *text = cl_note(scoring->run->notes, CL_NOTED_JOB, scored.job);

	write_points(text, "priority", scored.score);
	cl_json_object(text, "factors");
	for (enum factor factor = 0; factor < FACTORS; factor++)
		if (scoring->config->weights[factor])
			write_points(text, factor_names[factor],
			             scoring->config->weights[factor] *
			                     factor_of(scoring, scored.job, factor));
	if (scoring->awards.count)
		write_points(text, "points", awarded(scoring, scored.job));
	cl_json_object_end(text);
}

static double
seconds(cl_time length)
{
	return length == CL_FOREVER ? INFINITY : (double)length / CL_SECOND;
}

static double
held_by_tenant(cl_ledger *ledger, cl_id job)
{
	const struct cl_usage *usage = cl_tenant_usage(ledger);
	const cl_sum *held = cl_usage_row(usage, cl_tenant_of(ledger, job));
	double most = 0;

	for (size_t id = 0; id < CL_MIN(usage->resources, ledger->columns.count); id++)
		if (held[id] && ledger->columns.at[id].total)
			most = fmax(most, (double)held[id] / (double)ledger->columns.at[id].total);
	return most;
}

static double
value_of(const void *context, cl_id id, size_t variable)
{
	const struct scoring *scoring = context;
	const struct cl_job *job = cl_job_at(scoring->run->ledger, id);

	switch (variable) {
	case CL_VAR_WAIT:
		return seconds((cl_time)factor_of(scoring, id, AGE));
	case CL_VAR_TIME_LIMIT:
		return seconds(job->time_limit);
	case CL_VAR_ESTIMATE:
		return seconds(cl_expected_run(job));
	case CL_VAR_PREDICTED:
		return seconds(cl_predict_run(scoring->run->ledger, id));
	case CL_VAR_HELD:
		return held_by_tenant(scoring->run->ledger, id);
	case CL_VAR_TASKS:
		return job->tasks;
	case CL_VAR_SIZE:
		return (double)size_of(scoring->run->ledger, job) / ONE;
	case CL_VAR_PRIORITY:
		return (double)job->priority;
	case CL_VAR_FAIR_SHARE:
		return fair_factor(scoring, id);
	default:
		return (double)cl_least_charge(job, variable - CL_VARIABLES, job->tasks) / CL_UNIT;
	}
}

/* An integer that sorts as the value does. What is not a number sorts last. */
static cl_sum
score_of(double value)
{
	double size = fabs(value);
	int64_t bits;

	memcpy(&bits, &size, sizeof(bits));
	return isnan(value) ? INT64_MIN : value < 0 ? -bits : bits;
}

static void
score_by_formula(const struct scoring *scoring, cl_ids jobs, struct scored *scored)
{
	for (size_t i = 0; i < jobs.count; i++) {
		double value = cl_formula_value(&scoring->formula, value_of, scoring, jobs.at[i]);

		scored[i].score = score_of(value);
		if (scoring->run->notes)
			cl_json_real(cl_note(scoring->run->notes, CL_NOTED_JOB, jobs.at[i]),
			             "priority", value);
	}
}

static void
score_by_weights(const struct scoring *scoring, cl_ids jobs, struct scored *scored)
{
	const cl_qty *weights = scoring->config->weights;

	for (enum factor factor = 0; factor < FACTORS; factor++)
		for (size_t i = 0; weights[factor] && i < jobs.count; i++)
			scored[i].score += weights[factor] * factor_of(scoring, jobs.at[i], factor);
	for (size_t i = 0; scoring->awards.count && i < jobs.count; i++)
		scored[i].score += awarded(scoring, jobs.at[i]);
	for (size_t i = 0; scoring->run->notes && i < jobs.count; i++)
		note_factors(scoring, scored[i]);
}

static bool
uses_fair_share(const struct scoring *scoring)
{
	return scoring->config->weights[FAIR_SHARE] || scoring->formula.uses_fair_share;
}

/* The same points for every job change no order, and a replay shows nothing else. */
static bool
needs_fair_factors(const struct scoring *scoring, cl_ids jobs)
{
	const struct cl_run *run = scoring->run;

	return !CL_CACHING || run->notes || (scoring->config->formula && jobs.count > 1) ||
	       CL_ANY(job, jobs,
	              cl_tenant_of(run->ledger, *job) != cl_tenant_of(run->ledger, jobs.at[0]));
}

static int
score_jobs(struct scoring *scoring, cl_ids jobs, struct scored *scored, struct cl_error *err)
{
	const struct config *config = scoring->config;

	if (uses_fair_share(scoring)) {
		cl_decay_history(scoring->run->ledger, config->half_life);
		if (cl_fair_factors(scoring->run, &config->fairness,
		                    needs_fair_factors(scoring, jobs) ? jobs : (cl_ids){ 0 },
		                    &scoring->fair_factors, err) < 0)
			return -1;
	}
	(config->formula ? score_by_formula : score_by_weights)(scoring, jobs, scored);
	free(scoring->fair_factors);
	return 0;
}

static void
score_as_scheduler(const struct cl_run *run, cl_ids jobs, struct scored *scored)
{
	int64_t *priorities = cl_calloc(jobs.count, sizeof(*priorities));

	cl_scheduler_of(run->placer)
		->prioritize(cl_scheduler_config(run->placer), run, jobs, priorities);
	for (size_t i = 0; i < jobs.count; i++) {
		scored[i].score = (cl_sum)priorities[i] * POINT;
		if (run->notes)
			cl_json_integer(cl_note(run->notes, CL_NOTED_JOB, jobs.at[i]), "priority",
			                priorities[i]);
	}
	free(priorities);
}

CL_DESCENDING(compare_scores, struct scored, score)

static void
rank_by_score(struct cl_ordering *ordering, struct scored *scored)
{
	size_t count = ordering->jobs.count, sorted = 1;
	cl_id *order;

	while (sorted < count && scored[sorted - 1].score >= scored[sorted].score)
		sorted++;
	if (sorted >= count) {
		cl_ordering_close(ordering, ordering->jobs);
		return;
	}
	cl_sort(scored, count, sizeof(*scored), compare_scores, NULL);
	order = cl_resize(NULL, count, sizeof(*order));
	for (size_t i = 0; i < count; i++)
		order[i] = scored[i].job;
	cl_ordering_close(ordering, (cl_ids){ order, count });
	free(order);
}

#define WEIGHT(flag, factor, words)                                                                \
	{                                                                                          \
		.name = (flag), .type = CL_OPTION_NUMBER,                                          \
		.offset = offsetof(struct config, weights[factor]), .argument = "N",               \
		.help = (words)                                                                    \
	}

/* The weights come first, in the order of their factors. */
static const struct cl_option options[] = {
	WEIGHT("priority", PRIORITY, "points for each unit of the job's own priority (1)"),
	WEIGHT("age", AGE, "points for each hour waited"),
	WEIGHT("size", LARGE, "up to N points for a large job"),
	WEIGHT("small", SMALL, "up to N points for a small job"),
	WEIGHT("short", SHORT, "up to N points for a short time limit"),
	WEIGHT("deadline", DEADLINE, "up to N points for little slack before the deadline"),
	WEIGHT("fair-share", FAIR_SHARE, "up to N points for a tenant that has used little"),
	CL_OPT(EACH, "points", config, points, "N:SELECTOR", "N points for each job that matches"),
	CL_OPT(TEXT, "formula", config, formula, "EXPRESSION",
	       "rank by this arithmetic, in place of the points above"),
	CL_OPT(DURATION, "max-age", config, max_age, "DURATION", "count no more waiting than this"),
	{ .name = "fair-method",
	  .type = CL_OPTION_CHOICE,
	  .offset = offsetof(struct config, fairness.method),
	  .argument = "METHOD",
	  .help = "how use becomes a fair-share factor (tree)",
	  .choices = (const char *const[]){ "tree", "classic", NULL } },
	CL_OPT(DURATION, "half-life", config, half_life, "DURATION",
	       "halve past use in this time (7d); 0 forgets nothing"),
	CL_OPT(TEXT, "billing", config, fairness.billing, "RESOURCE=WEIGHT,...",
	       "what the use of each resource counts for"),
	{ 0 },
};

static const struct config defaults = {
	.weights[PRIORITY] = CL_UNIT,
	.max_age = CL_FOREVER,
	.half_life = CL_HOUR * 24 * 7,
};

static int
check_options(const struct scoring *scoring, struct cl_error *err)
{
	const struct config *config = scoring->config;
	const struct cl_scheduler *scheduler = cl_scheduler_of(scoring->run->placer);

	if (scheduler->prioritize && config->formula)
		return cl_error_set(err, "--formula: --like %s has its own", scheduler->name);
	if (config->points.count && (scheduler->prioritize || config->formula))
		return cl_error_set(err, "--points cannot be used with %s",
		                    config->formula ? "--formula" : "a scheduler's own priorities");
	for (enum factor factor = 0; factor < FACTORS; factor++) {
		if (config->weights[factor] > MOST_WEIGHT)
			return cl_error_set(err, "--%s: the most is 1000000000",
			                    options[factor].name);
		if (scheduler->prioritize && config->weights[factor] != defaults.weights[factor])
			return cl_error_set(
				err,
				"--%s: --like %s takes its weights from the cluster's settings",
				options[factor].name, scheduler->name);
		if (config->formula && config->weights[factor] != defaults.weights[factor])
			return cl_error_set(err,
			                    "--%s cannot be used with --formula; write it in there",
			                    options[factor].name);
	}
	if (!config->weights[AGE] && config->max_age != defaults.max_age)
		return cl_error_set(err, "--max-age needs --age");
	if (!uses_fair_share(scoring) && (config->fairness.billing || config->fairness.method ||
	                                  config->half_life != defaults.half_life))
		return cl_error_set(err,
		                    "--billing, --fair-method and --half-life need --fair-share");
	return 0;
}

static int
rank_jobs(struct scoring *scoring, struct cl_error *err)
{
	const struct cl_run *run = scoring->run;
	struct cl_ordering ordering;
	struct scored *scored;
	int status = 0;

	cl_ordering_open(&ordering, run);
	scored = cl_resize(NULL, ordering.jobs.count, sizeof(*scored));
	for (size_t i = 0; i < ordering.jobs.count; i++)
		scored[i] = (struct scored){ .job = ordering.jobs.at[i] };
	if (cl_scheduler_of(run->placer)->prioritize)
		score_as_scheduler(run, ordering.jobs, scored);
	else
		status = score_jobs(scoring, ordering.jobs, scored, err);
	rank_by_score(&ordering, scored);
	free(scored);
	return status;
}

static int
run_prio(const struct cl_run *run, const void *config, struct cl_error *err)
{
	struct scoring scoring = { .run = run, .config = config };
	const char *formula = scoring.config->formula;
	int status;

	if (formula && cl_formula_parse(&scoring.formula, formula, run->ledger->model, err) < 0)
		status = cl_error_prefix(err, "--formula");
	else if (CL_ANY(use, scoring.config->points, parse_award(&scoring, use->value, err) < 0))
		status = cl_error_prefix(err, "--points");
	else
		status = check_options(&scoring, err) < 0 ? -1 : rank_jobs(&scoring, err);
	cl_formula_free(&scoring.formula);
	CL_VEC_FREE(scoring.awards);
	return status;
}

static unsigned
minds(const void *given, const struct cl_model *model)
{
	const struct config *config = given;

	if (CL_ANY(use, config->points, strstr(use->value, "@name")))
		return CL_MINDS_NAMES;
	return config->weights[AGE] || config->formula ? CL_MINDS_SUBMIT : 0;
}

const struct cl_stage cl_prio_stage = {
	.name = "clprio",
	.purpose = "order the queue by priority, age, size, deadline and fair share",
	.options = options,
	.defaults = &defaults,
	.config_size = sizeof(struct config),
	.run = run_prio,
	.minds = minds,
};
