#include "stream/parse.h"

#include <stdlib.h>

#include "base/alloc.h"

/* Parsed trees are stacked here. What does not fit, and what importers build, is on the heap. */
static struct {
	_Alignas(16) char bytes[1 << 20];
	size_t used;
	bool parsing, spilled;
} stack;

static void *
allocate(size_t size)
{
	size_t rounded = (size + 15) & ~(size_t)15;

	if (stack.parsing && rounded <= sizeof(stack.bytes) - stack.used) {
		stack.used += rounded;
		return stack.bytes + stack.used - rounded;
	}
	stack.spilled = true;
	return cl_resize(NULL, size, 1);
}

static void
release(void *memory)
{
	if ((uintptr_t)memory - (uintptr_t)stack.bytes >= sizeof(stack.bytes))
		free(memory);
}

void
cl_parse_setup(void)
{
	json_set_alloc_funcs(allocate, release);
	json_object_seed(1);
}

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

int
cl_parse(struct cl_slice text, struct cl_origin origin, struct cl_tree *tree, struct cl_error *err)
{
	json_error_t fault;

	tree->mark = stack.used;
	stack.parsing = true;
	stack.spilled = false;
	tree->root =
		json_loadb(text.at, text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
	stack.parsing = false;
	tree->spilled = stack.spilled;
	if (tree->root)
		return 0;
	stack.used = tree->mark;
	tree->is_cut = (size_t)fault.position >= text.size;
	return explain(&fault, origin, err);
}

void
cl_tree_release(struct cl_tree *tree)
{
	if (tree->spilled)
		json_decref(tree->root);
	stack.used = tree->mark;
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
