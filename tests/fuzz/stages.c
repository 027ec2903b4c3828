/*
 * Fuzzes what comes after the loader, where extreme but legal numbers must not overflow. The first
 * line is a pipeline of stages and cledit, and the rest is their input. The result must load, and
 * goes to the programs that end a pipeline. A pipeline of stages alone is also replayed.
 */
#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "base/words.h"
#include "check/check.h"
#include "cycle/cycle.h"
#include "edit/edit.h"
#include "load/load.h"
#include "plot/plot.h"
#include "replay/replay.h"
#include "report/report.h"
#include "why/why.h"

enum { MAX_RECORDS = 60 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static struct cl_error err;

/* NULL if the text is refused. */
static struct cl_stream *
load(const char *text, int64_t max_records)
{
	struct cl_import_options options = { .now = CL_UNSET, .max_records = max_records };
	struct cl_stream *stream = cl_stream_open(false);
	struct cl_load *load = cl_load_open(stream, &options, NULL, &err);
	bool loaded = cl_load_memory(load, text, strlen(text), "in", &err) == 0 &&
	              cl_load_finish(load, &err) == 0;

	cl_load_close(load);
	if (!loaded)
		cl_stream_close(stream);
	return loaded ? stream : NULL;
}

static struct cl_run
open_run(struct cl_stream *stream, struct cl_notes *notes)
{
	struct cl_model *model = cl_stream_model(stream);
	cl_ledger *ledger = cl_ledger_open(model, cl_model_now(model));

	cl_notes_open(notes, "fuzz");
	cl_enter_all(ledger, notes);
	return (struct cl_run){ ledger, cl_placer_open(ledger), notes, .explain = true,
		                .for_changes = &cl_kube_scheduler };
}

static void
close_run(const struct cl_run *run)
{
	cl_placer_close(run->placer);
	cl_ledger_close(run->ledger);
	cl_notes_close(run->notes);
}

static int
read_script(const char *name, struct cl_text *text, struct cl_error *error)
{
	cl_text_puts(text, "#!/bin/sh\n#SBATCH --nodes=2\n");
	return 0;
}

static int
edit(const struct cl_words *words, const struct cl_run *run)
{
	struct cl_edit_config config = { 0 };
	struct cl_option_set set = { cl_edit_options, &config };
	struct cl_editor editor = { run->ledger, run->notes, .read_file = read_script };
	cl_words_vec operands = { 0 };
	int status = cl_options_parse(&set, 1, (int)words->argv.count, words->argv.at, &operands,
	                              NULL, &err);

	if (status == 0)
		status = cl_edit_all(&editor, &config, &err);
	cl_editor_close(&editor);
	cl_options_free(&set);
	CL_VEC_FREE(operands);
	return status;
}

/* An outside command is never run. */
static int
decide(const struct cl_words *words, const struct cl_run *run)
{
	struct cl_cycle cycle = { 0 };
	int status = cl_cycle_parse(&cycle, words->text, 0, &err);

	if (status == 0 && !cycle.has_outside && cycle.steps.count)
		status = cl_step_run(cycle.steps.at, *run, &err);
	cl_cycle_free(&cycle);
	return status;
}

/* As the next program would see it. The stream is closed. */
static struct cl_stream *
pass_on(struct cl_stream *stream)
{
	struct cl_text text = { 0 };
	struct cl_sink *sink = cl_sink_open_memory(&text);

	cl_stream_write(stream, NULL, sink);
	cl_sink_close(sink, &err);
	cl_stream_close(stream);
	stream = load(cl_text_string(&text), 1000 * MAX_RECORDS);
	if (!stream && !strstr(err.text, "limit of") && !strstr(err.text, "no records")) {
		fprintf(stderr, "the output does not load: %s\n%s", err.text, text.at);
		abort();
	}
	cl_text_free(&text);
	return stream;
}

static struct cl_stream *
run_command(const struct cl_words *words, struct cl_stream *stream)
{
	struct cl_notes notes;
	struct cl_run run = open_run(stream, &notes);
	int status = (strcmp(words->argv.at[0], "cledit") == 0 ? edit : decide)(words, &run);

	if (status == 0)
		cl_ledger_export(run.ledger);
	close_run(&run);
	if (status == 0)
		return pass_on(stream);
	cl_stream_close(stream);
	return NULL;
}

static struct cl_stream *
run_pipeline(const char *text, struct cl_stream *stream)
{
	struct cl_arena arena = { 0 };

	for (int more = 1; stream && more > 0;) {
		struct cl_words words = { 0 };

		if ((more = cl_words_next(&text, &arena, &words, &err)) >= 0)
			stream = run_command(&words, stream);
		CL_VEC_FREE(words.argv);
	}
	cl_arena_free(&arena);
	return stream;
}

static struct cl_stream *
replay(const char *text, struct cl_stream *stream)
{
	struct cl_cycle cycle = { 0 };
	struct cl_replay_config config = { .cycle = &cycle, .until = CL_UNSET };
	struct cl_notes notes;
	bool ran;

	cl_notes_open(&notes, "fuzz");
	ran = cl_cycle_parse(&cycle, text, 0, &err) == 0 && !cycle.has_outside &&
	      cl_replay(cl_stream_model(stream), &config, &notes, &err) == 0;
	cl_notes_close(&notes);
	cl_cycle_free(&cycle);
	if (ran)
		return pass_on(stream);
	cl_stream_close(stream);
	return NULL;
}

/* The stream, which may be NULL, is closed. */
static void
describe(struct cl_stream *stream)
{
	struct cl_report_request request = { .all = true, .stream = stream };
	struct cl_plot_request chart = { .when = { CL_UNSET, CL_UNSET }, .width = 1000 };
	struct cl_text text = { 0 };
	cl_tables tables = { 0 };
	struct cl_check_verdict verdict;
	struct cl_notes notes;
	struct cl_view view;

	if (!stream)
		return;
	cl_check(cl_stream_model(stream), &(struct cl_check_options){ .history = true, .keep = 9 },
	         &verdict);
	cl_verdict_free(&verdict);
	cl_view_open(&view, cl_stream_model(stream), NULL, false);
	if (cl_report(&view, &request, &tables, &err) == 0)
		cl_write_text(&tables, &(struct cl_table_style){ .most_rows = SIZE_MAX }, &text);
	cl_plot(&view, &chart, &text, &err);
	cl_tables_free(&tables);
	cl_view_close(&view);

	struct cl_run run = open_run(stream, &notes);

	cl_explain_in_words(&run, stream, &(struct cl_why_config){ 0 }, false, &text, &err);
	close_run(&run);
	cl_text_free(&text);
	cl_stream_close(stream);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *pipeline = memcpy(cl_calloc(size + 1, 1), data, size),
	     *input = strchr(pipeline, '\n');
	struct cl_stream *stream = input ? load(input + 1, MAX_RECORDS) : NULL;

	if (stream) {
		*input++ = '\0';
		describe(run_pipeline(pipeline, stream));
		if ((stream = load(input, MAX_RECORDS)))
			describe(replay(pipeline, stream));
	}
	free(pipeline);
	return stream ? 0 : -1;
}

/* Random bytes seldom leave a stream legal, so most mutations put an extreme in a number's place.
 */
size_t
LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	static const char *const extremes[] = {
		"0",       "1",          "2",           "64",   "0.001", "0.999", "1000", "-1",
		"1000000", "2147483647", "-2147483648", "1e12", "1e14",  "-1e14", "9e15",
	};
	struct cl_random random = { seed };
	const char *number = extremes[cl_random_below(&random, CL_COUNT(extremes))];
	size_t start = size ? cl_random_below(&random, size) : 0, end, length = strlen(number);

	while (start < size && !(start && strchr(":= ", data[start - 1]) && data[start] >= '0' &&
	                         data[start] <= '9'))
		start++;
	for (end = start; end < size && data[end] && strchr("0123456789.e", data[end]);)
		end++;
	if (start == end || size + length > room || cl_random_below(&random, 4) == 0)
		return LLVMFuzzerMutate(data, size, room);
	memmove(data + start + length, data + end, size - end);
	for (size_t i = 0; i < length; i++)
		data[start + i] = (uint8_t)number[i];
	return size - (end - start) + length;
}
