/* kube-scheduler's account of a pod that fits nowhere: each node's first failure, counted. */
#include "ledger/claims.h"
#include "sched/kube/kube.h"

struct line {
	cl_sym words;
	size_t nodes;
	const char *text;
};

typedef CL_VEC(struct line) line_vec;

static void
count(line_vec *lines, const char *text)
{
	cl_sym words = cl_intern(text);

	CL_EACH (line, *lines)
		if (line->words == words) {
			line->nodes++;
			return;
		}
	CL_PUSH(*lines, (struct line){ .words = words, .nodes = 1 });
}

static bool
is_named(const struct cl_kube_pod *pod, cl_sym node)
{
	if (!pod || !pod->names_nodes)
		return true;
	return cl_syms_have(pod->named_nodes, node);
}

/* The filters that judge the parts of a pod's require that are not its own. */
static const struct {
	enum cl_filter_plugin filter;
	const char *words;
} by_source[] = {
	[CL_BY_ATTACHMENTS] = { CL_FILTER_VOLUME_LIMITS, "node(s) exceed max volume count" },
	[CL_BY_VOLUME] = { CL_FILTER_VOLUME_BINDING,
	                   "node(s) didn't match PersistentVolume's node affinity" },
	[CL_BY_CLASS] = { CL_FILTER_VOLUME_BINDING,
	                  "node(s) didn't find available persistent volumes to bind" },
	[CL_BY_ZONE] = { CL_FILTER_VOLUME_ZONE, "node(s) had no available volume zone" },
	[CL_BY_CLAIM] = { CL_FILTER_CLAIMS, "resourceclaim not available on the node" },
};

static const char *
words_for(const struct cl_query *query, const struct cl_cause *cause)
{
	static const char *const by_rule[CL_RULE_COUNT] = {
		[CL_RULE_CORDON] = "node(s) were unschedulable",
		[CL_RULE_TAINTS] = "node(s) had untolerated taint(s)",
		[CL_RULE_PROFILE] = "node(s) didn't match scheduler-enforced node affinity",
		[CL_RULE_REQUIRE] = "node(s) didn't match Pod's node affinity/selector",
		[CL_RULE_PORTS] = "node(s) didn't have free ports for the requested pod ports",
		[CL_RULE_SPREAD] = "node(s) didn't match pod topology spread constraints",
		[CL_RULE_NEAR] = "node(s) didn't match pod affinity rules",
		[CL_RULE_APART] = "node(s) didn't match pod anti-affinity rules",
		[CL_RULE_OTHERS_APART] = "node(s) didn't satisfy existing pods anti-affinity rules",
	};
	cl_id device = query->job->request->device_resource;

	if (cause->rule == CL_RULE_RESOURCES && cause->subject == CL_PODS)
		return "Too many pods";
	if (cause->rule == CL_RULE_RESOURCES)
		return cl_name(cl_internf("Insufficient %s", cl_resource_name(cause->subject)));
	if (cause->rule == CL_RULE_DEVICES)
		return cl_name(cl_internf("Insufficient %s", device == CL_NONE
		                                                     ? "devices"
		                                                     : cl_resource_name(device)));
	if (cause->rule == CL_RULE_SPREAD && cause->kind == CL_SPREAD_NO_LABEL)
		return cl_name(cl_internf("%s (missing required label)", by_rule[cause->rule]));
	if (cause->rule == CL_RULE_VOLUMES)
		return by_source[cause->kind == CL_VOLUME_ELSEWHERE ? CL_BY_VOLUME : CL_BY_CLASS]
		        .words;
	if (cause->rule == CL_RULE_CLAIMS && cause->kind == CL_HELD_ELSEWHERE)
		return by_source[CL_BY_CLAIM].words;
	if (cause->rule == CL_RULE_CLAIMS)
		return cause->kind == CL_TOO_MANY_SHARERS ? "resourceclaim in use"
		                                          : "cannot allocate all claims";
	if (by_rule[cause->rule])
		return by_rule[cause->rule];
	return cl_name(
		cl_internf("node(s) didn't satisfy plugin(s) [%s]", cl_rules[cause->rule]->name));
}

static cl_rule_set
rules_of(enum cl_filter_plugin filter)
{
	if (filter == CL_FILTER_VOLUME_BINDING || filter == CL_FILTER_CLAIMS)
		return CL_RULE_BIT(filter == CL_FILTER_CLAIMS ? CL_RULE_CLAIMS : CL_RULE_VOLUMES);
	return cl_rules_of_filter[filter];
}

