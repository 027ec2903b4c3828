/* What keeps a job waiting, in words: its causes, and what rules out each node. */
#include <stdio.h>

#include "ledger/life.h"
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

/* The verdict on the cluster adds nothing to the heading unless it has figures. */
static void
say_causes(struct cl_page *page, const struct cl_case *found)
{
	bool funnel = is_about_nodes(found) && !page->all;

	CL_EACH (blocker, found->blockers) {
		if (blocker->code == CL_HELD && found->reason == CL_HELD)
			continue;
		if (funnel &&
		    (is_node_rule(blocker->rule) ||
		     (blocker->code == found->reason && !strpbrk(blocker->message, "0123456789") &&
		      blocker->code != CL_HARDWARE)))
			continue;
		cl_say(page, "- %s", blocker->message);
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

/* A row about "gpu" adds nothing to one about "gpu:a100" with the same figures. */
static bool
has_row(const struct cl_diagnosis *diagnosis, const struct cl_finding *finding)
{
	const struct cl_cause *cause = &finding->first_cause;

	CL_EACH (other, diagnosis->findings)
		if (cause->rule == CL_RULE_RESOURCES && other->cause.rule == cause->rule &&
		    cl_resource_supertype(other->cause.subject) == cause->subject &&
		    other->first_on == finding->first_on && other->first_cause.need == cause->need)
			return false;
	return finding->first_on;
}

/* Each node under the first rule that refuses it, so that the last lines are about those that come
 * nearest. */
static void
say_funnel(struct cl_page *page, const struct cl_diagnosis *diagnosis)
{
	size_t all = page->ledger->node_summary.present->count, taints = 0;
	size_t counted = diagnosis->nodes.count;

	CL_EACH (finding, diagnosis->findings)
		counted += has_row(diagnosis, finding) ? finding->first_on : 0;
	cl_say(page, all == 1 ? "On the one node:" : "What rules out each of the %zu nodes%s:", all,
	       counted > all ? " (some are in several rows)" : "");
	cl_end_line(page, 2);
	CL_EACH (finding, diagnosis->findings) {
		if (!has_row(diagnosis, finding) ||
		    (finding->cause.rule == CL_RULE_TAINTS && taints++ >= TAINTS_SHOWN))
			continue;
		say_count(page, finding->first_on, all);
		cl_describe_cause(&diagnosis->query, &finding->first_cause, &page->line);
		if (finding->cause.rule == CL_RULE_REQUIRE)
			say_volumes(page, diagnosis->query.job);
		if (finding->first_on == 1 && all > 1)
			cl_say(page, " (%s)", cl_node_name(page->ledger, finding->first_example));
		cl_end_line(page, 4);
	}
	if (taints > TAINTS_SHOWN)
		cl_text_printf(page->out, "    and %zu more taints, which --all shows\n",
		               taints - TAINTS_SHOWN);
	if (diagnosis->nodes.count) {
		say_count(page, diagnosis->nodes.count, all);
		cl_say(page, "nothing, a task would fit");
		cl_end_line(page, 4);
	}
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
