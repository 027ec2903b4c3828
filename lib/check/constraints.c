/* Rules between one job and one node: its state, taints and labels, and max_per_node. */
#include <inttypes.h>

#include "base/clock.h"
#include "check/quota.h"

cl_sym
cl_domain_of(const struct cl_node *node, cl_sym key)
{
	struct cl_subject subject = cl_node_subject(node);

	return key ? cl_subject_value(&subject, key) : node->name;
}

bool
cl_meets_require(const struct cl_constraints *constraints, const struct cl_node *node)
{
	struct cl_subject subject = cl_node_subject(node);

	return CL_ANY(selector, constraints->require, cl_selects(*selector, &subject)) ||
	       !constraints->require.count;
}

const struct cl_taint *
cl_untolerated_taint_of(const struct cl_constraints *constraints, const struct cl_node *node,
                        bool starting)
{
	return CL_FIND(
		taint, node->taints,
		(taint->effect == CL_NO_EXECUTE || (starting && taint->effect == CL_NO_SCHEDULE)) &&
			!cl_tolerates(constraints->tolerate, taint));
}

/* Kubernetes lets a pod onto a cordoned node if it tolerates this taint. */
static bool
tolerates_cordon(const struct cl_constraints *constraints)
{
	struct cl_taint cordon = { cl_intern("node.kubernetes.io/unschedulable"), cl_intern(""),
		                   CL_NO_SCHEDULE };

	return cl_tolerates(constraints->tolerate, &cordon);
}

/* A node's record gives its state now, which says nothing of the past once events have acted. */
static void
judge_state(struct cl_sweep *sweep, const struct cl_interval *interval, const struct cl_job *job,
            const struct cl_node *node)
{
	struct cl_text *words;

	if (interval->phase != CL_PAST && !interval->leaving && node->down)
		cl_fault(sweep, interval, cl_job_fault(job, "down", 0), "node %s is down",
		         cl_name(node->name));
	if (!cl_is_starting(sweep, interval) ||
	    (interval->phase == CL_PAST && sweep->model->events.count))
		return;
	if (node->unschedulable && !tolerates_cordon(job->constraints) &&
	    cl_is_filtered(sweep, job, CL_FILTER_CORDON))
		cl_fault(sweep, interval, cl_job_fault(job, "cordon", 0), "node %s is cordoned",
		         cl_name(node->name));
	if (node->ready > interval->when.start &&
	    (words = cl_fault_begin(sweep, cl_job_fault(job, "boot", 0)))) {
		cl_text_printf(words, "node %s is not ready until ", cl_name(node->name));
		cl_text_time(words, node->ready);
		cl_fault_end(sweep, interval);
	}
}

static void
judge_labels(struct cl_sweep *sweep, const struct cl_interval *interval, const struct cl_job *job,
             const struct cl_node *node)
{
	struct cl_constraints with_flavors = { .tolerate = cl_tolerations_in(sweep, interval) };
	const struct cl_taint *taint =
		cl_untolerated_taint_of(&with_flavors, node, cl_is_starting(sweep, interval));
	struct cl_text *words;

	if (taint && cl_is_filtered(sweep, job, CL_FILTER_TAINTS) &&
	    (words = cl_fault_begin(sweep, cl_job_fault(job, "taints", 0)))) {
		cl_text_puts(words, "it does not tolerate ");
		cl_text_taint(words, taint);
		cl_text_printf(words, " on node %s", cl_name(node->name));
		cl_fault_end(sweep, interval);
	}
	if (!cl_meets_require(job->constraints, node) &&
	    cl_is_filtered(sweep, job, CL_FILTER_NODE_AFFINITY) &&
	    (words = cl_fault_begin(sweep, cl_job_fault(job, "require", 0)))) {
		cl_text_printf(words, "node %s does not match ", cl_name(node->name));
		CL_EACH (selector, job->constraints->require) {
			cl_text_puts(words, selector == job->constraints->require.at ? "" : " or ");
			cl_text_selector(words, *selector);
		}
		cl_fault_end(sweep, interval);
	}
}

static void
judge_profile(struct cl_sweep *sweep, const struct cl_interval *interval, const struct cl_job *job,
              const struct cl_node *node)
{
	const struct cl_scheduler_profile *profile = cl_profile_of(sweep->model, job);
	struct cl_subject subject = cl_node_subject(node);

	cl_doubt_unmodelled(sweep, "scheduler", profile->name, profile->unmodelled);
	if (profile->require.count && cl_profile_runs(profile, CL_FILTER_NODE_AFFINITY) &&
	    !CL_ANY(selector, profile->require, cl_selects(*selector, &subject)))
		cl_fault(sweep, interval, cl_job_fault(job, "profile", 0),
		         "its scheduler, %s, does not use node %s", cl_name(profile->name),
		         cl_name(node->name));
}

static void
judge_constraints(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	const struct cl_node *node = cl_interval_node(sweep, interval);

	if (!node && interval->placement && interval->phase != CL_PAST)
		cl_fault(sweep, interval, cl_job_fault(job, "placement", 0), "there is no node %s",
		         cl_name(sweep->model->nodes.at[interval->entry.node].name));
	if (!node)
		return;
	cl_doubt_unmodelled(sweep, "node", node->name, node->unmodelled);
	judge_state(sweep, interval, job, node);
	if (cl_is_starting(sweep, interval))
		judge_profile(sweep, interval, job, node);
	if (!interval->leaving)
		judge_labels(sweep, interval, job, node);
	if (!job->constraints->max_per_node)
		return;
	int64_t tasks =
		(int64_t)cl_counts_get(&sweep->tasks, cl_pair(interval->job, interval->entry.node));
	if (tasks > job->constraints->max_per_node)
		cl_fault(sweep, interval, cl_job_fault(job, "max_per_node", 0),
		         "%" PRId64 " tasks are on node %s, and it allows %d", tasks,
		         cl_name(node->name), job->constraints->max_per_node);
}

const struct cl_part cl_constraints_part = { .judge = judge_constraints };
