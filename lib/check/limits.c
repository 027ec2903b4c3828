/* Limits. A limit usage is the jobs that one limit counts together: those alike in its "per"
 * labels. */
#include <inttypes.h>

#include "base/clock.h"
#include "check/sweep.h"

struct limits {
	struct cl_sweep *sweep;
	struct cl_matcher matcher;
	struct cl_map limit_usages;
	struct cl_counts intervals; /* by limit usage and job */
	struct cl_counts on_node;   /* intervals, by limit usage and node */
	struct cl_counts running;   /* jobs, by limit usage */
	struct cl_counts used;      /* these four by limit usage and resource */
	struct cl_counts rate;      /* the amounts of runs that end */
	struct cl_counts ends; /* each of those times its end, or an admitted one times its limit */
	struct cl_counts endless;
	/* What is being charged or judged. */
	const struct cl_limit *limit;
	cl_id limit_usage;
	const struct cl_interval *interval;
	struct cl_text lead;
};

static bool
open_limits(struct cl_sweep *sweep, void *state)
{
	struct limits *limits = state;

	limits->sweep = sweep;
	/* Jobs that a limit counts and does not bind may lawfully take the total past it. */
	CL_EACH (limit, sweep->model->limits)
		cl_matcher_add(&limits->matcher, cl_selector_both(limit->match, limit->binds));
	return sweep->model->limits.count > 0;
}

static bool
covers_node(const struct cl_model *model, const struct cl_limit *limit, cl_id node)
{
	if (node == CL_NONE)
		return !limit->nodes || !limit->nodes->all.count;
	struct cl_subject subject = cl_node_subject(&model->nodes.at[node]);
	return cl_selects(limit->nodes, &subject);
}

/* Sets the limit, limit usage and interval. False if the limit does not count the interval. */
static bool
choose_limit_usage(struct limits *limits, cl_id limit, const struct cl_interval *interval)
{
	struct cl_subject subject = cl_running_subject(cl_interval_job(limits->sweep, interval));

	limits->limit = &limits->sweep->model->limits.at[limit];
	limits->interval = interval;
	if (!covers_node(limits->sweep->model, limits->limit, interval->entry.node))
		return false;
	/* A workload's admission is for its queue alone: limits count its pods. */
	if (interval->entry.node == CL_NONE &&
	    cl_interval_job(limits->sweep, interval)->lifecycle->pod_set.name)
		return false;
	limits->limit_usage = cl_number_key(&limits->limit_usages, cl_pair(CL_NONE - 1, limit));
	CL_EACH (key, limits->limit->per)
		limits->limit_usage = cl_number_key(
			&limits->limit_usages,
			cl_pair(limits->limit_usage, cl_subject_value(&subject, *key)));
	return true;
}

static void
charge_hours(struct limits *limits, uint64_t key, cl_sum change)
{
	const struct cl_interval *interval = limits->interval;
	cl_time limit = cl_interval_job(limits->sweep, interval)->time_limit;
	cl_time end = interval->phase == CL_PAST ? cl_after(interval->when.start, limit)
	                                         : interval->when.end;
	cl_sum product;

	if (!interval->placement)
		end = limit;
	if (end == CL_FOREVER ||
	    __builtin_mul_overflow(change, (cl_sum)end * (1 << 24), &product)) {
		cl_counts_add(&limits->endless, key, change);
		return;
	}
	cl_counts_add(&limits->ends, key, change * end);
	if (interval->placement)
		cl_counts_add(&limits->rate, key, change);
}

static void
charge_limit_usage(void *context, size_t resource, cl_sum change)
{
	struct limits *limits = context;
	uint64_t key = cl_pair(limits->limit_usage, (uint32_t)resource);

	if (resource != CL_NODES && cl_amount_or(limits->limit->max, resource, -1) >= 0)
		cl_counts_add(&limits->used, key, change);
	if (cl_amount_or(limits->limit->max_hours, resource, -1) >= 0)
		charge_hours(limits, key, change);
}

/* Counts an interval in or out, and says whether it was the first in or the last out. */
static bool
crosses_zero(struct cl_counts *counts, uint64_t key, int sign)
{
	return cl_counts_add(counts, key, sign) == (sign > 0);
}

static void
count_limits(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	struct limits *limits = state;
	cl_ids matches = cl_matcher_find(&limits->matcher, endpoint->job);
	cl_id node = endpoint->interval->entry.node;

	CL_EACH (match, matches) {
		struct cl_endpoint here = *endpoint;

		if (!choose_limit_usage(limits, *match, endpoint->interval))
			continue;
		here.toggles_job = crosses_zero(
			&limits->intervals, cl_pair(limits->limit_usage, endpoint->interval->job),
			endpoint->sign);
		cl_counts_add(&limits->running, limits->limit_usage,
		              here.toggles_job ? endpoint->sign : 0);
		cl_each_charge(&here, charge_limit_usage, limits);
		if (endpoint->toggles_node)
			charge_limit_usage(limits, CL_NODES, endpoint->sign * CL_UNIT);
		if (node != CL_NONE && cl_amount_or(limits->limit->max, CL_NODES, -1) >= 0 &&
		    crosses_zero(&limits->on_node, cl_pair(limits->limit_usage, node),
		                 endpoint->sign))
			cl_counts_add(&limits->used, cl_pair(limits->limit_usage, CL_NODES),
			              endpoint->sign * CL_UNIT);
	}
}

