/* The steps that every change takes: apply edits on trial, and see whether the job starts. */
#include "tools/why/repair.h"

#include <string.h>

struct cl_draft
cl_begin_draft(struct cl_repair *repair)
{
	return (struct cl_draft){ cl_trial(repair->ledger), repair->edit.count,
		                  repair->text.count };
}

void
cl_discard_draft(struct cl_repair *repair, struct cl_draft draft)
{
	cl_rollback(repair->ledger, draft.mark);
	repair->edit.count = draft.edit;
	repair->editor.idle = false;
	repair->editor.copies = 0;
	if (repair->text.at)
		cl_text_end_at(&repair->text, repair->text.at + draft.text);
}

/* The placer cannot waive resources. Without them it is enough that each member has some node. */
static bool
could_start_with_room(struct cl_repair *repair, cl_rule_set waived)
{
	const cl_rule_set allowances = CL_RULE_BIT(CL_RULE_LIMIT) | CL_RULE_BIT(CL_RULE_QUOTA);
	cl_ledger *ledger = repair->ledger;
	cl_causes causes = { 0 };
	bool possible = true;

	if (~waived & allowances)
		cl_find_shortfalls(repair, ~waived & allowances, 0, &causes);
	for (size_t i = 0; possible && i < repair->members.count; i++) {
		cl_id job = repair->members.at[i], node;
		struct cl_ask ask;

		cl_ask_open(&ask, ledger, job, cl_window_now(ledger, job),
		            waived | allowances | (i ? CL_RULE_BIT(CL_RULE_NEAR) : 0));
		node = cl_bit_next(ask.allowed->bits, ledger->words, 0);
		while (node != CL_NONE && !cl_node_room(&ask, node, 1, NULL))
			node = cl_bit_next(ask.allowed->bits, ledger->words, (size_t)node + 1);
		possible = !causes.count && node != CL_NONE && cl_job_room(&ask, 1, NULL);
	}
	CL_VEC_FREE(causes);
	return possible;
}

bool
cl_could_start(struct cl_repair *repair, cl_rule_set waived)
{
	bool in_gang = cl_job_at(repair->ledger, repair->job)->gang != CL_NONE;
	struct cl_how how = { .least = !in_gang, .waived = waived };

	if (waived & CL_RULE_BIT(CL_RULE_RESOURCES))
		return could_start_with_room(repair, waived);
	if (!in_gang)
		return cl_would_place(repair->doctor->placer, repair->job, &how) == CL_YES;
	/* A gang can start without one of its members. */
	cl_mark mark = cl_trial(repair->ledger);

	cl_place(repair->doctor->placer, repair->job, &how);
	bool started = cl_job_at(repair->ledger, repair->job)->state == CL_ASSIGNED;

	cl_rollback(repair->ledger, mark);
	return started;
}

bool
cl_keep_if_it_works(struct cl_repair *repair, struct cl_draft draft, cl_rule_set waived)
{
	bool works = repair->edit.count > draft.edit && !repair->editor.idle &&
	             cl_could_start(repair, waived);

	if (works)
		cl_keep(repair->ledger, draft.mark);
	else
		cl_discard_draft(repair, draft);
	return works;
}

/* Frees the value. */
static bool
apply_text(struct cl_repair *repair, const char *option, struct cl_text *value)
{
	const char *kept = cl_name(cl_intern(cl_text_string(value)));
	struct cl_error err;

	cl_text_free(value);
	if (cl_edit(&repair->editor, option + strlen("--"), kept, &err) < 0)
		return false;
	CL_PUSH(repair->edit, option);
	CL_PUSH(repair->edit, kept);
	return true;
}

bool
cl_apply(struct cl_repair *repair, const char *option, const char *format, ...)
{
	struct cl_text value = { 0 };
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&value, format, arguments);
	va_end(arguments);
	return apply_text(repair, option, &value);
}

bool
cl_apply_to(struct cl_repair *repair, const char *option, enum cl_kind kind, cl_ids ids)
{
	struct cl_text value = { 0 };

	if (!ids.count)
		return false;
	cl_text_choice(&value, repair->ledger, kind, ids);
	if (!apply_text(repair, option, &value))
		return false;
	if (kind == CL_KIND_JOB && ids.count == 1 && ids.at[0] == repair->job &&
	    cl_job_at(repair->ledger, repair->job)->gang == CL_NONE)
		repair->edit.at[repair->edit.count - 1] = NULL;
	return true;
}

bool
cl_choose_members(struct cl_repair *repair, cl_ids members)
{
	return cl_apply_to(repair, "--jobs", CL_KIND_JOB, members);
}

int64_t
cl_tasks_like_lead(const struct cl_repair *repair, cl_id_vec *alike)
{
	const struct cl_job *lead = cl_job_at(repair->ledger, repair->lead);
	int64_t tasks = 0;

	CL_EACH (id, repair->members) {
		const struct cl_job *job = cl_job_at(repair->ledger, *id);
		int32_t least = cl_job_least(repair->ledger->model, job);

		if (job->size != lead->size)
			continue;
		tasks += least ? least : job->tasks;
		if (alike)
			CL_PUSH(*alike, *id);
	}
	if (lead->gang != CL_NONE && !cl_job_least(repair->ledger->model, lead) &&
	    repair->ledger->model->gangs.at[lead->gang].min != CL_UNSET)
		tasks = CL_MIN(tasks, repair->ledger->model->gangs.at[lead->gang].min);
	return CL_MAX(tasks, 1);
}
