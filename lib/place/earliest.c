/* When a job can start: the timelines give a bound, and the whole rule check has the last word. */
#include "ledger/calendar.h"
#include "ledger/life.h"
#include "ledger/limits.h"
#include "ledger/peaks.h"
#include "place/placer.h"
#include "place/scheduler.h"

/* The first instant at which the nodes have the resources for the job's own minimum. */
static cl_time
resource_bound(cl_placer *placer, const struct cl_query *query, cl_time from, cl_time before)
{
	int32_t tasks = cl_job_least(query->ledger->model, query->job);

	if (tasks == 0 && query->job->gang != CL_NONE)
		return from < before ? from : CL_FOREVER;
	if (query->ledger->node_count == 1)
		return cl_first_fit_time(query->ledger, 0, query->needs, CL_MAX(tasks, 1),
		                         CL_MAX(cl_expected_run(query->job), 1), from, before);
	return cl_scan_for_start(placer, query, CL_MAX(tasks, 1), from, before);
}

/* Whether its limits and quotas can come to allow it only when a job that they count ends. */
static bool
awaits_refunds(const struct cl_query *query)
{
	const struct cl_job *job = query->job;
	cl_ids limit_usages = cl_limit_usages_of(query->ledger, query->id);

	return job->gang == CL_NONE && job->state == CL_QUEUED && !job->request->charges.count &&
	       CL_ALL(usage, limit_usages,
	              cl_limit_is_plain(cl_limit_at(
			      query->ledger, cl_limit_usage_at(query->ledger, *usage)->limit)));
}

/* The first instant from then at which they do, or a bound on it. */
static cl_time
cap_bound(const struct cl_query *query, const struct cl_how *how, cl_time from, cl_time before)
{
	cl_ledger *ledger = query->ledger;
	int32_t tasks = CL_MAX(cl_job_least(ledger->model, query->job), 1);
	struct cl_query caps;

	if (!cl_any_quota_or_limit(query) || !awaits_refunds(query))
		return from;
	cl_query_open(&caps, ledger, query->id, query->window,
	              how->waived | CL_ELIGIBILITY_RULES | CL_RULE_BIT(CL_RULE_FLAVOR));
	for (; from < before; from = cl_next_refund(ledger, query->id, from)) {
		if (!(how->waived & CL_JOB_RULES) &&
		    (from = cl_uncapped_start(ledger, query->id, from, before)) >= before)
			break;
		caps.window = cl_window_at(ledger, query->id, from);
		if (cl_job_max_tasks(&caps, tasks, NULL) >= tasks)
			return from;
	}
	return CL_FOREVER;
}

/* With the caps, and past the reservations in the way, of which one may never leave a gap. */
static cl_time
room_bound(cl_placer *placer, const struct cl_query *query, const struct cl_how *how, cl_time from,
           cl_time before)
{
	enum { MOST_LEAPS = 8 };
	cl_ledger *ledger = query->ledger;
	bool minds_reservations = ledger->model->reservations.count &&
	                          !(how->waived & (CL_RULE_BIT(CL_RULE_RESERVATION) |
	                                           CL_RULE_BIT(CL_RULE_RESERVED_PART)));

	for (int leaps = 0; (from = cap_bound(query, how, from, before)) < before; leaps++) {
		cl_time start = resource_bound(placer, query, from, before);

		if (start == CL_FOREVER || !minds_reservations || leaps == MOST_LEAPS ||
		    (from = cl_unreserved_start(ledger, query->job, query->allowed, start)) ==
		            start)
			return start;
	}
	return CL_FOREVER;
}

static void
add_change(cl_heap *changes, cl_time when, cl_time from)
{
	if (when > from && when != CL_FOREVER)
		cl_heap_push(changes, (struct cl_heap_item){ .key = when });
}

