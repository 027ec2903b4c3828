/*
 * Hard spread. When the last of a batch's tasks under one constraint entered a domain, the domain
 * held at least those tasks and the ones from before the batch, and the emptiest domain held at
 * most what it holds afterwards. If that skew is too great, no order of placement was legal.
 */
#include <inttypes.h>

#include "check/sweep.h"

struct domain {
	int64_t surely; /* tasks that were there when the constraint's last one came */
	int64_t at_most;
};

struct spread {
	struct cl_matcher matcher;
	struct cl_map selector_ids; /* a selector's number in the matcher, plus 1 */
	CL_VEC(cl_id_vec)
	members;                /* by selector: matching intervals, of which some may have ended */
	struct cl_map eligible; /* how many domains, plus 1, for each way to choose them */
	struct cl_map judged;
	cl_id *next;           /* by interval: the next one with the same constraints, or 0 */
	struct cl_map numbers; /* of the domains of the constraint being judged */
	CL_VEC(struct domain) domains;
};

/* One spread term of the jobs with these constraints. */
struct constraint {
	const struct cl_constraints *constraints;
	const struct cl_spread *rule;
};

static cl_id
selector_id_of(struct spread *spread, const struct cl_selector *match)
{
	uint64_t *selector_id = cl_map_put(&spread->selector_ids, (uintptr_t)match);

	if (!*selector_id) {
		*selector_id = (uint64_t)cl_matcher_add(&spread->matcher, match) + 1;
		CL_EXTEND(spread->members, *selector_id);
	}
	return (cl_id)(*selector_id - 1);
}

static bool
is_judged(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	return cl_interval_node(sweep, interval) && cl_is_starting(sweep, interval) &&
	       !(interval->phase == CL_PAST && sweep->has_lost_runs);
}

static void
link_alike(const struct cl_sweep *sweep, struct spread *spread)
{
	struct cl_map later = { 0 };

	spread->next = cl_calloc(sweep->intervals.count, sizeof(*spread->next));
	for (size_t i = sweep->intervals.count; i-- > 0;) {
		uint64_t *next = cl_map_put(
			&later, cl_interval_job(sweep, &sweep->intervals.at[i])->constraints->id);

		spread->next[i] = (cl_id)*next;
		*next = i;
	}
	cl_map_free(&later);
}

static bool
open_spread(struct cl_sweep *sweep, void *state)
{
	struct spread *spread = state;

	CL_EACH (interval, sweep->intervals)
		if (is_judged(sweep, interval))
			CL_EACH (rule, cl_interval_job(sweep, interval)->constraints->spread)
				if (!rule->soft)
					selector_id_of(spread, rule->match);
	if (spread->members.count)
		link_alike(sweep, spread);
	return spread->members.count > 0;
}

static void
count_spread(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	struct spread *spread = state;

	if (endpoint->sign < 0 || !cl_interval_node(sweep, endpoint->interval))
		return;
	cl_ids selector_ids = cl_matcher_find(&spread->matcher, endpoint->job);
	CL_EACH (selector_id, selector_ids)
		CL_PUSH(spread->members.at[*selector_id],
		        (cl_id)(endpoint->interval - sweep->intervals.at));
}

/* The node's domain if the constraint counts the node, else 0. */
static cl_sym
counted_domain(struct constraint constraint, const struct cl_node *node)
{
	if (!cl_node_is_up(node) ||
	    (!constraint.rule->ignore_require &&
	     !cl_meets_require(
		     &(struct cl_constraints){ .require = cl_own_require(constraint.constraints) },
		     node)) ||
	    (constraint.rule->honor_taints &&
	     cl_untolerated_taint_of(constraint.constraints, node, true)))
		return 0;
	CL_EACH (other, constraint.constraints->spread)
		if (!other->soft && !cl_domain_of(node, other->by))
			return 0;
	return cl_domain_of(node, constraint.rule->by);
}

