/* Moving a running job: it is evicted, and starts afresh at once where the rules let it. */
#include "edit/actions.h"
#include "ledger/life.h"
#include "model/terms.h"
#include "rules/verify.h"

struct move {
	cl_id job, gang;
	cl_time start;
	const struct cl_placement *to;
	bool done;
};

typedef CL_VEC(struct move) moves;

static bool
evict(cl_ledger *ledger, cl_id id, struct cl_text *why)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	enum cl_interrupt interrupt = job->lifecycle->interrupt;

	if (job->state != CL_RUNNING || job->constraints->daemon || interrupt == CL_NEVER ||
	    interrupt == CL_CANCEL) {
		cl_text_puts(why, job->state != CL_RUNNING   ? "it is not running"
		                  : job->constraints->daemon ? "it is a daemon"
		                                             : "it cannot be restarted");
		return false;
	}
	cl_sym flavor = job->flavor;

	cl_evict(ledger, id, cl_intern("move"), ledger->now);
	cl_requeue(ledger, id);
	cl_edit_job(ledger, id)->flavor = flavor;
	return true;
}

static bool
restart(cl_ledger *ledger, const struct move *move, struct cl_text *why)
{
	if (!cl_take_checked(ledger, move->job, move->to, cl_window_now(ledger, move->job), why))
		return false;
	struct cl_job *job = cl_edit_job(ledger, move->job);

	job->state = CL_RUNNING;
	job->start = ledger->now;
	cl_queue_changed(ledger, move->job);
	return true;
}

/* A run of moves, all or none. The members of a gang leave before any arrives. */
static bool
move_together(struct cl_editor *editor, struct move *run, size_t count, struct cl_text *why)
{
	cl_mark mark = cl_trial(editor->ledger);
	bool moved = true;

	cl_text_clear(why);
	for (size_t i = 0; moved && i < count; i++)
		moved = evict(editor->ledger, run[i].job, why);
	for (size_t i = 0; moved && i < count; i++)
		moved = restart(editor->ledger, &run[i], why);
	(moved ? cl_keep : cl_rollback)(editor->ledger, mark);
	for (size_t i = 0; i < count; i++)
		run[i].done = moved;
	editor->moved += moved ? (int64_t)count : 0;
	return moved;
}

/* Returns whether any job moved. With last set, it says why the others could not. */
static bool
try_moves(struct cl_editor *editor, moves *all, bool last)
{
	struct cl_text why = { 0 };
	bool any = false;

	for (size_t i = 0, count; i < all->count; i += count) {
		struct move *run = &all->at[i];

		for (count = 1; i + count < all->count && run->gang != CL_NONE &&
		                run[count].gang == run->gang;)
			count++;
		if (run->done)
			continue;
		any |= move_together(editor, run, count, &why);
		if (last && !run->done && editor->notes) {
			cl_tell(editor->notes, "%s cannot move: %s",
			        cl_job_name(editor->ledger, run->job), cl_text_string(&why));
			cl_conclude(editor->notes, CL_NO);
		}
	}
	cl_text_free(&why);
	return any;
}

static int
in_plan_order(const void *first, const void *second, void *model)
{
	const struct move *a = first, *b = second;

	return a->start != b->start ? CL_COMPARE(a->start, b->start)
	                            : cl_queue_compare(model, a->job, b->job);
}

/* A move that has to wait for a later one gets further chances. */
static void
carry_out(struct cl_editor *editor, moves *all)
{
	while (try_moves(editor, all, false))
		continue;
	try_moves(editor, all, true);
	CL_VEC_FREE(*all);
}

int
cl_edit_apply_moves(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_ledger *ledger = editor->ledger;
	moves all = { 0 };

	for (cl_id id = 0; id < ledger->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(ledger, id);

		if (job->extra->plan)
			cl_export_job(ledger, id);
		const struct cl_plan *plan = job->extra->plan;

		if (plan && plan->placement && job->state == CL_RUNNING)
			CL_PUSH(all, (struct move){ id, job->gang, plan->when.start,
			                            plan->placement, false });
		/* The jobs that the moves make room for are placed by the next stage. */
		if (plan && (job->state == CL_RUNNING || (!plan->promised && !plan->victims.count)))
			cl_drop_plan(ledger, id);
	}
	if (!all.count)
		cl_warn(editor->notes, "--apply-moves: no running %s has a plan to move",
		        cl_terms_of(editor->ledger->model).job);
	cl_sort(all.at, all.count, sizeof(*all.at), in_plan_order, ledger->model);
	carry_out(editor, &all);
	return 0;
}

int
cl_edit_move(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_ledger *ledger = editor->ledger;
	moves all = { 0 };

	if (cl_need_chosen(editor, CL_KIND_JOB, err) < 0)
		return -1;
	cl_id node = cl_find_named(ledger->model, CL_KIND_NODE, value, err);

	if (node == CL_NONE)
		return -1;
	CL_EACH (job, editor->chosen) {
		struct cl_placement_entry entry = { node,
			                            (int32_t)cl_held_tasks(ledger, *job, false),
			                            .end = CL_UNSET, .slot = -1 };

		CL_PUSH(all, (struct move){ *job, cl_job_at(ledger, *job)->gang, 0,
		                            cl_placement_new(ledger->model, &entry, 1), false });
	}
	carry_out(editor, &all);
	return 0;
}
