/* Fuzzes the parsers of command lines: an sbatch line with its script below it, and a cycle. */
#include <string.h>

#include "cycle/cycle.h"
#include "import/slurm/sbatch.h"
#include "load/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char cluster[] = "NodeName=n[01-04] CPUs=8 RealMemory=64000 Gres=gpu:a100:2\n"
			      "PartitionName=main Nodes=n[01-04] Default=YES MaxTime=60\n";

static void
try_sbatch(const char *line, const char *script)
{
	struct cl_stream *stream = cl_stream_open(false);
	struct cl_submission submission = { 0 };
	struct cl_notes notes;
	struct cl_error err;

	cl_notes_open(&notes, "fuzz");

	struct cl_load *load =
		cl_load_open(stream, &(struct cl_import_options){ .now = 0 }, &notes, &err);

	if (cl_load_memory(load, cluster, strlen(cluster), "in", &err) < 0 ||
	    cl_load_finish(load, &err) < 0)
		abort();
	cl_load_close(load);
	cl_sbatch(cl_stream_model(stream), line, script, 0, NULL, &submission, &notes, &err);
	CL_VEC_FREE(submission.jobs);
	cl_notes_close(&notes);
	cl_stream_close(stream);
}

/* Parsing a cycle runs nothing. */
static void
try_cycle(const char *text)
{
	struct cl_cycle cycle = { 0 };
	struct cl_error err;

	cl_cycle_parse(&cycle, text, 0, &err);
	cl_cycle_free(&cycle);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *line = memcpy(cl_calloc(size + 1, 1), data, size);
	char *script = strchr(line, '\n');

	try_cycle(line);
	if (script)
		*script++ = '\0';
	try_sbatch(line, script);
	free(line);
	return 0;
}
