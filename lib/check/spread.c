/*
 * Hard spread. When the last of a batch's tasks under one constraint entered a domain, the domain
 * held at least those tasks and the ones from before the batch, and the emptiest domain held at
 * most what it holds afterwards. If that skew is too great, no order of placement was legal.
 */
#include <inttypes.h>

#include "check/matcher.h"
#include "check/sweep.h"

struct domain {
	int64_t surely; /* tasks that were there when the constraint's last one came */
	int64_t at_most;
};

struct spread {
	struct cl_matcher matcher;
	struct cl_map watches;     /* a selector's number in the matcher, plus 1 */
	CL_VEC(cl_id_vec) members; /* by watch: matching stays, of which some may have ended */
	struct cl_map eligible;    /* how many domains, plus 1, for each way to choose them */
	struct cl_map judged;
	cl_id *next;           /* by stay: the next one with the same terms, or 0 */
	struct cl_map numbers; /* of the domains of the constraint being judged */
	CL_VEC(struct domain) domains;
};

/* A constraint of the jobs with these terms. */
struct constraint {
	const struct cl_terms *terms;
	const struct cl_spread *rule;
};

static cl_id
watch_of(struct spread *spread, const struct cl_selector *match)
{
	uint64_t *watch = cl_map_put(&spread->watches, (uintptr_t)match);

	if (!*watch) {
		*watch = (uint64_t)cl_matcher_add(&spread->matcher, match) + 1;
		CL_EXTEND(spread->members, *watch);
	}
	return (cl_id)(*watch - 1);
}

static bool
is_judged(const struct cl_sweep *sweep, const struct cl_stay *stay)
{
	return cl_stay_node(sweep, stay) && cl_is_starting(sweep, stay) &&
	       !(stay->phase == CL_PAST && sweep->has_lost_runs);
}

static void
link_alike(const struct cl_sweep *sweep, struct spread *spread)
{
	struct cl_map later = { 0 };

	spread->next = cl_alloc(sweep->stays.count, sizeof(*spread->next));
	for (size_t i = sweep->stays.count; i-- > 0;) {
		uint64_t *next =
			cl_map_put(&later, cl_stay_job(sweep, &sweep->stays.at[i])->terms->id);

		spread->next[i] = (cl_id)*next;
		*next = i;
	}
	cl_map_free(&later);
}

static bool
open_spread(struct cl_sweep *sweep, void *state)
{
	struct spread *spread = state;

	CL_EACH (stay, sweep->stays)
		if (is_judged(sweep, stay))
			CL_EACH (rule, cl_stay_job(sweep, stay)->terms->spread)
				if (!rule->soft)
					watch_of(spread, rule->match);
	if (spread->members.count)
		link_alike(sweep, spread);
	return spread->members.count > 0;
}

static void
count_spread(struct cl_sweep *sweep, void *state, const struct cl_turn *turn)
{
	struct spread *spread = state;
	cl_ids watches;

	if (turn->sign < 0 || !cl_stay_node(sweep, turn->stay))
		return;
	watches = cl_matcher_find(&spread->matcher, turn->job);
	CL_EACH (watch, watches)
		CL_PUSH(spread->members.at[*watch], (cl_id)(turn->stay - sweep->stays.at));
}

/* The node's domain if the constraint counts the node, else 0. */
static cl_sym
counted_domain(struct constraint constraint, const struct cl_node *node)
{
	if (!cl_node_is_up(node) ||
	    (!constraint.rule->ignore_require && !cl_meets_require(constraint.terms, node)) ||
	    (constraint.rule->honor_taints && cl_repelling_taint(constraint.terms, node, true)))
		return 0;
	CL_EACH (other, constraint.terms->spread)
		if (!other->soft && !cl_domain_of(node, other->by))
			return 0;
	return cl_domain_of(node, constraint.rule->by);
}

/* Constraints that differ only in their selectors count the same domains. */
static uint64_t
eligibility_key(struct constraint constraint)
{
	const struct cl_terms *terms = constraint.terms;
	const struct cl_spread *rule = constraint.rule;
	uint64_t key[] = {
		rule->ignore_require ? 0 : (uintptr_t)terms->require.at,
		rule->honor_taints ? (uintptr_t)terms->tolerate.at + 1 : 0,
		rule->by,
		0,
	};

	CL_EACH (other, terms->spread)
		if (!other->soft)
			key[3] = cl_hash(key, sizeof(key)) + other->by;
	return cl_hash(key, sizeof(key)) >> 1;
}

static size_t
count_domains(const struct cl_model *model, struct spread *spread, struct constraint constraint)
{
	uint64_t *known = cl_map_put(&spread->eligible, eligibility_key(constraint));
	struct cl_map seen = { 0 };

	if (*known)
		return *known - 1;
	CL_EACH (node, model->nodes) {
		cl_sym domain = counted_domain(constraint, node);

		if (domain)
			cl_map_put(&seen, domain);
	}
	*known = seen.count + 1;
	cl_map_free(&seen);
	return *known - 1;
}