/* "its jobs", with the labels that set the limit usage apart, and then the verb. */
static const char *
name_limit_usage(struct limits *limits, const char *verb)
{
	struct cl_subject subject =
		cl_running_subject(cl_interval_job(limits->sweep, limits->interval));

	cl_text_clear(&limits->lead);
	cl_text_puts(&limits->lead, "its jobs");
	CL_EACH (key, limits->limit->per)
		cl_text_printf(&limits->lead, "%s%s=%s",
		               key == limits->limit->per.at ? " with " : ",", cl_name(*key),
		               cl_name(cl_subject_value(&subject, *key)));
	cl_text_printf(&limits->lead, " %s", verb);
	return limits->lead.at;
}

static struct cl_fault
limit_usage_fault(const struct limits *limits, const char *rule, size_t resource)
{
	return (struct cl_fault){ "limit", limits->limit->name, rule,
		                  cl_pair(limits->limit_usage, (uint32_t)resource), false };
}

static void
judge_hours(struct limits *limits, size_t resource, cl_qty most)
{
	uint64_t key = cl_pair(limits->limit_usage, (uint32_t)resource);
	struct cl_fault fault = limit_usage_fault(limits, "max_hours", resource);
	cl_sum left = cl_counts_get(&limits->ends, key) -
	              cl_counts_get(&limits->rate, key) * limits->sweep->time;

	if (cl_counts_get(&limits->endless, key) > 0)
		cl_fault(limits->sweep, limits->interval, fault, "%s %s with no time limit",
		         name_limit_usage(limits, "hold"), cl_resource_name(resource));
	else if (left > (cl_sum)most * CL_HOUR)
		cl_fault_amount(limits->sweep, limits->interval, fault, resource,
		                name_limit_usage(limits, "have still to use, in hours,"),
		                (left + CL_HOUR - 1) / CL_HOUR, "its max_hours", most);
}

static void
judge_resource(void *context, size_t resource, cl_sum change)
{
	struct limits *limits = context;
	cl_qty most = cl_amount_or(limits->limit->max, resource, CL_UNLIMITED);
	cl_qty hours = cl_amount_or(limits->limit->max_hours, resource, CL_UNLIMITED);
	cl_sum used =
		cl_counts_get(&limits->used, cl_pair(limits->limit_usage, (uint32_t)resource));

	if (most != CL_UNLIMITED && used > most)
		cl_fault_amount(limits->sweep, limits->interval,
		                limit_usage_fault(limits, "max", resource), resource,
		                name_limit_usage(limits, "hold"), used, "its max", most);
	if (hours != CL_UNLIMITED)
		judge_hours(limits, resource, hours);
}

/* An admitted job may yet share the nodes of the others, so only its own need is certain. */
static void
judge_admitted_nodes(struct limits *limits, const struct cl_job *job)
{
	cl_qty most = cl_amount_or(limits->limit->max, CL_NODES, CL_UNLIMITED);
	cl_sum need = (cl_sum)cl_nodes_at_least(job, limits->interval->entry.tasks) * CL_UNIT;

	if (most != CL_UNLIMITED && need > most)
		cl_fault_amount(limits->sweep, limits->interval,
		                limit_usage_fault(limits, "max", CL_NODES), CL_NODES,
		                name_limit_usage(limits, "need"), need, "its max", most);
}

/* The tasks and distinct nodes of the interval's whole placement that the limit covers. */
static void
measure_job(const struct limits *limits, int64_t *tasks, int64_t *nodes)
{
	struct cl_map seen = { 0 };

	*tasks = 0;
	if (!limits->interval->placement &&
	    covers_node(limits->sweep->model, limits->limit, CL_NONE))
		*tasks = limits->interval->entry.tasks;
	if (limits->interval->placement)
		CL_EACH (entry, *limits->interval->placement)
			if (covers_node(limits->sweep->model, limits->limit, entry->node)) {
				*tasks += entry->tasks;
				cl_map_put(&seen, entry->node);
			}
	*nodes = limits->interval->placement
	                 ? (int64_t)seen.count
	                 : cl_nodes_at_least(cl_interval_job(limits->sweep, limits->interval),
	                                     *tasks);
	cl_map_free(&seen);
}

static cl_sum
amount_held(const struct cl_job *job, size_t resource, int64_t tasks, int64_t nodes)
{
	cl_qty each = cl_task_amount(job->request, resource);

	return (cl_sum)tasks * (resource == CL_PODS && !each ? CL_UNIT : each) +
	       (cl_sum)nodes * cl_amount_or(job->request->node_requests, resource,
	                                    resource == CL_NODES ? CL_UNIT : 0);
}

