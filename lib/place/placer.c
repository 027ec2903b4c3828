/* The life of the placer's caches. */
#include "place/placer.h"

#include "place/weighted_score.h"

enum { CACHE_BUDGET = 96 << 20 };

cl_placer *
cl_placer_open(cl_ledger *ledger)
{
	cl_placer *placer = cl_calloc(1, sizeof(*placer));

	placer->ledger = ledger;
	placer->scheduler = &cl_native_scheduler;
	return placer;
}

void
cl_placer_break_ties(cl_placer *placer, struct cl_random *chance)
{
	placer->chance = chance;
	placer->salt = chance ? cl_random_next(chance) : 0;
}

int64_t
cl_tie_break(const cl_placer *placer, cl_id job, int64_t bound)
{
	struct cl_random own = { placer->salt + job };

	return placer->chance ? (int64_t)cl_random_below(&own, (uint64_t)bound) : 0;
}

cl_ledger *
cl_placer_ledger(const cl_placer *placer)
{
	return placer->ledger;
}

static void
empty_request_caches(cl_placer *placer)
{
	CL_EACH (caches, placer->requests) {
		for (struct cl_fit_counts *counts = caches->fit_counts, *next; counts;
		     counts = next) {
			next = counts->next;
			CL_FREE_ALL(counts->some, counts);
		}
		CL_FREE_ALL(caches->earliest_fit.first, caches->earliest_fit.stale);
	}
	CL_EACH (ranking, placer->rankings)
		cl_ranking_free(*ranking);
	placer->ledger->skip_hints.count = 0;
	placer->requests.count = placer->rankings.count = placer->cached_bytes = 0;
}

void
cl_placer_trim(cl_placer *placer)
{
	if (placer->cached_bytes > CACHE_BUDGET)
		empty_request_caches(placer);
}

void
cl_placer_forget(cl_placer *placer)
{
	empty_request_caches(placer);
	cl_ranking_free(placer->passing);
	placer->passing = NULL;
	CL_EACH (open, placer->scorers)
		if (open->scorer->close)
			open->scorer->close(open->state);
	placer->scorers.count = 0;
	cl_map_free(&placer->empty_fit);
	cl_weighted_score_free(placer->scoring);
	placer->scoring = NULL;
	cl_start_scan_free(placer->scan);
	placer->scan = NULL;
	free(placer->candidates);
	placer->candidates = cl_no_nodes(placer->ledger);
	placer->tenants_seen = placer->eligible.count = 0;
	placer->epoch = placer->ledger->epoch;
}

void
cl_placer_close(cl_placer *placer)
{
	if (!placer)
		return;
	cl_placer_forget(placer);
	cl_filter_results_free(placer);
	CL_EACH (open, placer->schedulers)
		open->scheduler->close(open->config);
	CL_FREE_ALL(placer->schedulers.at, placer->candidates, placer->one_node,
	            placer->requests.at, placer->eligible.at, placer->rankings.at,
	            placer->scorers.at, placer->previous.at, placer->gang_stamps.at,
	            placer->node_order.at, placer->node_ends.at, placer->by_domain.at,
	            placer->tenant_stamps.at, placer->tenant_heads.at, placer->spare_queue.at,
	            placer);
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
