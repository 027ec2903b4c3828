/* libyaml's events as JSON trees. An alias shares its anchor's tree, but is weighed as a copy. */
#include "import/yaml/yaml.h"

#include <yaml.h>

enum {
	NODE_WEIGHT = 8,            /* what a value costs besides its text */
	ALIAS_ALLOWANCE = 64 << 20, /* what aliases may add to a file, besides... */
	ALIAS_RATIO = 10,           /* ...this many times its size */
	READ_AHEAD = 64 << 10,      /* more than libyaml buffers */
};

struct anchor {
	json_t *value;
	size_t weight, height;
};

struct reader {
	yaml_parser_t parser;
	yaml_event_t event;
	struct cl_source *source;
	struct cl_error *err;
	bool source_failed;
	size_t lines_before;
	uint64_t fed, item_fed, aliased;
	size_t weight, deepest; /* of the item being built */
	json_t *anchor_places;  /* from a name to its index in anchors */
	CL_VEC(struct anchor) anchors;
	int (*offer)(void *, const json_t *, const char *, const json_t *, struct cl_origin,
	             struct cl_error *);
	void *context;
};

static json_t *build(struct reader *, size_t depth);

static struct cl_origin
origin_at(const struct reader *reader, yaml_mark_t mark)
{
	return (struct cl_origin){ cl_source_name(reader->source),
		                   reader->lines_before + mark.line + 1 };
}

static int
locate(const struct reader *reader, yaml_mark_t mark)
{
	struct cl_origin origin = origin_at(reader, mark);

	return cl_error_prefix(reader->err, "%s:%zu", origin.file, origin.line);
}

static int
fail(const struct reader *reader, const char *problem, const char *word)
{
	cl_error_set(reader->err, "%s%s", problem, word);
	return locate(reader, reader->event.start_mark);
}

static int
fail_size(const struct reader *reader, yaml_mark_t mark)
{
	cl_error_set(reader->err,
	             "with its aliases, a document or list item is over the limit of %d MiB",
	             CL_MAX_LINE >> 20);
	return locate(reader, mark);
}

static int
feed(void *context, unsigned char *buffer, size_t room, size_t *size)
{
	struct reader *reader = context;
	const char *bytes = "";

	/* libyaml would gather a scalar of any length before it gave an event. */
	if (reader->fed - reader->item_fed > CL_MAX_LINE + READ_AHEAD)
		reader->source_failed = fail_size(reader, reader->parser.mark) < 0;
	else
		reader->source_failed =
			cl_source_peek(reader->source, 1, &bytes, size, reader->err) < 0;
	if (reader->source_failed)
		return 0;
	*size = CL_MIN(*size, room);
	if (*size)
		memcpy(buffer, bytes, *size);
	cl_source_skip(reader->source, *size);
	reader->fed += *size;
	return 1;
}

static int
advance(struct reader *reader)
{
	const yaml_parser_t *parser = &reader->parser;

	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(&reader->parser, &reader->event))
		return 0;
	if (reader->source_failed)
		return -1;
	/* libyaml finds a bad byte as it fills its buffer, long before it parses that far. */
	if (parser->error == YAML_READER_ERROR)
		return cl_error_set(reader->err, "%s: YAML: %s, at byte %zu",
		                    cl_source_name(reader->source), parser->problem,
		                    parser->problem_offset + 1);
	cl_error_set(reader->err, "YAML: %s%s%s",
	             parser->problem ? parser->problem : "out of memory",
	             parser->context ? " " : "", parser->context ? parser->context : "");
	return locate(reader, parser->problem_mark);
}

static int
weigh(struct reader *reader, size_t weight, size_t depth)
{
	reader->weight += weight;
	reader->deepest = CL_MAX(reader->deepest, depth);
	if (reader->weight > CL_MAX_LINE)
		return fail_size(reader, reader->event.start_mark);
	if (depth <= CL_MAX_DEPTH)
		return 0;
	cl_error_set(reader->err, "nested deeper than the limit of %d", CL_MAX_DEPTH);
	return locate(reader, reader->event.start_mark);
}

static json_t *
follow_alias(struct reader *reader, size_t depth)
{
	const char *name = (const char *)reader->event.data.alias.anchor;
	const json_t *place = json_object_get(reader->anchor_places, name);

	if (!place) {
		fail(reader, "no finished anchor for the alias *", name);
		return NULL;
	}
	const struct anchor *anchor = &reader->anchors.at[json_integer_value(place)];
	reader->aliased += anchor->weight;
	if (reader->aliased > ALIAS_ALLOWANCE + ALIAS_RATIO * reader->fed) {
		fail(reader, "aliases expand past the limit of 64 MiB and ten times the file", "");
		return NULL;
	}
	return weigh(reader, anchor->weight, depth + anchor->height) < 0
	               ? NULL
	               : json_incref(anchor->value);
}

