/* Rules about a job as a whole: its tasks, its domain, and when it may start. */
#include <inttypes.h>

#include "base/clock.h"
#include "check/sweep.h"

static void
judge_tasks(struct cl_sweep *sweep, const struct cl_interval *interval, const struct cl_job *job)
{
	int64_t all = 0, staying = 0, least = cl_job_least(sweep->model, job);

	CL_EACH (entry, *interval->placement) {
		all += entry->tasks;
		staying += entry->end == CL_UNSET ? entry->tasks : 0;
	}
	if (all > job->tasks)
		cl_fault(sweep, interval, cl_job_fault(job, "placement", 1),
		         "%" PRId64 " tasks are placed, and it has %d", all, job->tasks);
	if (job->state == CL_EVICTING || interval->phase == CL_PAST)
		staying = all;
	if (staying < least)
		cl_fault(sweep, interval, cl_job_fault(job, "min", 0),
		         "it has %" PRId64 " task%s, and needs %" PRId64, staying,
		         cl_plural(staying), least);
}

static void
judge_within(struct cl_sweep *sweep, const struct cl_interval *interval, const struct cl_job *job)
{
	const struct cl_node *first = cl_interval_node(sweep, interval);
	cl_sym key = job->constraints->within;

	CL_EACH (entry, *interval->placement) {
		const struct cl_node *node = cl_known_node(sweep->model, entry->node);

		if (!node)
			continue;
		first = first ? first : node;
		if (!cl_domain_of(node, key))
			cl_fault(sweep, interval, cl_job_fault(job, "within", 0),
			         "node %s has no label %s", cl_name(node->name), cl_name(key));
		else if (cl_domain_of(node, key) != cl_domain_of(first, key))
			cl_fault(sweep, interval, cl_job_fault(job, "within", 0),
			         "its tasks span %s %s and %s", cl_name(key),
			         cl_name(cl_domain_of(first, key)),
			         cl_name(cl_domain_of(node, key)));
	}
}

static void
judge_not_before(struct cl_sweep *sweep, const struct cl_interval *interval, const char *key,
                 cl_time time)
{
	if (time == CL_UNSET || interval->when.start >= time)
		return;
	struct cl_text *words =
		cl_fault_begin(sweep, cl_job_fault(cl_interval_job(sweep, interval), key, 0));
	if (!words)
		return;
	cl_text_puts(words, "it may not start before ");
	cl_text_time(words, time);
	cl_fault_end(sweep, interval);
}

/* The earliest that an unfinished job is sure to be over. */
static cl_time
promised_end(const struct cl_sweep *sweep, const struct cl_job *job)
{
	if (job->state == CL_RUNNING && job->start != CL_UNSET)
		return cl_after(job->start, job->time_limit);
	if (cl_is_placed(job))
		return cl_after(sweep->now, job->time_limit);
	return job->extra->plan ? job->extra->plan->when.end : CL_FOREVER;
}

/* What is wrong with starting after this job, or NULL. */
static const char *
unmet(const struct cl_sweep *sweep, const struct cl_interval *interval,
      const struct cl_dependency *after)
{
	const struct cl_job *parent = &sweep->model->jobs.at[after->job];

	if (!cl_is_finished(parent))
		return interval->phase == CL_PLANNED &&
		                       promised_end(sweep, parent) <= interval->when.start
		               ? NULL
		               : "has not ended";
	if (!after->any && parent->state != CL_COMPLETED)
		return "did not succeed";
	if (interval->phase == CL_PAST && parent->end != CL_UNSET &&
	    parent->end > interval->when.start)
		return "ended later";
	return NULL;
}

static void
judge_dependencies(struct cl_sweep *sweep, const struct cl_interval *interval,
                   const struct cl_job *job)
{
	CL_EACH (after, job->extra->after) {
		if (after->job == CL_NONE || sweep->model->jobs.at[after->job].removed)
			continue;
		const char *fault = unmet(sweep, interval, after);
		if (fault)
			cl_fault(sweep, interval, cl_job_fault(job, "after", after->job),
			         "it must follow %s, which %s", cl_name(after->name), fault);
	}
}

static void
judge_job(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	bool moves = interval->phase == CL_PLANNED && cl_is_placed(job);

	if (!interval->leads || !interval->placement || interval->earlier)
		return;
	cl_doubt_unmodelled(sweep, "job", job->name, cl_job_unmodelled(job));
	judge_tasks(sweep, interval, job);
	if (job->constraints->within)
		judge_within(sweep, interval, job);
	if (moves)
		return;
	judge_dependencies(sweep, interval, job);
	if (!cl_is_starting(sweep, interval))
		return;
	if (job->hold)
		cl_fault(sweep, interval, cl_job_fault(job, "hold", 0), "it is held");
	judge_not_before(sweep, interval, "submit", job->submit);
	if (interval->phase != CL_PAST)
		judge_not_before(sweep, interval, "not_before", job->extra->not_before);
}

const struct cl_part cl_job_part = { .judge = judge_job };