/* Every instant after from at which some rule may begin to allow what it refused. */
static void
list_changes(cl_ledger *ledger, const struct cl_job *job, cl_time from, cl_heap *changes)
{
	CL_EACH (alloc, ledger->allocs) {
		if (alloc->job == CL_NONE)
			continue;
		add_change(changes, alloc->when.end, from);
		if (alloc->planned &&
		    (job->constraints->near.count || job->constraints->spread.count))
			add_change(changes, alloc->when.start, from);
	}
	cl_ids reservations = cl_reservations_before(ledger, CL_FOREVER);

	CL_EACH (id, reservations) {
		const struct cl_reservation *reservation = cl_reservation_at(ledger, *id);

		add_change(changes, reservation->when.end, from);
		if (reservation->binds || reservation->open_to)
			add_change(changes, reservation->when.start, from);
	}
	if (ledger->node_summary.last_ready > from)
		CL_EACH (node, ledger->model->nodes)
			add_change(changes, node->ready, from);
	if (job->gang != CL_NONE)
		CL_EACH (member, ledger->model->gangs.at[job->gang].members)
			add_change(changes, cl_first_start(cl_job_at(ledger, *member)), from);
}

/* Whether the job could be planned once everything that ends has ended. */
static bool
fits_in_the_end(cl_placer *placer, cl_id job, struct cl_how how, const cl_heap *changes)
{
	const struct cl_constraints *constraints = cl_job_at(placer->ledger, job)->constraints;

	if (!changes->count)
		return false;
	if (constraints->near.count || constraints->spread.count)
		return true; /* these can allow for a while what they later refuse */
	if (CL_ANY(reservation, placer->ledger->model->reservations,
	           reservation->every || reservation->binds || reservation->open_to))
		return true; /* and so can these */
	CL_EACH (change, *changes)
		how.start = CL_MAX(how.start, change->key);
	return cl_would_place(placer, job, &how) != CL_NO;
}

static bool
shares_room(const struct cl_job *a, const struct cl_job *b)
{
	return a->request == b->request && a->constraints == b->constraints &&
	       !a->constraints->max_per_node;
}

/* A bound for the job and the members like it, which all run as long as the briefest of them. */
static cl_time
gang_bound(cl_placer *placer, const struct cl_query *query, cl_time from, cl_time before)
{
	cl_ledger *ledger = query->ledger;
	cl_ids group = cl_group_of(ledger, &query->id);
	struct cl_query briefest = *query;
	int64_t tasks = 0;

	CL_EACH (id, group) {
		const struct cl_job *member = cl_job_at(ledger, *id);

		if (!cl_is_waiting(member) || !cl_is_entered(ledger, *id))
			continue;
		if (cl_held_tasks(ledger, *id, true))
			return from; /* its plan would seem to be in the way */
		if (!shares_room(member, query->job))
			continue;
		tasks += cl_job_least(ledger->model, member);
		if (cl_expected_run(member) < cl_expected_run(briefest.job)) {
			briefest.id = *id;
			briefest.job = member;
		}
	}
	return tasks > 1 ? cl_scan_for_start(placer, &briefest,
	                                     (int32_t)CL_MIN(tasks, INT32_MAX - 1), from, before)
	                 : from;
}

/*
 * At the instant that room_bound has just given. A search that gives up at one instant mostly does
 * at the next, so each gets fewer steps.
 */
static bool
try_instant(cl_placer *placer, cl_id job, struct cl_how *how)
{
	enum { FEWEST_STEPS = 1000 };
	struct cl_how narrowed = *how;

	if (placer->ledger->node_count > 1 && cl_job_at(placer->ledger, job)->gang == CL_NONE &&
	    !how->nodes)
		narrowed.nodes = cl_nodes_of_scan(placer);
	enum cl_answer answer = cl_place(placer, job, &narrowed);
	int64_t steps = how->steps ? how->steps : CL_DEFAULT_STEPS;

	if (answer == CL_MAYBE)
		how->steps = CL_MAX(steps / 4, CL_MIN(steps, FEWEST_STEPS));
	return answer == CL_YES;
}

