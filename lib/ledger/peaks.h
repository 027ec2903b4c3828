/* The charges of quotas and limits at each instant of a window at which they are highest. */
#pragma once

#include "ledger/accounts.h"

/*
 * While it lasts, what the quota nodes or the limit usage hold is that of the instant. Nothing may
 * be taken or released meanwhile, and it must be run to its end, which cl_skip_peaks brings on:
 *
 *	for (struct cl_peaks peaks = cl_limit_usage_peaks(...); cl_next_peak(&peaks);)
 */
struct cl_peaks {
	cl_time instant;
	/* The rest is its own. */
	cl_ledger *ledger;
	const struct cl_usage_timeline *usage_timeline;
	struct cl_window window;
	size_t done, starts;
	enum { CL_PEAK_PRESENT, CL_PEAK_START, CL_PEAK_LATER } next;
};

/* Of every quota node in the tenant's tree. */
struct cl_peaks cl_tenant_peaks(cl_ledger *, cl_id tenant, struct cl_window);
struct cl_peaks cl_limit_usage_peaks(cl_ledger *, cl_id limit_usage, struct cl_window);
bool cl_next_peak(struct cl_peaks *);

static inline void
cl_skip_peaks(struct cl_peaks *peaks)
{
	peaks->window.span.end = peaks->window.span.start;
}

/*
 * In place of the loop, for a planned window: the first instant from its start after which is_full
 * stays false for that long. One that is not before `before` is only a bound.
 */
cl_time cl_first_lull(struct cl_peaks, cl_time length, cl_time before, bool (*is_full)(void *),
                      void *context);

/* The first instant after that at which one of the job's limits or quotas gets anything back. */
cl_time cl_next_refund(cl_ledger *, cl_id job, cl_time after);
