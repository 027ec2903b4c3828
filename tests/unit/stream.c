/* The key tables and the writer: what is edited in the model is what comes out. */
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/random.h"
#include "load/load.h"
#include "stream/kinds.h"
#include "stream/stream.h"
#include "unit.h"

#define NODE "{\"kind\":\"node\",\"name\":\"n\"}\n"

static struct cl_stream *
load(const char *text, bool lean)
{
	struct cl_stream *stream = cl_stream_open(lean);
	struct cl_import_options options = { .now = CL_UNSET };
	struct cl_error err;
	struct cl_load *load = cl_load_open(stream, &options, NULL, &err);

	if (cl_load_memory(load, text, strlen(text), "in", &err) < 0 ||
	    cl_load_finish(load, &err) < 0)
		fail_msg("%s", err.text);
	cl_load_close(load);
	return stream;
}

static void
write_to(struct cl_text *text, struct cl_stream *stream, const struct cl_signature *signature)
{
	struct cl_sink *sink = cl_sink_open_memory(text);
	struct cl_error err;

	cl_stream_write(stream, signature, sink);
	assert_int_equal(cl_sink_close(sink, &err), 0);
}

static void
expect_output(struct cl_stream *stream, const struct cl_signature *signature, const char *expected)
{
	struct cl_text text = { 0 };

	write_to(&text, stream, signature);
	assert_string_equal(cl_text_string(&text), expected);
	cl_text_free(&text);
	cl_stream_close(stream);
}

/* It lasts until the next call. */
static const char *
read_file(const char *path)
{
	static char text[65536];
	FILE *file = fopen(path, "r");

	assert_non_null(file);

	size_t size = fread(text, 1, sizeof(text), file);

	assert_in_range(size, 1, sizeof(text) - 1);
	text[size] = '\0';
	fclose(file);
	return text;
}

/* Every key of every kind, spelled as the writer spells it. */
static const char *
every_key(void)
{
	return read_file("tests/data/records/every-key.jsonl");
}

static void
encode_model(struct cl_text *text, const struct cl_model *model)
{
	struct cl_encoder encoder = { .out = text, .model = model };

	for (enum cl_kind kind = 0; kind < CL_KIND_SUMMARY; kind++)
		for (cl_id id = 0; id < cl_model_count(model, kind); id++) {
			if (kind == CL_KIND_NODE && model->nodes.at[id].removed)
				continue;
			cl_encode_record(&encoder, kind, cl_model_record(model, kind, id));
			cl_text_putc(text, '\n');
		}
	cl_text_free(&encoder.scratch);
}

static void
every_key_survives_decoding_and_encoding(void **state)
{
	struct cl_stream *stream = load(every_key(), false);
	struct cl_text text = { 0 };

	(void)state;
	encode_model(&text, cl_stream_model(stream));
	assert_string_equal(text.at, every_key());
	cl_text_free(&text);
	expect_output(stream, NULL, every_key());
}

static void
expect_keys(const struct cl_key_table *table, const char *text, const char *quote)
{
	for (const struct cl_key *key = table->keys; key < table->keys + table->count; key++) {
		char quoted[64];

		snprintf(quoted, sizeof(quoted), "%s%s%s", quote, key->name, quote);
		if ((key->type->encode || key->table) && !strstr(text, quoted))
			fail_msg("%s is missing", quoted);
		if (key->table)
			expect_keys(key->table, text, quote);
		if (key->item && key->item->table)
			expect_keys(key->item->table, text, quote);
	}
}

static void
the_sample_and_the_manual_have_every_key(void **state)
{
	(void)state;
	for (enum cl_kind kind = 0; kind < CL_KIND_SUMMARY; kind++) {
		expect_keys(cl_kind_table(kind), every_key(), "\"");
		expect_keys(cl_kind_table(kind), read_file("man/clsched.5"), "");
	}
}

static void
patch(struct cl_model *model, enum cl_kind kind, cl_id id, const char *json)
{
	void *row = (void *)cl_model_record(model, kind, id);
	union cl_record record;
	struct cl_error err;

	memcpy(&record, row, cl_kind_table(kind)->size);
	if (cl_patch(model, kind, &record, json, &err) == 0)
		memcpy(row, &record, cl_kind_table(kind)->size);
}