/* A bit for each source of a part that rules the node out, if the pod's own require does not. */
static unsigned
failing_sources(const struct cl_query *query, cl_id node, const cl_causes *causes)
{
	const struct cl_constraints *constraints = query->job->constraints;
	struct cl_subject subject = cl_node_subject(cl_node_at(query->ledger, node));
	unsigned sources = 0;

	if (constraints->kube && CL_ANY(cause, *causes, cause->rule == CL_RULE_REQUIRE) &&
	    cl_reaches(cl_own_require(constraints), &subject))
		CL_EACH (part, constraints->kube->require_parts)
			sources |= (unsigned)!cl_reaches(part->nodes, &subject) << part->by;
	return sources;
}

/* Only the filters of resources and of volume binding report more than one failure. */
static bool
count_failures_of(const struct cl_query *query, enum cl_filter_plugin filter,
                  const cl_causes *causes, unsigned sources, line_vec *lines)
{
	const char *last = NULL;

	CL_EACH (cause, *causes)
		if (rules_of(filter) & CL_RULE_BIT(cause->rule) &&
		    (!last || cause->rule == CL_RULE_RESOURCES))
			count(lines, last = words_for(query, cause));
	bool any = last;

	for (size_t by = CL_BY_ATTACHMENTS; by < CL_COUNT(by_source); by++)
		if (sources >> by & 1 && by_source[by].filter == filter &&
		    (!last ||
		     (filter == CL_FILTER_VOLUME_BINDING && last != by_source[by].words))) {
			count(lines, by_source[by].words);
			any = true;
		}
	return any;
}

/* A rule that no filter stands for is blamed only if they all pass, or the node is down. */
static void
count_first_failure(const struct cl_query *query, cl_id node, cl_causes *causes, line_vec *lines)
{
	const struct cl_scheduler_profile *profile = cl_query_profile(query);
	unsigned sources = failing_sources(query, node, causes);
	struct cl_cause first = causes->at[0];

	CL_KEEP_IF(cause, *causes, !sources || cause->rule != CL_RULE_REQUIRE);
	if (first.rule == CL_RULE_DOWN ||
	    !CL_ANY(filter, profile->filters,
	            count_failures_of(query, *filter, causes, sources, lines)))
		count(lines, words_for(query, &first));
}

static int
by_text(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

static void
put_histogram(const struct cl_query *query, struct cl_text *text)
{
	const cl_ledger *ledger = query->ledger;
	line_vec lines = { 0 };
	cl_causes causes = { 0 };

	CL_EACH_BIT (node, ledger->node_summary.present->bits, ledger->words) {
		causes.count = 0;
		if (!is_named(query->job->constraints->kube, cl_node_at(ledger, node)->name))
			count(&lines, "node(s) didn't satisfy plugin(s) [NodeAffinity]");
		else if (cl_node_max_tasks(query, node, 1, &causes) < 1 && causes.count)
			count_first_failure(query, node, &causes, &lines);
	}
	CL_EACH (line, lines)
		line->text = cl_name(cl_internf("%zu %s", line->nodes, cl_name(line->words)));
	CL_SORT(lines, by_text);
	CL_EACH (line, lines)
		cl_text_printf(text, "%s%s", line == lines.at ? ": " : ", ", line->text);
	cl_text_putc(text, '.');
	CL_FREE_ALL(causes.at, lines.at);
}

const char *
cl_kube_message(void *config, const struct cl_diagnosis *diagnosis)
{
	const struct cl_query *query = &diagnosis->query;
	const struct cl_kube_pod *pod = query->job->constraints->kube;
	size_t nodes = query->ledger->node_summary.present->count;
	struct cl_text text = { 0 };

	if (query->job->hold)
		return "Scheduling is blocked due to non-empty scheduling gates";
	if (nodes == 0)
		return "no nodes available to schedule pods";
	if (diagnosis->nodes.count)
		return NULL;
	cl_text_printf(&text, "0/%zu nodes are available", nodes);
	if (pod && pod->names_nodes && !pod->named_nodes.count)
		cl_text_puts(&text, ": pod affinity terms conflict. not found");
	else
		put_histogram(query, &text);
	cl_sym message = cl_intern(text.at);

	cl_text_free(&text);
	return cl_name(message);
}
