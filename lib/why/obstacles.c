/* What keeps a job waiting, in words: its causes, and what rules out each node. */
#include <stdio.h>

#include "import/slurm/keys.h"
#include "ledger/life.h"
#include "ledger/limits.h"
#include "why/answer.h"

enum { TAINTS_SHOWN = 4 };

static bool
is_node_rule(const char *name)
{
	for (size_t i = 0; name && i < CL_RULE_COUNT; i++)
		if (!(CL_RULE_BIT(i) & CL_JOB_RULES) && !strcmp(cl_rules[i]->name, name))
			return cl_rules[i]->code != CL_LIMIT && cl_rules[i]->code != CL_QUOTA;
	return false;
}

static bool
is_about_nodes(const struct cl_case *found)
{
	return CL_ANY(blocker, found->blockers, found->estimate && is_node_rule(blocker->rule));
}

/* What the verdict on the cluster has after the clause that the heading has given. */
static const char *
beyond_headline(const struct cl_case *found, const char *message)
{
	if (!found->headline || !cl_starts_with(message, found->headline))
		return message;
	message += strlen(found->headline);
	return message + strspn(message, "; ");
}

/* The verdict on the cluster adds nothing to the heading unless it has figures. */
static void
say_causes(struct cl_page *page, const struct cl_case *found)
{
	bool funnel = is_about_nodes(found) && !page->all;

	CL_EACH (blocker, found->blockers) {
		const char *words = beyond_headline(found, blocker->message);

		if (!*words || (blocker->code == CL_HELD && found->reason == CL_HELD))
			continue;
		if (funnel && (is_node_rule(blocker->rule) ||
		               (blocker->code == found->reason && !strpbrk(words, "0123456789") &&
		                blocker->code != CL_HARDWARE)))
			continue;
		cl_say(page, "- %s", words);
		cl_end_line(page, 2);
	}
}

static void
say_count(struct cl_page *page, size_t nodes, size_t all)
{
	if (all > 1)
		cl_say(page, "%*zu node%s ", snprintf(NULL, 0, "%zu", all), nodes,
		       nodes == 1 ? ": " : "s:");
}

static void
say_volumes(struct cl_page *page, const struct cl_job *job)
{
	const struct cl_kube_pod *pod = job->constraints->kube;

	if (!pod)
		return;
	const char *before = CL_ANY(part, pod->require_parts, part->by == CL_BY_CLAIM)
	                             ? "; its claims fix "
	                             : "; its volumes fix ";

	for (size_t i = 0; i < pod->volume_labels.count; i++)
		cl_say(page, "%s%s", i ? " and " : before, cl_name(pod->volume_labels.at[i]));
}

/* The nodes that the rows are about. To a Slurm job, those of other partitions are nothing. */
struct funnel {
	const struct cl_diagnosis *diagnosis;
	cl_sym partition;
	size_t all, taints;
};

/* A taint or a cordon is beside the point on a node that the job's selector excludes. */
static struct cl_finding
confined(const struct funnel *funnel, struct cl_finding finding)
{
	const struct cl_query *asked = &funnel->diagnosis->query;
	cl_sym label = cl_slurm_partition_label(asked->job);
	cl_causes causes = { 0 };
	struct cl_query query;

	if (!(CL_RULE_BIT(finding.cause.rule) & CL_STATIC_RULES) ||
	    !asked->job->constraints->require.count)
		return finding;
	finding.first_on = 0;
	finding.first_cause = finding.cause;
	cl_query_open(&query, asked->ledger, asked->id, asked->window, ~CL_STATIC_RULES);
	CL_EACH_BIT (node, query.ledger->node_summary.present->bits, query.ledger->words) {
		causes.count = 0;
		if ((funnel->partition &&
		     !cl_label_value(cl_node_at(query.ledger, node)->labels, label)) ||
		    cl_node_max_tasks(&query, node, 1, &causes))
			continue;
		enum cl_rule_id first = CL_ANY(cause, causes, cause->rule == CL_RULE_REQUIRE)
		                                ? CL_RULE_REQUIRE
		                                : causes.at[0].rule;

		if (CL_ANY(cause, causes,
		           cause->rule == first && first == finding.cause.rule &&
		                   cause->subject == finding.cause.subject) &&
		    !finding.first_on++)
			finding.first_example = node;
	}
	free(causes.at);
	return finding;
}

static void
say_rows(struct cl_page *page, struct funnel *funnel, cl_rule_set rules)
{
	const struct cl_diagnosis *diagnosis = funnel->diagnosis;
	const struct cl_job *job = diagnosis->query.job;

	CL_EACH (each, diagnosis->findings) {
		if (!(CL_RULE_BIT(each->cause.rule) & rules))
			continue;
		struct cl_finding finding = confined(funnel, *each);

		if (!cl_has_row(diagnosis, &finding) ||
		    (each->cause.rule == CL_RULE_TAINTS && funnel->taints++ >= TAINTS_SHOWN))
			continue;
		say_count(page, finding.first_on, funnel->all);
		if (each->cause.rule == CL_RULE_CORDON && page->site->terms.system == CL_SLURM)
			cl_say(page, "the node is drained or down");
		else if (each->cause.rule == CL_RULE_REQUIRE && funnel->partition &&
		         *cl_name(cl_features_of(job)))
			cl_say(page, "the node does not meet its constraint %s",
			       cl_name(cl_features_of(job)));
		else
			cl_describe_cause(&diagnosis->query, &finding.first_cause, &page->line);
		if (each->cause.rule == CL_RULE_REQUIRE)
			say_volumes(page, job);
		if (finding.first_on == 1 && page->ledger->node_count > 1)
			cl_say(page, " (%s)", cl_node_name(page->ledger, finding.first_example));
		cl_end_line(page, 4);
	}
}

