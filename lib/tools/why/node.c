/* A node in words: what fills it, and whether it could be emptied. */
#include <string.h>

#include "base/json.h"
#include "tools/edit/loss.h"
#include "tools/why/answer.h"

enum { JOBS_SHOWN = 10 };

/* One resource of the node. */
struct line {
	size_t resource;
	cl_sum capacity, requested, daemons, limits, used; /* used is CL_UNSET if it is not known */
};

struct portrait {
	struct cl_page *page;
	cl_ledger *ledger;
	cl_id id;
	cl_id_vec jobs; /* the largest first */
	CL_VEC(struct line) lines;
	struct cl_rehearsal drain;
	bool removal_works;        /* though the drain does not */
	const char *after_budgets; /* what comes of a drain that a budget holds up */
	cl_id_vec pinned;          /* jobs that ask never to be interrupted */
	enum cl_answer answer;
};

static int64_t
tasks_here(const struct portrait *portrait, cl_id job)
{
	int64_t tasks = 0;

	CL_EACH_NODE_HOLD (hold, portrait->ledger, portrait->id)
		tasks += hold->job == job && !hold->planned ? hold->tasks : 0;
	return tasks;
}

static double
share_of(const struct portrait *portrait, cl_id job)
{
	cl_amounts requests = cl_job_at(portrait->ledger, job)->size->requests;
	double share = 0;

	CL_EACH (amount, cl_node_at(portrait->ledger, portrait->id)->capacity)
		if (amount->value)
			share = CL_MAX(share, (double)cl_amount_or(requests, amount->resource, 0) /
			                              (double)amount->value);
	return share * (double)tasks_here(portrait, job);
}

static int
largest_first(const void *first, const void *second, void *portrait)
{
	double a = share_of(portrait, *(const cl_id *)first),
	       b = share_of(portrait, *(const cl_id *)second);

	return CL_COMPARE(b, a);
}

static int
by_resource_name(const void *first, const void *second)
{
	const struct line *a = first, *b = second;

	if (a->resource <= CL_MEMORY || b->resource <= CL_MEMORY)
		return CL_COMPARE(a->resource, b->resource);
	return strcmp(cl_resource_name(a->resource), cl_resource_name(b->resource));
}

static struct line
line_of(const struct portrait *portrait, struct cl_amount capacity)
{
	const struct cl_column *column = &portrait->ledger->columns.at[capacity.resource];
	cl_qty observed = cl_amount_or(cl_node_at(portrait->ledger, portrait->id)->usage,
	                               capacity.resource, CL_UNSET);
	struct line line = { capacity.resource, capacity.value, 0, 0, 0, CL_UNSET };

	if (column->free)
		line.requested = column->capacity[portrait->id] - column->free[portrait->id];
	CL_EACH (id, portrait->jobs) {
		const struct cl_job *job = cl_job_at(portrait->ledger, *id);
		cl_qty used = cl_amount_or(job->traits->usage, line.resource, CL_UNSET);
		cl_sum tasks = tasks_here(portrait, *id);

		if (job->terms->daemon)
			line.daemons +=
				tasks * cl_amount_or(job->size->requests, line.resource,
			                             line.resource == CL_PODS ? CL_UNIT : 0);
		line.limits += tasks * cl_amount_or(job->traits->limits, line.resource, 0);
		if (used != CL_UNSET)
			line.used = CL_MAX(line.used, 0) + tasks * used;
	}
	line.used = observed == CL_UNSET ? line.used : observed;
	return line;
}

