/* A node in words: what fills it, and whether it could be emptied. */

#include "base/json.h"
#include "edit/loss.h"
#include "ledger/stock.h"
#include "why/answer.h"

enum { JOBS_SHOWN = 10 };

/* One resource of the node. */
struct line {
	size_t resource;
	cl_sum capacity, requested, daemons, limits, used; /* used is CL_UNSET if it is not known */
};

struct summary {
	struct cl_page *page;
	cl_ledger *ledger;
	cl_id id;
	cl_id_vec jobs; /* the largest first */
	CL_VEC(struct line) lines;
	struct cl_drain_simulation drain;
	bool removal_works; /* though the drain does not */
	cl_id_vec pinned;   /* jobs that ask never to be interrupted */
	enum cl_answer answer;
};

static int64_t
tasks_here(const struct summary *summary, cl_id job)
{
	int64_t tasks = 0;

	CL_EACH_NODE_ALLOC (alloc, summary->ledger, summary->id)
		tasks += alloc->job == job && !alloc->planned ? alloc->tasks : 0;
	return tasks;
}

static double
share_of(const struct summary *summary, cl_id job)
{
	cl_amounts requests = cl_job_at(summary->ledger, job)->request->requests;
	double share = 0;

	CL_EACH (amount, cl_node_at(summary->ledger, summary->id)->capacity)
		if (amount->value)
			share = CL_MAX(share, (double)cl_amount_or(requests, amount->resource, 0) /
			                              (double)amount->value);
	return share * (double)tasks_here(summary, job);
}

