/* The stages that a cycle runs in process. A new stage is one row in registry.c. */
#ifndef CL_CYCLE_REGISTRY_H
#define CL_CYCLE_REGISTRY_H

#include "stages/stage.h"

/* What a replay must do for a stage, and otherwise skips. */
enum cl_stage_needs {
	CL_READS_HISTORY = 1, /* keep the tenants' history current */
	CL_ADMITS = 2,        /* look for admissions after each cycle */
	CL_NEEDS_ALL = CL_READS_HISTORY | CL_ADMITS,
};

struct cl_registered {
	const struct cl_stage *stage;
	unsigned needs;
};

/* NULL if no stage has that name. */
const struct cl_registered *cl_stage_find(const char *name);

#endif
