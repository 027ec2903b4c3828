/* The sets of jobs whose leaving would let one more task onto a node. */
#include "repack/moves.h"

enum { MOST_NEEDS = 16, VISITS_PER_MOVE_SET = 100 };

struct lack {
	size_t count;
	size_t resources[MOST_NEEDS];
	cl_sum amounts[MOST_NEEDS];
};

struct enumeration {
	struct cl_source_node *source_node;
	struct cl_move_planner *planner;
	const struct cl_query *query;
	struct cl_move_sets *move_sets;
	struct lack lack;
	cl_sum *frees, *most; /* by movable and lack: its own, and the most from there on */
	cl_id_vec chosen;
	size_t size, wanted;
	int64_t visits;
};

static struct lack
lack_on(const struct cl_query *query, cl_id node)
{
	bool first = !cl_alloc_on(query->ledger, query->id, node, false);
	struct lack lack = { 0 };

	CL_EACH (need, query->needs) {
		const cl_qty *free = query->ledger->columns.at[need->resource].free;
		cl_sum amount = (cl_sum)need->per_task + (first ? need->per_node : 0) -
		                (free ? free[node] : 0);

		if (amount > 0 && lack.count < MOST_NEEDS) {
			lack.resources[lack.count] = need->resource;
			lack.amounts[lack.count++] = amount;
		}
	}
	return lack;
}

/* For each movable and lack, what its leaving frees. To be freed. */
static cl_sum *
amounts_freed(const struct cl_source_node *source_node, cl_ledger *ledger, const struct lack *lack)
{
	cl_sum *frees =
		cl_calloc(2 * (source_node->movables.count + 1) * lack->count + 1, sizeof(*frees));

	CL_EACH_NODE_ALLOC (alloc, ledger, source_node->node) {
		cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, alloc->job)->request);
		cl_id lead = cl_lead_of(ledger, alloc->job);
		size_t index = 0;

		while (index < source_node->movables.count &&
		       source_node->movables.at[index].job != lead)
			index++;
		for (size_t i = 0;
		     !alloc->planned && index < source_node->movables.count && i < lack->count; i++)
			CL_EACH (need, needs)
				if (need->resource == lack->resources[i])
					frees[index * lack->count + i] +=
						cl_alloc_takes(alloc, need);
	}
	return frees;
}

static void
add_movables(cl_id_vec *leads, const struct cl_move_planner *planner, cl_id node,
             const struct cl_selector *match)
{
	CL_EACH_NODE_ALLOC (alloc, planner->ledger, node)
		if (!alloc->planned && !planner->obstacles[alloc->job] &&
		    (!match || cl_selects_running(match, cl_job_at(planner->ledger, alloc->job))))
			CL_PUSH(*leads, cl_lead_of(planner->ledger, alloc->job));
}

/* Besides those on the node, the jobs in its domains that the task must be apart from. */
static void
find_movables(struct cl_source_node *source_node, struct cl_move_planner *planner,
              const struct cl_query *query)
{
	cl_id_vec leads = { 0 };

	add_movables(&leads, planner, source_node->node, NULL);
	CL_EACH (term, query->job->constraints->apart) {
		const struct cl_domains *domains = cl_domains_of(query->ledger, term->by);
		cl_id domain = domains->of[source_node->node];

		if (term->weight || domains->single || domain == CL_NONE)
			continue;
		for (cl_id i = domains->first[domain]; i < domains->first[domain + 1]; i++)
			add_movables(&leads, planner, domains->nodes[i], term->match);
		planner->search_budget->spent +=
			200 * (int64_t)(domains->first[domain + 1] - domains->first[domain]);
	}
	cl_sort_ids(&leads);
	CL_EACH (lead, leads)
		if (!cl_move_blocker_of(planner, *lead).obstacle)
			CL_PUSH(source_node->movables,
			        (struct cl_movable){
					*lead, cl_move_cost_of_group(query->ledger, *lead), 0 });
	planner->search_budget->spent += 100 + (int64_t)(leads.count * (100 + leads.count));
	free(leads.at);
}

static int
descending(const void *a, const void *b)
{
	return CL_COMPARE(*(const cl_sum *)b, *(const cl_sum *)a);
}

static bool
could_ever_fit(const struct cl_query *query, cl_id node)
{
	CL_EACH (need, query->needs) {
		const cl_qty *capacity = query->ledger->columns.at[need->resource].capacity;

		if (!capacity || capacity[node] < need->per_task)
			return false;
	}
	return cl_bit(query->allowed->bits, node);
}

