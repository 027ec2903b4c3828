/*
 * The cheapest node for one task. Each node has a bound on its cost, from one pass over its
 * victims. Nodes are tried in the order of their bounds until none can win or the steps run out.
 * Bounds, and the costs found, are remembered for jobs of the same shape until the node changes.
 * Shares give each preemptor permissions of its own. There all of one request share an order of the
 * nodes by a rough bound, and a node gets the closer bound only when its turn might have come.
 */
#include "stages/preempt/policy.h"

enum {
	CACHES = 32,
	LOOKAHEAD = 4,
	ROUGH = 4, /* among a shape's flags */
};

struct entry {
	uint32_t stamp, era;
	int32_t max_tasks; /* or -1 */
	bool hopeless;
	int8_t bears; /* whether a victim there bears on the job, or -1 */
	struct cl_cost cost;
};

/* All that an entry depends on, besides its node. It has no padding. */
struct shape {
	const void *request, *constraints, *owner;
	int64_t priority, time_limit, estimate;
	uint64_t permissions, flags;
	uint32_t flavor, waived;
};

struct stamped_node {
	cl_id node;
	uint32_t stamp;
};

struct cl_cost_cache {
	struct shape shape;
	uint64_t used;
	uint32_t era; /* grows with each shape, which voids the entries */
	bool is_new;
	struct entry *entries;
	CL_VEC(struct stamped_node) order; /* of a rough one: every node, the cheapest first */
};

struct cl_cost_caches {
	uint64_t clock;
	struct cl_cost_cache at[CACHES];
};

void
cl_cost_caches_close(struct cl_cost_caches *caches)
{
	for (size_t i = 0; caches && i < CACHES; i++)
		CL_FREE_ALL(caches->at[i].entries, caches->at[i].order.at);
	free(caches);
}

static struct cl_cost_cache *
cache_of(struct cl_preemptor *preemptor, const struct shape *shape)
{
	if (!preemptor->caches)
		preemptor->caches = cl_calloc(1, sizeof(*preemptor->caches));
	struct cl_cost_cache *cache = preemptor->caches->at;

	for (struct cl_cost_cache *each = cache; each < preemptor->caches->at + CACHES; each++) {
		if (CL_CACHING && each->entries && !memcmp(&each->shape, shape, sizeof(*shape))) {
			each->used = ++preemptor->caches->clock;
			each->is_new = false;
			return each;
		}
		if (each->used < cache->used)
			cache = each;
	}
	if (!cache->entries)
		cache->entries =
			cl_calloc(preemptor->ledger->node_count + 1, sizeof(*cache->entries));
	cache->era++;
	cache->shape = *shape;
	cache->is_new = true;
	cache->order.count = 0;
	cache->used = ++preemptor->caches->clock;
	return cache;
}

/* All the preemptor's permissions as one number, which is 0 if it may take just every lower
 * priority. */
static uint64_t
digest_permissions(struct cl_candidates *candidates)
{
	struct cl_preemptor *preemptor = candidates->preemptor;
	uint64_t digest = 0;

	for (size_t row = 0; row <= preemptor->ledger->model->tenants.count; row++) {
		const struct cl_permission *permission =
			cl_permission_over(preemptor, (cl_id)(row - 1));
		const uint64_t parts[] = { digest, row, permission->granted,
			                   (uint64_t)permission->up_to,
			                   (uint64_t)permission->tenant_rank };

		if (!permission->granted || permission->up_to != preemptor->priority - 1 ||
		    permission->tenant_rank)
			digest = cl_hash(parts, sizeof(parts)) | 1;
		if (!permission->granted)
			continue;
		candidates->lowest_tenant_rank =
			CL_MIN(candidates->lowest_tenant_rank, permission->tenant_rank);
		candidates->highest_priority =
			CL_MAX(candidates->highest_priority, permission->up_to);
	}
	return digest;
}

