#include "stream/read.h"

#include <inttypes.h>

#include "stream/kinds.h"
#include "stream/store.h"

struct cl_amendment {
	enum cl_kind kind;
	cl_id id;
	void *record;
};

void
cl_reader_open(struct cl_reader *reader, struct cl_stream *stream, int64_t max_records)
{
	memset(reader, 0, sizeof(*reader));
	reader->stream = stream;
	reader->max_records = CL_MIN(max_records, INT32_MAX);
	reader->decoder.model = &stream->model;
	reader->decoder.warnings = &reader->warnings;
}

void
cl_reader_close(struct cl_reader *reader)
{
	cl_decoder_close(&reader->decoder);
	cl_text_free(&reader->scratch);
	CL_VEC_FREE(reader->amendments);
}

int
cl_reader_has_room(const struct cl_reader *reader, int64_t count, struct cl_error *err)
{
	if (count > reader->max_records - reader->records)
		return cl_error_set(err,
		                    "more records than the limit of %" PRId64
		                    ", which --max-records raises",
		                    reader->max_records);
	return 0;
}

static int
count_records(struct cl_reader *reader, int64_t count, struct cl_error *err)
{
	if (cl_reader_has_room(reader, count, err) < 0)
		return -1;
	reader->records += count;
	return 0;
}

void
cl_amend(struct cl_reader *reader, enum cl_kind kind, cl_id id, const void *record)
{
	void *copy = cl_arena_alloc(&reader->stream->model.arena, sizeof(union cl_record));

	memcpy(copy, record, cl_kind_table(kind)->size);
	CL_PUSH(reader->amendments, (struct cl_amendment){ kind, id, copy });
}

static int
apply_amendments(struct cl_reader *reader, struct cl_error *err)
{
	struct cl_model *model = &reader->stream->model;

	CL_EACH (each, reader->amendments) {
		if (cl_alias_record(model, each->kind, each->record, err) < 0)
			return -1;
		if (each->kind == CL_KIND_GANG)
			((struct cl_gang *)each->record)->members =
				model->gangs.at[each->id].members;
		memcpy((void *)cl_model_record(model, each->kind, each->id), each->record,
		       cl_kind_table(each->kind)->size);
	}
	return 0;
}

const char *
cl_next_unknown_record(const struct cl_reader *reader, size_t *cursor)
{
	while (*cursor < reader->stream->entries.count) {
		const struct cl_entry *entry = &reader->stream->entries.at[(*cursor)++];

		if (entry->kind == CL_KINDS)
			return entry->text;
	}
	return NULL;
}

static int
add_record(struct cl_reader *reader, const void *record, struct cl_entry entry,
           struct cl_error *err)
{
	struct cl_stream *stream = reader->stream;

	entry.id = cl_model_add(&stream->model, entry.kind, record);
	if (entry.id == CL_NONE && reader->amends && entry.kind > CL_KIND_JOB) {
		cl_amend(reader, entry.kind,
		         cl_model_find(&stream->model, entry.kind, *(const cl_sym *)record),
		         record);
		return 0;
	}
	if (entry.id == CL_NONE)
		return cl_error_set(err, "name: there is already a%s %s named \"%s\"",
		                    strchr("aeiou", *cl_kind_name(entry.kind)) ? "n" : "",
		                    cl_kind_name(entry.kind), cl_name(*(const cl_sym *)record));
	if (entry.kind != CL_KIND_JOB || !stream->lean)
		CL_PUSH(stream->entries, entry);
	return 0;
}

static int
add_copies(struct cl_reader *reader, union cl_record *record, struct cl_entry entry,
           struct cl_error *err)
{
	enum { LONGEST_NAME = 1024 };
	cl_sym *name = (cl_sym *)record;
	const char *stem = cl_name(*name);

