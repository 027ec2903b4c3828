/* kube-scheduler's account of a pod that fits nowhere: each node's first failure, counted. */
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
	if (by_rule[cause->rule])
		return by_rule[cause->rule];
	return cl_name(
		cl_internf("node(s) didn't satisfy plugin(s) [%s]", cl_rules[cause->rule]->name));
}

/* Causes come in the default order of filters, which a profile may change. */
static const struct cl_cause *
first_failure(const struct cl_query *query, const cl_causes *causes)
{
	const struct cl_scheduler_profile *profile = cl_query_profile(query);

	if (profile->filters.at != cl_blank_profile.filters.at)
		CL_EACH (filter, profile->filters)
			CL_EACH (cause, *causes)
				if (cl_rules_of_filter[*filter] & CL_RULE_BIT(cause->rule))
					return cause;
	return causes->at;
}

/* Only the resource rule reports more than one cause. */
static void
count_first_failure(const struct cl_query *query, const cl_causes *causes, line_vec *lines)
{
	const struct cl_cause *first = first_failure(query, causes);

	CL_EACH (cause, *causes)
		if (cause == first ||
		    (cause->rule == CL_RULE_RESOURCES && first->rule == cause->rule))
			count(lines, words_for(query, cause));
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
		else if (cl_node_max_tasks(query, node, 1, &causes) < 1)
			count_first_failure(query, &causes, &lines);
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
