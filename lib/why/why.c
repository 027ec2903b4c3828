#include "why/why.h"

#include "edit/edit.h"
#include "ledger/limits.h"
#include "roll/roll.h"
#include "why/answer.h"

/* How many kinds of job, or nodes, are shown in words without --all. */
enum { SHOWN = 20 };
/* To confirm a remedy costs a pass of the scheduler. This many pairs of job and node go into that.
 */
enum { CONFIRMING = 2000000 };

const struct cl_option cl_why_options[] = {
	CL_OPT(TEXT, "job", cl_why_config, job, "NAME", "explain this job, whatever its state"),
	CL_OPT(TEXT, "node", cl_why_config, node, "NODES",
	       "say what fills these nodes, and whether each can be emptied"),
	CL_OPT_FLAG("count", cl_why_config, count,
	            "say how many more like the --job fit, and what then runs out"),
	CL_OPT_FLAG("json", cl_why_config, json, "write a line of JSON for each job or node"),
	{ 0 },
};

/* Jobs that have the same answer. */
struct group {
	struct cl_case first;
	cl_id_vec jobs;
};

struct explainer {
	const struct cl_run *run;
	const struct cl_why_config *config;
	cl_ledger *ledger;
	struct cl_site site;
	struct cl_page page;
	struct cl_forecast forecast;
	struct cl_ending ending; /* of the release or drain that the input shows, if any */
	struct cl_map stuck;     /* the jobs that this ending has a complaint about */
	struct cl_remedy_search search;
	CL_VEC(struct cl_case) cases;
	cl_id_vec group_of; /* by case */
	CL_VEC(struct group) groups;
	int64_t confirming; /* what is left of that */
	size_t left_out;    /* selected jobs that are left out */
	struct cl_map by_likeness;
	struct cl_map by_first_job; /* the groups whose jobs wait */
	struct cl_map by_gang;      /* the group that has its remedies, plus 1 */
};

/* An earlier stage knew the policy, so its reason stands. */
static struct cl_case
judge(struct explainer *explainer, cl_id id)
{
	const struct cl_job *job = cl_job_at(explainer->ledger, id);
	const struct cl_start_estimate *estimate = cl_forecast_of(&explainer->forecast, id);
	struct cl_case found = { .job = id,
		                 .reason = job->reason,
		                 .blockers = job->extra->blockers,
		                 .scheduler_reason = job->extra->scheduler_reason,
		                 .estimate = estimate };

	if (estimate && !found.reason) {
		found.reason = estimate->reason;
		found.scheduler_reason = estimate->scheduler_reason;
	}
	if (estimate && !found.blockers.count)
		found.blockers = estimate->blockers;
	if (estimate && estimate->planned && estimate->victims.count && !job->reason)
		found.reason = CL_PREEMPTING;
	if (found.reason)
		cl_conclude_waiting(explainer->run->notes, job, found.reason, found.blockers);
	/* It is shown as the release would end, which it may never do. */
	bool is_unsure = job->extra->release && explainer->ending.answer != CL_YES;

	found.verdict = cl_rest_on(explainer->ledger->model, explainer->run->notes, id,
	                           cl_case_nodes(&found),
	                           !found.reason                  ? (is_unsure ? CL_MAYBE : CL_YES)
	                           : found.reason == CL_UNDECIDED ? CL_MAYBE
	                                                          : CL_NO);
	return found;
}

