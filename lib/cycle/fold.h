/* Which jobs a cycle can do without: see ledger/fold.h. */
#pragma once

#include "cycle/cycle.h"
#include "ledger/fold.h"

struct cl_cycle_folding {
	struct cl_folding folding; /* first, so that its callbacks find the rest */
	cl_placer *placer;
	unsigned minds; /* enum cl_stage_minds, over all the steps */
	size_t steps;
};

/* False if the cycle must see every job. */
bool cl_cycle_may_fold(const struct cl_cycle *, cl_placer *, struct cl_cycle_folding *);
