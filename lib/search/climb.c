/* A pattern search over the knobs: all single steps at once, then the good ones together. */
#include <math.h>

#include "search/search.h"

struct move {
	size_t knob;
	int64_t value;
	double loss;
};

typedef CL_VEC(struct move) moves;

CL_ASCENDING(by_loss, struct move, loss)

static void
add_move(moves *all, size_t knob, int64_t value)
{
	CL_PUSH(*all, (struct move){ knob, value, INFINITY });
}

/* The nearest rung on either side. A weight can also go out of use, and come into it at any rung.
 */
static void
add_steps(const struct cl_site_search *search, size_t index, bool wide, moves *all)
{
	const struct cl_knob *knob = &search->knobs[index];
	int64_t value = search->best.knobs[index];

	for (size_t i = 0; i < knob->rungs.count; i++) {
		int64_t rung = knob->rungs.at[i];
		bool is_next =
			rung > value ? !i || knob->rungs.at[i - 1] <= value
				     : i + 1 == knob->rungs.count || knob->rungs.at[i + 1] >= value;

		if (wide || is_next || (knob->is_weight && !rung))
			add_move(all, index, rung);
	}
}

static struct cl_variant
moved(struct cl_variant site, const struct move *move)
{
	site.knobs[move->knob] = move->value;
	return site;
}

static bool
take_best(struct cl_site_search *search, moves *all)
{
	struct cl_variant from = search->best, together = from;
	double bar = cl_bar_of(search);
	cl_variants sites = { 0 };

	CL_EACH (move, *all)
		CL_PUSH(sites, moved(from, move));
	bool gained = cl_offer_sites(search, &sites, bar);

	CL_EACH (move, *all) {
		struct cl_variant site = moved(from, move);

		move->loss = cl_loss_of_site(search, &site);
	}
	cl_sort(all->at, all->count, sizeof(*all->at), by_loss, NULL);
	CL_EACH (move, *all)
		if (gained && move->loss < bar &&
		    together.knobs[move->knob] == from.knobs[move->knob]) {
			together = moved(together, move);
			CL_PUSH(sites, together);
		}
	cl_offer_sites(search, &sites, cl_bar_of(search));
	CL_VEC_FREE(sites);
	all->count = 0;
	return gained;
}

void
cl_climb(struct cl_site_search *search, double share, bool wide)
{
	moves all = { 0 };

	for (bool gained = true; gained && cl_search_may_go_on(search, share); wide = false) {
		for (size_t knob = 0; knob < CL_MOST_KNOBS; knob++)
			add_steps(search, knob, wide, &all);
		gained = take_best(search, &all);
	}
	CL_VEC_FREE(all);
}

void
cl_refine(struct cl_site_search *search, double share, double finest)
{
	moves all = { 0 };

	for (double step = 0.4; step >= finest && cl_search_may_go_on(search, share);) {
		for (size_t knob = 0; knob < CL_MOST_KNOBS; knob++) {
			int64_t value = search->best.knobs[knob];
			int64_t change = CL_MAX(llround(step * (double)llabs(value)), 1);

			if (!search->knobs[knob].is_weight || !value)
				continue;
			add_move(&all, knob, value - change);
			add_move(&all, knob, value + change);
		}
		if (!take_best(search, &all))
			step /= 2;
	}
	CL_VEC_FREE(all);
}
