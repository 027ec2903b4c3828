/*
 * Scores cached by request. Between two jobs of one request only a few nodes change, so a choice
 * costs those few scores and a pass over one top score for each 64 nodes.
 */
#include "place/placer.h"

static struct cl_ranking *
new_ranking(cl_placer *placer)
{
	size_t words = placer->ledger->words + 1;
	struct cl_ranking *ranking = cl_calloc(1, sizeof(*ranking));

	ranking->scores = cl_resize(NULL, 64 * words, sizeof(int32_t));
	memset(ranking->scores, -1, 64 * words * sizeof(int32_t));
	ranking->tops = cl_calloc(words, sizeof(int32_t));
	ranking->fits = cl_no_nodes(placer->ledger);
	ranking->inexact = cl_no_nodes(placer->ledger);
	return ranking;
}

void
cl_ranking_free(struct cl_ranking *ranking)
{
	if (!ranking)
		return;
	CL_FREE_ALL(ranking->scores, ranking->tops, ranking->fits, ranking->inexact, ranking);
}

static bool
has_resources(const struct cl_query *query, cl_id node)
{
	CL_EACH (need, query->needs) {
		const cl_qty *left = query->ledger->columns.at[need->resource].free;

		/* What is charged once a node may be paid already, so the rule judges that. */
		if (need->per_task && (!left || left[node] < need->per_task))
			return false;
	}
	return true;
}

static CL_INLINE int32_t
top_in(const int32_t *scores)
{
	int32_t top = -1;

	for (size_t i = 0; i < 64; i++)
		top = CL_MAX(top, scores[i]);
	return top;
}

CL_VECTORISED static int32_t
top_of(const int32_t *scores)
{
	return top_in(scores);
}

static void
rescore(struct cl_ranking *ranking, const struct cl_query *query, cl_id node)
{
	size_t word = node / 64;
	int32_t old = ranking->scores[node];
	int32_t score = has_resources(query, node)
	                        ? ranking->scorer->score(ranking->state, query, node)
	                        : -1;

	cl_bit_clear(ranking->inexact, node);
	if (score == old)
		return;
	ranking->scores[node] = score;
	cl_bit_put(ranking->fits, node, score >= 0);
	if (score >= ranking->tops[word])
		ranking->tops[word] = score;
	else if (old == ranking->tops[word])
		ranking->tops[word] = top_of(ranking->scores + 64 * word);
}

CL_VECTORISED static void
drop_short(int32_t *scores, const cl_qty *left, cl_qty amount, size_t count)
{
	for (size_t i = 0; i < count; i++)
		scores[i] = left[i] < amount ? -1 : scores[i];
}

static CL_INLINE uint64_t
fitting(const int32_t *scores)
{
	uint32_t halves[2] = { 0, 0 };

	for (size_t half = 0; half < 2; half++)
		for (uint32_t i = 0; i < 32; i++)
			halves[half] |= (uint32_t)(scores[32 * half + i] >= 0) << i;
	return cl_pair(halves[1], halves[0]);
}

CL_VECTORISED static void
summarise(struct cl_ranking *ranking, size_t words)
{
	for (size_t word = 0; word < words; word++) {
		ranking->tops[word] = top_in(ranking->scores + 64 * word);
		ranking->fits[word] = ranking->inexact[word] =
			!ranking->is_loose        ? fitting(ranking->scores + 64 * word)
			: ranking->tops[word] < 0 ? 0
						  : UINT64_MAX;
	}
}

/* With bounds for all the nodes at once, exact scores are needed only where a bound leads. */
static void
bound_all(struct cl_ranking *ranking, const struct cl_query *query, bool is_passing)
{
	const cl_ledger *ledger = query->ledger;
	bool is_bounded = CL_CACHING && ranking->scorer->bound &&
	                  ranking->scorer->bound(ranking->state, query, ranking->scores);

	for (size_t node = 0; !is_bounded && node < ledger->node_count; node++)
		ranking->scores[node] = CL_TOP_SCORE;
	/* For one use it is enough that the bound knows CPU and memory. Pods seldom run out. */
	ranking->is_loose = is_bounded && is_passing;
	CL_EACH (need, query->needs) {
		const cl_qty *left = ledger->columns.at[need->resource].free;

		if (ranking->is_loose && (need->resource <= CL_MEMORY || need->resource == CL_PODS))
			continue;
		if (left && need->per_task)
			drop_short(ranking->scores, left, need->per_task, ledger->node_count);
		else if (need->per_task)
			memset(ranking->scores, -1, ledger->node_count * sizeof(int32_t));
	}
	summarise(ranking, ledger->words);
}

