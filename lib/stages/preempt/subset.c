/* The cheapest of a list of victims that meet a goal. Sums rule sets out; the rules let them in. */
#include <math.h>
#include <string.h>

#include "stages/preempt/search.h"

/* Branch and bound looks at this many candidates at most, which bounds its depth. */
enum { MOST_BRANCHES = 256 };

struct shortage {
	cl_sum of[CL_TRACKED];
};

/* What the candidates from one onward have to offer. */
struct prospect {
	struct cl_price price; /* of that one */
	cl_sum frees[CL_TRACKED];
	double lost[CL_TRACKED], tasks[CL_TRACKED]; /* the least for each unit freed */
};

struct subset {
	struct cl_bid *bid;
	const struct cl_goal *goal;
	const struct cl_victim *victims;
	size_t count;
	bool *chosen;
	bool by_sums; /* take the sums' word that a set is enough */
	struct prospect *prospects;
	int64_t floor; /* no set has a lower priority */
	int64_t stop;  /* the bid's steps at which to stop */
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
	struct cl_price price;
	double value; /* what it loses for each part of the deficit that it frees */
	struct cl_victim victim;
};

static int
compare_ranked(const void *first, const void *second, void *context)
{
	const struct ranked *a = *(struct ranked *const *)first,
			    *b = *(struct ranked *const *)second;

	(void)context;
	if (a->anchor != b->anchor)
		return CL_COMPARE(a->anchor, b->anchor);
	if (a->price.broken != b->price.broken || a->price.standing != b->price.standing ||
	    a->price.priority != b->price.priority || a->value == b->value || !a->price.tasks)
		return cl_price_compare(&a->price, &b->price);
	return CL_COMPARE(a->value, b->value);
}

