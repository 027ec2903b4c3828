/*
 * A cycle with an outside command is run as the shell would run it: each step reads the text that
 * the one before it wrote. So a command sees the detail of earlier stages, and may edit records for
 * later ones. Only then are the decisions carried over to the real ledger, and checked there.
 */
#include "cycle/cycle.h"
#include "cycle/merge.h"
#include "cycle/view.h"
#include "load/load.h"

struct pipeline {
	const struct cl_cycle *cycle;
	cl_ledger *ledger;
	cl_id_vec shown;
	struct cl_text text;      /* what the last step wrote */
	struct cl_stream *loaded; /* the same as records, or NULL */
};

static void
replace_text(struct pipeline *pipeline, struct cl_text text)
{
	cl_text_free(&pipeline->text);
	pipeline->text = text;
	if (pipeline->loaded)
		cl_stream_close(pipeline->loaded);
	pipeline->loaded = NULL;
}

static int
load(struct pipeline *pipeline, struct cl_error *err)
{
	struct cl_import_options options = { .format = "json", .now = CL_UNSET };
	struct cl_load *load;
	int status = -1;

	if (pipeline->loaded)
		return 0;
	pipeline->loaded = cl_stream_open(false);

	if ((load = cl_load_open(pipeline->loaded, &options, NULL, err)) &&
	    cl_load_memory(load, cl_text_string(&pipeline->text), pipeline->text.count,
	                   "its output", err) == 0)
		status = cl_load_finish(load, err);
	cl_load_close(load);
	return status;
}

static int
run_built_in(struct pipeline *pipeline, const struct cl_step *step, struct cl_error *err)
{
	struct cl_notes notes;
	struct cl_run run = { .notes = &notes, .explain = true };
	struct cl_text text = { 0 };
	int status;

	if (load(pipeline, err) < 0)
		return -1;
	cl_notes_open(&notes, step->stage->name);
	run.ledger = cl_ledger_open(cl_stream_model(pipeline->loaded), pipeline->ledger->now);
	cl_enter_all(run.ledger, NULL);
	run.placer = cl_placer_open(run.ledger);
	if ((status = cl_step_run(step, run, err)) == 0) {
		cl_ledger_export(run.ledger);
		struct cl_sink *sink = cl_sink_open_memory(&text);
		cl_stream_write(pipeline->loaded,
		                &(struct cl_signature){ &notes, "", &step->given }, sink);
		status = cl_sink_close(sink, err);
	}
	cl_placer_close(run.placer);
	cl_ledger_close(run.ledger);
	cl_notes_close(&notes);
	replace_text(pipeline, text);
	return status;
}

static int
run_outside(struct pipeline *pipeline, const struct cl_step *step, struct cl_error *err)
{
	const struct cl_cycle *cycle = pipeline->cycle;
	struct cl_text text = { 0 };
	int status = cycle->filter(cycle->context, step->text, &pipeline->text, &text, err);

	replace_text(pipeline, text);
	if (status < 0 || load(pipeline, err) < 0)
		return -1;
	return cl_view_check(pipeline->ledger->model, CL_IDS(pipeline->shown),
	                     cl_stream_model(pipeline->loaded), err);
}

static int
merge_final(struct pipeline *pipeline, struct cl_error *err)
{
	const struct cl_cycle *cycle = pipeline->cycle;
	const struct cl_model *proposal = cl_stream_model(pipeline->loaded);

	if (cl_merge_edits(pipeline->ledger, proposal, cycle->authored, err) < 0)
		return -1;
	cl_stream_copy_extensions(cycle->stream, pipeline->loaded);
	return cl_merge_all(pipeline->ledger, proposal, err);
}

/* A proposal that a later step may still change is only tried. */
static int
try_answer(struct pipeline *pipeline, struct cl_error *err)
{
	const struct cl_model *proposal = cl_stream_model(pipeline->loaded);
	cl_mark mark = cl_trial(pipeline->ledger);
	int status = cl_merge_edits(pipeline->ledger, proposal, pipeline->cycle->authored, err);

	if (status == 0)
		status = cl_merge_decisions(pipeline->ledger, proposal, NULL, err);
	cl_rollback(pipeline->ledger, mark);
	return status;
}

int
cl_cycle_run_piped(const struct cl_cycle *cycle, cl_ledger *ledger, struct cl_error *err)
{
	struct pipeline pipeline = { .cycle = cycle, .ledger = ledger };
	const struct cl_step *outside = NULL;
	int status = 0;

	if (cycle->predicts)
		cl_add_latest_runs(ledger, &pipeline.shown);
	cl_view_write(cycle->stream, ledger, &pipeline.shown, &pipeline.text);
	for (size_t i = 0; status == 0 && i < cycle->steps.count; i++) {
		const struct cl_step *step = &cycle->steps.at[i];
		bool final = i + 1 == cycle->steps.count;

		outside = step->stage ? outside : step;
		status = (step->stage ? run_built_in : run_outside)(&pipeline, step, err);
		if (status == 0 && final)
			status = load(&pipeline, err) < 0 ? -1 : merge_final(&pipeline, err);
		else if (status == 0 && !step->stage)
			status = try_answer(&pipeline, err);
		if (status < 0 && step->stage && outside)
			cl_error_prefix(err, "%.200s, after %.200s", step->text, outside->text);
		else if (status < 0)
			cl_error_prefix(err, "%.400s", step->text);
	}
	replace_text(&pipeline, (struct cl_text){ 0 });
	CL_VEC_FREE(pipeline.shown);
	return status;
}
