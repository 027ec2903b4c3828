#include "place/score.h"

#define ADDRESS(name) &cl_##name##_scorer,
const struct cl_scorer *const cl_scorers[] = { CL_SCORER_TABLE(ADDRESS) NULL };

const char *
cl_scorer_name(size_t index)
{
	return index + 1 < CL_COUNT(cl_scorers) ? cl_scorers[index]->name : NULL;
}
