#include "model/tenant.h"

const struct cl_tenant cl_blank_tenant = {
	.parent = CL_NONE,
	.weight = CL_UNIT,
	.quota = CL_BLANK_QUOTA,
	.within = CL_PREEMPT_LOWER,
	.reclaim = CL_PREEMPT_NEVER,
	.history_at = CL_UNSET,
};

const struct cl_limit cl_blank_limit = {
	.max_running = CL_UNLIMITED,
	.max_submitted = CL_UNLIMITED,
	.max_time = CL_UNLIMITED,
};

struct cl_tenant
cl_tenant_default(cl_sym name)
{
	struct cl_tenant tenant = cl_blank_tenant;

	tenant.name = name;
	return tenant;
}
