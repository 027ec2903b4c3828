/* Required near and apart: which tasks share a domain. */
#include "check/matcher.h"
#include "check/sweep.h"

/* Counts for each watch, that is each distinct selector and label, by domain. */
struct affinity {
	struct cl_matcher matcher; /* numbers the watches */
	struct cl_map numbers;
	cl_sym_vec keys;
	struct cl_counts matching; /* tasks that match */
	struct cl_counts company;  /* the same, with those that are gone */
	struct cl_counts shunning; /* tasks whose apart names the watch */
	struct cl_counts settled;  /* by watch alone: matching tasks that have started */
	struct cl_counts arriving; /* by watch and batch: those that came with it */
	struct cl_map founders;    /* by watch and batch: the domain where a group began */
};

static cl_id
watch_of(struct affinity *affinity, const struct cl_selector *match, cl_sym key)
{
	cl_id selector = cl_number_key(&affinity->numbers, (uintptr_t)match | UINT64_C(1) << 63);
	uint64_t *watch = cl_map_put(&affinity->numbers, cl_pair(selector, key));

	if (!*watch) {
		*watch = (uint64_t)cl_matcher_add(&affinity->matcher, match) + 1;
		CL_PUSH(affinity->keys, key);
	}
	return (cl_id)(*watch - 1);
}

/* Watches the jobs that match all of a job's required near terms, wherever they are. */
static cl_id
group_of(struct affinity *affinity, const struct cl_terms *terms, cl_sym key)
{
	const struct cl_selector *all = NULL;

	CL_EACH (term, terms->near)
		if (!term->weight)
			all = all ? cl_selector_both(all, term->match) : term->match;
	return watch_of(affinity, all, key);
}

static bool
open_affinity(struct cl_sweep *sweep, void *state)
{
	struct affinity *affinity = state;
	bool starts = false;

	CL_EACH (stay, sweep->stays)
		starts |= cl_is_starting(sweep, stay);
	if (!starts)
		return false;
	CL_EACH (stay, sweep->stays) {
		const struct cl_terms *terms = cl_stay_job(sweep, stay)->terms;

		CL_EACH (term, terms->apart)
			if (!term->weight)
				watch_of(affinity, term->match, term->by);
		CL_EACH (term, terms->near)
			if (!term->weight && cl_is_starting(sweep, stay)) {
				watch_of(affinity, term->match, term->by);
				group_of(affinity, terms, term->by);
			}
	}
	return affinity->keys.count > 0;
}

static void
count_affinity(struct cl_sweep *sweep, void *state, const struct cl_turn *turn)
{
	const struct cl_node *node = cl_stay_node(sweep, turn->stay);
	cl_sum change = (cl_sum)turn->sign * turn->stay->spot.tasks;
	struct affinity *affinity = state;
	cl_ids watches;

	if (!node)
		return;
	watches = cl_matcher_find(&affinity->matcher, turn->job);
	CL_EACH (watch, watches) {
		cl_sym domain = cl_domain_of(node, affinity->keys.at[*watch]);

		if (!domain)
			continue;
		cl_counts_add(&affinity->company, cl_pair(*watch, domain), change);
		if (!turn->stay->gone)
			cl_counts_add(&affinity->matching, cl_pair(*watch, domain), change);
		if (turn->stay->leaving || turn->stay->gone || turn->stay->phase > CL_PRESENT)
			continue;
		cl_counts_add(&affinity->settled, *watch, change);
		if (turn->sign > 0)
			cl_counts_add(&affinity->arriving, cl_pair(*watch, (uint32_t)sweep->batch),
			              change);
	}
	CL_EACH (term, turn->job->terms->apart)
		if (!term->weight && !turn->stay->gone)
			cl_counts_add(&affinity->shunning,
			              cl_pair(watch_of(affinity, term->match, term->by),
			                      cl_domain_of(node, term->by)),
			              change);
}

static void
fault_term(struct cl_sweep *sweep, const struct cl_stay *stay, const char *rule, const char *lead,
           const struct affinity *affinity, cl_id watch)
{
	const struct cl_node *node = cl_stay_node(sweep, stay);
	struct cl_text *words =
		cl_fault_begin(sweep, cl_job_fault(cl_stay_job(sweep, stay), rule, watch));
	cl_sym key = affinity->keys.at[watch];

	if (!words)
		return;
	cl_text_printf(words, "%s \"", lead);
	cl_text_selector(words, affinity->matcher.selectors.at[watch]);
	if (key)
		cl_text_printf(words, "\" is in the %s of node %s", cl_name(key),
		               cl_name(node->name));
	else
		cl_text_printf(words, "\" is on node %s", cl_name(node->name));
	cl_fault_end(sweep, stay);
}

