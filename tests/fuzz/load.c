/*
 * Fuzzes the loader, and through it every format. Besides crashes it checks two promises: what
 * was written loads again and is then written the same, and rows read are rows used or reported.
 * A first line of "--map KEYS" or "--columns NAMES" gives that option.
 */
#include <stdio.h>
#include <string.h>

#include "load/load.h"
#include "stream/kinds.h"

enum { MAX_RECORDS = 2000, MAX_BYTES = 1 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
require(bool holds, const char *what, const char *detail)
{
	if (holds)
		return;
	fprintf(stderr, "%s\n%s\n", what, detail);
	abort();
}

/* Every record as the model has it, which tries each encoder. */
static void
encode_all(const struct cl_model *model)
{
	struct cl_text text = { 0 };
	struct cl_encoder encoder = { .out = &text, .model = model };

	for (enum cl_kind kind = 0; kind < CL_KINDS; kind++)
		for (cl_id id = 0; id < cl_model_count(model, kind); id++)
			cl_encode_record(&encoder, kind, cl_model_record(model, kind, id));
	cl_text_free(&text);
	cl_text_free(&encoder.scratch);
}

/* Returns the size of the line that gave an option, or 0. */
static size_t
take_option(struct cl_text *input, struct cl_import_options *options)
{
	char *end = strchr(input->at, '\n');

	if (end && strncmp(input->at, "--map ", 6) == 0)
		options->map = input->at + 6;
	else if (end && strncmp(input->at, "--columns ", 10) == 0)
		options->columns = input->at + 10;
	else
		return 0;
	*end = '\0';
	return (size_t)(end + 1 - input->at);
}

static int
copy(struct cl_text *input, int64_t room, struct cl_text *out, struct cl_error *err)
{
	struct cl_import_options options = { .now = CL_UNSET,
		                             .may_be_empty = true,
		                             .max_records = room * MAX_RECORDS,
		                             .max_bytes = room * MAX_BYTES };
	size_t skip = take_option(input, &options);
	struct cl_stream *stream = cl_stream_open(false);
	struct cl_notes notes;

	cl_notes_open(&notes, "fuzz");

	struct cl_load *load = cl_load_open(stream, &options, &notes, err);
	int status = cl_load_memory(load, input->at + skip, input->count - skip, "in", err) < 0
	                     ? -1
	                     : cl_load_finish(load, err);
	struct cl_load_totals totals = cl_load_totals(load);

	require(totals.read == totals.used + totals.reported, "a row was lost", "");
	cl_load_close(load);
	if (status == 0) {
		struct cl_sink *sink = cl_sink_open_memory(out);

		encode_all(cl_stream_model(stream));
		cl_stream_write(stream, NULL, sink);
		cl_sink_close(sink, err);
	}
	cl_notes_close(&notes);
	cl_stream_close(stream);
	return status;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cl_text input = { 0 }, first = { 0 }, second = { 0 };
	struct cl_error err;

	cl_text_add(&input, (const char *)data, size);
	cl_text_puts(&first, "");
	if (copy(&input, 1, &first, &err) == 0) {
		int status = copy(&first, 1000, &second, &err);

		/* Resource names last as long as the process, so the fuzzer can use them up. */
		if (cl_resource_count() < CL_MAX_RESOURCES) {
			require(status == 0, "the output does not load", status ? err.text : "");
			require(strcmp(cl_text_string(&first), cl_text_string(&second)) == 0,
			        "the output changes when it is loaded and written",
			        cl_text_string(&first));
		}
	}
	cl_text_free(&input);
	cl_text_free(&first);
	cl_text_free(&second);
	return 0;
}
