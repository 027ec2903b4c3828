/* Why a job waits, by the nodes that it could use: its reason's code is about all of them. */
#include "place/explain.h"

#define RULE(name) CL_RULE_BIT(CL_RULE_##name)

static bool
requires_label(const struct cl_job *job, cl_sym key)
{
	return CL_ALL(selector, job->constraints->require,
	              *selector && CL_ANY(each, (*selector)->all,
	                                  each->key == key && each->op != CL_ABSENT &&
	                                          each->op != CL_NOT_IN));
}

/* By its constraints alone, since jobs that have the same ones share their blockers. */
cl_sym
cl_own_partition(const struct cl_job *job)
{
	static const char prefix[] = "partition/";

	if (!job->constraints->require.count || !job->constraints->require.at[0])
		return 0;
	CL_EACH (each, job->constraints->require.at[0]->all)
		if (cl_starts_with(cl_name(each->key), prefix) && requires_label(job, each->key))
			return cl_intern(cl_name(each->key) + strlen(prefix));
	return 0;
}

/* A row about "gpu" adds nothing to one about "gpu:a100" with the same figures. */
bool
cl_has_row(const struct cl_diagnosis *diagnosis, const struct cl_finding *finding)
{
	const struct cl_cause *cause = &finding->first_cause;

	CL_EACH (other, diagnosis->findings)
		if (cause->rule == CL_RULE_RESOURCES && other->cause.rule == cause->rule &&
		    cl_resource_supertype(other->cause.subject) == cause->subject &&
		    other->first_on == finding->first_on && other->first_cause.need == cause->need)
			return false;
	return finding->first_on;
}

static size_t
count_allowed(const struct cl_query *asked, cl_rule_set waived)
{
	struct cl_query query;

	cl_query_open(&query, asked->ledger, asked->id, asked->window, waived);
	return query.allowed->count;
}

static void
say_none_allowed(struct cl_text *text, const struct cl_query *query)
{
	cl_sym partition = cl_own_partition(query->job);

	if (count_allowed(query, RULE(TAINTS)))
		cl_text_puts(text,
		             "it does not tolerate the taints of the nodes that it could use");
	else if (count_allowed(query, RULE(TAINTS) | RULE(CORDON) | RULE(DOWN)))
		cl_text_printf(text, "the nodes that it could use are %s or down",
		               partition ? "drained" : "cordoned");
	else if (partition)
		cl_text_printf(text, "partition %s has no node that suits it", cl_name(partition));
	else if (!count_allowed(query, CL_STATIC_RULES & ~RULE(REQUIRE)))
		cl_text_puts(text, "no node matches its selector");
}

/* Subject and verb. */
static void
say_allowed_have(struct cl_text *text, const struct cl_query *query)
{
	size_t count = query->allowed->count;
	cl_sym partition = cl_own_partition(query->job);

	if (partition && query->job->constraints->require.at[0]->all.count == 1)
		cl_text_printf(text, "partition %s has", cl_name(partition));
	else if (count == 1)
		cl_text_puts(text, "the one node that it may use has");
	else
		cl_text_printf(text, "the %zu nodes that it may use have", count);
}

static void
say_shortage(struct cl_text *text, const struct cl_diagnosis *diagnosis)
{
	const char *before = " ";

	cl_text_puts(text, " too little free");
	CL_EACH (finding, diagnosis->findings) {
		if (finding->cause.rule != CL_RULE_RESOURCES || !cl_has_row(diagnosis, finding))
			continue;
		cl_text_printf(text, "%s%s", before,
		               finding->cause.subject == CL_PODS
		                       ? "room for pods"
		                       : cl_resource_name(finding->cause.subject));
		before = " or ";
	}
}

void
cl_text_nearest_cause(struct cl_text *text, cl_placer *placer, const struct cl_diagnosis *diagnosis)
{
	const char *const rules[CL_RULE_COUNT] = {
		[CL_RULE_VOLUMES] = "no volume suits it on the nodes that have room",
		[CL_RULE_SPREAD] = "its spread keeps it off the nodes that have room",
		[CL_RULE_NEAR] = "its affinity keeps it off the nodes that have room",
		[CL_RULE_APART] = "its anti-affinity keeps it off the nodes that have room",
		[CL_RULE_OTHERS_APART] =
			diagnosis->query.job->constraints->kube
				? "other pods' anti-affinity keeps it off the nodes that have room"
				: "other jobs' anti-affinity keeps it off the nodes that have room",
	};
	const cl_rule_set room = RULE(RESOURCES) | RULE(DEVICES) | RULE(CLAIMS) | RULE(EXCLUSIVE);
	const struct cl_query *query = &diagnosis->query;
	bool is_confined = query->allowed->count < query->ledger->node_summary.present->count ||
	                   (cl_own_partition(query->job) && diagnosis->reason == CL_CAPACITY);
	int32_t tasks = cl_job_least(query->ledger->model, query->job);
	cl_rule_set first = 0;

	CL_EACH (finding, diagnosis->findings)
		first |= finding->first_on ? CL_RULE_BIT(finding->cause.rule) & CL_NODE_RULES : 0;
	if (!query->allowed->count) {
		say_none_allowed(text, query);
		return;
	}
	CL_EACH_RULE (rule, first)
		if (rules[rule] && diagnosis->reason == CL_CONSTRAINT && !text->count)
			cl_text_puts(text, rules[rule]);
	if (first == RULE(PORTS))
		cl_text_puts(text, "its host ports are taken on the nodes that it may use");
	if (!is_confined || first & ~room ||
	    (tasks > 1 && diagnosis->nodes.count &&
	     (query->job->constraints->within || cl_query_is_stepwise(query))))
		return;
	say_allowed_have(text, query);
	if (!cl_may_ever_fit(placer, query->id) || !first)
		cl_text_puts(text, " too little for it even when empty");
	else if (query->job->constraints->exclusive)
		cl_text_puts(text, " too few idle nodes");
	else
		say_shortage(text, diagnosis);
}
