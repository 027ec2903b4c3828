/*
 * Several runs side by side. Runs of one policy are its seeds, and each is paired with a run of
 * every other policy, so that a change is measured on the same jobs.
 */
#include "report/sections.h"

/* A group is starved if it waits this many times as long, and this many seconds more. */
#define STARVING_FACTOR 1.5
#define STARVING_SECONDS 60.0

enum figure {
	JOBS,
	NEVER_STARTED,
	MEAN_WAIT,
	P50_WAIT,
	P95_WAIT,
	P99_WAIT,
	OLDEST_WAIT,
	MEAN_SLOWDOWN,
	P95_SLOWDOWN,
	UTILISATION,
	MAKESPAN,
	EVICTIONS,
	LOST_WORK,
	MISSED_DEADLINES,
	FAIRNESS,
	COST,
	ERROR,
	FAILED,
	CANCELLED,
	REJECTED,
	DROPPED,
	DROPPED_WORK,
	FIGURES,
};

static const struct {
	const char *name;
	enum cl_cell_unit unit;
	int better; /* the sign of a change for the better, or 0 if none is listed */
} figures[FIGURES] = {
	{ "jobs", CL_AS_NUMBER, 0 },
	{ "never_started", CL_AS_NUMBER, -1 },
	{ "mean_wait", CL_AS_SECONDS, -1 },
	{ "p50_wait", CL_AS_SECONDS, 0 },
	{ "p95_wait", CL_AS_SECONDS, -1 },
	{ "p99_wait", CL_AS_SECONDS, 0 },
	{ "oldest_wait", CL_AS_SECONDS, -1 },
	{ "mean_slowdown", CL_AS_NUMBER, -1 },
	{ "p95_slowdown", CL_AS_NUMBER, 0 },
	{ "utilisation", CL_AS_SHARE, 1 },
	{ "makespan", CL_AS_SECONDS, -1 },
	{ "evictions", CL_AS_NUMBER, 0 },
	{ "lost_work", CL_AS_SECONDS, -1 },
	{ "missed_deadlines", CL_AS_NUMBER, -1 },
	{ "fairness_of_slowdowns", CL_AS_NUMBER, 1 },
	{ "cost", CL_AS_NUMBER, -1 },
	{ "error_against_observed", CL_AS_SECONDS, 0 },
	{ "failed", CL_AS_NUMBER, -1 },
	{ "cancelled", CL_AS_NUMBER, -1 },
	{ "rejected", CL_AS_NUMBER, -1 },
	{ "dropped", CL_AS_NUMBER, 0 },
	{ "dropped_work", CL_AS_SECONDS, -1 },
};

struct comparison {
	struct cl_pairing pairing;
	double (*values)[FIGURES]; /* by run */
	const struct cl_report_request *request;
	struct cl_notes *notes;
};

/* It failed, was cancelled or rejected, or never started. */
static bool
is_dropped(const struct cl_view *view, const struct cl_job *job)
{
	return cl_job_times_of(view, job).state > CL_COMPLETED || !cl_has_started(view, job);
}

/* The run time that a job had left, in seconds of the whole cluster by its dominant share. */
static double
work_left(const struct cl_view *view, const struct cl_job *job, const cl_sum *capacity)
{
	double share = 0, ran = fmax(cl_measure_job(view, job, CL_RUN_TIME), 0);

	if (job->duration == CL_UNSET)
		return 0;
	CL_EACH (resource, view->used)
		share = fmax(share,
		             cl_ratio(cl_job_use(view, job, NULL, *resource), capacity[*resource]));
	return share * fmax((double)job->duration / CL_SECOND - ran, 0);
}

/* Every run is measured by one capacity, so that more nodes do not make the same loss look less. */
static void
measure_drops(const struct cl_view *view, const cl_sum *capacity, double *values)
{
	CL_EACH (id, view->jobs) {
		const struct cl_job *job = &view->model->jobs.at[*id];

		if (!is_dropped(view, job) || !cl_arrived_in(view, job, view->window))
			continue;
		values[NEVER_STARTED] += !cl_has_started(view, job);
		values[DROPPED]++;
		values[DROPPED_WORK] += view->over_time ? work_left(view, job, capacity) : 0;
	}
}

