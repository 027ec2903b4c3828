/*
 * topology/block: the job, or each of its segments, stays in one block of the smallest size that
 * holds it, and spans as few as it can of the next size down, which are called parts here.
 */
#include "sched/slurm/choice.h"

enum { WHOLE = 31 }; /* the level above all sizes */

/* Of the candidates in a base block. */
struct tally {
	int64_t nodes, tasks, lightest;
	bool is_used;
};

/* A block of a level is two to that power of base blocks, which are neighbours. */
struct search {
	struct cl_slurm_choice *choice;
	cl_id count; /* of base blocks */
	struct tally *base;
	int level, part_level;
	int64_t parts;     /* that the job may still enter */
	bool counts_parts; /* it needs fewer than the block has */
};

static int
level_for(const struct cl_slurm_topology *topology, int64_t nodes)
{
	int level = 0;

	while (level < WHOLE &&
	       (!(topology->sizes >> level & 1) || topology->base << level < nodes))
		level++;
	return level;
}

static void
set_levels(struct search *search, int64_t nodes)
{
	const struct cl_slurm_topology *topology = search->choice->topology;

	search->level = level_for(topology, nodes);
	for (int level = 0; level < search->level; level++)
		search->part_level = topology->sizes >> level & 1 ? level : search->part_level;

	int64_t part = topology->base << search->part_level;

	search->parts = (nodes + part - 1) / part;
	search->counts_parts = search->parts << search->part_level !=
	                       (search->level == WHOLE ? search->count : 1U << search->level);
}

static void
count_candidates(const struct search *search)
{
	for (cl_id i = 0; i < search->count; i++)
		search->base[i] = (struct tally){ .lightest = INT64_MAX };
	CL_EACH (each, search->choice->candidates)
		if (each->is_open) {
			struct tally *own = &search->base[each->leaf];

			own->nodes++;
			own->tasks += each->tasks;
			own->lightest = CL_MIN(own->lightest, each->weight);
		}
}

/* Of the block at that level which has this base block. */
static struct tally
sum_around(const struct search *search, cl_id base, int level)
{
	struct tally sum = { .lightest = INT64_MAX };

	for (cl_id i = base >> level << level; i < search->count && i >> level == base >> level;
	     i++) {
		sum.nodes += search->base[i].nodes;
		sum.tasks += search->base[i].tasks;
		sum.lightest = CL_MIN(sum.lightest, search->base[i].lightest);
		sum.is_used |= search->base[i].is_used;
	}
	return sum;
}

CL_DESCENDING(more_nodes_first, struct tally, nodes)

/* In as many of the block's parts as the job may enter. */
static int64_t
nodes_within_reach(const struct search *search, cl_id first)
{
	CL_VEC(struct tally) parts = { 0 };
	int64_t nodes = 0;

	for (cl_id i = first; i < search->count && i >> search->level == first >> search->level;
	     i += 1U << search->part_level)
		CL_PUSH(parts, sum_around(search, i, search->part_level));
	cl_sort(parts.at, parts.count, sizeof(*parts.at), more_nodes_first, NULL);
	for (size_t i = 0; i < parts.count && (int64_t)i < search->parts; i++)
		nodes += parts.at[i].nodes;
	CL_VEC_FREE(parts);
	return nodes;
}

/* For a range of nodes, Slurm takes the range's width off the minimum, and may then fall short. */
static bool
seems_enough(const struct search *search, cl_id first, struct tally own)
{
	const struct cl_slurm_choice *choice = search->choice;
	int64_t slack = (choice->asked.nodes - choice->asked.least_nodes) * choice->left.nodes /
	                choice->asked.least_nodes;

	return own.nodes > 0 &&
	       cl_slurm_is_enough(choice, nodes_within_reach(search, first) + slack,
	                          own.tasks + slack);
}

/* The first base block of the lightest that is enough, then the fullest, then the last. */
static cl_id
choose_block(const struct search *search)
{
	struct tally best = { 0 };
	cl_id chosen = CL_NONE;

	for (uint64_t i = 0; i < search->count; i += UINT64_C(1) << search->level) {
		struct tally own = sum_around(search, (cl_id)i, search->level);

		if (seems_enough(search, (cl_id)i, own) &&
		    (chosen == CL_NONE || own.lightest < best.lightest ||
		     (own.lightest == best.lightest && own.nodes <= best.nodes))) {
			best = own;
			chosen = (cl_id)i;
		}
	}
	return chosen;
}

/* Above 0 if a is the smaller of two that hold the rest, the one that does, or else the larger. */
static int
compare_room(const struct search *search, int64_t a, int64_t b)
{
	int64_t wanted = search->choice->left.nodes;

	return a >= wanted && b >= wanted ? CL_COMPARE(b, a) : CL_COMPARE(a, b);
}

static bool
is_better(const struct search *search, cl_id base, cl_id best)
{
	struct tally own = sum_around(search, base, search->part_level),
		     other = sum_around(search, best, search->part_level);
	int order = 0;

	if (search->counts_parts)
		order = own.is_used != other.is_used ? own.is_used - other.is_used
		                                     : compare_room(search, own.nodes, other.nodes);
	return order ? order > 0
	             : compare_room(search, search->base[base].nodes, search->base[best].nodes) >=
	                       0;
}

/* Slurm stops at a base block that gives nothing, even if another would. */
static void
add_base_blocks(struct search *search, cl_id first)
{
	struct cl_slurm_choice *choice = search->choice;

	for (int64_t before = INT64_MAX;
	     cl_slurm_wants_more(choice) && choice->left.nodes < before;) {
		cl_id best = CL_NONE;

		for (cl_id i = first;
		     i < search->count && i >> search->level == first >> search->level; i++)
			if (!search->base[i].is_used &&
			    (best == CL_NONE || is_better(search, i, best)))
				best = i;
		if (best == CL_NONE ||
		    (search->counts_parts &&
		     !sum_around(search, best, search->part_level).is_used && search->parts-- <= 0))
			return;
		before = choice->left.nodes;
		search->base[best].is_used = true;
		cl_slurm_take_leaf(choice, best);
	}
}