/* A budget recovers as the replacements become ready, unless it lets nothing go to begin with. */
static const char *
foresee_waiting_drain(const struct portrait *portrait, cl_placer *placer)
{
	cl_budgets *budgets = cl_budgets_open(portrait->ledger);
	struct cl_rehearsal unbudgeted = { 0 };
	bool hangs = false;

	CL_EACH (fate, portrait->drain.fates)
		hangs |= cl_budget_in_the_way(budgets, fate->job, 1) != CL_NONE;
	cl_budgets_close(budgets);
	cl_rehearse_loss(placer, (cl_ids){ &portrait->id, 1 }, CL_LOSS_QUICK, &unbudgeted);
	CL_VEC_FREE(unbudgeted.fates);
	if (unbudgeted.stranded)
		return "Even with no budget, not every job would find another place.";
	return hangs ? "There is room for all, but a drain hangs while a budget lets nothing go."
	             : "There is room for all, so a drain finishes once the first replacements are "
	               "ready.";
}

static void
take_portrait(struct portrait *portrait, cl_placer *placer)
{
	cl_ids self = { &portrait->id, 1 };
	size_t kept = 0;

	cl_jobs_on_node(portrait->ledger, portrait->id, &portrait->jobs);
	CL_EACH (id, portrait->jobs) {
		const struct cl_job *job = cl_job_at(portrait->ledger, *id);

		if (job->state == CL_RUNNING && job->traits->interrupt == CL_NEVER &&
		    !job->terms->daemon)
			CL_PUSH(portrait->pinned, *id);
		if (tasks_here(portrait, *id))
			portrait->jobs.at[kept++] = *id;
	}
	portrait->jobs.count = kept;
	cl_sort(portrait->jobs.at, kept, sizeof(cl_id), largest_first, portrait);
	CL_EACH (capacity, cl_node_at(portrait->ledger, portrait->id)->capacity)
		if (capacity->value)
			CL_PUSH(portrait->lines, line_of(portrait, *capacity));
	CL_SORT(portrait->lines, by_resource_name);
	cl_rehearse_loss(placer, self, CL_LOSS_DRAIN, &portrait->drain);
	portrait->answer = portrait->pinned.count ? CL_NO : portrait->drain.answer;
	if (portrait->drain.kept)
		portrait->after_budgets = foresee_waiting_drain(portrait, placer);
	if (!portrait->drain.stranded || portrait->drain.kept)
		return;
	struct cl_rehearsal removal = { 0 };

	cl_rehearse_loss(placer, self, CL_LOSS_REMOVAL, &removal);
	portrait->removal_works = !removal.stranded;
	CL_VEC_FREE(removal.fates);
}

static void
say_cell(struct cl_page *page, size_t resource, cl_sum amount)
{
	struct cl_text cell = { 0 };

	if (amount == CL_UNSET)
		cl_text_puts(&cell, "-");
	else
		cl_text_amount(&cell, resource, amount);
	cl_say(page, " %10s", cell.at);
	cl_text_free(&cell);
}

static const char *const headings[] = { "capacity", "requested", "free",
	                                "daemons",  "limits",    "in use" };

/* CL_UNSET where there is nothing to say. */
static cl_sum
cell_of(const struct line *line, size_t column)
{
	const cl_sum cells[CL_COUNT(headings)] = { line->capacity,
		                                   line->requested,
		                                   CL_MAX(line->capacity - line->requested, 0),
		                                   line->daemons ? line->daemons : CL_UNSET,
		                                   line->limits ? line->limits : CL_UNSET,
		                                   line->used };

	return cells[column];
}

static void
say_resources(const struct portrait *portrait)
{
	struct cl_page *page = portrait->page;
	bool filled[CL_COUNT(headings)] = { false };
	int width = 0;

	CL_EACH (line, portrait->lines) {
		width = CL_MAX(width, (int)strlen(cl_resource_name(line->resource)));
		for (size_t i = 0; i < CL_COUNT(headings); i++)
			filled[i] |= cell_of(line, i) != CL_UNSET;
	}
	cl_say(page, "%*s", width, "");
	for (size_t i = 0; i < CL_COUNT(headings); i++)
		if (filled[i])
			cl_say(page, " %10s", headings[i]);
	cl_end_line(page, 2);
	CL_EACH (line, portrait->lines) {
		cl_say(page, "%-*s", width, cl_resource_name(line->resource));
		for (size_t i = 0; i < CL_COUNT(headings); i++)
			if (filled[i])
				say_cell(page, line->resource, cell_of(line, i));
		cl_end_line(page, 2);
	}
}

