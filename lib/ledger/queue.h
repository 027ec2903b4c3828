/* The queue: every entered job that is waiting or assigned. */
#ifndef CL_LEDGER_QUEUE_H
#define CL_LEDGER_QUEUE_H

#include "ledger/ledger.h"

/*
 * The queue in queue order. The list lasts until the next call, and a job stays in it meanwhile
 * whatever becomes of its state. Not to be called while an outer caller walks it.
 */
cl_ids cl_queue(cl_ledger *);
/* Ranks these jobs from 1, in this order, and unranks the rest of the queue. Not in a trial. */
void cl_rank(cl_ledger *, cl_ids order);
/* To be called after changing a queued job's rank, priority or submit, or putting a job into or out
 * of the queue. */
void cl_queue_changed(cl_ledger *, cl_id job);

#endif