/* Drops random keys from the model; the spliced text must then load as the model stands. */
static void
splicing_agrees_with_encoding(void **state)
{
	struct cl_random random = { 1 };

	(void)state;
	for (int round = 0; round < 200; round++) {
		struct cl_stream *stream = load(every_key(), false);
		struct cl_model *model = cl_stream_model(stream);
		struct cl_text spliced = { 0 }, before = { 0 }, after = { 0 };

		for (int edit = 0; edit < 20; edit++) {
			enum cl_kind kind = edit % 2 ? CL_KIND_JOB
			                             : cl_random_below(&random, CL_KIND_MIG_MODEL);
			const struct cl_key_table *table = cl_kind_table(kind);
			char json[64];

			snprintf(json, sizeof(json), "{\"%s\":null}",
			         table->keys[cl_random_below(&random, table->count)].name);
			if (!strstr(json, "\"gang\"") && !strstr(json, "\"parent\""))
				patch(model, kind, 0, json);
		}
		write_to(&spliced, stream, NULL);
		assert_string_not_equal(spliced.at, every_key());
		encode_model(&before, model);
		cl_stream_close(stream);
		stream = load(spliced.at, false);
		encode_model(&after, cl_stream_model(stream));
		assert_string_equal(after.at, before.at);
		cl_stream_close(stream);
		cl_text_free(&spliced);
		cl_text_free(&before);
		cl_text_free(&after);
	}
}

static void
only_changed_members_are_rewritten(void **state)
{
	struct cl_stream *stream = load(
		NODE
		"{ \"kind\":\"job\", \"name\":\"j\", \"r\\u0061nk\":4, \"requests\": "
		"{\"cpu\":\"0500m\"}, \"priority\":1.0, \"kube\":{\"qos\":\"A\",\"own\":1e0} }",
		false);
	struct cl_model *model = cl_stream_model(stream);

	(void)state;
	patch(model, CL_KIND_JOB, 0,
	      "{\"rank\":null,\"priority\":7,\"node\":\"n\",\"kube\":{\"qos\":\"B\"}}");
	model->jobs.at[0].state = CL_ASSIGNED;
	expect_output(stream, NULL,
	              NODE
	              "{\"kind\":\"job\",\"name\":\"j\",\"requests\": "
	              "{\"cpu\":\"0500m\"},\"priority\":7,\"kube\":{\"qos\":\"B\",\"own\":1e0},"
	              "\"state\":\"assigned\",\"placement\":[{\"node\":\"n\",\"tasks\":1}]}\n");
}

static void
the_node_shorthand_goes_with_its_placement(void **state)
{
	struct cl_stream *stream = load(
		NODE "{\"kind\":\"job\",\"name\":\"j\",\"copies\":4,\"tasks\":2,\"node\":\"n\"}",
		false);
	struct cl_job *jobs = cl_stream_model(stream)->jobs.at;

	(void)state;
	jobs[0].state = CL_QUEUED;
	jobs[0].placement = NULL;
	jobs[1].tasks = 3;
	jobs[2].removed = true;
	expect_output(stream, NULL,
	              NODE "{\"kind\":\"job\",\"name\":\"j-0\",\"tasks\":2}\n"
	                   "{\"kind\":\"job\",\"name\":\"j-1\",\"tasks\":3,\"placement\":[{"
	                   "\"node\":\"n\",\"tasks\":2}]}\n"
	                   "{\"kind\":\"job\",\"name\":\"j-3\",\"tasks\":2,\"node\":\"n\"}\n");
}

static void
copies_share_no_later_edit(void **state)
{
	struct cl_stream *stream =
		load("{\"kind\":\"job\",\"name\":\"j\",\"copies\":2,\"deadline\":5}", false);
	struct cl_model *model = cl_stream_model(stream);

	(void)state;
	cl_job_extra(model, &model->jobs.at[0])->deadline = 6000;
	expect_output(stream, NULL,
	              "{\"kind\":\"job\",\"name\":\"j-0\",\"deadline\":6}\n{\"kind\":\"job\","
	              "\"name\":\"j-1\",\"deadline\":5}\n");
}

