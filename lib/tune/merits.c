/* What a replay is judged by, as clreport defines it, and the bounds on that. */
#include "base/clock.h"
#include "base/quantity.h"
#include "metrics/metrics.h"
#include "tune/tuning.h"

#define USUAL_BOUND 1.25
#define USUAL_LOSS 0.03

const char *const cl_merit_names[CL_MERITS] = { "slowdown", "wait",         "utilisation",
	                                        "fairness", "longest-wait", "lost" };

struct tally {
	double slowdowns, jobs;
};

typedef CL_VEC(struct tally) tallies;

static bool
is_time(enum cl_merit merit)
{
	return merit == CL_BY_WAIT || merit == CL_BY_LONGEST_WAIT;
}

static int
parse_bound(struct cl_aim *aim, const char *text, struct cl_error *err)
{
	size_t size = strcspn(text, "=");
	const char *value = text + size + 1;
	enum cl_merit merit = 0;
	int64_t amount;

	while (merit < CL_MERITS && cl_intern_bytes(text, size) != cl_intern(cl_merit_names[merit]))
		merit++;
	if (cl_starts_with(text, "utilization="))
		merit = CL_BY_UTILISATION;
	if (merit == CL_MERITS || !text[size])
		return cl_error_set(err, "expected longest-wait, wait, slowdown, utilisation, "
		                         "fairness or lost, then \"=\" and a limit");
	aim->bounds[merit] = (struct cl_merit_bound){ INFINITY, INFINITY };
	if (strcmp(value, "none") == 0)
		return 0;
	bool is_length = is_time(merit) && value[strspn(value, "0123456789.")];

	if ((is_length ? cl_duration_parse(value, &amount, err)
	               : cl_quantity_parse(value, 0, &amount, err)) < 0)
		return -1;
	*(is_length || merit == CL_BY_LOST ? &aim->bounds[merit].most
	                                   : &aim->bounds[merit].factor) = (double)amount / CL_UNIT;
	return amount || merit == CL_BY_LOST ? 0 : cl_error_set(err, "it must be above 0");
}

int
cl_aim_parse(struct cl_aim *aim, enum cl_merit goal, const cl_option_uses *bounds,
             struct cl_error *err)
{
	aim->goal = goal;
	for (enum cl_merit merit = 0; merit < CL_MERITS; merit++)
		aim->bounds[merit] =
			(struct cl_merit_bound){ is_time(merit) ? USUAL_BOUND : INFINITY,
			                         INFINITY };
	aim->bounds[CL_BY_LOST].most = USUAL_LOSS;
	CL_EACH (use, *bounds)
		if (parse_bound(aim, use->value, err) < 0)
			return cl_error_prefix(err, "--bound %.100s", use->value);
	return 0;
}

/* Jain's index of the tenants' mean slowdowns. */
static double
fairness_of(const tallies *tenants)
{
	double sum = 0, squares = 0, count = 0;

	CL_EACH (tenant, *tenants) {
		double mean = tenant->jobs > 0 ? tenant->slowdowns / tenant->jobs : 0;

		sum += mean;
		squares += mean * mean;
		count += tenant->jobs > 0;
	}
	return squares > 0 ? sum * sum / squares / count : 1;
}

/* Of the main resource. */
static double
share_of(const struct cl_view *view, cl_id job)
{
	return view->main == CL_NONE || !view->capacity[view->main]
	               ? 0
	               : cl_ratio(cl_job_use(view, cl_view_job(view, job), NULL, view->main),
	                          view->capacity[view->main]);
}

/* Of the whole machine, by the jobs' last runs. */
static double
seconds_used(const struct cl_view *view, const struct cl_replayed *replayed, struct cl_span span)
{
	double used = 0;

	for (cl_id id = 0; id < view->model->jobs.count; id++) {
		struct cl_replayed_job run = replayed->jobs[id];
		struct cl_span part = { CL_MAX(run.start, span.start),
			                run.end == CL_UNSET ? span.end
			                                    : CL_MIN(run.end, span.end) };

		if (run.start != CL_UNSET && part.start < part.end)
			used += share_of(view, id) * cl_seconds(part);
	}
	return used;
}

struct cl_merits
cl_merits_of(const struct cl_view *view, const struct cl_replayed *replayed, cl_ids jobs)
{
	struct cl_merits merits = { 0 };
	struct cl_span span = { CL_FOREVER, CL_UNSET };
	size_t rows = view->model->tenants.count + 1;
	tallies tenants = { cl_calloc(rows, sizeof(struct tally)), rows, rows };

	CL_EACH (id, jobs) {
		struct cl_replayed_job run = replayed->jobs[*id];
		struct cl_job_times times = { run.submit,   run.submit, run.start, run.end,
			                      CL_COMPLETED, NULL,       0 };
		struct tally *tenant =
			&tenants.at[(cl_id)(cl_model_find(view->model, CL_KIND_TENANT,
		                                          cl_view_job(view, *id)->owner->tenant) +
		                            1)];

		if (run.start == CL_UNSET)
			continue;
		double wait = (double)cl_wait(&times) / CL_SECOND,
		       slowdown = fmax(cl_bounded_slowdown(&times), 1);

		merits.at[CL_BY_SLOWDOWN] += slowdown / (double)jobs.count;
		merits.at[CL_BY_WAIT] += wait / (double)jobs.count;
		merits.at[CL_BY_LONGEST_WAIT] = fmax(merits.at[CL_BY_LONGEST_WAIT], wait);
		merits.at[CL_BY_LOST] +=
			run.lost ? share_of(view, *id) * (double)run.lost / CL_SECOND : 0;
		*tenant = (struct tally){ tenant->slowdowns + slowdown, tenant->jobs + 1 };
		span = (struct cl_span){ CL_MIN(span.start, run.submit),
			                 CL_MAX(span.end, run.submit) };
	}
	merits.at[CL_BY_FAIRNESS] = fairness_of(&tenants);
	/* Only while the jobs arrive: the drain at the end is no policy's fault. */
	merits.at[CL_BY_UTILISATION] =
		seconds_used(view, replayed, span) / fmax(cl_seconds(span), 1);
	merits.at[CL_BY_LOST] /= fmax(cl_seconds(span), 1);
	CL_VEC_FREE(tenants);
	return merits;
}

double
cl_times_worse(enum cl_merit merit, const struct cl_merits *merits, const struct cl_merits *present)
{
	double least = is_time(merit) ? 1 : 0.001; /* so that nothing is divided by 0 */
	double ratio = fmax(merits->at[merit], least) / fmax(present->at[merit], least);

	return merit == CL_BY_UTILISATION || merit == CL_BY_FAIRNESS ? 1 / ratio : ratio;
}

double
cl_excess(const struct cl_aim *aim, const struct cl_merits *merits, const struct cl_merits *present)
{
	double excess = fmax(
		merits->at[CL_BY_LOST] - present->at[CL_BY_LOST] - aim->bounds[CL_BY_LOST].most, 0);

	for (enum cl_merit merit = 0; merit < CL_BY_LOST; merit++)
		excess += fmax(
			fmax(cl_times_worse(merit, merits, present) / aim->bounds[merit].factor,
		             merits->at[merit] / aim->bounds[merit].most) -
				1,
			0);
	return excess;
}
