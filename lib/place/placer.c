/* The life of the placer's caches. */
#include "place/placer.h"

#include "place/blend.h"

enum { CACHE_BUDGET = 96 << 20 };

cl_placer *
cl_placer_open(cl_ledger *ledger)
{
	cl_placer *placer = cl_alloc(1, sizeof(*placer));

	placer->ledger = ledger;
	return placer;
}

cl_ledger *
cl_placer_ledger(const cl_placer *placer)
{
	return placer->ledger;
}

static void
empty_size_caches(cl_placer *placer)
{
	CL_EACH (caches, placer->sizes) {
		for (struct cl_room *room = caches->rooms, *next; room; room = next) {
			next = room->next;
			free(room);
		}
		free(caches->horizon.first);
		free(caches->horizon.stale);
	}
	CL_EACH (ranking, placer->rankings)
		cl_ranking_free(*ranking);
	placer->ledger->gates.count = 0;
	placer->sizes.count = placer->rankings.count = placer->cached_bytes = 0;
}

void
cl_placer_trim(cl_placer *placer)
{
	if (placer->cached_bytes > CACHE_BUDGET)
		empty_size_caches(placer);
}

void
cl_placer_forget(cl_placer *placer)
{
	empty_size_caches(placer);
	cl_ranking_free(placer->passing);
	placer->passing = NULL;
	CL_EACH (open, placer->scorers)
		if (open->scorer->close)
			open->scorer->close(open->state);
	placer->scorers.count = 0;
	cl_map_free(&placer->empty_room);
	cl_blend_free(placer->blend);
	placer->blend = NULL;
	cl_sweep_free(placer->sweep);
	placer->sweep = NULL;
	free(placer->candidates);
	placer->candidates = cl_no_nodes(placer->ledger);
	placer->tenants_seen = placer->reaches.count = 0;
	placer->epoch = placer->ledger->epoch;
}

void
cl_placer_close(cl_placer *placer)
{
	if (!placer)
		return;
	cl_placer_forget(placer);
	cl_surveys_free(placer);
	free(placer->candidates);
	free(placer->pool);
	free(placer->sizes.at);
	free(placer->reaches.at);
	free(placer->rankings.at);
	free(placer->scorers.at);
	free(placer->previous.at);
	free(placer->gang_stamps.at);
	free(placer->by_planning_score.at);
	free(placer->tenant_stamps.at);
	free(placer->tenant_heads.at);
	free(placer);
}

void *
cl_scorer_state(cl_placer *placer, const struct cl_scorer *scorer)
{
	if (!scorer->open)
		return NULL;
	CL_EACH (open, placer->scorers)
		if (open->scorer == scorer)
			return open->state;
	void *state = scorer->open(placer->ledger);

	CL_PUSH(placer->scorers, (struct cl_scorer_state){ scorer, state });
	return state;
}

void
cl_placer_prepare(cl_placer *placer, const struct cl_scorer *scorer)
{
	if (!scorer || !scorer->reads_workload)
		return;
	cl_placer_forget(placer);
	cl_scorer_state(placer, scorer);
}
