#include "stream/rewrite.h"

#include <math.h>

#include "base/json.h"
#include "stream/kinds.h"
#include "stream/store.h"

struct rewriting {
	cl_rewriter *rewrite;
	void *context;
	struct cl_text *out;
};

static void copy_value(const struct rewriting *, const char *name, json_t *, const struct cl_key *,
                       struct cl_found_text);

/* Its type has the table of its members to itself. */
static bool
hides_table(const struct cl_key *key)
{
	return key->type == &cl_job_placement_type || key->type == &cl_placement_type ||
	       key->type == &cl_past_placement_type ||
	       (key->name && cl_is_listed(key->name, " devices images "));
}

/* An object that no table describes is taken for a map, so that its keys are not passed unseen. */
static void
copy_members(const struct rewriting *rewriting, json_t *object, const struct cl_key *key,
             struct cl_found_text found)
{
	static const struct cl_key labels = { .type = &cl_labels_type };
	const char *name;
	json_t *value;

	json_object_foreach (object, name, value) {
		const struct cl_key *own =
			key->table
				? cl_key_find(key->table, (struct cl_slice){ name, strlen(name) })
				: NULL;
		struct cl_found_text inner = found;

		if (own || hides_table(key) || found.member) {
			inner.key = name;
			inner.role = CL_PLAIN_TEXT;
			copy_value(rewriting, name, value,
			           own                      ? own
			           : strcmp(name, "labels") ? key
			                                    : &labels,
			           inner);
			continue;
		}
		inner.role = CL_MAP_KEY;
		inner.text = name;
		const char *renamed = rewriting->rewrite(rewriting->context, &inner);

		inner.role = CL_MAP_VALUE;
		inner.member = name;
		if (renamed)
			copy_value(rewriting, renamed, value, key, inner);
	}
}

static void
copy_scalar(const struct rewriting *rewriting, const char *name, json_t *value,
            const struct cl_key *key, struct cl_found_text found)
{
	struct cl_text *out = rewriting->out;

	/* A name of digits is written there as a number. */
	found.text = key->type == &cl_scalars_type && json_is_integer(value)
	                     ? cl_name(cl_internf("%lld", (long long)json_integer_value(value)))
	                     : json_string_value(value);
	if (key->type == &cl_selector_type)
		found.role = CL_SELECTOR_TEXT;
	if (found.text &&
	    (key->words || key->type == &cl_state_type || key->type == &cl_ignored_type))
		cl_json_string(out, name, found.text);
	else if (found.text)
		cl_json_string(out, name, rewriting->rewrite(rewriting->context, &found));
	else if (json_is_integer(value))
		cl_json_integer(out, name, json_integer_value(value));
	else if (json_is_real(value))
		cl_json_thousandths(out, name, (cl_sum)round(json_real_value(value) * CL_UNIT));
	else
		cl_json_bool(out, name, json_is_true(value));
}

static void
copy_value(const struct rewriting *rewriting, const char *name, json_t *value,
           const struct cl_key *key, struct cl_found_text found)
{
	if (key->item && !json_is_array(value))
		key = key->item;
	if (json_is_array(value)) {
		cl_json_array(rewriting->out, name);
		for (size_t i = 0; i < json_array_size(value); i++)
			copy_value(rewriting, NULL, json_array_get(value, i), key, found);
		cl_json_array_end(rewriting->out);
	} else if (json_is_object(value)) {
		cl_json_object(rewriting->out, name);
		copy_members(rewriting, value, key, found);
		cl_json_object_end(rewriting->out);
	} else {
		copy_scalar(rewriting, name, value, key, found);
	}
}

static bool
is_written(enum cl_kind kind, const void *record)
{
	const union cl_record *any = record;

	switch (kind) {
	case CL_KIND_NODE:
		return !any->node.removed;
	case CL_KIND_JOB:
		return !any->job.removed;
	case CL_KIND_GANG:
		return !any->gang.implied;
	case CL_KIND_TENANT:
		return !any->tenant.implied;
	default:
		return true;
	}
}

static void
copy_record(const struct rewriting *rewriting, const struct cl_model *model, enum cl_kind kind,
            const void *record)
{
	struct cl_text text = { 0 };

	cl_text_record(&text, model, kind, record);
	json_t *object = json_loadb(text.at, text.count, 0, NULL);

	if (object && (kind != CL_KIND_CLUSTER || json_object_size(object) > 1)) {
		copy_value(rewriting, NULL, object,
		           &(struct cl_key){ .table = cl_kind_table(kind) },
		           (struct cl_found_text){ .kind = kind });
		cl_text_putc(rewriting->out, '\n');
	}
	json_decref(object);
	cl_text_free(&text);
}

static void
copy_once(const struct rewriting *rewriting, const struct cl_model *model, struct cl_map *written,
          enum cl_kind kind, cl_id id)
{
	if (kind != CL_KIND_CLUSTER && kind < CL_KIND_SUMMARY &&
	    !(*cl_map_put(written, cl_pair(kind, id)))++ &&
	    is_written(kind, cl_model_record(model, kind, id)))
		copy_record(rewriting, model, kind, cl_model_record(model, kind, id));
}

/* The order matters across kinds too: a tenant is numbered when a job or a record first names it.
 */
void
cl_stream_rewrite(const struct cl_stream *stream, cl_rewriter *rewrite, void *context,
                  struct cl_text *out)
{
	const struct rewriting rewriting = { rewrite, context, out };
	const struct cl_model *model = &stream->model;
	struct cl_map written = { 0 };

	copy_record(&rewriting, model, CL_KIND_CLUSTER, &model->cluster);
	CL_EACH (entry, stream->entries)
		copy_once(&rewriting, model, &written, entry->kind, entry->id);
	for (enum cl_kind kind = CL_KIND_CLUSTER + 1; kind < CL_KIND_SUMMARY; kind++)
		for (cl_id id = 0; id < cl_model_count(model, kind); id++)
			copy_once(&rewriting, model, &written, kind, id);
	CL_EACH (summary, model->summaries)
		copy_record(&rewriting, model, CL_KIND_SUMMARY,
		            &(struct cl_summary){ .name = summary->name,
		                                  .unmodelled = summary->unmodelled });
	cl_map_free(&written);
}