static void
measure_run(const struct cl_paired *run, double *values)
{
	const struct cl_view *view = run->view;
	cl_ids shared = { run->shared.at, run->shared.count };
	struct cl_jain_indexes fairness = cl_fairness_of(view, shared);
	struct cl_metrics same, all;

	cl_metrics_open(&same, view, shared);
	cl_metrics_open(&all, view, CL_IDS(view->jobs));
	values[JOBS] = (double)same.jobs;
	values[FAILED] = (double)all.in_state[CL_FAILED];
	values[CANCELLED] = (double)all.in_state[CL_CANCELLED];
	values[REJECTED] = (double)all.in_state[CL_REJECTED];
	values[MEAN_WAIT] = same.times[CL_WAIT].mean;
	values[P50_WAIT] = same.times[CL_WAIT].p50;
	values[P95_WAIT] = same.times[CL_WAIT].p95;
	values[P99_WAIT] = same.times[CL_WAIT].p99;
	values[OLDEST_WAIT] = same.times[CL_ELIGIBLE_WAIT].max;
	values[MEAN_SLOWDOWN] = same.times[CL_SLOWDOWN].mean;
	values[P95_SLOWDOWN] = same.times[CL_SLOWDOWN].p95;
	values[UTILISATION] = NAN;
	for (size_t i = 0; i < view->used.count; i++)
		if (view->used.at[i] == view->main)
			values[UTILISATION] = cl_utilisation(view, &all, i);
	values[MAKESPAN] = view->over_time ? cl_seconds(view->span) : NAN;
	values[EVICTIONS] = (double)all.evictions;
	values[LOST_WORK] = all.lost;
	values[MISSED_DEADLINES] = all.deadlines ? (double)all.missed_deadlines : NAN;
	values[FAIRNESS] = fairness.tenants > 1 ? fairness.of_slowdowns : NAN;
	values[COST] = view->priced && view->over_time
	                       ? cl_node_costs(view, NULL, CL_IDS(view->nodes)).all
	                       : NAN;
	values[ERROR] = cl_calibrate(view).error.mean;
	cl_metrics_close(&same);
	cl_metrics_close(&all);
}

struct estimate {
	double mean, margin;
};

/* A figure over a policy's runs: as it is, or less that of each run's baseline. */
static struct estimate
estimate(const struct comparison *comparison, size_t policy, enum figure figure, bool change)
{
	cl_sample sample = { 0 };

	CL_EACH (id, comparison->pairing.policies.at[policy].runs) {
		cl_id baseline = comparison->pairing.runs.at[*id].baseline;
		double value = comparison->values[*id][figure];

		if (change)
			value -= baseline == CL_NONE ? NAN : comparison->values[baseline][figure];
		if (!isnan(value))
			CL_PUSH(sample, value);
	}
	struct estimate result = { cl_summarise(&sample).mean, cl_margin(&sample) };

	CL_VEC_FREE(sample);
	return result;
}

/* People get the margin beside the mean, and programs in a column of its own. */
static void
put_estimate(const struct comparison *comparison, struct cl_table *table, struct cl_field field,
             struct estimate value, bool is_change)
{
	struct cl_cell *cell =
		cl_put_real(table, field.name, field.audience, field.unit, value.mean);

	if (!cell)
		return;
	cell->is_change = is_change;
	cell->has_margin = !isnan(value.margin);
	cell->margin = value.margin;
	if (!comparison->request->for_people &&
	    (cell = cl_put_real(table, cl_name(cl_internf("%s_ci95", field.name)), CL_FOR_PROGRAMS,
	                        field.unit, value.margin)))
		cell->unit = CL_AS_NUMBER;
}

