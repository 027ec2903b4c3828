/* Writing a stream: its entries in order, then the records that are new, then a summary. */
#include "base/bits.h"
#include "base/json.h"
#include "stream/kinds.h"
#include "stream/store.h"

enum { FLUSH_SIZE = 256 << 10 };

struct writer {
	struct cl_stream *stream;
	struct cl_sink *sink;
	bool failed;
	struct cl_text out;
	struct cl_encoder encoder;
	struct cl_notes *notes; /* or NULL */
	cl_sym program;
	bool is_view;
	struct cl_cluster cluster;
	const struct cl_entry *last_cluster;
	uint64_t *written[CL_KINDS];
	size_t unknown_written; /* bytes of the stream's unknown_records */
};

static void
flush(struct writer *writer)
{
	writer->failed =
		writer->failed || !cl_sink_write(writer->sink, writer->out.at, writer->out.count);
	cl_text_clear(&writer->out);
}

static void
end_line(struct writer *writer)
{
	cl_text_putc(&writer->out, '\n');
	if (writer->out.count >= FLUSH_SIZE)
		flush(writer);
}

/* No reader would take the record, so the write fails. */
static void
refuse(struct writer *writer, enum cl_kind kind, const void *record)
{
	const char *key = writer->encoder.out_of_range;
	struct cl_error err;

	if (key)
		cl_error_set(&err, "%s: the result is past the limit of what a record can hold",
		             key);
	else
		cl_error_set(&err, "its record would pass the limit of 16 MiB");
	if (kind == CL_KIND_CLUSTER)
		cl_error_prefix(&err, "cluster");
	else
		cl_error_prefix(&err, "%s %.200s", cl_kind_name(kind),
		                cl_name(*(const cl_sym *)record));
	cl_sink_refuse(writer->sink, cl_name(cl_intern(err.text)));
	writer->failed = true;
}

/* What a record gets besides its keys: this program's detail, and unknown members. */
struct additions {
	struct cl_slice detail;
	const struct cl_text *extensions;
};

static struct additions
find_additions(const struct writer *writer, enum cl_kind kind, cl_id id)
{
	struct additions more = { .extensions = cl_stream_extensions(writer->stream, kind, id) };
	enum cl_noted noted = kind == CL_KIND_JOB      ? CL_NOTED_JOB
	                      : kind == CL_KIND_NODE   ? CL_NOTED_NODE
	                      : kind == CL_KIND_TENANT ? CL_NOTED_TENANT
	                                               : CL_NOTED_KINDS;

	if (writer->notes && noted != CL_NOTED_KINDS)
		more.detail.at = cl_note_find(writer->notes, noted, id, &more.detail.size);
	return more;
}

static bool
adds_nothing(struct additions more)
{
	return !more.detail.at && !more.extensions;
}

static void
write_object(struct cl_text *out, const char *key, const char *members, size_t size)
{
	cl_json_object(out, key);
	if (size)
		cl_text_add(out, members, size);
	cl_json_object_end(out);
}

static void
end_record(struct writer *writer, struct additions more)
{
	if (more.extensions && more.extensions->count)
		cl_json_raw(&writer->out, NULL, more.extensions->at, more.extensions->count);
	if (more.detail.at)
		write_object(&writer->out, writer->notes->program, more.detail.at,
		             more.detail.size);
	cl_json_object_end(&writer->out);
}

static void
write_unchanged(struct writer *writer, const struct cl_entry *entry)
{
	cl_text_add(&writer->out, entry->text, entry->size);
}

static cl_key_set
key_bit(const struct cl_key_table *table, const char *name)
{
	return (cl_key_set)1 << (cl_key_find(table, (struct cl_slice){ name, strlen(name) }) -
	                         table->keys);
}

static void
write_spliced(struct writer *writer, const struct cl_entry *entry, const void *record,
              struct additions more)
{
	const struct cl_key_table *table = cl_kind_table(entry->kind);
	const void *loaded = writer->stream->loaded[entry->kind] + entry->id * table->size;
	struct cl_parts before = cl_record_parts(entry->kind, loaded),
			after = cl_record_parts(entry->kind, record),
			blank = cl_blank_parts(entry->kind);
	struct cl_splice splice = {
		.table = table,
		.before = &before,
		.after = &after,
		.blank = &blank,
		.changed = memcmp(loaded, record, table->size) == 0
		                   ? 0
		                   : cl_keys_changed(table, &before, &after),
		.only_replaces = entry->kind == CL_KIND_CLUSTER && entry != writer->last_cluster,
		.drops_detail =
			entry->has_detail && (writer->is_view || writer->stream->model.cycle_ended),
		.drops_extensions = more.extensions != NULL,
		.stale_key = entry->has_detail && more.detail.at ? writer->notes->program : NULL,
	};

