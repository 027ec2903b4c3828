/* Carrying a verdict out, and saying why each victim was chosen. */
#include "base/clock.h"
#include "base/json.h"
#include "ledger/life.h"
#include "ledger/tally.h"
#include "rules/verify.h"
#include "stages/preempt/search.h"

/* A reason names this many victims. */
enum { NAMED = 3 };

static const char *
name_of(const struct cl_bid *bid, cl_id job)
{
	return cl_name(cl_job_at(bid->ledger, job)->name);
}

static void
plan_members(struct cl_bid *bid, cl_ids victims, cl_time start)
{
	struct cl_text text = { 0 };

	for (size_t i = 0; bid->run->explain && i < CL_MIN(victims.count, NAMED); i++)
		cl_text_printf(&text, "%s%s", i ? ", " : "", name_of(bid, victims.at[i]));
	if (victims.count > NAMED)
		cl_text_printf(&text, " and %zu more", victims.count - NAMED);
	bid->horizon = CL_MAX(bid->horizon, start);
	cl_text_puts(&text, " to leave at ");
	cl_text_time(&text, start);
	CL_EACH (job, bid->members) {
		if (!cl_held_tasks(bid->ledger, *job, true)) {
			if (bid->run->explain)
				cl_block(bid->ledger, *job, CL_GANG, "gang",
				         "its gang will start without it");
			continue;
		}
		cl_plan(bid->ledger, *job, victims, false);
		CL_PUSH(bid->planners, *job);
		if (bid->run->explain)
			cl_block(bid->ledger, *job, CL_PREEMPTING, "preemption", "waits for %s",
			         text.at);
	}
	cl_text_free(&text);
}

static bool
waits_for_victims(const cl_ledger *ledger, const struct cl_plan *plan)
{
	for (size_t i = 0; plan && i < plan->victims.count; i++)
		if (plan->victims.at[i] != CL_NONE && cl_is_entered(ledger, plan->victims.at[i]))
			CL_EACH_JOB_HOLD (hold, ledger, plan->victims.at[i])
				if (hold->leaving)
					return true;
	return false;
}

bool
cl_keep_plans(struct cl_bid *bid)
{
	cl_ledger *ledger = bid->ledger;
	const struct cl_plan *kept = NULL;
	cl_mark mark = cl_trial(ledger);
	bool holds = true;

	CL_EACH (job, bid->members) {
		const struct cl_plan *plan = cl_job_at(ledger, *job)->rare->plan;

		if (!holds || !waits_for_victims(ledger, plan))
			continue;
		kept = plan;
		holds = cl_take_checked(
			ledger, *job, plan->placement,
			cl_window_at(ledger, *job, CL_MAX(plan->when.start, ledger->now)), NULL);
	}
	cl_id gang = cl_job_at(ledger, bid->job)->gang;

	if (!kept || !holds || (gang != CL_NONE && !cl_gang_is_whole(ledger, gang, true))) {
		cl_rollback(ledger, mark);
		return false;
	}
	plan_members(bid, kept->victims, CL_MAX(kept->when.start, ledger->now));
	cl_keep(ledger, mark);
	return true;
}

static void
tell_ground(struct cl_text *text, struct cl_bid *bid, cl_id id)
{
	const struct cl_job *job = cl_job_at(bid->ledger, id);
	const struct cl_right *right = cl_right_over(bid, cl_tenant_of(bid->ledger, id));
	const char *ours = cl_name(cl_job_at(bid->ledger, bid->job)->owner->tenant);

	if (right->ground == CL_BY_RECLAIM)
		cl_text_printf(text, "%s was borrowing quota that %s needs back",
		               cl_name(job->owner->tenant), ours);
	else if (right->ground == CL_BY_FAIRNESS)
		cl_text_printf(text,
		               "%s had more than its fair share, and still has no less than %s",
		               cl_name(job->owner->tenant), ours);
	else if (job->priority < bid->priority)
		cl_text_printf(text, "its priority %lld is below %lld", (long long)job->priority,
		               (long long)bid->priority);
	else
		cl_text_printf(text, "%s lets its jobs evict each other at any priority", ours);
}

static void
tell_why(struct cl_text *text, struct cl_bid *bid, const struct cl_casualty *casualty, cl_time lost)
{
	const struct cl_victim *victim = &bid->struck.at[casualty->victim];

	tell_ground(text, bid, casualty->job);
	if (victim->loss < CL_SHRINK) {
		cl_text_puts(text, "; it had not started, so nothing is lost");
		return;
	}
	if (victim->node != CL_NONE)
		cl_text_printf(text, "; %s room on %s",
		               victim->loss == CL_STOP_GANG ? "its gang holds" : "it holds",
		               cl_name(cl_node_at(bid->ledger, victim->node)->name));
	if (victim->loss == CL_STOP_GANG)
		cl_text_puts(text, "; a gang falls whole");
	if (victim->loss == CL_SHRINK)
		cl_text_puts(text, "; it runs on with fewer tasks");
	cl_text_puts(text, lost ? "; it loses " : "; it loses no known work");
	if (lost) {
		cl_text_duration(text, lost);
		cl_text_puts(text, " of work a task");
	}
}

