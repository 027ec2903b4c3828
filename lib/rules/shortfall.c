/* What the causes of the limit and quota rules mean. */
#include "base/clock.h"
#include "rules/quota_or_limit.h"
#include "rules/reservation.h"

struct cl_shortfall
cl_shortfall_of(const cl_ledger *ledger, const struct cl_cause *cause)
{
	if (cause->kind < CL_OVER_QUOTA)
		return (struct cl_shortfall){ .limit = (cl_id)(cause->subject >> 32),
			                      .tenant = CL_NONE,
			                      .resource = (cl_id)cause->subject };
	if (cause->kind == CL_NO_SUCH_FLAVOR)
		return (struct cl_shortfall){ CL_NONE, CL_NONE, (cl_sym)cause->subject, CL_NONE };
	const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, (cl_id)cause->subject);
	return (struct cl_shortfall){ CL_NONE, quota_node->tenant, quota_node->flavor,
		                      (cl_id)quota_node->resource };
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
cl_cause_is_lasting(const struct cl_query *query, const struct cl_cause *cause)
{
	struct cl_shortfall about = cl_shortfall_of(query->ledger, cause);
	cl_ids quota_nodes =
		cl_quota_nodes_of(query->ledger, cl_tenant_of(query->ledger, query->id));

	if (about.limit != CL_NONE)
		return cause->need > ceiling_of(cl_limit_at(query->ledger, about.limit), cause);
	CL_EACH (id, quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(query->ledger, *id);

		if (quota_node->flavor == about.flavor && quota_node->resource == about.resource)
			return cause->need > cl_quota_node_ceiling(query->ledger, *id);
	}
	return true;
}

bool
cl_is_over_quota_or_limit_for_good(cl_ledger *ledger, cl_id job)
{
	cl_rule_set judged = CL_RULE_BIT(CL_RULE_LIMIT) | CL_RULE_BIT(CL_RULE_QUOTA);
	cl_causes causes = { 0 };
	bool lasting = false;
	struct cl_query query;

	if (!ledger->model->limits.count && !cl_has_quotas(ledger))
		return false;
	cl_query_open(&query, ledger, job, cl_window_now(ledger, job), ~judged);
	cl_job_max_tasks(&query, CL_MAX(1, cl_job_least(ledger->model, query.job)), &causes);
	/* Where one flavor is too small, another may serve. */
	CL_EACH (cause, causes)
		lasting |= !cl_shortfall_of(ledger, cause).flavor &&
		           cl_cause_is_lasting(&query, cause);
	CL_VEC_FREE(causes);
	return lasting;
}

bool
cl_cause_is_refusal(const cl_ledger *ledger, const struct cl_cause *cause)
{
	cl_id id = cl_shortfall_of(ledger, cause).limit;
	const struct cl_selector *match = id == CL_NONE ? NULL : cl_limit_at(ledger, id)->match;

	return match && match->all.count == 1 && match->all.at[0].op == CL_IN &&
	       match->all.at[0].key == cl_sym_find(CL_REFUSED);
}

static void
write_amount(struct cl_text *text, cl_id resource, cl_sum amount, const char *suffix)
{
	cl_text_amount(text, resource, amount);
	cl_text_printf(text, " %s%s", cl_resource_name(resource), suffix);
}

/* "limit normal (@user=u1)" */
static void
write_limit_usage(const struct cl_query *query, cl_id id, struct cl_text *text)
{
	const struct cl_limit *limit = cl_limit_at(query->ledger, id);
	struct cl_subject subject = cl_job_subject(query->job);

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
describe_count(const struct cl_query *query, const struct cl_cause *cause, cl_id limit,
               struct cl_text *text)
{
	int64_t most = (int64_t)ceiling_of(cl_limit_at(query->ledger, limit), cause);

	cl_text_puts(text, "would exceed ");
	write_limit_usage(query, limit, text);
	cl_text_printf(text, ", which allows %lld %s job%s", (long long)most,
	               cause->kind == CL_OVER_MAX_RUNNING ? "running" : "submitted",
	               cl_plural(most));
}

static void
describe_amount(const struct cl_query *query, const struct cl_cause *cause,
                struct cl_shortfall about, struct cl_text *text)
{
	const struct cl_limit *limit = cl_limit_at(query->ledger, about.limit);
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
	write_limit_usage(query, about.limit, text);
	cl_text_puts(text, " has ");
	cl_text_amount(text, about.resource, cause->have);
	cl_text_puts(text, " of ");
	write_amount(text, about.resource, ceiling_of(limit, cause), suffix);
	cl_text_puts(text, " left");
	if (cause->kind != CL_OVER_MAX || !cl_limit_is_general(limit))
		return;

	cl_id keeper = cl_unreserved(query, CL_NONE, about.resource, 0).reservation;

	if (keeper != CL_NONE)
		cl_text_printf(text, " beside the reservation %s",
		               cl_name(query->ledger->model->reservations.at[keeper].name));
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
describe_quota(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_quota_node *quota_node =
		cl_quota_node_at(query->ledger, (cl_id)cause->subject);
	cl_sym name = cl_tenant_at(query->ledger, quota_node->tenant)->name;

	cl_text_puts(text, "needs ");
	write_amount(text, (cl_id)quota_node->resource, cause->need, "");
	if (quota_node->flavor)
		cl_text_printf(text, " of flavor %s", cl_name(quota_node->flavor));
	cl_text_printf(text, ", and %s %s has ", query->job->constraints->kube ? "queue" : "tenant",
	               cl_name(query->job->owner->tenant));
	cl_text_amount(text, quota_node->resource, cause->have);
	if (name == query->job->owner->tenant)
		cl_text_puts(text, " left of its quota of ");
	else
		cl_text_printf(text, " left under %s, with its pool of ", cl_name(name));
	cl_text_amount(text, quota_node->resource, quota_node->total);
	if (cause->kind == CL_OVER_BORROW) {
		cl_text_puts(text, " and borrowing limit of ");
		cl_text_amount(text, quota_node->resource, quota_node->borrow);
	}
}

void
cl_describe_shortfall(const struct cl_query *query, const struct cl_cause *cause,
                      struct cl_text *text)
{
	struct cl_shortfall about = cl_shortfall_of(query->ledger, cause);

	if (cl_cause_is_refusal(query->ledger, cause)) {
		cl_text_printf(text, "cannot start because %s",
		               cl_name(cl_limit_at(query->ledger, about.limit)->name));
		return;
	}
	if (cause->kind == CL_NO_SUCH_FLAVOR)
		cl_text_printf(text, "names flavor %s, which tenant %s does not list",
		               cl_name(about.flavor), cl_name(query->job->owner->tenant));
	else if (about.limit == CL_NONE)
		describe_quota(query, cause, text);
	else if (cause->kind == CL_OVER_MAX_TIME)
		describe_time(cause, cl_limit_at(query->ledger, about.limit), text);
	else if (cause->kind == CL_UNDER_MIN_PER_JOB)
		describe_minimum(cause, cl_limit_at(query->ledger, about.limit), text);
	else if (about.resource == CL_NONE)
		describe_count(query, cause, about.limit, text);
	else
		describe_amount(query, cause, about, text);
}
