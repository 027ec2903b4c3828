/* Where jansson's memory comes from. Regions hand it out in order, and take it back all at once. */
#pragma once

#include <jansson.h>

#include "stream/frame.h"

struct cl_region {
	char *bytes;
	size_t used, size;
	bool spilled; /* something did not fit, and went to the heap */
};

/* For the trees in hand, and for values that are remembered. */
extern struct cl_region cl_tree_stack, cl_tree_memo;

/* Makes jansson allocate through here, so that it never sees a failure. Call before any use. */
void cl_trees_setup(void);
/* Sends allocations to a region, or to the heap for NULL. Returns where they went before. */
struct cl_region *cl_trees_use(struct cl_region *);

/*
 * Records repeat themselves, and parsing is most of the cost of reading them. An object is put
 * together from the trees of values that came before, and only the new ones go to jansson.
 */

/* The tree that jansson would give. NULL for anything unusual, which includes every error. */
json_t *cl_memo_parse(struct cl_slice object);
/* 0 unless the tree is a kept one. Its address then stands for its value, in that generation. */
uint64_t cl_memo_generation(const json_t *);
/* Makes room if the memo is full. No tree from cl_memo_parse may be in use. */
void cl_memo_tidy(void);