	if (entry->is_copy)
		splice.changed |= key_bit(table, "name") | key_bit(table, "copies");
	if (!splice.changed && !splice.drops_detail && adds_nothing(more)) {
		write_unchanged(writer, entry);
		return;
	}

	bool replaces = entry->keys & (uint64_t)(splice.changed | splice.changed >> 64);

	writer->encoder.record = &after;
	(replaces || splice.drops_detail || splice.drops_extensions || splice.stale_key
	         ? cl_splice
	         : cl_splice_append)(&writer->encoder, &splice,
	                             (struct cl_slice){ entry->text, entry->size });
	writer->encoder.record = NULL;
	end_record(writer, more);
}

static bool
is_removed(enum cl_kind kind, const void *record)
{
	if (kind == CL_KIND_JOB)
		return ((const struct cl_job *)record)->removed;
	if (kind == CL_KIND_LIMIT)
		return ((const struct cl_limit *)record)->removed;
	return kind == CL_KIND_NODE && ((const struct cl_node *)record)->removed;
}

/* entry is NULL for a record that was added to the model. */
static void
write_record(struct writer *writer, const struct cl_entry *entry, enum cl_kind kind, cl_id id,
             const void *record)
{
	struct additions more = find_additions(writer, kind, id);
	size_t start = writer->out.count;

	if (is_removed(kind, record))
		return;
	if (kind == CL_KIND_CLUSTER && entry != writer->last_cluster)
		more.extensions = NULL;
	if (entry && entry->text) {
		write_spliced(writer, entry, record, more);
	} else {
		cl_encode_record_start(&writer->encoder, kind, record);
		end_record(writer, more);
	}
	if (!writer->is_view && !writer->failed &&
	    (writer->encoder.out_of_range || writer->out.count - start > CL_MAX_LINE))
		refuse(writer, kind, record);
	end_line(writer);
}

static const void *
record_of(const struct writer *writer, enum cl_kind kind, cl_id id)
{
	return kind == CL_KIND_CLUSTER ? &writer->cluster
	                               : cl_model_record(&writer->stream->model, kind, id);
}

static bool
is_hidden(const struct writer *writer, enum cl_kind kind, cl_id id)
{
	if (writer->is_view)
		return kind == CL_KIND_JOB || kind == CL_KIND_EVENT || kind == CL_KIND_SUMMARY;
	return kind == CL_KIND_SUMMARY &&
	       writer->stream->model.summaries.at[id].name == writer->program;
}

/* Returns false if none is left. */
static bool
write_next_unknown(struct writer *writer)
{
	const struct cl_text *lines = &writer->stream->unknown_records;

	if (writer->unknown_written == lines->count)
		return false;
	size_t size = strcspn(lines->at + writer->unknown_written, "\n");
	cl_text_add(&writer->out, lines->at + writer->unknown_written, size);
	writer->unknown_written += size + 1;
	end_line(writer);
	return true;
}

static void
write_entry(struct writer *writer, const struct cl_entry *entry)
{
	if (entry->kind == CL_KINDS && writer->stream->replaces_unknown) {
		write_next_unknown(writer);
	} else if (entry->kind == CL_KINDS) {
		write_unchanged(writer, entry);
		end_line(writer);
	} else if (!is_hidden(writer, entry->kind, entry->id)) {
		cl_bit_set(writer->written[entry->kind], entry->id);
		write_record(writer, entry, entry->kind, entry->id,
		             record_of(writer, entry->kind, entry->id));
	}
}

/* Whether it says no more than its absence would. */
static bool
is_implied(const struct writer *writer, enum cl_kind kind, cl_id id)
{
	const struct cl_model *model = &writer->stream->model;
	struct cl_parts parts = cl_record_parts(kind, record_of(writer, kind, id)),
			blank = cl_blank_parts(kind);
	const struct cl_key_table *table = cl_kind_table(kind);

	if (kind == CL_KIND_CLUSTER)
		return !cl_keys_changed(table, &parts, &blank) &&
		       adds_nothing(find_additions(writer, kind, id));
	if (kind == CL_KIND_TENANT ? !model->tenants.at[id].implied
	                           : kind != CL_KIND_GANG || !model->gangs.at[id].implied)
		return false;
	return cl_keys_changed(table, &parts, &blank) == key_bit(table, "name") &&
	       adds_nothing(find_additions(writer, kind, id));
}

