/* Carrying a verdict out, and saying why each victim was chosen. */
#include "base/clock.h"
#include "base/json.h"
#include "ledger/life.h"
#include "place/evict.h"
#include "rules/verify.h"
#include "stages/preempt/policy.h"
#include "stages/preempt/search.h"

const char *const cl_preempt_grounds[] = { "priority", "reclaim", "fair", "borrow" };

static void
plan_members(struct cl_preemptor *preemptor, cl_ids victims, cl_time start)
{
	preemptor->last_plan = CL_MAX(preemptor->last_plan, start);
	CL_EACH (job, preemptor->members) {
		if (!cl_held_tasks(preemptor->ledger, *job, true)) {
			if (preemptor->run->explain)
				cl_block(preemptor->ledger, *job, CL_GANG, "gang",
				         "its gang will start without it");
			continue;
		}
		cl_plan(preemptor->ledger, *job, victims, false);
		CL_PUSH(preemptor->planners, *job);
		if (preemptor->run->explain)
			cl_block_on_victims(preemptor->ledger, *job);
	}
}

static bool
waits_for_victims(const cl_ledger *ledger, const struct cl_plan *plan)
{
	for (size_t i = 0; plan && i < plan->victims.count; i++)
		if (plan->victims.at[i] != CL_NONE && cl_is_entered(ledger, plan->victims.at[i]))
			CL_EACH_JOB_ALLOC (alloc, ledger, plan->victims.at[i])
				if (alloc->leaving)
					return true;
	return false;
}

bool
cl_keep_plans(struct cl_preemptor *preemptor)
{
	cl_ledger *ledger = preemptor->ledger;
	const struct cl_plan *kept = NULL;
	cl_mark mark = cl_trial(ledger);
	bool valid = true;

	CL_EACH (job, preemptor->members) {
		const struct cl_plan *plan = cl_job_at(ledger, *job)->extra->plan;

		if (!valid || !waits_for_victims(ledger, plan))
			continue;
		kept = plan;
		valid = cl_take_checked(
			ledger, *job, plan->placement,
			cl_window_at(ledger, *job, CL_MAX(plan->when.start, ledger->now)), NULL);
	}
	cl_id gang = cl_job_at(ledger, preemptor->job)->gang;

	if (!kept || !valid || (gang != CL_NONE && !cl_gang_is_whole(ledger, gang, true))) {
		cl_rollback(ledger, mark);
		return false;
	}
	plan_members(preemptor, kept->victims, CL_MAX(kept->when.start, ledger->now));
	cl_keep(ledger, mark);
	return true;
}

static void
say_reason(struct cl_text *text, struct cl_preemptor *preemptor, cl_id id)
{
	const struct cl_job *job = cl_job_at(preemptor->ledger, id);
	const struct cl_permission *permission =
		cl_permission_over(preemptor, cl_tenant_of(preemptor->ledger, id));
	const char *ours = cl_name(cl_job_at(preemptor->ledger, preemptor->job)->owner->tenant);

	if (permission->reason == CL_BY_RECLAIM)
		cl_text_printf(text, "%s was borrowing quota that %s needs back",
		               cl_name(job->owner->tenant), ours);
	else if (permission->reason == CL_BY_FAIRNESS)
		cl_text_printf(text,
		               "%s had more than its fair share, and still has no less than %s",
		               cl_name(job->owner->tenant), ours);
	else if (job->priority < preemptor->priority)
		cl_text_printf(text, "its priority %lld is below %lld", (long long)job->priority,
		               (long long)preemptor->priority);
	else
		cl_text_printf(text, "%s lets its jobs evict each other at any priority", ours);
}

