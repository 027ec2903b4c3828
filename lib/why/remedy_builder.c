/* The steps that every change takes: apply edits on trial, and see whether the job starts. */
#include "why/remedy_builder.h"

enum { TRIAL_STEPS = 4000 };

struct cl_trial
cl_begin_trial(struct cl_remedy_builder *builder)
{
	return (struct cl_trial){ cl_trial(builder->ledger), builder->edit.count,
		                  builder->text.count };
}

void
cl_discard_trial(struct cl_remedy_builder *builder, struct cl_trial trial)
{
	cl_rollback(builder->ledger, trial.mark);
	builder->edit.count = trial.edit;
	builder->editor.idle = false;
	builder->editor.copies = 0;
	if (builder->text.at)
		cl_text_end_at(&builder->text, builder->text.at + trial.text);
}

uint64_t *
cl_nodes_open_to(const struct cl_query *query)
{
	uint64_t *nodes = cl_no_nodes(query->ledger);

	cl_bits_or(nodes, query->allowed->bits, query->ledger->words);
	cl_narrow(query, query->rules & CL_NODE_RULES, nodes);
	return nodes;
}

static bool
has_open_node(const struct cl_query *query)
{
	cl_id node = cl_bit_next(query->allowed->bits, query->ledger->words, 0);

	if (node == CL_NONE || cl_node_max_tasks(query, node, 1, NULL))
		return node != CL_NONE;
	uint64_t *open = cl_nodes_open_to(query);

	node = cl_bit_next(open, query->ledger->words, 0);
	free(open);
	return node != CL_NONE;
}

/* The placer cannot waive resources. Without them it is enough that each member has some node. */
static bool
could_start_with_room(struct cl_remedy_builder *builder, cl_rule_set waived)
{
	const cl_rule_set quotas_and_limits =
		CL_RULE_BIT(CL_RULE_LIMIT) | CL_RULE_BIT(CL_RULE_QUOTA);
	cl_ledger *ledger = builder->ledger;
	cl_causes causes = { 0 };
	bool possible = true;

	if (~waived & quotas_and_limits)
		cl_find_shortfalls(builder, ~waived & quotas_and_limits, 0, &causes);
	for (size_t i = 0; possible && i < builder->members.count; i++) {
		cl_id job = builder->members.at[i];
		struct cl_query query;

		cl_query_open(&query, ledger, job, cl_window_now(ledger, job),
		              waived | quotas_and_limits | (i ? CL_RULE_BIT(CL_RULE_NEAR) : 0));
		possible =
			!causes.count && has_open_node(&query) && cl_job_max_tasks(&query, 1, NULL);
	}
	CL_VEC_FREE(causes);
	return possible;
}

bool
cl_could_start(struct cl_remedy_builder *builder, cl_rule_set waived)
{
	bool in_gang = cl_job_at(builder->ledger, builder->job)->gang != CL_NONE;
	/* One job takes hundreds of trials, most of which fail, so each search is kept short. */
	struct cl_how how = { .least = !in_gang, .waived = waived, .steps = TRIAL_STEPS };

	if (waived & CL_RULE_BIT(CL_RULE_RESOURCES))
		return could_start_with_room(builder, waived);
	if (!in_gang)
		return cl_would_place(builder->search->placer, builder->job, &how) == CL_YES;
	/* A gang can start without one of its members. */
	cl_mark mark = cl_trial(builder->ledger);

	cl_place(builder->search->placer, builder->job, &how);
	bool started = cl_job_at(builder->ledger, builder->job)->state == CL_ASSIGNED;

	cl_rollback(builder->ledger, mark);
	return started;
}

bool
cl_keep_if_it_works(struct cl_remedy_builder *builder, struct cl_trial trial, cl_rule_set waived)
{
	bool works = builder->edit.count > trial.edit && !builder->editor.idle &&
	             cl_could_start(builder, waived);

	if (works)
		cl_keep(builder->ledger, trial.mark);
	else
		cl_discard_trial(builder, trial);
	return works;
}

/* Frees the value. */
static bool
apply_text(struct cl_remedy_builder *builder, const char *option, struct cl_text *value)
{
	const char *kept = cl_name(cl_intern(cl_text_string(value)));
	struct cl_error err;

	cl_text_free(value);
	if (cl_edit(&builder->editor, option + strlen("--"), kept, &err) < 0)
		return false;
	CL_PUSH(builder->edit, option);
	CL_PUSH(builder->edit, kept);
	return true;
}

