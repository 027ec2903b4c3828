/* A cheap reason not to search: what a limit or a quota has left is too little for the job. */
#include "ledger/peaks.h"
#include "place/placer.h"
#include "rules/quota_or_limit.h"

static int64_t
clamp(cl_sum amount)
{
	return (int64_t)CL_MIN(CL_MAX(amount, 0), INT64_MAX);
}

static bool
is_short(const cl_ledger *ledger, struct cl_cached_free *cached, cl_sum left, cl_sum need,
         struct cl_skip_hint *skip_hint)
{
	if (clamp(need) <= clamp(left))
		return false;
	if (!skip_hint)
		return true;
	*cached = (struct cl_cached_free){ ledger->version, clamp(left), true };
	*skip_hint = (struct cl_skip_hint){ cached, clamp(need) };
	return true;
}

static bool
is_at_limit(cl_ledger *ledger, cl_id id, cl_id limit_usage, int32_t tasks,
            struct cl_skip_hint *skip_hint)
{
	const struct cl_limit_usage *usage = cl_limit_usage_at(ledger, limit_usage);
	const struct cl_limit *limit = cl_limit_at(ledger, usage->limit);
	bool is_full = is_short(ledger, usage->left, (cl_sum)limit->max_running - usage->running, 1,
	                        skip_hint);

	for (size_t i = 0; !is_full && i < limit->max.count; i++) {
		struct cl_amount most = limit->max.at[i];

		is_full = most.resource != CL_NODES && most.value != CL_UNLIMITED &&
		          is_short(ledger, &usage->left[i + 1], most.value - usage->used[i],
		                   cl_least_charge(cl_job_at(ledger, id), most.resource, tasks),
		                   skip_hint);
	}
	return is_full && cl_limit_usage_binds(ledger, limit_usage, id) &&
	       cl_limit_usage_confines(ledger, usage, id);
}

static bool
is_at_quota(cl_ledger *ledger, cl_id job, cl_id id, int32_t tasks, struct cl_skip_hint *skip_hint)
{
	const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, id);
	cl_sum need = cl_least_quota_charge(cl_job_at(ledger, job), quota_node->resource, tasks);
	cl_id binding;

	return need && !quota_node->flavor &&
	       is_short(ledger, cl_quota_node_left(ledger, id),
	                cl_quota_node_available(ledger, id, CL_AS_HELD, &binding), need, skip_hint);
}

/* An admission has paid for a job already. */
static bool
pays_alone(const struct cl_job *job)
{
	return job->state == CL_QUEUED && job->gang == CL_NONE && !job->lifecycle->pod_set.name;
}

static bool
is_at_any_quota(cl_ledger *ledger, cl_id job, int32_t tasks, struct cl_skip_hint *skip_hint)
{
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, cl_tenant_of(ledger, job));

	return CL_ANY(quota_node, quota_nodes,
	              is_at_quota(ledger, job, *quota_node, tasks, skip_hint));
}

bool
cl_is_capped(cl_ledger *ledger, cl_id id, struct cl_skip_hint *skip_hint)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!pays_alone(job))
		return false;
	int32_t tasks = CL_MAX(cl_job_least(ledger->model, job), 1);
	cl_ids limit_usages = cl_limit_usages_of(ledger, id);

	return CL_ANY(usage, limit_usages, is_at_limit(ledger, id, *usage, tasks, skip_hint)) ||
	       (job->owner->tenant && cl_has_quotas(ledger) &&
	        is_at_any_quota(ledger, id, tasks, skip_hint));
}

struct cap {
	cl_ledger *ledger;
	cl_id job, limit_usage; /* CL_NONE stands for the quotas */
	int32_t tasks;
};

static bool
is_full(void *context)
{
	const struct cap *cap = context;

	return cap->limit_usage == CL_NONE
	               ? is_at_any_quota(cap->ledger, cap->job, cap->tasks, NULL)
	               : is_at_limit(cap->ledger, cap->job, cap->limit_usage, cap->tasks, NULL);
}

cl_time
cl_uncapped_start(cl_ledger *ledger, cl_id id, cl_time from, cl_time before)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cap cap = { ledger, id, CL_NONE, CL_MAX(cl_job_least(ledger->model, job), 1) };
	cl_time length = CL_MAX(cl_expected_run(job), 1);
	cl_ids limit_usages = cl_limit_usages_of(ledger, id);
	cl_id tenant = cl_tenant_of(ledger, id);

	if (!CL_CACHING || !pays_alone(job))
		return from;
	if (from < before && cl_quota_nodes_of(ledger, tenant).count)
		from = cl_first_lull(
			cl_tenant_peaks(ledger, tenant, cl_window_at(ledger, id, from)), length,
			before, is_full, &cap);
	for (size_t i = 0; i < limit_usages.count && from < before; i++) {
		cap.limit_usage = limit_usages.at[i];
		from = cl_first_lull(cl_limit_usage_peaks(ledger, cap.limit_usage,
		                                          cl_window_at(ledger, id, from)),
		                     length, before, is_full, &cap);
	}
	return from;
}