void
cl_candidates_open(struct cl_candidates *candidates, struct cl_preemptor *preemptor, cl_id id,
                   cl_rule_set waived)
{
	const struct cl_job *job = cl_job_at(preemptor->ledger, id);
	struct cl_query query;

	cl_query_as_preemptor(&query, preemptor, id, waived);
	*candidates = (struct cl_candidates){
		.preemptor = preemptor,
		.job = id,
		.waived = waived,
		.allowed = query.allowed,
		.highest_priority = INT64_MIN,
	};
	candidates->has_neighbours = query.rules & CL_NEIGHBOUR_RULES;
	/* A scheduler that takes victims in one order may spend a tenant's excess on the wrong
	 * one, and do better once shares no longer let that one go. */
	candidates->reaches_across =
		preemptor->by_shares && preemptor->index.policy != &cl_native_preemption;
	CL_EACH_RULE (rule, query.rules & ~CL_NEIGHBOUR_RULES)
		candidates->reaches_across |= cl_rules[rule]->across_nodes;
	candidates->local =
		cl_is_single(preemptor) && !preemptor->by_shares && !candidates->has_neighbours &&
		!(query.rules & (CL_RULE_BIT(CL_RULE_NEAR) | CL_RULE_BIT(CL_RULE_WITHIN) |
	                         CL_RULE_BIT(CL_RULE_RESERVATION)));
	cl_tracked_needs(&preemptor->index, id, 1, cl_is_single(preemptor), candidates->needs);
	candidates->permissions = digest_permissions(candidates);
	struct shape shape = {
		.request = job->request,
		.constraints = job->constraints,
		.owner = candidates->has_neighbours ? job->owner : NULL,
		.priority = preemptor->priority,
		.time_limit = preemptor->has_schedule ? job->time_limit : 0,
		.estimate = preemptor->has_schedule ? job->estimate : 0,
		.permissions = candidates->permissions,
		.flavor = preemptor->flavor,
		.waived = waived,
		.flags = candidates->local + 2U * cl_is_single(preemptor),
	};

	if (preemptor->by_shares && cl_is_single(preemptor) && !preemptor->index.policy->bound &&
	    !preemptor->ledger->model->budgets.count)
		candidates->rough =
			cache_of(preemptor, &(struct shape){ job->request, .flags = ROUGH });
	/* To sort the nodes pays only for a request that recurs. */
	if (candidates->rough && candidates->rough->is_new)
		candidates->rough = NULL;
	candidates->cache = cache_of(preemptor, &shape);
	if (candidates->cache->is_new && preemptor->by_shares)
		candidates->cache->used = 1; /* unlikely to serve again, so the first to go */
	cl_victim_index_follow(&preemptor->index, NULL);
}

void
cl_candidates_close(struct cl_candidates *candidates)
{
	CL_VEC_FREE(candidates->heap);
	CL_VEC_FREE(candidates->aside);
	CL_VEC_FREE(candidates->potential);
	CL_VEC_FREE(candidates->trying.victims);
}

static bool
covers(const struct cl_freeable *freeable, const double *deficit)
{
	bool covered = true;

	for (size_t r = 0; r < CL_TRACKED; r++)
		covered &= freeable->frees[r] >= deficit[r];
	return covered;
}

/* Whose victims a bound counts. */
enum scope { UNGUARDED, GUARDED_TOO, ANY_TENANT };

/* Takes whole levels of priority, lowest first, until they could cover the deficit. */
static bool
find_freeable(struct cl_candidates *candidates, cl_id node, const double *deficit, enum scope scope,
              struct cl_freeable *freeable)
{
	struct cl_preemptor *preemptor = candidates->preemptor;
	const struct cl_node_victims *node_victims = &preemptor->index.nodes[node];
	/* With no other node to weigh it against, all that matters is whether it can serve. */
	bool is_alone = preemptor->ledger->node_count == 1 && cl_is_single(preemptor);
	bool covered = false;

	*freeable = CL_NOTHING_FREEABLE;
	if (scope == UNGUARDED && !candidates->permissions && !node_victims->has_tentative &&
	    !is_alone) {
		cl_levels levels = cl_levels_of(&preemptor->index, node);
		const struct cl_freeable *level = CL_FIND(each, levels, covers(each, deficit));

		*freeable = level ? *level : *freeable;
		return level && level->priority < preemptor->priority;
	}
	for (size_t i = 0; i < node_victims->victims.count; i++) {
		const struct cl_victim *victim = &node_victims->victims.at[i];
		const struct cl_victim_key *key = &node_victims->keys[i];

		if (covered && is_alone) {
			*freeable = CL_NOTHING_FREEABLE;
			break;
		}
		if (i >= node_victims->first_running &&
		    (covered ? key->priority > freeable->priority
		             : scope != ANY_TENANT && key->priority > candidates->highest_priority))
			break;
		if ((scope != ANY_TENANT && !cl_outranks(preemptor, key->tenant, key->priority)) ||
		    victim->loss == CL_AWAIT || (victim->guarded && scope != GUARDED_TOO))
			continue;
		cl_freeable_add(freeable, victim);
		covered = covers(freeable, deficit);
	}
	return covered;
}

