/* Tables of groups of jobs: tenants, sizes, classes, and whatever --by names. */
#include "report/sections.h"

static void
put_counts(const struct cl_report *report, struct cl_table *table, const struct cl_metrics *group)
{
	const int64_t *in = group->in_state;
	int64_t waiting = in[CL_QUEUED] + in[CL_ADMITTED];
	bool past = report->view->over_time;

	cl_put_count(table, "jobs", cl_shown_if(past), group->jobs);
	cl_put_count(table, "running", cl_shown_if(!past), in[CL_RUNNING] + in[CL_EVICTING]);
	cl_put_count(table, "assigned", cl_shown_if(in[CL_ASSIGNED]), in[CL_ASSIGNED]);
	cl_put_count(table, "waiting", cl_shown_if(waiting), waiting);
	cl_put_count(table, "completed", CL_FOR_PROGRAMS, in[CL_COMPLETED]);
	cl_put_count(table, "failed", CL_FOR_PROGRAMS, in[CL_FAILED]);
	cl_put_count(table, "cancelled", CL_FOR_PROGRAMS, in[CL_CANCELLED]);
	cl_put_count(table, "rejected", cl_shown_if(in[CL_REJECTED]), in[CL_REJECTED]);
}

static void
put_use(const struct cl_report *report, struct cl_table *table, const struct cl_metrics *group,
        bool is_period)
{
	const struct cl_view *view = report->view;

	for (size_t i = 0; i < view->used.count; i++) {
		const struct cl_resource_use *use = &group->use[i];
		cl_id resource = view->used.at[i];
		bool common = i < view->shown;

		if (view->over_time && (common || use->hours > 0))
			cl_put_amount(table, "hours", cl_shown_if(resource == view->main), resource,
			              cl_thousandths(use->hours));
		if (!view->over_time && (common || use->allocated))
			cl_put_amount(table, "requested", cl_shown_if(common), resource,
			              use->allocated);
		if (use->has_limits)
			cl_put_amount(table, "limits", CL_FOR_PROGRAMS, resource, use->limits);
		if (use->has_usage) {
			cl_put_amount(table, "usage", CL_FOR_PROGRAMS, resource, use->usage);
			cl_put_amount(table, "idle", CL_FOR_PROGRAMS, resource, use->idle);
		}
	}
	for (size_t i = 0; is_period && i < view->used.count; i++)
		cl_put_by_resource(table, "utilisation",
		                   cl_shown_if(view->used.at[i] == view->main), CL_AS_SHARE,
		                   view->used.at[i], cl_utilisation(view, group, i));
	cl_put_real(table, "dominant_share", cl_shown_if(!is_period), CL_AS_SHARE,
	            group->dominant_share);
	if (group->dominant != CL_NONE)
		cl_put_text(table, "dominant_resource", CL_FOR_PROGRAMS,
		            cl_resource_name(group->dominant));
}

static void
put_waits(const struct cl_report *report, struct cl_table *table, const struct cl_metrics *group,
          bool is_period)
{
	const struct cl_distribution *times = group->times;
	enum cl_audience past = cl_shown_if(report->view->over_time);
	const enum cl_audience programs = CL_FOR_PROGRAMS;

	cl_put_real(table, "mean_wait", past, CL_AS_SECONDS, times[CL_WAIT].mean);
	cl_put_real(table, "p50_wait", programs, CL_AS_SECONDS, times[CL_WAIT].p50);
	cl_put_real(table, "p95_wait", past, CL_AS_SECONDS, times[CL_WAIT].p95);
	cl_put_real(table, "p99_wait", programs, CL_AS_SECONDS, times[CL_WAIT].p99);
	cl_put_real(table, "max_wait", programs, CL_AS_SECONDS, times[CL_WAIT].max);
	cl_put_real(table, "oldest_wait", cl_shown_if(!is_period), CL_AS_SECONDS,
	            report->view->over_time ? times[CL_ELIGIBLE_WAIT].max : group->oldest_waiting);
	cl_put_real(table, "mean_slowdown", is_period ? programs : past, CL_AS_NUMBER,
	            times[CL_SLOWDOWN].mean);
	cl_put_real(table, "p95_slowdown", programs, CL_AS_NUMBER, times[CL_SLOWDOWN].p95);
	cl_put_real(table, "mean_to_admission", programs, CL_AS_SECONDS,
	            times[CL_TO_ADMISSION].mean);
	cl_put_real(table, "mean_to_readiness", programs, CL_AS_SECONDS,
	            times[CL_TO_READINESS].mean);
}

