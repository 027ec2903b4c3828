/* Taking and releasing allocations. */
#include "ledger/charges.h"
#include "ledger/devices.h"
#include "ledger/domain_counts.h"
#include "ledger/holdings.h"
#include "ledger/private.h"

static void
note_change(cl_ledger *ledger, cl_id node)
{
	struct cl_ledger_private *priv = ledger->priv;

	/* A reader who is further behind than there are nodes may as well look at them all. */
	if (priv->journal.count >= 4 * ledger->node_count + 256) {
		size_t dropped = priv->journal.count - ledger->node_count;

		memmove(priv->journal.at, priv->journal.at + dropped,
		        ledger->node_count * sizeof(cl_id));
		priv->journal.count -= dropped;
		priv->journal_start += dropped;
	}
	CL_PUSH(priv->journal, node);
	ledger->nodes.at[node].slack.stamp = 0;
	ledger->nodes.at[node].changed = ledger->version;
}

bool
cl_changed_nodes(const cl_ledger *ledger, uint64_t *seen, cl_ids *changed)
{
	const struct cl_ledger_private *priv = ledger->priv;
	uint64_t from = *seen;

	*seen = priv->journal_start + priv->journal.count;
	if (!CL_CACHING || from < priv->journal_start || *seen - from > ledger->node_count)
		return false;
	changed->count = *seen - from;
	changed->at = changed->count ? priv->journal.at + (from - priv->journal_start) : NULL;
	return true;
}

bool
cl_settled_changes(const cl_ledger *ledger, uint64_t *seen, cl_alloc_changes *changes)
{
	const struct cl_ledger_private *priv = ledger->priv;
	uint64_t from = *seen;

	*seen = priv->changes_start +
	        (cl_is_settled(ledger) ? priv->changes.count : priv->settled_changes);
	if (!CL_CACHING || from < priv->changes_start || *seen - from > ledger->node_count)
		return false;
	changes->count = *seen - from;
	changes->at = changes->count ? priv->changes.at + (from - priv->changes_start) : NULL;
	return true;
}

void
cl_watch_allocs(cl_ledger *ledger, cl_alloc_watcher *watcher, void *context)
{
	ledger->priv->watcher = watcher;
	ledger->priv->watcher_context = context;
}

static CL_INLINE void
count_plan(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	struct cl_node_state *node = &ledger->nodes.at[alloc->node];

	ledger->last_plan =
		ledger->planned ? CL_MAX(ledger->last_plan, alloc->when.start) : alloc->when.start;
	node->planned_until =
		node->planned ? CL_MAX(node->planned_until, alloc->when.end) : alloc->when.end;
	ledger->planned += (size_t)sign;
	node->planned += sign;
	cl_bit_put(ledger->planned_nodes.at, alloc->node, node->planned);
	if (ledger->outlines_plans)
		cl_full_plans_apply(ledger, alloc, sign);
}

/* Every counter that follows the allocations. */
static CL_INLINE void
apply(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	const struct cl_job *job = cl_job_at(ledger, alloc->job);

	ledger->version++;
	if (ledger->accounts->built)
		cl_accounts_apply(ledger, alloc, sign);
	if (alloc->node == CL_NONE)
		return;
	if (ledger->priv->watcher)
		ledger->priv->watcher(ledger->priv->watcher_context, alloc, sign);
	if (alloc->planned) {
		count_plan(ledger, alloc, sign);
	} else {
		cl_columns_apply(ledger, alloc, sign);
		cl_weights_apply(ledger, alloc, sign);
		note_change(ledger, alloc->node);
	}
	if (ledger->nodes.at[alloc->node].timeline)
		cl_timeline_apply(ledger, alloc, sign);
	if (alloc->grants)
		cl_holdings_apply(ledger, alloc, sign);
	if (alloc->when.end != CL_FOREVER)
		ledger->ending += (size_t)sign;
	if (job->constraints->exclusive)
		ledger->exclusive += (size_t)sign;
	if (cl_device_use(job->request) > CL_WHOLE_DEVICES)
		ledger->shared_devices += (size_t)sign;
	if (ledger->counters->active || job->constraints->near.count ||
	    job->constraints->apart.count)
		cl_counters_apply(ledger, alloc, sign);
}

cl_id
cl_link_alloc(cl_ledger *ledger, const struct cl_alloc *wanted)
{
	cl_id_vec *unused = &ledger->priv->free_allocs;
	cl_id id = unused->count ? unused->at[--unused->count] : (cl_id)ledger->allocs.count;

	CL_EXTEND(ledger->allocs, (size_t)id + 1);
	struct cl_alloc *alloc = &ledger->allocs.at[id];

	*alloc = *wanted;
	alloc->next_of_job = ledger->first_alloc.at[alloc->job];
	ledger->first_alloc.at[alloc->job] = id;
	alloc->previous_on_node = alloc->next_on_node = CL_NONE;
	if (alloc->node != CL_NONE) {
		struct cl_node_state *node = &ledger->nodes.at[alloc->node];
		cl_id *first = &node->first_alloc;

		if (*first == CL_NONE)
			node->held_until = INT64_MIN;
		if (!alloc->planned)
			node->held_until = CL_MAX(node->held_until, alloc->when.end);
		alloc->next_on_node = *first;
		if (*first != CL_NONE)
			ledger->allocs.at[*first].previous_on_node = id;
		*first = id;
	}
	if (!alloc->planned && alloc->pays_node && cl_may_outrun(cl_job_at(ledger, alloc->job)))
		cl_heap_push(&ledger->priv->estimates,
		             (struct cl_heap_item){ .key = alloc->when.end, .id = alloc->job });
	if (alloc->leaving)
		cl_list_job(ledger->priv, &ledger->priv->leaving, CL_LEAVING, alloc->job);
	apply(ledger, alloc, 1);
	return id;
}

