/* topology/tree: the job stays under one switch, and takes the leaves nearest to those it has. */
#include "sched/slurm/choice.h"

/* Of the candidates under a switch. */
struct tally {
	int64_t nodes, tasks, lightest;
	int64_t distance; /* in hops, summed over the switches that the job is under */
	bool is_used;
};

struct search {
	struct cl_slurm_choice *choice;
	const struct cl_slurm_unit *switches;
	size_t count;
	struct tally *under;
};

/* Counts those that are open or taken. */
static struct tally *
count_candidates(const struct search *search)
{
	struct tally *under = cl_calloc(search->count + 1, sizeof(*under));

	for (size_t i = 0; i < search->count; i++)
		under[i].lightest = INT64_MAX;
	CL_EACH (each, search->choice->candidates) {
		if (each->leaf == CL_NONE || !(each->is_open || each->is_taken))
			continue;
		under[each->leaf].nodes++;
		under[each->leaf].tasks += each->tasks;
		under[each->leaf].lightest = CL_MIN(under[each->leaf].lightest, each->weight);
		under[each->leaf].is_used |= each->is_taken;
	}
	for (size_t i = 0; i < search->count; i++)
		CL_EACH (leaf, search->switches[i].leaves) {
			if (*leaf == i)
				continue;
			under[i].nodes += under[*leaf].nodes;
			under[i].tasks += under[*leaf].tasks;
			under[i].lightest = CL_MIN(under[i].lightest, under[*leaf].lightest);
			under[i].is_used |= under[*leaf].is_used;
		}
	return under;
}

/* Keeps the job under the highest switch that is enough. False if there is none. */
static bool
keep_under_top(const struct search *search)
{
	const struct tally *under = search->under;
	cl_id top = CL_NONE;

	for (cl_id i = 0; i < search->count; i++)
		if (cl_slurm_is_enough(search->choice, under[i].nodes, under[i].tasks) &&
		    (top == CL_NONE || (search->switches[i].level >= search->switches[top].level &&
		                        under[i].lightest <= under[top].lightest)))
			top = i;
	if (top == CL_NONE)
		return false;

	bool *is_below = cl_calloc(search->count, sizeof(*is_below));

	CL_EACH (leaf, search->switches[top].leaves)
		is_below[*leaf] = true;
	CL_EACH (each, search->choice->candidates)
		each->is_open = each->leaf != CL_NONE && is_below[each->leaf];
	free(is_below);
	return true;
}

static void
add_distances(const struct search *search, cl_id from)
{
	int64_t *hops = cl_calloc(search->count, sizeof(*hops));

	for (size_t i = 0; i < search->count; i++)
		hops[i] = i == from ? 0 : (int64_t)search->count;
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (size_t i = 0; i < search->count; i++)
			CL_EACH (child, search->switches[i].children) {
				int64_t most = CL_MIN(hops[i], hops[*child]) + 1;

				has_changed |= CL_MAX(hops[i], hops[*child]) > most;
				hops[i] = CL_MIN(hops[i], most);
				hops[*child] = CL_MIN(hops[*child], most);
			}
	}
	for (size_t i = 0; i < search->count; i++)
		search->under[i].distance += hops[i];
	free(hops);
}

static void
discount(const struct search *search, cl_id id, int64_t nodes)
{
	for (size_t steps = 0; id != CL_NONE && steps < search->count; steps++) {
		search->under[id].nodes = CL_MAX(search->under[id].nodes - nodes, 0);
		id = search->switches[id].parent;
	}
}

static bool
holds_rest(const struct search *search, cl_id id)
{
	return search->under[id].nodes >= search->choice->left.nodes &&
	       search->under[id].tasks >= search->choice->left.tasks;
}

/*
 * The smaller of two that hold the rest, or the one that does. If neither does, their parents
 * decide, and in the end the larger. A leaf that is nearer wins only if one of these holds the
 * rest.
 */
static bool
is_better(const struct search *search, cl_id leaf, cl_id best)
{
	const struct cl_slurm_unit *all = search->switches;
	const struct tally *under = search->under;
	cl_id a = leaf, b = best;

	for (size_t steps = 0;
	     steps < search->count && !holds_rest(search, a) && !holds_rest(search, b) &&
	     all[a].parent != all[b].parent && all[a].parent != CL_NONE && all[b].parent != CL_NONE;
	     steps++) {
		a = all[a].parent;
		b = all[b].parent;
	}
	if (under[leaf].distance != under[best].distance)
		return under[leaf].distance < under[best].distance && holds_rest(search, a);
	if (holds_rest(search, a) != holds_rest(search, b))
		return holds_rest(search, a);
	if (under[a].nodes == under[b].nodes)
		return all[a].level < all[b].level;
	return holds_rest(search, a) == (under[a].nodes < under[b].nodes);
}

/* Slurm takes all the nodes so far off the count of each leaf, and not only that leaf's own. */
static void
fill_used_leaves(const struct search *search)
{
	int64_t wanted = search->choice->left.nodes;

	for (cl_id i = 0; i < search->count; i++) {
		if (!search->under[i].is_used)
			continue;
		add_distances(search, i);
		if (search->switches[i].level > 0)
			continue;
		cl_slurm_take_leaf(search->choice, i);
		discount(search, i, wanted - search->choice->left.nodes);
	}
}

static void
add_leaves(const struct search *search)
{
	while (cl_slurm_wants_more(search->choice)) {
		cl_id best = CL_NONE;

		for (cl_id i = 0; i < search->count; i++)
			if (search->switches[i].level == 0 && !search->under[i].is_used &&
			    search->under[i].nodes > 0 &&
			    (best == CL_NONE || is_better(search, i, best)))
				best = i;
		if (best == CL_NONE)
			return;
		cl_slurm_take_leaf(search->choice, best);
		search->under[best].is_used = true;
		discount(search, best, search->under[best].nodes);
		if (cl_slurm_wants_more(search->choice))
			add_distances(search, best);
	}
}

/* How many leaf switches the job is under; 0 if it does not fit. */
static int64_t
try_tree(struct search *search)
{
	int64_t leaves = 0;

	search->under = count_candidates(search);
	if (keep_under_top(search) && cl_slurm_take_lightest(search->choice)) {
		struct tally *all = search->under;

		/* The nodes are counted again without the heavy ones, but their CPUs are not. */
		search->under = count_candidates(search);
		for (size_t i = 0; i < search->count; i++)
			search->under[i].tasks = all[i].tasks;
		free(all);
		fill_used_leaves(search);
		add_leaves(search);
		for (size_t i = 0; i < search->count; i++)
			leaves += search->switches[i].level == 0 && search->under[i].is_used;
	}
	free(search->under);
	return leaves;
}

enum cl_slurm_found
cl_slurm_search_tree(struct cl_slurm_choice *choice)
{
	struct search search = { choice, choice->topology->units.at, choice->topology->units.count,
		                 NULL };
	const struct cl_slurm_wishes *wishes = &choice->wishes;

	/* A job with a range of nodes gives some up to stay under few switches. */
	for (struct cl_slurm_demand asked = choice->left; asked.nodes >= asked.least_nodes;
	     asked.nodes--) {
		CL_EACH (each, choice->candidates) {
			each->is_open = true;
			each->is_taken = false;
		}
		choice->left = asked;

		int64_t leaves = try_tree(&search);

		if (leaves == 0) {
			choice->reason = "Insufficient resources in topology unit";
			break;
		}
		if (wishes->switches <= 0 || !wishes->awaits_switches || leaves <= wishes->switches)
			return CL_SLURM_FOUND;
	}
	return CL_SLURM_NO_FIT;
}
