/*
 * Fragmentation as FGD measures it asks only whether the next task could use what is left. This
 * score asks what will stay unused in the end: the part of a GPU that no run of tasks will fill,
 * GPUs that have too little CPU beside them, and nodes that tasks with few choices are waiting for.
 * Otherwise it keeps to the nodes in use, which leaves the others whole for large tasks.
 */
#include <math.h>

#include "place/score.h"
#include "place/scores/workload.h"

#define WASTE_WEIGHT 3.0
#define STRANDED_WEIGHT 3.0
#define SCARCITY_WEIGHT 1.0
/* For a node that has GPUs both in use and idle. It only breaks ties. */
#define BROKEN_NODE 1.0
/* The chance, against the weights of the tasks that fit, that a device gets no further task. */
#define NO_MORE_TASKS 0.004
/* GPUs need somewhat more CPU beside them than the mean, since tasks come in lumps. */
#define CPU_MARGIN 1.1
#define LARGE_NODE 4 /* devices */

struct frag {
	cl_task_kinds kinds;
	double waste[CL_UNIT]; /* what is expected to stay unused on a device with this much left */
	double cpu_per_gpu;
	double *scarcity; /* by node: demand over supply, summed over the kinds that are confined to
	                     it */
};

static void
expect_waste(struct frag *frag)
{
	for (cl_qty left = 1; left < CL_UNIT; left++) {
		double sum = NO_MORE_TASKS * (double)left, weight = NO_MORE_TASKS;

		CL_EACH (kind, frag->kinds)
			if (kind->share && kind->share <= left) {
				sum += kind->weight * frag->waste[left - kind->share];
				weight += kind->weight;
			}
		frag->waste[left] = sum / weight;
	}
}

static double
gpus_among(const cl_ledger *ledger, const struct cl_node_set *nodes)
{
	double total = 0;

	for (size_t resource = 0; resource < ledger->columns.count; resource++)
		if (ledger->columns.at[resource].capacity && cl_resource_is_device(resource))
			CL_EACH_BIT (node, nodes->bits, ledger->words)
				total += (double)ledger->columns.at[resource].capacity[node];
	return total;
}

static void
weigh_demand(const cl_ledger *ledger, struct frag *frag)
{
	double supply = gpus_among(ledger, ledger->node_summary.present), demand = 0, cpu = 0;

	CL_EACH (kind, frag->kinds) {
		demand += kind->weight * (double)(kind->share * kind->devices);
		cpu += kind->share ? kind->weight * (double)kind->cpu : 0;
	}
	frag->cpu_per_gpu = demand > 0 ? CPU_MARGIN * cpu / demand : 0;
	CL_EACH (kind, frag->kinds) {
		double own = kind->share ? gpus_among(ledger, kind->nodes) : 0;

		if (own > 0 && own < supply)
			CL_EACH_BIT (node, kind->nodes->bits, ledger->words)
				frag->scarcity[node] += kind->weight *
				                        (double)(kind->share * kind->devices) /
				                        demand * supply / own;
	}
}

static void *
open_frag(cl_ledger *ledger)
{
	struct frag *frag = cl_calloc(1, sizeof(*frag));

	cl_summarise_nodes(ledger);
	frag->kinds = cl_typical_tasks(ledger);
	frag->scarcity = cl_calloc(ledger->node_count + 1, sizeof(double));
	expect_waste(frag);
	weigh_demand(ledger, frag);
	return frag;
}

static void
close_frag(void *state)
{
	struct frag *frag = state;

	CL_FREE_ALL(frag->kinds.at, frag->scarcity, frag);
}

/*
 * A large node with too little CPU for the mean task strands GPUs whatever goes there, unless it is
 * left to the tasks that need little. FGD's measure sees which those are.
 */
static double
misfit(const struct frag *frag, const struct cl_spare *spare)
{
	if (spare->devices < LARGE_NODE || !spare->all_cpu)
		return 0;
	double needed = frag->cpu_per_gpu * (double)(spare->devices * CL_UNIT);
	/* From 0, with the whole margin, to 1, with none of it. */
	double lack = (needed / (double)spare->all_cpu - 1) / (CPU_MARGIN - 1);

	return lack > 0 ? CL_MIN(lack, 1) * cl_fragmentation(&frag->kinds, spare) : 0;
}

static double
penalty(const void *state, const struct cl_spare *spare)
{
	const struct frag *frag = state;
	double waste = 0;

	for (size_t i = 0; i < spare->count; i++)
		waste += frag->waste[spare->left[i]];
	double usable = (double)spare->total - waste;
	double stranded = frag->cpu_per_gpu > 0
	                          ? CL_MAX(usable - (double)spare->cpu / frag->cpu_per_gpu, 0)
	                          : 0;

	return (spare->idle && spare->idle < spare->devices ? BROKEN_NODE : 0) +
	       misfit(frag, spare) + WASTE_WEIGHT * waste +
	       STRANDED_WEIGHT * stranded * stranded / (usable + 1) -
	       SCARCITY_WEIGHT * frag->scarcity[spare->node] * (double)spare->total;
}

static double
gain(double drop)
{
	return drop;
}

/* Steps of a ten-thousandth of a thousandth of a GPU, around the middle of the range. */
static int32_t
score(void *state, const struct cl_query *query, cl_id node)
{
	double points = CL_TOP_SCORE / 2.0 +
	                round(1e4 * cl_try_devices(query, node, state, penalty, gain).gain);

	return (int32_t)CL_MIN(CL_MAX(points, 0), CL_TOP_SCORE);
}

static int
device(void *state, const struct cl_query *query, cl_id node)
{
	return cl_try_devices(query, node, state, penalty, gain).index;
}

const struct cl_scorer cl_frag_scorer = {
	.name = "frag",
	.reads_workload = true,
	.open = open_frag,
	.close = close_frag,
	.score = score,
	.device = device,
};