static bool
bound_cost(struct cl_candidates *candidates, cl_id node, const double *deficit, enum scope scope,
           struct cl_cost *cost)
{
	struct cl_freeable freeable;

	*cost = CL_NO_COST;
	cost->broken = scope == GUARDED_TOO;
	if (!find_freeable(candidates, node, deficit, scope, &freeable))
		return false;
	if (freeable.least_lost == CL_FOREVER)
		return true;
	cost->tenant_rank = scope == ANY_TENANT ? 0 : candidates->lowest_tenant_rank;
	cost->priority = freeable.priority;
	cost->lost = freeable.least_lost;
	for (size_t r = 0; r < CL_TRACKED; r++) {
		if (deficit[r] <= 0 || freeable.by_tasks[r] > 1e25)
			continue;
		cost->tasks = CL_MAX(cost->tasks, cl_safe_bound(deficit[r] / freeable.by_tasks[r]));
		if (freeable.by_lost[r] < 1e25)
			cost->lost =
				CL_MAX(cost->lost, cl_safe_bound(deficit[r] / freeable.by_lost[r]));
	}
	if (candidates->preemptor->index.policy->bound)
		candidates->preemptor->index.policy->bound(
			&candidates->preemptor->index.nodes[node], cost);
	return true;
}

/* Nodes are mostly bounded in order, and the time goes on waiting for their victims to load. */
static void
prefetch(const struct cl_candidates *candidates, const struct cl_node_victims *node_victims)
{
	size_t count = CL_MIN(node_victims->victims.count, 32);

	if (!candidates->permissions) {
		__builtin_prefetch(node_victims->levels.at);
		return;
	}
	for (size_t i = 0; i < count; i += 64 / sizeof(struct cl_victim_key))
		__builtin_prefetch(&node_victims->keys[i]);
	for (size_t i = 0; i < count / 4; i++)
		__builtin_prefetch(&node_victims->victims.at[i]);
}

static void
renew_entry(struct cl_candidates *candidates, struct cl_cost_cache *cache, cl_id node)
{
	struct entry *entry = &cache->entries[node];
	enum scope scope = cache == candidates->rough ? ANY_TENANT : UNGUARDED;
	struct cl_victim_index *index = &candidates->preemptor->index;
	const struct cl_node_victims *node_victims = cl_node_victims_of(index, node);
	double deficit[CL_TRACKED];
	bool lacking = false;

	if (entry->era == cache->era && entry->stamp == index->stamps[node])
		return;
	if (!candidates->rough && node + LOOKAHEAD < index->ledger->node_count)
		prefetch(candidates, &index->nodes[node + LOOKAHEAD]);
	*entry = (struct entry){ index->stamps[node], cache->era, -1, false, -1, CL_NO_COST };
	for (size_t r = 0; r < CL_TRACKED; r++) {
		deficit[r] = candidates->needs[r]
		                     ? (double)(candidates->needs[r] - node_victims->free[r]) *
		                               (1 - 1e-12)
		                     : 0;
		lacking |= deficit[r] > 0;
	}
	entry->hopeless = lacking && !bound_cost(candidates, node, deficit, scope, &entry->cost) &&
	                  !(candidates->preemptor->ledger->model->budgets.count &&
	                    bound_cost(candidates, node, deficit, GUARDED_TOO, &entry->cost));
}

static struct entry *
entry_in(struct cl_candidates *candidates, struct cl_cost_cache *cache, cl_id node)
{
	struct entry *entry = &cache->entries[node];

	if (entry->era != cache->era || entry->stamp != candidates->preemptor->index.stamps[node])
		renew_entry(candidates, cache, node);
	return entry;
}

static struct entry *
entry_of(struct cl_candidates *candidates, cl_id node)
{
	return entry_in(candidates, candidates->cache, node);
}

bool
cl_bound_node(struct cl_candidates *candidates, cl_id node, struct cl_node_cost *candidate)
{
	if (!cl_bit(candidates->allowed->bits, node))
		return false;
	const struct entry *entry = entry_of(candidates, node);

	*candidate = (struct cl_node_cost){ entry->cost, node };
	return !entry->hopeless;
}