static int
largest_first(const void *first, const void *second, void *summary)
{
	double a = share_of(summary, *(const cl_id *)first),
	       b = share_of(summary, *(const cl_id *)second);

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
line_of(const struct summary *summary, struct cl_amount capacity)
{
	const struct cl_column *column = &summary->ledger->columns.at[capacity.resource];
	cl_qty observed = cl_amount_or(cl_node_at(summary->ledger, summary->id)->usage,
	                               capacity.resource, CL_UNSET);
	struct line line = { capacity.resource, capacity.value, 0, 0, 0, CL_UNSET };

	if (column->free)
		line.requested = column->capacity[summary->id] -
		                 cl_truly_free(summary->ledger, summary->id, capacity.resource);
	CL_EACH (id, summary->jobs) {
		const struct cl_job *job = cl_job_at(summary->ledger, *id);
		cl_qty used = cl_amount_or(job->lifecycle->usage, line.resource, CL_UNSET);
		cl_sum tasks = tasks_here(summary, *id);

		if (job->constraints->daemon)
			line.daemons +=
				tasks * cl_amount_or(job->request->requests, line.resource,
			                             line.resource == CL_PODS ? CL_UNIT : 0);
		line.limits += tasks * cl_amount_or(job->lifecycle->limits, line.resource, 0);
		if (used != CL_UNSET)
			line.used = CL_MAX(line.used, 0) + tasks * used;
	}
	line.used = observed == CL_UNSET ? line.used : observed;
	return line;
}

static void
summarise(struct summary *summary, cl_placer *placer)
{
	cl_ids self = { &summary->id, 1 };
	size_t kept = 0;

	cl_jobs_on_node(summary->ledger, summary->id, &summary->jobs);
	CL_EACH (id, summary->jobs) {
		const struct cl_job *job = cl_job_at(summary->ledger, *id);

		if (job->state == CL_RUNNING && job->lifecycle->interrupt == CL_NEVER &&
		    !job->constraints->daemon)
			CL_PUSH(summary->pinned, *id);
		if (tasks_here(summary, *id))
			summary->jobs.at[kept++] = *id;
	}
	summary->jobs.count = kept;
	cl_sort(summary->jobs.at, kept, sizeof(cl_id), largest_first, summary);
	CL_EACH (capacity, cl_node_at(summary->ledger, summary->id)->capacity)
		if (capacity->value)
			CL_PUSH(summary->lines, line_of(summary, *capacity));
	CL_SORT(summary->lines, by_resource_name);
	cl_simulate_loss(placer, self, CL_LOSS_DRAIN, &summary->drain);
	summary->answer = summary->pinned.count ? CL_NO : summary->drain.answer;
	if (!CL_ANY(outcome, summary->drain.outcomes,
	            outcome->why && strstr(outcome->why, "spread")))
		return;
	struct cl_drain_simulation removal = { 0 };

	cl_simulate_loss(placer, self, CL_LOSS_REMOVAL, &removal);
	summary->removal_works = !removal.stranded;
	cl_drain_simulation_free(&removal);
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
say_resources(const struct summary *summary)
{
	struct cl_page *page = summary->page;
	bool filled[CL_COUNT(headings)] = { false };
	int width = 0;

	CL_EACH (line, summary->lines) {
		width = CL_MAX(width, (int)strlen(cl_resource_name(line->resource)));
		for (size_t i = 0; i < CL_COUNT(headings); i++)
			filled[i] |= cell_of(line, i) != CL_UNSET;
	}
	cl_say(page, "%*s", width, "");
	for (size_t i = 0; i < CL_COUNT(headings); i++)
		if (filled[i])
			cl_say(page, " %10s", headings[i]);
	cl_end_line(page, 2);
	CL_EACH (line, summary->lines) {
		cl_say(page, "%-*s", width, cl_resource_name(line->resource));
		for (size_t i = 0; i < CL_COUNT(headings); i++)
			if (filled[i])
				say_cell(page, line->resource, cell_of(line, i));
		cl_end_line(page, 2);
	}
}

static void
begin_item(const struct summary *summary, cl_id job)
{
	cl_say(summary->page, "- ");
	cl_say_job(&summary->page->line, summary->ledger, job);
}

/* Every job whose request is not the sum of its containers is shown, since that is what puzzles. */
static void
say_jobs(const struct summary *summary)
{
	struct cl_page *page = summary->page;
	size_t hidden = 0;

	for (size_t i = 0; i < summary->jobs.count; i++) {
		const struct cl_job *job = cl_job_at(summary->ledger, summary->jobs.at[i]);

		if (i >= JOBS_SHOWN && !page->all &&
		    !(job->constraints->kube && job->constraints->kube->raised_by.count)) {
			hidden++;
			continue;
		}
		begin_item(summary, summary->jobs.at[i]);
		cl_say(page, "%s requests ",
		       job->constraints->daemon    ? " (daemon)"
		       : job->state == CL_EVICTING ? " (leaving)"
		       : job->state == CL_ASSIGNED ? " (assigned)"
		                                   : "");
		cl_say_amounts(&page->line, job->request->requests,
		               tasks_here(summary, summary->jobs.at[i]));
		if (job->request->device_profile)
			cl_say(page, " and a MIG instance %s",
			       cl_name(job->request->device_profile));
		cl_text_claims(&page->line, ", and claims ", job->request->claims);
		cl_end_line(page, 2);
		if (cl_say_request_parts(page, job, "its containers ask for "))
			cl_end_line(page, 4);
	}
	if (hidden)
		cl_text_printf(page->out, "  - and %zu smaller, which --all shows\n", hidden);
}

static void
say_outcomes(const struct summary *summary)
{
	struct cl_page *page = summary->page;
	size_t shown = 0;

	CL_EACH (job, summary->pinned) {
		begin_item(summary, *job);
		cl_say(page, " asks never to be interrupted");
		cl_end_line(page, 2);
	}
	CL_EACH (outcome, summary->drain.outcomes) {
		if ((summary->answer != CL_YES && !outcome->why) ||
		    (shown++ >= JOBS_SHOWN && !page->all))
			continue;
		begin_item(summary, outcome->job);
		if (outcome->why)
			cl_say(page, ": %s", outcome->why);
		else
			cl_say(page,
			       cl_job_at(summary->ledger, outcome->job)->tasks > 1
			               ? " would start again, with its first task on %s"
			               : " would go to %s",
			       cl_node_name(summary->ledger, outcome->node));
		cl_end_line(page, 2);
	}
	if (shown > JOBS_SHOWN && !page->all)
		cl_text_printf(page->out, "  - and %zu more\n", shown - JOBS_SHOWN);
	if (summary->drain.by_chance)
		cl_text_puts(
			page->out,
			"  That is so in some orders of eviction; clroll --drain shows one.\n");
	if (summary->removal_works)
		cl_text_puts(page->out, "  A drained node still counts as a domain for a hard "
		                        "spread. Once it is removed, they fit.\n");
}

/* Slurm drains a node by waiting for its jobs. */
static void
say_last_end(const struct summary *summary)
{
	cl_time last = cl_idle_from(summary->ledger, summary->id);

	if (last == CL_UNSET || last == CL_FOREVER)
		return;
	cl_say(summary->page, "Left to run, the last of its {job}s ends ");
	cl_say_instant(summary->page, last);
	cl_say(summary->page, ", or sooner.");
	cl_end_line(summary->page, 2);
}

static void
say_summary(const struct summary *summary)
{
	static const char *const verdicts[] = { "It can be emptied",
		                                "Whether it can be emptied is undecided",
		                                "It cannot be emptied now" };
	const struct cl_node *node = cl_node_at(summary->ledger, summary->id);
	struct cl_page *page = summary->page;
	cl_sym excuse = cl_label_value(node->slurm, cl_intern("reason"));
	size_t count = summary->jobs.count;

	cl_say(page, "Node %s%s holds %zu {job}%s.", cl_name(node->name),
	       node->down            ? " is down, and"
	       : node->unschedulable ? (page->site->terms.system == CL_SLURM ? " is drained, and"
	                                                                     : " is cordoned, and")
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
	say_resources(summary);
	say_jobs(summary);
	cl_say(page, "%s%s", count ? verdicts[summary->answer] : "It is empty",
	       summary->drain.outcomes.count || summary->pinned.count ? ":"
	       : count ? ": only daemons are left on it."
	               : ".");
	cl_end_line(page, 2);
	say_outcomes(summary);
	say_last_end(summary);
	CL_EACH (each, summary->drain.unmodelled) {
		if (each->is_general)
			continue;
		cl_say(page, "Not modelled, so this answer may be wrong: ");
		cl_text_unmodelled(&page->line, each);
		cl_end_line(page, 2);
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
write_summary(const struct summary *summary)
{
	struct cl_text *out = summary->page->out;

	cl_json_object(out, NULL);
	cl_json_string(out, "node", cl_node_name(summary->ledger, summary->id));
	cl_json_object(out, "resources");
	CL_EACH (line, summary->lines) {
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
	CL_JSON_STRINGS(out, "jobs", job, summary->jobs, cl_job_name(summary->ledger, *job));
	cl_json_string(out, "can_be_emptied", cl_verdict_names[summary->answer]);
	cl_json_array(out, "obstacles");
	CL_EACH (job, summary->pinned)
		write_obstacle(out, cl_job_name(summary->ledger, *job),
		               "it asks never to be interrupted");
	CL_EACH (outcome, summary->drain.outcomes)
		if (outcome->why)
			write_obstacle(out, cl_job_name(summary->ledger, outcome->job),
			               outcome->why);
	cl_json_array_end(out);
	cl_json_object_end(out);
	cl_text_putc(out, '\n');
}

enum cl_answer
cl_explain_node(struct cl_page *page, cl_placer *placer, cl_id node, bool json)
{
	struct summary summary = { .page = page, .ledger = cl_placer_ledger(placer), .id = node };

	summarise(&summary, placer);
	summary.answer = cl_verdict(summary.answer, &summary.drain.unmodelled);
	cl_rest_on_all(page->notes, &summary.drain.unmodelled);
	if (summary.answer == CL_NO)
		cl_conclude_because(page->notes, CL_NO, "%s cannot be emptied now",
		                    cl_node_name(page->ledger, node));
	(json ? write_summary : say_summary)(&summary);

	CL_VEC_FREE(summary.jobs);
	CL_VEC_FREE(summary.lines);
	CL_VEC_FREE(summary.pinned);
	cl_drain_simulation_free(&summary.drain);
	return summary.answer;
}