static bool
came_with_batch(const struct cl_sweep *sweep, const struct cl_stay *stay)
{
	return stay->phase == sweep->phase && stay->when.start == sweep->time;
}

/* Fills spread->domains, and forgets the members that have ended. */
static void
fill_domains(const struct cl_sweep *sweep, struct spread *spread, struct constraint constraint)
{
	cl_id_vec *members = &spread->members.at[watch_of(spread, constraint.rule->match)];
	size_t kept = 0;

	cl_map_free(&spread->numbers);
	spread->numbers = (struct cl_map){ 0 };
	spread->domains.count = 0;
	CL_EACH (member, *members) {
		const struct cl_stay *stay = &sweep->stays.at[*member];
		cl_sym name = counted_domain(constraint, cl_stay_node(sweep, stay));
		bool same = cl_stay_job(sweep, stay)->terms == constraint.terms;
		size_t number;

		if (stay->active)
			members->at[kept++] = *member;
		if (!stay->active || !name)
			continue;
		number = cl_number_key(&spread->numbers, name);
		CL_EXTEND(spread->domains, number + 1);
		spread->domains.at[number].at_most += stay->spot.tasks;
		if (!stay->leaving && !stay->gone &&
		    (cl_came_before(sweep, stay) || (same && came_with_batch(sweep, stay))))
			spread->domains.at[number].surely += stay->spot.tasks;
	}
	members->count = kept;
}

static int64_t
emptiest(const struct cl_sweep *sweep, struct spread *spread, struct constraint constraint)
{
	size_t count = count_domains(sweep->model, spread, constraint);
	int64_t least = INT64_MAX;

	if (spread->domains.count < count || !count || count < (size_t)constraint.rule->min_domains)
		return 0;
	CL_EACH (domain, spread->domains)
		least = CL_MIN(least, domain->at_most);
	return least;
}

static void
judge_stay(struct cl_sweep *sweep, const struct spread *spread, const struct cl_stay *stay,
           const struct cl_spread *rule, int64_t least)
{
	const struct cl_job *job = cl_stay_job(sweep, stay);
	const struct cl_node *node = cl_stay_node(sweep, stay);
	struct cl_fault fault =
		cl_job_fault(job, "spread", (uint64_t)(rule - job->terms->spread.at));
	cl_sym domain = cl_domain_of(node, rule->by);
	const uint64_t *number = cl_map_get(&spread->numbers, domain);
	int64_t tasks = number ? spread->domains.at[*number - 1].surely : 0;

	if (!domain)
		cl_fault(sweep, stay, fault, "node %s has no label %s", cl_name(node->name),
		         cl_name(rule->by));
	else if (tasks - least > rule->max_skew)
		cl_fault(sweep, stay, fault,
		         "%s %s has %" PRId64 " matching tasks and the emptiest has %" PRId64
		         ", over a max_skew of %d",
		         rule->by ? cl_name(rule->by) : "node", cl_name(domain), tasks, least,
		         rule->max_skew);
}

/* The first stay with these terms judges its fellows in the batch. */
static void
judge_constraint(struct cl_sweep *sweep, struct spread *spread, const struct cl_stay *first,
                 struct constraint constraint)
{
	int64_t least;

	fill_domains(sweep, spread, constraint);
	least = emptiest(sweep, spread, constraint);
	for (const struct cl_stay *stay = first; stay && came_with_batch(sweep, stay);) {
		cl_id next = spread->next[stay - sweep->stays.at];

		if (cl_stay_node(sweep, stay) && !stay->gone &&
		    cl_is_asked(sweep, cl_stay_job(sweep, stay)))
			judge_stay(sweep, spread, stay, constraint.rule, least);
		stay = next ? &sweep->stays.at[next] : NULL;
	}
}

static void
judge_spread(struct cl_sweep *sweep, void *state, const struct cl_stay *stay)
{
	const struct cl_terms *terms = cl_stay_job(sweep, stay)->terms;
	struct spread *spread = state;

	if (!terms->spread.count || !is_judged(sweep, stay) ||
	    !cl_first_in_batch(sweep, &spread->judged, terms->id))
		return;
	CL_EACH (rule, terms->spread)
		if (!rule->soft)
			judge_constraint(sweep, spread, stay, (struct constraint){ terms, rule });
}

static void
close_spread(void *state)
{
	struct spread *spread = state;

	cl_matcher_free(&spread->matcher);
	cl_map_free(&spread->watches);
	CL_EACH (members, spread->members)
		CL_VEC_FREE(*members);
	CL_VEC_FREE(spread->members);
	cl_map_free(&spread->eligible);
	cl_map_free(&spread->judged);
	cl_map_free(&spread->numbers);
	CL_VEC_FREE(spread->domains);
	free(spread->next);
}

const struct cl_part cl_spread_part = {
	.state_size = sizeof(struct spread),
	.sees_gone = true,
	.open = open_spread,
	.count = count_spread,
	.judge = judge_spread,
	.close = close_spread,
};