static uint64_t
variant_of(const struct cl_scorer *scorer, const struct cl_job *job)
{
	if (scorer->variant)
		return scorer->variant(job);
	return scorer->reads_constraints ? cl_pair(job->constraints->id, job->lifecycle->id) : 0;
}

static struct cl_ranking *
find_ranking(cl_placer *placer, const struct cl_job *job, const struct cl_scorer *scorer)
{
	struct cl_request_caches *caches = cl_caches_of(placer, job->request);
	uint64_t variant = variant_of(scorer, job);
	struct cl_ranking *ranking;

	for (cl_id id = caches->ranking; id; id = ranking->next) {
		ranking = placer->rankings.at[id - 1];
		if (ranking->scorer == scorer && ranking->variant == variant)
			return ranking;
	}
	if (!placer->passing)
		placer->passing = new_ranking(placer);
	ranking = placer->passing;
	if (caches->used) {
		ranking = new_ranking(placer);
		ranking->next = caches->ranking;
		CL_PUSH(placer->rankings, ranking);
		caches->ranking = (cl_id)placer->rankings.count;
		placer->cached_bytes += 300 * (placer->ledger->words + 1);
	}
	caches->used = true;
	ranking->scorer = scorer;
	ranking->state = cl_scorer_state(placer, scorer);
	ranking->variant = variant;
	ranking->seen = 0;
	return ranking;
}

struct cl_ranking *
cl_ranking_of(cl_placer *placer, const struct cl_query *query, const struct cl_scorer *scorer)
{
	cl_ids changed;

	cl_placer_trim(placer);
	struct cl_ranking *ranking = find_ranking(placer, query->job, scorer);

	if (cl_changed_nodes(query->ledger, &ranking->seen, &changed))
		CL_EACH (node, changed)
			rescore(ranking, query, *node);
	else
		bound_all(ranking, query, ranking == placer->passing);
	return ranking;
}

int32_t
cl_ranking_score(struct cl_ranking *ranking, const struct cl_query *query, cl_id node)
{
	if (cl_bit(ranking->inexact, node))
		rescore(ranking, query, node);
	return ranking->scores[node];
}

/* The first of a word's nodes with the best score above *best, which it raises; or CL_NONE. */
static cl_id
best_in_word(struct cl_ranking *ranking, const struct cl_query *query, size_t word, uint64_t nodes,
             int32_t *best)
{
	cl_id found = CL_NONE;

	for (; nodes && ranking->tops[word] > *best; nodes &= nodes - 1) {
		cl_id node = (cl_id)(64 * word) + (cl_id)__builtin_ctzll(nodes);

		if (ranking->scores[node] > *best &&
		    cl_ranking_score(ranking, query, node) > *best) {
			*best = ranking->scores[node];
			found = node;
		}
	}
	return found;
}

static cl_id
first_of_best(struct cl_ranking *ranking, const struct cl_query *query, const uint64_t *nodes)
{
	size_t words = query->ledger->words, lead = 0;
	int32_t best = -1, top = -1;

	/* The most promising word sets a bar that most others cannot reach. */
	for (size_t word = 0; word < words; word++)
		if (ranking->tops[word] > top && nodes[word] & ranking->fits[word]) {
			top = ranking->tops[word];
			lead = word;
		}
	if (top < 0)
		return CL_NONE;
	cl_id found = best_in_word(ranking, query, lead, nodes[lead] & ranking->fits[lead], &best);

	if (best == top)
		return found;
	best -= best >= 0; /* an earlier word wins a tie */
	for (size_t word = 0; word < words; word++) {
		cl_id node = ranking->tops[word] > best
		                     ? best_in_word(ranking, query, word,
		                                    nodes[word] & ranking->fits[word], &best)
		                     : CL_NONE;

		found = node == CL_NONE ? found : node;
	}
	return found;
}

cl_id
cl_ranking_best(struct cl_ranking *ranking, const struct cl_query *query, const uint64_t *nodes)
{
	cl_id best = first_of_best(ranking, query, nodes), from = ranking->ties_from;

	if (best >= from)
		return best;
	uint64_t *later = cl_no_nodes(query->ledger);

	for (size_t word = from / 64; word < query->ledger->words; word++)
		later[word] = nodes[word] &
		              (word == from / 64 ? ~UINT64_C(0) << from % 64 : ~UINT64_C(0));
	cl_id other = first_of_best(ranking, query, later);

	free(later);
	return other != CL_NONE && cl_ranking_score(ranking, query, other) ==
	                                   cl_ranking_score(ranking, query, best)
	               ? other
	               : best;
}
