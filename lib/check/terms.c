/* Rules between one job and one node: its state, taints and labels, and max_per_node. */
#include <inttypes.h>

#include "base/clock.h"
#include "check/sweep.h"

cl_sym
cl_domain_of(const struct cl_node *node, cl_sym key)
{
	struct cl_subject subject = cl_node_subject(node);

	return key ? cl_subject_value(&subject, key) : node->name;
}

bool
cl_meets_require(const struct cl_terms *terms, const struct cl_node *node)
{
	struct cl_subject subject = cl_node_subject(node);

	CL_EACH (selector, terms->require)
		if (cl_selects(*selector, &subject))
			return true;
	return !terms->require.count;
}

const struct cl_taint *
cl_repelling_taint(const struct cl_terms *terms, const struct cl_node *node, bool starting)
{
	CL_EACH (taint, node->taints)
		if ((taint->effect == CL_NO_EXECUTE ||
		     (starting && taint->effect == CL_NO_SCHEDULE)) &&
		    !cl_tolerates(terms->tolerate, taint))
			return taint;
	return NULL;
}

/* Kubernetes lets a pod onto a cordoned node if it tolerates this taint. */
static bool
tolerates_cordon(const struct cl_terms *terms)
{
	struct cl_taint cordon = { cl_intern("node.kubernetes.io/unschedulable"), cl_intern(""),
		                   CL_NO_SCHEDULE };

	return cl_tolerates(terms->tolerate, &cordon);
}

/* A node's record gives its state now, which says nothing of the past once events have acted. */
static void
judge_state(struct cl_sweep *sweep, const struct cl_stay *stay, const struct cl_job *job,
            const struct cl_node *node)
{
	struct cl_text *words;

	if (stay->phase != CL_PAST && !stay->leaving && node->down)
		cl_fault(sweep, stay, cl_job_fault(job, "down", 0), "node %s is down",
		         cl_name(node->name));
	if (!cl_is_starting(sweep, stay) || (stay->phase == CL_PAST && sweep->model->events.count))
		return;
	if (node->unschedulable && !tolerates_cordon(job->terms))
		cl_fault(sweep, stay, cl_job_fault(job, "cordon", 0), "node %s is cordoned",
		         cl_name(node->name));
	if (node->ready > stay->when.start &&
	    (words = cl_fault_begin(sweep, cl_job_fault(job, "boot", 0)))) {
		cl_text_printf(words, "node %s is not ready until ", cl_name(node->name));
		cl_text_time(words, node->ready);
		cl_fault_end(sweep, stay);
	}
}

static void
judge_labels(struct cl_sweep *sweep, const struct cl_stay *stay, const struct cl_job *job,
             const struct cl_node *node)
{
	const struct cl_taint *taint =
		cl_repelling_taint(job->terms, node, cl_is_starting(sweep, stay));
	struct cl_text *words;

	if (taint && (words = cl_fault_begin(sweep, cl_job_fault(job, "taints", 0)))) {
		cl_text_puts(words, "it does not tolerate ");
		cl_text_taint(words, taint);
		cl_text_printf(words, " on node %s", cl_name(node->name));
		cl_fault_end(sweep, stay);
	}
	if (!cl_meets_require(job->terms, node) &&
	    (words = cl_fault_begin(sweep, cl_job_fault(job, "require", 0)))) {
		cl_text_printf(words, "node %s does not match ", cl_name(node->name));
		CL_EACH (selector, job->terms->require) {
			cl_text_puts(words, selector == job->terms->require.at ? "" : " or ");
			cl_text_selector(words, *selector);
		}
		cl_fault_end(sweep, stay);
	}
}

static void
judge_terms(struct cl_sweep *sweep, void *state, const struct cl_stay *stay)
{
	const struct cl_job *job = cl_stay_job(sweep, stay);
	const struct cl_node *node = cl_stay_node(sweep, stay);
	int64_t tasks;

	(void)state;
	if (!node && stay->placement && stay->phase != CL_PAST)
		cl_fault(sweep, stay, cl_job_fault(job, "placement", 0), "there is no node %s",
		         cl_name(sweep->model->nodes.at[stay->spot.node].name));
	if (!node)
		return;
	cl_doubt_unmodelled(sweep, "node", node->name, node->unmodelled);
	judge_state(sweep, stay, job, node);
	if (!stay->leaving)
		judge_labels(sweep, stay, job, node);
	if (!job->terms->max_per_node)
		return;
	tasks = (int64_t)cl_counts_get(&sweep->tasks, cl_pair(stay->job, stay->spot.node));
	if (tasks > job->terms->max_per_node)
		cl_fault(sweep, stay, cl_job_fault(job, "max_per_node", 0),
		         "%" PRId64 " tasks are on node %s, and it allows %d", tasks,
		         cl_name(node->name), job->terms->max_per_node);
}

const struct cl_part cl_terms_part = { .judge = judge_terms };