/* Constraints that differ only in their selectors count the same domains. */
static uint64_t
eligibility_key(struct constraint constraint)
{
	const struct cl_constraints *constraints = constraint.constraints;
	const struct cl_spread *rule = constraint.rule;
	uint64_t key[] = {
		rule->ignore_require ? 0 : (uintptr_t)cl_own_require(constraints).at,
		rule->honor_taints ? (uintptr_t)constraints->tolerate.at + 1 : 0,
		rule->by,
		0,
	};

	CL_EACH (other, constraints->spread)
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
came_with_batch(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	return interval->phase == sweep->phase && interval->when.start == sweep->time;
}

/* Fills spread->domains, and forgets the members that have ended. */
static void
fill_domains(const struct cl_sweep *sweep, struct spread *spread, struct constraint constraint)
{
	cl_id_vec *members = &spread->members.at[selector_id_of(spread, constraint.rule->match)];
	size_t kept = 0;

	cl_map_free(&spread->numbers);
	spread->numbers = (struct cl_map){ 0 };
	spread->domains.count = 0;
	CL_EACH (member, *members) {
		const struct cl_interval *interval = &sweep->intervals.at[*member];
		cl_sym name = counted_domain(constraint, cl_interval_node(sweep, interval));
		bool same = cl_interval_job(sweep, interval)->constraints == constraint.constraints;

		if (interval->active)
			members->at[kept++] = *member;
		if (!interval->active || !name)
			continue;
		size_t number = cl_number_key(&spread->numbers, name);
		CL_EXTEND(spread->domains, number + 1);
		spread->domains.at[number].at_most += interval->entry.tasks;
		if (!interval->leaving && !interval->gone &&
		    (cl_came_before(sweep, interval) || (same && came_with_batch(sweep, interval))))
			spread->domains.at[number].surely += interval->entry.tasks;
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
judge_interval(struct cl_sweep *sweep, const struct spread *spread,
               const struct cl_interval *interval, const struct cl_spread *rule, int64_t least)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	const struct cl_node *node = cl_interval_node(sweep, interval);
	struct cl_fault fault =
		cl_job_fault(job, "spread", (uint64_t)(rule - job->constraints->spread.at));
	cl_sym domain = cl_domain_of(node, rule->by);
	const uint64_t *number = cl_map_get(&spread->numbers, domain);
	int64_t tasks = number ? spread->domains.at[*number - 1].surely : 0;

	if (!domain)
		cl_fault(sweep, interval, fault, "node %s has no label %s", cl_name(node->name),
		         cl_name(rule->by));
	else if (tasks - least > rule->max_skew)
		cl_fault(sweep, interval, fault,
		         "%s %s has %" PRId64 " matching tasks and the emptiest has %" PRId64
		         ", over a max_skew of %d",
		         rule->by ? cl_name(rule->by) : "node", cl_name(domain), tasks, least,
		         rule->max_skew);
}

/* The first interval with these constraints judges the others like it in the batch. */
static void
judge_constraint(struct cl_sweep *sweep, struct spread *spread, const struct cl_interval *first,
                 struct constraint constraint)
{
	fill_domains(sweep, spread, constraint);
	int64_t least = emptiest(sweep, spread, constraint);
	for (const struct cl_interval *interval = first;
	     interval && came_with_batch(sweep, interval);) {
		cl_id next = spread->next[interval - sweep->intervals.at];

		if (cl_interval_node(sweep, interval) && !interval->gone &&
		    cl_is_asked(sweep, cl_interval_job(sweep, interval)))
			judge_interval(sweep, spread, interval, constraint.rule, least);
		interval = next ? &sweep->intervals.at[next] : NULL;
	}
}

static void
judge_spread(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct cl_constraints *constraints = cl_interval_job(sweep, interval)->constraints;
	struct spread *spread = state;

	if (!constraints->spread.count || !is_judged(sweep, interval) ||
	    !cl_is_filtered(sweep, cl_interval_job(sweep, interval), CL_FILTER_SPREAD) ||
	    !cl_first_in_batch(sweep, &spread->judged, constraints->id))
		return;
	CL_EACH (rule, constraints->spread)
		if (!rule->soft)
			judge_constraint(sweep, spread, interval,
			                 (struct constraint){ constraints, rule });
}

static void
close_spread(void *state)
{
	struct spread *spread = state;

	cl_matcher_free(&spread->matcher);
	cl_map_free(&spread->selector_ids);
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
