/*
 * JSON in any layout: a value a line, indented, concatenated, in one array, or as the items of a
 * document's lists. Only one item is ever held as a tree.
 */
#include "base/json.h"
#include "load/loader.h"
#include "stream/parse.h"

enum { AT_END = 256, LOOKAHEAD = 4096, RECORD_SEPARATOR = 0x1e };

struct json_reader {
	struct cl_load *load;
	struct cl_source *source;
	struct cl_error *err;
	struct cl_text compact;
	bool has_counted_ahead;
};

/* The next value, still unread. Its text lasts until the source is next peeked. */
struct value {
	struct cl_slice text;
	struct cl_origin origin;
	enum cl_framed framed;
	bool multiline, too_long;
};

static struct cl_origin
here(const struct json_reader *json)
{
	return cl_source_origin(json->source);
}

static int
fail(const struct json_reader *json, struct cl_origin origin, const char *message)
{
	cl_error_set(json->err, "%s", message);
	return cl_error_at(json->err, origin);
}

static int
peek(const struct json_reader *json, size_t want, struct cl_slice *text)
{
	return cl_source_peek(json->source, want, &text->at, &text->size, json->err);
}

/* Skips white space. Returns the next byte, which stays unread, or AT_END or -1. */
static int
next_byte(struct json_reader *json)
{
	for (size_t skipped = 0; skipped <= CL_MAX_LINE;) {
		struct cl_slice text;

		if (peek(json, 1, &text) < 0)
			return -1;

		size_t blanks = cl_leading_blanks(text);

		if (blanks)
			cl_source_skip(json->source, blanks);
		if (text.size == 0 || blanks < text.size)
			return text.size ? (unsigned char)text.at[blanks] : AT_END;
		skipped += blanks;
	}
	return fail(json, here(json), "white space runs past the limit of 16 MiB");
}

/* Reads the next byte, which must be one of those wanted, and returns it. */
static int
expect(struct json_reader *json, const char *wanted, const char *description)
{
	int byte = next_byte(json);

	if (byte < 0)
		return -1;
	if (byte == AT_END)
		return fail(json, here(json), "the JSON is cut short");
	if (!byte || !strchr(wanted, byte)) {
		cl_error_set(json->err, "invalid JSON: expected %s", description);
		return cl_error_at(json->err, here(json));
	}
	cl_source_skip(json->source, 1);
	return byte;
}

static int
find_value(struct json_reader *json, struct value *value)
{
	struct cl_frame frame = { 0 };
	struct cl_slice text = { 0 };

	if (next_byte(json) < 0)
		return -1;
	for (size_t known = 0;; known = text.size) {
		if (peek(json, known + 1, &text) < 0)
			return -1;
		value->framed = cl_frame_value(&frame, text);
		value->too_long = frame.size > CL_MAX_LINE;
		if (value->framed != CL_FRAME_OPEN || value->too_long || text.size == known)
			break;
	}
	value->text = (struct cl_slice){ text.at, frame.size ? frame.size : CL_MIN(text.size, 1) };
	value->origin = here(json);
	value->multiline = frame.multiline;
	return 0;
}

/* A syntax error early in the value may be why it never ends, so jansson is asked first. */
static int
refuse_value(const struct json_reader *json, const struct value *value)
{
	enum { EXAMINED = 1 << 20 };
	struct cl_slice start = { value->text.at, CL_MIN(value->text.size, EXAMINED) };
	struct cl_tree tree;

	if (start.size && (*start.at == '}' || *start.at == ']'))
		return fail(json, value->origin,
		            "invalid JSON: a value is missing, or there is a comma too many");
	if (cl_parse(start, value->origin, &tree, json->err) == 0)
		cl_tree_release(&tree);
	else if (!tree.is_cut)
		return -1;
	if (value->framed == CL_FRAME_TOO_DEEP)
		return fail(json, value->origin, "the JSON is nested deeper than the limit of 64");
	if (value->too_long)
		return fail(json, value->origin,
		            "a line or list item is longer than the limit of 16 MiB");
	return fail(json, value->origin,
	            value->framed == CL_FRAME_OPEN ? "the JSON that starts here is cut short"
	                                           : "invalid JSON: a string that starts in this "
	                                             "value does not end on its line");
}

