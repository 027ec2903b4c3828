/*
 * JSON in any layout: a value a line, indented, concatenated, in one array, or as the items of a
 * document's lists. Only one item is ever held as a tree.
 */
#include <string.h>

#include "base/json.h"
#include "import/loader.h"
#include "stream/parse.h"

enum { AT_END = 256, LOOKAHEAD = 4096, RECORD_SEPARATOR = 0x1e };

struct walk {
	struct cl_import *import;
	struct cl_source *source;
	struct cl_error *err;
	struct cl_text compact;
	bool has_foreseen;
};

/* The next value, still unread. Its text lasts until the source is next peeked. */
struct value {
	struct cl_slice text;
	struct cl_origin origin;
	enum cl_framed framed;
	bool multiline, too_long;
};

static struct cl_origin
here(const struct walk *walk)
{
	return cl_source_origin(walk->source);
}

static int
fail(const struct walk *walk, struct cl_origin origin, const char *message)
{
	cl_error_set(walk->err, "%s", message);
	return cl_error_at(walk->err, origin);
}

static int
peek(const struct walk *walk, size_t want, struct cl_slice *text)
{
	return cl_source_peek(walk->source, want, &text->at, &text->size, walk->err);
}

/* Skips white space. Returns the next byte, which stays unread, or AT_END or -1. */
static int
next_byte(struct walk *walk)
{
	for (size_t skipped = 0; skipped <= CL_MAX_LINE;) {
		struct cl_slice text;

		if (peek(walk, 1, &text) < 0)
			return -1;

		size_t blanks = cl_leading_blanks(text);

		if (blanks)
			cl_source_skip(walk->source, blanks);
		if (text.size == 0 || blanks < text.size)
			return text.size ? (unsigned char)text.at[blanks] : AT_END;
		skipped += blanks;
	}
	return fail(walk, here(walk), "white space runs past the limit of 16 MiB");
}

/* Reads the next byte, which must be one of those wanted, and returns it. */
static int
expect(struct walk *walk, const char *wanted, const char *description)
{
	int byte = next_byte(walk);

	if (byte < 0)
		return -1;
	if (byte == AT_END)
		return fail(walk, here(walk), "the JSON is cut short");
	if (!byte || !strchr(wanted, byte)) {
		cl_error_set(walk->err, "invalid JSON: expected %s", description);
		return cl_error_at(walk->err, here(walk));
	}
	cl_source_skip(walk->source, 1);
	return byte;
}

static int
find_value(struct walk *walk, struct value *value)
{
	struct cl_frame frame = { 0 };
	struct cl_slice text = { 0 };

	if (next_byte(walk) < 0)
		return -1;
	for (size_t known = 0;; known = text.size) {
		if (peek(walk, known + 1, &text) < 0)
			return -1;
		value->framed = cl_frame_value(&frame, text);
		value->too_long = frame.size > CL_MAX_LINE;
		if (value->framed != CL_FRAME_OPEN || value->too_long || text.size == known)
			break;
	}
	value->text = (struct cl_slice){ text.at, frame.size ? frame.size : CL_MIN(text.size, 1) };
	value->origin = here(walk);
	value->multiline = frame.multiline;
	return 0;
}

/* A slip of syntax early in the value may be why it never ends, so jansson is asked first. */
static int
refuse_value(const struct walk *walk, const struct value *value)
{
	enum { EXAMINED = 1 << 20 };
	struct cl_slice start = { value->text.at, CL_MIN(value->text.size, EXAMINED) };
	struct cl_tree tree;

	if (start.size && (*start.at == '}' || *start.at == ']'))
		return fail(walk, value->origin,
		            "invalid JSON: a value is missing, or there is a comma too many");
	if (cl_parse(start, value->origin, &tree, walk->err) == 0)
		cl_tree_release(&tree);
	else if (!tree.is_cut)
		return -1;
	if (value->framed == CL_FRAME_TOO_DEEP)
		return fail(walk, value->origin, "the JSON is nested deeper than the limit of 64");
	if (value->too_long)
		return fail(walk, value->origin,
		            "a line or list item is longer than the limit of 16 MiB");
	return fail(walk, value->origin,
	            value->framed == CL_FRAME_OPEN ? "the JSON that starts here is cut short"
	                                           : "invalid JSON: a string that starts in this "
	                                             "value does not end on its line");
}

