#include "edit/maintenance.h"

#include "base/json.h"
#include "cycle/registry.h"
#include "ledger/life.h"
#include "ledger/verdict.h"
#include "model/terms.h"

int
cl_maintenance_parse(const char *text, const struct cl_zone *zone, struct cl_span *when,
                     struct cl_error *err)
{
	const char *end = strchr(text, ',');

	if (!end)
		return cl_error_set(err, "expected START,END or START,+DURATION");
	if (cl_time_parse(cl_name(cl_intern_bytes(text, (size_t)(end++ - text))), zone,
	                  &when->start, err) < 0 ||
	    (*end == '+' ? cl_duration_parse(end + 1, &when->end, err)
	                 : cl_time_parse(end, zone, &when->end, err)) < 0)
		return -1;
	if (*end == '+')
		when->end = cl_after(when->start, when->end);
	return when->end > when->start ? 0 : cl_error_set(err, "it must end after it starts");
}

/*
 * A scheduler's own estimate may run into a reservation, and then has no placement. The job will
 * not start then, so it gets the first start that keeps the rules.
 */
static void
correct_estimates(const struct cl_run *run, struct cl_span window)
{
	cl_ids queue = cl_queue(run->ledger);
	cl_id_vec order = { 0 };

	CL_APPEND(order, queue);
	CL_EACH (id, order) {
		const struct cl_plan *plan = cl_job_at(run->ledger, *id)->extra->plan;

		if (!plan || (plan->placement && plan->placement->count) ||
		    !cl_overlap(plan->when, window))
			continue;

		cl_time from = plan->when.start;

		cl_drop_plan(run->ledger, *id);
		if (cl_place_earliest(run->placer, *id, &(struct cl_how){ .planned = true }, from,
		                      CL_FOREVER) != CL_FOREVER)
			cl_plan(run->ledger, *id, (cl_ids){ 0 }, false);
	}
	CL_VEC_FREE(order);
}

/* Fills starts, by job, as clbackfill would expect them: CL_FOREVER where it expects none. */
static int
expect_starts(const struct cl_run *asked, struct cl_span window, cl_time *starts,
              struct cl_error *err)
{
	const struct cl_stage *stage = cl_stage_find("clbackfill")->stage;
	const struct cl_scheduler *scheduler = cl_scheduler_of(asked->placer);
	const struct cl_model *model = asked->ledger->model;
	struct cl_notes notes;
	struct cl_run run = {
		.ledger = asked->ledger, .placer = asked->placer, .notes = &notes, .explain = true
	};

	if (scheduler->order)
		scheduler->order(cl_scheduler_config(run.placer), &run);
	cl_notes_open(&notes, stage->name);

	cl_mark mark = cl_dry_run(run.ledger);
	int status = stage->run(&run, stage->defaults, err);

	correct_estimates(&run, window);
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];

		starts[id] = job->state == CL_ASSIGNED ? run.ledger->now
		             : job->extra->plan        ? job->extra->plan->when.start
		                                       : CL_FOREVER;
	}
	cl_end_dry_run(run.ledger, mark);
	CL_EACH (what, notes.unmodelled)
		cl_not_emulated(asked->notes, *what);
	cl_notes_close(&notes);
	return status;
}

static const struct cl_node_set *
reserve(cl_ledger *ledger, const struct cl_maintenance *window)
{
	struct cl_reservation reservation = cl_blank_reservation;
	struct cl_requirement member = { .key = cl_intern("--maintenance"), .op = CL_EXISTS };

	reservation.name = member.key;
	reservation.nodes = cl_selector_share(&member, 1);
	reservation.when = window->when;
	cl_model_add(ledger->model, CL_KIND_RESERVATION, &reservation);
	for (size_t i = 0; i < (window->nodes.count ? window->nodes.count : ledger->node_count);
	     i++) {
		cl_id id = window->nodes.count ? window->nodes.at[i] : (cl_id)i;
		struct cl_node node = *cl_node_at(ledger, id);

		node.labels = cl_labels_with(node.labels, member.key, cl_intern("true"));
		cl_set_node(ledger, id, &node);
	}
	return cl_nodes_matching(ledger, reservation.nodes);
}

