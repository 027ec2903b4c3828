/* The one undo log. */
#include <string.h>

#include "ledger/accounts.h"
#include "ledger/books.h"
#include "ledger/queue.h"

void
cl_log(cl_ledger *ledger, struct cl_undo entry, const void *value, size_t size)
{
	struct cl_books *books = ledger->books;

	if (!ledger->trials)
		return;
	CL_PUSH(books->undo, entry);
	if (!size)
		return;
	CL_RESERVE(books->saved, books->saved.count + size);
	memcpy(books->saved.at + books->saved.count, value, size);
	books->saved.count += size;
}

static void
restore(struct cl_books *books, void *value, size_t size)
{
	books->saved.count -= size;
	memcpy(value, books->saved.at + books->saved.count, size);
}

static void
restore_export_flags(struct cl_books *books, cl_id job, uint8_t before)
{
	const uint8_t mask = CL_NEW_PLACEMENT | CL_NEW_PLAN;

	books->flags.at[job] = (uint8_t)((books->flags.at[job] & ~mask) | (before & mask));
}

static void
undo_job(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = &ledger->model->jobs.at[id];
	struct cl_job later = *job;

	restore(ledger->books, job, sizeof(*job));
	cl_wipe_gate(ledger, id);
	if (later.removed != job->removed || cl_is_finished(&later) != cl_is_finished(job))
		cl_accounts_job(ledger, id);
	if (later.removed != job->removed || later.rank != job->rank ||
	    later.priority != job->priority || later.submit != job->submit ||
	    (later.state <= CL_ASSIGNED) != (job->state <= CL_ASSIGNED))
		cl_queue_changed(ledger, id);
}

static void
undo(cl_ledger *ledger, struct cl_undo entry)
{
	struct cl_books *books = ledger->books;
	struct cl_model *model = ledger->model;
	struct cl_hold hold;

	switch ((enum cl_undo_kind)entry.kind) {
	case CL_UNDO_TAKE:
		books->trial_takes -= ledger->holds.at[entry.id].node != CL_NONE;
		restore_export_flags(books, ledger->holds.at[entry.id].job, entry.flags);
		cl_unlink_hold(ledger, entry.id);
		break;
	case CL_UNDO_RELEASE:
		restore(books, &hold, sizeof(hold));
		books->trial_releases -= hold.node != CL_NONE;
		cl_link_hold(ledger, &hold);
		restore_export_flags(books, hold.job, entry.flags);
		break;
	case CL_UNDO_JOB:
		undo_job(ledger, entry.id);
		break;
	case CL_UNDO_RARE:
		restore(books, cl_job_rare(model, &model->jobs.at[entry.id]),
		        sizeof(struct cl_rare));
		break;
	case CL_UNDO_NODE:
		restore(books, &model->nodes.at[entry.id], sizeof(struct cl_node));
		cl_node_changed(ledger, entry.id);
		break;
	case CL_UNDO_TENANT:
		restore(books, &model->tenants.at[entry.id], sizeof(struct cl_tenant));
		cl_policy_changed(ledger);
		break;
	case CL_UNDO_LIMIT:
		restore(books, &model->limits.at[entry.id], sizeof(struct cl_limit));
		cl_policy_changed(ledger);
		break;
	}
}

cl_mark
cl_trial(cl_ledger *ledger)
{
	ledger->trials++;
	return ledger->books->undo.count;
}

void
cl_rollback(cl_ledger *ledger, cl_mark mark)
{
	struct cl_books *books = ledger->books;

	while (books->undo.count > mark)
		undo(ledger, books->undo.at[--books->undo.count]);
	ledger->trials--;
}

void
cl_keep(cl_ledger *ledger, cl_mark mark)
{
	struct cl_books *books = ledger->books;

	if (--ledger->trials)
		return;
	books->undo.count = mark;
	books->saved.count = 0;
	ledger->settled_takes += books->trial_takes;
	ledger->settled_releases += books->trial_releases;
	books->trial_takes = books->trial_releases = 0;
}