	if (strlen(stem) > LONGEST_NAME)
		return cl_error_set(err, "copies: the name is longer than the limit of %d bytes",
		                    LONGEST_NAME);
	entry.is_copy = true;
	reader->copies += reader->decoder.copies;
	for (int64_t i = 0; i < reader->decoder.copies; i++) {
		cl_text_clear(&reader->scratch);
		cl_text_puts(&reader->scratch, stem);
		cl_text_putc(&reader->scratch, '-');
		cl_text_integer(&reader->scratch, i);
		*name = cl_intern_bytes(reader->scratch.at, reader->scratch.count);
		if (add_record(reader, record, entry, err) < 0)
			return -1;
	}
	return 0;
}

static cl_syms
merge_names(cl_syms earlier, cl_syms later)
{
	const cl_syms lists[] = { earlier, later };
	cl_sym_vec all = { 0 };
	struct cl_map seen = { 0 };

	for (size_t i = 0; i < CL_COUNT(lists); i++)
		CL_EACH (name, lists[i])
			if ((*cl_map_put(&seen, *name))++ == 0)
				CL_PUSH(all, *name);
	later = (cl_syms)CL_SHARED(all);
	CL_VEC_FREE(all);
	cl_map_free(&seen);
	return later;
}

static size_t
count_entries(const struct cl_cluster *cluster)
{
	return cluster->aliases.count + cluster->slurm.count + cluster->unmodelled.count;
}

/* Each merge copies the entries so far, so many records that add one each would cost the square. */
static int
merge_cluster(struct cl_reader *reader, const struct cl_cluster *later, const json_t *object)
{
	enum { MOST_COPIED = 10000000 };
	struct cl_cluster *cluster = &reader->stream->model.cluster;

	if (later->now != CL_UNSET)
		cluster->now = later->now;
	if (json_object_get(object, "topology"))
		cluster->topology = later->topology;
	if (json_object_get(object, "cycle"))
		cluster->cycle = later->cycle;
	if (json_object_get(object, "start_delay"))
		cluster->start_delay = later->start_delay;
	if (json_object_get(object, "inferred"))
		cluster->inferred = later->inferred;
	if (!count_entries(later))
		return 0;
	if ((reader->merged += count_entries(cluster)) > MOST_COPIED)
		return cl_decode_fail(&reader->decoder,
		                      "merging the cluster records passes the limit of %d entries "
		                      "copied; write them as one",
		                      MOST_COPIED);
	cluster->aliases = cl_labels_over(later->aliases, cluster->aliases);
	cluster->slurm = cl_labels_over(later->slurm, cluster->slurm);
	cluster->unmodelled = merge_names(cluster->unmodelled, later->unmodelled);
	return 0;
}

static void
keep_summary_texts(struct cl_model *model, struct cl_summary *summary, struct cl_slice text)
{
	for (struct cl_member member = { 0 }; cl_next_member(&text, &member);) {
		if (*member.value.at != '{')
			continue;
		if (cl_slice_is(member.key, "options"))
			summary->options =
				cl_arena_text(&model->arena, member.value.at, member.value.size);
		else if (cl_slice_is(member.key, "totals"))
			summary->totals =
				cl_arena_text(&model->arena, member.value.at, member.value.size);
	}
}

/* Other programs may share the stream, so only a kind that is nearly one of ours is a warning. */
static void
check_unknown_kind(struct cl_reader *reader, const char *name)
{
	for (enum cl_kind kind = 0; kind < CL_KINDS; kind++) {
		const char *known = cl_kind_name(kind);
		const char *word = name + strspn(name, " ");
		size_t size = strlen(word);

		if (size <= strlen(known) + 2 && cl_distance(word, known) <= 1 + (size > 6)) {
			cl_decode_warn(
				&reader->decoder,
				"kind: a record of kind \"%s\" has no effect; did you mean \"%s\"?",
				name, known);
			cl_unmodelled_add(&reader->decoder.doubts,
			                  cl_internf("a record of kind \"%s\"", name));
			return;
		}
	}
}

static int
read_record(struct cl_reader *reader, const json_t *object, struct cl_slice text,
            struct cl_error *err)
{
	struct cl_stream *stream = reader->stream;
	struct cl_decoder *decoder = &reader->decoder;
	const char *kind_name = json_string_value(json_object_get(object, "kind"));
	struct cl_entry entry = { .kind = (uint8_t)cl_kind_named(kind_name),
		                  .size = (uint32_t)text.size };
	union cl_record record;
	cl_key_set seen = 0;

