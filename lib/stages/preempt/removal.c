/* Trying victims out on the ledger, and asking the rules whether they are enough. */
#include "ledger/life.h"
#include "ledger/outage.h"
#include "rules/resources.h"
#include "stages/preempt/policy.h"

/* What a question to the rules costs, in steps of the search. */
enum { NODE_QUESTION = 20, CLUSTER_QUESTION = 100 };

struct cl_victim_trial
cl_try_victims(struct cl_preemptor *preemptor)
{
	return (struct cl_victim_trial){ cl_trial(preemptor->ledger), preemptor->removed.count,
		                         preemptor->evictions.count };
}

static int64_t
budgeted_tasks(const struct cl_preemptor *preemptor, const struct cl_evicted_tasks *lost)
{
	return preemptor->removed.at[lost->victim].loss >= CL_SHRINK ? lost->tasks : 0;
}

void
cl_give_up(struct cl_preemptor *preemptor, struct cl_victim_trial attempt)
{
	cl_rollback(preemptor->ledger, attempt.mark);
	cl_forget_removals(preemptor, attempt);
}

void
cl_forget_removals(struct cl_preemptor *preemptor, struct cl_victim_trial attempt)
{
	while (preemptor->evictions.count > attempt.evictions) {
		const struct cl_evicted_tasks *lost =
			&preemptor->evictions.at[--preemptor->evictions.count];

		cl_victim_index_spend(&preemptor->index, lost->job,
		                      -budgeted_tasks(preemptor, lost));
	}
	preemptor->removed.count = attempt.removed;
}

/* The pass hides the plans of worse-ranked jobs, so their victims would look free to take. */
static bool
is_spoken_for(const struct cl_preemptor *preemptor, cl_id id)
{
	const struct cl_model *model = preemptor->ledger->model;
	const struct cl_extra *extra = cl_job_at(preemptor->ledger, id)->extra;

	if (!extra->evictions.count)
		return false;
	cl_id by = cl_model_find(model, CL_KIND_JOB,
	                         extra->evictions.at[extra->evictions.count - 1].by);

	return by != CL_NONE && cl_is_waiting(&model->jobs.at[by]) &&
	       cl_queue_compare(model, preemptor->job, by) < 0;
}

bool
cl_may_remove(struct cl_preemptor *preemptor, const struct cl_victim *victim)
{
	if (victim->loss == CL_AWAIT && preemptor->index.policy->awaits_any &&
	    !is_spoken_for(preemptor, victim->job))
		return true;
	if (!cl_outranks(preemptor, victim->tenant, victim->priority))
		return false;
	/* Whatever "any" allows, two waiting jobs of a tenant keep their order. */
	return victim->loss == CL_AWAIT || victim->loss >= CL_SHRINK ||
	       victim->tenant != preemptor->tenant || victim->priority < preemptor->priority;
}

static void
count_evicted_tasks(struct cl_preemptor *preemptor, cl_id job, int64_t tasks)
{
	struct cl_evicted_tasks lost = { .job = job,
		                         .tasks = tasks,
		                         .victim = preemptor->removed.count - 1 };

	lost.broken =
		cl_victim_index_spend(&preemptor->index, job, budgeted_tasks(preemptor, &lost));
	CL_PUSH(preemptor->evictions, lost);
}

static bool
release_allocs(cl_ledger *ledger, cl_id job, enum cl_loss loss)
{
	bool any = false;

	for (cl_id id = ledger->first_alloc.at[job], next; id != CL_NONE; id = next) {
		const struct cl_alloc *alloc = cl_alloc_at(ledger, id);

		next = alloc->next_of_job;
		if (alloc->planned == (loss == CL_DROP_PLAN) &&
		    alloc->leaving == (loss == CL_AWAIT)) {
			cl_release(ledger, id);
			any = true;
		}
	}
	return any;
}

static cl_time
end_of(const cl_ledger *ledger, cl_id job)
{
	return cl_after(ledger->now, cl_job_at(ledger, job)->lifecycle->grace);
}

static cl_sym
preemptor_name(const struct cl_preemptor *preemptor)
{
	return cl_job_at(preemptor->ledger, preemptor->job)->name;
}

