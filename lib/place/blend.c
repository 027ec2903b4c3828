#include "place/blend.h"

#include <string.h>

#include "base/json.h"

static const struct cl_wish *const wishes[] = {
	&cl_taints_wish, &cl_prefer_wish, &cl_spread_wish, &cl_company_wish, &cl_images_wish,
};

/* With more splitters than this, scoring every node is as quick as cutting them into cells. */
enum { MOST_SPLITTERS = 12 };

unsigned
cl_wishes_of(const struct cl_ask *ask)
{
	const struct cl_terms *terms = ask->job->terms;
	unsigned found = 0;

	if (!terms->prefer.count && !terms->spread.count && !terms->near.count &&
	    !terms->apart.count && !terms->kube && !ask->ledger->census.softly_tainted &&
	    !ask->ledger->tallies->carrying)
		return 0;
	for (unsigned i = 0; i < CL_COUNT(wishes); i++)
		found |= (unsigned)wishes[i]->applies(ask) << i;
	return found;
}

void
cl_blend_free(struct cl_blend *blend)
{
	if (!blend)
		return;
	free(blend->candidates.at);
	free(blend->singles);
	free(blend->splitters.at);
	free(blend->cells.at);
	free(blend);
}

void
cl_split_by_tally(struct cl_blend *blend, const struct cl_tally *tally)
{
	const struct cl_domains *domains = tally->domains;

	CL_EACH (entry, tally->entries) {
		if (!entry->tasks)
			continue;
		if (domains->bits && !domains->single)
			CL_PUSH(blend->splitters, domains->bits[entry->domain]);
		else
			cl_domain_add(blend->ask->ledger, domains, entry->domain, blend->singles);
	}
}

void
cl_scale_to_largest(struct cl_blend *blend)
{
	int64_t largest = 0;

	CL_EACH (candidate, blend->candidates)
		largest = CL_MAX(largest, candidate->raw);
	CL_EACH (candidate, blend->candidates)
		candidate->raw = largest ? 100 * candidate->raw / largest : 0;
}

/* Adds the best node of each cell that the splitters from depth on cut this level's nodes into. */
static void
add_best_of_cells(struct cl_blend *blend, struct cl_ranking *ranking, size_t depth)
{
	size_t words = blend->ask->ledger->words;
	uint64_t *cell = blend->cells.at + depth * words, *part = cell + words;

	if (cl_bit_next(cell, words, 0) == CL_NONE)
		return;
	if (depth == blend->splitters.count) {
		cl_id node = cl_ranking_best(ranking, blend->ask, cell);

		CL_PUSH(blend->candidates, (struct cl_candidate){ .node = node });
		return;
	}
	for (int inside = 0; inside < 2; inside++) {
		memcpy(part, cell, words * sizeof(*cell));
		(inside ? cl_bits_and : cl_bits_remove)(part, blend->splitters.at[depth], words);
		add_best_of_cells(blend, ranking, depth + 1);
	}
}

/* Every value that a wish can take is on the shortlist, so scaling over it changes no score. */
static void
shortlist(struct cl_blend *blend, struct cl_ranking *ranking, unsigned chosen, bool everything)
{
	size_t words = blend->ask->ledger->words;

	memset(blend->singles, 0, words * sizeof(uint64_t));
	blend->splitters.count = blend->candidates.count = 0;
	for (size_t i = 0; i < CL_COUNT(wishes); i++)
		if (chosen >> i & 1)
			wishes[i]->split(blend);
	if (everything || blend->splitters.count > MOST_SPLITTERS) {
		cl_bits_or(blend->singles, blend->feasible, words);
		blend->splitters.count = 0;
	}
	cl_bits_and(blend->singles, blend->feasible, words);
	CL_EACH_BIT (node, blend->singles, words)
		CL_PUSH(blend->candidates, (struct cl_candidate){ .node = node });
	CL_RESERVE(blend->cells, (blend->splitters.count + 1) * words + 1);
	memcpy(blend->cells.at, blend->feasible, words * sizeof(uint64_t));
	cl_bits_remove(blend->cells.at, blend->singles, words);
	add_best_of_cells(blend, ranking, 0);
}

static void
note_scores(const struct cl_blend *blend, int64_t point, struct cl_notes *notes)
{
	struct cl_text *detail = cl_note(notes, CL_NOTED_JOB, blend->ask->id);

	cl_json_object(detail, "scores");
	CL_EACH (candidate, blend->candidates)
		cl_json_thousandths(detail,
		                    cl_name(cl_node_at(blend->ask->ledger, candidate->node)->name),
		                    (cl_sum)candidate->total * CL_UNIT / point);
	cl_json_object_end(detail);
}

cl_id
cl_blend_best(cl_placer *placer, const struct cl_ask *ask, struct cl_ranking *ranking,
              const uint64_t *feasible, unsigned chosen, struct cl_notes *scores)
{
	int64_t point = ranking->scorer->point ? ranking->scorer->point : CL_TOP_SCORE / 100;
	const struct cl_candidate *best = NULL;

	if (!placer->blend) {
		placer->blend = cl_alloc(1, sizeof(*placer->blend));
		placer->blend->singles = cl_no_nodes(placer->ledger);
	}
	struct cl_blend *blend = placer->blend;

	blend->ask = ask;
	blend->feasible = feasible;
	shortlist(blend, ranking, chosen, scores);
	for (size_t i = 0; i < CL_COUNT(wishes); i++) {
		if (!(chosen >> i & 1))
			continue;
		wishes[i]->score(blend);
		CL_EACH (candidate, blend->candidates) {
			candidate->total += candidate->raw * wishes[i]->weight * point;
			candidate->raw = 0;
		}
	}
	CL_EACH (candidate, blend->candidates) {
		candidate->total += cl_ranking_score(ranking, ask, candidate->node);
		if (!best || candidate->total > best->total ||
		    (candidate->total == best->total && candidate->node < best->node))
			best = candidate;
	}
	if (scores && best)
		note_scores(blend, point, scores);
	return best ? best->node : CL_NONE;
}
