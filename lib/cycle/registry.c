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
const struct cl_scheduler *cl_schedulers[] = { CL_SCHEDULER_TABLE(ADDRESS) NULL };

static void
stand_on(struct cl_scheduler *queue, const struct cl_scheduler *below)
{
	queue->below = below;
	queue->explain_nodes = below->explain_nodes;
	queue->scorer = below->scorer;
	queue->preemption = below->preemption;
}

/* Before main, so that the table never changes while it is in use. */
__attribute__((constructor)) static void
stack_schedulers(void)
{
	static struct cl_scheduler stacked[CL_COUNT(cl_schedulers)];

	for (size_t i = 0; cl_schedulers[i]; i++)
		for (size_t k = 0; cl_schedulers[i]->stands_on && cl_schedulers[k]; k++)
			if (strcmp(cl_schedulers[i]->stands_on, cl_schedulers[k]->name) == 0) {
				stacked[i] = *cl_schedulers[i];
				stand_on(&stacked[i], cl_schedulers[k]);
				cl_schedulers[i] = &stacked[i];
			}
}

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