static int
find_whole_value(struct json_reader *json, struct value *value)
{
	if (find_value(json, value) < 0)
		return -1;
	return value->framed == CL_FRAME_WHOLE && !value->too_long ? 0 : refuse_value(json, value);
}

static int
take_value(struct json_reader *json, const struct value *value, const char *list,
           const json_t *envelope)
{
	struct cl_slice line = value->text;
	struct cl_tree tree;

	if (value->multiline) {
		cl_text_clear(&json->compact);
		cl_text_compact(&json->compact, value->text);
		line = (struct cl_slice){ json->compact.at, json->compact.count };
	}
	/* After a failure, only the text as it was given has the right lines. */
	if (cl_parse_item(line, value->origin, &tree, json->err) < 0 &&
	    cl_parse(value->text, value->origin, &tree, json->err) < 0)
		return -1;

	int status = cl_take_object(json->load, tree.root, line, list, envelope, value->origin,
	                            json->err);

	cl_tree_release(&tree);
	cl_source_skip(json->source, value->text.size);
	return status;
}

static bool
starts_list(struct cl_slice text)
{
	size_t first = text.size ? 1 + cl_leading_blanks(cl_slice_after(text, 1)) : 0;

	return first < text.size && text.at[0] == '[' &&
	       (text.at[first] == '{' || text.at[first] == ']');
}

static bool
is_native_kind(const struct cl_member *member)
{
	return cl_slice_is(member->key, "kind") && member->value.at[0] == '"' &&
	       (member->value.at[1] < 'A' || member->value.at[1] > 'Z');
}

/* Whether the object is only a wrapper around lists. One that is too long can be nothing else. */
static bool
is_document(const struct value *value)
{
	struct cl_slice rest = value->text;
	bool has_list = false;

	for (struct cl_member member = { 0 }; cl_next_member(&rest, &member);) {
		if (is_native_kind(&member) || cl_slice_is(member.key, "job_id") ||
		    cl_slice_is(member.key, "name"))
			return false;
		has_list |= cl_is_list_key(member.key) && starts_list(member.value);
	}
	return has_list || (value->too_long && *value->text.at == '{');
}

/* The records that the values in the text stand for, as far as they are whole. */
static int64_t
count_ahead(struct cl_slice text)
{
	int64_t count = 0;

	for (const char *at = text.at, *end = at + text.size;
	     (at = memchr(at, '{', (size_t)(end - at)));) {
		struct cl_frame frame = { 0 };
		int64_t copies = 1;

		if (cl_frame_value(&frame, (struct cl_slice){ at, (size_t)(end - at) }) !=
		    CL_FRAME_WHOLE)
			break;

		struct cl_slice rest = { at, frame.size };

		for (struct cl_member member = { 0 }; cl_next_member(&rest, &member);)
			if (cl_slice_is(member.key, "copies"))
				copies = strtoll(member.value.at, NULL, 10);
		count += copies >= 0 && copies <= CL_MAX_COUNT ? copies : 0;
		at += frame.size;
	}
	return count;
}

/* A few short lines of "copies" could fill the memory long before they reach the limit. */
static int
check_copies_ahead(struct json_reader *json)
{
	enum { MANY = 500000 };
	struct cl_reader *reader = &json->load->import.reader;
	struct cl_slice text;

	if (json->has_counted_ahead || reader->copies < MANY)
		return 0;
	json->has_counted_ahead = true;
	if (peek(json, CL_MAX_LINE, &text) < 0)
		return -1;
	text.size = CL_MIN(text.size, CL_MAX_LINE);
	if (cl_reader_has_room(reader, count_ahead(text), json->err) < 0)
		return cl_error_prefix(json->err, "%s: copies", cl_source_name(json->source));
	return 0;
}

