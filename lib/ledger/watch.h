/* For a reader that must hear of every allocation, plans and the undoing of trials included. */
#pragma once

#include "ledger/ledger.h"

/* sign is 1 for one that has come to a node, and -1 for one that is about to go. */
typedef void cl_alloc_watcher(void *context, const struct cl_alloc *, int sign);

/* There is one watcher at a time. NULL ends the watch. */
void cl_watch_allocs(cl_ledger *, cl_alloc_watcher *, void *context);
