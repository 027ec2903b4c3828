/* The cheapest of a list of victims that meet a goal. Sums rule sets out; the rules let them in. */
#include <math.h>

#include "place/evict.h"
#include "stages/preempt/search.h"

/* Branch and bound looks at this many candidates at most, which bounds its depth. */
enum { MOST_BRANCHES = 256 };
/* What it costs to put a candidate in order, in steps of the search. */
enum { ORDER = 4 };
/*
 * A search of the whole cluster may ask cl_are_too_few once for so many of its steps. An answer
 * that rules nothing out counts several times, so that it soon stops asking where that is no help.
 */
enum { STEPS_PER_SUM = 256, IN_VAIN = 16 };

struct shortage {
	cl_sum of[CL_TRACKED];
};

/* What the candidates from one onward have to offer. */
struct remainder {
	struct cl_cost cost; /* of that one */
	cl_sum frees[CL_TRACKED];
	double lost[CL_TRACKED], tasks[CL_TRACKED]; /* the least for each unit freed */
};

struct removal {
	size_t victim;
	struct cl_victim_trial trial;
};

struct subset {
	struct cl_preemptor *preemptor;
	const struct cl_goal *goal;
	const struct cl_victim *victims;
	size_t count;
	bool *chosen;
	struct shortage shortage; /* with the chosen gone, until the branch and bound */
	struct cl_victim_trial start;
	CL_VEC(struct removal) removals; /* in a reprieve, those that stand */
	struct remainder *remainders;
	int64_t floor; /* no set has a lower priority */
	int64_t sums;  /* how many more times it may ask cl_are_too_few */
	int64_t stop;  /* the preemptor's steps at which to stop */
	struct cl_victim_choice *choice;
};

static struct shortage
shortage_of(const struct cl_goal *goal)
{
	struct shortage shortage;

	for (size_t i = 0; i < CL_TRACKED; i++)
		shortage.of[i] = goal->deficit[i];
	return shortage;
}

static void
relieve(struct shortage *shortage, const struct cl_victim *victim, int sign)
{
	for (size_t i = 0; i < CL_TRACKED; i++)
		shortage->of[i] -= sign * victim->frees[i];
}

static bool
is_covered(const struct shortage *shortage)
{
	for (size_t i = 0; i < CL_TRACKED; i++)
		if (shortage->of[i] > 0)
			return false;
	return true;
}

struct ranked {
	bool anchor;
	struct cl_cost cost;
	double value; /* what it loses for each part of the deficit that it frees */
	struct cl_victim victim;
};

static int
compare_ranked(const void *first, const void *second, void *context)
{
	const struct ranked *a = *(struct ranked *const *)first,
			    *b = *(struct ranked *const *)second;

	CL_ORDER_BY(a->anchor, b->anchor);
	if (a->cost.broken != b->cost.broken || a->cost.tenant_rank != b->cost.tenant_rank ||
	    a->cost.priority != b->cost.priority || a->value == b->value || !a->cost.tasks)
		return cl_cost_compare(&a->cost, &b->cost);
	return CL_COMPARE(a->value, b->value);
}

/* A job that the preemptor must be near is the last one to take. */
static bool
is_anchor(const struct cl_preemptor *preemptor, cl_id job, cl_id other)
{
	CL_EACH (term, cl_job_at(preemptor->ledger, job)->constraints->near) {
		struct cl_subject subject = cl_job_subject(cl_job_at(preemptor->ledger, other));

		if (!term->weight && cl_selects(term->match, &subject))
			return true;
	}
	return false;
}

static double
value_of(const struct cl_goal *goal, const struct cl_victim *victim)
{
	double use = 1e-9;

	for (size_t i = 0; i < CL_TRACKED; i++)
		if (goal->deficit[i] > 0)
			use += (double)CL_MIN(victim->frees[i], goal->deficit[i]) /
			       (double)goal->deficit[i];
	return (double)(victim->lost + victim->tasks) / use;
}

void
cl_order_victims(struct cl_preemptor *preemptor, const struct cl_goal *goal, cl_victims *victims)
{
	struct ranked *ranked = cl_resize(NULL, victims->count + 1, sizeof(*ranked));
	struct ranked **order = cl_resize(NULL, victims->count + 1, sizeof(struct ranked *));

	for (size_t i = 0; i < victims->count; i++) {
		const struct cl_victim *victim = &victims->at[i];

		ranked[i] = (struct ranked){ is_anchor(preemptor, goal->job, victim->job),
			                     cl_cost_of(preemptor, victim), value_of(goal, victim),
			                     *victim };
		order[i] = &ranked[i];
	}
	cl_sort(order, victims->count, sizeof(struct ranked *), compare_ranked, NULL);
	for (size_t i = 0; i < victims->count; i++)
		victims->at[i] = order[i]->victim;
	preemptor->steps -= ORDER * (int64_t)victims->count;
	CL_FREE_ALL(order, ranked);
}