static void
detail_and_summary_replace_their_own(void **state)
{
	static const char text[] =
		"{\"kind\":\"summary\",\"name\":\"clpack\"}\n"
		"{\"kind\":\"job\",\"name\":\"j\",\"clpack\":{\"a\":1},\"cldrf\":{},\"class\":1}\n";
	struct cl_stream *stream = load(text, false);
	struct cl_notes notes;

	(void)state;
	cl_notes_open(&notes, "clpack");
	cl_json_integer(cl_note(&notes, CL_NOTED_JOB, 0), "b", 2);
	expect_output(
		stream, &(struct cl_signature){ &notes, "9", NULL },
		"{\"kind\":\"job\",\"name\":\"j\",\"cldrf\":{},\"class\":1,\"clpack\":{\"b\":2}}\n"
		"{\"kind\":\"summary\",\"name\":\"clpack\",\"version\":\"9\",\"options\":{},"
		"\"warnings\":[],\"totals\":{}}\n");
	cl_notes_close(&notes);
	stream = load(text, false);
	cl_stream_model(stream)->cycle_ended = true;
	expect_output(stream, NULL,
	              "{\"kind\":\"summary\",\"name\":\"clpack\"}\n{\"kind\":\"job\",\"name\":"
	              "\"j\",\"class\":1}\n");
}

static void
implied_records_are_written_once_they_change(void **state)
{
	struct cl_stream *stream =
		load("{\"kind\":\"job\",\"name\":\"j\",\"tenant\":\"t\",\"gang\":\"g\",\"x-a\":1}",
	             true);
	struct cl_model *model = cl_stream_model(stream);

	(void)state;
	cl_model_tenant(model, cl_intern("other"));
	model->tenants.at[0].weight = 2 * CL_UNIT;
	expect_output(stream, NULL,
	              "{\"kind\":\"job\",\"name\":\"j\",\"tenant\":\"t\",\"gang\":\"g\"}\n{"
	              "\"kind\":\"tenant\",\"name\":\"t\",\"weight\":2}\n");
}

static void
a_view_hides_the_future(void **state)
{
	struct cl_stream *stream = load(
		"{\"kind\":\"job\",\"name\":\"j\",\"copies\":3,\"duration\":5,\"observed\":{"
		"\"end\":9},\"x-a\":1}\n" NODE
		"{\"kind\":\"event\",\"name\":\"e\",\"time\":1,\"action\":\"fail\",\"nodes\":\"\"}",
		false);
	struct cl_text text = { 0 };
	struct cl_sink *sink = cl_sink_open_memory(&text);
	struct cl_error err;

	(void)state;
	cl_stream_write_view(stream, (cl_ids){ (cl_id[]){ 2 }, 1 }, 7000, sink);
	assert_int_equal(cl_sink_close(sink, &err), 0);
	assert_string_equal(text.at, NODE "{\"kind\":\"cluster\",\"now\":7}\n{\"kind\":\"job\","
	                                  "\"name\":\"j-2\",\"x-a\":1}\n");
	cl_text_free(&text);
	cl_stream_close(stream);
}

static void
extensions_are_copied_by_name(void **state)
{
	struct cl_stream *to =
		load("{\"kind\":\"job\",\"name\":\"j\",\"copies\":2,\"x-a\":1,\"x-b\":2}", false);
	struct cl_stream *from = load(
		NODE
		"{\"kind\":\"job\",\"name\":\"j-1\",\"x-a\":[3]}{\"kind\":\"cluster\",\"x-c\":4}",
		false);

	(void)state;
	cl_stream_copy_extensions(to, from);
	cl_stream_close(from);
	expect_output(to, NULL,
	              "{\"kind\":\"job\",\"name\":\"j-0\",\"x-a\":1,\"x-b\":2}\n{\"kind\":\"job\","
	              "\"name\":\"j-1\",\"x-a\":[3]}\n{\"kind\":\"cluster\",\"x-c\":4}\n");
}

