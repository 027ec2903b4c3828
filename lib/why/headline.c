/* Why a job waits, in one clause: by the nodes that it could use, where its code is about all. */
#include "why/answer.h"

#define RULE(name) CL_RULE_BIT(CL_RULE_##name)

static const char *const headlines[CL_REASONS] = {
	[CL_HELD] = "it is on hold",
	[CL_FUTURE] = "its time has not come",
	[CL_DEPENDENCY] = "other {job}s have to finish first",
	[CL_HARDWARE] = "the nodes could not hold it even if they were empty",
	[CL_PREEMPTING] = "the {job}s that it evicts have not left yet",
	[CL_LIMIT] = "it would go over a limit",
	[CL_QUOTA] = "its {tenant} has too little quota left",
	[CL_CONSTRAINT] = "there is room, but placement rules keep it out",
	[CL_CAPACITY] = "the cluster has too little free",
	[CL_FRAGMENTED] = "enough is free in total, but in pieces too small",
	[CL_GANG] = "it fits, but the rest of its gang does not",
	[CL_RESERVED] = "the room that it needs is kept for a plan or a reservation",
	[CL_BLOCKED] = "it fits, but other {job}s go first",
	[CL_NOT_READY] = "its nodes are not ready yet",
	[CL_CONFLICT] = "another scheduler took its place first",
	[CL_UNDECIDED] = "the search for a place gave up",
};

void
cl_say_reason(struct cl_page *page, const struct cl_case *found)
{
	const struct cl_start_estimate *estimate = found->estimate;
	size_t victims = estimate && !estimate->planned ? estimate->victims.count : 0;

	if (found->reason == CL_LIMIT &&
	    cl_label_value(cl_job_at(page->ledger, found->job)->owner->labels,
	                   cl_sym_find(CL_REFUSED)))
		cl_say(page, "Kubernetes refuses it as it stands");
	else if (found->headline)
		cl_say(page, "%s", found->headline);
	else if (found->reason == CL_PREEMPTING && victims)
		cl_say(page, "it can start only by preempting %zu {job}%s", victims,
		       cl_plural((int64_t)victims));
	else
		cl_say_terms(page, headlines[found->reason]);
	cl_say(page, " (%s).", cl_reason_names[found->reason]);
}

static size_t
count_allowed(const struct cl_query *asked, cl_rule_set waived)
{
	struct cl_query query;

	cl_query_open(&query, asked->ledger, asked->id, asked->window, waived);
	return query.allowed->count;
}

static void
say_none_allowed(struct cl_page *page, const struct cl_query *query)
{
	cl_sym partition = cl_own_partition(query->job);

	if (count_allowed(query, RULE(TAINTS)))
		cl_say(page, "it does not tolerate the taints of the nodes that it could use");
	else if (count_allowed(query, RULE(TAINTS) | RULE(CORDON) | RULE(DOWN)))
		cl_say(page, "the nodes that it could use are %s or down",
		       partition ? "drained" : "cordoned");
	else if (partition)
		cl_say(page, "partition %s has no node that suits it", cl_name(partition));
	else if (!count_allowed(query, CL_STATIC_RULES & ~RULE(REQUIRE)))
		cl_say(page, "no node matches its selector");
}

/* Subject and verb. */
static void
say_allowed_have(struct cl_page *page, const struct cl_query *query)
{
	size_t count = query->allowed->count;
	cl_sym partition = cl_own_partition(query->job);

	if (partition && query->job->constraints->require.at[0]->all.count == 1)
		cl_say(page, "partition %s has", cl_name(partition));
	else if (count == 1)
		cl_say(page, "the one node that it may use has");
	else
		cl_say(page, "the %zu nodes that it may use have", count);
}

static void
say_shortage(struct cl_page *page, const struct cl_diagnosis *diagnosis)
{
	const char *before = " ";

	cl_say(page, " too little free");
	CL_EACH (finding, diagnosis->findings) {
		if (finding->cause.rule != CL_RULE_RESOURCES || !cl_has_row(diagnosis, finding))
			continue;
		cl_say(page, "%s%s", before,
		       finding->cause.subject == CL_PODS
		               ? "room for pods"
		               : cl_resource_name(finding->cause.subject));
		before = " or ";
	}
}

void
cl_say_nearest_cause(struct cl_page *page, cl_placer *placer, const struct cl_diagnosis *diagnosis)
{
	static const char *const rules[CL_RULE_COUNT] = {
		[CL_RULE_VOLUMES] = "no volume suits it on the nodes that have room",
		[CL_RULE_SPREAD] = "its spread keeps it off the nodes that have room",
		[CL_RULE_NEAR] = "its affinity keeps it off the nodes that have room",
		[CL_RULE_APART] = "its anti-affinity keeps it off the nodes that have room",
		[CL_RULE_OTHERS_APART] =
			"other {job}s' anti-affinity keeps it off the nodes that have room",
	};
	const cl_rule_set room = RULE(RESOURCES) | RULE(DEVICES) | RULE(CLAIMS) | RULE(EXCLUSIVE);
	const struct cl_query *query = &diagnosis->query;
	bool is_confined = query->allowed->count < page->ledger->node_summary.present->count ||
	                   (cl_own_partition(query->job) && diagnosis->reason == CL_CAPACITY);
	int32_t tasks = cl_job_least(page->ledger->model, query->job);
	cl_rule_set first = 0;

	CL_EACH (finding, diagnosis->findings)
		first |= finding->first_on ? CL_RULE_BIT(finding->cause.rule) & CL_NODE_RULES : 0;
	if (!query->allowed->count) {
		say_none_allowed(page, query);
		return;
	}
	CL_EACH_RULE (rule, first)
		if (rules[rule] && diagnosis->reason == CL_CONSTRAINT && !page->line.count)
			cl_say_terms(page, rules[rule]);
	if (first == RULE(PORTS))
		cl_say(page, "its host ports are taken on the nodes that it may use");
	if (!is_confined || first & ~room ||
	    (tasks > 1 && diagnosis->nodes.count &&
	     (query->job->constraints->within || cl_query_is_stepwise(query))))
		return;
	say_allowed_have(page, query);
	if (!cl_may_ever_fit(placer, query->id) || !first)
		cl_say(page, " too little for it even when empty");
	else if (query->job->constraints->exclusive)
		cl_say(page, " too few idle nodes");
	else
		say_shortage(page, diagnosis);
}
