/* Fuzzes the shortcuts around jansson: remembering values and dropping white space change nothing.
 */
#include <stdlib.h>

#include "stream/parse.h"
#include "stream/trees.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
expect(const json_t *wanted, struct cl_slice text)
{
	struct cl_error err;
	struct cl_tree tree;

	if (cl_parse_item(text, (struct cl_origin){ "in", 1 }, &tree, &err) < 0) {
		if (wanted)
			abort();
		return;
	}
	if (!json_equal(wanted, tree.root))
		abort();
	cl_tree_release(&tree);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cl_slice text = { (const char *)data, size };
	struct cl_frame frame = { 0 };
	struct cl_text compact = { 0 };

	cl_trees_setup();
	if (cl_frame_value(&frame, text) != CL_FRAME_WHOLE)
		return 0;
	text.size = frame.size;

	json_error_t fault;
	json_t *wanted =
		json_loadb(text.at, text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);

	/* We read a NUL as U+FFFD, where jansson alone refuses it. */
	if (!wanted && (json_error_code(&fault) == json_error_null_character ||
	                json_error_code(&fault) == json_error_null_byte_in_key))
		return 0;
	/* A value is new, then kept, then recalled. */
	for (int i = 0; i < 3; i++)
		expect(wanted, text);
	cl_text_compact(&compact, text);
	expect(wanted, (struct cl_slice){ compact.at, compact.count });
	cl_text_free(&compact);
	json_decref(wanted);
	return 0;
}