void
cl_unlink_alloc(cl_ledger *ledger, cl_id id)
{
	struct cl_alloc *allocs = ledger->allocs.at, *alloc = &allocs[id];
	cl_id *link = &ledger->first_alloc.at[alloc->job];

	apply(ledger, alloc, -1);
	while (*link != id)
		link = &allocs[*link].next_of_job;
	*link = alloc->next_of_job;
	if (alloc->next_on_node != CL_NONE)
		allocs[alloc->next_on_node].previous_on_node = alloc->previous_on_node;
	if (alloc->previous_on_node != CL_NONE)
		allocs[alloc->previous_on_node].next_on_node = alloc->next_on_node;
	else if (alloc->node != CL_NONE)
		ledger->nodes.at[alloc->node].first_alloc = alloc->next_on_node;
	alloc->job = CL_NONE;
	CL_PUSH(ledger->priv->free_allocs, id);
}

const struct cl_alloc *
cl_alloc_on(const cl_ledger *ledger, cl_id job, cl_id node, bool planned)
{
	const struct cl_alloc *own = cl_alloc_at(ledger, ledger->first_alloc.at[job]);

	/* Either list may be long. Walked side by side, the shorter proves that there is none. */
	for (cl_id id = ledger->nodes.at[node].first_alloc; own && id != CL_NONE;) {
		const struct cl_alloc *alloc = cl_alloc_at(ledger, id);

		if (alloc->job == job && alloc->planned == planned)
			return alloc;
		if (own->node != node || own->planned != planned)
			own = cl_alloc_at(ledger, own->next_of_job);
		id = alloc->next_on_node;
	}
	return NULL;
}

/* Returns the job's flags as they were. */
static uint8_t
mark_for_export(cl_ledger *ledger, const struct cl_alloc *alloc)
{
	uint8_t *flags = &ledger->priv->flags.at[alloc->job], before = *flags;

	if (alloc->node != CL_NONE)
		*flags |= alloc->planned ? CL_NEW_PLAN : CL_NEW_PLACEMENT;
	return before;
}

static CL_INLINE cl_id
take_logged(cl_ledger *ledger, const struct cl_alloc *alloc)
{
	uint8_t flags = mark_for_export(ledger, alloc);
	cl_id id = cl_link_alloc(ledger, alloc);

	CL_PUSH(ledger->priv->changes, (struct cl_alloc_change){ alloc->node, alloc->job });
	*(cl_is_settled(ledger) ? &ledger->settled_takes : &ledger->priv->trial_takes) +=
		alloc->node != CL_NONE;
	if (ledger->trials)
		cl_log(ledger, (struct cl_undo){ id, CL_UNDO_TAKE, flags }, NULL, 0);
	return id;
}

static void
release_logged(cl_ledger *ledger, cl_id id)
{
	const struct cl_alloc *alloc = cl_alloc_at(ledger, id);
	uint8_t flags = mark_for_export(ledger, alloc);

	CL_PUSH(ledger->priv->changes, (struct cl_alloc_change){ alloc->node, CL_NONE });
	if (ledger->trials)
		cl_log(ledger, (struct cl_undo){ id, CL_UNDO_RELEASE, flags }, alloc,
		       sizeof(*alloc));
	cl_unlink_alloc(ledger, id);
}

cl_id
cl_take(cl_ledger *ledger, const struct cl_alloc *wanted)
{
	struct cl_alloc alloc = *wanted;

	alloc.pays_node =
		alloc.node != CL_NONE && !cl_alloc_on(ledger, alloc.job, alloc.node, alloc.planned);
	return take_logged(ledger, &alloc);
}

void
cl_release(cl_ledger *ledger, cl_id id)
{
	struct cl_alloc gone = *cl_alloc_at(ledger, id);

	release_logged(ledger, id);
	const struct cl_alloc *other =
		gone.pays_node ? cl_alloc_on(ledger, gone.job, gone.node, gone.planned) : NULL;

	if (!other)
		return;
	struct cl_alloc heir = *other;

	heir.pays_node = true;
	release_logged(ledger, cl_alloc_id(ledger, other));
	take_logged(ledger, &heir);
}

void
cl_release_tasks(cl_ledger *ledger, cl_id id, int32_t tasks)
{
	struct cl_alloc rest = *cl_alloc_at(ledger, id);

	if (tasks >= rest.tasks) {
		cl_release(ledger, id);
		return;
	}
	release_logged(ledger, id);
	rest.tasks -= tasks;
	rest.devices =
		cl_devices_kept(cl_job_at(ledger, rest.job)->request, rest.devices, rest.tasks);
	take_logged(ledger, &rest);
}

void
cl_release_job(cl_ledger *ledger, cl_id job, bool planned)
{
	for (cl_id id = ledger->first_alloc.at[job], next; id != CL_NONE; id = next) {
		next = ledger->allocs.at[id].next_of_job;
		if (ledger->allocs.at[id].planned == planned)
			release_logged(ledger, id);
	}
}

int64_t
cl_held_tasks(const cl_ledger *ledger, cl_id job, bool planned)
{
	int64_t tasks = 0;

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->planned == planned && alloc->node != CL_NONE && !alloc->leaving)
			tasks += alloc->tasks;
	return tasks;
}
