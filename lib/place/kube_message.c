/* kube-scheduler's account of a pod that fits nowhere: each node's first failure, counted. */
#include <string.h>

#include "place/explain.h"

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

/* Only the resource rule reports more than one cause. */
static void
count_first_failure(const struct cl_ask *ask, const cl_causes *causes, line_vec *lines,
                    struct cl_text *words)
{
	CL_EACH (cause, *causes) {
		const struct cl_rule *rule = cl_rules[cause->rule];

		if (cause != causes->at &&
		    (cause->rule != CL_RULE_RESOURCES || causes->at[0].rule != CL_RULE_RESOURCES))
			return;
		cl_text_clear(words);
		if (rule->describe_like_kube)
			rule->describe_like_kube(ask, cause, words);
		else
			cl_text_printf(words, "node(s) didn't satisfy plugin(s) [%s]", rule->name);
		count(lines, cl_text_string(words));
	}
}

static int
by_text(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

static void
put_histogram(const struct cl_ask *ask, struct cl_text *text)
{
	const cl_ledger *ledger = ask->ledger;
	line_vec lines = { 0 };
	cl_causes causes = { 0 };
	struct cl_text words = { 0 };

	CL_EACH_BIT (node, ledger->census.present->bits, ledger->words) {
		causes.count = 0;
		if (!is_named(ask->job->terms->kube, cl_node_at(ledger, node)->name))
			count(&lines, "node(s) didn't satisfy plugin(s) [NodeAffinity]");
		else if (cl_node_room(ask, node, 1, &causes) < 1)
			count_first_failure(ask, &causes, &lines, &words);
	}
	CL_EACH (line, lines) {
		cl_text_clear(&words);
		cl_text_printf(&words, "%zu %s", line->nodes, cl_name(line->words));
		line->text = cl_name(cl_intern(cl_text_string(&words)));
	}
	CL_SORT(lines, by_text);
	CL_EACH (line, lines)
		cl_text_printf(text, "%s%s", line == lines.at ? ": " : ", ", line->text);
	cl_text_putc(text, '.');
	cl_text_free(&words);
	free(causes.at);
	free(lines.at);
}

void
cl_text_kube_message(struct cl_text *text, const struct cl_diagnosis *diagnosis)
{
	const struct cl_ask *ask = &diagnosis->ask;
	const struct cl_kube_pod *pod = ask->job->terms->kube;
	size_t nodes = ask->ledger->census.present->count;

	if (ask->job->hold) {
		cl_text_puts(text, "Scheduling is blocked due to non-empty scheduling gates");
		return;
	}
	if (nodes == 0) {
		cl_text_puts(text, "no nodes available to schedule pods");
		return;
	}
	cl_text_printf(text, "%zu/%zu nodes are available", diagnosis->nodes.count, nodes);
	if (pod && pod->names_nodes && !pod->named_nodes.count)
		cl_text_puts(text, ": pod affinity terms conflict. not found");
	else
		put_histogram(ask, text);
}
