/* At each level of the topology: the roomiest parts first, then the tightest for the rest. */
#include "place/job_group.h"

/* A node, or the nodes first up to first + count that make one domain. */
struct part {
	cl_id key;
	int64_t max_tasks;
	size_t first, count;
};

typedef CL_VEC(struct part) part_vec;

static int
by_domain(const void *a, const void *b, void *domains)
{
	const cl_id *of = ((const struct cl_domains *)domains)->of;

	return CL_COMPARE(of[((const struct cl_choice *)a)->node],
	                  of[((const struct cl_choice *)b)->node]);
}

static part_vec
parts_of(const struct cl_domains *domains, struct cl_choice *nodes, size_t count)
{
	part_vec parts = { 0 };

	if (domains->key)
		cl_sort(nodes, count, sizeof(*nodes), by_domain, (void *)(uintptr_t)domains);
	for (size_t i = 0; i < count; i++) {
		cl_id key = domains->of[nodes[i].node];

		if (!parts.count || parts.at[parts.count - 1].key != key)
			CL_PUSH(parts, (struct part){ .key = key, .first = i });
		parts.at[parts.count - 1].max_tasks += nodes[i].tasks;
		parts.at[parts.count - 1].count++;
	}
	return parts;
}

static const struct part *
tightest_for(const part_vec *parts, int64_t tasks)
{
	const struct part *best = NULL;

	CL_EACH (part, *parts)
		if (part->max_tasks >= tasks && (!best || part->max_tasks < best->max_tasks))
			best = part;
	return best;
}

static void
allot_level(cl_ledger *ledger, cl_syms topology, size_t level, struct cl_choice *nodes,
            size_t count, int64_t tasks, cl_choices *choices)
{
	if (level > topology.count) {
		CL_PUSH(*choices, (struct cl_choice){ nodes->node, (int32_t)tasks });
		return;
	}
	part_vec parts =
		parts_of(cl_domains_of(ledger, level < topology.count ? topology.at[level] : 0),
	                 nodes, count);
	cl_heap largest = { 0 };

	for (cl_id i = 0; i < parts.count; i++)
		cl_heap_push(&largest,
		             (struct cl_heap_item){ .key = -parts.at[i].max_tasks, .id = i });
	while (tasks > 0 && largest.count) {
		struct part *next = &parts.at[cl_heap_pop(&largest).id];
		struct part chosen =
			next->max_tasks >= tasks ? *tightest_for(&parts, tasks) : *next;

		allot_level(ledger, topology, level + 1, nodes + chosen.first, chosen.count,
		            CL_MIN(chosen.max_tasks, tasks), choices);
		tasks -= chosen.max_tasks;
		next->max_tasks = 0;
	}
	CL_FREE_ALL(largest.at, parts.at);
}

/* The cluster's levels, under the label that the job prefers to keep to if that is none of them. */
static cl_sym_vec
levels_of(const struct cl_query *query)
{
	const struct cl_model *model = query->ledger->model;
	cl_sym wished =
		query->job->gang == CL_NONE ? 0 : model->gangs.at[query->job->gang].prefer_within;
	cl_sym_vec levels = { 0 };

	wished = wished ? wished : query->job->constraints->prefer_within;
	if (wished && !cl_syms_have(model->cluster.topology, wished))
		CL_PUSH(levels, wished);
	CL_APPEND(levels, model->cluster.topology);
	return levels;
}

void
cl_allot_tightly(const struct cl_query *query, const uint64_t *nodes, int64_t tasks,
                 cl_choices *choices)
{
	cl_choices usable = { 0 };
	cl_sym_vec levels = levels_of(query);

	CL_EACH_BIT (node, nodes ? nodes : query->allowed->bits, query->ledger->words) {
		int32_t max_tasks = cl_node_max_tasks(query, node, 1, NULL);

		if (max_tasks > 0)
			CL_PUSH(usable, (struct cl_choice){ node, max_tasks });
	}
	if (usable.count)
		allot_level(query->ledger, (cl_syms){ levels.at, levels.count }, 0, usable.at,
		            usable.count, tasks, choices);
	CL_FREE_ALL(usable.at, levels.at);
}