static int read_document(struct json_reader *);

static int
read_value(struct json_reader *json)
{
	struct value value;

	if (find_value(json, &value) < 0)
		return -1;
	if ((value.framed == CL_FRAME_WHOLE || value.too_long) && is_document(&value))
		return read_document(json);
	if (value.framed != CL_FRAME_WHOLE || value.too_long)
		return refuse_value(json, &value);
	return take_value(json, &value, NULL, NULL) < 0 ? -1 : check_copies_ahead(json);
}

static int
read_item(struct json_reader *json, const char *list, const json_t *envelope)
{
	struct value value;

	if (!list)
		return read_value(json);
	return find_whole_value(json, &value) < 0 ? -1 : take_value(json, &value, list, envelope);
}

/* list is NULL for an array that is the whole document. */
static int
read_array(struct json_reader *json, const char *list, const json_t *envelope)
{
	int byte = expect(json, "[", "an array") < 0 ? -1 : next_byte(json);

	if (byte == ']')
		cl_source_skip(json->source, 1);
	while (byte >= 0 && byte != ']')
		byte = read_item(json, list, envelope) < 0
		               ? -1
		               : expect(json, ",]", "a comma or ] after an item");
	return byte < 0 ? -1 : 0;
}

/* A document's members other than its lists, as an object that is still open. */
struct document {
	struct cl_origin origin;
	struct cl_text envelope, key;
};

static int
parse_envelope(const struct json_reader *json, struct document *document, struct cl_tree *tree)
{
	struct cl_text *text = &document->envelope;

	cl_text_putc(text, '}');

	int status = cl_parse((struct cl_slice){ text->at, text->count }, document->origin, tree,
	                      json->err);

	text->at[--text->count] = '\0';
	return status;
}

static void
add_member(struct document *document, struct cl_slice value)
{
	cl_json_raw(&document->envelope, NULL, "\"", 1);
	cl_text_add(&document->envelope, document->key.at, document->key.count);
	cl_text_puts(&document->envelope, "\":");
	cl_text_compact(&document->envelope, value);
}

static int
read_list(struct json_reader *json, struct document *document)
{
	struct cl_tree tree;

	if (parse_envelope(json, document, &tree) < 0)
		return -1;

	int status = read_array(json, document->key.at, tree.root);

	cl_tree_release(&tree);
	/* Left in as empty, a list that comes twice is a duplicate key. */
	add_member(document, (struct cl_slice){ "[]", 2 });
	return status;
}

static int
read_member(struct json_reader *json, struct document *document)
{
	struct cl_slice ahead;
	struct value value;

	if (find_whole_value(json, &value) < 0)
		return -1;
	if (*value.text.at != '"')
		return fail(json, value.origin, "invalid JSON: expected a key in quotes");
	cl_text_clear(&document->key);
	cl_text_add(&document->key, value.text.at + 1, value.text.size - 2);
	cl_source_skip(json->source, value.text.size);
	if (expect(json, ":", "a colon after a key") < 0 || next_byte(json) < 0 ||
	    peek(json, LOOKAHEAD, &ahead) < 0)
		return -1;
	if (cl_is_list_key((struct cl_slice){ document->key.at, document->key.count }) &&
	    starts_list(ahead))
		return read_list(json, document);
	if (find_whole_value(json, &value) < 0)
		return -1;
	add_member(document, value.text);
	cl_source_skip(json->source, value.text.size);
	if (document->envelope.count > CL_MAX_LINE)
		return fail(json, document->origin,
		            "a line or list item is longer than the limit of 16 MiB");
	return 0;
}