/* The pods of a workload, and the tasks of an array, are told together unless they fare apart. */
static uint64_t
likeness_in_family(const struct cl_job *job, const struct cl_case *found, cl_sym family)
{
	bool is_own = found->estimate && !job->constraints->daemon;
	const struct cl_eviction *last =
		job->extra->evictions.count
			? &job->extra->evictions.at[job->extra->evictions.count - 1]
			: NULL;
	const uint64_t parts[] = {
		cl_pair(family, cl_why_unready(job)),
		cl_pair(is_own ? job->request->id : 0, is_own ? job->constraints->id : 0),
		cl_pair(found->reason + CL_REASONS * found->verdict, last ? last->by : 0),
		(uintptr_t)job->lifecycle->unmodelled.at,
	};

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

/* Words name one job of a group, so there its labels may differ. Every edit in JSON must work. */
static uint64_t
likeness_of(const struct explainer *explainer, const struct cl_case *found)
{
	const struct cl_job *job = cl_job_at(explainer->ledger, found->job);
	const struct cl_start_estimate *estimate = found->estimate;
	cl_sym family =
		explainer->site.terms.system ? cl_family_at(&explainer->site, found->job)->name : 0;
	bool json = explainer->config->json;
	bool unique = (!estimate && !cl_why_unready(job)) || found->reason == CL_PREEMPTING ||
	              (json &&
	               (job->gang != CL_NONE || cl_submit_refusal(explainer->ledger, found->job)));
	uint64_t words = 0;

	if (family && !unique && !json)
		return likeness_in_family(job, found, family);
	/* JSON has each job's own history. */
	unique |= !json && (job->extra->evictions.count || job->attempt);
	CL_EACH (blocker, found->blockers)
		words = 31 * words + cl_hash(blocker->message, strlen(blocker->message));
	const uint64_t parts[] = {
		unique ? found->job + UINT64_C(1) : 0,
		cl_pair(job->request->id, job->constraints->id),
		cl_pair(json || job->extra->slurm.count ? job->owner->id : job->owner->namespace,
		        job->owner->tenant),
		cl_pair((uint32_t)job->tasks, (uint32_t)job->min),
		cl_pair(job->gang, job->flavor),
		cl_pair(found->reason + CL_REASONS * found->verdict,
		        estimate ? estimate->behind : 0),
		(uint64_t)job->priority,
		(uint64_t)job->time_limit,
		(uintptr_t)job->lifecycle->unmodelled.at,
		words,
		cl_pair(family, cl_why_unready(job)),
		(uintptr_t)found->scheduler_reason.at,
	};

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static void
file_case(struct explainer *explainer, cl_id job)
{
	struct cl_case found = judge(explainer, job);
	uint64_t *place = cl_map_put(&explainer->by_likeness, likeness_of(explainer, &found));

	if (!*place) {
		CL_PUSH(explainer->groups, (struct group){ .first = found });
		*place = explainer->groups.count;
	}
	CL_PUSH(explainer->groups.at[*place - 1].jobs, job);
	CL_PUSH(explainer->cases, found);
	CL_PUSH(explainer->group_of, (cl_id)(*place - 1));
}

static void
find_remedies(struct explainer *explainer, struct group *group)
{
	struct cl_case *first = &group->first;
	const struct cl_job *job = cl_job_at(explainer->ledger, first->job);

	/* Nothing is sooner than victims that go at once by a scheduler's own rule. */
	if (first->reason == CL_PREEMPTING && first->estimate->start == explainer->ledger->now &&
	    !first->estimate->evicts[CL_NO_MODE].count)
		return;
	/* Members that the gang cannot do without stand or fall together. */
	uint64_t *earlier = job->gang == CL_NONE || !cl_job_least(explainer->ledger->model, job)
	                            ? NULL
	                            : cl_map_put(&explainer->by_gang, job->gang);

	if (earlier && *earlier) {
		first->remedies = explainer->groups.at[*earlier - 1].first.remedies;
		return;
	}
	if (earlier)
		*earlier = (uint64_t)(group - explainer->groups.at) + 1;
	first->remedies = cl_find_remedies(&explainer->search, first->job, first->estimate->behind);
}

static void
remedy_behind_others(void *context, cl_id job)
{
	struct explainer *explainer = context;
	const struct cl_scheduler *scheduler = explainer->forecast.scheduler;
	cl_placer *placer = explainer->run->placer;
	struct group *group = &explainer->groups.at[*cl_map_get(&explainer->by_first_job, job)];
	struct cl_case *first = &group->first;
	const char *words = NULL;

	if (scheduler->explain_nodes && !first->scheduler_reason.count)
		words = scheduler->explain_nodes(cl_scheduler_config(placer),
		                                 cl_diagnose(placer, job));
	if (words)
		first->scheduler_reason = cl_labels_with(
			(cl_labels){ 0 },
			cl_intern((scheduler->below ? scheduler->below : scheduler)->name),
			cl_intern(words));
	if (!explainer->config->json)
		cl_describe_obstacles(&explainer->page, placer, first, &explainer->search.arena);
	find_remedies(explainer, group);
}

/* Waiting jobs in queue order, then the others. */
static int
in_queue_order(const void *first, const void *second, void *forecast)
{
	const struct cl_start_estimate *a = cl_forecast_of(forecast, *(const cl_id *)first);
	const struct cl_start_estimate *b = cl_forecast_of(forecast, *(const cl_id *)second);

	return CL_COMPARE(a ? a->ahead : SIZE_MAX, b ? b->ahead : SIZE_MAX);
}

/* Each job is cured as it is once those ahead of it have their places. */
static void
remedy_in_queue_order(struct explainer *explainer, size_t groups)
{
	cl_id_vec jobs = { 0 };

	for (size_t i = 0; i < groups; i++) {
		struct cl_case *first = &explainer->groups.at[i].first;

		if (!first->reason || !first->estimate)
			continue;
		first->fits_alone =
			first->estimate->behind == CL_NONE && !first->estimate->victims.count &&
			!CL_ANY(each, first->blockers, !strcmp(each->rule, "topology")) &&
			cl_would_place(explainer->run->placer, first->job,
		                       &(struct cl_how){ .least = true }) == CL_YES;
		*cl_map_put(&explainer->by_first_job, first->job) = i;
		CL_PUSH(jobs, first->job);
	}
	cl_sort(jobs.at, jobs.count, sizeof(cl_id), in_queue_order, &explainer->forecast);
	cl_forecast_visit(&explainer->forecast, explainer->ledger, CL_IDS(jobs),
	                  remedy_behind_others, explainer);
	CL_EACH (job, jobs) {
		const struct cl_case *first =
			&explainer->groups.at[*cl_map_get(&explainer->by_first_job, *job)].first;

		if (!explainer->site.terms.system)
			break;
		explainer->confirming -=
			(int64_t)(first->remedies.count * (explainer->forecast.waiting.count + 10) *
		                  (explainer->ledger->node_count + 10));
		cl_review_remedies(explainer->run, &explainer->site, first,
		                   explainer->confirming >= 0 || jobs.count == 1);
	}
	CL_VEC_FREE(jobs);
}

static void
say_totals(struct explainer *explainer)
{
	size_t reasons[CL_REASONS] = { 0 }, waiting = 0, unready = 0;
	const char *before = ": ";

	CL_EACH (found, explainer->cases) {
		reasons[!found->reason && found->verdict != CL_YES ? CL_UNDECIDED
		                                                   : found->reason] +=
			found->estimate != NULL;
		waiting += found->estimate != NULL;
		unready += cl_why_unready(cl_job_at(explainer->ledger, found->job)) != 0;
	}
	if (explainer->cases.count == 1 ||
	    (explainer->site.terms.system && explainer->groups.count == 1 && waiting) ||
	    (!waiting && explainer->cases.count &&
	     (explainer->run->jobs || explainer->config->job)))
		return;
	cl_text_puts(explainer->page.out, explainer->ending.answer == CL_YES ? "" : "\n");
	cl_say(&explainer->page, waiting ? "%zu {job}%s waiting" : "No {job} is waiting", waiting,
	       waiting == 1 ? " is" : "s are");
	for (size_t reason = 0; reason < CL_REASONS; reason++) {
		if (!reasons[reason])
			continue;
		cl_say(&explainer->page, "%s%zu %s", before, reasons[reason],
		       reason ? cl_reason_names[reason] : "free to start");
		before = ", ";
	}
	cl_say(&explainer->page, ".");
	if (unready)
		cl_say(&explainer->page, " %zu %s placed but not ready.", unready,
		       unready == 1 ? "is" : "are");
	cl_end_line(&explainer->page, 0);
}

static bool
has_nothing_to_tell(const struct explainer *explainer, const struct cl_case *found)
{
	const struct cl_job *job = cl_job_at(explainer->ledger, found->job);

	return found->estimate && found->verdict == CL_YES &&
	       (explainer->groups.count > SHOWN || (!job->extra->evictions.count && !job->attempt));
}

static bool
has_no_cause(const struct explainer *explainer, const struct cl_case *found)
{
	return cl_why_unready(cl_job_at(explainer->ledger, found->job)) == cl_intern("not ready");
}

/* Several kinds of job with nothing to tell would bury the others. Takes out their groups. */
static void
set_aside(struct explainer *explainer,
          bool (*is_dull)(const struct explainer *, const struct cl_case *), cl_id_vec *jobs)
{
	size_t kinds = 0, kept = 0;

	CL_EACH (group, explainer->groups)
		kinds += is_dull(explainer, &group->first);
	if (kinds < 2 || (kinds == explainer->groups.count && is_dull != has_no_cause) ||
	    explainer->run->all || explainer->config->job)
		return;
	CL_EACH (group, explainer->groups) {
		if (!is_dull(explainer, &group->first)) {
			explainer->groups.at[kept++] = *group;
			continue;
		}
		CL_APPEND(*jobs, group->jobs);
		CL_VEC_FREE(group->jobs);
	}
	explainer->groups.count = kept;
}

static void
say_aside(struct cl_page *page, const char *before, const cl_id_vec *jobs, const char *after)
{
	if (!jobs->count)
		return;
	cl_text_putc(page->out, '\n');
	cl_say(page, "%s", before);
	cl_say_names(&page->line, page->ledger, CL_KIND_JOB, CL_IDS(*jobs), cl_most_names(page));
	cl_say(page, "%s", after);
	cl_end_line(page, 0);
}

static void
mention_past_evictions(struct explainer *explainer)
{
	cl_id_vec jobs = { 0 };

	for (cl_id id = 0; id < explainer->ledger->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(explainer->ledger, id);

		if (!cl_needs_explaining(job) && job->extra->evictions.count)
			CL_PUSH(jobs, id);
	}
	say_aside(&explainer->page, "Evicted, but not waiting: ", &jobs, ". --job NAME says why.");
	CL_VEC_FREE(jobs);
}

static void
say_groups(struct explainer *explainer)
{
	cl_id_vec free_to_start = { 0 }, unready = { 0 };

	say_totals(explainer);
	set_aside(explainer, has_no_cause, &unready);
	set_aside(explainer, has_nothing_to_tell, &free_to_start);
	size_t shown = CL_MIN(explainer->groups.count, explainer->run->all ? SIZE_MAX : SHOWN),
	       rest = 0;

	remedy_in_queue_order(explainer, shown);
	for (size_t i = 0; i < shown; i++) {
		struct group *group = &explainer->groups.at[i];

		cl_say_case(&explainer->page, explainer->run->placer, &explainer->forecast,
		            &group->first, CL_IDS(group->jobs));
	}
	for (size_t i = shown; i < explainer->groups.count; i++)
		rest += explainer->groups.at[i].jobs.count;
	if (rest)
		cl_text_printf(explainer->page.out,
		               "\nAnd %zu more %s%s. --all shows them, and --job NAME one.\n", rest,
		               explainer->site.terms.job, cl_plural((int64_t)rest));
	say_aside(&explainer->page, "", &free_to_start, " can start now.");
	say_aside(&explainer->page, "Not ready, for no cause that the input shows: ", &unready,
	          ".");
	if (explainer->left_out)
		cl_text_printf(explainer->page.out,
		               "\nLeft out: %zu with no wait and no eviction.\n",
		               explainer->left_out);
	if (!explainer->config->job && !explainer->run->jobs)
		mention_past_evictions(explainer);
	CL_FREE_ALL(free_to_start.at, unready.at);
}

/* Those that a change leaves stuck come first. */
static int
in_order_of_interest(const void *first, const void *second, void *context)
{
	struct explainer *explainer = context;
	bool is_stuck = cl_map_get(&explainer->stuck, *(const cl_id *)first) != NULL;

	if (is_stuck != (cl_map_get(&explainer->stuck, *(const cl_id *)second) != NULL))
		return is_stuck ? -1 : 1;
	return in_queue_order(first, second, &explainer->forecast);
}

static void
play_change(struct explainer *explainer)
{
	const struct cl_run *run = explainer->run;
	const struct cl_scheduler *explained = cl_scheduler_of(run->placer);

	run->notes->is_about_starts = !explainer->config->node;
	if (!cl_is_changing(run->ledger, NULL))
		return;
	cl_placer_use(run->placer, run->for_changes);
	cl_roll(run->placer, &(struct cl_change){ 0 }, false, &explainer->ending);
	cl_placer_use(run->placer, explained);
	CL_EACH (outcome, explainer->ending.outcomes)
		if (outcome->why)
			cl_map_put(&explainer->stuck, outcome->job);
}

static void
say_ending(struct explainer *explainer)
{
	if (explainer->ending.answer == CL_YES)
		return;
	cl_say(&explainer->page, "Played step by step, the change %s.",
	       explainer->ending.answer == CL_NO ? "does not finish" : "may not finish");
	cl_end_heading(&explainer->page);
	CL_EACH (stall, explainer->ending.stalls) {
		cl_say(&explainer->page, "- %s", *stall);
		cl_end_line(&explainer->page, 2);
	}
	size_t told = 0;

	/* A job that waits has a paragraph of its own. */
	CL_EACH (outcome, explainer->ending.outcomes) {
		const struct cl_job *job = cl_job_at(explainer->ledger, outcome->job);

		if (!outcome->why || cl_is_waiting(job) ||
		    (told++ >= SHOWN && !explainer->run->all))
			continue;
		cl_say(&explainer->page, "- %s: %s", cl_name(job->name), outcome->why);
		cl_end_line(&explainer->page, 2);
	}
}

static int
explain_jobs(struct explainer *explainer, struct cl_error *err)
{
	cl_id_vec jobs = { 0 };

	if (cl_choose_subjects(explainer->run, explainer->config->job, &jobs, err) < 0) {
		CL_VEC_FREE(jobs);
		return -1;
	}
	/* Of a selection, the untroubled jobs would bury the others. */
	if (!explainer->config->json && !explainer->run->all)
		explainer->left_out = cl_leave_out_uneventful(explainer->ledger, &jobs);
	play_change(explainer);
	if (cl_forecast_open(&explainer->forecast, explainer->run, err) < 0) {
		CL_VEC_FREE(jobs);
		return -1;
	}
	cl_remedy_search_open(&explainer->search, explainer->run->placer, &explainer->site);
	cl_sort(jobs.at, jobs.count, sizeof(cl_id), in_order_of_interest, explainer);
	CL_EACH (job, jobs)
		file_case(explainer, *job);
	if (explainer->config->json)
		remedy_in_queue_order(explainer, explainer->groups.count);
	for (size_t i = 0; explainer->config->json && i < explainer->cases.count; i++) {
		struct group *group = &explainer->groups.at[explainer->group_of.at[i]];

		explainer->cases.at[i].remedies = group->first.remedies;
		explainer->cases.at[i].scheduler_reason = group->first.scheduler_reason;
		cl_write_case(&explainer->page, &explainer->cases.at[i]);
	}
	if (!explainer->config->json) {
		say_ending(explainer);
		say_groups(explainer);
	}

	cl_remedy_search_close(&explainer->search);
	cl_forecast_close(&explainer->forecast);
	CL_VEC_FREE(jobs);
	return 0;
}

static int
count_copies(struct explainer *explainer, struct cl_error *err)
{
	cl_id_vec jobs = { 0 };

	if (!explainer->config->job)
		return cl_error_set(err, "--count needs --job NAME");
	if (explainer->config->json)
		return cl_error_set(err, "--count answers in words; for JSON, use clfeas --count");
	int status = cl_choose_subjects(explainer->run, explainer->config->job, &jobs, err);
	CL_EACH (id, jobs) {
		const struct cl_job *job = cl_job_at(explainer->ledger, *id);
		const uint32_t parts[] = { job->request->id, job->constraints->id, job->owner->id,
			                   (uint32_t)job->tasks };
		uint64_t *seen = cl_map_put(&explainer->by_likeness,
		                            (uintptr_t)cl_share(parts, sizeof(parts)));

		if (!(*seen)++)
			cl_conclude(explainer->run->notes,
			            cl_say_copies(&explainer->page, explainer->run, *id));
	}
	CL_VEC_FREE(jobs);
	return status;
}

static int
explain_nodes(struct explainer *explainer, struct cl_error *err)
{
	cl_id_vec nodes = { 0 };
	int status = explainer->config->node
	                     ? cl_select_records(explainer->ledger, CL_KIND_NODE,
	                                         explainer->config->node, &nodes, err)
	                     : 0;

	for (cl_id id = 0; !explainer->config->node && id < explainer->ledger->node_count; id++)
		if (cl_node_at(explainer->ledger, id)->draining &&
		    !cl_is_emptied(explainer->ledger, id))
			CL_PUSH(nodes, id);
	cl_placer_use(explainer->run->placer, explainer->run->for_changes);
	size_t shown = explainer->run->all || explainer->config->json ? nodes.count
	                                                              : CL_MIN(nodes.count, SHOWN);

	for (size_t i = 0; i < shown; i++)
		cl_conclude(explainer->run->notes,
		            cl_explain_node(&explainer->page, explainer->run->placer, nodes.at[i],
		                            explainer->config->json));
	if (shown < nodes.count) {
		cl_text_printf(explainer->page.out, "\nAnd %zu more nodes. --all shows them.\n",
		               nodes.count - shown);
		cl_conclude_because(explainer->run->notes, CL_MAYBE,
		                    "without --all, only %d nodes are tried", SHOWN);
	}
	CL_VEC_FREE(nodes);
	return status < 0 ? cl_error_prefix(err, "--node") : 0;
}

int
cl_explain_in_words(const struct cl_run *run, struct cl_stream *stream,
                    const struct cl_why_config *config, bool colour, struct cl_text *out,
                    struct cl_error *err)
{
	struct explainer explainer = {
		.run = run, .config = config, .ledger = run->ledger, .confirming = CONFIRMING
	};
	int status = 0;

	cl_site_open(&explainer.site, stream);
	explainer.page = (struct cl_page){ .ledger = run->ledger,
		                           .stream = stream,
		                           .site = &explainer.site,
		                           .notes = run->notes,
		                           .out = out,
		                           .colour = colour,
		                           .all = run->all };
	if (config->count)
		status = count_copies(&explainer, err);
	else if (!config->node || config->job || run->jobs)
		status = explain_jobs(&explainer, err);
	/* A drain that is under way may be stuck with no job waiting. */
	if (status == 0 && (config->node || (!config->job && !run->jobs && !config->json)))
		status = explain_nodes(&explainer, err);
	if (!config->json)
		cl_say_unmodelled(&explainer.page, CL_NONE, (cl_ids){ 0 });
	CL_EACH (group, explainer.groups)
		CL_VEC_FREE(group->jobs);
	CL_VEC_FREE(explainer.groups);
	CL_VEC_FREE(explainer.cases);
	CL_VEC_FREE(explainer.group_of);
	cl_map_free(&explainer.by_likeness);
	cl_map_free(&explainer.by_first_job);
	cl_map_free(&explainer.by_gang);
	cl_map_free(&explainer.stuck);
	cl_ending_free(&explainer.ending);
	cl_site_close(&explainer.site);
	cl_text_free(&explainer.page.line);
	return status;
}