int64_t
cl_most_tasks_without_victims(struct cl_candidates *candidates, cl_id node, int64_t want)
{
	struct cl_node_cost candidate;

	if (!cl_bound_node(candidates, node, &candidate))
		return 0;
	struct entry *entry = &candidates->cache->entries[node];
	const struct cl_node_victims *node_victims =
		cl_node_victims_of(&candidates->preemptor->index, node);
	int32_t most = cl_job_at(candidates->preemptor->ledger, candidates->job)
	                       ->constraints->max_per_node;
	cl_sum freed[CL_TRACKED] = { 0 };

	if (entry->max_tasks >= 0)
		return entry->max_tasks;
	most = most ? most : CL_ANY_TASKS;
	CL_EACH (victim, node_victims->victims) {
		bool enough = true;

		if (victim->loss == CL_AWAIT ||
		    !cl_outranks(candidates->preemptor, victim->tenant, victim->priority))
			continue;
		for (size_t r = 0; r < CL_TRACKED; r++) {
			freed[r] += victim->frees[r];
			enough &= !candidates->needs[r] ||
			          freed[r] + node_victims->free[r] >=
			                  (cl_sum)candidates->needs[r] * want;
		}
		if (enough)
			return CL_MIN(most, want);
	}
	entry->max_tasks = most;
	for (size_t r = 0; r < CL_TRACKED; r++)
		if (candidates->needs[r])
			entry->max_tasks = (int32_t)CL_MIN(
				entry->max_tasks,
				CL_MAX(0, freed[r] + node_victims->free[r]) / candidates->needs[r]);
	return entry->max_tasks;
}

int
cl_node_cost_compare(const void *first, const void *second)
{
	const struct cl_node_cost *a = first, *b = second;
	int order = cl_cost_compare(&a->cost, &b->cost);

	return order ? order : CL_COMPARE(a->node, b->node);
}

/* A cost is too wide a key for a cl_heap. */
static void
sift_down(cl_node_costs *heap, size_t at)
{
	struct cl_node_cost candidate = heap->at[at];

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
		         cl_node_cost_compare(&heap->at[child + 1], &heap->at[child]) < 0;
		if (cl_node_cost_compare(&candidate, &heap->at[child]) <= 0)
			break;
		heap->at[at] = heap->at[child];
	}
	heap->at[at] = candidate;
}

static void
push(cl_node_costs *heap, struct cl_node_cost candidate)
{
	size_t at = heap->count;

	CL_PUSH(*heap, candidate);
	for (; at && cl_node_cost_compare(&candidate, &heap->at[(at - 1) / 2]) < 0;
	     at = (at - 1) / 2)
		heap->at[at] = heap->at[(at - 1) / 2];
	heap->at[at] = candidate;
}

static struct cl_node_cost
pop(cl_node_costs *heap)
{
	struct cl_node_cost top = heap->at[0];

	heap->at[0] = heap->at[--heap->count];
	sift_down(heap, 0);
	return top;
}

static int
compare_roughly(const void *first, const void *second, void *context)
{
	const struct entry *entries = context;
	const struct stamped_node *a = first, *b = second;

	CL_ORDER_BY(entries[a->node].hopeless, entries[b->node].hopeless);
	int order = cl_cost_compare(&entries[a->node].cost, &entries[b->node].cost);

	return order ? order : CL_COMPARE(a->node, b->node);
}

/* Takes the nodes that have changed out of the rough order, and puts them back where they belong.
 */
static void
repair_order(struct cl_candidates *candidates)
{
	struct cl_cost_cache *rough = candidates->rough;
	const struct cl_victim_index *index = &candidates->preemptor->index;
	CL_VEC(struct stamped_node) moved = { 0 };
	size_t kept = 0;

	for (cl_id node = (cl_id)rough->order.count; node < index->ledger->node_count; node++)
		CL_PUSH(rough->order, (struct stamped_node){ node, 0 });
	CL_EACH (each, rough->order) {
		uint32_t stamp = index->stamps[each->node];

		if (!stamp || stamp != each->stamp)
			stamp = entry_in(candidates, rough, each->node)->stamp;
		if (stamp == each->stamp)
			rough->order.at[kept++] = *each;
		else
			CL_PUSH(moved, (struct stamped_node){ each->node, stamp });
	}
	cl_sort(moved.at, moved.count, sizeof(*moved.at), compare_roughly, rough->entries);
	for (struct stamped_node *order = rough->order.at; moved.count--;) {
		size_t low = 0;

		for (size_t high = kept; low < high;) {
			size_t middle = (low + high) / 2;

			if (compare_roughly(&order[middle], &moved.at[moved.count],
			                    rough->entries) < 0)
				low = middle + 1;
			else
				high = middle;
		}
		memmove(order + low + moved.count + 1, order + low, (kept - low) * sizeof(*order));
		order[low + moved.count] = moved.at[moved.count];
		kept = low;
	}
	free(moved.at);
}