static void
note_victim(struct cl_bid *bid, const struct cl_casualty *casualty, int64_t tasks, cl_time lost)
{
	static const char *const actions[] = { "awaited", "unplanned", "revoked",
		                               "shrunk",  "evicted",   "evicted" };
	static const char *const grounds[] = { "priority", "reclaim", "fair" };
	const struct cl_right *right = cl_right_over(bid, cl_tenant_of(bid->ledger, casualty->job));
	struct cl_text why = { 0 }, *note;
	size_t size;

	/* An elastic job may give tasks to several preemptors. Its evictions name them all. */
	if (!bid->run->notes ||
	    (cl_note_find(bid->run->notes, CL_NOTED_JOB, casualty->job, &size) && size))
		return;
	tell_why(&why, bid, casualty, lost);
	note = cl_note(bid->run->notes, CL_NOTED_JOB, casualty->job);
	cl_json_string(note, "action", actions[bid->struck.at[casualty->victim].loss]);
	cl_json_string(note, "for", name_of(bid, bid->job));
	cl_json_string(note, "ground", grounds[right->ground]);
	cl_json_integer(note, "tasks", tasks);
	cl_json_thousandths(note, "lost", lost);
	cl_ids budgets = casualty->broken ? cl_budgets_of(bid->stocks.budgets, casualty->job)
	                                  : (cl_ids){ 0 };

	cl_json_array(note, "breaks");
	CL_EACH (budget, budgets)
		if (cl_budget_left(bid->stocks.budgets, *budget) < 0)
			cl_json_string(note, NULL,
			               cl_name(bid->ledger->model->budgets.at[*budget].name));
	cl_json_array_end(note);
	cl_json_printf(note, "why", "%s%s", why.at,
	               casualty->broken ? "; no way was found that spares its budget" : "");
	cl_text_free(&why);
}

static void
count_casualty(struct cl_bid *bid, const struct cl_casualty *casualty,
               struct cl_preempt_totals *toll)
{
	cl_ledger *ledger = bid->ledger;
	const struct cl_job *job = cl_job_at(ledger, casualty->job);
	enum cl_loss loss = bid->struck.at[casualty->victim].loss;
	cl_time lost = 0;

	toll->broken += casualty->broken;
	if (loss < CL_SHRINK || cl_is_waiting(job)) {
		/* A plan that is made and lost in two walks would be in every one. */
		bool again = (*cl_map_put(&toll->times_revoked, casualty->job))++ &&
		             loss == CL_DROP_PLAN;

		toll->revoked++;
		toll->reopened |=
			!again && cl_queue_compare(ledger->model, casualty->job, bid->job) < 0;
		if (bid->run->explain && cl_is_waiting(job))
			cl_block(ledger, casualty->job, CL_BLOCKED, "preemption", "gave way to %s",
			         name_of(bid, bid->job));
	} else {
		*(loss == CL_SHRINK ? &toll->shrunk : &toll->evicted) +=
			loss == CL_SHRINK ? casualty->tasks : 1;
		lost = CL_MAX(0, job->rare->evictions.at[job->rare->evictions.count - 1].lost);
		toll->lost += (cl_sum)lost * casualty->tasks;
	}
	note_victim(bid, casualty, casualty->tasks, lost);
}

static int
compare_victims(const void *first, const void *second)
{
	const struct cl_victim *a = first, *b = second;

	if (a->job != b->job)
		return CL_COMPARE(a->job, b->job);
	if (a->loss != b->loss)
		return CL_COMPARE(b->loss, a->loss);
	if (a->node != b->node)
		return CL_COMPARE(a->node, b->node);
	return a->devices != b->devices ? CL_COMPARE(a->devices, b->devices)
	                                : CL_COMPARE(a->slot, b->slot);
}

/* Lots of one hold are joined, so that they make one eviction. Shrinking comes last. */
static void
strike_all(struct cl_bid *bid, const cl_victims *chosen)
{
	cl_victims lots = { 0 };

	CL_EACH (victim, *chosen) {
		if (victim->loss == CL_SHRINK)
			CL_PUSH(lots, *victim);
		else
			cl_strike_for_real(bid, victim);
	}
	CL_SORT(lots, compare_victims);
	for (size_t i = 0; i < lots.count; i++) {
		if (i + 1 < lots.count && !compare_victims(&lots.at[i], &lots.at[i + 1]))
			lots.at[i + 1].tasks += lots.at[i].tasks;
		else
			cl_strike_for_real(bid, &lots.at[i]);
	}
	CL_VEC_FREE(lots);
}