/* The loss that falls on one member of a victim's gang, or -1 if none does. */
static int
loss_of_member(const cl_ledger *ledger, cl_id id, enum cl_loss loss)
{
	enum cl_state state = cl_job_at(ledger, id)->state;

	if (!cl_is_entered(ledger, id) || ledger->first_alloc.at[id] == CL_NONE)
		return -1;
	if (loss == CL_DROP_PLAN)
		return cl_held_tasks(ledger, id, true) ? CL_DROP_PLAN : -1;
	if (state == CL_ASSIGNED || state == CL_ADMITTED)
		return CL_REVOKE;
	return state == CL_RUNNING && loss != CL_REVOKE && cl_held_tasks(ledger, id, false)
	               ? CL_STOP
	               : -1;
}

static void
take_job(struct cl_preemptor *preemptor, cl_id job, enum cl_loss loss, bool real)
{
	cl_ledger *ledger = preemptor->ledger;

	count_evicted_tasks(preemptor, job, cl_held_tasks(ledger, job, loss == CL_DROP_PLAN));
	if (!real)
		release_allocs(ledger, job, loss);
	else if (loss == CL_DROP_PLAN)
		cl_drop_plan(ledger, job);
	else if (loss == CL_REVOKE)
		cl_unassign(ledger, job);
	else
		cl_evict(ledger, job, preemptor_name(preemptor), end_of(ledger, job));
}

static bool
take_jobs(struct cl_preemptor *preemptor, const struct cl_victim *victim, bool real)
{
	const cl_ledger *ledger = preemptor->ledger;
	cl_ids members = victim->loss == CL_STOP ? (cl_ids){ &victim->job, 1 }
	                                         : cl_group_of(ledger, &victim->job);
	size_t earlier = preemptor->evictions.count;

	CL_EACH (member, members) {
		int loss = loss_of_member(ledger, *member, victim->loss);

		if (loss < 0)
			continue;
		if (!real && !cl_outranks(preemptor, cl_tenant_of(ledger, *member),
		                          cl_job_at(ledger, *member)->priority))
			return false;
		take_job(preemptor, *member, (enum cl_loss)loss, real);
	}
	return preemptor->evictions.count > earlier;
}

static const struct cl_alloc *
alloc_to_shrink(const cl_ledger *ledger, const struct cl_victim *victim)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, victim->job)
		if (!alloc->planned && !alloc->leaving && alloc->node == victim->node &&
		    alloc->slot == victim->slot && alloc->grants == victim->grants &&
		    !(alloc->devices & ~victim->devices))
			return alloc;
	return NULL;
}

static bool
take_tasks(struct cl_preemptor *preemptor, const struct cl_victim *victim, bool real)
{
	cl_ledger *ledger = preemptor->ledger;

	for (int32_t left = victim->tasks, tasks; left; left -= tasks) {
		const struct cl_alloc *alloc = alloc_to_shrink(ledger, victim);

		if (!alloc)
			return false;
		tasks = CL_MIN(left, alloc->tasks);
		if (real)
			cl_evict_tasks(ledger, cl_alloc_id(ledger, alloc), tasks,
			               preemptor_name(preemptor), end_of(ledger, victim->job));
		else
			cl_release_tasks(ledger, cl_alloc_id(ledger, alloc), tasks);
	}
	count_evicted_tasks(preemptor, victim->job, victim->tasks);
	return true;
}

static bool
must_keep_min(const struct cl_preemptor *preemptor, const struct cl_victim *victim)
{
	return preemptor->tenant != CL_NONE &&
	       cl_tenant_at(preemptor->ledger, preemptor->tenant)->keep_min >=
	               (victim->tenant == preemptor->tenant ? CL_KEEP_MIN_WITHIN
	                                                    : CL_KEEP_MIN_ALWAYS);
}

/* Earlier removals may have used up what the job or its gang had to spare. */
static bool
can_be_spared(const struct cl_preemptor *preemptor, const struct cl_victim *victim)
{
	const cl_ledger *ledger = preemptor->ledger;
	const struct cl_job *job = cl_job_at(ledger, victim->job);

	if (job->gang != CL_NONE && job->gang == cl_job_at(ledger, preemptor->job)->gang)
		return false;
	if (victim->loss != CL_SHRINK && (victim->loss != CL_STOP || job->gang == CL_NONE))
		return victim->loss < CL_SHRINK || !must_keep_min(preemptor, victim);
	int64_t held = cl_held_tasks(ledger, victim->job, false);
	int64_t spare = cl_spare_tasks(ledger, victim->job, cl_gang_surplus(ledger, job->gang));

	return victim->loss == CL_STOP ? spare == held : victim->tasks <= CL_MIN(spare, held - 1);
}

