/* A case in words. */
#include "base/clock.h"
#include "base/quantity.h"
#include "stages/feas.h"
#include "why/answer.h"

enum { REMEDIES_SHOWN = 6 };

/* How many of the first of these jobs are of its array or workload. They are moved to the front. */
static size_t
gather_family(const struct cl_site *site, cl_id_vec *jobs)
{
	const struct cl_family *family = cl_family_at(site, jobs->at[0]);
	size_t count = 1;

	for (size_t i = 1; family->name && site->terms.system && i < jobs->count; i++) {
		cl_id job = jobs->at[i];

		if (cl_family_at(site, job) != family)
			continue;
		memmove(&jobs->at[count + 1], &jobs->at[count], (i - count) * sizeof(job));
		jobs->at[count++] = job;
	}
	return count;
}

static void
say_workload(struct cl_page *page, const struct cl_job *job)
{
	struct cl_kube_name workload = cl_workload_of(job);

	cl_say(page, "%s %s in namespace %s", cl_name(workload.kind), cl_name(workload.name),
	       cl_name(workload.namespace));
}

/* Pods that wait or are not ready. */
static void
say_pods(struct cl_page *page, const struct cl_case *found, cl_ids pods)
{
	const struct cl_job *job = cl_job_at(page->ledger, found->job);

	say_workload(page, job);
	cl_say(page, " has %zu pods ", pods.count);
	if (!found->estimate) {
		cl_say(page, "placed, but not ready: %s", cl_name(cl_why_unready(job)));
	} else if (found->reason) {
		cl_say(page, "waiting: ");
		cl_say_reason(page, found);
	} else {
		cl_say(page, found->verdict == CL_YES ? "that can start now."
		                                      : "that may start, but that is undecided.");
	}
	cl_end_heading(page);
	size_t shown = page->all || pods.count <= CL_NAMED + 1 ? pods.count : CL_NAMED;

	for (size_t i = 0; i < shown; i++)
		cl_say(page, "%s%s",
		       !i                   ? "They are "
		       : i + 1 < pods.count ? ", "
		                            : " and ",
		       cl_job_name(page->ledger, pods.at[i]));
	if (shown < pods.count)
		cl_say(page, " and %zu more", pods.count - shown);
	cl_say(page, ".");
	cl_end_line(page, 2);
}

static void
say_state(struct cl_page *page, const struct cl_case *found)
{
	const struct cl_job *job = cl_job_at(page->ledger, found->job);

	if (cl_is_history(job)) {
		cl_say(page, job->extra->observed->end == CL_UNSET
		                     ? " is from a log, and had started when that was written."
		                     : " is from a log, and has run already.");
	} else if (found->estimate && found->reason) {
		cl_say(page, " waits: ");
		cl_say_reason(page, found);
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
}

/* Returns whether it has named the workload. */
static bool
say_heading(struct cl_page *page, const struct cl_case *found, cl_ids alike)
{
	bool is_pod = cl_job_at(page->ledger, found->job)->constraints->kube;
	cl_id_vec jobs = { 0 };

	CL_PUSH(jobs, found->job);
	CL_APPEND(jobs, ((cl_ids){ alike.at + 1, alike.count - 1 }));
	size_t kin = gather_family(page->site, &jobs);

	if (is_pod && kin > 1) {
		say_pods(page, found, (cl_ids){ jobs.at, kin });
	} else {
		cl_say(page, "%s", is_pod ? "Pod " : "");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB, (cl_ids){ jobs.at, kin }, 1);
		say_state(page, found);
		cl_end_heading(page);
	}
	if (kin < jobs.count) {
		cl_say(page, "The same goes for ");
		cl_say_names(&page->line, page->ledger, CL_KIND_JOB,
		             (cl_ids){ jobs.at + kin, jobs.count - kin }, cl_most_names(page));
		cl_say(page, ".");
		cl_end_line(page, 2);
	}
	free(jobs.at);
	return kin > 1;
}

static void
say_size(struct cl_page *page, const struct cl_job *job)
{
	const struct cl_request *request = job->request;
	int32_t least = cl_job_least(page->ledger->model, job);

	if (job->tasks > 1 && least && least < job->tasks)
		cl_say(page, "%d to ", least);
	if (job->tasks > 1)
		cl_say(page, "%d %ss, each of ", job->tasks, cl_task_noun(page->site, job));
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
}

