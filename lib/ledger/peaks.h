/* The charges of quotas and limits at each instant of a window at which they are highest. */
#ifndef CL_LEDGER_PEAKS_H
#define CL_LEDGER_PEAKS_H

#include "ledger/accounts.h"

/*
 * While it lasts, what the pools or the bucket hold is that of the instant. Nothing may be taken or
 * released meanwhile, and it must be run to its end:
 *
 *	for (struct cl_peaks peaks = cl_bucket_peaks(...); cl_next_peak(&peaks);)
 */
struct cl_peaks {
	cl_time instant;
	/* The rest is its own. */
	cl_ledger *ledger;
	const struct cl_diary *diary;
	struct cl_window window;
	size_t done, starts;
	enum { CL_PEAK_PRESENT, CL_PEAK_START, CL_PEAK_LATER } next;
};

/* Of every pool in the tenant's tree. */
struct cl_peaks cl_tenant_peaks(cl_ledger *, cl_id tenant, struct cl_window);
struct cl_peaks cl_bucket_peaks(cl_ledger *, cl_id bucket, struct cl_window);
bool cl_next_peak(struct cl_peaks *);

#endif