static bool
release(void *context, size_t victim)
{
	struct subset *subset = context;

	return cl_remove_victim(subset->preemptor, &subset->victims[victim]);
}

static bool
meets_goal(void *context)
{
	struct subset *subset = context;

	return cl_goal_is_met(subset->preemptor, subset->goal);
}

static void
undo(void *context)
{
	struct subset *subset = context;

	cl_forget_removals(subset->preemptor, subset->start);
}

static void
count_in(void *context, size_t victim, int sign)
{
	struct subset *subset = context;

	relieve(&subset->shortage, &subset->victims[victim], sign);
}

static bool
sums_suffice(void *context)
{
	return is_covered(&((struct subset *)context)->shortage);
}

/* by_sums takes the sums' word that a set is enough. */
static struct cl_evict
evict_among(struct subset *subset, bool by_sums)
{
	return (struct cl_evict){ .ledger = subset->preemptor->ledger,
		                  .count = subset->count,
		                  .chosen = subset->chosen,
		                  .context = subset,
		                  .release = release,
		                  .fits = by_sums ? NULL : meets_goal,
		                  .undo = undo,
		                  .count_in = count_in,
		                  .may_fit = sums_suffice };
}

/* Whether the chosen victims meet the goal. If so they are offered to the choice. */
static bool
try_chosen(struct subset *subset)
{
	struct cl_victim_trial attempt = cl_try_victims(subset->preemptor);
	bool met = true;

	for (size_t i = 0; met && i < subset->count; i++)
		met = !subset->chosen[i] || release(subset, i);
	met = met && meets_goal(subset);
	if (met)
		cl_prefer_removed(subset->preemptor, attempt, subset->choice);
	cl_give_up(subset->preemptor, attempt);
	return met;
}

static bool
choose_greedily(struct subset *subset, bool by_sums)
{
	struct cl_evict evict = evict_among(subset, by_sums);

	if (!cl_choose_until_fit(&evict))
		return false;
	cl_reprieve_chosen(&evict);
	return try_chosen(subset);
}

static void
sum_remainders(struct subset *subset)
{
	struct remainder *remainders = cl_calloc(subset->count + 1, sizeof(*remainders));
	struct shortage shortage = shortage_of(subset->goal);

	for (size_t r = 0; r < CL_TRACKED; r++)
		remainders[subset->count].lost[r] = remainders[subset->count].tasks[r] = HUGE_VAL;
	for (size_t i = subset->count; i--;) {
		const struct cl_victim *victim = &subset->victims[i];
		struct remainder *here = &remainders[i];

		*here = remainders[i + 1];
		here->cost = cl_cost_of(subset->preemptor, victim);
		for (size_t r = 0; r < CL_TRACKED; r++) {
			if (victim->frees[r] <= 0)
				continue;
			here->frees[r] += victim->frees[r];
			here->lost[r] = fmin(here->lost[r],
			                     (double)victim->lost / (double)victim->frees[r]);
			here->tasks[r] =
				fmin(here->tasks[r], victim->tasks / (double)victim->frees[r]);
		}
	}
	subset->remainders = remainders;
	subset->floor = INT64_MIN;
	for (size_t i = 0; i < subset->count; i++) {
		if (i && remainders[i].cost.priority < remainders[i - 1].cost.priority) {
			subset->floor = INT64_MIN;
			break;
		}
		if (!is_covered(&shortage))
			subset->floor = remainders[i].cost.priority;
		relieve(&shortage, &subset->victims[i], 1);
	}
}

