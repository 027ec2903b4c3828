/* Limit records, as far as they can be judged without knowing the node. */
#include "ledger/peaks.h"
#include "rules/quota_or_limit.h"
#include "rules/reservation.h"

static void
check_per_job(struct cl_quota_check *check, cl_id id, const struct cl_limit *limit)
{
	const struct cl_job *job = check->query->job;

	if (job->time_limit > limit->max_time)
		cl_cap_tasks(check, 0,
		             (struct cl_cause){ .kind = CL_OVER_MAX_TIME,
		                                .subject = cl_pair(id, CL_NONE),
		                                .need = job->time_limit,
		                                .have = limit->max_time });
	CL_EACH (most, limit->max_per_job) {
		struct cl_demand demand = cl_demand_of(job->request, most->resource);
		cl_sum held = demand.per_task * check->held.tasks +
		              demand.per_node * check->held.nodes +
		              (check->held.tasks ? demand.once : 0);

		if (most->value != CL_UNLIMITED)
			cl_cap_tasks(
				check, cl_tasks_within(check, demand, most->value - held),
				(struct cl_cause){ .kind = CL_OVER_MAX_PER_JOB,
			                           .subject = cl_pair(id, (cl_id)most->resource),
			                           .need = held +
			                                   cl_added_use(check, demand, check->want),
			                           .have = most->value });
	}
}

/* Without a node, only a job whose single task is too large is refused. */
static void
check_per_node(struct cl_quota_check *check, cl_id id, const struct cl_limit *limit)
{
	int64_t tasks = check->node == CL_NONE ? 1 : check->on_node + check->want;

	CL_EACH (most, limit->max_per_node) {
		struct cl_demand demand = cl_demand_of(check->query->job->request, most->resource);
		cl_sum left = most->value - demand.per_node - demand.per_task * check->on_node;
		cl_sum max_tasks = left < demand.per_task ? 0
		                   : check->node == CL_NONE || !demand.per_task
		                           ? CL_ANY_TASKS
		                           : left / demand.per_task;

		if (most->value != CL_UNLIMITED)
			cl_cap_tasks(check, (int32_t)CL_MIN(max_tasks, CL_ANY_TASKS),
			             (struct cl_cause){
					     .kind = CL_OVER_MAX_PER_NODE,
					     .subject = cl_pair(id, (cl_id)most->resource),
					     .need = demand.per_node + demand.per_task * tasks,
					     .have = most->value });
	}
}

/* It judges what the job asks for, so that the answer does not depend on where that goes. */
static void
check_minimum(struct cl_quota_check *check, cl_id id, const struct cl_limit *limit)
{
	const struct cl_job *job = check->query->job;

	CL_EACH (least, limit->min_per_job) {
		cl_sum asked = least->resource == CL_NODES
		                       ? (cl_sum)job->tasks * CL_UNIT
		                       : cl_least_charge(job, least->resource, job->tasks);

		if (asked < least->value)
			cl_cap_tasks(
				check, 0,
				(struct cl_cause){ .kind = CL_UNDER_MIN_PER_JOB,
			                           .subject = cl_pair(id, (cl_id)least->resource),
			                           .need = least->value,
			                           .have = asked });
	}
}

/* The nodes that a job may still add: those that the limit usage already uses cost nothing. */
static cl_sum
nodes_left(const struct cl_quota_check *check, cl_id limit_usage, cl_sum most, cl_sum used)
{
	if (check->node != CL_NONE)
		return cl_limit_usage_uses_node(check->query->ledger, limit_usage, check->node)
		               ? CL_PLENTY
		               : most - used;
	if (check->query->job->constraints->exclusive)
		return most - used;
	return CL_MAX(most, used) - check->held.nodes * CL_UNIT;
}

static void
check_totals(struct cl_quota_check *check, cl_id id, const struct cl_limit *limit)
{
	const struct cl_limit_usage *limit_usage = cl_limit_usage_at(check->query->ledger, id);

	if (!check->held.tasks && limit_usage->running >= limit->max_running)
		cl_cap_tasks(
			check, 0,
			(struct cl_cause){ .kind = CL_OVER_MAX_RUNNING,
		                           .subject = cl_pair(limit_usage->limit, CL_NONE),
		                           .need = 1,
		                           .have = limit->max_running - limit_usage->running });
	for (size_t i = 0; i < limit->max.count; i++) {
		struct cl_amount most = limit->max.at[i];
		cl_sum left = most.resource == CL_NODES
		                      ? nodes_left(check, id, most.value, limit_usage->used[i])
		                      : most.value - limit_usage->used[i];

		if (most.value != CL_UNLIMITED)
			cl_cap_by_amount(check,
			                 cl_demand_of(check->query->job->request, most.resource),
			                 left, CL_OVER_MAX,
			                 cl_pair(limit_usage->limit, (cl_id)most.resource));
	}
}

