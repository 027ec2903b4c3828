/* kube-scheduler scores a pod that states no CPU or memory request as if it had a small one. */
#ifndef CL_LEDGER_UNSTATED_H
#define CL_LEDGER_UNSTATED_H

#include "ledger/ledger.h"

/* What a task counts as, of CL_CPU or CL_MEMORY: once it is bound, or while it is being scored. */
cl_qty cl_scored_request(const struct cl_job *, size_t resource, bool bound);
/* By node, how much more of CL_CPU or CL_MEMORY its tasks count as than they request. */
const cl_qty *cl_unstated(cl_ledger *, size_t resource);

#endif