/* The light nodes are taken wherever they are. False if that is in too many parts. */
static bool
fill_used_blocks(struct search *search)
{
	count_candidates(search);
	CL_EACH (each, search->choice->candidates)
		if (each->is_taken) {
			search->parts -=
				!sum_around(search, each->leaf, search->part_level).is_used;
			search->base[each->leaf] = (struct tally){ .is_used = true };
		}
	for (cl_id i = 0; i < search->count && search->parts >= 0; i++)
		if (search->base[i].is_used)
			cl_slurm_take_leaf(search->choice, i);
	return search->parts >= 0;
}

/* The search is a copy, as each segment may enter as many parts. */
static enum cl_slurm_found
search_segment(struct search search)
{
	struct cl_slurm_choice *choice = search.choice;

	count_candidates(&search);

	cl_id first = choose_block(&search);

	choice->reason = "No suitable topology unit found";
	if (first == CL_NONE)
		return CL_SLURM_NO_FIT;
	CL_EACH (each, choice->candidates)
		each->is_open &= each->leaf >> search.level == first >> search.level;
	cl_slurm_take_lightest(choice);
	choice->reason = "Weight-based selection could not satisfy request within topology unit";
	if (!fill_used_blocks(&search))
		return CL_SLURM_RETRY;
	add_base_blocks(&search, first);
	choice->reason = "Insufficient resources in topology unit";
	return cl_slurm_is_enough(choice, 0, 0) ? CL_SLURM_FOUND : CL_SLURM_RETRY_TAKEN;
}

/* What earlier segments have made of a candidate. */
enum standing { FREE, BARRED, GIVEN };

/* Gives the job the segment's nodes, and bars those that its wishes keep the next one from. */
static void
keep_segment(const struct search *search, enum standing *standing, int together)
{
	const struct cl_slurm_choice *choice = search->choice;
	cl_id own = 0;

	CL_EACH (each, choice->candidates)
		own = each->is_taken ? each->leaf : own;
	CL_EACH (each, choice->candidates) {
		if (each->is_taken)
			*standing = GIVEN;
		else if (*standing == FREE &&
		         (each->leaf >> together != own >> together ||
		          (choice->wishes.spreads_segments && search->base[each->leaf].is_used)))
			*standing = BARRED;
		standing++;
	}
}

/* together is the level of the one block that must hold all the segments. */
static enum cl_slurm_found
search_segments(const struct search *search, enum standing *standing, int64_t segments,
                int together)
{
	struct cl_slurm_choice *choice = search->choice;
	struct cl_slurm_demand each = { choice->asked.least_nodes / segments,
		                        choice->asked.least_nodes / segments,
		                        choice->asked.tasks / segments, choice->asked.is_exact };
	enum cl_slurm_found found = CL_SLURM_FOUND;

	for (int64_t i = 0; i < segments && found == CL_SLURM_FOUND; i++) {
		for (size_t j = 0; j < choice->candidates.count; j++) {
			choice->candidates.at[j].is_open = standing[j] == FREE;
			choice->candidates.at[j].is_taken = false;
		}
		choice->left = each;
		if ((found = search_segment(*search)) == CL_SLURM_FOUND)
			keep_segment(search, standing, together);
	}
	for (size_t j = 0; j < choice->candidates.count; j++)
		choice->candidates.at[j].is_taken |= standing[j] == GIVEN;
	if (found == CL_SLURM_NO_FIT && segments > 1)
		choice->reason = "No suitable topology unit found for segment";
	return found;
}

/* The nodes that the segments take up, if each must have base blocks to itself. */
static int64_t
footprint(const struct cl_slurm_choice *choice, int64_t size)
{
	int64_t base = choice->wishes.spreads_segments ? choice->topology->base : 1;

	return (size + base - 1) / base * base * (choice->asked.least_nodes / size);
}

enum cl_slurm_found
cl_slurm_search_blocks(struct cl_slurm_choice *choice)
{
	int64_t nodes = choice->asked.least_nodes, size = choice->wishes.segment;
	struct search search = { .choice = choice, .count = (cl_id)choice->topology->units.count };
	enum cl_slurm_found found;

	size = size > 0 && size <= nodes ? size : nodes;
	if (nodes % size != 0 ||
	    (choice->version < 2505 && choice->wishes.segment > choice->topology->base))
		return CL_SLURM_NO_FIT;

	enum standing *standing = cl_calloc(choice->candidates.count, sizeof(*standing));
	int together = choice->wishes.consolidates_segments
	                       ? level_for(choice->topology, footprint(choice, size))
	                       : WHOLE;

	search.base = cl_calloc(search.count, sizeof(*search.base));
	set_levels(&search, size);
	CL_EACH (each, choice->candidates)
		each->is_open = each->leaf != CL_NONE;
	count_candidates(&search);
	for (size_t i = 0; i < choice->candidates.count; i++) {
		cl_id leaf = choice->candidates.at[i].leaf;

		if (leaf == CL_NONE ||
		    (together < WHOLE && sum_around(&search, leaf, together).nodes < nodes))
			standing[i] = BARRED;
	}
	found = search_segments(&search, standing, nodes / size, together);
	if (found != CL_SLURM_FOUND && together < WHOLE &&
	    CL_ANY(each, choice->candidates, each->is_taken))
		found = CL_SLURM_RETRY_TAKEN;
	CL_FREE_ALL(standing, search.base);
	return found;
}
