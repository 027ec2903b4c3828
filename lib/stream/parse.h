/* jansson, with trees that cost nothing to free. Trees are released in reverse order. */
#pragma once

#include <jansson.h>

#include "stream/frame.h"
#include "stream/source.h"

struct cl_tree {
	json_t *root; /* read only, and no part of it may be kept */
	size_t mark;
	bool spilled, remembers;
	bool is_cut; /* parsing failed only because the text ended */
};

/* One value, which starts at the origin. The error names the file and line. */
int cl_parse(struct cl_slice text, struct cl_origin, struct cl_tree *, struct cl_error *);
/* The same, and faster for one of many objects that are alike. */
int cl_parse_item(struct cl_slice text, struct cl_origin, struct cl_tree *, struct cl_error *);
/* True only for exactly one object, within CL_MAX_DEPTH, with nothing unusual about it. */
bool cl_try_parse(struct cl_slice text, struct cl_tree *);
void cl_tree_release(struct cl_tree *);
/* Whether it is a whole number, even one written as 2.0 or 1e+06. Saturates at either end. */
bool cl_json_whole(const json_t *, int64_t *);
/* "a string", "an array"... */
const char *cl_json_type_name(const json_t *);