/* Each node under the first rule that refuses it. Those that the job may use come first. */
static void
say_funnel(struct cl_page *page, const struct cl_diagnosis *diagnosis)
{
	const struct cl_job *job = diagnosis->query.job;
	struct funnel funnel = { diagnosis, cl_own_partition(job), 0, 0 };
	size_t counted = diagnosis->nodes.count;

	CL_EACH (node, page->ledger->model->nodes)
		funnel.all += !node->removed &&
		              cl_label_value(node->labels, cl_slurm_partition_label(job));
	if (!funnel.partition || !funnel.all)
		funnel = (struct funnel){ diagnosis, 0, page->ledger->node_summary.present->count,
			                  0 };
	CL_EACH (finding, diagnosis->findings)
		counted +=
			cl_has_row(diagnosis, finding) ? confined(&funnel, *finding).first_on : 0;
	if (funnel.all == 1)
		cl_say(page, "On the one node");
	else
		cl_say(page, "What rules out each of the %zu nodes", funnel.all);
	cl_say(page, "%s%s%s:", funnel.partition ? " of partition " : "", cl_name(funnel.partition),
	       counted > funnel.all && funnel.all > 1 ? " (some are in several rows)" : "");
	cl_end_line(page, 2);
	say_rows(page, &funnel, CL_NODE_RULES);
	if (diagnosis->nodes.count) {
		say_count(page, diagnosis->nodes.count, funnel.all);
		cl_say(page, "nothing, a %s would fit", job->constraints->kube ? "pod" : "task");
		cl_end_line(page, 4);
	}
	say_rows(page, &funnel, CL_STATIC_RULES);
	if (funnel.taints > TAINTS_SHOWN)
		cl_text_printf(page->out, "    and %zu more taints, which --all shows\n",
		               funnel.taints - TAINTS_SHOWN);
}

/* Takes back the job's own plan, and the room that this cycle gave to the jobs behind it. */
static void
rewind_to_job(cl_ledger *ledger, cl_id job)
{
	cl_drop_plan(ledger, job);
	for (cl_id other = 0; other < ledger->model->jobs.count; other++)
		if (cl_job_at(ledger, other)->state == CL_ASSIGNED &&
		    cl_queue_compare(ledger->model, job, other) < 0)
			cl_unassign(ledger, other);
}

/* The first plan that the job would run into if it took the room that is free now. */
static bool
say_plan_in_the_way(struct cl_page *page, cl_placer *placer, cl_id job)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	struct cl_alloc first = { .job = CL_NONE, .when.start = CL_FOREVER };
	cl_mark mark = cl_trial(ledger);

	rewind_to_job(ledger, job);
	cl_place(placer, job, &(struct cl_how){ .least = true, .ignore_plans = true });
	CL_EACH_JOB_ALLOC (own, ledger, job) {
		if (own->node == CL_NONE)
			continue;
		CL_EACH_NODE_ALLOC (other, ledger, own->node)
			if (other->planned &&
			    cl_queue_compare(ledger->model, other->job, job) < 0 &&
			    other->when.start < CL_MIN(own->when.end, first.when.start))
				first = *other;
	}
	cl_rollback(ledger, mark);
	if (first.job == CL_NONE)
		return false;
	cl_say(page, "- %s has room now, but it would still be running when ",
	       cl_node_name(ledger, first.node));
	cl_say_job(&page->line, ledger, first.job);
	cl_say(page, " is to start there, ");
	cl_say_instant(page, first.when.start);
	cl_end_line(page, 2);
	return true;
}

void
cl_say_obstacles(struct cl_page *page, cl_placer *placer, const struct cl_case *found)
{
	/* The funnel would call a node full that is only promised. */
	if (found->reason == CL_RESERVED && page->ledger->planned &&
	    say_plan_in_the_way(page, placer, found->job) && !page->all)
		return;
	say_causes(page, found);
	if (is_about_nodes(found) && !page->all)
		say_funnel(page, cl_diagnose(placer, found->job));
}

void
cl_describe_obstacles(const struct cl_page *like, cl_placer *placer, struct cl_case *found,
                      struct cl_arena *arena)
{
	struct cl_text words = { 0 };
	struct cl_page page = {
		.ledger = like->ledger, .site = like->site, .out = &words, .all = like->all
	};

	if (found->reason >= CL_CONSTRAINT && found->reason <= CL_FRAGMENTED &&
	    is_about_nodes(found)) {
		const struct cl_diagnosis *diagnosis = cl_diagnose(placer, found->job);

		if (diagnosis->reason >= CL_CONSTRAINT && diagnosis->reason <= CL_FRAGMENTED)
			cl_text_nearest_cause(&page.line, placer, diagnosis);
	}
	if (found->reason == CL_LIMIT && page.site->terms.system == CL_KUBERNETES &&
	    cl_submit_refusal(cl_placer_ledger(placer), found->job))
		cl_say(&page, "it would go over its namespace's ResourceQuota");
	if (page.line.count)
		found->headline = cl_arena_text(arena, page.line.at, page.line.count);
	cl_text_clear(&page.line);
	if (found->fits_alone && found->reason != CL_BLOCKED && found->reason != CL_RESERVED) {
		cl_say(&page, "It fits, but the {job}s ahead of it take the room first.");
		cl_end_line(&page, 2);
	}
	cl_say_obstacles(&page, placer, found);
	found->obstacles = cl_arena_text(arena, cl_text_string(&words), words.count);
	CL_FREE_ALL(page.line.at, words.at);
}