bool
cl_apply(struct cl_remedy_builder *builder, const char *option, const char *format, ...)
{
	struct cl_text value = { 0 };
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&value, format, arguments);
	va_end(arguments);
	return apply_text(builder, option, &value);
}

bool
cl_apply_to(struct cl_remedy_builder *builder, const char *option, enum cl_kind kind, cl_ids ids)
{
	struct cl_text value = { 0 };

	if (!ids.count)
		return false;
	cl_text_choice(&value, builder->ledger, kind, ids);
	if (!apply_text(builder, option, &value))
		return false;
	if (kind == CL_KIND_JOB && ids.count == 1 && ids.at[0] == builder->job &&
	    cl_job_at(builder->ledger, builder->job)->gang == CL_NONE)
		builder->edit.at[builder->edit.count - 1] = NULL;
	return true;
}

bool
cl_choose_members(struct cl_remedy_builder *builder, cl_ids members)
{
	return cl_apply_to(builder, "--jobs", CL_KIND_JOB, members);
}

int64_t
cl_tasks_like_lead(const struct cl_remedy_builder *builder, cl_id_vec *alike)
{
	const struct cl_job *lead = cl_job_at(builder->ledger, builder->lead);
	int64_t tasks = 0;

	CL_EACH (id, builder->members) {
		const struct cl_job *job = cl_job_at(builder->ledger, *id);
		int32_t least = cl_job_least(builder->ledger->model, job);

		if (job->request != lead->request)
			continue;
		tasks += least ? least : job->tasks;
		if (alike)
			CL_PUSH(*alike, *id);
	}
	if (lead->gang != CL_NONE && !cl_job_least(builder->ledger->model, lead) &&
	    builder->ledger->model->gangs.at[lead->gang].min != CL_UNSET)
		tasks = CL_MIN(tasks, builder->ledger->model->gangs.at[lead->gang].min);
	return CL_MAX(tasks, 1);
}

/* The kind of record that an option names, or CL_KINDS. */
static enum cl_kind
kind_named_by(const char *option)
{
	static const char *const options[CL_KINDS] = {
		[CL_KIND_JOB] = " --jobs --release --finish ",
		[CL_KIND_NODE] = " --nodes --uncordon --restore ",
		[CL_KIND_TENANT] = " --tenant ",
		[CL_KIND_LIMIT] = " --limit ",
		[CL_KIND_OFFER] = " --add ",
	};
	enum cl_kind kind = 0;

	while (kind < CL_KINDS && !(options[kind] && cl_is_listed(option, options[kind])))
		kind++;
	return kind;
}

static struct cl_changed
copy_record(struct cl_remedy_builder *builder, enum cl_kind kind, cl_id id)
{
	const struct cl_model *model = builder->ledger->model;
	struct cl_changed changed = { .kind = kind, .id = id };

	if (kind == CL_KIND_JOB) {
		changed.job = model->jobs.at[id == CL_NONE ? builder->job : id];
		changed.job.extra = cl_arena_copy(&builder->search->arena, changed.job.extra,
		                                  sizeof(*changed.job.extra));
	} else if (kind == CL_KIND_NODE) {
		changed.node = model->nodes.at[id];
	} else if (kind == CL_KIND_TENANT) {
		changed.tenant = model->tenants.at[id];
	} else if (kind == CL_KIND_LIMIT) {
		changed.limit = model->limits.at[id];
	}
	return changed;
}

void
cl_note_changed(struct cl_remedy_builder *builder, struct cl_remedy *remedy)
{
	CL_VEC(struct cl_changed) all = { 0 };
	cl_id_vec ids = { 0 };
	struct cl_error unused;

	for (size_t i = 0; i < remedy->edit.count; i += 2) {
		enum cl_kind kind = kind_named_by(remedy->edit.at[i]);
		const char *value = remedy->edit.at[i + 1];

		ids.count = 0;
		if (!value || kind == CL_KIND_OFFER)
			CL_PUSH(ids, CL_NONE);
		else if (kind == CL_KIND_JOB || kind == CL_KIND_NODE)
			cl_select_records(builder->ledger, kind, value, &ids, &unused);
		else if (kind != CL_KINDS)
			CL_PUSH(ids, cl_model_find(builder->ledger->model, kind, cl_intern(value)));
		CL_EACH (id, ids)
			if (!CL_ANY(known, all, known->kind == kind && known->id == *id))
				CL_PUSH(all, copy_record(builder, kind, *id));
	}
	remedy->changed.count = all.count;
	remedy->changed.at =
		cl_arena_copy(&builder->search->arena, all.at, all.count * sizeof(*all.at));
	CL_FREE_ALL(all.at, ids.at);
}
