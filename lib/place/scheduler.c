#include "place/scheduler.h"

#include "place/placer.h"

const struct cl_scheduler cl_native_scheduler = {
	.name = "native",
	.title = "clsched",
	.stage = "clbackfill",
	.cycle = "clbackfill --depth 1",
};

void
cl_placer_use(cl_placer *placer, const struct cl_scheduler *scheduler)
{
	placer->scheduler = scheduler;
}

const struct cl_scheduler *
cl_scheduler_of(const cl_placer *placer)
{
	return placer->scheduler;
}

bool
cl_is_withheld(const cl_placer *placer, cl_id job)
{
	return placer->scheduler->withholds && placer->scheduler->withholds(placer->ledger, job);
}

/* The steps of one cycle may each emulate another scheduler, so each config is kept. */
void *
cl_scheduler_config(cl_placer *placer)
{
	const struct cl_scheduler *scheduler = placer->scheduler;

	if (!scheduler->open)
		return NULL;
	CL_EACH (open, placer->schedulers)
		if (open->scheduler == scheduler)
			return open->config;
	void *config = scheduler->open(placer->ledger->model);

	CL_PUSH(placer->schedulers, (struct cl_open_scheduler){ scheduler, config });
	return config;
}
