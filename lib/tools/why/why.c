#include "tools/why/why.h"

#include <string.h>

#include "ledger/life.h"
#include "ledger/limits.h"
#include "place/explain.h"
#include "tools/edit/edit.h"
#include "tools/why/answer.h"

/* How many kinds of job, or nodes, are shown in words without --all. */
enum { SHOWN = 20 };

const struct cl_option cl_why_options[] = {
	{ .name = "job",
	  .type = CL_OPTION_TEXT,
	  .offset = offsetof(struct cl_why_config, job),
	  .argument = "NAME",
	  .help = "explain this job, whatever its state" },
	{ .name = "node",
	  .type = CL_OPTION_TEXT,
	  .offset = offsetof(struct cl_why_config, node),
	  .argument = "NODES",
	  .help = "say what fills these nodes, and whether each can be emptied" },
	{ .name = "count",
	  .type = CL_OPTION_FLAG,
	  .offset = offsetof(struct cl_why_config, count),
	  .help = "say how many more like the --job fit, and what then runs out" },
	{ .name = "json",
	  .type = CL_OPTION_FLAG,
	  .offset = offsetof(struct cl_why_config, json),
	  .help = "write a line of JSON for each job or node" },
	{ 0 },
};

/* Jobs that have the same answer. */
struct group {
	struct cl_case first;
	cl_id_vec jobs;
	bool treated;
};

struct inquiry {
	const struct cl_run *run;
	const struct cl_why_config *config;
	cl_ledger *ledger;
	struct cl_page page;
	struct cl_forecast forecast;
	struct cl_doctor doctor;
	CL_VEC(struct cl_case) cases;
	cl_id_vec group_of; /* by case */
	CL_VEC(struct group) groups;
	size_t untroubled; /* selected jobs that are left out */
	struct cl_map by_likeness;
	struct cl_map by_first_job; /* the groups that are blocked */
	struct cl_map by_gang;      /* the group that has its remedies, plus 1 */
};

/* A reason for a job that fits when taken alone: its gang, or those ahead of it. */
static void
judge_in_company(struct inquiry *inquiry, struct cl_case *found)
{
	cl_ledger *ledger = inquiry->ledger;
	const struct cl_job *job = cl_job_at(ledger, found->job);
	cl_mark mark = cl_trial(ledger);
	enum cl_answer answer =
		cl_would_place(inquiry->run->placer, found->job, &(struct cl_how){ .least = true });

	if (answer != CL_YES)
		cl_explain(inquiry->run->placer, found->job, answer);
	else if (found->prospect->behind != CL_NONE)
		cl_explain_blocked(inquiry->run->placer, found->job, found->prospect->behind,
		                   "fifo");
	else
		cl_block(ledger, found->job, CL_BLOCKED, "queue",
		         "it fits, but the jobs ahead of it take the room first");
	found->reason = job->reason;
	found->blockers = job->rare->blockers;
	cl_rollback(ledger, mark);
}

/* The last stage knew the policy, so its reason stands. The causes are looked up afresh. */
static struct cl_case
judge(struct inquiry *inquiry, cl_id id)
{
	const struct cl_job *job = cl_job_at(inquiry->ledger, id);
	struct cl_case found = { .job = id,
		                 .reason = job->reason,
		                 .blockers = job->rare->blockers,
		                 .prospect = cl_forecast_of(&inquiry->forecast, id) };
	const struct cl_plan *plan = job->rare->plan;

	if (!found.prospect || (found.reason && found.blockers.count))
		return found;
	if (plan && plan->victims.count) {
		found.reason = CL_PREEMPTING;
		return found;
	}
	if (found.prospect->start == inquiry->ledger->now && !found.reason)
		return found;
	const struct cl_diagnosis *diagnosis = cl_diagnose(inquiry->run->placer, id);

	found.blockers = diagnosis->blockers;
	if (!found.reason && !(found.reason = diagnosis->reason))
		judge_in_company(inquiry, &found);
	return found;
}