static void
begin_item(const struct portrait *portrait, cl_id job)
{
	cl_say(portrait->page, "- ");
	cl_say_job(&portrait->page->line, portrait->ledger, job);
}

/* Every job whose request is not the sum of its containers is shown, since that is what puzzles. */
static void
say_jobs(const struct portrait *portrait)
{
	struct cl_page *page = portrait->page;
	size_t hidden = 0;

	for (size_t i = 0; i < portrait->jobs.count; i++) {
		const struct cl_job *job = cl_job_at(portrait->ledger, portrait->jobs.at[i]);

		if (i >= JOBS_SHOWN && !page->all &&
		    !(job->terms->kube && job->terms->kube->raised_by.count)) {
			hidden++;
			continue;
		}
		begin_item(portrait, portrait->jobs.at[i]);
		cl_say(page, "%s requests ",
		       job->terms->daemon          ? " (daemon)"
		       : job->state == CL_EVICTING ? " (leaving)"
		       : job->state == CL_ASSIGNED ? " (assigned)"
		                                   : "");
		cl_say_amounts(&page->line, job->size->requests,
		               tasks_here(portrait, portrait->jobs.at[i]));
		if (job->size->device_profile)
			cl_say(page, " and a MIG instance %s", cl_name(job->size->device_profile));
		cl_end_line(page, 2);
		if (cl_say_request_parts(page, job, "its containers ask for "))
			cl_end_line(page, 4);
	}
	if (hidden)
		cl_text_printf(page->out, "  - and %zu smaller, which --all shows\n", hidden);
}

static void
say_fates(const struct portrait *portrait)
{
	struct cl_page *page = portrait->page;
	size_t shown = 0;

	CL_EACH (job, portrait->pinned) {
		begin_item(portrait, *job);
		cl_say(page, " asks never to be interrupted");
		cl_end_line(page, 2);
	}
	CL_EACH (fate, portrait->drain.fates) {
		if ((portrait->answer != CL_YES && !fate->why) ||
		    (shown++ >= JOBS_SHOWN && !page->all))
			continue;
		begin_item(portrait, fate->job);
		if (fate->why)
			cl_say(page, ": %s", fate->why);
		else
			cl_say(page,
			       cl_job_at(portrait->ledger, fate->job)->tasks > 1
			               ? " would start again, with its first task on %s"
			               : " would go to %s",
			       cl_node_name(portrait->ledger, fate->node));
		cl_end_line(page, 2);
	}
	if (shown > JOBS_SHOWN && !page->all)
		cl_text_printf(page->out, "  - and %zu more\n", shown - JOBS_SHOWN);
	if (portrait->drain.kept)
		cl_text_printf(page->out, "  %s\n", portrait->after_budgets);
	if (portrait->removal_works)
		cl_text_puts(page->out, "  A drained node still counts as a domain for a hard "
		                        "spread. Once it is removed, they fit.\n");
}

/* Slurm drains a node by waiting for its jobs. */
static void
say_last_end(const struct portrait *portrait)
{
	cl_time last = cl_idle_from(portrait->ledger, portrait->id);

	if (last == CL_UNSET || last == CL_FOREVER)
		return;
	cl_say(portrait->page, "Left to run, the last of its jobs ends ");
	cl_say_instant(portrait->page, last);
	cl_say(portrait->page, ", or sooner.");
	cl_end_line(portrait->page, 2);
}