static int
read_document(struct json_reader *json)
{
	struct document document = { .origin = here(json) };
	int byte = expect(json, "{", "an object");
	struct cl_tree tree;

	cl_text_putc(&document.envelope, '{');
	while (byte >= 0 && byte != '}')
		byte = read_member(json, &document) < 0
		               ? -1
		               : expect(json, ",}", "a comma or } after a member");
	if (byte >= 0 && (byte = parse_envelope(json, &document, &tree)) >= 0) {
		byte = cl_offer_object(json->load, tree.root, NULL, NULL, document.origin,
		                       json->err);
		cl_tree_release(&tree);
	}
	cl_text_free(&document.envelope);
	cl_text_free(&document.key);
	return byte < 0 ? -1 : 0;
}

bool
cl_json_recognises(struct cl_slice text)
{
	while (text.size && (cl_is_json_space(*text.at) || *text.at == RECORD_SEPARATOR))
		text = (struct cl_slice){ text.at + 1, text.size - 1 };
	return text.size && (*text.at == '{' || starts_list(text));
}

/* The usual case, a record that fills its line, needs no search for its end. 0 if it is another. */
static int
read_record_line(struct json_reader *json)
{
	static const char start[] = "{\"kind\":\"";
	struct cl_slice text;
	struct cl_tree tree;

	if (peek(json, 1, &text) < 0)
		return -1;

	const char *newline = memchr(text.at, '\n', CL_MIN(text.size, LOOKAHEAD));
	struct cl_slice line = { text.at, newline ? (size_t)(newline - text.at) : 0 };

	if (line.size < sizeof(start) || memcmp(line.at, start, sizeof(start) - 1) != 0 ||
	    line.at[sizeof(start) - 1] < 'a' || !cl_try_parse(line, &tree))
		return 0;

	int status = cl_take_object(json->load, tree.root, line, NULL, NULL, here(json), json->err);

	cl_tree_release(&tree);
	cl_source_skip(json->source, line.size + 1);
	return status < 0 || check_copies_ahead(json) < 0 ? -1 : 1;
}

static int
read_object(struct json_reader *json)
{
	int status = read_record_line(json);

	return status ? status : read_value(json);
}

/*
 * Between values: an array of them, what joining files leaves behind, or a pasted prompt. Returns
 * 0 at any other line, which keeps its indentation.
 */
static int
read_other(struct json_reader *json, struct cl_slice text, size_t blanks)
{
	struct cl_slice rest = cl_slice_after(text, blanks), line = cl_first_line(rest);
	bool is_bom = rest.size >= 3 && memcmp(rest.at, CL_BOM, 3) == 0;

	if (starts_list(rest))
		return read_array(json, NULL, NULL) < 0 ? -1 : 1;
	if (is_bom || *rest.at == RECORD_SEPARATOR) {
		cl_source_skip(json->source, blanks + (is_bom ? 3 : 1));
		return 1;
	}
	if (*rest.at == '#' || (cl_classify_line(line) && !cl_format_opened(line))) {
		cl_source_skip(json->source, blanks);
		cl_skip_noise(json->load, json->source, line);
		return 1;
	}
	while (blanks && text.at[blanks - 1] != '\n')
		blanks--;
	cl_source_skip(json->source, blanks);
	if (*rest.at == ',')
		return fail(json, here(json),
		            "invalid JSON: a comma between records, outside any array");
	return 0;
}

/* 1 if more JSON may follow. */
static int
read_next(struct json_reader *json)
{
	struct cl_slice text;

	if (peek(json, LOOKAHEAD, &text) < 0)
		return -1;
	if (text.size && *text.at == '{')
		return read_object(json) < 0 ? -1 : 1;

	size_t blanks = cl_leading_blanks(text);

	if (blanks < CL_MIN(text.size, LOOKAHEAD / 2) && text.at[blanks] != '{')
		return read_other(json, text, blanks);
	return next_byte(json) < 0 ? -1 : text.size > 0;
}

int
cl_json_read(struct cl_load *load, struct cl_source *source, struct cl_error *err)
{
	struct json_reader json = { .load = load, .source = source, .err = err };
	int status;

	do
		status = read_next(&json);
	while (status > 0);
	cl_text_free(&json.compact);
	return status;
}
