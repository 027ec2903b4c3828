/* A case in words. */
#include "base/clock.h"
#include "base/quantity.h"
#include "stages/feas.h"
#include "why/answer.h"

enum { REMEDIES_SHOWN = 6 };

const char *const cl_headlines[CL_REASONS] = {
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

static void
say_heading(struct cl_page *page, const struct cl_case *found, cl_ids alike)
{
	const struct cl_job *job = cl_job_at(page->ledger, found->job);

	cl_say_job(&page->line, page->ledger, found->job);
	if (cl_is_history(job)) {
		cl_say(page, job->extra->observed->end == CL_UNSET
		                     ? " is from a log, and had started when that was written."
		                     : " is from a log, and has run already.");
	} else if (found->estimate && found->reason == CL_LIMIT &&
	           cl_label_value(job->owner->labels, cl_sym_find(CL_REFUSED))) {
		cl_say(page, " waits: Kubernetes refuses it as it stands (limit).");
	} else if (found->estimate && found->reason) {
		cl_say(page, " waits: %s (%s).", cl_headlines[found->reason],
		       cl_reason_names[found->reason]);
	} else if (found->estimate) {
		cl_say(page,
		       found->verdict == CL_YES ? " can start now: nothing here keeps it waiting."
		       : job->extra->release
		               ? " fits once the release has ended, which is undecided."
		               : " may start now, if what is not modelled allows it (undecided).");
	} else if (cl_why_unready(job)) {
		cl_say(page, " is placed");
		cl_say_placement(page, " on ", job->placement);
		cl_say(page, ", but is not ready: %s", cl_name(cl_why_unready(job)));
	} else {
		cl_say(page,
		       job->state == CL_EVICTING    ? " is being evicted"
		       : job->state >= CL_CANCELLED ? " was %s"
		       : cl_is_finished(job)        ? " %s"
		                                    : " is %s",
		       job->state == CL_RUNNING && cl_is_suspended(job)
		               ? "suspended"
		               : cl_state_names[job->state]);
		cl_say_placement(page,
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
		             (cl_ids){ alike.at + 1, alike.count - 1 }, cl_most_names(page));
		cl_say(page, ".");
		cl_end_line(page, 2);
	}
}

static void
say_request(struct cl_page *page, const struct cl_job *job)
{
	const struct cl_request *request = job->request;
	int32_t least = cl_job_least(page->ledger->model, job);

	cl_say(page, "It asks for ");
	if (job->tasks > 1)
		cl_say(page,
		       least && least < job->tasks ? "%d to %d tasks, each of "
		                                   : "%.0d%d tasks, each of ",
		       least < job->tasks ? least : 0, job->tasks);
	if (request->requests.count || !(request->device_profile || request->device_memory))
		cl_say_amounts(&page->line, request->requests, 1);
	if (request->device_profile)
		cl_say(page, "%sa MIG instance %s", request->requests.count ? ", " : "",
		       cl_name(request->device_profile));
	if (request->device_memory) {
		cl_say(page, "%s", request->requests.count ? ", " : "");
		cl_text_bytes(&page->line, request->device_memory);
		cl_say(page, " of device memory");
	}
	cl_text_claims(&page->line, ", and claims ", request->claims);
	if (job->time_limit != CL_FOREVER) {
		cl_say(page, ", for up to ");
		cl_text_duration(&page->line, job->time_limit);
	}
	if (job->gang != CL_NONE)
		cl_say(page, ", in the gang %s",
		       cl_name(page->ledger->model->gangs.at[job->gang].name));
	if (job->submit != CL_UNSET && job->submit < page->ledger->now) {
		cl_say(page, ", and was submitted ");
		cl_text_rough_duration(&page->line, page->ledger->now - job->submit);
		cl_say(page, " ago");
	}
	cl_say(page, ".");
	cl_end_line(page, 2);
	if (cl_say_request_parts(page, job, "Its containers ask for "))
		cl_end_line(page, 2);
}

static bool
is_out_of_the_running(const struct cl_case *found)
{
	return found->reason == CL_HELD || found->reason == CL_HARDWARE;
}

static void
say_no_start(struct cl_page *page, const struct cl_forecast *forecast, const struct cl_case *found)
{
	if (is_out_of_the_running(found))
		cl_say(page, "Start: never, unless something changes.");
	else if (!forecast->has_ends)
		cl_say(page, "Start: unknown, as no running job has a time limit.");
	else
		cl_say(page,
		       "Start: none in sight, even once every job with a time limit has ended.");
}

static void
say_queue(struct cl_page *page, const struct cl_forecast *forecast,
          const struct cl_start_estimate *estimate)
{
	if (estimate->ahead) {
		cl_say(page, "Ahead of it: ");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB,
		             (cl_ids){ forecast->waiting.at, estimate->ahead },
		             page->all ? 10 * CL_NAMED : CL_NAMED);
		cl_say(page, ".");
	} else {
		cl_say(page, "It is first in the queue.");
	}
	cl_end_line(page, 2);
}