static int
find_whole_value(struct walk *walk, struct value *value)
{
	if (find_value(walk, value) < 0)
		return -1;
	return value->framed == CL_FRAME_WHOLE && !value->too_long ? 0 : refuse_value(walk, value);
}

static int
take_value(struct walk *walk, const struct value *value, const char *list, const json_t *envelope)
{
	struct cl_slice line = value->text;
	struct cl_tree tree;

	if (value->multiline) {
		cl_text_clear(&walk->compact);
		cl_text_compact(&walk->compact, value->text);
		line = (struct cl_slice){ walk->compact.at, walk->compact.count };
	}
	/* After a failure, only the text as it was given has the right lines. */
	if (cl_parse_item(line, value->origin, &tree, walk->err) < 0 &&
	    cl_parse(value->text, value->origin, &tree, walk->err) < 0)
		return -1;

	int status = cl_take_object(walk->import, tree.root, line, list, envelope, value->origin,
	                            walk->err);

	cl_tree_release(&tree);
	cl_source_skip(walk->source, value->text.size);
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
foresee_copies(struct walk *walk)
{
	enum { MANY = 500000 };
	struct cl_reader *reader = &walk->import->reader;
	struct cl_slice text;

	if (walk->has_foreseen || reader->copies < MANY)
		return 0;
	walk->has_foreseen = true;
	if (peek(walk, CL_MAX_LINE, &text) < 0)
		return -1;
	text.size = CL_MIN(text.size, CL_MAX_LINE);
	if (cl_reader_has_room(reader, count_ahead(text), walk->err) < 0)
		return cl_error_prefix(walk->err, "%s: copies", cl_source_name(walk->source));
	return 0;
}

static int read_document(struct walk *);

static int
read_value(struct walk *walk)
{
	struct value value;

	if (find_value(walk, &value) < 0)
		return -1;
	if ((value.framed == CL_FRAME_WHOLE || value.too_long) && is_document(&value))
		return read_document(walk);
	if (value.framed != CL_FRAME_WHOLE || value.too_long)
		return refuse_value(walk, &value);
	return take_value(walk, &value, NULL, NULL) < 0 ? -1 : foresee_copies(walk);
}

static int
read_item(struct walk *walk, const char *list, const json_t *envelope)
{
	struct value value;

	if (!list)
		return read_value(walk);
	return find_whole_value(walk, &value) < 0 ? -1 : take_value(walk, &value, list, envelope);
}

/* list is NULL for an array that is the whole document. */
static int
read_array(struct walk *walk, const char *list, const json_t *envelope)
{
	int byte = expect(walk, "[", "an array") < 0 ? -1 : next_byte(walk);

	if (byte == ']')
		cl_source_skip(walk->source, 1);
	while (byte >= 0 && byte != ']')
		byte = read_item(walk, list, envelope) < 0
		               ? -1
		               : expect(walk, ",]", "a comma or ] after an item");
	return byte < 0 ? -1 : 0;
}

/* A document's members other than its lists, as an object that is still open. */
struct document {
	struct cl_origin origin;
	struct cl_text envelope, key;
};

static int
parse_envelope(const struct walk *walk, struct document *document, struct cl_tree *tree)
{
	struct cl_text *text = &document->envelope;

	cl_text_putc(text, '}');

	int status = cl_parse((struct cl_slice){ text->at, text->count }, document->origin, tree,
	                      walk->err);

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
read_list(struct walk *walk, struct document *document)
{
	struct cl_tree tree;

	if (parse_envelope(walk, document, &tree) < 0)
		return -1;

	int status = read_array(walk, document->key.at, tree.root);

	cl_tree_release(&tree);
	/* Left in as empty, a list that comes twice is a duplicate key. */
	add_member(document, (struct cl_slice){ "[]", 2 });
	return status;
}

static int
read_member(struct walk *walk, struct document *document)
{
	struct cl_slice ahead;
	struct value value;

	if (find_whole_value(walk, &value) < 0)
		return -1;
	if (*value.text.at != '"')
		return fail(walk, value.origin, "invalid JSON: expected a key in quotes");
	cl_text_clear(&document->key);
	cl_text_add(&document->key, value.text.at + 1, value.text.size - 2);
	cl_source_skip(walk->source, value.text.size);
	if (expect(walk, ":", "a colon after a key") < 0 || next_byte(walk) < 0 ||
	    peek(walk, LOOKAHEAD, &ahead) < 0)
		return -1;
	if (cl_is_list_key((struct cl_slice){ document->key.at, document->key.count }) &&
	    starts_list(ahead))
		return read_list(walk, document);
	if (find_whole_value(walk, &value) < 0)
		return -1;
	add_member(document, value.text);
	cl_source_skip(walk->source, value.text.size);
	if (document->envelope.count > CL_MAX_LINE)
		return fail(walk, document->origin,
		            "a line or list item is longer than the limit of 16 MiB");
	return 0;
}

static int
read_document(struct walk *walk)
{
	struct document document = { .origin = here(walk) };
	int byte = expect(walk, "{", "an object");
	struct cl_tree tree;

	cl_text_putc(&document.envelope, '{');
	while (byte >= 0 && byte != '}')
		byte = read_member(walk, &document) < 0
		               ? -1
		               : expect(walk, ",}", "a comma or } after a member");
	if (byte >= 0 && (byte = parse_envelope(walk, &document, &tree)) >= 0) {
		byte = cl_offer_object(walk->import, tree.root, NULL, NULL, document.origin,
		                       walk->err);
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
read_record_line(struct walk *walk)
{
	static const char start[] = "{\"kind\":\"";
	struct cl_slice text;
	struct cl_tree tree;

	if (peek(walk, 1, &text) < 0)
		return -1;

	const char *newline = memchr(text.at, '\n', CL_MIN(text.size, LOOKAHEAD));
	struct cl_slice line = { text.at, newline ? (size_t)(newline - text.at) : 0 };

	if (line.size < sizeof(start) || memcmp(line.at, start, sizeof(start) - 1) != 0 ||
	    line.at[sizeof(start) - 1] < 'a' || !cl_try_parse(line, &tree))
		return 0;

	int status =
		cl_take_object(walk->import, tree.root, line, NULL, NULL, here(walk), walk->err);

	cl_tree_release(&tree);
	cl_source_skip(walk->source, line.size + 1);
	return status < 0 || foresee_copies(walk) < 0 ? -1 : 1;
}

static int
read_object(struct walk *walk)
{
	int status = read_record_line(walk);

	return status ? status : read_value(walk);
}

/*
 * Between values: an array of them, what joining files leaves behind, or a pasted prompt. Returns
 * 0 at any other line, which keeps its indentation.
 */
static int
read_other(struct walk *walk, struct cl_slice text, size_t blanks)
{
	struct cl_slice rest = cl_slice_after(text, blanks), line = cl_first_line(rest);
	bool is_bom = rest.size >= 3 && memcmp(rest.at, CL_BOM, 3) == 0;

	if (starts_list(rest))
		return read_array(walk, NULL, NULL) < 0 ? -1 : 1;
	if (is_bom || *rest.at == RECORD_SEPARATOR) {
		cl_source_skip(walk->source, blanks + (is_bom ? 3 : 1));
		return 1;
	}
	if (*rest.at == '#' || (cl_judge_line(line) && !cl_format_opened(line))) {
		cl_source_skip(walk->source, blanks);
		cl_skip_chatter(walk->import, walk->source, line);
		return 1;
	}
	while (blanks && text.at[blanks - 1] != '\n')
		blanks--;
	cl_source_skip(walk->source, blanks);
	if (*rest.at == ',')
		return fail(walk, here(walk),
		            "invalid JSON: a comma between records, outside any array");
	return 0;
}

/* 1 if more JSON may follow. */
static int
read_next(struct walk *walk)
{
	struct cl_slice text;

	if (peek(walk, LOOKAHEAD, &text) < 0)
		return -1;
	if (text.size && *text.at == '{')
		return read_object(walk) < 0 ? -1 : 1;

	size_t blanks = cl_leading_blanks(text);

	if (blanks < CL_MIN(text.size, LOOKAHEAD / 2) && text.at[blanks] != '{')
		return read_other(walk, text, blanks);
	return next_byte(walk) < 0 ? -1 : text.size > 0;
}

int
cl_json_read(struct cl_import *import, struct cl_source *source, struct cl_error *err)
{
	struct walk walk = { .import = import, .source = source, .err = err };
	int status;

	do
		status = read_next(&walk);
	while (status > 0);
	cl_text_free(&walk.compact);
	return status;
}