/* Whether the candidates from this one onward could complete a set that beats the choice. */
static bool
is_promising(const struct subset *subset, size_t from, struct cl_cost cost,
             const struct shortage *shortage)
{
	const struct remainder *remainder = &subset->remainders[from];
	double lost = 0, tasks = 0;

	for (size_t r = 0; r < CL_TRACKED; r++) {
		if (shortage->of[r] <= 0)
			continue;
		if (shortage->of[r] > remainder->frees[r])
			return false;
		lost = CL_MAX(lost, remainder->lost[r] * (double)(int64_t)shortage->of[r]);
		tasks = CL_MAX(tasks, remainder->tasks[r] * (double)(int64_t)shortage->of[r]);
	}
	if (!subset->choice->found)
		return true;
	cost.lost += cl_safe_bound(lost);
	cost.tasks += cl_safe_bound(tasks);
	cost.priority = CL_MAX(cost.priority, subset->floor);
	if (cost.tasks && !subset->preemptor->by_shares)
		cost.tenant_rank = 0;
	return cl_cost_compare(&cost, &subset->choice->cost) < 0;
}

static void branch(struct subset *, size_t from, const struct cl_cost *, const struct shortage *);

/* Whether the victims so far leave too little excess, or too low a cost, for those still needed. */
static bool
is_dead_end(struct subset *subset, size_t from, const struct cl_cost *cost)
{
	cl_id jobs[MOST_BRANCHES];
	size_t count = 0;

	if (subset->sums <= 0)
		return false;
	for (size_t i = from; i < subset->count; i++) {
		struct cl_cost more = *cost;

		cl_cost_add(&more, &subset->remainders[i].cost);
		if (!subset->choice->found || cl_cost_compare(&more, &subset->choice->cost) < 0)
			jobs[count++] = subset->victims[i].job;
	}
	bool is_dead = cl_are_too_few(subset->preemptor, (cl_ids){ jobs, count });

	subset->sums -= is_dead ? 1 : IN_VAIN;
	return is_dead;
}

/* Shares rule out most sets, and with each its supersets, so a victim is removed as it is chosen.
 */
static void
branch_without(struct subset *subset, size_t victim, const struct cl_cost *cost,
               const struct shortage *shortage)
{
	struct cl_victim_trial attempt = cl_try_victims(subset->preemptor);

	if (release(subset, victim)) {
		if (is_covered(shortage) && meets_goal(subset))
			cl_prefer_removed(subset->preemptor, subset->start, subset->choice);
		else if (!is_dead_end(subset, victim + 1, cost))
			branch(subset, victim + 1, cost, shortage);
	}
	cl_give_up(subset->preemptor, attempt);
}

static void
branch(struct subset *subset, size_t from, const struct cl_cost *cost,
       const struct shortage *shortage)
{
	for (size_t i = from; i < subset->count && is_promising(subset, i, *cost, shortage); i++) {
		struct cl_cost more = *cost;
		struct shortage less = *shortage;

		if (--subset->preemptor->steps < subset->stop)
			return;
		cl_cost_add(&more, &subset->remainders[i].cost);
		relieve(&less, &subset->victims[i], 1);
		if (!is_promising(subset, i + 1, more, &less))
			continue;
		subset->chosen[i] = true;
		if (subset->preemptor->by_shares)
			branch_without(subset, i, &more, &less);
		else if (!is_covered(&less) || !try_chosen(subset))
			branch(subset, i + 1, &more, &less);
		subset->chosen[i] = false;
	}
}

static struct subset
open_subset(struct cl_preemptor *preemptor, const struct cl_goal *goal, const cl_victims *victims)
{
	return (struct subset){ .preemptor = preemptor,
		                .goal = goal,
		                .victims = victims->at,
		                .count = victims->count,
		                .shortage = shortage_of(goal),
		                .start = { 0, preemptor->removed.count,
		                           preemptor->evictions.count },
		                .chosen = cl_calloc(victims->count + 1, sizeof(bool)) };
}

/*
 * Appends at least that many of the victims, which come before the others in the order to take
 * them. Returns how many it leaves out.
 */
static size_t
shortlist(const struct cl_goal *goal, cl_victim_list all, size_t least, cl_victims *victims)
{
	size_t before = victims->count;

	for (size_t read = 2 * least; read < all.count; read *= 2) {
		/* No later victim of its priority is better value than it could be. */
		struct cl_victim ideal = { .lost = all.at[read].lost, .tasks = 1 };

		memcpy(ideal.frees, goal->deficit, sizeof(ideal.frees));
		double bound = value_of(goal, &ideal);

		for (size_t i = 0; i < read; i++)
			if (all.at[i].priority < all.at[read].priority ||
			    value_of(goal, &all.at[i]) < bound)
				CL_PUSH(*victims, all.at[i]);
		if (victims->count - before >= least)
			return all.count - (victims->count - before);
		victims->count = before;
	}
	CL_APPEND(*victims, all);
	return 0;
}