/* A plan of the input has named its victims already, but not what becomes of them. */
static void
say_victims(struct cl_page *page, const struct cl_start_estimate *estimate)
{
	bool any = false;

	for (size_t mode = estimate->planned; mode < CL_COUNT(estimate->evicts); mode++) {
		if (!estimate->evicts[mode].count)
			continue;
		cl_say(page, "%s%s ", any ? ", and " : "It would ",
		       mode ? cl_eviction_modes[mode] : "evict");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB, estimate->evicts[mode],
		             cl_most_names(page));
		any = true;
	}
	if (!any)
		return;
	cl_say(page, ".");
	cl_end_line(page, 2);
}

static void
say_start_estimate(struct cl_page *page, const struct cl_forecast *forecast,
                   const struct cl_case *found, bool several)
{
	const struct cl_start_estimate *estimate = found->estimate;

	if (!is_out_of_the_running(found))
		say_queue(page, forecast, estimate);
	if (estimate->start != CL_FOREVER) {
		cl_say(page, "Start%s: %s", several ? " of the first" : "",
		       estimate->planned ? "planned " : "");
		if (estimate->is_bound)
			cl_say(page, "%s expects none; at the earliest ",
			       forecast->scheduler->title);
		cl_say_instant(page, estimate->start);
		cl_say(page, "%s", estimate->nodes.count ? ", on " : "");
		cl_say_names(&page->line, page->ledger, CL_KIND_NODE, estimate->nodes,
		             cl_most_names(page));
		cl_say(page, "%s", estimate->waits_for.count ? ", after " : "");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB, estimate->waits_for,
		             cl_most_names(page));
		cl_say(page,
		       estimate->start == page->ledger->now && found->reason && !estimate->planned
		               ? ", if the queue is served in order."
		               : ".");
	} else {
		say_no_start(page, forecast, found);
	}
	cl_end_line(page, 2);
	cl_say_likely_start(page, found->job, several);
	say_victims(page, estimate);
	if (forecast->has_history)
		cl_text_puts(page->out, "  The jobs of a log hold no nodes, so this is the answer "
		                        "for an idle cluster.\n");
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

	say_heading(page, found, alike);
	if (found->estimate)
		say_request(page, job);
	if (found->obstacles)
		cl_text_puts(page->out, found->obstacles);
	else
		cl_say_obstacles(page, placer, found);
	CL_EACH (said, found->scheduler_reason) {
		const struct cl_scheduler *by = forecast->scheduler;

		while (by && said->key != cl_intern(by->name))
			by = by->below;
		cl_say(page, "In %s's words: %s", by ? by->title : cl_name(said->key),
		       cl_name(said->value));
		cl_end_line(page, 2);
	}
	cl_say_history(page, found);
	if (found->estimate)
		say_start_estimate(page, forecast, found, alike.count > 1);
	cl_say_unmodelled(page, found->job, cl_case_nodes(found));
	if (found->estimate && found->reason &&
	    (found->reason != CL_PREEMPTING || found->remedies.all.count))
		say_remedies(page, found);
}

static void
say_next_copy(struct cl_page *page, cl_placer *placer, cl_id copy)
{
	static const struct cl_start_estimate waits;
	const struct cl_diagnosis *diagnosis = cl_diagnose(placer, copy);
	struct cl_case next = { .job = copy,
		                .reason = diagnosis->reason,
		                .blockers = diagnosis->blockers,
		                .estimate = &waits };

	if (!next.reason)
		return;
	cl_say(page, "The next would wait: %s (%s).", cl_headlines[next.reason],
	       cl_reason_names[next.reason]);
	cl_end_line(page, 2);
	cl_say_obstacles(page, placer, &next);
}

enum cl_answer
cl_say_copies(struct cl_page *page, const struct cl_run *run, cl_id job)
{
	bool waits = cl_is_waiting(cl_job_at(run->ledger, job));

	cl_mark mark = cl_trial(run->ledger);
	const struct cl_request *request = cl_job_at(run->ledger, job)->request;
	cl_id_vec nodes = { 0 }; /* that the copies took */
	cl_id refused = job;
	int64_t count = cl_count_copies(run, job, &refused);
	enum cl_answer answer = count ? CL_YES : CL_NO;

	cl_say(page, "There is room for %s%lld%s like ",
	       count == CL_MOST_COUNTED ? "at least " : "", (long long)count, waits ? "" : " more");
	cl_say_job(&page->line, page->ledger, job);
	cl_say(page, waits && count ? ", itself included." : ".");
	cl_end_heading(page);
	CL_EACH (alloc, run->ledger->allocs)
		if (alloc->job != CL_NONE && alloc->node != CL_NONE &&
		    cl_job_at(run->ledger, alloc->job)->request == request &&
		    cl_job_at(run->ledger, alloc->job)->state == CL_ASSIGNED)
			CL_PUSH(nodes, alloc->node);
	if (count < CL_MOST_COUNTED)
		say_next_copy(page, run->placer, refused);
	cl_rollback(run->ledger, mark);
	cl_say_unmodelled(page, job, CL_IDS(nodes));
	cl_rest_on(run->ledger->model, run->notes, job, CL_IDS(nodes), CL_YES);
	free(nodes.at);

	return answer;
}
