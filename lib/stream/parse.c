#include "stream/parse.h"

#include "stream/trees.h"

enum method { PLAIN, MEMO_FIRST, MEMO_ONLY };

static size_t trees_in_use; /* that may hold remembered values */

static int
explain(const json_error_t *fault, struct cl_origin origin, struct cl_error *err)
{
	size_t line = origin.line + (size_t)CL_MAX(fault->line - 1, 0);
	const char *hint = "";

	if (json_error_code(fault) == json_error_invalid_utf8)
		hint = "; save the file as UTF-8";
	else if (json_error_code(fault) == json_error_numeric_overflow)
		hint = "; write it as a string";
	if (line == origin.line)
		return cl_error_set(err, "%s:%zu: invalid JSON: %s%s", origin.file, line,
		                    fault->text, hint);
	return cl_error_set(err, "%s:%zu: invalid JSON: %s%s (in the value that starts at %s:%zu)",
	                    origin.file, line, fault->text, hint, origin.file, origin.line);
}

/* A C string would end at a NUL, so each is read as U+FFFD. The stream keeps the text as given. */
static json_t *
load(struct cl_slice text, json_error_t *fault)
{
	enum { FLAGS = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY };
	json_t *root = json_loadb(text.at, text.size, FLAGS, fault);
	struct cl_text copy = { 0 };

	if (root || (json_error_code(fault) != json_error_null_character &&
	             json_error_code(fault) != json_error_null_byte_in_key))
		return root;
	cl_text_add(&copy, text.at, text.size);
	for (char *at = copy.at; (at = strchr(at, '\\')) && at[1]; at += 2)
		if (cl_starts_with(at, "\\u0000"))
			memcpy(at + 2, (char[]){ 'f', 'f', 'f', 'd' }, 4);
	root = json_loadb(copy.at, copy.count, FLAGS, fault);
	cl_text_free(&copy);
	return root;
}

static int
parse(struct cl_slice text, enum method method, struct cl_origin origin, struct cl_tree *tree,
      struct cl_error *err)
{
	bool remember = method != PLAIN;
	json_error_t fault;

	if (trees_in_use == 0)
		cl_memo_tidy();
	tree->mark = cl_tree_stack.used;
	cl_tree_stack.spilled = false;
	cl_trees_use(&cl_tree_stack);
	tree->root = remember ? cl_memo_parse(text) : NULL;
	if (!tree->root && method != MEMO_ONLY)
		tree->root = load(text, &fault);
	cl_trees_use(NULL);
	tree->spilled = cl_tree_stack.spilled;
	tree->remembers = remember;
	if (tree->root) {
		trees_in_use += remember;
		return 0;
	}
	cl_tree_stack.used = tree->mark;
	if (method == MEMO_ONLY)
		return -1;
	tree->is_cut = (size_t)fault.position >= text.size;
	return explain(&fault, origin, err);
}

int
cl_parse(struct cl_slice text, struct cl_origin origin, struct cl_tree *tree, struct cl_error *err)
{
	return parse(text, PLAIN, origin, tree, err);
}

int
cl_parse_item(struct cl_slice text, struct cl_origin origin, struct cl_tree *tree,
              struct cl_error *err)
{
	return parse(text, MEMO_FIRST, origin, tree, err);
}

bool
cl_try_parse(struct cl_slice text, struct cl_tree *tree)
{
	return parse(text, MEMO_ONLY, (struct cl_origin){ 0 }, tree, NULL) == 0;
}

void
cl_tree_release(struct cl_tree *tree)
{
	if (tree->spilled)
		json_decref(tree->root);
	cl_tree_stack.used = tree->mark;
	trees_in_use -= tree->remembers;
}

const char *
cl_json_type_name(const json_t *value)
{
	static const char *const names[] = {
		[JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
		[JSON_INTEGER] = "a number", [JSON_REAL] = "a number",  [JSON_TRUE] = "true",
		[JSON_FALSE] = "false",      [JSON_NULL] = "null",
	};

	return names[json_typeof(value)];
}

bool
cl_json_whole(const json_t *value, int64_t *number)
{
	double real = json_real_value(value);

	*number = json_integer_value(value);
	if (!json_is_real(value))
		return json_is_integer(value);
	*number = real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : (int64_t)real;
	return (double)*number == real || *number == INT64_MAX || *number == INT64_MIN;
}