static void
write_new_records(struct writer *writer)
{
	for (enum cl_kind kind = 0; kind < CL_KIND_SUMMARY; kind++) {
		size_t count = is_hidden(writer, kind, 0)
		                       ? 0
		                       : cl_model_count(&writer->stream->model, kind);

		for (cl_id id = 0; id < count && !writer->failed; id++)
			if (!cl_bit(writer->written[kind], id) && !is_implied(writer, kind, id))
				write_record(writer, NULL, kind, id, record_of(writer, kind, id));
	}
	while (write_next_unknown(writer))
		continue;
}

/* A rerun keeps the warnings that only its own earlier summary had, since that one goes. */
static void
write_summary(struct cl_text *out, const struct cl_signature *signature,
              const struct cl_stream *stream)
{
	const struct cl_notes *notes = signature->notes;
	const struct cl_text *options = signature->options;

	cl_json_object(out, NULL);
	cl_json_string(out, "kind", cl_kind_name(CL_KIND_SUMMARY));
	cl_json_string(out, "name", notes->program);
	cl_json_string(out, "version", signature->version);
	write_object(out, "options", options ? options->at : NULL, options ? options->count : 0);
	cl_json_array(out, "warnings");
	CL_EACH (warning, notes->warnings)
		if (!stream ||
		    !cl_stream_warned_elsewhere(stream, *warning, cl_intern(notes->program)))
			cl_json_string(out, NULL, *warning);
	cl_json_array_end(out);
	if (notes->unmodelled.count)
		CL_JSON_STRINGS(out, "unmodelled", what, notes->unmodelled, cl_name(*what));
	write_object(out, "totals", notes->totals.at, notes->totals.count);
	cl_json_object_end(out);
	cl_text_putc(out, '\n');
}

static void
open_writer(struct writer *writer, struct cl_stream *stream, struct cl_sink *sink)
{
	writer->stream = stream;
	writer->sink = sink;
	writer->encoder = (struct cl_encoder){ .out = &writer->out, .model = &stream->model };
	writer->cluster = stream->model.cluster;
	for (enum cl_kind kind = 0; kind < CL_KINDS; kind++)
		if (!writer->is_view || kind != CL_KIND_JOB)
			writer->written[kind] =
				cl_calloc(cl_words(cl_model_count(&stream->model, kind)) + 1,
			                  sizeof(uint64_t));
	if (stream->last_cluster)
		writer->last_cluster = &stream->entries.at[stream->last_cluster - 1];
}

static void
close_writer(struct writer *writer)
{
	flush(writer);
	for (enum cl_kind kind = 0; kind < CL_KINDS; kind++)
		free(writer->written[kind]);
	cl_text_free(&writer->out);
	cl_text_free(&writer->encoder.scratch);
}

void
cl_stream_write(struct cl_stream *stream, const struct cl_signature *signature,
                struct cl_sink *sink)
{
	struct writer writer = { 0 };

	if (signature) {
		writer.notes = signature->notes;
		writer.program = cl_intern(signature->notes->program);
	}
	open_writer(&writer, stream, sink);
	for (size_t i = 0; i < stream->entries.count && !writer.failed; i++)
		write_entry(&writer, &stream->entries.at[i]);
	write_new_records(&writer);
	if (signature)
		write_summary(&writer.out, signature, stream);
	close_writer(&writer);
}

void
cl_stream_write_summary(const struct cl_signature *signature, struct cl_sink *sink)
{
	struct cl_text out = { 0 };

	write_summary(&out, signature, NULL);
	cl_sink_write(sink, out.at, out.count);
	cl_text_free(&out);
}

static void
write_job_view(struct writer *writer, cl_id id)
{
	struct cl_stream *stream = writer->stream;
	struct cl_job job = stream->model.jobs.at[id];
	struct cl_extra extra = *job.extra;

	job.duration = CL_UNSET;
	extra.observed = NULL;
	job.extra = &extra;
	write_record(writer, cl_stream_entry(stream, CL_KIND_JOB, id), CL_KIND_JOB, id, &job);
}

void
cl_stream_write_view(struct cl_stream *stream, cl_ids jobs, cl_time now, struct cl_sink *sink)
{
	struct writer writer = { .is_view = true };

	cl_stream_index(stream);
	open_writer(&writer, stream, sink);
	writer.cluster.now = now;
	CL_EACH (index, stream->shown_entries)
		write_entry(&writer, &stream->entries.at[*index]);
	write_new_records(&writer);
	CL_EACH (id, jobs)
		write_job_view(&writer, *id);
	close_writer(&writer);
}
