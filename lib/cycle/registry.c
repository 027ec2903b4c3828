#include "cycle/registry.h"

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

#define ADDRESS(name) &cl_##name##_scheduler,
const struct cl_scheduler *const cl_schedulers[] = { CL_SCHEDULER_TABLE(ADDRESS) NULL };

const char *
cl_scheduler_name(size_t index)
{
	return index + 1 < CL_COUNT(cl_schedulers) ? cl_schedulers[index]->name : NULL;
}

const struct cl_scheduler *
cl_recognise_scheduler(const struct cl_model *model)
{
	for (const struct cl_scheduler *const *each = cl_schedulers; *each; each++)
		if ((*each)->recognises && (*each)->recognises(model))
			return *each;
	return cl_schedulers[0];
}
