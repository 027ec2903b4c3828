/*
 * The order of the queue. When a job starts while one waits that is no larger and no longer, and
 * that no cap holds back, it must rank above that one. Each such pair bounds the weights.
 */
#include "fit/fitting.h"
#include "stages/prio/share_tree.h"

#define HALF_LIFE (7 * CL_DAY)
/* Weights are in hours of waiting. */
enum { MOST_WEIGHT = 1000, WEIGHTS = 2 * MOST_WEIGHT + 1, FACTORS = CL_FIT_FAIR + 1 };
/* How many pairs, and how many tenants' shares, are looked at in all. */
enum { MOST_PAIRS = 5000000, MOST_SHARES = 3000000 };
enum { LIKELY_PLANS = 4 };

struct use {
	double past, rate,
		since; /* decayed to the time at; of the running jobs; rate times start */
	cl_time at;
};

struct sweep {
	const struct cl_fitting *fit;
	cl_heap starts, ends; /* of runs */
	cl_id_vec waiting;
	struct cl_map running, queued; /* how many, by user */
	uint64_t most_running;
	size_t tenants;
	struct use *uses; /* these three by tenant + 1 */
	struct cl_share_node *nodes;
	double *shares;
	int64_t broken[FACTORS]
		      [WEIGHTS + 1]; /* pairs out of order: the change from weight to weight */
};

static size_t
row_of(const struct sweep *sweep, const struct cl_logged *run)
{
	return (cl_id)(cl_model_find(sweep->fit->log.model, CL_KIND_TENANT,
	                             run->job->owner->tenant) +
	               1);
}

static void
decay(struct use *use, cl_time now)
{
	if (use->past > 0)
		use->past *= exp2(-(double)(now - use->at) / HALF_LIFE);
	use->at = now;
}

static void
count_run(struct sweep *sweep, const struct cl_logged *run, int sign)
{
	struct use *use = &sweep->uses[row_of(sweep, run)];
	uint64_t *running = cl_map_put(&sweep->running, run->job->owner->user);

	*running += (uint64_t)sign;
	sweep->most_running = CL_MAX(sweep->most_running, *running);
	use->rate += sign * (double)run->size;
	use->since +=
		sign * (double)run->size * (double)(run->start - sweep->fit->log.runs.at[0].submit);
	if (sign < 0) {
		decay(use, run->end);
		use->past += (double)run->size * (double)(run->end - run->start);
	}
}

/* As clprio --fair-share has them, if the tenants are equals. */
static void
find_shares(struct sweep *sweep, cl_time now)
{
	for (size_t row = 1; row <= sweep->tenants; row++) {
		struct use *use = &sweep->uses[row];
		double running =
			use->rate * (double)(now - sweep->fit->log.runs.at[0].submit) - use->since;

		decay(use, now);
		sweep->nodes[row] =
			(struct cl_share_node){ .shares = 1,
			                        .is_user = true,
			                        .usage =
			                                use->past + (use->rate > 0 ? running : 0) };
	}
	sweep->nodes[0] = (struct cl_share_node){ .parent = CL_NONE, .shares = 1 };
	cl_fair_tree(sweep->nodes, sweep->tenants + 1, sweep->shares);
}

static double
factor_of(const struct sweep *sweep, const struct cl_logged *run, size_t factor)
{
	if (factor == CL_FIT_SIZE)
		return (double)run->size /
		       (double)CL_MAX(sweep->fit->log.pools.at[run->pool].capacity, 1);
	if (factor == CL_FIT_SHORT)
		return CL_HOUR / (CL_HOUR + (double)run->job->time_limit);
	return sweep->shares[row_of(sweep, run)];
}

/* The weights under which older + weight * lead is below 0 get the pair wrong. */
static void
count_pair(int64_t *broken, double older, double lead)
{
	if (lead == 0)
		return;
	double edge = fmin(fmax(-older / lead + MOST_WEIGHT, -1), WEIGHTS);

	broken[lead > 0 ? 0 : (size_t)fmin(floor(edge) + 1, WEIGHTS)]++;
	broken[lead > 0 ? (size_t)fmax(ceil(edge), 0) : WEIGHTS]--;
}

/* Whether a cap may have held the job back, if that many more of its user's had plans. */
static bool
may_be_capped(struct sweep *sweep, const struct cl_logged *run, uint64_t plans)
{
	cl_sym user = run->job->owner->user;

	return *cl_map_put(&sweep->running, user) +
	               CL_MIN(*cl_map_put(&sweep->queued, user) - 1, plans) >=
	       sweep->most_running;
}

/* Fair share is bounded on both sides, so it can bear a few pairs that are wrong. */
static void
compare_with_waiting(struct sweep *sweep, const struct cl_logged *run)
{
	CL_EACH (id, sweep->waiting) {
		const struct cl_logged *other = &sweep->fit->log.runs.at[*id];

		if (other->ready > run->start || other->pool != run->pool ||
		    other->size > run->size || other->job->time_limit > run->job->time_limit)
			continue;
		for (size_t factor = 0; factor < FACTORS; factor++)
			if (other->job->owner->user == run->job->owner->user ||
			    !may_be_capped(sweep, other, factor == CL_FIT_FAIR ? 0 : LIKELY_PLANS))
				count_pair(sweep->broken[factor],
				           (double)(other->submit - run->submit) / CL_HOUR,
				           factor_of(sweep, run, factor) -
				                   factor_of(sweep, other, factor));
	}
}