static void
fill_policies(const struct comparison *comparison, struct cl_table *table)
{
	table->sideways = true;
	table->note = "Waits and slowdowns are over the jobs that started under every policy.";
	for (size_t p = 0; p < comparison->pairing.policies.count; p++) {
		const struct cl_policy *policy = &comparison->pairing.policies.at[p];

		cl_row_add(table, CL_KEYS(policy->name));
		cl_put_count(table, "runs", cl_shown_if(policy->runs.count > 1),
		             (int64_t)policy->runs.count);
		for (enum figure f = 0; f < FIGURES; f++) {
			struct estimate value = estimate(comparison, p, f, false);
			bool shown = value.mean != 0 || f == MEAN_WAIT || f == ERROR;

			/* Another policy is meant to differ from what was observed. */
			if (f == ERROR && p > 0 && comparison->request->for_people)
				continue;
			put_estimate(comparison, table,
			             (struct cl_field){ .name = figures[f].name,
			                                .unit = figures[f].unit,
			                                .audience = cl_shown_if(shown) },
			             value, false);
		}
	}
}

static bool
drops_more(const struct comparison *comparison, size_t policy)
{
	return estimate(comparison, policy, DROPPED, true).mean > 0 ||
	       estimate(comparison, policy, DROPPED_WORK, true).mean > 0;
}

/* A change that the seeds do not agree on, or that is under the replay's own error, is unclear. */
static const char *
verdict(enum figure figure, struct estimate change, double doubt, bool drops)
{
	if (change.mean == 0 && !(change.margin > 0))
		return "same";
	if (fabs(change.mean) <= change.margin)
		return "unclear";
	if (figure == MEAN_WAIT && fabs(change.mean) <= doubt)
		return "within replay error";
	if (change.mean * figures[figure].better < 0)
		return "worse";
	/* Any figure can be improved by not doing the work. */
	return drops ? "by dropping jobs" : "better";
}

static void
fill_changes(const struct comparison *comparison, struct cl_table *table)
{
	double doubt = cl_calibrate(comparison->pairing.runs.at[0].view).doubt;

	for (size_t p = 1; p < comparison->pairing.policies.count; p++)
		for (enum figure f = 0; f < FIGURES; f++) {
			struct estimate change = estimate(comparison, p, f, true);
			double before = estimate(comparison, 0, f, false).mean;

			if (!figures[f].better || isnan(change.mean))
				continue;
			if (comparison->request->for_people && change.mean == 0 && f != MEAN_WAIT)
				continue;
			cl_row_add(table, CL_KEYS(comparison->pairing.policies.at[p].name,
			                          figures[f].name));
			put_estimate(comparison, table,
			             (struct cl_field){ .name = "change", .unit = figures[f].unit },
			             change, true);
			put_estimate(
				comparison, table,
				(struct cl_field){ .name = "relative", .unit = CL_AS_SHARE },
				(struct estimate){ before > 0 ? change.mean / before : NAN, NAN },
				true);
			cl_put_text(table, "verdict", CL_FOR_ALL,
			            verdict(f, change, doubt, drops_more(comparison, p)));
		}
}

/* How a group fared, summed over a policy's runs. Stopped jobs started, and were dropped. */
struct outcome {
	const char *name;
	double jobs, waits, oldest, never_started, stopped, runs;
};

struct outcomes {
	struct cl_map numbers;
	CL_VEC(struct outcome) all;
};

static struct outcome *
outcome_of(struct outcomes *outcomes, const struct cl_group *group)
{
	cl_sym name = cl_intern(cl_group_name(group, ""));
	uint64_t *number = cl_map_put(&outcomes->numbers, name);

	if (!*number) {
		CL_PUSH(outcomes->all, (struct outcome){ .name = cl_name(name) });
		*number = outcomes->all.count;
	}
	return &outcomes->all.at[*number - 1];
}

static void
add_outcomes(struct outcomes *outcomes, const struct cl_paired *run,
             const struct cl_grouping *grouping)
{
	const struct cl_view *view = run->view;
	cl_groups groups = cl_group_jobs(view, grouping, CL_IDS(view->jobs));

	CL_EACH (group, groups) {
		struct outcome *outcome = outcome_of(outcomes, group);
		double oldest = 0;

		CL_EACH (id, group->members) {
			const struct cl_job *job = &view->model->jobs.at[*id];
			double wait =
				run->is_shared[*id] ? cl_measure_job(view, job, CL_WAIT) : NAN;

			if (!cl_arrived_in(view, job, group->when) ||
			    !cl_arrived_in(view, job, view->window))
				continue;
			outcome->never_started += !cl_has_started(view, job);
			outcome->stopped += cl_has_started(view, job) && is_dropped(view, job);
			if (isnan(wait))
				continue;
			outcome->jobs++;
			outcome->waits += wait;
			oldest = fmax(oldest, cl_measure_job(view, job, CL_ELIGIBLE_WAIT));
		}
		outcome->oldest += oldest;
		outcome->runs++;
	}
	cl_groups_free(&groups);
}