bool
cl_examine_source_node(struct cl_source_node *source_node, struct cl_move_planner *planner,
                       const struct cl_query *query, cl_id node)
{
	*source_node = (struct cl_source_node){ .node = node, .least = 1 };
	if (!could_ever_fit(query, node))
		return false;
	find_movables(source_node, planner, query);
	struct lack lack = lack_on(query, node);
	size_t count = source_node->movables.count;
	cl_sum *frees = amounts_freed(source_node, query->ledger, &lack),
	       *sorted = frees + count * lack.count;
	bool possible = count > 0;

	for (size_t i = 0; possible && i < lack.count; i++) {
		cl_sum left = lack.amounts[i];
		size_t taken = 0;

		for (size_t j = 0; j < count; j++) {
			sorted[j] = frees[j * lack.count + i];
			source_node->movables.at[j].relief +=
				(double)CL_MIN(sorted[j], left) / (double)left;
		}
		qsort(sorted, count, sizeof(*sorted), descending);
		while (left > 0 && taken < count)
			left -= sorted[taken++];
		source_node->least = CL_MAX(source_node->least, (int64_t)taken);
		possible = left <= 0;
	}
	free(frees);
	if (!possible)
		CL_VEC_FREE(source_node->movables);
	return possible;
}

/* Asks the rules, with the chosen movables gone. Budgets are left out of it unless they count. */
static bool
would_fit(const struct enumeration *search, bool within_budgets)
{
	struct cl_move_trial trial = cl_begin_moves(search->planner);
	bool fits = true;

	CL_EACH (job, search->chosen) {
		cl_ids group = cl_group_of(search->planner->ledger, job);

		if (within_budgets) {
			fits = fits && !cl_lift(search->planner, *job, NULL).obstacle;
			continue;
		}
		CL_EACH (member, group)
			cl_release_job(search->planner->ledger, *member, false);
	}
	fits = fits && cl_node_max_tasks(search->query, search->source_node->node, 1, NULL) > 0;
	search->planner->search_budget->spent += 300 + 100 * (int64_t)search->chosen.count;
	cl_end_moves(search->planner, trial, false);
	return fits;
}

static void
choose_from(struct enumeration *search, size_t first, struct cl_move_cost move_cost)
{
	size_t left = search->size - search->chosen.count, lacks = search->lack.count;

	search->planner->search_budget->spent += 20;
	for (size_t i = 0; i < lacks; i++)
		if (search->most[first * lacks + i] * (cl_sum)left < search->lack.amounts[i])
			return;
	if (!left && would_fit(search, true)) {
		CL_PUSH(search->move_sets->all,
		        (struct cl_move_set){ search->source_node->node, move_cost,
		                              search->move_sets->victims.count, search->size });
		CL_APPEND(search->move_sets->victims, search->chosen);
		search->wanted--;
	}
	for (size_t next = first; left && next + left <= search->source_node->movables.count &&
	                          search->wanted && search->visits-- > 0;
	     next++) {
		const struct cl_movable *movable = &search->source_node->movables.at[next];

		CL_PUSH(search->chosen, movable->job);
		for (size_t i = 0; i < lacks; i++)
			search->lack.amounts[i] -= search->frees[next * lacks + i];
		choose_from(search, next + 1, cl_move_cost_sum(move_cost, movable->move_cost));
		for (size_t i = 0; i < lacks; i++)
			search->lack.amounts[i] += search->frees[next * lacks + i];
		search->chosen.count--;
	}
}

static int
by_move_cost(const void *a, const void *b, void *unused)
{
	return cl_move_cost_compare(((const struct cl_movable *)a)->move_cost,
	                            ((const struct cl_movable *)b)->move_cost);
}

CL_DESCENDING(by_relief, struct cl_movable, relief)

static void
enumerate(struct enumeration *search, int (*order)(const void *, const void *, void *))
{
	struct cl_source_node *source_node = search->source_node;
	size_t lacks = search->lack.count, count = source_node->movables.count;

	cl_sort(source_node->movables.at, count, sizeof(*source_node->movables.at), order, NULL);
	search->frees = amounts_freed(source_node, search->query->ledger, &search->lack);
	search->most = search->frees + count * lacks;
	for (size_t at = count * lacks; at-- > 0;)
		search->most[at] = CL_MAX(search->most[at + lacks], search->frees[at]);
	search->planner->search_budget->spent += (int64_t)(count * (60 + count));
	search->visits = (int64_t)(VISITS_PER_MOVE_SET * search->wanted + count);
	choose_from(search, 0, (struct cl_move_cost){ 0 });
	free(search->frees);
}

void
cl_list_move_sets(struct cl_source_node *source_node, struct cl_move_planner *planner,
                  const struct cl_query *query, size_t size, size_t most,
                  struct cl_move_sets *move_sets)
{
	struct enumeration search = { .source_node = source_node,
		                      .planner = planner,
		                      .query = query,
		                      .move_sets = move_sets,
		                      .lack = lack_on(query, source_node->node),
		                      .size = size,
		                      .wanted = most };

	if (!source_node->judged) {
		CL_EACH (movable, source_node->movables)
			CL_PUSH(search.chosen, movable->job);
		source_node->judged = true;
		source_node->hopeless = !would_fit(&search, false);
		search.chosen.count = 0;
	}
	if (!source_node->hopeless)
		enumerate(&search, by_move_cost);
	/* Where the cheap ones are too many to go through, the large ones make a set at once. */
	if (!source_node->hopeless && search.wanted == most && search.visits <= 0)
		enumerate(&search, by_relief);
	free(search.chosen.at);
}