static bool
take(struct cl_preemptor *preemptor, const struct cl_victim *victim, bool real)
{
	CL_PUSH(preemptor->removed, *victim);
	if (victim->loss == CL_AWAIT)
		return real || release_allocs(preemptor->ledger, victim->job, CL_AWAIT);
	return (victim->loss == CL_SHRINK ? take_tasks : take_jobs)(preemptor, victim, real);
}

bool
cl_remove_victim(struct cl_preemptor *preemptor, const struct cl_victim *victim)
{
	bool by_shares = preemptor->by_shares && victim->loss != CL_AWAIT;

	preemptor->steps -= CL_REMOVAL_STEPS;
	if (victim->loss != CL_AWAIT && !can_be_spared(preemptor, victim))
		return false;
	if (by_shares && !cl_has_excess(preemptor, victim->job))
		return false;
	struct cl_victim_trial attempt = cl_try_victims(preemptor);

	if (!take(preemptor, victim, false) ||
	    (by_shares && !cl_is_left_enough(preemptor, victim->job))) {
		cl_give_up(preemptor, attempt);
		return false;
	}
	cl_keep(preemptor->ledger, attempt.mark);
	return true;
}

void
cl_evict_victim(struct cl_preemptor *preemptor, const struct cl_victim *victim)
{
	take(preemptor, victim, true);
}

struct cl_cost
cl_cost_of(struct cl_preemptor *preemptor, const struct cl_victim *victim)
{
	struct cl_cost cost = CL_NO_COST;

	cost.wait = victim->wait;
	if (victim->loss < CL_SHRINK) {
		cost.revoked = victim->loss != CL_AWAIT;
		return cost;
	}
	cost.broken = victim->guarded;
	cost.tenant_rank = cl_permission_over(preemptor, victim->tenant)->tenant_rank;
	cost.priority = victim->priority;
	cost.lost = victim->lost;
	cost.tasks = victim->tasks;
	cost.jobs = victim->jobs;
	cost.priorities = cl_priority_weight(victim->priority) * CL_MIN(victim->tasks, 1 << 24);
	return cost;
}

bool
cl_prefer_removed(struct cl_preemptor *preemptor, struct cl_victim_trial attempt,
                  struct cl_victim_choice *choice)
{
	struct cl_cost cost = CL_NO_COST;

	for (size_t i = attempt.removed; i < preemptor->removed.count; i++) {
		struct cl_cost more = cl_cost_of(preemptor, &preemptor->removed.at[i]);

		more.broken = 0;
		cl_cost_add(&cost, &more);
	}
	for (size_t i = attempt.evictions; i < preemptor->evictions.count; i++)
		cost.broken += preemptor->evictions.at[i].broken;
	if (choice->found && cl_cost_compare(&cost, &choice->cost) >= 0)
		return false;
	choice->found = true;
	choice->cost = cost;
	choice->victims.count = 0;
	for (size_t i = attempt.removed; i < preemptor->removed.count; i++)
		CL_PUSH(choice->victims, preemptor->removed.at[i]);
	return true;
}

cl_time
cl_longest_wait(const struct cl_preemptor *preemptor)
{
	cl_time wait = 0;

	CL_EACH (victim, preemptor->removed)
		wait = CL_MAX(wait, victim->wait);
	return wait;
}

void
cl_query_as_preemptor(struct cl_query *query, struct cl_preemptor *preemptor, cl_id job,
                      cl_rule_set waived)
{
	struct cl_window window = cl_window_now(preemptor->ledger, job);

	if (window.span.end != CL_FOREVER)
		window.span.end = cl_after(window.span.end, cl_longest_wait(preemptor));
	cl_query_open(query, preemptor->ledger, job, window, waived);
}

/* Spread is judged at the instant of a start, so it must see the preemptors that start by then. */
static cl_rule_set
judged_later(const struct cl_preemptor *preemptor)
{
	return preemptor->planners.count ? CL_RULE_BIT(CL_RULE_SPREAD) : 0;
}

