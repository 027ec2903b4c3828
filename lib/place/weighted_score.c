#include "place/weighted_score.h"

#include "base/json.h"

static const struct cl_preference *const preferences[] = {
	&cl_taints_preference,       &cl_prefer_preference, &cl_spread_preference,
	&cl_pod_affinity_preference, &cl_images_preference,
};

/* With more splitters than this, scoring every node is as quick as cutting them into cells. */
enum { MOST_SPLITTERS = 12 };

unsigned
cl_preferences_of(const struct cl_query *query)
{
	const struct cl_constraints *constraints = query->job->constraints;
	const struct cl_scheduler_profile *profile = cl_query_profile(query);
	unsigned found = 0;

	if (!constraints->prefer.count && !constraints->spread.count && !constraints->near.count &&
	    !constraints->apart.count && !constraints->kube && !profile->prefer.count &&
	    !query->ledger->node_summary.softly_tainted && !query->ledger->counters->carrying)
		return 0;
	for (unsigned i = 0; i < CL_COUNT(preferences); i++)
		if (profile->weights[preferences[i]->plugin] && preferences[i]->applies(query))
			found |= 1U << i;
	return found;
}

void
cl_weighted_score_free(struct cl_weighted_score *scoring)
{
	if (!scoring)
		return;
	CL_FREE_ALL(scoring->candidates.at, scoring->singles, scoring->splitters.at,
	            scoring->cells.at, scoring);
}

void
cl_split_by_domain_counts(struct cl_weighted_score *scoring, const struct cl_domain_counts *counts)
{
	const struct cl_domains *domains = counts->domains;

	CL_EACH (entry, counts->entries) {
		if (!entry->tasks)
			continue;
		if (domains->bits && !domains->single)
			CL_PUSH(scoring->splitters, domains->bits[entry->domain]);
		else
			cl_domain_add(scoring->query->ledger, domains, entry->domain,
			              scoring->singles);
	}
}

void
cl_scale_to_largest(struct cl_weighted_score *scoring)
{
	int64_t largest = 0;

	CL_EACH (candidate, scoring->candidates)
		largest = CL_MAX(largest, candidate->raw);
	CL_EACH (candidate, scoring->candidates)
		candidate->raw = largest ? 100 * candidate->raw / largest : 0;
}

/* Adds the best node of each cell that the splitters from depth on cut this level's nodes into. */
static void
add_best_of_cells(struct cl_weighted_score *scoring, struct cl_ranking *ranking, size_t depth)
{
	size_t words = scoring->query->ledger->words;
	uint64_t *cell = scoring->cells.at + depth * words, *part = cell + words;

	if (cl_bit_next(cell, words, 0) == CL_NONE)
		return;
	if (depth == scoring->splitters.count) {
		cl_id node = cl_ranking_best(ranking, scoring->query, cell);

		CL_PUSH(scoring->candidates, (struct cl_candidate){ .node = node });
		return;
	}
	for (int inside = 0; inside < 2; inside++) {
		memcpy(part, cell, words * sizeof(*cell));
		(inside ? cl_bits_and : cl_bits_remove)(part, scoring->splitters.at[depth], words);
		add_best_of_cells(scoring, ranking, depth + 1);
	}
}

/* Every value a preference can take is on the shortlist, so scaling over it changes no score. */
static void
shortlist(struct cl_weighted_score *scoring, struct cl_ranking *ranking, unsigned chosen,
          bool everything)
{
	size_t words = scoring->query->ledger->words;

	memset(scoring->singles, 0, words * sizeof(uint64_t));
	scoring->splitters.count = scoring->candidates.count = 0;
	for (size_t i = 0; i < CL_COUNT(preferences); i++)
		if (chosen >> i & 1)
			preferences[i]->split(scoring);
	if (everything || scoring->splitters.count > MOST_SPLITTERS) {
		cl_bits_or(scoring->singles, scoring->feasible, words);
		scoring->splitters.count = 0;
	}
	cl_bits_and(scoring->singles, scoring->feasible, words);
	CL_EACH_BIT (node, scoring->singles, words)
		CL_PUSH(scoring->candidates, (struct cl_candidate){ .node = node });
	CL_RESERVE(scoring->cells, (scoring->splitters.count + 1) * words + 1);
	memcpy(scoring->cells.at, scoring->feasible, words * sizeof(uint64_t));
	cl_bits_remove(scoring->cells.at, scoring->singles, words);
	add_best_of_cells(scoring, ranking, 0);
}

static void
note_scores(const struct cl_weighted_score *scoring, int64_t point, struct cl_notes *notes)
{
	struct cl_text *detail = cl_note(notes, CL_NOTED_JOB, scoring->query->id);

	cl_json_object(detail, "scores");
	CL_EACH (candidate, scoring->candidates)
		cl_json_thousandths(detail, cl_node_name(scoring->query->ledger, candidate->node),
		                    (cl_sum)candidate->total * CL_UNIT / point);
	cl_json_object_end(detail);
}

cl_id
cl_weighted_score_best(cl_placer *placer, const struct cl_query *query, struct cl_ranking *ranking,
                       const uint64_t *feasible, unsigned chosen, struct cl_notes *scores)
{
	int64_t point = ranking->scorer->point ? ranking->scorer->point : CL_TOP_SCORE / 100;
	const int32_t *weights = cl_query_profile(query)->weights;
	const struct cl_candidate *best = NULL;

	if (!placer->scoring) {
		placer->scoring = cl_calloc(1, sizeof(*placer->scoring));
		placer->scoring->singles = cl_no_nodes(placer->ledger);
	}
	struct cl_weighted_score *scoring = placer->scoring;

	scoring->query = query;
	scoring->feasible = feasible;
	shortlist(scoring, ranking, chosen, scores);
	for (size_t i = 0; i < CL_COUNT(preferences); i++) {
		if (!(chosen >> i & 1))
			continue;
		preferences[i]->score(scoring);
		CL_EACH (candidate, scoring->candidates) {
			candidate->total +=
				candidate->raw * weights[preferences[i]->plugin] * point;
			candidate->raw = 0;
		}
	}
	CL_EACH (candidate, scoring->candidates) {
		candidate->total += cl_ranking_score(ranking, query, candidate->node);
		if (!best || candidate->total > best->total ||
		    (candidate->total == best->total &&
		     candidate->node - ranking->ties_from < best->node - ranking->ties_from))
			best = candidate;
	}
	if (scores && best)
		note_scores(scoring, point, scores);
	return best ? best->node : CL_NONE;
}