static struct outcomes
outcomes_under(const struct comparison *comparison, size_t policy,
               const struct cl_grouping *grouping)
{
	struct outcomes outcomes = { 0 };

	CL_EACH (id, comparison->pairing.policies.at[policy].runs)
		add_outcomes(&outcomes, &comparison->pairing.runs.at[*id], grouping);
	CL_EACH (outcome, outcomes.all) {
		outcome->waits = outcome->jobs > 0 ? outcome->waits / outcome->jobs : NAN;
		outcome->jobs /= outcome->runs;
		outcome->oldest /= outcome->runs;
		outcome->never_started /= outcome->runs;
		outcome->stopped /= outcome->runs;
	}
	return outcomes;
}

static void
free_outcomes(struct outcomes *outcomes)
{
	cl_map_free(&outcomes->numbers);
	CL_VEC_FREE(outcomes->all);
}

static bool
is_much_longer(double before, double after)
{
	return after >= STARVING_FACTOR * before && after >= before + STARVING_SECONDS;
}

static bool
is_starved(const struct outcome *before, const struct outcome *after)
{
	return after->never_started > before->never_started ||
	       after->never_started + after->stopped > before->never_started + before->stopped ||
	       is_much_longer(before->waits, after->waits) ||
	       is_much_longer(before->oldest, after->oldest);
}

static void
put_outcomes(struct cl_table *table, const struct outcome *before, const struct outcome *after)
{
	enum cl_audience lost = cl_shown_if(before->never_started != after->never_started);
	enum cl_audience stopped = cl_shown_if(before->stopped != after->stopped);

	table->rows.at[table->rows.count - 1].weight = after->jobs * (after->waits - before->waits);
	cl_put_real(table, "jobs", CL_FOR_ALL, CL_AS_NUMBER, after->jobs);
	cl_put_real(table, "mean_wait_before", CL_FOR_ALL, CL_AS_SECONDS, before->waits);
	cl_put_real(table, "mean_wait", CL_FOR_ALL, CL_AS_SECONDS, after->waits);
	cl_put_real(table, "oldest_before", CL_FOR_ALL, CL_AS_SECONDS, before->oldest);
	cl_put_real(table, "oldest_wait", CL_FOR_ALL, CL_AS_SECONDS, after->oldest);
	cl_put_real(table, "never_started_before", lost, CL_AS_NUMBER, before->never_started);
	cl_put_real(table, "never_started", lost, CL_AS_NUMBER, after->never_started);
	cl_put_real(table, "stopped_before", stopped, CL_AS_NUMBER, before->stopped);
	cl_put_real(table, "stopped", stopped, CL_AS_NUMBER, after->stopped);
}

/* A row for each group, or for each starved one. Returns how many are starved. */
static size_t
add_groups(const struct comparison *comparison, struct cl_table *table, size_t policy,
           const struct cl_grouping *grouping, const char *by)
{
	struct outcomes before = outcomes_under(comparison, 0, grouping);
	struct outcomes after = outcomes_under(comparison, policy, grouping);
	const char *name = comparison->pairing.policies.at[policy].name;
	size_t starved = 0;

	CL_EACH (outcome, after.all) {
		const uint64_t *number = cl_map_get(&before.numbers, cl_intern(outcome->name));
		const struct outcome *old = number ? &before.all.at[*number - 1] : NULL;

		if (!old || (by && (after.all.count == 1 || !is_starved(old, outcome))))
			continue;
		starved += is_starved(old, outcome);
		cl_row_add(table,
		           by ? CL_KEYS(name, by, outcome->name) : CL_KEYS(name, outcome->name));
		put_outcomes(table, old, outcome);
		if (!by && is_starved(old, outcome))
			cl_put_text(table, "verdict", CL_FOR_ALL, "starved");
	}
	free_outcomes(&before);
	free_outcomes(&after);
	return starved;
}

