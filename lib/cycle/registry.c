#include "cycle/registry.h"

#include <string.h>

#include "stages/backfill/backfill.h"
#include "stages/drf/drf.h"
#include "stages/feas.h"
#include "stages/frag/frag.h"
#include "stages/gang.h"
#include "stages/pack/pack.h"
#include "stages/preempt/preempt.h"
#include "stages/prio/prio.h"
#include "stages/quota/quota.h"
#include "stages/scale/scale.h"

static const struct cl_registered stages[] = {
	{ .stage = &cl_backfill_stage },
	{ .stage = &cl_drf_stage },
	{ .stage = &cl_feas_stage },
	{ .stage = &cl_frag_stage },
	{ .stage = &cl_gang_stage },
	{ .stage = &cl_pack_stage },
	{ .stage = &cl_preempt_stage },
	{ .stage = &cl_prio_stage, .needs = CL_READS_HISTORY },
	{ .stage = &cl_quota_stage, .needs = CL_ADMITS },
	{ .stage = &cl_scale_stage },
};

const struct cl_registered *
cl_stage_find(const char *name)
{
	for (size_t i = 0; i < CL_COUNT(stages); i++)
		if (strcmp(stages[i].stage->name, name) == 0)
			return &stages[i];
	return NULL;
}