/* Words name one job of a group, so there its labels may differ. Every edit in JSON must work. */
static uint64_t
likeness_of(const struct inquiry *inquiry, const struct cl_case *found)
{
	const struct cl_job *job = cl_job_at(inquiry->ledger, found->job);
	const struct cl_prospect *prospect = found->prospect;
	bool json = inquiry->config->json;
	bool unique =
		!prospect || job->rare->evictions.count || job->attempt ||
		found->reason == CL_PREEMPTING ||
		(json && (job->gang != CL_NONE || cl_turned_away(inquiry->ledger, found->job)));
	uint64_t words = 0;

	CL_EACH (blocker, found->blockers)
		words = 31 * words + cl_hash(blocker->message, strlen(blocker->message));
	const uint64_t parts[] = {
		unique ? found->job + UINT64_C(1) : 0,
		cl_pair(job->size->id, job->terms->id),
		cl_pair(json ? job->owner->id : job->owner->namespace, job->owner->tenant),
		cl_pair((uint32_t)job->tasks, (uint32_t)job->min),
		cl_pair(job->gang, job->flavor),
		cl_pair(found->reason, prospect ? prospect->behind : 0),
		(uint64_t)job->priority,
		(uint64_t)job->time_limit,
		(uintptr_t)job->traits->unmodelled.at,
		words,
	};

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static void
file_case(struct inquiry *inquiry, cl_id job)
{
	struct cl_case found = judge(inquiry, job);
	uint64_t *place = cl_map_put(&inquiry->by_likeness, likeness_of(inquiry, &found));

	if (!*place) {
		CL_PUSH(inquiry->groups, (struct group){ .first = found });
		*place = inquiry->groups.count;
	}
	CL_PUSH(inquiry->groups.at[*place - 1].jobs, job);
	CL_PUSH(inquiry->cases, found);
	CL_PUSH(inquiry->group_of, (cl_id)(*place - 1));
}

static struct cl_remedies
remedies_of(struct inquiry *inquiry, struct group *group)
{
	struct cl_case *first = &group->first;
	const struct cl_job *job = cl_job_at(inquiry->ledger, first->job);

	if (group->treated || !first->prospect || !first->reason)
		return first->remedies;
	group->treated = true;
	/* Members that the gang cannot do without stand or fall together. */
	uint64_t *earlier = job->gang == CL_NONE || !cl_job_least(inquiry->ledger->model, job)
	                            ? NULL
	                            : cl_map_put(&inquiry->by_gang, job->gang);

	if (earlier && *earlier)
		return first->remedies = inquiry->groups.at[*earlier - 1].first.remedies;
	if (earlier)
		*earlier = (uint64_t)(group - inquiry->groups.at) + 1;
	return first->remedies =
	               cl_find_remedies(&inquiry->doctor, first->job, first->prospect->behind);
}

/* A job that fits until those ahead of it have their places is judged, and cured, as it is then. */
static void
treat_at_its_turn(void *context, cl_id job)
{
	struct inquiry *inquiry = context;
	struct group *group = &inquiry->groups.at[*cl_map_get(&inquiry->by_first_job, job)];
	const struct cl_diagnosis *diagnosis = cl_diagnose(inquiry->run->placer, job);
	struct cl_case then = { .job = job,
		                .reason = diagnosis->reason,
		                .blockers = diagnosis->blockers,
		                .prospect = group->first.prospect };
	struct cl_text words = { 0 };
	struct cl_page page = { .ledger = inquiry->ledger,
		                .out = &words,
		                .all = inquiry->page.all };

	if (!then.reason)
		judge_in_company(inquiry, &then);
	if (then.reason == CL_BLOCKED)
		return;
	remedies_of(inquiry, group);
	if (inquiry->config->json)
		return;
	cl_say(&page, "After the jobs ahead of it, %s.", cl_headlines[then.reason]);
	cl_end_line(&page, 2);
	cl_say_obstacles(&page, inquiry->run->placer, &then);
	group->first.at_its_turn = cl_arena_text(&inquiry->doctor.arena, words.at, words.count);
	cl_text_free(&page.line);
	cl_text_free(&words);
}

static void
treat_the_blocked(struct inquiry *inquiry, size_t groups)
{
	cl_id_vec jobs = { 0 };

	for (size_t i = 0; i < groups; i++) {
		const struct cl_case *first = &inquiry->groups.at[i].first;

		if (first->reason != CL_BLOCKED || !first->prospect ||
		    first->prospect->behind != CL_NONE)
			continue;
		*cl_map_put(&inquiry->by_first_job, first->job) = i;
		CL_PUSH(jobs, first->job);
	}
	cl_forecast_visit(&inquiry->forecast, inquiry->run->placer, CL_IDS(jobs), treat_at_its_turn,
	                  inquiry);
	CL_VEC_FREE(jobs);
}

static void
say_census(struct inquiry *inquiry)
{
	size_t reasons[CL_REASONS] = { 0 }, waiting = 0;
	const char *before = ": ";

	CL_EACH (found, inquiry->cases) {
		reasons[found->reason] += found->prospect != NULL;
		waiting += found->prospect != NULL;
	}
	if (inquiry->cases.count == 1 ||
	    (!waiting && inquiry->cases.count && (inquiry->run->jobs || inquiry->config->job)))
		return;
	cl_say(&inquiry->page, waiting ? "%zu job%s waiting" : "No job is waiting", waiting,
	       waiting == 1 ? " is" : "s are");
	for (size_t reason = 0; reason < CL_REASONS; reason++) {
		if (!reasons[reason])
			continue;
		cl_say(&inquiry->page, "%s%zu %s", before, reasons[reason],
		       reason ? cl_reason_names[reason] : "free to start");
		before = ", ";
	}
	cl_say(&inquiry->page, ".");
	cl_end_line(&inquiry->page, 0);
}

static bool
has_nothing_to_tell(const struct inquiry *inquiry, const struct cl_case *found)
{
	const struct cl_job *job = cl_job_at(inquiry->ledger, found->job);
	cl_unmodelled_vec unmodelled = { 0 };

	if (!found->prospect || found->reason || job->rare->evictions.count || job->attempt)
		return false;
	cl_list_unmodelled(inquiry->ledger, found, &unmodelled);
	bool certain = !unmodelled.count;

	CL_VEC_FREE(unmodelled);
	return certain;
}

/* Several kinds of job that can start would bury those that cannot. Takes out their groups. */
static void
set_aside_the_free(struct inquiry *inquiry, cl_id_vec *jobs)
{
	size_t kinds = 0, kept = 0;

	CL_EACH (group, inquiry->groups)
		kinds += has_nothing_to_tell(inquiry, &group->first);
	if (kinds < 2 || kinds == inquiry->groups.count || inquiry->run->all ||
	    inquiry->config->job)
		return;
	CL_EACH (group, inquiry->groups) {
		if (!has_nothing_to_tell(inquiry, &group->first)) {
			inquiry->groups.at[kept++] = *group;
			continue;
		}
		CL_EACH (job, group->jobs)
			CL_PUSH(*jobs, *job);
		CL_VEC_FREE(group->jobs);
	}
	inquiry->groups.count = kept;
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
mention_past_evictions(struct inquiry *inquiry)
{
	cl_id_vec jobs = { 0 };

	for (cl_id id = 0; id < inquiry->ledger->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(inquiry->ledger, id);

		if (!cl_is_troubled(job) && job->rare->evictions.count)
			CL_PUSH(jobs, id);
	}
	say_aside(&inquiry->page, "Evicted, but not waiting: ", &jobs, ". --job NAME says why.");
	CL_VEC_FREE(jobs);
}

static void
say_groups(struct inquiry *inquiry)
{
	cl_id_vec free_to_start = { 0 };

	say_census(inquiry);
	set_aside_the_free(inquiry, &free_to_start);
	size_t shown = CL_MIN(inquiry->groups.count, inquiry->run->all ? SIZE_MAX : SHOWN),
	       rest = 0;

	treat_the_blocked(inquiry, shown);
	for (size_t i = 0; i < shown; i++) {
		struct group *group = &inquiry->groups.at[i];

		remedies_of(inquiry, group);
		cl_say_case(&inquiry->page, inquiry->run->placer, &inquiry->forecast, &group->first,
		            CL_IDS(group->jobs));
	}
	for (size_t i = shown; i < inquiry->groups.count; i++)
		rest += inquiry->groups.at[i].jobs.count;
	if (rest)
		cl_text_printf(inquiry->page.out,
		               "\nAnd %zu more job%s. --all shows them, and --job NAME one.\n",
		               rest, cl_plural((int64_t)rest));
	say_aside(&inquiry->page, "", &free_to_start, " can start now.");
	if (inquiry->untroubled)
		cl_text_printf(inquiry->page.out, "\nLeft out: %zu with no wait and no eviction.\n",
		               inquiry->untroubled);
	if (!inquiry->config->job && !inquiry->run->jobs)
		mention_past_evictions(inquiry);
	CL_VEC_FREE(free_to_start);
}

/* Waiting jobs in queue order, then the others. */
static int
in_order_of_interest(const void *first, const void *second, void *forecast)
{
	const struct cl_prospect *a = cl_forecast_of(forecast, *(const cl_id *)first);
	const struct cl_prospect *b = cl_forecast_of(forecast, *(const cl_id *)second);

	return CL_COMPARE(a ? a->ahead : SIZE_MAX, b ? b->ahead : SIZE_MAX);
}

static void
conclude(const struct inquiry *inquiry)
{
	cl_unmodelled_vec unmodelled = { 0 };

	CL_EACH (found, inquiry->cases) {
		cl_list_unmodelled(inquiry->ledger, found, &unmodelled);
		if (found->reason && found->reason != CL_UNDECIDED)
			cl_conclude(inquiry->run->notes, CL_NO);
		else if (found->reason || unmodelled.count)
			cl_conclude(inquiry->run->notes, CL_MAYBE);
	}
	CL_VEC_FREE(unmodelled);
}

static int
explain_jobs(struct inquiry *inquiry, struct cl_error *err)
{
	cl_id_vec jobs = { 0 };

	if (cl_choose_subjects(inquiry->run, inquiry->config->job, &jobs, err) < 0) {
		CL_VEC_FREE(jobs);
		return -1;
	}
	/* Of a selection, the untroubled jobs would bury the others. */
	if (!inquiry->config->json && !inquiry->run->all)
		inquiry->untroubled = cl_leave_out_untroubled(inquiry->ledger, &jobs);
	cl_forecast_open(&inquiry->forecast, inquiry->run->placer, CL_IDS(jobs));
	cl_doctor_open(&inquiry->doctor, inquiry->run->placer);
	cl_sort(jobs.at, jobs.count, sizeof(cl_id), in_order_of_interest, &inquiry->forecast);
	CL_EACH (job, jobs)
		file_case(inquiry, *job);
	if (inquiry->config->json)
		treat_the_blocked(inquiry, inquiry->groups.count);
	for (size_t i = 0; inquiry->config->json && i < inquiry->cases.count; i++) {
		inquiry->cases.at[i].remedies =
			remedies_of(inquiry, &inquiry->groups.at[inquiry->group_of.at[i]]);
		cl_write_case(inquiry->page.out, inquiry->ledger, &inquiry->cases.at[i]);
	}
	if (!inquiry->config->json)
		say_groups(inquiry);
	conclude(inquiry);
	cl_doctor_close(&inquiry->doctor);
	cl_forecast_close(&inquiry->forecast);
	CL_VEC_FREE(jobs);
	return 0;
}

static int
count_copies(struct inquiry *inquiry, struct cl_error *err)
{
	cl_id_vec jobs = { 0 };
	int status;

	if (!inquiry->config->job)
		return cl_error_set(err, "--count needs --job NAME");
	if (inquiry->config->json)
		return cl_error_set(err, "--count answers in words; for JSON, use clfeas --count");
	status = cl_choose_subjects(inquiry->run, inquiry->config->job, &jobs, err);
	CL_EACH (id, jobs) {
		const struct cl_job *job = cl_job_at(inquiry->ledger, *id);
		const uint32_t parts[] = { job->size->id, job->terms->id, job->owner->id,
			                   (uint32_t)job->tasks };
		uint64_t *seen = cl_map_put(&inquiry->by_likeness,
		                            (uintptr_t)cl_share(parts, sizeof(parts)));

		if (!(*seen)++)
			cl_conclude(inquiry->run->notes,
			            cl_say_copies(&inquiry->page, inquiry->run, *id));
	}
	CL_VEC_FREE(jobs);
	return status;
}

static int
explain_nodes(struct inquiry *inquiry, struct cl_error *err)
{
	cl_id_vec nodes = { 0 };
	int status = cl_select_records(inquiry->ledger, CL_KIND_NODE, inquiry->config->node, &nodes,
	                               err);
	size_t shown = inquiry->run->all || inquiry->config->json ? nodes.count
	                                                          : CL_MIN(nodes.count, SHOWN);

	for (size_t i = 0; i < shown; i++)
		cl_conclude(inquiry->run->notes,
		            cl_explain_node(&inquiry->page, inquiry->run->placer, nodes.at[i],
		                            inquiry->config->json));
	if (shown < nodes.count) {
		cl_text_printf(inquiry->page.out, "\nAnd %zu more nodes. --all shows them.\n",
		               nodes.count - shown);
		cl_conclude(inquiry->run->notes, CL_MAYBE);
	}
	CL_VEC_FREE(nodes);
	return status < 0 ? cl_error_prefix(err, "--node") : 0;
}

int
cl_explain_in_words(const struct cl_run *run, const struct cl_why_config *config, bool colour,
                    struct cl_text *out, struct cl_error *err)
{
	struct inquiry inquiry = { .run = run, .config = config, .ledger = run->ledger };
	int status = 0;

	inquiry.page = (struct cl_page){
		.ledger = run->ledger, .out = out, .colour = colour, .all = run->all
	};
	if (config->count)
		status = count_copies(&inquiry, err);
	else if (!config->node || config->job || run->jobs)
		status = explain_jobs(&inquiry, err);
	if (status == 0 && config->node)
		status = explain_nodes(&inquiry, err);
	CL_EACH (group, inquiry.groups)
		CL_VEC_FREE(group->jobs);
	CL_VEC_FREE(inquiry.groups);
	CL_VEC_FREE(inquiry.cases);
	CL_VEC_FREE(inquiry.group_of);
	cl_map_free(&inquiry.by_likeness);
	cl_map_free(&inquiry.by_first_job);
	cl_map_free(&inquiry.by_gang);
	cl_text_free(&inquiry.page.line);
	return status;
}
