/* From allocations back to the placements in records. */
#include "ledger/private.h"

static int
compare_entries(const void *first, const void *second)
{
	const struct cl_placement_entry *a = first, *b = second;

	CL_ORDER_BY(a->node, b->node);
	CL_ORDER_BY(a->end, b->end);
	CL_ORDER_BY(a->devices, b->devices);
	CL_ORDER_BY(a->slot, b->slot);
	return cl_grants_compare(a->grants, b->grants);
}

/* Whole devices keep their own entries, which is what records a task's group. */
static void
merge_entries(struct cl_ledger_private *priv)
{
	struct cl_placement_entry *entries = priv->entries.at;
	size_t kept = 0;

	CL_SORT(priv->entries, compare_entries);
	for (size_t i = 0; i < priv->entries.count; i++) {
		if (kept && compare_entries(&entries[kept - 1], &entries[i]) == 0)
			entries[kept - 1].tasks += entries[i].tasks;
		else
			entries[kept++] = entries[i];
	}
	priv->entries.count = kept;
}

const struct cl_placement *
cl_held_placement(cl_ledger *ledger, cl_id id, bool planned, const struct cl_placement *same)
{
	struct cl_ledger_private *priv = ledger->priv;
	bool whole_job_leaves = cl_job_at(ledger, id)->state == CL_EVICTING;

	priv->entries.count = 0;
	CL_EACH_JOB_ALLOC (alloc, ledger, id) {
		cl_time end = alloc->leaving && !whole_job_leaves ? alloc->when.end : CL_UNSET;

		if (alloc->planned == planned && alloc->node != CL_NONE)
			CL_PUSH(priv->entries, cl_entry_of_alloc(alloc, end));
	}
	merge_entries(priv);
	if (same && same->count && same->count == priv->entries.count &&
	    memcmp(same->at, priv->entries.at, same->count * sizeof(*same->at)) == 0)
		return same;
	return cl_placement_new(ledger->model, priv->entries.at, priv->entries.count);
}

static void
export_plan(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = &ledger->model->jobs.at[id];
	const struct cl_plan *plan = job->extra->plan;
	const struct cl_placement *placement = cl_held_placement(ledger, id, true, plan->placement);

	if (placement == plan->placement)
		return;
	struct cl_plan *copy = cl_arena_copy(&ledger->model->arena, plan, sizeof(*plan));

	copy->placement = placement;
	cl_job_extra(ledger->model, job)->plan = copy;
}

void
cl_export_job(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = &ledger->model->jobs.at[id];
	uint8_t *flags = &ledger->priv->flags.at[id];

	if (*flags & CL_NEW_PLACEMENT && cl_is_placed(job))
		job->placement = cl_held_placement(ledger, id, false, job->placement);
	if (*flags & CL_NEW_PLAN && job->extra->plan)
		export_plan(ledger, id);
	if (!ledger->trials)
		*flags &= (uint8_t) ~(CL_NEW_PLACEMENT | CL_NEW_PLAN);
}

void
cl_ledger_export(cl_ledger *ledger)
{
	for (cl_id id = 0; id < ledger->priv->flags.count; id++)
		if (ledger->priv->flags.at[id] & (CL_NEW_PLACEMENT | CL_NEW_PLAN))
			cl_export_job(ledger, id);
}