static void
list_leaving(const struct cl_bid *bid, cl_id_vec *jobs)
{
	CL_EACH (victim, bid->struck)
		if (victim->loss == CL_AWAIT)
			CL_PUSH(*jobs, victim->job);
	CL_EACH (casualty, bid->casualties)
		if (bid->struck.at[casualty->victim].loss >= CL_SHRINK &&
		    cl_is_placed(cl_job_at(bid->ledger, casualty->job)))
			CL_PUSH(*jobs, casualty->job);
	cl_sort_ids(jobs);
}

static bool
is_elastic(const struct cl_bid *bid)
{
	CL_EACH (id, bid->members) {
		const struct cl_job *job = cl_job_at(bid->ledger, *id);

		if (cl_job_least(bid->ledger->model, job) < job->tasks)
			return true;
	}
	return false;
}

static bool
place_members(struct cl_bid *bid, struct cl_how how, const uint64_t *nodes)
{
	const uint64_t *first = is_elastic(bid) ? NULL : nodes;

	how.nodes = first;
	if (cl_place(bid->run->placer, bid->job, &how) == CL_YES)
		return true;
	how.nodes = first ? NULL : nodes;
	return nodes && cl_place(bid->run->placer, bid->job, &how) == CL_YES;
}

static bool
spreads_over(const cl_ledger *ledger, const struct cl_job *job, const cl_victims *victims)
{
	CL_EACH (term, job->terms->spread)
		for (size_t i = 0; !term->soft && i < victims->count; i++) {
			cl_ids unit = cl_unit_of(ledger, &victims->at[i].job);

			CL_EACH (member, unit)
				if (cl_selects_running(term->match, cl_job_at(ledger, *member)))
					return true;
		}
	return false;
}

/* Emptying a domain may put an earlier preemptor over its skew, and waste its evictions. */
static bool
strike_without_skewing(struct cl_bid *bid, const cl_victims *victims)
{
	cl_ledger *ledger = bid->ledger;
	cl_id_vec at_risk = { 0 };
	bool spared = true;

	CL_EACH (job, bid->planners)
		if (spreads_over(ledger, cl_job_at(ledger, *job), victims) &&
		    cl_holds_if_last(ledger, *job, CL_RULE_BIT(CL_RULE_SPREAD)))
			CL_PUSH(at_risk, *job);
	strike_all(bid, victims);
	CL_EACH (job, at_risk)
		spared = spared && cl_holds_if_last(ledger, *job, CL_RULE_BIT(CL_RULE_SPREAD));
	free(at_risk.at);
	return spared;
}

bool
cl_enact(struct cl_bid *bid, const struct cl_verdict *verdict, struct cl_preempt_totals *toll)
{
	struct cl_attempt attempt = cl_attempt(bid);
	cl_id_vec leaving = { 0 };

	if (!strike_without_skewing(bid, &verdict->choice.victims)) {
		cl_give_up(bid, attempt);
		return false;
	}
	list_leaving(bid, &leaving);
	struct cl_how how = { .planned = leaving.count > 0, .waived = verdict->choice.overlooked };

	if (how.planned)
		how.start = cl_after(bid->ledger->now, cl_longest_wait(bid));
	bool placed = place_members(bid, how, verdict->nodes);

	if (!placed && how.planned && how.start < bid->horizon) {
		how.start = bid->horizon;
		placed = place_members(bid, how, verdict->nodes);
	}
	if (placed) {
		if (how.planned)
			plan_members(bid, CL_IDS(leaving), how.start);
		CL_EACH (casualty, bid->casualties)
			count_casualty(bid, casualty, toll);
		bid->struck.count = bid->casualties.count = 0;
		cl_keep(bid->ledger, attempt.mark);
	} else {
		cl_give_up(bid, attempt);
	}
	CL_VEC_FREE(leaving);
	return placed;
}

void
cl_revoke_orphans(struct cl_bid *bid, cl_ids queue, struct cl_preempt_totals *toll)
{
	cl_ledger *ledger = bid->ledger;

	for (int64_t before = -1; before != toll->revoked;) {
		before = toll->revoked;
		CL_EACH (job, queue) {
			cl_ids unit = cl_is_orphan(ledger, *job) ? cl_unit_of(ledger, job)
			                                         : (cl_ids){ 0 };

			CL_EACH (member, unit) {
				if (cl_job_at(ledger, *member)->state > CL_ASSIGNED ||
				    !cl_is_entered(ledger, *member))
					continue;
				cl_stocks_touch_plan(&bid->stocks, *member);
				cl_unassign(ledger, *member);
				if (bid->run->explain)
					cl_block(ledger, *member, CL_CONSTRAINT, "preemption",
					         "a neighbour that it needed has lost its place");
				++*cl_map_put(&toll->times_revoked, *member);
				toll->revoked++;
				toll->reopened = true;
			}
		}
	}
}