/* When a running job must have left the window's nodes; CL_UNSET if it is on none. */
static cl_time
last_end(const cl_ledger *ledger, cl_id job, const struct cl_node_set *nodes)
{
	cl_time end = CL_UNSET;

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->node != CL_NONE && !alloc->planned && cl_bit(nodes->bits, alloc->node))
			end = CL_MAX(end, alloc->when.end);
	return end;
}

/* key is its name in JSON, where no time is null. */
static void
write_time(struct cl_text *out, const struct cl_maintenance *window, const char *key, cl_time time)
{
	if (window->json && time == CL_FOREVER)
		cl_json_raw(out, key, "null", 4);
	else if (window->json)
		cl_json_thousandths(out, key, time);
	else if (time == CL_FOREVER && !strcmp(key, "until"))
		cl_text_puts(out, " as it has no time limit");
	else if (time == CL_FOREVER)
		cl_text_printf(out, " %s no estimate", key);
	else {
		cl_text_printf(out, " %s ", key);
		cl_text_time(out, time);
	}
}

/* to is CL_UNSET for a job that runs until from. */
static void
write_line(struct cl_text *out, const struct cl_maintenance *window, const struct cl_job *job,
           cl_time from, cl_time to)
{
	struct cl_text line = { 0 };

	if (window->json) {
		cl_json_object(&line, NULL);
		cl_json_string(&line, "job", cl_name(job->name));
		if (job->owner->user)
			cl_json_string(&line, "user", cl_name(job->owner->user));
	} else
		cl_text_printf(&line, "%s%s%s %s", cl_name(job->name),
		               job->owner->user ? " of " : "", cl_name(job->owner->user),
		               to == CL_UNSET ? "may run into the window," : "moves");
	write_time(&line, window, to == CL_UNSET ? "until" : "from", from);
	if (to != CL_UNSET)
		write_time(&line, window, "to", to);
	if (window->json)
		cl_json_object_end(&line);
	cl_text_printf(out, "%s\n", line.at);
	cl_text_free(&line);
}

static void
write_report(const struct cl_run *run, const struct cl_maintenance *window,
             const struct cl_node_set *nodes, const cl_time *starts[2], struct cl_text *out)
{
	const struct cl_model *model = run->ledger->model;
	size_t overlaps = 0, moves = 0;

	for (cl_id id = 0; id < model->jobs.count; id++) {
		cl_time end = last_end(run->ledger, id, nodes);

		if (end == CL_UNSET || end <= window->when.start)
			continue;
		write_line(out, window, &model->jobs.at[id], end, CL_UNSET);
		cl_conclude_because(run->notes, CL_NO, "%s may run into the window",
		                    cl_name(model->jobs.at[id].name));
		overlaps++;
	}
	for (cl_id id = 0; id < model->jobs.count; id++) {
		if (!cl_is_waiting(&model->jobs.at[id]))
			continue;
		cl_rest_on(model, run->notes, id, (cl_ids){ 0 }, CL_YES);
		if (starts[0][id] != starts[1][id])
			write_line(out, window, &model->jobs.at[id], starts[0][id], starts[1][id]);
		moves += starts[0][id] != starts[1][id];
	}
	if (!window->json)
		cl_text_printf(out, "Running %ss that overlap: %zu. Starts that move: %zu.\n",
		               cl_terms_of(model).job, overlaps, moves);
}

int
cl_report_maintenance(const struct cl_run *run, const struct cl_maintenance *window,
                      struct cl_text *out, struct cl_error *err)
{
	if (window->when.end <= run->ledger->now) {
		struct cl_text now = { 0 };

		cl_text_time(&now, run->ledger->now);
		cl_error_set(err, "--maintenance: the window is over, since it is now %s", now.at);
		cl_text_free(&now);
		return -1;
	}
	size_t count = run->ledger->model->jobs.count;
	cl_time *before = cl_calloc(2 * count + 1, sizeof(*before)), *after = before + count;
	int status = expect_starts(run, window->when, before, err);
	const struct cl_node_set *nodes = reserve(run->ledger, window);

	if (status == 0)
		status = expect_starts(run, window->when, after, err);
	if (status == 0)
		write_report(run, window, nodes, (const cl_time *[]){ before, after }, out);
	free(before);
	return status;
}