/* A period on its own is a report on the whole cluster. */
static void
put_period(const struct cl_view *view, struct cl_table *table)
{
	cl_put_time(table, "from", CL_FOR_PROGRAMS, CL_AS_INSTANT, view->span.start);
	cl_put_time(table, "until", CL_FOR_PROGRAMS, CL_AS_INSTANT, view->span.end);
	if (view->priced)
		cl_put_real(table, "cost_of_nodes", CL_FOR_ALL, CL_AS_NUMBER,
		            cl_node_costs(view, NULL, CL_IDS(view->nodes)).all);
}

static void
put_group(const struct cl_report *whole, struct cl_table *table, const struct cl_group *group)
{
	bool is_period = cl_period_named(table->keys[0]) && table->key_count == 1;
	bool is_part = group->when.start != CL_UNSET || group->when.end != CL_FOREVER;
	struct cl_view part = is_part ? cl_view_during(whole->view, group->when) : *whole->view;
	const struct cl_view *view = &part;
	const struct cl_report *report =
		&(struct cl_report){ .view = view, .request = whole->request };
	struct cl_metrics metrics;
	struct cl_waste waste;

	cl_metrics_open(&metrics, view, CL_IDS(group->members));
	cl_row_add(table, group->values)->weight =
		isnan(metrics.dominant_share) ? (double)metrics.jobs : metrics.dominant_share;
	put_counts(report, table, &metrics);
	put_use(report, table, &metrics, is_period);
	put_waits(report, table, &metrics, is_period);
	cl_put_count(table, "evictions", cl_shown_if(metrics.evictions), metrics.evictions);
	cl_put_real(table, "lost_work", CL_FOR_PROGRAMS, CL_AS_SECONDS, metrics.lost);
	cl_put_count(table, "missed_deadlines", cl_shown_if(metrics.missed_deadlines),
	             metrics.missed_deadlines);
	if (view->priced) {
		cl_put_real(table, "cost", cl_shown_if(view->over_time), CL_AS_NUMBER,
		            metrics.cost);
		if (!view->over_time)
			cl_put_real(table, "cost_per_hour", CL_FOR_PROGRAMS, CL_AS_NUMBER,
			            metrics.cost_per_hour);
		cl_put_real(
			table, "cost_per_month",
			cl_shown_if(!view->over_time ||
		                    (!is_part && cl_hours(view->span) >= CL_MONTH_HOURS)),
			CL_AS_NUMBER,
			cl_per_month(view, view->over_time ? metrics.cost : metrics.cost_per_hour));
	}
	if (is_period)
		put_period(view, table);
	cl_waste_open(&waste, view, CL_IDS(group->members));
	cl_put_waste(view, table, &waste, cl_shown_if(whole->request->by));
	cl_waste_close(&waste);
	cl_metrics_close(&metrics);
	if (is_part)
		free(part.capacity_hours);
}

void
cl_fill_job_groups(const struct cl_report *report, struct cl_table *table,
                   struct cl_grouping grouping)
{
	cl_groups groups = cl_group_jobs(report->view, &grouping, report->jobs);

	CL_EACH (group, groups)
		put_group(report, table, group);
	table->whole = cl_period_key(&grouping);
	table->dull = groups.count < 2;
	cl_groups_free(&groups);
}

static void
put_tenant_record(struct cl_table *table, const struct cl_model *model, cl_id id)
{
	const struct cl_tenant *tenant = &model->tenants.at[id];

	if (tenant->parent != CL_NONE)
		cl_put_text(table, "parent", CL_FOR_PROGRAMS,
		            cl_name(model->tenants.at[tenant->parent].name));
	cl_put_real(table, "weight", cl_shown_if(tenant->weight != CL_UNIT), CL_AS_NUMBER,
	            (double)tenant->weight / CL_UNIT);
	CL_EACH (amount, tenant->quota.quota.listed)
		if (amount->value != CL_UNLIMITED)
			cl_put_amount(table, "quota", CL_FOR_PROGRAMS, amount->resource,
			              amount->value);
}

void
cl_fill_tenants(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_model *model = report->view->model;
	struct cl_grouping grouping = report->request->for_people
	                                      ? cl_grouping_by_owner(report->view)
	                                      : cl_grouping_by("tenant");
	cl_groups groups = cl_group_jobs(report->view, &grouping, report->jobs);

	table->dull = !CL_ANY(group, groups, *group->values[0]);
	CL_EACH (group, groups) {
		cl_id id = cl_model_find(model, CL_KIND_TENANT, cl_sym_find(group->values[0]));

		put_group(report, table, group);
		if (id != CL_NONE)
			put_tenant_record(table, model, id);
	}
	cl_groups_free(&groups);
}

