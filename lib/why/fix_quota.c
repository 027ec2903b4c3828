/* Changes that satisfy a quota or a limit: raising it, or asking for less. */
#include "base/clock.h"
#include "base/quantity.h"
#include "import/slurm/keys.h"
#include "ledger/life.h"
#include "rules/quota_or_limit.h"
#include "why/remedy_builder.h"
#include "why/slurm/words.h"

/* Raising one quota or limit may bring the next into view: a borrowing limit, then the parent's
 * quota.
 */
enum { MOST_RAISES = 12 };

void
cl_find_shortfalls(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest,
                   cl_causes *causes)
{
	cl_ledger *ledger = builder->ledger;
	cl_mark mark = cl_trial(ledger);
	cl_id_vec nodes = { 0 };
	struct cl_query query;

	causes->count = 0;
	if (own & CL_RULE_BIT(CL_RULE_NODE_LIMIT))
		cl_find_nodes_waiving(builder, own | rest, &nodes);
	CL_EACH (id, builder->members)
		cl_release_admission(ledger, *id);
	CL_EACH (id, builder->members) {
		int32_t tasks = cl_admitted_tasks(cl_job_at(ledger, *id));

		cl_query_open(&query, ledger, *id, cl_window_now(ledger, *id), ~own);
		cl_job_max_tasks(&query, tasks, causes);
		if (nodes.count)
			cl_node_max_tasks(&query, nodes.at[0], tasks, causes);
		if (causes->count)
			break;
		cl_admit(ledger, *id, cl_job_at(ledger, *id)->flavor);
	}
	cl_rollback(ledger, mark);
	CL_VEC_FREE(nodes);
}

static bool
set_amount(struct cl_remedy_builder *builder, const char *key, cl_id resource, cl_sum amount)
{
	struct cl_text number = { 0 };

	cl_text_thousandths(&number, amount);
	cl_text_puts(&builder->text, " to ");
	cl_text_amount(&builder->text, resource, amount);
	cl_text_printf(&builder->text, " %s", cl_resource_name(resource));
	bool set =
		cl_apply(builder, "--set", "%s.%s=%s", key, cl_resource_name(resource), number.at);

	cl_text_free(&number);
	return set;
}

/* A cohort that only pools its queues' quotas has none to raise, so the job's own queue gets more.
 */
static struct cl_quota_node
own_share(const struct cl_remedy_builder *builder, struct cl_quota_node pool)
{
	cl_id tenant = cl_tenant_of(builder->ledger, builder->lead);
	const struct cl_flavor *flavor = CL_FIND(
		each, cl_tenant_at(builder->ledger, tenant)->flavors, each->name == pool.flavor);

	if (flavor) {
		pool.tenant = tenant;
		pool.own = cl_amount_or(flavor->quota.quota.listed, pool.resource, 0);
	}
	return pool;
}

static bool
raise_quota(struct cl_remedy_builder *builder, const struct cl_cause *cause,
            struct cl_quota_node quota_node, cl_sum lack)
{
	bool borrowing = cause->kind == CL_OVER_BORROW && quota_node.borrow > 0;

	if (!borrowing && !quota_node.own && quota_node.flavor)
		quota_node = own_share(builder, quota_node);
	const char *tenant = cl_name(cl_tenant_at(builder->ledger, quota_node.tenant)->name);

	cl_text_printf(&builder->text, "raise the %s of %s %s",
	               borrowing ? "borrowing limit" : "quota", builder->search->site->terms.tenant,
	               tenant);
	if (quota_node.flavor)
		cl_text_printf(&builder->text, " in flavor %s", cl_name(quota_node.flavor));
	return cl_apply(builder, "--tenant", "%s", tenant) &&
	       (!quota_node.flavor ||
	        cl_apply(builder, "--flavor", "%s", cl_name(quota_node.flavor))) &&
	       set_amount(builder, borrowing ? "borrow" : "quota", (cl_id)quota_node.resource,
	                  (borrowing ? quota_node.borrow : quota_node.own) + lack);
}

static bool
set_time(struct cl_remedy_builder *builder, const char *key, cl_time length)
{
	struct cl_text words = { 0 };

	cl_text_duration(&words, length);
	cl_text_printf(&builder->text, " to %s", words.at);
	bool set =
		cl_apply(builder, "--set", "%s=%s", key, length == CL_FOREVER ? "null" : words.at);

	cl_text_free(&words);
	return set;
}

