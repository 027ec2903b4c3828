#include "stream/stream.h"

#include <string.h>

#include "stream/kinds.h"
#include "stream/store.h"

struct cl_stream *
cl_stream_open(bool lean)
{
	struct cl_stream *stream = cl_alloc(1, sizeof(*stream));

	cl_model_open(&stream->model);
	stream->lean = lean;
	return stream;
}

void
cl_stream_close(struct cl_stream *stream)
{
	if (!stream)
		return;
	for (enum cl_kind kind = 0; kind < CL_KINDS; kind++)
		free(stream->loaded[kind]);
	cl_model_close(&stream->model);
	CL_VEC_FREE(stream->entries);
	CL_VEC_FREE(stream->job_entries);
	CL_VEC_FREE(stream->other_entries);
	cl_arena_free(&stream->texts);
	cl_map_free(&stream->warned);
	free(stream);
}

struct cl_model *
cl_stream_model(struct cl_stream *stream)
{
	return &stream->model;
}

static uint64_t
key_of(const char *warning)
{
	struct cl_slice gist = cl_warning_gist(warning);

	return cl_hash(gist.at, gist.size) >> 1;
}

void
cl_stream_remember(struct cl_stream *stream)
{
	size_t counts[CL_KINDS + 1] = { 0 };

	CL_EACH (entry, stream->entries)
		if (entry->text)
			counts[entry->kind] = CL_MAX(counts[entry->kind], (size_t)entry->id + 1);
	for (enum cl_kind kind = 0; kind < CL_KINDS; kind++) {
		size_t size = cl_kind_table(kind)->size;

		stream->loaded[kind] = cl_resize(stream->loaded[kind], counts[kind] + 1, size);
		for (cl_id id = 0; id < counts[kind]; id++)
			memcpy(stream->loaded[kind] + id * size,
			       cl_model_record(&stream->model, kind, id), size);
	}
	CL_EACH (summary, stream->model.summaries)
		CL_EACH (warning, summary->warnings) {
			uint64_t key = key_of(cl_name(*warning));
			const uint64_t *known = cl_map_get(&stream->warned, key);
			cl_sym program = known && *known != summary->name ? 0 : summary->name;

			*cl_map_put(&stream->warned, key) = program;
		}
}

bool
cl_stream_has_warned(const struct cl_stream *stream, const char *warning)
{
	return cl_map_get(&stream->warned, key_of(warning)) != NULL;
}

bool
cl_stream_warned_elsewhere(const struct cl_stream *stream, const char *warning, cl_sym program)
{
	const uint64_t *known = cl_map_get(&stream->warned, key_of(warning));

	return known && *known != program;
}