/* A job that the bidder must be near is the last one to take. */
static bool
is_anchor(const struct cl_bid *bid, cl_id job, cl_id other)
{
	CL_EACH (term, cl_job_at(bid->ledger, job)->terms->near) {
		struct cl_subject subject = cl_job_subject(cl_job_at(bid->ledger, other));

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
cl_order_victims(struct cl_bid *bid, const struct cl_goal *goal, cl_victims *victims)
{
	struct ranked *ranked = cl_resize(NULL, victims->count + 1, sizeof(*ranked));
	struct ranked **order = cl_resize(NULL, victims->count + 1, sizeof(struct ranked *));

	for (size_t i = 0; i < victims->count; i++) {
		const struct cl_victim *victim = &victims->at[i];

		ranked[i] = (struct ranked){ is_anchor(bid, goal->job, victim->job),
			                     cl_price_of(bid, victim), value_of(goal, victim),
			                     *victim };
		order[i] = &ranked[i];
	}
	cl_sort(order, victims->count, sizeof(struct ranked *), compare_ranked, NULL);
	for (size_t i = 0; i < victims->count; i++)
		victims->at[i] = order[i]->victim;
	bid->steps -= 4 * (int64_t)victims->count;
	free(order);
	free(ranked);
}

/* Whether the chosen victims meet the goal. If so they are offered to the choice, unless NULL. */
static bool
try_chosen(struct subset *subset, struct cl_victim_choice *choice)
{
	struct cl_attempt attempt = cl_attempt(subset->bid);
	bool met = true;

	for (size_t i = 0; met && i < subset->count; i++)
		met = !subset->chosen[i] || cl_strike(subset->bid, &subset->victims[i]);
	met = met && cl_goal_is_met(subset->bid, subset->goal);
	if (met && choice)
		cl_prefer_struck(subset->bid, attempt, choice);
	cl_give_up(subset->bid, attempt);
	return met;
}

/* Spares a run of the chosen at once if it can, and otherwise each half, the dearer first. */
static void
spare(struct subset *subset, const size_t *run, size_t count, struct shortage *shortage)
{
	for (size_t i = 0; i < count; i++) {
		subset->chosen[run[i]] = false;
		relieve(shortage, &subset->victims[run[i]], -1);
	}
	if (is_covered(shortage) && (subset->by_sums || try_chosen(subset, NULL)))
		return;
	for (size_t i = 0; i < count; i++) {
		subset->chosen[run[i]] = true;
		relieve(shortage, &subset->victims[run[i]], 1);
	}
	if (count > 1) {
		spare(subset, run + count / 2, count - count / 2, shortage);
		spare(subset, run, count / 2, shortage);
	}
}

static void
spare_chosen(struct subset *subset)
{
	struct shortage shortage = shortage_of(subset->goal);
	CL_VEC(size_t) run = { 0 };

	for (size_t i = 0; i < subset->count; i++) {
		if (subset->chosen[i]) {
			CL_PUSH(run, i);
			relieve(&shortage, &subset->victims[i], 1);
		}
	}
	if (run.count)
		spare(subset, run.at, run.count, &shortage);
	CL_VEC_FREE(run);
}

/* Chooses victims in order until they are enough. */
static bool
sweep(struct subset *subset)
{
	struct cl_bid *bid = subset->bid;
	struct shortage shortage = shortage_of(subset->goal);
	struct cl_attempt attempt = cl_attempt(bid);
	bool met = is_covered(&shortage) && (subset->by_sums || cl_goal_is_met(bid, subset->goal));

	memset(subset->chosen, 0, subset->count * sizeof(*subset->chosen));
	for (size_t i = 0; !met && i < subset->count; i++) {
		if (!subset->by_sums && !cl_strike(bid, &subset->victims[i]))
			continue;
		subset->chosen[i] = true;
		relieve(&shortage, &subset->victims[i], 1);
		met = is_covered(&shortage) &&
		      (subset->by_sums || cl_goal_is_met(bid, subset->goal));
	}
	cl_give_up(bid, attempt);
	return met;
}

static bool
choose_greedily(struct subset *subset, bool by_sums)
{
	subset->by_sums = by_sums;
	if (!sweep(subset))
		return false;
	spare_chosen(subset);
	return try_chosen(subset, subset->choice);
}

static void
survey(struct subset *subset)
{
	struct prospect *prospects = cl_alloc(subset->count + 1, sizeof(*prospects));
	struct shortage shortage = shortage_of(subset->goal);

	for (size_t r = 0; r < CL_TRACKED; r++)
		prospects[subset->count].lost[r] = prospects[subset->count].tasks[r] = HUGE_VAL;
	for (size_t i = subset->count; i--;) {
		const struct cl_victim *victim = &subset->victims[i];
		struct prospect *here = &prospects[i];

		*here = prospects[i + 1];
		here->price = cl_price_of(subset->bid, victim);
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
	subset->prospects = prospects;
	subset->floor = INT64_MIN;
	for (size_t i = 0; i < subset->count; i++) {
		if (i && prospects[i].price.priority < prospects[i - 1].price.priority) {
			subset->floor = INT64_MIN;
			break;
		}
		if (!is_covered(&shortage))
			subset->floor = prospects[i].price.priority;
		relieve(&shortage, &subset->victims[i], 1);
	}
}

/* Whether the candidates from this one onward could complete a set that beats the choice. */
static bool
is_promising(const struct subset *subset, size_t from, struct cl_price price,
             const struct shortage *shortage)
{
	const struct prospect *prospect = &subset->prospects[from];
	double lost = 0, tasks = 0;

	for (size_t r = 0; r < CL_TRACKED; r++) {
		if (shortage->of[r] <= 0)
			continue;
		if (shortage->of[r] > prospect->frees[r])
			return false;
		lost = CL_MAX(lost, prospect->lost[r] * (double)(int64_t)shortage->of[r]);
		tasks = CL_MAX(tasks, prospect->tasks[r] * (double)(int64_t)shortage->of[r]);
	}
	if (!subset->choice->found)
		return true;
	price.lost += cl_safe_bound(lost);
	price.tasks += cl_safe_bound(tasks);
	price.priority = CL_MAX(price.priority, subset->floor);
	if (price.tasks && !subset->bid->by_shares)
		price.standing = 0;
	return cl_price_compare(&price, &subset->choice->price) < 0;
}

static void
branch(struct subset *subset, size_t from, const struct cl_price *price,
       const struct shortage *shortage)
{
	for (size_t i = from; i < subset->count && is_promising(subset, i, *price, shortage); i++) {
		struct cl_price more = *price;
		struct shortage less = *shortage;

		if (--subset->bid->steps < subset->stop)
			return;
		cl_price_add(&more, &subset->prospects[i].price);
		relieve(&less, &subset->victims[i], 1);
		if (!is_promising(subset, i + 1, more, &less))
			continue;
		subset->chosen[i] = true;
		if (!is_covered(&less) || !try_chosen(subset, subset->choice))
			branch(subset, i + 1, &more, &less);
		subset->chosen[i] = false;
	}
}

static struct subset
open_subset(struct cl_bid *bid, const struct cl_goal *goal, const cl_victims *victims)
{
	return (struct subset){ .bid = bid,
		                .goal = goal,
		                .victims = victims->at,
		                .count = victims->count,
		                .chosen = cl_alloc(victims->count + 1, sizeof(bool)) };
}

void
cl_choose_cheapest(struct cl_bid *bid, const struct cl_goal *goal, cl_victims *candidates,
                   int64_t steps, struct cl_victim_choice *choice)
{
	cl_order_victims(bid, goal, candidates);
	struct subset subset = open_subset(bid, goal, candidates);
	struct shortage shortage = shortage_of(goal);

	subset.choice = choice;
	/* A sweep can spend what a job or a tenant has to spare on the wrong victims. */
	if (choose_greedily(&subset, true) || choose_greedily(&subset, false) || bid->by_shares ||
	    cl_job_at(bid->ledger, goal->job)->terms->near.count) {
		memset(subset.chosen, 0, subset.count * sizeof(*subset.chosen));
		subset.count = CL_MIN(subset.count, MOST_BRANCHES);
		subset.stop = bid->steps - steps;
		survey(&subset);
		branch(&subset, 0, &CL_NO_PRICE, &shortage);
	}
	free(subset.prospects);
	free(subset.chosen);
}

bool
cl_reprieve(struct cl_bid *bid, const struct cl_goal *goal, cl_victims *victims)
{
	struct subset subset = open_subset(bid, goal, victims);
	struct cl_attempt attempt = cl_attempt(bid);

	for (size_t i = 0; i < victims->count; i++)
		subset.chosen[i] = cl_strike(bid, &victims->at[i]);
	bool met = cl_goal_is_met(bid, goal);

	cl_give_up(bid, attempt);
	if (met) {
		spare_chosen(&subset);
		victims->count = 0;
		for (size_t i = 0; i < subset.count; i++)
			if (subset.chosen[i])
				victims->at[victims->count++] = victims->at[i];
	}
	free(subset.chosen);
	return met;
}

bool
cl_prefer_victims(struct cl_bid *bid, const cl_victims *victims, struct cl_victim_choice *choice)
{
	struct cl_attempt attempt = cl_attempt(bid);

	CL_EACH (victim, *victims)
		cl_strike(bid, victim);
	bool better = cl_prefer_struck(bid, attempt, choice);

	cl_give_up(bid, attempt);
	return better;
}