void
cl_fill_sizes(const struct cl_report *report, struct cl_table *table)
{
	cl_fill_job_groups(report, table, cl_grouping_by("size"));
}

void
cl_fill_workloads(const struct cl_report *report, struct cl_table *table)
{
	if (!report->view->over_time &&
	    CL_ANY(job, report->view->model->jobs,
	           job->lifecycle->controller || job->lifecycle->kube_owner))
		cl_fill_job_groups(report, table, cl_grouping_by("workload"));
}

void
cl_fill_partitions(const struct cl_report *report, struct cl_table *table)
{
	if (report->view->terms.system == CL_SLURM)
		cl_fill_job_groups(report, table, cl_grouping_by("partition"));
}

void
cl_fill_months(const struct cl_report *report, struct cl_table *table)
{
	if (report->view->over_time && cl_hours(report->view->span) < 1000 * CL_MONTH_HOURS)
		cl_fill_job_groups(report, table, cl_grouping_by("month"));
}

void
cl_fill_qos_classes(const struct cl_report *report, struct cl_table *table)
{
	CL_EACH (id, report->jobs) {
		const struct cl_lifecycle *lifecycle = report->view->model->jobs.at[*id].lifecycle;

		if (lifecycle->qos_class || lifecycle->limits.count) {
			cl_fill_job_groups(report, table, cl_grouping_by("qos_class"));
			return;
		}
	}
}

/* 1 when all are equal, and 1/n when one has everything. */
static double
jain_index(const cl_sample *sample)
{
	double sum = 0, squares = 0;

	CL_EACH (value, *sample) {
		sum += *value;
		squares += *value * *value;
	}
	return squares > 0 ? sum * sum / squares / (double)sample->count : NAN;
}

struct cl_jain_indexes
cl_fairness_of(const struct cl_view *view, cl_ids jobs)
{
	struct cl_grouping grouping = cl_grouping_by("tenant");
	cl_groups groups = cl_group_jobs(view, &grouping, jobs);
	struct cl_jain_indexes fairness = { .tenants = groups.count, .longest_mean_wait = NAN };
	cl_sample shares = { 0 }, slowdowns = { 0 };

	CL_EACH (group, groups) {
		cl_id id =
			cl_model_find(view->model, CL_KIND_TENANT, cl_sym_find(group->values[0]));
		cl_qty weight = id == CL_NONE ? CL_UNIT : view->model->tenants.at[id].weight;
		struct cl_metrics metrics;

		cl_metrics_open(&metrics, view, CL_IDS(group->members));
		if (weight > 0 && !isnan(metrics.dominant_share))
			CL_PUSH(shares, metrics.dominant_share * CL_UNIT / (double)weight);
		if (metrics.times[CL_SLOWDOWN].count)
			CL_PUSH(slowdowns, metrics.times[CL_SLOWDOWN].mean);
		if (metrics.times[CL_WAIT].count &&
		    !(metrics.times[CL_WAIT].mean <= fairness.longest_mean_wait)) {
			fairness.longest_mean_wait = metrics.times[CL_WAIT].mean;
			fairness.worst_served = group->values[0];
		}
		cl_metrics_close(&metrics);
	}
	fairness.of_shares = jain_index(&shares);
	fairness.of_slowdowns = jain_index(&slowdowns);
	CL_VEC_FREE(shares);
	CL_VEC_FREE(slowdowns);
	cl_groups_free(&groups);
	return fairness;
}

void
cl_fill_fairness(const struct cl_report *report, struct cl_table *table)
{
	struct cl_jain_indexes fairness = cl_fairness_of(report->view, report->jobs);

	table->dull = fairness.tenants < 2;
	table->note = "Jain's index is 1 when all tenants fare alike, and 1/tenants at worst.";
	cl_put_count(table, "tenants", CL_FOR_ALL, (int64_t)fairness.tenants);
	cl_put_real(table, "index_of_shares", CL_FOR_ALL, CL_AS_NUMBER, fairness.of_shares);
	cl_put_real(table, "index_of_slowdowns", CL_FOR_ALL, CL_AS_NUMBER, fairness.of_slowdowns);
	cl_put_text(table, "worst_served", CL_FOR_ALL, fairness.worst_served);
	cl_put_real(table, "its_mean_wait", CL_FOR_ALL, CL_AS_SECONDS, fairness.longest_mean_wait);
}
