/* Required near and apart: which tasks share a domain. */
#include "check/sweep.h"

/* Counts for each distinct pair of a selector and a label, by domain. */
struct affinity {
	struct cl_matcher matcher; /* numbers those pairs */
	struct cl_map numbers;
	cl_sym_vec keys;
	struct cl_counts matching;     /* tasks that match */
	struct cl_counts pod_affinity; /* the same, with those that are gone */
	struct cl_counts excluding;    /* tasks whose apart names the pair */
	struct cl_counts settled;      /* by pair alone: matching tasks that have started */
	struct cl_counts arriving;     /* by pair and batch: those that came with it */
	struct cl_map first_domains;   /* by pair and batch: the domain where a group began */
	/* The parts of matching and excluding that came with one batch, and heed no affinity. */
	struct cl_counts heedless_matching, heedless_excluding;
	uint64_t batch;
};

static cl_id
selector_id_of(struct affinity *affinity, const struct cl_selector *match, cl_sym key)
{
	cl_id selector = cl_number_key(&affinity->numbers, (uintptr_t)match | UINT64_C(1) << 63);
	uint64_t *selector_id = cl_map_put(&affinity->numbers, cl_pair(selector, key));

	if (!*selector_id) {
		*selector_id = (uint64_t)cl_matcher_add(&affinity->matcher, match) + 1;
		CL_PUSH(affinity->keys, key);
	}
	return (cl_id)(*selector_id - 1);
}

/* Counts the jobs that match all of a job's required near terms, wherever they are. */
static cl_id
group_of(struct affinity *affinity, const struct cl_constraints *constraints, cl_sym key)
{
	const struct cl_selector *all = NULL;

	CL_EACH (term, constraints->near)
		if (!term->weight)
			all = all ? cl_selector_both(all, term->match) : term->match;
	return selector_id_of(affinity, all, key);
}

static bool
open_affinity(struct cl_sweep *sweep, void *state)
{
	struct affinity *affinity = state;

	bool starts = CL_ANY(interval, sweep->intervals, cl_is_starting(sweep, interval));
	if (!starts)
		return false;
	CL_EACH (interval, sweep->intervals) {
		const struct cl_constraints *constraints =
			cl_interval_job(sweep, interval)->constraints;

		CL_EACH (term, constraints->apart)
			if (!term->weight)
				selector_id_of(affinity, term->match, term->by);
		CL_EACH (term, constraints->near)
			if (!term->weight && cl_is_starting(sweep, interval)) {
				selector_id_of(affinity, term->match, term->by);
				group_of(affinity, constraints, term->by);
			}
	}
	return affinity->keys.count > 0;
}

/* Tasks that heed no affinity may have been placed last of their batch, so they bar none of it. */
static void
follow_batch(const struct cl_sweep *sweep, struct affinity *affinity)
{
	if (affinity->batch == sweep->batch)
		return;
	affinity->batch = sweep->batch;
	cl_counts_free(&affinity->heedless_matching);
	cl_counts_free(&affinity->heedless_excluding);
	affinity->heedless_matching = affinity->heedless_excluding = (struct cl_counts){ 0 };
}

static void
count_affinity(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	const struct cl_node *node = cl_interval_node(sweep, endpoint->interval);
	cl_sum change = (cl_sum)endpoint->sign * endpoint->interval->entry.tasks;
	bool is_heedless = endpoint->sign > 0 && !endpoint->interval->gone &&
	                   !cl_is_filtered(sweep, endpoint->job, CL_FILTER_POD_AFFINITY);
	struct affinity *affinity = state;

	if (!node)
		return;
	follow_batch(sweep, affinity);
	cl_ids selector_ids = cl_matcher_find(&affinity->matcher, endpoint->job);
	CL_EACH (selector_id, selector_ids) {
		cl_sym domain = cl_domain_of(node, affinity->keys.at[*selector_id]);

		if (!domain)
			continue;
		cl_counts_add(&affinity->pod_affinity, cl_pair(*selector_id, domain), change);
		if (!endpoint->interval->gone)
			cl_counts_add(&affinity->matching, cl_pair(*selector_id, domain), change);
		if (is_heedless)
			cl_counts_add(&affinity->heedless_matching, cl_pair(*selector_id, domain),
			              change);
		if (endpoint->interval->leaving || endpoint->interval->gone ||
		    endpoint->interval->phase > CL_PRESENT)
			continue;
		cl_counts_add(&affinity->settled, *selector_id, change);
		if (endpoint->sign > 0)
			cl_counts_add(&affinity->arriving,
			              cl_pair(*selector_id, (uint32_t)sweep->batch), change);
	}
	CL_EACH (term, endpoint->job->constraints->apart) {
		if (term->weight || endpoint->interval->gone)
			continue;
		uint64_t here = cl_pair(selector_id_of(affinity, term->match, term->by),
		                        cl_domain_of(node, term->by));

		cl_counts_add(&affinity->excluding, here, change);
		if (is_heedless)
			cl_counts_add(&affinity->heedless_excluding, here, change);
	}
}

