/*
 * Thousands of selectors meet thousands of subjects, so neither is tried against all of the other:
 * both are filed under labels, and only those that share a label need be compared.
 */
#pragma once

#include "base/map.h"
#include "base/selector.h"

/* Zeroed means empty. The ids are the caller's. */
struct cl_label_index {
	struct cl_map by_label; /* to an index in postings, plus 1 */
	CL_VEC(struct cl_posting) postings;
	cl_sym pseudo[5]; /* the keys of the pseudo-labels */
};

/* Files a selector. found, unless NULL, becomes the subjects that it may match, ascending. */
void cl_index_selector(struct cl_label_index *, const struct cl_selector *, cl_id,
                       cl_id_vec *found);
/* Files a subject, unless its id is CL_NONE. found becomes the selectors that may match it. */
void cl_index_subject(struct cl_label_index *, const struct cl_subject *, cl_id, cl_id_vec *found);
void cl_label_index_free(struct cl_label_index *);