static void
say_limit(struct cl_remedy_builder *builder, const struct cl_limit *limit, const char *key)
{
	struct cl_setting slurm = cl_setting_of(limit);
	const char *object =
		cl_system_of(builder) == CL_KUBERNETES ? cl_name(cl_kube_limit_of(limit)) : "";

	if (slurm.user)
		cl_text_printf(&builder->text, "%s of user %s in account %s", slurm.key,
		               cl_name(slurm.user), cl_name(slurm.name));
	else if (slurm.scope)
		cl_text_printf(&builder->text, "%s of %s %s", slurm.key,
		               slurm.scope == cl_intern("qos") ? "QoS" : cl_name(slurm.scope),
		               cl_name(slurm.name));
	else if (slurm.key)
		cl_text_puts(&builder->text, "the count of licences");
	else if (*object)
		cl_text_printf(&builder->text, "the %s %s",
		               *object == 'Q' ? "capability of Queue" : "ResourceQuota",
		               strchr(object, '/') + 1);
	else
		cl_text_printf(&builder->text, "%s of limit %s", key, cl_name(limit->name));
}

static bool
raise_limit(struct cl_remedy_builder *builder, const struct cl_cause *cause, cl_sum lack)
{
	static const char *const keys[] = {
		[CL_OVER_MAX_TIME] = "max_time",
		[CL_OVER_MAX_PER_JOB] = "max_per_job",
		[CL_OVER_MAX_PER_NODE] = "max_per_node",
		[CL_UNDER_MIN_PER_JOB] = "min_per_job",
		[CL_OVER_MAX_SUBMITTED] = "max_submitted",
		[CL_OVER_MAX_REQUESTED] = "max_requested",
		[CL_OVER_MAX_RUNNING] = "max_running",
		[CL_OVER_MAX] = "max",
		[CL_OVER_MAX_HOURS] = "max_hours",
	};
	struct cl_shortfall about = cl_shortfall_of(builder->ledger, cause);
	struct cl_limit limit = *cl_limit_at(builder->ledger, about.limit);
	const cl_amounts maps[CL_COUNT(keys)] = { [CL_OVER_MAX_PER_JOB] = limit.max_per_job,
		                                  [CL_OVER_MAX_PER_NODE] = limit.max_per_node,
		                                  [CL_UNDER_MIN_PER_JOB] = limit.min_per_job,
		                                  [CL_OVER_MAX_REQUESTED] = limit.max_requested,
		                                  [CL_OVER_MAX] = limit.max,
		                                  [CL_OVER_MAX_HOURS] = limit.max_hours };
	const char *key = keys[cause->kind];
	bool lowers = cause->kind == CL_UNDER_MIN_PER_JOB;

	/* Who may use a partition is no amount to raise, nor is a rule of Kubernetes' own. */
	if (cl_slurm_is_access_list(&limit) ||
	    (cl_system_of(builder) == CL_KUBERNETES && limit.max_running < CL_UNLIMITED &&
	     strchr(cl_name(limit.name), ' ')) ||
	    cause->need >= CL_PLENTY || !cl_apply(builder, "--limit", "%s", cl_name(limit.name)))
		return false;
	if (limit.slurm.count && !limit.max_running &&
	    cl_setting_of(&limit).scope == cl_intern("partition")) {
		cl_text_printf(&builder->text, "open partition %s",
		               cl_name(cl_setting_of(&limit).name));
		return cl_apply(builder, "--set", "max_running=null");
	}
	cl_text_puts(&builder->text, lowers ? "lower " : "raise ");
	say_limit(builder, &limit, key);
	if (cause->kind == CL_OVER_MAX_TIME)
		return set_time(builder, key, (cl_time)cause->need);
	/* Controllers race for what a ResourceQuota has left, so only room for all their pods is
	 * sure. */
	if (cause->kind == CL_OVER_MAX_REQUESTED && cl_system_of(builder) == CL_KUBERNETES)
		lack = CL_MAX(lack, cl_requested_under(builder->ledger->model, &limit,
		                                       about.resource, CL_FOREVER) -
		                            cl_amount_or(limit.max_requested, about.resource, 0));
	if (about.resource != CL_NONE)
		return set_amount(builder, key, about.resource,
		                  cl_amount_or(maps[cause->kind], about.resource, 0) +
		                          (lowers ? -lack : lack));
	long long count = (long long)((cause->kind == CL_OVER_MAX_RUNNING ? limit.max_running
	                                                                  : limit.max_submitted) +
	                              lack);

	cl_text_printf(&builder->text, " to %lld", count);
	return cl_apply(builder, "--set", "%s=%lld", key, count);
}

