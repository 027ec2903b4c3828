/* The stages and the emulated schedulers, for programs and cycles to choose from. */
#pragma once

#include "stages/stage.h"

/* What a replay must do for a stage, and otherwise skips. */
enum cl_stage_needs {
	CL_READS_HISTORY = 1, /* keep the tenants' history current */
	CL_ADMITS = 2,        /* look for admissions after each cycle */
	CL_NEEDS_ALL = CL_READS_HISTORY | CL_ADMITS,
};

/* ROW(gang, 0) stands for cl_gang_stage, which has none of those needs. */
/* clang-format off */
#define CL_STAGE_TABLE(ROW) \
	ROW(backfill, 0) \
	ROW(drf, 0) \
	ROW(feas, 0) \
	ROW(frag, 0) \
	ROW(gang, 0) \
	ROW(pack, 0) \
	ROW(preempt, 0) \
	ROW(prio, CL_READS_HISTORY) \
	ROW(quota, CL_ADMITS) \
	ROW(scale, 0)

/* ROW(NAME) stands for cl_NAME_scheduler. Input goes to the first that recognises it. */
#define CL_SCHEDULER_TABLE(ROW) \
	ROW(native) \
	ROW(kueue) \
	ROW(kube) \
	ROW(slurm)
/* clang-format on */

#define CL_DECLARE_STAGE(name, needs) extern const struct cl_stage cl_##name##_stage;
CL_STAGE_TABLE(CL_DECLARE_STAGE)

#define CL_DECLARE_SCHEDULER(name) extern const struct cl_scheduler cl_##name##_scheduler;
CL_SCHEDULER_TABLE(CL_DECLARE_SCHEDULER)

struct cl_registered {
	const struct cl_stage *stage;
	unsigned needs;
};

/* NULL if no stage has that name. */
const struct cl_registered *cl_stage_find(const char *name);

/* The first is the native one. */
extern const struct cl_scheduler *cl_schedulers[];
/* For option tables; NULL past the last. */
const char *cl_scheduler_name(size_t index);
/* The one whose cluster the records are plainly from, else the native one. */
const struct cl_scheduler *cl_recognise_scheduler(const struct cl_model *);
