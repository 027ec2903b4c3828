/* Opening and closing the ledger, and changes to its records. */
#include "ledger/ledger.h"

#include "ledger/accounts.h"
#include "ledger/domain_counts.h"
#include "ledger/holdings.h"
#include "ledger/private.h"

cl_ledger *
cl_ledger_open(struct cl_model *model, cl_time now)
{
	cl_ledger *ledger = cl_calloc(1, sizeof(*ledger));

	ledger->model = model;
	ledger->now = now;
	ledger->version = ledger->epoch = 1;
	ledger->priv = cl_calloc(1, sizeof(*ledger->priv));
	ledger->priv->journal_start = ledger->priv->changes_start = 1;
	ledger->holdings = cl_calloc(1, sizeof(*ledger->holdings));
	cl_columns_build(ledger);
	cl_node_sets_reset(ledger);
	cl_counters_open(ledger);
	cl_count_jobs(ledger);
	cl_accounts_open(ledger);
	return ledger;
}

static void
free_private(struct cl_ledger_private *priv)
{
	cl_queue_free(&priv->queue);
	CL_FREE_ALL(priv->undo.at, priv->saved.at, priv->free_allocs.at, priv->flags.at,
	            priv->touched.at, priv->planning.at, priv->leaving.at, priv->suspended.at,
	            priv->plans.at, priv->journal.at, priv->changes.at, priv->entries.at,
	            priv->estimates.at, priv->calendar.live.at);
	cl_map_free(&priv->latest_runs);
	cl_arena_free(&priv->arena);
	free(priv);
}

void
cl_ledger_close(cl_ledger *ledger)
{
	if (!ledger)
		return;
	cl_accounts_close(ledger);
	cl_counters_close(ledger);
	cl_node_sets_close(ledger);
	cl_holdings_close(ledger);
	cl_columns_free(ledger);
	CL_EACH (weights, ledger->priv->weights)
		free(weights->sums.at);
	free(ledger->priv->weights.at);
	free_private(ledger->priv);
	CL_FREE_ALL(ledger->columns.at, ledger->needs.at, ledger->skip_hints.at,
	            ledger->rules_in_play.at, ledger->planned_nodes.at, ledger->nodes.at,
	            ledger->allocs.at, ledger->first_alloc.at, ledger);
}

void
cl_count_jobs(cl_ledger *ledger)
{
	size_t count = ledger->model->jobs.count;

	CL_EXTEND(ledger->priv->flags, count);
	CL_EXTEND(ledger->priv->queue.flags, count);
	CL_RESERVE(ledger->first_alloc, count);
	while (ledger->first_alloc.count < count)
		ledger->first_alloc.at[ledger->first_alloc.count++] = CL_NONE;
}

void
cl_advance(cl_ledger *ledger, cl_time now)
{
	ledger->now = now;
	ledger->version++;
	cl_slip_missed_plans(ledger);
	if (ledger->priv->estimates.count)
		cl_correct_estimates(ledger);
	cl_forget_changes(ledger->priv);
	if (!CL_CACHING)
		cl_accounts_forget(ledger);
}

struct cl_job *
cl_edit_job(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = &ledger->model->jobs.at[id];
	struct cl_queue_state *queue = &ledger->priv->queue;

	if (ledger->trials)
		cl_log(ledger, (struct cl_undo){ .kind = CL_UNDO_JOB, .id = id }, job,
		       sizeof(*job));
	if (queue->flags.at[id] & CL_ASLEEP)
		CL_PUSH(queue->stirred_sleepers, id);
	queue->has_unlike_followers |= queue->flags.at[id] & CL_FOLLOWS;
	queue->flags.at[id] |= CL_STIRRED;
	cl_wipe_skip_hint(ledger, id);
	cl_list_job(ledger->priv, &ledger->priv->touched, CL_TOUCHED, id);
	return job;
}

struct cl_extra *
cl_edit_extra(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = cl_edit_job(ledger, id);

	if (job->owns_extra)
		cl_log(ledger, (struct cl_undo){ .kind = CL_UNDO_EXTRA, .id = id }, job->extra,
		       sizeof(*job->extra));
	return cl_job_extra(ledger->model, job);
}

void
cl_set_node(cl_ledger *ledger, cl_id id, const struct cl_node *changed)
{
	struct cl_node *node = &ledger->model->nodes.at[id];

	cl_log(ledger, (struct cl_undo){ .kind = CL_UNDO_NODE, .id = id }, node, sizeof(*node));
	*node = *changed;
	cl_node_changed(ledger, id);
}

void
cl_set_tenant(cl_ledger *ledger, cl_id id, const struct cl_tenant *changed)
{
	struct cl_tenant *tenant = &ledger->model->tenants.at[id];

	cl_log(ledger, (struct cl_undo){ .kind = CL_UNDO_TENANT, .id = id }, tenant,
	       sizeof(*tenant));
	*tenant = *changed;
	cl_policy_changed(ledger);
}

void
cl_set_limit(cl_ledger *ledger, cl_id id, const struct cl_limit *changed)
{
	struct cl_limit *limit = &ledger->model->limits.at[id];

	cl_log(ledger, (struct cl_undo){ .kind = CL_UNDO_LIMIT, .id = id }, limit, sizeof(*limit));
	*limit = *changed;
	cl_policy_changed(ledger);
}

/* A record is added as removed and then restored, so that undo needs no case for it. */
cl_id
cl_add_node(cl_ledger *ledger, const struct cl_node *node)
{
	struct cl_node added = *node, absent = *node;
	cl_id id = cl_model_find(ledger->model, CL_KIND_NODE, node->name);

	absent.removed = true;
	if (id == CL_NONE)
		id = cl_model_add_node(ledger->model, &absent);
	else if (!cl_node_at(ledger, id)->removed)
		return CL_NONE;
	cl_set_node(ledger, id, &added);
	return id;
}

cl_id
cl_add_job(cl_ledger *ledger, const struct cl_job *job)
{
	struct cl_job added = *job, absent = *job;
	cl_id id = cl_model_find(ledger->model, CL_KIND_JOB, job->name);

	absent.removed = true;
	if (id == CL_NONE)
		id = cl_model_add_job(ledger->model, &absent);
	else if (!cl_job_at(ledger, id)->removed || cl_job_at(ledger, id)->gang != job->gang)
		return CL_NONE;
	cl_count_jobs(ledger);
	*cl_edit_job(ledger, id) = added;
	ledger->priv->flags.at[id] &= (uint8_t)~CL_ENTERED;
	cl_enter(ledger, id);
	return id;
}