static bool
is_same(const struct cl_cause *a, const struct cl_cause *b)
{
	return a->kind == b->kind && a->subject == b->subject;
}

/* A cause shows what one member lacks, and no overdraft, so a raise may have to be larger. */
static bool
raise_until_gone(struct cl_remedy_builder *builder, struct cl_cause cause, cl_rule_set own,
                 cl_rule_set rest, cl_causes *causes)
{
	bool of_quota = cause.kind >= CL_OVER_QUOTA;
	cl_sum lack = cause.need - cause.have;
	struct cl_quota_node quota_node = { 0 };

	if (cause.kind == CL_NO_SUCH_FLAVOR || cl_cause_is_refusal(builder->ledger, &cause))
		return false;
	/* The quota nodes are not recounted after a rollback, so this one is read first. */
	if (of_quota) {
		quota_node = *cl_quota_node_at(builder->ledger, (cl_id)cause.subject);
		lack += CL_MAX(0, quota_node.used[CL_AS_HELD] - quota_node.total -
		                          (quota_node.parent == CL_NONE ? 0 : quota_node.borrow));
	}
	for (size_t round = 0; round < MOST_RAISES + builder->members.count; round++) {
		struct cl_trial trial = cl_begin_trial(builder);
		bool raised = of_quota ? raise_quota(builder, &cause, quota_node, lack)
		                       : raise_limit(builder, &cause, lack);

		if (raised)
			cl_find_shortfalls(builder, own, rest, causes);
		if (raised && (!causes->count || !is_same(&causes->at[0], &cause))) {
			cl_keep(builder->ledger, trial.mark);
			return true;
		}
		cl_discard_trial(builder, trial);
		if (!raised)
			return false;
		lack += causes->at[0].need - causes->at[0].have;
	}
	return false;
}

bool
cl_fix_quota_or_limit(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);
	cl_causes causes = { 0 };

	cl_find_shortfalls(builder, own, rest, &causes);
	for (int raises = 0; causes.count && raises < MOST_RAISES; raises++) {
		cl_text_puts(&builder->text, raises ? ", and " : "");
		if (!raise_until_gone(builder, causes.at[0], own, rest, &causes))
			break;
	}
	CL_VEC_FREE(causes);
	return cl_keep_if_it_works(builder, trial, rest);
}

bool
cl_fix_demand(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	int64_t tasks = cl_admitted_tasks(cl_job_at(builder->ledger, builder->lead));
	cl_time limit = cl_job_at(builder->ledger, builder->lead)->time_limit, longest = limit;
	struct cl_trial trial = cl_begin_trial(builder);
	struct cl_text settings = { 0 };
	cl_causes causes = { 0 };
	cl_amounts most = { 0 };

	cl_find_shortfalls(builder, own, rest, &causes);
	CL_EACH (cause, causes) {
		cl_id resource = cl_shortfall_of(builder->ledger, cause).resource;
		cl_qty each = (cl_qty)CL_MIN(cause->have / tasks, INT64_MAX);

		if (cl_cause_is_refusal(builder->ledger, cause))
			continue;
		if (cause->kind == CL_OVER_MAX_TIME)
			longest = CL_MIN(longest, (cl_time)cause->have);
		else if (cause->kind == CL_OVER_MAX_HOURS && cause->need < CL_PLENTY)
			longest = CL_MIN(longest,
			                 (cl_time)(limit / CL_SECOND * cause->have / cause->need) *
			                         CL_SECOND);
		else if (resource != CL_NONE && cause->kind != CL_OVER_MAX_HOURS)
			most = cl_amounts_with(most, resource,
			                       CL_MIN(each, cl_amount_or(most, resource, each)));
	}
	CL_EACH (amount, most)
		cl_propose_request(builder, amount->resource, amount->value, &settings);
	if (settings.count)
		cl_apply_request(builder, &settings);
	if (longest < limit && cl_system_of(builder) == CL_SLURM)
		longest -= longest % (60 * CL_SECOND);
	if (longest < limit && longest > 0 &&
	    cl_choose_members(builder, CL_IDS(builder->members))) {
		cl_text_puts(&builder->text,
		             settings.count ? ", and set its time limit" : "set its time limit");
		set_time(builder, "time_limit", longest);
	}
	cl_text_free(&settings);
	CL_VEC_FREE(causes);
	return cl_keep_if_it_works(builder, trial, rest);
}