	decoder->copies = CL_UNSET;
	if (entry.kind == CL_KINDS)
		check_unknown_kind(reader, kind_name);
	else if (cl_decode_record(decoder, entry.kind, object, &record, &seen) < 0)
		return -1;
	if (count_records(reader, CL_MAX(decoder->copies, 1), err) < 0)
		return -1;
	if (entry.kind != CL_KIND_JOB || !stream->lean)
		entry.text = cl_arena_text(&stream->texts, text.at, text.size);
	entry.keys = (uint64_t)seen | (uint64_t)(seen >> 64);
	entry.has_detail = decoder->has_detail;
	if (entry.kind == CL_KIND_CLUSTER) {
		if (merge_cluster(reader, &record.cluster, object) < 0)
			return -1;
		stream->last_cluster = stream->entries.count + 1;
	}
	if (entry.kind == CL_KIND_SUMMARY)
		keep_summary_texts(&stream->model, &record.summary, text);
	if (entry.kind == CL_KIND_CLUSTER || entry.kind == CL_KINDS) {
		CL_PUSH(stream->entries, entry);
		return 0;
	}
	if (decoder->copies != CL_UNSET)
		return add_copies(reader, &record, entry, err);
	return add_record(reader, &record, entry, err);
}

static void
start_record(struct cl_reader *reader, struct cl_origin origin, struct cl_error *err)
{
	reader->decoder.origin = origin;
	reader->decoder.err = err;
	reader->decoder.depth = 0;
}

int
cl_read_record(struct cl_reader *reader, const json_t *object, struct cl_slice text,
               struct cl_origin origin, struct cl_error *err)
{
	start_record(reader, origin, err);
	return read_record(reader, object, text, err) < 0 ? cl_error_at(err, origin) : 0;
}

static void
refer_dependencies(struct cl_decoder *decoder, struct cl_job *job)
{
	struct cl_extra *extra = cl_job_extra(decoder->model, job);
	struct cl_dependency *after = cl_arena_copy(&decoder->model->arena, extra->after.at,
	                                            extra->after.count * sizeof(*after));

	extra->after.at = after;
	for (size_t i = 0; i < extra->after.count; i++)
		cl_refer(decoder, CL_TO_DEPENDENCY, after[i].name, &after[i].job);
}

int
cl_read_job(struct cl_reader *reader, const struct cl_job *given, struct cl_origin origin,
            struct cl_error *err)
{
	struct cl_job job = *given;

	start_record(reader, origin, err);
	if (job.extra->after.count)
		refer_dependencies(&reader->decoder, &job);
	job.owns_extra = false;
	if (count_records(reader, 1, err) < 0 || cl_check_job(&reader->decoder, &job) < 0 ||
	    add_record(reader, &job, (struct cl_entry){ .kind = CL_KIND_JOB }, err) < 0)
		return cl_error_at(err, origin);
	return 0;
}

int
cl_reader_finish(struct cl_reader *reader, cl_time now, struct cl_notes *notes,
                 struct cl_error *err)
{
	struct cl_model *model = &reader->stream->model;

	start_record(reader, (struct cl_origin){ 0 }, err);
	if (cl_resolve(&reader->decoder) < 0 || cl_apply_aliases(model, err) < 0)
		return -1;
	CL_EACH (job, model->jobs)
		job->owns_extra = false;
	model->cluster.unmodelled = merge_names(model->cluster.unmodelled, reader->decoder.doubts);
	cl_warnings_flush(&reader->warnings, notes);
	cl_lint(model, notes);
	cl_stream_remember(reader->stream);

	/* These changes come after that, so that they are written. */
	if (apply_amendments(reader, err) < 0)
		return -1;
	model->cluster.unmodelled = merge_names(model->cluster.unmodelled, reader->lost);
	if (now != CL_UNSET)
		model->cluster.now = now;
	CL_EACH (job, model->jobs)
		if (cl_is_waiting(job))
			job->placement = NULL;
	return 0;
}
