/* Trying victims out on the ledger, and asking the rules whether they are enough. */
#include "ledger/life.h"
#include "ledger/outage.h"
#include "rules/resources.h"
#include "stages/preempt/bid.h"

/* What a question to the rules costs, in steps of the search. */
enum { NODE_QUESTION = 20, CLUSTER_QUESTION = 100, STRIKE = 8 };

struct cl_attempt
cl_attempt(struct cl_bid *bid)
{
	return (struct cl_attempt){ cl_trial(bid->ledger), bid->struck.count,
		                    bid->casualties.count };
}

static int64_t
budgeted_tasks(const struct cl_bid *bid, const struct cl_casualty *lost)
{
	return bid->struck.at[lost->victim].loss >= CL_SHRINK ? lost->tasks : 0;
}

void
cl_give_up(struct cl_bid *bid, struct cl_attempt attempt)
{
	cl_rollback(bid->ledger, attempt.mark);
	while (bid->casualties.count > attempt.casualties) {
		const struct cl_casualty *lost = &bid->casualties.at[--bid->casualties.count];

		cl_budgets_spend(bid->stocks.budgets, lost->job, -budgeted_tasks(bid, lost));
		if (bid->struck.at[lost->victim].loss == CL_DROP_PLAN)
			cl_stocks_touch_plan(&bid->stocks, lost->job);
	}
	bid->struck.count = attempt.struck;
}

/* The walk hides the plans of worse-ranked jobs, so their victims would look free for the taking.
 */
static bool
is_spoken_for(const struct cl_bid *bid, cl_id id)
{
	const struct cl_model *model = bid->ledger->model;
	const struct cl_rare *rare = cl_job_at(bid->ledger, id)->rare;

	if (!rare->evictions.count)
		return false;
	cl_id by =
		cl_model_find(model, CL_KIND_JOB, rare->evictions.at[rare->evictions.count - 1].by);

	return by != CL_NONE && cl_is_waiting(&model->jobs.at[by]) &&
	       cl_queue_compare(model, bid->job, by) < 0;
}

bool
cl_may_strike(struct cl_bid *bid, const struct cl_victim *victim)
{
	if (victim->loss == CL_AWAIT && bid->ledger->like != CL_LIKE_KUBE &&
	    !is_spoken_for(bid, victim->job))
		return true;
	if (!cl_outranks(bid, victim->tenant, victim->priority))
		return false;
	/* Whatever "any" allows, two waiting jobs of a tenant keep their order. */
	return victim->loss == CL_AWAIT || victim->loss >= CL_SHRINK ||
	       victim->tenant != bid->tenant || victim->priority < bid->priority;
}

static void
count_casualty(struct cl_bid *bid, cl_id job, int64_t tasks)
{
	struct cl_casualty lost = { .job = job, .tasks = tasks, .victim = bid->struck.count - 1 };

	lost.broken = cl_budgets_spend(bid->stocks.budgets, job, budgeted_tasks(bid, &lost));
	CL_PUSH(bid->casualties, lost);
}

static bool
release_holds(cl_ledger *ledger, cl_id job, enum cl_loss loss)
{
	bool any = false;

	for (cl_id id = ledger->first_hold.at[job], next; id != CL_NONE; id = next) {
		const struct cl_hold *hold = cl_hold_at(ledger, id);

		next = hold->next_of_job;
		if (hold->planned == (loss == CL_DROP_PLAN) &&
		    hold->leaving == (loss == CL_AWAIT)) {
			cl_release(ledger, id);
			any = true;
		}
	}
	return any;
}

static cl_time
end_of(const cl_ledger *ledger, cl_id job)
{
	return cl_after(ledger->now, cl_job_at(ledger, job)->traits->grace);
}

static cl_sym
bidder_name(const struct cl_bid *bid)
{
	return cl_job_at(bid->ledger, bid->job)->name;
}