static cl_time
try_changes(cl_placer *placer, struct cl_query *query, struct cl_how how, cl_time before)
{
	cl_heap changes = { 0 };
	cl_time found = CL_FOREVER;

	list_changes(query->ledger, query->job, how.start, &changes);
	if (changes.count > 8 && !fits_in_the_end(placer, query->id, how, &changes))
		changes.count = 0;
	cl_time soonest = changes.count && query->job->gang != CL_NONE && !how.alone
	                          ? gang_bound(placer, query, how.start, before)
	                          : how.start;

	for (cl_time since = how.start;
	     soonest < before && found == CL_FOREVER && how.start < before;) {
		cl_time next = cl_next_recurrence(&query->ledger->model->reservations,
		                                  CL_MAX(how.start, soonest - 1), since);

		if (changes.count && changes.at[0].key <= next)
			next = since = cl_heap_pop(&changes).key;
		if (next == CL_FOREVER)
			break;
		if (next <= how.start || next < soonest)
			continue;
		how.start = room_bound(placer, query, &how, next, before);
		if (how.start < before && try_instant(placer, query->id, &how))
			found = how.start;
	}
	free(changes.at);
	return found;
}

static cl_time
plan_first(cl_placer *placer, cl_id job, const struct cl_how *given, cl_time from, cl_time before)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_how how = *given;
	cl_mark mark = cl_trial(ledger);
	struct cl_query query;

	cl_placer_refresh(placer);
	cl_release_job(ledger, job, true);
	from = CL_MAX(CL_MAX(from, ledger->now), cl_first_start(cl_job_at(ledger, job)));
	cl_query_open(&query, ledger, job, cl_window_at(ledger, job, from),
	              how.waived | CL_RULE_BIT(CL_RULE_FLAVOR));
	query.rules &= CL_ELIGIBILITY_RULES;
	how.planned = true;
	how.start = !query.rules || cl_job_max_tasks(&query, 1, NULL)
	                    ? room_bound(placer, &query, &how, from, before)
	                    : CL_FOREVER;
	if (how.start != CL_FOREVER && !try_instant(placer, job, &how))
		how.start = try_changes(placer, &query, how, before);
	(how.start == CL_FOREVER ? cl_rollback : cl_keep)(ledger, mark);
	return how.start;
}

/* On one node the timeline alone rules out most searches, and a plan need not be taken out. */
cl_time
cl_soonest_start(cl_ledger *ledger, cl_id id, cl_time from, cl_time before)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_time planned = cl_planned_span(ledger, id).start,
		length = CL_MAX(cl_expected_run(job), 1);

	if (ledger->node_count != 1 || job->gang != CL_NONE || before > planned)
		return from;
	cl_needs needs = cl_needs_of(ledger, job->request);
	int32_t tasks = CL_MAX(cl_job_least(ledger->model, job), 1);

	if (planned == CL_FOREVER)
		return cl_first_fit_time(ledger, 0, needs, tasks, length, CL_MAX(from, ledger->now),
		                         before);
	return cl_first_fit_before_plan(ledger, 0, needs, tasks, length, before);
}

/* Whether nothing will ever change, and a job of one task cannot start as things are. */
static bool
is_stuck(cl_placer *placer, cl_id id, struct cl_how how)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!CL_CACHING || placer->chance || ledger->ending || ledger->planned ||
	    ledger->model->reservations.count || job->tasks > 1 || job->gang != CL_NONE ||
	    job->state != CL_QUEUED || CL_MAX(how.start, cl_first_start(job)) > ledger->now ||
	    cl_is_withheld(placer, id))
		return false;
	cl_summarise_nodes(ledger);
	how.planned = false;
	return ledger->node_summary.last_ready <= ledger->now &&
	       cl_would_place(placer, id, &how) == CL_NO;
}

cl_time
cl_place_earliest(cl_placer *placer, cl_id job, const struct cl_how *given, cl_time from,
                  cl_time before)
{
	cl_ledger *ledger = placer->ledger;
	cl_time soonest = cl_soonest_start(ledger, job, from, before);

	if (soonest >= before)
		return CL_FOREVER;
	struct cl_how how = *given;

	how.planned = true;
	how.start = CL_MAX(CL_MAX(from, soonest), ledger->now);
	if (is_stuck(placer, job, how))
		return CL_FOREVER;
	/* There the timeline's answer is usually the rules' too. */
	if (ledger->node_count == 1 && how.start < before && cl_place(placer, job, &how) == CL_YES)
		return how.start;
	return plan_first(placer, job, given, how.start, before);
}