static void
fault_term(struct cl_sweep *sweep, const struct cl_interval *interval, const char *rule,
           const char *lead, const struct affinity *affinity, cl_id selector_id)
{
	const struct cl_node *node = cl_interval_node(sweep, interval);
	struct cl_text *words = cl_fault_begin(
		sweep, cl_job_fault(cl_interval_job(sweep, interval), rule, selector_id));
	cl_sym key = affinity->keys.at[selector_id];

	if (!words)
		return;
	cl_text_printf(words, "%s \"", lead);
	cl_text_selector(words, affinity->matcher.selectors.at[selector_id]);
	if (key)
		cl_text_printf(words, "\" is in the %s of node %s", cl_name(key),
		               cl_name(node->name));
	else
		cl_text_printf(words, "\" is on node %s", cl_name(node->name));
	cl_fault_end(sweep, interval);
}

/* The first task of a group that is near itself may go anywhere. There is only one first. */
static bool
starts_group(struct cl_sweep *sweep, struct affinity *affinity,
             const struct cl_constraints *constraints, cl_sym key, cl_sym domain)
{
	cl_id group = group_of(affinity, constraints, key);
	uint64_t now = cl_pair(group, (uint32_t)sweep->batch), *first_domain;

	if (cl_counts_get(&affinity->settled, group) > cl_counts_get(&affinity->arriving, now))
		return false;
	first_domain = cl_map_put(&affinity->first_domains, now);
	if (!*first_domain)
		*first_domain = domain;
	return *first_domain == domain;
}

static void
judge_near(struct cl_sweep *sweep, struct affinity *affinity, const struct cl_interval *interval,
           const struct cl_affinity *term, bool matches_itself)
{
	cl_id selector_id = selector_id_of(affinity, term->match, term->by);
	cl_sym domain = cl_domain_of(cl_interval_node(sweep, interval), term->by);
	cl_sum others = cl_counts_get(&affinity->pod_affinity, cl_pair(selector_id, domain));

	if (matches_itself)
		others -= interval->entry.tasks;
	if (domain && others > 0)
		return;
	if (!domain || !matches_itself ||
	    !starts_group(sweep, affinity, cl_interval_job(sweep, interval)->constraints, term->by,
	                  domain))
		fault_term(sweep, interval, "near", "no other task that matches", affinity,
		           selector_id);
}

/* Whether a task other than one of this job's, in the domain, must be apart from what matches. */
static bool
is_excluded(struct affinity *affinity, const struct cl_constraints *constraints, cl_id selector_id,
            cl_sym domain)
{
	cl_sum excluding =
		cl_counts_get(&affinity->excluding, cl_pair(selector_id, domain)) -
		cl_counts_get(&affinity->heedless_excluding, cl_pair(selector_id, domain));

	CL_EACH (term, constraints->apart)
		if (!term->weight && selector_id_of(affinity, term->match, term->by) == selector_id)
			return false; /* it is judged by its own term */
	return domain && excluding > 0;
}

static void
judge_affinity(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	const struct cl_node *node = cl_interval_node(sweep, interval);
	struct cl_subject self = cl_running_subject(job);
	struct affinity *affinity = state;

	if (!node || !cl_is_starting(sweep, interval) ||
	    !cl_is_filtered(sweep, job, CL_FILTER_POD_AFFINITY))
		return;
	CL_EACH (term, job->constraints->near)
		if (!term->weight && !(interval->phase == CL_PAST && sweep->has_lost_runs))
			judge_near(sweep, affinity, interval, term, cl_selects(term->match, &self));
	CL_EACH (term, job->constraints->apart) {
		cl_id selector_id =
			term->weight ? CL_NONE : selector_id_of(affinity, term->match, term->by);
		uint64_t here = cl_pair(selector_id, cl_domain_of(node, term->by));

		if (selector_id != CL_NONE &&
		    cl_counts_get(&affinity->matching, here) -
		                    cl_counts_get(&affinity->heedless_matching, here) >
		            cl_selects(term->match, &self))
			fault_term(sweep, interval, "apart", "another task that matches", affinity,
			           selector_id);
	}
	cl_ids selector_ids = cl_matcher_find(&affinity->matcher, job);
	CL_EACH (selector_id, selector_ids)
		if (is_excluded(affinity, job->constraints, *selector_id,
		                cl_domain_of(node, affinity->keys.at[*selector_id])))
			fault_term(sweep, interval, "apart", "a job that keeps apart from",
			           affinity, *selector_id);
}

static void
close_affinity(void *state)
{
	struct affinity *affinity = state;

	cl_matcher_free(&affinity->matcher);
	cl_map_free(&affinity->numbers);
	CL_VEC_FREE(affinity->keys);
	cl_counts_free(&affinity->matching);
	cl_counts_free(&affinity->pod_affinity);
	cl_counts_free(&affinity->excluding);
	cl_counts_free(&affinity->heedless_matching);
	cl_counts_free(&affinity->heedless_excluding);
	cl_counts_free(&affinity->settled);
	cl_counts_free(&affinity->arriving);
	cl_map_free(&affinity->first_domains);
}

const struct cl_part cl_affinity_part = {
	.state_size = sizeof(struct affinity),
	.sees_gone = true,
	.open = open_affinity,
	.count = count_affinity,
	.judge = judge_affinity,
	.close = close_affinity,
};