static void
judge_job_size(struct limits *limits, const struct cl_job *job)
{
	int64_t tasks, nodes;

	measure_job(limits, &tasks, &nodes);
	CL_EACH (most, limits->limit->max_per_job) {
		size_t resource = most->resource;
		cl_sum used = amount_held(job, resource, tasks, nodes) +
		              cl_amount_or(job->request->charges, resource, 0);

		if (!tasks || most->value == CL_UNLIMITED || used <= most->value)
			continue;
		cl_text_clear(&limits->lead);
		cl_text_printf(&limits->lead, "under limit %s it holds",
		               cl_name(limits->limit->name));
		cl_fault_amount(limits->sweep, limits->interval,
		                cl_job_fault(job, "max_per_job",
		                             cl_pair(limits->limit->name, (uint32_t)resource)),
		                resource, limits->lead.at, used, "a max_per_job", most->value);
	}
}

static void
judge_node_share(struct limits *limits, const struct cl_job *job)
{
	const struct cl_interval *interval = limits->interval;
	int64_t tasks = interval->placement ? 0 : 1;

	if (interval->placement)
		CL_EACH (entry, *interval->placement)
			tasks += entry->node == interval->entry.node ? entry->tasks : 0;
	CL_EACH (most, limits->limit->max_per_node) {
		cl_sum used = amount_held(job, most->resource, tasks, 1);

		if (most->value == CL_UNLIMITED || used <= most->value)
			continue;
		cl_text_clear(&limits->lead);
		cl_text_printf(&limits->lead, "under limit %s one node's share holds",
		               cl_name(limits->limit->name));
		cl_fault_amount(
			limits->sweep, interval,
			cl_job_fault(job, "max_per_node",
		                     cl_pair(limits->limit->name, (uint32_t)most->resource)),
			most->resource, limits->lead.at, used, "a max_per_node", most->value);
	}
}

static void
judge_minimum(struct limits *limits, const struct cl_job *job)
{
	int64_t most = job->constraints->max_per_node,
		fewest = most ? (job->tasks + most - 1) / most : 1;

	CL_EACH (least, limits->limit->min_per_job) {
		size_t resource = least->resource;
		cl_sum asked = amount_held(job, resource, job->tasks,
		                           resource == CL_NODES ? job->tasks : fewest) +
		               cl_amount_or(job->request->charges, resource, 0);

		if (asked < least->value)
			cl_fault(limits->sweep, limits->interval,
			         cl_job_fault(job, "min_per_job",
			                      cl_pair(limits->limit->name, (uint32_t)resource)),
			         "it asks for less %s than the min_per_job of limit %s",
			         cl_resource_name(resource), cl_name(limits->limit->name));
	}
}

static void
judge_time(struct limits *limits, const struct cl_job *job)
{
	if (job->time_limit <= limits->limit->max_time)
		return;
	struct cl_text *words =
		cl_fault_begin(limits->sweep, cl_job_fault(job, "max_time", limits->limit->name));
	if (!words)
		return;
	cl_text_puts(words, "its time limit is ");
	cl_text_duration(words, job->time_limit);
	cl_text_printf(words, ", and limit %s allows ", cl_name(limits->limit->name));
	cl_text_duration(words, limits->limit->max_time);
	cl_fault_end(limits->sweep, limits->interval);
}

static void
judge_limits(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	struct cl_endpoint whole = { interval, cl_interval_job(sweep, interval), 1, true, true };
	struct limits *limits = state;
	cl_ids matches = cl_matcher_find(&limits->matcher, whole.job);

	CL_EACH (match, matches) {
		bool counted = choose_limit_usage(limits, *match, interval);
		int64_t running = (int64_t)cl_counts_get(&limits->running, limits->limit_usage);

		if (interval->leads && limits->limit->max_per_job.count)
			judge_job_size(limits, whole.job);
		if (!counted)
			continue;
		cl_doubt_unmodelled(sweep, "limit", limits->limit->name, limits->limit->unmodelled);
		judge_time(limits, whole.job);
		judge_node_share(limits, whole.job);
		judge_minimum(limits, whole.job);
		if (running > limits->limit->max_running)
			cl_fault(sweep, interval, limit_usage_fault(limits, "max_running", 0),
			         "%s %" PRId64 ", and it allows %" PRId64,
			         name_limit_usage(limits, "number"), running,
			         limits->limit->max_running);
		cl_each_charge(&whole, judge_resource, limits);
		if (interval->placement)
			judge_resource(limits, CL_NODES, CL_UNIT);
		else
			judge_admitted_nodes(limits, whole.job);
	}
}

static void
close_limits(void *state)
{
	struct limits *limits = state;
	struct cl_counts *all[] = { &limits->intervals, &limits->on_node, &limits->running,
		                    &limits->used,      &limits->rate,    &limits->ends,
		                    &limits->endless };

	for (size_t i = 0; i < CL_COUNT(all); i++)
		cl_counts_free(all[i]);
	cl_matcher_free(&limits->matcher);
	cl_map_free(&limits->limit_usages);
	cl_text_free(&limits->lead);
}

const struct cl_part cl_limit_part = {
	.state_size = sizeof(struct limits),
	.open = open_limits,
	.count = count_limits,
	.judge = judge_limits,
	.close = close_limits,
};