/* Returns false if the victims that are left out might have made a difference. */
static bool
choose_among(struct cl_preemptor *preemptor, const struct cl_goal *goal, cl_victims *potential,
             size_t left_out, int64_t steps, struct cl_victim_choice *choice)
{
	cl_order_victims(preemptor, goal, potential);
	preemptor->steps -= ORDER * (int64_t)left_out;
	struct subset subset = open_subset(preemptor, goal, potential);
	struct shortage shortage = shortage_of(goal);

	subset.choice = choice;
	/* The greedy choice can spend what a job or a tenant has to spare on the wrong victims. */
	bool found = choose_greedily(&subset, true) || choose_greedily(&subset, false);

	if (found ||
	    (!left_out && (preemptor->by_shares ||
	                   cl_job_at(preemptor->ledger, goal->job)->constraints->near.count))) {
		memset(subset.chosen, 0, subset.count * sizeof(*subset.chosen));
		subset.count = CL_MIN(subset.count, MOST_BRANCHES);
		subset.stop = preemptor->steps - steps;
		subset.sums = goal->node == CL_NONE ? steps / STEPS_PER_SUM : 0;
		sum_remainders(&subset);
		branch(&subset, 0, &CL_NO_COST, &shortage);
	}
	CL_FREE_ALL(subset.remainders, subset.chosen);
	return found || !left_out;
}

void
cl_choose_cheapest(struct cl_preemptor *preemptor, const struct cl_goal *goal,
                   cl_victims *potential, cl_victim_list more, int64_t steps,
                   struct cl_victim_choice *choice)
{
	size_t given = potential->count;
	int64_t before = preemptor->steps;

	for (size_t least = MOST_BRANCHES;
	     !choose_among(preemptor, goal, potential, shortlist(goal, more, least, potential),
	                   steps, choice);
	     least *= 8) {
		potential->count = given;
		preemptor->steps = before;
	}
}

static bool
add_removal(struct subset *subset, size_t victim)
{
	struct removal removal = { victim, cl_try_victims(subset->preemptor) };

	if (!release(subset, victim)) {
		cl_give_up(subset->preemptor, removal.trial);
		return false;
	}
	CL_PUSH(subset->removals, removal);
	return true;
}

static void
cut_removals(struct subset *subset, size_t count)
{
	while (subset->removals.count > count)
		cl_give_up(subset->preemptor, subset->removals.at[--subset->removals.count].trial);
}

/* The sets that a reprieve tries mostly begin alike, so the last one's removals stand that far. */
static bool
chosen_suffice(void *context)
{
	struct subset *subset = context;
	size_t same = 0, i = 0;

	if (!sums_suffice(subset))
		return false;
	for (; same < subset->removals.count; same += subset->chosen[i++])
		if (subset->chosen[i] != (subset->removals.at[same].victim == i))
			break;
	cut_removals(subset, same);
	subset->preemptor->steps -= CL_REMOVAL_STEPS * (int64_t)same;
	for (; i < subset->count; i++)
		if (subset->chosen[i] && !add_removal(subset, i))
			return false;
	return meets_goal(subset);
}

bool
cl_reprieve(struct cl_preemptor *preemptor, const struct cl_goal *goal, cl_victims *victims)
{
	struct subset subset = open_subset(preemptor, goal, victims);
	struct cl_evict evict = evict_among(&subset, true);

	evict.may_fit = chosen_suffice;
	for (size_t i = 0; i < victims->count; i++)
		cl_choose_candidate(&evict, i, add_removal(&subset, i));
	bool met = cl_goal_is_met(preemptor, goal);

	if (met) {
		cl_reprieve_chosen(&evict);
		victims->count = 0;
		for (size_t i = 0; i < subset.count; i++)
			if (subset.chosen[i])
				victims->at[victims->count++] = victims->at[i];
	}
	cut_removals(&subset, 0);
	CL_FREE_ALL(subset.chosen, subset.removals.at);
	return met;
}

bool
cl_prefer_victims(struct cl_preemptor *preemptor, const cl_victims *victims,
                  struct cl_victim_choice *choice)
{
	struct cl_victim_trial attempt = cl_try_victims(preemptor);

	CL_EACH (victim, *victims)
		cl_remove_victim(preemptor, victim);
	bool better = cl_prefer_removed(preemptor, attempt, choice);

	cl_give_up(preemptor, attempt);
	return better;
}
