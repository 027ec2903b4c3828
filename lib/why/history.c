/* What has happened to a job, in words: its evictions and their causes, and what a log recorded. */
#include "base/clock.h"
#include "why/answer.h"

enum { EVICTIONS_SHOWN = 3 };

static void
say_evictor(struct cl_page *page, const struct cl_job *job, const struct cl_eviction *eviction)
{
	cl_sym by = eviction->by;
	cl_id id = cl_model_find(page->ledger->model, CL_KIND_JOB, by);
	const struct cl_job *other = id == CL_NONE ? NULL : cl_job_at(page->ledger, id);

	cl_say(page, other ? " to make room for %s" : *cl_name(by) ? " by %s" : "%s", cl_name(by));
	/* A mode comes from a scheduler's settings, in which priority may have no part. */
	if (eviction->mode)
		cl_say(page, " (%s)", cl_eviction_modes[eviction->mode]);
	if (!other || eviction->mode)
		return;
	if (other->priority > job->priority)
		cl_say(page, ", whose priority is %lld against its %lld",
		       (long long)other->priority, (long long)job->priority);
	else if (other->owner->tenant != job->owner->tenant)
		cl_say(page, ", as {tenant} %s was over its quota or its share",
		       cl_name(job->owner->tenant));
	else if (job->gang != CL_NONE)
		cl_say(page, ", with its gang");
}

/* What would make the last eviction's like stop. */
static void
say_protection(struct cl_page *page, const struct cl_job *job)
{
	const struct cl_eviction *last = &job->extra->evictions.at[job->extra->evictions.count - 1];
	cl_id id = cl_model_find(page->ledger->model, CL_KIND_JOB, last->by);
	int64_t highest = INT64_MIN;

	if (last->mode)
		return;
	CL_EACH (eviction, job->extra->evictions) {
		cl_id by = cl_model_find(page->ledger->model, CL_KIND_JOB, eviction->by);

		highest = by == CL_NONE ? highest
		                        : CL_MAX(highest, cl_job_at(page->ledger, by)->priority);
	}
	if (id != CL_NONE && cl_job_at(page->ledger, id)->priority > job->priority)
		cl_say(page,
		       "It can happen whenever a {job} above its priority finds no room. At "
		       "priority "
		       "%lld none of these could have evicted it.",
		       (long long)highest);
	else if (id != CL_NONE && cl_job_at(page->ledger, id)->owner->tenant != job->owner->tenant)
		cl_say(page,
		       "It can happen as long as {tenant} %s runs on more than its own quota or "
		       "share.",
		       cl_name(job->owner->tenant));
	else if (!strcmp(cl_name(last->by), "node pressure"))
		cl_say(page,
		       "A node that runs short evicts first the {job}s that use more than they "
		       "request.");
	else
		return;
	cl_end_line(page, 2);
}

static void
say_evictions(struct cl_page *page, const struct cl_job *job)
{
	size_t count = job->extra->evictions.count,
	       first = page->all ? 0 : count - CL_MIN(count, EVICTIONS_SHOWN);
	cl_time lost = 0;

	CL_EACH (eviction, job->extra->evictions)
		lost = cl_after(lost, CL_MAX(eviction->lost, 0));
	if (count > 1)
		cl_say(page, "It has been evicted %zu times", count);
	else
		cl_say(page, "It has been evicted once");
	if (lost) {
		cl_say(page, ", and has lost ");
		cl_text_rough_duration(&page->line, lost);
		cl_say(page, " of work%s",
		       job->lifecycle->interrupt == CL_CHECKPOINT ? ""
		                                                  : " for want of checkpoints");
	}
	cl_say(page, first ? ". The last times:" : ":");
	cl_end_line(page, 2);
	for (size_t i = first; i < count; i++) {
		const struct cl_eviction *eviction = &job->extra->evictions.at[i];

		cl_say(page, "- ");
		if (eviction->time == CL_UNSET)
			cl_say(page, "earlier");
		else if (eviction->time == page->ledger->now)
			cl_say(page, "just now");
		else
			cl_say_instant(page, eviction->time);
		cl_say_placement(page, " from ", eviction->placement);
		cl_say(page, ",");
		say_evictor(page, job, eviction);
		cl_end_line(page, 2);
	}
	say_protection(page, job);
}

static void
say_run(struct cl_page *page, const char *which, const struct cl_observed *run, cl_time submit)
{
	if (run->start == CL_UNSET)
		return;
	cl_say(page, "%s started at ", which);
	cl_text_time(&page->line, run->start);
	cl_say_placement(page, " on ", run->placement);
	if (submit != CL_UNSET && submit < run->start) {
		cl_say(page, ", ");
		cl_text_rough_duration(&page->line, run->start - submit);
		cl_say(page, " after it was submitted");
	}
	if (run->end != CL_UNSET) {
		cl_say(page, ", and ended at ");
		cl_text_time(&page->line, run->end);
	}
	cl_say(page, run->state ? " (%s)." : "%s.", cl_name(run->state));
	cl_end_line(page, 2);
}

