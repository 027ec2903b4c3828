/* Fragmentation gradient descent, as in Weng et al., USENIX ATC 2023. */
#include <math.h>

#include "place/score.h"
#include "place/scores/workload.h"

static void *
open_fgd(cl_ledger *ledger)
{
	cl_task_kinds *kinds = cl_calloc(1, sizeof(*kinds));

	*kinds = cl_typical_tasks(ledger);
	return kinds;
}

static void
close_fgd(void *kinds)
{
	CL_FREE_ALL(((cl_task_kinds *)kinds)->at, kinds);
}

static double
penalty(const void *kinds, const struct cl_spare *spare)
{
	return cl_fragmentation(kinds, spare);
}

/* The rounding is part of the method: it makes ties, which pack jobs onto the first nodes. */
static double
gain(double drop)
{
	return floor(100 / (1 + exp(-drop / CL_UNIT)));
}

static int32_t
score(void *kinds, const struct cl_query *query, cl_id node)
{
	double points = cl_try_devices(query, node, kinds, penalty, gain).gain;

	return points > 0 ? (int32_t)points * (CL_TOP_SCORE / 100) : 0;
}

static int
device(void *kinds, const struct cl_query *query, cl_id node)
{
	return cl_try_devices(query, node, kinds, penalty, gain).index;
}

const struct cl_scorer cl_fgd_scorer = {
	.name = "fgd",
	.reads_workload = true,
	.open = open_fgd,
	.close = close_fgd,
	.score = score,
	.device = device,
};
