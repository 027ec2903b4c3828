/* What the causes of the limit and quota rules mean. */
#include "base/clock.h"
#include "rules/allowance.h"

struct cl_shortfall
cl_shortfall_of(const cl_ledger *ledger, const struct cl_cause *cause)
{
	const struct cl_pool *pool;

	if (cause->kind < CL_OVER_QUOTA)
		return (struct cl_shortfall){ .limit = (cl_id)(cause->subject >> 32),
			                      .tenant = CL_NONE,
			                      .resource = (cl_id)cause->subject };
	if (cause->kind == CL_NO_SUCH_FLAVOR)
		return (struct cl_shortfall){ CL_NONE, CL_NONE, (cl_sym)cause->subject, CL_NONE };
	pool = cl_pool_at(ledger, (cl_id)cause->subject);
	return (struct cl_shortfall){ CL_NONE, pool->tenant, pool->flavor, (cl_id)pool->resource };
}

/* The amount that the limit's record gives, in the units of the cause. */
static cl_sum
ceiling_of(const struct cl_limit *limit, const struct cl_cause *cause)
{
	cl_id resource = (cl_id)cause->subject;

	switch (cause->kind) {
	case CL_OVER_MAX_SUBMITTED:
		return limit->max_submitted;
	case CL_OVER_MAX_REQUESTED:
		return cl_amount_or(limit->max_requested, resource, 0);
	case CL_OVER_MAX_RUNNING:
		return limit->max_running;
	case CL_OVER_MAX:
		return cl_amount_or(limit->max, resource, 0);
	case CL_OVER_MAX_HOURS:
		return cl_amount_or(limit->max_hours, resource, 0);
	default:
		return cause->have;
	}
}

bool
cl_cause_is_lasting(const struct cl_ask *ask, const struct cl_cause *cause)
{
	struct cl_shortfall about = cl_shortfall_of(ask->ledger, cause);
	cl_ids pools = cl_pools_of(ask->ledger, cl_tenant_of(ask->ledger, ask->id));

	if (about.limit != CL_NONE)
		return cause->need > ceiling_of(cl_limit_at(ask->ledger, about.limit), cause);
	CL_EACH (id, pools) {
		const struct cl_pool *pool = cl_pool_at(ask->ledger, *id);

		if (pool->flavor == about.flavor && pool->resource == about.resource)
			return cause->need > cl_pool_reach(ask->ledger, *id);
	}
	return true;
}

static void
write_amount(struct cl_text *text, cl_id resource, cl_sum amount, const char *suffix)
{
	cl_text_amount(text, resource, amount);
	cl_text_printf(text, " %s%s", cl_resource_name(resource), suffix);
}

/* "limit normal (@user=u1)" */
static void
write_bucket(const struct cl_ask *ask, cl_id id, struct cl_text *text)
{
	const struct cl_limit *limit = cl_limit_at(ask->ledger, id);
	struct cl_subject subject = cl_job_subject(ask->job);

	cl_text_printf(text, "limit %s", cl_name(limit->name));
	CL_EACH (key, limit->per) {
		cl_sym value = cl_subject_value(&subject, *key);

		cl_text_printf(text, "%s%s%s%s%s", key == limit->per.at ? " (" : ",",
		               value ? "" : "!", cl_name(*key), value ? "=" : "", cl_name(value));
	}
	cl_text_puts(text, limit->per.count ? ")" : "");
}

static void
describe_time(const struct cl_cause *cause, const struct cl_limit *limit, struct cl_text *text)
{
	if (cause->need == CL_FOREVER) {
		cl_text_puts(text, "has no time limit");
	} else {
		cl_text_puts(text, "asks for ");
		cl_text_duration(text, (cl_time)cause->need);
	}
	cl_text_printf(text, ", and limit %s allows ", cl_name(limit->name));
	cl_text_duration(text, limit->max_time);
}

