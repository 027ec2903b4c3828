/* Slurm's classic fair share: 2 to the power of minus effective usage over share. */
#include <math.h>

#include "base/memory.h"
#include "stages/prio/share_tree.h"

/* All are fractions of the whole cluster. */
struct standing {
	double share, used, effective;
	double used_below; /* by the children that have shares of their own */
};

/* The further an account is from its target, the less its members' own usage matters. */
static double
oblivious_usage(const struct standing *own, const struct standing *above)
{
	if (own->share <= 0 || own->used <= 0 || above->effective <= 0)
		return own->used;

	double outer = above->effective / above->share;
	double local = own->used / own->share / (above->used_below / above->share);
	double power = log(outer) * log(local) >= 0 ? 1 : 1 / (1 + pow(5 * log(outer), 2));

	return outer * pow(local, power) * own->share;
}

void
cl_classic_share_tuned(const struct cl_share_node *nodes, size_t count, double dampening,
                       bool depth_oblivious, double *factor)
{
	struct cl_share_level *levels = cl_share_levels(nodes, count);
	struct standing *all = cl_calloc(count + 1, sizeof(*all));
	long double total = levels[count].usage;

	all[count] = (struct standing){ .share = 1, .effective = total > 0 };
	for (size_t i = 0; i < count; i++) {
		all[i].used = total > 0 ? (double)(levels[i].usage / total) : 0;
		if (!nodes[i].from_parent)
			all[levels[i].above].used_below += all[i].used;
	}
	for (size_t i = 0; i < count; i++) {
		struct standing *own = &all[i], *above = &all[levels[i].above];

		own->share = above->share * (nodes[i].from_parent ? 1 : levels[i].fraction);
		if (nodes[i].from_parent)
			own->effective = above->effective;
		else if (levels[i].above == count)
			own->effective = own->used;
		else if (depth_oblivious)
			own->effective = oblivious_usage(own, above);
		else
			own->effective =
				own->used + (above->effective - own->used) * levels[i].fraction;
		factor[i] = own->share > 0 ? pow(2, -own->effective / own->share / dampening) : 0;
	}
	CL_FREE_ALL(all, levels);
}

void
cl_classic_share(const struct cl_share_node *nodes, size_t count, double *factor)
{
	cl_classic_share_tuned(nodes, count, 1, false, factor);
}