/* The loss that falls on one member of a victim's gang, or -1 if none does. */
static int
loss_of_member(const cl_ledger *ledger, cl_id id, enum cl_loss loss)
{
	enum cl_state state = cl_job_at(ledger, id)->state;

	if (!cl_is_entered(ledger, id) || ledger->first_hold.at[id] == CL_NONE)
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
take_job(struct cl_bid *bid, cl_id job, enum cl_loss loss, bool real)
{
	cl_ledger *ledger = bid->ledger;

	count_casualty(bid, job, cl_held_tasks(ledger, job, loss == CL_DROP_PLAN));
	cl_stocks_touch_plan(&bid->stocks, job);
	if (!real)
		release_holds(ledger, job, loss);
	else if (loss == CL_DROP_PLAN)
		cl_drop_plan(ledger, job);
	else if (loss == CL_REVOKE)
		cl_unassign(ledger, job);
	else
		cl_evict(ledger, job, bidder_name(bid), end_of(ledger, job));
}

static bool
take_jobs(struct cl_bid *bid, const struct cl_victim *victim, bool real)
{
	const cl_ledger *ledger = bid->ledger;
	cl_ids members = victim->loss == CL_STOP ? (cl_ids){ &victim->job, 1 }
	                                         : cl_unit_of(ledger, &victim->job);
	size_t earlier = bid->casualties.count;

	CL_EACH (member, members) {
		int loss = loss_of_member(ledger, *member, victim->loss);

		if (loss < 0)
			continue;
		if (!real && !cl_outranks(bid, cl_tenant_of(ledger, *member),
		                          cl_job_at(ledger, *member)->priority))
			return false;
		take_job(bid, *member, (enum cl_loss)loss, real);
	}
	return bid->casualties.count > earlier;
}

static const struct cl_hold *
hold_to_shrink(const cl_ledger *ledger, const struct cl_victim *victim)
{
	CL_EACH_JOB_HOLD (hold, ledger, victim->job)
		if (!hold->planned && !hold->leaving && hold->node == victim->node &&
		    hold->slot == victim->slot && !(hold->devices & ~victim->devices))
			return hold;
	return NULL;
}

static bool
take_tasks(struct cl_bid *bid, const struct cl_victim *victim, bool real)
{
	cl_ledger *ledger = bid->ledger;

	for (int32_t left = victim->tasks, tasks; left; left -= tasks) {
		const struct cl_hold *hold = hold_to_shrink(ledger, victim);

		if (!hold)
			return false;
		tasks = CL_MIN(left, hold->tasks);
		if (real)
			cl_evict_tasks(ledger, cl_hold_id(ledger, hold), tasks, bidder_name(bid),
			               end_of(ledger, victim->job));
		else
			cl_release_tasks(ledger, cl_hold_id(ledger, hold), tasks);
	}
	count_casualty(bid, victim->job, victim->tasks);
	return true;
}

/* Earlier strikes may have used up what the job or its gang had to spare. */
static bool
can_be_spared(const struct cl_bid *bid, const struct cl_victim *victim)
{
	const cl_ledger *ledger = bid->ledger;
	const struct cl_job *job = cl_job_at(ledger, victim->job);

	if (job->gang != CL_NONE && job->gang == cl_job_at(ledger, bid->job)->gang)
		return false;
	if (victim->loss != CL_SHRINK && (victim->loss != CL_STOP || job->gang == CL_NONE))
		return true;
	int64_t held = cl_held_tasks(ledger, victim->job, false);
	int64_t spare = cl_spare_tasks(ledger, victim->job, cl_gang_surplus(ledger, job->gang));

	return victim->loss == CL_STOP ? spare == held : victim->tasks <= CL_MIN(spare, held - 1);
}

static bool
take(struct cl_bid *bid, const struct cl_victim *victim, bool real)
{
	CL_PUSH(bid->struck, *victim);
	if (victim->loss == CL_AWAIT)
		return real || release_holds(bid->ledger, victim->job, CL_AWAIT);
	return (victim->loss == CL_SHRINK ? take_tasks : take_jobs)(bid, victim, real);
}

bool
cl_strike(struct cl_bid *bid, const struct cl_victim *victim)
{
	bool by_shares = bid->by_shares && victim->loss != CL_AWAIT;

	bid->steps -= STRIKE;
	if (victim->loss != CL_AWAIT && !can_be_spared(bid, victim))
		return false;
	if (by_shares && !cl_has_excess(bid, victim->job))
		return false;
	struct cl_attempt attempt = cl_attempt(bid);

	if (!take(bid, victim, false) || (by_shares && !cl_is_left_enough(bid, victim->job))) {
		cl_give_up(bid, attempt);
		return false;
	}
	cl_keep(bid->ledger, attempt.mark);
	return true;
}

void
cl_strike_for_real(struct cl_bid *bid, const struct cl_victim *victim)
{
	take(bid, victim, true);
}

struct cl_price
cl_price_of(struct cl_bid *bid, const struct cl_victim *victim)
{
	struct cl_price price = CL_NO_PRICE;

	price.wait = victim->wait;
	if (victim->loss < CL_SHRINK) {
		price.revoked = victim->loss != CL_AWAIT;
		return price;
	}
	price.broken = victim->guarded;
	price.standing = cl_right_over(bid, victim->tenant)->standing;
	price.priority = victim->priority;
	price.lost = victim->lost;
	price.tasks = victim->tasks;
	price.jobs = victim->jobs;
	price.priorities = cl_priority_weight(victim->priority) * CL_MIN(victim->tasks, 1 << 24);
	return price;
}

bool
cl_prefer_struck(struct cl_bid *bid, struct cl_attempt attempt, struct cl_victim_choice *choice)
{
	struct cl_price price = CL_NO_PRICE;

	for (size_t i = attempt.struck; i < bid->struck.count; i++) {
		struct cl_price more = cl_price_of(bid, &bid->struck.at[i]);

		more.broken = 0;
		cl_price_add(&price, &more);
	}
	for (size_t i = attempt.casualties; i < bid->casualties.count; i++)
		price.broken += bid->casualties.at[i].broken;
	if (choice->found && cl_price_compare(&price, &choice->price) >= 0)
		return false;
	choice->found = true;
	choice->price = price;
	choice->victims.count = 0;
	for (size_t i = attempt.struck; i < bid->struck.count; i++)
		CL_PUSH(choice->victims, bid->struck.at[i]);
	return true;
}

cl_time
cl_longest_wait(const struct cl_bid *bid)
{
	cl_time wait = 0;

	CL_EACH (victim, bid->struck)
		wait = CL_MAX(wait, victim->wait);
	return wait;
}

void
cl_ask_as_bidder(struct cl_ask *ask, struct cl_bid *bid, cl_id job, cl_rule_set waived)
{
	struct cl_window window = cl_window_now(bid->ledger, job);

	if (window.span.end != CL_FOREVER)
		window.span.end = cl_after(window.span.end, cl_longest_wait(bid));
	cl_ask_open(ask, bid->ledger, job, window, waived);
}

/* Spread is judged at the instant of a start, so it must see the preemptors that start by then. */
static cl_rule_set
judged_later(const struct cl_bid *bid)
{
	return bid->planners.count ? CL_RULE_BIT(CL_RULE_SPREAD) : 0;
}

static cl_time
later_start(const struct cl_bid *bid)
{
	return CL_MAX(bid->horizon, cl_after(bid->ledger->now, cl_longest_wait(bid)));
}

int32_t
cl_room_for_bidder(struct cl_bid *bid, cl_id job, cl_id node, cl_rule_set waived)
{
	cl_ledger *ledger = bid->ledger;
	struct cl_ask ask;

	cl_ask_as_bidder(&ask, bid, job, waived);
	cl_rule_set later = ask.rules & judged_later(bid);

	ask.rules &= ~later;
	int32_t room = cl_node_room(&ask, node, 1, NULL);

	if (!room || !later)
		return room;
	ask.rules = later;
	ask.window = cl_window_at(ledger, job, later_start(bid));
	return CL_MIN(room, cl_node_room(&ask, node, 1, NULL));
}

/* Far cheaper than asking the placer, when the goal names a few nodes of many. */
static bool
lacks_resources(struct cl_bid *bid, const uint64_t *nodes)
{
	cl_ledger *ledger = bid->ledger;
	const struct cl_job *job = cl_job_at(ledger, bid->job);
	cl_needs needs = cl_needs_of(ledger, job->size);
	int64_t lack = cl_job_least(ledger->model, job);

	CL_EACH_BIT (node, nodes, ledger->words)
		lack -= cl_column_room(ledger, needs, node, false);
	return lack > 0;
}

bool
cl_goal_is_met(struct cl_bid *bid, const struct cl_goal *goal)
{
	if (goal->nodes && lacks_resources(bid, goal->nodes))
		return false;
	if (goal->node == CL_NONE) {
		struct cl_how how = { .least = true, .waived = goal->waived, .nodes = goal->nodes };

		how.planned = judged_later(bid) &&
		              cl_has_hard_spread(cl_job_at(bid->ledger, bid->job)->terms);
		how.start = how.planned ? later_start(bid) : 0;
		how.linger = how.planned ? 0 : cl_longest_wait(bid);
		enum cl_answer answer = cl_would_place(bid->run->placer, bid->job, &how);

		bid->steps -= CLUSTER_QUESTION;
		bid->gave_up |= answer == CL_MAYBE;
		return answer == CL_YES;
	}
	bid->steps -= NODE_QUESTION;
	return cl_room_for_bidder(bid, goal->job, goal->node, goal->waived) > 0;
}