static bool
is_text_tag(const char *tag)
{
	return strcmp(tag, YAML_INT_TAG) != 0 && strcmp(tag, YAML_FLOAT_TAG) != 0 &&
	       strcmp(tag, YAML_BOOL_TAG) != 0 && strcmp(tag, YAML_NULL_TAG) != 0;
}

/* As in JSON, an escaped NUL is read as U+FFFD, since a C string would end there. */
static json_t *
build_string(const char *text, size_t size)
{
	struct cl_text copy = { 0 };

	if (strlen(text) == size)
		return json_stringn_nocheck(text, size);
	for (const char *at = text; at <= text + size; at += strlen(at) + 1)
		cl_text_printf(&copy, "%s%s", at > text ? "\xef\xbf\xbd" : "", at);
	json_t *string = json_stringn_nocheck(copy.at, copy.count);

	cl_text_free(&copy);
	return string;
}

static json_t *
build_scalar(struct reader *reader, size_t depth)
{
	const char *text = (const char *)reader->event.data.scalar.value;
	const char *tag = (const char *)reader->event.data.scalar.tag;
	size_t size = reader->event.data.scalar.length;

	if (weigh(reader, size, depth) < 0)
		return NULL;
	if (tag ? is_text_tag(tag) : reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return build_string(text, size);
	return cl_yaml_plain(text, size);
}

static int
fill_sequence(struct reader *reader, json_t *array, size_t depth)
{
	while (advance(reader) == 0) {
		json_t *item;

		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return 0;
		if (!(item = build(reader, depth + 1)))
			break;
		json_array_append_new(array, item);
	}
	return -1;
}

/* Web pages indent with no-break spaces, which YAML takes for part of the key. */
static bool
has_false_indent(const char *key, size_t size)
{
	return size >= 2 && (memcmp(key, CL_NO_BREAK_SPACE, 2) == 0 ||
	                     memcmp(key + size - 2, CL_NO_BREAK_SPACE, 2) == 0 ||
	                     strncmp(key, "-" CL_NO_BREAK_SPACE, 3) == 0);
}

/* A key is its text, whatever type that would have as a value. */
static json_t *
build_key(struct reader *reader, size_t depth)
{
	if (reader->event.type == YAML_SCALAR_EVENT) {
		if (reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
		    has_false_indent((const char *)reader->event.data.scalar.value,
		                     reader->event.data.scalar.length)) {
			fail(reader, CL_NO_BREAK_ADVICE, "");
			return NULL;
		}
		reader->event.data.scalar.style = YAML_SINGLE_QUOTED_SCALAR_STYLE;
	}
	json_t *key = build(reader, depth);
	if (!key || json_is_string(key))
		return key;
	json_decref(key);
	fail(reader, "a key must be text; ", "if this is a template, render it first");
	return NULL;
}

/* Takes value. The object's own keys win, then those of the earlier source. */
static int
merge(const struct reader *reader, json_t *object, json_t *value)
{
	int status = 0;
	json_t *source;
	size_t index;

	if (json_is_array(value))
		json_array_foreach (value, index, source)
			status |= json_object_update_missing(object, source);
	else
		status = json_object_update_missing(object, value);
	json_decref(value);
	return status ? fail(reader, "<< takes a mapping or a list of mappings", "") : 0;
}

/* Takes value. Templates often repeat a key, which is harmless only if they repeat its value. */
static int
set_member(const struct reader *reader, json_t *object, const char *key, json_t *value)
{
	const json_t *earlier = json_object_get(object, key);

	if (earlier && !json_equal(earlier, value)) {
		json_decref(value);
		return fail(reader, "duplicate key: ", key);
	}
	json_object_set_new_nocheck(object, key, value);
	return 0;
}

static int offer_items(struct reader *, const char *list, const json_t *envelope);

/* Depth 0 is a document, whose items are offered one at a time and left out. */
static int
add_member(struct reader *reader, json_t *object, const char *key, size_t depth)
{
	json_t *value;

	if (advance(reader) < 0)
		return -1;
	if (depth == 0 && reader->event.type == YAML_SEQUENCE_START_EVENT &&
	    strcmp(key, "items") == 0)
		value = offer_items(reader, key, object) < 0 ? NULL : json_array();
	else
		value = build(reader, depth + 1);
	return value ? set_member(reader, object, key, value) : -1;
}

static int
fill_mapping(struct reader *reader, json_t *object, size_t depth)
{
	json_t *merged;

	for (;;) {
		json_t *key;

		if (advance(reader) < 0)
			return -1;
		if (reader->event.type == YAML_MAPPING_END_EVENT)
			break;
		if (!(key = build_key(reader, depth + 1)))
			return -1;
		int status = add_member(reader, object, json_string_value(key), depth);
		json_decref(key);
		if (status < 0)
			return -1;
	}
	if (!(merged = json_incref(json_object_get(object, "<<"))))
		return 0;
	json_object_del(object, "<<");
	return merge(reader, object, merged);
}

static json_t *
build_plain(struct reader *reader, size_t depth)
{
	bool is_mapping = reader->event.type == YAML_MAPPING_START_EVENT;

	if (weigh(reader, NODE_WEIGHT, depth) < 0)
		return NULL;
	if (reader->event.type == YAML_SCALAR_EVENT)
		return build_scalar(reader, depth);
	json_t *value = is_mapping ? json_object() : json_array();
	if ((is_mapping ? fill_mapping : fill_sequence)(reader, value, depth) == 0)
		return value;
	json_decref(value);
	return NULL;
}

static json_t *
build_anchored(struct reader *reader, const yaml_char_t *anchor_name, size_t depth)
{
	/* The event, and the name with it, is gone once a collection has been read. */
	json_t *name = json_string_nocheck((const char *)anchor_name);
	size_t weight = reader->weight, deepest = reader->deepest;
	json_t *value;

	reader->deepest = depth;
	if ((value = build_plain(reader, depth))) {
		json_object_set_new_nocheck(reader->anchor_places, json_string_value(name),
		                            json_integer((json_int_t)reader->anchors.count));
		CL_PUSH(reader->anchors,
		        (struct anchor){ json_incref(value), reader->weight - weight,
		                         reader->deepest - depth });
	}
	reader->deepest = CL_MAX(reader->deepest, deepest);
	json_decref(name);
	return value;
}

/* The value that starts at the current event, which is left at its end. NULL on an error. */
static json_t *
build(struct reader *reader, size_t depth)
{
	const yaml_event_t *event = &reader->event;
	const yaml_char_t *anchor;

	if (event->type == YAML_ALIAS_EVENT)
		return follow_alias(reader, depth);
	if (event->type == YAML_SCALAR_EVENT)
		anchor = event->data.scalar.anchor;
	else if (event->type == YAML_MAPPING_START_EVENT)
		anchor = event->data.mapping_start.anchor;
	else
		anchor = event->data.sequence_start.anchor;
	return anchor ? build_anchored(reader, anchor, depth) : build_plain(reader, depth);
}

/* A template that renders nothing leaves an empty document, which is skipped. */
static int
offer_value(struct reader *reader, const char *list, const json_t *envelope, size_t depth)
{
	yaml_mark_t start = reader->event.start_mark;
	size_t outer_weight = reader->weight;
	json_t *value;
	int status = 0;

	reader->weight = 0;
	reader->item_fed = reader->fed;
	if (!(value = build(reader, depth)))
		return -1;
	if (json_is_object(value)) {
		status = reader->offer(reader->context, value, list, envelope,
		                       origin_at(reader, start), reader->err);
	} else if (!json_is_null(value)) {
		cl_error_set(reader->err, "expected a mapping with apiVersion and kind");
		status = locate(reader, start);
	}
	json_decref(value);
	reader->weight = outer_weight;
	return status < 0 ? -1 : 0;
}

static int
offer_items(struct reader *reader, const char *list, const json_t *envelope)
{
	while (advance(reader) == 0) {
		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return 0;
		if (offer_value(reader, list, envelope, 1) < 0)
			break;
	}
	return -1;
}

static void
forget_anchors(struct reader *reader)
{
	CL_EACH (anchor, reader->anchors)
		json_decref(anchor->value);
	reader->anchors.count = 0;
	json_object_clear(reader->anchor_places);
}

static int
read_documents(struct reader *reader)
{
	while (advance(reader) == 0) {
		int status = 0;

		switch (reader->event.type) {
		case YAML_STREAM_END_EVENT:
			return 0;
		case YAML_STREAM_START_EVENT:
		case YAML_DOCUMENT_START_EVENT:
		case YAML_DOCUMENT_END_EVENT:
			forget_anchors(reader);
			break;
		case YAML_SEQUENCE_START_EVENT:
			status = offer_items(reader, NULL, NULL);
			break;
		default:
			status = offer_value(reader, NULL, NULL, 0);
		}
		if (status < 0)
			break;
	}
	return -1;
}

int
cl_yaml_read(struct cl_source *source,
             int (*offer)(void *context, const json_t *object, const char *list,
                          const json_t *envelope, struct cl_origin, struct cl_error *),
             void *context, struct cl_error *err)
{
	struct reader reader = { .source = source, .err = err, .offer = offer, .context = context };

	if (!yaml_parser_initialize(&reader.parser))
		return cl_error_set(err, "%s: out of memory", cl_source_name(source));
	reader.lines_before = cl_source_line(source) - 1;
	reader.anchor_places = json_object();
	yaml_parser_set_input(&reader.parser, feed, &reader);
	int status = read_documents(&reader);
	forget_anchors(&reader);
	json_decref(reader.anchor_places);
	CL_VEC_FREE(reader.anchors);
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	return status;
}