static void
describe_count(const struct cl_ask *ask, const struct cl_cause *cause, cl_id limit,
               struct cl_text *text)
{
	int64_t most = (int64_t)ceiling_of(cl_limit_at(ask->ledger, limit), cause);

	cl_text_puts(text, "would exceed ");
	write_bucket(ask, limit, text);
	cl_text_printf(text, ", which allows %lld %s job%s", (long long)most,
	               cause->kind == CL_OVER_MAX_RUNNING ? "running" : "submitted",
	               cl_plural(most));
}

static void
describe_amount(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_shortfall about,
                struct cl_text *text)
{
	const struct cl_limit *limit = cl_limit_at(ask->ledger, about.limit);
	const char *suffix = cause->kind == CL_OVER_MAX_HOURS ? "-hours" : "";

	if (cause->need >= CL_PLENTY) {
		cl_text_puts(text, "has no time limit");
	} else {
		cl_text_puts(text, "needs ");
		write_amount(text, about.resource, cause->need, suffix);
	}
	cl_text_puts(text, ", and ");
	if (cause->kind == CL_OVER_MAX_PER_JOB || cause->kind == CL_OVER_MAX_PER_NODE) {
		cl_text_printf(text, "limit %s allows ", cl_name(limit->name));
		cl_text_amount(text, about.resource, cause->have);
		cl_text_puts(text, cause->kind == CL_OVER_MAX_PER_JOB ? " a job" : " on one node");
		return;
	}
	write_bucket(ask, about.limit, text);
	cl_text_puts(text, " has ");
	cl_text_amount(text, about.resource, cause->have);
	cl_text_puts(text, " of ");
	write_amount(text, about.resource, ceiling_of(limit, cause), suffix);
	cl_text_puts(text, " left");
}

static void
describe_minimum(const struct cl_cause *cause, const struct cl_limit *limit, struct cl_text *text)
{
	cl_text_puts(text, "asks for ");
	write_amount(text, (cl_id)cause->subject, cause->have, "");
	cl_text_printf(text, ", and limit %s takes no job with less than ", cl_name(limit->name));
	cl_text_amount(text, (cl_id)cause->subject, cause->need);
}

static void
describe_quota(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_pool *pool = cl_pool_at(ask->ledger, (cl_id)cause->subject);
	cl_sym name = cl_tenant_at(ask->ledger, pool->tenant)->name;

	cl_text_puts(text, "needs ");
	write_amount(text, (cl_id)pool->resource, cause->need, "");
	if (pool->flavor)
		cl_text_printf(text, " of flavor %s", cl_name(pool->flavor));
	cl_text_printf(text, ", and tenant %s has ", cl_name(ask->job->owner->tenant));
	cl_text_amount(text, pool->resource, cause->have);
	if (name == ask->job->owner->tenant)
		cl_text_puts(text, " left of its quota of ");
	else
		cl_text_printf(text, " left under %s, with its pool of ", cl_name(name));
	cl_text_amount(text, pool->resource, pool->total);
	if (cause->kind == CL_OVER_BORROW) {
		cl_text_puts(text, " and borrowing limit of ");
		cl_text_amount(text, pool->resource, pool->borrow);
	}
}

void
cl_describe_allowance(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	struct cl_shortfall about = cl_shortfall_of(ask->ledger, cause);

	if (cause->kind == CL_NO_SUCH_FLAVOR)
		cl_text_printf(text, "names flavor %s, which tenant %s does not list",
		               cl_name(about.flavor), cl_name(ask->job->owner->tenant));
	else if (about.limit == CL_NONE)
		describe_quota(ask, cause, text);
	else if (cause->kind == CL_OVER_MAX_TIME)
		describe_time(cause, cl_limit_at(ask->ledger, about.limit), text);
	else if (cause->kind == CL_UNDER_MIN_PER_JOB)
		describe_minimum(cause, cl_limit_at(ask->ledger, about.limit), text);
	else if (about.resource == CL_NONE)
		describe_count(ask, cause, about.limit, text);
	else
		describe_amount(ask, cause, about, text);
}
