/* What the other parts of the verifier need to know of tenants. */
#pragma once

#include "check/sweep.h"

/* The job's own, and those of the flavors that it has in that interval. */
cl_taints cl_tolerations_in(const struct cl_sweep *, const struct cl_interval *);