static void
say_request(struct cl_page *page, const struct cl_job *job, bool of_several)
{
	enum cl_system system = page->site->terms.system;
	cl_time age = job->submit == CL_UNSET ? 0 : CL_MAX(page->ledger->now - job->submit, 0);

	age = system && age < 60 * CL_SECOND ? 0 : age;
	if (system == CL_SLURM && cl_say_submission(page, job, age))
		age = 0;
	if (job->constraints->kube && !of_several && cl_family_of(job)) {
		cl_say(page, "It belongs to ");
		say_workload(page, job);
		cl_say(page, ", and asks for ");
	} else {
		cl_say(page, "%s asks for ", of_several ? "Each" : "It");
	}
	say_size(page, job);
	if (job->time_limit != CL_FOREVER) {
		cl_say(page, ", for up to ");
		cl_text_duration(&page->line, job->time_limit);
	}
	if (job->gang != CL_NONE)
		cl_say(page, ", in the gang %s",
		       cl_name(page->ledger->model->gangs.at[job->gang].name));
	if (age) {
		cl_say(page,
		       system == CL_KUBERNETES ? ", and was created " : ", and was submitted ");
		cl_text_rough_duration(&page->line, age);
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
	const struct cl_job *job = cl_job_at(page->ledger, found->job);

	/* Pods pass each other freely, and few have a time limit. */
	if (!is_out_of_the_running(found) &&
	    (!job->constraints->kube || cl_awaits_queue(job) || found->fits_alone))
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
	} else if (!job->constraints->kube &&
	           !(page->site->terms.system && is_out_of_the_running(found))) {
		say_no_start(page, forecast, found);
	}
	if (page->line.count)
		cl_end_line(page, 2);
	cl_say_likely_start(page, found->job, several);
	say_victims(page, estimate);
	if (forecast->has_history)
		cl_text_puts(page->out, "  The jobs of a log hold no nodes, so this is the answer "
		                        "for an idle cluster.\n");
}

static void
say_edit(struct cl_page *page, cl_id job, const struct cl_remedy *remedy)
{
	struct cl_text word = { 0 };

	cl_say(page, "cledit");
	CL_EACH (each, remedy->edit) {
		cl_text_edit_word(&word, page->ledger, job, *each);
		cl_text_putc(&page->line, ' ');
		cl_text_shell_word(&page->line, cl_text_string(&word));
	}
	cl_end_line(page, 7);
	cl_text_free(&word);
}

static void
say_remedy(struct cl_page *page, cl_id job, const struct cl_remedy *remedy)
{
	static const char *const needs[] = { "", " (needs their owner)",
		                             " (needs an administrator)" };
	struct cl_recipe recipe = cl_recipe_for(page->ledger, page->site, job, remedy);

	cl_say(page, "%s%s.%s%s", remedy->text, recipe.line.count ? needs[recipe.who] : "",
	       recipe.effect.count ? " " : "", cl_text_string(&recipe.effect));
	cl_end_line(page, 2);
	if (recipe.line.count) {
		cl_say(page, "%s", recipe.line.at);
		cl_end_line(page, 7);
	}
	if (!page->site->terms.system || page->all)
		say_edit(page, job, remedy);
	cl_recipe_free(&recipe);
}

static void
say_remedies(struct cl_page *page, const struct cl_case *found)
{
	size_t count = found->remedies.count;
	size_t sure = CL_SUM(size_t, remedy, found->remedies, !remedy->contested);

	if (sure)
		cl_say(page,
		       "%s would let it start now%s%s:", sure > 1 ? "Any one of these" : "This",
		       found->reason == CL_PREEMPTING ? " without that" : "",
		       sure > 1 ? ", least disruptive first" : "");
	else if (found->reason == CL_BLOCKED || found->reason == CL_CONFLICT)
		cl_say(page, "Nothing about the {job} or the nodes has to change.");
	else if (!count)
		cl_say(page, "No change that was tried lets it start now.");
	if (page->line.count)
		cl_end_line(page, 2);
	for (size_t i = 0; i < (page->all ? count : CL_MIN(count, REMEDIES_SHOWN)); i++) {
		if (found->remedies.at[i].contested &&
		    (!i || !found->remedies.at[i - 1].contested)) {
			cl_say(page, "With %s it would fit, but other {job}s go first:",
			       count - sure > 1 ? "one of these" : "this");
			cl_end_line(page, 2);
		}
		cl_say(page, "%zu. ", i + 1);
		say_remedy(page, found->job, &found->remedies.at[i]);
	}
	if (!page->all && count > REMEDIES_SHOWN)
		cl_text_printf(page->out, "  --all shows %zu more.\n", count - REMEDIES_SHOWN);
}

void
cl_say_case(struct cl_page *page, cl_placer *placer, const struct cl_forecast *forecast,
            const struct cl_case *found, cl_ids alike)
{
	const struct cl_job *job = cl_job_at(page->ledger, found->job);
	bool of_several = say_heading(page, found, alike);

	if (found->estimate)
		say_request(page, job, of_several);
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
	cl_say_history(page, forecast, found);
	if (found->estimate)
		say_start_estimate(page, forecast, found, alike.count > 1);
	cl_say_unmodelled(page, found->job, cl_case_nodes(found));
	if (found->estimate && found->reason &&
	    (found->reason != CL_PREEMPTING || found->remedies.count))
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
	struct cl_arena arena = { 0 };

	if (!next.reason)
		return;
	cl_describe_obstacles(page, placer, &next, &arena);
	cl_say(page, "The next would wait: ");
	cl_say_reason(page, &next);
	cl_end_line(page, 2);
	cl_text_puts(page->out, next.obstacles);
	cl_arena_free(&arena);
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
	if (waits && !count && page->site->terms.system && cl_would_start(run, job) == CL_MAYBE)
		cl_text_printf(page->out, "  It would start by preempting other %ss.\n",
		               page->site->terms.job);
	cl_say_unmodelled(page, job, CL_IDS(nodes));
	cl_rest_on(run->ledger->model, run->notes, job, CL_IDS(nodes), CL_YES);
	free(nodes.at);

	return answer;
}
