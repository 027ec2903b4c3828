/* What the model does not hold: members with unknown keys, and records of unknown kinds. */
#include "base/json.h"
#include "stream/kinds.h"
#include "stream/store.h"

const struct cl_text *
cl_stream_extensions(const struct cl_stream *stream, enum cl_kind kind, cl_id id)
{
	const uint64_t *index =
		stream->extensions.count ? cl_map_get(&stream->extended, cl_pair(kind, id)) : NULL;

	return index ? &stream->extensions.at[*index] : NULL;
}

static void
collect(struct cl_text *members, const struct cl_entry *entry)
{
	struct cl_slice rest = { entry ? entry->text : NULL, entry ? entry->size : 0 };
	struct cl_text scratch = { 0 };

	cl_text_clear(members);
	for (struct cl_member member = { 0 }; rest.at && cl_next_member(&rest, &member);)
		if (cl_is_unknown_key(cl_kind_table(entry->kind), cl_plain_key(&scratch, &member)))
			cl_json_raw(members, NULL, member.whole.at, member.whole.size);
	cl_text_free(&scratch);
}

static void
set_extensions(struct cl_stream *stream, enum cl_kind kind, cl_id id, const struct cl_text *members,
               struct cl_text *scratch)
{
	if (!cl_stream_extensions(stream, kind, id)) {
		collect(scratch, cl_stream_entry(stream, kind, id));
		if (strcmp(cl_text_string(scratch), cl_text_string(members)) == 0)
			return;
		*cl_map_put(&stream->extended, cl_pair(kind, id)) = stream->extensions.count;
		CL_PUSH(stream->extensions, (struct cl_text){ 0 });
	}

	struct cl_text *kept = (struct cl_text *)cl_stream_extensions(stream, kind, id);

	cl_text_clear(kept);
	cl_text_puts(kept, cl_text_string(members));
}

void
cl_stream_copy_extensions(struct cl_stream *to, const struct cl_stream *from)
{
	struct cl_text members = { 0 }, scratch = { 0 };

	to->replaces_unknown = true;
	cl_text_clear(&to->unknown_records);
	for (size_t i = 0; i < from->entries.count; i++) {
		const struct cl_entry *entry = &from->entries.at[i];
		cl_id id = CL_NONE;

		if (entry->kind == CL_KINDS)
			cl_text_printf(&to->unknown_records, "%.*s\n", (int)entry->size,
			               entry->text);
		else if (i + 1 == from->last_cluster)
			id = 0;
		else if (entry->kind != CL_KIND_CLUSTER && entry->kind < CL_KIND_SUMMARY)
			id = cl_model_find(&to->model, entry->kind,
			                   *(const cl_sym *)cl_model_record(
						   &from->model, entry->kind, entry->id));
		if (id == CL_NONE)
			continue;
		collect(&members, entry);
		set_extensions(to, entry->kind, id, &members, &scratch);
	}
	cl_text_free(&members);
	cl_text_free(&scratch);
}
