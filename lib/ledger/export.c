/* From holds back to the placements in records. */
#include <string.h>

#include "ledger/books.h"

static int
compare_spots(const void *first, const void *second)
{
	const struct cl_spot *a = first, *b = second;

	if (a->node != b->node)
		return CL_COMPARE(a->node, b->node);
	if (a->end != b->end)
		return CL_COMPARE(a->end, b->end);
	if (a->devices != b->devices)
		return CL_COMPARE(a->devices, b->devices);
	return CL_COMPARE(a->slot, b->slot);
}

/* Whole devices keep their own spots, which is what records a task's group. */
static void
merge_spots(struct cl_books *books)
{
	struct cl_spot *spots = books->spots.at;
	size_t kept = 0;

	CL_SORT(books->spots, compare_spots);
	for (size_t i = 0; i < books->spots.count; i++) {
		if (kept && compare_spots(&spots[kept - 1], &spots[i]) == 0)
			spots[kept - 1].tasks += spots[i].tasks;
		else
			spots[kept++] = spots[i];
	}
	books->spots.count = kept;
}

const struct cl_placement *
cl_held_placement(cl_ledger *ledger, cl_id id, bool planned, const struct cl_placement *same)
{
	struct cl_books *books = ledger->books;
	bool whole_job_leaves = cl_job_at(ledger, id)->state == CL_EVICTING;

	books->spots.count = 0;
	CL_EACH_JOB_HOLD (hold, ledger, id) {
		cl_time end = hold->leaving && !whole_job_leaves ? hold->when.end : CL_UNSET;

		if (hold->planned == planned && hold->node != CL_NONE)
			CL_PUSH(books->spots, (struct cl_spot){ hold->node, hold->tasks,
			                                        hold->devices, end, hold->slot });
	}
	merge_spots(books);
	if (same && same->count && same->count == books->spots.count &&
	    memcmp(same->at, books->spots.at, same->count * sizeof(*same->at)) == 0)
		return same;
	return cl_placement_new(ledger->model, books->spots.at, books->spots.count);
}

static void
export_plan(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = &ledger->model->jobs.at[id];
	const struct cl_plan *plan = job->rare->plan;
	const struct cl_placement *placement = cl_held_placement(ledger, id, true, plan->placement);

	if (placement == plan->placement)
		return;
	struct cl_plan *copy = cl_arena_copy(&ledger->model->arena, plan, sizeof(*plan));

	copy->placement = placement;
	cl_job_rare(ledger->model, job)->plan = copy;
}

void
cl_export_job(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = &ledger->model->jobs.at[id];
	uint8_t *flags = &ledger->books->flags.at[id];

	if (*flags & CL_NEW_PLACEMENT && cl_is_placed(job))
		job->placement = cl_held_placement(ledger, id, false, job->placement);
	if (*flags & CL_NEW_PLAN && job->rare->plan)
		export_plan(ledger, id);
	if (!ledger->trials)
		*flags &= (uint8_t) ~(CL_NEW_PLACEMENT | CL_NEW_PLAN);
}

void
cl_ledger_export(cl_ledger *ledger)
{
	for (cl_id id = 0; id < ledger->books->flags.count; id++)
		if (ledger->books->flags.at[id] & (CL_NEW_PLACEMENT | CL_NEW_PLAN))
			cl_export_job(ledger, id);
}