/* Whether any node is left. None that is yet to be listed is then cheaper than the top one. */
static bool
has_next(struct cl_candidates *candidates)
{
	const struct cl_cost_cache *rough = candidates->rough;
	cl_node_costs *heap = &candidates->heap;

	cl_victim_index_follow(&candidates->preemptor->index, NULL);
	for (; rough && candidates->next_rough < rough->order.count; candidates->next_rough++) {
		cl_id node = rough->order.at[candidates->next_rough].node;
		struct cl_node_cost next = { rough->entries[node].cost, node };

		if (next.cost.tenant_rank != CL_NO_COST.tenant_rank)
			next.cost.tenant_rank = candidates->lowest_tenant_rank;
		if (rough->entries[node].hopeless ||
		    (heap->count && cl_node_cost_compare(heap->at, &next) < 0))
			break;
		if (cl_bound_node(candidates, node, &next))
			push(heap, next);
	}
	return heap->count;
}

void
cl_candidates_list(struct cl_candidates *candidates, cl_ids nodes, const uint64_t *set)
{
	size_t count = set ? nodes.count : candidates->preemptor->ledger->node_count;
	cl_node_costs *heap = &candidates->heap;

	candidates->nodes = set;
	candidates->listed = nodes;
	heap->count = candidates->aside.count = 0;
	if (candidates->rough) {
		candidates->next_rough = 0;
		repair_order(candidates);
		return;
	}
	CL_RESERVE(*heap, count + 1);
	for (cl_id i = 0; i < count; i++)
		heap->count +=
			cl_bound_node(candidates, set ? nodes.at[i] : i, &heap->at[heap->count]);
	for (size_t i = heap->count / 2; i--;)
		sift_down(heap, i);
}

/* Whether the job's neighbours keep it off the node, and none of them is a victim there. */
static bool
is_barred(struct cl_candidates *candidates, cl_id node)
{
	struct entry *entry = entry_of(candidates, node);

	if (entry->bears < 0) {
		const struct cl_node_victims *node_victims =
			cl_node_victims_of(&candidates->preemptor->index, node);

		entry->bears = 0;
		CL_EACH (victim, node_victims->victims)
			if (victim->loss == CL_STOP_GANG ||
			    (cl_may_remove(candidates->preemptor, victim) &&
			     cl_bears_on(candidates->preemptor->ledger, candidates->job,
			                 victim->job)))
				entry->bears = 1;
	}
	return !entry->bears && !cl_max_tasks_for_preemptor(candidates->preemptor, candidates->job,
	                                                    node, ~CL_NEIGHBOUR_RULES);
}

/* Where priority and lost work alone rank the running victims, these are left in the node's list.
 */
static void
list_potential(struct cl_candidates *candidates, const struct cl_node_victims *node_victims)
{
	struct cl_preemptor *preemptor = candidates->preemptor;
	cl_victim_list listed = node_victims->victims;

	candidates->potential.count = candidates->more.count = 0;
	if (CL_CACHING && preemptor->index.policy->reads_more && !candidates->permissions &&
	    !preemptor->ledger->model->budgets.count && listed.count &&
	    !cl_job_at(preemptor->ledger, candidates->job)->constraints->near.count) {
		size_t low = node_victims->first_running;

		for (size_t high = listed.count; low < high;) {
			size_t middle = (low + high) / 2;

			if (node_victims->keys[middle].priority < preemptor->priority)
				low = middle + 1;
			else
				high = middle;
		}
		listed.count = node_victims->first_running;
		candidates->more = (cl_victim_list){ listed.at + listed.count, low - listed.count };
	}
	CL_EACH (victim, listed)
		if (cl_may_remove(preemptor, victim))
			CL_PUSH(candidates->potential, *victim);
}

