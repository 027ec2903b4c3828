/* A case in words. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "ledger/accounts.h"
#include "place/explain.h"
#include "stages/feas.h"
#include "tools/why/answer.h"

enum { NAMED = 3, TAINTS_SHOWN = 4, REMEDIES_SHOWN = 6, EVICTIONS_SHOWN = 3 };

static const char *const headlines[CL_REASONS] = {
	[CL_HELD] = "it is on hold",
	[CL_FUTURE] = "its time has not come",
	[CL_DEPENDENCY] = "other jobs have to finish first",
	[CL_HARDWARE] = "the nodes could not hold it even if they were empty",
	[CL_PREEMPTING] = "the jobs that it evicts have not left yet",
	[CL_LIMIT] = "it would go over a limit",
	[CL_QUOTA] = "its tenant has too little quota left",
	[CL_CONSTRAINT] = "there is room, but placement rules keep it out",
	[CL_CAPACITY] = "the cluster has too little free",
	[CL_FRAGMENTED] = "enough is free in total, but in pieces too small",
	[CL_GANG] = "it fits, but the rest of its gang does not",
	[CL_RESERVED] = "the room that it needs is kept for a plan or a reservation",
	[CL_BLOCKED] = "it fits, but other jobs go first",
	[CL_NOT_READY] = "its nodes are not ready yet",
	[CL_CONFLICT] = "another scheduler took its place first",
	[CL_UNDECIDED] = "the search for a place gave up",
};

static size_t
most_names(const struct cl_page *page)
{
	return page->all ? SIZE_MAX : NAMED;
}

static void
say_placement(struct cl_page *page, const char *before, const struct cl_placement *placement)
{
	cl_id_vec nodes = { 0 };

	for (size_t i = 0; placement && i < placement->count; i++)
		if (placement->at[i].node != CL_NONE)
			CL_PUSH(nodes, placement->at[i].node);
	cl_sort_ids(&nodes);
	cl_say(page, "%s", nodes.count ? before : "");
	cl_say_names(&page->line, page->ledger, CL_KIND_NODE, CL_IDS(nodes), most_names(page));
	CL_VEC_FREE(nodes);
}

static void
say_heading(struct cl_page *page, const struct cl_case *found, cl_ids alike)
{
	const struct cl_job *job = cl_job_at(page->ledger, found->job);

	cl_say_job(&page->line, page->ledger, found->job);
	if (cl_is_history(job)) {
		cl_say(page, " is from a log, and has run already.");
	} else if (found->prospect && found->reason) {
		cl_say(page, " waits: %s (%s).", headlines[found->reason],
		       cl_reason_names[found->reason]);
	} else if (found->prospect) {
		cl_say(page, " can start now: nothing here keeps it waiting.");
	} else {
		cl_say(page,
		       job->state == CL_EVICTING    ? " is being evicted"
		       : job->state >= CL_CANCELLED ? " was %s"
		       : cl_is_finished(job)        ? " %s"
		                                    : " is %s",
		       cl_state_names[job->state]);
		say_placement(page,
		              job->state == CL_EVICTING   ? " from "
		              : job->state == CL_ASSIGNED ? " to "
		                                          : " on ",
		              job->placement);
		if (job->state == CL_EVICTING && job->end != CL_UNSET) {
			cl_say(page, ", and is due to leave ");
			cl_say_instant(page, job->end);
		}
		cl_say(page, ".");
	}
	cl_end_heading(page);
	if (alike.count > 1) {
		cl_say(page, "The same goes for ");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB,
		             (cl_ids){ alike.at + 1, alike.count - 1 }, most_names(page));
		cl_say(page, ".");
		cl_end_line(page, 2);
	}
}

static void
say_request(struct cl_page *page, const struct cl_job *job)
{
	const struct cl_size *size = job->size;
	int32_t least = cl_job_least(page->ledger->model, job);

	cl_say(page, "It asks for ");
	if (job->tasks > 1)
		cl_say(page,
		       least && least < job->tasks ? "%d to %d tasks, each of "
		                                   : "%.0d%d tasks, each of ",
		       least < job->tasks ? least : 0, job->tasks);
	if (size->requests.count || !(size->device_profile || size->device_memory))
		cl_say_amounts(&page->line, size->requests, 1);
	if (size->device_profile)
		cl_say(page, "%sa MIG instance %s", size->requests.count ? ", " : "",
		       cl_name(size->device_profile));
	if (size->device_memory) {
		cl_say(page, "%s", size->requests.count ? ", " : "");
		cl_text_bytes(&page->line, size->device_memory);
		cl_say(page, " of device memory");
	}
	if (job->time_limit != CL_FOREVER) {
		cl_say(page, ", for up to ");
		cl_text_duration(&page->line, job->time_limit);
	}
	if (job->gang != CL_NONE)
		cl_say(page, ", in the gang %s",
		       cl_name(page->ledger->model->gangs.at[job->gang].name));
	if (job->submit != CL_UNSET && job->submit < page->ledger->now) {
		cl_say(page, ", and was submitted ");
		cl_text_duration(&page->line, page->ledger->now - job->submit);
		cl_say(page, " ago");
	}
	cl_say(page, ".");
	cl_end_line(page, 2);
	if (cl_say_request_parts(page, job, "Its containers ask for "))
		cl_end_line(page, 2);
}

static bool
is_node_rule(const char *name)
{
	for (size_t i = 0; name && i < CL_RULE_COUNT; i++)
		if (cl_rules[i]->scope != CL_JOB && !strcmp(cl_rules[i]->name, name))
			return cl_rules[i]->code != CL_LIMIT && cl_rules[i]->code != CL_QUOTA;
	return false;
}

static bool
is_about_nodes(const struct cl_case *found)
{
	CL_EACH (blocker, found->blockers)
		if (found->prospect && is_node_rule(blocker->rule))
			return true;
	return false;
}

/* The verdict on the cluster adds nothing to the heading unless it has figures. */
static void
say_causes(struct cl_page *page, const struct cl_case *found)
{
	bool funnel = is_about_nodes(found) && !page->all;

	CL_EACH (blocker, found->blockers) {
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

/* Each node under the first rule that refuses it, so that the last lines are about those that come
 * nearest. */
static void
say_funnel(struct cl_page *page, const struct cl_diagnosis *diagnosis)
{
	size_t all = page->ledger->census.present->count, taints = 0;
	size_t counted = diagnosis->nodes.count;

	CL_EACH (finding, diagnosis->findings)
		counted += finding->first_on;
	cl_say(page, all == 1 ? "On the one node:" : "What rules out each of the %zu nodes%s:", all,
	       counted > all ? " (some are in several rows)" : "");
	cl_end_line(page, 2);
	CL_EACH (finding, diagnosis->findings) {
		if (!finding->first_on ||
		    (finding->cause.rule == CL_RULE_TAINTS && taints++ >= TAINTS_SHOWN))
			continue;
		say_count(page, finding->first_on, all);
		cl_rules[finding->cause.rule]->describe(&diagnosis->ask, &finding->cause,
		                                        &page->line);
		if (finding->nodes == 1 && all > 1)
			cl_say(page, " (%s)", cl_node_name(page->ledger, finding->example));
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

static void
say_no_start(struct cl_page *page, const struct cl_forecast *forecast, const struct cl_case *found)
{
	if (found->prospect->start == CL_UNSET)
		cl_say(page, "Start: not worked out, as the queue is too long.");
	else if (found->reason == CL_HELD || found->reason == CL_HARDWARE)
		cl_say(page, "Start: never, unless something changes.");
	else if (!forecast->has_ends)
		cl_say(page, "Start: unknown, as no running job has a time limit.");
	else
		cl_say(page,
		       "Start: none in sight, even once every job with a time limit has ended.");
}

static void
say_prospect(struct cl_page *page, const struct cl_forecast *forecast, const struct cl_case *found)
{
	const struct cl_prospect *prospect = found->prospect;

	if (prospect->ahead) {
		cl_say(page, "Ahead of it: ");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB,
		             (cl_ids){ forecast->waiting.at, prospect->ahead },
		             page->all ? 10 * NAMED : NAMED);
		cl_say(page, ".");
	} else {
		cl_say(page, "It is first in the queue.");
	}
	cl_end_line(page, 2);
	if (prospect->nodes.count) {
		cl_say(page, "Start: %s", prospect->planned ? "planned " : "");
		cl_say_instant(page, prospect->start);
		cl_say(page, ", on ");
		cl_say_names(&page->line, page->ledger, CL_KIND_NODE, prospect->nodes,
		             most_names(page));
		cl_say(page, "%s", prospect->waits_for.count ? ", after " : "");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB, prospect->waits_for,
		             most_names(page));
		cl_say(page,
		       prospect->start == page->ledger->now && found->reason && !prospect->planned
		               ? ", if the queue is served in order."
		               : ".");
	} else {
		say_no_start(page, forecast, found);
	}
	cl_end_line(page, 2);
}

static void
say_evictor(struct cl_page *page, const struct cl_job *job, cl_sym by)
{
	cl_id id = cl_model_find(page->ledger->model, CL_KIND_JOB, by);
	const struct cl_job *other = id == CL_NONE ? NULL : cl_job_at(page->ledger, id);

	cl_say(page, other ? " to make room for %s" : *cl_name(by) ? " by %s" : "%s", cl_name(by));
	if (!other)
		return;
	if (other->priority > job->priority)
		cl_say(page, ", whose priority is %lld against its %lld",
		       (long long)other->priority, (long long)job->priority);
	else if (other->owner->tenant != job->owner->tenant)
		cl_say(page, ", as tenant %s was over its quota or its share",
		       cl_name(job->owner->tenant));
	else if (job->gang != CL_NONE)
		cl_say(page, ", with its gang");
}

/* What would make the last eviction's like stop. */
static void
say_protection(struct cl_page *page, const struct cl_job *job)
{
	const struct cl_eviction *last = &job->rare->evictions.at[job->rare->evictions.count - 1];
	cl_id id = cl_model_find(page->ledger->model, CL_KIND_JOB, last->by);
	int64_t highest = INT64_MIN;

	CL_EACH (eviction, job->rare->evictions) {
		cl_id by = cl_model_find(page->ledger->model, CL_KIND_JOB, eviction->by);

		highest = by == CL_NONE ? highest
		                        : CL_MAX(highest, cl_job_at(page->ledger, by)->priority);
	}
	if (id != CL_NONE && cl_job_at(page->ledger, id)->priority > job->priority)
		cl_say(page,
		       "It can happen whenever a job above its priority finds no room. At priority "
		       "%lld none of these could have evicted it.",
		       (long long)highest);
	else if (id != CL_NONE && cl_job_at(page->ledger, id)->owner->tenant != job->owner->tenant)
		cl_say(page,
		       "It can happen as long as tenant %s runs on more than its own quota or "
		       "share.",
		       cl_name(job->owner->tenant));
	else if (!strcmp(cl_name(last->by), "node pressure"))
		cl_say(page, "A node that runs short evicts first the jobs that use more than they "
		             "request.");
	else
		return;
	cl_end_line(page, 2);
}

static void
say_evictions(struct cl_page *page, const struct cl_job *job)
{
	size_t count = job->rare->evictions.count,
	       first = page->all ? 0 : count - CL_MIN(count, EVICTIONS_SHOWN);
	cl_time lost = 0;

	CL_EACH (eviction, job->rare->evictions)
		lost = cl_after(lost, CL_MAX(eviction->lost, 0));
	if (count > 1)
		cl_say(page, "It has been evicted %zu times", count);
	else
		cl_say(page, "It has been evicted once");
	if (lost) {
		cl_say(page, ", and has lost ");
		cl_text_duration(&page->line, lost);
		cl_say(page, " of work%s",
		       job->traits->interrupt == CL_CHECKPOINT ? "" : " for want of checkpoints");
	}
	cl_say(page, first ? ". The last times:" : ":");
	cl_end_line(page, 2);
	for (size_t i = first; i < count; i++) {
		const struct cl_eviction *eviction = &job->rare->evictions.at[i];

		cl_say(page, "- ");
		if (eviction->time == CL_UNSET)
			cl_say(page, "earlier");
		else
			cl_say_instant(page, eviction->time);
		say_placement(page, " from ", eviction->placement);
		cl_say(page, ",");
		say_evictor(page, job, eviction->by);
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
	say_placement(page, " on ", run->placement);
	if (submit != CL_UNSET && submit < run->start) {
		cl_say(page, ", ");
		cl_text_duration(&page->line, run->start - submit);
		cl_say(page, " after it was submitted");
	}
	if (run->end != CL_UNSET) {
		cl_say(page, ", and ended at ");
		cl_text_time(&page->line, run->end);
	}
	cl_say(page, run->state ? " (%s)." : "%s.", cl_name(run->state));
	cl_end_line(page, 2);
}

/* What a dump shows of an end that it has no history for. */
static void
say_signs(struct cl_page *page, const struct cl_job *job)
{
	const struct cl_observed *observed = job->rare->observed;

	if (observed) {
		CL_EACH (run, observed->earlier)
			say_run(page, "An earlier run", run, CL_UNSET);
		say_run(page, "Its recorded run", observed, job->submit);
	}
	if (observed && observed->reason) {
		cl_say(page, "Its own scheduler says: %s", cl_name(observed->reason));
		cl_end_line(page, 2);
	}
	CL_EACH (used, job->traits->usage) {
		cl_qty asked = cl_amount_or(job->size->requests, used->resource, 0);
		cl_qty limit = cl_amount_or(job->traits->limits, used->resource, CL_UNLIMITED);

		if (used->resource == CL_CPU || used->value <= asked)
			continue;
		cl_say(page, "It uses ");
		cl_text_amount(&page->line, used->resource, used->value);
		cl_say(page, " %s, over its %s of ", cl_resource_name(used->resource),
		       used->value > limit ? "limit" : "request");
		cl_text_amount(&page->line, used->resource, used->value > limit ? limit : asked);
		cl_say(page,
		       used->value > limit
		               ? ", which gets it killed."
		               : ", so it is among the first to go when its node runs short.");
		cl_end_line(page, 2);
	}
}

static void
say_remedies(struct cl_page *page, const struct cl_case *found)
{
	size_t count = found->remedies.all.count;
	struct cl_text word = { 0 };

	if (count)
		cl_say(page,
		       "%s would let it start now%s:", count > 1 ? "Any one of these" : "This",
		       count > 1 ? ", least disruptive first" : "");
	else if (found->reason == CL_BLOCKED || found->reason == CL_CONFLICT)
		cl_say(page, "Nothing about the job or the nodes has to change.");
	else
		cl_say(page, "No change that was tried lets it start now.");
	cl_end_line(page, 2);
	for (size_t i = 0; i < (page->all ? count : CL_MIN(count, REMEDIES_SHOWN)); i++) {
		const struct cl_remedy *remedy = &found->remedies.all.at[i];

		cl_say(page, "%zu. %s.", i + 1, remedy->text);
		cl_end_line(page, 2);
		cl_say(page, "cledit");
		CL_EACH (each, remedy->edit) {
			cl_text_edit_word(&word, page->ledger, found->job, *each);
			cl_text_putc(&page->line, ' ');
			cl_text_shell_word(&page->line, cl_text_string(&word));
		}
		cl_end_line(page, 7);
	}
	if (!page->all && count > REMEDIES_SHOWN)
		cl_text_printf(page->out, "  --all shows %zu more.\n", count - REMEDIES_SHOWN);
	if (found->remedies.partial)
		cl_text_puts(page->out, "  Changes to nodes and quotas were not all tried; --job "
		                        "NAME tries them.\n");
	cl_text_free(&word);
}

void
cl_say_case(struct cl_page *page, cl_placer *placer, const struct cl_forecast *forecast,
            const struct cl_case *found, cl_ids alike)
{
	const struct cl_job *job = cl_job_at(page->ledger, found->job);
	cl_unmodelled_vec unmodelled = { 0 };

	say_heading(page, found, alike);
	if (found->prospect)
		say_request(page, job);
	say_causes(page, found);
	if (is_about_nodes(found) && !page->all)
		say_funnel(page, cl_diagnose(placer, found->job));
	if (job->rare->evictions.count)
		say_evictions(page, job);
	else if (job->attempt && !(job->rare->observed && job->rare->observed->earlier.count))
		cl_text_printf(page->out,
		               "  It has been requeued %lld time%s. The input does not say why.\n",
		               (long long)job->attempt, cl_plural(job->attempt));
	else if (!found->prospect && job->state != CL_REJECTED && !job->rare->observed)
		cl_text_puts(page->out, job->state == CL_EVICTING
		                                ? "  The input does not say by whom.\n"
		                                : "  The input records no eviction of it.\n");
	say_signs(page, job);
	if (found->prospect)
		say_prospect(page, forecast, found);
	cl_list_unmodelled(page->ledger, found, &unmodelled);
	CL_EACH (each, unmodelled)
		cl_say_unmodelled(page, each->kind, each->name, each->rules);
	if (found->prospect && found->reason &&
	    (found->reason != CL_PREEMPTING || found->remedies.all.count))
		say_remedies(page, found);
	CL_VEC_FREE(unmodelled);
}

static void
say_next_copy(struct cl_page *page, cl_placer *placer, cl_id copy)
{
	static const struct cl_prospect waits;
	const struct cl_diagnosis *diagnosis = cl_diagnose(placer, copy);
	struct cl_case next = { .job = copy,
		                .reason = diagnosis->reason,
		                .blockers = diagnosis->blockers,
		                .prospect = &waits };

	if (!next.reason)
		return;
	cl_say(page, "The next would wait: %s (%s).", headlines[next.reason],
	       cl_reason_names[next.reason]);
	cl_end_line(page, 2);
	say_causes(page, &next);
	if (is_about_nodes(&next) && !page->all)
		say_funnel(page, diagnosis);
}

enum cl_answer
cl_say_copies(struct cl_page *page, const struct cl_run *run, cl_id job)
{
	bool waits = cl_is_waiting(cl_job_at(run->ledger, job));
	cl_unmodelled_vec unmodelled = { 0 };
	cl_mark mark = cl_trial(run->ledger);
	cl_id refused = job;
	int64_t count = cl_count_copies(run, job, &refused);
	enum cl_answer answer = count ? CL_YES : CL_NO;

	cl_say(page, "There is room for %s%lld%s like ",
	       count == CL_MOST_COUNTED ? "at least " : "", (long long)count, waits ? "" : " more");
	cl_say_job(&page->line, page->ledger, job);
	cl_say(page, waits && count ? ", itself included." : ".");
	cl_end_heading(page);
	if (count < CL_MOST_COUNTED)
		say_next_copy(page, run->placer, refused);
	cl_rollback(run->ledger, mark);
	cl_list_unmodelled(page->ledger, &(struct cl_case){ .job = job }, &unmodelled);
	CL_EACH (each, unmodelled)
		cl_say_unmodelled(page, each->kind, each->name, each->rules);
	if (count && unmodelled.count)
		answer = CL_MAYBE;
	CL_VEC_FREE(unmodelled);
	return answer;
}