static bool
gains(const struct comparison *comparison, size_t policy)
{
	return estimate(comparison, policy, MEAN_WAIT, true).mean < 0 ||
	       estimate(comparison, policy, MEAN_SLOWDOWN, true).mean < 0 ||
	       estimate(comparison, policy, UTILISATION, true).mean > 0;
}

static void
fill_starved(const struct comparison *comparison, struct cl_table *table)
{
	static const char *const keys[] = { "tenant", "size" };

	for (size_t p = 1; p < comparison->pairing.policies.count; p++)
		for (size_t k = 0; k < CL_COUNT(keys) && gains(comparison, p); k++) {
			struct cl_grouping grouping = cl_grouping_by(keys[k]);

			if (add_groups(comparison, table, p, &grouping, keys[k]))
				cl_conclude(comparison->notes, CL_NO);
		}
}

static int
fill_tables(const struct comparison *comparison, cl_tables *tables, struct cl_error *err)
{
	const struct cl_report_request *request = comparison->request;
	const char *wanted = request->tables ? request->tables
	                     : request->by   ? ""
	                                     : "policies,changes,starved";
	bool several = comparison->pairing.policies.count > 1 || request->tables;
	struct cl_grouping grouping;

	if (cl_lists(wanted, "policies"))
		fill_policies(comparison,
		              cl_table_add(tables, "policies", "Policies", CL_KEYS("policy")));
	if (cl_lists(wanted, "changes") && several)
		fill_changes(comparison, cl_table_add(tables, "changes", "Changes from the first",
		                                      CL_KEYS("policy", "figure")));
	if (cl_lists(wanted, "starved") && several)
		fill_starved(comparison, cl_table_add(tables, "starved", "Starved by a gain",
		                                      CL_KEYS("policy", "by", "group")));
	if (!request->by)
		return 0;
	if (cl_grouping_parse(comparison->pairing.runs.at[0].view, request->by, &grouping, err) < 0)
		return -1;
	struct cl_table *table = cl_table_add(tables, "groups", "Groups, against the first",
	                                      CL_KEYS("policy", "group"));
	for (size_t p = comparison->pairing.policies.count > 1;
	     p < comparison->pairing.policies.count; p++)
		add_groups(comparison, table, p, &grouping, NULL);
	return 0;
}

static int
compare_policies(const struct cl_compared *runs, size_t count,
                 const struct cl_report_request *request, cl_tables *tables, struct cl_notes *notes,
                 struct cl_error *err)
{
	struct comparison comparison = { .request = request, .notes = notes };

	/* Jobs come and go between snapshots, which is no cause for a warning. */
	int result = cl_pair_runs(&comparison.pairing, runs, count,
	                          runs->view.over_time ? notes : NULL, err);
	comparison.values = cl_calloc(count, sizeof(*comparison.values));
	for (size_t i = 0; i < count && result == 0; i++) {
		measure_run(&comparison.pairing.runs.at[i], comparison.values[i]);
		measure_drops(&runs[i].view, runs[0].view.capacity, comparison.values[i]);
	}
	if (result == 0)
		result = fill_tables(&comparison, tables, err);
	free(comparison.values);
	cl_pairing_free(&comparison.pairing);
	return result;
}

int
cl_compare(const struct cl_compared *runs, size_t count, const struct cl_report_request *request,
           cl_tables *tables, struct cl_notes *notes, struct cl_error *err)
{
	const char *const *names = CL_KEYS("totals", "owners", "jobs", "nodes", "policies",
	                                   "changes", "starved", "groups");
	bool snapshots = count == 2 && !runs[0].view.over_time && !runs[1].view.over_time;
	cl_tables unseen = { 0 };

	if (cl_know_names("table", request->tables, names + (snapshots ? 0 : 4), err) < 0 ||
	    (snapshots && cl_compare_snapshots(runs, request, tables, err) < 0))
		return -1;
	if (snapshots && !(runs[0].view.model->jobs.count && runs[1].view.model->jobs.count))
		return 0;
	int result = compare_policies(runs, count, request,
	                              snapshots && request->for_people && !request->tables ? &unseen
	                                                                                   : tables,
	                              notes, err);

	cl_tables_free(&unseen);
	return result;
}