static void
tell_why(struct cl_text *text, struct cl_preemptor *preemptor,
         const struct cl_evicted_tasks *evicted, cl_time lost)
{
	const struct cl_victim *victim = &preemptor->removed.at[evicted->victim];

	say_reason(text, preemptor, evicted->job);
	if (victim->loss < CL_SHRINK) {
		cl_text_puts(text, "; it had not started, so nothing is lost");
		return;
	}
	if (victim->node != CL_NONE)
		cl_text_printf(text, "; %s room on %s",
		               victim->loss == CL_STOP_GANG ? "its gang holds" : "it holds",
		               cl_node_name(preemptor->ledger, victim->node));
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
note_victim(struct cl_preemptor *preemptor, const struct cl_evicted_tasks *evicted, int64_t tasks,
            cl_time lost)
{
	static const char *const actions[] = { "awaited", "unplanned", "revoked",
		                               "shrunk",  "evicted",   "evicted" };
	const struct cl_permission *permission =
		cl_permission_over(preemptor, cl_tenant_of(preemptor->ledger, evicted->job));
	struct cl_text why = { 0 }, *note;
	size_t size;

	/* An elastic job may give tasks to several preemptors. Its evictions name them all. */
	if (!preemptor->run->notes ||
	    (cl_note_find(preemptor->run->notes, CL_NOTED_JOB, evicted->job, &size) && size))
		return;
	tell_why(&why, preemptor, evicted, lost);
	note = cl_note(preemptor->run->notes, CL_NOTED_JOB, evicted->job);
	cl_json_string(note, "action", actions[preemptor->removed.at[evicted->victim].loss]);
	cl_json_string(note, "for", cl_job_name(preemptor->ledger, preemptor->job));
	cl_json_string(note, "ground", cl_preempt_grounds[permission->reason]);
	cl_json_integer(note, "tasks", tasks);
	cl_json_thousandths(note, "lost", lost);
	cl_ids budgets = evicted->broken ? cl_budgets_of(preemptor->index.budgets, evicted->job)
	                                 : (cl_ids){ 0 };

	cl_json_array(note, "breaks");
	CL_EACH (budget, budgets)
		if (cl_budget_left(preemptor->index.budgets, *budget) < 0)
			cl_json_string(note, NULL,
			               cl_name(preemptor->ledger->model->budgets.at[*budget].name));
	cl_json_array_end(note);
	cl_json_printf(note, "why", "%s%s", why.at,
	               evicted->broken ? "; no way was found that spares its budget" : "");
	cl_text_free(&why);
}

static void
count_evicted_tasks(struct cl_preemptor *preemptor, const struct cl_evicted_tasks *evicted,
                    struct cl_preempt_totals *totals)
{
	cl_ledger *ledger = preemptor->ledger;
	const struct cl_job *job = cl_job_at(ledger, evicted->job);
	enum cl_loss loss = preemptor->removed.at[evicted->victim].loss;
	cl_time lost = 0;

	totals->broken += evicted->broken;
	if (loss < CL_SHRINK || cl_is_waiting(job)) {
		/* A plan that is made and lost in two passes would be in every one. */
		bool again = (*cl_map_put(&totals->times_revoked, evicted->job))++ &&
		             loss == CL_DROP_PLAN;

		totals->revoked++;
		totals->reopened |=
			!again && cl_queue_compare(ledger->model, evicted->job, preemptor->job) < 0;
		if (preemptor->run->explain && cl_is_waiting(job))
			cl_block(ledger, evicted->job, CL_BLOCKED, "preemption", "gave way to %s",
			         cl_job_name(preemptor->ledger, preemptor->job));
	} else {
		*(loss == CL_SHRINK ? &totals->shrunk : &totals->evicted) +=
			loss == CL_SHRINK ? evicted->tasks : 1;
		lost = CL_MAX(0, job->extra->evictions.at[job->extra->evictions.count - 1].lost);
		totals->lost += (cl_sum)lost * evicted->tasks;
	}
	note_victim(preemptor, evicted, evicted->tasks, lost);
}

static int
compare_victims(const void *first, const void *second)
{
	const struct cl_victim *a = first, *b = second;

	CL_ORDER_BY(a->job, b->job);
	CL_ORDER_BY(b->loss, a->loss);
	CL_ORDER_BY(a->node, b->node);
	CL_ORDER_BY(a->devices, b->devices);
	CL_ORDER_BY(a->slot, b->slot);
	return cl_grants_compare(a->grants, b->grants);
}

/* Lots of one allocation are joined, so that they make one eviction. Shrinking comes last. */
static void
remove_all(struct cl_preemptor *preemptor, const cl_victims *chosen)
{
	cl_victims lots = { 0 };

	CL_EACH (victim, *chosen) {
		if (victim->loss == CL_SHRINK)
			CL_PUSH(lots, *victim);
		else
			cl_evict_victim(preemptor, victim);
	}
	CL_SORT(lots, compare_victims);
	for (size_t i = 0; i < lots.count; i++) {
		if (i + 1 < lots.count && !compare_victims(&lots.at[i], &lots.at[i + 1]))
			lots.at[i + 1].tasks += lots.at[i].tasks;
		else
			cl_evict_victim(preemptor, &lots.at[i]);
	}
	CL_VEC_FREE(lots);
}

static void
list_leaving(const struct cl_preemptor *preemptor, cl_id_vec *jobs)
{
	CL_EACH (victim, preemptor->removed)
		if (victim->loss == CL_AWAIT)
			CL_PUSH(*jobs, victim->job);
	CL_EACH (evicted, preemptor->evictions)
		if (preemptor->removed.at[evicted->victim].loss >= CL_SHRINK &&
		    cl_is_placed(cl_job_at(preemptor->ledger, evicted->job)))
			CL_PUSH(*jobs, evicted->job);
	cl_sort_ids(jobs);
}

static bool
is_elastic(const struct cl_preemptor *preemptor)
{
	CL_EACH (id, preemptor->members) {
		const struct cl_job *job = cl_job_at(preemptor->ledger, *id);

		if (cl_job_least(preemptor->ledger->model, job) < job->tasks)
			return true;
	}
	return false;
}

static bool
place_members(struct cl_preemptor *preemptor, struct cl_how how, const uint64_t *nodes)
{
	const uint64_t *first = is_elastic(preemptor) ? NULL : nodes;

	how.nodes = first;
	if (cl_place(preemptor->run->placer, preemptor->job, &how) == CL_YES)
		return true;
	how.nodes = first ? NULL : nodes;
	return nodes && cl_place(preemptor->run->placer, preemptor->job, &how) == CL_YES;
}

static bool
spreads_over(const cl_ledger *ledger, const struct cl_job *job, const cl_victims *victims)
{
	CL_EACH (term, job->constraints->spread)
		for (size_t i = 0; !term->soft && i < victims->count; i++) {
			cl_ids group = cl_group_of(ledger, &victims->at[i].job);

			CL_EACH (member, group)
				if (cl_selects_running(term->match, cl_job_at(ledger, *member)))
					return true;
		}
	return false;
}

/* Emptying a domain may put an earlier preemptor over its skew, and waste its evictions. */
static bool
remove_without_skewing(struct cl_preemptor *preemptor, const cl_victims *victims)
{
	cl_ledger *ledger = preemptor->ledger;
	cl_id_vec at_risk = { 0 };
	bool spared = true;

	CL_EACH (job, preemptor->planners)
		if (spreads_over(ledger, cl_job_at(ledger, *job), victims) &&
		    cl_is_valid_if_last(ledger, *job, CL_RULE_BIT(CL_RULE_SPREAD)))
			CL_PUSH(at_risk, *job);
	remove_all(preemptor, victims);
	CL_EACH (job, at_risk)
		spared = spared && cl_is_valid_if_last(ledger, *job, CL_RULE_BIT(CL_RULE_SPREAD));
	free(at_risk.at);
	return spared;
}

bool
cl_apply_preemption(struct cl_preemptor *preemptor, const struct cl_preemption_choice *chosen,
                    struct cl_preempt_totals *totals)
{
	struct cl_victim_trial attempt = cl_try_victims(preemptor);
	cl_id_vec leaving = { 0 };

	if (!remove_without_skewing(preemptor, &chosen->choice.victims)) {
		cl_give_up(preemptor, attempt);
		return false;
	}
	list_leaving(preemptor, &leaving);
	struct cl_how how = { .planned = leaving.count > 0, .waived = chosen->choice.overlooked };

	if (how.planned)
		how.start = cl_after(preemptor->ledger->now, cl_longest_wait(preemptor));
	bool placed = place_members(preemptor, how, chosen->nodes);

	if (!placed && how.planned && how.start < preemptor->last_plan) {
		how.start = preemptor->last_plan;
		placed = place_members(preemptor, how, chosen->nodes);
	}
	if (placed) {
		if (how.planned)
			plan_members(preemptor, CL_IDS(leaving), how.start);
		CL_EACH (evicted, preemptor->evictions)
			count_evicted_tasks(preemptor, evicted, totals);
		preemptor->removed.count = preemptor->evictions.count = 0;
		cl_keep(preemptor->ledger, attempt.mark);
	} else {
		cl_give_up(preemptor, attempt);
	}
	CL_VEC_FREE(leaving);
	return placed;
}

void
cl_revoke_orphans(struct cl_preemptor *preemptor, cl_ids queue, struct cl_preempt_totals *totals)
{
	cl_ledger *ledger = preemptor->ledger;

	for (int64_t before = -1; before != totals->revoked;) {
		before = totals->revoked;
		CL_EACH (job, queue) {
			cl_ids group = cl_is_orphan(ledger, *job) ? cl_group_of(ledger, job)
			                                          : (cl_ids){ 0 };

			CL_EACH (member, group) {
				if (cl_job_at(ledger, *member)->state > CL_ASSIGNED ||
				    !cl_is_entered(ledger, *member))
					continue;
				cl_unassign(ledger, *member);
				if (preemptor->run->explain)
					cl_block(ledger, *member, CL_CONSTRAINT, "preemption",
					         "a neighbour that it needed has lost its place");
				++*cl_map_put(&totals->times_revoked, *member);
				totals->revoked++;
				totals->reopened = true;
			}
		}
	}
}