/* Applies the ends and the starts of the next instant with a start, and lists those. */
static cl_time
advance(struct sweep *sweep, cl_id_vec *started)
{
	const struct cl_logged *runs = sweep->fit->log.runs.at;
	cl_time now = sweep->starts.at[0].key;

	while (sweep->ends.count && sweep->ends.at[0].key <= now)
		count_run(sweep, &runs[cl_heap_pop(&sweep->ends).id], -1);
	for (started->count = 0; sweep->starts.count && sweep->starts.at[0].key == now;) {
		cl_id id = cl_heap_pop(&sweep->starts).id;

		count_run(sweep, &runs[id], 1);
		cl_heap_push(&sweep->ends, (struct cl_heap_item){ .key = runs[id].end, .id = id });
		CL_PUSH(*started, id);
	}
	return now;
}

static void
sweep_log(struct sweep *sweep)
{
	const struct cl_fitting *fit = sweep->fit;
	size_t stride = 1 + CL_MAX(fit->seen * (size_t)fit->log.depth / MOST_PAIRS,
	                           fit->seen * sweep->tenants / MOST_SHARES);
	cl_id_vec started = { 0 };
	cl_id next = 0;

	for (cl_id id = 0; id < fit->seen; id++)
		cl_heap_push(&sweep->starts,
		             (struct cl_heap_item){ .key = fit->log.runs.at[id].start, .id = id });
	for (size_t instants = 0; sweep->starts.count; instants++) {
		cl_time now = advance(sweep, &started);

		if (instants % stride)
			continue;
		for (; next < fit->seen && fit->log.runs.at[next].submit <= now; next++)
			CL_PUSH(sweep->waiting, next);
		CL_KEEP_IF(id, sweep->waiting, fit->log.runs.at[*id].start > now);
		cl_map_clear(&sweep->queued);
		CL_EACH (id, sweep->waiting)
			++*cl_map_put(&sweep->queued, fit->log.runs.at[*id].job->owner->user);
		if (sweep->waiting.count)
			find_shares(sweep, now);
		CL_EACH (id, started)
			compare_with_waiting(sweep, &fit->log.runs.at[*id]);
	}
	CL_VEC_FREE(started);
}

/* The pairs bound most weights on one side only, so it is the edges of the best range that tell. */
static void
propose_weights(const struct sweep *sweep, size_t factor, cl_variants *sites)
{
	int64_t broken = 0, least = INT64_MAX, edges[2] = { 0 };

	for (int64_t weight = -MOST_WEIGHT; weight <= MOST_WEIGHT; weight++) {
		broken += sweep->broken[factor][weight + MOST_WEIGHT];
		if (broken > least || (weight < 0 && factor != CL_FIT_SIZE))
			continue;
		edges[0] = broken < least ? weight : edges[0];
		edges[1] = weight;
		least = broken;
	}
	for (size_t i = 0; i < CL_COUNT(edges); i++) {
		struct cl_variant site = sweep->fit->search.best;

		memset(site.knobs, 0, (CL_FIT_HALF_LIFE + 1) * sizeof(*site.knobs));
		site.knobs[factor] = edges[i];
		if ((!i || edges[0] != edges[1]) && llabs(edges[i]) < MOST_WEIGHT * 9 / 10 &&
		    sweep->fit->search.knobs[factor].rungs.count)
			CL_PUSH(*sites, site);
	}
}

void
cl_read_orders(const struct cl_fitting *fit, cl_variants *sites)
{
	size_t rows = fit->log.model->tenants.count + 1;
	struct sweep *sweep = cl_calloc(1, sizeof(*sweep));

	sweep->fit = fit;
	sweep->tenants = rows - 1;
	sweep->uses = cl_calloc(rows, sizeof(*sweep->uses));
	sweep->nodes = cl_calloc(rows, sizeof(*sweep->nodes));
	sweep->shares = cl_calloc(rows, sizeof(*sweep->shares));
	sweep_log(sweep);
	for (size_t factor = 0; factor < FACTORS; factor++)
		propose_weights(sweep, factor, sites);
	cl_map_free(&sweep->running);
	cl_map_free(&sweep->queued);
	CL_FREE_ALL(sweep->starts.at, sweep->ends.at, sweep->waiting.at, sweep->uses, sweep->nodes,
	            sweep->shares, sweep);
}

static double
surprise_at(const struct cl_fitting *fit, const struct cl_logged *run)
{
	return cl_felt(cl_replayed_start(fit, run) - run->submit, CL_FELT_OFFSET) -
	       cl_felt(run->start - run->submit, CL_FELT_OFFSET);
}

/* A queue that started sooner than the replay has it, beside the rest, may have had a head start.
 */
void
cl_read_points(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	static const int64_t hours[] = { 100, 10 };
	cl_log_groups groups = { 0 };
	double all = 0, count = (double)fit->seen;

	for (size_t i = 0; i < fit->seen; i++)
		all += surprise_at(fit, &fit->log.runs.at[i]);
	cl_group_by_labels(&fit->log, fit->seen, &groups);
	CL_EACH (group, groups) {
		double own =
			CL_SUM(double, id, group->runs, surprise_at(fit, &fit->log.runs.at[*id]));
		double size = (double)group->runs.count,
		       lead = own / size - (all - own) / (count - size);
		const char *who =
			cl_name(cl_internf("%s %s", cl_name(group->key), cl_name(group->value)));

		for (size_t i = 0;
		     i < CL_COUNT(hours) && size * 2 <= count && size * lead * lead > count / 200;
		     i++)
			CL_PUSH(*proposals,
			        (struct cl_site_finding){
					CL_FIT_POINTS,
					cl_internf("%s ranks as if it had waited %lld hours %s",
			                           who, (long long)hours[i],
			                           lead > 0 ? "more" : "less"),
					.slot = cl_internf("points %s", who),
					.gain = size * lead * lead,
					.amount = lead > 0 ? hours[i] : -hours[i],
					.jobs = cl_selector_of_group(group, CL_IN) });
	}
	cl_log_groups_free(&groups);
}
