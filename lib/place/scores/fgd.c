/* Fragmentation gradient descent, as in Weng et al., USENIX ATC 2023. */
#include <math.h>

#include "place/score.h"
#include "place/scores/workload.h"

static void *
open_fgd(cl_ledger *ledger)
{
	cl_task_kinds *kinds = cl_alloc(1, sizeof(*kinds));

	*kinds = cl_typical_tasks(ledger);
	return kinds;
}

static void
close_fgd(void *kinds)
{
	free(((cl_task_kinds *)kinds)->at);
	free(kinds);
}

static double
harm(const void *kinds, const struct cl_spare *spare)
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
score(void *kinds, const struct cl_ask *ask, cl_id node)
{
	double points = cl_try_devices(ask, node, kinds, harm, gain).gain;

	return points > 0 ? (int32_t)points * (CL_TOP_SCORE / 100) : 0;
}

static int
device(void *kinds, const struct cl_ask *ask, cl_id node)
{
	return cl_try_devices(ask, node, kinds, harm, gain).index;
}

const struct cl_scorer cl_fgd_scorer = {
	.name = "fgd",
	.reads_workload = true,
	.open = open_fgd,
	.close = close_fgd,
	.score = score,
	.device = device,
};