/* scontrol prints a reason with underscores for its spaces. */
static bool
is_said(const struct cl_case *found, const char *reason)
{
	CL_EACH (said, found->scheduler_reason) {
		const char *a = cl_name(said->value), *b = reason;

		while (*a && (*a == *b || (*a == ' ' && *b == '_')))
			a++, b++;
		if (!*a && !*b)
			return true;
	}
	return false;
}

static void
say_record(struct cl_page *page, const struct cl_case *found)
{
	const struct cl_job *job = cl_job_at(page->ledger, found->job);
	const struct cl_observed *observed = job->extra->observed;

	if (!observed)
		return;
	CL_EACH (run, observed->earlier)
		say_run(page, "An earlier run", run, CL_UNSET);
	say_run(page, "Its recorded run", observed, job->submit);
	if (!observed->reason || is_said(found, cl_name(observed->reason)))
		return;
	cl_say(page, "Its own scheduler %s: %s", cl_is_history(job) ? "last said" : "says",
	       cl_name(observed->reason));
	cl_end_line(page, 2);
}

/* replica is the job's name if the answer is about another. Returns whether it uses too much. */
static bool
say_overuse(struct cl_page *page, const struct cl_job *job, const char *replica)
{
	bool any = false;

	CL_EACH (used, job->lifecycle->usage) {
		cl_qty asked = cl_amount_or(job->request->requests, used->resource, 0);
		cl_qty limit = cl_amount_or(job->lifecycle->limits, used->resource, CL_UNLIMITED);

		if (used->resource == CL_CPU || used->value <= asked)
			continue;
		cl_say(page,
		       replica ? "It may well happen again: its replica %s uses " : "It uses ",
		       replica);
		cl_text_amount(&page->line, used->resource, used->value);
		cl_say(page, " %s, over its %s of ", cl_resource_name(used->resource),
		       used->value > limit ? "limit" : "request");
		cl_text_amount(&page->line, used->resource, used->value > limit ? limit : asked);
		cl_say(page,
		       replica ? "."
		       : used->value > limit
		               ? ", which gets it killed."
		               : ", so it is among the first to go when its node runs short.");
		cl_end_line(page, 2);
		any = true;
	}
	return any;
}

/* Kubernetes replaces an evicted pod under a new name, so a pattern shows in similar pods. */
static void
say_replicas(struct cl_page *page, const struct cl_job *job)
{
	cl_id_vec evicted = { 0 };
	bool warned = false;

	for (cl_id id = 0; job->owner->labels.count && id < page->ledger->model->jobs.count; id++) {
		const struct cl_job *other = cl_job_at(page->ledger, id);

		if (other == job || other->owner != job->owner || other->request != job->request)
			continue;
		if (other->extra->evictions.count)
			CL_PUSH(evicted, id);
		if (cl_is_placed(other) && !warned)
			warned = say_overuse(page, other, cl_name(other->name));
	}
	if (evicted.count) {
		cl_say(page, "Of its replicas, ");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB, CL_IDS(evicted),
		             cl_most_names(page));
		cl_say(page, " %s been evicted too.", evicted.count == 1 ? "has" : "have");
		cl_end_line(page, 2);
	}
	CL_VEC_FREE(evicted);
}

static bool
say_preemptor(struct cl_page *page, const struct cl_forecast *forecast, cl_id job)
{
	const struct cl_start_estimate *estimate =
		CL_FIND(each, forecast->estimates, CL_ANY(victim, each->victims, *victim == job));

	if (!estimate || cl_job_at(page->ledger, job)->state != CL_RUNNING)
		return false;
	cl_say(page, "It would be preempted now, to make room for ");
	cl_say_job(&page->line, page->ledger, forecast->waiting.at[estimate->ahead]);
	cl_say(page, ".");
	cl_end_line(page, 2);
	return true;
}

void
cl_say_history(struct cl_page *page, const struct cl_forecast *forecast,
               const struct cl_case *found)
{
	const struct cl_job *job = cl_job_at(page->ledger, found->job);
	bool is_victim = say_preemptor(page, forecast, found->job);

	if (job->extra->evictions.count)
		say_evictions(page, job);
	else if (job->attempt && !(job->extra->observed && job->extra->observed->earlier.count))
		cl_text_printf(page->out,
		               "  It has been requeued %lld time%s. The input does not say why.\n",
		               (long long)job->attempt, cl_plural(job->attempt));
	else if (!found->estimate && job->state != CL_REJECTED && !job->extra->observed &&
	         !cl_why_unready(job) && !is_victim)
		cl_text_puts(page->out, job->state == CL_EVICTING
		                                ? "  The input does not say by whom.\n"
		                                : "  The input records no eviction of it.\n");
	say_record(page, found);
	say_overuse(page, job, NULL);
	if (job->extra->evictions.count && cl_is_finished(job))
		say_replicas(page, job);
}
