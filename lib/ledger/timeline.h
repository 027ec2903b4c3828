/* What is free on a node over time, given that every hold ends when it says it will. */
#ifndef CL_LEDGER_TIMELINE_H
#define CL_LEDGER_TIMELINE_H

#include "ledger/ledger.h"

/* The least that is free of a resource at any instant of the window. */
cl_qty cl_least_free(cl_ledger *, cl_id node, size_t resource, struct cl_window);
/*
 * The first instant, from `from` and before `before`, at which the node has the resources for that
 * many tasks for that long; else CL_FOREVER.
 */
cl_time cl_first_room(cl_ledger *, cl_id node, cl_needs, int32_t tasks, cl_time length,
                      cl_time from, cl_time before);

/*
 * The same from now, for tasks whose own plan is in the ledger from `planned` on. It looks no
 * further than that, so no start before its answer could serve.
 */
cl_time cl_first_room_ahead(cl_ledger *, cl_id node, cl_needs, int32_t tasks, cl_time length,
                            cl_time planned);

#endif
