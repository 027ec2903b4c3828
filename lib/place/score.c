#include "place/score.h"

#define ADDRESS(name) &cl_##name##_scorer,
const struct cl_scorer *const cl_scorers[] = { CL_SCORER_TABLE(ADDRESS) NULL };

const char *
cl_scorer_name(size_t index)
{
	return index + 1 < CL_COUNT(cl_scorers) ? cl_scorers[index]->name : NULL;
}

const struct cl_scorer *
cl_scorer_for(const cl_ledger *ledger, const struct cl_scorer *chosen)
{
	if (ledger->like != CL_LIKE_KUBE)
		return chosen ? chosen : cl_scorers[0];
	if (!chosen || chosen == &cl_least_allocated_scorer)
		return &cl_kube_least_scorer;
	return chosen == &cl_most_allocated_scorer ? &cl_kube_most_scorer : chosen;
}
