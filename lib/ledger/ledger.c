/* Opening and closing the ledger, and changes to its records. */
#include "ledger/ledger.h"

#include "ledger/accounts.h"
#include "ledger/books.h"
#include "ledger/tally.h"

cl_ledger *
cl_ledger_open(struct cl_model *model, cl_time now)
{
	cl_ledger *ledger = cl_alloc(1, sizeof(*ledger));

	ledger->model = model;
	ledger->now = now;
	ledger->version = ledger->releases = ledger->epoch = 1;
	ledger->books = cl_alloc(1, sizeof(*ledger->books));
	ledger->books->journal_start = 1;
	cl_columns_build(ledger);
	cl_node_sets_reset(ledger);
	cl_tallies_open(ledger);
	cl_count_jobs(ledger);
	cl_accounts_open(ledger);
	return ledger;
}

static void
free_books(struct cl_books *books)
{
	cl_queue_free(&books->queue);
	free(books->undo.at);
	free(books->saved.at);
	free(books->free_holds.at);
	free(books->flags.at);
	free(books->touched.at);
	free(books->planning.at);
	free(books->leaving.at);
	free(books->plans.at);
	free(books->journal.at);
	free(books->spots.at);
	cl_arena_free(&books->arena);
	free(books);
}

void
cl_ledger_close(cl_ledger *ledger)
{
	if (!ledger)
		return;
	cl_accounts_close(ledger);
	cl_tallies_close(ledger);
	cl_node_sets_close(ledger);
	cl_columns_free(ledger);
	cl_unstated_drop(ledger);
	free_books(ledger->books);
	free(ledger->columns.at);
	free(ledger->needs.at);
	free(ledger->gates.at);
	free(ledger->rules_in_play.at);
	free(ledger->planned_nodes.at);
	free(ledger->nodes.at);
	free(ledger->holds.at);
	free(ledger->first_hold.at);
	free(ledger);
}

void
cl_count_jobs(cl_ledger *ledger)
{
	size_t count = ledger->model->jobs.count;

	CL_EXTEND(ledger->books->flags, count);
	CL_RESERVE(ledger->first_hold, count);
	while (ledger->first_hold.count < count)
		ledger->first_hold.at[ledger->first_hold.count++] = CL_NONE;
}

void
cl_advance(cl_ledger *ledger, cl_time now)
{
	ledger->now = now;
	ledger->version++;
	ledger->releases++;
	ledger->settled_releases++;
}

struct cl_job *
cl_edit_job(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = &ledger->model->jobs.at[id];

	if (ledger->trials)
		cl_log(ledger, (struct cl_undo){ .kind = CL_UNDO_JOB, .id = id }, job,
		       sizeof(*job));
	cl_wipe_gate(ledger, id);
	cl_enrol(ledger->books, &ledger->books->touched, CL_TOUCHED, id);
	return job;
}

struct cl_rare *
cl_edit_rare(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = cl_edit_job(ledger, id);

	if (job->owns_rare)
		cl_log(ledger, (struct cl_undo){ .kind = CL_UNDO_RARE, .id = id }, job->rare,
		       sizeof(*job->rare));
	return cl_job_rare(ledger->model, job);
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
	ledger->books->flags.at[id] &= (uint8_t)~CL_ENTERED;
	cl_enter(ledger, id);
	return id;
}