static void
check_reserved(struct cl_quota_check *check, cl_id id, const struct cl_limit *limit)
{
	CL_EACH (charge, check->query->job->request->charges) {
		cl_qty most = cl_amount_or(limit->max, charge->resource, CL_UNLIMITED);

		if (most != CL_UNLIMITED)
			cl_cap_by_amount(
				check, (struct cl_demand){ .once = charge->value },
				cl_unreserved(check->query, CL_NONE, charge->resource, most).amount,
				CL_OVER_MAX, cl_pair(id, (cl_id)charge->resource));
	}
}

/* Rounded up, and CL_PLENTY for a job that never ends. */
static cl_sum
in_hours(cl_sum amount, cl_time length)
{
	cl_sum product;

	if (length == CL_FOREVER || __builtin_mul_overflow(amount, length, &product))
		return CL_PLENTY;
	return product / CL_HOUR + (product % CL_HOUR > 0);
}

static void
check_hours(struct cl_quota_check *check, const struct cl_limit_usage *limit_usage, cl_time instant)
{
	const struct cl_limit *limit = cl_limit_at(check->query->ledger, limit_usage->limit);
	cl_time end = cl_after(check->query->window.span.start, check->query->job->time_limit);
	cl_time length = end == CL_FOREVER ? end : end - instant;

	for (size_t i = 0; i < limit->max_hours.count && length > 0; i++) {
		struct cl_amount most = limit->max_hours.at[i];
		struct cl_demand demand = cl_demand_of(check->query->job->request, most.resource);
		cl_sum left = CL_MAX(0, (cl_sum)most.value * CL_HOUR -
		                                cl_hours_left(&limit_usage->hours[i], instant));

		if (most.value != CL_UNLIMITED)
			cl_cap_tasks(check,
			             cl_tasks_within(check, demand,
			                             end == CL_FOREVER ? 0 : left / length),
			             (struct cl_cause){ .kind = CL_OVER_MAX_HOURS,
			                                .subject = cl_pair(limit_usage->limit,
			                                                   (cl_id)most.resource),
			                                .need = in_hours(cl_added_use(check, demand,
			                                                              check->want),
			                                                 length),
			                                .have = left / CL_HOUR });
	}
}

int32_t
cl_limit_max_tasks(const struct cl_query *query, cl_id id, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_limit_usage *limit_usage = cl_limit_usage_at(query->ledger, id);
	const struct cl_limit *limit = cl_limit_at(query->ledger, limit_usage->limit);
	struct cl_quota_check check = cl_quota_check_open(query, id, node, want, why);

	check_per_job(&check, limit_usage->limit, limit);
	check_per_node(&check, limit_usage->limit, limit);
	check_minimum(&check, limit_usage->limit, limit);
	if (limit->max_running == CL_UNLIMITED && !limit->max.count && !limit->max_hours.count)
		return check.max_tasks;
	for (struct cl_peaks peaks = cl_limit_usage_peaks(query->ledger, id, query->window);
	     cl_next_peak(&peaks);) {
		check_totals(&check, id, limit);
		check_hours(&check, limit_usage, peaks.instant);
		if (check.max_tasks <= 0 && !why)
			cl_skip_peaks(&peaks);
	}
	if (query->ledger->model->reservations.count && cl_limit_is_general(limit))
		check_reserved(&check, limit_usage->limit, limit);
	return check.max_tasks;
}

static bool
applies(const struct cl_query *query)
{
	return query->ledger->model->limits.count &&
	       cl_limit_usages_of(query->ledger, query->id).count;
}

/* Whether the limit usage binds the job on every node that it may use. */
static bool
is_inescapable(const struct cl_query *query, cl_id id)
{
	const struct cl_limit_usage *limit_usage = cl_limit_usage_at(query->ledger, id);

	return cl_limit_usage_binds(query->ledger, id, query->id) &&
	       (cl_limit_usage_confines(query->ledger, limit_usage, query->id) ||
	        cl_limit_usage_covers(query->ledger, limit_usage, query->allowed));
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_submit_refusal *refusal = cl_submit_refusal(query->ledger, query->id);
	cl_ids limit_usages = cl_limit_usages_of(query->ledger, query->id);
	int32_t least = refusal ? 0 : CL_ANY_TASKS;

	if (refusal)
		cl_refuse(why,
		          refusal->resource == CL_NONE ? CL_OVER_MAX_SUBMITTED
		                                       : CL_OVER_MAX_REQUESTED,
		          cl_pair(refusal->limit, refusal->resource), refusal->need, refusal->have);
	CL_EACH (limit_usage, limit_usages)
		if ((least || why) && is_inescapable(query, *limit_usage)) {
			int32_t here = cl_limit_max_tasks(query, *limit_usage, node, want, why);

			least = CL_MIN(least, here);
		}
	return least;
}

const struct cl_rule cl_limit_rule = {
	.name = "limit",
	.code = CL_LIMIT,
	.in_play = cl_any_quota_or_limit,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = cl_describe_shortfall,
};