/* The first task of a group that is near itself may go anywhere. There is only one first. */
static bool
founds_group(struct cl_sweep *sweep, struct affinity *affinity, const struct cl_terms *terms,
             cl_sym key, cl_sym domain)
{
	cl_id group = group_of(affinity, terms, key);
	uint64_t now = cl_pair(group, (uint32_t)sweep->batch), *founder;

	if (cl_counts_get(&affinity->settled, group) > cl_counts_get(&affinity->arriving, now))
		return false;
	founder = cl_map_put(&affinity->founders, now);
	if (!*founder)
		*founder = domain;
	return *founder == domain;
}

static void
judge_near(struct cl_sweep *sweep, struct affinity *affinity, const struct cl_stay *stay,
           const struct cl_affinity *term, bool matches_itself)
{
	cl_id watch = watch_of(affinity, term->match, term->by);
	cl_sym domain = cl_domain_of(cl_stay_node(sweep, stay), term->by);
	cl_sum others = cl_counts_get(&affinity->company, cl_pair(watch, domain));

	if (matches_itself)
		others -= stay->spot.tasks;
	if (domain && others > 0)
		return;
	if (!domain || !matches_itself ||
	    !founds_group(sweep, affinity, cl_stay_job(sweep, stay)->terms, term->by, domain))
		fault_term(sweep, stay, "near", "no other task that matches", affinity, watch);
}

/* Whether a task other than one of this job's, in the domain, shuns what the watch matches. */
static bool
is_shunned(struct affinity *affinity, const struct cl_terms *terms, cl_id watch, cl_sym domain)
{
	cl_sum shunning = cl_counts_get(&affinity->shunning, cl_pair(watch, domain));

	CL_EACH (term, terms->apart)
		if (!term->weight && watch_of(affinity, term->match, term->by) == watch)
			return false; /* it is judged by its own term */
	return domain && shunning > 0;
}

static void
judge_affinity(struct cl_sweep *sweep, void *state, const struct cl_stay *stay)
{
	const struct cl_job *job = cl_stay_job(sweep, stay);
	const struct cl_node *node = cl_stay_node(sweep, stay);
	struct cl_subject self = cl_running_subject(job);
	struct affinity *affinity = state;
	cl_ids watches;

	if (!node || !cl_is_starting(sweep, stay))
		return;
	CL_EACH (term, job->terms->near)
		if (!term->weight && !(stay->phase == CL_PAST && sweep->has_lost_runs))
			judge_near(sweep, affinity, stay, term, cl_selects(term->match, &self));
	CL_EACH (term, job->terms->apart) {
		cl_id watch = term->weight ? CL_NONE : watch_of(affinity, term->match, term->by);
		uint64_t here = cl_pair(watch, cl_domain_of(node, term->by));

		if (watch != CL_NONE &&
		    cl_counts_get(&affinity->matching, here) > cl_selects(term->match, &self))
			fault_term(sweep, stay, "apart", "another task that matches", affinity,
			           watch);
	}
	watches = cl_matcher_find(&affinity->matcher, job);
	CL_EACH (watch, watches)
		if (is_shunned(affinity, job->terms, *watch,
		               cl_domain_of(node, affinity->keys.at[*watch])))
			fault_term(sweep, stay, "apart", "a job that keeps apart from", affinity,
			           *watch);
}

static void
close_affinity(void *state)
{
	struct affinity *affinity = state;

	cl_matcher_free(&affinity->matcher);
	cl_map_free(&affinity->numbers);
	CL_VEC_FREE(affinity->keys);
	cl_counts_free(&affinity->matching);
	cl_counts_free(&affinity->company);
	cl_counts_free(&affinity->shunning);
	cl_counts_free(&affinity->settled);
	cl_counts_free(&affinity->arriving);
	cl_map_free(&affinity->founders);
}

const struct cl_part cl_affinity_part = {
	.state_size = sizeof(struct affinity),
	.sees_gone = true,
	.open = open_affinity,
	.count = count_affinity,
	.judge = judge_affinity,
	.close = close_affinity,
};
