/* Why a job waits, in one clause. */
#include "why/answer.h"

static const char *const headlines[CL_REASONS] = {
	[CL_HELD] = "it is on hold",
	[CL_FUTURE] = "its time has not come",
	[CL_DEPENDENCY] = "other {job}s have to finish first",
	[CL_HARDWARE] = "the nodes could not hold it even if they were empty",
	[CL_PREEMPTING] = "the {job}s that it evicts have not left yet",
	[CL_LIMIT] = "it would go over a limit",
	[CL_QUOTA] = "its {tenant} has too little quota left",
	[CL_CONSTRAINT] = "there is room, but placement rules keep it out",
	[CL_CAPACITY] = "the cluster has too little free",
	[CL_FRAGMENTED] = "enough is free in total, but in pieces too small",
	[CL_GANG] = "it fits, but the rest of its gang does not",
	[CL_RESERVED] = "the room that it needs is kept for a plan or a reservation",
	[CL_BLOCKED] = "it fits, but other {job}s go first",
	[CL_NOT_READY] = "its nodes are not ready yet",
	[CL_CONFLICT] = "another scheduler took its place first",
	[CL_UNDECIDED] = "the search for a place gave up",
};

void
cl_say_reason(struct cl_page *page, const struct cl_case *found)
{
	const struct cl_start_estimate *estimate = found->estimate;
	size_t victims = estimate && !estimate->planned ? estimate->victims.count : 0;

	if (found->reason == CL_LIMIT &&
	    cl_label_value(cl_job_at(page->ledger, found->job)->owner->labels,
	                   cl_sym_find(CL_REFUSED)))
		cl_say(page, "Kubernetes refuses it as it stands");
	else if (found->headline)
		cl_say(page, "%s", found->headline);
	else if (found->reason == CL_PREEMPTING && victims)
		cl_say(page, "it can start only by preempting %zu {job}%s", victims,
		       cl_plural((int64_t)victims));
	else
		cl_say_terms(page, headlines[found->reason]);
	cl_say(page, " (%s).", cl_reason_names[found->reason]);
}
