/* The one undo log. */
#include "ledger/accounts.h"
#include "ledger/holdings.h"
#include "ledger/private.h"

static void
restore(struct cl_ledger_private *priv, void *value, size_t size)
{
	priv->saved.count -= size;
	memcpy(value, priv->saved.at + priv->saved.count, size);
}

static void
restore_export_flags(struct cl_ledger_private *priv, cl_id job, uint8_t before)
{
	const uint8_t mask = CL_NEW_PLACEMENT | CL_NEW_PLAN;

	priv->flags.at[job] = (uint8_t)((priv->flags.at[job] & ~mask) | (before & mask));
}

/* There is none if a new epoch has emptied the list. */
static void
drop_change(struct cl_ledger_private *priv)
{
	priv->changes.count -= priv->changes.count > 0;
}

static void
undo_job(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = &ledger->model->jobs.at[id];
	struct cl_job later = *job;

	restore(ledger->priv, job, sizeof(*job));
	cl_wipe_skip_hint(ledger, id);
	if (later.removed != job->removed || cl_is_finished(&later) != cl_is_finished(job) ||
	    later.request != job->request || later.owner != job->owner || later.tasks != job->tasks)
		cl_accounts_job(ledger, id);
	if (later.removed != job->removed || later.rank != job->rank ||
	    cl_queue_priority(&later) != cl_queue_priority(job) || later.submit != job->submit ||
	    (later.state <= CL_ASSIGNED) != (job->state <= CL_ASSIGNED))
		cl_queue_changed(ledger, id);
}

static void
undo(cl_ledger *ledger, struct cl_undo entry)
{
	struct cl_ledger_private *priv = ledger->priv;
	struct cl_model *model = ledger->model;
	struct cl_alloc alloc;

	switch ((enum cl_undo_kind)entry.kind) {
	case CL_UNDO_TAKE:
		drop_change(priv);
		priv->trial_takes -= ledger->allocs.at[entry.id].node != CL_NONE;
		restore_export_flags(priv, ledger->allocs.at[entry.id].job, entry.flags);
		cl_unlink_alloc(ledger, entry.id);
		break;
	case CL_UNDO_RELEASE:
		restore(priv, &alloc, sizeof(alloc));
		drop_change(priv);
		cl_link_alloc(ledger, &alloc);
		restore_export_flags(priv, alloc.job, entry.flags);
		break;
	case CL_UNDO_JOB:
		undo_job(ledger, entry.id);
		break;
	case CL_UNDO_EXTRA:
		restore(priv, cl_job_extra(model, &model->jobs.at[entry.id]),
		        sizeof(struct cl_extra));
		break;
	case CL_UNDO_NODE:
		restore(priv, &model->nodes.at[entry.id], sizeof(struct cl_node));
		cl_node_changed(ledger, entry.id);
		break;
	case CL_UNDO_TENANT:
		restore(priv, &model->tenants.at[entry.id], sizeof(struct cl_tenant));
		cl_policy_changed(ledger);
		break;
	case CL_UNDO_BINDING:
		cl_unbind_volume(ledger, entry.id);
		break;
	case CL_UNDO_LIMIT:
		restore(priv, &model->limits.at[entry.id], sizeof(struct cl_limit));
		cl_policy_changed(ledger);
		break;
	}
}

cl_mark
cl_trial(cl_ledger *ledger)
{
	if (cl_is_settled(ledger))
		ledger->priv->settled_changes = ledger->priv->changes.count;
	ledger->trials++;
	return ledger->priv->undo.count;
}

void
cl_rollback(cl_ledger *ledger, cl_mark mark)
{
	struct cl_ledger_private *priv = ledger->priv;

	while (priv->undo.count > mark)
		undo(ledger, priv->undo.at[--priv->undo.count]);
	ledger->trials--;
}

void
cl_keep(cl_ledger *ledger, cl_mark mark)
{
	struct cl_ledger_private *priv = ledger->priv;

	ledger->trials--;
	if (!cl_is_settled(ledger))
		return;
	ledger->settled_takes += priv->trial_takes;
	priv->trial_takes = 0;
	if (ledger->trials)
		return;
	priv->undo.count = mark;
	priv->saved.count = 0;
}

cl_mark
cl_dry_run(cl_ledger *ledger)
{
	cl_mark mark = cl_trial(ledger);

	ledger->dry_runs++;
	return mark;
}

void
cl_end_dry_run(cl_ledger *ledger, cl_mark mark)
{
	ledger->dry_runs--;
	cl_rollback(ledger, mark);
	ledger->priv->trial_takes = 0;
	cl_forget_changes(ledger->priv);
}