static cl_time
later_start(const struct cl_preemptor *preemptor)
{
	return CL_MAX(preemptor->last_plan,
	              cl_after(preemptor->ledger->now, cl_longest_wait(preemptor)));
}

int32_t
cl_max_tasks_for_preemptor(struct cl_preemptor *preemptor, cl_id job, cl_id node,
                           cl_rule_set waived)
{
	struct cl_query query;

	cl_query_as_preemptor(&query, preemptor, job, waived);
	cl_rule_set later = query.rules & judged_later(preemptor);

	query.rules &= ~later;
	int32_t max_tasks = cl_node_max_tasks(&query, node, 1, NULL);

	if (!max_tasks || !later)
		return max_tasks;
	query.rules = later;
	query.window = cl_window_at(preemptor->ledger, job, later_start(preemptor));
	return CL_MIN(max_tasks, cl_node_max_tasks(&query, node, 1, NULL));
}

/* Far cheaper than asking the placer, when the goal names a few nodes of many. */
static bool
lacks_resources(cl_ledger *ledger, cl_id id, const uint64_t *nodes)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_needs needs = cl_needs_of(ledger, job->request);
	int64_t lack = cl_job_least(ledger->model, job);

	CL_EACH_BIT (node, nodes, ledger->words)
		lack -= cl_column_max_tasks(ledger, needs, node, false);
	return lack > 0;
}

/* Whether one more victim can only help the members. */
static bool
gains_by_any_victim(const struct cl_preemptor *preemptor)
{
	return CL_ALL(job, preemptor->members,
	              !cl_any_required(cl_job_at(preemptor->ledger, *job)->constraints->near) &&
	                      !cl_has_hard_spread(cl_job_at(preemptor->ledger, *job)->constraints));
}

bool
cl_could_make_room(struct cl_preemptor *preemptor, const cl_victims *victims)
{
	cl_ledger *ledger = preemptor->ledger;
	cl_mark mark = cl_trial(ledger);

	CL_EACH (victim, *victims) {
		cl_ids group = cl_group_of(ledger, &victim->job);

		CL_EACH (job, group)
			cl_release_job(ledger, *job, victim->loss == CL_DROP_PLAN);
	}
	cl_summarise_nodes(ledger);
	bool could = !CL_ANY(job, preemptor->members,
	                     lacks_resources(ledger, *job, ledger->node_summary.present->bits));

	/* Without shares, the greedy choice is about to try just that. */
	if (could && preemptor->by_shares && gains_by_any_victim(preemptor))
		could = cl_would_place(preemptor->run->placer, preemptor->job,
		                       &(struct cl_how){ .least = true }) != CL_NO;
	cl_rollback(ledger, mark);
	return could;
}

bool
cl_goal_is_met(struct cl_preemptor *preemptor, const struct cl_goal *goal)
{
	if (goal->nodes && lacks_resources(preemptor->ledger, preemptor->job, goal->nodes))
		return false;
	if (goal->node == CL_NONE) {
		struct cl_how how = { .least = true, .waived = goal->waived, .nodes = goal->nodes };

		how.planned = judged_later(preemptor) &&
		              cl_has_hard_spread(
				      cl_job_at(preemptor->ledger, preemptor->job)->constraints);
		how.start = how.planned ? later_start(preemptor) : 0;
		how.linger = how.planned ? 0 : cl_longest_wait(preemptor);
		/* A wide job would take all the room there is before it failed. */
		bool hopeless = CL_CACHING && !how.planned &&
		                cl_job_at(preemptor->ledger, preemptor->job)->tasks > 1 &&
		                !cl_may_fit(preemptor->run->placer, preemptor->job);
		enum cl_answer answer =
			hopeless ? CL_NO
				 : cl_would_place(preemptor->run->placer, preemptor->job, &how);

		preemptor->steps -= CLUSTER_QUESTION;
		preemptor->gave_up |= answer == CL_MAYBE;
		return answer == CL_YES;
	}
	preemptor->steps -= NODE_QUESTION;
	return cl_max_tasks_for_preemptor(preemptor, goal->job, goal->node, goal->waived) > 0;
}
