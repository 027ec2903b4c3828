/* What the time limits alone say: the scheduler's plan for the cluster as it was at an instant. */
#pragma once

#include "stages/stage.h"

struct cl_planned_start {
	cl_id job;
	cl_time start; /* CL_FOREVER if none is in sight */
	enum cl_reason reason;
	bool never; /* no end of another job would let it start */
};

typedef CL_VEC(struct cl_planned_start) cl_planned_starts;

struct cl_plan_request {
	struct cl_model *model; /* its records are left as they were */
	const struct cl_scheduler *scheduler;
	cl_time now;
	bool is_past; /* the stream's own decisions were made later */
	cl_ids without;
	struct cl_notes *notes;
};

/* Appends the jobs that waited, in queue order. */
int cl_plan_as_of(const struct cl_plan_request *, cl_planned_starts *, struct cl_error *);
