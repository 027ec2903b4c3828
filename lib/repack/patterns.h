/* The sets of items that fill one bin, where all bins are alike and each holds only a few. */
#pragma once

#include "repack/bins.h"

enum { CL_MOST_IN_PATTERNS = 1024 }; /* items of the problem */

struct cl_patterns {
	CL_VEC(uint16_t) items;
	cl_id_vec starts; /* of each pattern's items, and then their end */
};

#define CL_EACH_IN_PATTERN(item, patterns, pattern)                                                \
	for (const uint16_t *                                                                      \
	             item = (patterns)->items.at + (patterns)->starts.at[pattern],                 \
	            *item##_end = (patterns)->items.at + (patterns)->starts.at[(pattern) + 1];     \
	     item < item##_end; item++)

/*
 * Lists each set to which no item can be added, and that leaves no more empty than a packing in
 * this many bins could. False if there are too many. Both vectors are to be freed either way.
 */
bool cl_list_patterns(const struct cl_bins *, const int32_t *capacity, int64_t bins,
                      struct cl_search_budget *, struct cl_patterns *);