static void
aliases_apply_wherever_the_cluster_comes(void **state)
{
	struct cl_stream *stream = load(
		"{\"kind\":\"node\",\"name\":\"n\",\"labels\":{\"z\":\"a\"},\"devices\":[{"
		"\"count\":2}]}\n"
		"{\"kind\":\"job\",\"name\":\"j\",\"labels\":{\"z\":\"a\"},\"requests\":{\"gpu\":1}"
		",\"require\":\"z=a\",\"near\":{\"match\":\"z=a\",\"by\":\"z\"},\"within\":\"z\"}\n"
		"{\"kind\":\"cluster\",\"aliases\":{\"z\":\"zone\"}}{\"kind\":\"cluster\","
		"\"topology\":\"z\",\"aliases\":{\"gpu\":\"a/gpu\"}}",
		false);
	struct cl_text text = { 0 };

	(void)state;
	encode_model(&text, cl_stream_model(stream));
	assert_string_equal(
		text.at,
		"{\"kind\":\"cluster\",\"topology\":[\"zone\"],\"aliases\":{\"gpu\":\"a/"
		"gpu\",\"z\":\"zone\"}}\n"
		"{\"kind\":\"node\",\"name\":\"n\",\"capacity\":{\"a/"
		"gpu\":2},\"devices\":[{\"resource\":\"a/"
		"gpu\",\"count\":2}],\"labels\":{\"zone\":\"a\"}}\n"
		"{\"kind\":\"job\",\"name\":\"j\",\"labels\":{\"z\":\"a\"},\"requests\":{\"a/"
		"gpu\":1},\"require\":[\"zone=a\"],\"near\":[{\"match\":\"z=a\",\"by\":\"zone\"}],"
		"\"within\":\"zone\"}\n");
	cl_text_free(&text);
	cl_stream_close(stream);
}

static void
a_bad_patch_changes_nothing(void **state)
{
	struct cl_stream *stream = load(NODE, false);
	struct cl_job job = cl_job_default(cl_intern("j"));
	struct cl_error err;

	(void)state;
	assert_int_equal(cl_patch(cl_stream_model(stream), CL_KIND_JOB, &job,
	                          "{\"tasks\":2,\"priorty\":1}", &err),
	                 -1);
	assert_non_null(strstr(err.text, "\"priority\""));
	assert_int_equal(job.tasks, 1);
	cl_stream_close(stream);
}

static void
mig_profiles_fit_their_models(void **state)
{
	cl_mig_models models = cl_mig_built_in();
	const struct cl_mig_profile *three = cl_mig_profile(&models.at[2], cl_intern("3g.40gb"));

	(void)state;
	assert_string_equal(cl_name(models.at[2].name), "A100-80GB");
	assert_int_equal(three->starts, 1 << 0 | 1 << 4);
	assert_int_equal(three->size, 4);
	CL_EACH (model, models)
		CL_EACH (profile, model->profiles) {
			assert_in_range(63 - __builtin_clzll(profile->starts) + profile->size, 1,
			                model->slots);
			assert_in_range(profile->max * profile->compute, 1, model->compute);
			assert_in_range(profile->max, 1, __builtin_popcountll(profile->starts));
		}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_key_survives_decoding_and_encoding),
		cmocka_unit_test(the_sample_and_the_manual_have_every_key),
		cmocka_unit_test(splicing_agrees_with_encoding),
		cmocka_unit_test(only_changed_members_are_rewritten),
		cmocka_unit_test(the_node_shorthand_goes_with_its_placement),
		cmocka_unit_test(copies_share_no_later_edit),
		cmocka_unit_test(detail_and_summary_replace_their_own),
		cmocka_unit_test(implied_records_are_written_once_they_change),
		cmocka_unit_test(a_view_hides_the_future),
		cmocka_unit_test(extensions_are_copied_by_name),
		cmocka_unit_test(aliases_apply_wherever_the_cluster_comes),
		cmocka_unit_test(a_bad_patch_changes_nothing),
		cmocka_unit_test(mig_profiles_fit_their_models),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
