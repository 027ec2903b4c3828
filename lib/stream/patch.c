/* Edits a record with JSON, for options that take keys as a stream writes them. */
#include "stream/kinds.h"
#include "stream/read.h"
#include "stream/trees.h"

/* As RFC 7386, with short names in resource and label maps finding their long ones. */
static void
merge(const struct cl_model *model, json_t *target, json_t *patch, bool nested)
{
	const char *key;
	json_t *value;

	json_object_foreach (patch, key, value) {
		const char *full = cl_name(cl_model_alias(model, cl_sym_find(key)));
		const char *name = nested && json_object_get(target, full) ? full : key;
		json_t *old = json_object_get(target, name);

		if (json_is_null(value))
			json_object_del(target, name);
		else if (json_is_object(value) && json_is_object(old))
			merge(model, old, value, true);
		else
			json_object_set(target, name, value);
	}
}

void
cl_text_record(struct cl_text *text, const struct cl_model *model, enum cl_kind kind,
               const void *record)
{
	struct cl_encoder encoder = { .out = text, .model = model };

	cl_encode_record(&encoder, kind, record);
	cl_text_free(&encoder.scratch);
}

static json_t *
record_as_tree(const struct cl_model *model, enum cl_kind kind, const void *record)
{
	struct cl_text text = { 0 };

	cl_text_record(&text, model, kind, record);

	json_t *tree = json_loadb(text.at, text.count, 0, NULL);

	cl_text_free(&text);
	return tree;
}

static int
decode(struct cl_model *model, enum cl_kind kind, const json_t *tree, union cl_record *record,
       struct cl_notes *notes, struct cl_error *err)
{
	struct cl_warnings warnings = { 0 };
	struct cl_decoder *decoder = cl_calloc(1, sizeof(*decoder));

	decoder->model = model;
	decoder->warnings = &warnings;
	decoder->err = err;

	int status = cl_decode_record(decoder, kind, tree, record, NULL);

	if (status == 0 && decoder->copies != CL_UNSET)
		status = cl_error_set(err, "copies: not allowed here");
	if (status == 0)
		status = cl_resolve(decoder);
	if (status == 0 && kind == CL_KIND_JOB)
		cl_drop_unknown_victims(&record->job);
	cl_warnings_flush(&warnings, notes);
	cl_decoder_close(decoder);
	free(decoder);
	return status < 0 ? -1 : cl_alias_record(model, kind, record, err);
}

/* Warnings that the record would have had without the patch are not the patch's fault. */
static int
apply(struct cl_model *model, enum cl_kind kind, void *record, json_t *patch, struct cl_error *err)
{
	json_t *tree = record_as_tree(model, kind, record);
	union cl_record result;
	struct cl_notes notes;

	cl_notes_open(&notes, "");
	decode(model, kind, tree, &result, &notes, err);

	size_t known = notes.warnings.count;

	if (json_object_get(patch, "node"))
		json_object_del(tree, "placement");
	merge(model, tree, patch, false);

	int status = decode(model, kind, tree, &result, &notes, err);

	if (status == 0 && notes.warnings.count > known)
		status = cl_error_set(err, "%s", notes.warnings.at[known]);
	if (status == 0 && kind == CL_KIND_GANG)
		result.gang.members = ((struct cl_gang *)record)->members;
	if (status == 0)
		memcpy(record, &result, cl_kind_table(kind)->size);
	cl_notes_close(&notes);
	json_decref(tree);
	return status;
}

int
cl_patch(struct cl_model *model, enum cl_kind kind, void *record, const char *json,
         struct cl_error *err)
{
	json_error_t fault;

	cl_trees_setup();

	json_t *patch = json_loads(json, JSON_REJECT_DUPLICATES, &fault);
	const char *said_kind = json_string_value(json_object_get(patch, "kind"));
	int status;

	if (!patch)
		return cl_error_set(err, "invalid JSON: %s", fault.text);
	if (!json_is_object(patch))
		status = cl_error_set(err, "expected an object, not an array");
	else if (said_kind && cl_kind_named(said_kind) != kind)
		status = cl_error_set(err, "kind: expected \"%s\", not \"%s\"", cl_kind_name(kind),
		                      said_kind);
	else
		status = apply(model, kind, record, patch, err);
	json_decref(patch);
	return status;
}
