#include "stream/stream.h"

#include "stream/kinds.h"
#include "stream/store.h"

struct cl_stream *
cl_stream_open(bool lean)
{
	struct cl_stream *stream = cl_calloc(1, sizeof(*stream));

	cl_model_open(&stream->model);
	stream->lean = lean;
	return stream;
}

void
cl_stream_close(struct cl_stream *stream)
{
	if (!stream)
		return;
	for (enum cl_kind kind = 0; kind < CL_KINDS; kind++) {
		free(stream->loaded[kind]);
		CL_VEC_FREE(stream->entries_by_id[kind]);
	}
	CL_EACH (text, stream->extensions)
		cl_text_free(text);
	cl_model_close(&stream->model);
	CL_VEC_FREE(stream->entries);
	CL_VEC_FREE(stream->shown_entries);
	CL_VEC_FREE(stream->extensions);
	cl_map_free(&stream->extended);
	cl_text_free(&stream->unknown_records);
	cl_arena_free(&stream->texts);
	cl_map_free(&stream->warned);
	free(stream);
}

struct cl_model *
cl_stream_model(struct cl_stream *stream)
{
	return &stream->model;
}

void
cl_stream_index(struct cl_stream *stream)
{
	for (cl_id i = 0; i < stream->entries.count && !stream->indexed; i++) {
		const struct cl_entry *entry = &stream->entries.at[i];

		if (entry->kind != CL_KINDS) {
			CL_EXTEND(stream->entries_by_id[entry->kind], (size_t)entry->id + 1);
			stream->entries_by_id[entry->kind].at[entry->id] = i + 1;
		}
		if (entry->kind != CL_KIND_JOB && entry->kind != CL_KIND_EVENT)
			CL_PUSH(stream->shown_entries, i);
	}
	stream->indexed = true;
}

const struct cl_entry *
cl_stream_entry(struct cl_stream *stream, enum cl_kind kind, cl_id id)
{
	const cl_id_vec *index = &stream->entries_by_id[kind];

	cl_stream_index(stream);
	return id < index->count && index->at[id] ? &stream->entries.at[index->at[id] - 1] : NULL;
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