static void
say_portrait(const struct portrait *portrait)
{
	static const char *const verdicts[] = {
		"It can be emptied",
		"No way to empty it was found, but not every packing was tried",
		"It cannot be emptied now"
	};
	const struct cl_node *node = cl_node_at(portrait->ledger, portrait->id);
	struct cl_page *page = portrait->page;
	cl_sym excuse = cl_label_value(node->slurm, cl_intern("reason"));
	size_t count = portrait->jobs.count;

	cl_say(page, "Node %s%s holds %zu job%s.", cl_name(node->name),
	       node->down            ? " is down, and"
	       : node->unschedulable ? " is cordoned, and"
	                             : "",
	       count, cl_plural((int64_t)count));
	cl_end_heading(page);
	if (excuse) {
		cl_say(page, "Slurm's reason: %s", cl_name(excuse));
		cl_end_line(page, 2);
	}
	CL_EACH (taint, node->taints) {
		cl_say(page, "It has the taint ");
		cl_text_taint(&page->line, taint);
		cl_end_line(page, 2);
	}
	say_resources(portrait);
	say_jobs(portrait);
	cl_say(page, "%s%s", count ? verdicts[portrait->answer] : "It is empty",
	       portrait->drain.fates.count || portrait->pinned.count ? ":"
	       : count ? ": only daemons are left on it."
	               : ".");
	cl_end_line(page, 2);
	say_fates(portrait);
	say_last_end(portrait);
	cl_say_unmodelled(page, NULL, 0, node->unmodelled);
	CL_EACH (fate, portrait->drain.fates) {
		const struct cl_job *job = cl_job_at(portrait->ledger, fate->job);

		cl_say_unmodelled(page, "job", job->name, job->traits->unmodelled);
	}
}

static void
write_obstacle(struct cl_text *out, const char *job, const char *why)
{
	cl_json_object(out, NULL);
	cl_json_string(out, "job", job);
	cl_json_string(out, "why", why);
	cl_json_object_end(out);
}

static void
write_portrait(const struct portrait *portrait)
{
	static const char *const answers[] = { "yes", "undecided", "no" };
	struct cl_text *out = portrait->page->out;

	cl_json_object(out, NULL);
	cl_json_string(out, "node", cl_node_name(portrait->ledger, portrait->id));
	cl_json_object(out, "resources");
	CL_EACH (line, portrait->lines) {
		cl_json_object(out, cl_resource_name(line->resource));
		cl_json_thousandths(out, "capacity", line->capacity);
		cl_json_thousandths(out, "requested", line->requested);
		cl_json_thousandths(out, "daemons", line->daemons);
		cl_json_thousandths(out, "limits", line->limits);
		if (line->used != CL_UNSET)
			cl_json_thousandths(out, "usage", line->used);
		cl_json_object_end(out);
	}
	cl_json_object_end(out);
	cl_json_array(out, "jobs");
	CL_EACH (job, portrait->jobs)
		cl_json_string(out, NULL, cl_job_name(portrait->ledger, *job));
	cl_json_array_end(out);
	cl_json_string(out, "can_be_emptied", answers[portrait->answer]);
	cl_json_array(out, "obstacles");
	CL_EACH (job, portrait->pinned)
		write_obstacle(out, cl_job_name(portrait->ledger, *job),
		               "it asks never to be interrupted");
	CL_EACH (fate, portrait->drain.fates)
		if (fate->why)
			write_obstacle(out, cl_job_name(portrait->ledger, fate->job), fate->why);
	cl_json_array_end(out);
	cl_json_object_end(out);
	cl_text_putc(out, '\n');
}

enum cl_answer
cl_explain_node(struct cl_page *page, cl_placer *placer, cl_id node, bool json)
{
	struct portrait portrait = { .page = page, .ledger = cl_placer_ledger(placer), .id = node };

	take_portrait(&portrait, placer);
	(json ? write_portrait : say_portrait)(&portrait);
	CL_EACH (fate, portrait.drain.fates)
		if (cl_job_at(portrait.ledger, fate->job)->traits->unmodelled.count)
			portrait.answer = CL_MAX(portrait.answer, CL_MAYBE);
	CL_VEC_FREE(portrait.jobs);
	CL_VEC_FREE(portrait.lines);
	CL_VEC_FREE(portrait.pinned);
	CL_VEC_FREE(portrait.drain.fates);
	return portrait.answer;
}