static bool
try_node(struct cl_candidates *candidates, cl_id node)
{
	struct cl_preemptor *preemptor = candidates->preemptor;
	struct cl_goal goal = { .job = candidates->job,
		                .node = node,
		                .waived = candidates->waived };
	struct cl_victim_choice *choice = &candidates->trying;

	cl_victim_index_follow(&preemptor->index, NULL);
	if (candidates->has_neighbours && is_barred(candidates, node))
		return false;
	struct entry *entry = entry_of(candidates, node);

	choice->found = false;
	list_potential(candidates, cl_node_victims_of(&preemptor->index, node));
	preemptor->index.policy->select_victims(candidates, &goal, choice);
	if (candidates->local) {
		entry->hopeless = !choice->found;
		entry->cost = choice->cost;
	}
	return choice->found;
}

/* Sparing a budget is worth many more steps than saving some work is. */
static bool
may_go_on(const struct cl_candidates *candidates, const struct cl_node_cost *best, size_t found)
{
	const struct cl_preemptor *preemptor = candidates->preemptor;
	const struct cl_node_cost *next = &candidates->heap.at[0];

	if (cl_node_cost_compare(next, best) >= 0)
		return false;
	if (preemptor->index.policy->max_candidates)
		return found < preemptor->index.policy->max_candidates;
	return preemptor->steps >
	       (next->cost.broken < best->cost.broken ? -16 * preemptor->all_steps : 0);
}

/* Whether a task or a victim on another node can lower what this one was found to cost. */
static bool
may_get_cheaper(struct cl_candidates *candidates, cl_id node)
{
	struct cl_preemptor *preemptor = candidates->preemptor;
	const cl_ledger *ledger = preemptor->ledger;

	if (candidates->reaches_across)
		return true;
	if (!candidates->has_neighbours || cl_is_single(preemptor) ||
	    !cl_has_hard_spread(cl_job_at(ledger, candidates->job)->constraints))
		return false;
	/* The skew has a say in the victims if it is too high, or they may empty a domain. */
	return !cl_max_tasks_for_preemptor(preemptor, candidates->job, node,
	                                   ~CL_RULE_BIT(CL_RULE_SPREAD)) ||
	       CL_ANY(victim, cl_node_victims_of(&preemptor->index, node)->victims,
	              cl_job_at(ledger, victim->job)->gang != CL_NONE ||
	                      (cl_job_at(ledger, victim->job)->tasks > 1 &&
	                       cl_bears_on(ledger, candidates->job, victim->job)));
}

/* Nodes that were tried come back, and those that victims have left get fresh bounds. */
static void
relist(struct cl_candidates *candidates)
{
	cl_id_vec changed = { 0 };
	struct cl_node_cost candidate;

	if (!cl_victim_index_follow(&candidates->preemptor->index, &changed)) {
		cl_candidates_list(candidates, candidates->listed, candidates->nodes);
		CL_VEC_FREE(changed);
		return;
	}
	cl_sort_ids(&changed);
	CL_EACH (each, candidates->aside)
		push(&candidates->heap, *each);
	candidates->aside.count = 0;
	CL_EACH (node, changed)
		if ((!candidates->nodes || cl_bit(candidates->nodes, *node)) &&
		    cl_bound_node(candidates, *node, &candidate))
			push(&candidates->heap, candidate);
	CL_VEC_FREE(changed);
}

cl_id
cl_candidates_pick(struct cl_candidates *candidates, struct cl_victim_choice *choice)
{
	struct cl_node_cost best = { .node = CL_NONE };
	size_t found = 0;

	relist(candidates);
	while (has_next(candidates) && (!found || may_go_on(candidates, &best, found))) {
		struct cl_node_cost candidate = pop(&candidates->heap);

		if (!try_node(candidates, candidate.node)) {
			if (candidates->has_neighbours || candidates->reaches_across)
				CL_PUSH(candidates->aside, candidate);
			continue;
		}
		struct cl_node_cost bound = candidate;

		candidate.cost = candidates->trying.cost;
		CL_PUSH(candidates->aside,
		        may_get_cheaper(candidates, candidate.node) ? bound : candidate);
		if (!found++ || cl_node_cost_compare(&candidate, &best) < 0) {
			struct cl_victim_choice worse = *choice;

			*choice = candidates->trying;
			candidates->trying = worse;
			best = candidate;
		}
	}
	/* So that the next pick hears of just the nodes that the caller changes. */
	cl_victim_index_follow(&candidates->preemptor->index, NULL);
	return best.node;
}
