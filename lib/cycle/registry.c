#include "cycle/registry.h"

#include <string.h>

#define REGISTERED(name, needs) { &cl_##name##_stage, needs },
static const struct cl_registered stages[] = { CL_STAGE_TABLE(REGISTERED) };

const struct cl_registered *
cl_stage_find(const char *name)
{
	for (size_t i = 0; i < CL_COUNT(stages); i++)
		if (strcmp(stages[i].stage->name, name) == 0)
			return &stages[i];
	return NULL;
}
